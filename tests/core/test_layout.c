/* Layouts against the index formulas of docs/operators.md. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/layout.h"
#include "tests/core/random_case.h"
#include "tests/unit.h"

static int64_t param(const td_case *c, const char *name) {
    return td_shape_named(&c->shape, name, 0);
}

static int64_t in_order(const td_operand *t, const int64_t *i, const char *axes) {
    int64_t offset = 0;
    for (; *axes; axes++) {
        offset = offset * t->dims[*axes - '0'] + i[*axes - '0'];
    }
    return offset;
}

static int64_t row_major(const td_operand *t, const int64_t *i) {
    static const char *const orders[] = {"", "0", "01", "012", "0123", "01234", "012345"};
    return in_order(t, i, orders[t->rank]);
}

static int64_t blocked(const td_operand *t, const int64_t *i, int64_t c0) {
    int h = t->rank - 2, w = t->rank - 1;
    int64_t slice = t->rank == 5 ? i[0] * t->dims[2] + i[2] : i[0];
    int64_t plane = slice * td_ceil_div(t->dims[1], c0) + i[1] / c0;
    return ((plane * t->dims[h] + i[h]) * t->dims[w] + i[w]) * c0 + i[1] % c0;
}

static int64_t fractal(const td_operand *t, const int64_t *i, int64_t c0, int64_t groups) {
    int64_t outputs = t->dims[0] / groups, taps = t->count / t->dims[0] / t->dims[1];
    int64_t block = i[0] / outputs * td_ceil_div(t->dims[1], c0) + i[1] / c0;
    int64_t tap = in_order(t, i, t->rank == 5 ? "234" : "23");
    return ((block * taps + tap) * td_round_up(outputs, 16) + i[0] % outputs) * c0 + i[1] % c0;
}

static int64_t npu_deformable(const td_operand *t, const int64_t *i) {
    int64_t pixel = in_order(t, i, "023");
    if (strcmp(t->name, "offset") == 0) {
        return (pixel * 3 + 1 - i[1] % 2) * (t->dims[1] / 2) + i[1] / 2;
    }
    if (strcmp(t->name, "mask") == 0) {
        return (pixel * 3 + 2) * t->dims[1] + i[1];
    }
    return in_order(t, i, strcmp(t->name, "y") == 0 ? "0213" : "0231");
}

static int64_t npu(const td_case *c, const td_operand *t, const int64_t *i) {
    int64_t c0 = 32 / td_format_of(c->dtype)->bytes;
    if (t->rank == 1) {
        return i[0];
    }
    if (strcmp(c->shape.op->name, "deform_conv2d") == 0) {
        return npu_deformable(t, i);
    }
    if (strcmp(t->name, "w") == 0) {
        return fractal(t, i, c0, param(c, "groups"));
    }
    return blocked(t, i, strcmp(t->name, "x") == 0 ? c0 : 16);
}

static int64_t formula(const td_case *c, const td_operand *t, const td_view *view, int64_t flat) {
    int64_t i[TD_MAX_RANK] = {0}, offset = 0;
    unflatten(t, flat, i);
    if (c->layout == TD_NPU) {
        return npu(c, t, i);
    }
    if (c->layout == TD_CHANNELS_LAST && t->rank > 1) {
        return in_order(t, i, t->rank == 4 ? "0231" : "02341");
    }
    for (int axis = 0; axis < t->rank; axis++) {
        offset += i[axis] * view->strides[axis];
    }
    return view->set ? offset : row_major(t, i);
}

static td_view random_view(const td_operand *t, uint64_t *random) {
    td_view view = {.set = true, .offset = random_below(random, 5)};
    int64_t stride = 1 + random_below(random, 2);
    for (int placed = 0; placed < t->rank;) {
        int64_t axis = random_below(random, t->rank);
        if (view.strides[axis] == 0) {
            view.strides[axis] = stride;
            stride = stride * t->dims[axis] + random_below(random, 2);
            placed++;
        }
    }
    return view;
}

/* Packing must put each element where the formula says, and write nothing else. */
static void check_tensor(const td_case *c, const td_operands *operands, int tensor) {
    const td_operand *t = &operands->at[tensor];
    td_placement placement;
    td_place(c, operands, tensor, &placement);
    size_t bytes = (size_t)td_format_of(t->dtype)->bytes, count = (size_t)t->count;
    char *got = calloc((size_t)placement.span, bytes),
         *want = calloc((size_t)placement.span, bytes);
    double *values = calloc(count, sizeof(double)), *back = calloc(count, sizeof(double));
    int64_t last = 0;
    for (int64_t i = 0; i < t->count; i++) {
        int64_t offset = formula(c, t, &c->views[tensor], i);
        assert_in_range(offset, 0, placement.span - 1);
        last = td_max(last, offset);
        values[i] = (double)(1 + td_hash(1, (uint64_t)i) % 127);
        td_store(t->dtype, want + (size_t)offset * bytes, &values[i], 1);
    }
    assert_true(c->layout == TD_NPU || placement.span == last + 1);
    assert_int_equal(placement.lead, c->views[tensor].offset);
    td_pack(t, &placement, values, got, 1);
    assert_memory_equal(got, want, (size_t)placement.span * bytes);
    td_unpack(t, &placement, want, back, 1);
    assert_memory_equal(back, values, count * sizeof(double));
    free(got);
    free(want);
    free(values);
    free(back);
}

static void check_case(const td_op *op, td_dtype dtype, td_layout layout, uint64_t seed) {
    td_case c;
    td_operands operands;
    td_error error;
    random_case(&c, &operands, op, dtype, seed);
    c.layout = layout;
    for (int i = 0; i < operands.count; i++) {
        const td_operand *t = &operands.at[i];
        if (t->rank > 0 && layout == TD_STRIDED && t->role != TD_TENSOR_OUTPUT) {
            c.views[i] = random_view(t, &seed);
            assert_true(td_view_check(&c.views[i], t, false, &error));
        }
        if (t->rank > 0) {
            check_tensor(&c, &operands, i);
        }
    }
}

static void every_layout_follows_its_formula(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 4000; seed++) {
        const td_op *op = td_op_at((int)(seed % td_op_count()));
        td_dtype dtype = (td_dtype)(seed / td_op_count() % TD_DTYPES);
        td_layout layout = (td_layout)(seed / td_op_count() / TD_DTYPES % TD_LAYOUTS);
        if (op->dtypes >> dtype & op->layouts >> layout & 1) {
            check_case(op, dtype, layout, seed);
        }
    }
}

static double padding_of(td_dtype dtype, td_layout layout) {
    td_case c;
    td_operands operands;
    td_placement placement;
    uint64_t random = 1;
    random_case(&c, &operands, td_op_at(0), dtype, 1);
    c.layout = layout;
    c.views[0] = random_view(&operands.at[0], &random);
    td_place(&c, &operands, 0, &placement);
    return placement.padding;
}

static void gaps_in_views_spoil_a_sum_and_npu_gaps_do_not(void **state) {
    (void)state;
    assert_true(isnan(padding_of(TD_F16, TD_STRIDED)));
    assert_true(fmod(padding_of(TD_I8, TD_STRIDED), 2) == 1);
    assert_true(padding_of(TD_F16, TD_NPU) == 0);
}

static void bad_views_are_refused_with_the_reason(void **state) {
    (void)state;
    static const struct {
        td_view view;
        const char *reason;
    } cases[] = {
        {{true, {3, 0, 1}, -1}, "offset -1"},    {{true, {0, 1, 1}, 0}, "axis 0 is 0"},
        {{true, {3, 1, -1}, 0}, "axis 2 is -1"}, {{true, {2, 1, 1}, 0}, "overlap"},
        {{true, {1, 1, 1}, 0}, "overlap"},       {{true, {INT64_MAX, 1, INT64_MAX}, 0}, "overlap"},
    };
    td_operand operand = {.rank = 3, .dims = {2, 1, 3}, .count = 6};
    td_error error;
    for (int i = 0; i < TD_COUNT(cases); i++) {
        assert_false(td_view_check(&cases[i].view, &operand, false, &error));
        assert_non_null(strstr(error.text, cases[i].reason));
    }
    assert_true(td_view_check(&(td_view){true, {3, 0, 1}, 0}, &operand, false, &error));
    assert_true(td_view_check(&(td_view){true, {1, 1, 2}, 7}, &operand, false, &error));
}

static void a_huge_span_saturates(void **state) {
    (void)state;
    td_case c = {.layout = TD_STRIDED, .views = {{true, {INT64_MAX / 2, 1}, 0}}};
    td_operands operands = {.count = 1, .at = {{.rank = 2, .dims = {4, 2}, .count = 8}}};
    td_placement placement;
    td_place(&c, &operands, 0, &placement);
    assert_int_equal(placement.span, INT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_follows_its_formula),
        cmocka_unit_test(gaps_in_views_spoil_a_sum_and_npu_gaps_do_not),
        cmocka_unit_test(bad_views_are_refused_with_the_reason),
        cmocka_unit_test(a_huge_span_saturates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
