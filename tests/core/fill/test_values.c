/* What each fill promises of its values. */
#include <math.h>
#include <string.h>

#include "core/dtype.h"
#include "core/values.h"
#include "tests/core/random_case.h"
#include "tests/unit.h"

typedef struct {
    td_case c;
    td_operands operands;
    td_values values;
} sample;

static void refill(sample *s) {
    td_error error;
    td_shape_operands(&s->c.shape, s->c.dtype, &s->operands);
    assert_true(td_values_fill(&s->values, &s->c, &s->operands, &error));
}

static void draw(sample *s, const char *op, td_dtype dtype, td_fill fill, uint64_t seed) {
    td_error error;
    random_case(&s->c, &s->operands, td_op_named(op, &error), dtype, seed);
    s->c.fill = fill;
    refill(s);
}

/* Draws a case whose operator and type depend on the seed. */
static void draw_any(sample *s, td_fill fill, uint64_t seed) {
    const td_op *op = td_op_at((int)(seed % td_op_count()));
    draw(s, op->name, (td_dtype)(seed / td_op_count() % (op->dtypes >> TD_I8 ? 4 : 3)), fill, seed);
}

static void set(sample *s, const char *name, int axis, int64_t value) {
    td_shape_set(&s->c.shape, td_quantity_index(s->c.shape.op, name), axis, value);
}

/* The number of elements of an input; 0 for an output or an absent tensor. */
static int64_t filled(const sample *s, int tensor) {
    const td_operand *t = &s->operands.at[tensor];
    return t->rank > 0 && t->role != TD_TENSOR_OUTPUT ? t->count : 0;
}

static void values_belong_to_their_type_and_only_one_fill_is_not_finite(void **state) {
    sample *s = *state;
    for (td_fill fill = TD_FILL_EXACT; fill <= TD_FILL_NONFINITE; fill++) {
        for (uint64_t seed = 0; seed < 600; seed++) {
            draw_any(s, fill, seed);
            int64_t nonfinite = 0;
            for (int t = 0; t < s->operands.count; t++) {
                for (int64_t i = 0; i < filled(s, t); i++) {
                    double value = s->values.at[t][i];
                    assert_true(isnan(value) || td_round(s->operands.at[t].dtype, value) == value);
                    nonfinite += !isfinite(value);
                }
            }
            assert_int_equal(nonfinite > 0, fill == TD_FILL_NONFINITE && s->c.dtype != TD_I8);
        }
    }
}

static void values_keep_their_logical_place_when_the_shape_grows(void **state) {
    sample *small = *state, large = {0};
    for (uint64_t seed = 0; seed < 200; seed++) {
        draw(small, "conv2d", TD_F32, (td_fill)(seed % TD_FILL_NONFINITE), seed);
        large.c = small->c;
        large.c.layout = TD_NPU;
        set(&large, "batch", 0, 3);
        set(&large, "size", 0, 11);
        set(&large, "size", 1, 300);
        refill(&large);
        const double *grown = large.values.at[0];
        const td_operand *x = &small->operands.at[0];
        for (int64_t flat = 0; flat < x->count; flat++) {
            int64_t i[TD_MAX_RANK];
            unflatten(x, flat, i);
            int64_t moved = ((i[0] * x->dims[1] + i[1]) * 11 + i[2]) * 300 + i[3];
            assert_true(grown && small->values.at[0][flat] == grown[moved]);
        }
    }
    td_values_free(&large.values);
}

static void given_inputs_replace_one_tensor_alone(void **state) {
    sample *s = *state;
    double given[] = {0.125, 0.375};
    s->c = (td_case){.dtype = TD_BF16};
    td_shape_init(&s->c.shape, td_op_at(3));
    refill(s);
    double value = s->values.at[0][0], weight = s->values.at[2][0];
    s->c.inputs[1] = given;
    refill(s);
    assert_memory_equal(s->values.at[1], given, sizeof given);
    assert_true(s->values.at[0][0] == value && s->values.at[2][0] == weight);
}

static double largest(const sample *s, int tensor) {
    double size = 0;
    for (int64_t i = 0; i < filled(s, tensor); i++) {
        size = fmax(size, fabs(s->values.at[tensor][i]));
    }
    return size;
}

/* A bound on the first sum of a plain convolution: x, w, bias, y0. */
static double largest_sum(const sample *s) {
    double weights = 0;
    for (int64_t k = 0; k < s->operands.terms; k++) {
        weights += fabs(s->values.at[1][k]);
    }
    return weights * largest(s, 0) + largest(s, 2) + largest(s, 3);
}

static void draw_long_sum(sample *s, td_dtype dtype, td_fill fill, int64_t terms, uint64_t seed) {
    s->c = (td_case){.dtype = dtype, .fill = fill, .seed = seed};
    td_shape_init(&s->c.shape, td_op_at(0));
    set(s, "in_channels", 0, terms);
    set(s, "bias", 0, 1);
    set(s, "accumulate", 0, 1);
    refill(s);
}

static void exact_sums_fit_their_type_and_go_sparse_only_when_they_must(void **state) {
    sample *s = *state;
    for (td_dtype dtype = TD_F32; dtype <= TD_BF16; dtype++) {
        int64_t limit = INT64_C(1) << td_format_of(dtype)->precision;
        for (int64_t terms = 1; terms < 70000; terms += 1 + terms / 8) {
            draw_long_sum(s, dtype, TD_FILL_EXACT, terms, (uint64_t)terms);
            assert_true(largest_sum(s) <= (double)limit);
            int64_t kept = 0;
            for (int64_t k = 0; k < terms; k++) {
                double product = s->values.at[0][k] * s->values.at[1][k];
                assert_true(product == floor(product) &&
                            (product != 0 || (k > 0 && k < terms - 1)));
                kept += product != 0;
            }
            assert_int_equal(kept, td_min(terms, limit - 16));
        }
    }
}

static void long_f16_sums_do_not_overflow(void **state) {
    sample *s = *state;
    for (int64_t terms = 1; terms < 300000; terms += 1 + terms / 2) {
        for (td_fill fill = TD_FILL_NORMAL; fill <= TD_FILL_POSITIVE; fill++) {
            draw_long_sum(s, TD_F16, fill, terms, (uint64_t)terms);
            assert_true(largest_sum(s) < td_format_of(TD_F16)->max);
        }
    }
}

static void positive_sums_show_a_narrow_accumulator(void **state) {
    sample *s = *state;
    int shown = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        td_dtype dtype = seed % 2 ? TD_F16 : TD_BF16;
        draw_long_sum(s, dtype, TD_FILL_POSITIVE, 64, seed);
        double wide = 0, narrow = 0;
        for (int64_t k = 0; k < 64; k++) {
            double product = s->values.at[0][k] * s->values.at[1][k];
            assert_true(product > 0);
            wide += product;
            narrow = td_round(dtype, narrow + product);
        }
        shown += narrow != td_round(dtype, wide);
    }
    assert_in_range(shown, 75, 100);
}

static void normal_f32_uses_its_last_bit_and_both_signs(void **state) {
    sample *s = *state;
    draw_long_sum(s, TD_F32, TD_FILL_NORMAL, 10000, 1);
    int odd = 0, negative = 0, exponent;
    for (int i = 0; i < 10000; i++) {
        odd += fmod(ldexp(frexp(s->values.at[0][i], &exponent), 24), 2) != 0;
        negative += s->values.at[0][i] < 0;
    }
    assert_in_range(odd, 4700, 5300);
    assert_in_range(negative, 4700, 5300);
}

typedef struct {
    int64_t all, within, across_low, across_high, on_quarters, on_limit, by_limit, huge;
} census;

static void count_position(census *n, double position, double size) {
    double from_limit = fmin(fabs(position + 1), fabs(position - size));
    n->all++;
    n->within += position > -1 && position < size;
    n->across_low += position > -1 && position < 0;
    n->across_high += position > size - 1 && position < size;
    n->on_quarters += position * 4 == floor(position * 4);
    n->on_limit += from_limit == 0;
    n->by_limit += from_limit > 0 && from_limit < 0x1p-18;
    n->huge += fabs(position) > 0x1p31;
}

static census count_positions(sample *s, const char *op, const char *tensor, td_fill fill) {
    census n = {0};
    for (uint64_t seed = 0; seed < 200; seed++) {
        draw(s, op, TD_F32, fill, seed);
        int t = td_operand_index(&s->operands, tensor);
        for (int64_t flat = 0; flat < td_min(filled(s, t), 100); flat++) {
            int64_t index[TD_MAX_RANK];
            unflatten(&s->operands.at[t], flat, index);
            td_coordinate_map map = s->c.shape.op->coordinate_map(&s->c.shape, index);
            count_position(&n, map.origin + map.scale * s->values.at[t][flat], (double)map.size);
        }
    }
    return n;
}

static void positions_lie_mostly_inside_and_meet_every_border(void **state) {
    static const char *const tensors[][2] = {{"deform_conv2d", "offset"},
                                             {"ms_deform_attn", "locations"}};
    for (int i = 0; i < TD_COUNT(tensors); i++) {
        for (td_fill fill = TD_FILL_EXACT; fill <= TD_FILL_EXTREME; fill++) {
            census n = count_positions(*state, tensors[i][0], tensors[i][1], fill);
            bool extreme = fill == TD_FILL_EXTREME;
            assert_in_range(100 * n.within / n.all, extreme ? 70 : 90, 98);
            assert_true(10 * n.across_low > n.all && 10 * n.across_high > n.all);
            assert_true(n.on_limit > 0);
            assert_true(!extreme || (100 * n.by_limit > n.all && 100 * n.huge > n.all));
            assert_true(fill != TD_FILL_EXACT || i == 1 || n.on_quarters == n.all);
        }
    }
}

static void extreme_reaches_each_types_limits(void **state) {
    sample *s = *state;
    for (td_dtype dtype = TD_F32; dtype <= TD_I8; dtype++) {
        const td_format *format = td_format_of(dtype);
        double low = format->is_integer ? -128 : -format->max;
        double wanted[] = {format->max, low, format->least, 0};
        unsigned seen[2] = {0};
        for (uint64_t seed = 0; seed < 60; seed++) {
            draw_long_sum(s, dtype, TD_FILL_EXTREME, 200, seed);
            for (int i = 0; i < 2 * 200; i++) {
                for (int j = 0; j < TD_COUNT(wanted); j++) {
                    seen[i % 2] |= (unsigned)(s->values.at[i % 2][i / 2] == wanted[j]) << j;
                }
            }
        }
        assert_true(seen[0] == 15 && seen[1] == 15);
    }
}

static void an_impossible_tensor_is_an_error(void **state) {
    sample *s = *state;
    td_error error;
    assert_false(td_values_reserve(&s->values, 0, INT64_MAX, &error));
    assert_non_null(strstr(error.text, "cannot hold"));
    assert_true(td_values_reserve(&s->values, 0, 1, &error) && s->values.at[0]);
}

int main(void) {
    sample s = {0};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(values_belong_to_their_type_and_only_one_fill_is_not_finite, &s),
        cmocka_unit_test_prestate(values_keep_their_logical_place_when_the_shape_grows, &s),
        cmocka_unit_test_prestate(given_inputs_replace_one_tensor_alone, &s),
        cmocka_unit_test_prestate(exact_sums_fit_their_type_and_go_sparse_only_when_they_must, &s),
        cmocka_unit_test_prestate(long_f16_sums_do_not_overflow, &s),
        cmocka_unit_test_prestate(positive_sums_show_a_narrow_accumulator, &s),
        cmocka_unit_test_prestate(normal_f32_uses_its_last_bit_and_both_signs, &s),
        cmocka_unit_test_prestate(positions_lie_mostly_inside_and_meet_every_border, &s),
        cmocka_unit_test_prestate(extreme_reaches_each_types_limits, &s),
        cmocka_unit_test_prestate(an_impossible_tensor_is_an_error, &s),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    td_values_free(&s.values);
    return failed;
}
