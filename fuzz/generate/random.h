/* A seeded random generator that gives the same draws on every machine, and the distributions from
 * which the numbers of a shape are drawn. */
#ifndef TD_FUZZ_GENERATE_RANDOM_H
#define TD_FUZZ_GENERATE_RANDOM_H

#include <stdbool.h>

#include "core/integer.h"
#include "core/schema.h"

typedef struct {
    uint64_t key, counter;
} td_random;

/* Returns an independent stream for each pair of seed and index. */
static inline td_random td_random_for(uint64_t seed, uint64_t index) {
    return (td_random){td_hash(td_hash(0, seed), index), 0};
}

/* Draws from 0 to count - 1. */
static inline int64_t td_random_below(td_random *random, int64_t count) {
    return (int64_t)(td_hash(random->key, random->counter++) % (uint64_t)count);
}

/* Draws from low to high, both included. */
static inline int64_t td_random_between(td_random *random, int64_t low, int64_t high) {
    return low + td_random_below(random, high - low + 1);
}

static inline bool td_chance(td_random *random, int percent) {
    return td_random_below(random, 100) < percent;
}

/* Draws an index with a probability in proportion to its weight; -1 if all weights are 0. */
static inline int td_random_weighted(td_random *random, const int *weights, int count) {
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        total += weights[i];
    }
    int64_t left = total > 0 ? td_random_below(random, total) : 0;
    for (int i = 0; i < count; i++) {
        left -= weights[i];
        if (left < 0) {
            return i;
        }
    }
    return -1;
}

/* Draws a tile edge: a value at or near a multiple of a vector or tile size, up to about 260. */
int64_t td_draw_tile_edge(td_random *random);

/* Draws a value above the minimum for a quantity with this role, such as a stride of 2 or more. */
int64_t td_draw_value(td_random *random, td_role role);

/* Draws from low to high, favouring both ends, their neighbours, and the values around 0. */
int64_t td_draw_in_range(td_random *random, int64_t low, int64_t high);

/* Draws a real parameter: an end of its range, a round number, or any between. All three numbers
 * are ordinals (td_real_ordinal). */
int64_t td_draw_real(td_random *random, int64_t low, int64_t high);

#endif
