/* Where the elements of a logical tensor lie in memory. */
#ifndef TD_CORE_LAYOUT_H
#define TD_CORE_LAYOUT_H

#include "core/case.h"

/* Computes the placement of a tensor that the case has. It allocates nothing, and sizes saturate
 * instead of overflowing. */
void td_place(const td_case *c, const td_operands *operands, int tensor, td_placement *placement);

/* Whether a view gives every element an address of its own, except along broadcast axes if those
 * are allowed. */
bool td_view_check(const td_view *view, const td_operand *operand, bool may_broadcast,
                   td_error *error);

/* Whether a view has a stride of 0 along an axis of several elements. */
bool td_view_is_broadcast(const td_view *view, const td_operand *operand);

/* An input of an operator with a signature may be broadcast, unless it is updated in place or its
 * values are `distinct` or `offsets`. */
bool td_may_broadcast(const td_op *op, int tensor);

/* Gives every element of a broadcast view the value at index 0 of its broadcast axes. */
void td_broadcast_values(const td_view *view, const td_operand *operand, double *values);

/* Copy logical elements to and from memory whose first element is at `data`. */
void td_pack(const td_operand *operand, const td_placement *placement, const double *values,
             void *data);
void td_unpack(const td_operand *operand, const td_placement *placement, const void *data,
               double *values);

/* Copies the bytes of each element, and not the gaps, between two tensors that are placed alike. */
void td_copy_elements(const td_operand *operand, const td_placement *placement, void *to,
                      const void *from);

#endif
