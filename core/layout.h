/* Where the elements of a logical tensor lie in memory. */
#ifndef TD_CORE_LAYOUT_H
#define TD_CORE_LAYOUT_H

#include "core/case.h"

/* Computes the placement of a tensor that the case has. It allocates nothing, and sizes saturate
 * instead of overflowing. */
void td_place(const td_case *c, const td_operands *operands, int tensor, td_placement *placement);

/* A far view spans more than TD_FAR_SPAN elements, and the axes with its largest strides leave gaps
 * of at least TD_FAR_GAP_BYTES between at most TD_MAX_RUNS runs of elements. It is stored with
 * whole pages cut out of those gaps. A kernel gets the true strides, and each run mapped at its
 * true address with at least TD_RUN_MARGIN bytes of gap on each side. */
enum { TD_FAR_GAP_BYTES = 1 << 18, TD_MAX_RUNS = 1 << 14, TD_RUN_MARGIN = 4096 };
#define TD_FAR_SPAN (INT64_C(1) << 27)
#define TD_MAX_FAR_SPAN (INT64_C(1) << 40)

/* The offset of a run's first element from the tensor's: as stored, and as a kernel sees it. */
typedef struct {
    int64_t stored, offset;
} td_run;

/* Run 0 is the lowest in memory and the last is the highest. The others are in no order. */
td_run td_run_at(const td_placement *placement, int64_t index);

/* The offset that a kernel sees for a stored one, in or beside a run. */
int64_t td_true_offset(const td_placement *placement, int64_t stored);

/* Whether a view gives every element an address of its own, except along broadcast axes if those
 * are allowed. */
bool td_view_check(const td_view *view, const td_operand *operand, bool may_broadcast,
                   td_error *error);

/* The offset of a view's last element from its first, as a kernel sees it. */
int64_t td_view_last_offset(const td_view *view, const td_operand *operand);

/* Whether a view has a stride of 0 along an axis of several elements. */
bool td_view_is_broadcast(const td_view *view, const td_operand *operand);

/* An input of an operator with a signature may be broadcast, unless it is updated in place or its
 * values are `distinct` or `offsets`. */
bool td_may_broadcast(const td_op *op, int tensor);

/* Gives every element of a broadcast view the value at index 0 of its broadcast axes. */
void td_broadcast_values(const td_view *view, const td_operand *operand, double *values);

/* Copy logical elements to and from memory whose first element is at `data`. */
void td_pack(const td_operand *operand, const td_placement *placement, const double *values,
             void *data, int threads);
void td_unpack(const td_operand *operand, const td_placement *placement, const void *data,
               double *values, int threads);

/* Copies the bytes of each element, and not the gaps, between two tensors that are placed alike. */
void td_copy_elements(const td_operand *operand, const td_placement *placement, void *to,
                      const void *from);

#endif
