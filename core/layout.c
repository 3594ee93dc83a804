#include "core/layout.h"

#include <inttypes.h>
#include <math.h>

#include "core/dtype.h"
#include "core/integer.h"

/* Odd, so that no product with it wraps to zero. */
enum { INTEGER_PADDING = 93 };

static void set_row_major_strides(td_placement *placement) {
    int64_t stride = 1;
    for (int axis = placement->rank - 1; axis >= 0; axis--) {
        placement->strides[axis] = stride;
        stride = td_mul(stride, placement->dims[axis]);
    }
}

static void set_channels_last_strides(td_placement *placement) {
    int64_t stride = placement->dims[1];
    placement->strides[1] = 1;
    for (int axis = placement->rank - 1; axis >= 2; axis--) {
        placement->strides[axis] = stride;
        stride = td_mul(stride, placement->dims[axis]);
    }
    placement->strides[0] = stride;
}

static void set_view(td_placement *placement, const td_view *view, td_dtype dtype) {
    for (int axis = 0; axis < placement->rank; axis++) {
        placement->strides[axis] = view->strides[axis];
    }
    placement->lead = view->offset;
    placement->padding = td_format_of(dtype)->is_integer ? INTEGER_PADDING : (double)NAN;
}

static int64_t span_of(const td_placement *placement) {
    int64_t span = 1;
    for (int axis = 0; axis < placement->rank; axis++) {
        span = td_add(span, td_mul(placement->dims[axis] - 1, placement->strides[axis]));
    }
    return span;
}

void td_place(const td_case *c, const td_operands *operands, int tensor, td_placement *placement) {
    const td_operand *operand = &operands->at[tensor];
    *placement = (td_placement){.host = tensor, .rank = operand->rank};
    for (int axis = 0; axis < operand->rank; axis++) {
        placement->dims[axis] = operand->dims[axis];
    }

    if (c->layout == TD_CHANNELS_LAST && (operand->rank == 4 || operand->rank == 5)) {
        set_channels_last_strides(placement);
    } else if (c->layout == TD_STRIDED && operand->role != TD_TENSOR_OUTPUT &&
               c->views[tensor].set) {
        set_view(placement, &c->views[tensor], operand->dtype);
    } else {
        set_row_major_strides(placement);
    }
    for (int axis = 0; axis < operand->rank; axis++) {
        placement->map[axis] = (td_axis_map){operand->dims[axis], placement->strides[axis], 0};
    }

    if (c->layout == TD_NPU && c->shape.op->place_npu) {
        c->shape.op->place_npu(&c->shape, operands, tensor, placement);
        set_row_major_strides(placement);
    }
    placement->span = span_of(placement);
}

/* How far the axes with smaller strides than `axis` reach; of equal strides, the later counts. */
static int64_t reach_below(const td_view *view, const td_operand *operand, int axis) {
    int64_t reach = 0, stride = view->strides[axis];
    for (int other = 0; other < operand->rank; other++) {
        if (view->strides[other] < stride || (view->strides[other] == stride && other > axis)) {
            reach = td_add(reach, td_mul(operand->dims[other] - 1, view->strides[other]));
        }
    }
    return reach;
}

/* Axes must nest, as they do in any permuted, stepped or sliced array. */
bool td_view_check(const td_view *view, const td_operand *operand, td_error *error) {
    if (!view->set) {
        return true;
    }
    if (view->offset < 0) {
        return td_fail(error, "offset %" PRId64 " is negative", view->offset);
    }
    for (int axis = 0; axis < operand->rank; axis++) {
        if (operand->dims[axis] > 1 && view->strides[axis] < 1) {
            return td_fail(error, "the stride of axis %d is %" PRId64 "; it must be at least 1",
                           axis, view->strides[axis]);
        }
    }
    for (int axis = 0; axis < operand->rank; axis++) {
        int64_t reach = reach_below(view, operand, axis);
        if (operand->dims[axis] > 1 && view->strides[axis] <= reach) {
            return td_fail(error,
                           "axes overlap: the stride of axis %d is %" PRId64
                           ", and the axes inside it reach element %" PRId64,
                           axis, view->strides[axis], reach);
        }
    }
    return true;
}
