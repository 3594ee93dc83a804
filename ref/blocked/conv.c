/* The blocked reference (core/blocks.h) of conv2d and conv3d. A block's rows are one group's output
 * channels, and its columns are consecutive output pixels, which may span images. */
#include "core/blocks.h"
#include "core/integer.h"
#include "ref/window.h"

/* A block with fewer columns than MIN_COLUMNS would leave most of each vector empty. */
enum { AXES = 3, COLUMNS = TD_BLOCK_COLUMNS, MIN_COLUMNS = 4, KEPT_TAPS = 128 };

/* Where one tap reads for each column, from the start of a channel of the first image. */
typedef struct {
    int64_t tap; /* -1 until it is set */
    int64_t offsets[COLUMNS];
    uint64_t padding;
    int64_t first, end; /* the columns outside these are padding */
    bool is_run;        /* those between read consecutive pixels, or are padding */
} tap_reads;

typedef struct {
    td_ref_axis axes[AXES];
    int64_t taps, volume;
    const double *x; /* the group's first channel */
    /* Each column's image, as an offset in x, and the position of its first tap. */
    int64_t images[COLUMNS], origins[AXES][COLUMNS];
    tap_reads kept[KEPT_TAPS]; /* all channels share them */
} windows;

static void find_reads(const windows *w, int64_t columns, int64_t tap, tap_reads *reads) {
    int64_t steps[AXES];
    for (int64_t axis = AXES - 1, rest = tap; axis >= 0; rest /= w->axes[axis--].kernel) {
        steps[axis] = rest % w->axes[axis].kernel * w->axes[axis].dilation;
    }
    reads->tap = tap;
    reads->padding = 0;
    reads->first = reads->end = 0;
    reads->is_run = true;
    for (int64_t c = 0; c < columns; c++) {
        int64_t offset = 0;
        bool is_inside = true;
#pragma GCC unroll 3
        for (int axis = 0; axis < AXES; axis++) {
            int64_t position = w->origins[axis][c] + steps[axis];
            is_inside &= position >= 0 && position < w->axes[axis].size;
            offset = is_inside ? offset * w->axes[axis].size + position : 0;
        }
        reads->offsets[c] = offset + w->images[c];
        if (!is_inside) {
            reads->padding |= UINT64_C(1) << c;
            continue;
        }
        reads->first = reads->end == 0 ? c : reads->first;
        reads->end = c + 1;
        reads->is_run &= reads->offsets[c] - c == reads->offsets[reads->first] - reads->first;
    }
}

static void gather(const td_block *block, int64_t first, int64_t count, td_factors *factors,
                   uint64_t *padding) {
    windows *w = block->context;
    const double *x = w->x + first / w->taps * w->volume;
    for (int64_t k = 0, tap = first % w->taps; k < count; k++) {
        tap_reads *reads = &w->kept[tap % KEPT_TAPS];
        if (reads->tap != tap) {
            find_reads(w, block->columns, tap, reads);
        }
        padding[k] = reads->padding;
        if (reads->is_run) {
            memcpy(factors[k] + reads->first, x + reads->offsets[reads->first],
                   (size_t)(reads->end - reads->first) * sizeof *x);
        } else {
            for (int64_t c = reads->first, end = reads->end; c < end; c++) {
                factors[k][c] = x[reads->offsets[c]];
            }
        }
        if (++tap == w->taps) {
            tap = 0;
            x += w->volume;
        }
    }
}

/* Sets a column from the image and position in `at`, and steps those to the next output pixel. */
static void take_pixel(windows *w, int64_t column, int64_t channels, int64_t at[1 + AXES]) {
    w->images[column] = at[0] * channels * w->volume;
    for (int axis = 0; axis < AXES; axis++) {
        w->origins[axis][column] = td_ref_position(&w->axes[axis], at[1 + axis], 0);
    }
    int axis = AXES;
    for (; axis > 0 && at[axis] + 1 == w->axes[axis - 1].out; axis--) {
        at[axis] = 0;
    }
    at[axis]++;
}

static void start_windows(windows *w, const td_shape *shape) {
    const td_ref_axis flat = {.size = 1, .kernel = 1, .stride = 1, .dilation = 1, .out = 1};
    w->taps = w->volume = 1;
    for (int axis = 0; axis < AXES; axis++) {
        int own = axis - (AXES - shape->axes);
        w->axes[axis] = own < 0 ? flat : td_ref_axis_of(shape, own);
        w->taps *= w->axes[axis].kernel;
        w->volume *= w->axes[axis].size;
    }
}

bool td_blocked_conv(const td_shape *shape, const td_operands *operands, const td_values *inputs,
                     td_block_sink *sink) {
    int64_t in = shape->value[IN_CHANNELS][0], out = shape->value[OUT_CHANNELS][0];
    int64_t groups = shape->value[GROUPS][0], pixels = td_window_pixels(shape, 0);
    int64_t columns = shape->value[BATCH][0] * pixels;
    windows *w = (windows *)sink->allocate(sink, sizeof(windows) / sizeof(double) + 1);
    if (columns < MIN_COLUMNS || !w) {
        return false;
    }
    start_windows(w, shape);
    const double *x = td_ref_input(operands, inputs, "x");
    const double *weights = td_ref_input(operands, inputs, "w");
    const double *bias = td_ref_input(operands, inputs, "bias");
    td_block block = {.tensor = td_ref_tensor(operands, "y"),
                      .rows = out / groups,
                      .terms = operands->terms,
                      .row_step = pixels,
                      .start = td_ref_input(operands, inputs, "y0"),
                      .gather = gather,
                      .context = w};
    int64_t at[1 + AXES] = {0};
    for (int64_t first = 0; first < columns; first += COLUMNS) {
        block.columns = td_min(COLUMNS, columns - first);
        for (int64_t c = 0; c < block.columns; c++) {
            block.index[c] = at[0] * (out - 1) * pixels + first + c;
            take_pixel(w, c, in, at);
        }
        if (!sink->claim(sink)) {
            continue;
        }
        for (int64_t tap = 0; tap < td_min(w->taps, KEPT_TAPS); tap++) {
            w->kept[tap].tap = -1;
        }
        for (int64_t group = 0; group < groups; group++) {
            w->x = x + group * (in / groups) * w->volume;
            block.weights = weights + group * block.rows * block.terms;
            block.bias = bias ? bias + group * block.rows : NULL;
            if (!sink->emit_block(sink, &block)) {
                return false;
            }
            for (int64_t c = 0; c < block.columns; c++) {
                block.index[c] += block.rows * pixels;
            }
        }
    }
    return true;
}
