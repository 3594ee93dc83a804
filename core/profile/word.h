/* NAME=VALUES words: split from a text, then bound to one operator at a time. */
#ifndef TD_CORE_PROFILE_WORD_H
#define TD_CORE_PROFILE_WORD_H

#include "core/profile.h"

enum { TD_NAME_SIZE = 48 };

/* The set of all operators: bit i stands for td_op_at(i). */
#define TD_EVERY_OP ((1U << td_op_count()) - 1)

typedef enum {
    TD_WORD_OP,
    TD_WORD_DTYPE,
    TD_WORD_LAYOUT,
    TD_WORD_FILL,
    TD_WORD_SEED,
    TD_WORD_GUARD,
    TD_WORD_CONTRACT,
    TD_WORD_QUANTITY /* any other name */
} td_word_kind;

typedef struct {
    td_word_kind kind;
    int line;   /* from 1; a semicolon does not count */
    bool leads; /* the first word after a line break or a semicolon */
    const char *name, *values;
    unsigned members; /* of op, dtype, layout, fill or guard: a bit for each value */
} td_word;

typedef struct {
    int count;
    td_word *at;
    char *storage;
} td_words;

/* Lower-cases and splits a text, and checks all that needs no operator. Free the words even after
 * a failure. With a `title`, messages start with it and the line. */
bool td_words_split(td_words *words, const char *text, const char *title, td_error *error);
void td_words_free(td_words *words);

/* The words whose name is not among `names`, as one text that is no longer than theirs was. The
 * caller frees it. */
char *td_words_without(const td_words *words, const td_vocabulary *names, td_error *error);

/* Puts the word, and with a title its line, before the message. Returns false. */
bool td_fail_in_word(td_error *error, const td_word *word, const char *title);

/* Whether the name is reserved, or a quantity of some operator. */
bool td_word_is_known(const td_word *word);

/* Whether one of `ops`, a bit for each, can use the word. */
bool td_word_check(const td_word *word, unsigned ops, td_error *error);

/* As td_text_integer, and true or false. */
bool td_word_number(const char *text, size_t length, int64_t *value);

extern const td_vocabulary td_contract_names;
bool td_contract_apply(td_contract *contract, const td_word *word, td_error *error);

/* The conditions that a word puts on one operator: one, or with 9x7 one for each axis. */
typedef struct {
    int count;
    td_condition at[TD_MAX_AXES + 1];
} td_binding;

/* LACKED: the word suits other operators at most. All but BOUND leave a message. */
typedef enum { TD_BOUND, TD_LACKED, TD_MISCOUNTED, TD_MALFORMED } td_bind_result;

td_bind_result td_word_bind(const td_word *word, const td_op *op, td_binding *binding,
                            td_error *error);

/* The quantity of a name such as stride.w, or -1. */
int td_word_quantity(const td_op *op, const char *name);

/* Lists the quantities of `ops`, after the reserved names if asked, and returns the count. */
enum { TD_MAX_WORD_NAMES = TD_MAX_OPS * TD_MAX_QUANTITIES + 16 };
int td_word_names(unsigned ops, bool reserved, const char *names[TD_MAX_WORD_NAMES]);

/* "unknown name", with the nearest among those. Returns false. */
bool td_fail_unknown_name(td_error *error, const char *name, unsigned ops, bool reserved);

#endif
