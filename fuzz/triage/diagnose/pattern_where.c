/* Which elements fail. Each clause holds for all of them; those that luck explains are left out. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/integer.h"
#include "fuzz/triage/diagnose/pattern_parts.h"

#define LUCK 1e-3

enum { MOST_LISTED = 4, WIDEST_BORDER = 3 };

typedef struct {
    bool *fails; /* by element */
    bool *hit;   /* scratch, by position along an axis */
    int64_t count, failed;
    int64_t independent; /* failures that did not come about together */
} marks;

/* The positions along one axis at which some element fails. */
typedef struct {
    td_axis axis;
    int64_t count, last;
    int64_t period; /* the distance between each and the next; 0 if it varies */
    int64_t at[MOST_LISTED];
} shadow;

static shadow shadow_on(const marks *m, td_axis axis) {
    shadow s = {.axis = axis, .period = 1};
    memset(m->hit, 0, (size_t)axis.extent);
    for (int64_t i = 0; i < m->count; i++) {
        if (m->fails[i]) {
            m->hit[i / axis.step % axis.extent] = true;
        }
    }
    for (int64_t at = 0; at < axis.extent; at++) {
        if (!m->hit[at]) {
            continue;
        }
        if (s.count > 0) {
            s.period = s.count == 1 || s.period == at - s.last ? at - s.last : 0;
        }
        if (s.count < MOST_LISTED) {
            s.at[s.count] = at;
        }
        s.last = at;
        s.count++;
    }
    return s;
}

/* Would `failed` elements, picked at random, all lie in a part of this size? A part that
 * lies `anywhere` could have been any of C(whole, part). */
static bool may_be_luck(int64_t part, int64_t whole, int64_t failed, bool anywhere) {
    double log_chance = (double)failed * log((double)part / (double)whole);
    for (int64_t i = 0; anywhere && i < part; i++) {
        log_chance += log((double)(whole - i) / (double)(i + 1));
    }
    return log_chance > log(LUCK);
}

static void append_border(char *text, size_t size, const shadow *s, bool far) {
    bool rows = strcmp(s->axis.noun, "row") == 0;
    if ((rows || strcmp(s->axis.noun, "column") == 0) && s->count <= WIDEST_BORDER) {
        td_append(text, size, " (the %s border)", td_border_names[(rows ? TD_TOP : TD_LEFT) + far]);
    }
}

static void append_positions(char *text, size_t size, const shadow *s) {
    int64_t extent = s->axis.extent;
    bool near = s->at[0] == 0, far = s->last == extent - 1;
    if (s->period == 1 && (near || far) && s->count == extent - 1 && s->count > 1) {
        td_append(text, size, "every %s but the %s", s->axis.noun, far ? "first" : "last");
    } else if (s->period == 1 && (near || far)) {
        td_append_end(text, size, far ? "last" : "first", s->count, s->axis);
        append_border(text, size, s, far);
    } else if (s->period > 0 && s->count > 2) {
        td_append_noun(text, size, s->axis.noun, s->count);
        td_append(text, size, " %" PRId64 " to %" PRId64, s->at[0], s->last);
        if (s->period > 1) {
            td_append(text, size, " in steps of %" PRId64, s->period);
        }
    } else if (s->count <= MOST_LISTED) {
        td_append_noun(text, size, s->axis.noun, s->count);
        for (int i = 0; i < s->count; i++) {
            td_append(text, size, "%s %" PRId64,
                      i == 0             ? ""
                      : i + 1 < s->count ? ","
                                         : " and",
                      s->at[i]);
        }
    } else {
        td_append(text, size, "%" PRId64 " of the %" PRId64 " ", s->count, extent);
        td_append_noun(text, size, s->axis.noun, extent);
    }
}

static bool is_partial(const shadow *s) {
    return s->count < s->axis.extent;
}

/* Says which channels fail by group, unless that would take in some that pass. */
static bool append_by_group(char *text, size_t size, const marks *m, const td_shape *shape,
                            const shadow *flat) {
    int p = td_grouping_of(shape, flat->axis);
    if (p < 0) {
        return false;
    }
    char noun[32];
    const char *plural = shape->op->quantities[p].name;
    snprintf(noun, sizeof noun, "%.*s", (int)strlen(plural) - 1, plural);
    td_axis axis = flat->axis;
    int64_t each = axis.extent / shape->value[p][0];
    shadow groups = shadow_on(m, (td_axis){noun, axis.step * each, shape->value[p][0]});
    shadow within = shadow_on(m, (td_axis){axis.noun, axis.step, each});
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

/* Returns how many elements the clauses take in. */
static int64_t append_axes(char *text, size_t size, const marks *m, const td_shape *shape,
                           const td_operand *output) {
    shadow shadows[TD_MAX_RANK];
    int64_t box = 1;
    for (int a = 0; a < output->rank; a++) {
        shadows[a] = shadow_on(m, td_axis_of(output, a));
        box *= shadows[a].count;
    }
    int64_t inside = m->count;
    for (int a = 0; a < output->rank; a++) {
        const shadow *s = &shadows[a];
        bool at_an_end = s->period == 1 && (s->at[0] == 0 || s->last == s->axis.extent - 1);
        bool exact = box == m->failed && !shape->op->ruler;
        if (!is_partial(s) ||
            (!exact && may_be_luck(s->count, s->axis.extent, m->independent, !at_an_end))) {
            continue;
        }
        td_append(text, size, text[0] ? ", in " : "only in ");
        if (!append_by_group(text, size, m, shape, s)) {
            append_positions(text, size, s);
        }
        inside = inside / s->axis.extent * s->count;
    }
    return inside;
}

/* What an element's sum can have; the first TD_BORDERS are samples that straddle that border. */
enum { SOME_PADDING = TD_BORDERS, ALL_PADDING, TRAITS };

typedef struct {
    const marks *marks;
    int64_t elements[TRAITS], failed[TRAITS];
} census;

static void count_traits(void *context, const td_terms *terms) {
    census *self = context;
    unsigned traits = (unsigned)(terms->padding_count > 0) << SOME_PADDING |
                      (unsigned)(terms->padding_count == terms->count) << ALL_PADDING;
    for (int64_t k = 0; k < terms->count; k++) {
        traits |= terms->borders[k];
    }
    for (int t = 0; t < TRAITS; t++) {
        self->elements[t] += traits >> t & 1;
        self->failed[t] += traits >> t & self->marks->fails[terms->index];
    }
}

/* The rarest trait that all failing elements share, if that is beyond luck; else -1. */
static int shared_trait(const census *c) {
    int best = -1;
    for (int t = 0; t < TRAITS; t++) {
        if (c->failed[t] == c->marks->failed &&
            !may_be_luck(c->elements[t], c->marks->count, c->marks->independent, false) &&
            (best < 0 || c->elements[t] <= c->elements[best])) {
            best = t;
        }
    }
    return best;
}

static bool describe(const td_evidence *evidence, const marks *m, char *text, size_t size,
                     td_error *error) {
    const td_problem *problem = &evidence->oracle->problem;
    census traits = {.marks = m};
    if (!td_walk_terms(evidence, count_traits, &traits, error)) {
        return false;
    }
    int trait = shared_trait(&traits);
    int64_t inside =
        append_axes(text, size, m, problem->shape, &problem->operands->at[evidence->tensor]);
    if (text[0] && inside > m->failed) {
        td_append(text, size, ": %" PRId64 " of those %" PRId64 " elements", m->failed, inside);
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
                  m->failed, m->count);
    }
    return true;
}

/* Channels sample at the same points, so where there are samples they fail together. */
static int64_t count_independent(const marks *m, const td_shape *shape, const td_operand *output) {
    for (int a = 0; shape->op->ruler && a < output->rank; a++) {
        td_axis axis = td_axis_of(output, a);
        if (!td_is_of_channels(axis)) {
            continue;
        }
        /* Heads lie innermost, and each has points of its own. */
        int p = axis.step == 1 ? td_grouping_of(shape, axis) : -1;
        axis.extent /= p < 0 ? 1 : shape->value[p][0];
        return td_ceil_div(m->failed, shadow_on(m, axis).count);
    }
    return m->failed;
}

bool td_pattern_where(const td_evidence *evidence, char *text, size_t size, td_error *error) {
    const td_problem *problem = &evidence->oracle->problem;
    const td_operand *output = &problem->operands->at[evidence->tensor];
    int64_t count = output->count;
    bool *flags = calloc((size_t)count, 2 * sizeof *flags);
    if (!flags) {
        return td_fail_system(error, "cannot mark the failing elements");
    }
    marks m = {.fails = flags, .hit = flags + count, .count = count};
    for (int64_t i = 0; i < count; i++) {
        m.fails[i] = td_element_fails(evidence, i);
        m.failed += m.fails[i];
    }
    m.independent = m.failed > 0 ? count_independent(&m, problem->shape, output) : 0;
    snprintf(text, size, "%s", m.failed == count ? "all elements" : "");
    bool ok = m.failed == 0 || m.failed == count || describe(evidence, &m, text, size, error);
    free(flags);
    return ok;
}
