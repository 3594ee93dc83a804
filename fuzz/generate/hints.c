#include "fuzz/generate/hints.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/profile/word.h"

void td_copy_text(char *to, size_t size, const char *from, size_t length) {
    length = length < size ? length : size - 1;
    memcpy(to, from, length);
    to[length] = '\0';
}

int td_list_item(const char *list, int index, char *item, size_t size) {
    for (int count = 1;; count++) {
        size_t length = 0;
        while (list[length] && list[length] != ',') { /* items are too short for strcspn to pay */
            length++;
        }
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

/* Adds the words of one line, unless its op=... word leaves out this operator. */
static void add_line(td_declared_words *declared, char *line, const td_op *op) {
    int first = declared->count;
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t\r", &rest); word; word = strtok_r(NULL, " \t\r", &rest)) {
        if (strncmp(word, "op=", 3) != 0) {
            declared->words[declared->count++] = word;
        } else if (!td_list_has(word + 3, op->name)) {
            declared->count = first;
            return;
        }
    }
}

bool td_declared_words_parse(td_declared_words *declared, const char *text, const td_op *op,
                             td_error *error) {
    *declared =
        (td_declared_words){strdup(text), 0, calloc(strlen(text) / 2 + 1, sizeof *declared->words)};
    if (!declared->text || !declared->words) {
        td_declared_words_free(declared);
        return td_fail_system(error, "cannot read the target's description");
    }
    char *rest = NULL;
    for (char *line = strtok_r(declared->text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        add_line(declared, line, op);
    }
    return true;
}

void td_declared_words_free(td_declared_words *declared) {
    free(declared->text);
    free(declared->words);
    *declared = (td_declared_words){0};
}

enum { MAX_HINT_NAMES = 128 };

/* The hints of all operators, each with its allowed values. `names` has room to append tilediff's
 * own names, for the suggestion after a misspelling. */
typedef struct {
    td_vocabulary hints;
    const char *names[MAX_HINT_NAMES + TD_MAX_WORD_NAMES];
    const char *values[MAX_HINT_NAMES];
    char storage[MAX_HINT_NAMES][TD_HINT_SIZE];
} hint_table;

static int index_in(const hint_table *self, const char *name) {
    int index = self->hints.count - 1;
    while (index >= 0 && strcmp(self->names[index], name) != 0) {
        index--;
    }
    return index;
}

static void add_hint(hint_table *self, const char *word) {
    int next = self->hints.count;
    const char *equals = strchr(word, '=');
    if (equals && next < MAX_HINT_NAMES) {
        td_copy_text(self->storage[next], TD_HINT_SIZE, word, (size_t)(equals - word));
        self->names[next] = self->storage[next];
        self->values[next] = equals + 1;
        self->hints.count += index_in(self, self->names[next]) < 0;
    }
}

static void collect_hints(hint_table *self, const td_declared_words *declared,
                          const td_words *words) {
    self->hints = (td_vocabulary){"name", 0, self->names};
    add_hint(self, "threads=1");
    for (int i = 0; !declared && i < words->count; i++) {
        int next = self->hints.count;
        if (!td_word_is_known(&words->at[i]) && next < MAX_HINT_NAMES) {
            self->names[next] = words->at[i].name;
            self->values[next] = words->at[i].values;
            self->hints.count++;
        }
    }
    for (int op = 0; declared && op < td_op_count(); op++) {
        for (int i = 0; i < declared[op].count; i++) {
            add_hint(self, declared[op].words[i]);
        }
    }
}

/* Numbers are normalised, so 2.0 becomes 2, unless the target itself declares that spelling. */
static bool set_hint(td_tuning *tuning, const td_word *word, const char *declared_values,
                     td_error *error) {
    char item[2 * TD_HINT_SIZE], list[2 * TD_HINT_SIZE] = "";
    for (int i = 0; i < td_list_item(word->values, i, item, sizeof item); i++) {
        int64_t number = 0;
        bool is_number = td_word_number(item, strlen(item), &number);
        if (strcmp(word->name, "threads") == 0 &&
            !(is_number && number >= 1 && number <= TD_MAX_THREADS)) {
            return td_fail(error, "expected a whole number from 1 to %d", TD_MAX_THREADS);
        }
        if (is_number && !td_list_has(declared_values, item)) {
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

static bool parse_word(hint_table *self, const td_word *word, bool allow_lists, td_tuning *tuning,
                       td_error *error) {
    int hint = index_in(self, word->name);
    if (hint >= 0) {
        return (allow_lists || !strchr(word->values, ',') ||
                td_fail(error, "expected one value")) &&
               set_hint(tuning, word, self->values[hint], error);
    }
    if (td_word_is_known(word)) {
        return true;
    }
    td_vocabulary all = self->hints;
    all.count += td_word_names(td_every_op(), true, self->names + all.count);
    return td_fail_unknown(error, &all, word->name);
}

char *td_take_hints(const td_declared_words *declared, const char *text, bool allow_lists,
                    td_tuning *tuning, td_error *error) {
    hint_table self;
    td_words words;
    bool ok = td_words_split(&words, text, NULL, error) &&
              (words.count > 0 || td_fail(error, "expected NAME=VALUES, found nothing"));
    if (ok) {
        collect_hints(&self, declared, &words);
    }
    for (int i = 0; ok && i < words.count; i++) {
        ok = parse_word(&self, &words.at[i], allow_lists, tuning, error) ||
             td_fail_in_word(error, &words.at[i], NULL);
    }
    char *others = ok ? td_words_without(&words, &self.hints, error) : NULL;
    td_words_free(&words);
    return others;
}

static bool has_valid_syntax(const char *word) {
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

bool td_check_hint_spelling(const td_declared_words *declared, td_error *error) {
    for (int i = 0; i < declared->count; i++) {
        if (!has_valid_syntax(declared->words[i])) {
            return td_fail(error,
                           "its hint %.100s must be NAME=VALUE,... in lower case, without blanks, "
                           "and with at most %d bytes in each part",
                           declared->words[i], TD_HINT_SIZE - 1);
        }
    }
    return true;
}
