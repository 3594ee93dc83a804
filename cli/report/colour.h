/* Colour, for terminals only, and never if NO_COLOR is set to anything. */
#ifndef TD_CLI_REPORT_COLOUR_H
#define TD_CLI_REPORT_COLOUR_H

#include <stdbool.h>
#include <stdio.h>

typedef enum { TD_RED = 31, TD_GREEN = 32, TD_YELLOW = 33 } td_colour;

/* Whether the stream is a terminal that obeys escape sequences. */
bool td_is_terminal(FILE *stream);

void td_print_coloured(FILE *to, td_colour colour, const char *text);

#endif
