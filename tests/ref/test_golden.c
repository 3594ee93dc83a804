/* The references against cases worked on paper, and against the golden outputs of ONNX and PyTorch
 * where those are at hand. test_against_torch.py has larger cases that need no files. */
#include <glob.h>
#include <math.h>
#include <unistd.h>

#include "tests/oracle/trial.h"

#define GOLDEN "../shared/cases/golden"

static const char *const worked[] = {
    /* [0 1 2; 0 3 4] under [1 2; 3 4]: 2 + 12 and 1 + 4 + 9 + 16, plus 100. */
    "{'op': 'conv2d', 'params': {'in_channels': 1, 'out_channels': 1, 'size': 2, 'kernel': 2,"
    "'pad_begin': [0, 1], 'bias': 1}, 'inputs': {'x': [1, 2, 3, 4], 'w': [1, 2, 3, 4],"
    "'bias': [100]}, 'expect': {'y': [114, 130]}}",
    /* Two groups, with taps two planes apart: 1 + 30 and 400 + 6000. */
    "{'op': 'conv3d', 'params': {'in_channels': 2, 'out_channels': 2, 'groups': 2,"
    "'size': [3, 1, 1], 'kernel': [2, 1, 1], 'dilation': [2, 1, 1]},"
    "'inputs': {'x': [1, 2, 3, 4, 5, 6], 'w': [1, 10, 100, 1000]}, 'expect': {'y': [31, 6400]}}",
    /* Row 0.5 of [0 4; 8 12] is [4 8], and column 0.25 of that is 5; times 0.5 and 6. */
    "{'op': 'deform_conv2d', 'params': {'in_channels': 1, 'out_channels': 1, 'size': 2,"
    "'kernel': 1, 'stride': 2, 'mask': 1}, 'inputs': {'x': [0, 4, 8, 12], 'w': [6],"
    "'offset': [0.5, 0.25], 'mask': [0.5]}, 'expect': {'y': [15]}}",
    /* In the row [4 8], the middle is 6, and the right edge half of 8: 2 * 6 + 10 * 4. */
    "{'op': 'ms_deform_attn', 'params': {'queries': 1, 'heads': 1, 'head_dim': 1, 'points': 2,"
    "'level_heights': [1], 'level_widths': [2]}, 'inputs': {'value': [4, 8],"
    "'locations': [0.5, 0.5, 1, 0.5], 'weights': [2, 10]}, 'expect': {'y': [52]}}",
    /* [a b c] is padded to [c b a b c b]. */
    "{'op': 'reflection_pad3d_grad', 'params': {'channels': 1, 'size': [1, 1, 3],"
    "'pad_begin': [0, 0, 2], 'pad_end': [0, 0, 1]}, 'inputs': {'dy': [1, 2, 4, 8, 16, 32]},"
    "'expect': {'dx': [4, 42, 17]}}",
};

/* Returns whether a changed value was refused. */
static bool check(trial *t, const char *name) {
    td_comparison comparison;
    td_oracle_compare(t->oracle, &(td_tolerance){0}, t->c.expect, &comparison);
    char words[256];
    td_comparison_text(&comparison, &t->operands, words, sizeof words);
    if (comparison.kind != TD_KIND_NONE) {
        fail_msg("%s: %s", name, words);
    }
    double *first = t->c.expect[t->output];
    *first = *first == 0 || !isfinite(*first) ? 1 : 2 * *first;
    td_oracle_compare(t->oracle, &(td_tolerance){0}, t->c.expect, &comparison);
    return comparison.kind != TD_KIND_NONE;
}

static void references_agree_with_worked_cases(void **state) {
    (void)state;
    trial t = {0};
    for (size_t i = 0; i < sizeof worked / sizeof *worked; i++) {
        trial_start(&t, worked[i], (td_contract){0});
        assert_true(check(&t, t.c.shape.op->name));
    }
    trial_free(&t);
}

static void references_agree_with_golden_cases(void **state) {
    (void)state;
    glob_t files;
    assert_int_equal(glob(GOLDEN "/*/*.json", 0, NULL, &files), 0);
    trial t = {0};
    unsigned ops = 0, refused_by_op = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        td_error error;
        td_case_free(&t.c);
        succeed(td_case_read(&t.c, files.gl_pathv[i], TD_DEFAULT_LIMITS, &error), &error);
        trial_fill(&t);
        trial_expect(&t, (td_contract){0});
        unsigned refused = check(&t, files.gl_pathv[i]);
        ops |= 1U << td_op_index(t.c.shape.op);
        refused_by_op |= refused << td_op_index(t.c.shape.op);
    }
    assert_true(__builtin_popcount(ops) >= 5);
    assert_int_equal(refused_by_op, ops);
    globfree(&files);
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(references_agree_with_worked_cases),
                                       cmocka_unit_test(references_agree_with_golden_cases)};
    if (access(GOLDEN, F_OK) != 0) {
        cmocka_set_skip_filter("*golden*");
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
