/* The micro-kernels of deformable attention: corner indices and bilinear weights from locations,
 * the weighted sum of corners, and the passes of the softmax. */
#include "opt/simd/kernels/convert.h"

/* Where points fall along one axis: between the pixels `low` and `low` + 1. */
typedef struct {
    bits low;
    bits has_low, has_high;
    vec low_weight, high_weight;
} attn_axis;

/* Maps a location in [0, 1] to the pixel coordinate c = location * size - 0.5. Pixel floor(c)
 * gets the weight 1 - frac(c) and the next pixel frac(c). If c is NaN or outside (-1, size),
 * neither pixel is used and the weights stay finite. The pixels' bounds are tested in integers,
 * because a size above 2^24 is not exact as a float. */
static inline attn_axis attn_locate(vec location, bits size) {
    vec extent = from_integers(size);
    vec coordinate = multiply_add(location, extent, splat(-0.5F));
    bits inside = less(splat(-1.0F), coordinate) & less(coordinate, extent);
    bits low = floor_to_integers(coordinate);
    vec fraction = keep(inside, coordinate - from_integers(low));
    return (attn_axis){.low = low,
                       .has_low = inside & less_integers(splat_bits(UINT32_MAX), low) &
                                  less_integers(low, size),
                       .has_high = inside & less_integers(low + 1U, size),
                       .low_weight = splat(1.0F) - fraction,
                       .high_weight = fraction};
}

static void attn_place(const opt_attn_points *points) {
    const opt_attn_points p = *points;
    for (int64_t i = 0; i < p.count; i += LANES) {
        vec first = load(p.locations + 2 * i);
        vec second = load(p.locations + 2 * i + LANES);
        bits width = load_bits(p.levels + p.plane + i);
        attn_axis x = attn_locate(even_lanes(first, second), width);
        attn_axis y = attn_locate(odd_lanes(first, second), load_bits(p.levels + i));

        bits top = load_bits(p.levels + 2 * p.plane + i) + y.low * width + x.low;
        /* Bit 2 i + j is the corner in row i and column j. So 5 and 10 select the left and right
         * corners, and 3 and 12 the top and bottom ones. */
        bits columns = (x.has_low & 5U) | (x.has_high & 10U);
        bits rows = (y.has_low & 3U) | (y.has_high & 12U);
        store_bits(p.corner_indices + i, top);
        store_bits(p.corner_indices + p.plane + i, top + width);
        store_bits(p.corner_indices + 2 * p.plane + i, rows & columns);

        vec upper = load(p.attn_weights + i) * y.low_weight;
        vec lower = load(p.attn_weights + i) * y.high_weight;
        store(p.weights + i, upper * x.low_weight);
        store(p.weights + p.plane + i, upper * x.high_weight);
        store(p.weights + 2 * p.plane + i, lower * x.low_weight);
        store(p.weights + 3 * p.plane + i, lower * x.high_weight);
    }
}

/* The vectors of channels that the blend keeps in registers at once. */
enum { ATTN_VECTORS = 4 };

/* Adds points to `vectors` vectors of one row, from `channel` on. Left and right corners have
 * their own sums, which halves the chain of dependent multiply-adds. */
SPECIALISED void attn_blend_block(opt_type type, int vectors, const opt_attn_blend *blend,
                                  opt_range points, int64_t channel, float *row, bool fresh) {
    const int64_t vector_bytes = LANES * opt_type_bytes(type);
    const int64_t skip = channel * opt_type_bytes(type);
    vec sums[2][ATTN_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        sums[0][v] = fresh ? splat(0.0F) : load(row + channel + v * LANES);
        sums[1][v] = splat(0.0F);
    }
    for (int64_t i = points.start; i < opt_range_end(points); i++) {
        const char *const *corners = blend->corners + i * OPT_CORNERS;
        UNROLLED
        for (int c = 0; c < OPT_CORNERS; c++) {
            const char *later = corners[OPT_ATTN_LOOKAHEAD * OPT_CORNERS + c] + skip;
            UNROLLED
            for (int64_t byte = 0; byte < vectors * vector_bytes; byte += OPT_CACHE_LINE) {
                __builtin_prefetch(later + byte);
            }
            vec weight = splat(blend->weights[c * blend->plane + i]);
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                vec pixel = widen_vector(type, corners[c] + skip + v * vector_bytes);
                sums[c % 2][v] = multiply_add(weight, pixel, sums[c % 2][v]);
            }
        }
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        store(row + channel + v * LANES, sums[0][v] + sums[1][v]);
    }
}

static inline void attn_prefetch_row(opt_attn_stream *stream) {
    uintptr_t end = stream->start + stream->bytes;
    uintptr_t line = stream->start - stream->start % OPT_CACHE_LINE;
    for (; line < end; line += OPT_CACHE_LINE) {
        prefetch_l2(line);
    }
    stream->start += stream->stride;
}

SPECIALISED void attn_blend_rows(opt_type type, opt_attn_blend blend) {
    const int64_t block = (int64_t)ATTN_VECTORS * LANES;
    float *row = blend.sums;
    for (int64_t i = 0, done = blend.done; i < blend.count; done = 0, row += blend.channels) {
        opt_range points = opt_tile_at(i, blend.per_row - done, blend.count);
        bool fresh = blend.fresh && done == 0;
        for (int k = 0; k < OPT_ATTN_STREAMS; k++) {
            attn_prefetch_row(&blend.streams[k]);
        }
        int64_t channel = 0;
        for (; channel + block <= blend.channels; channel += block) {
            attn_blend_block(type, ATTN_VECTORS, &blend, points, channel, row, fresh);
        }
        for (; channel < blend.channels; channel += LANES) {
            attn_blend_block(type, 1, &blend, points, channel, row, fresh);
        }
        i += points.count;
    }
}

static void attn_blend(const opt_attn_blend *blend) {
    if (blend->type == OPT_F16) {
        attn_blend_rows(OPT_F16, *blend);
    } else if (blend->type == OPT_BF16) {
        attn_blend_rows(OPT_BF16, *blend);
    } else {
        attn_blend_rows(OPT_F32, *blend);
    }
}

static inline float attn_reduce_pair(bool largest, float a, float b) {
    return largest ? (a > b ? a : b) : a + b;
}

/* Reduces `start` and the values to their maximum, ignoring NaN, if `largest` is set, and
 * otherwise to their sum. */
SPECIALISED float attn_reduce(bool largest, float start, const float *values, int64_t count) {
    const int64_t by_vectors = opt_round_down(count, LANES);
    vec folded = splat(largest ? start : 0.0F);
    for (int64_t i = 0; i < by_vectors; i += LANES) {
        folded = largest ? maximum(load(values + i), folded) : load(values + i) + folded;
    }
    float lanes[LANES];
    store(lanes, folded);
    for (int lane = 0; lane < LANES; lane++) {
        start = attn_reduce_pair(largest, lanes[lane], start);
    }
    for (int64_t i = by_vectors; i < count; i++) {
        start = attn_reduce_pair(largest, values[i], start);
    }
    return start;
}

static void attn_find_largest(const opt_attn_rows *logits) {
    for (int64_t row = 0; row < logits->rows; row++) {
        const float *values = logits->values + row * logits->count;
        logits->largest[row] = attn_reduce(true, logits->largest[row], values, logits->count);
    }
}

static void attn_subtract(float *values, int64_t count, float amount) {
    const int64_t by_vectors = opt_round_down(count, LANES);
    for (int64_t i = 0; i < by_vectors; i += LANES) {
        store(values + i, load(values + i) - splat(amount));
    }
    for (int64_t i = by_vectors; i < count; i++) {
        values[i] -= amount;
    }
}

static void attn_exponentiate(const opt_attn_rows *logits) {
    const opt_attn_rows r = *logits;
    for (int64_t row = 0; row < r.rows; row++) {
        attn_subtract(r.values + row * r.count, r.count, r.largest[row]);
    }
    for (int64_t i = 0; i < r.rows * r.count; i += LANES) {
        store(r.values + i, exponential(load(r.values + i)));
    }
    for (int64_t row = 0; row < r.rows; row++) {
        r.totals[row] = attn_reduce(false, r.totals[row], r.values + row * r.count, r.count);
    }
}

static void attn_normalise(const opt_attn_rows *sums) {
    for (int64_t row = 0; row < sums->rows; row++) {
        float *values = sums->values + row * sums->count;
        vec total = splat(sums->totals[row]);
        for (int64_t i = 0; i < sums->count; i += LANES) {
            store(values + i, load(values + i) / total);
        }
    }
}

static void fill_attention(opt_simd *simd) {
    simd->attention = (opt_attn_kernels){attn_place, attn_blend, attn_find_largest,
                                         attn_exponentiate, attn_normalise};
}
