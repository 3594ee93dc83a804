/* A profile says which cases a target supports, and how it computes them. It is a list of lines of
 * NAME=VALUES words; a case is taken (supported) if it meets every word of some line.
 * docs/profiles.md gives the syntax. */
#ifndef TD_CORE_PROFILE_H
#define TD_CORE_PROFILE_H

#include "core/case.h"

typedef enum {
    TD_OPERANDS_FULL,
    TD_OPERANDS_TF32,
    TD_OPERANDS_BF16,
    TD_OPERANDS_F16
} td_operand_width;

/* Which computed values a kernel may round to the tensors' type (docs/bounds.md). */
typedef enum { TD_STORE_OPERANDS, TD_STORE_STATISTICS, TD_STORE_ALL } td_stored_values;

/* A contract is what a target declares about its arithmetic and its memory accesses.
 * Zero-initialised, it is the strictest. */
typedef struct {
    bool storage_math;           /* computes in the tensors' type, not in f32 */
    td_operand_width operands;   /* narrows operands before multiplying */
    bool normalised_coordinates; /* scales coordinates to -1..1 and back */
    bool transform;              /* convolves by Winograd or FFT */
    bool flush;                  /* treats subnormals as zero */
    td_stored_values store;
    bool broadcast;   /* takes views with a stride of 0 */
    bool finite_only; /* takes no NaN or infinity */
    int64_t overread; /* the bytes that it may read past a tensor's end */
    int64_t align;    /* the alignment that it needs, in bytes */
} td_contract;

enum { TD_MAX_RANGES = 32, TD_MAX_NODES = 32, TD_MAX_CONDITIONS = 48, TD_MAX_PROFILE_LINES = 2048 };
enum { TD_EVERY_AXIS = -1 };
enum { TD_WITHOUT_FAR_VIEW = 1, TD_WITH_FAR_VIEW = 2, TD_ANY_VIEW = 3 };

/* The values low, low + step, ..., high. Both ends are values that the quantity can take. */
typedef struct {
    int64_t low, high, step;
} td_range;

/* A node of an expression over a shape's quantities. Its operands are earlier nodes. */
typedef struct {
    int64_t value; /* a number, or a quantity's index */
    int8_t kind;   /* a td_formula_kind, where TD_PARAM is any quantity */
    int8_t axis;   /* of that quantity; TD_EVERY_AXIS is the axis that is being checked */
    int8_t left, right;
} td_expression_node;

/* A range that depends on other quantities. Each member is a node, or -1 if it was left out. A
 * single value has one node for both ends. */
typedef struct {
    int8_t low, high, step;
} td_relative_range;

/* A condition on a quantity: it lies in one of the ranges, or in one of the relative ones. */
typedef struct {
    int quantity, axis;
    int range_count, relative_count, node_count;
    td_range ranges[TD_MAX_RANGES];
    td_relative_range relative[TD_MAX_RANGES];
    td_expression_node nodes[TD_MAX_NODES];
} td_condition;

/* One line as it applies to one operator, with all that it left out filled in. */
typedef struct {
    const td_op *op;
    /* Bit sets. None is empty, and they hold only what the operator supports. */
    unsigned dtypes, layouts, fills;
    unsigned far_views;   /* TD_WITHOUT_FAR_VIEW, TD_WITH_FAR_VIEW or both */
    bool wants_far_views; /* as --only far_view=1 does; it still takes shapes too small for one */
    bool names_op;        /* an op= word lists the operator */
    td_contract contract;
    td_tuning hints; /* only in a filter: a case must set each to one of the listed values */
    int condition_count;
    td_condition conditions[TD_MAX_CONDITIONS]; /* all of them hold */
} td_profile_line;

typedef struct {
    int count;
    td_profile_line *lines;
} td_profile;

/* Reads a target's profile, then lets each word of --assume replace that word of every line that it
 * can apply to. An empty text is one empty line. */
bool td_profile_parse(td_profile *profile, const char *text, const char *const *assumed,
                      int assumed_count, td_error *error);

/* Reads lines that only select cases, as those of --known do. A name that a line leaves out matches
 * any value, and one that tilediff does not know is taken for a target's hint. An empty text is one
 * empty line, which takes every case; a text of only blanks and comments has no lines. */
bool td_profile_parse_filter(td_profile *profile, const char *text, td_error *error);

/* Restricts a profile to the cases that also meet `word`. It removes the lines that obviously take
 * no case any more, and those whose operator lacks the word's name. */
bool td_profile_narrow(td_profile *profile, const char *word, td_error *error);

bool td_profile_copy(td_profile *to, const td_profile *from, td_error *error);
void td_profile_free(td_profile *profile);

/* Whether an expression names an entry past the end of a list. The condition then holds, and its
 * expressions have no value. */
bool td_names_a_missing_axis(const td_condition *condition, const td_shape *shape, int axis);

/* The value of a node for one axis of the condition's quantity. */
int64_t td_expression_value(const td_condition *condition, int node, const td_shape *shape,
                            int axis);

/* Relative range number `index` for one axis, within the values that the quantity can take. It is
 * empty if low > high. */
td_range td_relative_range_at(const td_condition *condition, int index, const td_shape *shape,
                              int axis);

/* Checks a condition on one axis, or on TD_EVERY_AXIS. It holds on any axis that it does not cover
 * or that the shape lacks. */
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
