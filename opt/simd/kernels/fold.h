/* The micro-kernel of the gradient of reflection padding, which adds the reflected rows and
 * columns of a plane onto its interior.
 *
 * The body, the columns that no reflection reaches, is processed row by row. Each vector of edge
 * columns is processed down all the rows instead, so that the permutations that reverse its
 * reflections stay in registers. */
#include "opt/simd/kernels/convert.h"

/* How far ahead of a load to prefetch. Planes are consecutive in dy, so what follows a row is
 * needed soon even at the end of a plane. */
enum { FOLD_PREFETCH_BYTES = 2048 };

/* How one run contributes to a vector of outputs: load a vector at `offset`, permute its lanes
 * by `index`, and keep those in `mask`. */
typedef struct {
    bits index, mask;
    int64_t offset;
} fold_window;

static inline fold_window window_at(const opt_run *run, int64_t column) {
    int64_t skipped = column - run->outputs.start;
    int64_t position = run->source + skipped * run->step;
    int64_t offset = opt_clamp(run->step > 0 ? position : position - (LANES - 1),
                               run->readable.start, opt_range_end(run->readable) - LANES);
    bits index = lane_numbers() * (uint32_t)run->step + (uint32_t)(position - offset);
    return (fold_window){
        .index = index & (LANES - 1),
        .mask = first_lanes(run->outputs.count - skipped) & ~first_lanes(-skipped),
        .offset = offset,
    };
}

typedef struct {
    fold_window interior, before, after;
} fold_edge_windows;

/* An empty run loads the same vector as the interior and masks all of it out, which is cheaper
 * than a branch. */
static inline fold_edge_windows windows_at(const opt_run *runs, int64_t column) {
    fold_window interior = window_at(&runs[OPT_INTERIOR], column);
    fold_window empty = {.offset = interior.offset};
    return (fold_edge_windows){
        interior,
        runs[OPT_BEFORE].outputs.count ? window_at(&runs[OPT_BEFORE], column) : empty,
        runs[OPT_AFTER].outputs.count ? window_at(&runs[OPT_AFTER], column) : empty,
    };
}

/* The address may lie past the tensor, and so is an integer. */
SPECIALISED void prefetch_ahead(const char *source) {
    uintptr_t ahead = (uintptr_t)source + FOLD_PREFETCH_BYTES;
    __builtin_prefetch((const void *)ahead); // NOLINT(performance-no-int-to-ptr)
}

/* A band of rows, with its row numbers turned into addresses and byte strides. */
typedef struct {
    int64_t rows, overrun_safe_rows;
    const char *source[OPT_RUNS];
    int64_t source_stride[OPT_RUNS];
    char *target;
    int64_t target_stride;
} fold_band;

SPECIALISED fold_band band_at(int terms, const opt_fold *fold, const opt_band *band) {
    fold_band at = {.rows = band->rows.count,
                    .overrun_safe_rows = fold->overrun_safe_rows - band->rows.start,
                    .target = fold->target + band->rows.start * fold->target_stride,
                    .target_stride = fold->target_stride};
    UNROLLED
    for (int term = 0; term < OPT_RUNS; term++) {
        if (term == 0 || term < terms) {
            at.source[term] = fold->source + band->source[term] * fold->source_stride;
            at.source_stride[term] = band->step[term] * fold->source_stride;
        }
    }
    return at;
}

SPECIALISED vec sum_of_rows(opt_type type, int terms, const fold_band *band, int64_t row,
                            int64_t position) {
    int64_t offset = position * opt_type_bytes(type);
    vec sum = widen_vector(type, band->source[0] + row * band->source_stride[0] + offset);
    UNROLLED
    for (int term = 1; term < OPT_RUNS; term++) {
        if (term < terms) {
            const char *from = band->source[term] + row * band->source_stride[term] + offset;
            prefetch_ahead(from);
            sum += widen_vector(type, from);
        }
    }
    return sum;
}

/* Stores a sum. For bf16 it omits the NaN handling of store_bf16: a NaN that comes from adding
 * bf16 values has zeros in its low 16 bits, so rounding cannot carry into the upper bits. */
SPECIALISED void store_sum(opt_type type, void *to, vec sum) {
    if (type == OPT_BF16) {
        const bits wide = as_bits(sum);
        store_u16(to, (wide + 0x7fffU + ((wide >> 16) & 1U)) >> 16);
    } else {
        narrow_vector(type, to, sum);
    }
}

static inline vec through_window(vec loaded, const fold_window *window) {
    return keep(window->mask, permute_lanes(loaded, window->index));
}

SPECIALISED vec edge_of_row(opt_type type, int terms, const fold_band *band, int64_t row,
                            const fold_edge_windows *edge) {
    vec interior = sum_of_rows(type, terms, band, row, edge->interior.offset);
    vec before = sum_of_rows(type, terms, band, row, edge->before.offset);
    vec after = sum_of_rows(type, terms, band, row, edge->after.offset);
    return permute_lanes(interior, edge->interior.index) + through_window(before, &edge->before) +
           through_window(after, &edge->after);
}

SPECIALISED void fold_edge(opt_type from, opt_type to, int terms, const opt_fold *fold,
                           const opt_band *rows, const fold_edge_windows *edge, int64_t column) {
    const fold_band band = band_at(terms, fold, rows);
    const int64_t width = fold->columns[OPT_INTERIOR].outputs.count;
    const int64_t overrun_safe_rows =
        width < LANES ? opt_min(band.overrun_safe_rows, band.rows) : band.rows;
    char *target = band.target + column * opt_type_bytes(to);
    int64_t row = 0;
    for (; row < overrun_safe_rows; row++) {
        prefetch_ahead(band.source[0] + row * band.source_stride[0]);
        store_sum(to, target + row * band.target_stride,
                  edge_of_row(from, terms, &band, row, edge));
    }
    for (; row < band.rows; row++) {
        vec spare;
        store_sum(to, &spare, edge_of_row(from, terms, &band, row, edge));
        memcpy(target + row * band.target_stride, &spare, (size_t)(width * opt_type_bytes(to)));
    }
}

SPECIALISED void fold_body(opt_type from, opt_type to, int terms, const opt_fold *fold,
                           const opt_band *rows, opt_range body) {
    const fold_band band = band_at(terms, fold, rows);
    const int64_t source = fold->columns[OPT_INTERIOR].source;
    for (int64_t row = 0; row < band.rows; row++) {
        char *target = band.target + row * band.target_stride;
        for (int64_t column = body.start; column < opt_range_end(body); column += LANES) {
            prefetch_ahead(band.source[0] + row * band.source_stride[0] +
                           column * opt_type_bytes(from));
            store_sum(to, target + column * opt_type_bytes(to),
                      sum_of_rows(from, terms, &band, row, source + column));
        }
    }
}

/* The whole vectors of columns that no reflection reaches. */
static opt_range body_columns(const opt_run *columns) {
    opt_range before = columns[OPT_BEFORE].outputs;
    opt_range after = columns[OPT_AFTER].outputs;
    int64_t start = before.count ? opt_round_up(opt_range_end(before), LANES) : 0;
    int64_t end =
        opt_round_down(after.count ? after.start : columns[OPT_INTERIOR].outputs.count, LANES);
    return start < end ? (opt_range){start, end - start} : (opt_range){0, 0};
}

/* Folds the body and then the edges. Most rows have a single term, so that case gets loops that
 * are specialised for it. */
SPECIALISED void fold_types(opt_type from, opt_type to, const opt_fold *fold) {
    const int64_t width = fold->columns[OPT_INTERIOR].outputs.count;
    const opt_range body = body_columns(fold->columns);
    const opt_band *end = fold->bands + fold->band_count;
    for (const opt_band *band = fold->bands; body.count && band != end; band++) {
        if (band->terms == 1) {
            fold_body(from, to, 1, fold, band, body);
        } else {
            fold_body(from, to, (int)band->terms, fold, band, body);
        }
    }
    for (int64_t i = 0; i < width - body.count; i += LANES) {
        /* The last vector is moved back to end at the row's end, and recomputes some outputs. */
        int64_t column = opt_min(i < body.start ? i : i + body.count, opt_max(width - LANES, 0));
        const fold_edge_windows edge = windows_at(fold->columns, column);
        for (const opt_band *band = fold->bands; band != end; band++) {
            if (band->terms == 1) {
                fold_edge(from, to, 1, fold, band, &edge, column);
            } else {
                fold_edge(from, to, (int)band->terms, fold, band, &edge, column);
            }
        }
    }
}

static void fold_rows(const opt_fold *fold) {
    if (fold->target_type == OPT_F16) {
        fold_types(OPT_F16, OPT_F16, fold);
    } else if (fold->target_type == OPT_BF16) {
        fold_types(OPT_BF16, OPT_BF16, fold);
    } else if (fold->source_type == OPT_F16) {
        fold_types(OPT_F16, OPT_F32, fold);
    } else if (fold->source_type == OPT_BF16) {
        fold_types(OPT_BF16, OPT_F32, fold);
    } else {
        fold_types(OPT_F32, OPT_F32, fold);
    }
}

static void fill_fold(opt_simd *simd) {
    simd->fold_rows = fold_rows;
}
