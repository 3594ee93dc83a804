/* Strided views of input tensors. A recipe describes a view by its axis order, steps and gaps
 * rather than by strides, so it can be applied again after the shape has changed. */
#ifndef TD_FUZZ_GENERATE_VIEWS_H
#define TD_FUZZ_GENERATE_VIEWS_H

#include "core/case.h"
#include "fuzz/generate/random.h"

/* From the innermost axis out: stride = step * (the span of the axes inside) + gap. A step of 0
 * makes the axis a broadcast one, with a stride of 0. */
typedef struct {
    int order[TD_MAX_RANK];                      /* the axes, innermost first */
    int64_t step[TD_MAX_RANK], gap[TD_MAX_RANK]; /* by axis */
    int64_t offset;
    /* If not 0, the view is a far one (core/layout.h): the stride of the outermost axis with
     * several elements is raised until its last index lies at this offset. */
    int64_t reach;
} td_view_recipe;

/* The recipe of a contiguous row-major tensor. */
td_view_recipe td_view_recipe_plain(int rank);
td_view_recipe td_view_recipe_of(const td_view *view, const td_operand *operand);
td_view td_view_from(const td_view_recipe *recipe, const td_operand *operand);

/* Draws a view for each input of a strided case. Any other case is left without views. */
void td_draw_views(td_case *c, td_random *random);

/* Broadcasts some axes of some inputs of a strided case, where the operator allows it. */
void td_draw_broadcasts(td_case *c, td_random *random);

/* Makes one input of a strided case a far view, if one has a suitable axis. */
void td_draw_far_view(td_case *c, td_random *random);

/* Gives `to` the views of `from`, rebuilt for its own shape and layout. */
void td_rebuild_views(td_case *to, const td_case *from);

#endif
