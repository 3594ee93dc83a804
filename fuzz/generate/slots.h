/* Questions about a shape that hold for any operator. A slot is one value of one quantity. */
#ifndef TD_FUZZ_GENERATE_SLOTS_H
#define TD_FUZZ_GENERATE_SLOTS_H

#include "core/schema.h"

enum { TD_MAX_SLOTS = 4 * TD_MAX_AXES };

typedef struct {
    int quantity, axis;
} td_slot;

/* Lists the slots of the first `quantities` quantities, and returns their number. */
int td_slots(const td_shape *shape, int quantities, td_slot slots[TD_MAX_SLOTS]);

/* "groups", "stride.w", "level_widths.2" */
void td_slot_name(const td_shape *shape, td_slot slot, char *text, size_t size);

void td_swap_axes(td_shape *shape, int a, int b);

/* The first parameter, or derived quantity, with a role; -1 if there is none. */
int td_param_with_role(const td_op *op, td_role role);
int td_derived_with_role(const td_op *op, td_role role);

/* The next quantity if it has the same role, as pad_end follows pad_begin; else this one, or -1. */
int td_twin_of(const td_op *op, int quantity);

#endif
