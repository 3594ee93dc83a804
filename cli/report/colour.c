#include "cli/report/colour.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool td_is_terminal(FILE *stream) {
    const char *terminal = getenv("TERM");
    return terminal && strcmp(terminal, "dumb") != 0 && isatty(fileno(stream));
}

void td_print_coloured(FILE *to, td_colour colour, const char *text) {
    const char *refusal = getenv("NO_COLOR");
    if (td_is_terminal(to) && !(refusal && refusal[0])) {
        fprintf(to, "\033[1;%dm%s\033[0m", (int)colour, text);
    } else {
        fputs(text, to);
    }
}
