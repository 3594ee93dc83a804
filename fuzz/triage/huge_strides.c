#include "fuzz/triage/huge_strides.h"

#include "core/integer.h"
#include "core/layout.h"
#include "fuzz/generate/views.h"

/* The steps and gaps of an ordinary view stay under one of these. */
enum { MIN_LAST_OFFSET = 1024, MIN_OFFSET_PER_ELEMENT = 16 };

/* Of the axes with several elements, the one with the greatest stride; -1 if none has a stride. */
static int outermost_axis(const td_view *view, const td_operand *operand) {
    int outermost = -1;
    for (int axis = 0; axis < operand->rank; axis++) {
        if (operand->dims[axis] > 1 &&
            view->strides[axis] > (outermost < 0 ? 0 : view->strides[outermost])) {
            outermost = axis;
        }
    }
    return outermost;
}

int td_huge_stride_axis(const td_view *view, const td_operand *operand) {
    int64_t last = view->set ? td_view_last_offset(view, operand) : 0;
    return last >= MIN_LAST_OFFSET && last / MIN_OFFSET_PER_ELEMENT >= operand->count
               ? outermost_axis(view, operand)
               : -1;
}

void td_set_huge_stride(td_view *view, const td_operand *operand, int axis, int64_t stride) {
    for (int other = 0; other < operand->rank; other++) {
        if (other != axis && operand->dims[other] == 1 &&
            view->strides[other] > view->strides[axis]) {
            view->strides[other] = td_mul_sat(stride, operand->dims[axis]);
        }
    }
    view->strides[axis] = stride;
}

/* Keeps the view's last offset, or the huge stride itself if the tensor's size stays the same. */
static td_view carry_huge_stride(const td_view *old, const td_operand *was, const td_operand *now) {
    td_view_recipe recipe = td_view_recipe_of(old, was);
    int far = td_huge_stride_axis(old, was);
    for (int axis = 0; axis < was->rank; axis++) {
        if (old->strides[axis] >= old->strides[far]) {
            recipe.step[axis] = 1;
            recipe.gap[axis] = 0;
        }
    }
    bool is_same = now->count == was->count && now->dims[far] == was->dims[far];
    recipe.reach =
        is_same ? td_mul_sat(old->strides[far], was->dims[far] - 1) : td_view_last_offset(old, was);
    return td_view_from(&recipe, now);
}

void td_carry_views(td_case *to, const td_case *from) {
    td_rebuild_views(to, from);
    if (to->layout != TD_STRIDED) {
        return;
    }
    td_operands was, now;
    td_shape_operands(&from->shape, from->dtype, &was);
    td_shape_operands(&to->shape, to->dtype, &now);
    for (int t = 0; t < now.count; t++) {
        if (to->views[t].set && td_huge_stride_axis(&from->views[t], &was.at[t]) >= 0) {
            to->views[t] = carry_huge_stride(&from->views[t], &was.at[t], &now.at[t]);
        }
    }
}
