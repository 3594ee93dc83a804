/* Telling cases apart without holding them. */
#ifndef TD_FUZZ_GENERATE_HASH_H
#define TD_FUZZ_GENERATE_HASH_H

#include "core/case.h"

/* Of everything that decides a run, `inputs` and `before` included. */
uint64_t td_case_hash(const td_case *c);

#endif
