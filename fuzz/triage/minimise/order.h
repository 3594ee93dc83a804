/* Which of two cases is simpler. */
#ifndef TD_FUZZ_TRIAGE_MINIMISE_ORDER_H
#define TD_FUZZ_TRIAGE_MINIMISE_ORDER_H

#include "core/case.h"

/* A strict order, so that minimising ends; ties go the same way every time, so that failures with
 * one cause end on one case. Values and seeds play no part. */
bool td_is_simpler(const td_case *a, const td_case *b);

/* What td_is_simpler compares first, in turn, for sorting cases without holding them. */
enum { TD_MEASURES = 6 };
void td_measure_case(const td_case *c, int64_t measures[TD_MEASURES]);

#endif
