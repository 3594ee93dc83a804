#include "fuzz/generate/menu.h"

#include <stdlib.h>
#include <string.h>

void td_copy_text(char *to, size_t size, const char *from, size_t length) {
    length = length < size ? length : size - 1;
    memcpy(to, from, length);
    to[length] = '\0';
}

int td_list_item(const char *list, int index, char *item, size_t size) {
    for (int count = 1;; count++) {
        size_t length = strcspn(list, ",");
        if (count - 1 == index) {
            td_copy_text(item, size, list, length);
        }
        if (list[length] == '\0') {
            return count;
        }
        list += length + 1;
    }
}

bool td_list_has(const char *list, const char *name) {
    char item[64];
    int count = td_list_item(list, -1, item, sizeof item);
    for (int i = 0; i < count; i++) {
        td_list_item(list, i, item, sizeof item);
        if (strcmp(item, name) == 0) {
            return true;
        }
    }
    return false;
}

static void add_line(td_menu *menu, char *line, const td_op *op) {
    int first = menu->count;
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t\r", &rest); word; word = strtok_r(NULL, " \t\r", &rest)) {
        if (strncmp(word, "op=", 3) != 0) {
            menu->words[menu->count++] = word;
        } else if (!td_list_has(word + 3, op->name)) {
            menu->count = first;
            return;
        }
    }
}

bool td_menu_parse(td_menu *menu, const char *text, const td_op *op, td_error *error) {
    *menu = (td_menu){strdup(text), 0, calloc(strlen(text) / 2 + 1, sizeof *menu->words)};
    if (!menu->text || !menu->words) {
        td_menu_free(menu);
        return td_fail_system(error, "cannot read the target's description");
    }
    char *rest = NULL;
    for (char *line = strtok_r(menu->text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        add_line(menu, line, op);
    }
    return true;
}

void td_menu_free(td_menu *menu) {
    free(menu->text);
    free(menu->words);
    *menu = (td_menu){0};
}
