/* Warnings, or reasons for declining: each distinct text, and how often it came. */
#ifndef TD_FUZZ_ENGINES_MESSAGES_H
#define TD_FUZZ_ENGINES_MESSAGES_H

#include <stdint.h>

enum { TD_MAX_MESSAGES = 256 };

typedef struct {
    char *text;
    int64_t count;
} td_message;

/* Zero-initialise. The commonest comes first. */
typedef struct {
    int count;
    td_message at[TD_MAX_MESSAGES];
    int64_t others; /* that found the list full */
} td_messages;

/* An empty text is no message. */
void td_messages_add(td_messages *messages, const char *text);
void td_messages_free(td_messages *messages);

#endif
