/* The one trait of a common fault's smallest case, such as an odd count of channels, that best
 * tells failures from passes. Unlike a clause, it is not worn away by failures of other causes. */
#ifndef TD_FUZZ_TRIAGE_HALLMARK_H
#define TD_FUZZ_TRIAGE_HALLMARK_H

#include "fuzz/triage/traits.h"

typedef struct {
    int64_t cases;
    int64_t with[64 * TD_TRAIT_WORDS];
} td_trait_counts;

/* Zero-initialise, then set `candidates`. */
typedef struct {
    td_traits candidates;
    td_trait_counts failed, passed;
    bool exists;
    td_traits trait;
} td_hallmark;

void td_hallmark_add_pass(td_hallmark *hallmark, const td_traits *traits);

/* The failure need not be of this cause. Chooses the trait afresh. */
void td_hallmark_add_failure(td_hallmark *hallmark, const td_traits *traits);

#endif
