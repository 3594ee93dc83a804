#include "tests/fuzz/targets/fixture.h"

fixture *fixture_open(const char *spec) {
    td_error error;
    fixture *f = calloc(1, sizeof *f);
    assert_non_null(f);
    f->target = td_target_open(&(td_target_options){.spec = spec}, &error);
    if (!f->target) {
        fail_msg("%s", error.text);
    }
    td_case_init(&f->c, td_op_named("conv2d", &error));
    fixture_set(f, "size", 0, 3);
    fixture_set(f, "size", 1, 5);
    f->request = (td_request){.c = &f->c,
                              .operands = &f->operands,
                              .inputs = &f->inputs,
                              .contract = &f->contract,
                              .guard = TD_GUARD_END,
                              .timeout = 60};
    return f;
}

void fixture_close(fixture *f) {
    td_target_close(f->target);
    td_values_free(&f->inputs);
    td_case_free(&f->c);
    free(f);
}

int fixture_setup(void **state) {
    *state = fixture_open(PLANTED);
    return 0;
}

int fixture_teardown(void **state) {
    fixture_close(*state);
    return 0;
}

void fixture_set(fixture *f, const char *param, int axis, int64_t value) {
    td_shape_set(&f->c.shape, td_quantity_index(f->c.shape.op, param), axis, value);
}

void fixture_start(fixture *f, const char *act, const char *tensor, long at) {
    td_error error;
    char number[32];
    snprintf(number, sizeof number, "%ld", at);
    td_tuning_set(&f->c.tuning, "act", act);
    td_tuning_set(&f->c.tuning, "tensor", tensor);
    td_tuning_set(&f->c.tuning, "at", number);
    f->c.seed++;
    td_shape_operands(&f->c.shape, f->c.dtype, &f->operands);
    if (!td_values_fill(&f->inputs, &f->c, &f->operands, &error) ||
        !td_target_start(f->target, &f->request, &error)) {
        fail_msg("%s", error.text);
    }
}

const td_outcome *fixture_finish(fixture *f) {
    td_error error;
    if (!td_target_finish(f->target, &f->outcome, &error)) {
        fail_msg("%s", error.text);
    }
    return &f->outcome;
}

const td_outcome *fixture_call(fixture *f, const char *act, const char *tensor, long at) {
    fixture_start(f, act, tensor, at);
    return fixture_finish(f);
}

void fixture_expect_correct(fixture *f) {
    f->request.timeout = 60;
    const td_outcome *outcome = fixture_call(f, NULL, NULL, 0);
    int x = td_operand_index(&f->operands, "x"), y = td_operand_index(&f->operands, "y");
    assert_string_equal(outcome->message, "");
    assert_string_equal(outcome->printed, "");
    assert_int_equal(outcome->kind, TD_KIND_NONE);
    assert_int_equal(outcome->path_count, 0);
    assert_null(outcome->outputs[x]);
    assert_non_null(outcome->outputs[y]);
    assert_memory_equal(outcome->outputs[y], f->inputs.at[x],
                        (size_t)f->operands.at[y].count * sizeof(double));
}

void fixture_expect(fixture *f, td_kind kind, const char *message) {
    f->outcome.message[td_length_without_site(f->outcome.message)] = '\0';
    assert_string_equal(f->outcome.message, message);
    assert_int_equal(f->outcome.kind, kind);
    fixture_expect_correct(f);
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) {
        fail_msg("\"%s\" lacks \"%s\"", text, part);
    }
}

bool is_worker(int argc, char **argv) {
    return argc > 1 && strcmp(argv[1], TD_WORKER_COMMAND) == 0;
}
