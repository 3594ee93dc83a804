/* Recognising a kernel that narrows its operands to f16. One output seldom shows that: on ordinary
 * data f16 errs as tf32 does, and outside its range it admits almost any value. So the case is run
 * again with an input among f16's subnormals, where f16 keeps a few bits and tf32 and bf16 more. */
#include <math.h>

#include "core/dtype.h"
#include "core/signature/signature.h"
#include "fuzz/triage/confirm.h"

enum { SUBNORMAL_EXPONENT = -20, SEEDS = 3 };

/* The functions below return false for "no", and also once the harness has failed. */
typedef struct {
    td_runner *runner;
    td_contract declared;
    td_verdict verdict; /* of the latest run */
    bool failed;
    td_error *error;
} probe;

static bool gives_wrong_values(probe *p, const td_case *c) {
    if (p->failed || td_runner_is_late(p->runner)) {
        return false;
    }
    p->failed = !td_runner_run(p->runner, c, TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK,
                               &p->verdict, p->error);
    return !p->failed && td_kind_is_numeric(p->verdict.kind);
}

/* Whether the latest run's outputs would pass with operands of this width. */
static bool passes_as(probe *p, td_operand_width width) {
    td_contract tried = p->declared;
    tried.operands = width;
    p->failed = p->failed || !td_expected_compute(&p->runner->expected, &tried, p->error);
    if (p->failed) {
        return false;
    }
    td_comparison comparison;
    td_oracle_compare(p->runner->expected.oracle, &(td_tolerance){0}, p->runner->outcome.outputs,
                      &comparison);
    return comparison.kind == TD_KIND_NONE;
}

static bool only_f16_explains(probe *p, const td_case *failing, const td_operands *operands,
                              int tensor, uint64_t seed) {
    td_case c;
    td_values values = {0};
    td_error outside_range;
    td_case_copy_bare(&c, failing);
    c.fill = TD_FILL_NORMAL;
    c.seed = seed;
    p->failed = p->failed || !td_values_fill(&values, &c, operands, p->error);
    c.inputs[tensor] = values.at[tensor];
    for (int64_t i = 0; !p->failed && i < operands->at[tensor].count; i++) {
        c.inputs[tensor][i] = ldexp(c.inputs[tensor][i], SUBNORMAL_EXPONENT);
    }
    bool explains = !p->failed &&
                    td_input_values_check(&c.shape, tensor, &operands->at[tensor], c.inputs[tensor],
                                          &outside_range) &&
                    gives_wrong_values(p, &c) && passes_as(p, TD_OPERANDS_F16) &&
                    !passes_as(p, TD_OPERANDS_BF16);
    /* A kernel that is wrong on small values for another reason stays so once they fit f16. */
    if (explains) {
        td_round_saturating(TD_F16, c.inputs[tensor], operands->at[tensor].count);
        explains = !gives_wrong_values(p, &c) || passes_as(p, TD_OPERANDS_TF32);
    }
    td_values_free(&values);
    return explains && !p->failed;
}

static bool narrows_to_f16(probe *p, const td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int i = 0; i < SEEDS * operands.count; i++) {
        const td_operand *operand = &operands.at[i % operands.count];
        if (operand->rank > 0 && operand->count > 0 && operand->role != TD_TENSOR_OUTPUT &&
            (operand->dtype == TD_F32 || operand->dtype == TD_BF16) &&
            only_f16_explains(p, c, &operands, i % operands.count, (uint64_t)i)) {
            return true;
        }
    }
    return false;
}

bool td_advise_f16_operands(td_runner *runner, td_failure *failure, td_error *error) {
    const td_case *c = &failure->c;
    const td_profile_line *line = td_profile_match(&runner->profile, c);
    if (!line || !td_kind_is_numeric(failure->kind) || c->before_count > 0 ||
        line->contract.operands == TD_OPERANDS_F16 ||
        runner->options.tolerance.rule != TD_DERIVED) {
        return true;
    }
    probe p = {.runner = runner, .declared = line->contract, .error = error};
    if (!gives_wrong_values(&p, c) || !passes_as(&p, TD_OPERANDS_F16)) {
        return !p.failed;
    }
    td_verdict verdict = p.verdict;
    if (narrows_to_f16(&p, c)) {
        p.declared.operands = TD_OPERANDS_F16;
        td_advise_contract(&verdict, p.declared);
        failure->verdict = verdict;
        failure->kind = verdict.kind;
    }
    return !p.failed;
}
