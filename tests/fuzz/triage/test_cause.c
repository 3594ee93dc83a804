/* Which pairs of minimised failures count as one finding. Each rule has a pair that it joins, and a
 * neighbouring pair that it must keep apart. */
#include <stdio.h>

#include "fuzz/triage/cause.h"
#include "tests/unit.h"

/* `words` change the smallest conv2d, as --set does. The kind defaults to `wrong-value`, and the
 * symptom to the kind. */
typedef struct {
    const char *words;
    td_kind kind, symptom;
    bool needs_data, cut_short;
    const char *view; /* the tensor that is a strided view */
    int failed;
    const char *message;
} side;

static const struct {
    const char *rule;
    bool same;
    side a, b;
} pairs[] = {
    {"sizes within half", true, {.words = "batch=16"}, {.words = "batch=24"}},
    {"sizes further apart", false, {.words = "batch=16"}, {.words = "batch=25"}},
    {"tiny sizes", true, {.words = "batch=2"}, {.words = "batch=4"}},
    {"a feature and none", false, {.words = "batch=2"}, {.words = "batch=1"}},
    {"one more size", false, {.words = "batch=2"}, {.words = "batch=2 in_channels=3"}},
    {"two faults of one option",
     false,
     {.words = "bias=1 out_channels=2"},
     {.words = "bias=1 in_channels=2"}},
    {"one border",
     true,
     {.words = "pad_end=0x1 in_channels=2"},
     {.words = "pad_end=0x1 size=2x1 kernel=1x2"}},
    {"two borders",
     false,
     {.words = "pad_end=1x0 in_channels=2"},
     {.words = "pad_end=0x1 size=2x1 kernel=1x2"}},
    {"another axis", true, {.words = "stride=2x1"}, {.words = "stride=1x2"}},
    {"another pad", true, {.words = "pad_begin=1x0"}, {.words = "pad_end=0x1"}},
    {"another parameter", false, {.words = "in_channels=33"}, {.words = "out_channels=33"}},
    {"types of one width", true, {.words = "dtype=f16"}, {.words = "dtype=bf16"}},
    {"types of two widths", false, {.words = "dtype=f16"}, {.words = "dtype=f32"}},
    {"two layouts", false, {.words = "layout=npu"}, {.words = "layout=contiguous"}},
    {"two kinds", false, {.words = "batch=1"}, {"batch=1", .kind = TD_KIND_CRASH}},
    {"one K", true, {.words = "in_channels=33"}, {.words = "in_channels=11 size=1x3 kernel=1x3"}},
    {"two Ks", false, {.words = "in_channels=33"}, {.words = "in_channels=13 size=1x3 kernel=1x3"}},
    {"one overflow",
     true,
     {.words = "size=1x65537"},
     {.words = "size=256x256 in_channels=2 layout=channels_last"}},
    {"one overflow, and an option",
     true,
     {.words = "size=1x65537"},
     {.words = "size=35x1876 kernel=1x376 dilation=1x5"}},
    {"one limit",
     true,
     {"batch=9000", TD_KIND_ERROR, .message = "too many"},
     {"size=1x9000 bias=1", TD_KIND_ERROR, .message = "too many"}},
    {"one vague error",
     false,
     {"batch=2", TD_KIND_ERROR, .message = "failed"},
     {"bias=1", TD_KIND_ERROR, .message = "failed"}},
    {"two overflows", false, {.words = "size=1x33000"}, {.words = "size=1x70000"}},
    {"sizes set by chance",
     true,
     {"batch=10", .needs_data = true},
     {"batch=40", .needs_data = true}},
    {"sizes beyond chance",
     false,
     {"batch=10", .needs_data = true},
     {"batch=41", .needs_data = true}},
    {"room for the data", true, {"size=1x2", .needs_data = true}, {.words = "size=3x4"}},
    {"no need of data", false, {.words = "size=1x2"}, {.words = "size=3x4"}},
    {"room for a view",
     true,
     {.words = "layout=strided in_channels=2"},
     {.words = "layout=strided size=1x2"}},
    {"no view", false, {.words = "in_channels=2"}, {.words = "size=1x2"}},
    {"rounding, nested features",
     true,
     {"in_channels=9", .kind = TD_KIND_PRECISION},
     {"in_channels=300 bias=1", .kind = TD_KIND_PRECISION}},
    {"rounding, other features",
     false,
     {"batch=2", .kind = TD_KIND_PRECISION},
     {"bias=1", .kind = TD_KIND_PRECISION}},
    {"a small wrong term",
     true,
     {.words = "in_channels=2"},
     {"in_channels=9", .kind = TD_KIND_PRECISION}},
    {"rounding below the fault",
     false,
     {.words = "in_channels=9"},
     {"in_channels=2", .kind = TD_KIND_PRECISION}},
    {"NaN in a view's gaps",
     true,
     {.words = "layout=strided"},
     {"layout=strided", .kind = TD_KIND_NONFINITE}},
    {"NaN without gaps", false, {.words = "batch=1"}, {"batch=1", .kind = TD_KIND_NONFINITE}},
    {"history beyond the log",
     true,
     {"batch=1", TD_KIND_HISTORY, .symptom = TD_KIND_CRASH},
     {"batch=9", TD_KIND_UNSTABLE, TD_KIND_CRASH, .failed = 1}},
    {"history from repeats",
     true,
     {"batch=1", TD_KIND_HISTORY, .symptom = TD_KIND_CRASH},
     {"batch=1", TD_KIND_UNSTABLE, TD_KIND_CRASH, .failed = 9}},
    {"stale memory behind a view",
     true,
     {"layout=strided batch=7", TD_KIND_HISTORY, TD_KIND_WRONG_VALUE, .view = "x"},
     {"layout=strided batch=2", TD_KIND_UNSTABLE, TD_KIND_WRONG_VALUE, .view = "x", .failed = 9}},
    {"history and chance",
     false,
     {"batch=1", TD_KIND_HISTORY, .symptom = TD_KIND_CRASH},
     {"batch=9", TD_KIND_UNSTABLE, TD_KIND_CRASH, .failed = 9}},
    {"a view that chance left",
     true,
     {"batch=1", TD_KIND_UNSTABLE, TD_KIND_WRONG_VALUE, .failed = 9},
     {"layout=strided", TD_KIND_UNSTABLE, TD_KIND_WRONG_VALUE, .failed = 9}},
    {"rare hangs",
     true,
     {"bias=1", TD_KIND_UNSTABLE, TD_KIND_TIMEOUT, .failed = 1},
     {"layout=npu", TD_KIND_UNSTABLE, TD_KIND_TIMEOUT, .failed = 1}},
    {"a rare hang and a rare crash",
     false,
     {"bias=1", TD_KIND_UNSTABLE, TD_KIND_TIMEOUT, .failed = 1},
     {"bias=1", TD_KIND_UNSTABLE, TD_KIND_CRASH, .failed = 1}},
    {"one hazard",
     true,
     {"batch=1", TD_KIND_HAZARD, .message = "V reads x[0]"},
     {"batch=99", TD_KIND_HAZARD, .message = "V reads x[64]"}},
    {"two hazards",
     false,
     {"batch=1", TD_KIND_HAZARD, .message = "V reads x[0]"},
     {"batch=1", TD_KIND_HAZARD, .message = "V reads w[0]"}},
    {"one site",
     true,
     {.words = "batch=3", .kind = TD_KIND_CRASH, .message = "killed by SIGSEGV; at f (k.so+0x10)"},
     {.words = "in_channels=99 dtype=i8",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGSEGV; at f (k.so+0x10)"}},
    {"two functions",
     false,
     {.words = "batch=3",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGSEGV; at a::f (k.so+0x10)"},
     {.words = "batch=3",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGSEGV; at a::g (k.so+0x90)"}},
    {"one unrolled loop",
     true,
     {.words = "batch=3", .kind = TD_KIND_CRASH, .message = "killed by SIGSEGV; at f (k.so+0x10)"},
     {.words = "batch=4", .kind = TD_KIND_CRASH, .message = "killed by SIGSEGV; at f (k.so+0x20)"}},
    {"two faults in one function",
     false,
     {.words = "batch=3", .kind = TD_KIND_CRASH, .message = "killed by SIGSEGV; at f (k.so+0x10)"},
     {.words = "bias=1", .kind = TD_KIND_CRASH, .message = "killed by SIGSEGV; at f (k.so+0x20)"}},
    {"two callers of a helper",
     false,
     {.words = "batch=3",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGSEGV; at f (k.so+0x10), called from g (k.so+0x90)"},
     {.words = "bias=1",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGSEGV; at f (k.so+0x10), called from h (k.so+0xf0)"}},
    {"last words with other numbers",
     true,
     {.words = "batch=3",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGABRT: bad size 3; at f (k.so+0x10)"},
     {.words = "bias=1",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGABRT: bad size 0x1f; at f (k.so+0x10)"}},
    {"other last words",
     false,
     {.words = "batch=3",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGABRT: bad size; at f (k.so+0x10)"},
     {.words = "bias=1",
      .kind = TD_KIND_CRASH,
      .message = "killed by SIGABRT: bad bias; at f (k.so+0x10)"}},
    {"one stray read",
     true,
     {.words = "batch=3",
      .kind = TD_KIND_OUT_OF_BOUNDS,
      .message = "read 1 element past the end of x; at f (k.so+0x10)"},
     {.words = "bias=1",
      .kind = TD_KIND_OUT_OF_BOUNDS,
      .message = "read 2 elements past the end of x; at f (k.so+0x10)"}},
    {"stray reads of two tensors",
     false,
     {.words = "batch=3",
      .kind = TD_KIND_OUT_OF_BOUNDS,
      .message = "read 1 element past the end of x; at f (k.so+0x10)"},
     {.words = "bias=1",
      .kind = TD_KIND_OUT_OF_BOUNDS,
      .message = "read 1 element past the end of w; at f (k.so+0x10)"}},
    {"one error",
     true,
     {.words = "batch=99", .kind = TD_KIND_ERROR, .message = "99 blocks"},
     {.words = "size=1x7 batch=15", .kind = TD_KIND_ERROR, .message = "105 blocks"}},
    {"two errors",
     false,
     {.words = "batch=99", .kind = TD_KIND_ERROR, .message = "99 blocks"},
     {.words = "size=1x7 batch=15", .kind = TD_KIND_ERROR, .message = "no memory"}},
    {"one advice",
     true,
     {.words = "batch=2", .kind = TD_KIND_PRECISION, .message = "1; a profile with math=f16"},
     {.words = "bias=1", .kind = TD_KIND_PRECISION, .message = "2; a profile with math=f16"}},
    {"two advices",
     false,
     {.words = "batch=2", .kind = TD_KIND_PRECISION, .message = "1; a profile with math=f16"},
     {.words = "bias=1", .kind = TD_KIND_PRECISION, .message = "1; a profile with math=f32"}},
    {"one view",
     true,
     {.words = "layout=strided in_channels=2", .kind = TD_KIND_NONFINITE, .view = "w"},
     {.words = "layout=strided dtype=i8 batch=2", .view = "w"}},
    {"two views",
     false,
     {.words = "layout=strided in_channels=2", .kind = TD_KIND_NONFINITE, .view = "x"},
     {.words = "layout=strided dtype=i8 batch=2", .view = "w"}},
    {"one boundary, two kinds",
     true,
     {.words = "batch=33", .kind = TD_KIND_NONFINITE},
     {.words = "batch=33 in_channels=18"}},
    {"two boundaries, two kinds",
     false,
     {.words = "batch=33", .kind = TD_KIND_NONFINITE},
     {.words = "batch=65 in_channels=18"}},
    {"one tile, two kinds",
     true,
     {.words = "batch=128 in_channels=192 out_channels=128"},
     {"batch=128 in_channels=320 out_channels=128", .kind = TD_KIND_NONFINITE}},
    {"two tiles, two kinds",
     false,
     {.words = "batch=129 out_channels=129"},
     {"batch=256 out_channels=256", .kind = TD_KIND_NONFINITE}},
    {"one boundary, but other data",
     false,
     {"batch=33 fill=positive", .kind = TD_KIND_NONFINITE},
     {.words = "batch=33 in_channels=18"}},
    {"too little range",
     true,
     {.words = "fill=positive", .kind = TD_KIND_NONFINITE},
     {.words = "fill=extreme in_channels=5"}},
    {"range, and an input that is NaN",
     false,
     {.words = "fill=nonfinite", .kind = TD_KIND_NONFINITE},
     {.words = "fill=extreme in_channels=5"}},
    {"a costly repeat",
     true,
     {.words = "size=64x64 in_channels=64 out_channels=64"},
     {.words = "size=64x300 in_channels=70 out_channels=64 bias=1"}},
    {"a costly case that lacks a size",
     false,
     {.words = "size=64x64 in_channels=64 out_channels=64"},
     {.words = "size=300x300 in_channels=7 out_channels=64"}},
    {"a costly case, and a small fault",
     false,
     {.words = "in_channels=33"},
     {.words = "size=64x64 in_channels=64 out_channels=64"}},
    {"both cut short",
     true,
     {.words = "batch=9", .cut_short = true},
     {.words = "in_channels=99", .cut_short = true}},
    {"cut short, with two symptoms",
     false,
     {.words = "batch=9", .cut_short = true},
     {.words = "batch=9", .kind = TD_KIND_UNWRITTEN, .cut_short = true}},
};

/* The same for an operator with a signature. */
static const struct {
    const char *rule;
    bool same;
    const char *a, *b;
} layer_norm_pairs[] = {
    {"any eps", true, "n=9 eps=0.001", "n=9 eps=2e-6"},
    {"one product, but another extent", false, "n=33", "rows=33"},
    {"one overflow", true, "n=65537", "rows=256 n=257"},
    {"two fills", true, "n=1025 fill=ramp", "n=1100 fill=spiked"},
    {"a fill does not excuse a size", false, "n=1025 fill=ramp", "n=2 fill=ramp"},
    {"room for a view", true, "layout=strided n=2", "layout=strided rows=2"},
    {"an optional tensor", false, "n=2", "n=2 bias=1"},
};

static td_cause cause_of(const char *op, const side *from) {
    td_error error;
    td_failure failure = {.kind = from->kind ? from->kind : TD_KIND_WRONG_VALUE,
                          .needs_data = from->needs_data,
                          .cut_short = from->cut_short ? TD_CUT_MINIMISING : TD_CUT_NOTHING,
                          .failed = from->failed};
    failure.verdict.kind = from->symptom ? from->symptom : failure.kind;
    snprintf(failure.verdict.message, sizeof failure.verdict.message, "%s",
             from->message ? from->message : "");
    td_case_init(&failure.c, td_op_named(op, &error));
    assert_true(td_case_apply_word(&failure.c, from->words, &error));
    assert_true(td_case_check(&failure.c, TD_DEFAULT_LIMITS, &error));
    if (from->view) {
        td_operands operands;
        td_shape_operands(&failure.c.shape, failure.c.dtype, &operands);
        failure.c.views[td_operand_index(&operands, from->view)] =
            (td_view){.set = true, .strides = {64, 16, 4, 1}};
    }
    return td_cause_of(&failure);
}

static void each_pair_is_judged_alike_in_both_orders(void **state) {
    (void)state;
    for (int i = 0; i < TD_COUNT(pairs); i++) {
        td_cause a = cause_of("conv2d", &pairs[i].a);
        td_cause b = cause_of("conv2d", &pairs[i].b);
        if (td_same_cause(&a, &b) != pairs[i].same || td_same_cause(&b, &a) != pairs[i].same) {
            fail_msg("%s", pairs[i].rule);
        }
    }
}

static void so_is_each_pair_of_a_signature(void **state) {
    (void)state;
    for (int i = 0; i < TD_COUNT(layer_norm_pairs); i++) {
        td_cause a = cause_of("layer_norm", &(side){.words = layer_norm_pairs[i].a});
        td_cause b = cause_of("layer_norm", &(side){.words = layer_norm_pairs[i].b});
        bool same = layer_norm_pairs[i].same;
        if (td_same_cause(&a, &b) != same || td_same_cause(&b, &a) != same) {
            fail_msg("%s", layer_norm_pairs[i].rule);
        }
    }
}

static void operators_never_share_a_cause(void **state) {
    (void)state;
    td_cause a = cause_of("conv2d", &pairs[0].a);
    td_cause b = cause_of("conv3d", &pairs[0].a);
    assert_true(td_same_cause(&a, &a) && !td_same_cause(&a, &b));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pair_is_judged_alike_in_both_orders),
        cmocka_unit_test(so_is_each_pair_of_a_signature),
        cmocka_unit_test(operators_never_share_a_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
