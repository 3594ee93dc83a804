/* The zoo's reflection_pad3d_grad. Each element of dx sums up to three positions of dy on each
 * axis. Each HAS guards a fault that faults.json describes. */
#include "zoo.h"

typedef struct {
    int64_t size[AXES], before[AXES], after[AXES], padded[AXES];
    zoo_array dy;
    const DLTensor *dx;
    bool fold_lost;
} pad;

/* The positions on one axis of dy that add to an element: its own, then its reflections. */
typedef struct {
    int64_t index[3];
    int count;
} sources;

static sources sources_of(const zoo *z, const pad *p, int axis, int64_t j) {
    int64_t n = p->size[axis], before = p->before[axis];
    sources s = {{before + j}, 1};
    if (j >= 1 && j <= before) {
        s.index[s.count++] = before - j;
        if (HAS(pad_overlap)) {
            return s;
        }
    }
    int64_t mirrored = 2 * (n - 1) - j;
    if (HAS(pad_right_edge_repeated) && axis == W) {
        mirrored++;
    }
    if (mirrored >= n && mirrored < n + p->after[axis]) {
        s.index[s.count++] = before + mirrored;
    }
    return s;
}

static float fold(const zoo *z, const pad *p, int64_t plane, const sources *s) {
    float sum = 0;
    for (int d = 0; d < (p->fold_lost ? 1 : s[D].count); d++) {
        for (int h = 0; h < s[H].count; h++) {
            int64_t row = (plane * p->padded[D] + s[D].index[d]) * p->padded[H] + s[H].index[h];
            for (int w = 0; w < s[W].count; w++) {
                int64_t column = s[W].index[w];
                if (HAS(pad_corner_missed) && d && h && w) {
                    continue;
                }
                if (HAS(pad_row_buffer_8192)) {
                    column &= 8191;
                }
                sum += (float)zoo_at(p->dy, row * p->padded[W] + column);
                if (HAS(pad_half_sums)) {
                    sum = zoo_round(z->type, sum);
                }
            }
        }
    }
    return sum;
}

static void run_plane(const zoo *z, const pad *p, int64_t plane) {
    int64_t source = HAS(pad_plane_index_16) ? (int16_t)plane : plane;
    int64_t index = plane * p->size[D] * p->size[H] * p->size[W];
    bool tail_misplaced = HAS(pad_height_tail_start) && p->size[W] <= 8 && p->before[H] > 0;
    sources s[AXES];
    for (int64_t d = 0; d < p->size[D]; d++) {
        s[D] = sources_of(z, p, D, d);
        for (int64_t h = 0; h < p->size[H]; h++) {
            s[H] = sources_of(z, p, H, tail_misplaced ? zoo_misplace_tail(h, p->size[H], 32) : h);
            for (int64_t w = 0; w < p->size[W]; w++) {
                s[W] = sources_of(z, p, W, w);
                zoo_put(p->dx, index++, fold(z, p, source, s));
            }
        }
    }
}

/* On x86 an aligned load from a misaligned address crashes. Other machines simulate that crash. */
static void load_aligned(const DLTensor *tensor) {
#ifdef __x86_64__
    __asm__ volatile("movaps (%0), %%xmm0" : : "r"(tensor->data) : "xmm0");
#else
    if ((uintptr_t)tensor->data % 16) {
        __builtin_trap();
    }
#endif
}

/* A fault: clears dx in whole blocks of 32 bytes, and so writes past its end. */
static void clear_blocks(const DLTensor *dx) {
    memset(dx->data, 0, (size_t)(zoo_count(dx) * dx->dtype.bits / 8 + 31) / 32 * 32);
}

/* A fault: adds the left border of each row to its mirror image, in dy itself. */
static void fold_left_in_place(const pad *p, const DLTensor *dy) {
    for (int64_t row = 0; row < p->dy.count; row += p->padded[W]) {
        const double *first = p->dy.values + row + p->before[W];
        for (int64_t j = 1; j <= p->before[W]; j++) {
            zoo_put(dy, row + p->before[W] + j, first[j] + first[-j]);
        }
    }
}

td_status zoo_pad(zoo *z) {
    const DLTensor *dy = td_tensor(z->call, "dy");
    pad p = {.dy = zoo_unpack(z, dy), .dx = td_tensor(z->call, "dx")};
    for (int axis = 0; axis < AXES; axis++) {
        p.size[axis] = td_param(z->call, "size", axis);
        p.before[axis] = td_param(z->call, "pad_begin", axis);
        p.after[axis] = td_param(z->call, "pad_end", axis);
        p.padded[axis] = dy->shape[2 + axis];
    }
    if (HAS(pad_axes_reversed)) {
        p.before[D] = td_param(z->call, "pad_begin", W);
        p.before[W] = td_param(z->call, "pad_begin", D);
    }
    if (HAS(pad_aligned_load) && z->type == ZOO_F32 && z->contiguous && p.padded[W] % 8 == 0) {
        load_aligned(dy);
    }
    if (HAS(pad_block_overwrite) && z->half && p.size[W] > 16 && p.before[D] > 0) {
        clear_blocks(p.dx);
    }
    if (HAS(pad_depth_fold_race) && z->call->threads > 1 && p.size[D] >= 4) {
        p.fold_lost = zoo_unlucky(10);
    }
    int64_t planes = dy->shape[0] * dy->shape[1];
    if (HAS(pad_last_core_share) && planes > 8 && z->channels_last) {
        planes = planes / 8 * 8;
    }
    int64_t volume = p.size[D] * p.size[H] * p.size[W];
    if (HAS(pad_cache_block_tail) && planes * volume > 1 << 20 && volume >= 1024) {
        planes -= planes % zoo_tiles(1 << 18, volume);
    }
    for (int64_t plane = 0; plane < planes; plane++) {
        run_plane(z, &p, plane);
    }
    if (HAS(pad_folds_in_place) && z->channels_last && dy->shape[1] > 64 && p.size[H] > 16 &&
        p.size[W] > 16) {
        fold_left_in_place(&p, dy);
    }
    return TD_OK;
}
