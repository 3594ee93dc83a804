#include "fuzz/generate/hints.h"

#include <inttypes.h>
#include <string.h>

#include "core/profile/word.h"

enum { MOST_OFFERED = 128 };

/* The names on offer, then room for those that tilediff knows. */
typedef struct {
    td_vocabulary hints;
    const char *names[MOST_OFFERED + TD_MAX_WORD_NAMES];
    const char *values[MOST_OFFERED];
    char storage[MOST_OFFERED][TD_HINT_SIZE];
} offer;

static int index_in(const offer *self, const char *name) {
    int index = self->hints.count - 1;
    while (index >= 0 && strcmp(self->names[index], name) != 0) {
        index--;
    }
    return index;
}

static void add_to_offer(offer *self, const char *word) {
    int next = self->hints.count;
    const char *equals = strchr(word, '=');
    if (equals && next < MOST_OFFERED) {
        td_copy_text(self->storage[next], TD_HINT_SIZE, word, (size_t)(equals - word));
        self->names[next] = self->storage[next];
        self->values[next] = equals + 1;
        self->hints.count += index_in(self, self->names[next]) < 0;
    }
}

static void gather_offer(offer *self, const td_menu *menus, const td_words *words) {
    self->hints = (td_vocabulary){"name", 0, self->names};
    add_to_offer(self, "threads=1");
    for (int i = 0; !menus && i < words->count; i++) {
        int next = self->hints.count;
        if (!td_word_is_known(&words->at[i]) && next < MOST_OFFERED) {
            self->names[next] = words->at[i].name;
            self->values[next] = words->at[i].values;
            self->hints.count++;
        }
    }
    for (int op = 0; menus && op < td_op_count(); op++) {
        for (int i = 0; i < menus[op].count; i++) {
            add_to_offer(self, menus[op].words[i]);
        }
    }
}

/* 2.0 is 2, unless the target itself spells it so. */
static bool set_hint(td_tuning *tuning, const td_word *word, const char *offered, td_error *error) {
    char item[2 * TD_HINT_SIZE], list[2 * TD_HINT_SIZE] = "";
    for (int i = 0; i < td_list_item(word->values, i, item, sizeof item); i++) {
        int64_t number = 0;
        bool is_number = td_word_number(item, strlen(item), &number);
        if (strcmp(word->name, "threads") == 0 &&
            !(is_number && number >= 1 && number <= TD_MAX_THREADS)) {
            return td_fail(error, "expected a whole number from 1 to %d", TD_MAX_THREADS);
        }
        if (is_number && !td_list_has(offered, item)) {
            td_append(list, sizeof list, "%s%" PRId64, i ? "," : "", number);
        } else {
            td_append(list, sizeof list, "%s%s", i ? "," : "", item);
        }
        if (strlen(list) >= TD_HINT_SIZE) {
            break;
        }
    }
    return td_tuning_add(tuning, word->name, list, error);
}

static bool take_word(offer *self, const td_word *word, bool lists, td_tuning *tuning,
                      td_error *error) {
    int hint = index_in(self, word->name);
    if (hint >= 0) {
        return (lists || !strchr(word->values, ',') || td_fail(error, "expected one value")) &&
               set_hint(tuning, word, self->values[hint], error);
    }
    if (td_word_is_known(word)) {
        return true;
    }
    td_vocabulary all = self->hints;
    all.count += td_word_names(TD_EVERY_OP, true, self->names + all.count);
    return td_fail_unknown(error, &all, word->name);
}

char *td_take_hints(const td_menu *menus, const char *text, bool lists, td_tuning *tuning,
                    td_error *error) {
    offer self;
    td_words words;
    bool ok = td_words_split(&words, text, NULL, error) &&
              (words.count > 0 || td_fail(error, "expected NAME=VALUES, found nothing"));
    if (ok) {
        gather_offer(&self, menus, &words);
    }
    for (int i = 0; ok && i < words.count; i++) {
        ok = take_word(&self, &words.at[i], lists, tuning, error) ||
             td_fail_in_word(error, &words.at[i], NULL);
    }
    char *others = ok ? td_words_without(&words, &self.hints, error) : NULL;
    td_words_free(&words);
    return others;
}

static bool is_well_spelt(const char *word) {
    size_t name = strcspn(word, "=");
    if (name == 0 || name >= TD_HINT_SIZE || !word[name] ||
        strpbrk(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
        return false;
    }
    char item[TD_HINT_SIZE + 1];
    for (int i = 0; i < td_list_item(word + name + 1, i, item, sizeof item); i++) {
        if (!item[0] || strlen(item) == TD_HINT_SIZE) {
            return false;
        }
    }
    return true;
}

bool td_check_hint_spelling(const td_menu *menu, td_error *error) {
    for (int i = 0; i < menu->count; i++) {
        if (!is_well_spelt(menu->words[i])) {
            return td_fail(error,
                           "its hint %.100s must be NAME=VALUE,... in lower case, without blanks, "
                           "and with at most %d bytes in each part",
                           menu->words[i], TD_HINT_SIZE - 1);
        }
    }
    return true;
}
