/* The instructions of ms_deform_attn that copy between tensors and UB, which holds f32. */
#include "opt/ms_deform_attn/ms_deform_attn.h"

enum { IMAGE, QUERY, HEAD, LEVEL, POINT, COORDINATE };

static tdp_region buffer_region(tdp_ptr buffer, const opt_move *move, int64_t words) {
    return tdp_rows(buffer, (size_t)words * OPT_WORD_BYTES, (size_t)move->rows,
                    move->buffer_row_stride * OPT_WORD_BYTES);
}

/* Copies to UB, and pads each row with zeros to `words` words. */
static void load(const opt_attn_state *s, const char *name, tdp_ptr target, tdp_ptr source,
                 const opt_move *move, int64_t words, tdp_site site) {
    if (tdp_declare(s->core, TDP_MTE2, name, site)) {
        tdp_reads(s->core, opt_move_region(source, move));
        tdp_writes(s->core, buffer_region(target, move, words));
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    s->simd->widen(target.data, source.data, move);
    for (int64_t row = 0; words > move->count && row < move->rows; row++) {
        memset(opt_attn_word(target, row * move->buffer_row_stride + move->count).data, 0,
               (size_t)(words - move->count) * OPT_WORD_BYTES);
    }
}

static void store(const opt_attn_state *s, const char *name, tdp_ptr target, tdp_ptr source,
                  const opt_move *move, tdp_site site) {
    if (tdp_declare(s->core, TDP_MTE3, name, site)) {
        tdp_reads(s->core, buffer_region(source, move, move->count));
        tdp_writes(s->core, opt_move_region(target, move));
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    s->simd->narrow(target.data, source.data, move);
}

/* A load of the tensor `locations` (two words for each point) or `weights` (one) into UB. */
typedef struct {
    const char *name;
    const opt_attn_tensor *tensor;
    int64_t words;
    tdp_ptr target;
    tdp_site site;
} point_load;

/* Loads the chunk's points for some rows of one image. One strided copy needs evenly spaced
 * elements, so it takes the whole chunk if it can, otherwise one level, and otherwise one level
 * of one row. */
static void load_image_rows(const opt_attn_state *s, const point_load *what, opt_range rows) {
    const opt_attn_plan *plan = s->plan;
    const int64_t *strides = what->tensor->strides;
    int64_t words = what->words;
    int64_t word_stride = strides[words == 1 ? POINT : COORDINATE];
    bool even_level = strides[POINT] == words * word_stride;
    bool even_chunk = even_level && strides[LEVEL] == plan->points * strides[POINT];
    int64_t row_words = s->chunk.count * words;
    int64_t first = rows.start / plan->queries * strides[IMAGE] +
                    rows.start % plan->queries * strides[QUERY] + s->head * strides[HEAD];

    for (int64_t done = 0, count = 0; done < s->chunk.count; done += count) {
        int64_t level = (s->chunk.start + done) / plan->points;
        int64_t point = (s->chunk.start + done) % plan->points;
        count = even_chunk ? s->chunk.count : opt_min(plan->points - point, s->chunk.count - done);
        int64_t from = first + level * strides[LEVEL] + point * strides[POINT];
        int64_t to = (rows.start - s->rows.start) * row_words + done * words;
        opt_move move = {plan->type,     rows.count,  count * words,
                         strides[QUERY], word_stride, row_words};
        if (!even_level) {
            move = (opt_move){plan->type, count, words, strides[POINT], word_stride, words};
        }
        for (int64_t row = 0; row < (even_level ? 1 : rows.count); row++) {
            load(s, what->name, opt_attn_word(what->target, to + row * row_words),
                 opt_attn_element(s, what->tensor->origin, from + row * strides[QUERY]), &move,
                 move.count, what->site);
        }
    }
}

static void pad_points(const opt_attn_state *s, const point_load *what) {
    int64_t used = opt_attn_point_count(s) * what->words;
    tdp_region padding =
        opt_words(opt_attn_word(what->target, used), opt_attn_padded_count(s) * what->words - used);
    if (!padding.bytes) {
        return;
    }
    if (tdp_declare(s->core, TDP_MTE2, "pad to vectors", what->site)) {
        tdp_writes(s->core, padding);
        if (!tdp_admit(s->core)) {
            return;
        }
    }
    memset(padding.start.data, 0, padding.bytes);
}

static void load_points(const opt_attn_state *s, const point_load *what) {
    int64_t queries = s->plan->queries;
    int64_t end = opt_range_end(s->rows);
    for (int64_t row = s->rows.start; row < end;) {
        opt_range rows = opt_tile_at(row, queries - row % queries, end);
        load_image_rows(s, what, rows);
        row += rows.count;
    }
    pad_points(s, what);
}

void opt_attn_load_locations(const opt_attn_state *s, tdp_site site) {
    load_points(s, &(point_load){"load locations", &s->job->locations, 2, s->locations, site});
}

void opt_attn_load_weights(const opt_attn_state *s, tdp_site site) {
    load_points(s, &(point_load){"load weights", &s->job->weights, 1, s->attn_weights, site});
}

static opt_move pixel_move(const opt_attn_state *s, const opt_attn_slab *slab, int64_t pixels) {
    return (opt_move){s->plan->type,        pixels,  slab->channels, slab->pixel_stride,
                      slab->channel_stride, s->width};
}

static tdp_ptr pixel_at(const opt_attn_state *s, const opt_attn_slab *slab, int64_t image,
                        int64_t pixel) {
    return opt_attn_element(s, slab->origin,
                            image * slab->image_stride + pixel * slab->pixel_stride);
}

void opt_attn_load_pixels(const opt_attn_state *s, tdp_ptr target, int64_t image, opt_range pixels,
                          tdp_site site) {
    opt_move move = pixel_move(s, &s->slab, pixels.count);
    load(s, "load pixels", target, pixel_at(s, &s->slab, image, pixels.start), &move, s->width,
         site);
}

void opt_attn_store_pixels(const opt_attn_state *s, const opt_attn_slab *packed, tdp_ptr source,
                           int64_t image, opt_range pixels, tdp_site site) {
    opt_move move = pixel_move(s, packed, pixels.count);
    store(s, "store pixels", pixel_at(s, packed, image, pixels.start), source, &move, site);
}

void opt_attn_store_sums(const opt_attn_state *s, tdp_site site) {
    const opt_attn_plan *plan = s->plan;
    int64_t row_stride = plan->heads * plan->head_dim;
    int64_t first = s->rows.start * row_stride + s->head * plan->head_dim + s->channels.start;
    opt_move move = {plan->type, s->rows.count, s->channels.count, row_stride, 1, s->width};
    store(s, "store sums", opt_attn_element(s, s->job->y, first), s->sums, &move, site);
}
