#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool td_fail(td_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->ours = error->interrupted = false;
    return false;
}

bool td_fail_system(td_error *error, const char *format, ...) {
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    td_append(error->text, sizeof error->text, ": %s", cause);
    error->ours = true;
    error->interrupted = false;
    return false;
}

bool td_fail_interrupted(td_error *error) {
    *error = (td_error){.interrupted = true, .text = "interrupted"};
    return false;
}

bool td_fail_within(td_error *error, const char *format, ...) {
    td_error inner = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    td_append(error->text, sizeof error->text, ": %s", inner.text);
    return false;
}

void td_append(char *text, size_t size, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}
