/* What the descriptions of wrong values and of their positions share: the terms of the sum behind
 * each output element, and the naming of axes. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_SUM_TERMS_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_SUM_TERMS_H

#include "fuzz/triage/diagnose/pattern.h"
#include "oracle/state.h"

/* A bilinear sample that straddles a border mixes pixels with the zeros outside the image. */
enum { TD_TOP, TD_BOTTOM, TD_LEFT, TD_RIGHT, TD_BORDERS };
extern const char *const td_border_names[TD_BORDERS];

/* The sum behind one output element. Term k is unscaled[k] * gains[k], where a gain is a factor on
 * a sample, such as a modulation mask or an attention weight, or else 1. */
typedef struct {
    int64_t index, count, padding_count;
    const double *unscaled, *gains;
    const uint8_t *borders;     /* per term, a bit for each border that its sample straddles */
    const double *bias, *start; /* NULL if absent; `start` is the output's initial value */
} td_terms;

/* Runs the reference again, and calls `visit` with the sum behind each element of the output. An
 * operator with a signature has no such sums. */
bool td_walk_terms(const td_observed_output *observed,
                   void (*visit)(void *context, const td_terms *terms), void *context,
                   td_error *error);

/* Element i of a flat array lies at i / step % extent along this axis. */
typedef struct {
    const char *noun;
    int64_t step, extent;
} td_axis;

td_axis td_axis_of(const td_operand *operand, int axis);

/* Whether an axis of a tensor grows with a parameter of this role. `spatial` picks one axis of a
 * list, or is -1 for a parameter that is no list. */
bool td_axis_follows(const td_problem *problem, int tensor, int axis, td_role role, int spatial);

/* The parameter that splits an axis of channels into groups or heads; -1 if none does. */
int td_grouping_of(const td_problem *problem, int tensor, int axis);

/* An axis of a signature's tensor is named by its extent, or as "axis 1" if that is a number or if
 * another axis has it too. The result may lie in `name`. */
enum { TD_AXIS_NAME_SIZE = 32 };
const char *td_name_axis(const td_op *op, int tensor, int axis, char name[TD_AXIS_NAME_SIZE]);

/* Appends "row", "rows" or "queries". */
void td_append_noun(char *text, size_t size, const char *noun, int64_t count);

/* Appends "the last 3 of 19 rows", or "the first of 19 rows". */
void td_append_end(char *text, size_t size, const char *end, int64_t count, td_axis axis);

static inline bool td_element_fails(const td_observed_output *observed, int64_t index) {
    return !td_oracle_accepts(observed->oracle, observed->tolerance, observed->tensor, index,
                              observed->got[index]);
}

#endif
