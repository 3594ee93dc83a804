#include "fuzz/triage/cause.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/layout.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/triage/minimise/order.h"

/* Sizes of a parameter that minimising often leaves, although the fault does not need them. */
enum { TINY = 4, SMALL = 16 };

/* Costs of a case, in estimated nanoseconds. The minimiser's effort allows under a thousand runs of
 * a rough one. */
enum { LARGE_COST = 200000, ROUGH_COST = 10000000 };

/* 1 at the plainest value, and 0 for an empty axis. How far a real number shrinks depends on the
 * data, so it always has size 1. */
static int64_t size_of_value(const td_quantity *param, int64_t value) {
    int64_t distance = param->role == TD_ROLE_REAL ? 0 : value - td_plainest_value(param);
    return (param->role == TD_ROLE_VALUE ? llabs(distance) : distance) + 1;
}

/* A parameter's size is the product over its axes. So a stride of 2 has size 2 on whichever axis it
 * lies. The pads at both ends count as one parameter. */
static int64_t size_of(const td_shape *shape, int p) {
    const td_quantity *params = shape->op->quantities;
    int64_t product = 1;
    for (int q = 0; q < shape->op->param_count; q++) {
        bool counts = q == p || (params[p].role == TD_ROLE_PAD && params[q].role == TD_ROLE_PAD);
        for (int axis = 0; counts && axis < td_shape_width(shape, q); axis++) {
            product = td_mul_sat(product, size_of_value(&params[q], shape->value[q][axis]));
        }
    }
    return product;
}

static unsigned options_in_use(const td_case *c) {
    unsigned features = 0;
    for (int p = 0; p < c->shape.op->param_count; p++) {
        bool optional = c->shape.op->quantities[p].default_value != TD_REQUIRED;
        features |= (unsigned)(optional && size_of(&c->shape, p) > 1) << p;
    }
    return features;
}

/* Identifies the pads, strides and dilations in use, each with its axis; 0 if there is none. */
static uint64_t hash_of_window(const td_shape *shape) {
    uint64_t hash = 0;
    for (int p = 0; p < shape->op->param_count; p++) {
        const td_quantity *param = &shape->op->quantities[p];
        for (int axis = 0; param->per_axis && param->default_value != TD_REQUIRED &&
                           axis < td_shape_width(shape, p);
             axis++) {
            if (size_of_value(param, shape->value[p][axis]) > 1) {
                hash = td_hash(hash, (uint64_t)p * TD_MAX_AXES + (uint64_t)axis);
            }
        }
    }
    return hash;
}

/* The tensor whose memory spans the most elements; the first, in a tie. */
static int largest_tensor(const td_case *c, int64_t *span) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    int largest = 0;
    *span = 0;
    for (int t = 0; t < operands.count; t++) {
        td_placement placement = {0};
        if (operands.at[t].rank > 0) {
            td_place(c, &operands, t, &placement);
        }
        largest = placement.span + placement.skipped > *span ? t : largest;
        *span = td_max(*span, placement.span + placement.skipped);
    }
    return largest;
}

static uint64_t hash_without_numbers(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++) {
        hash = isdigit((unsigned char)*text) ? hash : td_hash(hash, (unsigned char)*text);
    }
    return hash;
}

static uint64_t hash_of_advice(const td_verdict *verdict) {
    const char *advice = strstr(verdict->message, "; a profile with ");
    return advice ? td_hash_text(0, advice) : 0;
}

td_cause td_cause_of(const td_failure *failure) {
    const td_case *c = &failure->c;
    const td_op *op = c->shape.op;
    td_cause cause = {.op = op,
                      .kind = failure->kind,
                      .symptom = failure->verdict.kind,
                      .dtype = c->dtype,
                      .layout = c->layout,
                      .fill = c->fill,
                      .output = failure->verdict.comparison.tensor,
                      .needs_data = failure->needs_data,
                      .seen_once = failure->kind == TD_KIND_UNSTABLE && failure->failed == 1,
                      .long_history = c->before_count > TD_LONGEST_EDITED_HISTORY,
                      .cut_short = failure->cut_short == TD_CUT_MINIMISING,
                      .cost = td_cost(&c->shape, c->dtype),
                      .advice_hash = hash_of_advice(&failure->verdict),
                      .features = options_in_use(c),
                      .window_hash = hash_of_window(&c->shape),
                      .site = td_verdict_site(&failure->verdict),
                      .message_hash = hash_without_numbers(failure->verdict.message)};
    cause.largest_tensor = largest_tensor(c, &cause.span);
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        cause.views |= (unsigned)c->views[t].set << t;
    }
    for (int q = 0; q < op->quantity_count; q++) {
        int64_t size = q < op->param_count ? size_of(&c->shape, q) : td_shape_get(&c->shape, q, 0);
        cause.sizes[q] = (int32_t)td_min(size, INT32_MAX);
    }
    return cause;
}

/* Whether each parameter has much the same size in both. A parameter whose role (core/schema.h) has
 * its bit set in `incidental` need only be small in both. */
static bool similar_sizes(const td_cause *a, const td_cause *b, unsigned incidental) {
    for (int p = 0; p < a->op->param_count; p++) {
        int64_t low = td_min(a->sizes[p], b->sizes[p]);
        int64_t high = td_max(a->sizes[p], b->sizes[p]);
        bool within_half = high <= low + low / 2;
        bool both_tiny = low > 1 && high <= TINY;
        /* If only some input values fail, chance decides how far a size shrinks. */
        bool by_chance = a->needs_data && b->needs_data && low > 1 && high <= 4 * low;
        bool is_incidental =
            (incidental >> a->op->quantities[p].role & 1) && low > 0 && high <= SMALL;
        if (!within_half && !both_tiny && !by_chance && !is_incidental) {
            return false;
        }
    }
    return true;
}

/* Whether both have nearly the same GEMM K, or number of pixels, however it is factored. It may
 * differ by an eighth, since not every value can be factored. Products of up to 4 agree by chance
 * too often, and so do a signature's, which has one for any two adjacent axes. */
static bool similar_product(const td_cause *a, const td_cause *b) {
    for (int q = a->op->param_count; !a->op->signature && q < a->op->quantity_count; q++) {
        int64_t low = td_min(a->sizes[q], b->sizes[q]);
        if (a->op->quantities[q].role == TD_ROLE_PRODUCT && low > 4 &&
            td_max(a->sizes[q], b->sizes[q]) <= low + low / 8) {
            return true;
        }
    }
    return false;
}

static bool nested_features(const td_cause *a, const td_cause *b) {
    unsigned shared = a->features & b->features;
    return shared == a->features || shared == b->features;
}

/* A fault that overflows an offset of 16 bits or more needs one tensor of a certain size, whatever
 * its extents and strides. Minimised cases differ in that size by a factor of 2 at most. If they
 * nearly agree, one may also keep an option, as a dilation makes the other tensors smaller. */
static bool same_overflow(const td_cause *a, const td_cause *b) {
    int64_t low = td_min(a->span, b->span), high = td_max(a->span, b->span);
    return a->largest_tensor == b->largest_tensor && low > INT16_MAX + 1 &&
           (a->features == b->features
                ? high / 2 <= low
                : high - low <= low / 8 && nested_features(a, b) && a->layout == b->layout);
}

/* Where rounding, chance or earlier calls decide, one fault shrinks to many different shapes. A
 * signature's fills are no sign of rounding: they are what brings a maximum or a tail to light. */
static bool shape_is_unreliable(const td_cause *cause) {
    return (cause->fill != TD_FILL_EXACT && !cause->op->signature) ||
           cause->kind == TD_KIND_PRECISION || cause->kind == TD_KIND_HISTORY ||
           cause->kind == TD_KIND_UNSTABLE;
}

static bool same_symptom(const td_cause *a, const td_cause *b) {
    return a->symptom == b->symptom ||
           (td_kind_is_numeric(a->symptom) && td_kind_is_numeric(b->symptom));
}

/* Whether some parameter of `a` is smaller than in `b`. */
static bool is_smaller_somewhere(const td_cause *a, const td_cause *b) {
    for (int p = 0; p < a->op->param_count; p++) {
        if (a->sizes[p] < b->sizes[p]) {
            return true;
        }
    }
    return false;
}

static bool same_width(const td_cause *a, const td_cause *b) {
    return td_format_of(a->dtype)->bytes == td_format_of(b->dtype)->bytes;
}

/* Whether each parameter either has the same size in both, or is at most `limit` in both. */
static bool differ_only_up_to(const td_cause *a, const td_cause *b, int limit) {
    for (int p = 0; p < a->op->param_count; p++) {
        if (a->sizes[p] != b->sizes[p] && td_max(a->sizes[p], b->sizes[p]) > limit) {
            return false;
        }
    }
    return true;
}

/* Whether `larger` has every setting that `least` needs, and two thirds of each size. */
static bool is_within(const td_cause *least, const td_cause *larger) {
    for (int p = 0; p < least->op->param_count; p++) {
        if (larger->sizes[p] + larger->sizes[p] / 2 < least->sizes[p]) {
            return false;
        }
    }
    return (least->features & ~larger->features) == 0 &&
           (least->dtype == TD_F32 || same_width(least, larger)) &&
           (least->layout == TD_CONTIGUOUS || least->layout == larger->layout);
}

/* Whether minimising may have stopped far from the least case, for lack of time or effort. */
static bool is_rough(const td_cause *cause) {
    return cause->cut_short || cause->cost > ROUGH_COST;
}

bool td_cause_is_large_and_within(const td_cause *least, const td_cause *larger) {
    return least->cost > LARGE_COST && is_within(least, larger);
}

/* Whether `a` is a rough case of the fault of `b`. */
static bool is_rough_repeat(const td_cause *a, const td_cause *b) {
    return is_rough(a) && (td_cause_is_large_and_within(b, a) ||
                           (a->cut_short && is_rough(b) && (b->cut_short || is_within(b, a))));
}

/* Whether `b` fails on the plainest data, and `a` is `b` with some sizes raised. It must keep the
 * sizes of `b` that are not small, of which there must be one. Of a large case, one is enough. */
static bool extends(const td_cause *a, const td_cause *b) {
    bool keeps_one = false, keeps_all = true;
    for (int p = 0; p < a->op->param_count; p++) {
        keeps_one |= b->sizes[p] > SMALL && a->sizes[p] == b->sizes[p];
        keeps_all &= b->sizes[p] <= SMALL || a->sizes[p] == b->sizes[p];
    }
    return b->fill == TD_FILL_EXACT && keeps_one && (keeps_all || b->cost > LARGE_COST) &&
           is_within(b, a);
}

/* Too little range or precision shows as any numeric kind, depending on the data. */
static bool both_need_inexact_data(const td_cause *a, const td_cause *b) {
    if (a->fill == TD_FILL_EXACT || b->fill == TD_FILL_EXACT || a->layout != b->layout ||
        (a->fill == TD_FILL_NONFINITE) != (b->fill == TD_FILL_NONFINITE)) {
        return false;
    }
    if (a->kind == TD_KIND_PRECISION) {
        return same_width(a, b) ? nested_features(a, b) : a->fill == TD_FILL_NONFINITE;
    }
    return same_width(a, b) && a->features == b->features && differ_only_up_to(a, b, SMALL);
}

/* A kernel that ignores a tensor's strides reads some other element, a gap or stale memory. What it
 * finds there decides the kind, and which small shape and type show it. Where that is left from
 * earlier calls, as in `b`, chance decides how far the case shrinks. */
static bool misread_same_views(const td_cause *a, const td_cause *b) {
    bool reads_stale = b->kind == TD_KIND_HISTORY && !(a->views & ~b->views) && is_within(a, b);
    return a->views && same_symptom(a, b) && nested_features(a, b) &&
           (reads_stale || (a->views == b->views && differ_only_up_to(a, b, TINY)));
}

/* Whether `a` is the fault of `b`, although their kinds of failure differ. */
static bool is_same_fault_of_other_kind(const td_cause *a, const td_cause *b) {
    if (a->kind == TD_KIND_UNSTABLE && b->kind == TD_KIND_HISTORY) {
        /* State left by calls that are no longer in the log, or by the case's own repeats, looks
         * like chance. */
        return same_symptom(a, b) && (a->seen_once || similar_sizes(a, b, 0) ||
                                      (is_within(b, a) && differ_only_up_to(a, b, TINY)));
    }
    /* The minimiser keeps the kind. Beside the size that the fault needs, such as one past a tile,
     * others may decide whether a wrong term shows as a NaN, as a wrong value or as rounding. */
    if (td_kind_is_numeric(a->kind) && td_kind_is_numeric(b->kind) &&
        (extends(a, b) || both_need_inexact_data(a, b))) {
        return true;
    }
    if (b->kind != TD_KIND_WRONG_VALUE || a->layout != b->layout || a->dtype != b->dtype) {
        return false;
    }
    if (a->kind == TD_KIND_PRECISION) {
        /* A wrong term that happens to be small looks like rounding. But a fault that shows on any
         * data has been shrunk to its least shape, so it cannot explain a smaller one. */
        return (b->needs_data || !is_smaller_somewhere(a, b)) &&
               similar_sizes(a, b,
                             1U << TD_ROLE_FLAG | 1U << TD_ROLE_CHANNELS | 1U << TD_ROLE_EXTENT);
    }
    /* A wrong index into a strided view reads another element, or the NaN that fills the gaps. */
    return a->kind == TD_KIND_NONFINITE && a->layout == TD_STRIDED && a->fill == b->fill &&
           a->features == b->features;
}

/* Some parameters survive minimising without being part of the fault. A failure that needs certain
 * data needs an image large enough for a sample to land in the right place. One that needs a
 * strided view needs a second element along some axis. */
static unsigned incidental_roles(const td_cause *a, const td_cause *b) {
    unsigned for_data = 1U << TD_ROLE_SIZE | 1U << TD_ROLE_PAD;
    unsigned for_view =
        1U << TD_ROLE_SIZE | 1U << TD_ROLE_CHANNELS | 1U << TD_ROLE_KERNEL | 1U << TD_ROLE_EXTENT;
    return (a->needs_data || b->needs_data ? for_data : 0) |
           (a->layout == TD_STRIDED ? for_view : 0);
}

/* A fault in a pad, stride or dilation on one axis needs some second element to show, and several
 * tiny shapes give it one. A pad may be as long as a dilated window. */
static bool need_same_window(const td_cause *a, const td_cause *b) {
    for (int p = 0; p < a->op->param_count; p++) {
        int limit = a->op->quantities[p].role == TD_ROLE_PAD ? SMALL / 2 : TINY;
        if (a->sizes[p] != b->sizes[p] && td_max(a->sizes[p], b->sizes[p]) > limit) {
            return false;
        }
    }
    return a->features == b->features && a->window_hash && a->window_hash == b->window_hash;
}

bool td_same_cause(const td_cause *a, const td_cause *b) {
    if (a->op != b->op || td_distinct_sites(&a->site, &b->site)) {
        return false;
    }
    if (td_same_site(&a->site, &b->site)) {
        return true;
    }
    if (a->op->signature && td_kind_is_numeric(a->kind) && td_kind_is_numeric(b->kind) &&
        a->output != b->output) {
        return false;
    }
    if (misread_same_views(a, b) || misread_same_views(b, a) ||
        (same_symptom(a, b) && (is_rough_repeat(a, b) || is_rough_repeat(b, a)))) {
        return true;
    }
    if (a->kind != b->kind) {
        return is_same_fault_of_other_kind(a, b) || is_same_fault_of_other_kind(b, a);
    }
    if (a->kind == TD_KIND_HAZARD) {
        return a->message_hash == b->message_hash; /* the pipeline checker names the instructions */
    }
    if (a->long_history || b->long_history || (a->seen_once && b->seen_once)) {
        return same_symptom(a, b); /* their shapes were not minimised */
    }
    /* A limit on size may be passed along any parameter. Small cases that need different options
     * are more likely to be two faults with one vague message. */
    bool same_error = a->kind == TD_KIND_ERROR && a->message_hash == b->message_hash &&
                      (a->features == b->features || td_min(a->span, b->span) > SMALL);
    bool same_advice = a->advice_hash && a->advice_hash == b->advice_hash;
    if (same_width(a, b) && (same_error || same_advice || same_overflow(a, b))) {
        return true;
    }
    if (a->layout != b->layout) {
        /* An intermittent failure may pass by chance in the plainer layout. */
        return a->kind == TD_KIND_UNSTABLE && same_symptom(a, b) &&
               (is_within(a, b) || is_within(b, a));
    }
    if (shape_is_unreliable(a) && shape_is_unreliable(b)) {
        return nested_features(a, b) &&
               (same_width(a, b) || a->kind == TD_KIND_HISTORY || a->kind == TD_KIND_UNSTABLE);
    }
    return same_width(a, b) &&
           (similar_sizes(a, b, incidental_roles(a, b)) || need_same_window(a, b) ||
            (a->features == b->features && similar_product(a, b)));
}
