/* Bilinear sampling for the zoo's deform_conv2d and ms_deform_attn, with its faults. */
#include <math.h>

#include "zoo.h"

static int64_t clamp(int64_t index, int64_t extent) {
    return index < 0 ? 0 : zoo_min(index, extent - 1);
}

static float pixel(const zoo *z, const zoo_image *image, int64_t row, int64_t column) {
    if (HAS(attn_right_border)) {
        column = zoo_min(column, image->width - 1);
    }
    if (row < 0 || row >= image->height || column < 0 || column >= image->width) {
        return 0;
    }
    int64_t index = row * image->width + column;
    if (HAS(attn_pixel_index_16)) {
        index = (int16_t)index;
    }
    return (float)zoo_at(image->array, image->start + index * image->step);
}

/* A fault: the integer part is kept in 16 bits. As with x86's cvttps2dq, a value that does not
 * fit 32 bits first becomes INT32_MIN. */
static float wrap_to_16_bits(float coordinate) {
    float whole = floorf(coordinate);
    int32_t index = fabsf(whole) < 0x1p31f ? (int32_t)whole : INT32_MIN;
    return (float)(int16_t)index + (coordinate - whole);
}

bool zoo_touches(const zoo_image *image, float row, float column) {
    return row > -1 && row < (double)image->height && column > -1 && column < (double)image->width;
}

float zoo_sample(const zoo *z, const zoo_image *image, float row, float column) {
    if (HAS(attn_coordinate_wraps)) {
        column = wrap_to_16_bits(column);
    }
    if (HAS(deform_top_border) && row < 0) {
        return 0;
    }
    if (!zoo_touches(image, row, column)) {
        if (HAS(deform_outside_times_zero) && fabsf(row) < 0x1p31f && fabsf(column) < 0x1p31f) {
            return 0 * pixel(z, image, clamp((int64_t)row, image->height),
                             clamp((int64_t)column, image->width));
        }
        return 0;
    }
    float top = floorf(row), left = HAS(deform_cast_for_floor) ? truncf(column) : floorf(column);
    float down = row - top, right = column - left;
    int64_t r = (int64_t)top, c = (int64_t)left;
    return (1 - down) * (1 - right) * pixel(z, image, r, c) +
           (1 - down) * right * pixel(z, image, r, c + 1) +
           down * (1 - right) * pixel(z, image, r + 1, c) +
           down * right * pixel(z, image, r + 1, c + 1);
}
