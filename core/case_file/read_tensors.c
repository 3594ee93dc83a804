/* The sections that are keyed by tensor: views, inputs and expect. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "core/case_file/sections.h"
#include "core/dtype.h"

/* Whether each key names one of this case's inputs, or else one of its outputs. */
static bool check_keys(const cJSON *section, const td_operands *operands, bool outputs,
                       td_error *error) {
    const char *names[TD_MAX_TENSORS];
    td_vocabulary keys = {outputs ? "output" : "input", 0, names};
    for (int i = 0; i < operands->count; i++) {
        if (operands->at[i].rank > 0 && (operands->at[i].role == TD_TENSOR_OUTPUT) == outputs) {
            names[keys.count++] = operands->at[i].name;
        }
    }
    return td_json_object(section, &keys, error) || td_fail_within(error, "%s", section->string);
}

static bool read_strides(td_view *view, const cJSON *strides, int rank, td_error *error) {
    if (!td_json_list(strides, rank, error)) {
        return false;
    }
    for (int axis = 0; axis < rank; axis++) {
        if (!td_json_integer(cJSON_GetArrayItem(strides, axis), 0, TD_JSON_MAX_INTEGER,
                             &view->strides[axis], error)) {
            return false;
        }
    }
    return true;
}

static bool read_view(td_view *view, const cJSON *item, int rank, td_error *error) {
    static const char *const names[] = {"strides", "offset"};
    if (!td_json_object(item, &(td_vocabulary){"key", TD_COUNT(names), names}, error)) {
        return false;
    }
    const cJSON *strides = td_json_member(item, "strides");
    const cJSON *offset = td_json_member(item, "offset");
    if (!strides) {
        return td_fail(error, "the key \"strides\" is missing");
    }
    if (!read_strides(view, strides, rank, error)) {
        return td_fail_within(error, "strides");
    }
    if (offset && !td_json_integer(offset, 0, TD_JSON_MAX_INTEGER, &view->offset, error)) {
        return td_fail_within(error, "offset");
    }
    view->set = true;
    return true;
}

bool td_read_views(td_case *c, const cJSON *root, const td_operands *operands, td_error *error) {
    const cJSON *views = td_json_member(root, "views");
    if (!views) {
        return true;
    }
    if (!check_keys(views, operands, false, error)) {
        return false;
    }
    if (views->child && c->layout != TD_STRIDED) {
        return td_fail(error, "views: only the layout \"strided\" has views");
    }
    for (const cJSON *item = views->child; item; item = item->next) {
        int tensor = td_operand_index(operands, item->string);
        if (!read_view(&c->views[tensor], item, operands->at[tensor].rank, error)) {
            return td_fail_within(error, "views.%s", item->string);
        }
    }
    return true;
}

static bool read_nonfinite(const cJSON *item, double *value) {
    static const struct {
        const char *name;
        double value;
    } spellings[] = {{"nan", NAN},        {"inf", INFINITY},      {"+inf", INFINITY},
                     {"-inf", -INFINITY}, {"infinity", INFINITY}, {"-infinity", -INFINITY}};
    for (int i = 0; cJSON_IsString(item) && i < TD_COUNT(spellings); i++) {
        if (strcasecmp(item->valuestring, spellings[i].name) == 0) {
            *value = spellings[i].value;
            return true;
        }
    }
    return false;
}

static bool read_element(const cJSON *item, td_dtype dtype, double *value, td_error *error) {
    const td_format *format = td_format_of(dtype);
    if (format->is_integer) {
        int64_t max = (int64_t)format->max, integer = 0;
        bool read = td_json_integer(item, -max - 1, max, &integer, error);
        *value = (double)integer;
        return read;
    }
    if (!cJSON_IsNumber(item)) {
        return read_nonfinite(item, value) ||
               td_json_fail_type(item, "a number, \"nan\", \"inf\" or \"-inf\"", error);
    }
    *value = td_round(dtype, item->valuedouble);
    return true;
}

static bool read_tensor(double **values, const cJSON *list, const td_operand *operand,
                        td_error *error) {
    if (cJSON_IsArray(list) && cJSON_IsArray(list->child)) {
        return td_fail(error, "expected one flat list in row-major order, found nested lists");
    }
    if (!td_json_list(list, operand->count, error)) {
        return false;
    }
    *values = malloc((size_t)operand->count * sizeof **values);
    if (!*values) {
        return td_fail_system(error, "cannot hold the values");
    }
    int64_t i = 0;
    for (const cJSON *item = list->child; item; item = item->next, i++) {
        if (!read_element(item, operand->dtype, &(*values)[i], error)) {
            return td_fail_within(error, "element %" PRId64, i);
        }
    }
    return true;
}

static bool read_section(double **tensors, const cJSON *section, const td_operands *operands,
                         bool outputs, td_error *error) {
    if (!section) {
        return true;
    }
    if (!check_keys(section, operands, outputs, error)) {
        return false;
    }
    for (const cJSON *list = section->child; list; list = list->next) {
        int tensor = td_operand_index(operands, list->string);
        if (!read_tensor(&tensors[tensor], list, &operands->at[tensor], error)) {
            return td_fail_within(error, "%s.%s", section->string, list->string);
        }
    }
    return true;
}

bool td_read_values(td_case *c, const cJSON *root, const td_operands *operands, td_error *error) {
    return read_section(c->inputs, td_json_member(root, "inputs"), operands, false, error) &&
           read_section(c->expect, td_json_member(root, "expect"), operands, true, error);
}
