#include "fuzz/triage/cause.h"

#include <ctype.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/layout.h"

/* What a parameter adds to a case, over all its axes: 1 if nothing. The pads count as one. */
static int64_t magnitude(const td_shape *shape, int p) {
    const td_quantity *params = shape->op->quantities;
    int64_t product = 1;
    for (int q = 0; q < shape->op->param_count; q++) {
        bool counts = q == p || (params[p].role == TD_ROLE_PAD && params[q].role == TD_ROLE_PAD);
        for (int axis = 0; counts && axis < td_shape_width(shape, q); axis++) {
            product = td_mul(product, shape->value[q][axis] - td_quantity_min(&params[q]) + 1);
        }
    }
    return product;
}

static unsigned features_of(const td_case *c) {
    unsigned features = 0;
    for (int p = 0; p < c->shape.op->param_count; p++) {
        bool optional = c->shape.op->quantities[p].fallback != TD_REQUIRED;
        features |= (unsigned)(optional && magnitude(&c->shape, p) > 1) << p;
    }
    return features;
}

/* The tensor that reaches over the most elements; of equals, the first. */
static int widest_tensor(const td_case *c, int64_t *span) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    int widest = 0;
    *span = 0;
    for (int t = 0; t < operands.count; t++) {
        td_placement placement = {0};
        if (operands.at[t].rank > 0) {
            td_place(c, &operands, t, &placement);
        }
        widest = placement.span > *span ? t : widest;
        *span = td_max(*span, placement.span);
    }
    return widest;
}

static uint64_t hash_without_numbers(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++) {
        hash = isdigit((unsigned char)*text) ? hash : td_hash(hash, (unsigned char)*text);
    }
    return hash;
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
                      .needs_data = failure->needs_data,
                      .seen_once = failure->kind == TD_KIND_UNSTABLE && failure->failed == 1,
                      .long_history = c->before_count > TD_LONGEST_EDITED_HISTORY,
                      .features = features_of(c),
                      .wording = hash_without_numbers(failure->verdict.message)};
    cause.widest = widest_tensor(c, &cause.span);
    for (int q = 0; q < op->quantity_count; q++) {
        int64_t size =
            q < op->param_count ? magnitude(&c->shape, q) : td_shape_get(&c->shape, q, 0);
        cause.sizes[q] = (int32_t)td_min(size, INT32_MAX);
    }
    return cause;
}

/* The same parameters in use, at much the same values, but for the roles in `incidental`, which
 * need only be small. */
static bool alike_in_shape(const td_cause *a, const td_cause *b, unsigned incidental) {
    int64_t spread = a->needs_data && b->needs_data ? 4 : 1; /* luck sets the size */
    enum { TINY = 4, SMALL = 16 };
    for (int p = 0; p < a->op->param_count; p++) {
        int64_t low = td_min(a->sizes[p], b->sizes[p]);
        int64_t high = td_max(a->sizes[p], b->sizes[p]);
        bool close =
            high <= low + low / 2 || (low > 1 && high <= td_max(TINY, td_mul(spread, low)));
        if (!close && !((incidental >> a->op->quantities[p].role & 1) && high <= SMALL)) {
            return false;
        }
    }
    return true;
}

/* One K or one count of pixels, however it is factored. */
static bool alike_in_product(const td_cause *a, const td_cause *b) {
    enum { LEAST_TELLING = 4 };
    for (int q = a->op->param_count; q < a->op->quantity_count; q++) {
        int64_t value = a->sizes[q];
        if (a->op->quantities[q].role == TD_ROLE_PRODUCT && value > LEAST_TELLING &&
            value == b->sizes[q]) {
            return true;
        }
    }
    return false;
}

/* An offset that wraps stops the shrinking at one size of one tensor, whichever extents or strides
 * make it up. The minimised sizes differ by a last step along one axis: a factor of 2 at most. */
static bool alike_in_reach(const td_cause *a, const td_cause *b) {
    enum { LEAST_WRAP = 1 << 15 };
    return a->features == b->features && a->widest == b->widest &&
           td_min(a->span, b->span) > LEAST_WRAP &&
           td_max(a->span, b->span) / 2 <= td_min(a->span, b->span);
}

/* Where rounding, chance or earlier calls decide, minimising ends on many shapes for one cause. */
static bool ends_anywhere(const td_cause *cause) {
    return cause->fill != TD_FILL_EXACT || cause->kind == TD_KIND_PRECISION ||
           cause->kind == TD_KIND_HISTORY || cause->kind == TD_KIND_UNSTABLE;
}

static bool same_symptom(const td_cause *a, const td_cause *b) {
    return a->symptom == b->symptom ||
           (td_kind_is_of_values(a->symptom) && td_kind_is_of_values(b->symptom));
}

static bool are_kinds(const td_cause *a, const td_cause *b, td_kind one, td_kind other) {
    return (a->kind == one && b->kind == other) || (a->kind == other && b->kind == one);
}

/* A fault that any data shows has been minimised to its least shape, and is absent below it. */
static bool lies_below(const td_cause *cause, const td_cause *least) {
    for (int p = 0; !least->needs_data && p < least->op->param_count; p++) {
        if (cause->sizes[p] < least->sizes[p]) {
            return true;
        }
    }
    return false;
}

static bool same_cause_of_other_kind(const td_cause *a, const td_cause *b) {
    if (are_kinds(a, b, TD_KIND_HISTORY, TD_KIND_UNSTABLE)) {
        /* State from beyond the calls that a campaign remembers looks like chance. */
        const td_cause *unstable = a->kind == TD_KIND_UNSTABLE ? a : b;
        return unstable->seen_once && same_symptom(a, b);
    }
    if (a->layout != b->layout || a->dtype != b->dtype) {
        return false;
    }
    if (are_kinds(a, b, TD_KIND_WRONG_VALUE, TD_KIND_PRECISION)) {
        /* A wrong term that happens to be small. */
        bool below = a->kind == TD_KIND_PRECISION ? lies_below(a, b) : lies_below(b, a);
        return !below && alike_in_shape(a, b, 1U << TD_ROLE_FLAG | 1U << TD_ROLE_CHANNELS);
    }
    /* In a strided view, the wrong element may be another one or the NaN between them. */
    return are_kinds(a, b, TD_KIND_WRONG_VALUE, TD_KIND_NONFINITE) && a->layout == TD_STRIDED &&
           a->fill == b->fill && a->features == b->features;
}

/* Parameters that are only there to give some sample a place, or some view a second element. */
static unsigned incidental_roles(const td_cause *a, const td_cause *b) {
    unsigned placing = 1U << TD_ROLE_SIZE | 1U << TD_ROLE_PAD;
    unsigned stepping = 1U << TD_ROLE_SIZE | 1U << TD_ROLE_CHANNELS | 1U << TD_ROLE_KERNEL;
    return (a->needs_data || b->needs_data ? placing : 0) |
           (a->layout == TD_STRIDED ? stepping : 0);
}

bool td_same_cause(const td_cause *a, const td_cause *b) {
    if (a->op != b->op) {
        return false;
    }
    if (a->kind != b->kind) {
        return same_cause_of_other_kind(a, b);
    }
    if (a->kind == TD_KIND_HAZARD) {
        return a->wording == b->wording;
    }
    if (a->long_history || b->long_history || (a->seen_once && b->seen_once)) {
        return same_symptom(a, b);
    }
    bool same_width = td_format_of(a->dtype)->bytes == td_format_of(b->dtype)->bytes;
    if (same_width && alike_in_reach(a, b)) {
        return true;
    }
    if (a->layout != b->layout) {
        return false;
    }
    if (ends_anywhere(a) && ends_anywhere(b)) {
        unsigned shared = a->features & b->features;
        bool nested = shared == a->features || shared == b->features;
        return nested && (same_width || a->kind == TD_KIND_HISTORY || a->kind == TD_KIND_UNSTABLE);
    }
    return same_width && (alike_in_shape(a, b, incidental_roles(a, b)) ||
                          (a->features == b->features && alike_in_product(a, b)));
}
