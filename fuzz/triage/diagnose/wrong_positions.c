/* Describes which elements of an output fail, such as "only in the last 3 of 19 rows". Each clause
 * holds for every failing element, and a clause that chance could explain is left out. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/integer.h"
#include "core/signature/signature.h"
#include "fuzz/triage/diagnose/sum_terms.h"

/* A clause is reported only if random failures would satisfy it with at most this probability. */
#define SIGNIFICANCE 1e-3

enum { MOST_LISTED = 4, WIDEST_BORDER = 3 };

typedef struct {
    const bool *fails; /* by element */
    bool *hit;         /* scratch, by position along an axis */
    int64_t count, failed;
    bool varies;         /* from run to run */
    int64_t independent; /* how many failures count as statistically independent */
} failure_mask;

/* The positions along one axis at which some element fails. */
typedef struct {
    td_axis axis;
    int64_t count, last;
    int64_t period; /* the distance between each and the next; 0 if it varies */
    int64_t at[MOST_LISTED];
    const char *const *borders; /* the names of both ends of a row or column axis, or NULL */
} projection;

static projection project(const failure_mask *mask, td_axis axis) {
    projection found = {.axis = axis, .period = 1};
    memset(mask->hit, 0, (size_t)axis.extent);
    for (int64_t i = 0; i < mask->count; i++) {
        if (mask->fails[i]) {
            mask->hit[i / axis.step % axis.extent] = true;
        }
    }
    for (int64_t at = 0; at < axis.extent; at++) {
        if (!mask->hit[at]) {
            continue;
        }
        if (found.count > 0) {
            found.period =
                found.count == 1 || found.period == at - found.last ? at - found.last : 0;
        }
        if (found.count < MOST_LISTED) {
            found.at[found.count] = at;
        }
        found.last = at;
        found.count++;
    }
    return found;
}

/* Whether `failed` elements picked at random might all lie in `part` of `whole` positions. A part
 * that may lie `anywhere` is one of C(whole, part), which multiplies the probability. */
static bool may_be_chance(int64_t part, int64_t whole, int64_t failed, bool anywhere) {
    double log_chance = (double)failed * log((double)part / (double)whole);
    for (int64_t i = 0; anywhere && i < part; i++) {
        log_chance += log((double)(whole - i) / (double)(i + 1));
    }
    return log_chance > log(SIGNIFICANCE);
}

static void append_border(char *text, size_t size, const projection *found, bool far) {
    if (found->borders && found->count <= WIDEST_BORDER) {
        td_append(text, size, " (the %s border)", found->borders[far]);
    }
}

static bool is_progression(const projection *found) {
    return found->period > 0 && found->count > 2;
}

/* Appends " 0 to 6 in steps of 2" for a progression, or else " 1, 2 and 5". */
static void append_indices(char *text, size_t size, const projection *found) {
    if (is_progression(found)) {
        td_append(text, size, " %" PRId64 " to %" PRId64, found->at[0], found->last);
        if (found->period > 1) {
            td_append(text, size, " in steps of %" PRId64, found->period);
        }
        return;
    }
    for (int i = 0; i < found->count; i++) {
        const char *separator = i + 1 < found->count ? "," : " and";
        td_append(text, size, "%s %" PRId64, i == 0 ? "" : separator, found->at[i]);
    }
}

static void append_positions(char *text, size_t size, const projection *found) {
    int64_t extent = found->axis.extent;
    bool near = found->at[0] == 0, far = found->last == extent - 1;
    if (found->period == 1 && (near || far) && found->count == extent - 1 && found->count > 1) {
        td_append(text, size, "every %s but the %s", found->axis.noun, far ? "first" : "last");
    } else if (found->period == 1 && (near || far)) {
        td_append_end(text, size, far ? "last" : "first", found->count, found->axis);
        append_border(text, size, found, far);
    } else if (is_progression(found) || found->count <= MOST_LISTED) {
        td_append_noun(text, size, found->axis.noun, found->count);
        append_indices(text, size, found);
    } else {
        td_append(text, size, "%" PRId64 " of the %" PRId64 " ", found->count, extent);
        td_append_noun(text, size, found->axis.noun, extent);
    }
}

static bool is_partial(const projection *found) {
    return found->count < found->axis.extent;
}

/* Describes the failing channels by their group and their position within it. Returns false if that
 * description would include channels that pass. */
static bool append_by_group(char *text, size_t size, const failure_mask *mask,
                            const td_shape *shape, int p, const projection *flat) {
    if (p < 0) {
        return false;
    }
    char noun[32];
    const char *plural = shape->op->quantities[p].name;
    snprintf(noun, sizeof noun, "%.*s", (int)strlen(plural) - 1, plural);
    td_axis axis = flat->axis;
    int64_t each = axis.extent / shape->value[p][0];
    projection groups = project(mask, (td_axis){noun, axis.step * each, shape->value[p][0]});
    projection within = project(mask, (td_axis){axis.noun, axis.step, each});
    if (groups.count * within.count != flat->count) {
        return false;
    }
    if (is_partial(&within)) {
        append_positions(text, size, &within);
        td_append(text, size, " of ");
    }
    if (is_partial(&groups)) {
        append_positions(text, size, &groups);
    } else {
        td_append(text, size, "each %s", noun);
    }
    return true;
}

/* Appends a clause for an axis of a signature, which is known by its extent, such as `n`. */
static void append_along_extent(char *text, size_t size, const projection *found) {
    const char *name = found->axis.noun;
    int64_t extent = found->axis.extent;
    char count[32] = "";
    if (found->count > 1) {
        snprintf(count, sizeof count, " %" PRId64, found->count);
    }
    td_append(text, size, text[0] ? ", " : "only ");
    if (found->period == 1 && found->last == extent - 1) {
        td_append(text, size, "where %s is past %" PRId64 " (the last%s of %" PRId64 ")", name,
                  found->at[0], count, extent);
    } else if (found->period == 1 && found->at[0] == 0) {
        td_append(text, size, "at the start of %s (the first%s of %" PRId64 ")", name, count,
                  extent);
    } else if (is_progression(found) || found->count <= MOST_LISTED) {
        td_append(text, size, "along %s at", name);
        append_indices(text, size, found);
    } else {
        td_append(text, size, "at%s of the %" PRId64 " places along %s", count, extent, name);
    }
}

/* An axis such as heads*group is described by its two factors, if that includes no position that
 * passes. */
static void append_by_factors(char *text, size_t size, const failure_mask *mask,
                              const td_shape *shape, const td_formula *extent,
                              const projection *flat) {
    bool has_factors = extent->kind == TD_TIMES && extent->left->params && extent->right->params;
    int64_t each = has_factors ? td_formula_value(extent->right, shape) : 0, step = flat->axis.step;
    if (each > 0) {
        projection parts[] = {
            project(mask, (td_axis){extent->left->text, step * each, flat->axis.extent / each}),
            project(mask, (td_axis){extent->right->text, step, each})};
        if (parts[0].count * parts[1].count == flat->count) {
            for (int i = 0; i < TD_COUNT(parts); i++) {
                if (is_partial(&parts[i])) {
                    append_along_extent(text, size, &parts[i]);
                }
            }
            return;
        }
    }
    append_along_extent(text, size, flat);
}

/* Whether an output near an image's border is computed otherwise than the rest. */
static bool has_borders(const td_shape *shape) {
    for (int p = 0; p < shape->op->param_count; p++) {
        const td_quantity *param = &shape->op->quantities[p];
        bool is_window = param->role == TD_ROLE_KERNEL || param->role == TD_ROLE_PAD;
        for (int axis = 0; is_window && axis < td_shape_width(shape, p); axis++) {
            if (shape->value[p][axis] > td_quantity_min(param)) {
                return true;
            }
        }
    }
    return shape->op->coordinate_map;
}

static void append_axis(char *text, size_t size, const failure_mask *mask,
                        const td_observed_output *observed, int a, projection found) {
    const td_problem *problem = &observed->oracle->problem;
    const td_shape *shape = problem->shape;
    if (shape->op->signature) {
        char name[TD_AXIS_NAME_SIZE];
        const td_formula *extent = shape->op->signature->tensors[observed->tensor].extents[a];
        found.axis.noun = td_name_axis(shape->op, observed->tensor, a, name);
        append_by_factors(text, size, mask, shape, extent, &found);
        return;
    }
    /* The last two spatial axes are an image's rows and columns. */
    for (int inward = 1; inward <= 2 && inward <= shape->op->axes && has_borders(shape); inward++) {
        if (td_axis_follows(problem, observed->tensor, a, TD_ROLE_SIZE, shape->axes - inward)) {
            found.borders = &td_border_names[inward == 1 ? TD_LEFT : TD_TOP];
        }
    }
    td_append(text, size, text[0] ? ", in " : "only in ");
    if (!append_by_group(text, size, mask, shape, td_grouping_of(problem, observed->tensor, a),
                         &found)) {
        append_positions(text, size, &found);
    }
}

/* Appends a clause for each axis along which only some positions fail. Returns how many elements
 * satisfy all the clauses. */
static int64_t append_axes(char *text, size_t size, const failure_mask *mask,
                           const td_observed_output *observed) {
    const td_shape *shape = observed->oracle->problem.shape;
    const td_operand *output = &observed->oracle->problem.operands->at[observed->tensor];
    projection projections[TD_MAX_RANK];
    int64_t bounding_count = 1;
    for (int a = 0; a < output->rank; a++) {
        projections[a] = project(mask, td_axis_of(output, a));
        bounding_count *= projections[a].count;
    }
    int64_t inside = mask->count;
    for (int a = 0; a < output->rank; a++) {
        const projection *found = &projections[a];
        bool at_an_end =
            found->period == 1 && (found->at[0] == 0 || found->last == found->axis.extent - 1);
        bool exact = bounding_count == mask->failed && !shape->op->coordinate_map && !mask->varies;
        if (!is_partial(found) || (!exact && may_be_chance(found->count, found->axis.extent,
                                                           mask->independent, !at_an_end))) {
            continue;
        }
        append_axis(text, size, mask, observed, a, *found);
        inside = inside / found->axis.extent * found->count;
    }
    return inside;
}

/* Traits that an element's sum may have. The first TD_BORDERS mean that a bilinear sample straddles
 * that border; the others, that some or all of its terms are padding. */
enum { SOME_PADDING = TD_BORDERS, ALL_PADDING, TRAITS };

typedef struct {
    const failure_mask *failure_mask;
    int64_t elements[TRAITS], failed[TRAITS];
} trait_counts;

static void count_traits(void *context, const td_terms *terms) {
    trait_counts *self = context;
    unsigned traits = (unsigned)(terms->padding_count > 0) << SOME_PADDING |
                      (unsigned)(terms->padding_count == terms->count) << ALL_PADDING;
    for (int64_t k = 0; k < terms->count; k++) {
        traits |= terms->borders[k];
    }
    for (int t = 0; t < TRAITS; t++) {
        self->elements[t] += traits >> t & 1;
        self->failed[t] += traits >> t & self->failure_mask->fails[terms->index];
    }
}

/* The rarest trait that all failing elements share, unless chance could explain it; else -1. */
static int shared_trait(const trait_counts *c) {
    int best = -1;
    for (int t = 0; t < TRAITS; t++) {
        if (c->failed[t] == c->failure_mask->failed &&
            !may_be_chance(c->elements[t], c->failure_mask->count, c->failure_mask->independent,
                           false) &&
            (best < 0 || c->elements[t] <= c->elements[best])) {
            best = t;
        }
    }
    return best;
}

static bool describe(const td_observed_output *observed, const failure_mask *mask, char *text,
                     size_t size, td_error *error) {
    const td_problem *problem = &observed->oracle->problem;
    trait_counts traits = {.failure_mask = mask};
    if (!problem->shape->op->signature && !td_walk_terms(observed, count_traits, &traits, error)) {
        return false;
    }
    int trait = shared_trait(&traits);
    int64_t inside = append_axes(text, size, mask, observed);
    if (text[0] && inside > mask->failed) {
        td_append(text, size, ": %" PRId64 " of those %" PRId64 " elements", mask->failed, inside);
    }
    if (trait >= 0) {
        td_append(text, size, "%sonly where ", text[0] ? "; " : "");
    }
    if (trait >= TD_BORDERS) {
        td_append(text, size, "the window %s the padding",
                  trait == ALL_PADDING ? "lies wholly in" : "reaches");
    } else if (trait >= 0) {
        td_append(text, size, "a sample straddles the %s border", td_border_names[trait]);
    }
    if (!text[0]) {
        td_append(text, size, "%" PRId64 " of %" PRId64 " elements, with no axis singled out",
                  mask->failed, mask->count);
    }
    return true;
}

/* With bilinear sampling, all channels use the same points and so fail together. They count as one
 * failure. */
static int64_t count_independent(const failure_mask *mask, const td_problem *problem, int tensor) {
    const td_shape *shape = problem->shape;
    const td_operand *output = &problem->operands->at[tensor];
    /* The channels are the innermost axis of those that a kernel vectorises. */
    for (int a = output->rank - 1; shape->op->coordinate_map && a >= 0; a--) {
        td_axis axis = td_axis_of(output, a);
        if (!td_axis_follows(problem, tensor, a, TD_ROLE_CHANNELS, -1)) {
            continue;
        }
        /* Attention heads lie innermost, and each has points of its own. */
        int p = axis.step == 1 ? td_grouping_of(problem, tensor, a) : -1;
        axis.extent /= p < 0 ? 1 : shape->value[p][0];
        return td_ceil_div(mask->failed, project(mask, axis).count);
    }
    return mask->failed;
}

bool td_add_failing_elements(td_failing_elements *elements, const td_observed_output *observed,
                             td_error *error) {
    int64_t count = observed->oracle->problem.operands->at[observed->tensor].count;
    elements->fails = elements->fails ? elements->fails : calloc((size_t)count, sizeof(bool));
    if (!elements->fails) {
        td_fail_system(error, "cannot mark the failing elements");
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        bool fails = td_element_fails(observed, i);
        elements->varies |= elements->runs > 0 && fails != elements->fails[i];
        elements->fails[i] |= fails;
        elements->some_passed |= !fails;
    }
    elements->runs++;
    return true;
}

bool td_describe_failing_elements(const td_failing_elements *elements,
                                  const td_observed_output *latest, char *text, size_t size,
                                  td_error *error) {
    const td_problem *problem = &latest->oracle->problem;
    int64_t count = problem->operands->at[latest->tensor].count;
    failure_mask mask = {elements->fails, malloc((size_t)count), count, .varies = elements->varies};
    if (!mask.hit) {
        return td_fail_system(error, "cannot mark the failing elements");
    }
    for (int64_t i = 0; i < count; i++) {
        mask.failed += mask.fails[i];
    }
    mask.independent = mask.varies       ? elements->runs
                       : mask.failed > 0 ? count_independent(&mask, problem, latest->tensor)
                                         : 0;
    const char *everywhere = elements->some_passed ? "no position singled out" : "all elements";
    snprintf(text, size, "%s", mask.failed == count ? everywhere : "");
    bool ok =
        mask.failed == 0 || mask.failed == count || describe(latest, &mask, text, size, error);
    if (mask.varies && elements->runs > 1) {
        td_append(text, size, ", over %d seeds", elements->runs);
    }
    free(mask.hit);
    return ok;
}

bool td_describe_failing_positions(const td_observed_output *observed, char *text, size_t size,
                                   td_error *error) {
    td_failing_elements elements = {0};
    bool ok = td_add_failing_elements(&elements, observed, error) &&
              td_describe_failing_elements(&elements, observed, text, size, error);
    free(elements.fails);
    return ok;
}
