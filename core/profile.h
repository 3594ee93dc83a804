/* Profiles: which cases a target takes, and how it computes. */
#ifndef TD_CORE_PROFILE_H
#define TD_CORE_PROFILE_H

#include "core/case.h"

typedef enum { TD_OPERANDS_FULL, TD_OPERANDS_TF32, TD_OPERANDS_BF16 } td_operand_width;

/* What a target declares of its arithmetic and memory. All zeros is the strictest. */
typedef struct {
    bool storage_math;
    td_operand_width operands;
    bool normalised_coordinates;
    bool transform;
    bool flush;
    bool finite_only;
    int64_t overread, align;
} td_contract;

enum { TD_MAX_RANGES = 32, TD_MAX_CONDITIONS = 48, TD_MAX_PROFILE_LINES = 2048 };
enum { TD_EVERY_AXIS = -1 };

/* Both ends are members, and values that the quantity can take. */
typedef struct {
    int64_t low, high, step;
} td_range;

/* One word on a quantity: it lies in one of the ranges, or equals the alias. */
typedef struct {
    int quantity, axis;
    int alias, alias_axis; /* alias is -1 if there is none; TD_EVERY_AXIS pairs axis with axis */
    int range_count;
    td_range ranges[TD_MAX_RANGES];
} td_condition;

/* One line as it applies to one operator, with all that it left out filled in. */
typedef struct {
    const td_op *op;
    unsigned dtypes, layouts, fills; /* a bit for each; never none, nor one the operator lacks */
    td_contract contract;
    int condition_count;
    td_condition conditions[TD_MAX_CONDITIONS]; /* all of them hold */
} td_profile_line;

typedef struct {
    int count;
    td_profile_line *lines;
} td_profile;

/* Reads a target's profile, then lets each `assumed` word replace that word of every line that it
 * can apply to. An empty text is one empty line. */
bool td_profile_parse(td_profile *profile, const char *text, const char *const *assumed,
                      int assumed_count, td_error *error);

/* Reads lines that select cases instead: what one leaves out matches anything. An empty text is one
 * empty line, which takes every case; a text of only blanks and comments has no lines. */
bool td_profile_parse_filter(td_profile *profile, const char *text, td_error *error);

/* Keeps only cases that also meet `word`. Lines left with no type, layout or fill go, and so do
 * those of operators that lack the name and those whose values plainly exclude the word's. */
bool td_profile_narrow(td_profile *profile, const char *word, td_error *error);

bool td_profile_copy(td_profile *to, const td_profile *from, td_error *error);
void td_profile_free(td_profile *profile);

/* On one axis, or on TD_EVERY_AXIS. It holds on axes that it does not cover or the shape lacks. */
bool td_condition_holds(const td_condition *condition, const td_shape *shape, int axis);

/* The first line that takes the case, or NULL. A finite_only line takes neither the nonfinite
 * fill nor `inputs` that are not finite. */
const td_profile_line *td_profile_match(const td_profile *profile, const td_case *c);
bool td_profile_line_takes(const td_profile_line *line, const td_case *c);

/* Why no line takes a case: "dtype=bf16 is outside the profile". */
void td_profile_explain(const td_profile *profile, const td_case *c, char *text, size_t size);

/* Whether the two give the same bounds: they may differ in what they say of memory and data. */
bool td_same_arithmetic(const td_contract *a, const td_contract *b);

/* The words that differ from the strictest contract: "math=storage flush=1". */
void td_contract_words(const td_contract *contract, char *text, size_t size);

/* Applies one word with one value to a case, as --set does: dtype=bf16, stride.w=2, size=9x7,
 * fill=normal, seed=3, guard=end. It drops `expect`, `inputs` and views that no longer hold, and
 * leaves the checking to td_case_check. A name that this operator lacks changes nothing. */
bool td_case_apply_word(td_case *c, const char *word, td_error *error);

#endif
