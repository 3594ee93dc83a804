/* Reads and edits the shape of a case, whatever its operator. An operator's quantities are its
 * parameters, followed by the values derived from them, such as the output size. */
#ifndef TD_FUZZ_GENERATE_EDIT_H
#define TD_FUZZ_GENERATE_EDIT_H

#include "core/case.h"
#include "core/schema.h"

enum { TD_MAX_SHAPE_FIELDS = 4 * TD_MAX_AXES };

/* A field is one number of a shape: a scalar such as `groups`, or one axis of a list such as
 * `stride`. */
typedef struct {
    int quantity, axis;
} td_shape_field;

/* Lists the fields of the first `quantities` quantities, and returns their number. */
int td_shape_fields(const td_shape *shape, int quantities,
                    td_shape_field fields[TD_MAX_SHAPE_FIELDS]);

/* Writes a field's name as users see it: "groups", "stride.w" or "level_widths.2". */
void td_shape_field_name(const td_shape *shape, td_shape_field field, char *text, size_t size);

/* Exchanges two spatial axes in every per-axis parameter. */
void td_swap_axes(td_shape *shape, int a, int b);

/* The first parameter, or derived quantity, with a role (core/schema.h); -1 if there is none. */
int td_param_with_role(const td_op *op, td_role role);
int td_derived_with_role(const td_op *op, td_role role);

/* Returns the next quantity if it has the same role, as pad_end follows pad_begin. Otherwise
 * returns `quantity` itself, which may be -1. */
int td_paired_quantity(const td_op *op, int quantity);

static inline bool td_is_extent(td_role role) {
    return role == TD_ROLE_CHANNELS || role == TD_ROLE_SIZE || role == TD_ROLE_EXTENT;
}

/* Copies the explicit input values of `from`, if it has any, into `to`, which has none yet. Each
 * tensor is cropped or zero-filled to its new shape, aligned at the start of each axis or at its
 * end. Values are moved into their declared range, and a tensor that still breaks its declaration
 * is left to the fill. */
bool td_crop_inputs(td_case *to, const td_case *from, bool from_end, td_error *error);

/* After the parameter `edited` has changed, adjusts the other parameters so that the output extents
 * and the channels per group are those of `old` again. `edited` keeps its new value. */
void td_restore_derived(td_shape *shape, const td_shape *old, int edited);

#endif
