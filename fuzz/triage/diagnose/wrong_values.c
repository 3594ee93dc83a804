/* Explains what the wrong values are. Each hypothesis, such as "the bias is missing", predicts a
 * value for every failing element, and is dropped as soon as one prediction is outside the
 * tolerance. */
#include <inttypes.h>
#include <stdlib.h>

#include "fuzz/triage/diagnose/sum_terms.h"

/* The mistakes that a kernel may have made. If several fit, the earliest is reported. "Initial" is
 * the value that an accumulating output starts from; an addend is that or the bias; a gain is a
 * factor on a sample, such as a mask or an attention weight. */
typedef enum {
    NO_BIAS,
    NO_INITIAL,
    NO_ADDENDS,
    BIAS_TWICE,
    INITIAL_TWICE,
    BORDER_MISSING, /* amount: which border */
    ALWAYS_ZERO,
    ALWAYS_NAN,
    FIRST_GROUPS_BIAS, /* amount: channels per group */
    OTHER_BIAS,        /* amount: the distance in channels */
    ONLY_ADDENDS,
    NEGATED,
    NO_GAIN,
    LAST_MISSING, /* this and the next three: `amount` positions along an axis of the terms */
    FIRST_MISSING,
    LAST_TWICE,
    LAST_UNSCALED,
    LAST_REPLACED, /* `amount` terms, by as many that start at `from` */
    OTHER_ELEMENT  /* amount: the distance along an axis of the output */
} mistake_kind;

/* One mistake, with the numbers that the comments above describe. */
typedef struct {
    mistake_kind mistake;
    int axis;
    int64_t amount, from;
} hypothesis;

struct td_hypotheses {
    td_operands operands;
    int output, bias, start, gain; /* tensors; -1 if absent */
    int term_axis_count;
    td_axis term_axes[TD_MAX_RANK + 1]; /* the flat list of terms, then its axes */
    bool terms_vary;              /* some failing element has a shorter sum than the longest */
    double *sums, *unscaled_sums; /* the current element's prefix sums along each term axis */
    int64_t distinct_errors;
    double errors[TD_ENOUGH_ERRORS]; /* got - want of failing elements; no two are equal */
    int64_t count;
    hypothesis *at;
};

enum { MAX_DISTANCE = 1024 }; /* the largest distance, or number of terms, that is considered */

static void find_tensors(td_hypotheses *set) {
    set->bias = set->start = set->gain = -1;
    for (int t = 0; t < set->operands.count; t++) {
        const td_operand *operand = &set->operands.at[t];
        if (operand->rank > 0 && operand->role == TD_TENSOR_ADDEND) {
            *(operand->rank == 1 ? &set->bias : &set->start) = t;
        }
        if (operand->rank > 0 &&
            (operand->role == TD_TENSOR_GAIN || operand->role == TD_TENSOR_LOGIT)) {
            set->gain = t;
        }
    }
}

/* The terms of a sum run over the inner axes of the weights, or of the gains if there are none. */
static void find_term_axes(td_hypotheses *set) {
    int64_t terms = set->operands.terms;
    int source = set->gain;
    for (int t = 0; t < set->operands.count; t++) {
        source = set->operands.at[t].role == TD_TENSOR_WEIGHT ? t : source;
    }
    set->term_axes[set->term_axis_count++] = (td_axis){"term", 1, terms};
    for (int a = 0; source >= 0 && a < set->operands.at[source].rank; a++) {
        td_axis axis = td_axis_of(&set->operands.at[source], a);
        if (axis.extent > 1 && axis.step < terms) {
            set->term_axes[set->term_axis_count++] = axis;
        }
    }
}

static void add(td_hypotheses *set, hypothesis guess) {
    if (set->at) {
        set->at[set->count] = guess;
    }
    set->count++;
}

static void add_if(td_hypotheses *set, bool applies, mistake_kind mistake, int axis,
                   int64_t amount) {
    if (applies) {
        add(set, (hypothesis){.mistake = mistake, .axis = axis, .amount = amount});
    }
}

/* Adds the hypotheses that the tail of the sum, after tiles of some power of two, is read from the
 * wrong place. */
static void add_replaced_tails(td_hypotheses *set) {
    int64_t terms = set->operands.terms;
    for (int64_t tile = 2; tile < terms && tile <= MAX_DISTANCE; tile *= 2) {
        int64_t tail = terms % tile;
        for (int64_t from = 0; tail >= tile / 2 && from < terms - tail && from < MAX_DISTANCE;
             from++) {
            add(set, (hypothesis){LAST_REPLACED, 0, tail, from});
        }
    }
}

static void add_distances(td_hypotheses *set, mistake_kind mistake, int axis, int64_t extent) {
    for (int64_t distance = 1; distance < extent && distance <= MAX_DISTANCE; distance++) {
        add_if(set, true, mistake, axis, -distance);
        add_if(set, true, mistake, axis, distance);
    }
}

/* Lists every hypothesis that applies to the shape. While set->at is NULL, it only counts them. */
static void list_hypotheses(td_hypotheses *set, const td_problem *problem) {
    const td_shape *shape = problem->shape;
    bool bias = set->bias >= 0, start = set->start >= 0, gain = set->gain >= 0;
    set->count = 0;
    add_if(set, bias, NO_BIAS, 0, 0);
    add_if(set, start, NO_INITIAL, 0, 0);
    add_if(set, bias && start, NO_ADDENDS, 0, 0);
    add_if(set, bias, BIAS_TWICE, 0, 0);
    add_if(set, start, INITIAL_TWICE, 0, 0);
    for (int border = 0; border < TD_BORDERS; border++) {
        add_if(set, shape->op->coordinate_map, BORDER_MISSING, 0, border);
    }
    add_if(set, true, ALWAYS_ZERO, 0, 0);
    add_if(set, true, ALWAYS_NAN, 0, 0);
    if (bias) {
        td_axis channels = td_axis_of(&set->operands.at[set->bias], 0);
        int groups = td_grouping_of(problem, set->bias, 0);
        if (groups >= 0) {
            add_if(set, true, FIRST_GROUPS_BIAS, 0, channels.extent / shape->value[groups][0]);
        }
        add_distances(set, OTHER_BIAS, 0, channels.extent);
    }
    add_if(set, bias || start, ONLY_ADDENDS, 0, 0);
    add_if(set, true, NEGATED, 0, 0);
    add_if(set, gain, NO_GAIN, 0, 0);
    for (mistake_kind mistake = LAST_MISSING; mistake <= LAST_UNSCALED; mistake++) {
        for (int a = 0; a < set->term_axis_count; a++) {
            for (int64_t n = 1; n < set->term_axes[a].extent && n <= MAX_DISTANCE; n++) {
                add_if(set, gain || mistake != LAST_UNSCALED, mistake, a, n);
            }
        }
    }
    add_replaced_tails(set);
    const td_operand *output = &set->operands.at[set->output];
    for (int a = 0; a < output->rank; a++) {
        add_distances(set, OTHER_ELEMENT, a, output->dims[a]);
    }
}

td_hypotheses *td_hypotheses_new(const td_observed_output *observed, td_error *error) {
    const td_problem *problem = &observed->oracle->problem;
    td_hypotheses *set = calloc(1, sizeof *set);
    if (set) {
        set->operands = *problem->operands;
        set->output = observed->tensor;
        find_tensors(set);
        find_term_axes(set);
        list_hypotheses(set, problem);
        size_t sum_count = (size_t)set->term_axis_count * ((size_t)set->operands.terms + 1);
        set->sums = calloc(sum_count, sizeof *set->sums);
        set->unscaled_sums = calloc(sum_count, sizeof *set->unscaled_sums);
        set->at = calloc((size_t)set->count, sizeof *set->at);
    }
    if (!set || !set->sums || !set->unscaled_sums || !set->at) {
        td_fail_system(error, "cannot list what may have gone wrong");
        td_hypotheses_free(set);
        return NULL;
    }
    list_hypotheses(set, problem);
    return set;
}

void td_hypotheses_free(td_hypotheses *hypotheses) {
    if (!hypotheses) {
        return;
    }
    free(hypotheses->sums);
    free(hypotheses->unscaled_sums);
    free(hypotheses->at);
    free(hypotheses);
}

typedef struct {
    td_hypotheses *hypotheses;
    const td_observed_output *observed;
    const td_terms *terms;
    const double *want;
} failing_element;

static int64_t sums_offset(const td_hypotheses *set, int axis) {
    return axis * (set->operands.terms + 1);
}

/* Computes one element's prefix sums, so that each hypothesis about a range of terms takes constant
 * time. */
static void accumulate(td_hypotheses *set, const td_terms *terms) {
    for (int a = 0; a < set->term_axis_count; a++) {
        td_axis axis = set->term_axes[a];
        double *sums = set->sums + sums_offset(set, a),
               *unscaled = set->unscaled_sums + sums_offset(set, a);
        for (int64_t at = 0; at <= axis.extent; at++) {
            sums[at] = unscaled[at] = 0;
        }
        for (int64_t k = 0; k < terms->count; k++) {
            int64_t after = k / axis.step % axis.extent + 1;
            sums[after] += terms->unscaled[k] * terms->gains[k];
            unscaled[after] += terms->unscaled[k];
        }
        for (int64_t at = 0; at < axis.extent; at++) {
            sums[at + 1] += sums[at];
            unscaled[at + 1] += unscaled[at];
        }
    }
}

/* What a mistake about some of the terms adds to the sum. This and the following functions return
 * NaN if the hypothesis cannot apply to the element. */
static double change_of_terms(const failing_element *element, hypothesis guess) {
    const td_hypotheses *set = element->hypotheses;
    const double *sums = set->sums + sums_offset(set, guess.axis);
    const double *unscaled = set->unscaled_sums + sums_offset(set, guess.axis);
    int64_t end = guess.axis == 0 ? element->terms->count : set->term_axes[guess.axis].extent;
    if (guess.amount >= end || (guess.axis > 0 && element->terms->count != set->operands.terms)) {
        return NAN;
    }
    double last = sums[end] - sums[end - guess.amount];
    switch (guess.mistake) {
    case LAST_MISSING:
        return -last;
    case FIRST_MISSING:
        return -sums[guess.amount];
    case LAST_REPLACED:
        return guess.from + guess.amount < end
                   ? sums[guess.from + guess.amount] - sums[guess.from] - last
                   : NAN;
    case LAST_TWICE:
        return last;
    default:
        return unscaled[end] - unscaled[end - guess.amount] - last;
    }
}

static double sum_at_border(const td_terms *terms, int64_t border) {
    double sum = 0;
    for (int64_t k = 0; k < terms->count; k++) {
        sum += terms->borders[k] >> border & 1 ? terms->unscaled[k] * terms->gains[k] : 0;
    }
    return sum;
}

static double other_bias(const failing_element *element, hypothesis guess) {
    const td_hypotheses *set = element->hypotheses;
    if (!element->terms->bias) {
        return NAN;
    }
    const double *all = element->observed->oracle->problem.inputs->at[set->bias];
    int64_t own = element->terms->bias - all;
    int64_t other = guess.mistake == OTHER_BIAS ? own + guess.amount : own % guess.amount;
    return other >= 0 && other < set->operands.at[set->bias].count ? all[other] : NAN;
}

static double other_element(const failing_element *element, hypothesis guess) {
    td_axis axis =
        td_axis_of(&element->hypotheses->operands.at[element->hypotheses->output], guess.axis);
    int64_t at = element->terms->index / axis.step % axis.extent + guess.amount;
    return at >= 0 && at < axis.extent
               ? element->want[element->terms->index + guess.amount * axis.step]
               : NAN;
}

/* The value that the element would have if the hypothesis were true. */
static double predict(const failing_element *element, hypothesis guess) {
    const td_terms *terms = element->terms;
    double want = element->want[terms->index];
    double bias = terms->bias ? *terms->bias : 0, start = terms->start ? *terms->start : 0;
    switch (guess.mistake) {
    case NO_BIAS:
        return want - bias;
    case NO_INITIAL:
        return want - start;
    case NO_ADDENDS:
        return want - bias - start;
    case BIAS_TWICE:
        return want + bias;
    case INITIAL_TWICE:
        return want + start;
    case FIRST_GROUPS_BIAS:
    case OTHER_BIAS:
        return want - bias + other_bias(element, guess);
    case BORDER_MISSING:
        return want - sum_at_border(terms, guess.amount);
    case ONLY_ADDENDS:
        return bias + start;
    case NEGATED:
        return -want;
    case NO_GAIN:
        return element->hypotheses->unscaled_sums[terms->count] + bias + start;
    case OTHER_ELEMENT:
        return other_element(element, guess);
    default:
        return want + change_of_terms(element, guess);
    }
}

static bool explains(const failing_element *element, hypothesis guess) {
    const td_observed_output *observed = element->observed;
    double got = observed->got[element->terms->index];
    if (guess.mistake == ALWAYS_ZERO || guess.mistake == ALWAYS_NAN) {
        return guess.mistake == ALWAYS_ZERO ? got == 0 : isnan(got) != 0;
    }
    td_dtype dtype = element->hypotheses->operands.at[observed->tensor].dtype;
    double bound = td_oracle_bound(observed->oracle, observed->tensor)[element->terms->index];
    double value = predict(element, guess);
    return isfinite(value) && isfinite(bound) && td_round(dtype, value - bound) <= got &&
           got <= td_round(dtype, value + bound);
}

/* Elements that are off by the same amount, as along one channel, count once. */
static void count_distinct_error(td_hypotheses *set, double error) {
    for (int64_t i = 0; i < set->distinct_errors; i++) {
        if (set->errors[i] == error) {
            return;
        }
    }
    if (set->distinct_errors < TD_ENOUGH_ERRORS) {
        set->errors[set->distinct_errors++] = error;
    }
}

/* Summing the terms takes most of the time on a large case. */
static bool needs_sums(const td_hypotheses *set) {
    for (int64_t i = 0; i < set->count; i++) {
        if (set->at[i].mistake >= NO_GAIN && set->at[i].mistake <= LAST_REPLACED) {
            return true;
        }
    }
    return false;
}

static void drop_refuted_hypotheses(void *context, const td_terms *terms) {
    failing_element *element = context;
    td_hypotheses *set = element->hypotheses;
    if (set->count == 0 || !td_element_fails(element->observed, terms->index)) {
        return;
    }
    element->terms = terms;
    set->terms_vary |= terms->count != set->operands.terms;
    count_distinct_error(set, element->observed->got[terms->index] - element->want[terms->index]);
    if (needs_sums(set)) {
        accumulate(set, terms);
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < set->count; i++) {
        if (explains(element, set->at[i])) {
            set->at[kept++] = set->at[i];
        }
    }
    set->count = kept;
}

bool td_hypotheses_test(td_hypotheses *hypotheses, const td_observed_output *observed,
                        td_error *error) {
    failing_element element = {hypotheses, observed, NULL,
                               td_oracle_want(observed->oracle, observed->tensor)};
    return td_walk_terms(observed, drop_refuted_hypotheses, &element, error);
}

bool td_hypotheses_need_data(const td_hypotheses *hypotheses) {
    return hypotheses->count > 0 && hypotheses->distinct_errors < TD_ENOUGH_ERRORS;
}

static const char *name_of(const td_hypotheses *set, int tensor) {
    return tensor < 0 ? "" : set->operands.at[tensor].name;
}

/* Appends, for example, "the previous row" or "the row 16 places before". */
static void append_other(char *text, size_t size, const char *noun, int64_t distance) {
    if (distance == 1 || distance == -1) {
        td_append(text, size, "the %s %s", distance < 0 ? "previous" : "next", noun);
    } else {
        td_append(text, size, "the %s %" PRId64 " places %s", noun, (int64_t)llabs(distance),
                  distance < 0 ? "before" : "after");
    }
}

/* Appends, for example, "the last 3 points" or "the first term". */
static void append_some(char *text, size_t size, const char *end, int64_t count, const char *noun) {
    td_append(text, size, "the %s ", end);
    if (count > 1) {
        td_append(text, size, "%" PRId64 " ", count);
    }
    td_append_noun(text, size, noun, count);
}

static void append_terms(char *text, size_t size, const td_hypotheses *set, hypothesis guess) {
    const char *end = guess.mistake == FIRST_MISSING ? "first" : "last";
    bool one = guess.axis == 0 && guess.amount == 1;
    if (guess.axis == 0 && set->terms_vary) {
        append_some(text, size, end, guess.amount, "term");
    } else {
        td_append(text, size, "%s", guess.axis > 0 ? "the terms of " : "");
        td_append_end(text, size, end, guess.amount, set->term_axes[guess.axis]);
    }
    td_append(text, size, one ? " is " : " are ");
    if (guess.mistake == LAST_REPLACED && one) {
        td_append(text, size, "replaced by term %" PRId64, guess.from);
    } else if (guess.mistake == LAST_REPLACED) {
        td_append(text, size, "replaced by terms %" PRId64 " to %" PRId64, guess.from,
                  guess.from + guess.amount - 1);
    } else if (guess.mistake == LAST_UNSCALED) {
        td_append(text, size, "not multiplied by the %s", name_of(set, set->gain));
    } else {
        td_append(text, size, guess.mistake == LAST_TWICE ? "added twice" : "missing");
    }
    /* The same terms may be whole positions along one of their axes. */
    for (int64_t i = 1; guess.axis == 0 && i < set->count; i++) {
        hypothesis same = set->at[i];
        if (same.mistake == guess.mistake && same.axis > 0 &&
            same.amount * set->term_axes[same.axis].step == guess.amount) {
            td_append(text, size, " (");
            append_some(text, size, end, same.amount, set->term_axes[same.axis].noun);
            td_append(text, size, ")");
            return;
        }
    }
}

static void append_addends(char *text, size_t size, const td_hypotheses *set, bool bias,
                           bool start) {
    bias = bias && set->bias >= 0;
    start = start && set->start >= 0;
    td_append(text, size, "%s%s%s%s", bias ? "the " : "", bias ? name_of(set, set->bias) : "",
              bias && start ? " and " : "", start ? name_of(set, set->start) : "");
}

static void append_hypothesis(char *text, size_t size, const td_hypotheses *set, hypothesis guess) {
    mistake_kind mistake = guess.mistake;
    switch (mistake) {
    case NO_BIAS:
    case NO_INITIAL:
    case NO_ADDENDS:
        td_append(text, size, "got = want without ");
        append_addends(text, size, set, mistake != NO_INITIAL, mistake != NO_BIAS);
        break;
    case BIAS_TWICE:
    case INITIAL_TWICE:
        append_addends(text, size, set, mistake == BIAS_TWICE, mistake == INITIAL_TWICE);
        td_append(text, size, " is added twice");
        break;
    case BORDER_MISSING:
        td_append(text, size, "the samples that straddle the %s border are missing",
                  td_border_names[guess.amount]);
        break;
    case ALWAYS_ZERO:
    case ALWAYS_NAN:
    case NEGATED:
        td_append(text, size, "got = %s",
                  mistake == ALWAYS_ZERO  ? "0"
                  : mistake == ALWAYS_NAN ? "nan"
                                          : "-want");
        break;
    case FIRST_GROUPS_BIAS:
        td_append(text, size, "got = want with the %s of the first group", name_of(set, set->bias));
        break;
    case OTHER_BIAS:
        td_append(text, size, "got = want with the %s of ", name_of(set, set->bias));
        append_other(text, size, set->operands.at[set->bias].axis_names[0], guess.amount);
        break;
    case ONLY_ADDENDS:
        td_append(text, size, "got = ");
        append_addends(text, size, set, true, true);
        td_append(text, size, " alone");
        break;
    case NO_GAIN:
        td_append(text, size, "got = want without the %s", name_of(set, set->gain));
        break;
    case OTHER_ELEMENT:
        td_append(text, size, "got = want of ");
        append_other(text, size, set->operands.at[set->output].axis_names[guess.axis],
                     guess.amount);
        break;
    default:
        append_terms(text, size, set, guess);
    }
}

void td_hypotheses_describe(const td_hypotheses *hypotheses, char *text, size_t size) {
    text[0] = '\0';
    if (hypotheses->count > 0 && hypotheses->distinct_errors >= TD_MIN_ERRORS) {
        append_hypothesis(text, size, hypotheses, hypotheses->at[0]);
    }
}
