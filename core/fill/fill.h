/* A fill generates a case's inputs from its seed. It first plans a distribution for each role of
 * tensor, and then draws each tensor from its distribution. The tensors of an operator with a
 * signature have no roles, so each is drawn by its type and declared range.
 *
 * A stored case holds only the fill's name and the seed, so no number or string in this folder may
 * ever change: a better fill gets a new name. Fills use only integers and correctly rounded
 * operations, to give the same bits on every machine. */
#ifndef TD_CORE_FILL_FILL_H
#define TD_CORE_FILL_FILL_H

#include "core/case.h"
#include "core/dtype.h"
#include "core/signature/signature.h"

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
    td_fill fill;
    uint64_t seed;
    int64_t terms;
    int role_counts[TD_TENSOR_OUTPUT + 1]; /* the number of tensors with each role */
    /* The factor tensor: the weights or the gains, if they have one row of `terms` elements for
     * each sum. Otherwise -1. */
    int factor;
    int threads;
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

/* Replaces each value by what `edit` makes of it and of a hash of its index. */
typedef double td_element_edit(double value, uint64_t hash, const void *context);
void td_edit_elements(const td_fill_case *f, int tensor, td_element_edit *edit, const void *context,
                      double *values);

/* Each of these draws one input that is not empty, without regard to roles. */
void td_draw_floats(const td_fill_case *f, int tensor, double *values);
void td_draw_integers(const td_fill_case *f, int tensor, double *values);
void td_draw_offsets(const td_fill_case *f, int tensor, double *values);
void td_draw_distinct(const td_fill_case *f, int tensor, double *values);

/* What the signature says of a tensor. Without a signature, it says nothing. */
const td_signature_tensor *td_declaration_of(const td_fill_case *f, int tensor);

/* Whether some input is a float without a declared range, and so may hold NaN. */
bool td_has_free_floats(const td_fill_case *f);

/* The elements of a tensor whose indices differ only along one axis (see lines.c). */
typedef struct {
    double *first;
    int64_t length, step;
    uint64_t hash;   /* of the seed, the tensor's name and the other indices */
    uint64_t shared; /* of the seed and the length */
} td_line;

typedef void td_line_edit(const td_line *line, const void *context);
void td_edit_lines(const td_fill_case *f, int tensor, td_line_edit *edit, const void *context,
                   double *values);

static inline bool td_fill_has_lines(td_fill fill) {
    return fill >= TD_FILL_SPARSE;
}

/* Turns normal values into those of such a fill, not yet rounded. `context` is the td_fill. */
void td_edit_normal_line(const td_line *line, const void *context);

/* The places in a line where kernels go wrong: its last index with chance 1/2, and its first index
 * and two tile boundaries with chance 1/4 each. One that is not chosen is -1. */
typedef struct {
    int64_t at[4];
} td_edges;

td_edges td_edges_of(const td_line *line);

static inline bool td_is_edge(const td_edges *edges, int64_t index) {
    return index == edges->at[0] || index == edges->at[1] || index == edges->at[2] ||
           index == edges->at[3];
}

/* Rises from 0 to 1 along a line, in uneven steps. */
double td_ramp_at(const td_line *line, int64_t index);

/* A uniform integer in [0, range), from the high half of a hash. */
static inline int64_t td_fill_below(uint64_t hash, int64_t range) {
    return (int64_t)((hash >> 32) * (uint64_t)range >> 32);
}

/* Subnormals of either sign, and the least normal numbers. */
td_distribution td_subnormals(const td_format *format);

/* How much larger than the others one term of each sum is, in the positive fill. */
double td_dominant_term_ratio(const td_fill_case *f);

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
