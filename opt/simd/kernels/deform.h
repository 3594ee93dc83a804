/* The micro-kernels of deformable convolution. locate_cells finds each sampling point's four
 * corner pixels and their bilinear weights, which make up its cell, and blend_cells computes the
 * weighted sums. opt/simd/bilinear.h describes their arguments.
 *
 * Each file of opt/simd/isa compiles this one, with its own `vec` (LANES floats), `bits` (LANES
 * 32-bit integers) and operations on them. */
#include "opt/simd/kernels/convert.h"

/* Where points fall along one axis: between pixel `first` and the next. */
typedef struct {
    bits first;
    bits inside[2]; /* all ones where that pixel is in the image */
    vec weight[2];
} deform_axis;

/* Splits a coordinate into the pixel floor(at), with weight 1 - frac(at), and the next pixel,
 * with weight frac(at). A coordinate that is NaN, below -2 or too large for an integer is
 * replaced by -2, where both pixels are outside the image. */
static inline deform_axis deform_split(vec at, uint32_t size) {
    const vec outside = splat(-2);
    at = choose(less(at, splat(0x1p31F)), maximum(at, outside), outside);
    vec whole = round_down(at);
    deform_axis axis = {.first = to_integers(whole)};
    axis.weight[1] = at - whole;
    axis.weight[0] = splat(1) - axis.weight[1];
    UNROLLED
    for (uint32_t i = 0; i < 2; i++) {
        bits pixel = axis.first + i;
        axis.inside[i] =
            less_integers(pixel, splat_bits(size)) & ~less_integers(pixel, splat_bits(0));
    }
    /* Where both pixels are outside, use 0, so that address arithmetic cannot overflow. */
    axis.first &= axis.inside[0] | axis.inside[1];
    return axis;
}

/* The factor by which the mask scales each sample: 1, the mask, or its sigmoid. */
static inline vec deform_mask_factor(const opt_locate_args *job, int64_t point) {
    if (!job->mask) {
        return splat(1);
    }
    vec mask = load(job->mask + point);
    return job->logits ? splat(1) / (splat(1) + exponential(-mask)) : mask;
}

/* The sampling coordinate: the position in the undeformed window, plus the learned offset. */
static inline vec deform_coordinate(const opt_locate_args *job, int axis, int64_t point) {
    vec base = load(job->grid + axis * job->plane + point) + splat(job->origin[axis]);
    if (!job->interleaved) {
        return base + load(job->offsets + axis * job->plane + point);
    }
    vec low = load(job->offsets + 2 * point);
    vec high = load(job->offsets + 2 * point + LANES);
    return base + (axis == 0 ? even_lanes(low, high) : odd_lanes(low, high));
}

static void locate_cells(const opt_locate_args *arguments) {
    const opt_locate_args job = *arguments;
    for (int64_t point = 0; point < job.count; point += LANES) {
        vec gain = deform_mask_factor(&job, point);
        deform_axis row = deform_split(deform_coordinate(&job, 0, point), job.size[0]);
        deform_axis column = deform_split(deform_coordinate(&job, 1, point), job.size[1]);
        opt_word *cell = job.cells + point;
        bits inside = splat_bits(0);
        UNROLLED
        for (int corner = 0; corner < OPT_CORNERS; corner++) {
            inside |= row.inside[corner / 2] & column.inside[corner % 2] & (1U << corner);
            store(cell + (OPT_CELL_WEIGHTS + corner) * job.plane,
                  row.weight[corner / 2] * column.weight[corner % 2] * gain);
        }
        store_bits(cell + OPT_CELL_ROW * job.plane, row.first);
        store_bits(cell + OPT_CELL_COLUMN * job.plane, column.first);
        store_bits(cell + OPT_CELL_INSIDE * job.plane, inside);
    }
}

/* The addresses of a point's corners. They are integers, because outside the image they need not be
 * valid pointers, and a vector, so that the four are found at once. */
typedef uintptr_t corner_vector __attribute__((vector_size(OPT_CORNERS * sizeof(uintptr_t))));

/* Points may lie anywhere in the image, so their corners often miss the cache. The corners of a run
 * of points are therefore found first, and each blend prefetches those of the point that is about
 * BLEND_AHEAD vectors further on. */
enum { BLEND_RUN = 256, BLEND_AHEAD = 40 };

typedef struct {
    const char *corners[OPT_CORNERS];
    const opt_word *weights;
    opt_word *out;
} blend_task;

SPECIALISED void blend_vector(opt_type type, const blend_task *task, const vec *weight,
                              const blend_task *later, int64_t channel) {
    const int64_t at = channel * opt_type_bytes(type);
    UNROLLED
    for (int corner = 0; corner < OPT_CORNERS; corner++) {
        __builtin_prefetch(later->corners[corner] + at);
    }
    vec sum = weight[0] * widen_vector(type, task->corners[0] + at);
    UNROLLED
    for (int corner = 1; corner < OPT_CORNERS; corner++) {
        sum = multiply_add(weight[corner], widen_vector(type, task->corners[corner] + at), sum);
    }
    store(task->out + channel, sum);
}

/* Computes one point's sample in at least one vector of channels. The last vector may overlap the
 * one before it. */
SPECIALISED void blend_vectors(opt_type type, const opt_blend_args *job, const blend_task *task,
                               int64_t channels, int64_t ahead) {
    const blend_task now = *task, *later = task + ahead;
    vec weight[OPT_CORNERS];
    UNROLLED
    for (int corner = 0; corner < OPT_CORNERS; corner++) {
        weight[corner] = as_vec(splat_bits(now.weights[corner * job->plane]));
    }
    for (int64_t channel = 0; channel < channels - LANES; channel += LANES) {
        blend_vector(type, &now, weight, later, channel);
    }
    blend_vector(type, &now, weight, later, channels - LANES);
}

SPECIALISED void blend_elements(opt_type type, const opt_blend_args *job, const blend_task *task) {
    for (int64_t channel = 0; channel < job->channels; channel++) {
        float sum = 0;
        UNROLLED
        for (int corner = 0; corner < OPT_CORNERS; corner++) {
            opt_word pixel = 0;
            widen_element(type, &pixel, task->corners[corner] + channel * opt_type_bytes(type));
            sum += opt_bits_float(task->weights[corner * job->plane]) * opt_bits_float(pixel);
        }
        task->out[channel] = opt_float_bits(sum);
    }
}

/* There must be room for BLEND_AHEAD tasks after the last. */
SPECIALISED void blend_run(opt_type type, const opt_blend_args *job, blend_task *task,
                           blend_task *end) {
    const int64_t ahead = opt_ceil_div((int64_t)BLEND_AHEAD * LANES, opt_max(job->channels, LANES));
    for (int64_t i = 0; task != end && i < ahead; i++) {
        end[i] = end[-1];
    }
    if (job->channels == LANES) {
        for (; task != end; task++) {
            blend_vectors(type, job, task, LANES, BLEND_AHEAD);
        }
    } else if (job->channels > LANES) {
        for (; task != end; task++) {
            blend_vectors(type, job, task, job->channels, ahead);
        }
    } else {
        for (; task != end; task++) {
            blend_elements(type, job, task);
        }
    }
}

/* Locates the corners in the image, as opt_cell_corners does. */
SPECIALISED void find_corners(const opt_blend_args *job, const char *image, const opt_word *cell,
                              blend_task *task) {
    const uintptr_t down = (uintptr_t)job->row_step, right = (uintptr_t)job->column_step;
    const uintptr_t zeros = (uintptr_t)opt_zero_corner;
    const uintptr_t first = (uintptr_t)image - zeros +
                            (uintptr_t)(int32_t)cell[OPT_CELL_ROW * job->plane] * down +
                            (uintptr_t)(int32_t)cell[OPT_CELL_COLUMN * job->plane] * right;
    const uintptr_t inside = cell[OPT_CELL_INSIDE * job->plane];
    const corner_vector kept = -(inside >> (corner_vector){0, 1, 2, 3} & 1);
    const corner_vector corners =
        zeros + ((first + (corner_vector){0, right, down, down + right}) & kept);
    memcpy((void *)task->corners, &corners, sizeof corners);
}

/* Locates the corners in job->corners, into which the caller has already gathered them. */
SPECIALISED void point_at_corners(const opt_blend_args *job, int64_t point, blend_task *task) {
    UNROLLED
    for (int corner = 0; corner < OPT_CORNERS; corner++) {
        int64_t at = (point * OPT_CORNERS + corner) * job->channels;
        task->corners[corner] = (const char *)(job->corners + at);
    }
}

/* With one vector of channels, finding each point's corners alone takes a third of the time. They
 * are therefore found for QUAD points at once, and kept as distances from opt_zero_corner, in a
 * plane for each corner. Prefetching them gains nothing. */
enum { QUAD = 4 };
typedef uintptr_t quad __attribute__((vector_size(QUAD * sizeof(uintptr_t))));

typedef struct {
    uintptr_t origins[BLEND_RUN]; /* of each point's offset group */
    /* The spare quad keeps the planes from sharing cache sets. */
    uintptr_t corners[OPT_CORNERS][BLEND_RUN + QUAD];
} column_corners;

SPECIALISED void load_quad(quad *to, const opt_word *from) {
    *to = (quad){(uintptr_t)(int32_t)from[0], (uintptr_t)(int32_t)from[1],
                 (uintptr_t)(int32_t)from[2], (uintptr_t)(int32_t)from[3]};
}

SPECIALISED void find_quad(const opt_blend_args *job, const opt_word *cells, int64_t point,
                           column_corners *table) {
    const uintptr_t down = (uintptr_t)job->row_step, right = (uintptr_t)job->column_step;
    quad first, row, column, inside;
    memcpy(&first, table->origins + point, sizeof first);
    load_quad(&row, cells + OPT_CELL_ROW * job->plane + point);
    load_quad(&column, cells + OPT_CELL_COLUMN * job->plane + point);
    load_quad(&inside, cells + OPT_CELL_INSIDE * job->plane + point);
    first += row * down + column * right;
    UNROLLED
    for (unsigned corner = 0; corner < OPT_CORNERS; corner++) {
        const uintptr_t step = corner / 2 * down + corner % 2 * right;
        const quad at = (first + step) & -(inside >> corner & 1);
        memcpy(table->corners[corner] + point, &at, sizeof at);
    }
}

SPECIALISED vec blend_found(opt_type type, const column_corners *table, int64_t point,
                            const opt_word *weights, int64_t plane) {
    vec sum = splat(0);
    UNROLLED
    for (int corner = 0; corner < OPT_CORNERS; corner++) {
        const uintptr_t at = (uintptr_t)opt_zero_corner + table->corners[corner][point];
        const vec pixel = widen_vector(type, (const char *)at); // NOLINT(performance-no-int-to-ptr)
        const vec weight = as_vec(splat_bits(weights[corner * plane + point]));
        sum = corner == 0 ? weight * pixel : multiply_add(weight, pixel, sum);
    }
    return sum;
}

/* A column must have from QUAD to BLEND_RUN points. Its last quad may overlap the one before it. */
SPECIALISED void blend_columns(opt_type type, const opt_blend_args *job) {
    const int64_t points = job->groups * job->taps;
    column_corners table;
    for (int64_t group = 0, point = 0; group < job->groups; group++) {
        for (int64_t tap = 0; tap < job->taps; tap++) {
            table.origins[point++] =
                (uintptr_t)(job->image + group * job->group_step) - (uintptr_t)opt_zero_corner;
        }
    }
    for (int64_t column = 0; column < job->columns; column++) {
        const opt_word *cells = job->cells + column * job->pitch;
        const opt_word *weights = cells + OPT_CELL_WEIGHTS * job->plane;
        for (int64_t point = 0; point < points - QUAD; point += QUAD) {
            find_quad(job, cells, point, &table);
        }
        find_quad(job, cells, points - QUAD, &table);
        for (int64_t group = 0, point = 0; group < job->groups; group++) {
            opt_word *out = job->out + column * job->out_column + group * job->out_group;
            for (int64_t tap = 0; tap < job->taps; tap++, point++) {
                store(out + tap * job->out_tap,
                      blend_found(type, &table, point, weights, job->plane));
            }
        }
    }
}

SPECIALISED void blend_all(opt_type type, bool gathered, const opt_blend_args *job) {
    const int64_t points = job->groups * job->taps;
    if (!gathered && job->channels == LANES && points >= QUAD && points <= BLEND_RUN) {
        blend_columns(type, job);
        return;
    }
    blend_task tasks[BLEND_RUN + BLEND_AHEAD];
    blend_task *task = tasks;
    int64_t point = 0;
    for (int64_t column = 0; column < job->columns; column++) {
        const opt_word *cell = job->cells + column * job->pitch;
        for (int64_t group = 0; group < job->groups; group++) {
            opt_word *out = job->out + column * job->out_column + group * job->out_group;
            for (int64_t tap = 0; tap < job->taps; tap++, cell++) {
                task->weights = cell + OPT_CELL_WEIGHTS * job->plane;
                task->out = out + tap * job->out_tap;
                if (gathered) {
                    point_at_corners(job, point++, task);
                } else {
                    find_corners(job, job->image + group * job->group_step, cell, task);
                }
                if (++task == tasks + BLEND_RUN) {
                    blend_run(type, job, tasks, task);
                    task = tasks;
                }
            }
        }
    }
    blend_run(type, job, tasks, task);
}

static void blend_cells(const opt_blend_args *arguments) {
    const opt_blend_args job = *arguments;
    if (job.corners) {
        blend_all(OPT_F32, true, &job);
    } else if (job.type == OPT_F16) {
        blend_all(OPT_F16, false, &job);
    } else if (job.type == OPT_BF16) {
        blend_all(OPT_BF16, false, &job);
    } else {
        blend_all(OPT_F32, false, &job);
    }
}

static void fill_deform(opt_simd *simd) {
    simd->locate_cells = locate_cells;
    simd->blend_cells = blend_cells;
}
