/* Where the elements of a logical tensor lie in memory. */
#ifndef TD_CORE_LAYOUT_H
#define TD_CORE_LAYOUT_H

#include "core/case.h"

/* Computes the placement of a tensor that the case has. It allocates nothing, and sizes saturate
 * instead of overflowing. */
void td_place(const td_case *c, const td_operands *operands, int tensor, td_placement *placement);

/* Whether a view gives every element an address of its own. */
bool td_view_check(const td_view *view, const td_operand *operand, td_error *error);

/* Copy logical elements to and from memory whose first element is at `data`. */
void td_pack(const td_operand *operand, const td_placement *placement, const double *values,
             void *data);
void td_unpack(const td_operand *operand, const td_placement *placement, const void *data,
               double *values);

#endif
