/* Two numbers that summarise a case: what it costs to run, and a hash that identifies it. */
#ifndef TD_FUZZ_GENERATE_CASE_METRICS_H
#define TD_FUZZ_GENERATE_CASE_METRICS_H

#include "core/case.h"

/* Estimates the nanoseconds that running and judging a valid shape takes. All budgets are counted
 * in this unit and not by the clock, which keeps campaigns reproducible. */
int64_t td_cost(const td_shape *shape, td_dtype dtype);

/* td_cost plus the padding of the blocked NPU layout, which can make a narrow tensor hundreds of
 * times larger. `fits` gets whether a campaign that runs the case stays under 2 GB. */
int64_t td_cost_as_stored(const td_case *c, bool *fits);

/* Hashes everything that affects a run, including explicit inputs and earlier calls. */
uint64_t td_case_hash(const td_case *c);

#endif
