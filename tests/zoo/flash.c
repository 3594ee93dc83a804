/* Flash attention, and its faults. Keys come in tiles, under an online softmax. A long run of keys
 * is split in parts, which are merged at the end. */
#include <math.h>

#include "zoo.h"

enum { KEY_TILE = 16, QUERY_TILE = 32, PART = 1024, WIDE_HEAD = 128, BLOCK = 128 };

/* One head. */
typedef struct {
    int64_t m, n, d;
    bool causal;
    const double *q, *k, *v;
} head;

/* The softmax so far: the largest score, and the sums of the weights and of the weighted values. */
typedef struct {
    float top, sum;
    float *values;
} running;

/* How many keys a query sees. It may be negative. */
static int64_t visible_keys(const zoo *z, const head *h, int64_t query) {
    if (!h->causal) {
        return h->n;
    }
    return query + 1 + (HAS(attention_causal_top_left) ? 0 : h->n - h->m) +
           HAS(attention_causal_off_by_one);
}

/* The end of the keys that are loaded for a query's tile. */
static int64_t loaded_keys(const zoo *z, const head *h, int64_t query) {
    int64_t last_query = zoo_min(query - query % QUERY_TILE + QUERY_TILE, h->m) - 1;
    int64_t end = zoo_min(h->n, visible_keys(z, h, last_query));
    if (HAS(attention_halved_key_block) && h->causal && h->d > 64 && query >= BLOCK &&
        end > BLOCK) {
        end = zoo_tiles(end, BLOCK) * (BLOCK / 2);
    }
    if (HAS(attention_diagonal_tile) && end < h->n) {
        end -= end % KEY_TILE;
    }
    bool drops_last = HAS(attention_dropped_key) && z->type == ZOO_BF16 && h->n > 4096;
    return drops_last && end % 4096 == 1 ? end - 1 : end;
}

static float score(const zoo *z, const head *h, int64_t query, int64_t key, int64_t end) {
    if (key >= end) {
        return HAS(attention_padded_keys) && !h->causal && h->n > KEY_TILE ? 0 : -INFINITY;
    }
    bool drops_tail = HAS(attention_wide_head_tail) && z->half && h->d > WIDE_HEAD;
    float dot =
        zoo_dot(h->q + query * h->d, h->k + key * h->d, drops_tail ? h->d - h->d % 32 : h->d);
    dot /= sqrtf((float)h->d);
    if (key < visible_keys(z, h, query)) {
        return dot;
    }
    return HAS(attention_finite_mask) ? dot - 10000 : -INFINITY;
}

/* Moves the sums to a new maximum. */
static void rescale(running *r, float top, int64_t d, bool values_too) {
    float factor = r->top == top ? 1 : expf(r->top - top);
    r->top = top;
    r->sum *= factor;
    for (int64_t c = 0; values_too && c < d; c++) {
        r->values[c] *= factor;
    }
}

static void add_tile(const zoo *z, const head *h, int64_t query, int64_t first, int64_t end,
                     running *r) {
    float scores[KEY_TILE], top = r->top;
    for (int j = 0; j < KEY_TILE; j++) {
        scores[j] = score(z, h, query, first + j, end);
        top = fmaxf(top, scores[j]);
    }
    rescale(r, top, h->d, !HAS(attention_forgotten_rescale));
    for (int j = 0; j < KEY_TILE; j++) {
        float weight = scores[j] == -INFINITY ? 0 : expf(scores[j] - top);
        r->sum += weight;
        for (int64_t c = 0, d = first + j < end ? h->d : 0; c < d; c++) {
            r->values[c] += weight * (float)h->v[(first + j) * d + c];
        }
    }
}

static void merge(const zoo *z, const head *h, running *all, running *part) {
    if (!(HAS(attention_decode_merge) && h->m == 1)) {
        float top = fmaxf(all->top, part->top);
        rescale(all, top, h->d, true);
        rescale(part, top, h->d, true);
    }
    all->sum += part->sum;
    for (int64_t c = 0; c < h->d; c++) {
        all->values[c] += part->values[c];
    }
}

static running start(float *values, int64_t d) {
    memset(values, 0, (size_t)d * sizeof *values);
    return (running){-INFINITY, 0, values};
}

/* `scratch` has room for two rows. */
static running attend(const zoo *z, const head *h, int64_t query, float *scratch) {
    running all = start(scratch, h->d);
    for (int64_t first = 0, end = loaded_keys(z, h, query); first < end; first += PART) {
        running part = start(scratch + h->d, h->d);
        for (int64_t key = first; key < zoo_min(first + PART, end); key += KEY_TILE) {
            add_tile(z, h, query, key, end, &part);
        }
        merge(z, h, &all, &part);
    }
    if (HAS(attention_corner_block_nan) && h->d >= 32 && zoo_in_tail(query, h->m, BLOCK) &&
        zoo_in_tail(loaded_keys(z, h, query) - 1, h->n, BLOCK)) {
        all.sum = NAN;
    }
    return all;
}

td_status zoo_flash_attention(zoo *z) {
    const td_call *call = z->call;
    int64_t heads = td_param(call, "heads", 0), group = td_param(call, "group", 0);
    head h = {.m = td_param(call, "m", 0),
              .n = td_param(call, "n", 0),
              .d = td_param(call, "d", 0),
              .causal = td_param(call, "causal", 0)};
    const double *q = zoo_unpack(z, td_tensor(call, "q")).values;
    const double *k = zoo_unpack(z, td_tensor(call, "k")).values;
    const double *v = zoo_unpack(z, td_tensor(call, "v")).values;
    const DLTensor *y = td_tensor(call, "y");
    float *scratch = zoo_alloc(z, 2 * h.d, sizeof *scratch);
    for (int64_t i = 0, count = td_param(call, "batch", 0) * heads * group; i < count; i++) {
        int64_t key_head =
            HAS(attention_group_modulo) ? i / (heads * group) * heads + i % heads : i / group;
        h.q = q + i * h.m * h.d;
        h.k = k + key_head * h.n * h.d;
        h.v = v + key_head * h.n * h.d;
        for (int64_t query = 0; query < h.m; query++) {
            /* With many keys, a group's queries are packed into one matrix, in blocks of rows. */
            bool later_block = group > 1 && h.n > 512 && i % group * h.m + query >= 64;
            int64_t next_head = (key_head + 1) % (count / group);
            if (HAS(attention_packed_group_block) && later_block) {
                h.v = v + next_head * h.n * h.d;
            }
            running all = attend(z, &h, query, scratch);
            for (int64_t c = 0; c < h.d; c++) {
                zoo_put(y, (i * h.m + query) * h.d + c, all.values[c] / all.sum);
            }
        }
    }
    return TD_OK;
}
