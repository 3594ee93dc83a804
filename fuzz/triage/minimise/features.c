/* The minimiser's steps (shrink.h) on everything but the shape and the values: earlier calls,
 * tuning hints, kind of input data (fill), layout, type, guard page placement and strided views. */
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "core/layout.h"
#include "fuzz/generate/views.h"
#include "fuzz/triage/huge_strides.h"
#include "fuzz/triage/minimise/shrink.h"

/* Tries the case without `count` of its earlier calls, from `first` on. At least one must
 * remain. */
static bool drop_calls(td_shrink *shrink, int first, int count) {
    td_case candidate = shrink->best->c;
    td_case *kept = malloc((size_t)candidate.before_count * sizeof *kept);
    if (!kept) {
        return false;
    }
    int left = 0;
    for (int i = 0; i < candidate.before_count; i++) {
        if (i < first || i >= first + count) {
            kept[left++] = candidate.before[i];
        }
    }
    candidate.before = kept;
    candidate.before_count = left;
    bool dropped = left > 0 && td_shrink_test(shrink, &candidate);
    free(kept);
    return dropped;
}

void td_shrink_calls(td_shrink *shrink) {
    const td_case *best = &shrink->best->c;
    for (int count = (best->before_count + 1) / 2; count > 0; count /= 2) {
        for (int first = 0; first < best->before_count && !shrink->finished;) {
            first += drop_calls(shrink, first, count) ? 0 : count;
        }
    }
}

static void drop_hints(td_shrink *shrink) {
    td_case c;
    td_shrink_copy_call(shrink, &c)->tuning.count = 0;
    td_shrink_try_edit(shrink, &c);
    for (int i = td_shrink_current_call(shrink)->tuning.count - 1; i >= 0; i--) {
        td_shrink_copy_call(shrink, &c);
        td_tuning_set(&c.tuning, td_shrink_current_call(shrink)->tuning.at[i].name, NULL);
        td_shrink_try_edit(shrink, &c);
    }
}

void td_shrink_features(td_shrink *shrink) {
    td_case c;
    drop_hints(shrink);
    /* Each of these enums is in order of simplicity, so only earlier members are tried. No fill
     * with a pattern along its lines is plainer than another. */
    for (td_fill fill = 0; fill < td_shrink_current_call(shrink)->fill && fill < TD_FILL_SPARSE;
         fill++) {
        td_shrink_copy_call(shrink, &c)->fill = fill;
        if (!td_case_has_inputs(td_shrink_current_call(shrink))) {
            td_shrink_try_edit(shrink, &c);
        }
    }
    for (td_layout layout = 0; layout < td_shrink_current_call(shrink)->layout; layout++) {
        td_shrink_copy_call(shrink, &c)->layout = layout;
        td_shrink_try_edit(shrink, &c);
    }
    for (td_dtype dtype = 0; dtype < td_shrink_current_call(shrink)->dtype; dtype++) {
        td_shrink_copy_call(shrink, &c)->dtype = dtype;
        td_shrink_try_edit(shrink, &c);
    }
    for (td_guard guard = TD_GUARD_END; guard < td_shrink_current_call(shrink)->guard; guard++) {
        td_shrink_copy_call(shrink, &c)->guard = guard;
        td_shrink_try_edit(shrink, &c);
    }
}

/* Applies simplification number `move` to a view (generate/views.h), and returns false past the
 * last one. Move 0 restores row-major order, and moves 1 and 2 limit the offset to 0 and 1. Then
 * each axis has three, which limit its (step, gap) to (1, 0), (1, 1) and (2, 0). */
static bool simplify_recipe(td_view_recipe *recipe, int rank, int move) {
    td_view_recipe plain = td_view_recipe_plain(rank);
    if (move == 0) {
        memcpy(recipe->order, plain.order, sizeof plain.order);
    } else if (move <= 2) {
        recipe->offset = td_min(recipe->offset, move - 1);
    } else if (move < 3 + 3 * rank) {
        int axis = (move - 3) / 3;
        int kind = (move - 3) % 3;
        recipe->step[axis] = td_min(recipe->step[axis], kind == 2 ? 2 : 1);
        recipe->gap[axis] = td_min(recipe->gap[axis], kind == 1);
    }
    return move < 3 + 3 * rank;
}

/* Tests the best case with another view of one input. */
static bool try_view(td_shrink *shrink, int tensor, const td_view *view) {
    td_case c = shrink->best->c;
    td_error invalid;
    c.views[tensor] = *view;
    return td_case_check(&c, shrink->runner->space.limits, &invalid) &&
           td_shrink_test_seeds(shrink, &c);
}

static bool try_stride(td_shrink *shrink, int tensor, const td_operand *operand, int axis,
                       int64_t stride) {
    td_view view = shrink->best->c.views[tensor];
    td_set_huge_stride(&view, operand, axis, stride);
    return try_view(shrink, tensor, &view);
}

/* Whether the best case passes when this input is contiguous. */
static bool passes_without_view(td_shrink *shrink, int tensor) {
    td_case c = shrink->best->c;
    td_verdict verdict;
    c.views[tensor] = (td_view){0};
    if (shrink->finished || c.before_count > 0) {
        return false;
    }
    unsigned flags = TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK;
    shrink->harness_failed = !td_runner_run(shrink->runner, &c, flags, &verdict, shrink->error);
    shrink->finished = shrink->harness_failed;
    return !shrink->harness_failed && verdict.kind == TD_KIND_NONE && !verdict.declined;
}

/* Finds the least stride that fails, along the axis with a huge one (huge_strides.h). Offsets
 * overflow at a power of two, so the strides that just reach one come first. Where the wrapped
 * offset lands decides between a crash and a wrong value, so any kind of failure counts. */
static void lower_huge_stride(td_shrink *shrink, int tensor, const td_operand *operand) {
    enum { CHEAP_SPAN = 1 << 20 }; /* from there up to TD_FAR_SPAN, the gaps are much memory */
    const td_view *view = &shrink->best->c.views[tensor];
    int axis = td_huge_stride_axis(view, operand);
    if (axis < 0) {
        return;
    }
    shrink->any_kind = passes_without_view(shrink, tensor);
    int64_t passed = 0, steps = operand->dims[axis] - 1;
    for (int64_t reach = 2; td_ceil_div(reach, steps) < view->strides[axis];
         reach = td_mul_sat(reach, 2)) {
        if (reach > CHEAP_SPAN && reach <= TD_FAR_SPAN) {
            continue;
        }
        int64_t stride = td_ceil_div(reach, steps);
        passed = try_stride(shrink, tensor, operand, axis, stride) ? passed : stride;
    }
    if (try_stride(shrink, tensor, operand, axis, view->strides[axis] - 1)) {
        while (view->strides[axis] - passed > 1 && !shrink->finished) {
            int64_t middle = passed + (view->strides[axis] - passed) / 2;
            passed = try_stride(shrink, tensor, operand, axis, middle) ? passed : middle;
        }
    }
    shrink->any_kind = false;
}

void td_shrink_views(td_shrink *shrink) {
    const td_case *best = &shrink->best->c;
    td_operands operands;
    td_shape_operands(&best->shape, best->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        if (!best->views[t].set || try_view(shrink, t, &(td_view){0})) {
            continue;
        }
        lower_huge_stride(shrink, t, &operands.at[t]);
        td_view_recipe recipe = td_view_recipe_of(&best->views[t], &operands.at[t]);
        td_view_recipe simpler = recipe;
        for (int move = 0; simplify_recipe(&simpler, operands.at[t].rank, move); move++) {
            const td_view *was = &best->views[t];
            td_view now = td_view_from(&simpler, &operands.at[t]);
            int far = td_huge_stride_axis(was, &operands.at[t]);
            if (far >= 0) {
                td_set_huge_stride(&now, &operands.at[t], far, was->strides[far]);
            }
            /* A broadcast view has several recipes, and a move between them is no progress. */
            bool is_new = now.offset != was->offset ||
                          memcmp(now.strides, was->strides,
                                 (size_t)operands.at[t].rank * sizeof *now.strides) != 0;
            bool kept = memcmp(&simpler, &recipe, sizeof recipe) != 0 && is_new &&
                        try_view(shrink, t, &now);
            recipe = kept ? simpler : recipe;
            simpler = recipe;
        }
    }
}
