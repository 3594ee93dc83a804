#include "python/bridge.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/profile.h"
#include "core/profile/word.h"
#include "core/signature/signature.h"
#include "oracle/evaluate.h"

int td_python_serve(td_entry_loader *load, const char *source, const char *variant) {
    return td_serve(load, source, variant);
}

void td_python_enter(td_entry_points *entry, td_status (*run)(const td_call *),
                     td_status (*prepare)(const td_call *, void **),
                     td_status (*describe)(const td_description *)) {
    *entry = (td_entry_points){.run = run, .prepare = prepare, .describe = describe};
}

void td_python_lacks_dependency(td_entry_points *entry) {
    entry->lacks_dependency = true;
}

void td_python_fail(td_error *error, const char *message) {
    td_fail(error, "%s", message);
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

void td_python_note_array(const td_call *call, uintptr_t low, uintptr_t first, uintptr_t high,
                          const char *name) {
    td_note_own_array(call, low, first, high, name);
}

void td_python_stray_write(const td_call *call) {
    td_note_stray_write(call);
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

/* cJSON prints some doubles inexactly. The exponent keeps a whole number a float in Python. */
static cJSON *json_real(double value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.17e", value);
    char *comma = strchr(digits, ','); /* the module may have set a locale */
    if (comma) {
        *comma = '.';
    }
    return cJSON_CreateRaw(digits);
}

static void add_tensor(cJSON *tensors, const char *name, const DLTensor *tensor) {
    static const char *const families[] = {[kDLInt] = "int",
                                           [kDLUInt] = "uint",
                                           [kDLFloat] = "float",
                                           [kDLBfloat] = "bfloat",
                                           [TD_DL_BOOL] = "bool",
                                           [TD_DL_F8E4M3] = "float8_e4m3fn",
                                           [TD_DL_F8E5M2] = "float8_e5m2"};
    char dtype[16] = "";
    td_append(dtype, sizeof dtype, "%s", families[tensor->dtype.code]);
    if (tensor->dtype.code <= kDLBfloat) {
        td_append(dtype, sizeof dtype, "%d", tensor->dtype.bits);
    }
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
    for (int r = 0; r < call->real_count; r++) {
        cJSON_AddItemToObject(arguments, call->reals[r].name, json_real(call->reals[r].value));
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

/* An operator with its reference in Python. */
typedef struct {
    td_operator listed; /* must come first: evaluate casts to the whole */
    td_python_reference *reference;
} python_operator;

/* The reference that is running. As in a plug-in, it is called without arguments. */
static struct {
    const python_operator *defined;
    const td_problem *problem;
    const td_rules *rules;
    td_error error;
} running;

static void add_reference_tensor(cJSON *tensors, const td_operand *operand) {
    const td_format *format = td_format_of(operand->dtype);
    td_accessor accessor = operand->role == TD_TENSOR_OUTPUT ? TD_GET_OUTPUT
                           : format->is_integer              ? TD_GET_INTEGERS
                                                             : TD_GET_INPUT;
    void *data = running.rules->tensor(running.rules, accessor, operand->name);
    cJSON *json = cJSON_AddObjectToObject(tensors, operand->name);
    cJSON_AddStringToObject(json, "dtype", format->name);
    cJSON_AddItemToObject(json, "address", json_integer((intptr_t)data));
    cJSON_AddItemToObject(json, "shape",
                          json_integers(operand->dims, operand->is_scalar ? 0 : operand->rank, 1));
}

/* The table's accessors may leave by longjmp, so they are called here, outside the interpreter. */
static void run_reference(void) {
    const td_shape *shape = running.problem->shape;
    const td_operands *operands = running.problem->operands;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "op", running.defined->listed.name);
    cJSON *arguments = cJSON_AddObjectToObject(json, "arguments");
    cJSON_AddStringToObject(arguments, "dtype", td_dtypes.names[running.problem->dtype]);
    for (int p = 0; p < shape->op->param_count; p++) {
        const td_quantity *param = &shape->op->quantities[p];
        cJSON_AddItemToObject(arguments, param->name,
                              param->role == TD_ROLE_REAL ? json_real(td_shape_real(shape, p))
                                                          : json_integer(shape->value[p][0]));
    }
    cJSON *inputs = cJSON_AddObjectToObject(json, "inputs");
    cJSON *outputs = cJSON_AddObjectToObject(json, "outputs");
    for (const td_operand *t = operands->at; t < operands->at + operands->count; t++) {
        if (t->rank > 0) {
            add_reference_tensor(t->role == TD_TENSOR_OUTPUT ? outputs : inputs, t);
        }
    }
    char call[1 << 15];
    print_json(json, call, sizeof call);
    if (!running.defined->reference(running.rules, call, &running.error)) {
        running.rules->give_up(running.rules, NULL);
    }
}

static bool evaluate(const td_operator *definition, const td_problem *problem,
                     const td_contract *contract, td_expectation outputs[], td_error *error) {
    running.defined = (const python_operator *)definition;
    running.problem = problem;
    running.error.text[0] = '\0';
    bool ok = td_evaluate(definition, &running.rules, problem, contract, outputs, error);
    if (running.error.text[0]) {
        *error = running.error;
    }
    return ok;
}

bool td_python_define(td_entry_points *entry, const char *name, const char *signature,
                      const char *place, td_python_reference *reference) {
    python_operator *defined = malloc(sizeof *defined);
    if (!defined) {
        return false;
    }
    *defined =
        (python_operator){{name, signature, place, run_reference, entry->operators}, reference};
    entry->operators = &defined->listed;
    entry->evaluate = evaluate;
    return true;
}

/* The name of the tensor that this flag adds, such as a bias, or NULL. A signature's flag may also
 * add an output. */
static const char *tensor_of_flag(const td_op *op, int flag) {
    td_shape shape;
    td_operands without, with;
    td_shape_init(&shape, op);
    shape.value[flag][0] = 0;
    td_shape_operands(&shape, TD_F16, &without);
    shape.value[flag][0] = 1;
    td_shape_operands(&shape, TD_F16, &with);
    for (int t = 0; t < with.count; t++) {
        if ((op->signature || with.at[t].role != TD_TENSOR_OUTPUT) &&
            with.at[t].rank > without.at[t].rank) {
            return with.at[t].name;
        }
    }
    return NULL;
}

static cJSON *param_schema(const td_op *op, int p) {
    const td_quantity *param = &op->quantities[p];
    bool varies = param->default_value == TD_REQUIRED || param->role == TD_ROLE_BATCH;
    const char *tensor = param->role == TD_ROLE_FLAG ? tensor_of_flag(op, p) : NULL;
    cJSON *json = cJSON_CreateArray();
    cJSON_AddItemToArray(json, varies ? cJSON_CreateNull() : json_integer(param->default_value));
    cJSON_AddItemToArray(json, cJSON_CreateBool(param->opt_in));
    cJSON_AddItemToArray(json, tensor ? cJSON_CreateString(tensor) : cJSON_CreateNull());
    return json;
}

static cJSON *op_schema(const td_op *op) {
    td_shape shape;
    td_operands operands;
    td_shape_init(&shape, op);
    td_shape_operands(&shape, TD_F32, &operands);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", op->name);
    cJSON_AddStringToObject(json, "signature", op->signature ? op->signature->text : "");
    cJSON_AddBoolToObject(json, "is_builtin", td_op_is_built_in(op));
    cJSON *inputs = cJSON_AddArrayToObject(json, "inputs");
    cJSON *outputs = cJSON_AddArrayToObject(json, "outputs");
    cJSON *types = cJSON_AddArrayToObject(json, "types");
    for (const td_operand *t = operands.at; t < operands.at + operands.count; t++) {
        cJSON_AddItemToArray(t->role == TD_TENSOR_OUTPUT ? outputs : inputs,
                             cJSON_CreateString(t->name));
        if (t->rank > 0) {
            cJSON_AddItemToArray(types, cJSON_CreateString(td_format_of(t->dtype)->name));
        }
    }
    cJSON *params = cJSON_AddObjectToObject(json, "params");
    for (int p = 0; p < op->param_count; p++) {
        cJSON_AddItemToObject(params, op->quantities[p].name, param_schema(op, p));
    }
    return json;
}

bool td_python_operator(int index, char *text, size_t size) {
    if (index >= td_op_count()) {
        return false;
    }
    const td_op *op = td_op_at(index);
    print_json(td_op_is_available(op) ? op_schema(op) : cJSON_CreateNull(), text, size);
    return true;
}

bool td_python_schema(const char *name, const char *signature, char *text, size_t size) {
    td_error error;
    td_signature *parsed = td_signature_new(name, signature, &error);
    if (!parsed) {
        snprintf(text, size, "%s", error.text);
        return false;
    }
    print_json(op_schema(&parsed->op), text, size);
    free(parsed);
    return true;
}

bool td_python_check_profile(const char *profile, char *text, size_t size) {
    td_error error;
    td_profile checked;
    bool read = td_profile_parse(&checked, profile, NULL, 0, &error);
    snprintf(text, size, "%s", read ? "" : error.text);
    td_profile_free(&checked);
    return read;
}

/* Appends a word without the values that `op` cannot take, which a line for it alone may not have.
 * Commas part the values, and an x parts the axes. */
static void append_possible(const td_op *op, const td_word *word, char *text, size_t size) {
    td_append(text, size, " %s", word->name);
    const char *separator = "=";
    for (const char *at = word->values, *end = at; *end; at = end + 1) {
        end = at + td_min((int64_t)strcspn(at, ","), td_end_of_axis_values(op, at) - at);
        char value[TD_MAX_SIGNATURE + 1];
        snprintf(value, sizeof value, "%.*s", (int)(end - at), at);
        td_binding binding;
        td_error ignored;
        td_word one = {.name = word->name, .values = value};
        if (td_word_bind(&one, op, &binding, &ignored) == TD_BOUND) {
            td_append(text, size, "%s%s", separator, value);
            separator = ",";
        }
        separator = *end == 'x' ? "x" : separator;
    }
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
        td_bind_result bound =
            word->kind == TD_WORD_QUANTITY ? td_word_bind(word, op, &binding, &ignored) : TD_BOUND;
        if (bound == TD_PARTLY_BOUND) {
            append_possible(op, word, text, size);
        } else if (word->kind != TD_WORD_OP && bound != TD_NOT_APPLICABLE &&
                   bound != TD_WRONG_AXIS_COUNT) {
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

bool td_python_profile_lines(const char *profile, const char *name, char *text, size_t size) {
    td_error ignored;
    td_words words = {0};
    const td_op *op = td_op_named(name, &ignored);
    bool is_named = false;
    text[0] = '\0';
    if (op && td_words_split(&words, profile, NULL, &ignored)) {
        int start = 0;
        do {
            int end = start + (words.count > 0);
            while (end < words.count && !words.at[end].starts_line) {
                end++;
            }
            append_line(op, &words.at[start], end - start, text, size);
            start = end;
        } while (start < words.count);
        for (int i = 0; i < words.count; i++) {
            is_named |=
                words.at[i].kind == TD_WORD_OP && td_op_set_has(&words.at[i].ops, td_op_index(op));
        }
    }
    td_words_free(&words);
    return is_named;
}
