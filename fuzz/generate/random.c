#include "fuzz/generate/random.h"

#include <math.h>

/* Usually draws one below, at or one above `centre`; otherwise anywhere in the following block. */
static int64_t draw_near(td_random *random, int64_t centre, int64_t block) {
    static const int weights[] = {18, 30, 32, 20};
    int choice = td_random_weighted(random, weights, TD_COUNT(weights));
    return centre + (choice < 3 ? choice - 1 : td_random_between(random, 2, block - 1));
}

int64_t td_draw_tile_edge(td_random *random) {
    /* Weights of blocks of 4, 8, ..., 128, and of their multiples 1 to 4. */
    static const int block_weights[] = {14, 24, 26, 19, 12, 5};
    static const int multiple_weights[] = {60, 24, 10, 6};
    int64_t block =
        INT64_C(4) << td_random_weighted(random, block_weights, TD_COUNT(block_weights));
    int64_t multiple = 1 + td_random_weighted(random, multiple_weights, block < 128 ? 4 : 2);
    return draw_near(random, block * multiple, block);
}

/* The distribution for each td_role (core/schema.h). The weights are for the first LISTED integers
 * from `least`, then for a uniform draw up to `most`, then for td_draw_tile_edge. */
enum { LISTED = 7, UNIFORM = LISTED, EDGE, CHOICES };

static const struct {
    int64_t least, most;
    int weights[CHOICES];
} distributions[] = {
    [TD_ROLE_BATCH] = {2, 12, {52, 24, 8, 5, 0, 0, 0, 4, 7}},
    [TD_ROLE_CHANNELS] = {2, 40, {12, 12, 6, 4, 3, 3, 0, 14, 46}},
    [TD_ROLE_GROUPS] = {2, 16, {34, 26, 12, 6, 3, 2, 3, 4, 10}},
    [TD_ROLE_SIZE] = {2, 40, {15, 14, 10, 8, 5, 5, 0, 13, 30}},
    [TD_ROLE_KERNEL] = {2, 16, {24, 42, 7, 10, 2, 6, 1, 5, 3}},
    [TD_ROLE_STRIDE] = {2, 16, {52, 24, 10, 4, 1, 1, 2, 4, 2}},
    [TD_ROLE_DILATION] = {2, 24, {46, 22, 8, 4, 3, 1, 2, 12, 2}},
    [TD_ROLE_PAD] = {1, 20, {38, 22, 13, 6, 4, 2, 2, 6, 7}},
    [TD_ROLE_FLAG] = {1, 1, {1}},
    [TD_ROLE_AXES] = {2, 17, {28, 20, 17, 9, 3, 2, 4, 17, 0}},
    [TD_ROLE_PRODUCT] = {2, 260, {0, 0, 0, 0, 0, 0, 0, 20, 80}},
    [TD_ROLE_EXTENT] = {2, 40, {12, 12, 6, 4, 3, 3, 0, 14, 46}},
    [TD_ROLE_VALUE] = {1, 16, {38, 22, 13, 6, 4, 2, 2, 6, 7}},
    [TD_ROLE_REAL] = {1, 1, {1}}, /* see td_draw_real */
};

int64_t td_draw_value(td_random *random, td_role role) {
    int choice = td_random_weighted(random, distributions[role].weights, CHOICES);
    if (choice == EDGE) {
        return td_draw_tile_edge(random);
    }
    return choice == UNIFORM
               ? td_random_between(random, distributions[role].least, distributions[role].most)
               : distributions[role].least + choice;
}

int64_t td_draw_in_range(td_random *random, int64_t low, int64_t high) {
    static const int weights[] = {16, 16, 5, 5, 8, 20, 30};
    int64_t near_zero = td_draw_value(random, TD_ROLE_VALUE);
    const int64_t choices[] = {low,
                               high,
                               low + 1,
                               high - 1,
                               0,
                               low < 0 && td_chance(random, 50) ? -near_zero : near_zero,
                               td_random_between(random, low, high)};
    int64_t value = choices[td_random_weighted(random, weights, TD_COUNT(weights))];
    return value >= low && value <= high ? value : td_random_between(random, low, high);
}

/* Ordinals are about logarithms, so a uniform one is log-uniform. A range that reaches 0 has mostly
 * tiny values, so there they stop 2^-20 below its larger end. */
int64_t td_draw_real(td_random *random, int64_t low, int64_t high) {
    enum { LOW, HIGH, ROUND, LOGARITHMIC, LINEAR, BINADE = 1 << 23 };
    static const int weights[] = {15, 15, 15, 35, 20};
    static const double round_numbers[] = {0, 0, 1, 1, -1, 0.5, 2};
    int choice = td_random_weighted(random, weights, TD_COUNT(weights));
    if (choice == LOW || choice == HIGH) {
        return choice == LOW ? low : high;
    }
    int64_t value = td_random_between(random, low, high);
    if (choice == LINEAR) {
        double from = td_real_of_ordinal(low), to = td_real_of_ordinal(high);
        value = td_real_ordinal(from +
                                (to - from) * ldexp((double)td_random_below(random, 1 << 30), -30));
    } else if (low <= 0 && high >= 0) {
        int64_t end = value < 0 ? -low : high;
        int64_t size = td_random_between(random, td_max(0, end - INT64_C(20) * BINADE), end);
        value = value < 0 ? -size : size;
    }
    if (choice == ROUND) {
        int64_t listed =
            td_real_ordinal(round_numbers[td_random_below(random, TD_COUNT(round_numbers))]);
        value = listed >= low && listed <= high ? listed : value / BINADE * BINADE;
    }
    return td_max(low, td_min(value, high));
}
