/* The instructions of ms_deform_attn that copy between tensors and UB, and those that convert
 * between the tensors' type and f32. On `host`, a conversion uses the tensor in place, and the copy
 * next to it is only declared. */
#include "opt/ms_deform_attn/ms_deform_attn.h"

enum { IMAGE, QUERY, HEAD, LEVEL, POINT, COORDINATE };

/* The first `count` elements of each row that `move` has in UB. */
static tdp_region buffer_region(tdp_ptr buffer, const opt_move *move, int64_t count) {
    const int64_t bytes = opt_type_bytes(move->type);
    return tdp_rows(buffer, (size_t)(count * bytes), (size_t)move->rows,
                    move->buffer_row_stride * bytes);
}

/* Declares a copy to UB that writes `count` elements of each row. Returns whether it may run. */
static bool admit_load(const opt_attn_state *s, const char *name, tdp_ptr target, tdp_ptr source,
                       const opt_move *move, int64_t count, tdp_site site) {
    if (!tdp_declare(s->core, TDP_MTE2, name, site)) {
        return true;
    }
    tdp_reads(s->core, opt_move_region(source, move));
    tdp_writes(s->core, buffer_region(target, move, count));
    return tdp_admit(s->core);
}

static bool admit_store(const opt_attn_state *s, const char *name, tdp_ptr target, tdp_ptr source,
                        const opt_move *move, tdp_site site) {
    if (!tdp_declare(s->core, TDP_MTE3, name, site)) {
        return true;
    }
    tdp_reads(s->core, buffer_region(source, move, move->count));
    tdp_writes(s->core, opt_move_region(target, move));
    return tdp_admit(s->core);
}

/* ---- Locations and attention weights ---- */

/* The tensor `locations` (two elements for each point) or `weights` (one), and its buffers. */
typedef struct {
    const char *load_name;
    const opt_attn_tensor *tensor;
    int64_t per_point;
    tdp_ptr loaded, widened;
    tdp_site site;
} point_load;

/* What to do with one strided move of points. Its first element is number `index` in UB. */
typedef void move_visitor(const opt_attn_state *s, const point_load *what, int64_t index,
                          tdp_ptr source, const opt_move *move);

/* Visits the chunk's points for some rows of one image. One strided copy needs evenly spaced
 * elements, so it takes the whole chunk if it can, otherwise one level, and otherwise one level
 * of one row. */
static void visit_image_rows(const opt_attn_state *s, const point_load *what, opt_range rows,
                             move_visitor *visit) {
    const opt_attn_plan *plan = s->plan;
    const int64_t *strides = what->tensor->strides;
    int64_t per_point = what->per_point;
    int64_t stride = strides[per_point == 1 ? POINT : COORDINATE];
    bool even_level = strides[POINT] == per_point * stride;
    bool even_chunk = even_level && strides[LEVEL] == plan->points * strides[POINT];
    int64_t row_length = s->chunk.count * per_point;
    int64_t first = rows.start / plan->queries * strides[IMAGE] +
                    rows.start % plan->queries * strides[QUERY] + s->head * strides[HEAD];

    for (int64_t done = 0, count = 0; done < s->chunk.count; done += count) {
        int64_t level = (s->chunk.start + done) / plan->points;
        int64_t point = (s->chunk.start + done) % plan->points;
        count = even_chunk ? s->chunk.count : opt_min(plan->points - point, s->chunk.count - done);
        int64_t from = first + level * strides[LEVEL] + point * strides[POINT];
        int64_t to = (rows.start - s->rows.start) * row_length + done * per_point;
        opt_move move = {plan->type,     rows.count, count * per_point,
                         strides[QUERY], stride,     row_length};
        if (!even_level) {
            move = (opt_move){plan->type, count, per_point, strides[POINT], stride, per_point};
        }
        for (int64_t row = 0; row < (even_level ? 1 : rows.count); row++) {
            visit(s, what, to + row * row_length,
                  opt_attn_element(s, what->tensor->origin, from + row * strides[QUERY]), &move);
        }
    }
}

static void visit_moves(const opt_attn_state *s, const point_load *what, move_visitor *visit) {
    int64_t queries = s->plan->queries;
    int64_t end = opt_range_end(s->rows);
    for (int64_t row = s->rows.start; row < end;) {
        opt_range rows = opt_tile_at(row, queries - row % queries, end);
        visit_image_rows(s, what, rows, visit);
        row += rows.count;
    }
}

static void load_move(const opt_attn_state *s, const point_load *what, int64_t index,
                      tdp_ptr source, const opt_move *move) {
    tdp_ptr target = opt_attn_element(s, what->loaded, index);
    if (admit_load(s, what->load_name, target, source, move, move->count, what->site) &&
        !s->job->tuning->host) {
        opt_copy_to_buffer(s->simd, target.data, source.data, move);
    }
}

static void declare_move(const opt_attn_state *s, const point_load *what, int64_t index,
                         tdp_ptr source, const opt_move *move) {
    (void)what;
    (void)index;
    tdp_reads(s->core, opt_move_region(source, move));
}

static void widen_move(const opt_attn_state *s, const point_load *what, int64_t index,
                       tdp_ptr source, const opt_move *move) {
    s->simd->widen(opt_attn_word(what->widened, index).data, source.data, move);
}

static void widen_points(const opt_attn_state *s, point_load what) {
    const bool in_place = s->job->tuning->host;
    const int64_t used = opt_attn_point_count(s) * what.per_point;
    const int64_t padded = opt_attn_padded_count(s) * what.per_point;
    if (tdp_declare(s->core, TDP_V, "widen and pad", what.site)) {
        tdp_reads(s->core, opt_attn_elements(s, what.loaded, used));
        if (in_place) {
            visit_moves(s, &what, declare_move);
        }
        if (!opt_admit_write(s->core, opt_words(what.widened, padded))) {
            return;
        }
    }
    if (in_place) {
        visit_moves(s, &what, widen_move);
    } else if (s->plan->type != OPT_F32) {
        widen_move(s, &what, 0, what.loaded, &(opt_move){s->plan->type, 1, used, used, 1, used});
    }
    memset(opt_attn_word(what.widened, used).data, 0, opt_word_bytes(padded - used));
}

static point_load locations_of(const opt_attn_state *s, tdp_site site) {
    return (point_load){"load locations",    &s->job->locations, 2,
                        s->loaded_locations, s->locations,       site};
}

static point_load weights_of(const opt_attn_state *s, tdp_site site) {
    return (point_load){"load weights",    &s->job->weights, 1,
                        s->loaded_weights, s->attn_weights,  site};
}

static void load_points(const opt_attn_state *s, point_load what) {
    if (s->core->checked || !s->job->tuning->host) {
        visit_moves(s, &what, load_move);
    }
}

void opt_attn_load_locations(const opt_attn_state *s, tdp_site site) {
    load_points(s, locations_of(s, site));
}

void opt_attn_load_weights(const opt_attn_state *s, tdp_site site) {
    load_points(s, weights_of(s, site));
}

void opt_attn_widen_locations(const opt_attn_state *s, tdp_site site) {
    widen_points(s, locations_of(s, site));
}

void opt_attn_widen_weights(const opt_attn_state *s, tdp_site site) {
    widen_points(s, weights_of(s, site));
}

/* ---- Packing a slab ---- */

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
    tdp_ptr source = pixel_at(s, &s->slab, image, pixels.start);
    if (!admit_load(s, "load pixels", target, source, &move, s->width, site)) {
        return;
    }
    if (s->width > move.count) {
        memset(target.data, 0, opt_attn_elements(s, target, pixels.count * s->width).bytes);
    }
    opt_copy_to_buffer(s->simd, target.data, source.data, &move);
}

void opt_attn_store_pixels(const opt_attn_state *s, const opt_attn_slab *packed, tdp_ptr source,
                           int64_t image, opt_range pixels, tdp_site site) {
    opt_move move = pixel_move(s, packed, pixels.count);
    tdp_ptr target = pixel_at(s, packed, image, pixels.start);
    if (admit_store(s, "store pixels", target, source, &move, site)) {
        opt_copy_to_tensor(s->simd, target.data, source.data, &move);
    }
}

/* ---- The sums ---- */

static opt_move sums_move(const opt_attn_state *s) {
    const opt_attn_plan *plan = s->plan;
    return (opt_move){plan->type, s->rows.count, s->channels.count, plan->heads * plan->head_dim,
                      1,          s->width};
}

static tdp_ptr place_in_y(const opt_attn_state *s) {
    const opt_attn_plan *plan = s->plan;
    int64_t first = (s->rows.start * plan->heads + s->head) * plan->head_dim + s->channels.start;
    return opt_attn_element(s, s->job->y, first);
}

void opt_attn_round_sums(const opt_attn_state *s, tdp_site site) {
    const bool in_place = s->job->tuning->host;
    const int64_t count = s->rows.count * s->width;
    const opt_move move =
        in_place ? sums_move(s) : (opt_move){s->plan->type, 1, count, count, 1, count};
    const tdp_ptr target = in_place ? place_in_y(s) : s->rounded_sums;
    if (tdp_declare(s->core, TDP_V, "round sums", site)) {
        tdp_reads(s->core, opt_words(s->sums, count));
        if (in_place) {
            tdp_writes(s->core, opt_move_region(target, &move));
        }
        if (!opt_admit_write(s->core, opt_attn_elements(s, s->rounded_sums, count))) {
            return;
        }
    }
    s->simd->narrow(target.data, s->sums.data, &move);
}

void opt_attn_store_sums(const opt_attn_state *s, tdp_site site) {
    const bool is_in_y = s->job->tuning->host && s->plan->type != OPT_F32;
    const opt_move move = sums_move(s);
    const tdp_ptr target = place_in_y(s);
    if (admit_store(s, "store sums", target, s->rounded_sums, &move, site) && !is_in_y) {
        opt_copy_to_tensor(s->simd, target.data, s->rounded_sums.data, &move);
    }
}
