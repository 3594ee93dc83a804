/* The references against outputs from ONNX and PyTorch, where those are at hand. */
#include <glob.h>
#include <math.h>

#include "tests/oracle/trial.h"

/* Returns whether a changed value was refused. */
static bool check_file(trial *t, const char *path) {
    td_error error;
    td_case_free(&t->c);
    succeed(td_case_read(&t->c, path, TD_DEFAULT_LIMITS, &error), &error);
    trial_fill(t);
    trial_expect(t, (td_contract){0});
    td_comparison comparison;
    td_oracle_compare(t->oracle, &(td_tolerance){0}, t->c.expect, &comparison);
    char words[256];
    td_comparison_words(&comparison, &t->operands, words, sizeof words);
    if (comparison.kind != TD_KIND_NONE)
        fail_msg("%s: %s", path, words);
    double *first = t->c.expect[t->output];
    *first = *first == 0 || !isfinite(*first) ? 1 : 2 * *first;
    td_oracle_compare(t->oracle, &(td_tolerance){0}, t->c.expect, &comparison);
    return comparison.kind != TD_KIND_NONE;
}

static void references_agree_with_golden_cases(void **state) {
    (void)state;
    glob_t files;
    if (glob("../shared/cases/golden/*/*.json", 0, NULL, &files) != 0)
        skip();
    trial t = {0};
    unsigned ops = 0, refused_by_op = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        unsigned refused = check_file(&t, files.gl_pathv[i]);
        ops |= 1U << td_op_index(t.c.shape.op);
        refused_by_op |= refused << td_op_index(t.c.shape.op);
    }
    assert_true(__builtin_popcount(ops) >= 5);
    assert_int_equal(refused_by_op, ops);
    globfree(&files);
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(references_agree_with_golden_cases)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
