/* Splits text into NAME=VALUES words, and reads those whose values need no operator: sets such as
 * dtype=f16,bf16, and a target's declared arithmetic (td_contract), such as flush=1. */
#include "core/profile/word.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/signature/signature.h"
#include "core/text.h"

/* In the order of td_word_kind. */
static const char *const case_names[] = {"op",       "dtype", "layout", "fill",
                                         "far_view", "seed",  "guard"};

static int index_of(const char *name, const char *const *names, int count) {
    for (int i = 0; i < count; i++) {
        if (strcasecmp(name, names[i]) == 0) {
            return i;
        }
    }
    return -1;
}

static td_word_kind kind_of(const char *name) {
    int index = index_of(name, case_names, TD_COUNT(case_names));
    if (index >= 0) {
        return (td_word_kind)index;
    }
    return index_of(name, td_contract_names.names, td_contract_names.count) >= 0 ? TD_WORD_CONTRACT
                                                                                 : TD_WORD_QUANTITY;
}

bool td_is_reserved_name(const char *name) {
    static const char *const kernel_arguments[] = {"threads", "hints"};
    return kind_of(name) != TD_WORD_QUANTITY ||
           index_of(name, kernel_arguments, TD_COUNT(kernel_arguments)) >= 0;
}

int td_word_quantity(const td_op *op, const char *name) {
    char stem[TD_NAME_SIZE];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    return td_quantity_index(op, stem);
}

static bool some_op_has(const char *name, td_op_set ops) {
    for (int i = 0; i < td_op_count(); i++) {
        if (td_op_set_has(&ops, i) && td_word_quantity(td_op_at(i), name) >= 0) {
            return true;
        }
    }
    return false;
}

int td_word_names(td_op_set ops, bool reserved, const char *names[TD_MAX_WORD_NAMES]) {
    int count = 0;
    for (int i = 0; reserved && i < TD_COUNT(case_names); i++) {
        names[count++] = case_names[i];
    }
    for (int i = 0; reserved && i < td_contract_names.count; i++) {
        names[count++] = td_contract_names.names[i];
    }
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        for (int q = 0; td_op_set_has(&ops, i) && q < op->quantity_count; q++) {
            if (index_of(op->quantities[q].name, names, count) < 0) {
                names[count++] = op->quantities[q].name;
            }
        }
    }
    return count;
}

bool td_fail_unknown_name(td_error *error, const char *name, td_op_set ops, bool reserved) {
    const char *names[TD_MAX_WORD_NAMES];
    int count = td_word_names(ops, reserved, names);
    char stem[TD_NAME_SIZE];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    return td_fail_unknown(error, &(td_vocabulary){"name", count, names}, stem);
}

bool td_word_is_known(const td_word *word) {
    return word->kind != TD_WORD_QUANTITY || some_op_has(word->name, td_every_op());
}

bool td_word_check(const td_word *word, td_op_set ops, td_error *error) {
    if (word->kind != TD_WORD_QUANTITY) {
        return true;
    }
    if (!some_op_has(word->name, ops)) {
        return td_word_is_known(word)
                   ? td_fail(error, "no operator of this line has %s", word->name)
                   : td_fail_unknown_name(error, word->name, ops, true);
    }
    bool bound = false;
    /* Operators may give one name different ranges, so it is enough that one of them takes the
     * word. Go backwards, so that the message that remains is the first operator's. */
    for (int i = td_op_count() - 1; i >= 0; i--) {
        if (!td_op_set_has(&ops, i) || td_word_quantity(td_op_at(i), word->name) < 0) {
            continue;
        }
        td_binding binding;
        bound |= td_word_bind(word, td_op_at(i), &binding, error) == TD_BOUND;
    }
    return bound;
}

static bool equals_word(const char *text, size_t length, const char *word) {
    return length == strlen(word) && strncmp(text, word, length) == 0;
}

bool td_word_number(const char *text, size_t length, int64_t *value) {
    *value = equals_word(text, length, "true");
    return *value || equals_word(text, length, "false") || td_text_integer(text, length, value);
}

/* A built-in operator counts even where a definition has taken its place, so that the other words
 * of a target's line for it stay valid. */
static bool add_ops(td_word *word, const char *name, td_error *error) {
    const td_op *op = td_op_named(name, error);
    for (int i = 0; op && i < td_op_count(); i++) {
        if (strcasecmp(td_op_at(i)->name, op->name) == 0) {
            td_op_set_add(&word->ops, i);
        }
    }
    return op != NULL;
}

static bool add_member(td_word *word, const char *value, td_error *error) {
    static const char *const bits[] = {"0", "1"};
    static const td_vocabulary flags = {"value", TD_COUNT(bits), bits};
    const td_vocabulary *vocabulary = word->kind == TD_WORD_DTYPE      ? &td_dtypes
                                      : word->kind == TD_WORD_FAR_VIEW ? &flags
                                      : word->kind == TD_WORD_LAYOUT   ? &td_layouts
                                      : word->kind == TD_WORD_FILL     ? &td_fills
                                                                       : &td_guards;
    int index = td_lookup(vocabulary, value, error);
    word->members |= index < 0 ? 0 : 1U << index;
    return index >= 0;
}

static bool read_members(td_word *word, td_error *error) {
    for (const char *at = word->values;; at++) {
        char value[TD_OP_NAME_SIZE];
        size_t length = strcspn(at, ",");
        snprintf(value, sizeof value, "%.*s", (int)length, at);
        if (!(word->kind == TD_WORD_OP ? add_ops : add_member)(word, value, error)) {
            return false;
        }
        at += length;
        if (!*at) {
            return true;
        }
    }
}

static bool read_word(td_word *word, char *text, td_error *error) {
    char *equals = strchr(text, '=');
    word->name = text;
    if (!equals || equals == text || !equals[1]) {
        return td_fail(error, "expected NAME=VALUES");
    }
    if (strchr(equals + 1, '=')) {
        return td_fail(error, "expected NAME=VALUES, with a space and no comma between words");
    }
    if (text[strlen(text) - 1] == ',') {
        return td_fail(error, "the values end in a comma");
    }
    *equals = '\0';
    word->values = equals + 1;
    word->kind = kind_of(text);
    if (word->kind == TD_WORD_CONTRACT) {
        return td_contract_apply(&(td_contract){0}, word, error);
    }
    return word->kind == TD_WORD_QUANTITY || word->kind == TD_WORD_SEED ||
           read_members(word, error);
}

bool td_fail_in_word(td_error *error, const td_word *word, const char *title) {
    td_fail_within(error, "%.60s%s%.100s", word->name, word->values ? "=" : "",
                   word->values ? word->values : "");
    return title && td_fail_within(error, "%s line %d", title, word->line);
}

/* Copies one word, closing up the blanks that people leave around = and commas. */
static const char *copy_word(const char *from, char *to) {
    for (bool joins = false; *from && !strchr("\n;#", *from);) {
        size_t blanks = strspn(from, " \t\r");
        if (blanks > 0 && !joins && from[blanks] != '=' && from[blanks] != ',') {
            break;
        }
        from += blanks;
        if (blanks == 0) {
            joins = *from == '=' || *from == ',';
            *to++ = (char)tolower((unsigned char)*from++);
        }
    }
    *to = '\0';
    return from;
}

bool td_words_split(td_words *words, const char *text, const char *title, td_error *error) {
    /* Every valid word has an =, and reading stops at the first invalid one. */
    size_t max_words = 1;
    for (const char *c = text; *c; c++) {
        max_words += *c == '=';
    }
    *words =
        (td_words){.at = calloc(max_words, sizeof(td_word)), .storage = malloc(strlen(text) + 1)};
    if (!words->at || !words->storage) {
        return td_fail_system(error, "cannot hold a profile");
    }
    char *free_space = words->storage;
    td_word next = {.line = 1, .starts_line = true};
    for (text += td_bom_length(text, strlen(text)); *text;) {
        if (*text == '#') {
            text += strcspn(text, "\n");
        } else if (strchr(" \t\r\n;", *text)) {
            next.line += *text == '\n';
            next.starts_line |= *text == '\n' || *text == ';';
            text++;
        } else {
            td_word *word = &words->at[words->count++];
            char *copy = free_space;
            text = copy_word(text, copy);
            free_space += strlen(copy) + 1;
            *word = next;
            next.starts_line = false;
            if (!read_word(word, copy, error)) {
                return td_fail_in_word(error, word, title);
            }
        }
    }
    return true;
}

char *td_words_without(const td_words *words, const td_vocabulary *names, td_error *error) {
    size_t size = 1;
    for (int i = 0; i < words->count; i++) {
        size += strlen(words->at[i].name) + strlen(words->at[i].values) + strlen(" =");
    }
    char *text = calloc(size, 1), *end = text;
    if (!text) {
        td_fail_system(error, "cannot hold a profile");
        return NULL;
    }
    bool starts_line = false;
    for (const td_word *word = words->at; word < words->at + words->count; word++) {
        starts_line |= word->starts_line;
        if (index_of(word->name, names->names, names->count) >= 0) {
            continue;
        }
        const char *gap = end == text ? "" : starts_line ? ";" : " ";
        end += snprintf(end, size - (size_t)(end - text), "%s%s=%s", gap, word->name, word->values);
        starts_line = false;
    }
    return text;
}

void td_words_free(td_words *words) {
    free(words->at);
    free(words->storage);
    *words = (td_words){0};
}

/* ---- The words of a td_contract. ---- */

enum { MAX_OVERREAD = 4096, MAX_ALIGN = 4096 }; /* bytes */

static const char *const contract_names[] = {"math",      "operands", "coordinates", "store",
                                             "transform", "flush",    "finite_only", "overread",
                                             "align",     "broadcast"};
enum {
    MATH,
    OPERANDS,
    COORDINATES,
    STORE,
    TRANSFORM,
    FLUSH,
    FINITE_ONLY,
    OVERREAD,
    ALIGN,
    BROADCAST
};
const td_vocabulary td_contract_names = {"name", TD_COUNT(contract_names), contract_names};

static const char *const maths[] = {"f32", "storage"};
static const char *const widths[] = {"f32", "tf32", "bf16", "f16"};
static const char *const coordinates[] = {"pixel", "normalised"};
static const char *const stores[] = {"operands", "statistics", "all"};

static bool read_choice(const td_word *word, const char *const *choices, int count, int64_t *value,
                        td_error *error) {
    *value = td_lookup(&(td_vocabulary){"value", count, choices}, word->values, error);
    return *value >= 0;
}

static bool read_number(const td_word *word, int max, int64_t *value, td_error *error) {
    return (td_word_number(word->values, strlen(word->values), value) && *value <= max) ||
           td_fail(error, "expected one number from 0 to %d", max);
}

static bool read_contract_value(const td_word *word, int name, int64_t *value, td_error *error) {
    switch (name) {
    case MATH:
        return read_choice(word, maths, TD_COUNT(maths), value, error);
    case OPERANDS:
        return read_choice(word, widths, TD_COUNT(widths), value, error);
    case COORDINATES:
        return read_choice(word, coordinates, TD_COUNT(coordinates), value, error);
    case STORE:
        return read_choice(word, stores, TD_COUNT(stores), value, error);
    case OVERREAD:
        return read_number(word, MAX_OVERREAD, value, error);
    case ALIGN:
        return read_number(word, MAX_ALIGN, value, error) &&
               ((*value & (*value - 1)) == 0 || td_fail(error, "expected a power of two"));
    default:
        return read_number(word, 1, value, error);
    }
}

bool td_contract_apply(td_contract *contract, const td_word *word, td_error *error) {
    bool *const flags[] = {
        [MATH] = &contract->storage_math,       [COORDINATES] = &contract->normalised_coordinates,
        [TRANSFORM] = &contract->transform,     [FLUSH] = &contract->flush,
        [FINITE_ONLY] = &contract->finite_only, [BROADCAST] = &contract->broadcast};
    int name = td_lookup(&td_contract_names, word->name, error);
    int64_t value = 0;
    if (name < 0 || !read_contract_value(word, name, &value, error)) {
        return false;
    }
    if (name == OPERANDS) {
        contract->operands = (td_operand_width)value;
    } else if (name == STORE) {
        contract->store = (td_stored_values)value;
    } else if (name == OVERREAD) {
        contract->overread = value;
    } else if (name == ALIGN) {
        contract->align = value;
    } else {
        *flags[name] = value;
    }
    return true;
}

bool td_same_arithmetic(const td_contract *a, const td_contract *b) {
    return a->storage_math == b->storage_math && a->operands == b->operands &&
           a->normalised_coordinates == b->normalised_coordinates && a->transform == b->transform &&
           a->flush == b->flush && a->store == b->store;
}

void td_contract_words(const td_contract *contract, char *text, size_t size) {
    const int64_t values[] = {
        contract->storage_math, contract->operands,  contract->normalised_coordinates,
        contract->store,        contract->transform, contract->flush,
        contract->finite_only,  contract->overread,  contract->align,
        contract->broadcast};
    const char *const *const choices[] = {maths, widths, coordinates, stores};
    text[0] = '\0';
    for (int i = 0; i < TD_COUNT(contract_names); i++) {
        if (values[i] == 0) {
            continue;
        }
        td_append(text, size, "%s%s=", text[0] ? " " : "", contract_names[i]);
        if (i < TD_COUNT(choices)) {
            td_append(text, size, "%s", choices[i][values[i]]);
        } else {
            td_append(text, size, "%" PRId64, values[i]);
        }
    }
}
