/* Cases of operators with a signature are valid, and reach the values at which kernels fail. */
#include <math.h>
#include <string.h>

#include "core/dtype.h"
#include "core/layout.h"
#include "core/signature/signature.h"
#include "core/values.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/edit.h"
#include "fuzz/generate/fault_classes.h"
#include "fuzz/generate/generate.h"
#include "tests/core/sample_operators.h"

enum { CASES = 400, CHEAP_COST = 100000 };

static void open_space(td_space *space, const char *text) {
    td_profile profile;
    td_error error;
    *space = (td_space){0};
    if (!td_profile_parse(&profile, text, NULL, 0, &error) ||
        !td_space_init(space, &profile, "", &(td_space_options){.limits = TD_DEFAULT_LIMITS},
                       &error)) {
        fail_msg("%s: %s", text, error.text);
    }
    assert_true(space->count > 0);
    td_profile_free(&profile);
}

static void generate(const td_space *space, int index, td_case *c) {
    td_error error;
    assert_true(td_generate(space, 1, (uint64_t)index, c, &error));
    for (int call = 0; call <= c->before_count; call++) {
        const td_case *one = call ? &c->before[call - 1] : c;
        if (!td_case_check(one, TD_DEFAULT_LIMITS, &error)) {
            fail_msg("%s, case %d: %s", c->shape.op->name, index, error.text);
        }
        assert_non_null(td_profile_match(&space->profile, one));
    }
}

static void check_values(const td_case *c) {
    td_operands operands;
    td_values values = {0};
    td_error error;
    td_shape_operands(&c->shape, c->dtype, &operands);
    bool ok = td_values_fill(&values, c, &operands, &error);
    for (int t = 0; ok && t < operands.count && operands.at[t].role != TD_TENSOR_OUTPUT; t++) {
        const td_operand *operand = &operands.at[t];
        for (int64_t i = 0; operand->rank > 0 && i < operand->count; i++) {
            double value = values.at[t][i];
            assert_true(isfinite(value) ? fabs(value) < 0x1p32 : c->fill == TD_FILL_NONFINITE);
            assert_true(isnan(value) || td_round(operand->dtype, value) == value);
        }
        ok = operand->rank == 0 ||
             td_input_values_check(&c->shape, t, operand, values.at[t], &error);
    }
    if (!ok) {
        fail_msg("%s, %s: %s", c->shape.op->name, td_fills.names[c->fill], error.text);
    }
    td_values_free(&values);
}

static void cases_and_their_values_are_valid(void **state) {
    (void)state;
    td_space space;
    open_space(&space, "dtype=f32,f16,bf16 layout=contiguous,strided broadcast=1");
    assert_int_equal(space.count, TD_COUNT(sample_operators));
    for (int i = 0; i < CASES * space.count; i++) {
        td_case c;
        generate(&space, i, &c);
        if (td_cost(&c.shape, c.dtype) < CHEAP_COST) {
            check_values(&c);
        }
        td_case_free(&c);
    }
    td_space_free(&space);
}

static void every_class_that_a_signature_admits_is_met(void **state) {
    (void)state;
    td_space space;
    td_error error;
    unsigned classes[TD_MAX_OPS] = {0};
    open_space(&space, "layout=contiguous,strided");
    assert_true(td_fault_classes_within(&space, classes, &error));
    for (int i = 0; i < space.count; i++) {
        const td_op *op = space.domains[i].line->op;
        /* `top` has too few distinct values for a long axis. */
        if (strcmp(op->name, "top") != 0 && classes[td_op_index(op)] != td_fault_classes_for(op)) {
            fail_msg("%s: met %#x of %#x", op->name, classes[td_op_index(op)],
                     td_fault_classes_for(op));
        }
    }
    td_space_free(&space);
}

/* How many of the cases of `profile` match `filter`. */
static int count_matching(const char *profile, const char *filter, int cases) {
    td_space space;
    td_profile wanted;
    td_error error;
    open_space(&space, profile);
    if (!td_profile_parse_filter(&wanted, filter, &error)) {
        fail_msg("%s: %s", filter, error.text);
    }
    int count = 0;
    for (int i = 0; i < cases; i++) {
        td_case c;
        generate(&space, i, &c);
        count += td_profile_match(&wanted, &c) != NULL;
        td_case_free(&c);
    }
    td_profile_free(&wanted);
    td_space_free(&space);
    return count;
}

static void ends_of_ranges_and_tile_edges_are_reached(void **state) {
    (void)state;
    static const char *const wanted[][2] = {
        {"op=norm", "op=norm eps=1e-6"},
        {"op=norm", "op=norm eps=1e-3 bias=1"},
        {"op=norm", "op=norm slope=-1.9..-0.1"},
        {"op=norm", "op=norm n=17..:16"},
        {"op=norm eps=1e-5..1e-4 n=64..:64", "op=norm eps=2e-5..9e-5 n=128.."},
        {"op=pool", "op=pool kernel=n n=4.."},
        {"op=pool", "op=pool kernel=2.. stride=4"},
        {"op=store", "op=store tokens=size size=4.."},
        {"op=ragged", "op=ragged total=0"},
        {"op=requantise", "op=requantise zero=-128"},
        {"op=requantise", "op=requantise zero=127"},
        {"op=requantise zero=-9..-3", "op=requantise zero=-8..-4"},
        {"op=heads", "op=heads half=32"},
        {"op=heads half=32", "op=heads m=2.. n=17.. window=1.."},
    };
    for (int i = 0; i < TD_COUNT(wanted); i++) {
        int count = count_matching(wanted[i][0], wanted[i][1], CASES);
        if (count < CASES / 200 || count == CASES) {
            fail_msg("%d cases have %s", count, wanted[i][1]);
        }
    }
}

static void long_axes_get_sparse_data(void **state) {
    (void)state;
    assert_true(count_matching("op=attention dtype=f32,f16,bf16",
                               "op=attention n=4097.. dtype=bf16 fill=sparse", 30000) >= 5);
}

static void count_views(const char *profile, int *transposed, int *broadcast) {
    td_space space;
    open_space(&space, profile);
    *transposed = *broadcast = 0;
    for (int i = 0; i < CASES; i++) {
        td_case c;
        td_operands operands;
        generate(&space, i, &c);
        td_shape_operands(&c.shape, c.dtype, &operands);
        const td_view *x = &c.views[0];
        *broadcast += td_view_is_broadcast(x, &operands.at[0]);
        *transposed += x->set && x->strides[0] > 0 && x->strides[0] < x->strides[1];
        td_case_free(&c);
    }
    td_space_free(&space);
}

static void views_are_transposed_and_broadcast_only_on_request(void **state) {
    (void)state;
    int transposed, broadcast;
    count_views("op=norm layout=strided", &transposed, &broadcast);
    assert_true(transposed > CASES / 20 && broadcast == 0);
    count_views("op=norm layout=strided broadcast=1", &transposed, &broadcast);
    assert_true(broadcast > CASES / 20);
}

static void cropped_inputs_keep_their_declarations(void **state) {
    (void)state;
    td_space space;
    open_space(&space, "op=loss,store,ragged,top layout=contiguous");
    for (int i = 0; i < CASES; i++) {
        td_case from, to;
        td_operands operands;
        td_values values = {0};
        td_error error;
        generate(&space, i, &from);
        generate(&space, i + CASES, &to);
        if (from.shape.op == to.shape.op && td_cost(&from.shape, from.dtype) < CHEAP_COST &&
            td_cost(&to.shape, to.dtype) < CHEAP_COST && from.fill != TD_FILL_NONFINITE) {
            td_case explicit;
            td_case_copy_bare(&explicit, &from);
            td_shape_operands(&from.shape, from.dtype, &operands);
            assert_true(td_values_fill(&values, &from, &operands, &error));
            for (int t = 0; t < operands.count; t++) {
                explicit.inputs[t] = values.at[t];
            }
            to.dtype = from.dtype;
            assert_true(td_crop_inputs(&to, &explicit, i % 2, &error));
            check_values(&to);
        }
        td_values_free(&values);
        td_case_free(&from);
        td_case_free(&to);
    }
    td_space_free(&space);
}

static int define_samples(void **state) {
    (void)state;
    for (int i = 0; i < TD_COUNT(sample_operators); i++) {
        define_sample(i);
    }
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_and_their_values_are_valid),
        cmocka_unit_test(every_class_that_a_signature_admits_is_met),
        cmocka_unit_test(ends_of_ranges_and_tile_edges_are_reached),
        cmocka_unit_test(long_axes_get_sparse_data),
        cmocka_unit_test(views_are_transposed_and_broadcast_only_on_request),
        cmocka_unit_test(cropped_inputs_keep_their_declarations),
    };
    return cmocka_run_group_tests(tests, define_samples, NULL);
}
