/* Tests parsing, matching and narrowing profiles, and changing a case by a word. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/profile.h"
#include "tests/unit.h"

#define ATTN "ms_deform_attn"

/* The smallest case of an operator, changed by words. */
static td_case case_of(const char *op, const char *words) {
    td_case c;
    td_error error;
    td_case_init(&c, td_op_named(op, &error));
    if (*words && !td_case_apply_word(&c, words, &error)) {
        fail_msg("%s", error.text);
    }
    return c;
}

static td_profile profile_of(const char *text, const char *assumed) {
    td_profile profile;
    td_error error;
    if (!td_profile_parse(&profile, text, &assumed, assumed != NULL, &error)) {
        fail_msg("%s", error.text);
    }
    return profile;
}

static bool takes(const td_profile *profile, const char *op, const char *words) {
    td_case c = case_of(op, words);
    return td_profile_match(profile, &c) != NULL;
}

static void each_form_takes_one_case_and_refuses_its_neighbour(void **state) {
    (void)state;
    static const struct {
        const char *profile, *assumed, *op, *taken, *refused;
    } rows[] = {
        {"", NULL, "conv3d", "size=9 bias=1 fill=extreme", "dtype=f16"},
        {"# nothing\n", NULL, "conv2d", "", "layout=npu"},
        {"", NULL, "conv2d", "", "accumulate=1"},
        {"softmax=0,1", NULL, ATTN, "softmax=1", "dtype=bf16"},
        {"\xef\xbb\xbfOp=Conv2D  DTYPE = Float16, bf16\r\n", NULL, "conv2d", "dtype=f16", ""},
        {"batch=2;batch=3 # batch=4", NULL, "conv2d", "batch=3", "batch=4"},
        {"batch=1,3..5", NULL, "conv2d", "batch=5", "batch=2"},
        {"batch=..:8", NULL, "conv2d", "batch=16", "batch=9"},
        {"batch=3..20:8", NULL, "conv2d", "batch=19", "batch=16"},
        {"batch=2.. batch=..4.0", NULL, "conv2d", "batch=4", "batch=5"},
        {"pad_end=..:2 bias=true", NULL, "conv2d", "bias=1", "bias=1 pad_end.h=1"},
        {"size=9x7", NULL, "conv2d", "size.h=9 size.w=7", "size=7x9"},
        {"size=1..2x3,5..", NULL, "conv2d", "size=2x6", "size=2x4"},
        {"stride.w=1", NULL, "conv3d", "stride=2x2x1", "stride=1x1x2"},
        {"pad_end=pad_begin", NULL, "conv2d", "pad_begin=1x2 pad_end=1x2", "pad_end.w=1"},
        {"stride.h=stride.w", NULL, "conv2d", "stride=3", "stride=3x1"},
        {"groups=1,in_channels", NULL, "conv2d", "in_channels=4 groups=4",
         "in_channels=4 groups=2"},
        {"pad_end=pad_begin,pad_begin+1", NULL, "conv2d", "pad_begin=2 pad_end=2x3",
         "pad_begin=2 pad_end=2x4"},
        {"pad_begin=..kernel", NULL, "conv3d", "kernel=2 pad_begin=2", "pad_begin.d=2"},
        {"pad_begin=(kernel-1)//2x0", NULL, "conv2d", "kernel=5 pad_begin=2x0", "kernel=5"},
        {"batch=groups,2*in_channels", NULL, "conv2d", "in_channels=3 batch=6", "batch=3"},
        {"batch=size.h..2^4:out.w", NULL, "conv2d", "size=2x3 batch=14", "size=2x3 batch=17"},
        {"op=matmul n=..:k", NULL, "matmul", "k=3 n=9", "k=3 n=10"},
        {"op=matmul n=m-5..:4", NULL, "matmul", "m=2 n=5", "m=2 n=4"},
        {"level_heights.0=level_widths.1+1", NULL, ATTN, "", "level_widths=1x1"},
        {"", "n=m+1", "matmul", "m=4 n=m+1", "m=4 n=4"},
        {"in_per_group=4", NULL, "conv2d", "in_channels=8 groups=2", "in_channels=8"},
        {"out.w=1", NULL, "conv2d", "size=3 kernel=1x3", "size=3 kernel=3x1"},
        {"level_heights.1=5", NULL, ATTN, "level_heights=2", "level_heights=5x2"},
        {"level_heights=5x2", NULL, ATTN, "level_heights=5x2", "level_heights=5x2x1"},
        {"op=conv2d,conv3d stride.d=2 batch=2", NULL, "conv2d", "batch=2", ""},
        {"fill=exact,normal", NULL, "conv2d", "fill=normal", "fill=extreme"},
        {"finite_only=1", NULL, "conv2d", "fill=extreme", "fill=nonfinite"},
        {"dtype=f16", "dtype=bf16", "conv2d", "dtype=bf16", "dtype=f16"},
        {"", "accumulate=1", "conv2d", "accumulate=1", ""},
        {"stride.w=1", "stride=2", "conv2d", "stride=2", "stride=2x1"},
        {"stride=1", "stride.w=2", "conv2d", "stride=1x2", "stride=2"},
        {"op=conv2d finite_only=1", "finite_only=0", "conv2d", "fill=nonfinite", "dtype=i8"},
    };
    for (int i = 0; i < TD_COUNT(rows); i++) {
        td_profile profile = profile_of(rows[i].profile, rows[i].assumed);
        if (!takes(&profile, rows[i].op, rows[i].taken) ||
            takes(&profile, rows[i].op, rows[i].refused)) {
            fail_msg("row %d: %s", i, rows[i].profile);
        }
        td_profile_free(&profile);
    }
}

static void the_first_line_that_takes_a_case_gives_its_contract(void **state) {
    (void)state;
    const char *all = "math=storage operands=tf32 coordinates=normalised transform=1 flush=1 "
                      "finite_only=1 overread=16 align=64";
    char text[256] = "";
    td_append(text, sizeof text, "op=conv2d kernel=1 %s\nop=conv2d math=float32", all);
    td_profile profile = profile_of(text, "flush=1");
    td_case c = case_of("conv2d", "");
    td_contract_words(&td_profile_match(&profile, &c)->contract, text, sizeof text);
    assert_string_equal(text, all);
    c.inputs[0] = &(double){INFINITY};
    td_contract_words(&td_profile_match(&profile, &c)->contract, text, sizeof text);
    assert_string_equal(text, "flush=1");
    td_profile_free(&profile);
}

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"\nstrdie=1", "line 2: strdie=1: unknown name \"strdie\"; did you mean \"stride\"?"},
        {"dtypes=f32", "did you mean \"dtype\"?"},
        {"op=conv2d heads=1", "no operator of this line has heads"},
        {"op=conv2d stride.d=1", "the axes of conv2d are .h, .w"},
        {"op=conv2d size=1x2x3", "conv2d has 2 axes, not 3"},
        {"op=conv2d pad_end=pad_begn", "did you mean \"pad_begin\"?"},
        {"op=conv2d op=conv3d", "exclude each other"},
        {"op=deform_conv2d dtype=i8", "no operator of this line has such a dtype"},
        {"batch.w=1", "batch has no axes"},
        {"batch=1x2", "batch has one value"},
        {"batch=size", "size is a list"},
        {"op=conv2d batch=groups+", "expected a name or a number, found the end"},
        {"op=conv2d batch=groups/2", "division is written //"},
        {"op=conv2d batch=..grups+1", "did you mean \"groups\"?"},
        {"op=conv2d batch=..groups:0", "a step runs from 1"},
        {"op=layer_norm n=..eps", "is a real parameter"},
        {"op=matmul n=m+1,m+2,m+3,m+4,m+5,m+6,m+7,m+8,m+9,m+10,m+11", "the limit of 32"},
        {"batch", "expected NAME=VALUES"},
        {"batch=", "expected NAME=VALUES"},
        {"batch=1,", "the values end in a comma"},
        {"batch=1-4", "found \"1-4\""},
        {"batch=0", "holds no value of batch"},
        {"batch=5..3", "holds no value of batch"},
        {"batch=99999999999999999999", "holds no value of batch"},
        {"batch=..:0", "a step runs from 1"},
        {"dtype=f64", "unknown dtype"},
        {"math=double", "f32, storage"},
        {"align=24", "power of two"},
        {"seed=1", "only --set"},
    };
    for (int i = 0; i < TD_COUNT(rows); i++) {
        td_profile profile;
        td_error error = {0};
        if (td_profile_parse(&profile, rows[i][0], NULL, 0, &error) ||
            !strstr(error.text, rows[i][1])) {
            fail_msg("%s: got \"%s\"", rows[i][0], error.text);
        }
    }
}

static int lines_after(const char *text, const char *word) {
    td_profile profile = profile_of(text, NULL), copy;
    td_error error;
    assert_true(td_profile_copy(&copy, &profile, &error));
    td_profile_free(&profile);
    int count = td_profile_narrow(&copy, word, &error) ? copy.count : -1;
    td_profile_free(&copy);
    return count;
}

static void narrowing_drops_the_lines_that_cannot_meet_a_word(void **state) {
    (void)state;
    assert_int_equal(lines_after("", "batch=2"), 7);
    assert_int_equal(lines_after("dtype=i8", "batch=2"), 2);
    assert_int_equal(lines_after("", "heads=2"), 2);
    assert_int_equal(lines_after("", "stride.d=2"), 1);
    assert_int_equal(lines_after("", "op=conv2d,conv3d"), 2);
    assert_int_equal(lines_after("", "dtype=bf16"), 0);
    assert_int_equal(lines_after("", "accumulate=1"), 0);
    assert_int_equal(lines_after("op=conv2d batch=..:8", "batch=1..:2"), 0);
    assert_int_equal(lines_after("op=conv2d batch=..:8", "batch=1..:3"), 1);
    assert_int_equal(lines_after("level_heights=2 op=" ATTN, "level_heights.1=3"), 1);
    assert_int_equal(lines_after("", "bacth=2"), -1);
    assert_int_equal(lines_after("", "math=storage"), -1);
}

static void a_filter_leaves_open_what_it_leaves_out(void **state) {
    (void)state;
    td_profile filter;
    td_error error;
    assert_true(td_profile_parse_filter(&filter, "stride=2", &error));
    assert_true(takes(&filter, "conv2d", "stride=2 dtype=i8 layout=npu accumulate=1"));
    assert_false(takes(&filter, "conv2d", "") || takes(&filter, ATTN, ""));
    td_profile_free(&filter);
    assert_true(td_profile_parse_filter(&filter, "# none yet\n", &error));
    assert_int_equal(filter.count, 0);
}

static void assert_explained(const td_profile *profile, td_case c, const char *expected) {
    char text[128];
    td_profile_explain(profile, &c, text, sizeof text);
    assert_string_equal(text, expected);
}

static void a_refusal_is_explained_by_the_nearest_line(void **state) {
    (void)state;
    td_profile profile = profile_of("op=conv2d batch=1; op=conv2d dtype=f16 stride=1", NULL);
    assert_explained(&profile, case_of("conv3d", ""), "op=conv3d is outside the profile");
    assert_explained(&profile, case_of("conv2d", "dtype=i8"), "dtype=i8 is outside the profile");
    assert_explained(&profile, case_of("conv2d", "dtype=f16 batch=2 stride.w=2"),
                     "stride.w=2 is outside the profile");
    td_profile_free(&profile);
}

static double *one_value(double value) {
    double *values = malloc(sizeof *values);
    if (values) {
        *values = value;
    }
    return values;
}

static void setting_a_word_keeps_only_what_still_holds(void **state) {
    (void)state;
    td_case c = case_of("conv2d", "layout=strided");
    td_operands operands;
    td_error error;
    td_shape_operands(&c.shape, c.dtype, &operands);
    int x = td_operand_index(&operands, "x"), w = td_operand_index(&operands, "w");
    int y = td_operand_index(&operands, "y");
    c.inputs[x] = one_value(1);
    c.inputs[w] = one_value(1.001F);
    c.expect[y] = one_value(1.001F);
    c.views[x] = (td_view){.set = true, .strides = {1, 1, 1, 1}};
    assert_true(td_case_apply_word(&c, "seed=3 guard=end heads=2", &error));
    assert_true(c.seed == 3 && c.guard == TD_GUARD_END && c.expect[y] && c.views[x].set);
    assert_true(td_case_apply_word(&c, "layout=npu", &error));
    assert_true(c.expect[y] && !c.views[x].set);
    assert_true(td_case_apply_word(&c, "dtype=bf16", &error));
    assert_true(!c.expect[y] && c.inputs[w] && c.inputs[w][0] == 1);
    assert_true(td_case_apply_word(&c, "size=9x7", &error));
    assert_true(!c.inputs[x] && c.inputs[w]);
    static const char *const bad[] = {"batch=1,2", "dtype=f32,f16", "size=1x2x3",      "flush=1",
                                      "op=conv3d", "szie=1",        "groups=pad_end.w"};
    for (int i = 0; i < TD_COUNT(bad); i++) {
        assert_false(td_case_apply_word(&c, bad[i], &error));
    }
    td_case_free(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_takes_one_case_and_refuses_its_neighbour),
        cmocka_unit_test(the_first_line_that_takes_a_case_gives_its_contract),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(narrowing_drops_the_lines_that_cannot_meet_a_word),
        cmocka_unit_test(a_filter_leaves_open_what_it_leaves_out),
        cmocka_unit_test(a_refusal_is_explained_by_the_nearest_line),
        cmocka_unit_test(setting_a_word_keeps_only_what_still_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
