/* A fill is a recipe for each input of a case. Stored cases depend on every number in this folder:
 * it is frozen, and a better fill gets a new name. To give the same bits on every machine it uses
 * only integers and correctly rounded operations. */
#ifndef TD_CORE_FILL_FILL_H
#define TD_CORE_FILL_FILL_H

#include "core/case.h"
#include "core/dtype.h"

enum { TD_MAX_RARE = 12, TD_FILL_BATCH = 256 };

typedef enum {
    TD_DRAW_INTEGER,  /* 1 to range, either sign */
    TD_DRAW_ODD,      /* the first `range` odd numbers, either sign */
    TD_DRAW_UNIFORM,  /* the integers from 0 to range - 1 */
    TD_DRAW_BELL,     /* mean 0, variance 1, below 3 in size */
    TD_DRAW_FRACTION, /* from 1/2 to 1 */
    TD_DRAW_POSITION, /* coordinates, mostly inside the image */
    TD_DRAW_BORDER    /* coordinates, half of them on a border or far outside */
} td_draw;

/* An element is shift + scale * draw, or now and then a rare value; then it is rounded. */
typedef struct {
    td_draw draw;
    int64_t range; /* at most 2^32 */
    double scale, shift;
    double spacing; /* of positions, in pixels; 0 for any */

    int64_t rare_one_in; /* 0 for never */
    bool rare_signed, rare_at_least_once;
    int rare_count;
    double rare[TD_MAX_RARE];

    /* For the factor tensor alone, sum by sum; 0 for neither. */
    int64_t keep; /* all but so many elements become zero */
    double boost; /* one element grows by this power of two */
} td_recipe;

/* What the fills know of a case. */
typedef struct {
    const td_shape *shape;
    const td_operands *operands;
    td_dtype dtype;
    const td_format *format;
    uint64_t seed;
    int64_t terms;
    int roles[TD_TENSOR_OUTPUT + 1]; /* how many tensors have each */
    int factor; /* the tensor with one row of `terms` elements for each sum, or -1 */
} td_fill_case;

/* Each sets the recipe of every role of input. */
typedef td_recipe td_recipes[TD_TENSOR_OUTPUT];
void td_plan_exact(const td_fill_case *f, td_recipes recipes);
void td_plan_normal(const td_fill_case *f, td_recipes recipes);
void td_plan_positive(const td_fill_case *f, td_recipes recipes);
void td_plan_extreme(const td_fill_case *f, td_recipes recipes);
void td_plan_nonfinite(const td_fill_case *f, td_recipes recipes);

/* Makes one tensor. */
void td_follow_recipe(const td_fill_case *f, int tensor, const td_recipe *recipe, double *values);

/* Up to a batch of coordinates, not yet rounded, from `index` on; that moves past them. */
void td_draw_coordinates(const td_fill_case *f, const td_recipe *recipe, const td_operand *operand,
                         int64_t *index, const uint64_t *hashes, double *values, int64_t count);

/* The largest power of two, up to 1, that divides every position drawn with this spacing. */
double td_position_grid(const td_fill_case *f, double spacing);

/* Helpers for plans. A choice is below `count`, and depends on the seed and the topic alone. */
uint64_t td_fill_key(const td_fill_case *f, const char *name);
int td_fill_choice(const td_fill_case *f, const char *topic, int count);
td_recipe td_recipe_of(td_draw draw, int64_t range, double scale);
void td_recipe_add_rare(td_recipe *recipe, int64_t one_in, const double *values, int count);

/* The recipe that scales every sum: the factor's, or else the data's. */
td_recipe *td_factor_recipe(const td_fill_case *f, td_recipes recipes);

/* The least power of two that is at least 1 and at least `value`. */
double td_power_above(double value);

/* Steps a logical index in row-major order. */
static inline void td_next_index(const td_operand *operand, int64_t *index) {
    for (int axis = operand->rank - 1; axis >= 0 && ++index[axis] == operand->dims[axis]; axis--) {
        index[axis] = 0;
    }
}

#endif
