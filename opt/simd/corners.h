/* Tables of corners, as both samplers keep them: a pointer to the first channel of each. A corner
 * outside the image points to zeros, since a weight of zero would not hide an infinite pixel. */
#ifndef TD_OPT_SIMD_CORNERS_H
#define TD_OPT_SIMD_CORNERS_H

#include <stdbool.h>
#include <stdint.h>

/* A point's corners are the 2 x 2 pixels around it. Corner 2 i + j is i rows down and j columns
 * right of the first, and bit 2 i + j of a mask says that it is inside the image. */
enum { OPT_CORNERS = 4, OPT_MAX_CORNER_CHANNELS = 512 };

/* Zeros in every float type. */
extern const float opt_zero_corner[OPT_MAX_CORNER_CHANNELS];

static inline bool opt_is_zero_corner(const char *corner) {
    return corner == (const char *)opt_zero_corner;
}

/* The mask follows the data, so the choice is made without a branch. The address of a corner
 * outside may be anything, and so is an integer. */
static inline const char *opt_corner_or_zeros(uintptr_t address, uintptr_t inside, int corner) {
    const uintptr_t zeros = (uintptr_t)opt_zero_corner;
    const uintptr_t chosen = zeros + ((address - zeros) & -(inside >> corner & 1));
    return (const char *)chosen; // NOLINT(performance-no-int-to-ptr)
}

/* The corners whose two left pixels are at `top` and `bottom`. */
static inline void opt_point_corners(uintptr_t top, uintptr_t bottom, uintptr_t column_step,
                                     uint32_t inside, const char *corners[OPT_CORNERS]) {
    corners[0] = opt_corner_or_zeros(top, inside, 0);
    corners[1] = opt_corner_or_zeros(top + column_step, inside, 1);
    corners[2] = opt_corner_or_zeros(bottom, inside, 2);
    corners[3] = opt_corner_or_zeros(bottom + column_step, inside, 3);
}

#endif
