/* A case as one line of profile words. */
#include <inttypes.h>
#include <stdio.h>

#include "core/case.h"

static void append_param(const td_shape *shape, int p, char *text, size_t size) {
    const td_quantity *param = &shape->op->quantities[p];
    int width = td_shape_width(shape, p);
    bool uniform = true;
    for (int axis = 1; axis < width; axis++) {
        uniform = uniform && shape->value[p][axis] == shape->value[p][0];
    }
    if (uniform && shape->value[p][0] == param->fallback) {
        return;
    }
    td_append(text, size, " %s=", param->name);
    for (int axis = 0; axis < width; axis++) {
        td_append(text, size, "%s%" PRId64, axis ? "x" : "", shape->value[p][axis]);
    }
}

void td_case_words(const td_case *c, char *text, size_t size) {
    snprintf(text, size, "op=%s", c->shape.op->name);
    if (c->dtype != TD_F32) {
        td_append(text, size, " dtype=%s", td_dtypes.names[c->dtype]);
    }
    if (c->layout != TD_CONTIGUOUS) {
        td_append(text, size, " layout=%s", td_layouts.names[c->layout]);
    }
    for (int p = 0; p < c->shape.op->param_count; p++) {
        append_param(&c->shape, p, text, size);
    }
    if (c->fill != TD_FILL_EXACT) {
        td_append(text, size, " fill=%s", td_fills.names[c->fill]);
    }
    for (int i = 0; i < c->tuning.count; i++) {
        td_append(text, size, " %s=%s", c->tuning.at[i].name, c->tuning.at[i].value);
    }
}
