/* Whether two minimised failures have one cause. */
#ifndef TD_FUZZ_TRIAGE_CAUSE_H
#define TD_FUZZ_TRIAGE_CAUSE_H

#include "fuzz/triage/failure.h"

/* All that the comparison needs of a failure: small, and quick to compare. */
typedef struct {
    const td_op *op;
    td_kind kind, symptom;
    td_dtype dtype;
    td_layout layout;
    td_fill fill;
    bool needs_data, seen_once, long_history;
    unsigned features;                /* a bit for each optional parameter in use */
    int widest;                       /* the tensor that reaches over the most elements */
    int64_t span;                     /* of that tensor */
    uint64_t wording;                 /* a hash of the message without its numbers */
    int32_t sizes[TD_MAX_QUANTITIES]; /* a parameter's magnitude, or a product's value */
} td_cause;

td_cause td_cause_of(const td_failure *failure);
bool td_same_cause(const td_cause *a, const td_cause *b);

#endif
