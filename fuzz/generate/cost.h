/* The unit in which all effort is counted. */
#ifndef TD_FUZZ_GENERATE_COST_H
#define TD_FUZZ_GENERATE_COST_H

#include "core/schema.h"

/* Roughly the nanoseconds that running and judging a valid shape takes. Rationing by this, and not
 * by the clock, keeps campaigns reproducible. */
int64_t td_cost(const td_shape *shape, td_dtype dtype);

#endif
