/* Cases survive being written and read, in every form in which people save them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "core/dtype.h"
#include "core/integer.h"
#include "core/text.h"
#include "tests/unit.h"

#define PARAMS                                                                                     \
    "\"params\": {\"in_channels\": 1, \"out_channels\": 1, \"size\": [1, 3], \"kernel\": 1"

static td_case parsed(const char *text) {
    td_case c;
    td_error error;
    if (!td_case_parse(&c, text, strlen(text), TD_DEFAULT_LIMITS, &error)) {
        fail_msg("%s\n%s", error.text, text);
    }
    return c;
}

/* Returns the JSON text of a case, and frees the case. */
static char *printed(td_case c) {
    td_error error;
    char *text = td_case_print(&c, &error);
    assert_non_null(text);
    td_case_free(&c);
    return text;
}

static void assert_prints_as(const char *text, const char *expected) {
    char *got = printed(parsed(text));
    assert_string_equal(got, expected);
    free(got);
}

static const char every_section[] =
    "{\n"
    "  \"format\": 1,\n"
    "  \"op\": \"conv2d\",\n"
    "  \"dtype\": \"f16\",\n"
    "  \"layout\": \"strided\",\n"
    "  \"note\": \"caf\xc3\xa9, \\\"quoted\\\" // no comment,]\",\n"
    "  \"params\": {\"batch\": 1, \"in_channels\": 1, \"out_channels\": 1, \"groups\": 1, "
    "\"size\": [1, 3],\n"
    "    \"kernel\": [1, 1], \"stride\": [1, 1], \"dilation\": [1, 1], \"pad_begin\": [0, 0], "
    "\"pad_end\": [0, 0],\n"
    "    \"bias\": 1, \"accumulate\": 0, \"wide_output\": 0},\n"
    "  \"data\": {\"fill\": \"normal\", \"seed\": 9007199254740991},\n"
    "  \"guard\": \"end\",\n"
    "  \"views\": {\n"
    "    \"x\": {\"strides\": [6, 6, 6, 2], \"offset\": 5}\n"
    "  },\n"
    "  \"tuning\": {\"isa\": \"avx2\", \"cores\": 2, \"code\": \"007\"},\n"
    "  \"found\": {\n"
    "    \"kind\": \"wrong-value\",\n"
    "    \"target\": \"opt\",\n"
    "    \"version\": \"1\",\n"
    "    \"cpu\": \"any\",\n"
    "    \"message\": \"one\\ntwo\"\n"
    "  },\n"
    "  \"inputs\": {\n"
    "    \"x\": [0.1, -0.0, 65504]\n"
    "  },\n"
    "  \"expect\": {\n"
    "    \"y\": [\"nan\", \"inf\", \"-inf\"]\n"
    "  },\n"
    "  \"before\": [\n"
    "    {\n"
    "      \"op\": \"ms_deform_attn\",\n"
    "      \"dtype\": \"f32\",\n"
    "      \"layout\": \"contiguous\",\n"
    "      \"params\": {\"batch\": 1, \"queries\": 1, \"heads\": 1, \"head_dim\": 1, \"points\": "
    "1,\n"
    "        \"level_heights\": [4, 4, 4], \"level_widths\": [3, 2, 1], \"softmax\": 0},\n"
    "      \"data\": {\"fill\": \"exact\", \"seed\": 0},\n"
    "      \"guard\": \"both\"\n"
    "    }\n"
    "  ]\n"
    "}\n";

static void every_section_prints_as_it_was_read(void **state) {
    (void)state;
    assert_prints_as(every_section, every_section);
}

static void one_number_stands_for_every_axis(void **state) {
    (void)state;
    td_case c = parsed("{\"op\": \"ms_deform_attn\", \"params\": {\"queries\": 1, \"heads\": 1, "
                       "\"head_dim\": 1, \"points\": 1, \"level_heights\": 4, "
                       "\"level_widths\": [3, 2, 1]}}");
    assert_int_equal(c.shape.axes, 3);
    assert_int_equal(td_shape_named(&c.shape, "level_heights", 2), 4);
    td_case_free(&c);
}

static void typed_forms_mean_the_same_as_clean_ones(void **state) {
    (void)state;
    char *clean = printed(parsed("{\"op\": \"conv2d\", \"dtype\": \"f16\", " PARAMS
                                 ", \"bias\": 1}, \"data\": {\"fill\": \"normal\", \"seed\": 30}, "
                                 "\"tuning\": {\"isa\": \"avx2\", \"cores\": 2}, "
                                 "\"inputs\": {\"x\": [\"nan\", \"-inf\", 0.1]}}"));
    assert_prints_as("\xef\xbb\xbf{\r\n\t\"format\": 1.0, \"op\": \"Conv2D\",\r\n\"dtype\": "
                     "\"FP16\", " PARAMS ".0, \"bias\": true}, \"layout\": \"CONTIGUOUS\", "
                     "\"data\": {\"seed\": 3e1, \"fill\": \"Normal\"}, \"before\": [], "
                     "\"tuning\": {\"isa\": \"AVX2\", \"cores\": 2.0}, \"views\": {}, "
                     "\"inputs\": {\"x\": [\"NaN\", \"-Infinity\", 0.099976]}}\r\n\r\n",
                     clean);
    free(clean);
}

static void any_bytes_in_a_message_are_written_as_utf8(void **state) {
    (void)state;
    td_case c = parsed("{\"op\": \"conv2d\", " PARAMS "}}");
    c.found.kind = TD_KIND_ERROR;
    c.found.message =
        strdup("\x1b\"\\ \xc3\xa9 \xff \xed\xa0\x80 \xc0\x80 \xf0\x9f\x98\x80 \xe2\x82");
    char *text = printed(c);
    assert_int_equal(td_utf8_span(text, strlen(text)), strlen(text));
    c = parsed(text);
    assert_string_equal(c.found.message, "\x1b\"\\ \xc3\xa9 ? ??? ?? \xf0\x9f\x98\x80 ??");
    td_case_free(&c);
    free(text);
}

static uint64_t draw(uint64_t *random) {
    return *random = td_hash(*random, 0);
}

static void draw_shape(td_case *c, uint64_t *random) {
    td_error error;
    do {
        td_case_init(c, td_op_at((int)(draw(random) % td_op_count())));
        const td_op *op = c->shape.op;
        c->shape.axes = op->axes ? op->axes : 1 + (int)(draw(random) % 4);
        c->dtype = (td_dtype)(draw(random) % TD_DTYPES);
        c->layout = (td_layout)(draw(random) % TD_LAYOUTS);
        for (int p = 0; p < op->param_count; p++) {
            for (int axis = 0; axis < td_shape_width(&c->shape, p); axis++) {
                c->shape.value[p][axis] =
                    td_quantity_min(&op->quantities[p]) + (int64_t)(draw(random) % 3);
            }
        }
    } while (!td_case_check(c, (td_limits){400, INT64_MAX}, &error));
}

/* Any bit pattern of the type: subnormals, infinities and NaNs too. */
static double *draw_values(const td_operand *operand, uint64_t *random) {
    double *values = calloc((size_t)operand->count, sizeof *values);
    assert_non_null(values);
    for (int64_t i = 0; i < operand->count; i++) {
        void *bits = malloc(sizeof *random);
        draw(random);
        td_load(operand->dtype, &values[i], memcpy(bits, random, sizeof *random), 1);
        free(bits);
    }
    return values;
}

static void assert_same_values(const double *a, const double *b, int64_t count) {
    assert_int_equal(!a, !b);
    for (int64_t i = 0; a && b && i < count; i++) {
        if (!(isnan(a[i]) && isnan(b[i])) && (a[i] != b[i] || !signbit(a[i]) != !signbit(b[i]))) {
            fail_msg("%a came back as %a", a[i], b[i]);
        }
    }
}

static void assert_lines_fit(const char *text) {
    for (; *text; text += strcspn(text, "\n") + 1) {
        assert_in_range(strcspn(text, "\n"), 1, 100);
    }
}

static void random_cases_round_trip_exactly(void **state) {
    (void)state;
    uint64_t random = 1;
    for (int round = 0; round < 400; round++) {
        td_case c;
        draw_shape(&c, &random);
        c.fill = (td_fill)(draw(&random) % TD_FILLS);
        c.guard = (td_guard)(draw(&random) % TD_GUARDS);
        c.seed = draw(&random) >> 11;
        td_operands operands;
        td_shape_operands(&c.shape, c.dtype, &operands);
        for (int t = 0; t < operands.count; t++) {
            if (operands.at[t].rank > 0 && draw(&random) % 4) {
                (operands.at[t].role == TD_TENSOR_OUTPUT ? c.expect : c.inputs)[t] =
                    draw_values(&operands.at[t], &random);
            }
        }
        td_error error;
        char *text = td_case_print(&c, &error);
        assert_lines_fit(text);
        td_case back = parsed(text);
        assert_true(td_shape_equal(&c.shape, &back.shape));
        assert_true(c.dtype == back.dtype && c.layout == back.layout && c.fill == back.fill &&
                    c.guard == back.guard && c.seed == back.seed);
        for (int t = 0; t < operands.count; t++) {
            assert_same_values(c.inputs[t], back.inputs[t], operands.at[t].count);
            assert_same_values(c.expect[t], back.expect[t], operands.at[t].count);
        }
        td_case_free(&c);
        td_case_free(&back);
        free(text);
    }
}

/* A cut or a changed byte gives a message or a case, and never a read past the end. */
static void damaged_files_are_handled(void **state) {
    (void)state;
    uint64_t random = 2;
    const size_t whole = sizeof every_section - 1;
    for (size_t length = 1; length < 2 * whole - 1; length++) {
        bool cut = length < whole - 1;
        size_t size = cut ? length : whole;
        char *text = memcpy(malloc(size), every_section, size);
        if (!cut) {
            text[length % size] = (char)draw(&random);
        }
        td_case c;
        td_error error = {0};
        bool read = td_case_parse(&c, text, size, TD_DEFAULT_LIMITS, &error);
        assert_true(read ? !cut : error.text[0] && !error.ours);
        td_case_free(&c);
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_section_prints_as_it_was_read),
        cmocka_unit_test(one_number_stands_for_every_axis),
        cmocka_unit_test(typed_forms_mean_the_same_as_clean_ones),
        cmocka_unit_test(any_bytes_in_a_message_are_written_as_utf8),
        cmocka_unit_test(random_cases_round_trip_exactly),
        cmocka_unit_test(damaged_files_are_handled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
