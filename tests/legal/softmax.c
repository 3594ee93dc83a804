/* softmax and attention, which take their scores whole or in tiles with an online softmax. */
#include <math.h>

#include "tests/legal/legal.h"

/* The scores so far: the largest, and the sum of exp(scale (score - largest)). */
typedef struct {
    float scale, largest, total;
} running_sum;

/* e^x = 2^n e^r with |r| <= ln(2) / 2, and e^r by Taylor's series. A subnormal result is 0. */
static float polynomial_exp(const legal_variant *variant, float x) {
    if (!(x >= -87.33F && x <= 89)) {
        return x < 0 ? 0 : x * INFINITY;
    }
    float n = rintf(x * (float)M_LOG2E);
    float r = legal_multiply_add(variant, n, -(float)M_LN2, x), series = 1;
    for (int power = 6; power > 0; power--) {
        series = legal_multiply_add(variant, series, r * (1 / (float)power), 1);
    }
    return ldexpf(series, (int)n);
}

static float exp_of(const legal_variant *variant, float power, float scale) {
    if (variant->polynomial) {
        return polynomial_exp(variant, power * scale);
    }
    return variant->base_two ? exp2f(power * (scale * (float)M_LOG2E)) : expf(power * scale);
}

static float exp_of_score(const legal_variant *variant, const running_sum *sum, float score) {
    float largest = sum->largest == -INFINITY ? 0 : sum->largest;
    if (variant->scale == IN_EXPONENT) {
        float factor = sum->scale * (float)M_LOG2E;
        return exp2f(legal_multiply_add(variant, score, factor, -largest * factor));
    }
    return exp_of(variant, score - largest, sum->scale);
}

/* Turns a tile of scores into exponentials and adds them to the sum. Returns the factor by which
 * the earlier ones have shrunk. */
static float absorb(legal_job *job, running_sum *sum, float *scores, int64_t count) {
    const float before = sum->largest;
    for (int64_t i = 0; i < count; i++) {
        sum->largest = fmaxf(sum->largest, scores[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        scores[i] = exp_of_score(job->variant, sum, scores[i]);
        job->terms.left[i] = scores[i];
        job->terms.right[i] = 1;
    }
    job->terms.count = count;
    float shrink =
        before == -INFINITY ? 0 : exp_of(job->variant, before - sum->largest, sum->scale);
    sum->total = legal_wide_sum(job->variant, &job->terms, sum->total * shrink);
    return shrink;
}

static float share_of(const legal_variant *variant, float part, float total) {
    return variant->softmax == RECIPROCAL ? part * (1 / total) : part / total;
}

static int64_t tile_at(const legal_variant *variant, int64_t first, int64_t n) {
    return variant->online_tile > 0 && variant->online_tile < n - first ? variant->online_tile
                                                                        : n - first;
}

void legal_softmax_rows(legal_job *job) {
    const legal_variant *variant = job->variant;
    const int64_t n = job->x.tensor->shape[1];
    for (int64_t row = 0; row < job->x.tensor->shape[0]; row++) {
        const double *x = job->x.at + row * n;
        running_sum sum = {1, -INFINITY, 0};
        for (int64_t i = 0; i < n; i++) {
            job->gains[i] = (float)x[i];
        }
        for (int64_t first = 0; first < n; first += tile_at(variant, first, n)) {
            absorb(job, &sum, job->gains + first, tile_at(variant, first, n));
        }
        for (int64_t i = 0; i < n; i++) {
            job->y.at[row * n + i] =
                share_of(variant, exp_of_score(variant, &sum, (float)x[i]), sum.total);
        }
    }
}

/* One query, and the keys and values of its head. It sees the first `visible` of them. */
typedef struct {
    const double *q, *k, *v;
    double *y;
    int64_t n, d, visible;
} query;

static float score_of(legal_job *job, const query *at, int64_t key) {
    const legal_variant *variant = job->variant;
    const float root = sqrtf((float)at->d);
    for (int64_t c = 0; c < at->d; c++) {
        job->terms.left[c] = (float)at->q[c] * (variant->scale == IN_QUERY ? 1 / root : 1);
        job->terms.right[c] = (float)at->k[key * at->d + c];
    }
    job->terms.count = at->d;
    float score = legal_sum(variant, &job->terms, 0, 0);
    score = variant->scale == IN_SCORES ? share_of(variant, score, root) : score;
    return score + (key < at->visible ? 0 : -INFINITY);
}

/* Adds a tile of keys to y. Unless the division comes last, y is normalised after every tile. */
static void attend_to_tile(legal_job *job, const query *at, running_sum *sum, int64_t first,
                           int64_t count) {
    const legal_variant *variant = job->variant;
    float *p = job->gains;
    for (int64_t j = 0; j < count; j++) {
        p[j] = score_of(job, at, first + j);
    }
    const float total_before = sum->total;
    float shrink = absorb(job, sum, p, count);
    const bool normalises = variant->softmax != DIVIDED_LAST && sum->total != 0;
    shrink = normalises ? share_of(variant, total_before * shrink, sum->total) : shrink;
    for (int64_t j = 0; j < count; j++) {
        float weight = normalises ? share_of(variant, p[j], sum->total) : p[j];
        job->terms.left[j] = variant->rounds_p ? legal_round(weight, job->y.tensor->dtype) : weight;
    }
    for (int64_t c = 0; c < at->d; c++) {
        for (int64_t j = 0; j < count; j++) {
            job->terms.right[j] = (float)at->v[(first + j) * at->d + c];
        }
        at->y[c] = legal_sum(variant, &job->terms, first > 0 ? (float)at->y[c] * shrink : 0, 0);
    }
}

static void attend(legal_job *job, const query *at) {
    const legal_variant *variant = job->variant;
    const int64_t keys = variant->adds_mask ? at->n : at->visible;
    const float scale = variant->scale == IN_EXPONENT ? 1 / sqrtf((float)at->d) : 1;
    running_sum sum = {scale, -INFINITY, 0};
    for (int64_t first = 0; first < keys; first += tile_at(variant, first, keys)) {
        attend_to_tile(job, at, &sum, first, tile_at(variant, first, keys));
    }
    for (int64_t c = 0; c < at->d && variant->softmax == DIVIDED_LAST; c++) {
        at->y[c] = (float)at->y[c] / sum.total;
    }
}

void legal_attention(legal_job *job) {
    const int64_t *shape = job->q.tensor->shape;
    const int64_t m = shape[2], n = job->k.tensor->shape[2], d = shape[3];
    const int64_t group = shape[1] / job->k.tensor->shape[1];
    const bool causal = td_param(job->call, "causal", 0);
    for (int64_t row = 0; row < shape[0] * shape[1] * m; row++) {
        const int64_t head = row / m / group * n * d;
        const query at = {.q = job->q.at + row * d,
                          .k = job->k.at + head,
                          .v = job->v.at + head,
                          .y = job->y.at + row * d,
                          .n = n,
                          .d = d,
                          .visible = causal ? row % m + n - m + 1 : n};
        attend(job, &at);
    }
}
