/* Signatures: what they mean, how mistakes are reported, and the registry that holds them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "core/registry.h"
#include "core/signature/signature.h"
#include "tests/unit.h"

static td_signature *parse(const char *text) {
    td_error error = {0};
    td_signature *signature = td_signature_new("op", text, &error);
    if (!signature) {
        fail_msg("%s", error.text);
    }
    assert_non_null(signature);
    return signature;
}

/* `values` is as in "rows=2 n=3". */
static td_shape shape_of(const td_signature *signature, const char *values) {
    td_shape shape;
    td_shape_init(&shape, &signature->op);
    while (*values) {
        char name[TD_SIGNATURE_NAME_SIZE], *end;
        int length = (int)strcspn(values, "=");
        snprintf(name, sizeof name, "%.*s", length, values);
        int param = td_quantity_index(shape.op, name);
        assert_true(param >= 0);
        shape.value[param][0] = strtoll(values + length + 1, &end, 10);
        values = end + (*end == ' ');
    }
    return shape;
}

static void tensors_text(const td_shape *shape, char *text, size_t size) {
    td_operands operands;
    td_shape_operands(shape, TD_BF16, &operands);
    for (const td_operand *at = operands.at; at < operands.at + operands.count; at++) {
        for (int axis = 0; axis < at->rank; axis++) {
            td_append(text, size, "%s%s%d", axis ? "" : at->name, axis ? "," : "[",
                      (int)at->dims[axis]);
        }
        if (at->rank) {
            td_append(text, size, "]%s%s ", td_types.names[at->dtype], at->in_place ? "!" : "");
        }
    }
}

static void tensors_follow_the_parameters(void **state) {
    (void)state;
    static const char *const rows[][3] = {
        {"x[rows, n], w[n], eps in 1e-6..1e-3 -> y[rows, n]", "rows=2 n=3",
         "x[2,3]bf16 w[3]bf16 y[2,3]bf16 "},
        {"logits[rows, classes], labels[rows]: i64 in 0..classes-1 -> loss[rows]: f32",
         "rows=4 classes=9", "logits[4,9]bf16 labels[4]i64 loss[4]f32 "},
        {"x[n], kernel in 1..n, stride in 1..4 -> y[(n - kernel) // stride + 1]",
         "n=10 kernel=3 stride=2", "x[10]bf16 y[4]bf16 "},
        {"x[t], slots[t]: i32 in 0..size-1 distinct, cache[size] -> cache", "t=2 size=5",
         "x[2]bf16 slots[2]i32 cache[5]bf16 cache[5]bf16! "},
        {"x[n], bias?[n] -> y[2 * n + 1]", "n=3", "x[3]bf16 y[7]bf16 "},
        {"x[n], bias?[n] -> y[n], dbias?[n]", "n=3 bias=1",
         "x[3]bf16 bias[3]bf16 y[3]bf16 dbias[3]bf16 "},
        {"x[rows, N]: f8e4m3, rows in 0.. -> y[ROWS, n]: bool", "rows=0 n=2",
         "x[0,2]f8e4m3 y[0,2]bool "},
        {"\tx[ n ]\r\n->y[(0 - n) // 2 + n]\n", "n=5", "x[5]bf16 y[2]bf16 "},
        {"x[n] -> y[]", "n=5", "x[5]bf16 y[1]bf16 "},
    };
    for (int i = 0; i < TD_COUNT(rows); i++) {
        td_signature *signature = parse(rows[i][0]);
        td_shape shape = shape_of(signature, rows[i][1]);
        assert_true(td_shape_check(&shape, TD_BF16, NULL));
        char text[256] = "";
        tensors_text(&shape, text, sizeof text);
        assert_string_equal(text, rows[i][2]);
        free(signature);
    }
}

static void an_invalid_shape_is_refused_with_its_cause(void **state) {
    (void)state;
    static const char *const rows[][3] = {
        {"x[n], k in 1..n -> y[n]", "n=3 k=4", "k must be at most n, but here n=3 k=4"},
        {"x[n], w[k] -> y[n - k + 1]", "n=3 k=4", "the extent n-k+1 of y must be at least 1"},
        {"x[n] -> y[n]", "n=0", "n"},
        {"x[n], s in -1..2 -> y[n // s]", "n=3 s=0", "the divisor s must be positive"},
        {"i[t]: i32 in 0..n-1 distinct -> y[n]", "t=4 n=3", "too few values"},
        {"i[t]: i8 in 0..n -> y[n]", "t=1 n=128", "must fit i8"},
        {"x[1] in 0.5..n-3 -> y[n]", "n=3", "the range of x is empty"},
        {"at[s]: i32 in 0..n offsets -> y[n]", "s=1 n=3", "two offsets or more"},
    };
    for (int i = 0; i < TD_COUNT(rows); i++) {
        td_signature *signature = parse(rows[i][0]);
        td_shape shape = shape_of(signature, "");
        assert_true(td_shape_check(&shape, TD_F32, NULL));
        shape = shape_of(signature, rows[i][1]);
        td_error error = {0};
        assert_false(td_shape_check(&shape, TD_F32, &error));
        if (!strstr(error.text, rows[i][2])) {
            fail_msg("%s: %s", rows[i][0], error.text);
        }
        free(signature);
    }
}

static void refuse(const char *text, const char *message) {
    td_error error = {0};
    td_signature *signature = td_signature_new("op", text, &error);
    bool refused = !signature && strstr(error.text, message);
    free(signature);
    if (!refused) {
        fail_msg("%s: %s", text, error.text);
    }
}

static void a_mistake_gets_its_column_and_cause(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"", "column 1: expected a name, found the end"},
        {"x[n]", "column 5: expected \",\" or \"->\""},
        {"x[n -> y[n]", "column 5: expected \",\" or \"]\""},
        {"x(n) -> y[n]", "column 2: expected \"[\" for a tensor"},
        {"x[n] \xe2\x86\x92 y[n]", "column 6: expected \",\" or \"->\", found a character that"},
        {"x[n] -> y[n / 2]", "column 13: division is written //"},
        {"x[n] -> y[n // 0]", "column 13: a divisor must be positive"},
        {"x[n]: f64 -> y[n]", "column 7: "},
        {"x[n], X[n] -> y[n]", "column 7: there are two tensors"},
        {"x[n], N[n] -> y[n]", "column 7: \"N\" is a parameter"},
        {"x[seed] -> y[1]", "column 3: the name \"seed\" is reserved"},
        {"x[n], k in 3..2 -> y[n]", "column 12: the range is empty"},
        {"x[n], n in 0.5..2.0 -> y[n]", "column 7: n is used as an integer"},
        {"x[n], k in 1..k -> y[n]", "column 12: the range of k depends on itself"},
        {"x[n], e in 0..1e39 -> y[n]", "column 15: a real number must fit f32"},
        {"x[n]: i8 in 0..200 -> y[n]", "column 13: 200 does not fit i8"},
        {"x[n] offsets -> y[n]", "column 6: offsets need an integer type"},
        {"x[n] -> y[n] in 0..1", "column 14: only an input's values"},
        {"x[n] -> x[n + 1]", "column 9: x is updated in place"},
        {"x[n] -> y", "column 10: expected \"[\", as no input has this name"},
        {"x[n] -> k in 1..2", "column 9: parameters stand before"},
        {"x[n], n in 1..3 -> y[n - 3]", "no valid case"},
        {"x[a, b, c, d, e, f, g, h, i, j, k] -> y[a]", "column 33: more axes than the limit"},
    };
    for (int i = 0; i < TD_COUNT(rows); i++) {
        refuse(rows[i][0], rows[i][1]);
    }
}

static void each_limit_is_named(void **state) {
    (void)state;
    char tensors[4096] = "", params[4096] = "", nested[4096] = "x[", blank[4096] = "";
    for (int i = 0; i <= TD_MAX_TENSORS; i++) {
        td_append(tensors, sizeof tensors, "t%d[n], ", i);
    }
    for (int i = 0; i <= TD_MAX_PARAMS; i++) {
        td_append(params, sizeof params, "p%d in 1..2, ", i);
    }
    memset(nested + 2, '(', 2000);
    memset(blank, ' ', TD_MAX_SIGNATURE + 1);
    refuse(tensors, "more tensors than the limit");
    refuse(params, "more parameters than the limit");
    refuse(nested, "at most 32 operands");
    refuse(blank, "longer than the limit");
}

static void the_gradient_of_paged_attention_fits_twice(void **state) {
    (void)state;
    td_signature *signature = parse(
        "q[tokens, heads, group, d], k[pages, page, heads, d], v[pages, page, heads, dv_size], "
        "table[batch, slots]: i32 in 0..pages-1, lengths[batch]: i32 in 0..slots*page, "
        "starts[batch + 1]: i32 in 0..tokens offsets, slopes?[heads, group]: f32, "
        "o[tokens, heads, group, dv_size], lse[tokens, heads, group]: f32, "
        "do[tokens, heads, group, dv_size], scale in 0.01..1.0, causal in 0..1, window in 0.. "
        "-> dq[tokens, heads, group, d], dk[pages, page, heads, d], "
        "dv[pages, page, heads, dv_size]");
    assert_true(2 * signature->tensor_count <= TD_MAX_TENSORS);
    assert_true(2 * signature->param_count <= TD_MAX_PARAMS);
    assert_true(2 * signature->tensors[0].rank <= TD_MAX_RANK);
    assert_true(2 * strlen(signature->text) <= TD_MAX_SIGNATURE);
    free(signature);
}

static void work_counts_the_loops_of_a_naive_kernel(void **state) {
    (void)state;
    static const struct {
        const char *text, *params;
        int64_t work;
    } rows[] = {
        {"a[m, k], b[k, n] -> y[m, n]", "m=10 k=20 n=30", 6000},
        {"x[n], kernel in 1..n -> y[n - kernel + 1]", "n=1000 kernel=501", 250500},
        {"dy[k, h - r + 1], w[k, c, r] -> dx[c, h]", "k=1 c=2 h=1000 r=1000", 2000000},
        {"x[n], pad in 0.. -> y[n + 2 * pad]", "n=1 pad=1000", 2001},
    };
    for (int i = 0; i < TD_COUNT(rows); i++) {
        td_signature *signature = parse(rows[i].text);
        td_shape shape = shape_of(signature, rows[i].params);
        td_operands operands;
        td_shape_operands(&shape, TD_F32, &operands);
        assert_int_equal(operands.work, rows[i].work);
        free(signature);
    }
}

static void fixed_types_leave_only_f32(void **state) {
    (void)state;
    td_signature *fixed = parse("a[n]: i8 -> y[n]: f16"), *open = parse("a[n]: i8 -> y[n]");
    assert_int_equal(fixed->op.dtypes, 1U << TD_F32);
    assert_int_equal(open->op.dtypes, 1U << TD_F32 | 1U << TD_F16 | 1U << TD_BF16);
    free(fixed);
    free(open);
}

static void input_values_are_checked(void **state) {
    (void)state;
    static const struct {
        const char *text, *params;
        double values[3];
        const char *cause;
    } rows[] = {
        {"i[3]: i32 in 0..n -> y[n]", "n=4", {0, 4, 4}, NULL},
        {"i[3]: i32 in 0..n -> y[n]", "n=4", {0, 5, 4}, "element 1 is 5, outside"},
        {"i[3]: i32 in 0..n distinct -> y[n]", "n=4", {4, 0, 2}, NULL},
        {"i[3]: i32 in 0..n distinct -> y[n]", "n=4", {4, 0, 4}, "4 repeats"},
        {"i[3]: i32 in 0..n offsets -> y[n]", "n=4", {0, 0, 4}, NULL},
        {"i[3]: i32 in 0..n offsets -> y[n]", "n=4", {0, 4, 3}, "never fall"},
        {"i[3]: i32 in 0..n offsets -> y[n]", "n=4", {1, 2, 4}, "start at 0 and end at 4"},
    };
    for (int i = 0; i < TD_COUNT(rows); i++) {
        td_signature *signature = parse(rows[i].text);
        td_shape shape = shape_of(signature, rows[i].params);
        td_operands operands;
        td_shape_operands(&shape, TD_F32, &operands);
        td_error error = {0};
        bool passed = td_input_values_check(&shape, 0, &operands.at[0], rows[i].values, &error);
        assert_int_equal(passed, !rows[i].cause);
        assert_true(!rows[i].cause || strstr(error.text, rows[i].cause));
        free(signature);
    }
}

static void a_definition_takes_the_place_of_a_built_in_operator(void **state) {
    (void)state;
    static char source;
    td_error error = {0};
    const td_op *built_in = td_op_named("softmax", &error);
    const td_op *stored = td_op_with_signature("softmax", "x[n] -> y[n]", &error);
    assert_ptr_equal(td_op_named("softmax", &error), built_in);
    assert_false(td_op_check_defined(stored, &error));
    assert_non_null(strstr(error.text, "--define"));

    assert_ptr_equal(td_op_define("SoftMax", "X[N]->y[n]", (td_op_source *)&source, &error),
                     stored);
    assert_ptr_equal(td_op_named("softmax", &error), stored);
    assert_true(td_op_is_available(stored) && !td_op_is_available(built_in));
    assert_ptr_equal(td_op_with_hash(td_op_hash(stored)), stored);
    assert_ptr_equal(td_op_with_hash(td_op_hash(built_in)), built_in);

    assert_false(
        td_op_check_defined(td_op_with_signature("softmax", "x[m] -> y[m]", &error), &error));
    assert_true(strstr(error.text, "x[m] -> y[m]") && strstr(error.text, "x[n] -> y[n]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensors_follow_the_parameters),
        cmocka_unit_test(an_invalid_shape_is_refused_with_its_cause),
        cmocka_unit_test(a_mistake_gets_its_column_and_cause),
        cmocka_unit_test(each_limit_is_named),
        cmocka_unit_test(the_gradient_of_paged_attention_fits_twice),
        cmocka_unit_test(work_counts_the_loops_of_a_naive_kernel),
        cmocka_unit_test(fixed_types_leave_only_f32),
        cmocka_unit_test(input_values_are_checked),
        cmocka_unit_test(a_definition_takes_the_place_of_a_built_in_operator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
