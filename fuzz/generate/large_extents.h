/* Chooses which numbers of a shape are large, and how large. A tiled kernel's faults mostly need
 * several extents each past some power of two, so a case makes a few of them as large together as
 * its cost budget allows, and spends little on the rest. */
#ifndef TD_FUZZ_GENERATE_LARGE_EXTENTS_H
#define TD_FUZZ_GENERATE_LARGE_EXTENTS_H

#include "fuzz/generate/shape_request.h"

/* About the cost of the smallest real layers, such as 64 channels in and out on 14 x 14. */
enum { TD_LAYER_COST = 10000000 };

/* Requests a value for some field whose range admits it, favouring those that kernels tile. */
void td_enlarge_a_field(td_shape_request *request, td_random *random, int64_t value);

/* Each sets the shape of `c` to one that costs about `budget` (td_cost), where the domain has one.
 * Of the values that were requested before, it keeps those that fit. The first makes `count` fields
 * large, if `leaves_room` with only a part of the budget, and the second all the inner extents, in
 * the proportions of a real network's layer. */
void td_grow_fields(td_shape_request *request, const td_domain *domain, int count, int64_t budget,
                    bool leaves_room, td_random *random, td_case *c);
void td_grow_layer(td_shape_request *request, const td_domain *domain, int64_t budget,
                   td_random *random, td_case *c);

#endif
