/* The NAME=VALUES words of profiles and of --only, --assume and --set. A text is first split into
 * words. A word that names a quantity is then bound to one operator at a time, which turns it into
 * conditions. */
#ifndef TD_CORE_PROFILE_WORD_H
#define TD_CORE_PROFILE_WORD_H

#include "core/profile.h"

enum { TD_NAME_SIZE = 48 };

typedef enum {
    TD_WORD_OP,
    TD_WORD_DTYPE,
    TD_WORD_LAYOUT,
    TD_WORD_FILL,
    TD_WORD_FAR_VIEW,
    TD_WORD_SEED,
    TD_WORD_GUARD,
    TD_WORD_CONTRACT,
    TD_WORD_QUANTITY /* any other name */
} td_word_kind;

typedef struct {
    td_word_kind kind;
    int line;         /* the line number in the text, from 1 */
    bool starts_line; /* the first word after a line break or a semicolon */
    const char *name, *values;
    unsigned members; /* of dtype, layout, fill, far_view or guard: a bit for each value */
    td_op_set ops;    /* of op: every operator with one of the names */
} td_word;

typedef struct {
    int count;
    td_word *at;
    char *storage;
} td_words;

/* Splits a text into lower-case words, and checks whatever does not depend on an operator. Free the
 * words even after a failure. If `title` is not NULL, messages start with it and the line
 * number. */
bool td_words_split(td_words *words, const char *text, const char *title, td_error *error);
void td_words_free(td_words *words);

/* Joins the words whose name is not in `names` into one text, which is no longer than the original.
 * The caller frees it. */
char *td_words_without(const td_words *words, const td_vocabulary *names, td_error *error);

/* Puts the word, and with a title its line, before the message. Returns false. */
bool td_fail_in_word(td_error *error, const td_word *word, const char *title);

/* Whether the name is built in, as dtype is, or is a quantity of some operator. */
bool td_word_is_known(const td_word *word);

/* Whether a signature may not use this name, in any letter case, as profiles or kernels do. */
bool td_is_reserved_name(const char *name);

/* Whether the word is valid for at least one operator of `ops`. */
bool td_word_check(const td_word *word, td_op_set ops, td_error *error);

/* Reads a number as td_text_integer does; also true as 1 and false as 0. */
bool td_word_number(const char *text, size_t length, int64_t *value);

/* The names of a contract's words, and the function that applies such a word. */
extern const td_vocabulary td_contract_names;
bool td_contract_apply(td_contract *contract, const td_word *word, td_error *error);

/* The conditions that a word puts on one operator: one, or with 9x7 one for each axis. */
typedef struct {
    int count;
    td_condition at[TD_MAX_AXES + 1];
} td_binding;

/* TD_NOT_APPLICABLE means that this operator lacks the name or the axis, though another may have
 * it. With TD_PARTLY_BOUND, the conditions leave out values that this operator cannot take; if none
 * would be left, the result is TD_MALFORMED. Every result but TD_BOUND comes with a message. */
typedef enum {
    TD_BOUND,
    TD_PARTLY_BOUND,
    TD_NOT_APPLICABLE,
    TD_WRONG_AXIS_COUNT,
    TD_MALFORMED
} td_bind_result;

static inline bool td_has_conditions(td_bind_result result) {
    return result == TD_BOUND || result == TD_PARTLY_BOUND;
}

td_bind_result td_word_bind(const td_word *word, const td_op *op, td_binding *binding,
                            td_error *error);

/* Finds the end of one axis's values in a text such as 9x7. */
const char *td_end_of_axis_values(const td_op *op, const char *start);

/* The quantity of a name such as stride.w, or -1. */
int td_word_quantity(const td_op *op, const char *name);

/* Lists the names of the quantities of the operators in `ops`, and returns their number. With
 * `reserved`, the names that are not quantities, such as dtype, come first. */
enum { TD_MAX_WORD_NAMES = TD_MAX_OPS * TD_MAX_QUANTITIES + 32 };
int td_word_names(td_op_set ops, bool reserved, const char *names[TD_MAX_WORD_NAMES]);

/* Fails with "unknown name", and suggests the nearest of td_word_names. Returns false. */
bool td_fail_unknown_name(td_error *error, const char *name, td_op_set ops, bool reserved);

#endif
