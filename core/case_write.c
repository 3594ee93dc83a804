/* Writes a case as JSON. The text is laid out here because cJSON's printer neither wraps lines nor
 * prints every number exactly. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/json.h"
#include "core/signature/signature.h"

enum { COLUMNS = 100, KEY_SIZE = 64, NUMBER_SIZE = 32 };

typedef struct {
    FILE *out;
    int depth, column;
    bool first;  /* the innermost bracket has no item yet */
    bool failed; /* memory ran out */
} writer;

static void put(writer *w, const char *text) {
    fputs(text, w->out);
    w->column += (int)strlen(text);
}

static void new_line(writer *w) {
    w->column = fprintf(w->out, "\n%*s", 2 * w->depth, "") - 1;
}

static void open_bracket(writer *w, const char *bracket) {
    put(w, bracket);
    w->depth++;
    w->first = true;
}

static void close_bracket(writer *w, const char *bracket, bool on_new_line) {
    w->depth--;
    if (on_new_line) {
        new_line(w);
    }
    put(w, bracket);
    w->first = false;
}

/* Starts an item of `width` columns. It goes on a new line unless it fits with two more characters,
 * for a closing bracket and a comma. */
static void start_item(writer *w, size_t width) {
    put(w, w->first ? "" : ",");
    if ((size_t)w->column + !w->first + width + 2 > COLUMNS) {
        new_line(w);
    } else {
        put(w, w->first ? "" : " ");
    }
    w->first = false;
}

static void start_item_on_new_line(writer *w) {
    start_item(w, COLUMNS);
}

static void put_item(writer *w, const char *text) {
    start_item(w, strlen(text));
    put(w, text);
}

static void put_key(writer *w, const char *key) {
    start_item_on_new_line(w);
    put(w, "\"");
    put(w, key);
    put(w, "\": ");
}

static void put_string(writer *w, const char *text) {
    char *quoted = td_json_quote(text);
    w->failed |= !quoted;
    put(w, quoted ? quoted : "");
    cJSON_free(quoted);
}

static void put_text_member(writer *w, const char *key, const char *text) {
    if (!text) {
        return;
    }
    put_key(w, key);
    put_string(w, text);
}

/* Writes "key": [1, 2] if `list` is set, and else the single value without brackets. */
static void put_integers(writer *w, const char *key, const int64_t *values, int count, bool list) {
    char text[KEY_SIZE + TD_MAX_AXES * NUMBER_SIZE];
    snprintf(text, sizeof text, "\"%s\": %s", key, list ? "[" : "");
    for (int i = 0; i < count; i++) {
        td_append(text, sizeof text, "%s%" PRId64, i ? ", " : "", values[i]);
    }
    td_append(text, sizeof text, "%s", list ? "]" : "");
    put_item(w, text);
}

static void put_params(writer *w, const td_shape *shape) {
    put_key(w, "params");
    open_bracket(w, "{");
    for (int i = 0; i < shape->op->param_count; i++) {
        const td_quantity *param = &shape->op->quantities[i];
        if (param->role == TD_ROLE_REAL) {
            char text[KEY_SIZE + NUMBER_SIZE];
            snprintf(text, sizeof text, "\"%s\": ", param->name);
            td_append_value(text, sizeof text, param, shape->value[i][0]);
            put_item(w, text);
        } else {
            put_integers(w, param->name, shape->value[i], td_shape_width(shape, i),
                         param->per_axis);
        }
    }
    close_bracket(w, "}", false);
}

static void put_data(writer *w, const td_case *c) {
    put_key(w, "data");
    fprintf(w->out, "{\"fill\": \"%s\", \"seed\": %" PRIu64 "}", td_fills.names[c->fill], c->seed);
}

/* Starts a tensor's member of a section; the first one opens the section. */
static void put_tensor_key(writer *w, const char *section, const char *tensor, bool *opened) {
    if (!*opened) {
        put_key(w, section);
        open_bracket(w, "{");
    }
    *opened = true;
    put_key(w, tensor);
}

static void put_views(writer *w, const td_case *c, const td_operands *operands) {
    bool opened = false;
    for (int i = 0; c->layout == TD_STRIDED && i < operands->count; i++) {
        if (!c->views[i].set || operands->at[i].rank == 0) {
            continue;
        }
        put_tensor_key(w, "views", operands->at[i].name, &opened);
        open_bracket(w, "{");
        put_integers(w, "strides", c->views[i].strides, operands->at[i].rank, true);
        put_integers(w, "offset", &c->views[i].offset, 1, false);
        close_bracket(w, "}", false);
    }
    if (opened) {
        close_bracket(w, "}", true);
    }
}

/* Whether the text would read back unchanged from a JSON number. */
static bool is_plain_integer(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= DBL_DIG && !text[digits] && (text[0] != '0' || digits == 1);
}

static void put_tuning(writer *w, const td_tuning *tuning) {
    if (tuning->count == 0) {
        return;
    }
    put_key(w, "tuning");
    open_bracket(w, "{");
    for (int i = 0; i < tuning->count; i++) {
        const char *name = tuning->at[i].name, *value = tuning->at[i].value;
        start_item(w, strlen(name) + strlen(value) + strlen("\"\": \"\""));
        put_string(w, name);
        put(w, ": ");
        (is_plain_integer(value) ? put : put_string)(w, value);
    }
    close_bracket(w, "}", false);
}

static void put_found(writer *w, const td_found *found) {
    if (found->kind == TD_KIND_NONE) {
        return;
    }
    put_key(w, "found");
    open_bracket(w, "{");
    put_text_member(w, "kind", td_kinds.names[found->kind]);
    put_text_member(w, "target", found->target);
    put_text_member(w, "version", found->version);
    put_text_member(w, "cpu", found->cpu);
    put_text_member(w, "message", found->message);
    close_bracket(w, "}", true);
}

/* Formats a value with the fewest digits that round back to it in its type. Whole numbers of up to
 * ten digits get no exponent. */
static const char *format_number(double value, td_dtype dtype, char text[NUMBER_SIZE]) {
    if (!isfinite(value)) {
        return isnan(value) ? "\"nan\"" : value > 0 ? "\"inf\"" : "\"-inf\"";
    }
    if (value == 0 && signbit(value) && !td_format_of(dtype)->is_integer) {
        return "-0.0"; /* some readers take -0 for the integer 0 */
    }
    if (value == floor(value) && (fabs(value) < 1e10 || dtype == TD_I64)) {
        snprintf(text, NUMBER_SIZE, "%" PRId64, (int64_t)value);
        return text;
    }
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, NUMBER_SIZE, "%.*g", digits, value);
        if (td_round(dtype, strtod(text, NULL)) == value) {
            break;
        }
    }
    return text;
}

static void put_values(writer *w, const char *section, double *const *tensors,
                       const td_operands *operands) {
    bool opened = false;
    for (int i = 0; i < operands->count; i++) {
        const td_operand *operand = &operands->at[i];
        if (!tensors[i] || operand->rank == 0) {
            continue;
        }
        put_tensor_key(w, section, operand->name, &opened);
        open_bracket(w, "[");
        char text[NUMBER_SIZE];
        for (int64_t j = 0; j < operand->count; j++) {
            put_item(w, format_number(tensors[i][j], operand->dtype, text));
        }
        close_bracket(w, "]", false);
    }
    if (opened) {
        close_bracket(w, "}", true);
    }
}

/* Writes every member but `before`, the list of earlier calls. */
static void put_members(writer *w, const td_case *c) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    put_text_member(w, "op", c->shape.op->name);
    put_text_member(w, "signature",
                    td_op_is_built_in(c->shape.op) ? NULL : c->shape.op->signature->text);
    put_text_member(w, "dtype", td_dtypes.names[c->dtype]);
    put_text_member(w, "layout", td_layouts.names[c->layout]);
    put_text_member(w, "note", c->note);
    put_params(w, &c->shape);
    put_data(w, c);
    put_text_member(w, "guard", td_guards.names[c->guard]);
    put_views(w, c, &operands);
    put_tuning(w, &c->tuning);
    put_found(w, &c->found);
    put_values(w, "inputs", c->inputs, &operands);
    put_values(w, "expect", c->expect, &operands);
}

static void put_before(writer *w, const td_case *c) {
    if (c->before_count == 0) {
        return;
    }
    put_key(w, "before");
    open_bracket(w, "[");
    for (int i = 0; i < c->before_count; i++) {
        start_item_on_new_line(w);
        open_bracket(w, "{");
        put_members(w, &c->before[i]);
        close_bracket(w, "}", true);
    }
    close_bracket(w, "]", true);
}

char *td_case_print(const td_case *c, td_error *error) {
    char *text = NULL;
    size_t length = 0;
    writer w = {.out = open_memstream(&text, &length)};
    if (w.out) {
        open_bracket(&w, "{");
        put_key(&w, "format");
        fprintf(w.out, "%d", TD_CASE_FORMAT);
        put_members(&w, c);
        put_before(&w, c);
        close_bracket(&w, "}\n", true);
        w.failed |= ferror(w.out) != 0;
        if (fclose(w.out) == 0 && !w.failed && text) {
            return text;
        }
    }
    td_fail_system(error, "cannot hold the text of a case");
    free(text);
    return NULL;
}

bool td_case_write(const td_case *c, const char *path, td_error *error) {
    char *text = td_case_print(c, error);
    if (!text) {
        return false;
    }
    size_t length = strlen(text);
    bool written = (td_json_precheck(text, length, error) ||
                    td_fail_within(error, "%s: the case would not read back", path)) &&
                   td_file_write(path, text, length, error);
    free(text);
    return written;
}
