#include "fuzz/triage/diagnose/diagnose.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/triage/diagnose/pattern.h"
#include "fuzz/triage/diagnose/rerun.h"
#include "fuzz/triage/diagnose/variants.h"
#include "fuzz/triage/huge_strides.h"

enum {
    UNSTABLE_RUNS = 200,     /* tries to see an intermittent failure again */
    EXTRA_SEEDS = 96,        /* tries to gather enough wrong values to explain */
    WIDER_SEEDS = 24,        /* tries to make an enlarged case fail */
    STEADY_SEEDS = 4,        /* runs with the same failing elements that rule out chance */
    VARIED_SEEDS = 24,       /* runs whose failing elements are joined, if those vary */
    FEW_ELEMENTS = 16,       /* a smaller output is enlarged, as it shows no pattern */
    ENOUGH_ELEMENTS = 256,   /* that limit if all elements fail, or with bilinear sampling */
    MAX_WIDER_COST = 3000000 /* the greatest td_cost of an enlarged case */
};

/* Whether a case fails with the same symptom. It runs only with the guard placement of the original
 * failure, so that the runner is left holding the wrong output. */
static bool fails_same_way(td_rerun *rerun, const td_case *c) {
    td_case once = *c;
    td_kind symptom = rerun->failure->verdict.kind;
    once.guard = rerun->failure->verdict.guard;
    return td_rerun_exact(rerun, &once) == TD_FAILS &&
           (rerun->verdict.kind == symptom ||
            (symptom == TD_KIND_PRECISION && td_kind_is_numeric(rerun->verdict.kind)));
}

static td_observed_output last_output(const td_rerun *rerun) {
    const td_runner *runner = rerun->runner;
    int tensor = rerun->verdict.comparison.tensor;
    return (td_observed_output){runner->expected.oracle, &runner->options.tolerance, tensor,
                                runner->outcome.outputs[tensor]};
}

/* Runs `failing` with the seeds after number *tried, until one gives wrong values in `tensor`. */
static bool fails_on_another_seed(td_rerun *rerun, const td_case *failing, int tensor,
                                  uint64_t *tried) {
    td_case c;
    td_case_copy_bare(&c, failing);
    while (*tried < EXTRA_SEEDS && !rerun->harness_failed && !rerun->out_of_budget) {
        c.seed = failing->seed ^ ++*tried;
        /* Failures have been rare, so try the fill that makes tails and tile edges stand out. */
        c.fill = c.shape.op->signature && *tried > EXTRA_SEEDS / 2 ? TD_FILL_SPIKED : c.fill;
        if (fails_same_way(rerun, &c) && rerun->verdict.comparison.tensor == tensor) {
            return true;
        }
    }
    return false;
}

/* Describes which elements failed in the last run, which was of `c`. The data can make one element
 * or a whole row fail, which would look like a pattern. So with `more_seeds`, the elements that
 * fail on other data are added. */
static void describe_positions(td_rerun *rerun, const td_case *c, bool more_seeds, char *text,
                               size_t size) {
    const td_failure *failure = rerun->failure;
    td_observed_output observed;
    td_failing_elements elements = {.varies = c->shape.op->signature && failure->needs_data};
    uint64_t tried = 0;
    do {
        observed = last_output(rerun);
        elements.varies |= tried > (uint64_t)elements.runs; /* some seed passed */
        rerun->harness_failed |=
            !td_add_failing_elements(&elements, &observed, rerun->error) ||
            !td_describe_failing_elements(&elements, &observed, text, size, rerun->error);
    } while (more_seeds && elements.runs < (elements.varies ? VARIED_SEEDS : STEADY_SEEDS) &&
             fails_on_another_seed(rerun, c, observed.tensor, &tried));
    if (elements.runs == 1 && tried > (uint64_t)rerun->out_of_budget) {
        snprintf(text, size, "the values decide which elements fail: no other seed tried fails");
    }
    free(elements.fails);
}

/* Whether chance may decide which elements fail. Exact data show every wrong term of a built-in
 * sum, and td_describe_failing_elements allows for the chance in where samples land. */
static bool may_vary_with_data(const td_failure *failure) {
    const td_case *c = &failure->c;
    return c->shape.op->signature ||
           (!c->shape.op->coordinate_map && (c->fill != TD_FILL_EXACT || td_case_has_inputs(c)));
}

/* This and the next find a mistake that explains the wrong values, running other seeds until there
 * are enough of them. */
static void explain_by_terms(td_rerun *rerun, char *text, size_t size) {
    td_observed_output first = last_output(rerun);
    td_hypotheses *hypotheses = td_hypotheses_new(&first, rerun->error);
    rerun->harness_failed |= !hypotheses || !td_hypotheses_test(hypotheses, &first, rerun->error);
    for (uint64_t tried = 0;
         !rerun->harness_failed && td_hypotheses_need_data(hypotheses) &&
         fails_on_another_seed(rerun, &rerun->failure->c, first.tensor, &tried);) {
        td_observed_output observed = last_output(rerun);
        rerun->harness_failed |= !td_hypotheses_test(hypotheses, &observed, rerun->error);
    }
    if (!rerun->harness_failed) {
        td_hypotheses_describe(hypotheses, text, size);
    }
    td_hypotheses_free(hypotheses);
}

static void explain_by_variants(td_rerun *rerun, char *text, size_t size) {
    int tensor = rerun->verdict.comparison.tensor;
    td_variants *variants = td_variants_new(rerun, tensor);
    if (!variants) {
        return;
    }
    uint64_t tried = 0;
    do {
        td_observed_output observed = last_output(rerun);
        td_variants_test(variants, &observed);
    } while (td_variants_need_data(variants) &&
             fails_on_another_seed(rerun, &rerun->failure->c, tensor, &tried));
    td_variants_describe(variants, text, size);
    td_variants_free(variants);
}

/* The extent at which a pattern along an axis becomes clear. Three positions tell "the last" from
 * "all but the first". Bilinear sampling needs more, since few samples fall on a border. */
static int64_t extent_showing_pattern(const td_op *op, td_role role) {
    switch (role) {
    case TD_ROLE_BATCH:
    case TD_ROLE_GROUPS:
    case TD_ROLE_EXTENT:
        return 3;
    case TD_ROLE_CHANNELS:
        return op->coordinate_map ? 16 : 3;
    case TD_ROLE_SIZE:
        return 4;
    default:
        return 0;
    }
}

/* Whether `wider` has a larger output or image than `c`, with as many terms in each sum if
 * those are known. */
static bool is_wider(const td_case *wider, const td_case *c, td_role role, int tensor) {
    td_operands before;
    td_operands after;
    td_shape_operands(&c->shape, c->dtype, &before);
    td_shape_operands(&wider->shape, wider->dtype, &after);
    return (c->shape.op->signature || after.terms == before.terms) &&
           td_cost(&wider->shape, wider->dtype) <= MAX_WIDER_COST &&
           (after.at[tensor].count > before.at[tensor].count || role == TD_ROLE_SIZE);
}

static bool fails_with_some_seed(td_rerun *rerun, td_case *c) {
    int64_t seeds = td_min(WIDER_SEEDS, MAX_WIDER_COST / td_cost(&c->shape, c->dtype));
    for (int64_t i = 0; i < seeds; i++, c->seed = (uint64_t)i) {
        if (fails_same_way(rerun, c)) {
            return true;
        }
    }
    return false;
}

/* A minimised output is too small to show which positions fail. This raises one extent after
 * another, keeps each change under which the case still fails, and describes the larger output. */
static void widen(td_rerun *rerun, td_case *widest, int tensor, char *where, size_t size,
                  td_diagnosis *diagnosis) {
    td_case c;
    td_case_copy_bare(&c, widest);
    const td_op *op = c.shape.op;
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    for (int i = td_shape_fields(&c.shape, op->quantity_count, fields) - 1; i >= 0; i--) {
        td_role role = op->quantities[fields[i].quantity].role;
        int64_t enough = extent_showing_pattern(op, role);
        td_case wider = c;
        if (td_shape_get(&c.shape, fields[i].quantity, fields[i].axis) < enough &&
            td_rerun_set_field(rerun, &wider, fields[i], enough, role == TD_ROLE_GROUPS) &&
            is_wider(&wider, &c, role, tensor) && fails_with_some_seed(rerun, &wider) &&
            rerun->verdict.comparison.tensor == tensor) {
            *widest = c = wider;
            describe_positions(rerun, &c, false, where, size);
            td_case_text(&c, diagnosis->seen_on, sizeof diagnosis->seen_on);
            if (c.seed != 0) {
                td_append(diagnosis->seen_on, sizeof diagnosis->seen_on, " seed=%" PRIu64, c.seed);
            }
        }
    }
}

/* Widening would move the huge stride to another axis, and blame that one. */
static bool has_huge_stride(const td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        if (td_huge_stride_axis(&c->views[t], &operands.at[t]) >= 0) {
            return true;
        }
    }
    return false;
}

/* Fills in the pattern of the wrong output. Returns false if the case did not fail again. */
static bool describe_output(td_rerun *rerun, td_diagnosis *diagnosis) {
    const td_failure *failure = rerun->failure;
    bool unstable = failure->kind == TD_KIND_UNSTABLE;
    for (int runs = unstable ? UNSTABLE_RUNS : 1; !fails_same_way(rerun, &failure->c);) {
        if (--runs == 0) {
            return false;
        }
    }
    const td_comparison seen = rerun->verdict.comparison;
    int64_t count = rerun->runner->expected.operands.at[seen.tensor].count;
    char where[TD_DIAGNOSIS_SIZE / 2] = "";
    char values[TD_DIAGNOSIS_SIZE / 4] = "";
    if (count > 1) {
        describe_positions(rerun, &failure->c, false, where, sizeof where);
    }
    if (!unstable && failure->kind != TD_KIND_PRECISION && seen.kind != TD_KIND_UNWRITTEN) {
        (failure->c.shape.op->signature ? explain_by_variants : explain_by_terms)(rerun, values,
                                                                                  sizeof values);
    }
    /* Samples land at random, so it takes many to see which of them go wrong. */
    bool needs_many = seen.failed == count || failure->c.shape.op->coordinate_map;
    td_case shown = failure->c;
    if (!unstable && failure->c.before_count == 0 && !has_huge_stride(&failure->c) &&
        count < (needs_many ? ENOUGH_ELEMENTS : FEW_ELEMENTS)) {
        widen(rerun, &shown, seen.tensor, where, sizeof where, diagnosis);
    }
    if (!unstable && where[0] && may_vary_with_data(failure) && fails_same_way(rerun, &shown)) {
        describe_positions(rerun, &shown, true, where, sizeof where);
    }
    snprintf(diagnosis->pattern, sizeof diagnosis->pattern, "%s%s%s%s", values,
             values[0] && where[0] ? "\n" : "", unstable && where[0] ? "in one run, " : "", where);
    return true;
}

/* The budget, in estimated nanoseconds, is raised so that even a large case gets a few runs, and a
 * target that is slow to start gets one or two restarts. */
enum { FEW_RUNS = 12, FEW_RUNS_EFFORT = 2000000000, SLOW_START_EFFORT = 600000000 };

bool td_diagnose(td_runner *runner, td_failure *failure, int64_t effort, td_error *error) {
    failure->diagnosis = (td_diagnosis){0};
    if (failure->kind == TD_KIND_NONE || failure->kind == TD_KIND_REFERENCE) {
        return true;
    }
    int64_t cost = td_cost(&failure->c.shape, failure->c.dtype);
    effort += td_max(cost, td_min(td_mul_sat(FEW_RUNS, cost), FEW_RUNS_EFFORT)) +
              (runner->timeouts.slow_start ? SLOW_START_EFFORT : 0);
    int64_t end = td_add_sat(runner->effort, effort);
    /* Describing the output may use half of the budget. */
    td_rerun rerun = {runner, failure, error,
                      .effort_limit = td_max(end - effort / 2, runner->effort + cost)};
    td_kind symptom = failure->verdict.kind;
    bool has_output = td_kind_is_numeric(symptom) || symptom == TD_KIND_UNWRITTEN;
    bool recurs = !has_output || describe_output(&rerun, &failure->diagnosis);
    /* If the case itself passes now and then, a variation that passes shows nothing. */
    if (recurs && failure->kind != TD_KIND_UNSTABLE) {
        rerun.effort_limit = end;
        rerun.out_of_budget = false;
        td_diagnose_neighbours(&rerun, &failure->diagnosis);
    }
    return !rerun.harness_failed;
}
