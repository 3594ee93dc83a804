/* What the wrong values are: each suspect predicts a value, and stays while it is always right. */
#include "fuzz/triage/diagnose/pattern_suspects.h"

#include <stdlib.h>

enum { FARTHEST = 1024 }; /* the largest distance, or number of terms, that is suspected */

static void find_tensors(td_suspects *s) {
    s->bias = s->start = s->gain = -1;
    for (int t = 0; t < s->operands.count; t++) {
        const td_operand *operand = &s->operands.at[t];
        if (operand->rank > 0 && operand->role == TD_TENSOR_ADDEND) {
            *(operand->rank == 1 ? &s->bias : &s->start) = t;
        }
        if (operand->rank > 0 &&
            (operand->role == TD_TENSOR_GAIN || operand->role == TD_TENSOR_LOGIT)) {
            s->gain = t;
        }
    }
}

/* The terms of a sum run over the inner axes of the weights, or of the gains if there are none. */
static void find_term_axes(td_suspects *s) {
    int64_t terms = s->operands.terms;
    int source = s->gain;
    for (int t = 0; t < s->operands.count; t++) {
        source = s->operands.at[t].role == TD_TENSOR_WEIGHT ? t : source;
    }
    s->term_axes[s->term_axis_count++] = (td_axis){"term", 1, terms};
    for (int a = 0; source >= 0 && a < s->operands.at[source].rank; a++) {
        td_axis axis = td_axis_of(&s->operands.at[source], a);
        if (axis.extent > 1 && axis.step < terms) {
            s->term_axes[s->term_axis_count++] = axis;
        }
    }
}

static void add(td_suspects *s, td_suspect suspect) {
    if (s->at) {
        s->at[s->count] = suspect;
    }
    s->count++;
}

static void suspect(td_suspects *s, bool plausible, td_mistake mistake, int axis, int64_t amount) {
    if (plausible) {
        add(s, (td_suspect){.mistake = mistake, .axis = axis, .amount = amount});
    }
}

/* What is left after tiles of some power of two, read from the wrong place. */
static void suspect_tails(td_suspects *s) {
    int64_t terms = s->operands.terms;
    for (int64_t tile = 2; tile < terms && tile <= FARTHEST; tile *= 2) {
        int64_t tail = terms % tile;
        for (int64_t from = 0; tail >= tile / 2 && from < terms - tail && from < FARTHEST; from++) {
            add(s, (td_suspect){TD_LAST_REPLACED, 0, tail, from});
        }
    }
}

static void suspect_distances(td_suspects *s, td_mistake mistake, int axis, int64_t extent) {
    for (int64_t distance = 1; distance < extent && distance <= FARTHEST; distance++) {
        suspect(s, true, mistake, axis, -distance);
        suspect(s, true, mistake, axis, distance);
    }
}

/* Only counts them while s->at is NULL. */
static void list_suspects(td_suspects *s, const td_shape *shape) {
    bool bias = s->bias >= 0, start = s->start >= 0, gain = s->gain >= 0;
    s->count = 0;
    suspect(s, bias, TD_NO_BIAS, 0, 0);
    suspect(s, start, TD_NO_START, 0, 0);
    suspect(s, bias && start, TD_NO_ADDENDS, 0, 0);
    suspect(s, bias, TD_BIAS_TWICE, 0, 0);
    suspect(s, start, TD_START_TWICE, 0, 0);
    for (int border = 0; border < TD_BORDERS; border++) {
        suspect(s, shape->op->ruler, TD_BORDER_MISSING, 0, border);
    }
    suspect(s, true, TD_ZERO, 0, 0);
    suspect(s, true, TD_NAN, 0, 0);
    if (bias) {
        td_axis channels = td_axis_of(&s->operands.at[s->bias], 0);
        int groups = td_grouping_of(shape, channels);
        if (groups >= 0) {
            suspect(s, true, TD_FIRST_GROUPS_BIAS, 0, channels.extent / shape->value[groups][0]);
        }
        suspect_distances(s, TD_OTHER_BIAS, 0, channels.extent);
    }
    suspect(s, bias || start, TD_ONLY_ADDENDS, 0, 0);
    suspect(s, true, TD_NEGATED, 0, 0);
    suspect(s, gain, TD_NO_GAIN, 0, 0);
    for (td_mistake mistake = TD_LAST_MISSING; mistake <= TD_LAST_UNGAINED; mistake++) {
        for (int a = 0; a < s->term_axis_count; a++) {
            for (int64_t n = 1; n < s->term_axes[a].extent && n <= FARTHEST; n++) {
                suspect(s, gain || mistake != TD_LAST_UNGAINED, mistake, a, n);
            }
        }
    }
    suspect_tails(s);
    const td_operand *output = &s->operands.at[s->output];
    for (int a = 0; a < output->rank; a++) {
        suspect_distances(s, TD_OTHER_ELEMENT, a, output->dims[a]);
    }
}

td_suspects *td_suspects_new(const td_evidence *evidence, td_error *error) {
    const td_problem *problem = &evidence->oracle->problem;
    td_suspects *s = calloc(1, sizeof *s);
    if (s) {
        s->operands = *problem->operands;
        s->output = evidence->tensor;
        find_tensors(s);
        find_term_axes(s);
        list_suspects(s, problem->shape);
        size_t room = (size_t)s->term_axis_count * ((size_t)s->operands.terms + 1);
        s->sums = calloc(room, sizeof *s->sums);
        s->bare_sums = calloc(room, sizeof *s->bare_sums);
        s->at = calloc((size_t)s->count, sizeof *s->at);
    }
    if (!s || !s->sums || !s->bare_sums || !s->at) {
        td_fail_system(error, "cannot list what may have gone wrong");
        td_suspects_free(s);
        return NULL;
    }
    list_suspects(s, problem->shape);
    return s;
}

void td_suspects_free(td_suspects *suspects) {
    if (!suspects) {
        return;
    }
    free(suspects->sums);
    free(suspects->bare_sums);
    free(suspects->at);
    free(suspects);
}

/* One failing element under examination. */
typedef struct {
    td_suspects *suspects;
    const td_evidence *evidence;
    const td_terms *terms;
    const double *want;
} witness;

static int64_t sums_of(const td_suspects *s, int axis) {
    return axis * (s->operands.terms + 1);
}

static void accumulate(td_suspects *s, const td_terms *terms) {
    for (int a = 0; a < s->term_axis_count; a++) {
        td_axis axis = s->term_axes[a];
        double *sums = s->sums + sums_of(s, a), *bare = s->bare_sums + sums_of(s, a);
        for (int64_t at = 0; at <= axis.extent; at++) {
            sums[at] = bare[at] = 0;
        }
        for (int64_t k = 0; k < terms->count; k++) {
            int64_t after = k / axis.step % axis.extent + 1;
            sums[after] += terms->ungained[k] * terms->gains[k];
            bare[after] += terms->ungained[k];
        }
        for (int64_t at = 0; at < axis.extent; at++) {
            sums[at + 1] += sums[at];
            bare[at + 1] += bare[at];
        }
    }
}

/* What a mistake about some of the terms adds to the sum. NaN here and below: it cannot apply. */
static double change_of_terms(const witness *w, td_suspect suspect) {
    const td_suspects *s = w->suspects;
    const double *sums = s->sums + sums_of(s, suspect.axis);
    const double *bare = s->bare_sums + sums_of(s, suspect.axis);
    int64_t end = suspect.axis == 0 ? w->terms->count : s->term_axes[suspect.axis].extent;
    if (suspect.amount >= end || (suspect.axis > 0 && w->terms->count != s->operands.terms)) {
        return NAN;
    }
    double last = sums[end] - sums[end - suspect.amount];
    switch (suspect.mistake) {
    case TD_LAST_MISSING:
        return -last;
    case TD_FIRST_MISSING:
        return -sums[suspect.amount];
    case TD_LAST_REPLACED:
        return suspect.from + suspect.amount < end
                   ? sums[suspect.from + suspect.amount] - sums[suspect.from] - last
                   : NAN;
    case TD_LAST_TWICE:
        return last;
    default:
        return bare[end] - bare[end - suspect.amount] - last;
    }
}

static double sum_at_border(const td_terms *terms, int64_t border) {
    double sum = 0;
    for (int64_t k = 0; k < terms->count; k++) {
        sum += terms->borders[k] >> border & 1 ? terms->ungained[k] * terms->gains[k] : 0;
    }
    return sum;
}

static double other_bias(const witness *w, td_suspect suspect) {
    const td_suspects *s = w->suspects;
    if (!w->terms->bias) {
        return NAN;
    }
    const double *all = w->evidence->oracle->problem.inputs->at[s->bias];
    int64_t own = w->terms->bias - all;
    int64_t other = suspect.mistake == TD_OTHER_BIAS ? own + suspect.amount : own % suspect.amount;
    return other >= 0 && other < s->operands.at[s->bias].count ? all[other] : NAN;
}

static double other_element(const witness *w, td_suspect suspect) {
    td_axis axis = td_axis_of(&w->suspects->operands.at[w->suspects->output], suspect.axis);
    int64_t at = w->terms->index / axis.step % axis.extent + suspect.amount;
    return at >= 0 && at < axis.extent ? w->want[w->terms->index + suspect.amount * axis.step]
                                       : NAN;
}

static double predict(const witness *w, td_suspect suspect) {
    const td_terms *terms = w->terms;
    double want = w->want[terms->index];
    double bias = terms->bias ? *terms->bias : 0, start = terms->start ? *terms->start : 0;
    switch (suspect.mistake) {
    case TD_NO_BIAS:
        return want - bias;
    case TD_NO_START:
        return want - start;
    case TD_NO_ADDENDS:
        return want - bias - start;
    case TD_BIAS_TWICE:
        return want + bias;
    case TD_START_TWICE:
        return want + start;
    case TD_FIRST_GROUPS_BIAS:
    case TD_OTHER_BIAS:
        return want - bias + other_bias(w, suspect);
    case TD_BORDER_MISSING:
        return want - sum_at_border(terms, suspect.amount);
    case TD_ONLY_ADDENDS:
        return bias + start;
    case TD_NEGATED:
        return -want;
    case TD_NO_GAIN:
        return w->suspects->bare_sums[terms->count] + bias + start;
    case TD_OTHER_ELEMENT:
        return other_element(w, suspect);
    default:
        return want + change_of_terms(w, suspect);
    }
}

static bool explains(const witness *w, td_suspect suspect) {
    const td_evidence *evidence = w->evidence;
    double got = evidence->got[w->terms->index];
    if (suspect.mistake == TD_ZERO || suspect.mistake == TD_NAN) {
        return suspect.mistake == TD_ZERO ? got == 0 : isnan(got) != 0;
    }
    td_dtype dtype = w->suspects->operands.at[evidence->tensor].dtype;
    double bound = td_oracle_bound(evidence->oracle, evidence->tensor)[w->terms->index];
    double value = predict(w, suspect);
    return isfinite(value) && isfinite(bound) && td_round(dtype, value - bound) <= got &&
           got <= td_round(dtype, value + bound);
}

/* Elements that are off by the same amount, as along one channel, count once. */
static void count_witness(td_suspects *s, double error) {
    for (int64_t i = 0; i < s->witnesses; i++) {
        if (s->errors[i] == error) {
            return;
        }
    }
    if (s->witnesses < TD_AMPLE_WITNESSES) {
        s->errors[s->witnesses++] = error;
    }
}

static void examine(void *context, const td_terms *terms) {
    witness *w = context;
    td_suspects *s = w->suspects;
    if (s->count == 0 || !td_element_fails(w->evidence, terms->index)) {
        return;
    }
    w->terms = terms;
    s->terms_vary |= terms->count != s->operands.terms;
    count_witness(s, w->evidence->got[terms->index] - w->want[terms->index]);
    accumulate(s, terms);
    int64_t kept = 0;
    for (int64_t i = 0; i < s->count; i++) {
        if (explains(w, s->at[i])) {
            s->at[kept++] = s->at[i];
        }
    }
    s->count = kept;
}

bool td_suspects_test(td_suspects *suspects, const td_evidence *evidence, td_error *error) {
    witness w = {suspects, evidence, NULL, td_oracle_want(evidence->oracle, evidence->tensor)};
    return td_walk_terms(evidence, examine, &w, error);
}

bool td_suspects_want_more(const td_suspects *suspects) {
    return suspects->count > 0 && suspects->witnesses < TD_AMPLE_WITNESSES;
}
