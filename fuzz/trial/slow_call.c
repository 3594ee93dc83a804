#include "fuzz/trial/slow_call.h"

#include <math.h>
#include <stdlib.h>

#include "fuzz/generate/edit.h"
#include "fuzz/generate/views.h"

/* Each step halves the case. The next larger one may take STEP_GROWTH times as long. */
enum { MAX_STEPS = 64, STEP_GROWTH = 16 };

/* Less than this, over a call's fixed time, may be noise. */
static const double measurable_seconds = 0.25;

/* The most that a time which follows multiply-adds, elements or both can grow between shapes. */
static double growth(const td_shape *from, const td_shape *to, td_dtype dtype) {
    td_operands small, large;
    td_shape_operands(from, dtype, &small);
    td_shape_operands(to, dtype, &large);
    return fmax(((double)large.work + 1) / ((double)small.work + 1),
                ((double)large.elements + 1) / ((double)small.elements + 1));
}

static bool make_case(const td_runner *runner, const td_case *whole, const td_shape *shape,
                      td_case *part) {
    td_error invalid;
    td_case_copy_bare(part, whole);
    part->shape = *shape;
    part->guard = TD_GUARD_END;
    td_rebuild_views(part, whole);
    return td_profile_match(&runner->profile, part) &&
           td_case_check(part, runner->options.limits, &invalid);
}

/* Halves the one parameter that comes nearest to halving the case. False if none shrinks it. */
static bool halve(const td_runner *runner, const td_case *whole, const td_shape *shape,
                  td_shape *half) {
    const td_profile_line *line = td_profile_match(&runner->profile, whole);
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = td_shape_fields(shape, shape->op->param_count, fields);
    double best = INFINITY;
    *half = *shape;
    for (int i = 0; i < count; i++) {
        td_role role = shape->op->quantities[fields[i].quantity].role;
        int64_t value = td_shape_get(shape, fields[i].quantity, fields[i].axis);
        if (value < 2 || role == TD_ROLE_REAL || role == TD_ROLE_AXES) {
            continue;
        }
        td_shape tried = *shape;
        td_case part;
        td_shape_set(&tried, fields[i].quantity, fields[i].axis, value / 2);
        if (!td_repair(line, &tried, whole->dtype) || growth(shape, &tried, whole->dtype) > 1 ||
            !make_case(runner, whole, &tried, &part)) {
            continue;
        }
        double doublings = log2(growth(&tried, shape, whole->dtype));
        if (doublings > 0 && fabs(doublings - 1) < best) {
            best = fabs(doublings - 1);
            *half = tried;
        }
    }
    return best < INFINITY;
}

/* Runs the parts from the smallest up. A part whose time would settle the question is run twice,
 * since the machine may have stalled. So is the smallest, which starts a worker. */
static bool time_parts(td_runner *runner, const td_case *whole, const td_shape *shapes, int count,
                       double waited, double *estimate, td_error *error) {
    double fixed = INFINITY, last = 0;
    for (int i = count - 1; i >= 0; i--) {
        td_case part;
        make_case(runner, whole, &shapes[i], &part);
        double best = INFINITY, needed = 0;
        for (int run = 0; run < 2 && (run == 0 || needed > 0 || i == count - 1); run++) {
            double seconds = 0;
            if (!td_runner_time_call(runner, &part, 2 * measurable_seconds + STEP_GROWTH * last,
                                     &seconds, error)) {
                return false;
            }
            if (isinf(seconds)) {
                return true;
            }
            best = fmin(best, seconds);
            fixed = fmin(fixed, seconds);
            needed = fixed + (best - fixed) * growth(&part.shape, &whole->shape, whole->dtype);
            bool is_telling = best - fixed > measurable_seconds || TD_SLOW_FACTOR * best > waited;
            needed = is_telling && TD_SLOW_FACTOR * needed > waited ? needed : 0;
        }
        if (needed > 0) {
            *estimate = needed;
            return true;
        }
        last = best;
    }
    return true;
}

bool td_estimate_slow_call(td_runner *runner, const td_case *c, double waited, double *seconds,
                           td_error *error) {
    td_shape *shapes = malloc(MAX_STEPS * sizeof *shapes);
    if (!shapes) {
        return td_fail_system(error, "cannot time a slow case");
    }
    int count = 0;
    while (count < MAX_STEPS &&
           halve(runner, c, count ? &shapes[count - 1] : &c->shape, &shapes[count])) {
        count++;
    }
    *seconds = 0;
    bool ok = time_parts(runner, c, shapes, count, waited, seconds, error);
    free(shapes);
    return ok;
}
