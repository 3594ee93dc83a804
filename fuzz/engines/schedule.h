/* Chooses which cases a search with a limit on its time can afford, from the times of the cases so
 * far (trial/pace.h). A search without such a limit runs every case, and so is reproducible.
 *
 * The engines share their work between sizes as suits a fast target. A slow one would spend all its
 * time on one large case, or, if each call has a high fixed cost, on thousands of tiny ones. */
#ifndef TD_FUZZ_ENGINES_SCHEDULE_H
#define TD_FUZZ_ENGINES_SCHEDULE_H

#include "fuzz/trial/pace.h"

enum { TD_DECADES = 8 };

/* Set `ends` and `keeps_all`, and zero the rest. Times are in seconds. */
typedef struct {
    double ends;    /* on td_now's clock; 0 for no limit */
    bool keeps_all; /* the cases are a fixed list, so only those that cannot fit are passed over */
    td_pace pace;
    double spent[TD_MAX_OPS][TD_DECADES]; /* by the decade of td_cost, from 10^3 */
    double passed_over_at;                /* when the latest case was, or 0 if it was run */
    double credit;                        /* for cases that would otherwise be passed over */
} td_schedule;

void td_schedule_free(td_schedule *schedule);

/* Whether to run the case now. */
bool td_schedule_allows(td_schedule *schedule, const td_case *c);

/* Notes the time that running and judging a case took. Leave out a case that hung. */
void td_schedule_spend(td_schedule *schedule, const td_case *c, double seconds);

#endif
