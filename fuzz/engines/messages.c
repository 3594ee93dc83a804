#include "fuzz/engines/messages.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Past this many texts, those that differ only in their numbers count as one. A message that quotes
 * each case's sizes then leaves room for the others. */
enum { KEPT_EXACTLY = 16 };

static bool differ_only_in_numbers(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    for (;; a++, b++) {
        a += strspn(a, digits);
        b += strspn(b, digits);
        if (*a != *b || !*a) {
            return *a == *b;
        }
    }
}

static int find(const td_messages *messages, const char *text) {
    for (int i = 0; i < messages->count; i++) {
        if (strcmp(messages->at[i].text, text) == 0) {
            return i;
        }
    }
    for (int i = 0; messages->count >= KEPT_EXACTLY && i < messages->count; i++) {
        if (differ_only_in_numbers(messages->at[i].text, text)) {
            return i;
        }
    }
    return -1;
}

void td_messages_add(td_messages *messages, const char *text) {
    if (!*text) {
        return;
    }
    int i = find(messages, text);
    if (i < 0) {
        char *copy = messages->count < TD_MAX_MESSAGES ? strdup(text) : NULL;
        if (!copy) {
            messages->others++;
            return;
        }
        i = messages->count++;
        messages->at[i] = (td_message){copy, 0};
    }
    td_message message = {messages->at[i].text, messages->at[i].count + 1};
    for (; i > 0 && messages->at[i - 1].count < message.count; i--) {
        messages->at[i] = messages->at[i - 1];
    }
    messages->at[i] = message;
}

void td_messages_free(td_messages *messages) {
    messages->others = 0;
    while (messages->count > 0) {
        free(messages->at[--messages->count].text);
    }
}
