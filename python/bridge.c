#include "python/bridge.h"

#include <cjson/cJSON.h>
#include <inttypes.h>

#include "core/profile.h"
#include "core/profile/word.h"

int td_python_serve(td_entry_loader *load, const char *source, const char *variant) {
    return td_serve(load, source, variant);
}

void td_python_describe(const td_description *description, const char *version, const char *profile,
                        const char *tuning, const char *message) {
    snprintf(description->version, description->text_size, "%s", version);
    snprintf(description->profile, description->text_size, "%s", profile);
    snprintf(description->tuning, description->text_size, "%s", tuning);
    snprintf(description->message, description->text_size, "%s", message);
}

void td_python_reply(const td_call *call, const char *message) {
    snprintf(call->message, call->message_size, "%s", message);
}

/* cJSON's own numbers are doubles, which cannot hold every address. */
static cJSON *json_integer(int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    return cJSON_CreateRaw(digits);
}

static cJSON *json_integers(const int64_t *values, int count, int64_t scale) {
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < count; i++) {
        cJSON_AddItemToArray(list, json_integer(values[i] * scale));
    }
    return list;
}

/* Prints and frees `json`. The text is empty if it does not fit. */
static void print_json(cJSON *json, char *text, size_t size) {
    if (!cJSON_PrintPreallocated(json, text, (int)size, false)) {
        text[0] = '\0';
    }
    cJSON_Delete(json);
}

static void add_tensor(cJSON *tensors, const char *name, const DLTensor *tensor) {
    const char *family = tensor->dtype.code == kDLInt     ? "int"
                         : tensor->dtype.code == kDLFloat ? "float"
                                                          : "bfloat";
    char dtype[16];
    snprintf(dtype, sizeof dtype, "%s%d", family, tensor->dtype.bits);
    cJSON *json = cJSON_AddObjectToObject(tensors, name);
    cJSON_AddStringToObject(json, "dtype", dtype);
    cJSON_AddItemToObject(json, "address", json_integer((intptr_t)tensor->data));
    cJSON_AddItemToObject(json, "shape", json_integers(tensor->shape, tensor->ndim, 1));
    cJSON_AddItemToObject(json, "strides",
                          json_integers(tensor->strides, tensor->ndim, tensor->dtype.bits / 8));
}

void td_python_call(const td_call *call, char *text, size_t size) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "op", call->op);
    cJSON *arguments = cJSON_AddObjectToObject(json, "arguments");
    cJSON_AddStringToObject(arguments, "dtype", call->dtype);
    cJSON_AddStringToObject(arguments, "layout", call->layout);
    cJSON_AddItemToObject(arguments, "threads", json_integer(call->threads));
    for (int p = 0; p < call->param_count; p++) {
        const td_named_param *param = &call->params[p];
        cJSON_AddItemToObject(arguments, param->name,
                              param->is_list ? json_integers(param->values, param->count, 1)
                                             : json_integer(param->values[0]));
    }
    cJSON *hints = cJSON_AddObjectToObject(arguments, "hints");
    for (int h = 0; h < call->hint_count; h++) {
        cJSON_AddStringToObject(hints, call->hints[h].name, call->hints[h].value);
    }
    cJSON *inputs = cJSON_AddObjectToObject(json, "inputs");
    cJSON *outputs = cJSON_AddObjectToObject(json, "outputs");
    for (int t = 0; t < call->tensor_count; t++) {
        const td_named_tensor *named = &call->tensors[t];
        add_tensor(named->is_output ? outputs : inputs, named->name, &named->tensor);
    }
    print_json(json, text, size);
}

/* The name of the input tensor that this flag adds, such as a bias, or NULL. */
static const char *input_of_flag(const td_op *op, int flag) {
    td_shape shape;
    td_operands without, with;
    td_shape_init(&shape, op);
    td_shape_operands(&shape, TD_F16, &without);
    shape.value[flag][0] = 1;
    td_shape_operands(&shape, TD_F16, &with);
    for (int t = 0; t < with.count; t++) {
        if (with.at[t].role != TD_TENSOR_OUTPUT && with.at[t].rank > without.at[t].rank) {
            return with.at[t].name;
        }
    }
    return NULL;
}

static cJSON *param_schema(const td_op *op, int p) {
    const td_quantity *param = &op->quantities[p];
    bool is_extent = param->default_value == TD_REQUIRED || param->role == TD_ROLE_BATCH;
    const char *input = param->role == TD_ROLE_FLAG ? input_of_flag(op, p) : NULL;
    cJSON *json = cJSON_CreateArray();
    cJSON_AddItemToArray(json, is_extent ? cJSON_CreateNull() : json_integer(param->default_value));
    cJSON_AddItemToArray(json, cJSON_CreateBool(param->opt_in));
    cJSON_AddItemToArray(json, input ? cJSON_CreateString(input) : cJSON_CreateNull());
    return json;
}

static cJSON *op_schema(const td_op *op) {
    td_shape shape;
    td_operands operands;
    td_shape_init(&shape, op);
    td_shape_operands(&shape, TD_F32, &operands);
    cJSON *json = cJSON_CreateObject();
    cJSON *inputs = cJSON_AddArrayToObject(json, "inputs");
    for (int t = 0; t < operands.count && operands.at[t].role != TD_TENSOR_OUTPUT; t++) {
        cJSON_AddItemToArray(inputs, cJSON_CreateString(operands.at[t].name));
    }
    cJSON *params = cJSON_AddObjectToObject(json, "params");
    for (int p = 0; p < op->param_count; p++) {
        cJSON_AddItemToObject(params, op->quantities[p].name, param_schema(op, p));
    }
    return json;
}

void td_python_schema(char *text, size_t size) {
    cJSON *json = cJSON_CreateObject();
    for (int i = 0; i < td_op_count(); i++) {
        cJSON_AddItemToObject(json, td_op_at(i)->name, op_schema(td_op_at(i)));
    }
    print_json(json, text, size);
}

/* Appends one profile line as it applies to `op`. Nothing is appended if the line names other
 * operators, or only types or layouts that this one lacks. */
static void append_line(const td_op *op, const td_word *words, int count, char *text, size_t size) {
    size_t start = strlen(text);
    td_error ignored;
    td_append(text, size, "op=%s", op->name);
    for (const td_word *word = words; word < words + count; word++) {
        td_binding binding;
        if (word->kind == TD_WORD_OP && !td_op_set_has(&word->ops, td_op_index(op))) {
            text[start] = '\0';
            return;
        }
        if (word->kind == TD_WORD_QUANTITY ? td_word_bind(word, op, &binding, &ignored) == TD_BOUND
                                           : word->kind != TD_WORD_OP) {
            td_append(text, size, " %s=%s", word->name, word->values);
        }
    }
    td_append(text, size, "\n");
    td_profile line;
    if (!td_profile_parse(&line, text + start, NULL, 0, &ignored)) {
        text[start] = '\0';
    }
    td_profile_free(&line);
}

static void append_lines(const td_words *words, char *text, size_t size) {
    int start = 0;
    do {
        int end = start + (words->count > 0);
        while (end < words->count && !words->at[end].starts_line) {
            end++;
        }
        for (int i = 0; i < td_op_count(); i++) {
            append_line(td_op_at(i), &words->at[start], end - start, text, size);
        }
        start = end;
    } while (start < words->count);
}

bool td_python_profile(const char *profile, char *text, size_t size) {
    td_error error;
    td_profile checked;
    td_words words = {0};
    bool read = td_profile_parse(&checked, profile, NULL, 0, &error) &&
                td_words_split(&words, profile, NULL, &error);
    snprintf(text, size, "%s", read ? "" : error.text);
    if (read) {
        append_lines(&words, text, size);
    }
    td_profile_free(&checked);
    td_words_free(&words);
    return read;
}
