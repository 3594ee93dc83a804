#include "opt/conv/im2col.h"

#include <assert.h>

static bool within(const opt_box *box, int axis, int64_t at) {
    return at >= box->start[axis] && at < box->start[axis] + box->count[axis];
}

static void find_rows(const opt_patch *patch, const opt_box *live, opt_range m,
                      const opt_word **rows) {
    const int64_t *origin = patch->outputs.start;
    const int64_t step = patch->out_step[OPT_INNER];
    int64_t at[OPT_AXES];
    opt_unravel(patch->outputs.count, m.start, at);
    for (int64_t done = 0; done < m.count; opt_next_line(patch->outputs.count, at)) {
        const opt_word *first = patch->data + opt_dot(at, patch->out_step);
        int64_t count = opt_min(m.count - done, patch->outputs.count[OPT_INNER] - at[OPT_INNER]);
        bool line = within(live, 1, origin[1] + at[1]) && within(live, 2, origin[2] + at[2]);
        int64_t from = live->start[OPT_INNER] - origin[OPT_INNER] - at[OPT_INNER];
        int64_t to = line ? opt_clamp(from + live->count[OPT_INNER], 0, count) : 0;
        int64_t i = 0;
        for (; i < opt_min(from, to); i++) {
            rows[done + i] = NULL;
        }
        for (; i < to; i++) {
            rows[done + i] = first + i * step;
        }
        for (; i < count; i++) {
            rows[done + i] = NULL;
        }
        done += count;
    }
}

/* One segment for each tap; those that abut, as the taps of one kernel row often do, are joined. */
static int64_t find_segments(const opt_patch *patch, opt_range k, opt_segment *segments) {
    int64_t count = 0;
    int64_t at[OPT_AXES];
    opt_unravel(patch->k.count, k.start, at);
    for (int64_t done = 0; done < k.count; opt_next_line(patch->k.count, at)) {
        opt_segment next = {opt_dot(at, patch->k_step),
                            opt_min(k.count - done, patch->k.count[OPT_INNER] - at[OPT_INNER])};
        if (count > 0 && segments[count - 1].offset + segments[count - 1].length == next.offset) {
            segments[count - 1].length += next.length;
        } else {
            segments[count++] = next;
        }
        done += next.length;
    }
    return count;
}

/* Copies one row, pads it to `depth` words, and points to the copy. */
static void gather_row(opt_a_tile *tile, int64_t row, int64_t depth) {
    opt_word *start = (opt_word *)tile->region.start.data + row * depth;
    opt_word *to = start;
    for (int64_t i = 0; i < tile->segment_count; i++) {
        opt_segment segment = tile->segments[i];
        memcpy(to, tile->rows[row] + segment.offset, (size_t)segment.length * OPT_WORD_BYTES);
        to += segment.length;
    }
    memset(to, 0, (size_t)(start + depth - to) * OPT_WORD_BYTES);
    tile->rows[row] = start;
}

/* One instruction, for some rows of a tile that starts at output `first` of the patch. */
static void load_rows(const opt_engine *engine, opt_a_tile *tile, const opt_patch *patch,
                      const opt_box *live, int64_t first, opt_range rows, int64_t depth,
                      tdp_site site) {
    if (tdp_declare(engine->core, TDP_MTE1, "im2col", site)) {
        tdp_ptr target = tdp_offset(tile->region.start, rows.start * depth * OPT_WORD_BYTES);
        tdp_reads(engine->core, patch->region);
        if (!opt_admit_write(engine->core, opt_words(target, rows.count * depth))) {
            return;
        }
    }
    find_rows(patch, live, (opt_range){first + rows.start, rows.count}, tile->rows + rows.start);
    for (int64_t i = 0; !engine->views && i < rows.count; i++) {
        gather_row(tile, rows.start + i, depth);
    }
}

void opt_im2col_at(const opt_engine *engine, opt_im2col_form form, opt_a_tile *tile, tdp_ptr target,
                   const opt_patch *patch, const opt_box *live, opt_range m, opt_range k,
                   tdp_site site) {
    assert(m.count <= OPT_MAX_TILE_M && k.count <= OPT_MAX_TILE_K);
    int64_t depth = opt_padded_k(engine, k.count);
    tile->region = opt_words(target, m.count * depth);
    tile->first_k = patch->k.range.start + k.start;
    tile->segment_count = find_segments(patch, k, tile->segments);
    int64_t step = form == OPT_IM2COL_ROWS ? engine->core->chip->fractal_m : m.count;
    for (int64_t row = 0; row < m.count; row += step) {
        load_rows(engine, tile, patch, live, m.start, opt_tile_at(row, step, m.count), depth, site);
    }
    if (!engine->views) {
        tile->segments[0] = (opt_segment){0, depth};
        tile->segment_count = 1;
    }
}
