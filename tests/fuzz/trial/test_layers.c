/* On a real layer of each operator, opt passes and any one slightly wrong element does not. */
#include <math.h>
#include <string.h>

#include "core/case_file.h"
#include "core/dtype.h"
#include "fuzz/trial/runner.h"
#include "tests/unit.h"

static double root_mean_square(const double *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += values[i] * values[i];
    }
    return sqrt(sum / (double)count);
}

static void assert_caught(td_runner *runner, const td_case *c, int tensor, int64_t index,
                          double change) {
    double *got = runner->outcome.outputs[tensor] + index, right = *got;
    td_verdict verdict;
    td_verdict_clear(&verdict);
    *got = td_round(c->dtype, right + change);
    td_judge(&runner->outcome, &runner->expected, &(td_tolerance){0}, &verdict);
    *got = right;
    assert_int_equal(verdict.kind, TD_KIND_WRONG_VALUE);
    assert_int_equal(verdict.comparison.index, index);
    assert_int_equal(verdict.comparison.failed, 1);
}

/* `share` is of a typical element. */
static void assert_judged(const char *path, double share) {
    td_error error;
    td_case c;
    td_verdict verdict;
    td_runner_options options = {.target.spec = "opt", .timeout = 120, .limits = TD_DEFAULT_LIMITS};
    td_runner *runner = td_runner_open(&options, &error);
    assert_true(runner && td_case_read(&c, path, TD_DEFAULT_LIMITS, &error));
    c.guard = TD_GUARD_END;
    assert_true(td_runner_run(runner, &c, 0, &verdict, &error));
    assert_true(verdict.kind == TD_KIND_NONE && !verdict.declined);

    int tensor = 0;
    while (!runner->outcome.outputs[tensor]) {
        tensor++;
    }
    int64_t count = runner->expected.operands.at[tensor].count;
    double change = share * root_mean_square(runner->outcome.outputs[tensor], count);
    assert_caught(runner, &c, tensor, 0, change);
    assert_caught(runner, &c, tensor, count * 3 / 7, -change);
    assert_caught(runner, &c, tensor, count - 1, change);
    td_case_free(&c);
    td_runner_close(runner);
}

static void one_wrong_element_of_a_real_layer_is_caught(void **state) {
    (void)state;
    assert_judged("corpus/models/conv2d/resnext50-groups.json", 1e-4);
    assert_judged("corpus/models/conv3d/resnext3d-groups.json", 1e-3);
    assert_judged("corpus/models/deform_conv2d/edvr-align.json", 1e-2);
    assert_judged("corpus/models/ms_deform_attn/dino-decoder.json", 1e-2);
    assert_judged("corpus/models/reflection_pad3d_grad/wide.json", 1e-5);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], TD_WORKER_COMMAND) == 0) {
        return td_worker_main(argc, argv);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_wrong_element_of_a_real_layer_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
