#include "fuzz/generate/cost.h"

#include "core/integer.h"

int64_t td_cost(const td_shape *shape, td_dtype dtype) {
    enum { PER_TERM = 2, PER_SAMPLED_TERM = 16, PER_ELEMENT = 16, PER_OUTPUT = 48 };
    td_operands operands;
    td_shape_operands(shape, dtype, &operands);
    int64_t cost = td_mul(operands.work, shape->op->ruler ? PER_SAMPLED_TERM : PER_TERM);
    for (int t = 0; t < operands.count; t++) {
        bool output = operands.at[t].role == TD_TENSOR_OUTPUT;
        cost = td_add(cost, td_mul(operands.at[t].count, output ? PER_OUTPUT : PER_ELEMENT));
    }
    return cost;
}
