/* Draws a tensor's values from a distribution. Each element depends only on a hash of the seed, the
 * tensor's name and the element's index, so it keeps its value when minimising shrinks the tensor.
 * A coordinate is drawn as a position in the image, and then converted by the operator's coordinate
 * map (td_coordinate_map). fill.h explains the terms. */
#include <assert.h>
#include <math.h>

#include "core/bits.h"
#include "core/fill/fill.h"
#include "core/integer.h"
#include "core/parallel.h"

/* Coordinates are multiples of this at the finest. More fraction bits would leave none for exact
 * sums. */
static const double finest_step = 0x1p-6;

/* The step of a stored coordinate: a power of two that moves its position by under 2 * spacing. */
TD_SPECIALISED double element_step(double scale, double spacing) {
    return td_larger(spacing / td_binade(scale), finest_step);
}

/* Rounds to a multiple of `step`. Adding and subtracting 1.5 * 2^52 rounds a double to an
 * integer. */
TD_SPECIALISED double nearest_multiple(double value, double step) {
    return (value / step + 0x1.8p52 - 0x1.8p52) * step;
}

/* A uniform number in [0, 1), from the top 48 bits of a hash. The low bits make other choices. */
TD_SPECIALISED double fraction_of(uint64_t hash) {
    return td_from_integer(hash >> 16) * 0x1p-48;
}

/* A position inside the image. If coordinates are pixel offsets (scale 1), half of them stay within
 * 2 pixels of their origin, so that a 16-bit type has bits left for the fraction. */
TD_SPECIALISED double inner_position(double origin, double scale, double size, uint64_t hash) {
    double low = -0.5, high = size - 0.5, centre = td_smaller(td_larger(origin, low), high);
    double radius = scale == 1 ? 2 : HUGE_VAL;
    radius = td_from_integer(hash & 64) > 0 ? radius : HUGE_VAL;
    low = td_larger(low, centre - radius);
    high = td_smaller(high, centre + radius);
    return low + fraction_of(hash) * (high - low);
}

/* Of every 32 positions, 22 lie inside the image, 2 on its outermost pixels, 6 partly outside, 1
 * exactly one pixel outside and 1 further out. `pitch` is the distance between positions after
 * rounding, or 0. All alternatives are computed and one is selected, so that the caller's loop can
 * be vectorised. */
TD_SPECIALISED double typical_position(double origin, double scale, double size, double pitch,
                                       uint64_t hash) {
    double choice = td_from_integer(hash & 31), inner = inner_position(origin, scale, size, hash);
    double beyond = 1 + (1 - choice) * fraction_of(hash) * 2 * td_larger(1, pitch);
    double out = fraction_of(hash) * (pitch > 0 ? 0.75 : 1);
    out = choice <= 3 ? 0 : out;
    out = choice <= 1 ? beyond : out;
    double outer = td_from_integer(hash & 32) > 0 ? -out : size - 1 + out;
    return choice >= 10 ? inner : outer;
}

static double element_at(td_coordinate_map map, double position) {
    return (position - map.origin) / map.scale;
}

/* Returns a number that rounds to the type's next value above or below `value`. The step is 0.625
 * to 1.25 units in the last place. */
static double neighbour(const td_fill_case *f, double value, double direction) {
    value = td_round(f->dtype, td_smaller(td_larger(value, -f->format->max), f->format->max));
    double step = fabs(value) * 1.25 / (double)(INT64_C(1) << f->format->precision);
    return value + direction * td_larger(step, f->format->least);
}

/* A position far outside the image. Some of the distances wrap back into it when a kernel converts
 * them to an integer of 8, 16, 32 or 64 bits. */
static double far_position(td_coordinate_map map, double direction, uint64_t hash) {
    static const double distances[] = {0x1p8,  0x1p15, 0x1p16, 0x1p24, 0x1p30, 0x1p31,
                                       0x1p32, 0x1p33, 0x1p63, 0x1p64, 0x1p100};
    double distance = distances[(hash >> 8 & 255) % TD_COUNT(distances)];
    return direction * distance + (double)(int64_t)(fraction_of(hash) * (double)map.size);
}

/* A coordinate on a border, a pixel away from it, far outside, or one representable value away from
 * it. */
static double border_element(const td_fill_case *f, td_coordinate_map map, uint64_t hash) {
    double borders[] = {-1, 0, (double)(map.size - 1), (double)map.size};
    double border = borders[hash & 3], direction = hash & 4 ? 1 : -1;
    switch (hash >> 3 & 7) {
    case 0:
    case 1:
        return element_at(map, border);
    case 2:
        return element_at(map, border + direction);
    case 3:
    case 4:
        return element_at(map, far_position(map, direction, hash));
    default:
        return neighbour(f, element_at(map, border), direction);
    }
}

typedef struct {
    double origin[TD_FILL_BATCH], scale[TD_FILL_BATCH], size[TD_FILL_BATCH];
} coordinate_maps;

TD_VECTORISED static void draw_typical(const coordinate_maps *maps, double spacing,
                                       const uint64_t *hashes, double *restrict values,
                                       int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double origin = maps->origin[i], scale = maps->scale[i],
               step = element_step(scale, spacing);
        double pitch = spacing > 0 ? step * scale : 0;
        values[i] =
            (typical_position(origin, scale, maps->size[i], pitch, hashes[i]) - origin) / scale;
    }
    for (int64_t i = 0; i < (spacing > 0 ? count : 0); i++) {
        values[i] = nearest_multiple(values[i], element_step(maps->scale[i], spacing));
    }
}

/* Draws up to TD_FILL_BATCH coordinates, not yet rounded, and advances `index` past them. */
static void draw_coordinates(const td_fill_case *f, const td_distribution *distribution,
                             const td_operand *operand, int64_t *index, const uint64_t *hashes,
                             double *values, int64_t count) {
    coordinate_maps maps;
    assert(count > 0 && count <= TD_FILL_BATCH);
    for (int64_t i = 0; i < count; i++, td_next_index(operand, index)) {
        td_coordinate_map map = f->shape->op->coordinate_map(f->shape, index);
        maps.origin[i] = map.origin;
        maps.scale[i] = map.scale;
        maps.size[i] = (double)map.size;
    }
    draw_typical(&maps, distribution->spacing, hashes, values, count);
    for (int64_t i = 0; distribution->draw == TD_DRAW_BORDER && i < count; i++) {
        if (hashes[i] & 128) {
            values[i] = border_element(
                f, (td_coordinate_map){maps.origin[i], maps.scale[i], (int64_t)maps.size[i]},
                hashes[i]);
        }
    }
}

/* Every scale occurs among the 2 * terms coordinates of the first output element, so only those are
 * examined. */
double td_position_grid(const td_fill_case *f, double spacing) {
    const td_operand *operand = f->operands->at;
    while (operand->role != TD_TENSOR_COORDINATE) {
        operand++;
    }
    double grid = spacing;
    int64_t index[TD_MAX_RANK] = {0}, count = td_min(operand->count, 2 * f->terms);
    for (int64_t i = 0; i < count; i++, td_next_index(operand, index)) {
        double scale = f->shape->op->coordinate_map(f->shape, index).scale;
        double pitch = scale * element_step(scale, spacing);
        while (grid > finest_step && nearest_multiple(pitch, grid) != pitch) {
            grid /= 2;
        }
    }
    return grid;
}

/* An element's hash is td_hash(key, sum of index * weight over the axes). That is one mixing step
 * at any rank, and it does not depend on the shape. The weights are the fractional parts of the
 * square roots of the first ten primes. */
static const uint64_t axis_weights[TD_MAX_RANK] = {
    0x6a09e667f3bcc909U, 0xbb67ae8584caa73bU, 0x3c6ef372fe94f82bU, 0xa54ff53a5f1d36f1U,
    0x510e527fade682d1U, 0x9b05688c2b3e6c1fU, 0x1f83d9abfb41bd6bU, 0x5be0cd19137e2179U,
    0xcbbb9d5dc1059ed8U, 0x629a292a367cd507U};

/* Walks a tensor in row-major order, and keeps the weighted sum of the index, times TD_HASH_STEP.
 * Short inner axes are merged into one row, whose sums are precomputed in `listed`. */
typedef struct {
    const td_operand *operand;
    int outer_axes;
    int64_t index[TD_MAX_RANK], column, columns;
    uint64_t key, row_sum;
    uint64_t step; /* from column to column, in a row too long to list */
    uint64_t listed[TD_FILL_BATCH];
} cursor;

static void start_cursor(cursor *at, const td_operand *operand, uint64_t key) {
    memset(at, 0, offsetof(cursor, listed) + sizeof at->listed[0]);
    at->operand = operand;
    at->key = key;
    at->row_sum = key + TD_HASH_STEP;
    at->columns = 1;
    int axis = operand->rank - 1;
    for (; axis >= 0 && at->columns * operand->dims[axis] <= TD_FILL_BATCH; axis--) {
        for (int64_t i = at->columns; i < at->columns * operand->dims[axis]; i++) {
            at->listed[i] = at->listed[i - at->columns] + axis_weights[axis] * TD_HASH_STEP;
        }
        at->columns *= operand->dims[axis];
    }
    if (axis >= 0 && at->columns == 1) {
        at->columns = operand->dims[axis];
        at->step = axis_weights[axis--] * TD_HASH_STEP;
    }
    at->outer_axes = axis + 1;
}

/* Sets the first `axes` entries of an index from its row-major position among those axes. */
static void unravel(const td_operand *operand, int axes, int64_t position, int64_t *index) {
    for (int axis = axes - 1; axis >= 0 && position > 0; position /= operand->dims[axis--]) {
        index[axis] = position % operand->dims[axis];
    }
}

/* Moves a new cursor to an element. */
static void skip_to(cursor *at, int64_t element) {
    if (element == 0) {
        return;
    }
    at->column = element % at->columns;
    unravel(at->operand, at->outer_axes, element / at->columns, at->index);
    for (int axis = 0; axis < at->outer_axes; axis++) {
        at->row_sum += (uint64_t)at->index[axis] * axis_weights[axis] * TD_HASH_STEP;
    }
}

static void next_row(cursor *at) {
    at->column = 0;
    for (int axis = at->outer_axes - 1; axis >= 0; axis--) {
        at->row_sum += axis_weights[axis] * TD_HASH_STEP;
        if (++at->index[axis] < at->operand->dims[axis]) {
            return;
        }
        at->row_sum -= (uint64_t)at->index[axis] * axis_weights[axis] * TD_HASH_STEP;
        at->index[axis] = 0;
    }
}

TD_VECTORISED static void next_hashes(cursor *at, uint64_t *restrict hashes, int64_t count) {
    for (int64_t done = 0; done < count;) {
        int64_t first = at->column, length = td_min(at->columns - first, count - done);
        uint64_t row_sum = at->row_sum, step = at->step, sum = row_sum + (uint64_t)first * step;
        if (step) {
            for (int64_t i = 0; i < length; i++, sum += step) {
                hashes[done + i] = sum;
            }
        } else {
            for (int64_t i = 0; i < length; i++) {
                hashes[done + i] = row_sum + at->listed[first + i];
            }
        }
        done += length;
        at->column += length;
        if (at->column == at->columns) {
            next_row(at);
        }
    }
    for (int64_t i = 0; i < count; i++) {
        hashes[i] = td_scramble(hashes[i]);
    }
}

/* The sum of three uniform 32-bit numbers, scaled to mean 0 and variance 1. The three share bits of
 * the hash, but not their leading ones. */
static inline double roughly_normal(uint64_t hash) {
    uint64_t sum = (hash >> 32) + (hash >> 16 & UINT32_MAX) + (hash & UINT32_MAX);
    return (td_from_integer(sum) - 0x3p31) * 0x1p-31;
}

TD_VECTORISED static void draw_numbers(const td_distribution *distribution, const uint64_t *hashes,
                                       double *restrict values, int64_t count) {
    int64_t range = distribution->range;
    double scale = distribution->scale, shift = distribution->shift;
    if (distribution->draw == TD_DRAW_NORMAL) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = shift + scale * roughly_normal(hashes[i]);
        }
    } else if (distribution->draw == TD_DRAW_FRACTION) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = shift + scale * (0.5 + td_from_integer(hashes[i] >> 32) * 0x1p-33);
        }
    } else if (distribution->draw == TD_DRAW_UNIFORM) {
        for (int64_t i = 0; i < count; i++) {
            values[i] = shift + scale * td_from_integer((uint64_t)td_fill_below(hashes[i], range));
        }
    } else {
        double step = distribution->draw == TD_DRAW_ODD ? 2 : 1;
        for (int64_t i = 0; i < count; i++) {
            double size = 1 + step * td_from_integer((uint64_t)td_fill_below(hashes[i], range));
            uint64_t sign = hashes[i] >> 1 << 63;
            values[i] = shift + scale * td_from_bits(sign | td_bits_of(size));
        }
    }
}

/* Integers up to 8, and their halves, are exact in every type. */
static bool needs_rounding(const td_distribution *distribution) {
    bool is_small =
        distribution->range <= 8 && (distribution->scale == 1 || distribution->scale == 0.5);
    return distribution->draw != TD_DRAW_INTEGER || !is_small || distribution->shift != 0;
}

/* Chooses the elements that get a rare value: those whose priority, a second hash, is at most
 * `threshold`. An element therefore stays rare when the tensor shrinks. `lowest` points to the
 * element with the lowest priority so far. */
typedef struct {
    double values[2 * TD_MAX_RARE];
    int64_t count;
    uint64_t threshold, lowest_priority;
    double *lowest;
} rare_picker;

static void start_rare_picker(rare_picker *picker, const td_distribution *distribution,
                              td_dtype dtype) {
    *picker = (rare_picker){.lowest_priority = UINT64_MAX};
    for (int i = 0; i < distribution->rare_count; i++) {
        picker->values[picker->count++] = td_round(dtype, distribution->rare[i]);
        if (distribution->rare_signed) {
            picker->values[picker->count++] = td_round(dtype, -distribution->rare[i]);
        }
    }
    picker->threshold = UINT64_MAX / (uint64_t)td_max(1, distribution->rare_one_in);
}

/* The multiplier is an odd constant with well-mixed bits. */
static inline uint64_t priority_of(uint64_t hash) {
    return hash * 0xd1342543de82ef95U;
}

static inline double rare_value(const rare_picker *picker, uint64_t priority) {
    return picker->values[td_fill_below(priority << 32, picker->count)];
}

static void place_rare(rare_picker *restrict picker, const uint64_t *hashes, double *values,
                       int64_t count) {
    /* List the candidates first, without a branch, which would be unpredictable. */
    uint64_t limit =
        picker->threshold > picker->lowest_priority ? picker->threshold : picker->lowest_priority;
    int64_t listed[TD_FILL_BATCH], length = 0;
    for (int64_t i = 0; i < count; i++) {
        listed[length] = i;
        length += priority_of(hashes[i]) <= limit;
    }
    for (const int64_t *i = listed; i < listed + length; i++) {
        uint64_t priority = priority_of(hashes[*i]);
        if (priority <= picker->threshold) {
            values[*i] = rare_value(picker, priority);
        }
        if (priority <= picker->lowest_priority) {
            picker->lowest_priority = priority;
            picker->lowest = &values[*i];
        }
    }
}

/* Sets all but `keep` elements of a row to zero. Both ends are kept, because kernels handle tails
 * there. The middle is cut into equal segments that keep one element each, so that no long tile is
 * all zeros. */
static void sparsify_row(double *row, int64_t length, int64_t keep, uint64_t key) {
    int64_t end = td_max(1, keep / 8), segments = keep - 2 * end, middle = length - 2 * end;
    for (int64_t i = 0, from = end; i < segments; i++) {
        int64_t to = end + middle * (i + 1) / segments;
        int64_t chosen = from + td_fill_below(td_hash(key, (uint64_t)i), to - from);
        double kept = row[chosen];
        memset(row + from, 0, (size_t)(to - from) * sizeof *row);
        row[chosen] = kept;
        from = to;
    }
}

static void adjust_rows(const td_distribution *distribution, double *values, int64_t rows,
                        int64_t length, uint64_t key) {
    for (int64_t i = 0; i < rows; i++) {
        uint64_t hash = td_hash(~key, (uint64_t)i);
        double *row = values + i * length;
        if (distribution->keep) {
            sparsify_row(row, length, distribution->keep, hash);
        } else {
            /* A large term causes the most rounding error when it comes first. */
            row[hash & 1 ? 0 : td_fill_below(hash, length)] *= distribution->boost;
        }
    }
}

typedef struct {
    const td_fill_case *f;
    const td_operand *operand;
    const td_distribution *distribution;
    uint64_t key;
    double *values;
} drawing;

static void draw_range(void *context, int64_t first, int64_t end) {
    const drawing *d = context;
    const td_operand *operand = d->operand;
    const td_distribution *distribution = d->distribution;
    double *values = d->values;
    cursor at;
    start_cursor(&at, operand, d->key);
    skip_to(&at, first);
    rare_picker rare;
    start_rare_picker(&rare, distribution, operand->dtype);
    int64_t index[TD_MAX_RANK] = {0};
    unravel(operand, operand->rank, first, index);
    uint64_t hashes[TD_FILL_BATCH];
    for (int64_t done = first; done < end; done += TD_FILL_BATCH) {
        int64_t count = td_min(TD_FILL_BATCH, end - done);
        next_hashes(&at, hashes, count);
        if (operand->role == TD_TENSOR_COORDINATE) {
            draw_coordinates(d->f, distribution, operand, index, hashes, values + done, count);
        } else {
            draw_numbers(distribution, hashes, values + done, count);
        }
        if (needs_rounding(distribution)) {
            td_round_saturating(operand->dtype, values + done, count);
        }
        if (distribution->rare_one_in) {
            place_rare(&rare, hashes, values + done, count);
        }
    }
    if (distribution->rare_at_least_once && rare.lowest) {
        *rare.lowest = rare_value(&rare, rare.lowest_priority);
    }
}

void td_draw_tensor(const td_fill_case *f, int tensor, const td_distribution *distribution,
                    double *values) {
    const td_operand *operand = &f->operands->at[tensor];
    drawing d = {f, operand, distribution, td_fill_key(f, operand->name), values};
    /* The element that is certain to be rare is chosen among all. */
    if (distribution->rare_at_least_once) {
        draw_range(&d, 0, operand->count);
    } else {
        td_split_range(operand->count, f->threads, draw_range, &d);
    }
    if (tensor == f->factor && (distribution->keep || distribution->boost != 0)) {
        adjust_rows(distribution, values, operand->count / f->terms, f->terms, d.key);
    }
}

void td_edit_elements(const td_fill_case *f, int tensor, td_element_edit *edit, const void *context,
                      double *values) {
    const td_operand *operand = &f->operands->at[tensor];
    cursor at;
    start_cursor(&at, operand, td_hash(td_fill_key(f, operand->name), 1));
    uint64_t hashes[TD_FILL_BATCH];
    for (int64_t done = 0; done < operand->count; done += TD_FILL_BATCH) {
        int64_t count = td_min(TD_FILL_BATCH, operand->count - done);
        next_hashes(&at, hashes, count);
        for (int64_t i = 0; i < count; i++) {
            values[done + i] = edit(values[done + i], hashes[i], context);
        }
    }
}
