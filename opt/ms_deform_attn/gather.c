/* The instructions of ms_deform_attn that gather each point's four corner pixels and add them,
 * weighted, to the sums. */
#include "opt/ms_deform_attn/ms_deform_attn.h"

/* The most bytes to prefetch from one row of a tensor. */
enum { STREAM_BYTES = 256 };

_Static_assert((int)OPT_ATTN_MAX_CHANNELS <= (int)OPT_MAX_CORNER_CHANNELS, "a slab fits the zeros");

/* On `host`, pixels are read in place if their channels are contiguous and fill whole vectors. */
static bool is_zero_copy(const opt_attn_state *s) {
    return s->job->tuning->host && s->slab.channel_stride == 1 && s->slab.channels == s->width;
}

/* Computes the corner pointers of points that all sample the same image. */
static void point_into_image(const opt_attn_state *s, int64_t image, opt_range points,
                             const char **corners) {
    const int64_t bytes = opt_type_bytes(s->plan->type);
    const uintptr_t origin = (uintptr_t)s->slab.origin.data + image * s->slab.image_stride * bytes;
    const uintptr_t stride = s->slab.pixel_stride * bytes;
    const opt_word *tops = (const opt_word *)s->corner_indices.data + points.start;
    const opt_word *bottoms = tops + s->plan->plane;
    const opt_word *masks = bottoms + s->plan->plane;
    for (int64_t i = 0; i < points.count; i++, corners += OPT_CORNERS) {
        uintptr_t top = origin + (int32_t)tops[i] * stride;
        uintptr_t bottom = origin + (int32_t)bottoms[i] * stride;
        opt_point_corners(top, bottom, stride, masks[i], corners);
    }
}

/* Computes the corner pointers of a step, image by image. The extra entries at the end, which
 * are only prefetched, point to the zero pixel. */
static void point_into_slab(const opt_attn_state *s, opt_attn_step *step) {
    const int64_t queries = s->plan->queries;
    const int64_t end = opt_range_end(step->points);
    const char **corners = step->corners;
    for (int64_t i = step->points.start; i < end;) {
        int64_t image = (s->rows.start + i / s->chunk.count) / queries;
        int64_t image_end = ((image + 1) * queries - s->rows.start) * s->chunk.count;
        opt_range points = opt_tile_at(i, image_end - i, end);
        point_into_image(s, image, points, corners);
        corners += points.count * OPT_CORNERS;
        i += points.count;
    }
    for (int i = 0; i < OPT_ATTN_LOOKAHEAD * OPT_CORNERS; i++) {
        corners[i] = (const char *)opt_zero_corner;
    }
}

static opt_move corner_move(const opt_attn_state *s) {
    return (opt_move){s->plan->type, 1, s->slab.channels, 0, s->slab.channel_stride, s->width};
}

static void declare_slab_reads(const opt_attn_state *s, const opt_attn_step *step) {
    const opt_move move = corner_move(s);
    tdp_region pixel = opt_move_region(s->slab.origin, &move);
    const int64_t count = tdp_failed(s->core) ? 0 : step->points.count * OPT_CORNERS;
    for (int64_t i = 0; i < count; i++) {
        if (!opt_is_zero_corner(step->corners[i])) {
            pixel.start.data = (void *)step->corners[i];
            tdp_reads(s->core, pixel);
        }
    }
}

static tdp_region buffer_region(const opt_attn_state *s, tdp_ptr buffer, opt_range points) {
    return opt_attn_elements(s, buffer, points.count * OPT_CORNERS * s->width);
}

/* Copies each corner to the buffer, padded with zeros to whole vectors, and points to the copy. */
static void copy_corners(const opt_attn_state *s, opt_attn_step *step, tdp_ptr buffer) {
    const opt_move move = corner_move(s);
    memset(buffer.data, 0, buffer_region(s, buffer, step->points).bytes);
    for (int64_t i = 0; i < step->points.count * OPT_CORNERS; i++) {
        char *copy = opt_attn_element(s, buffer, i * s->width).data;
        if (!opt_is_zero_corner(step->corners[i])) {
            opt_copy_to_buffer(s->simd, copy, step->corners[i], &move);
        }
        step->corners[i] = copy;
    }
}

void opt_attn_gather(const opt_attn_state *s, opt_attn_step *step, tdp_ptr buffer, opt_range points,
                     tdp_site site) {
    step->points = points;
    step->zero_copy = is_zero_copy(s);
    point_into_slab(s, step);
    if (tdp_declare(s->core, TDP_MTE2, "gather", site)) {
        tdp_reads_indices(s->core, opt_attn_planes(s, s->corner_indices, 3, points));
        declare_slab_reads(s, step);
        tdp_writes(s->core, buffer_region(s, buffer, points));
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    if (!step->zero_copy) {
        copy_corners(s, step, buffer);
    }
}

/* Describes the current head's rows of a tensor from `row` on, for prefetching. `strides` are
 * those of images, queries and heads, and a row has `count` elements. */
static opt_attn_stream stream_from(const opt_attn_state *s, tdp_ptr origin, const int64_t *strides,
                                   int64_t row, int64_t count) {
    int64_t bytes = opt_type_bytes(s->plan->type);
    int64_t first = row / s->plan->queries * strides[0] + row % s->plan->queries * strides[1] +
                    s->head * strides[2];
    return (opt_attn_stream){(uintptr_t)origin.data + first * bytes, strides[1] * bytes,
                             opt_min(count * bytes, STREAM_BYTES)};
}

/* One head's rows lie too far apart for the hardware prefetcher. So the blend prefetches the
 * next tile's locations and weights, and this tile's part of y. */
static void set_streams(const opt_attn_state *s, int64_t row, opt_attn_stream *streams) {
    const opt_attn_plan *plan = s->plan;
    const opt_attn_job *job = s->job;
    int64_t next = opt_min(row + plan->tile_rows, plan->rows - 1);
    int64_t channels = plan->heads * plan->head_dim;
    const int64_t y_strides[] = {plan->queries * channels, channels, plan->head_dim};
    streams[0] =
        stream_from(s, job->locations.origin, job->locations.strides, next, 2 * plan->row_points);
    streams[1] = stream_from(s, job->weights.origin, job->weights.strides, next, plan->row_points);
    streams[2] = stream_from(s, opt_attn_element(s, job->y, s->channels.start), y_strides, row,
                             s->channels.count);
}

void opt_attn_accumulate(const opt_attn_state *s, const opt_attn_step *step, tdp_ptr buffer,
                         tdp_site site) {
    opt_range points = step->points;
    int64_t first_row = points.start / s->chunk.count;
    tdp_ptr sums = opt_attn_word(s->sums, first_row * s->width);
    opt_attn_blend blend = {.type = s->plan->type,
                            .count = points.count,
                            .per_row = s->chunk.count,
                            .done = points.start % s->chunk.count,
                            .fresh = s->chunk.start == 0,
                            .channels = s->width,
                            .corners = step->corners,
                            .weights = opt_attn_word(s->weights, points.start).data,
                            .plane = s->plan->plane,
                            .sums = sums.data};
    if (tdp_declare(s->core, TDP_V, "accumulate", site)) {
        int64_t rows = opt_ceil_div(blend.done + points.count, s->chunk.count);
        tdp_reads(s->core, buffer_region(s, buffer, points));
        if (step->zero_copy) {
            declare_slab_reads(s, step);
        }
        tdp_reads(s->core, opt_attn_planes(s, s->weights, OPT_CORNERS, points));
        if (!blend.fresh || blend.done > 0) {
            tdp_reads(s->core, opt_words(sums, s->width));
        }
        tdp_writes(s->core, opt_words(sums, rows * s->width));
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    if (step->zero_copy) {
        set_streams(s, s->rows.start + first_row, blend.streams);
    }
    s->simd->attention.blend(&blend);
}
