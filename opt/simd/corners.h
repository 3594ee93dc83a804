/* Tables of corners, as both samplers keep them: a pointer to the first channel of each. A corner
 * outside the image points to zeros, since a weight of zero would not hide an infinite pixel. */
#ifndef TD_OPT_SIMD_CORNERS_H
#define TD_OPT_SIMD_CORNERS_H

#include <stdbool.h>
#include <stdint.h>

enum { OPT_MAX_CORNER_CHANNELS = 512 };

/* Zeros in every float type. */
extern const float opt_zero_corner[OPT_MAX_CORNER_CHANNELS];

static inline bool opt_is_zero_corner(const char *corner) {
    return corner == (const char *)opt_zero_corner;
}

/* Corner c is inside if bit c is set. That follows the data, so the choice is made without a
 * branch. The address of a corner outside may be anything, and so is an integer. */
static inline const char *opt_corner_or_zeros(uintptr_t address, uintptr_t inside, int corner) {
    const uintptr_t zeros = (uintptr_t)opt_zero_corner;
    const uintptr_t chosen = zeros + ((address - zeros) & -(inside >> corner & 1));
    return (const char *)chosen; // NOLINT(performance-no-int-to-ptr)
}

#endif
