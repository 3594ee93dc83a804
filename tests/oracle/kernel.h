/* Kernels for every operator, assembled from legal choices and planted faults. A kernel is a second
 * sink for the reference, which does the sums in rounded arithmetic. */
#ifndef TD_TESTS_ORACLE_KERNEL_H
#define TD_TESTS_ORACLE_KERNEL_H

#include <math.h>

#include "tests/oracle/trial.h"

typedef enum {
    NO_FAULT,
    DROPPED_TERM, /* this fault and the next affect the first term that is not zero */
    DOUBLED_TERM,
    TRUNCATED_OUTPUT,
    ROUNDED_TWICE,
    CLAMPED_PIXEL /* outside the image, reads the edge and multiplies it by zero */
} fault;

typedef struct {
    enum { FORWARD, BACKWARD, PAIRWISE } order;
    enum { FOUR_WEIGHTS, NESTED, GAIN_FIRST } interpolation;
    enum { KEEP, STORE_BEFORE_GAIN, STORE_AFTER_GAIN } store;
    bool fused, skips_zeros, grid_sample, through_tanh, truncates_operands;
    td_contract contract;
    fault fault;
} style;

enum { MAX_TERMS = 4096 };

typedef struct {
    td_sink sink;
    style style;
    trial *trial;
    bool fault_applied;
    double factors[MAX_TERMS], weights[MAX_TERMS], terms[MAX_TERMS], gains[MAX_TERMS];
    bool is_padding[MAX_TERMS];
    td_point points[MAX_TERMS];
} kernel;

static inline double flushed(const kernel *k, td_dtype dtype, double v) {
    return k->style.contract.flush && fabs(v) < td_format_of(dtype)->tiny ? 0 : v;
}

/* Rounds the result of one operation, as fl(x) does in error analysis. */
static inline double fl(const kernel *k, double v) {
    td_dtype math = k->style.contract.storage_math ? k->trial->c.dtype : TD_F32;
    return flushed(k, math, td_round(math, v));
}

/* Rounds or truncates to `precision` significand bits. */
static inline double to_bits(double v, int precision, bool truncate) {
    if (!isfinite(v) || v == 0) {
        return v;
    }
    double gap = ldexp(1, (ilogb(v) < -126 ? -126 : ilogb(v)) + 1 - precision);
    return td_round(TD_F32, (truncate ? trunc(v / gap) : rint(v / gap)) * gap);
}

/* A value as the kernel reads it: flushed or narrowed, if its contract says so. */
static inline double operand(const kernel *k, double v) {
    td_operand_width width = k->style.contract.operands;
    int precision = width == TD_OPERANDS_TF32 ? 11 : 8;
    v = flushed(k, k->trial->c.dtype, v);
    if (width == TD_OPERANDS_F16) {
        return flushed(k, TD_F16, td_round(TD_F16, v));
    }
    bool narrows =
        width != TD_OPERANDS_FULL && precision < td_format_of(k->trial->c.dtype)->precision;
    return narrows ? to_bits(v, precision, k->style.truncates_operands) : v;
}

static inline double multiply_add(const kernel *k, double a, double b, double c) {
    return fl(k, (k->style.fused ? a * b : fl(k, a * b)) + c);
}

static inline double coordinate(const kernel *k, const td_coordinate *c) {
    double size = (double)c->size, at = fl(k, c->at), grid;
    bool scaled = td_quantity_index(k->trial->c.shape.op, "heads") >= 0;
    double location = td_round(k->trial->c.dtype, (c->at + 0.5) / size);
    if (scaled && !k->style.grid_sample) {
        return multiply_add(k, flushed(k, k->trial->c.dtype, location), size, -0.5);
    }
    if (scaled) {
        grid = fl(k, fl(k, 2 * location) - 1);
    } else if (k->style.contract.normalised_coordinates) {
        grid = fl(k, fl(k, fl(k, fl(k, 2 * at) + 1) / size) - 1);
    } else {
        return at;
    }
    return fl(k, fl(k, fl(k, fl(k, grid + 1) * size) - 1) / 2);
}

static inline double sigmoid(const kernel *k, double z) {
    if (k->style.through_tanh) {
        return multiply_add(k, 0.5, fl(k, tanh(fl(k, z / 2))), 0.5);
    }
    return fl(k, 1 / fl(k, 1 + fl(k, exp(-z))));
}

static inline void kernel_place(td_sink *sink, int64_t count, td_gain_kind kind) {
    kernel *k = (kernel *)sink;
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = fmax(largest, k->points[i].logit);
    }
    for (int64_t i = 0; i < count; i++) {
        double z = flushed(k, k->trial->c.dtype, k->points[i].logit);
        k->gains[i] = kind == TD_GAIN_GIVEN     ? operand(k, k->points[i].gain)
                      : kind == TD_GAIN_SIGMOID ? sigmoid(k, z)
                                                : fl(k, exp(fl(k, z - largest)));
        sum = fl(k, sum + k->gains[i]);
    }
    for (int64_t i = 0; kind == TD_GAIN_SOFTMAX && i < count; i++) {
        k->gains[i] = fl(k, k->gains[i] / sum);
    }
}

static inline double pixel(const kernel *k, const td_point *p, const td_plane *plane, double row,
                           double column) {
    double i = fmin(fmax(row, 0), (double)p->row.size - 1);
    double j = fmin(fmax(column, 0), (double)p->column.size - 1);
    double x = plane->pixels[(int64_t)i * plane->row_step + (int64_t)j * plane->column_step];
    return i == row && j == column ? operand(k, x) : k->style.fault == CLAMPED_PIXEL ? 0 * x : 0;
}

static inline double interpolate(const kernel *k, const td_point *p, const td_plane *plane,
                                 double gain) {
    double row = coordinate(k, &p->row), column = coordinate(k, &p->column);
    double down = fl(k, row - floor(row)), right = fl(k, column - floor(column)), x[4], sum = 0;
    for (int i = 0; i < 4; i++) {
        x[i] = pixel(k, p, plane, floor(row) + (i >> 1), floor(column) + (i & 1));
    }
    if (k->style.interpolation == NESTED) {
        double top = multiply_add(k, right, fl(k, x[1] - x[0]), x[0]);
        double bottom = multiply_add(k, right, fl(k, x[3] - x[2]), x[2]);
        return multiply_add(k, down, fl(k, bottom - top), top);
    }
    for (int i = 0; i < 4; i++) {
        double weight = fl(k, fl(k, gain * (i >> 1 ? down : fl(k, 1 - down))) *
                                  (i & 1 ? right : fl(k, 1 - right)));
        if (weight != 0 || !k->style.skips_zeros) {
            sum = multiply_add(k, weight, x[i], sum);
        }
    }
    return sum;
}

static inline void kernel_add_sample(td_sink *sink, int64_t point, const td_plane *plane,
                                     double exact) {
    (void)exact;
    kernel *k = (kernel *)sink;
    td_dtype dtype = k->trial->c.dtype;
    bool may_store = td_operand_index(&k->trial->operands, "w") >= 0;
    double gain = k->gains[point], value;
    if (k->style.interpolation == GAIN_FIRST) {
        value = interpolate(k, &k->points[point], plane, gain);
    } else {
        value = interpolate(k, &k->points[point], plane, 1);
        value = may_store && k->style.store == STORE_BEFORE_GAIN ? td_round(dtype, value) : value;
        value = fl(k, gain * value);
    }
    td_add_value(sink,
                 may_store && k->style.store == STORE_AFTER_GAIN ? td_round(dtype, value) : value);
}

static inline double add_up(const kernel *k, int64_t first, int64_t count) {
    if (k->style.order == PAIRWISE && count > 2) {
        return fl(k, add_up(k, first, count / 2) + add_up(k, first + count / 2, count - count / 2));
    }
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = first + (k->style.order == BACKWARD ? count - 1 - i : i);
        sum = multiply_add(k, k->weights[at], k->terms[at], sum);
    }
    return sum;
}

static inline int64_t push_term(kernel *k, int64_t count, double weight, double factor) {
    bool is_faulty = (k->style.fault == DROPPED_TERM || k->style.fault == DOUBLED_TERM) &&
                     !k->fault_applied && weight * factor != 0;
    k->fault_applied |= is_faulty;
    k->weights[count] = operand(k, weight) * (!is_faulty                       ? 1
                                              : k->style.fault == DOUBLED_TERM ? 2
                                                                               : 0);
    k->terms[count] = operand(k, factor);
    return count + 1;
}

static inline void kernel_emit(td_sink *sink, const td_element *e) {
    kernel *k = (kernel *)sink;
    int64_t count = 0;
    for (int64_t i = e->last_only ? sink->count - 1 : 0; i < sink->count; i++) {
        if (!k->is_padding[i] || !k->style.skips_zeros) {
            count = push_term(k, count, e->weights ? e->weights[i] : 1, k->factors[i]);
        }
    }
    count = e->bias ? push_term(k, count, 1, *e->bias) : count;
    count = e->start ? push_term(k, count, 1, *e->start) : count;
    td_dtype dtype = k->trial->operands.at[e->tensor].dtype;
    int precision = td_format_of(dtype)->precision;
    double sum = add_up(k, 0, count);
    if (k->style.fault == TRUNCATED_OUTPUT || k->style.fault == ROUNDED_TWICE) {
        sum = k->style.fault == ROUNDED_TWICE ? to_bits(sum, precision + 2, false)
                                              : to_bits(sum, precision, true);
    }
    k->trial->values.at[e->tensor][e->index] = flushed(k, dtype, td_round(dtype, sum));
}

/* Writes the trial's outputs. */
static inline void kernel_run(kernel *k, trial *t, style s) {
    assert_true(t->operands.terms + 2 <= MAX_TERMS);
    k->sink = (td_sink){
        0, 0, k->factors, k->is_padding, k->points, kernel_place, kernel_add_sample, kernel_emit};
    k->style = s;
    k->trial = t;
    k->fault_applied = false;
    t->c.shape.op->reference(&t->c.shape, &t->operands, &t->values, &k->sink);
}

#endif
