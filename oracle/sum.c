/* The bound of a plain sum of products: convolution and padding. */
#include "oracle/dot.h"
#include "oracle/state.h"

typedef struct {
    double value, size; /* of the finite terms: their sum, and S */
    double slip;        /* what narrowed or flushed operands can add */
    double nonfinite;   /* the sum of the other terms */
    unsigned also;
} sum;

TD_SPECIALISED void add_addend(sum *s, const double *addend) {
    if (addend) {
        s->value += *addend;
        s->size += fabs(*addend);
    }
}

/* Right only if no operand slips and the size comes out finite. */
TD_SPECIALISED sum add_quickly(const td_sink *sink, const td_element *element) {
    sum s = {0};
    if (element->weights) {
        td_dots dots = td_dot(element->weights, sink->factors, sink->factors, sink->count);
        s = (sum){.value = dots.value, .size = dots.size};
    } else {
        for (int64_t k = 0; k < sink->count; k++) {
            add_addend(&s, &sink->factors[k]);
        }
    }
    add_addend(&s, element->bias);
    add_addend(&s, element->start);
    return s;
}

static void add_term(sum *s, const td_arithmetic *arithmetic, double a, double b) {
    bool may_slip = arithmetic->slip_floor > 0;
    double slip_a = may_slip && isfinite(a) ? td_slip(arithmetic, a) : 0;
    double slip_b = may_slip && isfinite(b) ? td_slip(arithmetic, b) : 0;
    double term = a * b;
    if (isfinite(term)) {
        s->value += term;
        s->size += fabs(term);
        s->slip += slip_a * (fabs(b) + slip_b) + fabs(a) * slip_b;
        return;
    }
    s->nonfinite += term;
    if (slip_a == fabs(a) || slip_b == fabs(b)) {
        s->also |= TD_ALSO_NAN; /* infinity times what may be read as zero */
    }
}

static sum add_carefully(const td_oracle *oracle, const td_element *element) {
    const td_sink *sink = &oracle->sink;
    sum s = {0};
    for (int64_t k = 0; k < sink->count; k++) {
        double weight = element->weights ? element->weights[k] : 1;
        /* Padding may be skipped, or multiplied like any other zero. */
        if (!sink->is_padding[k]) {
            add_term(&s, &oracle->arithmetic, weight, sink->factors[k]);
        } else if (!isfinite(weight) || fabs(weight) > oracle->arithmetic.narrow_max) {
            s.also |= TD_ALSO_NAN;
        }
    }
    if (element->bias) {
        add_term(&s, &oracle->arithmetic, 1, *element->bias);
    }
    if (element->start) {
        add_term(&s, &oracle->arithmetic, 1, *element->start);
    }
    return s;
}

static double transform_error(const td_oracle *oracle, sum s) {
    double error = oracle->transform_error;
    /* The addends join afterwards, or in the constant term of an inverse FFT. There they are scaled
     * by its length, and rounded once at each level. */
    double carried = s.size + error;
    error += (2 + log2(oracle->transform_length)) * oracle->arithmetic.u * carried;
    if (s.nonfinite != 0 || carried * oracle->transform_length > oracle->arithmetic.max) {
        error = INFINITY;
    }
    if (!oracle->trying_transform) {
        return error;
    }
    if (s.size <= 0x1p24 * oracle->grid) {
        error = td_smaller(error, oracle->grid / 2);
    }
    return isfinite(error) ? error : 0;
}

TD_SPECIALISED double bound_of(const td_oracle *oracle, sum s, int64_t terms) {
    const td_arithmetic *a = &oracle->arithmetic;
    double size = s.size + s.slip;
    /* Narrowing moves an operand only to a coarser grid, so a sum that was exact still is. */
    bool exact = size == 0 || (oracle->grid >= a->least && size * a->u <= oracle->grid);
    double bound = s.slip + (exact ? 0 : (double)terms * (a->u * size + 2 * a->eta));
    if (!(size + bound <= a->max)) {
        return INFINITY;
    }
    return oracle->transform_error > 0 ? bound + transform_error(oracle, s) : bound;
}

TD_SPECIALISED void record(td_oracle *oracle, const td_element *element, sum s) {
    const td_sink *sink = &oracle->sink;
    int64_t terms = sink->count - sink->padding_count + !!element->bias + !!element->start;
    double bound = bound_of(oracle, s, terms);
    if (s.nonfinite == 0) {
        td_record(oracle, element, s.value, bound, s.also);
    } else {
        td_record(oracle, element, s.nonfinite, isfinite(bound) ? 0 : INFINITY, s.also);
    }
}

TD_VECTORISED void td_emit_sum(td_sink *sink, const td_element *element) {
    td_oracle *oracle = td_oracle_of(sink);
    sum s = add_quickly(sink, element);
    if (oracle->storage->is_integer) {
        td_record(oracle, element, td_round(TD_I32, s.value), 0, 0);
    } else if (isfinite(s.size) && !oracle->slips) {
        record(oracle, element, s);
    } else {
        record(oracle, element, add_carefully(oracle, element));
    }
}
