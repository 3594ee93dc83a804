/* What the Python side needs to know of operators and profiles to read a function's signature. */
#include "core/profile.h"
#include "core/profile/word.h"
#include "python/bridge.h"

/* The input that only cases with this flag have, or NULL. */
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

static void append_param(const td_op *op, int p, char *text, size_t size) {
    const td_quantity *param = &op->quantities[p];
    td_append(text, size, "%s\"%s\":[", p ? "," : "", param->name);
    if (param->fallback == TD_REQUIRED || param->role == TD_ROLE_BATCH) {
        td_append(text, size, "null");
    } else {
        td_append(text, size, "%lld", (long long)param->fallback);
    }
    const char *input = param->role == TD_ROLE_FLAG ? input_of_flag(op, p) : NULL;
    const char *quote = input ? "\"" : "";
    td_append(text, size, ",%d,%s%s%s]", param->opt_in, quote, input ? input : "null", quote);
}

static void append_op(const td_op *op, char *text, size_t size) {
    td_shape shape;
    td_operands operands;
    td_shape_init(&shape, op);
    td_shape_operands(&shape, TD_F32, &operands);
    td_append(text, size, "\"%s\":{\"inputs\":[", op->name);
    for (int t = 0; t < operands.count && operands.at[t].role != TD_TENSOR_OUTPUT; t++) {
        td_append(text, size, "%s\"%s\"", t ? "," : "", operands.at[t].name);
    }
    td_append(text, size, "],\"params\":{");
    for (int p = 0; p < op->param_count; p++) {
        append_param(op, p, text, size);
    }
    td_append(text, size, "}}");
}

void td_python_schema(char *text, size_t size) {
    text[0] = '\0';
    for (int i = 0; i < td_op_count(); i++) {
        td_append(text, size, i ? "," : "{");
        append_op(td_op_at(i), text, size);
    }
    td_append(text, size, "}");
}

/* A line whose types or layouts the operator lacks is left out, as td_profile_parse leaves it. */
static void append_line(const td_op *op, const td_word *words, int count, char *text, size_t size) {
    size_t start = strlen(text);
    td_error ignored;
    td_append(text, size, "op=%s", op->name);
    for (const td_word *word = words; word < words + count; word++) {
        td_binding binding;
        if (word->kind == TD_WORD_OP && !(word->members >> td_op_index(op) & 1)) {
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
        while (end < words->count && !words->at[end].leads) {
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
