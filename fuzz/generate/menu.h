/* The words that a target's description offers for one operator: its hints and its paths. */
#ifndef TD_FUZZ_GENERATE_MENU_H
#define TD_FUZZ_GENERATE_MENU_H

#include "core/schema.h"

typedef struct {
    char *text; /* holds the words */
    int count;
    const char **words;
} td_menu;

/* Takes the words of each line that has no op=... word, or one that names the operator. */
bool td_menu_parse(td_menu *menu, const char *text, const td_op *op, td_error *error);
void td_menu_free(td_menu *menu);

/* Copies item `index` of a comma-separated list, and returns how many items the list has. */
int td_list_item(const char *list, int index, char *item, size_t size);
bool td_list_has(const char *list, const char *name);

/* As much of `length` bytes as fits, and a zero; far cheaper than snprintf. */
void td_copy_text(char *to, size_t size, const char *from, size_t length);

#endif
