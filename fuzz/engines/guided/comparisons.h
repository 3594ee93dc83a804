/* The comparisons that an instrumented target makes, and which of a case's quantities each one
 * tests. A quantity stays a candidate for as long as it equals the compared value in every run, so
 * loop counters drop out within a few cases and a parameter's test is left with that parameter. */
#ifndef TD_FUZZ_ENGINES_GUIDED_COMPARISONS_H
#define TD_FUZZ_ENGINES_GUIDED_COMPARISONS_H

#include "fuzz/generate/edit.h"
#include "fuzz/generate/random.h"

enum { TD_SITES = 1 << 15, TD_SITE_BUCKETS = 4 * TD_SITES, TD_WATCHED_SLOTS = 64 };

/* One operand of one comparison, for one operator and length of lists. */
typedef struct {
    uint64_t key;
    uint64_t candidates; /* a bit for each slot */
    int64_t wanted;      /* the other operand, when last seen */
    uint16_t next;       /* the site with candidates that last came after it */
    uint8_t op, axes;
} td_site;

/* Zero-initialise. Site 0 stands for none. */
typedef struct {
    uint16_t count;
    uint16_t buckets[TD_SITE_BUCKETS];
    td_site sites[TD_SITES];
} td_comparisons;

/* One call of the target. */
typedef struct {
    td_comparisons *table;
    uint8_t op, axes;
    uint64_t slots; /* a bit for each that is worth watching */
    int64_t values[TD_WATCHED_SLOTS];
    uint16_t latest;
    uint8_t matches; /* a bit for each of the latest comparisons that found its value */
} td_watch;

void td_watch_begin(td_watch *watch, td_comparisons *table, const td_shape *shape);

/* Notes that the code at `place` compared `value` with `wanted`. If a quantity met its value there,
 * returns a number that tells the site and how many comparisons just before it did too; else 0.
 * That is the progress which edges hide, once a compiler has merged several tests into one. */
uint32_t td_watch_note(td_watch *watch, uint64_t place, int64_t value, int64_t wanted);

/* Gives quantities the values that a run of comparisons wants. False if none is known. */
bool td_comparisons_apply(const td_comparisons *table, td_random *random, td_shape *shape);

#endif
