/* Which of two cases the minimiser regards as simpler. */
#ifndef TD_FUZZ_TRIAGE_MINIMISE_ORDER_H
#define TD_FUZZ_TRIAGE_MINIMISE_ORDER_H

#include "core/case.h"

/* The value that minimising moves a quantity towards. An extent that may be 0 still moves to 1,
 * since an empty tensor is a special case. */
int64_t td_plainest_value(const td_quantity *quantity);

/* The order is strict, so that minimising ends. Ties are always broken the same way, so that
 * failures with one cause tend to end on the same case. Input values and seeds play no part. */
bool td_is_simpler(const td_case *a, const td_case *b);

/* The keys that td_is_simpler compares first, most significant first. They let a caller sort cases
 * without keeping them in memory. */
enum { TD_MEASURES = 6 };
void td_measure_case(const td_case *c, int64_t measures[TD_MEASURES]);

#endif
