/* The arguments of the micro-kernels for bilinear sampling, which deform_conv2d and
 * ms_deform_attn share.
 *
 * Both keep tables of corners, with a pointer to the first channel of each. A corner outside the
 * image points to zeros. A weight of zero would not do, because 0 x Inf is NaN. */
#ifndef TD_OPT_SIMD_BILINEAR_H
#define TD_OPT_SIMD_BILINEAR_H

#include <stdbool.h>
#include <stdint.h>

#include "opt/element.h"

/* A point's corners are the 2 x 2 pixels around it. Corner 2 i + j is i rows down and j columns
 * right of the first, and bit 2 i + j of a mask says that it is inside the image. */
enum { OPT_CORNERS = 4, OPT_MAX_CORNER_CHANNELS = 512 };

/* The pixel that stands for every corner outside the image. Its bits are zero in every float
 * type. */
extern const float opt_zero_corner[OPT_MAX_CORNER_CHANNELS];

static inline bool opt_is_zero_corner(const char *corner) {
    return corner == (const char *)opt_zero_corner;
}

/* Returns `address` if the corner's bit is set in `inside`, and the zero pixel otherwise. The
 * mask depends on the data, so a branch would be mispredicted. The address is an integer because
 * outside the image it need not be a valid pointer. */
static inline const char *opt_corner_or_zeros(uintptr_t address, uintptr_t inside, int corner) {
    const uintptr_t zeros = (uintptr_t)opt_zero_corner;
    const uintptr_t chosen = zeros + ((address - zeros) & -(inside >> corner & 1));
    return (const char *)chosen; // NOLINT(performance-no-int-to-ptr)
}

/* Fills in the four corners of a point, given the addresses of its two left pixels. */
static inline void opt_point_corners(uintptr_t top, uintptr_t bottom, uintptr_t column_step,
                                     uint32_t inside, const char *corners[OPT_CORNERS]) {
    corners[0] = opt_corner_or_zeros(top, inside, 0);
    corners[1] = opt_corner_or_zeros(top + column_step, inside, 1);
    corners[2] = opt_corner_or_zeros(bottom, inside, 2);
    corners[3] = opt_corner_or_zeros(bottom + column_step, inside, 3);
}

/* In deformable convolution, a point's cell is the position and the weights of its four corners.
 * Cells are stored as a structure of arrays: each field below is a plane with one word for each
 * point. */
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

/* The arguments of locate_cells. A point lies at origin + grid + offset. Every pair is in the
 * order (row, column). */
typedef struct {
    int64_t count;
    int64_t plane; /* words in each plane, at least `count` rounded up to whole vectors */
    float origin[2];
    uint32_t size[2];
    const opt_word *grid;    /* two planes */
    const opt_word *offsets; /* two planes, or pairs if `interleaved` */
    const opt_word *mask;    /* NULL if every point's mask is 1 */
    bool interleaved, logits;
    opt_word *cells;
} opt_locate_args;

/* The arguments of blend_cells, which computes bilinear samples of `channels` channels at the
 * points [column][offset group][tap]. */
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
} opt_blend_args;

/* The attention blend prefetches this many points ahead, so its table of corners must have this
 * many extra points at the end. */
enum { OPT_ATTN_LOOKAHEAD = 8 };

/* The arguments of attention.place. Each array has a word for each of `count` points, which is a
 * multiple of the vector length. An array with several planes has them `plane` words apart. */
typedef struct {
    int64_t count, plane;
    const float *locations; /* two words a point: x, y */
    const float *attn_weights;
    const opt_word *levels; /* planes: the height, width and first pixel of the point's level */
    /* Output, in three planes: the index of the top left pixel, that of the bottom left pixel,
     * and the mask of corners inside the level. */
    opt_word *corner_indices;
    float *weights; /* output, with a plane for each corner */
} opt_attn_points;

/* Rows of a tensor that will be needed soon. They are only prefetched, so may lie outside it. */
typedef struct {
    uintptr_t start;
    int64_t stride, bytes;
} opt_attn_stream;

enum { OPT_ATTN_STREAMS = 3 };

/* The arguments of attention.blend, which adds `count` weighted points to consecutive rows of
 * sums. Each row takes `per_row` points, and the first row already has `done` of them. */
typedef struct {
    opt_type type; /* of the corners */
    int64_t count, per_row, done;
    bool fresh;       /* a row starts from zero at its first point */
    int64_t channels; /* a multiple of `lanes` */
    const char *const *corners;
    const float *weights;
    int64_t plane;
    float *sums;
    /* One row of each stream is prefetched for each row of sums. */
    opt_attn_stream streams[OPT_ATTN_STREAMS];
} opt_attn_blend;

/* `rows` dense rows of `count` values, and one statistic for each row. */
typedef struct {
    float *values;
    int64_t rows, count;
    float *largest, *totals;
} opt_attn_rows;

typedef struct {
    void (*place)(const opt_attn_points *points);
    void (*blend)(const opt_attn_blend *blend);
    /* Sets largest = max(largest, values) for each row. */
    void (*find_largest)(const opt_attn_rows *logits);
    /* value = exp(value - largest), added to `totals`. The values are padded to whole vectors. */
    void (*exponentiate)(const opt_attn_rows *logits);
    /* value /= total, for a count that is a multiple of `lanes`. */
    void (*normalise)(const opt_attn_rows *sums);
} opt_attn_kernels;

#endif
