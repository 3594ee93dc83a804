/* Multi-scale deformable attention. For each query and head, y is a weighted sum of bilinear
 * samples of `value`, taken at some points on each level. The work is cut up as follows:
 *
 *     row     one query of one image
 *     slab    some channels of one head of `value`, over all pixels
 *     tile    some rows of one slab; the cores share out the tiles
 *     chunk   the points of each row that are in UB together: all, unless the tile has one row
 *     step    the points of a chunk whose four corner pixels are gathered together
 *
 * tilediff/pipe.h describes the local memories (UB, L1, L0A...) and the pipes (MTE2, V, M...). */
#ifndef TD_OPT_MS_DEFORM_ATTN_H
#define TD_OPT_MS_DEFORM_ATTN_H

#include "opt/integer.h"
#include "opt/tensor.h"
#include "opt/tuning.h"

enum { OPT_ATTN_MAX_LEVELS = 32, OPT_ATTN_MAX_POINTS = 512, OPT_ATTN_MAX_CHANNELS = 256 };

typedef struct {
    uint32_t height, width, first_pixel;
} opt_attn_level;

typedef struct {
    opt_type type;
    int64_t batch, queries, heads, head_dim, points;
    /* rows = batch x queries, row_points = levels x points, and `pixels` counts all levels of
     * one image. */
    int64_t rows, row_points, pixels;
    opt_attn_level levels[OPT_ATTN_MAX_LEVELS];
    bool softmax;

    int64_t slab_channels; /* a multiple of the lanes */
    int64_t tile_rows, chunk_points, step_points;
    /* The length of an array with one word for each point in UB, in whole vectors. */
    int64_t plane;
    int64_t staging_pixels; /* pixels that pass through UB at once while a slab is packed */
    int64_t slabs_per_head, tiles_per_slab;
    int cores;
    bool packed; /* a core first copies its slab to a dense workspace */
} opt_attn_plan;

/* The bytes of one core's workspace. */
int64_t opt_attn_slab_bytes(const opt_attn_plan *plan);

typedef struct {
    tdp_ptr origin;
    const int64_t *strides;
} opt_attn_tensor;

/* One call, as every core sees it. */
typedef struct {
    const opt_attn_plan *plan;
    const opt_tuning *tuning;
    opt_attn_tensor value, locations, weights;
    tdp_ptr y, workspace;
} opt_attn_job;

/* A slab's pixels in global memory. Strides count elements. */
typedef struct {
    tdp_ptr origin;
    int64_t image_stride, pixel_stride, channel_stride;
    int64_t channels; /* channels that may be read; a packed slab includes its padding */
} opt_attn_slab;

/* The state of one core: its buffers in UB, and its current slab, rows and chunk. */
typedef struct {
    tdp_core *core;
    const opt_attn_job *job;
    const opt_attn_plan *plan;
    const opt_simd *simd;

    tdp_ptr locations, attn_weights, levels, corner_indices, weights; /* as in opt_attn_points */
    /* For each row: the largest logit, the softmax's denominator, and the output channels. */
    tdp_ptr largest, totals, sums;
    /* Copies do not convert, so these hold the locations, the attention weights and the sums in the
     * tensors' type. If that is f32, they are the buffers above. */
    tdp_ptr loaded_locations, loaded_weights, rounded_sums;

    int64_t head;
    opt_range channels;
    int64_t width; /* the channels, in whole vectors */
    opt_attn_slab slab;
    opt_range rows, chunk;
} opt_attn_state;

/* The number of points in UB. They are stored row after row with no padding between rows, so one
 * vector may hold points of several queries and images. */
static inline int64_t opt_attn_point_count(const opt_attn_state *s) {
    return s->rows.count * s->chunk.count;
}

static inline int64_t opt_attn_padded_count(const opt_attn_state *s) {
    return opt_round_up(opt_attn_point_count(s), s->simd->lanes);
}

static inline tdp_ptr opt_attn_word(tdp_ptr buffer, int64_t index) {
    return tdp_offset(buffer, index * OPT_WORD_BYTES);
}

static inline tdp_ptr opt_attn_element(const opt_attn_state *s, tdp_ptr origin, int64_t index) {
    return tdp_offset(origin, index * opt_type_bytes(s->plan->type));
}

/* The region of `count` elements of the tensors' type. */
static inline tdp_region opt_attn_elements(const opt_attn_state *s, tdp_ptr start, int64_t count) {
    return tdp_bytes(start, (size_t)(count * opt_type_bytes(s->plan->type)));
}

/* The region of `points` in each of a buffer's `planes` arrays, which lie plan->plane words
 * apart. */
static inline tdp_region opt_attn_planes(const opt_attn_state *s, tdp_ptr buffer, int planes,
                                         opt_range points) {
    return tdp_rows(opt_attn_word(buffer, points.start), (size_t)points.count * OPT_WORD_BYTES,
                    (size_t)planes, s->plan->plane * OPT_WORD_BYTES);
}

/* MTE2: load the chunk's locations or attention weights. */
void opt_attn_load_locations(const opt_attn_state *s, tdp_site site);
void opt_attn_load_weights(const opt_attn_state *s, tdp_site site);

/* V: widen what those loaded to f32, and pad it with zeros to whole vectors. */
void opt_attn_widen_locations(const opt_attn_state *s, tdp_site site);
void opt_attn_widen_weights(const opt_attn_state *s, tdp_site site);

/* MTE2: loads pixels of one image of the slab, each padded with zeros to whole vectors. */
void opt_attn_load_pixels(const opt_attn_state *s, tdp_ptr target, int64_t image, opt_range pixels,
                          tdp_site site);

/* MTE3: stores the same pixels to their place in a packed slab. */
void opt_attn_store_pixels(const opt_attn_state *s, const opt_attn_slab *packed, tdp_ptr source,
                           int64_t image, opt_range pixels, tdp_site site);

/* V: rounds the tile's sums to a type of 16 bits. */
void opt_attn_round_sums(const opt_attn_state *s, tdp_site site);

/* MTE3: stores the tile's rounded sums to y. */
void opt_attn_store_sums(const opt_attn_state *s, tdp_site site);

/* V: writes the height, width and first pixel of each point's level, for a full tile of this
 * chunk. */
void opt_attn_fill_levels(const opt_attn_state *s, tdp_site site);

/* V: computes each point's corner indices, and its bilinear weights times its attention weight. */
void opt_attn_place(const opt_attn_state *s, tdp_site site);

/* V: the three passes of the softmax. The first finds each row's largest logit. The second
 * replaces each logit by exp(logit - largest) and adds it to the row's total. Both restart at a
 * row's first chunk. The third divides the finished sums by the total. */
void opt_attn_find_largest(const opt_attn_state *s, tdp_site site);
void opt_attn_exponentiate(const opt_attn_state *s, tdp_site site);
void opt_attn_normalise(const opt_attn_state *s, tdp_site site);

/* Pointers to the corners of a step's points: into its UB buffer or, if zero-copy, into the
 * slab. */
typedef struct {
    opt_range points;
    bool zero_copy;
    const char *corners[(OPT_ATTN_MAX_POINTS + OPT_ATTN_LOOKAHEAD) * OPT_CORNERS];
} opt_attn_step;

/* MTE2: gathers the corners of `points`. A corner outside its level is not read, and becomes
 * zeros. */
void opt_attn_gather(const opt_attn_state *s, opt_attn_step *step, tdp_ptr buffer, opt_range points,
                     tdp_site site);

/* V: adds the weighted corners to the sums. A row's sums start from zero at its first point. */
void opt_attn_accumulate(const opt_attn_state *s, const opt_attn_step *step, tdp_ptr buffer,
                         tdp_site site);

/* The program of one core, for tdp_run_phase. `job` is an opt_attn_job. */
void opt_attn_kernel(tdp_core *core, void *job);

#endif
