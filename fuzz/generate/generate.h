/* Generates the random cases that `tilediff fuzz` runs by default. */
#ifndef TD_FUZZ_GENERATE_GENERATE_H
#define TD_FUZZ_GENERATE_GENERATE_H

#include "fuzz/generate/random.h"
#include "fuzz/generate/repair.h"
#include "fuzz/generate/space.h"

/* Builds case `index` of a campaign, which depends on nothing but these arguments. The space
 * (space.h) must not be empty. The caller frees the case. */
bool td_generate(const td_space *space, uint64_t seed, uint64_t index, td_case *c, td_error *error);

/* About what that case costs (td_cost) if the space allows large ones; 0 if it is a small case. */
int64_t td_large_budget(uint64_t seed, uint64_t index);

/* Replaces the tuning hints (hints.h) of a case with newly drawn ones. */
void td_draw_tuning(const td_space *space, td_random *random, td_case *c);

/* Each draws the shape of `c`, for an operator that has parameters. The case's type is kept if the
 * domain (see repair.h) allows. A large shape costs about `budget`. */
void td_draw_small_shape(const td_domain *domain, td_random *random, td_case *c);
void td_draw_large_shape(const td_domain *domain, int64_t budget, td_random *random, td_case *c);

/* Draws a shape with one extent past 2^24, where indices held in floats go wrong. */
void td_draw_giant_shape(const td_domain *domain, td_random *random, td_case *c);

#endif
