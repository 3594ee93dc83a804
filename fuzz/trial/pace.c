#include "fuzz/trial/pace.h"

#include <math.h>
#include <stdlib.h>

#include "core/integer.h"
#include "fuzz/generate/case_metrics.h"

enum { BITS = 40 };

typedef struct {
    double count, sum; /* of the times at this size */
    double longest;    /* of the times at any size up to one bit more in each count */
} cell;

typedef struct td_pace_table {
    cell at[BITS][BITS]; /* by work, then elements */
    int most_work, most_elements;
} table;

static int bits_of(int64_t count) {
    return count > 0 ? (int)td_min(ilogb((double)count) + 1, BITS - 1) : 0;
}

td_size td_size_of(const td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    return (td_size){td_op_index(c->shape.op), bits_of(operands.work), bits_of(operands.elements),
                     td_cost(&c->shape, c->dtype)};
}

void td_pace_free(td_pace *pace) {
    for (int op = 0; op < TD_MAX_OPS; op++) {
        free(pace->of_op[op]);
    }
    free(pace->of_all);
    *pace = (td_pace){0};
}

/* Without memory for the table nothing is learnt, which leaves the limits at their defaults. */
static void learn(table **place, td_size size, double seconds) {
    table *times = *place = *place ? *place : calloc(1, sizeof *times);
    if (!times) {
        return;
    }
    times->at[size.work][size.elements].count++;
    times->at[size.work][size.elements].sum += seconds;
    times->most_work = (int)td_max(times->most_work, size.work);
    times->most_elements = (int)td_max(times->most_elements, size.elements);
    /* `longest` never falls along a row or a column, so each loop ends at the first that holds. */
    int first = (int)td_max(size.elements - 1, 0);
    for (int w = (int)td_max(size.work - 1, 0); w < BITS && times->at[w][first].longest < seconds;
         w++) {
        for (int e = first; e < BITS && times->at[w][e].longest < seconds; e++) {
            times->at[w][e].longest = seconds;
        }
    }
}

void td_pace_learn(td_pace *pace, td_size size, double seconds) {
    learn(&pace->of_op[size.op], size, seconds);
    learn(&pace->of_all, size, seconds);
}

bool td_pace_knows_op(const td_pace *pace, td_size size) {
    return pace->of_op[size.op] != NULL;
}

static const table *table_for(const td_pace *pace, td_size size) {
    return pace->of_op[size.op] ? pace->of_op[size.op] : pace->of_all;
}

double td_pace_expected(const td_pace *pace, td_size size) {
    const table *times = table_for(pace, size);
    if (!times) {
        return 0;
    }
    const cell *own = &times->at[size.work][size.elements];
    if (own->count > 0) {
        return own->sum / own->count;
    }
    double least = INFINITY;
    for (int w = 0; w <= times->most_work; w++) {
        for (int e = 0; e <= times->most_elements; e++) {
            const cell *other = &times->at[w][e];
            if (other->count > 0) {
                int doublings = (int)td_max(td_max(size.work - w, size.elements - e), 0);
                least = fmin(least, ldexp(other->sum / other->count, doublings));
            }
        }
    }
    return least;
}

/* Far beyond the sizes seen, the expected time is mostly a call's fixed part multiplied up. That
 * would hide a hang for minutes, so it counts only up to a few times the longest seen. */
double td_pace_longest(const td_pace *pace, td_size size) {
    enum { MOST_GROWTH = 8 };
    const table *times = table_for(pace, size);
    if (!times) {
        return 0;
    }
    double seen = times->at[size.work][size.elements].longest;
    double expected = td_pace_expected(pace, size);
    return seen > 0 ? fmax(seen, fmin(expected, MOST_GROWTH * seen)) : expected;
}
