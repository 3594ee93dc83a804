/* The different ways to compute a coordinate, a bilinear sample, a sigmoid and a softmax. */
#include <math.h>

#include "tests/legal/legal.h"

/* grid_sample's step from -1..1 to pixels, without aligned corners. */
static float unnormalised(const legal_variant *variant, float grid, float size) {
    return legal_multiply_add(variant, grid + 1, size, -1) / 2;
}

float legal_shifted(const legal_variant *variant, int64_t origin, int64_t tap, float offset,
                    int64_t size) {
    if (variant->coordinates == REGROUPED) {
        return (float)origin + ((float)tap + offset);
    }
    float at = (float)(origin + tap) + offset;
    if (variant->coordinates == NORMALISED) {
        return unnormalised(variant, (2 * at + 1) / (float)size - 1, (float)size);
    }
    return at;
}

float legal_scaled(const legal_variant *variant, float location, int64_t size) {
    if (variant->coordinates == DIRECT) {
        return legal_multiply_add(variant, location, (float)size, -0.5F);
    }
    if (variant->coordinates == REGROUPED) {
        return legal_multiply_add(variant, 2 * location - 1, (float)size / 2,
                                  (float)(size - 1) / 2);
    }
    return unnormalised(variant, 2 * location - 1, (float)size);
}

legal_cell legal_cell_at(const legal_image *image, float row, float column) {
    legal_cell cell = {{0}, 0, 0};
    if (!(row > -1 && row < (float)image->height && column > -1 && column < (float)image->width)) {
        return cell;
    }
    float top = floorf(row), left = floorf(column);
    cell.down = row - top;
    cell.across = column - left;
    for (int corner = 0; corner < 4; corner++) {
        int64_t r = (int64_t)top + corner / 2, c = (int64_t)left + corner % 2;
        if (r >= 0 && r < image->height && c >= 0 && c < image->width) {
            cell.pixel[corner] = (float)image->pixels[(r * image->width + c) * image->step];
        }
    }
    return cell;
}

float legal_corner_weight(const legal_cell *cell, int corner) {
    return (corner / 2 ? cell->down : 1 - cell->down) *
           (corner % 2 ? cell->across : 1 - cell->across);
}

static float lerp(const legal_variant *variant, float from, float to, float share) {
    return variant->interpolation == NESTED
               ? legal_multiply_add(variant, share, to - from, from)
               : legal_multiply_add(variant, share, to, (1 - share) * from);
}

float legal_interpolate(const legal_variant *variant, const legal_cell *cell) {
    const float *pixel = cell->pixel;
    if (variant->interpolation == NESTED || variant->interpolation == SEPARABLE) {
        return lerp(variant, lerp(variant, pixel[0], pixel[1], cell->across),
                    lerp(variant, pixel[2], pixel[3], cell->across), cell->down);
    }
    float sum = 0;
    for (int corner = 0; corner < 4; corner++) {
        sum = legal_multiply_add(variant, legal_corner_weight(cell, corner), pixel[corner], sum);
    }
    return sum;
}

static float exponential(const legal_variant *variant, float power) {
    return variant->base_two ? exp2f(power * (float)M_LOG2E) : expf(power);
}

float legal_sigmoid(const legal_variant *variant, float logit) {
    if (variant->sigmoid == BY_TANH) {
        return legal_multiply_add(variant, 0.5F, tanhf(logit / 2), 0.5F);
    }
    if (variant->sigmoid == BY_SIGN && logit < 0) {
        float small = exponential(variant, logit);
        return small / (1 + small);
    }
    return 1 / (1 + exponential(variant, -logit));
}

float legal_softmax(const legal_variant *variant, float *gains, int64_t count) {
    float largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = fmaxf(largest, gains[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        gains[i] = variant->scale == IN_EXPONENT
                       ? exp2f(legal_multiply_add(variant, gains[i], (float)M_LOG2E,
                                                  -largest * (float)M_LOG2E))
                       : exponential(variant, gains[i] - largest);
        total += gains[i];
    }
    if (variant->softmax == DIVIDED_LAST) {
        return total;
    }
    for (int64_t i = 0; i < count; i++) {
        gains[i] = variant->softmax == RECIPROCAL ? gains[i] * (1 / total) : gains[i] / total;
    }
    return 1;
}
