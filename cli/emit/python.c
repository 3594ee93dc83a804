/* Prints a test as one pytest file: python_test/runner.py, with the case as data in its middle.
 * Text from a user or a target goes only into string literals, and those hold only printable ASCII.
 */
#include <inttypes.h>
#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/emit/emit.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/text.h"
#include "fuzz/targets/call.h"
#include "oracle/guard.h"

extern const unsigned char td_python_test_head[], td_python_test_tail[];

/* Unless the finding is a timeout, each call gets at least this long, because a module may have to
 * compile its kernels when the test first runs. */
static const double min_timeout_seconds = 120;

/* Returns the code point at *text, and advances *text past it. An invalid byte becomes a lone
 * surrogate, as under Python's "surrogateescape", so that a path still names the same file. */
static unsigned take_character(const char **text) {
    uint32_t code = 0;
    size_t size = td_utf8_decode(*text, strnlen(*text, sizeof code), &code);
    if (size == 0) {
        return 0xdc00U + (unsigned char)*(*text)++;
    }
    *text += size;
    return code;
}

/* Prints one string literal for each line of the text. Python joins them only inside brackets. */
static void print_string(FILE *to, const char *text) {
    fputc('"', to);
    for (const char *at = text ? text : ""; *at;) {
        unsigned code = take_character(&at);
        if (code == '\n') {
            fputs(*at ? "\\n\"\n        \"" : "\\n", to);
        } else if (code < ' ' || code > '~') {
            fprintf(to, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
        } else {
            fprintf(to, code == '"' || code == '\\' ? "\\%c" : "%c", (int)code);
        }
    }
    fputc('"', to);
}

static void print_text_field(FILE *to, const char *key, const char *text) {
    fprintf(to, "    \"%s\": ", key);
    print_string(to, text);
    fputs(",\n", to);
}

static void print_tuple(FILE *to, const int64_t *values, int count) {
    fputc('(', to);
    td_print_integers(to, values, count);
    fputs(count == 1 ? ",)" : ")", to);
}

static void print_arguments(FILE *to, const td_case *c) {
    td_call_frame frame;
    td_operands operands;
    td_call_build(&frame, c, &(td_operands){0}, NULL, NULL);
    td_shape_operands(&c->shape, c->dtype, &operands);
    const td_call *call = &frame.call;
    fprintf(to, "    \"arguments\": {\n        \"dtype\": \"%s\", \"layout\": \"%s\", ",
            call->dtype, call->layout);
    fprintf(to, "\"threads\": %d, \"hints\": {", call->threads);
    for (int h = 0; h < call->hint_count; h++) {
        fputs(h ? ", " : "", to);
        print_string(to, call->hints[h].name);
        fputs(": ", to);
        print_string(to, call->hints[h].value);
    }
    fputs("},\n", to);
    for (const td_named_param *p = call->params; p < call->params + call->param_count; p++) {
        int tensor = td_operand_index(&operands, p->name);
        if (tensor >= 0 && operands.at[tensor].role != TD_TENSOR_OUTPUT) {
            continue;
        }
        fprintf(to, "        \"%s\": ", p->name);
        if (p->is_list) {
            print_tuple(to, p->values, p->count);
        } else {
            fprintf(to, "%" PRId64, p->values[0]);
        }
        fputs(",\n", to);
    }
    for (const td_named_real *p = call->reals; p < call->reals + call->real_count; p++) {
        fprintf(to, "        \"%s\": %.16e,\n", p->name, p->value);
    }
    fputs("        # The call's inputs replace these.\n       ", to);
    for (int t = 0; t < operands.count && operands.at[t].role != TD_TENSOR_OUTPUT; t++) {
        fprintf(to, " \"%s\": None,", operands.at[t].name);
    }
    fprintf(to, "\n    },\n    \"has_signature\": %s, \"is_updated\": {",
            c->shape.op->signature ? "True" : "False");
    for (const td_operand *t = operands.at; t < operands.at + operands.count; t++) {
        if (t->role == TD_TENSOR_OUTPUT) {
            fprintf(to, "\"%s\": %s%s", t->name, t->in_place ? "True" : "False",
                    t + 1 < operands.at + operands.count ? ", " : "},\n");
        }
    }
}

static void print_output_fields(FILE *to, const td_test_tensor *tensor) {
    const td_operand *operand = &tensor->operand;
    if (!operand->in_place) {
        uint64_t poison = 0;
        td_store_poison(operand->dtype, &poison, 1);
        fprintf(to, ", \"poison\": 0x%" PRIx64, poison);
    }
    fputs(",\n    \"axes\": [", to);
    for (int axis = 0; axis < operand->rank && !operand->is_scalar; axis++) {
        const td_axis_map *map = &tensor->placement.map[axis];
        fputs(axis ? ", " : "", to);
        print_tuple(to, (int64_t[]){operand->dims[axis], map->block, map->inner, map->outer}, 4);
    }
    fputc(']', to);
}

static void print_tensor(FILE *to, const td_test_tensor *tensor) {
    static const char *const types[TD_TYPES] = {
        [TD_F32] = "float32",       [TD_F16] = "float16", [TD_BF16] = "bfloat16",
        [TD_I8] = "int8",           [TD_I32] = "int32",   [TD_U8] = "uint8",
        [TD_I64] = "int64",         [TD_BOOL] = "bool",   [TD_F8E4M3] = "float8_e4m3fn",
        [TD_F8E5M2] = "float8_e5m2"};
    const td_operand *operand = &tensor->operand;
    const td_placement *placement = &tensor->placement;
    int rank = operand->is_scalar ? 0 : placement->rank;
    fprintf(to, "CALL[\"tensors\"][\"%s\"] = {\n    \"dtype\": \"%s\", \"shape\": ", operand->name,
            types[operand->dtype]);
    print_tuple(to, placement->dims, rank);
    fputs(", \"strides\": ", to);
    print_tuple(to, placement->strides, rank);
    fprintf(to, ", \"lead\": %" PRId64 ", \"span\": %" PRId64 ",\n    \"canary\": 0x%016" PRIx64,
            placement->lead, placement->span, td_canary(operand->dtype, tensor->index));
    if (placement->runs > 0) {
        fprintf(to, ", \"run_length\": %" PRId64 ", \"runs\": [", placement->run_length);
        td_print_runs(to, placement);
        fputc(']', to);
    }
    if (tensor->accepted) {
        print_output_fields(to, tensor);
    }
    fputs("}\n", to);
    if (tensor->memory) {
        fprintf(to, "CALL[\"tensors\"][\"%s\"][\"input\"] = [\n", operand->name);
        td_print_memory_lines(to, tensor);
        fputs("]\n", to);
    }
    if (tensor->accepted) {
        fprintf(to, "CALL[\"tensors\"][\"%s\"][\"want\"] = [\n", operand->name);
        td_print_accepted_lines(to, tensor);
        fputs("]\n", to);
    }
}

static void print_call(FILE *to, const td_test_call *call, bool is_timeout) {
    char summary[1024];
    td_case_text(call->c, summary, sizeof summary);
    fputs("\nCALL = {\n", to);
    print_text_field(to, "summary", summary);
    print_text_field(to, "op", call->c->shape.op->name);
    print_arguments(to, call->c);
    fprintf(to, "    \"guard\": \"%s\", \"align\": %" PRId64 ", \"overread\": %" PRId64 ", ",
            td_guards.names[call->c->guard], call->contract.align, call->contract.overread);
    fprintf(to, "\"seconds\": %.3g,\n    \"tensors\": {},\n}\n",
            is_timeout ? call->seconds : fmax(call->seconds, min_timeout_seconds));
    for (int t = 0; t < call->tensor_count; t++) {
        print_tensor(to, &call->tensors[t]);
    }
    fputs("CASE[\"calls\"].append(CALL)\n", to);
}

/* Expresses the absolute `path` relative to the folder that holds the test. */
static void relative_path(const char *test_path, const char *path, char *relative, size_t size) {
    char copy[PATH_MAX], folder[PATH_MAX + 1];
    snprintf(copy, sizeof copy, "%s", test_path);
    relative[0] = '\0';
    size_t common_length = 0;
    if (realpath(dirname(copy), folder)) {
        td_append(folder, sizeof folder, "%s", folder[1] ? "/" : "");
        for (size_t i = 0; folder[i] && folder[i] == path[i]; i++) {
            common_length = folder[i] == '/' ? i + 1 : common_length;
        }
        for (const char *at = strchr(folder + common_length, '/'); at; at = strchr(at + 1, '/')) {
            td_append(relative, size, "../");
        }
    }
    td_append(relative, size, "%s", path + common_length);
}

/* Says where the test finds the module under test. The test must run without tilediff, so a
 * built-in module (torch, onnxruntime) is copied into it. Only those have install_advice. */
static bool print_module(FILE *to, const td_test *test, td_error *error) {
    const td_worker_command *command = &test->command;
    if (command->python.install_advice) {
        size_t length;
        char *source = td_file_read(command->source, 1 << 20, &length, error);
        fputs("    \"module\": [\"adapter.py\"],\n", to);
        print_text_field(to, "source", source);
        bool read = source != NULL;
        free(source);
        return read;
    }
    char relative[3 * PATH_MAX];
    relative_path(test->path, command->source, relative, sizeof relative);
    fputs("    # The first of these that exists, from this file's folder.\n    \"module\": [", to);
    print_string(to, relative);
    fputs(", ", to);
    print_string(to, command->source);
    fputs("],\n", to);
    return true;
}

bool td_print_python_test(FILE *to, const td_test *test, td_error *error) {
    fprintf(to, "%sCASE = {\n", (const char *)td_python_test_head);
    print_text_field(to, "note", test->c->note);
    print_text_field(to, "found", test->found);
    bool ok = print_module(to, test, error);
    print_text_field(to, "variant", test->command.variant);
    fprintf(to, "    \"repeats\": %d,\n    \"calls\": [],\n}\n", test->repeats);
    for (int i = 0; i < test->call_count; i++) {
        print_call(to, &test->calls[i], test->c->found.kind == TD_KIND_TIMEOUT);
    }
    fputs((const char *)td_python_test_tail, to);
    return ok;
}
