/* Prints a test as one C file: c_test/types.h, the case as data, then c_test/test_main.c. Text from
 * a user or a target goes only into string literals, never into a comment. The names of a signature
 * are identifiers, and each comes after a prefix that keeps it apart from every other. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "cli/emit/emit.h"
#include "core/dtype.h"
#include "core/text.h"
#include "fuzz/targets/call.h"
#include "oracle/guard.h"

extern const unsigned char td_c_test_types[], td_c_test_runner[];

static const char preamble[] =
    "/* A regression test that `tilediff minimise --emit c` wrote. It needs only the plug-in "
    "header:\n"
    " *\n"
    " *     cc -I tilediff/core/include test.c mine.c -lm && ./a.out\n"
    " *\n"
    " * Exit status: 0 passed, 1 failed, 2 could not run, 3 the kernel declined the case.\n"
    " * -DTEST_SECONDS=60 sets the time limit of a call, and -DTEST_VARIANT='\"name\"' the "
    "variant.\n"
    " * In a debugger, run it with --child. The case comes after the types. */\n";

/* Returns the size in bytes of the first character if it may appear unescaped in source, or else 0.
 * Invalid UTF-8 and control characters may not. Nor may U+2000 to U+207F, which include the
 * bidirectional marks that make an editor reorder a line. */
static size_t printable_size(const char *text) {
    uint32_t code = 0;
    size_t size = td_utf8_decode(text, strnlen(text, sizeof code), &code);
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    return is_control || (code >= 0x2000 && code <= 0x207f) ? 0 : size;
}

/* Prints a string literal. A long one is split after a space into adjacent literals. */
static void print_string(FILE *to, const char *text) {
    enum { LITERAL_LENGTH = 80 };
    fputc('"', to);
    for (const char *at = text ? text : "", *literal_start = at; *at;) {
        size_t size = printable_size(at);
        if (size == 0) {
            fprintf(to, *at == '\n' ? "\\n" : "\\%03o", (unsigned char)*at);
        } else {
            /* A question mark is escaped so that no trigraph forms. */
            fprintf(to, "%s%.*s", strchr("\"\\?", *at) ? "\\" : "", (int)size, at);
        }
        at += size ? size : 1;
        if (at - literal_start >= LITERAL_LENGTH && at[-1] == ' ' && *at) {
            fputs("\"\n        \"", to);
            literal_start = at;
        }
    }
    fputc('"', to);
}

static void print_text_field(FILE *to, const char *field, const char *text) {
    fprintf(to, "    .%s = ", field);
    print_string(to, text);
    fputs(",\n", to);
}

static void print_enumerator(FILE *to, const char *name) {
    for (; *name; name++) {
        fputc(toupper((unsigned char)*name), to);
    }
}

static void print_list(FILE *to, const int64_t *values, int count) {
    fputc('{', to);
    td_print_integers(to, values, count);
    fputc('}', to);
}

static void print_params(FILE *to, const char *id, const td_call *call) {
    for (int p = 0; p < call->param_count; p++) {
        fprintf(to, "static const int64_t %s_param_%s[] = ", id, call->params[p].name);
        print_list(to, call->params[p].values, call->params[p].count);
        fputs(";\n", to);
    }
    fprintf(to, "static const td_named_param %s_params[] = {\n", id);
    for (const td_named_param *p = call->params; p < call->params + call->param_count; p++) {
        fprintf(to, "    {\"%s\", %s_param_%s, %d, %d},\n", p->name, id, p->name, p->count,
                p->is_list);
    }
    fprintf(to, "    {NULL, NULL, 0, 0}};\nstatic const td_named_real %s_reals[] = {\n", id);
    for (const td_named_real *p = call->reals; p < call->reals + call->real_count; p++) {
        fprintf(to, "    {\"%s\", %.17g},\n", p->name, p->value);
    }
    fprintf(to, "    {NULL, 0}};\nstatic const td_named_hint %s_hints[] = {\n", id);
    for (int h = 0; h < call->hint_count; h++) {
        fputs("    {", to);
        print_string(to, call->hints[h].name);
        fputs(", ", to);
        print_string(to, call->hints[h].value);
        fputs("},\n", to);
    }
    fputs("    {NULL, NULL}};\n", to);
}

static void print_values(FILE *to, const char *id, const td_test_tensor *tensor) {
    const td_operand *operand = &tensor->operand;
    if (tensor->memory) {
        fprintf(to, "\nstatic const char *const %s_input_%s[] = {\n", id, operand->name);
        td_print_memory_lines(to, tensor);
        fputs("    NULL};\n", to);
    }
    if (tensor->placement.runs > 0) {
        fprintf(to, "static const int64_t %s_runs_%s[] = {", id, operand->name);
        td_print_runs(to, &tensor->placement);
        fputs("};\n", to);
    }
    if (tensor->accepted) {
        fprintf(to, "\nstatic const char *const %s_want_%s[] = {\n", id, operand->name);
        td_print_accepted_lines(to, tensor);
        fprintf(to, "    NULL};\nstatic const logical_axis %s_axes_%s[] = {\n    ", id,
                operand->name);
        for (int axis = 0; axis < operand->rank && !operand->is_scalar; axis++) {
            const td_axis_map *map = &tensor->placement.map[axis];
            print_list(to, (int64_t[]){operand->dims[axis], map->block, map->inner, map->outer}, 4);
            fputs(", ", to);
        }
        fputs("{-1, 0, 0, 0}};\n", to);
    }
}

static void print_tensor(FILE *to, const char *id, const td_test_tensor *tensor) {
    const td_operand *operand = &tensor->operand;
    const td_placement *placement = &tensor->placement;
    fprintf(to, "    {.name = \"%s\", .slot = %d, .type = ", operand->name, tensor->index);
    print_enumerator(to, td_format_of(operand->dtype)->name);
    fprintf(to, ", .rank = %d,\n     .shape = ", operand->is_scalar ? 0 : placement->rank);
    print_list(to, placement->dims, placement->rank);
    fputs(", .strides = ", to);
    print_list(to, placement->strides, placement->rank);
    fprintf(to, ", .lead = %" PRId64 ", .span = %" PRId64 ",\n", placement->lead, placement->span);
    fprintf(to,
            "     .run_count = %" PRId64 ", .run_length = %" PRId64 ", .runs = ", placement->runs,
            placement->run_length);
    fprintf(to, placement->runs > 0 ? "%s_runs_%s,\n" : "NULL,\n", id, operand->name);
    fprintf(to,
            "     .canary = 0x%016" PRIx64 ", .input = ", td_canary(operand->dtype, tensor->index));
    fprintf(to, tensor->memory ? "%s_input_%s" : "NULL", id, operand->name);
    if (tensor->accepted) {
        uint64_t poison = 0;
        td_store_poison(operand->dtype, &poison, !operand->in_place);
        fprintf(to, ",\n     .want = %s_want_%s, .axes = %s_axes_%s, .poison = 0x%" PRIx64 "},\n",
                id, operand->name, id, operand->name, poison);
    } else {
        fputs(", .want = NULL, .axes = NULL, .poison = 0},\n", to);
    }
}

static void print_call(FILE *to, int number, const td_test_call *call) {
    char id[24], summary[1024];
    td_call_frame frame;
    snprintf(id, sizeof id, "call%d", number);
    td_case_text(call->c, summary, sizeof summary);
    td_call_build(&frame, call->c, &(td_operands){0}, NULL, NULL);
    fprintf(to, "\n/* ---- Call %d. ---- */\n\n", number);
    print_params(to, id, &frame.call);
    for (int t = 0; t < call->tensor_count; t++) {
        print_values(to, id, &call->tensors[t]);
    }
    fprintf(to, "\nstatic const test_tensor %s_tensors[] = {\n", id);
    for (int t = 0; t < call->tensor_count; t++) {
        print_tensor(to, id, &call->tensors[t]);
    }
    fprintf(to, "};\n\nstatic const test_call %s = {\n", id);
    print_text_field(to, "summary", summary);
    fprintf(to, "    .op = \"%s\", .dtype = \"%s\", .layout = \"%s\", .threads = %d,\n",
            frame.call.op, frame.call.dtype, frame.call.layout, frame.call.threads);
    fputs("    .guard = ", to);
    print_enumerator(to, td_guards.names[call->c->guard]);
    fprintf(to, ", .align = %" PRId64 ", .overread = %" PRId64 ", .seconds = %.2g,\n",
            call->contract.align, call->contract.overread, call->seconds);
    fprintf(to, "    .param_count = %d, .real_count = %d, .hint_count = %d, .tensor_count = %d,\n",
            frame.call.param_count, frame.call.real_count, frame.call.hint_count,
            call->tensor_count);
    fprintf(to, "    .params = %s_params, .reals = %s_reals, .hints = %s_hints, ", id, id, id);
    fprintf(to, ".tensors = %s_tensors};\n", id);
}

static void print_case(FILE *to, const td_test *test) {
    fputs("\n/* ---- The case. ---- */\n\n#ifndef TEST_VARIANT\n#define TEST_VARIANT ", to);
    fputs("recorded_variant\nstatic const char recorded_variant[] = ", to);
    print_string(to, test->command.variant);
    fputs(";\n#endif\n\nstatic const test_call *const calls[] = {", to);
    for (int i = 0; i < test->call_count; i++) {
        fprintf(to, "%s&call%d,", i % 8 ? " " : "\n    ", i + 1);
    }
    fputs("\n};\n\nconst test_case tilediff_test_case = {\n", to);
    print_text_field(to, "note", test->c->note);
    print_text_field(to, "found", test->found);
    fprintf(to, "    .variant = TEST_VARIANT, .repeats = %d, .call_count = %d, .calls = calls};\n",
            test->repeats, test->call_count);
}

bool td_print_c_test(FILE *to, const td_test *test, td_error *error) {
    (void)error;
    fputs(preamble, to);
    fputs((const char *)td_c_test_types, to);
    for (int i = 0; i < test->call_count; i++) {
        print_call(to, i + 1, &test->calls[i]);
    }
    print_case(to, test);
    fputs((const char *)td_c_test_runner, to);
    return true;
}
