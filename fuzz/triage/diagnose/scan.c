#include "fuzz/triage/diagnose/scan.h"

#include <inttypes.h>
#include <stdlib.h>

enum { BELOW, ABOVE };
enum { WIDEST_GAP = 64, MOST_REMARKS = 3 }; /* a gap lies between two values of a profile */

static td_result try_value(td_probe *probe, td_scan *scan, int64_t value) {
    td_case c;
    td_case_copy_bare(&c, &probe->failure->c);
    if (scan->failed == TD_MOST_SCANNED || !td_probe_move(probe, &c, scan->slot, value, false)) {
        return TD_UNTRIED;
    }
    td_result result = td_probe_try(probe, &c);
    if (result == TD_FAILS) {
        scan->failing[scan->failed++] = value;
    } else if (result == TD_PASSES) {
        scan->passes[value > scan->failing[0]] = true;
        scan->passing[value > scan->failing[0]] = c.shape;
    }
    return result;
}

/* Tries the first value that can be tried from *value to `end`, and leaves it in *value. */
static td_result try_towards(td_probe *probe, td_scan *scan, int64_t *value, int64_t end,
                             int direction) {
    for (int gap = 0; gap < WIDEST_GAP && (end - *value) * direction >= 0 && !probe->cut_short;
         gap++, *value += direction) {
        td_result result = try_value(probe, scan, *value);
        if (result != TD_UNTRIED) {
            return result;
        }
    }
    return TD_UNTRIED;
}

/* Returns the last value that failed. */
static int64_t walk(td_probe *probe, td_scan *scan, int64_t end, int direction, int64_t reach) {
    int64_t failed = scan->failing[0];
    for (int64_t value = failed + direction;
         reach-- > 0 && try_towards(probe, scan, &value, end, direction) == TD_FAILS;
         value += direction) {
        failed = value;
    }
    return failed;
}

/* Halves the distance to `low`: the least value until one passes, then the one above that. */
static void bisect(td_probe *probe, td_scan *scan, int64_t low, int64_t failed) {
    while (low < failed) {
        int64_t middle = low + (failed - low) / 2;
        int64_t value = middle;
        td_result result = try_towards(probe, scan, &value, low, -1);
        failed = result == TD_FAILS ? value : failed;
        low = result == TD_FAILS ? low : middle + 1;
    }
}

void td_scan_slot(td_probe *probe, td_slot slot, int64_t reach, td_scan *scan) {
    const td_shape *shape = &probe->failure->c.shape;
    const td_quantity *quantity = &shape->op->quantities[slot.quantity];
    int64_t least = td_quantity_min(quantity);
    *scan =
        (td_scan){slot, .failed = 1, .failing = {td_shape_get(shape, slot.quantity, slot.axis)}};
    /* Where runs are dear, a number that fails at its least value too is not worth a walk. */
    if (reach < TD_LONGEST_SCAN && scan->failing[0] > least + 1 &&
        try_value(probe, scan, least) == TD_FAILS) {
        return;
    }
    scan->passes[BELOW] = false;
    int64_t lowest = walk(probe, scan, least, -1, reach);
    if (!scan->passes[BELOW] && reach > 1) {
        bisect(probe, scan, least, lowest);
    }
    /* A fault that needs only a second group or a pad seldom stops at some larger number. */
    bool periodic = scan->passes[BELOW] && scan->failing[0] > least + 1;
    walk(probe, scan, td_quantity_max(quantity), 1, periodic ? reach : 1);
}

/* The other parameters that had to move, then derived values that are not just the same number. */
static void append_remarks(char *text, size_t size, td_slot moved, const td_shape *shape,
                           const td_shape *failing) {
    td_slot slots[TD_MAX_SLOTS];
    const td_op *op = shape->op;
    bool regrouped = op->quantities[moved.quantity].role == TD_ROLE_GROUPS;
    int count = td_slots(shape, regrouped ? op->param_count : op->quantity_count, slots);
    int remarks = 0;
    int64_t value = td_shape_get(shape, moved.quantity, moved.axis);
    int64_t said = value;
    for (int i = 0; i < count; i++) {
        int q = slots[i].quantity;
        bool derived = q >= op->param_count;
        int64_t now = td_shape_get(shape, q, slots[i].axis);
        if ((q == moved.quantity && slots[i].axis == moved.axis) ||
            (slots[i].axis < td_shape_width(failing, q) &&
             now == td_shape_get(failing, q, slots[i].axis)) ||
            (derived && (now == value || now == said || now == 1 || remarks >= MOST_REMARKS))) {
            continue;
        }
        char name[64];
        td_slot_name(shape, slots[i], name, sizeof name);
        td_append(text, size, "%s%s=%" PRId64, remarks++ ? " " : " (", name, now);
        said = now;
    }
    td_append(text, size, "%s", remarks ? ")" : "");
}

void td_append_passing(char *text, size_t size, const td_scan *scan, const td_shape *failing) {
    char name[64];
    td_slot_name(failing, scan->slot, name, sizeof name);
    td_append(text, size, "%s=", name);
    for (int side = BELOW; side <= ABOVE; side++) {
        if (scan->passes[side]) {
            const td_shape *shape = &scan->passing[side];
            td_append(text, size, "%s%" PRId64, side == ABOVE && scan->passes[BELOW] ? " and " : "",
                      td_shape_get(shape, scan->slot.quantity, scan->slot.axis));
            append_remarks(text, size, scan->slot, shape, failing);
        }
    }
}

static int ascending(const void *a, const void *b) {
    int64_t difference = *(const int64_t *)a - *(const int64_t *)b;
    return (difference > 0) - (difference < 0);
}

void td_append_failing(char *text, size_t size, td_scan *scan) {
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
