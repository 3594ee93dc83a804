/* The generator first requests a value for some numbers of a shape, parameters and derived values
 * alike. The request is then resolved into a valid shape, and reduced until that fits a cost
 * budget. */
#ifndef TD_FUZZ_GENERATE_SHAPE_REQUEST_H
#define TD_FUZZ_GENERATE_SHAPE_REQUEST_H

#include "fuzz/generate/edit.h"
#include "fuzz/generate/random.h"
#include "fuzz/generate/repair.h"

#define TD_NOT_REQUESTED INT64_MIN

typedef struct {
    td_shape_field field;
    int64_t value;       /* or TD_NOT_REQUESTED */
    int same_as;         /* the index of a request whose value it takes instead, or -1 */
    int64_t extra_input; /* for an output size: unread input after the last window */
    bool essential;      /* what the case is meant to test, so it is reduced last */
} td_field_request;

/* Values are applied to `simplest` in the order of the schema, so a request for a derived quantity
 * overrides one for the parameter that it is computed from. */
typedef struct {
    td_shape simplest; /* the operator's smallest shape */
    int count;
    td_field_request at[TD_MAX_SHAPE_FIELDS];
} td_shape_request;

/* Starts an empty request. `axes` is the length of the lists, for an operator where that can
 * vary. */
void td_shape_request_init(td_shape_request *request, const td_op *op, int axes);

/* Requests a value for a field, replacing any earlier one. */
td_field_request *td_shape_request_set(td_shape_request *request, td_shape_field field,
                                       int64_t value);

/* Returns what was requested for a field, or NULL. */
td_field_request *td_shape_request_get(td_shape_request *request, td_shape_field field);

/* Requests an essential value, and drops the requests for derived values that would override it. */
td_field_request *td_shape_request_set_essential(td_shape_request *request, td_shape_field field,
                                                 int64_t value);

/* Whether, of the fields with these two indices, a request for one would override the other. */
bool td_shape_request_conflict(const td_shape_request *request, int a, int b);

/* Sets the shape of `c` to a valid one in the domain (repair.h), near the requested values. */
void td_shape_request_build(const td_shape_request *request, const td_domain *domain, td_case *c);

/* Builds the shape, and reduces requested values until its cost is within the budget or nothing can
 * be reduced. With `keep_essential`, essential values are never reduced. */
void td_shape_request_resolve(td_shape_request *request, const td_domain *domain, int64_t budget,
                              bool keep_essential, td_random *random, td_case *c);

/* Requests a shape for which kernels have a fast path, such as 1x1 or depthwise. It has no effect
 * if the operator lacks the parameters for that shape. */
void td_apply_random_pattern(td_shape_request *request, td_random *random);

/* Requests the window of a real network's layer, mostly 3x3 with "same" padding. */
void td_apply_layer_window(td_shape_request *request, td_random *random);

/* Requests a few rows of such a layer, with one vector of channels. That reaches unrolled main
 * loops at a far lower cost. */
void td_apply_layer_rows(td_shape_request *request, td_random *random);

/* Requests, along one axis, a stride or dilation that skips the whole input, so that every tap
 * reads padding and the output is only the bias or zero. */
void td_apply_padding_only(td_shape_request *request, td_random *random);

#endif
