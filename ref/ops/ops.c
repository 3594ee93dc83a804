#include "ref/ops/ops.h"

static const td_op *const registry[] = {
#define TD_OP(name) &td_##name,
#include "ref/ops/list.def"
#undef TD_OP
};

int td_op_count(void) {
    return TD_COUNT(registry);
}

const td_op *td_op_at(int index) {
    return registry[index];
}

int td_op_index(const td_op *op) {
    int index = 0;
    while (index < td_op_count() - 1 && registry[index] != op) {
        index++;
    }
    return index;
}

const td_op *td_op_named(const char *name, td_error *error) {
    const char *names[TD_MAX_OPS];
    for (int i = 0; i < td_op_count(); i++) {
        names[i] = registry[i]->name;
    }
    int index = td_lookup(&(td_vocabulary){"operator", td_op_count(), names}, name, error);
    return index < 0 ? NULL : registry[index];
}

void td_operands_add(td_operands *operands, const char *name, td_tensor_role role, td_dtype dtype,
                     int rank, const int64_t *dims, const char *const *axis_names) {
    td_operand *operand = &operands->at[operands->count++];
    operand->name = name;
    operand->role = role;
    operand->dtype = dtype;
    operand->rank = rank;
    operand->axis_names = axis_names;
    for (int axis = 0; axis < TD_MAX_RANK; axis++) {
        operand->dims[axis] = axis < rank ? dims[axis] : 0;
    }
}
