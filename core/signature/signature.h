/* A signature is one line of text that gives an operator's tensors and parameters, such as
 * "x[rows, n], w[n], eps in 1e-6..1e-3 -> y[rows, n]". The operator's schema (core/schema.h) is
 * derived from it. docs/adding-an-operator.md has the syntax. */
#ifndef TD_CORE_SIGNATURE_SIGNATURE_H
#define TD_CORE_SIGNATURE_SIGNATURE_H

#include "core/signature/formula.h"

enum {
    TD_MAX_SIGNATURE = 2048, /* characters */
    TD_MAX_FORMULAS = 1024,  /* counting every part of each */
    TD_MAX_CONSTRAINTS = 256,
    TD_MAX_LOOP_NESTS = 64,
    TD_SIGNATURE_NAME_SIZE = 32,
    TD_OP_NAME_SIZE = 96
};

/* One end of a range: an integer formula, or else a real number. An upper end that was left out is
 * infinite. */
typedef struct {
    const td_formula *formula;
    double real;
} td_range_end;

typedef struct {
    char name[TD_SIGNATURE_NAME_SIZE];
    bool is_output;
    int source; /* for an output that is updated in place, the index of its input; else -1 */
    int flag;   /* for an optional tensor, the parameter that says whether it is there; else -1 */
    int rank;   /* 0 for x[], which holds one value */
    const td_formula *extents[TD_MAX_RANK];
    const char *axis_names[TD_MAX_RANK];
    bool has_type; /* if not, it has the case's dtype */
    td_dtype dtype;
    bool has_range, distinct, offsets;
    td_range_end low, high;
} td_signature_tensor;

typedef struct {
    char name[TD_SIGNATURE_NAME_SIZE];
    bool has_range, is_real;
    td_range_end low, high;
} td_signature_param;

/* In a valid shape, `slack` is at least `least`. */
typedef struct {
    const td_formula *slack;
    int64_t least;
    int tensor;       /* or -1; it does not apply to a case that lacks this tensor */
    bool if_nonempty; /* nor, with this set, if that tensor is empty */
    /* For an extent: if one of these parameters is 0, so may the extent be. */
    uint32_t zero_with;
    char text[192]; /* what it requires, for a message */
} td_constraint;

struct td_signature {
    char text[TD_MAX_SIGNATURE + 1]; /* with each run of white space as one blank */
    int tensor_count, param_count, formula_count, constraint_count;
    td_signature_tensor tensors[TD_MAX_TENSORS];
    td_signature_param params[TD_MAX_PARAMS];
    td_formula formulas[TD_MAX_FORMULAS];

    /* The rest is derived from those. */
    td_op op;
    char name[TD_OP_NAME_SIZE];
    uint64_t hash; /* see td_op_hash */
    td_quantity quantities[TD_MAX_QUANTITIES];
    td_constraint constraints[TD_MAX_CONSTRAINTS];
    int64_t simplest[TD_MAX_PARAMS]; /* the parameters of a small valid shape */
    /* The reference's work is estimated as the largest product over one of `loop_nests`, each a
     * bit set of `factors`. */
    int factor_count, loop_nest_count;
    const td_formula *factors[64];
    uint64_t loop_nests[TD_MAX_LOOP_NESTS];
    uint64_t product_nests[TD_MAX_LOOP_NESTS]; /* each of those without its summed loop, or 0 */
    bool ends_in_product;                      /* one of those has the axes of the first output */
    uint32_t windows; /* a bit for each parameter that is the length of a sliding window */
};

/* Parses a signature, and derives the schema `op` from it. The caller frees the result. A message
 * gives the column and the cause. */
td_signature *td_signature_new(const char *name, const char *text, td_error *error);

/* Reads a whole text as one expression, for a profile's word. `scratch` starts zeroed, and gets the
 * formulas and a parameter for each name, which may end in an axis as stride.w does. */
const td_formula *td_parse_expression(td_signature *scratch, const char *text, td_error *error);

/* Whether two texts differ only in white space and letter case. */
bool td_same_signature(const char *a, const char *b);

/* Checks the constraints of a shape whose parameters lie within their `min` and `max`. `error` may
 * be NULL. */
bool td_constraints_hold(const td_shape *shape, td_error *error);

/* Meets each broken constraint by moving one parameter, upwards if `raising` and if that is
 * possible. That may break another. Returns whether any was broken. */
bool td_meet_constraints(td_shape *shape, bool raising);

/* The values that an input may hold in this shape, rounded to its type. Without a range they are
 * the type's; for a float, infinite. */
typedef struct {
    double low, high;
} td_value_range;

td_value_range td_input_range(const td_shape *shape, int tensor, td_dtype dtype);

/* Checks an input's values against its range, `distinct` and `offsets`. It passes for an operator
 * without a signature. */
bool td_input_values_check(const td_shape *shape, int tensor, const td_operand *operand,
                           const double *values, td_error *error);

/* ---- Shared by the files of this folder. ---- */

/* Fills in the text, tensors, parameters and formulas of a zeroed signature. */
bool td_signature_parse(td_signature *signature, const char *text, td_error *error);

/* Returns the signature's formula with these parts, or NULL if it is full or if an operand is
 * NULL. Operations on two numbers are carried out. */
const td_formula *td_make_formula(td_signature *signature, td_formula_kind kind, int64_t value,
                                  const td_formula *left, const td_formula *right);

/* Fills in the constraints, once the parameters' quantities are set. */
bool td_derive_constraints(td_signature *signature, td_error *error);

/* The parameters that an extent is a multiple of: in 2 * heads * (n + 1), only heads. */
uint32_t td_factor_params(const td_formula *extent);

#endif
