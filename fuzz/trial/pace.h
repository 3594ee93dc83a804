/* Learns how long something takes for a case of each operator and size: a call of the target, the
 * reference, or a whole case.
 *
 * The time may be any mix of a fixed part, a part for each multiply-add and a part for each
 * element, so both counts make a case's size. Whatever the mix, a case that is at most k times
 * another in both takes at most k times as long. */
#ifndef TD_FUZZ_TRIAL_PACE_H
#define TD_FUZZ_TRIAL_PACE_H

#include "core/case.h"
#include "core/registry.h"

typedef struct {
    int op;             /* its index */
    int work, elements; /* how many bits the counts of multiply-adds and of elements have */
    int64_t cost;       /* td_cost */
} td_size;

td_size td_size_of(const td_case *c);

/* Zero-initialise. An operator that has not been timed is taken to be like all the others. */
typedef struct {
    struct td_pace_table *of_op[TD_MAX_OPS], *of_all;
} td_pace;

void td_pace_free(td_pace *pace);
void td_pace_learn(td_pace *pace, td_size size, double seconds);
bool td_pace_knows_op(const td_pace *pace, td_size size);

/* The mean time at this size, or else the least that the times at other sizes allow by the rule
 * above. It is 0 while nothing has been timed. */
double td_pace_expected(const td_pace *pace, td_size size);

/* What a limit is scaled from: the longest time of any case up to about this size, or somewhat more
 * for a size beyond those. */
double td_pace_longest(const td_pace *pace, td_size size);

#endif
