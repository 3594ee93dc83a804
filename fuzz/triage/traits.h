/* A case as a set of yes-or-no traits, such as "stride.w >= 2" or "k is no multiple of 32". The
 * traits that all failures of one cause share describe where that cause lives. */
#ifndef TD_FUZZ_TRIAGE_TRAITS_H
#define TD_FUZZ_TRIAGE_TRAITS_H

#include "core/case.h"

enum { TD_TRAIT_WORDS = 96 };

typedef struct {
    uint64_t word[TD_TRAIT_WORDS];
} td_traits;

/* Comparable only between cases of one operator. */
void td_traits_of(const td_case *c, td_traits *traits);

bool td_traits_include(const td_traits *all, const td_traits *some);
void td_traits_intersect(td_traits *traits, const td_traits *other);

#endif
