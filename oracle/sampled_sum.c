/* The error bound of one output element that is a weighted sum of samples. oracle/sampling.h
 * defines the symbols, and docs/oracle.md derives the constants. */
#include "oracle/sampled_sum.h"

#include "oracle/dot.h"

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

void td_errors_of_term(const td_oracle *oracle, const td_sample *sample, int64_t count,
                       bool is_weighted, double *error, double *exact_error) {
    sum_terms terms = {.feeds_matmul = is_weighted, .may_be_stored = is_weighted};
    *error = error_of(&terms, sample, td_summation_error(oracle, count));
    *exact_error = sample->grid > 0 ? exact_error_of(oracle, &terms, sample) : 0;
}

TD_SPECIALISED td_window window_of(const td_oracle *oracle, const sum_terms *terms) {
    td_window window = {.grid = INFINITY};
    for (int64_t k = 0; k < terms->count; k++) {
        window.grid = td_smaller(window.grid, terms->samples[k].grid);
        window.has_nonfinite |= terms->samples[k].has_nonfinite;
    }
    if (!td_is_usable_grid(oracle->sampling.finest_grid, oracle->rules.arithmetic.least,
                           window.grid)) {
        window.grid = 0;
    }
    return window;
}

unsigned td_note_nonfinite(const td_oracle *oracle, const td_sample *sample, double weight) {
    if (!sample->has_nonfinite && isfinite(weight)) {
        return 0;
    }
    double certain = sample->nonfinite_weight;
    if (isfinite(weight)) {
        certain *=
            td_smaller(fabs(weight) - td_narrowing_error(&oracle->rules.arithmetic, weight), 1);
    } else {
        certain = td_larger(certain, fabs(sample->value) - sample->error - sample->store_error);
    }
    const td_arithmetic *a = &oracle->rules.arithmetic;
    return TD_HAS_NONFINITE |
           (certain > a->tiny + a->narrowing_absolute ? TD_CERTAINLY_NONFINITE : 0);
}

/* The general path, which handles narrowed weights, NaN and infinity. */
static td_totals sum_general(const td_oracle *oracle, const sum_terms *terms,
                             const td_window *window) {
    double relative_error = td_summation_error(oracle, terms->count);
    td_totals t = {0};
    for (int64_t k = 0; k < terms->count; k++) {
        const td_sample *sample = &terms->samples[k];
        double weight = terms->weights ? terms->weights[k] : 1;
        t.nonfinite |= td_note_nonfinite(oracle, sample, weight);
        weight = isfinite(weight) ? weight : 0;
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
    double relative_error = td_summation_error(oracle, terms->count);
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

/* V, the sum of max(|w|, 1) times each sample's magnitude. */
TD_SPECIALISED double magnitude_of(const td_oracle *oracle, const sum_terms *terms, double error) {
    if (td_magnitude_is_negligible(oracle, oracle->sampling.window.magnitude, error)) {
        return oracle->sampling.window.magnitude;
    }
    double magnitude = 0;
    for (int64_t k = 0; k < terms->count; k++) {
        magnitude += td_larger(fabs(terms->weights[k]), 1) * terms->samples[k].magnitude;
    }
    return magnitude;
}

/* The fast path, for a flattened window with finite operands and weights that are not narrowed. */
TD_SPECIALISED td_totals sum_fast(const td_oracle *oracle, const sum_terms *terms) {
    const td_sampling *s = &oracle->sampling;
    td_dot_result dot =
        td_dot_and_size(terms->weights, oracle->sink.factors, s->errors, terms->count);
    td_totals t = {
        .value = dot.value, .error = dot.size, .magnitude = magnitude_of(oracle, terms, dot.size)};
    if (s->window.grid > 0) {
        t.peak = td_dot_and_size(terms->weights, s->peaks, s->peaks, terms->count).size;
        t.exact_error =
            td_dot_and_size(terms->weights, s->exact_errors, s->exact_errors, terms->count).size;
    }
    return t;
}

/* The fast path for finite operands and no weights. */
TD_SPECIALISED td_totals sum_unweighted(const td_oracle *oracle, const sum_terms *terms,
                                        const td_window *window) {
    double relative_error = td_summation_error(oracle, terms->count);
    td_totals t = {0};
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
    td_totals t = {.value = NAN};
    if (!window.has_nonfinite && !oracle->weights.has_narrowed_operand) {
        t = terms.weights ? sum_fast(oracle, &terms) : sum_unweighted(oracle, &terms, &window);
    }
    if (!isfinite(t.value)) {
        t = sum_general(oracle, &terms, &window);
    }
    td_record_sampled_sum(oracle, element, terms.count, window.grid, t);
}
