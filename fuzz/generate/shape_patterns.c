/* Special-case shapes, such as pointwise or depthwise convolution. Kernels have fast paths for
 * them, and independent random draws would seldom produce them. Each pattern edits a
 * td_shape_request (shape_request.h). td_chance takes a percentage. */
#include "fuzz/generate/random.h"
#include "fuzz/generate/shape_request.h"

typedef struct {
    td_shape_request *request;
    td_random *random;
    const td_op *op;
    int first_axis, end_axis; /* the axes that the pattern applies to */
} pattern_context;

static int64_t requested_value(const pattern_context *context, int quantity, int axis) {
    const td_field_request *item =
        td_shape_request_get(context->request, (td_shape_field){quantity, axis});
    return item ? item->value : td_shape_get(&context->request->simplest, quantity, axis);
}

static void set_on_axes(const pattern_context *context, int quantity, int64_t value) {
    for (int axis = context->first_axis; quantity >= 0 && axis < context->end_axis; axis++) {
        td_shape_request_set_essential(context->request, (td_shape_field){quantity, axis}, value);
    }
}

static void set_role(const pattern_context *context, td_role role, int64_t value) {
    for (int p = 0; p < context->op->param_count; p++) {
        if (context->op->quantities[p].role == role) {
            set_on_axes(context, p, value);
        }
    }
}

/* Makes one field take the value of another, even if that is reduced later. */
static void make_equal(const pattern_context *context, td_shape_field copy, td_shape_field source) {
    int64_t value = requested_value(context, source.quantity, source.axis);
    td_field_request *to = td_shape_request_set_essential(context->request, copy, value);
    td_field_request *from = td_shape_request_set_essential(context->request, source, value);
    from->essential = false;
    to->same_as = to == from ? -1 : (int)(from - context->request->at);
}

static void make_lists_equal(const pattern_context *context, int copy, int source) {
    for (int axis = context->first_axis; copy >= 0 && source >= 0 && axis < context->end_axis;
         axis++) {
        make_equal(context, (td_shape_field){copy, axis}, (td_shape_field){source, axis});
    }
}

static int param_of(const pattern_context *context, td_role role) {
    return td_param_with_role(context->op, role);
}

/* An output size of 1, often with a stride that is then never used. */
static void one_output(const pattern_context *context) {
    set_on_axes(context, td_derived_with_role(context->op, TD_ROLE_SIZE), 1);
    if (td_chance(context->random, 60)) {
        set_role(context, TD_ROLE_STRIDE, td_draw_value(context->random, TD_ROLE_STRIDE));
    }
}

static void mostly_no_pad_or_dilation(const pattern_context *context) {
    if (td_chance(context->random, 75)) {
        set_role(context, TD_ROLE_PAD, 0);
        set_role(context, TD_ROLE_DILATION, 1);
    }
}

/* A window that covers the whole input. */
static void kernel_is_input(const pattern_context *context) {
    mostly_no_pad_or_dilation(context);
    make_lists_equal(context, param_of(context, TD_ROLE_SIZE), param_of(context, TD_ROLE_KERNEL));
}

/* Windows that do not overlap, as in a vision transformer's patch embedding. */
static void patches(const pattern_context *context) {
    static const int64_t sides[] = {2, 2, 3, 4, 4, 7, 8, 14, 16, 16, 32};
    mostly_no_pad_or_dilation(context);
    set_role(context, TD_ROLE_KERNEL, sides[td_random_below(context->random, TD_COUNT(sides))]);
    make_lists_equal(context, param_of(context, TD_ROLE_STRIDE), param_of(context, TD_ROLE_KERNEL));
}

static void pointwise(const pattern_context *context) {
    mostly_no_pad_or_dilation(context);
    set_role(context, TD_ROLE_KERNEL, 1);
}

/* An odd kernel with "same" padding. */
static void same_padding(const pattern_context *context) {
    /* Weights of kernels of 3, 5 and 7. */
    static const int radius_weights[] = {70, 18, 12};
    int64_t radius =
        1 + td_random_weighted(context->random, radius_weights, TD_COUNT(radius_weights));
    int64_t dilation =
        td_chance(context->random, 80) ? 1 : td_draw_value(context->random, TD_ROLE_DILATION);
    set_role(context, TD_ROLE_KERNEL, 2 * radius + 1);
    set_role(context, TD_ROLE_DILATION, dilation);
    set_role(context, TD_ROLE_PAD, radius * dilation);
    set_role(context, TD_ROLE_STRIDE, td_chance(context->random, 65) ? 1 : 2);
}

static void symmetric_pads(const pattern_context *context) {
    int begin = param_of(context, TD_ROLE_PAD);
    make_lists_equal(context, td_paired_quantity(context->op, begin), begin);
}

/* A pad of about the length of the kernel or of the input. */
static void large_pad(const pattern_context *context) {
    int pad = param_of(context, TD_ROLE_PAD);
    int over = param_of(context, td_chance(context->random, 50) ? TD_ROLE_KERNEL : TD_ROLE_SIZE);
    over = over < 0 ? param_of(context, TD_ROLE_SIZE) : over;
    for (int axis = context->first_axis; pad >= 0 && over >= 0 && axis < context->end_axis;
         axis++) {
        int64_t value =
            requested_value(context, over, axis) + td_random_between(context->random, -1, 1);
        int side = td_random_below(context->random, 2) ? td_paired_quantity(context->op, pad) : pad;
        td_shape_request_set(context->request, (td_shape_field){side, axis}, value);
    }
}

static void one_value_on_every_axis(const pattern_context *context) {
    for (int p = 0; p < context->op->param_count; p++) {
        for (int axis = 1; axis < td_shape_width(&context->request->simplest, p); axis++) {
            make_equal(context, (td_shape_field){p, axis}, (td_shape_field){p, 0});
        }
    }
}

/* One input channel per group, with one to four output channels. */
static void depthwise(const pattern_context *context) {
    int groups = param_of(context, TD_ROLE_GROUPS);
    int per_group = td_derived_with_role(context->op, TD_ROLE_CHANNELS);
    if (groups < 0 || per_group < 0) {
        return;
    }
    td_role scale = td_chance(context->random, 50) ? TD_ROLE_CHANNELS : TD_ROLE_GROUPS;
    td_shape_request_set_essential(context->request, (td_shape_field){groups, 0},
                                   td_draw_value(context->random, scale));
    td_shape_request_set_essential(context->request, (td_shape_field){per_group, 0}, 1);
    td_shape_request_set_essential(
        context->request, (td_shape_field){td_paired_quantity(context->op, per_group), 0},
        td_chance(context->random, 60) ? 1 : td_random_between(context->random, 2, 4));
}

/* Channels = height = width, so that the dimensions alone do not tell the layouts apart. */
static void channels_equal_size(const pattern_context *context) {
    td_shape_field channels = {param_of(context, TD_ROLE_CHANNELS), 0};
    if (channels.quantity < 0) {
        return;
    }
    td_shape_request_set(
        context->request, channels,
        td_random_between(context->random, 2, td_chance(context->random, 70) ? 5 : 17));
    for (int p = 0; p < context->op->param_count; p++) {
        for (int axis = context->first_axis; axis < context->end_axis; axis++) {
            if (context->op->quantities[p].role == TD_ROLE_SIZE) {
                make_equal(context, (td_shape_field){p, axis}, channels);
            }
        }
    }
}

static bool is_count(const pattern_context *context, td_shape_field field) {
    td_role role = context->op->quantities[field.quantity].role;
    return role != TD_ROLE_FLAG && role != TD_ROLE_REAL;
}

/* Two arbitrary parameters with the same value. */
static void equal_pair(const pattern_context *context) {
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = td_shape_fields(&context->request->simplest, context->op->param_count, fields);
    int first = (int)td_random_below(context->random, count);
    int second = td_chance(context->random, 50) ? (first + 1) % count
                                                : (int)td_random_below(context->random, count);
    if (is_count(context, fields[first]) && is_count(context, fields[second])) {
        make_equal(context, fields[second], fields[first]);
    }
}

/* Channel counts that are whole numbers of vectors, as aligned fast paths need. */
static void aligned_channels(const pattern_context *context) {
    int64_t block = INT64_C(4) << td_random_below(context->random, 4);
    for (int q = 0; q < context->op->quantity_count; q++) {
        td_field_request *item = td_shape_request_get(context->request, (td_shape_field){q, 0});
        if (item && context->op->quantities[q].role == TD_ROLE_CHANNELS &&
            td_chance(context->random, 85)) {
            td_shape_request_set(context->request, item->field,
                                 block * td_random_between(context->random, 1, 2))
                ->essential = true;
        }
    }
}

/* Extents that are whole numbers of vectors or tiles, such as a head size of 64. */
static void aligned_extents(const pattern_context *context) {
    static const int block_weights[] = {20, 30, 25, 12, 9, 4}; /* 4, 8, ..., 128 */
    int64_t block =
        INT64_C(4) << td_random_weighted(context->random, block_weights, TD_COUNT(block_weights));
    for (int p = 0; p < context->op->param_count; p++) {
        if (context->op->quantities[p].role == TD_ROLE_EXTENT && td_chance(context->random, 50)) {
            td_shape_request_set(context->request, (td_shape_field){p, 0},
                                 block * td_random_between(context->random, 1, 2));
        }
    }
}

static pattern_context context_of(td_shape_request *request, td_random *random) {
    return (pattern_context){request, random, request->simplest.op, 0, request->simplest.axes};
}

void td_apply_random_pattern(td_shape_request *request, td_random *random) {
    /* A pattern that is listed twice is drawn twice as often. */
    static void (*const patterns[])(const pattern_context *) = {one_output,
                                                                kernel_is_input,
                                                                patches,
                                                                pointwise,
                                                                same_padding,
                                                                same_padding,
                                                                symmetric_pads,
                                                                large_pad,
                                                                large_pad,
                                                                depthwise,
                                                                channels_equal_size,
                                                                equal_pair,
                                                                aligned_channels,
                                                                one_value_on_every_axis};
    pattern_context context = context_of(request, random);
    if (context.op->signature) {
        (td_chance(random, 60) ? equal_pair : aligned_extents)(&context);
        return;
    }
    if (td_chance(random, 25)) {
        context.first_axis = (int)td_random_below(random, context.end_axis);
        context.end_axis = context.first_axis + 1;
    }
    patterns[td_random_below(random, TD_COUNT(patterns))](&context);
}

void td_apply_layer_window(td_shape_request *request, td_random *random) {
    enum { THREE_BY_THREE, POINTWISE, ANY_ODD, DEPTHWISE, STEM };
    static const int weights[] = {58, 14, 10, 11, 7};
    pattern_context context = context_of(request, random);
    if (param_of(&context, TD_ROLE_KERNEL) < 0) {
        set_role(&context, TD_ROLE_PAD,
                 td_chance(random, 70) ? 1 : td_random_between(random, 0, 3));
        return;
    }
    int kind = td_random_weighted(random, weights, TD_COUNT(weights));
    if (kind == POINTWISE || kind == ANY_ODD) {
        (kind == POINTWISE ? pointwise : same_padding)(&context);
        return;
    }
    set_role(&context, TD_ROLE_KERNEL, kind == STEM ? 7 : 3);
    set_role(&context, TD_ROLE_PAD, kind == STEM ? 3 : 1);
    set_role(&context, TD_ROLE_DILATION, 1);
    set_role(&context, TD_ROLE_STRIDE, kind == STEM || td_chance(random, 25) ? 2 : 1);
    if (kind == DEPTHWISE) {
        depthwise(&context);
    } else if (kind == STEM) {
        td_shape_request_set_essential(
            request, (td_shape_field){param_of(&context, TD_ROLE_CHANNELS), 0}, 3);
    }
}

void td_apply_layer_rows(td_shape_request *request, td_random *random) {
    static const int64_t vectors[] = {4, 8, 8, 8, 16, 16, 32};
    pattern_context context = context_of(request, random);
    context.first_axis = td_chance(random, 50) ? context.end_axis - 1 : 0;
    same_padding(&context);
    context.first_axis = context.end_axis - 1;
    int64_t lanes = vectors[td_random_below(random, TD_COUNT(vectors))];
    int64_t row = td_random_between(random, 6, 34);
    for (int q = 0; q < context.op->quantity_count; q++) {
        td_role role = context.op->quantities[q].role;
        if (role == TD_ROLE_CHANNELS) {
            td_shape_request_set_essential(request, (td_shape_field){q, 0}, lanes);
        } else if (role == TD_ROLE_SIZE && q < context.op->param_count) {
            set_on_axes(&context, q, row);
        }
    }
}

void td_apply_padding_only(td_shape_request *request, td_random *random) {
    pattern_context context = context_of(request, random);
    if (param_of(&context, TD_ROLE_KERNEL) < 0) {
        return;
    }
    context.first_axis = td_chance(random, 40) ? context.end_axis - 1
                                               : (int)td_random_below(random, context.end_axis);
    context.end_axis = context.first_axis + 1;
    int64_t size = td_random_between(random, 1, 3);
    int64_t pad = td_random_between(random, 1, 3);
    bool by_stride = td_chance(random, 65);
    set_role(&context, TD_ROLE_SIZE, size);
    set_role(&context, TD_ROLE_PAD, pad);
    set_role(&context, TD_ROLE_KERNEL, by_stride ? 1 : 2);
    set_role(&context, TD_ROLE_STRIDE, by_stride ? pad + size : td_random_between(random, 1, 3));
    set_role(&context, TD_ROLE_DILATION,
             by_stride ? td_random_between(random, 1, 3) : 2 * pad + size - 1);
}
