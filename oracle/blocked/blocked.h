/* The oracle's side of core/blocks.h. It gives each element the value and the bound that the naive
 * reference would, and tests/oracle/test_blocked.c compares the two. */
#ifndef TD_ORACLE_BLOCKED_BLOCKED_H
#define TD_ORACLE_BLOCKED_BLOCKED_H

#include <stdatomic.h>

#include "core/blocks.h"

/* The uses of td_blocked.scratch. */
enum { TD_SCRATCH_REFERENCE, TD_SCRATCH_SUMS, TD_SCRATCH_TERMS, TD_SCRATCH_WEIGHTS };

/* What is kept for each sample of a weighted window, or else summed for each output: the fields of
 * td_sample, with the errors of summing and storing included. */
typedef struct {
    double *values, *errors, *magnitudes, *peaks, *exact_errors, *grids;
} td_sample_arrays;

typedef struct {
    td_block_sink sink; /* must come first: td_blocked_of casts a sink to this */
    td_values scratch;
    _Atomic int64_t *unclaimed;    /* the first part of the work that no thread has taken */
    int64_t part, claimed;         /* the next that the reference offers, and the last one taken */
    const td_sampled_block *block; /* the open one */
    td_sample_arrays samples;
    int64_t window_step;        /* in those arrays */
    uint8_t *nonfinite;         /* for each element of the block, what td_note_nonfinite found */
    bool has_nonfinite;         /* false if it found nothing */
    const double *weights;      /* the block's, with 0 for those that are not finite */
    bool *has_nonfinite_weight; /* for each term; NULL if none has */
} td_blocked;

static inline td_blocked *td_blocked_of(td_block_sink *sink) {
    return (td_blocked *)sink;
}

/* Room for `count` doubles, or NULL. */
static inline double *td_scratch(td_blocked *blocked, int use, int64_t count) {
    td_error ignored;
    return td_values_reserve(&blocked->scratch, use, count, &ignored) ? blocked->scratch.at[use]
                                                                      : NULL;
}

/* ---- plain_sums.c */

bool td_emit_block(td_block_sink *sink, const td_block *block);
bool td_begin_sums(td_block_sink *sink, int tensor, int64_t index, int64_t count, td_sums *sums);
void td_end_sums(td_block_sink *sink, td_sums sums, int64_t count);

/* ---- sampled_sums.c */

bool td_begin_sampled(td_block_sink *sink, const td_sampled_block *block);
void td_add_channels(td_block_sink *sink, const td_channels *channels);
bool td_end_sampled(td_block_sink *sink);

#endif
