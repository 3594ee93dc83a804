/* A class of fault is met by some cases and not by others. */
#include <string.h>

#include "core/case_file.h"
#include "fuzz/generate/fault_classes.h"
#include "tests/unit.h"

/* The text is written with ' for ". */
static unsigned classes_of(const char *op, const char *params, const char *fill) {
    char json[512] = "";
    td_append(json, sizeof json, "{'op': '%s', 'params': {%s}, 'data': {'fill': '%s'}}", op, params,
              fill);
    for (char *quote = json; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    td_case c;
    td_error error;
    if (!td_case_parse(&c, json, strlen(json), TD_DEFAULT_LIMITS, &error)) {
        fail_msg("%s", error.text);
    }
    unsigned classes = td_fault_classes_of(&c);
    td_case_free(&c);
    return classes;
}

#define CONV "'in_channels': 2, 'out_channels': 2, 'size': 5, 'kernel': 2"

static void a_plain_case_meets_no_class(void **state) {
    (void)state;
    assert_int_equal(classes_of("conv2d", CONV, "exact"), 0);
}

static void unwritten_output_needs_an_output_that_is_easy_to_forget(void **state) {
    (void)state;
    static const struct {
        const char *op, *params, *fill;
        bool meets;
    } cases[] = {
        {"conv2d", CONV ", 'pad_begin': [0, 1]", "extreme", false},
        {"conv2d", CONV ", 'pad_begin': [0, 2]", "exact", true},
        {"conv2d", CONV ", 'pad_begin': [0, 2], 'dilation': 2", "exact", false},
        {"conv3d", CONV ", 'pad_end': [2, 0, 0]", "exact", true},
        {"conv3d", CONV ", 'pad_end': [2, 0, 0], 'stride': 2", "exact", false},
        {"deform_conv2d", CONV, "normal", false},
        {"deform_conv2d", CONV, "extreme", true},
        {"reflection_pad3d_grad", "'batch': 3, 'channels': 3, 'size': 2", "exact", true},
        {"reflection_pad3d_grad", "'batch': 4, 'channels': 4, 'size': 2", "exact", false},
    };
    int unwritten = 0;
    while (strcmp(td_fault_class_name(unwritten), "unwritten-output") != 0) {
        unwritten++;
    }
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        bool meets = classes_of(cases[i].op, cases[i].params, cases[i].fill) >> unwritten & 1;
        if (meets != cases[i].meets) {
            fail_msg("%s with %s, %s", cases[i].op, cases[i].params, cases[i].fill);
        }
    }
}

static void an_offset_is_far_from_2_to_the_31(void **state) {
    (void)state;
    td_error error;
    td_case c;
    td_case_init(&c, td_op_named("softmax", &error));
    td_shape_set(&c.shape, td_quantity_index(c.shape.op, "rows"), 0, 2);
    c.layout = TD_STRIDED;
    c.views[0] = (td_view){.set = true, .strides = {INT32_MAX, 1}, .offset = 5};
    unsigned near = td_fault_classes_of(&c);
    c.views[0].strides[0]++;
    unsigned added = td_fault_classes_of(&c) & ~near;
    assert_int_not_equal(added, 0);
    assert_string_equal(td_fault_class_name(__builtin_ctz(added)), "far-offsets");
}

static void a_race_needs_two_threads(void **state) {
    (void)state;
    td_error error;
    td_case c;
    td_case_init(&c, td_op_named("softmax", &error));
    unsigned unhinted = td_fault_classes_of(&c);
    td_tuning_set(&c.tuning, "threads", "1");
    assert_int_equal(td_fault_classes_of(&c), unhinted);
    td_tuning_set(&c.tuning, "threads", "2");
    unsigned added = td_fault_classes_of(&c) & ~unhinted;
    assert_int_not_equal(added, 0);
    assert_string_equal(td_fault_class_name(__builtin_ctz(added)), "races");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_case_meets_no_class),
        cmocka_unit_test(a_race_needs_two_threads),
        cmocka_unit_test(an_offset_is_far_from_2_to_the_31),
        cmocka_unit_test(unwritten_output_needs_an_output_that_is_easy_to_forget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
