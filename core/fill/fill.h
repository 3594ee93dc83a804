/* A fill generates a case's inputs from its seed. It first plans a distribution for each role of
 * tensor, and then draws each tensor from its distribution.
 *
 * A stored case holds only the fill's name and the seed, so no number or string in this folder may
 * ever change: a better fill gets a new name. Fills use only integers and correctly rounded
 * operations, to give the same bits on every machine. */
#ifndef TD_CORE_FILL_FILL_H
#define TD_CORE_FILL_FILL_H

#include "core/case.h"
#include "core/dtype.h"

enum { TD_MAX_RARE = 12, TD_FILL_BATCH = 256 };

typedef enum {
    TD_DRAW_INTEGER,  /* 1 to range, either sign */
    TD_DRAW_ODD,      /* the first `range` odd numbers, either sign */
    TD_DRAW_UNIFORM,  /* the integers from 0 to range - 1 */
    TD_DRAW_NORMAL,   /* mean 0, variance 1, below 3 in size */
    TD_DRAW_FRACTION, /* from 1/2 to 1 */
    TD_DRAW_POSITION, /* coordinates, mostly inside the image */
    TD_DRAW_BORDER    /* coordinates, half of them on a border or far outside */
} td_draw;

/* An element is shift + scale * a drawn number or, once in rare_one_in, one of the `rare` values.
 * It is then rounded to the tensor's type. */
typedef struct {
    td_draw draw;
    int64_t range; /* at most 2^32 */
    double scale, shift;
    double spacing; /* positions are multiples of this, in pixels; 0 for any position */

    int64_t rare_one_in; /* 0 for never */
    bool rare_signed, rare_at_least_once;
    int rare_count;
    double rare[TD_MAX_RARE];

    /* These apply to each row of the factor tensor (see td_fill_case). 0 turns them off. */
    int64_t keep; /* all but this many elements become zero */
    double boost; /* one element is multiplied by this power of two */
} td_distribution;

/* What the fills know of a case. */
typedef struct {
    const td_shape *shape;
    const td_operands *operands;
    td_dtype dtype;
    const td_format *format;
    uint64_t seed;
    int64_t terms;
    int role_counts[TD_TENSOR_OUTPUT + 1]; /* the number of tensors with each role */
    /* The factor tensor: the weights or the gains, if they have one row of `terms` elements for
     * each sum. Otherwise -1. */
    int factor;
} td_fill_case;

/* Each plan sets the distribution of every role of input. */
typedef td_distribution td_distributions[TD_TENSOR_OUTPUT];
void td_plan_exact(const td_fill_case *f, td_distributions by_role);
void td_plan_normal(const td_fill_case *f, td_distributions by_role);
void td_plan_positive(const td_fill_case *f, td_distributions by_role);
void td_plan_extreme(const td_fill_case *f, td_distributions by_role);
void td_plan_nonfinite(const td_fill_case *f, td_distributions by_role);

/* Draws all the values of one tensor. */
void td_draw_tensor(const td_fill_case *f, int tensor, const td_distribution *distribution,
                    double *values);

/* The largest power of two, up to 1, that divides every position drawn with this spacing. */
double td_position_grid(const td_fill_case *f, double spacing);

/* A hash of the seed and a name. */
uint64_t td_fill_key(const td_fill_case *f, const char *name);

/* A choice from 0 to count - 1, which depends only on the seed and the string `topic`. */
int td_fill_choice(const td_fill_case *f, const char *topic, int count);

td_distribution td_distribution_of(td_draw draw, int64_t range, double scale);
void td_add_rare_values(td_distribution *distribution, int64_t one_in, const double *values,
                        int count);

/* The distribution that scales every sum: the factor tensor's, or else the data's. */
td_distribution *td_factor_distribution(const td_fill_case *f, td_distributions by_role);

/* The least power of two that is at least 1 and at least `value`. */
double td_ceil_power_of_two(double value);

/* Steps a logical index in row-major order. */
static inline void td_next_index(const td_operand *operand, int64_t *index) {
    for (int axis = operand->rank - 1; axis >= 0 && ++index[axis] == operand->dims[axis]; axis--) {
        index[axis] = 0;
    }
}

#endif
