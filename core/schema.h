/* An operator's schema: its parameters and derived values (together, its quantities), the rules
 * between them, and its tensors. Case files, profiles, generation and minimising read only the
 * schema, and never name an operator. */
#ifndef TD_CORE_SCHEMA_H
#define TD_CORE_SCHEMA_H

#include <stdint.h>

#include "core/names.h"

enum {
    TD_MAX_AXES = 32, /* the length of a list parameter */
    TD_MAX_PARAMS = 32,
    TD_MAX_QUANTITIES = 48,
    TD_MAX_TENSORS = 32,
    TD_MAX_RANK = 10,
    TD_MAX_VALUE = INT32_MAX /* of any parameter */
};

#define TD_REQUIRED INT64_MIN /* in place of a default value */

typedef struct td_op td_op;
typedef struct td_values td_values;         /* defined in core/values.h */
typedef struct td_block_sink td_block_sink; /* defined in core/blocks.h */
typedef struct td_sink td_sink;             /* defined in core/reference.h */
typedef struct td_formula td_formula;       /* defined in core/signature/formula.h */
typedef struct td_signature td_signature;   /* defined in core/signature/signature.h */
typedef struct td_operator td_operator;     /* defined in <tilediff/reference.h> */
typedef struct td_op_source td_op_source;   /* defined in fuzz/targets/definitions.c */

/* An operator with a value for every parameter, indexed by parameter and axis. A scalar parameter
 * uses axis 0. */
typedef struct {
    const td_op *op;
    int axes;
    int64_t value[TD_MAX_PARAMS][TD_MAX_AXES];
} td_shape;

/* What a quantity means to a kernel, and so which values are worth trying. */
typedef enum {
    TD_ROLE_BATCH,
    TD_ROLE_CHANNELS, /* a count that kernels vectorise or tile */
    TD_ROLE_GROUPS,
    TD_ROLE_SIZE,
    TD_ROLE_KERNEL,
    TD_ROLE_STRIDE,
    TD_ROLE_DILATION,
    TD_ROLE_PAD,
    TD_ROLE_FLAG,
    TD_ROLE_AXES,    /* the length of the lists */
    TD_ROLE_PRODUCT, /* of other quantities, such as a GEMM's K */
    /* A signature's parameters are flags, or one of these. */
    TD_ROLE_EXTENT,
    TD_ROLE_VALUE, /* any other integer, such as a stride or a zero point; it may be negative */
    TD_ROLE_REAL,  /* held as its td_real_ordinal */
    TD_ROLES
} td_role;

/* A parameter, or a value derived from the parameters. */
typedef struct {
    const char *name;
    const char *help;
    td_role role;
    bool per_axis;
    bool opt_in;           /* stays at its default unless a profile names it */
    int64_t default_value; /* the default, or TD_REQUIRED */
    int64_t usual;         /* its value in most real networks, or 0 if that varies */
    /* Set only for a derived value. `set` changes parameters so that `get` returns `value`, or the
     * nearest possible value above it. */
    int64_t (*get)(const td_shape *shape, int axis);
    void (*set)(td_shape *shape, int axis, int64_t value);
    /* The rest is set only for an operator with a signature. A derived value has a formula in place
     * of `get` and `set`. A range that depends on other parameters is narrower than min..max. */
    const td_formula *formula;
    bool has_range;
    bool counts_elements; /* some extent is a multiple of this parameter */
    int64_t min, max;
} td_quantity;

/* A rule is a constraint between two parameters, `subject` and `other`. */
typedef enum {
    TD_RULE_MULTIPLE, /* subject is a multiple of other */
    TD_RULE_BELOW,    /* subject < other, on every axis */
    TD_RULE_NEEDS,    /* the flag subject needs the flag other */
    TD_RULE_16_BIT    /* the flag subject needs a 16-bit type */
} td_rule_kind;

typedef struct {
    td_rule_kind kind;
    int subject, other;
} td_rule;

/* What a tensor does in the operator's sums. It decides the tensor's fill and its part in the
 * error bound. */
typedef enum {
    TD_TENSOR_DATA,
    TD_TENSOR_WEIGHT,
    TD_TENSOR_ADDEND,     /* bias, y0 */
    TD_TENSOR_COORDINATE, /* offsets, locations */
    TD_TENSOR_GAIN,       /* multiplies a sample: a mask, attention weights */
    TD_TENSOR_LOGIT,      /* a gain before its sigmoid or softmax */
    TD_TENSOR_OUTPUT
} td_tensor_role;

/* One logical tensor of one case. */
typedef struct {
    const char *name;
    td_tensor_role role;
    td_dtype dtype;
    int rank; /* 0 if the case lacks this tensor */
    int64_t dims[TD_MAX_RANK];
    const char *const *axis_names; /* singular nouns: "output channel", "row" */
    int64_t count;                 /* may be 0, for an operator with a signature */
    bool is_scalar; /* declared as x[]: it has one axis here, and none for a kernel */
    bool in_place;  /* an output that lies in the memory of the input `source` */
    int source;
} td_operand;

/* The tensors of one case. A tensor has the same index in every case of its operator, and inputs
 * come first. Sizes saturate at INT64_MAX. */
typedef struct {
    int count;
    td_operand at[TD_MAX_TENSORS];
    int64_t terms;    /* the most terms in one output element's sum, without addends */
    int64_t elements; /* of all tensors */
    int64_t work;     /* the reference's multiply-adds */
    int64_t products; /* with a signature, the elements of the reference's largest matrix product */
} td_operands;

/* An element v of a coordinate tensor samples at origin + scale * v, along an axis of `size`. */
typedef struct {
    double origin, scale;
    int64_t size;
} td_coordinate_map;

/* Index i along an axis lies at the offset (i % block) * inner + (i / block) * outer, in elements.
 * This covers both plain strides and blocked layouts. */
typedef struct {
    int64_t block, inner, outer;
} td_axis_map;

/* Where a logical tensor lies in memory, and how a target sees that memory. */
typedef struct {
    /* The tensor whose memory holds this one. That is itself, unless the layout packs it into
     * another, as it does a mask into the offsets, or it is updated in place. */
    int container;
    int64_t base; /* the offset of logical element 0 from the container's first element */
    td_axis_map map[TD_MAX_RANK];
    int rank; /* this field and those below describe the DLTensor */
    int64_t dims[TD_MAX_RANK], strides[TD_MAX_RANK];
    int64_t lead;   /* elements of the allocation before the first one: a view's offset */
    int64_t span;   /* elements from the first to the last, as they are stored */
    double padding; /* what an input holds between its logical elements */
    /* A far view (core/layout.h) has `runs` runs of `run_length` elements. `map` and `span` leave
     * out `skipped` elements of the gaps between them. All are 0 for any other tensor. */
    int64_t runs, run_length, skipped;
} td_placement;

/* An operator's naive implementation. It emits every element of every output once, as
 * core/reference.h describes. */
typedef void td_reference(const td_shape *shape, const td_operands *operands,
                          const td_values *inputs, td_sink *sink);

/* A faster way to the same terms, as core/blocks.h describes. It returns false to leave the case to
 * the naive one. */
typedef bool td_blocked_reference(const td_shape *shape, const td_operands *operands,
                                  const td_values *inputs, td_block_sink *sink);

struct td_op {
    const char *name;
    const char *help;
    int axes;                 /* the length of its lists; 0 if each case chooses */
    const char *axis_letters; /* a letter for each axis, as in stride.w; NULL if axes is 0 */
    unsigned dtypes, layouts; /* a bit for each */
    int param_count, quantity_count, rule_count;
    const td_quantity *quantities; /* parameters, then derived values */
    const td_rule *rules;
    /* Sets the tensors and `terms`; also `work`, if that is not `terms` for each output element. */
    void (*describe)(const td_shape *shape, td_dtype dtype, td_operands *operands);
    td_reference *reference;       /* NULL for an operator with a signature */
    td_blocked_reference *blocked; /* may be NULL */
    /* An operator with a signature has a `definition` if it is built in, and a `source` if a user's
     * file defines it. With neither, it is known only from a case file. */
    const td_signature *signature;
    const td_operator *definition;
    td_op_source *source;
    /* Only for an operator with a coordinate tensor: how the element at `index` maps to a position
     * in the image. */
    td_coordinate_map (*coordinate_map)(const td_shape *shape, const int64_t *index);
    /* Only for an operator with the npu layout. `placement` arrives as the contiguous one; this
     * changes its container, base, map, rank, dims and padding. */
    void (*place_npu)(const td_shape *shape, const td_operands *operands, int tensor,
                      td_placement *placement);
};

static inline bool td_op_is_built_in(const td_op *op) {
    return op->reference || op->definition;
}

/* The index of a name, in any letter case, or -1. For a tensor that is updated in place,
 * td_operand_index gives the input and td_output_index the output. */
int td_quantity_index(const td_op *op, const char *name);
int td_operand_index(const td_operands *operands, const char *name);
int td_output_index(const td_operands *operands, const char *name);

/* Whether this input is updated in place. */
bool td_is_updated(const td_operands *operands, int input);

static inline bool td_is_derived(const td_quantity *quantity) {
    return quantity->get || quantity->formula;
}

/* A campaign draws the fills below this number, unless it is asked for others. Without a signature,
 * `exact` shows every term of a sum, which leaves nothing for the patterns along lines to add. */
static inline int td_usual_fills(const td_op *op) {
    return op->signature ? TD_FILLS : TD_FILL_SPARSE;
}

static inline int64_t td_quantity_min(const td_quantity *quantity) {
    if (quantity->has_range) {
        return quantity->min;
    }
    return quantity->role == TD_ROLE_PAD || quantity->role == TD_ROLE_FLAG ? 0 : 1;
}

static inline int64_t td_quantity_max(const td_quantity *quantity) {
    if (quantity->has_range) {
        return quantity->max;
    }
    if (quantity->role == TD_ROLE_FLAG) {
        return 1;
    }
    if (quantity->role == TD_ROLE_AXES) {
        return TD_MAX_AXES;
    }
    return quantity->get ? INT64_MAX : TD_MAX_VALUE;
}

/* A parameter's plainest value: its default, or else the nearest in its range to 1, or for
 * TD_ROLE_VALUE to 0. */
int64_t td_quantity_simplest(const td_quantity *param);

/* Numbers the finite f32 values in order, with 0 for zero, so that a real parameter is an integer
 * like any other. td_real_ordinal rounds to f32. */
int64_t td_real_ordinal(double value);
double td_real_of_ordinal(int64_t ordinal);

/* Appends a quantity's value as users type it. */
void td_append_value(char *text, size_t size, const td_quantity *quantity, int64_t value);

/* Sets the simplest valid shape. */
void td_shape_init(td_shape *shape, const td_op *op);

/* How many values a quantity has in this shape: its axes, or 1. */
static inline int td_shape_width(const td_shape *shape, int quantity) {
    return shape->op->quantities[quantity].per_axis ? shape->axes : 1;
}

int64_t td_derived_value(const td_shape *shape, int quantity, int axis);

static inline int64_t td_shape_get(const td_shape *shape, int quantity, int axis) {
    return quantity < shape->op->param_count ? shape->value[quantity][axis]
                                             : td_derived_value(shape, quantity, axis);
}

/* A derived value gets the nearest possible value from `value` up. */
void td_shape_set(td_shape *shape, int quantity, int axis, int64_t value);

/* The value of a parameter of TD_ROLE_REAL. */
static inline double td_shape_real(const td_shape *shape, int param) {
    return td_real_of_ordinal(shape->value[param][0]);
}

/* The value of a quantity, looked up by name; 0 if the operator has none of that name. */
int64_t td_shape_named(const td_shape *shape, const char *name, int axis);

bool td_shape_equal(const td_shape *a, const td_shape *b);

bool td_rule_holds(const td_rule *rule, int64_t subject, int64_t other, td_dtype dtype);

/* Checks ranges and rules; the message names the parameter. `error` may be NULL. */
bool td_shape_check(const td_shape *shape, td_dtype dtype, td_error *error);

/* The tensors of a valid shape. */
void td_shape_operands(const td_shape *shape, td_dtype dtype, td_operands *operands);

/* Appends a tensor, for td_op.describe. `dims` holds `rank` extents; a rank of 0 marks it absent.
 */
void td_operands_add(td_operands *operands, const char *name, td_tensor_role role, td_dtype dtype,
                     int rank, const int64_t *dims, const char *const *axis_names);

/* Appends an element's name, such as "y[0,3,1,2]", given its logical row-major index. */
void td_append_element(char *text, size_t size, const td_operand *operand, int64_t index);

#endif
