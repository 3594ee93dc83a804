/* What an edited case takes over from the one that it was made from. See views.h too. */
#ifndef TD_FUZZ_GENERATE_CARRY_H
#define TD_FUZZ_GENERATE_CARRY_H

#include "core/case.h"

/* Gives bare `to` the part of `from`'s inputs that fits it, from the start or end of each axis. */
bool td_crop_inputs(td_case *to, const td_case *from, bool from_end, td_error *error);

/* Gives a derived extent or channel count back the value that it has in `old`, unless it is the
 * parameter `edited` that would have to move. */
void td_hold_derived(td_shape *shape, const td_shape *old, int edited);

#endif
