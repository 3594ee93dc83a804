#include "cli/report/case_data.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/layout.h"
#include "core/values.h"

/* A tensor of up to MOST_VALUES is shown whole, and a larger one if all but MOST_NONZERO are 0.
 * Generated inputs are shown only if they are TINY_CASE in all. */
enum { MOST_VALUES = 12, MOST_NONZERO = 4, TINY_CASE = 24, LINE_WIDTH = 88 };

static void append_list(char *text, size_t size, const int64_t *numbers, int count) {
    for (int i = 0; i < count; i++) {
        td_append(text, size, "%s%" PRId64, i ? ", " : "", numbers[i]);
    }
}

static bool is_contiguous(const td_view *view, const td_operand *operand) {
    int64_t stride = 1;
    for (int axis = operand->rank - 1; operand->count > 0 && axis >= 0; axis--) {
        if (view->strides[axis] != stride) {
            return false;
        }
        stride *= operand->dims[axis];
    }
    return view->offset == 0;
}

/* Says which power of two the offsets pass, if 32 bits are too few to count their bytes. */
static void append_last_offset(char *text, size_t size, const td_view *view,
                               const td_operand *operand) {
    int64_t last = td_view_last_offset(view, operand);
    int bytes = td_format_of(operand->dtype)->bytes;
    if (last > INT32_MAX / bytes) {
        int bits = ilogb((double)last);
        td_append(text, size, "; its last offset passes 2^%d elements (2^%d bytes)", bits,
                  bits + ilogb(bytes));
    }
}

void td_views_text(const td_case *c, char *text, size_t size) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    text[0] = '\0';
    for (int t = 0; t < operands.count; t++) {
        const td_view *view = &c->views[t];
        const td_operand *operand = &operands.at[t];
        if (!view->set || is_contiguous(view, operand)) {
            continue;
        }
        td_append(text, size, "%s%s[", text[0] ? "\n" : "", operand->name);
        append_list(text, size, operand->dims, operand->rank);
        td_append(text, size, "] has stride%s ", operand->rank > 1 ? "s" : "");
        append_list(text, size, view->strides, operand->rank);
        if (view->offset != 0) {
            td_append(text, size, " and offset %" PRId64, view->offset);
        }
        append_last_offset(text, size, view, operand);
    }
}

/* Appends a number with six digits, or more if it takes more to identify it. */
static void append_value(char *text, size_t size, td_dtype dtype, double value) {
    char number[32];
    bool is_integer = td_format_of(dtype)->is_integer;
    for (int digits = is_integer ? DBL_DECIMAL_DIG : FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(number, sizeof number, "%.*g", digits, value);
        if (td_round(dtype, strtod(number, NULL)) == value) {
            break;
        }
    }
    td_append(text, size, "%s", number);
}

static void describe_input(char *text, size_t size, const td_operand *operand,
                           const double *values) {
    text[0] = '\0';
    if (operand->count <= MOST_VALUES) {
        td_append(text, size, "%s = [", operand->name);
        for (int64_t i = 0; i < operand->count; i++) {
            td_append(text, size, "%s", i ? ", " : "");
            append_value(text, size, operand->dtype, values[i]);
        }
        td_append(text, size, "]");
        return;
    }
    int nonzero = 0;
    for (int64_t i = 0; i < operand->count && nonzero <= MOST_NONZERO; i++) {
        if (values[i] != 0) {
            td_append(text, size, "%s", nonzero++ ? ", " : "");
            td_append_element(text, size, operand, i);
            td_append(text, size, " = ");
            append_value(text, size, operand->dtype, values[i]);
        }
    }
    if (nonzero == 0) {
        snprintf(text, size, "%s is all 0", operand->name);
    } else if (nonzero <= MOST_NONZERO) {
        td_append(text, size, ", the rest 0");
    } else {
        snprintf(text, size, "%s is listed in the file", operand->name);
    }
}

void td_inputs_text(const td_case *c, char *text, size_t size) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    int64_t total = 0;
    bool is_tiny = true;
    for (int t = 0; t < operands.count; t++) {
        int64_t count = operands.at[t].role == TD_TENSOR_OUTPUT ? 0 : operands.at[t].count;
        total += count;
        is_tiny &= total <= TINY_CASE && (count <= MOST_VALUES || c->inputs[t]);
    }
    td_values filled = {0};
    td_error error; /* without memory, the report does without these values */
    is_tiny = is_tiny && td_values_fill(&filled, c, &operands, &error);
    text[0] = '\0';
    for (int t = 0; t < operands.count; t++) {
        const td_operand *operand = &operands.at[t];
        const double *values = is_tiny ? filled.at[t] : c->inputs[t];
        if (values && operand->count > 0 && operand->role != TD_TENSOR_OUTPUT) {
            char input[1024];
            describe_input(input, sizeof input, operand, values);
            const char *newline = strrchr(text, '\n');
            bool fits = strlen(newline ? newline + 1 : text) + strlen(input) + 2 <= LINE_WIDTH;
            td_append(text, size, "%s%s", !text[0] ? "" : fits ? "; " : "\n", input);
        }
    }
    td_values_free(&filled);
}
