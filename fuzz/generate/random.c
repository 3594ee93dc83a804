#include "fuzz/generate/random.h"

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
    [TD_ROLE_REAL] = {1, 1, {1}},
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

int64_t td_draw_huge(td_random *random) {
    /* Weights of 256, 512, ..., 65536. */
    static const int power_weights[] = {260, 150, 170, 130, 170, 50, 14, 24, 32};
    int64_t power =
        INT64_C(256) << td_random_weighted(random, power_weights, TD_COUNT(power_weights));
    if (td_chance(random, 30)) {
        int64_t block = INT64_C(8) << td_random_below(random, 4);
        int64_t inside = td_random_between(random, power, power + power / (power < 16384 ? 1 : 8));
        return draw_near(random, inside / block * block, block);
    }
    return draw_near(random, power, td_chance(random, 50) ? 8 : 130);
}
