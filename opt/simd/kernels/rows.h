/* The micro-kernel of softmax, layer_norm and rms_norm. A row's passes follow each other, so that
 * it stays in cache. To keep memory busy meanwhile, they prefetch the next row of x and of y. */
#include <float.h>
#include <math.h>

#include "opt/simd/kernels/convert.h"
#include "opt/simd/kernels/exp.h"

/* The vectors in one iteration of a pass. In a reduction each has its own chain of additions. */
enum { ROW_VECTORS = 4, ROW_BLOCK = ROW_VECTORS * LANES };

/* Loads `count` elements from element `i` on. Any other lanes are zero. */
SPECIALISED vec load_elements(opt_type type, const char *row, int64_t i, int64_t count) {
    const int64_t bytes = opt_type_bytes(type);
    if (count == LANES) {
        return widen_vector(type, row + i * bytes);
    }
    uint16_t padded[2 * LANES] = {0};
    memcpy(padded, row + i * bytes, (size_t)(count * bytes));
    return widen_vector(type, padded);
}

SPECIALISED void store_elements(opt_type type, char *row, int64_t i, int64_t count, vec value) {
    const int64_t bytes = opt_type_bytes(type);
    if (count == LANES) {
        narrow_vector(type, row + i * bytes, value);
        return;
    }
    uint16_t padded[2 * LANES];
    narrow_vector(type, padded, value);
    memcpy(row + i * bytes, padded, (size_t)(count * bytes));
}

/* Prefetches the block at element `i` of the row that lies `stride` bytes further on. */
SPECIALISED void prefetch_block(opt_type type, const char *row, int64_t stride, int64_t i) {
    const int64_t bytes = opt_type_bytes(type);
    UNROLLED
    for (int64_t byte = 0; byte < ROW_BLOCK * bytes; byte += OPT_CACHE_LINE) {
        prefetch_l2((uintptr_t)row + (uintptr_t)(stride + i * bytes + byte));
    }
}

/* ---- Statistics ---- */

typedef enum { ROW_LARGEST, ROW_SUM, ROW_SQUARES, ROW_EXPONENTIALS } row_reduction;

SPECIALISED vec reduce_elements(row_reduction reduction, const opt_rows_args *row, int64_t i,
                                int64_t count, vec centre, vec so_far) {
    vec term = load_elements(row->type, row->x, i, count);
    if (reduction == ROW_LARGEST) {
        return maximum(count < LANES ? choose(first_lanes(count), term, so_far) : term, so_far);
    }
    term = reduction == ROW_SUM ? term : term - centre;
    if (reduction == ROW_EXPONENTIALS) {
        term = fast_exp(term);
        if (row->exponentials) {
            store_elements(OPT_F32, row->exponentials, i, count, term);
        }
    }
    term = count < LANES ? keep(first_lanes(count), term) : term;
    return reduction == ROW_SQUARES ? multiply_add(term, term, so_far) : so_far + term;
}

/* The largest of `centre` and x, ignoring NaN; the sum of x; or the sum of the squares or
 * exponentials of x - centre. */
SPECIALISED float reduce_row(row_reduction reduction, const opt_rows_args *row, float centre) {
    const bool largest = reduction == ROW_LARGEST;
    vec chains[ROW_VECTORS];
    UNROLLED
    for (int v = 0; v < ROW_VECTORS; v++) {
        chains[v] = splat(largest ? centre : 0.0F);
    }
    int64_t i = 0;
    for (; i + ROW_BLOCK <= row->count; i += ROW_BLOCK) {
        if (reduction == ROW_EXPONENTIALS || reduction == ROW_SQUARES) {
            prefetch_block(row->type, row->x, row->x_stride, i);
        }
        UNROLLED
        for (int64_t v = 0; v < ROW_VECTORS; v++) {
            chains[v] =
                reduce_elements(reduction, row, i + v * LANES, LANES, splat(centre), chains[v]);
        }
    }
    vec all = largest ? maximum(maximum(chains[0], chains[1]), maximum(chains[2], chains[3]))
                      : (chains[0] + chains[1]) + (chains[2] + chains[3]);
    for (; i < row->count; i += LANES) {
        all =
            reduce_elements(reduction, row, i, opt_min(row->count - i, LANES), splat(centre), all);
    }
    return first_lane(largest ? largest_of_lanes(all) : sum_of_lanes(all));
}

/* Extends the statistics of the columns before `first` by this part of the row. */
SPECIALISED opt_row_statistics measure_row(const opt_rows_args *row, opt_row_statistics before) {
    opt_row_statistics now = before;
    if (row->op == OPT_SOFTMAX) {
        now.largest = reduce_row(ROW_LARGEST, row, before.largest);
        now.total = reduce_row(ROW_EXPONENTIALS, row, now.largest);
        if (row->first > 0) {
            now.total += before.total * first_lane(fast_exp(splat(before.largest - now.largest)));
        }
        return now;
    }
    const float seen = (float)row->first, count = (float)row->count;
    const float sum = row->op == OPT_LAYER_NORM ? reduce_row(ROW_SUM, row, 0.0F) : 0.0F;
    now.sum += sum;
    now.total += reduce_row(ROW_SQUARES, row, sum / count);
    if (row->first > 0) {
        /* Each part's squares are about its own mean. This moves both to the joint mean. */
        const float gap = sum / count - before.sum / seen;
        now.total += gap * gap * (seen * count / (seen + count));
    }
    return now;
}

/* ---- Scaling ---- */

/* y is `factor` times the stored exponential, or exp(x - centre), or (x - centre) w; then bias. */
typedef enum { ROW_STORED, ROW_RECOMPUTED, ROW_WEIGHTED, ROW_BIASED } row_scaling;

SPECIALISED void scale_elements(row_scaling scaling, const opt_rows_args *row, int64_t i,
                                int64_t count, vec centre, vec factor) {
    const opt_type type = row->type;
    vec y = scaling == ROW_STORED ? load_elements(OPT_F32, row->exponentials, i, count)
                                  : load_elements(type, row->x, i, count) - centre;
    y = (scaling == ROW_RECOMPUTED ? fast_exp(y) : y) * factor;
    if (scaling == ROW_WEIGHTED) {
        y *= load_elements(type, row->w, i, count);
    } else if (scaling == ROW_BIASED) {
        y = multiply_add(y, load_elements(type, row->w, i, count),
                         load_elements(type, row->bias, i, count));
    }
    store_elements(type, row->y, i, count, y);
}

SPECIALISED void scale_row_by(row_scaling scaling, const opt_rows_args *row, float centre,
                              float factor) {
    int64_t i = 0;
    for (; i + ROW_BLOCK <= row->count; i += ROW_BLOCK) {
        prefetch_block(row->type, row->y, row->y_stride, i);
        UNROLLED
        for (int64_t v = 0; v < ROW_VECTORS; v++) {
            scale_elements(scaling, row, i + v * LANES, LANES, splat(centre), splat(factor));
        }
    }
    for (; i < row->count; i += LANES) {
        scale_elements(scaling, row, i, opt_min(row->count - i, LANES), splat(centre),
                       splat(factor));
    }
}

SPECIALISED void scale_row(const opt_rows_args *row, opt_row_statistics statistics) {
    if (row->op == OPT_SOFTMAX && row->exponentials) {
        scale_row_by(ROW_STORED, row, 0.0F, 1.0F / statistics.total);
        return;
    }
    if (row->op == OPT_SOFTMAX) {
        scale_row_by(ROW_RECOMPUTED, row, statistics.largest, 1.0F / statistics.total);
        return;
    }
    const float mean = statistics.sum / (float)row->n;
    const float factor = 1.0F / sqrtf(statistics.total / (float)row->n + row->eps);
    if (row->bias) {
        scale_row_by(ROW_BIASED, row, mean, factor);
    } else {
        scale_row_by(ROW_WEIGHTED, row, mean, factor);
    }
}

/* ---- Tiles ---- */

SPECIALISED void normalise_rows_of(opt_type type, const opt_rows_args *tile) {
    /* The largest starts finite, so that a chunk of only -Inf adds zeros and not NaN. */
    const opt_row_statistics empty = {.largest = -FLT_MAX};
    opt_rows_args row = *tile;
    row.type = type;
    for (int64_t r = 0; r < row.rows; r++) {
        row.x = tile->x + r * row.x_stride;
        row.y = row.step == OPT_ROWS_MEASURE ? NULL : tile->y + r * row.y_stride;
        if (row.step == OPT_ROWS_WHOLE && type == OPT_F32) {
            row.exponentials = row.y;
        }
        const bool fresh = row.step != OPT_ROWS_SCALE && row.first == 0;
        opt_row_statistics statistics = fresh ? empty : row.statistics[r];
        if (row.step != OPT_ROWS_SCALE) {
            statistics = measure_row(&row, statistics);
        }
        if (row.step == OPT_ROWS_MEASURE) {
            row.statistics[r] = statistics;
        } else {
            scale_row(&row, statistics);
        }
    }
}

static void normalise_rows(const opt_rows_args *tile) {
    if (tile->type == OPT_F16) {
        normalise_rows_of(OPT_F16, tile);
    } else if (tile->type == OPT_BF16) {
        normalise_rows_of(OPT_BF16, tile);
    } else {
        normalise_rows_of(OPT_F32, tile);
    }
}

static void fill_rows(opt_simd *simd) {
    simd->normalise_rows = normalise_rows;
}
