/* Finds which parameters matter to a failure. It changes one thing at a time, and reports the
 * changes under which the case passes and those that make no difference. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/triage/diagnose/rerun.h"
#include "fuzz/triage/huge_strides.h"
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

enum { LINE_WIDTH = 88, MAX_LINES = 3, PHRASE_SIZE = 256, MAX_CHANGES = 48 };
enum { TRIES_PER_STEP = 16, OTHER_SEEDS = 8 };

/* That a parameter makes no difference is said only if SEVERAL other values fail. MORE_VALUES are
 * tried. */
enum { SEVERAL = 2, MORE_VALUES = 3 };

/* The most estimated nanoseconds that are added to the budget, to reach every boundary. */
#define BOUNDARY_EFFORT INT64_C(4000000000)

/* How much a change that makes the case pass says about the fault, most first. */
typedef enum {
    RARE_DATA, /* most other seeds pass, so a boundary may be only where some value lies */
    BOUNDARY,  /* of a parameter or a stride, with the values that fail */
    LOWERING,  /* of a small parameter, or a flag */
    REMOVAL,   /* of something else that the case uses */
    ADDITION   /* of something that it does not use, or a far value of a real parameter */
} change_rank;

typedef struct {
    change_rank rank;
    double sharpness; /* of a boundary: the failing value over its distance from a passing one */
    char text[PHRASE_SIZE];  /* "at in_channels=32 and 64", "without bias" */
    char fails[PHRASE_SIZE]; /* of a boundary: "33 to 63" */
} passing_change;

/* The results so far of varying a failing case. */
typedef struct {
    td_rerun *rerun;
    const td_case *failing;
    td_diagnosis *diagnosis;
    int change_count;
    passing_change changes[MAX_CHANGES]; /* in the order of the report */
    int field_count;
    value_scan scans[TD_MAX_SHAPE_FIELDS]; /* `failed` is 0 for a field that was not scanned */
} sensitivity;

static bool says_more(const passing_change *a, const passing_change *b) {
    return a->rank != b->rank ? a->rank < b->rank : a->sharpness > b->sharpness;
}

static void insert_change(sensitivity *self, const passing_change *change) {
    int at = self->change_count < MAX_CHANGES ? self->change_count++ : MAX_CHANGES - 1;
    for (; at > 0 && says_more(change, &self->changes[at - 1]); at--) {
        self->changes[at] = self->changes[at - 1];
    }
    self->changes[at] = *change;
}

TD_PRINTF(3) static void add_change(sensitivity *self, change_rank rank, const char *format, ...) {
    passing_change change = {.rank = rank};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(change.text, sizeof change.text, format, arguments);
    va_end(arguments);
    insert_change(self, &change);
}

/* Each of the first changes that is a boundary or rare data gets a line. The rest share what is
 * left of MAX_LINES, or one more line, and any that do not fit are counted. */
static void write_matters(const sensitivity *self, char *text, size_t size) {
    int i = 0;
    for (; i < self->change_count && i < MAX_LINES && self->changes[i].rank <= BOUNDARY; i++) {
        const passing_change *change = &self->changes[i];
        td_append(text, size, "%spasses %s%s%s", i ? "\n" : "", change->text,
                  change->fails[0] ? "; fails at " : "", change->fails);
    }
    for (int64_t lines = td_max(1, MAX_LINES - i); lines > 0 && i < self->change_count; lines--) {
        td_append(text, size, "%s", text[0] ? "\n" : "");
        const char *line = text + strlen(text);
        td_append(text, size, "passes %s", self->changes[i++].text);
        while (i < self->change_count &&
               strlen(line) + strlen(", or ") + strlen(self->changes[i].text) <= LINE_WIDTH) {
            td_append(text, size, ", or %s", self->changes[i++].text);
        }
    }
    if (i < self->change_count) {
        td_append(text, size, ", or in %d more way%s", self->change_count - i,
                  self->change_count - i > 1 ? "s" : "");
    }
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
    int failed = 0;
    for (int word = 0; word < words->count; word++) {
        td_case c;
        copy_failing_case(self, &c);
        c.dtype = words == &td_dtypes ? (td_dtype)word : c.dtype;
        c.layout = words == &td_layouts ? (td_layout)word : c.layout;
        td_rerun_result result = word == own ? TD_UNTRIED : td_rerun_variation(self->rerun, &c);
        failed += result == TD_FAILS;
        if (result == TD_PASSES) {
            td_append(passing, sizeof passing, "%s%s", passing[0] ? "/" : "", words->names[word]);
        }
    }
    if (passing[0]) {
        add_change(self, own ? REMOVAL : ADDITION, "in %s%s", words == &td_dtypes ? "" : "layout ",
                   passing);
    } else if (failed >= SEVERAL) {
        add_unaffected(self, words->what);
    }
}

static void try_seeds(sensitivity *self) {
    td_case c;
    copy_failing_case(self, &c);
    int results[TD_FAILS + 1] = {0};
    for (uint64_t i = 1; i <= OTHER_SEEDS; i++) {
        c.seed = self->failing->seed ^ i;
        results[td_rerun_exact(self->rerun, &c)]++;
    }
    if (results[TD_PASSES] > 0) {
        bool is_rare = results[TD_FAILS] == 0 && results[TD_PASSES] >= SEVERAL;
        add_change(self, is_rare ? RARE_DATA : REMOVAL, "with %d of %d other seeds",
                   results[TD_PASSES], results[TD_PASSES] + results[TD_FAILS]);
    } else if (results[TD_FAILS] >= SEVERAL) {
        add_unaffected(self, "seed");
    }
}

static bool passes_with_view(sensitivity *self, td_case *c) {
    td_error invalid;
    return td_case_check(c, self->rerun->runner->space.limits, &invalid) &&
           td_rerun_with_seeds(self->rerun, c) == TD_PASSES;
}

/* Makes each strided input contiguous in turn. A huge stride is first lowered by one. */
static void try_views(sensitivity *self) {
    const td_case *failing = self->failing;
    td_operands operands;
    td_shape_operands(&failing->shape, failing->dtype, &operands);
    for (int t = 0; t < operands.count; t++) {
        td_case c;
        int axis = td_huge_stride_axis(&failing->views[t], &operands.at[t]);
        if (axis >= 0) {
            int64_t stride = failing->views[t].strides[axis];
            td_set_huge_stride(&copy_failing_case(self, &c)->views[t], &operands.at[t], axis,
                               stride - 1);
            if (passes_with_view(self, &c)) {
                passing_change change = {BOUNDARY, .sharpness = (double)stride};
                snprintf(change.text, sizeof change.text, "with a stride of %" PRId64 " in %s",
                         stride - 1, operands.at[t].name);
                snprintf(change.fails, sizeof change.fails, "%" PRId64, stride);
                insert_change(self, &change);
                continue;
            }
        }
        copy_failing_case(self, &c)->views[t] = (td_view){0};
        if (failing->views[t].set && passes_with_view(self, &c)) {
            add_change(self, REMOVAL, "with %s contiguous", operands.at[t].name);
        }
    }
}

static void try_features(sensitivity *self) {
    const td_case *failing = self->failing;
    td_case c;
    try_views(self);
    for (int i = 0; i < failing->tuning.count; i++) {
        const char *name = failing->tuning.at[i].name;
        td_tuning_set(&copy_failing_case(self, &c)->tuning, name, NULL);
        if (td_rerun_variation(self->rerun, &c) == TD_PASSES) {
            add_change(self, REMOVAL, "without %s=%s", name, failing->tuning.at[i].value);
        }
    }
    copy_failing_case(self, &c)->fill = TD_FILL_EXACT;
    if (failing->fill != TD_FILL_EXACT && td_rerun_variation(self->rerun, &c) == TD_PASSES) {
        add_change(self, REMOVAL, "with fill=exact");
    }
    copy_failing_case(self, &c)->guard = TD_GUARD_BOTH;
    if (failing->guard == TD_GUARD_SHIFTED && td_rerun_variation(self->rerun, &c) == TD_PASSES) {
        add_change(self, REMOVAL, "without guard=shifted");
    }
    try_alternatives(self, &td_dtypes, (int)failing->dtype);
    try_alternatives(self, &td_layouts, (int)failing->layout);
}

static bool has_passed(const value_scan *scan) {
    return scan->passes[BELOW] || scan->passes[ABOVE];
}

static void report_scan(sensitivity *self, value_scan *scan) {
    const td_shape *shape = &self->failing->shape;
    const td_quantity *quantity = &shape->op->quantities[scan->field.quantity];
    int64_t own = scan->failing[0];
    bool is_used = own != td_plainest_value(quantity);
    if (quantity->role == TD_ROLE_FLAG) {
        add_change(self, is_used ? LOWERING : ADDITION, "%s %s", own ? "without" : "with",
                   quantity->name);
        return;
    }
    bool is_integer = quantity->role != TD_ROLE_REAL;
    passing_change change = {is_used && is_integer ? LOWERING : ADDITION, .text = "at "};
    append_passing(change.text, sizeof change.text, scan, shape);
    if (is_integer && own > td_quantity_min(quantity) + 1) {
        change.rank = BOUNDARY;
        for (int side = BELOW; side <= ABOVE; side++) {
            if (scan->passes[side]) {
                int64_t passing =
                    td_shape_get(&scan->passing[side], scan->field.quantity, scan->field.axis);
                change.sharpness =
                    fmax(change.sharpness, (double)llabs(own) / (double)llabs(own - passing));
            }
        }
        append_failing(change.fails, sizeof change.fails, scan);
    }
    insert_change(self, &change);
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

static bool is_scanned(const td_op *op, int quantity) {
    return quantity < op->param_count || op->quantities[quantity].role == TD_ROLE_AXES;
}

/* Raises the budget of a costly case to a run on either side of each large parameter. */
static void reserve_boundary_runs(sensitivity *self) {
    const td_shape *shape = &self->failing->shape;
    int64_t runs = 1;
    for (int i = 0; i < self->field_count; i++) {
        td_shape_field field = self->scans[i].field;
        const td_quantity *quantity = &shape->op->quantities[field.quantity];
        if (is_scanned(shape->op, field.quantity) && quantity->role != TD_ROLE_REAL &&
            td_shape_get(shape, field.quantity, field.axis) > td_quantity_min(quantity) + 1) {
            runs += 2;
        }
    }
    td_rerun *rerun = self->rerun;
    int64_t effort = td_mul_sat(runs, td_cost(shape, self->failing->dtype));
    rerun->effort_limit =
        td_max(rerun->effort_limit, rerun->runner->effort + td_min(effort, BOUNDARY_EFFORT));
}

static void try_quantities(sensitivity *self, bool used, int64_t max_steps) {
    const td_shape *shape = &self->failing->shape;
    for (int i = 0; i < self->field_count; i++) {
        value_scan *scan = &self->scans[i];
        td_shape_field field = scan->field;
        if (is_scanned(shape->op, field.quantity) && is_in_use(shape, field.quantity) == used) {
            scan_field(self->rerun, field, max_steps, scan);
        }
    }
}

/* Tries more values of a field for which none has passed, since one says little. */
static void seek_support(td_rerun *rerun, value_scan *scan) {
    const td_quantity *quantity = &rerun->failure->c.shape.op->quantities[scan->field.quantity];
    int64_t value = scan->failing[0];
    for (int i = 1; i < scan->failed; i++) {
        value = td_max(value, scan->failing[i]);
    }
    td_rerun_result result = TD_FAILS;
    while (quantity->role != TD_ROLE_REAL && scan->failed > 1 && scan->failed <= MORE_VALUES &&
           !has_passed(scan) && result == TD_FAILS) {
        value++;
        result = try_towards(rerun, scan, &value, td_quantity_max(quantity), 1);
    }
}

/* A quantity makes no difference if several values fail on every axis, or if it is a flag that the
 * failure does not need. */
static void report_quantities(sensitivity *self) {
    const td_shape *shape = &self->failing->shape;
    bool unaffected = true;
    for (int i = 0; i < self->field_count; i++) {
        value_scan *scan = &self->scans[i];
        const td_quantity *quantity = &shape->op->quantities[scan->field.quantity];
        seek_support(self->rerun, scan);
        unaffected &= !has_passed(scan) &&
                      (quantity->role == TD_ROLE_FLAG ? scan->failing[0] && scan->failed > 1
                                                      : scan->failed > SEVERAL);
        if (has_passed(scan)) {
            report_scan(self, scan);
        }
        if (scan->field.axis == td_shape_width(shape, scan->field.quantity) - 1) {
            if (unaffected) {
                add_unaffected(self, quantity->name);
            }
            unaffected = true;
        }
    }
}

void td_diagnose_neighbours(td_rerun *rerun, td_diagnosis *diagnosis) {
    const td_case *failing = &rerun->failure->c;
    sensitivity *self = calloc(1, sizeof *self);
    if (!self) {
        rerun->harness_failed = !td_fail_system(rerun->error, "cannot diagnose a failure");
        return;
    }
    self->rerun = rerun;
    self->failing = failing;
    self->diagnosis = diagnosis;
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    self->field_count = td_shape_fields(&failing->shape, failing->shape.op->quantity_count, fields);
    for (int i = 0; i < self->field_count; i++) {
        self->scans[i].field = fields[i];
    }
    /* Parameters in use come first, since the budget may run out. */
    reserve_boundary_runs(self);
    try_quantities(self, true, affordable_steps(rerun));
    try_features(self);
    if (rerun->failure->needs_data || td_case_has_inputs(failing) ||
        failing->fill != TD_FILL_EXACT) {
        try_seeds(self);
    }
    try_quantities(self, false, 1);
    report_quantities(self);
    write_matters(self, diagnosis->matters, sizeof diagnosis->matters);
    if (rerun->out_of_budget && diagnosis->unaffected[0]) {
        td_append(diagnosis->unaffected, sizeof diagnosis->unaffected, "; not all were tried");
    }
    free(self);
}
