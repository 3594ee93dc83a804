/* The region of a finding (one reported fault): which cases probably fail for its cause, judged
 * without running or minimising them.
 *
 * A case is described by its traits: yes-or-no properties such as "stride.w is at least 2" or "k is
 * no multiple of 32". A region is learnt from the traits of the cases that fail and that pass. */
#ifndef TD_FUZZ_TRIAGE_REGION_H
#define TD_FUZZ_TRIAGE_REGION_H

#include "core/case.h"

enum { TD_TRAIT_WORDS = 96 }; /* of 64 bits each */

/* A bit for each trait. The bits mean the same only for cases of one operator. */
typedef struct {
    uint64_t word[TD_TRAIT_WORDS];
} td_traits;

void td_traits_of(const td_case *c, td_traits *traits);

/* Whether some trait is in both sets. */
bool td_traits_overlap(const td_traits *a, const td_traits *b);

/* A number of cases, and how many of them had each trait. */
typedef struct {
    int64_t cases;
    int64_t with[64 * TD_TRAIT_WORDS];
} td_trait_counts;

/* It holds no pointers, so that it can be copied into the process of libFuzzer or AFL++. */
typedef struct {
    int64_t failures;   /* that were attributed to this cause */
    td_traits required; /* the traits that all those failures share */
    /* For a common fault, the one trait of its minimised case that best predicts failure, such as
     * an odd number of channels. Empty until there is such a trait. */
    td_traits predictor;
    td_traits candidates;           /* the traits of the minimised case */
    td_trait_counts failed, passed; /* of the candidates only */
} td_region;

typedef enum {
    TD_OUTSIDE, /* the case lacks a trait that every failure so far has had */
    TD_NEAR,    /* it has all of those */
    TD_INSIDE   /* it has the predictor */
} td_proximity;

void td_region_init(td_region *region, const td_case *minimised);
td_proximity td_region_locate(const td_region *region, const td_traits *traits);

void td_region_add_failure(td_region *region, const td_traits *traits);
void td_region_add_pass(td_region *region, const td_traits *traits);

/* Adds the region's predictor to `lacking`, if a case with these traits does not have it. */
void td_region_note_if_lacking(const td_region *region, const td_traits *traits,
                               td_traits *lacking);

#endif
