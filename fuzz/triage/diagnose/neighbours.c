/* Finds which parameters matter to a failure. It changes one thing at a time, and reports the
 * changes under which the case passes and those that make no difference. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "fuzz/triage/diagnose/rerun.h"
#include "fuzz/triage/minimise/order.h"

enum { MAX_SCAN_STEPS = 64, MAX_SCANNED = 4 * MAX_SCAN_STEPS };

/* Which nearby values of one field (a number of the shape) make the case pass, and which fail. */
typedef struct {
    td_shape_field field;
    bool passes[2];      /* below the failing value, and above it */
    td_shape passing[2]; /* the nearest found on that side */
    int failed;
    int64_t failing[MAX_SCANNED]; /* the case's own value first */
} value_scan;

enum { BELOW, ABOVE };

/* A scan skips up to MAX_SKIPPED consecutive values that the target does not support. */
enum { MAX_SKIPPED = 64, MAX_SIDE_EFFECTS = 3 };

static td_rerun_result try_value(td_rerun *rerun, value_scan *scan, int64_t value) {
    td_case c;
    td_case_copy_bare(&c, &rerun->failure->c);
    if (scan->failed == MAX_SCANNED || !td_rerun_set_field(rerun, &c, scan->field, value, false)) {
        return TD_UNTRIED;
    }
    td_rerun_result result = td_rerun_variation(rerun, &c);
    if (result == TD_FAILS) {
        scan->failing[scan->failed++] = value;
    } else if (result == TD_PASSES) {
        scan->passes[value > scan->failing[0]] = true;
        scan->passing[value > scan->failing[0]] = c.shape;
    }
    return result;
}

/* Runs the first supported value from *value to `end`, and leaves it in *value. */
static td_rerun_result try_towards(td_rerun *rerun, value_scan *scan, int64_t *value, int64_t end,
                                   int direction) {
    for (int gap = 0; gap < MAX_SKIPPED && (end - *value) * direction >= 0 && !rerun->out_of_budget;
         gap++, *value += direction) {
        td_rerun_result result = try_value(rerun, scan, *value);
        if (result != TD_UNTRIED) {
            return result;
        }
    }
    return TD_UNTRIED;
}

/* Steps away from the failing value for as long as the case fails, and returns the last such
 * value. */
static int64_t walk(td_rerun *rerun, value_scan *scan, int64_t end, int direction,
                    int64_t max_steps) {
    int64_t failed = scan->failing[0];
    for (int64_t value = failed + direction;
         max_steps-- > 0 && try_towards(rerun, scan, &value, end, direction) == TD_FAILS;
         value += direction) {
        failed = value;
    }
    return failed;
}

/* Bisects between `low` and the failing value `failed`, to find where the case starts to pass. */
static void bisect(td_rerun *rerun, value_scan *scan, int64_t low, int64_t failed) {
    while (low < failed) {
        int64_t middle = low + (failed - low) / 2;
        int64_t value = middle;
        td_rerun_result result = try_towards(rerun, scan, &value, low, -1);
        failed = result == TD_FAILS ? value : failed;
        low = result == TD_FAILS ? low : middle + 1;
    }
}

/* Adjacent real numbers behave alike, so only the ends of the range are tried. */
static void scan_real(td_rerun *rerun, const td_quantity *param, value_scan *scan) {
    if (param->min < scan->failing[0]) {
        try_value(rerun, scan, param->min);
    }
    if (param->max > scan->failing[0]) {
        try_value(rerun, scan, param->max);
    }
}

/* Tries at most `max_steps` values below the failing one, and as many above it. If none below
 * passes, it bisects down to the minimum. */
static void scan_field(td_rerun *rerun, td_shape_field field, int64_t max_steps, value_scan *scan) {
    const td_shape *shape = &rerun->failure->c.shape;
    const td_quantity *quantity = &shape->op->quantities[field.quantity];
    /* That an empty tensor passes says nothing. */
    int64_t least =
        quantity->role == TD_ROLE_EXTENT ? td_plainest_value(quantity) : td_quantity_min(quantity);
    *scan = (value_scan){field, .failed = 1,
                         .failing = {td_shape_get(shape, field.quantity, field.axis)}};
    if (quantity->role == TD_ROLE_REAL) {
        scan_real(rerun, quantity, scan);
        return;
    }
    /* When runs are expensive, try the minimum first. If that fails too, a scan is not worth its
     * cost. */
    if (max_steps < MAX_SCAN_STEPS && scan->failing[0] > least + 1 &&
        try_value(rerun, scan, least) == TD_FAILS) {
        return;
    }
    scan->passes[BELOW] = false;
    int64_t lowest = walk(rerun, scan, least, -1, max_steps);
    if (!scan->passes[BELOW] && max_steps > 1) {
        bisect(rerun, scan, least, lowest);
    }
    /* A fault that needs only a second group or a pad seldom disappears at a larger value, so one
     * step upwards is enough for it. */
    bool periodic = scan->passes[BELOW] && scan->failing[0] > least + 1;
    walk(rerun, scan, td_quantity_max(quantity), 1, periodic ? max_steps : 1);
}

/* Appends the other parameters that had to change with the field `moved`, then the derived values
 * that changed, unless they merely repeat a number. */
static void append_side_effects(char *text, size_t size, td_shape_field moved,
                                const td_shape *shape, const td_shape *failing) {
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    const td_op *op = shape->op;
    bool regrouped = op->quantities[moved.quantity].role == TD_ROLE_GROUPS;
    int count = td_shape_fields(shape, regrouped ? op->param_count : op->quantity_count, fields);
    int listed = 0;
    int64_t value = td_shape_get(shape, moved.quantity, moved.axis);
    int64_t last_listed = value;
    for (int i = 0; i < count; i++) {
        int q = fields[i].quantity;
        bool derived = q >= op->param_count;
        int64_t now = td_shape_get(shape, q, fields[i].axis);
        if ((op->signature && op->quantities[q].role == TD_ROLE_PRODUCT) ||
            (q == moved.quantity && fields[i].axis == moved.axis) ||
            (fields[i].axis < td_shape_width(failing, q) &&
             now == td_shape_get(failing, q, fields[i].axis)) ||
            (derived &&
             (now == value || now == last_listed || now == 1 || listed >= MAX_SIDE_EFFECTS))) {
            continue;
        }
        char name[64];
        td_shape_field_name(shape, fields[i], name, sizeof name);
        td_append(text, size, "%s%s=%" PRId64, listed++ ? " " : " (", name, now);
        last_listed = now;
    }
    td_append(text, size, "%s", listed ? ")" : "");
}

/* Appends the values that passed and what changed with them: "in_channels=10 (k=30) and 32
 * (k=96)". */
static void append_passing(char *text, size_t size, const value_scan *scan,
                           const td_shape *failing) {
    char name[64];
    td_shape_field_name(failing, scan->field, name, sizeof name);
    td_append(text, size, "%s=", name);
    for (int side = BELOW; side <= ABOVE; side++) {
        if (scan->passes[side]) {
            const td_shape *shape = &scan->passing[side];
            td_append(text, size, "%s", side == ABOVE && scan->passes[BELOW] ? " and " : "");
            td_append_value(text, size, &shape->op->quantities[scan->field.quantity],
                            td_shape_get(shape, scan->field.quantity, scan->field.axis));
            append_side_effects(text, size, scan->field, shape, failing);
        }
    }
}

static int ascending(const void *a, const void *b) {
    int64_t difference = *(const int64_t *)a - *(const int64_t *)b;
    return (difference > 0) - (difference < 0);
}

/* Appends the values that failed: "11 to 31", "8 to 24 in steps of 8" or "5 values from 3 to
 * 400". */
static void append_failing(char *text, size_t size, value_scan *scan) {
    int64_t *values = scan->failing;
    int count = scan->failed;
    qsort(values, (size_t)count, sizeof *values, ascending);
    int64_t step = count > 1 ? values[1] - values[0] : 1;
    for (int i = 2; i < count; i++) {
        step = values[i] - values[i - 1] == step ? step : 0;
    }
    if (step == 0) {
        td_append(text, size, "%d values from ", count);
    }
    td_append(text, size, "%" PRId64, values[0]);
    if (count > 1) {
        td_append(text, size, " %s %" PRId64, count > 2 ? "to" : "and", values[count - 1]);
    }
    if (count > 2 && step > 1) {
        td_append(text, size, " in steps of %" PRId64, step);
    }
}

enum { LINE_WIDTH = 88, MAX_RANGE_LINES = 3, PHRASE_SIZE = 256 };
enum { TRIES_PER_STEP = 16, OTHER_SEEDS = 8 };

/* The results so far of varying a failing case. */
typedef struct {
    td_rerun *rerun;
    const td_case *failing;
    td_diagnosis *diagnosis;
    int ranges;                              /* lines so far that tell where a parameter fails */
    char passing_changes[TD_DIAGNOSIS_SIZE]; /* the other changes that make it pass, several to a
                                                line */
} sensitivity;

static void add_passing_change(sensitivity *self, const char *preposition, const char *what) {
    const char *newline = strrchr(self->passing_changes, '\n');
    size_t used = strlen(newline ? newline + 1 : self->passing_changes);
    bool fits = used + strlen(preposition) + strlen(what) + strlen(", or  ") <= LINE_WIDTH;
    td_append(self->passing_changes, sizeof self->passing_changes, "%s %s %s",
              used == 0 ? "passes"
              : fits    ? ", or"
                        : "\npasses",
              preposition, what);
}

static void add_unaffected(sensitivity *self, const char *name) {
    char *text = self->diagnosis->unaffected;
    td_append(text, TD_DIAGNOSIS_SIZE, "%s%s", text[0] ? ", " : "with another ", name);
}

static td_case *copy_failing_case(const sensitivity *self, td_case *c) {
    td_case_copy_bare(c, self->failing);
    return c;
}

/* Tries every other type, or every other layout; `words` says which. */
static void try_alternatives(sensitivity *self, const td_vocabulary *words, int own) {
    char passing[PHRASE_SIZE] = "";
    bool tried = false;
    for (int word = 0; word < words->count; word++) {
        td_case c;
        copy_failing_case(self, &c);
        c.dtype = words == &td_dtypes ? (td_dtype)word : c.dtype;
        c.layout = words == &td_layouts ? (td_layout)word : c.layout;
        td_rerun_result result = word == own ? TD_UNTRIED : td_rerun_variation(self->rerun, &c);
        tried |= result != TD_UNTRIED;
        if (result == TD_PASSES) {
            td_append(passing, sizeof passing, "%s%s", passing[0] ? "/" : "", words->names[word]);
        }
    }
    if (passing[0]) {
        add_passing_change(self, words == &td_dtypes ? "in" : "in layout", passing);
    } else if (tried) {
        add_unaffected(self, words->what);
    }
}

static void record_result(sensitivity *self, td_rerun_result result, const char *name,
                          const char *preposition, const char *what) {
    if (result == TD_PASSES) {
        add_passing_change(self, preposition, what);
    } else if (result == TD_FAILS) {
        add_unaffected(self, name);
    }
}

static void try_data(sensitivity *self) {
    td_case c;
    copy_failing_case(self, &c);
    int results[TD_FAILS + 1] = {0};
    for (uint64_t i = 1; i <= OTHER_SEEDS; i++) {
        c.seed = self->failing->seed ^ i;
        results[td_rerun_exact(self->rerun, &c)]++;
    }
    char draws[PHRASE_SIZE];
    snprintf(draws, sizeof draws, "%d of %d other seeds", results[TD_PASSES],
             results[TD_PASSES] + results[TD_FAILS]);
    record_result(self,
                  results[TD_PASSES]  ? TD_PASSES
                  : results[TD_FAILS] ? TD_FAILS
                                      : TD_UNTRIED,
                  "seed", "with", draws);
}

static void try_features(sensitivity *self) {
    const td_case *failing = self->failing;
    td_case c;
    for (int i = 0; i < failing->tuning.count; i++) {
        const char *name = failing->tuning.at[i].name;
        char hint[PHRASE_SIZE];
        snprintf(hint, sizeof hint, "%s=%s", name, failing->tuning.at[i].value);
        td_tuning_set(&copy_failing_case(self, &c)->tuning, name, NULL);
        record_result(self, td_rerun_variation(self->rerun, &c), name, "without", hint);
    }
    if (failing->fill != TD_FILL_EXACT) {
        copy_failing_case(self, &c)->fill = TD_FILL_EXACT;
        record_result(self, td_rerun_variation(self->rerun, &c), "fill", "with", "fill=exact");
    }
    if (failing->guard == TD_GUARD_SHIFTED) {
        copy_failing_case(self, &c)->guard = TD_GUARD_BOTH;
        record_result(self, td_rerun_variation(self->rerun, &c), "guard", "without",
                      "guard=shifted");
    }
    try_alternatives(self, &td_dtypes, (int)failing->dtype);
    try_alternatives(self, &td_layouts, (int)failing->layout);
}

static void report_scan(sensitivity *self, value_scan *scan) {
    const td_shape *shape = &self->failing->shape;
    const td_quantity *quantity = &shape->op->quantities[scan->field.quantity];
    int64_t own = scan->failing[0];
    char passing[PHRASE_SIZE] = "";
    append_passing(passing, sizeof passing, scan, shape);
    if (quantity->role == TD_ROLE_FLAG) {
        add_passing_change(self, own ? "without" : "with", quantity->name);
    } else if (quantity->role != TD_ROLE_REAL && own > td_quantity_min(quantity) + 1 &&
               self->ranges++ < MAX_RANGE_LINES) {
        char *text = self->diagnosis->matters;
        td_append(text, TD_DIAGNOSIS_SIZE, "%spasses at %s; fails at ", text[0] ? "\n" : "",
                  passing);
        append_failing(text, TD_DIAGNOSIS_SIZE, scan);
    } else {
        add_passing_change(self, "at", passing);
    }
}

/* Scans a quantity on each axis. It is reported as making no difference only if that holds on every
 * axis; a flag that is off is left out. */
static void try_quantity(sensitivity *self, int index, int64_t max_steps) {
    const td_shape *shape = &self->failing->shape;
    const td_quantity *quantity = &shape->op->quantities[index];
    bool unaffected = quantity->role != TD_ROLE_FLAG || shape->value[index][0];
    for (int axis = 0; axis < td_shape_width(shape, index); axis++) {
        value_scan scan;
        scan_field(self->rerun, (td_shape_field){index, axis}, max_steps, &scan);
        bool passes = scan.passes[0] || scan.passes[1];
        unaffected &= !passes && scan.failed > 1;
        if (passes) {
            report_scan(self, &scan);
        }
    }
    if (unaffected) {
        add_unaffected(self, quantity->name);
    }
}

static bool is_in_use(const td_shape *shape, int quantity) {
    int64_t plainest = td_plainest_value(&shape->op->quantities[quantity]);
    for (int axis = 0; axis < td_shape_width(shape, quantity); axis++) {
        if (td_shape_get(shape, quantity, axis) != plainest) {
            return true;
        }
    }
    return false;
}

/* How many steps a scan may take, so that the remaining budget is enough for every parameter. */
static int64_t affordable_steps(const td_rerun *rerun) {
    const td_runner *runner = rerun->runner;
    int64_t each = td_runner_effort_of(runner, &rerun->failure->c, rerun->failure->verdict.kind);
    int64_t tries = (rerun->effort_limit - runner->effort) / each;
    return td_max(1, td_min(MAX_SCAN_STEPS, tries / TRIES_PER_STEP));
}

static void try_quantities(sensitivity *self, bool used, int64_t max_steps) {
    const td_op *op = self->failing->shape.op;
    for (int q = 0; q < op->quantity_count; q++) {
        if ((q < op->param_count || op->quantities[q].role == TD_ROLE_AXES) &&
            is_in_use(&self->failing->shape, q) == used) {
            try_quantity(self, q, max_steps);
        }
    }
}

void td_diagnose_neighbours(td_rerun *rerun, td_diagnosis *diagnosis) {
    sensitivity self = {.rerun = rerun, .failing = &rerun->failure->c, .diagnosis = diagnosis};
    /* Parameters in use come first, since the budget may run out. */
    try_quantities(&self, true, affordable_steps(rerun));
    try_features(&self);
    if (rerun->failure->needs_data || td_case_has_inputs(self.failing)) {
        try_data(&self);
    }
    try_quantities(&self, false, 1);
    if (self.passing_changes[0]) {
        td_append(diagnosis->matters, sizeof diagnosis->matters, "%s%s",
                  diagnosis->matters[0] ? "\n" : "", self.passing_changes);
    }
    if (rerun->out_of_budget && diagnosis->unaffected[0]) {
        td_append(diagnosis->unaffected, sizeof diagnosis->unaffected, "; not all were tried");
    }
}
