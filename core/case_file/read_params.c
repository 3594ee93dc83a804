#include "core/case_file/sections.h"

static bool read_number(const td_quantity *quantity, const cJSON *item, int64_t *value,
                        td_error *error) {
    if (quantity->role == TD_ROLE_FLAG && cJSON_IsBool(item)) {
        *value = cJSON_IsTrue(item);
        return true;
    }
    return td_json_integer(item, td_quantity_min(quantity), td_quantity_max(quantity), value,
                           error);
}

static bool read_param(td_shape *shape, int param, const cJSON *item, td_error *error) {
    const td_quantity *quantity = &shape->op->quantities[param];
    int width = td_shape_width(shape, param);
    bool listed = quantity->per_axis && cJSON_IsArray(item);
    if (listed && !td_json_list(item, width, error)) {
        return false;
    }
    for (int axis = 0; axis < width; axis++) {
        if (!read_number(quantity, listed ? cJSON_GetArrayItem(item, axis) : item,
                         &shape->value[param][axis], error)) {
            return false;
        }
    }
    return true;
}

/* Where each case chooses its axes, the first list says how many there are. */
static bool read_axes(td_shape *shape, const cJSON *params, td_error *error) {
    const td_op *op = shape->op;
    for (const cJSON *item = params->child; item && op->axes == 0; item = item->next) {
        if (!cJSON_IsArray(item) || !op->quantities[td_quantity_index(op, item->string)].per_axis) {
            continue;
        }
        int count = cJSON_GetArraySize(item);
        if (count < 1 || count > TD_MAX_AXES) {
            return td_fail(error, "params.%s: expected 1 to %d values, found %d", item->string,
                           TD_MAX_AXES, count);
        }
        shape->axes = count;
        break;
    }
    return true;
}

bool td_read_params(td_shape *shape, const cJSON *params, td_error *error) {
    const td_op *op = shape->op;
    const char *names[TD_MAX_PARAMS];
    for (int i = 0; i < op->param_count; i++) {
        names[i] = op->quantities[i].name;
    }
    if (!td_json_object(params, &(td_vocabulary){"key", op->param_count, names}, error)) {
        return td_fail_within(error, "params");
    }
    if (!read_axes(shape, params, error)) {
        return false;
    }
    for (int i = 0; i < op->param_count; i++) {
        const cJSON *item = td_json_member(params, names[i]);
        if (!item && op->quantities[i].fallback == TD_REQUIRED) {
            return td_fail(error, "params: the key \"%s\" is missing", names[i]);
        }
        if (item && !read_param(shape, i, item, error)) {
            return td_fail_within(error, "params.%s", names[i]);
        }
    }
    return true;
}
