#include "fuzz/findings/cause.h"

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

/* The same parameters in use, at much the same values, but for the roles in `incidental`, which
 * need only be small. */
static bool alike_in_shape(const td_failure *one, const td_failure *other, unsigned incidental) {
    const td_shape *a = &one->c.shape;
    const td_shape *b = &other->c.shape;
    int64_t spread = one->needs_data && other->needs_data ? 4 : 1; /* luck sets the size */
    enum { TINY = 4, SMALL = 16 };
    for (int p = 0; p < a->op->param_count; p++) {
        int64_t low = td_min(magnitude(a, p), magnitude(b, p));
        int64_t high = td_max(magnitude(a, p), magnitude(b, p));
        bool close =
            high <= low + low / 2 || (low > 1 && high <= td_max(TINY, td_mul(spread, low)));
        if (!close && !((incidental >> a->op->quantities[p].role & 1) && high <= SMALL)) {
            return false;
        }
    }
    return true;
}

/* One K or one count of pixels, however it is factored. */
static bool alike_in_product(const td_shape *a, const td_shape *b) {
    enum { LEAST_TELLING = 4 };
    for (int q = a->op->param_count; q < a->op->quantity_count; q++) {
        int64_t value = td_shape_get(a, q, 0);
        if (a->op->quantities[q].role == TD_ROLE_PRODUCT && value > LEAST_TELLING &&
            value == td_shape_get(b, q, 0)) {
            return true;
        }
    }
    return false;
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

/* An offset that wraps stops the shrinking at one size of one tensor, whichever extents or strides
 * make it up. The minimised sizes differ by a last step along one axis: a factor of 2 at most. */
static bool alike_in_reach(const td_case *a, const td_case *b) {
    enum { LEAST_WRAP = 1 << 15 };
    int64_t one, other;
    return features_of(a) == features_of(b) && widest_tensor(a, &one) == widest_tensor(b, &other) &&
           td_min(one, other) > LEAST_WRAP && td_max(one, other) / 2 <= td_min(one, other);
}

/* Where rounding, chance or earlier calls decide, minimising ends on many shapes for one cause. */
static bool ends_anywhere(const td_failure *failure) {
    return failure->c.fill != TD_FILL_EXACT || failure->kind == TD_KIND_PRECISION ||
           failure->kind == TD_KIND_HISTORY || failure->kind == TD_KIND_UNSTABLE;
}

static bool equal_but_for_numbers(const char *a, const char *b) {
    for (;; a++, b++) {
        while (isdigit((unsigned char)*a)) {
            a++;
        }
        while (isdigit((unsigned char)*b)) {
            b++;
        }
        if (*a != *b || *a == '\0') {
            return *a == *b;
        }
    }
}

static bool same_symptom(const td_failure *a, const td_failure *b) {
    return a->verdict.kind == b->verdict.kind ||
           (td_kind_is_of_values(a->verdict.kind) && td_kind_is_of_values(b->verdict.kind));
}

static bool are_kinds(const td_failure *a, const td_failure *b, td_kind one, td_kind other) {
    return (a->kind == one && b->kind == other) || (a->kind == other && b->kind == one);
}

/* A fault that any data shows has been minimised to its least shape, and is absent below it. */
static bool lies_below(const td_failure *failure, const td_failure *least) {
    for (int p = 0; !least->needs_data && p < least->c.shape.op->param_count; p++) {
        if (magnitude(&failure->c.shape, p) < magnitude(&least->c.shape, p)) {
            return true;
        }
    }
    return false;
}

static bool same_cause_of_other_kind(const td_failure *a, const td_failure *b) {
    if (are_kinds(a, b, TD_KIND_HISTORY, TD_KIND_UNSTABLE)) {
        /* State from beyond the calls that a campaign remembers looks like chance. */
        const td_failure *unstable = a->kind == TD_KIND_UNSTABLE ? a : b;
        return unstable->failed == 1 && same_symptom(a, b);
    }
    if (a->c.layout != b->c.layout || a->c.dtype != b->c.dtype) {
        return false;
    }
    if (are_kinds(a, b, TD_KIND_WRONG_VALUE, TD_KIND_PRECISION)) {
        /* A wrong term that happens to be small. */
        bool below = a->kind == TD_KIND_PRECISION ? lies_below(a, b) : lies_below(b, a);
        return !below && alike_in_shape(a, b, 1U << TD_ROLE_FLAG | 1U << TD_ROLE_CHANNELS);
    }
    /* In a strided view, the wrong element may be another one or the NaN between them. */
    return are_kinds(a, b, TD_KIND_WRONG_VALUE, TD_KIND_NONFINITE) && a->c.layout == TD_STRIDED &&
           a->c.fill == b->c.fill && features_of(&a->c) == features_of(&b->c);
}

/* Parameters that are only there to give some sample a place, or some view a second element. */
static unsigned incidental_roles(const td_failure *a, const td_failure *b) {
    unsigned placing = 1U << TD_ROLE_SIZE | 1U << TD_ROLE_PAD;
    unsigned stepping = 1U << TD_ROLE_SIZE | 1U << TD_ROLE_CHANNELS | 1U << TD_ROLE_KERNEL;
    return (a->needs_data || b->needs_data ? placing : 0) |
           (a->c.layout == TD_STRIDED ? stepping : 0);
}

bool td_same_cause(const td_failure *a, const td_failure *b) {
    if (a->c.shape.op != b->c.shape.op) {
        return false;
    }
    if (a->kind != b->kind) {
        return same_cause_of_other_kind(a, b);
    }
    if (a->kind == TD_KIND_HAZARD) {
        return equal_but_for_numbers(a->verdict.message, b->verdict.message);
    }
    if (td_max(a->c.before_count, b->c.before_count) > TD_LONGEST_EDITED_HISTORY) {
        return same_symptom(a, b);
    }
    bool same_width = td_format_of(a->c.dtype)->bytes == td_format_of(b->c.dtype)->bytes;
    if (same_width && alike_in_reach(&a->c, &b->c)) {
        return true;
    }
    if (a->c.layout != b->c.layout) {
        return false;
    }
    if (ends_anywhere(a) && ends_anywhere(b)) {
        unsigned shared = features_of(&a->c) & features_of(&b->c);
        bool nested = shared == features_of(&a->c) || shared == features_of(&b->c);
        return nested && (same_width || a->kind == TD_KIND_HISTORY || a->kind == TD_KIND_UNSTABLE);
    }
    return same_width && (alike_in_shape(a, b, incidental_roles(a, b)) ||
                          (features_of(&a->c) == features_of(&b->c) &&
                           alike_in_product(&a->c.shape, &b->c.shape)));
}
