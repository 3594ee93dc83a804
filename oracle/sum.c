/* Gathers the terms that a reference lists (core/reference.h), for operators without sampling, and
 * gives them to the rule for sums. docs/oracle.md derives the bound; oracle/arithmetic.h defines
 * narrowing and grids. */
#include "oracle/dot.h"
#include "oracle/state.h"

TD_SPECIALISED void add_addend(td_plain_sum *s, const double *addend) {
    if (addend) {
        s->value += *addend;
        s->size += fabs(*addend);
    }
}

/* The fast path. Its result is valid only if no operand is narrowed and `size` comes out finite. */
TD_SPECIALISED td_plain_sum sum_fast(const td_sink *sink, const td_element *element) {
    td_plain_sum s = {0};
    if (element->weights) {
        td_dot_result dots =
            td_dot_and_size(element->weights, sink->factors, sink->factors, sink->count);
        s = (td_plain_sum){.value = dots.value, .size = dots.size};
    } else {
        for (int64_t k = 0; k < sink->count; k++) {
            add_addend(&s, &sink->factors[k]);
        }
    }
    add_addend(&s, element->bias);
    add_addend(&s, element->start);
    return s;
}

void td_add_term(td_plain_sum *s, const td_arithmetic *arithmetic, double a, double b) {
    bool may_narrow = arithmetic->narrowing_absolute > 0;
    double error_a = may_narrow && isfinite(a) ? td_narrowing_error(arithmetic, a) : 0;
    double error_b = may_narrow && isfinite(b) ? td_narrowing_error(arithmetic, b) : 0;
    double term = a * b;
    if (isfinite(term)) {
        s->value += term;
        s->size += fabs(term);
        s->narrowing_error += td_product_error(fabs(a), error_a, fabs(b), error_b);
        return;
    }
    s->nonfinite += term;
    if (error_a == fabs(a) || error_b == fabs(b)) {
        /* Infinity times an operand that may be read as zero gives NaN. */
        s->also |= TD_ALSO_NAN;
    }
}

/* The general path, which handles narrowed operands, NaN and infinity. */
static td_plain_sum sum_general(const td_oracle *oracle, const td_element *element) {
    const td_sink *sink = &oracle->sink;
    td_plain_sum s = {0};
    for (int64_t k = 0; k < sink->count; k++) {
        double weight = element->weights ? element->weights[k] : 1;
        /* Padding may be skipped, or multiplied like any other zero. */
        if (!sink->is_padding[k]) {
            td_add_term(&s, &oracle->rules.arithmetic, weight, sink->factors[k]);
        } else if (!isfinite(weight) || fabs(weight) > oracle->rules.arithmetic.narrow_max) {
            s.also |= TD_ALSO_NAN;
        }
    }
    if (element->bias) {
        td_add_term(&s, &oracle->rules.arithmetic, 1, *element->bias);
    }
    if (element->start) {
        td_add_term(&s, &oracle->rules.arithmetic, 1, *element->start);
    }
    return s;
}

/* What a Winograd or Fourier transform adds to this element's bound. */
static double transform_error(const td_oracle *oracle, td_plain_sum s) {
    double error = oracle->transform_error;
    /* A kernel adds the addends afterwards, or puts them in the constant term of the inverse FFT.
     * There they are scaled by its length, and rounded once at each level. */
    double magnitude = s.size + error;
    error += (2 + log2(oracle->transform_length)) * oracle->rules.arithmetic.u * magnitude;
    if (s.nonfinite != 0 || magnitude * oracle->transform_length > oracle->rules.arithmetic.max) {
        error = INFINITY;
    }
    if (!oracle->trying_transform) {
        return error;
    }
    /* The target did not declare transform=1 (see state.h). If the sum is exact in f32, allow under
     * one grid step, so that a missing term still fails. */
    if (s.size <= 0x1p24 * oracle->grid) {
        error = td_smaller(error, oracle->grid / 2);
    }
    return isfinite(error) ? error : 0;
}

TD_SPECIALISED double bound_of(const td_oracle *oracle, td_plain_sum s, int64_t terms) {
    /* Narrowing only moves an input to a coarser grid, so it keeps a sum exact. */
    td_real partial = {.error = s.narrowing_error,
                       .size = s.size,
                       .terms = (uint32_t)terms,
                       .grid = td_grid_exponent(oracle->grid),
                       .flags = TD_REAL_FLOAT | TD_REAL_PRODUCTS | TD_REAL_ON_GRID};
    double bound = td_charge_sum(&oracle->rules, partial).error;
    return oracle->transform_error > 0 ? bound + transform_error(oracle, s) : bound;
}

TD_SPECIALISED void record(td_oracle *oracle, const td_element *element, td_plain_sum s,
                           int64_t terms) {
    double bound = bound_of(oracle, s, terms);
    if (s.nonfinite == 0) {
        td_record(oracle, element, s.value, bound, s.also);
    } else {
        td_record(oracle, element, s.nonfinite, isfinite(bound) ? 0 : INFINITY, s.also);
    }
}

void td_record_sum(td_oracle *oracle, const td_element *element, const td_plain_sum *s,
                   int64_t terms) {
    record(oracle, element, *s, terms);
}

TD_VECTORISED void td_emit_sum(td_sink *sink, const td_element *element) {
    td_oracle *oracle = td_oracle_of(sink);
    td_plain_sum s = sum_fast(sink, element);
    int64_t terms = sink->count - sink->padding_count + !!element->bias + !!element->start;
    if (oracle->storage->is_integer) {
        td_record(oracle, element, td_round(TD_I32, s.value), 0, 0);
    } else if (isfinite(s.size) && !oracle->has_narrowed_operand) {
        record(oracle, element, s, terms);
    } else {
        record(oracle, element, sum_general(oracle, element), terms);
    }
}
