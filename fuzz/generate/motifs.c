#include "fuzz/generate/motifs.h"

#include "fuzz/generate/numbers.h"

typedef struct {
    td_wishes *wishes;
    td_random *random;
    const td_op *op;
    int first_axis, end_axis; /* most motifs hold on every axis, some on one */
} canvas;

static int64_t wished(const canvas *on, int quantity, int axis) {
    const td_wish *wish = td_wish_at(on->wishes, (td_slot){quantity, axis});
    return wish ? wish->value : td_shape_get(&on->wishes->simplest, quantity, axis);
}

static void set_list(const canvas *on, int quantity, int64_t value) {
    for (int axis = on->first_axis; quantity >= 0 && axis < on->end_axis; axis++) {
        td_wish_firmly(on->wishes, (td_slot){quantity, axis}, value);
    }
}

static void set_role(const canvas *on, td_role role, int64_t value) {
    for (int p = 0; p < on->op->param_count; p++) {
        if (on->op->quantities[p].role == role) {
            set_list(on, p, value);
        }
    }
}

static void tie(const canvas *on, td_slot follower, td_slot leader) {
    int64_t value = wished(on, leader.quantity, leader.axis);
    td_wish *led = td_wish_firmly(on->wishes, follower, value);
    td_wish *leading = td_wish_firmly(on->wishes, leader, value);
    leading->firm = false;
    led->follows = led == leading ? -1 : (int)(leading - on->wishes->at);
}

static void tie_lists(const canvas *on, int follower, int leader) {
    for (int axis = on->first_axis; follower >= 0 && leader >= 0 && axis < on->end_axis; axis++) {
        tie(on, (td_slot){follower, axis}, (td_slot){leader, axis});
    }
}

static int given(const canvas *on, td_role role) {
    return td_param_with_role(on->op, role);
}

static void one_output(const canvas *on) {
    set_list(on, td_derived_with_role(on->op, TD_ROLE_SIZE), 1);
    if (td_chance(on->random, 60)) {
        set_role(on, TD_ROLE_STRIDE, td_draw_value(on->random, TD_ROLE_STRIDE));
    }
}

static void plain_window(const canvas *on) {
    if (td_chance(on->random, 75)) {
        set_role(on, TD_ROLE_PAD, 0);
        set_role(on, TD_ROLE_DILATION, 1);
    }
}

static void kernel_is_input(const canvas *on) {
    plain_window(on);
    tie_lists(on, given(on, TD_ROLE_SIZE), given(on, TD_ROLE_KERNEL));
}

static void patches(const canvas *on) {
    static const int64_t sides[] = {2, 2, 3, 4, 4, 7, 8, 14, 16, 16, 32};
    plain_window(on);
    set_role(on, TD_ROLE_KERNEL, sides[td_below(on->random, TD_COUNT(sides))]);
    tie_lists(on, given(on, TD_ROLE_STRIDE), given(on, TD_ROLE_KERNEL));
}

static void pointwise(const canvas *on) {
    plain_window(on);
    set_role(on, TD_ROLE_KERNEL, 1);
}

/* An odd kernel with the pads that keep the size. */
static void same_size(const canvas *on) {
    static const int reach_weights[] = {70, 18, 12};
    int64_t reach = 1 + td_weighted(on->random, reach_weights, TD_COUNT(reach_weights));
    int64_t dilation = td_chance(on->random, 80) ? 1 : td_draw_value(on->random, TD_ROLE_DILATION);
    set_role(on, TD_ROLE_KERNEL, 2 * reach + 1);
    set_role(on, TD_ROLE_DILATION, dilation);
    set_role(on, TD_ROLE_PAD, reach * dilation);
    set_role(on, TD_ROLE_STRIDE, td_chance(on->random, 65) ? 1 : 2);
}

static void symmetric_pads(const canvas *on) {
    int begin = given(on, TD_ROLE_PAD);
    tie_lists(on, td_twin_of(on->op, begin), begin);
}

/* A pad as long as the input allows, or longer than the window. */
static void deep_pad(const canvas *on) {
    int pad = given(on, TD_ROLE_PAD);
    int over = given(on, td_chance(on->random, 50) ? TD_ROLE_KERNEL : TD_ROLE_SIZE);
    over = over < 0 ? given(on, TD_ROLE_SIZE) : over;
    for (int axis = on->first_axis; pad >= 0 && over >= 0 && axis < on->end_axis; axis++) {
        int64_t value = wished(on, over, axis) + td_between(on->random, -1, 1);
        int side = td_below(on->random, 2) ? td_twin_of(on->op, pad) : pad;
        td_wish_for(on->wishes, (td_slot){side, axis}, value);
    }
}

static void one_value_on_every_axis(const canvas *on) {
    for (int p = 0; p < on->op->param_count; p++) {
        for (int axis = 1; axis < td_shape_width(&on->wishes->simplest, p); axis++) {
            tie(on, (td_slot){p, axis}, (td_slot){p, 0});
        }
    }
}

static void depthwise(const canvas *on) {
    int groups = given(on, TD_ROLE_GROUPS);
    int per_group = td_derived_with_role(on->op, TD_ROLE_CHANNELS);
    if (groups < 0 || per_group < 0) {
        return;
    }
    td_role scale = td_chance(on->random, 50) ? TD_ROLE_CHANNELS : TD_ROLE_GROUPS;
    td_wish_firmly(on->wishes, (td_slot){groups, 0}, td_draw_value(on->random, scale));
    td_wish_firmly(on->wishes, (td_slot){per_group, 0}, 1);
    td_wish_firmly(on->wishes, (td_slot){td_twin_of(on->op, per_group), 0},
                   td_chance(on->random, 60) ? 1 : td_between(on->random, 2, 4));
}

/* Channels = height = width, which makes layouts look alike. */
static void cube(const canvas *on) {
    td_slot channels = {given(on, TD_ROLE_CHANNELS), 0};
    if (channels.quantity < 0) {
        return;
    }
    td_wish_for(on->wishes, channels,
                td_between(on->random, 2, td_chance(on->random, 70) ? 5 : 17));
    for (int p = 0; p < on->op->param_count; p++) {
        for (int axis = on->first_axis; axis < on->end_axis; axis++) {
            if (on->op->quantities[p].role == TD_ROLE_SIZE) {
                tie(on, (td_slot){p, axis}, channels);
            }
        }
    }
}

static void equal_pair(const canvas *on) {
    td_slot slots[TD_MAX_SLOTS];
    int count = td_slots(&on->wishes->simplest, on->op->param_count, slots);
    int first = (int)td_below(on->random, count);
    int second = td_chance(on->random, 50) ? (first + 1) % count : (int)td_below(on->random, count);
    if (on->op->quantities[slots[first].quantity].role != TD_ROLE_FLAG &&
        on->op->quantities[slots[second].quantity].role != TD_ROLE_FLAG) {
        tie(on, slots[second], slots[first]);
    }
}

/* Every channel count a whole number of vectors: the aligned fast path. */
static void round_channels(const canvas *on) {
    int64_t block = INT64_C(4) << td_below(on->random, 4);
    for (int q = 0; q < on->op->quantity_count; q++) {
        td_wish *wish = td_wish_at(on->wishes, (td_slot){q, 0});
        if (wish && on->op->quantities[q].role == TD_ROLE_CHANNELS && td_chance(on->random, 85)) {
            td_wish_for(on->wishes, wish->slot, block * td_between(on->random, 1, 2))->firm = true;
        }
    }
}

static canvas canvas_of(td_wishes *wishes, td_random *random) {
    return (canvas){wishes, random, wishes->simplest.op, 0, wishes->simplest.axes};
}

void td_add_motif(td_wishes *wishes, td_random *random) {
    static void (*const motifs[])(const canvas *) = {one_output,     kernel_is_input,
                                                     patches,        pointwise,
                                                     same_size,      same_size,
                                                     symmetric_pads, deep_pad,
                                                     deep_pad,       depthwise,
                                                     cube,           equal_pair,
                                                     round_channels, one_value_on_every_axis};
    canvas on = canvas_of(wishes, random);
    if (td_chance(random, 25)) {
        on.first_axis = (int)td_below(random, on.end_axis);
        on.end_axis = on.first_axis + 1;
    }
    motifs[td_below(random, TD_COUNT(motifs))](&on);
}

void td_add_layer(td_wishes *wishes, td_random *random) {
    static const int64_t channels[] = {3, 16, 24, 32, 32, 48, 64, 64, 64, 96, 128, 128, 256};
    static const int64_t sides[] = {4, 7, 7, 8, 13, 14, 14, 16, 28, 32, 56};
    canvas on = canvas_of(wishes, random);
    (td_chance(random, 65) ? same_size : pointwise)(&on);
    int64_t side = sides[td_below(random, TD_COUNT(sides))];
    for (int p = 0; p < on.op->param_count; p++) {
        td_role role = on.op->quantities[p].role;
        for (int axis = 0; role == TD_ROLE_SIZE && axis < on.end_axis; axis++) {
            td_wish_firmly(wishes, (td_slot){p, axis}, side)->firm = false;
        }
        if (role == TD_ROLE_CHANNELS) {
            td_wish_firmly(wishes, (td_slot){p, 0}, channels[td_below(random, TD_COUNT(channels))]);
        }
    }
}

void td_add_sliver(td_wishes *wishes, td_random *random) {
    static const int64_t vectors[] = {4, 8, 8, 8, 16, 16, 32};
    canvas on = canvas_of(wishes, random);
    on.first_axis = td_chance(random, 50) ? on.end_axis - 1 : 0;
    same_size(&on);
    on.first_axis = on.end_axis - 1;
    int64_t lanes = vectors[td_below(random, TD_COUNT(vectors))];
    int64_t row = td_between(random, 6, 34);
    for (int q = 0; q < on.op->quantity_count; q++) {
        td_role role = on.op->quantities[q].role;
        if (role == TD_ROLE_CHANNELS) {
            td_wish_firmly(wishes, (td_slot){q, 0}, lanes);
        } else if (role == TD_ROLE_SIZE && q < on.op->param_count) {
            set_list(&on, q, row);
        }
    }
}

void td_add_straddle(td_wishes *wishes, td_random *random) {
    canvas on = canvas_of(wishes, random);
    if (given(&on, TD_ROLE_KERNEL) < 0) {
        return;
    }
    on.first_axis = td_chance(random, 40) ? on.end_axis - 1 : (int)td_below(random, on.end_axis);
    on.end_axis = on.first_axis + 1;
    int64_t size = td_between(random, 1, 3);
    int64_t pad = td_between(random, 1, 3);
    bool by_stride = td_chance(random, 65);
    set_role(&on, TD_ROLE_SIZE, size);
    set_role(&on, TD_ROLE_PAD, pad);
    set_role(&on, TD_ROLE_KERNEL, by_stride ? 1 : 2);
    set_role(&on, TD_ROLE_STRIDE, by_stride ? pad + size : td_between(random, 1, 3));
    set_role(&on, TD_ROLE_DILATION, by_stride ? td_between(random, 1, 3) : 2 * pad + size - 1);
}
