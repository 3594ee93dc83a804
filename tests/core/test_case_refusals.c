/* Each bad case file is refused with its cause. */
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "core/json.h"
#include "tests/unit.h"

/* In these texts a backtick stands for a double quote. */
#define OPEN "{`op`: `conv2d`, `params`: {`in_channels`: 1, `out_channels`: 1, `kernel`: 1"
#define CONV OPEN ", `size`: [1, 2]}"
#define ATTN                                                                                       \
    "{`op`: `ms_deform_attn`, `params`: {`queries`: 1, `heads`: 1, `head_dim`: 1, `points`: 1"

typedef struct {
    const char *text, *message;
} refusal;

static char *with_quotes(const char *text) {
    char *copy = strdup(text);
    for (char *c = strchr(copy, '`'); c; c = strchr(c, '`')) {
        *c = '"';
    }
    return copy;
}

static void assert_refused(const char *text, size_t length, const char *message) {
    td_case c;
    td_error error;
    if (td_case_parse(&c, text, length, TD_DEFAULT_LIMITS, &error)) {
        fail_msg("accepted: %s", text);
    }
    if (!strstr(error.text, message) || error.ours) {
        fail_msg("wanted: %s\ngot: %s", message, error.text);
    }
}

static void assert_all_refused(const refusal *refusals, int count) {
    for (int i = 0; i < count; i++) {
        char *text = with_quotes(refusals[i].text), *message = with_quotes(refusals[i].message);
        assert_refused(text, strlen(text), message);
        free(text);
        free(message);
    }
}

static void bad_syntax_gets_its_place_and_cause(void **state) {
    (void)state;
    static const refusal refusals[] = {
        {" \r\n", "the file is empty"},
        {"{\r\n  `a`: [1, 2,\r\n]}", "line 2, column 13: JSON allows no trailing comma"},
        {"\xef\xbb\xbf{`\xc3\xa9`: 1,}", "line 1, column 8: JSON allows no trailing comma"},
        {"{\n// why\n}", "line 2, column 1: JSON allows no comment"},
        {"{} {}", "line 1, column 4: unexpected text after the end"},
        {"{'op': 1}", "line 1, column 2: a string needs plain double quotes"},
        {"{\n  op: 1}", "line 2, column 4: expected a value, a key in double quotes"},
        {"{`a`: 1, b: 1}", "line 1, column 11: expected a value, a key in double quotes"},
        {"{`a`: 1\n `b`: 2}",
         "line 2, column 2: expected a value, a key in double quotes, a comma"},
        {"{`a`: }", "line 1, column 7: expected a value"},
        {"{`a`: True}", "line 1, column 7: expected a value"},
        {"{`a`: [1, NaN]}", "line 1, column 11: write these as strings"},
        {"{`a`: [-Infinity]}", "line 1, column 8: write these as strings"},
        {"{`a`: [1, 2", "line 1, column 12: the text ends before"},
        {"{`a`: `b}\n", "line 1, column 7: this string is not closed"},
        {"{`a`: `C:\\dir`}", "line 1, column 10: a bad escape; write a backslash as"},
        {"{`a`: `\\ud800`}", "line 1, column 8: a bad escape"},
        {"{`op\\u0000`: 1}", "cannot hold \\u0000"},
        {"{\n`a`: `caf\xe9`}", "line 2, column 10: the encoding is not UTF-8"},
        {"\xff\xfe{", "line 1, column 1: the encoding is UTF-16"},
        {"[[[[[[[[[[[[[[[[[", "column 17: nesting is deeper than the limit of 16"},
    };
    assert_all_refused(refusals, TD_COUNT(refusals));
    assert_refused("```json\n{}", 10, "line 1, column 1: a Markdown fence");
    assert_refused("{\xc2\xa0}", 4, "line 1, column 2: a no-break space");
    assert_refused("{\0}\0", 4, "the encoding is UTF-16");
    assert_refused("{ } \0", 5, "column 5: a stray control character");
}

static void bad_keys_are_named(void **state) {
    (void)state;
    static const refusal refusals[] = {
        {"[]", "expected an object, found a list"},
        {"{`op`: `conv2d`}", "the key `params` is missing"},
        {"{`params`: {}}", "the key `op` is missing"},
        {"{`format`: 2, `novel`: 1}", "format: 2 needs a newer tilediff"},
        {CONV ", `dtpye`: `f32`}", "unknown key `dtpye`; did you mean `dtype`?"},
        {CONV ", `Dtype`: `f32`}", "did you mean `dtype`?"},
        {CONV ", `op`: `conv2d`}", "the key `op` is repeated"},
        {OPEN "}}", "params: the key `size` is missing"},
        {OPEN ", `kernel`: 1}}", "params: the key `kernel` is repeated"},
        {OPEN ", `strides`: 1}}", "params: unknown key `strides`; did you mean `stride`?"},
        {CONV ", `data`: {`sed`: 1}}", "data: unknown key `sed`; did you mean `seed`?"},
        {CONV ", `inputs`: {`bias`: [1]}}", "inputs: unknown input `bias`"},
        {CONV ", `expect`: {`x`: [1, 2]}}", "expect: unknown output `x`"},
        {CONV ", `tuning`: {`a`: 1, `a`: 1}}", "tuning: the key `a` is repeated"},
        {CONV ", `found`: {`cpu`: `any`}}", "found: the key `kind`"},
        {CONV ", `before`: [{}]}", "before[0]: the key `op` is missing"},
        {CONV ", `before`: [" CONV ", `before`: []}]}", "before[0]: these cases cannot have"},
    };
    assert_all_refused(refusals, TD_COUNT(refusals));
}

static void bad_values_are_named(void **state) {
    (void)state;
    static const refusal refusals[] = {
        {"{`op`: `conv2`, `params`: {}}", "did you mean `conv2d`?"},
        {CONV ", `dtype`: `f64`}", "dtype: unknown dtype `f64`"},
        {CONV ", `guard`: 1}", "guard: expected a string, found 1"},
        {CONV ", `note`: null}", "note: expected a string, found null"},
        {CONV ", `data`: {`seed`: -1}}", "data: seed: -1 is outside the range 0 to"},
        {CONV ", `data`: {`seed`: 9007199254740993}}", "is outside the range"},
        {CONV ", `tuning`: {`tile`: 1.5}}", "tuning: tile: expected a string or an integer"},
        {CONV ", `tuning`: {`a`: `0123456789012345678901234567890123`}}", "at most 31 bytes"},
        {OPEN ", `size`: [1, 2, 3]}}", "params.size: expected 2 values, found 3"},
        {OPEN ", `size`: 2.5}}", "params.size: expected an integer, found 2.5"},
        {OPEN ", `size`: `2`}}", "params.size: expected an integer, found the string `2`"},
        {OPEN ", `size`: true}}", "params.size: expected an integer, found true"},
        {OPEN ", `size`: [1, 0]}}", "params.size: 0 is outside the range 1 to 2147483647"},
        {OPEN ", `size`: 1e999}}", "params.size: inf is outside the range"},
        {OPEN ", `size`: 1, `batch`: [1]}}", "params.batch: expected an integer, found a list"},
        {OPEN ", `size`: 1, `groups`: 2}}", "params: in_channels (1) must be a multiple of groups"},
        {ATTN ", `level_heights`: [1, 2], `level_widths`: [1]}}",
         "level_widths: expected 2 values"},
        {ATTN ", `level_heights`: [], `level_widths`: 1}}", "level_heights: expected 1 to 32"},
        {ATTN ", `level_heights`: 1, `level_widths`: 1}, `dtype`: `i8`}", "does not take i8"},
        {CONV ", `inputs`: {`x`: [1]}}", "inputs.x: expected 2 values, found 1"},
        {CONV ", `inputs`: {`x`: [[1, 2]]}}", "inputs.x: expected one flat list"},
        {CONV ", `inputs`: {`x`: [1, null]}}", "inputs.x: element 1: expected a number"},
        {CONV ", `dtype`: `i8`, `inputs`: {`x`: [-128, 128]}}", "element 1: 128 is outside"},
        {CONV ", `dtype`: `i8`, `inputs`: {`x`: [1, 0.5]}}", "element 1: expected an integer"},
        {CONV ", `dtype`: `i8`, `expect`: {`y`: [`nan`, 1]}}", "expect.y: element 0: expected an"},
        {CONV ", `views`: {`x`: {`strides`: [2, 2, 2, 1]}}}", "views: only the layout `strided`"},
        {CONV ", `layout`: `strided`, `views`: {`x`: {`strides`: [1]}}}", "views.x: strides: exp"},
        {CONV ", `layout`: `strided`, `views`: {`x`: {`offset`: 1}}}", "`strides` is missing"},
    };
    assert_all_refused(refusals, TD_COUNT(refusals));
}

static void limits_apply_before_values_are_read(void **state) {
    (void)state;
    static const refusal refusals[] = {
        {OPEN ", `size`: 100000}, `inputs`: {`x`: [1]}}", "elements, above the limit"},
        {OPEN ", `size`: 2147483647, `batch`: 2147483647}}", "overflows 64 bits"},
    };
    assert_all_refused(refusals, TD_COUNT(refusals));
    char *text = malloc(TD_JSON_MAX_BYTES + 1);
    assert_non_null(text);
    memset(text, ',', TD_JSON_MAX_VALUES);
    assert_refused(text, TD_JSON_MAX_VALUES, "more values than the limit");
    assert_refused(text, TD_JSON_MAX_BYTES + 1, "larger than the limit");
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_syntax_gets_its_place_and_cause),
        cmocka_unit_test(bad_keys_are_named),
        cmocka_unit_test(bad_values_are_named),
        cmocka_unit_test(limits_apply_before_values_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
