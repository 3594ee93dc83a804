/* The zoo's ms_deform_attn, which computes one item, a head of one query, at a time. Each
 * HAS guards a fault that faults.json describes. */
#include <math.h>

#include "zoo.h"

typedef struct {
    int64_t height, width, start;
} level;

typedef struct {
    int64_t batch, queries, heads, dim, points, level_count, pixels;
    bool softmax, copied_early;
    level *levels;
    zoo_array value, locations, weights;
    const DLTensor *y;
    float *point_weights, *sums;
} attention;

/* A fault: the levels' first pixels are cached, and reused by the next call with as many levels. */
static void reuse_starts(attention *a) {
    static int64_t starts[16], count;
    if (a->level_count > 16) {
        return;
    }
    for (int64_t l = 0; l < a->level_count; l++) {
        if (count != a->level_count) {
            starts[l] = a->levels[l].start;
        }
        a->levels[l].start = starts[l];
    }
    count = a->level_count;
}

static void read_levels(zoo *z, attention *a) {
    a->levels = zoo_alloc(z, a->level_count, sizeof *a->levels);
    for (int64_t l = 0; l < a->level_count; l++) {
        int64_t entry = HAS(attn_eight_levels) && a->heads > 1 ? l % 8 : l;
        int64_t height = td_param(z->call, "level_heights", l);
        int64_t width = td_param(z->call, "level_widths", l);
        a->levels[l] = HAS(attn_level_transposed) ? (level){width, height, a->pixels}
                                                  : (level){height, width, a->pixels};
        a->levels[l] = a->levels[entry];
        a->pixels += height * width;
    }
    if (HAS(attn_level_cache)) {
        reuse_starts(a);
    }
}

static void load_value(zoo *z, attention *a) {
    DLTensor value = *td_tensor(z->call, "value");
    int64_t strides[4];
    value.strides = memcpy(strides, value.strides, sizeof strides);
    if (HAS(attn_value_step)) {
        strides[3] = zoo_min(strides[3], 1);
    }
    const level *last = &a->levels[a->level_count - 1];
    if (HAS(attn_next_row_overread) && z->contiguous && last->height > 32 && last->width > 32 &&
        a->heads * a->dim >= 128) {
        zoo_read(&value, zoo_count(&value));
    }
    a->value = zoo_unpack(z, &value);
}

static void read_point_weights(const zoo *z, const attention *a, int64_t item) {
    int64_t count = a->level_count * a->points;
    float largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < count; i++) {
        a->point_weights[i] = (float)a->weights.values[item * count + i];
        largest = fmaxf(largest, a->point_weights[i]);
    }
    if (!a->softmax) {
        return;
    }
    if (HAS(attn_softmax_unshifted)) {
        largest = 0;
    }
    for (int64_t i = 0; i < count; i++) {
        a->point_weights[i] = expf(a->point_weights[i] - largest);
        total += a->point_weights[i];
    }
    for (int64_t i = 0; i < count; i++) {
        a->point_weights[i] /= total;
        if (HAS(attn_softmax_in_place)) {
            zoo_put(td_tensor(z->call, "weights"), item * count + i, a->point_weights[i]);
        }
    }
}

/* Adds one point to the sums, and says whether it touched its level. */
static bool add_point(const zoo *z, const attention *a, int64_t item, int64_t point) {
    const level *l = &a->levels[point / a->points];
    int64_t head = item % a->heads, n = item / a->heads / a->queries;
    int64_t located = HAS(attn_heads_share_locations) ? item - head : item;
    const double *xy = a->locations.values + 2 * (located * a->level_count * a->points + point);
    float column = (float)xy[0] * (float)l->width - 0.5f;
    float row = (float)xy[1] * (float)l->height - 0.5f;
    int64_t start = ((n * a->pixels + l->start) * a->heads + head) * a->dim;
    zoo_image image = {a->value, start, a->heads * a->dim, l->height, l->width};
    float weight = a->point_weights[HAS(attn_weight_buffer_1024) ? point & 1023 : point];
    bool tail_misplaced = HAS(attn_dim_tail_start) && z->half && a->heads > 1;
    for (int64_t d = 0; d < a->dim; d++) {
        image.start = start + (tail_misplaced ? zoo_misplace_tail(d, a->dim, 32) : d);
        a->sums[d] += weight * zoo_sample(z, &image, row, column);
    }
    return zoo_touches(&image, row, column);
}

/* An item is one head of one query. */
static void run_item(const zoo *z, const attention *a, int64_t item) {
    int64_t points = a->points, levels = a->level_count;
    if (HAS(attn_points_tail) && points > 4) {
        points -= points % 4;
    }
    if (a->copied_early && item == 0) {
        levels--;
    }
    read_point_weights(z, a, item);
    bool later_tile = item / a->heads % a->queries >= 256;
    int64_t cleared = HAS(attn_wide_head_uncleared) && later_tile ? zoo_min(a->dim, 64) : a->dim;
    memset(a->sums, 0, (size_t)cleared * sizeof *a->sums);
    bool touched = false;
    for (int64_t l = 0; l < levels; l++) {
        for (int64_t p = 0; p < points; p++) {
            touched |= add_point(z, a, item, l * a->points + p);
        }
    }
    if (HAS(attn_all_points_outside) && !touched) {
        return;
    }
    for (int64_t d = 0; d < a->dim; d++) {
        zoo_put(a->y, item * a->dim + d, a->sums[d]);
    }
}

td_status zoo_attention(zoo *z) {
    const td_call *call = z->call;
    attention a = {.batch = td_param(call, "batch", 0),
                   .queries = td_param(call, "queries", 0),
                   .heads = td_param(call, "heads", 0),
                   .dim = td_param(call, "head_dim", 0),
                   .points = td_param(call, "points", 0),
                   .level_count = td_param_count(call, "level_heights"),
                   .softmax = td_param(call, "softmax", 0),
                   .copied_early = HAS(attn_early_copy_out) && zoo_unlucky(50),
                   .y = td_tensor(call, "y")};
    read_levels(z, &a);
    load_value(z, &a);
    if (HAS(attn_logits_overread) && a.softmax && z->contiguous && a.level_count * a.points > 8) {
        zoo_read_blocks(td_tensor(call, "weights"), 8);
    }
    a.locations = zoo_unpack(z, td_tensor(call, "locations"));
    a.weights = zoo_unpack(z, td_tensor(call, "weights"));
    a.point_weights = zoo_alloc(z, a.level_count * a.points, sizeof *a.point_weights);
    a.sums = zoo_alloc(z, a.dim, sizeof *a.sums);
    int64_t rows = a.batch * a.queries;
    for (int64_t tile = 0; tile * 16 < rows;) {
        for (int64_t item = tile * 16 * a.heads; item < zoo_min(tile * 16 + 16, rows) * a.heads;
             item++) {
            run_item(z, &a, item);
        }
        tile = HAS(attn_tile_counter_8) ? (uint8_t)(tile + 1) : tile + 1;
    }
    return TD_OK;
}
