/* Small seeded cases of any operator. Frozen checksums depend on these shapes, so a parameter that
 * an operator gains later must keep its default here, and draw no number. */
#ifndef TD_TESTS_CORE_RANDOM_CASE_H
#define TD_TESTS_CORE_RANDOM_CASE_H

#include "core/case.h"
#include "core/integer.h"

static inline int64_t random_below(uint64_t *random, int64_t count) {
    *random = td_hash(*random, 0);
    return (int64_t)(*random % (uint64_t)count);
}

static inline int64_t random_param(uint64_t *random, const td_quantity *param) {
    td_role role = param->role;
    switch (role) {
    case TD_ROLE_REAL:
        return param->min + random_below(random, param->max - param->min + 1);
    case TD_ROLE_FLAG:
        return random_below(random, 2);
    case TD_ROLE_PAD:
        return random_below(random, 3);
    case TD_ROLE_CHANNELS:
        return 1 + random_below(random, random_below(random, 2) ? 4 : 36);
    case TD_ROLE_SIZE:
    case TD_ROLE_EXTENT:
        return 1 + random_below(random, random_below(random, 2) ? 3 : 9);
    default:
        return 1 + random_below(random, role == TD_ROLE_KERNEL ? 3 : 2);
    }
}

/* The case owns nothing. */
static inline void random_case(td_case *c, td_operands *operands, const td_op *op, td_dtype dtype,
                               uint64_t seed) {
    uint64_t random = seed;
    *c = (td_case){.dtype = dtype, .seed = seed};
    do {
        td_shape_init(&c->shape, op);
        c->shape.axes = op->axes ? op->axes : 1 + (int)random_below(&random, 3);
        for (int param = 0; param < op->param_count; param++) {
            for (int axis = 0; axis < td_shape_width(&c->shape, param); axis++) {
                c->shape.value[param][axis] = random_param(&random, &op->quantities[param]);
            }
        }
    } while (!td_shape_check(&c->shape, dtype, NULL));
    td_shape_operands(&c->shape, dtype, operands);
}

/* The logical index of the element at a flat position. */
static inline void unflatten(const td_operand *operand, int64_t flat, int64_t *index) {
    for (int axis = operand->rank - 1; axis >= 0; axis--) {
        index[axis] = flat % operand->dims[axis];
        flat /= operand->dims[axis];
    }
}

#endif
