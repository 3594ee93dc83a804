#include "cli/report/list.h"

#include <stdarg.h>
#include <string.h>

#include "cli/report/text.h"

enum { WIDTH = 100, INDENT = 12 };

void td_list_add(td_list *list, const char *format, ...) {
    char item[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item, sizeof item, format, arguments);
    va_end(arguments);
    int length = (int)strlen(item) + 2;
    if (list->column == 0) {
        fprintf(list->to, "  %-*s", INDENT - 2, list->label);
        list->column = INDENT;
    } else if (list->column + length > WIDTH) {
        fprintf(list->to, ",\n%*s", INDENT, "");
        list->column = INDENT;
    } else {
        fputs(", ", list->to);
    }
    td_print_plain(list->to, item, "");
    list->column += length;
}

void td_list_end(const td_list *list) {
    fputs(list->column > 0 ? "\n" : "", list->to);
}
