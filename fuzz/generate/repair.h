/* Turns any shape into a valid one that a line of the target's profile (its list of supported
 * cases; see core/profile.h) allows. */
#ifndef TD_FUZZ_GENERATE_REPAIR_H
#define TD_FUZZ_GENERATE_REPAIR_H

#include <string.h>

#include "core/profile.h"

/* A domain is the set of cases that one line of a profile allows. */
typedef struct {
    const td_profile_line *line;
    td_case simplest; /* a small member, to fall back on; it needs no freeing */
} td_domain;

/* Searches for a small case that the line allows. Returns false if it finds none. */
bool td_domain_init(td_domain *domain, const td_profile_line *line);

/* Changes the values that break the operator's rules or the line's conditions, upwards where
 * possible. Returns false if that does not converge. */
bool td_repair(const td_profile_line *line, td_shape *shape, td_dtype dtype);

/* Repairs the shape of `c`. If that fails, it starts from the domain's simplest case and adopts as
 * many values of the shape as it can. It always succeeds, but may change the type. */
void td_fit_to_domain(const td_domain *domain, td_case *c);

/* Copies the parameters that the operator has, and leaves the rest of `to` as it is. Most of a
 * td_shape is unused, and generating a case takes dozens of copies. */
static inline void td_copy_params(td_shape *to, const td_shape *from) {
    to->op = from->op;
    to->axes = from->axes;
    memcpy(to->value, from->value, (size_t)from->op->param_count * sizeof *from->value);
}

#endif
