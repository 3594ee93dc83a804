/* Coordinates: a position is chosen in the image, and the operator's ruler gives the element. */
#include <assert.h>
#include <math.h>

#include "core/bits.h"
#include "core/fill/fill.h"
#include "core/integer.h"

/* Longer fractions would leave no bits for exact sums. */
static const double finest_step = 0x1p-6;

/* The power of two between elements that puts positions less than two spacings apart. */
TD_SPECIALISED double element_step(double scale, double spacing) {
    return td_larger(spacing / td_binade(scale), finest_step);
}

TD_SPECIALISED double nearest_multiple(double value, double step) {
    return (value / step + 0x1.8p52 - 0x1.8p52) * step;
}

TD_SPECIALISED double fraction_of(uint64_t hash) {
    return td_from_integer(hash >> 16) * 0x1p-48;
}

/* Offsets in pixels often stay near their origin, where a 16-bit type still has fractions. */
TD_SPECIALISED double inner_position(double origin, double scale, double size, uint64_t hash) {
    double low = -0.5, high = size - 0.5, centre = td_smaller(td_larger(origin, low), high);
    double reach = scale == 1 ? 2 : HUGE_VAL;
    reach = td_from_integer(hash & 64) > 0 ? reach : HUGE_VAL;
    low = td_larger(low, centre - reach);
    high = td_smaller(high, centre + reach);
    return low + fraction_of(hash) * (high - low);
}

/* Of 32 positions, 22 lie inside, 2 on the outermost pixels, 6 across a border, 1 where the image
 * just ceases to count and 1 beyond. `pitch` is the distance that rounding will leave between
 * positions, or 0. Every alternative is worked out, so that this runs in vector registers. */
TD_SPECIALISED double usual_position(double origin, double scale, double size, double pitch,
                                     uint64_t hash) {
    double lot = td_from_integer(hash & 31), inner = inner_position(origin, scale, size, hash);
    double beyond = 1 + (1 - lot) * fraction_of(hash) * 2 * td_larger(1, pitch);
    double out = fraction_of(hash) * (pitch > 0 ? 0.75 : 1);
    out = lot <= 3 ? 0 : out;
    out = lot <= 1 ? beyond : out;
    double outer = td_from_integer(hash & 32) > 0 ? -out : size - 1 + out;
    return lot >= 10 ? inner : outer;
}

static double element_at(td_ruler ruler, double position) {
    return (position - ruler.origin) / ruler.scale;
}

/* Once rounded, this is the type's next value above or below. */
static double neighbour(const td_fill_case *f, double value, double direction) {
    value = td_round(f->dtype, td_smaller(td_larger(value, -f->format->max), f->format->max));
    double step = fabs(value) * 1.25 / (double)(INT64_C(1) << f->format->precision);
    return value + direction * td_larger(step, f->format->least);
}

/* Some of the distances wrap round to the image in an integer of 8, 16, 32 or 64 bits. */
static double far_position(td_ruler ruler, double direction, uint64_t hash) {
    static const double distances[] = {0x1p8,  0x1p15, 0x1p16, 0x1p24, 0x1p30, 0x1p31,
                                       0x1p32, 0x1p33, 0x1p63, 0x1p64, 0x1p100};
    double distance = distances[(hash >> 8 & 255) % TD_COUNT(distances)];
    return direction * distance + (double)(int64_t)(fraction_of(hash) * (double)ruler.size);
}

static double border_element(const td_fill_case *f, td_ruler ruler, uint64_t hash) {
    double borders[] = {-1, 0, (double)(ruler.size - 1), (double)ruler.size};
    double border = borders[hash & 3], direction = hash & 4 ? 1 : -1;
    switch (hash >> 3 & 7) {
    case 0:
    case 1:
        return element_at(ruler, border);
    case 2:
        return element_at(ruler, border + direction);
    case 3:
    case 4:
        return element_at(ruler, far_position(ruler, direction, hash));
    default:
        return neighbour(f, element_at(ruler, border), direction);
    }
}

typedef struct {
    double origin[TD_FILL_BATCH], scale[TD_FILL_BATCH], size[TD_FILL_BATCH];
} rulers;

TD_VECTORISED static void draw_usual(const rulers *r, double spacing, const uint64_t *hashes,
                                     double *restrict values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double origin = r->origin[i], scale = r->scale[i], step = element_step(scale, spacing);
        double pitch = spacing > 0 ? step * scale : 0;
        values[i] = (usual_position(origin, scale, r->size[i], pitch, hashes[i]) - origin) / scale;
    }
    for (int64_t i = 0; i < (spacing > 0 ? count : 0); i++) {
        values[i] = nearest_multiple(values[i], element_step(r->scale[i], spacing));
    }
}

void td_draw_coordinates(const td_fill_case *f, const td_recipe *recipe, const td_operand *operand,
                         int64_t *index, const uint64_t *hashes, double *values, int64_t count) {
    rulers r;
    assert(count > 0 && count <= TD_FILL_BATCH);
    for (int64_t i = 0; i < count; i++, td_next_index(operand, index)) {
        td_ruler ruler = f->shape->op->ruler(f->shape, index);
        r.origin[i] = ruler.origin;
        r.scale[i] = ruler.scale;
        r.size[i] = (double)ruler.size;
    }
    draw_usual(&r, recipe->spacing, hashes, values, count);
    for (int64_t i = 0; recipe->draw == TD_DRAW_BORDER && i < count; i++) {
        if (hashes[i] & 128) {
            values[i] = border_element(f, (td_ruler){r.origin[i], r.scale[i], (int64_t)r.size[i]},
                                       hashes[i]);
        }
    }
}

/* The points of the first sum, two elements each, meet every scale. */
double td_position_grid(const td_fill_case *f, double spacing) {
    const td_operand *operand = f->operands->at;
    while (operand->role != TD_TENSOR_COORDINATE) {
        operand++;
    }
    double grid = spacing;
    int64_t index[TD_MAX_RANK] = {0}, count = td_min(operand->count, 2 * f->terms);
    for (int64_t i = 0; i < count; i++, td_next_index(operand, index)) {
        double scale = f->shape->op->ruler(f->shape, index).scale;
        double pitch = scale * element_step(scale, spacing);
        while (grid > finest_step && nearest_multiple(pitch, grid) != pitch) {
            grid /= 2;
        }
    }
    return grid;
}
