/* Gathering outputs to read a pattern from: the case's own, other seeds', and a wider case's. */
#include "fuzz/triage/diagnose/pattern.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/integer.h"
#include "fuzz/generate/cost.h"
#include "fuzz/triage/diagnose/probe.h"

enum {
    UNSTABLE_RUNS = 200,
    WITNESS_SEEDS = 96,
    WIDER_SEEDS = 24,
    FEW_ELEMENTS = 16,
    ENOUGH_ELEMENTS = 256,
    WIDER_EFFORT = 3000000
};

/* Runs the case under the guard that it failed with, so that the runner keeps that output. */
static bool shows_output(td_probe *probe, const td_case *c) {
    td_case once = *c;
    td_kind symptom = probe->failure->verdict.kind;
    once.guard = probe->failure->verdict.guard;
    return td_probe_run(probe, &once) == TD_FAILS &&
           (probe->verdict.kind == symptom ||
            (symptom == TD_KIND_PRECISION && td_kind_is_of_values(probe->verdict.kind)));
}

static td_evidence last_output(const td_probe *probe) {
    const td_runner *runner = probe->runner;
    int tensor = probe->verdict.comparison.tensor;
    return (td_evidence){runner->solution.oracle, &runner->options.tolerance, tensor,
                         runner->outcome.outputs[tensor]};
}

static void read_where(td_probe *probe, char *text, size_t size) {
    td_evidence evidence = last_output(probe);
    probe->broken |= !td_pattern_where(&evidence, text, size, probe->error);
}

static void read_values(td_probe *probe, char *text, size_t size) {
    td_evidence first = last_output(probe);
    td_suspects *suspects = td_suspects_new(&first, probe->error);
    probe->broken |= !suspects || !td_suspects_test(suspects, &first, probe->error);
    td_case c;
    td_case_copy_bare(&c, &probe->failure->c);
    for (uint64_t i = 1; i <= WITNESS_SEEDS && !probe->broken && td_suspects_want_more(suspects);
         i++) {
        c.seed = probe->failure->c.seed ^ i;
        if (shows_output(probe, &c) && probe->verdict.comparison.tensor == first.tensor) {
            td_evidence evidence = last_output(probe);
            probe->broken |= !td_suspects_test(suspects, &evidence, probe->error);
        }
    }
    if (!probe->broken) {
        td_suspects_words(suspects, text, size);
    }
    td_suspects_free(suspects);
}

/* Three tell "the last" from "all but the first". Few samples meet a border, so it takes more. */
static int64_t wide_enough(const td_op *op, td_role role) {
    switch (role) {
    case TD_ROLE_BATCH:
    case TD_ROLE_GROUPS:
        return 3;
    case TD_ROLE_CHANNELS:
        return op->ruler ? 16 : 3;
    case TD_ROLE_SIZE:
        return 4;
    default:
        return 0;
    }
}

/* Whether it has more elements or a larger image, but sums that are no longer. */
static bool is_wider(const td_case *wider, const td_case *c, td_role role, int tensor) {
    td_operands before;
    td_operands after;
    td_shape_operands(&c->shape, c->dtype, &before);
    td_shape_operands(&wider->shape, wider->dtype, &after);
    return after.terms == before.terms && td_cost(&wider->shape, wider->dtype) <= WIDER_EFFORT &&
           (after.at[tensor].count > before.at[tensor].count || role == TD_ROLE_SIZE);
}

static bool shows_output_with_some_seed(td_probe *probe, td_case *c) {
    int64_t seeds = td_min(WIDER_SEEDS, WIDER_EFFORT / td_cost(&c->shape, c->dtype));
    for (int64_t i = 0; i < seeds; i++, c->seed = (uint64_t)i) {
        if (shows_output(probe, c)) {
            return true;
        }
    }
    return false;
}

/* Raises one extent after another, keeping each rise under which the case still fails. */
static void widen(td_probe *probe, int tensor, char *where, size_t size, td_diagnosis *diagnosis) {
    td_case c;
    td_case_copy_bare(&c, &probe->failure->c);
    const td_op *op = c.shape.op;
    td_slot slots[TD_MAX_SLOTS];
    for (int i = td_slots(&c.shape, op->quantity_count, slots) - 1; i >= 0; i--) {
        td_role role = op->quantities[slots[i].quantity].role;
        int64_t enough = wide_enough(op, role);
        td_case wider = c;
        if (td_shape_get(&c.shape, slots[i].quantity, slots[i].axis) < enough &&
            td_probe_move(probe, &wider, slots[i], enough, role == TD_ROLE_GROUPS) &&
            is_wider(&wider, &c, role, tensor) && shows_output_with_some_seed(probe, &wider)) {
            c = wider;
            read_where(probe, where, size);
            td_case_words(&c, diagnosis->seen_on, sizeof diagnosis->seen_on);
            if (c.seed != 0) {
                td_append(diagnosis->seen_on, sizeof diagnosis->seen_on, " seed=%" PRIu64, c.seed);
            }
        }
    }
}

bool td_diagnose_pattern(td_probe *probe, td_diagnosis *diagnosis) {
    const td_failure *failure = probe->failure;
    bool unstable = failure->kind == TD_KIND_UNSTABLE;
    for (int runs = unstable ? UNSTABLE_RUNS : 1; !shows_output(probe, &failure->c);) {
        if (--runs == 0) {
            return false;
        }
    }
    const td_comparison seen = probe->verdict.comparison;
    int64_t count = probe->runner->solution.operands.at[seen.tensor].count;
    char where[TD_DIAGNOSIS_SIZE / 2] = "";
    char values[TD_DIAGNOSIS_SIZE / 4] = "";
    if (count > 1) {
        read_where(probe, where, sizeof where);
    }
    if (!unstable && failure->kind != TD_KIND_PRECISION && seen.kind != TD_KIND_UNWRITTEN) {
        read_values(probe, values, sizeof values);
    }
    /* Samples land at random, so it takes many to see which of them go wrong. */
    bool vague = seen.failed == count || failure->c.shape.op->ruler;
    if (!unstable && failure->c.before_count == 0 &&
        count < (vague ? ENOUGH_ELEMENTS : FEW_ELEMENTS)) {
        widen(probe, seen.tensor, where, sizeof where, diagnosis);
    }
    snprintf(diagnosis->pattern, sizeof diagnosis->pattern, "%s%s%s%s", values,
             values[0] && where[0] ? "\n" : "", unstable && where[0] ? "in one run, " : "", where);
    return true;
}
