/* Here a far view is any strided view that one huge stride spreads over far more addresses than it
 * has elements, which includes those of core/layout.h. A fault that needs one depends on its
 * greatest offset, which an edit must keep. */
#ifndef TD_FUZZ_TRIAGE_FAR_VIEWS_H
#define TD_FUZZ_TRIAGE_FAR_VIEWS_H

#include "core/case.h"

/* The axis that has the huge stride, or -1 if the view is not far. */
int td_far_axis(const td_view *view, const td_operand *operand);

/* Sets the stride of that axis. The axes outside it have one element each, and follow it. */
void td_set_far_stride(td_view *view, const td_operand *operand, int axis, int64_t stride);

/* As td_rebuild_views (generate/views.h), but a far view reaches at least as far as it did. */
void td_carry_views(td_case *to, const td_case *from);

#endif
