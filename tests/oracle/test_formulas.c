/* Checks that the oracle's fast paths give the values and bounds of docs/oracle.md, computed here
 * term by term. These are the formulas for f32, finite data with full significands, and no
 * logits. */
#include <math.h>

#include "tests/core/random_case.h"
#include "tests/oracle/trial.h"

enum { MAX_TERMS = 1024, CASES = 400 };
static const double U = 0x1p-24, ETA = 0x1p-150;

typedef struct {
    td_sink sink; /* must come first, since the sink is cast to this type */
    const trial *trial;
    double factors[MAX_TERMS];
    bool is_padding[MAX_TERMS];
    td_point points[MAX_TERMS];
    struct {
        double m, es, b, largest;
    } samples[MAX_TERMS];
    int64_t compared;
} plain;

typedef struct {
    int64_t first, last;
    double delta;
} axis_footprint;

/* With full significands, no coordinate is exact. */
static axis_footprint footprint_of(td_coordinate c) {
    double delta = 4 * U * (fabs(c.at) + (double)c.padded_size);
    return (axis_footprint){(int64_t)floor(c.at - delta), (int64_t)floor(c.at + delta) + 1, delta};
}

static double pixel(const td_plane *plane, const td_point *p, int64_t i, int64_t j) {
    bool inside = i >= 0 && i < p->row.size && j >= 0 && j < p->column.size;
    return inside ? plane->pixels[i * plane->row_step + j * plane->column_step] : 0;
}

static void place(td_sink *sink, int64_t count, td_gain_kind kind) {
    (void)sink, (void)count, (void)kind;
}

static void add_sample(td_sink *sink, int64_t point, const td_plane *plane, double value) {
    const td_point *p = &sink->points[point];
    axis_footprint rows = footprint_of(p->row), columns = footprint_of(p->column);
    double b = 0, largest = 0, gy = 0, gx = 0;
    for (int64_t i = rows.first; i <= rows.last; i++) {
        for (int64_t j = columns.first; j <= columns.last; j++) {
            double x = pixel(plane, p, i, j);
            b += fmax(1 - fabs(p->row.at - (double)i), 0) *
                 fmax(1 - fabs(p->column.at - (double)j), 0) * fabs(x);
            largest = fmax(largest, fabs(x));
            gy = i > rows.first ? fmax(gy, fabs(x - pixel(plane, p, i - 1, j))) : gy;
            gx = j > columns.first ? fmax(gx, fabs(x - pixel(plane, p, i, j - 1))) : gx;
        }
    }
    plain *self = (plain *)sink;
    self->samples[sink->count].m = fabs(p->gain);
    self->samples[sink->count].es =
        fmin(rows.delta * gy + columns.delta * gx, 2 * largest) + 12 * U * largest;
    self->samples[sink->count].b = b;
    self->samples[sink->count].largest = largest;
    td_add_value(sink, p->gain * value);
}

static double sampled_bound(const plain *self, const td_element *e, int64_t first) {
    double error = 0, size = e->bias ? fabs(*e->bias) : 0, volume = 0;
    for (int64_t k = first; k < self->sink.count; k++) {
        double w = e->weights ? fabs(e->weights[k]) : 1, m = self->samples[k].m;
        error += w * m * self->samples[k].es;
        size += w * m * (self->samples[k].b + self->samples[k].es);
        volume += fmax(w, 1) * fmax(m, 1) * fmax(self->samples[k].largest, 1);
    }
    return error + (double)(4 * (self->sink.count - first) + 2) * U * size + 16 * ETA * volume;
}

static void emit(td_sink *sink, const td_element *e) {
    plain *self = (plain *)sink;
    double bias = e->bias ? *e->bias : 0, start = e->start ? *e->start : 0;
    double want = bias + start, size = fabs(bias) + fabs(start);
    int64_t first = e->last_only ? sink->count - 1 : 0, n = !!e->bias + !!e->start;
    for (int64_t k = first; k < sink->count; k++) {
        double term = sink->factors[k] * (e->weights ? e->weights[k] : 1);
        want += term;
        size += fabs(term);
        n += !sink->is_padding[k];
    }
    double bound = self->trial->c.shape.op->coordinate_map ? sampled_bound(self, e, first)
                                                           : (double)n * (U * size + 2 * ETA);
    const td_oracle *oracle = self->trial->oracle;
    assert_true(fabs(td_oracle_want(oracle, e->tensor)[e->index] - want) <= 1e-12 * size);
    double derived = td_oracle_bound(oracle, e->tensor)[e->index];
    if (derived != 0) { /* a few sums are exact by chance */
        assert_true(fabs(derived - bound) <= 1e-9 * bound);
    }
    self->compared += derived != 0;
}

static bool has_role(const td_operands *operands, td_tensor_role role, int64_t most) {
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank > 0 && operands->at[t].role == role) {
            return operands->at[t].count <= most;
        }
    }
    return false;
}

static void values_and_bounds_follow_the_formulas(void **state) {
    (void)state;
    static plain self;
    trial t = {0};
    for (int op = 0; op < td_op_count(); op++) {
        if (td_op_at(op)->signature) {
            continue;
        }
        self.compared = 0;
        for (uint64_t seed = 0; seed < CASES; seed++) {
            random_case(&t.c, &t.operands, td_op_at(op), TD_F32, seed);
            t.c.fill = seed % 4 ? TD_FILL_NORMAL : TD_FILL_POSITIVE;
            bool may_be_exact = has_role(&t.operands, TD_TENSOR_COORDINATE, 32);
            if (t.operands.work > 50000 || may_be_exact ||
                has_role(&t.operands, TD_TENSOR_LOGIT, INT64_MAX)) {
                continue;
            }
            trial_fill(&t);
            trial_expect(&t, (td_contract){0});
            self.trial = &t;
            self.sink = (td_sink){0,           0,     self.factors, self.is_padding,
                                  self.points, place, add_sample,   emit};
            t.c.shape.op->reference(&t.c.shape, &t.operands, &t.values, &self.sink);
        }
        assert_true(self.compared > 5000);
    }
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_and_bounds_follow_the_formulas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
