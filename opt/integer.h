/* Integer helpers for tiling. */
#ifndef TD_OPT_INTEGER_H
#define TD_OPT_INTEGER_H

#include <stdint.h>

static inline int64_t opt_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t opt_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t opt_clamp(int64_t value, int64_t low, int64_t high) {
    return opt_min(opt_max(value, low), high);
}

/* Rounds the quotient up. The divisor must be positive. A negative `value` gives some result
 * that is zero or less. */
static inline int64_t opt_ceil_div(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline int64_t opt_round_up(int64_t value, int64_t unit) {
    return opt_ceil_div(value, unit) * unit;
}

static inline int64_t opt_round_down(int64_t value, int64_t unit) {
    return value / unit * unit;
}

/* Chooses a tile size: `requested` rounded up to a multiple of `unit`, reduced to the largest
 * multiple within `limit`, and never less than one unit. */
static inline int64_t opt_fit_tile(int64_t requested, int64_t limit, int64_t unit) {
    return opt_max(opt_min(opt_round_up(requested, unit), opt_round_down(limit, unit)), unit);
}

/* The product of two sizes, or INT64_MAX, which fits no memory, when it overflows. */
static inline int64_t opt_size_product(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

/* [start, start + count) */
typedef struct {
    int64_t start;
    int64_t count;
} opt_range;

static inline int64_t opt_range_end(opt_range range) {
    return range.start + range.count;
}

/* The tile of [0, total) that begins at `start`: a full one, or the tail. */
static inline opt_range opt_tile_at(int64_t start, int64_t tile, int64_t total) {
    return (opt_range){start, opt_min(tile, total - start)};
}

/* Splits [0, total) into `parts` ranges whose lengths differ by at most one, and returns range
 * number `part`. It may be empty. */
static inline opt_range opt_share(int64_t total, int64_t parts, int64_t part) {
    int64_t each = total / parts;
    int64_t extra = total % parts;
    return (opt_range){part * each + opt_min(part, extra), each + (part < extra)};
}

#endif
