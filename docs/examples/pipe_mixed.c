/* Vector and matrix cores that work together: conv2d with a 1x1 kernel, which is y = w x for each
 * image. The vector cores cut x into tiles of pixels and pad the last one with zeros. The matrix
 * core multiplies each tile by w. They take turns on the two halves of a workspace, and each half
 * has one flag in each direction.
 *
 *     cc -O2 -shared -fPIC -Icore/include docs/examples/pipe_mixed.c \
 *         build/opt/pipe/libtilediff_pipe.a -pthread -o libpipe_mixed.so
 *     build/tilediff fuzz --target ./libpipe_mixed.so --time 5s
 *
 * With -DDROP_SIGNAL the vector cores do not wait for a half to be free, and the checker reports
 * the race. */
#include <tilediff/pipe.h>

const char tilediff_profile[] = "op=conv2d dtype=f32 layout=contiguous kernel=1 stride=1 groups=1 "
                                "pad_begin=0 pad_end=0 bias=0 in_channels=1..64 out_channels=1..64";

enum { GROUPS = 2, HALVES = 2, TILE = 128, F32 = sizeof(float), ROW_BYTES = TILE * F32 };

typedef struct {
    tdp_ptr x, w, y, workspace;
    int64_t images, inputs, outputs, pixels; /* `inputs` and `outputs` count channels */
} problem;

/* A group's tile number `step`. It is in the workspace as [input channel][TILE]. */
typedef struct {
    int64_t image, pixel;
    size_t bytes; /* of the pixels of one channel */
    int half;
    tdp_ptr shared;
} tile;

/* The groups take the tiles in turn. Returns false if this group has no such tile. */
static bool find_tile(const tdp_core *core, const problem *p, int64_t step, tile *t) {
    int64_t per_image = (p->pixels + TILE - 1) / TILE, number = step * core->count + core->index;
    t->image = number / per_image;
    t->pixel = number % per_image * TILE;
    t->bytes = (size_t)(p->pixels - t->pixel < TILE ? p->pixels - t->pixel : TILE) * F32;
    t->half = (int)(step % HALVES);
    t->shared = tdp_offset(p->workspace, (core->index * HALVES + t->half) * p->inputs * ROW_BYTES);
    return t->image < p->images;
}

/* Each vector core of a group prepares its own share of the input channels. */
static void prepare_tiles(tdp_core *core, void *context) {
    const problem *p = context;
    int64_t first = p->inputs * core->subindex / core->subcount;
    size_t rows = (size_t)(p->inputs * (core->subindex + 1) / core->subcount - first);
    tdp_ptr padded = tdp_alloc(core, TDP_UB, "padded tile", rows * ROW_BYTES);
    tile t;
    for (int64_t step = 0; find_tile(core, p, step, &t); step++) {
        tdp_ptr source =
            tdp_offset(p->x, ((t.image * p->inputs + first) * p->pixels + t.pixel) * F32);
        tdp_fill(core, TDP_V, padded, 0, rows * TILE);
        tdp_order(core, TDP_V, TDP_MTE2, "tile cleared");
        tdp_pad_in_with(core, padded, source, (tdp_copy){t.bytes, rows, ROW_BYTES, p->pixels * F32},
                        0);
        tdp_order(core, TDP_MTE2, TDP_MTE3, "tile loaded");
#ifndef DROP_SIGNAL
        if (step >= HALVES) {
            tdp_await(core, t.half, "half free");
        }
#endif
        tdp_copy_out(core, tdp_offset(t.shared, first * ROW_BYTES), padded,
                     tdp_row(rows * ROW_BYTES));
        tdp_signal(core, TDP_MTE3, t.half, "half full");
        tdp_order(core, TDP_MTE3, TDP_V, "tile stored");
    }
}

static void multiply_tiles(tdp_core *core, void *context) {
    const problem *p = context;
    tdp_product product = {(size_t)p->outputs, TILE, (size_t)p->inputs, false};
    tdp_copy all_w = tdp_row(product.m * product.k * F32), all_x = tdp_row(product.k * ROW_BYTES);
    tdp_ptr w = tdp_alloc(core, TDP_L1, "w", all_w.bytes);
    tdp_ptr x = tdp_alloc(core, TDP_L1, "x", all_x.bytes);
    tdp_ptr a = tdp_alloc(core, TDP_L0A, "w", all_w.bytes);
    tdp_ptr b = tdp_alloc(core, TDP_L0B, "x", all_x.bytes);
    tdp_ptr sums = tdp_alloc(core, TDP_L0C, "sums", product.m * ROW_BYTES);
    tdp_pad_in(core, w, p->w, all_w);
    tdp_order(core, TDP_MTE2, TDP_MTE1, "w in L1");
    tdp_load(core, a, w, all_w);
    tile t;
    for (int64_t step = 0; find_tile(core, p, step, &t); step++) {
        tdp_await(core, t.half, "half full"); /* by each of the vector cores */
        tdp_copy_in(core, x, t.shared, all_x);
#ifndef DROP_SIGNAL
        /* Every signal must be taken, so there is none after the last use of a half. */
        tile next;
        if (find_tile(core, p, step + HALVES, &next)) {
            tdp_signal(core, TDP_MTE2, t.half, "half free");
        }
#endif
        tdp_order(core, TDP_MTE2, TDP_MTE1, "x in L1");
        tdp_load(core, b, x, all_x);
        tdp_order(core, TDP_MTE1, TDP_M, "operands loaded");
        tdp_mmad(core, sums, a, b, product);
        tdp_order(core, TDP_M, TDP_FIX, "sums complete");
        tdp_fixpipe(core, tdp_offset(p->y, (t.image * p->outputs * p->pixels + t.pixel) * F32),
                    sums, (tdp_copy){t.bytes, product.m, p->pixels * F32, ROW_BYTES});
        tdp_order(core, TDP_FIX, TDP_MTE2, "sums stored"); /* which frees every buffer */
    }
}

static tdp_ptr add_tensor(tdp_machine *machine, const td_call *call, const char *name,
                          tdp_role role) {
    const DLTensor *contiguous = td_tensor(call, name);
    size_t bytes = (size_t)(contiguous->shape[0] * contiguous->strides[0]) * F32;
    return tdp_global(machine, name, contiguous->data, bytes, role);
}

td_status tilediff_run(const td_call *call) {
    const int64_t *shape = td_tensor(call, "x")->shape;
    tdp_config config = {.chip = tdp_find_chip("a2"), .checked = true};
    tdp_machine *machine = tdp_machine_new(&config);
    problem p = {
        .x = add_tensor(machine, call, "x", TDP_INPUT),
        .w = add_tensor(machine, call, "w", TDP_INPUT),
        .y = add_tensor(machine, call, "y", TDP_OUTPUT),
        .workspace =
            tdp_workspace(machine, "workspace", (size_t)shape[1] * ROW_BYTES * HALVES * GROUPS),
        .images = shape[0],
        .inputs = shape[1],
        .outputs = td_param(call, "out_channels", 0),
        .pixels = shape[2] * shape[3],
    };
    tdp_run_mixed_phase(machine, GROUPS, multiply_tiles, prepare_tiles, &p);
    return tdp_machine_finish(machine, call->message, call->message_size);
}
