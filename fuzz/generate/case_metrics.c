#include "fuzz/generate/case_metrics.h"

#include <string.h>

#include "core/integer.h"
#include "core/signature/signature.h"

static int64_t cost_of(const td_op *op, const td_operands *operands) {
    /* Approximate nanoseconds, of the reference and a plain C kernel together, for a term of a sum,
     * an input element, and a result: an element of the outputs, or of a matrix product on the way
     * to them. Sampled terms cost more, and so does the bound that a signature's results carry. */
    typedef struct {
        int64_t term, input, result;
    } unit_costs;
    static const unit_costs plain = {1, 10, 24}, sampled = {5, 30, 48},
                            with_signature = {1, 16, 100};
    const unit_costs *each = op->signature        ? &with_signature
                             : op->coordinate_map ? &sampled
                                                  : &plain;
    int64_t inputs = 0, outputs = 0;
    for (const td_operand *operand = operands->at; operand < operands->at + operands->count;
         operand++) {
        int64_t *sum = operand->role == TD_TENSOR_OUTPUT ? &outputs : &inputs;
        *sum = td_add_sat(*sum, operand->count);
    }
    /* An output that is itself the matrix product needs no more than a plain sum does. */
    int64_t results = op->signature && op->signature->ends_in_product
                          ? td_mul_sat(outputs, plain.result)
                          : td_mul_sat(td_add_sat(outputs, operands->products), each->result);
    return td_add_sat(
        td_add_sat(td_mul_sat(operands->work, each->term), td_mul_sat(inputs, each->input)),
        results);
}

int64_t td_cost(const td_shape *shape, td_dtype dtype) {
    td_operands operands;
    td_shape_operands(shape, dtype, &operands);
    return cost_of(shape->op, &operands);
}

/* The im2col matrix of a convolution, or all the samples of a sampling operator. Libraries write
 * these out before they multiply, and with few filters they are far larger than the tensors. */
static int64_t gathered_elements(const td_shape *shape, const td_operands *operands) {
    if (shape->op->signature) {
        return 0;
    }
    int filters = td_quantity_index(shape->op, "out_per_group");
    return operands->work / (filters < 0 ? 1 : td_max(td_shape_get(shape, filters, 0), 1));
}

/* A convolution's input with its padding written out, as kernels often copy it. Under a huge
 * stride, a huge pad costs nothing else. */
static int64_t padded_elements(const td_shape *shape, const td_operands *operands) {
    const td_op *op = shape->op;
    const td_operand *x = &operands->at[0];
    int64_t extents[TD_MAX_RANK], count = 1;
    bool has_stride = false;
    memcpy(extents, x->dims, sizeof extents);
    for (int p = 0; !op->signature && p < op->param_count; p++) {
        has_stride |= op->quantities[p].role == TD_ROLE_STRIDE;
        for (int axis = 0; op->quantities[p].role == TD_ROLE_PAD && axis < op->axes; axis++) {
            int64_t *extent = &extents[x->rank - op->axes + axis];
            *extent = td_add_sat(*extent, shape->value[p][axis]);
        }
    }
    for (int axis = 0; has_stride && axis < x->rank; axis++) {
        count = td_mul_sat(count, extents[axis]);
    }
    return has_stride ? count : 0;
}

int64_t td_cost_as_stored(const td_case *c, bool *fits) {
    /* Each of the oracle's threads holds about 400 bytes for each sample of one sum. */
    enum { MAX_STORED = 3 << 22, MAX_COPIED = 3 << 25, MAX_SAMPLES = 3 << 17 };
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    int64_t stored = c->layout == TD_NPU ? td_stored_elements(c, &operands) : operands.elements;
    *fits = stored <= MAX_STORED && padded_elements(&c->shape, &operands) <= MAX_COPIED &&
            (!c->shape.op->coordinate_map || operands.terms <= MAX_SAMPLES) &&
            (operands.work <= MAX_COPIED || gathered_elements(&c->shape, &operands) <= MAX_COPIED);
    return td_add_sat(cost_of(c->shape.op, &operands), c->layout == TD_NPU ? stored : 0);
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count) {
    return td_hash(td_hash_bytes(hash, bytes, count), count);
}

static uint64_t hash_call(uint64_t hash, const td_case *c) {
    const uint64_t choices[] = {
        td_op_hash(c->shape.op), c->dtype, c->layout, c->fill, c->seed, c->guard};
    hash = hash_bytes(hash, choices, sizeof choices);
    for (int p = 0; p < c->shape.op->param_count; p++) {
        hash = hash_bytes(hash, c->shape.value[p],
                          (size_t)td_shape_width(&c->shape, p) * sizeof(int64_t));
    }
    for (int i = 0; i < c->tuning.count; i++) {
        hash = hash_bytes(hash, c->tuning.at[i].name, strlen(c->tuning.at[i].name));
        hash = hash_bytes(hash, c->tuning.at[i].value, strlen(c->tuning.at[i].value));
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        const td_view *view = &c->views[t];
        hash = hash_bytes(hash, view->strides,
                          view->set ? (size_t)operands.at[t].rank * sizeof(int64_t) : 0);
        hash = td_hash(hash, view->set ? (uint64_t)view->offset : 0);
        hash = hash_bytes(hash, c->inputs[t],
                          c->inputs[t] ? (size_t)operands.at[t].count * sizeof(double) : 0);
    }
    return hash;
}

uint64_t td_case_hash(const td_case *c) {
    uint64_t hash = 0;
    for (int i = 0; i < c->before_count; i++) {
        hash = hash_call(hash, &c->before[i]);
    }
    return hash_call(hash, c);
}
