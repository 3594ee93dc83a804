/* The part of a diagnosis that needs no further call of the target. */
#include <stdio.h>

#include "fuzz/triage/diagnose/variants.h"
#include "fuzz/triage/triage.h"

static bool explain_by_terms(const td_observed_output *output, char *text, size_t size,
                             td_error *error) {
    td_hypotheses *hypotheses = td_hypotheses_new(output, error);
    if (!hypotheses) {
        return false;
    }
    bool ok = td_hypotheses_test(hypotheses, output, error);
    if (ok) {
        td_hypotheses_describe(hypotheses, text, size);
    }
    td_hypotheses_free(hypotheses);
    return ok;
}

static bool explain_by_variants(td_runner *runner, const td_failure *failure,
                                const td_observed_output *output, char *text, size_t size,
                                td_error *error) {
    td_rerun rerun = {runner, failure, error, .effort_limit = runner->effort + TD_QUICK_DIAGNOSIS};
    td_variants *variants = td_variants_new(&rerun, output->tensor);
    if (!variants) {
        return false;
    }
    td_variants_test(variants, output);
    td_variants_describe(variants, text, size);
    td_variants_free(variants);
    return !rerun.harness_failed;
}

/* Describes where and how the output is wrong. It uses only the output at hand, because the runner
 * cannot be asked to run further cases. */
bool td_diagnose_last_output(td_runner *runner, td_failure *failure, td_error *error) {
    int tensor = failure->verdict.comparison.tensor;
    td_observed_output output = {runner->expected.oracle, &runner->options.tolerance, tensor,
                                 runner->outcome.outputs[tensor]};
    char where[TD_DIAGNOSIS_SIZE / 2] = "", values[TD_DIAGNOSIS_SIZE / 4] = "";
    bool ok = (runner->expected.operands.at[tensor].count == 1 ||
               td_describe_failing_positions(&output, where, sizeof where, error)) &&
              (failure->kind == TD_KIND_PRECISION || failure->kind == TD_KIND_UNWRITTEN ||
               (failure->c.shape.op->signature
                    ? explain_by_variants(runner, failure, &output, values, sizeof values, error)
                    : explain_by_terms(&output, values, sizeof values, error)));
    snprintf(failure->diagnosis.pattern, sizeof failure->diagnosis.pattern, "%s%s%s", values,
             values[0] && where[0] ? "\n" : "", where);
    return ok;
}
