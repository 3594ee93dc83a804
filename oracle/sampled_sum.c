/* The bound of a weighted sum of samples. */
#include "oracle/dot.h"
#include "oracle/state.h"

enum { CACHED_ELEMENTS = 1 << 19 };

typedef struct {
    const td_sample *samples;
    int64_t count;
    const double *weights;
    bool feeds_matrix; /* the samples are operands of a matrix product */
    bool stored;       /* a kernel may round each sample to the tensors' type */
} run;

typedef struct {
    double value, error, volume;
    double peak, exact_error; /* the sum of |w m| M, and the error if all else is exact */
    bool tainted, certainly_tainted;
} totals;

void td_prepare_sampling(td_oracle *oracle) {
    td_sampling *s = &oracle->sampling;
    const td_format *t = oracle->storage;
    bool never_exact = oracle->contract.normalised_coordinates && !oracle->trying_normalised;
    s->finest = td_smaller(oracle->data.grid, 1) * td_smaller(oracle->weights.grid, 1) *
                td_smaller(oracle->gains.grid, 1);
    s->finest = oracle->slips || never_exact ? 0 : s->finest;
    s->store_u = t->bytes == 2 ? td_roundoff(t) : 0;
    s->store_eta = t->least / 2;
    s->prefetch = oracle->problem.operands->elements > CACHED_ELEMENTS;
}

static double rounding_share(const td_oracle *oracle, int64_t count) {
    return (double)(4 * count + 2) * oracle->arithmetic.u;
}

static double error_of(const run *r, const td_sample *sample, double share) {
    return sample->error + share * sample->size + (r->stored ? sample->store_error : 0);
}

/* What is left of a sample's error when it was computed exactly: storing and narrowing it. */
TD_SPECIALISED double exact_error_of(const td_oracle *oracle, const run *r,
                                     const td_sample *sample) {
    const td_arithmetic *a = &oracle->arithmetic;
    td_dtype dtype = oracle->problem.dtype;
    double error = 0;
    if (r->stored && sample->store_error > 0 &&
        (td_round(dtype, sample->bare) != sample->bare ||
         td_round(dtype, sample->value) != sample->value)) {
        error = sample->store_error;
    }
    if (a->slip_floor == 0 || (oracle->trying_operands && !r->feeds_matrix)) {
        return error;
    }
    error += sample->gain * td_slip(a, sample->bare);
    if (error == 0) {
        return td_slip(a, sample->value);
    }
    return error + a->slip_share * (fabs(sample->value) + error) + a->slip_floor;
}

TD_SPECIALISED td_window window_of(const td_oracle *oracle, const run *r) {
    td_window window = {.grid = INFINITY};
    for (int64_t k = 0; k < r->count; k++) {
        window.grid = td_smaller(window.grid, r->samples[k].grid);
        window.tainted |= r->samples[k].tainted;
    }
    /* Whatever order a kernel multiplies in, no partial product may underflow. */
    if (td_smaller(window.grid, 1) * oracle->sampling.finest < oracle->arithmetic.least) {
        window.grid = 0;
    }
    return window;
}

/* Takes care of one term's operands that are not finite. Returns the weight to go on with. */
static double note_taint(const td_oracle *oracle, const td_sample *sample, double weight,
                         totals *t) {
    double certain = sample->taint_weight;
    if (isfinite(weight)) {
        certain *= td_smaller(fabs(weight) - td_slip(&oracle->arithmetic, weight), 1);
    } else {
        certain = td_larger(certain, fabs(sample->value) - sample->error - sample->store_error);
    }
    t->tainted = true;
    t->certainly_tainted |= certain > oracle->arithmetic.tiny + oracle->arithmetic.slip_floor;
    return isfinite(weight) ? weight : 0;
}

static totals add_carefully(const td_oracle *oracle, const run *r, const td_window *window) {
    double share = rounding_share(oracle, r->count);
    totals t = {0};
    for (int64_t k = 0; k < r->count; k++) {
        const td_sample *sample = &r->samples[k];
        double weight = r->weights ? r->weights[k] : 1;
        if (sample->tainted || !isfinite(weight)) {
            weight = note_taint(oracle, sample, weight, &t);
        }
        double error = error_of(r, sample, share);
        t.value += weight * sample->value;
        t.error += fabs(weight) * error;
        t.volume += td_larger(fabs(weight), 1) * sample->volume;
        if (oracle->weights.slips) {
            t.error += td_slip(&oracle->arithmetic, weight) * (sample->size + error);
        }
        if (window->grid > 0) {
            t.peak += fabs(weight) * sample->peak;
            t.exact_error += fabs(weight) * exact_error_of(oracle, r, sample);
        }
    }
    return t;
}

static void seal(td_oracle *oracle, const run *r) {
    td_sampling *s = &oracle->sampling;
    double share = rounding_share(oracle, r->count);
    s->window = window_of(oracle, r);
    for (int64_t k = 0; k < r->count; k++) {
        const td_sample *sample = &r->samples[k];
        oracle->sink.factors[k] = sample->value;
        s->errors[k] = error_of(r, sample, share);
        s->window.volume += sample->volume;
        s->peaks[k] = sample->peak;
        s->exact_errors[k] = s->window.grid > 0 ? exact_error_of(oracle, r, sample) : 0;
    }
    s->sealed = true;
}

/* V stands in a bound as 16 eta V, and beside the arithmetic's limit. Mostly it is below the last
 * place of both whatever the weights, and the least that it can be will do. */
TD_SPECIALISED double volume_of(const td_oracle *oracle, const run *r, double error) {
    const td_sampling *s = &oracle->sampling;
    const td_arithmetic *a = &oracle->arithmetic;
    double most = td_larger(oracle->weights.largest, 1) * s->window.volume, volume = 0;
    if (0x1p64 * most < a->max && 0x1p64 * a->eta * most < error) {
        return s->window.volume;
    }
    for (int64_t k = 0; k < r->count; k++) {
        volume += td_larger(fabs(r->weights[k]), 1) * r->samples[k].volume;
    }
    return volume;
}

/* As add_carefully, for a sealed window with finite operands and weights that do not slip. */
TD_SPECIALISED totals add_quickly(const td_oracle *oracle, const run *r) {
    const td_sampling *s = &oracle->sampling;
    td_dots usual = td_dot(r->weights, oracle->sink.factors, s->errors, r->count);
    totals t = {
        .value = usual.value, .error = usual.size, .volume = volume_of(oracle, r, usual.size)};
    if (s->window.grid > 0) {
        t.peak = td_dot(r->weights, s->peaks, s->peaks, r->count).size;
        t.exact_error = td_dot(r->weights, s->exact_errors, s->exact_errors, r->count).size;
    }
    return t;
}

/* As add_carefully, for finite operands and no weights. */
TD_SPECIALISED totals add_unweighted(const td_oracle *oracle, const run *r,
                                     const td_window *window) {
    double share = rounding_share(oracle, r->count);
    totals t = {0};
    for (const td_sample *sample = r->samples; sample < r->samples + r->count; sample++) {
        t.value += sample->value;
        t.error += error_of(r, sample, share);
        t.volume += sample->volume;
        t.peak += sample->peak;
        t.exact_error += window->grid > 0 ? exact_error_of(oracle, r, sample) : 0;
    }
    return t;
}

TD_SPECIALISED double bound_of(const td_oracle *oracle, const run *r, const td_window *window,
                               const totals *t, double bias) {
    const td_arithmetic *a = &oracle->arithmetic;
    double bound = t->error + rounding_share(oracle, r->count) * fabs(bias) +
                   16 * a->eta * t->volume + (oracle->addends.slips ? td_slip(a, bias) : 0);
    if (!(2 * t->volume + fabs(bias) + bound <= a->max)) {
        return INFINITY;
    }
    if (window->grid == 0) {
        return bound;
    }
    double grid = window->grid * oracle->data.grid * oracle->gains.grid;
    if (r->weights) {
        grid = td_smaller(grid * oracle->weights.grid, oracle->addends.grid);
    }
    if (grid < a->least || (2 * t->peak + fabs(bias)) * a->u > grid) {
        return bound;
    }
    return td_smaller(t->exact_error + (oracle->trying_normalised ? grid / 2 : 0), bound);
}

TD_SPECIALISED run run_of(const td_oracle *oracle, const td_element *element) {
    const td_sample *samples = oracle->sampling.samples;
    int64_t count = oracle->sink.count;
    if (!element->last_only) {
        return (run){samples, count, element->weights, element->weights != NULL,
                     element->weights != NULL};
    }
    /* A sample that was stored before its gain is rounded again as an output. */
    const td_sample *last = samples + count - 1;
    return (run){last, 1, NULL, true, last->gain != 1};
}

TD_VECTORISED void td_emit_sampled_sum(td_sink *sink, const td_element *element) {
    td_oracle *oracle = td_oracle_of(sink);
    run r = run_of(oracle, element);
    if (r.weights && !oracle->sampling.sealed) {
        seal(oracle, &r);
    }
    td_window window = r.weights ? oracle->sampling.window : window_of(oracle, &r);
    totals t = {.value = NAN};
    if (!window.tainted && !oracle->weights.slips) {
        t = r.weights ? add_quickly(oracle, &r) : add_unweighted(oracle, &r, &window);
    }
    if (!isfinite(t.value)) {
        t = add_carefully(oracle, &r, &window);
    }

    double bias = element->bias ? *element->bias : 0;
    if (!isfinite(bias)) {
        t.tainted = t.certainly_tainted = true;
        bias = 0;
    }
    double bound = bound_of(oracle, &r, &window, &t, bias);
    if (t.certainly_tainted) {
        td_record(oracle, element, NAN, isfinite(bound) ? 0 : INFINITY, TD_ALSO_NONFINITE);
    } else {
        td_record(oracle, element, t.value + bias, bound, t.tainted ? TD_ALSO_NONFINITE : 0);
    }
}
