/* From a failing case to a finding: confirm it, minimise it, file it and tell of it. */
#ifndef TD_FUZZ_ENGINES_INVESTIGATE_H
#define TD_FUZZ_ENGINES_INVESTIGATE_H

#include "fuzz/engines/job.h"

/* Effort that ends on a known finding counts as the job's `reminimised`. */
bool td_investigate(td_job *job, const td_case *c, const td_verdict *verdict,
                    const td_sighting *sighting, td_error *error);

#endif
