/* How library code fails: it returns false, or NULL, and leaves a message. */
#ifndef TD_CORE_ERROR_H
#define TD_CORE_ERROR_H

#include <stdbool.h>
#include <stddef.h>

#define TD_PRINTF(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))
#define TD_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef struct {
    bool ours;        /* the harness or the system failed, not the user's input */
    bool interrupted; /* nothing failed: a signal asked us to stop */
    char text[1024];
} td_error;

/* Reports bad input from the user. Returns false. */
TD_PRINTF(2) bool td_fail(td_error *error, const char *format, ...);

/* Reports a failed system call or allocation, and appends the text of errno. Returns false. */
TD_PRINTF(2) bool td_fail_system(td_error *error, const char *format, ...);

/* Abandons the work because of a signal. Returns false. */
bool td_fail_interrupted(td_error *error);

/* Puts "CONTEXT: " before the message. Returns false. */
TD_PRINTF(2) bool td_fail_within(td_error *error, const char *format, ...);

/* Appends to the string in a fixed buffer, cutting off what does not fit. */
TD_PRINTF(3) void td_append(char *text, size_t size, const char *format, ...);

#endif
