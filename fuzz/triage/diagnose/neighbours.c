/* Which parameters matter: changes one thing at a time, and sorts the changes by their result. */
#include <stdio.h>
#include <string.h>

#include "core/integer.h"
#include "fuzz/triage/diagnose/scan.h"

enum { LINE_WIDTH = 88, MOST_RANGES = 3, PHRASE_SIZE = 256, TRIES_PER_STEP = 16, OTHER_DRAWS = 8 };

typedef struct {
    td_probe *probe;
    const td_case *failing;
    td_diagnosis *diagnosis;
    int ranges;                    /* lines so far that tell where a parameter fails */
    char cures[TD_DIAGNOSIS_SIZE]; /* the other changes that make it pass, several to a line */
} survey;

static void add_cure(survey *self, const char *preposition, const char *what) {
    const char *newline = strrchr(self->cures, '\n');
    size_t used = strlen(newline ? newline + 1 : self->cures);
    bool fits = used + strlen(preposition) + strlen(what) + strlen(", or  ") <= LINE_WIDTH;
    td_append(self->cures, sizeof self->cures, "%s %s %s",
              used == 0 ? "passes"
              : fits    ? ", or"
                        : "\npasses",
              preposition, what);
}

static void add_unaffected(survey *self, const char *name) {
    char *text = self->diagnosis->unaffected;
    td_append(text, TD_DIAGNOSIS_SIZE, "%s%s", text[0] ? ", " : "with another ", name);
}

static td_case *edit(const survey *self, td_case *c) {
    td_case_copy_bare(c, self->failing);
    return c;
}

/* Tries the other words of the types or of the layouts. */
static void try_words(survey *self, const td_vocabulary *words, int own) {
    char passing[PHRASE_SIZE] = "";
    bool tried = false;
    for (int word = 0; word < words->count; word++) {
        td_case c;
        edit(self, &c);
        c.dtype = words == &td_dtypes ? (td_dtype)word : c.dtype;
        c.layout = words == &td_layouts ? (td_layout)word : c.layout;
        td_result result = word == own ? TD_UNTRIED : td_probe_try(self->probe, &c);
        tried |= result != TD_UNTRIED;
        if (result == TD_PASSES) {
            td_append(passing, sizeof passing, "%s%s", passing[0] ? "/" : "", words->names[word]);
        }
    }
    if (passing[0]) {
        add_cure(self, words == &td_dtypes ? "in" : "in layout", passing);
    } else if (tried) {
        add_unaffected(self, words->what);
    }
}

static void note(survey *self, td_result result, const char *name, const char *preposition,
                 const char *what) {
    if (result == TD_PASSES) {
        add_cure(self, preposition, what);
    } else if (result == TD_FAILS) {
        add_unaffected(self, name);
    }
}

static void try_data(survey *self) {
    td_case c;
    edit(self, &c);
    int results[TD_FAILS + 1] = {0};
    for (uint64_t i = 1; i <= OTHER_DRAWS; i++) {
        c.seed = self->failing->seed ^ i;
        results[td_probe_run(self->probe, &c)]++;
    }
    char draws[PHRASE_SIZE];
    snprintf(draws, sizeof draws, "%d of %d other seeds", results[TD_PASSES],
             results[TD_PASSES] + results[TD_FAILS]);
    note(self,
         results[TD_PASSES]  ? TD_PASSES
         : results[TD_FAILS] ? TD_FAILS
                             : TD_UNTRIED,
         "seed", "with", draws);
}

static void try_features(survey *self) {
    const td_case *failing = self->failing;
    td_case c;
    for (int i = 0; i < failing->tuning.count; i++) {
        const char *name = failing->tuning.at[i].name;
        char hint[PHRASE_SIZE];
        snprintf(hint, sizeof hint, "%s=%s", name, failing->tuning.at[i].value);
        td_tuning_set(&edit(self, &c)->tuning, name, NULL);
        note(self, td_probe_try(self->probe, &c), name, "without", hint);
    }
    if (failing->fill != TD_FILL_EXACT) {
        edit(self, &c)->fill = TD_FILL_EXACT;
        note(self, td_probe_try(self->probe, &c), "fill", "with", "fill=exact");
    }
    if (failing->guard == TD_GUARD_SHIFTED) {
        edit(self, &c)->guard = TD_GUARD_BOTH;
        note(self, td_probe_try(self->probe, &c), "guard", "without", "guard=shifted");
    }
    try_words(self, &td_dtypes, (int)failing->dtype);
    try_words(self, &td_layouts, (int)failing->layout);
}

static void tell_scan(survey *self, td_scan *scan) {
    const td_shape *shape = &self->failing->shape;
    const td_quantity *quantity = &shape->op->quantities[scan->slot.quantity];
    int64_t own = scan->failing[0];
    char passing[PHRASE_SIZE] = "";
    td_append_passing(passing, sizeof passing, scan, shape);
    if (quantity->role == TD_ROLE_FLAG) {
        add_cure(self, own ? "without" : "with", quantity->name);
    } else if (own > td_quantity_min(quantity) + 1 && self->ranges++ < MOST_RANGES) {
        char *text = self->diagnosis->matters;
        td_append(text, TD_DIAGNOSIS_SIZE, "%spasses at %s; fails at ", text[0] ? "\n" : "",
                  passing);
        td_append_failing(text, TD_DIAGNOSIS_SIZE, scan);
    } else {
        add_cure(self, "at", passing);
    }
}

/* It is called unaffected only if that holds on every axis, and an unused option is not listed. */
static void try_quantity(survey *self, int index, int64_t reach) {
    const td_shape *shape = &self->failing->shape;
    const td_quantity *quantity = &shape->op->quantities[index];
    bool unaffected = quantity->role != TD_ROLE_FLAG || shape->value[index][0];
    for (int axis = 0; axis < td_shape_width(shape, index); axis++) {
        td_scan scan;
        td_scan_slot(self->probe, (td_slot){index, axis}, reach, &scan);
        bool passes = scan.passes[0] || scan.passes[1];
        unaffected &= !passes && scan.failed > 1;
        if (passes) {
            tell_scan(self, &scan);
        }
    }
    if (unaffected) {
        add_unaffected(self, quantity->name);
    }
}

static bool is_used(const td_shape *shape, int quantity) {
    int64_t least = td_quantity_min(&shape->op->quantities[quantity]);
    for (int axis = 0; axis < td_shape_width(shape, quantity); axis++) {
        if (td_shape_get(shape, quantity, axis) > least) {
            return true;
        }
    }
    return false;
}

/* How far a scan may go, so that the effort left is enough for every parameter. */
static int64_t reach_of(const td_probe *probe) {
    const td_runner *runner = probe->runner;
    int64_t each = td_runner_effort_of(runner, &probe->failure->c, probe->failure->verdict.kind);
    int64_t tries = (probe->effort_limit - runner->effort) / each;
    return td_max(1, td_min(TD_LONGEST_SCAN, tries / TRIES_PER_STEP));
}

static void try_quantities(survey *self, bool used, int64_t reach) {
    const td_op *op = self->failing->shape.op;
    for (int q = 0; q < op->quantity_count; q++) {
        if ((q < op->param_count || op->quantities[q].role == TD_ROLE_AXES) &&
            is_used(&self->failing->shape, q) == used) {
            try_quantity(self, q, reach);
        }
    }
}

void td_diagnose_neighbours(td_probe *probe, td_diagnosis *diagnosis) {
    survey self = {.probe = probe, .failing = &probe->failure->c, .diagnosis = diagnosis};
    /* What the case uses comes first, since the effort may run out. */
    try_quantities(&self, true, reach_of(probe));
    try_features(&self);
    if (probe->failure->needs_data || td_case_has_inputs(self.failing)) {
        try_data(&self);
    }
    try_quantities(&self, false, 1);
    if (self.cures[0]) {
        td_append(diagnosis->matters, sizeof diagnosis->matters, "%s%s",
                  diagnosis->matters[0] ? "\n" : "", self.cures);
    }
    if (probe->cut_short && diagnosis->unaffected[0]) {
        td_append(diagnosis->unaffected, sizeof diagnosis->unaffected, "; not all were tried");
    }
}
