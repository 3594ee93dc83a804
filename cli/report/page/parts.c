#include "cli/report/page/parts.h"

#include <string.h>

#include "core/text.h"

void td_html_text(FILE *to, const char *text) {
    const char *end = text + strlen(text);
    for (const char *valid_to = text; text < end; text++) {
        unsigned char byte = (unsigned char)*text;
        if (text >= valid_to) {
            valid_to = text + td_utf8_span(text, (size_t)(end - text));
        }
        if (text == valid_to || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t')) {
            fprintf(to, "\\x%02x", byte);
        } else {
            fprintf(to, strchr("<>&\"'", byte) ? "&#%d;" : "%c", byte);
        }
    }
}
