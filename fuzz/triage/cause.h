/* Decides whether two minimised failures come from one fault.
 *
 * Crashes are compared by where they happened (targets/crash_site.h), if that decides it.
 * Otherwise, failures of one fault shrink to much the same case, but seldom to the very same one.
 * So they are compared by a summary of the case, with some tolerance in each size. */
#ifndef TD_FUZZ_TRIAGE_CAUSE_H
#define TD_FUZZ_TRIAGE_CAUSE_H

#include "fuzz/triage/failure.h"

/* What the comparison needs of a failure. */
typedef struct {
    const td_op *op;
    td_kind kind, symptom; /* see td_failure.kind in failure.h */
    td_dtype dtype;
    td_layout layout;
    td_fill fill;
    int output;        /* the tensor with the wrong values, if there are any */
    bool needs_data;   /* the same shape passes with other input values */
    bool seen_once;    /* an intermittent failure that did not recur */
    bool long_history; /* it needs too many earlier calls for its shape to have been minimised */
    bool cut_short;    /* minimising ran out of time */
    unsigned views;    /* a bit for each tensor that is a strided view */
    int64_t cost;
    unsigned features;     /* a bit for each optional parameter that is above its minimum */
    uint64_t window_hash;  /* of the pads, strides and dilations among them, and their axes */
    int largest_tensor;    /* the tensor whose memory spans the most elements */
    int64_t span;          /* of that tensor */
    td_site site;          /* of a crash or a stray access */
    uint64_t advice_hash;  /* of the profile that would accept a `precision` failure, or 0 */
    uint64_t message_hash; /* leaves out the message's digits */
    int32_t
        sizes[TD_MAX_QUANTITIES]; /* of each parameter over all its axes, and each derived value */
} td_cause;

td_cause td_cause_of(const td_failure *failure);

/* Whether `least` is large, and the case of `larger` has its settings and at least about its size
 * in every parameter. Minimising such a case is slow, and most likely ends at `least`. */
bool td_cause_is_large_and_within(const td_cause *least, const td_cause *larger);

/* Symmetric, but not transitive. */
bool td_same_cause(const td_cause *a, const td_cause *b);

#endif
