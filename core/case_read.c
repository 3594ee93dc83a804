/* Reads a case from JSON. docs/case-files.md defines the keys. */
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/case_file.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/json.h"
#include "core/signature/signature.h"
#include "core/text.h"

static bool read_number(const td_quantity *quantity, const cJSON *item, int64_t *value,
                        td_error *error) {
    if (quantity->role == TD_ROLE_FLAG && cJSON_IsBool(item)) {
        *value = cJSON_IsTrue(item);
        return true;
    }
    if (quantity->role == TD_ROLE_REAL) {
        bool fits = cJSON_IsNumber(item) && fabs(item->valuedouble) <= FLT_MAX;
        *value = fits ? td_real_ordinal(item->valuedouble) : 0;
        return fits || td_json_fail_type(item, "a number that fits f32", error);
    }
    return td_json_integer(item, td_quantity_min(quantity), td_quantity_max(quantity), value,
                           error);
}

static bool read_param(td_shape *shape, int param, const cJSON *item, td_error *error) {
    const td_quantity *quantity = &shape->op->quantities[param];
    int width = td_shape_width(shape, param);
    bool is_list = quantity->per_axis && cJSON_IsArray(item);
    if (is_list && !td_json_list(item, width, error)) {
        return false;
    }
    for (int axis = 0; axis < width; axis++) {
        if (!read_number(quantity, is_list ? cJSON_GetArrayItem(item, axis) : item,
                         &shape->value[param][axis], error)) {
            return false;
        }
    }
    return true;
}

/* If the operator has no fixed number of axes, the first list among the parameters gives it. */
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

/* In a signature, names that differ only in letter case are one name. So this respells each key as
 * the signature does. */
static void respell_keys(const cJSON *object, const td_vocabulary *keys) {
    for (cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next) {
        for (int i = 0; i < keys->count; i++) {
            if (strcasecmp(item->string, keys->names[i]) == 0) {
                memcpy(item->string, keys->names[i], strlen(item->string));
            }
        }
    }
}

static bool read_params(td_shape *shape, const cJSON *params, td_error *error) {
    const td_op *op = shape->op;
    const char *names[TD_MAX_PARAMS];
    for (int i = 0; i < op->param_count; i++) {
        names[i] = op->quantities[i].name;
    }
    td_vocabulary keys = {"key", op->param_count, names};
    if (op->signature) {
        respell_keys(params, &keys);
    }
    if (!td_json_object(params, &keys, error)) {
        return td_fail_within(error, "params");
    }
    if (!read_axes(shape, params, error)) {
        return false;
    }
    for (int i = 0; i < op->param_count; i++) {
        const cJSON *item = td_json_member(params, names[i]);
        if (!item && op->quantities[i].default_value == TD_REQUIRED) {
            return td_fail(error, "params: the key \"%s\" is missing", names[i]);
        }
        if (!item && op->signature) {
            shape->value[i][0] = op->quantities[i].default_value;
        }
        if (item && !read_param(shape, i, item, error)) {
            return td_fail_within(error, "params.%s", names[i]);
        }
    }
    return true;
}

/* Checks that each key names an output of this case, or an input if `outputs` is false. */
static bool check_tensor_keys(const td_op *op, const cJSON *section, const td_operands *operands,
                              bool outputs, td_error *error) {
    const char *names[TD_MAX_TENSORS];
    td_vocabulary keys = {outputs ? "output" : "input", 0, names};
    for (int i = 0; i < operands->count; i++) {
        if (operands->at[i].rank > 0 && (operands->at[i].role == TD_TENSOR_OUTPUT) == outputs) {
            names[keys.count++] = operands->at[i].name;
        }
    }
    if (op->signature) {
        respell_keys(section, &keys);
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

static bool read_views(td_case *c, const cJSON *root, const td_operands *operands,
                       td_error *error) {
    const cJSON *views = td_json_member(root, "views");
    if (!views) {
        return true;
    }
    if (!check_tensor_keys(c->shape.op, views, operands, false, error)) {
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
        int64_t integer = cJSON_IsTrue(item);
        bool read =
            (dtype == TD_BOOL && cJSON_IsBool(item)) ||
            td_json_integer(item, (int64_t)format->min, (int64_t)format->max, &integer, error);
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
    *values = malloc(((size_t)operand->count + 1) * sizeof **values);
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

static bool read_tensors(const td_shape *shape, double **tensors, const cJSON *section,
                         const td_operands *operands, bool outputs, td_error *error) {
    if (!section) {
        return true;
    }
    if (!check_tensor_keys(shape->op, section, operands, outputs, error)) {
        return false;
    }
    for (const cJSON *list = section->child; list; list = list->next) {
        int tensor = (outputs ? td_output_index : td_operand_index)(operands, list->string);
        const td_operand *operand = &operands->at[tensor];
        if (!read_tensor(&tensors[tensor], list, operand, error) ||
            !td_input_values_check(shape, tensor, operand, tensors[tensor], error)) {
            return td_fail_within(error, "%s.%s", section->string, list->string);
        }
    }
    return true;
}

static bool read_values(td_case *c, const cJSON *root, const td_operands *operands,
                        td_error *error) {
    return read_tensors(&c->shape, c->inputs, td_json_member(root, "inputs"), operands, false,
                        error) &&
           read_tensors(&c->shape, c->expect, td_json_member(root, "expect"), operands, true,
                        error);
}

/* read_choice and read_text leave the default in place if their key is absent. */
static bool read_choice(const cJSON *object, const char *key, const td_vocabulary *vocabulary,
                        int *choice, td_error *error) {
    const cJSON *item = td_json_member(object, key);
    if (!item) {
        return true;
    }
    if (!cJSON_IsString(item)) {
        td_json_fail_type(item, "a string", error);
    } else if ((*choice = td_lookup(vocabulary, item->valuestring, error)) >= 0) {
        return true;
    }
    return td_fail_within(error, "%s", key);
}

static bool read_text(const cJSON *object, const char *key, char **text, td_error *error) {
    const cJSON *item = td_json_member(object, key);
    if (!item) {
        return true;
    }
    if (!cJSON_IsString(item)) {
        td_json_fail_type(item, "a string", error);
        return td_fail_within(error, "%s", key);
    }
    *text = strdup(item->valuestring);
    return *text || td_fail_system(error, "cannot hold %s", key);
}

static const td_op *read_op(const cJSON *root, td_error *error) {
    const cJSON *name = td_json_member(root, "op"), *signature = td_json_member(root, "signature");
    if (!name || !cJSON_IsString(name) || (signature && !cJSON_IsString(signature))) {
        bool is_name = !cJSON_IsString(name);
        td_json_fail_type(is_name ? name : signature, "a string", error);
        td_fail_within(error, "%s", is_name ? "op" : "signature");
        return NULL;
    }
    if (signature) {
        return td_op_with_signature(name->valuestring, signature->valuestring, error);
    }
    const td_op *op = td_op_named(name->valuestring, error);
    if (op && !td_op_is_available(op)) {
        td_fail(error, "%s is not built in, so the case needs the key \"signature\"", op->name);
        op = NULL;
    }
    if (!op) {
        td_fail_within(error, "op");
    }
    return op;
}

static bool read_storage(td_case *c, const cJSON *root, td_error *error) {
    int dtype = c->dtype, layout = c->layout, guard = c->guard;
    if (!read_choice(root, "dtype", &td_dtypes, &dtype, error) ||
        !read_choice(root, "layout", &td_layouts, &layout, error) ||
        !read_choice(root, "guard", &td_guards, &guard, error)) {
        return false;
    }
    c->dtype = (td_dtype)dtype;
    c->layout = (td_layout)layout;
    c->guard = (td_guard)guard;
    return true;
}

static bool read_data(td_case *c, const cJSON *data, td_error *error) {
    static const char *const names[] = {"fill", "seed"};
    int fill = c->fill;
    int64_t seed = (int64_t)c->seed;
    if (!td_json_object(data, &(td_vocabulary){"key", TD_COUNT(names), names}, error) ||
        !read_choice(data, "fill", &td_fills, &fill, error)) {
        return false;
    }
    const cJSON *item = td_json_member(data, "seed");
    if (item && !td_json_integer(item, 0, TD_MAX_SEED, &seed, error)) {
        return td_fail_within(error, "seed");
    }
    c->fill = (td_fill)fill;
    c->seed = (uint64_t)seed;
    return true;
}

static bool read_hint(td_tuning *tuning, const cJSON *item, td_error *error) {
    char value[TD_HINT_SIZE + 1];
    int64_t number = cJSON_IsTrue(item);
    if (cJSON_IsString(item)) {
        size_t length = 0;
        const char *text = td_text_trim(item->valuestring, &length);
        snprintf(value, sizeof value, "%.*s", (int)length, text);
    } else if (cJSON_IsBool(item) ||
               td_json_integer(item, -TD_JSON_MAX_INTEGER, TD_JSON_MAX_INTEGER, &number, error)) {
        snprintf(value, sizeof value, "%" PRId64, number);
    } else {
        return td_json_fail_type(item, "a string or an integer", error);
    }
    for (char *letter = value; *letter; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    return td_tuning_add(tuning, item->string, value, error);
}

static bool read_tuning(td_case *c, const cJSON *tuning, td_error *error) {
    if (cJSON_IsObject(tuning) && cJSON_GetArraySize(tuning) > TD_MAX_HINTS) {
        return td_fail(error, "more hints than the limit of %d", TD_MAX_HINTS);
    }
    if (!td_json_object(tuning, NULL, error)) {
        return false;
    }
    for (const cJSON *item = tuning->child; item; item = item->next) {
        if (!read_hint(&c->tuning, item, error)) {
            return td_fail_within(error, "%.64s", item->string);
        }
    }
    return true;
}

static bool read_found(td_case *c, const cJSON *found, td_error *error) {
    static const char *const names[] = {"kind", "target", "version", "cpu", "message"};
    int kind = TD_KIND_NONE;
    if (!td_json_object(found, &(td_vocabulary){"key", TD_COUNT(names), names}, error) ||
        !read_choice(found, "kind", &td_kinds, &kind, error)) {
        return false;
    }
    if (kind == TD_KIND_NONE) {
        return td_fail(error, "the key \"kind\" must name a kind of finding");
    }
    c->found.kind = (td_kind)kind;
    return read_text(found, "target", &c->found.target, error) &&
           read_text(found, "version", &c->found.version, error) &&
           read_text(found, "cpu", &c->found.cpu, error) &&
           read_text(found, "message", &c->found.message, error);
}

static bool read_section(td_case *c, const cJSON *root, const char *key,
                         bool (*read)(td_case *, const cJSON *, td_error *), td_error *error) {
    const cJSON *section = td_json_member(root, key);
    return !section || read(c, section, error) || td_fail_within(error, "%s", key);
}

static bool check_keys(const cJSON *root, td_error *error) {
    static const char *const names[] = {"op",    "params", "format", "dtype",  "layout",
                                        "note",  "data",   "guard",  "views",  "tuning",
                                        "found", "inputs", "expect", "before", "signature"};
    if (!td_json_format(root, TD_CASE_FORMAT, error) ||
        !td_json_object(root, &(td_vocabulary){"key", TD_COUNT(names), names}, error)) {
        return false;
    }
    const char *missing = !td_json_member(root, "op")       ? "op"
                          : !td_json_member(root, "params") ? "params"
                                                            : NULL;
    return !missing || td_fail(error, "the key \"%s\" is missing", missing);
}

/* Reads all but `before` (the earlier calls), `inputs` and `expect` into a zeroed case. */
static bool read_description(td_case *c, const cJSON *root, td_operands *operands,
                             td_error *error) {
    const td_op *op = check_keys(root, error) ? read_op(root, error) : NULL;
    if (!op) {
        return false;
    }
    td_case_init(c, op);
    if (!read_storage(c, root, error) || !read_text(root, "note", &c->note, error) ||
        !read_params(&c->shape, td_json_member(root, "params"), error) ||
        !read_section(c, root, "data", read_data, error) ||
        !read_section(c, root, "tuning", read_tuning, error) ||
        !read_section(c, root, "found", read_found, error)) {
        return false;
    }
    if (!td_shape_check(&c->shape, c->dtype, error)) {
        return td_fail_within(error, "params");
    }
    td_shape_operands(&c->shape, c->dtype, operands);
    return read_views(c, root, operands, error);
}

/* Reads everything but `before`. The values come last, once the case is known to be within the
 * limits. */
static bool read_case(td_case *c, const cJSON *root, td_limits limits, td_error *error) {
    td_operands operands;
    return read_description(c, root, &operands, error) && td_case_check(c, limits, error) &&
           read_values(c, root, &operands, error);
}

/* A malformed call passes here, since the full parse will report it. */
static bool check_call_limits(const cJSON *call, td_limits limits, td_error *error) {
    td_case c = {0};
    td_operands operands;
    bool valid = !read_description(&c, call, &operands, error) || td_case_check(&c, limits, error);
    td_case_free(&c);
    return valid;
}

/* Millions of values take seconds to parse, so a long file is first checked against the limits
 * without them. */
static bool check_limits_early(const char *text, size_t length, td_limits limits, td_error *error) {
    cJSON *root = td_json_outline(text, length);
    bool valid = !root || check_call_limits(root, limits, error);
    const cJSON *before = cJSON_IsObject(root) ? td_json_member(root, "before") : NULL;
    const cJSON *call = before && cJSON_IsArray(before) ? before->child : NULL;
    for (int i = 0; valid && call && i < TD_MAX_BEFORE; i++, call = call->next) {
        valid = check_call_limits(call, limits, error) || td_fail_within(error, "before[%d]", i);
    }
    cJSON_Delete(root);
    return valid;
}

static bool read_before(td_case *c, const cJSON *list, td_limits limits, td_error *error) {
    if (!cJSON_IsArray(list)) {
        td_json_fail_type(list, "a list of cases", error);
        return td_fail_within(error, "before");
    }
    int count = cJSON_GetArraySize(list);
    if (count > TD_MAX_BEFORE) {
        return td_fail(error, "before: more cases than the limit of %d", TD_MAX_BEFORE);
    }
    if (count > 0 && !(c->before = calloc((size_t)count, sizeof *c->before))) {
        return td_fail_system(error, "cannot hold the cases of before");
    }
    for (const cJSON *item = list->child; item; item = item->next) {
        int i = c->before_count++;
        if (!read_case(&c->before[i], item, limits, error)) {
            return td_fail_within(error, "before[%d]", i);
        }
        if (td_json_member(item, "before")) {
            return td_fail(error, "before[%d]: these cases cannot have a before of their own", i);
        }
    }
    return true;
}

bool td_case_parse(td_case *c, const char *text, size_t length, td_limits limits, td_error *error) {
    *c = (td_case){0};
    cJSON *root =
        check_limits_early(text, length, limits, error) ? td_json_parse(text, length, error) : NULL;
    bool read = root && read_case(c, root, limits, error);
    const cJSON *before = read ? td_json_member(root, "before") : NULL;
    read = read && (!before || read_before(c, before, limits, error));
    cJSON_Delete(root);
    if (!read) {
        td_case_free(c);
        *c = (td_case){0};
    }
    return read;
}

bool td_case_read(td_case *c, const char *path, td_limits limits, td_error *error) {
    *c = (td_case){0};
    size_t length = 0;
    char *text = td_file_read(path, TD_JSON_MAX_BYTES, &length, error);
    if (!text) {
        return false;
    }
    bool read = td_case_parse(c, text, length, limits, error) || td_fail_within(error, "%s", path);
    free(text);
    return read;
}
