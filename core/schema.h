/* An operator's schema: its parameters and derived values (together, its quantities), the rules
 * between them, and its tensors. Case files, profiles, generation and minimising read only the
 * schema, and never name an operator. */
#ifndef TD_CORE_SCHEMA_H
#define TD_CORE_SCHEMA_H

#include <stdint.h>

#include "core/names.h"

enum {
    TD_MAX_AXES = 32, /* the length of a list parameter */
    TD_MAX_PARAMS = 16,
    TD_MAX_QUANTITIES = 24,
    TD_MAX_TENSORS = 8,
    TD_MAX_RANK = 6,
    TD_MAX_VALUE = INT32_MAX, /* of any parameter */
    TD_REQUIRED = -1          /* in place of a default value */
};

typedef struct td_op td_op;
typedef struct td_values td_values; /* defined in core/values.h */
typedef struct td_sink td_sink;     /* defined in core/reference.h */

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
    TD_ROLE_AXES,   /* the length of the lists */
    TD_ROLE_PRODUCT /* of other quantities, such as a GEMM's K */
} td_role;

/* A parameter, or a value derived from the parameters. */
typedef struct {
    const char *name;
    const char *help;
    td_role role;
    bool per_axis;
    bool opt_in;           /* stays at its default unless a profile names it */
    int64_t default_value; /* the default, or TD_REQUIRED */
    /* Set only for a derived value. `set` changes parameters so that `get` returns `value`, or the
     * nearest possible value above it. */
    int64_t (*get)(const td_shape *shape, int axis);
    void (*set)(td_shape *shape, int axis, int64_t value);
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
    int64_t count;
} td_operand;

/* The tensors of one case. A tensor has the same index in every case of its operator, and inputs
 * come first. Sizes saturate at INT64_MAX. */
typedef struct {
    int count;
    td_operand at[TD_MAX_TENSORS];
    int64_t terms;    /* the most terms in one output element's sum, without addends */
    int64_t elements; /* of all tensors */
    int64_t work;     /* the reference's multiply-adds */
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
     * another, as it does a mask into the offsets. */
    int container;
    int64_t base; /* the offset of logical element 0 from the container's first element */
    td_axis_map map[TD_MAX_RANK];
    int rank; /* this field and those below describe the DLTensor */
    int64_t dims[TD_MAX_RANK], strides[TD_MAX_RANK];
    int64_t lead;   /* elements of the allocation before the first one: a view's offset */
    int64_t span;   /* elements from the first to the last */
    double padding; /* what an input holds between its logical elements */
} td_placement;

/* An operator's naive implementation. It emits every element of every output once, as
 * core/reference.h describes. */
typedef void td_reference(const td_shape *shape, const td_operands *operands,
                          const td_values *inputs, td_sink *sink);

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
    td_reference *reference;
    /* Only for an operator with a coordinate tensor: how the element at `index` maps to a position
     * in the image. */
    td_coordinate_map (*coordinate_map)(const td_shape *shape, const int64_t *index);
    /* Only for an operator with the npu layout. `placement` arrives as the contiguous one; this
     * changes its container, base, map, rank, dims and padding. */
    void (*place_npu)(const td_shape *shape, const td_operands *operands, int tensor,
                      td_placement *placement);
};

/* The table of operators. core only declares td_op_count and td_op_at; ref defines them. */
enum { TD_MAX_OPS = 16 };
int td_op_count(void);
const td_op *td_op_at(int index);

int td_op_index(const td_op *op);
/* Accepts a name as td_lookup does. Returns NULL, with a message, if no operator has it. */
const td_op *td_op_named(const char *name, td_error *error);

/* The index of a name, or -1. */
int td_quantity_index(const td_op *op, const char *name);
int td_operand_index(const td_operands *operands, const char *name);

static inline int64_t td_quantity_min(const td_quantity *quantity) {
    return quantity->role == TD_ROLE_PAD || quantity->role == TD_ROLE_FLAG ? 0 : 1;
}

static inline int64_t td_quantity_max(const td_quantity *quantity) {
    if (quantity->role == TD_ROLE_FLAG) {
        return 1;
    }
    if (quantity->role == TD_ROLE_AXES) {
        return TD_MAX_AXES;
    }
    return quantity->get ? INT64_MAX : TD_MAX_VALUE;
}

/* Sets the smallest valid shape: each parameter has its default, or 1 if it is required. */
void td_shape_init(td_shape *shape, const td_op *op);

/* How many values a quantity has in this shape: its axes, or 1. */
static inline int td_shape_width(const td_shape *shape, int quantity) {
    return shape->op->quantities[quantity].per_axis ? shape->axes : 1;
}

static inline int64_t td_shape_get(const td_shape *shape, int quantity, int axis) {
    const td_quantity *q = &shape->op->quantities[quantity];
    return q->get ? q->get(shape, axis) : shape->value[quantity][axis];
}

static inline void td_shape_set(td_shape *shape, int quantity, int axis, int64_t value) {
    const td_quantity *q = &shape->op->quantities[quantity];
    if (q->set) {
        q->set(shape, axis, value);
    } else {
        shape->value[quantity][axis] = value;
    }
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
