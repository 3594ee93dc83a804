/* The error bound of one output element that is a weighted sum of samples. oracle/sampling.h
 * defines the symbols, and docs/oracle.md derives the constants. */
#include "oracle/dot.h"
#include "oracle/state.h"

/* Cases with more elements than this, 4 MiB of doubles, are worth prefetching. */
enum { CACHED_ELEMENTS = 1 << 19 };

/* The samples and weights of one output element. */
typedef struct {
    const td_sample *samples;
    int64_t count;
    const double *weights;
    bool feeds_matmul;  /* the samples are operands of a matrix product */
    bool may_be_stored; /* a kernel may round each sample to the tensors' type */
} sum_terms;

typedef struct {
    double value, error;
    double magnitude;         /* V, which bounds every intermediate value */
    double peak, exact_error; /* the sum of |w m| M, and of |w| exact_error_of() */
    bool has_nonfinite;       /* some operand is NaN or infinite */
    bool certainly_nonfinite; /* such an operand has a weight that cannot be zero */
} totals;

void td_prepare_sampling(td_oracle *oracle) {
    td_sampling *s = &oracle->sampling;
    const td_format *t = oracle->storage;
    bool never_exact = oracle->rules.contract.normalised_coordinates && !oracle->trying_normalised;
    s->finest_grid = td_smaller(oracle->data.grid, 1) * td_smaller(oracle->weights.grid, 1) *
                     td_smaller(oracle->gains.grid, 1);
    s->finest_grid = oracle->has_narrowed_operand || never_exact ? 0 : s->finest_grid;
    s->store_u = t->bytes == 2 ? td_roundoff(t) : 0;
    s->store_eta = t->least / 2;
    s->prefetch = oracle->problem.operands->elements > CACHED_ELEMENTS;
}

/* The relative error of adding the 4 corners of `count` samples, and a bias, in any order. */
static double summation_error(const td_oracle *oracle, int64_t count) {
    return (double)(4 * count + 2) * oracle->rules.arithmetic.u;
}

static double error_of(const sum_terms *terms, const td_sample *sample, double relative_error) {
    return sample->error + relative_error * sample->size +
           (terms->may_be_stored ? sample->store_error : 0);
}

/* The error of an exactly computed sample, from rounding it to the tensors' type, tf32 or bf16. */
TD_SPECIALISED double exact_error_of(const td_oracle *oracle, const sum_terms *terms,
                                     const td_sample *sample) {
    const td_arithmetic *a = &oracle->rules.arithmetic;
    td_dtype dtype = oracle->problem.dtype;
    double error = 0;
    if (terms->may_be_stored && sample->store_error > 0 &&
        (td_round(dtype, sample->raw) != sample->raw ||
         td_round(dtype, sample->value) != sample->value)) {
        error = sample->store_error;
    }
    if (a->narrowing_absolute == 0 || (oracle->trying_operands && !terms->feeds_matmul)) {
        return error;
    }
    error += sample->gain * td_narrowing_error(a, sample->raw);
    if (error == 0) {
        return td_narrowing_error(a, sample->value);
    }
    return error + a->narrowing_relative * (fabs(sample->value) + error) + a->narrowing_absolute;
}

TD_SPECIALISED td_window window_of(const td_oracle *oracle, const sum_terms *terms) {
    td_window window = {.grid = INFINITY};
    for (int64_t k = 0; k < terms->count; k++) {
        window.grid = td_smaller(window.grid, terms->samples[k].grid);
        window.has_nonfinite |= terms->samples[k].has_nonfinite;
    }
    /* Whatever order a kernel multiplies in, no partial product may underflow. */
    if (td_smaller(window.grid, 1) * oracle->sampling.finest_grid <
        oracle->rules.arithmetic.least) {
        window.grid = 0;
    }
    return window;
}

/* Records a term that has an operand that is not finite. Returns the weight to use for the finite
 * part of the sum. */
static double note_nonfinite(const td_oracle *oracle, const td_sample *sample, double weight,
                             totals *t) {
    double certain = sample->nonfinite_weight;
    if (isfinite(weight)) {
        certain *=
            td_smaller(fabs(weight) - td_narrowing_error(&oracle->rules.arithmetic, weight), 1);
    } else {
        certain = td_larger(certain, fabs(sample->value) - sample->error - sample->store_error);
    }
    t->has_nonfinite = true;
    t->certainly_nonfinite |=
        certain > oracle->rules.arithmetic.tiny + oracle->rules.arithmetic.narrowing_absolute;
    return isfinite(weight) ? weight : 0;
}

/* The general path, which handles narrowed weights, NaN and infinity. */
static totals sum_general(const td_oracle *oracle, const sum_terms *terms,
                          const td_window *window) {
    double relative_error = summation_error(oracle, terms->count);
    totals t = {0};
    for (int64_t k = 0; k < terms->count; k++) {
        const td_sample *sample = &terms->samples[k];
        double weight = terms->weights ? terms->weights[k] : 1;
        if (sample->has_nonfinite || !isfinite(weight)) {
            weight = note_nonfinite(oracle, sample, weight, &t);
        }
        double error = error_of(terms, sample, relative_error);
        t.value += weight * sample->value;
        t.error += fabs(weight) * error;
        t.magnitude += td_larger(fabs(weight), 1) * sample->magnitude;
        if (oracle->weights.has_narrowed_operand) {
            t.error +=
                td_narrowing_error(&oracle->rules.arithmetic, weight) * (sample->size + error);
        }
        if (window->grid > 0) {
            t.peak += fabs(weight) * sample->peak;
            t.exact_error += fabs(weight) * exact_error_of(oracle, terms, sample);
        }
    }
    return t;
}

/* Copies the samples' fields into flat arrays, once for all the elements that share this window. */
static void flatten_window(td_oracle *oracle, const sum_terms *terms) {
    td_sampling *s = &oracle->sampling;
    double relative_error = summation_error(oracle, terms->count);
    s->window = window_of(oracle, terms);
    for (int64_t k = 0; k < terms->count; k++) {
        const td_sample *sample = &terms->samples[k];
        oracle->sink.factors[k] = sample->value;
        s->errors[k] = error_of(terms, sample, relative_error);
        s->window.magnitude += sample->magnitude;
        s->peaks[k] = sample->peak;
        s->exact_errors[k] = s->window.grid > 0 ? exact_error_of(oracle, terms, sample) : 0;
    }
    s->is_flattened = true;
}

/* Returns V, the sum of max(|w|, 1) times each sample's magnitude. V matters only in the underflow
 * term 16 eta V and in the test for overflow. Usually even its upper bound is 2^64 times too small
 * to affect either, and then the loop is skipped. */
TD_SPECIALISED double magnitude_of(const td_oracle *oracle, const sum_terms *terms, double error) {
    const td_sampling *s = &oracle->sampling;
    const td_arithmetic *a = &oracle->rules.arithmetic;
    double upper_bound = td_larger(oracle->weights.largest, 1) * s->window.magnitude, magnitude = 0;
    if (0x1p64 * upper_bound < a->max && 0x1p64 * a->eta * upper_bound < error) {
        return s->window.magnitude;
    }
    for (int64_t k = 0; k < terms->count; k++) {
        magnitude += td_larger(fabs(terms->weights[k]), 1) * terms->samples[k].magnitude;
    }
    return magnitude;
}

/* The fast path, for a flattened window with finite operands and weights that are not narrowed. */
TD_SPECIALISED totals sum_fast(const td_oracle *oracle, const sum_terms *terms) {
    const td_sampling *s = &oracle->sampling;
    td_dot_result dot =
        td_dot_and_size(terms->weights, oracle->sink.factors, s->errors, terms->count);
    totals t = {
        .value = dot.value, .error = dot.size, .magnitude = magnitude_of(oracle, terms, dot.size)};
    if (s->window.grid > 0) {
        t.peak = td_dot_and_size(terms->weights, s->peaks, s->peaks, terms->count).size;
        t.exact_error =
            td_dot_and_size(terms->weights, s->exact_errors, s->exact_errors, terms->count).size;
    }
    return t;
}

/* The fast path for finite operands and no weights. */
TD_SPECIALISED totals sum_unweighted(const td_oracle *oracle, const sum_terms *terms,
                                     const td_window *window) {
    double relative_error = summation_error(oracle, terms->count);
    totals t = {0};
    for (const td_sample *sample = terms->samples; sample < terms->samples + terms->count;
         sample++) {
        t.value += sample->value;
        t.error += error_of(terms, sample, relative_error);
        t.magnitude += sample->magnitude;
        t.peak += sample->peak;
        t.exact_error += window->grid > 0 ? exact_error_of(oracle, terms, sample) : 0;
    }
    return t;
}

TD_SPECIALISED double bound_of(const td_oracle *oracle, const sum_terms *terms,
                               const td_window *window, const totals *t, double bias) {
    const td_arithmetic *a = &oracle->rules.arithmetic;
    double bound = t->error + summation_error(oracle, terms->count) * fabs(bias) +
                   16 * a->eta * t->magnitude +
                   (oracle->addends.has_narrowed_operand ? td_narrowing_error(a, bias) : 0);
    if (!(2 * t->magnitude + fabs(bias) + bound <= a->max)) {
        return INFINITY;
    }
    if (window->grid == 0) {
        return bound;
    }
    /* If every partial sum is a multiple of this grid and fits the precision, the arithmetic is
     * exact, and only storing or narrowing a sample can add an error. */
    double grid = window->grid * oracle->data.grid * oracle->gains.grid;
    if (terms->weights) {
        grid = td_smaller(grid * oracle->weights.grid, oracle->addends.grid);
    }
    if (grid < a->least || (2 * t->peak + fabs(bias)) * a->u > grid) {
        return bound;
    }
    return td_smaller(t->exact_error + (oracle->trying_normalised ? grid / 2 : 0), bound);
}

TD_SPECIALISED sum_terms terms_of(const td_oracle *oracle, const td_element *element) {
    const td_sample *samples = oracle->sampling.samples;
    int64_t count = oracle->sink.count;
    if (!element->last_only) {
        return (sum_terms){samples, count, element->weights, element->weights != NULL,
                           element->weights != NULL};
    }
    /* A sample that was stored before its gain is rounded again as an output. */
    const td_sample *last = samples + count - 1;
    return (sum_terms){last, 1, NULL, true, last->gain != 1};
}

TD_VECTORISED void td_emit_sampled_sum(td_sink *sink, const td_element *element) {
    td_oracle *oracle = td_oracle_of(sink);
    sum_terms terms = terms_of(oracle, element);
    if (terms.weights && !oracle->sampling.is_flattened) {
        flatten_window(oracle, &terms);
    }
    td_window window = terms.weights ? oracle->sampling.window : window_of(oracle, &terms);
    totals t = {.value = NAN};
    if (!window.has_nonfinite && !oracle->weights.has_narrowed_operand) {
        t = terms.weights ? sum_fast(oracle, &terms) : sum_unweighted(oracle, &terms, &window);
    }
    if (!isfinite(t.value)) {
        t = sum_general(oracle, &terms, &window);
    }

    double bias = element->bias ? *element->bias : 0;
    if (!isfinite(bias)) {
        t.has_nonfinite = t.certainly_nonfinite = true;
        bias = 0;
    }
    double bound = bound_of(oracle, &terms, &window, &t, bias);
    if (t.certainly_nonfinite) {
        td_record(oracle, element, NAN, isfinite(bound) ? 0 : INFINITY, TD_ALSO_NONFINITE);
    } else {
        td_record(oracle, element, t.value + bias, bound, t.has_nonfinite ? TD_ALSO_NONFINITE : 0);
    }
}
