/* The arguments of the micro-kernels of deformable convolution. */
#ifndef TD_OPT_SIMD_DEFORM_H
#define TD_OPT_SIMD_DEFORM_H

#include <stdbool.h>

#include "opt/element.h"
#include "opt/simd/corners.h"

/* A point's cell is its four corners. Cells are stored as planes of one word for each point. */
enum {
    OPT_CELL_ROW, /* of corner 0, signed; 0 if neither row is in the image */
    OPT_CELL_COLUMN,
    OPT_CELL_INSIDE,  /* a bit for each corner that is in the image */
    OPT_CELL_WEIGHTS, /* a plane for each corner, with the mask multiplied in */
    OPT_CELL_PLANES = OPT_CELL_WEIGHTS + OPT_CORNERS
};

/* A cell's corners in an image at `origin`, whose steps count bytes. */
static inline void opt_cell_corners(const opt_word *cell, int64_t plane, const char *origin,
                                    int64_t row_step, int64_t column_step,
                                    const char *corners[OPT_CORNERS]) {
    const uint32_t inside = cell[OPT_CELL_INSIDE * plane];
    const uintptr_t top =
        (uintptr_t)origin + (uintptr_t)((int32_t)cell[OPT_CELL_ROW * plane] * row_step +
                                        (int32_t)cell[OPT_CELL_COLUMN * plane] * column_step);
    opt_point_corners(top, top + (uintptr_t)row_step, (uintptr_t)column_step, inside, corners);
}

/* Point = origin + grid + offset. Pairs run (row, column). */
typedef struct {
    int64_t count;
    int64_t plane; /* words in each plane, at least `count` rounded up to whole vectors */
    float origin[2];
    uint32_t size[2];
    const opt_word *grid;    /* two planes */
    const opt_word *offsets; /* two planes, or pairs if `interleaved` */
    const opt_word *mask;    /* NULL for 1 */
    bool interleaved, logits;
    opt_word *cells;
} opt_locating;

/* Bilinear samples of `channels` channels, at points [column][offset group][tap]. */
typedef struct {
    int64_t columns, groups, taps, channels;
    const opt_word *cells;
    int64_t plane, pitch; /* words between the cells' planes, and between their columns */

    /* Either the corners are gathered, as f32 [point][corner][channel] with zeros outside... */
    const opt_word *corners;
    /* ...or they are read from an image whose channels are side by side. Steps count bytes. */
    const char *image;
    opt_type type;
    int64_t row_step, column_step, group_step;

    opt_word *out;
    int64_t out_column, out_group, out_tap; /* words */
} opt_blending;

#endif
