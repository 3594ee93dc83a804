/* Reads the text of a signature, by recursive descent. signature.h defines the result. */
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/dtype.h"
#include "core/profile/word.h"
#include "core/signature/signature.h"

enum { MAX_OPERANDS = 32 }; /* names, numbers and parentheses in one formula */

typedef struct {
    td_signature *signature;
    const char *start, *at;
    int operands; /* of the current formula so far */
    td_error *error;
    bool names_have_axes;
} parser;

/* ---- Formulas. ---- */

static int precedence(const td_formula *formula) {
    if (formula->kind == TD_PLUS || formula->kind == TD_MINUS) {
        return 1;
    }
    return formula->kind == TD_TIMES || formula->kind == TD_QUOTIENT ? 2 : 3;
}

static void write_text(td_formula *formula, const td_signature *signature) {
    static const char *const symbols[] = {
        [TD_PLUS] = "+", [TD_MINUS] = "-", [TD_TIMES] = "*", [TD_QUOTIENT] = "//"};
    char *text = formula->text;
    if (formula->kind == TD_NUMBER) {
        td_append(text, TD_FORMULA_TEXT_SIZE, "%" PRId64, formula->value);
    } else if (formula->kind == TD_PARAM) {
        td_append(text, TD_FORMULA_TEXT_SIZE, "%s", signature->params[formula->value].name);
    } else {
        td_append(text, TD_FORMULA_TEXT_SIZE,
                  precedence(formula->left) < precedence(formula) ? "(%s)%s" : "%s%s",
                  formula->left->text, symbols[formula->kind]);
        td_append(text, TD_FORMULA_TEXT_SIZE,
                  precedence(formula->right) <= precedence(formula) ? "(%s)" : "%s",
                  formula->right->text);
    }
}

const td_formula *td_make_formula(td_signature *signature, td_formula_kind kind, int64_t value,
                                  const td_formula *left, const td_formula *right) {
    td_formula made = {.kind = kind, .value = value, .left = left, .right = right};
    if (kind == TD_PARAM) {
        made.params = 1U << value;
    } else if (kind != TD_NUMBER) {
        if (!left || !right) {
            return NULL;
        }
        made.params = left->params | right->params;
        if (!made.params) {
            made = (td_formula){.kind = TD_NUMBER, .value = td_formula_value(&made, NULL)};
        }
    }
    td_formula *at = signature->formulas, *end = at + signature->formula_count;
    for (; at < end; at++) {
        if (at->kind == made.kind && at->value == made.value && at->left == made.left &&
            at->right == made.right) {
            return at;
        }
    }
    if (signature->formula_count == TD_MAX_FORMULAS) {
        return NULL;
    }
    write_text(&made, signature);
    signature->formulas[signature->formula_count++] = made;
    return end;
}

/* ---- Words and symbols. ---- */

TD_PRINTF(3) static bool fail_at(const parser *p, const char *at, const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return td_fail(p->error, "column %d: %s", (int)(at - p->start) + 1, cause);
}

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* Skips white space, and returns the position of the next word or symbol. */
static const char *next(parser *p) {
    while (isspace((unsigned char)*p->at)) {
        p->at++;
    }
    return p->at;
}

static size_t name_length(parser *p) {
    const char *at = next(p);
    size_t length = 0;
    while ((is_name_character(at[length]) ||
            (p->names_have_axes && length > 0 && at[length] == '.')) &&
           !isdigit((unsigned char)*at)) {
        length++;
    }
    return length;
}

static bool fail_expecting(parser *p, const char *wanted) {
    int length = (int)name_length(p);
    if (!*p->at || !isprint((unsigned char)*p->at)) {
        return fail_at(p, p->at, "expected %s, found %s", wanted,
                       *p->at ? "a character that is not printable ASCII" : "the end");
    }
    return fail_at(p, p->at, "expected %s, found \"%.*s\"", wanted, length ? length : 1, p->at);
}

static bool accept(parser *p, const char *symbol) {
    bool found = strncmp(next(p), symbol, strlen(symbol)) == 0;
    p->at += found ? strlen(symbol) : 0;
    return found;
}

static bool accept_word(parser *p, const char *word) {
    bool found = name_length(p) == strlen(word) && strncasecmp(p->at, word, strlen(word)) == 0;
    p->at += found ? strlen(word) : 0;
    return found;
}

static bool read_word(parser *p, const char *wanted, char word[TD_SIGNATURE_NAME_SIZE]) {
    size_t length = name_length(p);
    if (length == 0) {
        return fail_expecting(p, wanted);
    }
    if (length >= TD_SIGNATURE_NAME_SIZE) {
        return fail_at(p, p->at, "a name has at most %d characters", TD_SIGNATURE_NAME_SIZE - 1);
    }
    snprintf(word, TD_SIGNATURE_NAME_SIZE, "%.*s", (int)length, p->at);
    p->at += length;
    return true;
}

static bool read_name(parser *p, char name[TD_SIGNATURE_NAME_SIZE]) {
    const char *at = next(p);
    return read_word(p, "a name", name) &&
           (!td_is_reserved_name(name) || fail_at(p, at, "the name \"%s\" is reserved", name));
}

/* The length of the number at `at` if it has a point or an exponent, and else 0. */
static size_t real_length(const char *at) {
    static const char digits[] = "0123456789";
    const char *end = at + (*at == '-');
    size_t count = strspn(end, digits);
    const char *whole_end = end += count;
    if (*end == '.' && end[1] != '.') {
        count += strspn(end + 1, digits);
        end += 1 + strspn(end + 1, digits);
    }
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
        end = isdigit((unsigned char)*exponent) ? exponent + strspn(exponent, digits) : end;
    }
    return count > 0 && end > whole_end ? (size_t)(end - at) : 0;
}

/* ---- Names. ---- */

static int find_param(const td_signature *signature, const char *name) {
    int index = signature->param_count - 1;
    while (index >= 0 && strcasecmp(signature->params[index].name, name) != 0) {
        index--;
    }
    return index;
}

/* The last tensor of that name, or -1. */
static int find_tensor(const td_signature *signature, const char *name) {
    int index = signature->tensor_count - 1;
    while (index >= 0 && strcasecmp(signature->tensors[index].name, name) != 0) {
        index--;
    }
    return index;
}

/* Finds or adds a parameter. Returns -1 on failure. */
static int use_param(parser *p, const char *at, const char *name) {
    td_signature *signature = p->signature;
    int index = find_param(signature, name);
    if (find_tensor(signature, name) >= 0) {
        fail_at(p, at, "\"%s\" is a tensor, and cannot be a parameter too (letter case is ignored)",
                name);
        return -1;
    }
    if (index < 0 && signature->param_count == TD_MAX_PARAMS) {
        fail_at(p, at, "more parameters than the limit of %d", TD_MAX_PARAMS);
    } else if (index < 0) {
        index = signature->param_count++;
        snprintf(signature->params[index].name, TD_SIGNATURE_NAME_SIZE, "%s", name);
    }
    return index;
}

/* ---- Expressions. Each function returns NULL on failure. ---- */

static const td_formula *make(parser *p, td_formula_kind kind, int64_t value,
                              const td_formula *left, const td_formula *right) {
    const td_formula *formula = td_make_formula(p->signature, kind, value, left, right);
    if (!formula) {
        fail_at(p, p->at, "more operations than the limit of %d", TD_MAX_FORMULAS);
    }
    return formula;
}

static const td_formula *read_number(parser *p) {
    char *end = NULL;
    const char *at = p->at;
    int64_t value = strtoll(at, &end, 10);
    p->at = end;
    if (value > (int64_t)td_format_of(TD_I64)->max) {
        fail_at(p, at, "a number must be below 2^53");
        return NULL;
    }
    return make(p, TD_NUMBER, value, NULL, NULL);
}

static const td_formula *read_param_use(parser *p) {
    char name[TD_SIGNATURE_NAME_SIZE];
    const char *at = p->at;
    int param = read_name(p, name) ? use_param(p, at, name) : -1;
    if (param >= 0 && p->signature->params[param].is_real) {
        fail_at(p, at, "%s is a real parameter, but a formula takes only integers", name);
        return NULL;
    }
    return param < 0 ? NULL : make(p, TD_PARAM, param, NULL, NULL);
}

static const td_formula *read_sum(parser *p);

static const td_formula *read_operand(parser *p) {
    const char *at = next(p);
    if (++p->operands > MAX_OPERANDS) {
        fail_at(p, at, "a formula has at most %d operands", MAX_OPERANDS);
    } else if (real_length(at) > 0) {
        fail_at(p, at, "a formula takes only integers");
    } else if (at[0] == '-' && at[1] != '>') {
        p->at++;
        const td_formula *operand = read_operand(p);
        return operand ? make(p, TD_MINUS, 0, make(p, TD_NUMBER, 0, NULL, NULL), operand) : NULL;
    } else if (accept(p, "(")) {
        const td_formula *inner = read_sum(p);
        return inner && (accept(p, ")") || fail_expecting(p, "\")\"")) ? inner : NULL;
    } else if (isdigit((unsigned char)*at)) {
        return read_number(p);
    } else if (name_length(p) > 0) {
        return read_param_use(p);
    } else {
        fail_expecting(p, "a name or a number");
    }
    return NULL;
}

static const td_formula *read_product(parser *p) {
    const td_formula *product = read_operand(p);
    while (product && (*next(p) == '*' || *p->at == '/')) {
        const char *at = p->at;
        td_formula_kind kind = accept(p, "*") ? TD_TIMES : TD_QUOTIENT;
        if (kind == TD_QUOTIENT && !accept(p, "//")) {
            fail_at(p, at, "division is written //, and rounds down");
            return NULL;
        }
        const td_formula *right = read_operand(p);
        if (right && kind == TD_QUOTIENT && right->kind == TD_NUMBER && right->value < 1) {
            fail_at(p, at, "a divisor must be positive");
            return NULL;
        }
        product = right ? make(p, kind, 0, product, right) : NULL;
    }
    return product;
}

static const td_formula *read_sum(parser *p) {
    const td_formula *sum = read_product(p);
    while (sum && (*next(p) == '+' || (p->at[0] == '-' && p->at[1] != '>'))) {
        td_formula_kind kind = *p->at++ == '+' ? TD_PLUS : TD_MINUS;
        const td_formula *right = read_product(p);
        sum = right ? make(p, kind, 0, sum, right) : NULL;
    }
    return sum;
}

static const td_formula *read_formula(parser *p) {
    p->operands = 0;
    return read_sum(p);
}

/* ---- Ranges. ---- */

static bool read_range_end(parser *p, td_range_end *end) {
    const char *at = next(p);
    size_t length = real_length(at);
    if (length == 0) {
        end->formula = read_formula(p);
        end->real = end->formula ? (double)end->formula->value : 0;
        return end->formula != NULL;
    }
    char digits[64];
    snprintf(digits, sizeof digits, "%.*s", (int)length, at);
    end->real = strtod(digits, NULL);
    p->at += length;
    return (length < sizeof digits && fabs(end->real) <= FLT_MAX) ||
           fail_at(p, at, "a real number must fit f32");
}

static bool is_constant(const td_range_end *end) {
    return !end->formula || end->formula->kind == TD_NUMBER;
}

static bool at_end_of_range(parser *p) {
    const char *at = next(p);
    bool ends = !*at || *at == ',' || accept(p, "->") || accept_word(p, "distinct") ||
                accept_word(p, "offsets");
    p->at = at;
    return ends;
}

/* Reads LO..HI, and sets *is_real if either has a point or an exponent. */
static bool read_range(parser *p, td_range_end *low, td_range_end *high, bool *is_real) {
    const char *at = next(p);
    *high = (td_range_end){.real = INFINITY};
    if (!read_range_end(p, low) || !(accept(p, "..") || fail_expecting(p, "\"..\"")) ||
        !(at_end_of_range(p) || read_range_end(p, high))) {
        return false;
    }
    *is_real = !low->formula || (!high->formula && isfinite(high->real));
    return !is_constant(low) || !is_constant(high) || low->real <= high->real ||
           fail_at(p, at, "the range is empty");
}

static bool is_in_a_formula(const td_signature *signature, int param) {
    for (int i = 0; i < signature->formula_count; i++) {
        if (signature->formulas[i].params >> param & 1) {
            return true;
        }
    }
    return false;
}

static bool read_param(parser *p, const char *at, const char *name) {
    int index = use_param(p, at, name);
    if (index < 0) {
        return false;
    }
    td_signature_param *param = &p->signature->params[index];
    if (param->has_range) {
        return fail_at(p, at, "%s has a range already", name);
    }
    param->has_range = true;
    bool is_real = false;
    const char *range = next(p);
    if (!read_range(p, &param->low, &param->high, &is_real)) {
        return false;
    }
    param->is_real = is_real;
    bool constant = is_constant(&param->low) && is_constant(&param->high);
    if (is_real && is_in_a_formula(p->signature, index)) {
        return fail_at(p, at, "%s is used as an integer, so its range cannot be real", name);
    }
    if (is_real) {
        return (constant && isfinite(param->high.real)) ||
               fail_at(p, range, "a real parameter needs a number at both ends of its range");
    }
    for (const td_range_end *end = &param->low; end <= &param->high; end++) {
        if (end->formula && end->formula->params >> index & 1) {
            return fail_at(p, range, "the range of %s depends on itself", name);
        }
        if (end->formula && is_constant(end) && (end->real < INT32_MIN || end->real > INT32_MAX)) {
            return fail_at(p, range, "an integer parameter must fit 32 bits");
        }
    }
    return true;
}

/* ---- Tensors. ---- */

static bool read_extents(parser *p, td_signature_tensor *tensor) {
    if (accept(p, "]")) {
        return true;
    }
    do {
        const char *at = next(p);
        if (tensor->rank == TD_MAX_RANK) {
            return fail_at(p, at, "more axes than the limit of %d", TD_MAX_RANK);
        }
        const td_formula *extent = read_formula(p);
        if (!extent) {
            return false;
        }
        if (extent->kind == TD_NUMBER && extent->value < 1) {
            return fail_at(p, at, "a fixed extent must be at least 1");
        }
        tensor->axis_names[tensor->rank] = extent->text;
        tensor->extents[tensor->rank++] = extent;
    } while (accept(p, ","));
    return accept(p, "]") || fail_expecting(p, "\",\" or \"]\"");
}

static bool read_type(parser *p, td_signature_tensor *tensor) {
    char name[TD_SIGNATURE_NAME_SIZE];
    const char *at = next(p);
    if (!read_word(p, "a type", name)) {
        return false;
    }
    td_error unknown;
    int type = td_lookup(&td_types, name, &unknown);
    tensor->has_type = true;
    tensor->dtype = (td_dtype)type;
    return type >= 0 || fail_at(p, at, "%s", unknown.text);
}

static bool check_value_range(parser *p, const char *at, const td_signature_tensor *tensor,
                              bool is_real) {
    const td_format *format = td_format_of(tensor->has_type ? tensor->dtype : TD_F32);
    if (is_real && format->is_integer) {
        return fail_at(p, at, "%s holds integers, so its range cannot be real", tensor->name);
    }
    for (const td_range_end *end = &tensor->low; end <= &tensor->high; end++) {
        if (is_constant(end) && isfinite(end->real) &&
            (end->real < format->min || end->real > format->max)) {
            return fail_at(p, at, "%g does not fit %s", end->real, format->name);
        }
    }
    return true;
}

/* Reads what a tensor's values must be: `in LO..HI`, then `distinct` or `offsets`. */
static bool read_value_rules(parser *p, td_signature_tensor *tensor) {
    const char *at = next(p);
    bool is_real = false;
    tensor->has_range = accept_word(p, "in");
    const char *range = next(p);
    if (tensor->has_range && !(read_range(p, &tensor->low, &tensor->high, &is_real) &&
                               check_value_range(p, range, tensor, is_real))) {
        return false;
    }
    const char *word = next(p);
    tensor->distinct = accept_word(p, "distinct");
    tensor->offsets = !tensor->distinct && accept_word(p, "offsets");
    bool is_integer = tensor->has_type && td_format_of(tensor->dtype)->is_integer;
    if (tensor->is_output && p->at > at) {
        return fail_at(p, at, "only an input's values can be restricted");
    }
    if (tensor->offsets && !(is_integer && tensor->high.formula)) {
        return fail_at(p, word,
                       "offsets need an integer type and a range, as in \": i32 in 0..n\"");
    }
    return !tensor->distinct || is_integer || !tensor->has_range ||
           fail_at(p, word, "distinct values in a range need an integer type");
}

/* An optional output dNAME, a gradient, is there exactly when the optional input NAME is. */
static bool add_flag(parser *p, const char *at, td_signature_tensor *tensor) {
    td_signature *signature = p->signature;
    bool is_gradient = tensor->is_output && tolower((unsigned char)tensor->name[0]) == 'd';
    int input = is_gradient ? find_tensor(signature, tensor->name + 1) : -1;
    if (input >= 0 && signature->tensors[input].flag >= 0) {
        tensor->flag = signature->tensors[input].flag;
        return true;
    }
    tensor->flag = use_param(p, at, tensor->name);
    if (tensor->flag < 0) {
        return false;
    }
    td_signature_param *flag = &signature->params[tensor->flag];
    flag->has_range = true;
    flag->low = (td_range_end){make(p, TD_NUMBER, 0, NULL, NULL), 0};
    flag->high = (td_range_end){make(p, TD_NUMBER, 1, NULL, NULL), 1};
    return flag->low.formula && flag->high.formula;
}

/* An output with an input's name may repeat that input's extents and type, or leave them out. */
static bool read_in_place(parser *p, const char *at, td_signature_tensor *output, int source) {
    const td_signature_tensor *input = &p->signature->tensors[source];
    accept(p, "?");
    bool has_extents = accept(p, "[");
    if ((has_extents && !read_extents(p, output)) || (accept(p, ":") && !read_type(p, output))) {
        return false;
    }
    if ((has_extents && memcmp(output->extents, input->extents, sizeof input->extents) != 0) ||
        (output->has_type && !(input->has_type && input->dtype == output->dtype))) {
        return fail_at(p, at, "%s is updated in place, so it keeps the input's extents and type",
                       input->name);
    }
    *output = *input;
    output->is_output = true;
    output->source = source;
    output->has_range = output->distinct = output->offsets = false;
    return true;
}

static bool read_tensor(parser *p, const char *at, const char *name, bool is_output) {
    td_signature *signature = p->signature;
    int same = find_tensor(signature, name);
    if (same >= 0 && signature->tensors[same].is_output == is_output) {
        return fail_at(p, at, "there are two tensors named \"%s\" (letter case is ignored)", name);
    }
    if (same < 0 && find_param(signature, name) >= 0) {
        return fail_at(p, at,
                       "\"%s\" is a parameter, and cannot be a tensor too (letter case is ignored)",
                       name);
    }
    if (signature->tensor_count == TD_MAX_TENSORS) {
        return fail_at(p, at, "more tensors than the limit of %d", TD_MAX_TENSORS);
    }
    td_signature_tensor *tensor = &signature->tensors[signature->tensor_count];
    *tensor = (td_signature_tensor){.is_output = is_output, .source = -1, .flag = -1};
    snprintf(tensor->name, sizeof tensor->name, "%s", name);
    if (same < 0 && accept(p, "?") && !add_flag(p, at, tensor)) {
        return false;
    }
    signature->tensor_count++;
    if (same >= 0) {
        return read_in_place(p, at, tensor, same);
    }
    if (!accept(p, "[")) {
        return fail_expecting(p, is_output ? "\"[\", as no input has this name"
                                           : "\"[\" for a tensor, or \"in\" for a parameter");
    }
    return read_extents(p, tensor) && (!accept(p, ":") || read_type(p, tensor)) &&
           read_value_rules(p, tensor);
}

static bool read_list(parser *p, bool outputs) {
    do {
        char name[TD_SIGNATURE_NAME_SIZE];
        const char *at = next(p);
        if (!read_name(p, name)) {
            return false;
        }
        bool is_param = accept_word(p, "in");
        if (is_param && outputs) {
            return fail_at(p, at, "parameters stand before \"->\"");
        }
        if (!(is_param ? read_param(p, at, name) : read_tensor(p, at, name, outputs))) {
            return false;
        }
    } while (accept(p, ","));
    return true;
}

static void keep_text(td_signature *signature, const char *text) {
    char *to = signature->text;
    for (bool after_space = false; *text; text++) {
        bool is_space = isspace((unsigned char)*text);
        if (!is_space && after_space && to > signature->text) {
            *to++ = ' ';
        }
        if (!is_space) {
            *to++ = *text;
        }
        after_space = is_space;
    }
}

bool td_signature_parse(td_signature *signature, const char *text, td_error *error) {
    parser p = {signature, text, text, 0, error, false};
    if (strnlen(text, TD_MAX_SIGNATURE + 1) > TD_MAX_SIGNATURE) {
        return fail_at(&p, text + TD_MAX_SIGNATURE, "longer than the limit of %d characters",
                       TD_MAX_SIGNATURE);
    }
    keep_text(signature, text);
    bool has_inputs = strncmp(next(&p), "->", 2) != 0;
    return (!has_inputs || read_list(&p, false)) &&
           (accept(&p, "->") || fail_expecting(&p, "\",\" or \"->\"")) && read_list(&p, true) &&
           (!*next(&p) || fail_expecting(&p, "\",\" or the end"));
}

const td_formula *td_parse_expression(td_signature *scratch, const char *text, td_error *error) {
    parser p = {scratch, text, text, 0, error, true};
    const td_formula *formula = read_formula(&p);
    return formula && (!*next(&p) || fail_expecting(&p, "an operator")) ? formula : NULL;
}

bool td_same_signature(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, " \t\r\n");
        b += strspn(b, " \t\r\n");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b)) {
            return *a == *b;
        }
    }
}
