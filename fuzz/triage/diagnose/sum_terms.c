#include "fuzz/triage/diagnose/sum_terms.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/signature/signature.h"
#include "fuzz/generate/edit.h"

const char *const td_border_names[TD_BORDERS] = {"top", "bottom", "left", "right"};

/* Receives the terms of each sum from the reference (see td_sink in core/reference.h), and passes
 * each finished sum to `visit`. */
typedef struct {
    td_sink sink; /* first, so that a pointer to it is a pointer to the walker */
    int tensor;
    double *point_gains, *gains, *unscaled;
    uint8_t *borders;
    void (*visit)(void *context, const td_terms *terms);
    void *context;
} walker;

/* Saves each sampling point's gain (its mask or attention weight) and sets it to 1, so that the
 * reference's samples arrive unscaled. */
static void save_gains(td_sink *sink, int64_t count, td_gain_kind kind) {
    (void)kind;
    for (int64_t p = 0; p < count; p++) {
        ((walker *)sink)->point_gains[p] = sink->points[p].gain;
        sink->points[p].gain = 1;
    }
}

/* The borders that a bilinear sample straddles: bit 0 for top or left, bit 1 for bottom or right;
 * -1 if the sample misses the image. */
static int straddled_borders(td_coordinate c) {
    double size = (double)c.size;
    return c.at > -1 && c.at < size ? (c.at < 0) | (c.at > size - 1) << 1 : -1;
}

static void add_sample(td_sink *sink, int64_t point, const td_plane *plane, double value) {
    (void)plane;
    walker *self = (walker *)sink;
    int rows = straddled_borders(sink->points[point].row);
    int columns = straddled_borders(sink->points[point].column);
    self->gains[sink->count] = self->point_gains[point];
    self->borders[sink->count] = rows < 0 || columns < 0 ? 0 : (uint8_t)(rows | columns << TD_LEFT);
    td_add_value(sink, value);
}

static void emit(td_sink *sink, const td_element *element) {
    walker *self = (walker *)sink;
    if (element->tensor != self->tensor) {
        return;
    }
    int64_t first = element->last_only ? sink->count - 1 : 0;
    for (int64_t k = first; k < sink->count; k++) {
        self->unscaled[k] = sink->factors[k] * (element->weights ? element->weights[k] : 1);
    }
    self->visit(self->context, &(td_terms){element->index, sink->count - first, sink->padding_count,
                                           self->unscaled + first, self->gains + first,
                                           self->borders + first, element->bias, element->start});
}

bool td_walk_terms(const td_observed_output *observed,
                   void (*visit)(void *context, const td_terms *terms), void *context,
                   td_error *error) {
    const td_problem *problem = &observed->oracle->problem;
    size_t max_terms = (size_t)problem->operands->terms;
    double *numbers = calloc(max_terms, 4 * sizeof *numbers);
    walker self = {.sink = {.factors = numbers,
                            .is_padding = calloc(max_terms, sizeof(bool)),
                            .points = calloc(max_terms, sizeof(td_point)),
                            .place = save_gains,
                            .add_sample = add_sample,
                            .emit = emit},
                   .tensor = observed->tensor,
                   .borders = calloc(max_terms, sizeof(uint8_t)),
                   .visit = visit,
                   .context = context};
    bool ok = numbers && self.sink.is_padding && self.sink.points && self.borders;
    if (ok) {
        self.point_gains = numbers + max_terms;
        self.gains = numbers + 2 * max_terms;
        self.unscaled = numbers + 3 * max_terms;
        for (size_t k = 0; k < max_terms; k++) {
            self.gains[k] = 1;
        }
        problem->reference(problem->shape, problem->operands, problem->inputs, &self.sink);
    }
    free(numbers);
    free(self.sink.is_padding);
    free(self.sink.points);
    free(self.borders);
    return ok || td_fail_system(error, "cannot allocate the terms of a sum");
}

td_axis td_axis_of(const td_operand *operand, int axis) {
    int64_t step = 1;
    for (int inner = axis + 1; inner < operand->rank; inner++) {
        step *= operand->dims[inner];
    }
    return (td_axis){operand->axis_names[axis], step, operand->dims[axis]};
}

bool td_axis_follows(const td_problem *problem, int tensor, int axis, td_role role, int spatial) {
    const td_op *op = problem->shape->op;
    td_shape grown = *problem->shape;
    for (int p = 0; p < op->param_count; p++) {
        if (op->quantities[p].role == role && op->quantities[p].per_axis == (spatial >= 0)) {
            grown.value[p][spatial < 0 ? 0 : spatial] = TD_MAX_VALUE;
        }
    }
    td_operands operands;
    td_shape_operands(&grown, problem->dtype, &operands);
    return operands.at[tensor].dims[axis] > problem->operands->at[tensor].dims[axis];
}

int td_grouping_of(const td_problem *problem, int tensor, int axis) {
    int p = td_param_with_role(problem->shape->op, TD_ROLE_GROUPS);
    int64_t groups = p < 0 ? 1 : problem->shape->value[p][0];
    return groups > 1 && problem->operands->at[tensor].dims[axis] % groups == 0 &&
                   td_axis_follows(problem, tensor, axis, TD_ROLE_CHANNELS, -1)
               ? p
               : -1;
}

const char *td_name_axis(const td_op *op, int tensor, int axis, char name[TD_AXIS_NAME_SIZE]) {
    const td_signature_tensor *declared = &op->signature->tensors[tensor];
    const td_formula *extent = declared->extents[axis];
    int uses = 0;
    for (int a = 0; a < declared->rank; a++) {
        uses += declared->extents[a] == extent;
    }
    snprintf(name, TD_AXIS_NAME_SIZE, "axis %d", axis);
    return uses == 1 && extent->params ? extent->text : name;
}

void td_append_noun(char *text, size_t size, const char *noun, int64_t count) {
    int length = (int)strlen(noun);
    bool ies = count != 1 && noun[length - 1] == 'y';
    td_append(text, size, "%.*s%s", length - ies, noun, ies ? "ies" : count != 1 ? "s" : "");
}

void td_append_end(char *text, size_t size, const char *end, int64_t count, td_axis axis) {
    td_append(text, size, "the %s ", end);
    if (count > 1) {
        td_append(text, size, "%" PRId64 " ", count);
    }
    td_append(text, size, "of %" PRId64 " ", axis.extent);
    td_append_noun(text, size, axis.noun, axis.extent);
}
