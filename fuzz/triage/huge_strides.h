/* Views that one huge stride spreads over far more addresses than they have elements. These are the
 * far views of core/layout.h, and what minimising makes of them. A fault that needs one depends on
 * its greatest offset, which an edit must keep. */
#ifndef TD_FUZZ_TRIAGE_HUGE_STRIDES_H
#define TD_FUZZ_TRIAGE_HUGE_STRIDES_H

#include "core/case.h"

/* The axis that has the huge stride, or -1 if the view has none. */
int td_huge_stride_axis(const td_view *view, const td_operand *operand);

/* Sets the stride of that axis. The axes outside it have one element each, and follow it. */
void td_set_huge_stride(td_view *view, const td_operand *operand, int axis, int64_t stride);

/* As td_rebuild_views (generate/views.h), but such a view reaches at least as far as it did. */
void td_carry_views(td_case *to, const td_case *from);

#endif
