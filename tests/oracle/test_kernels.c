/* Legal kernels raise no alarm, and planted faults do. TILEDIFF_TRIALS sets a longer run. */
#include <stdlib.h>

#include "core/integer.h"
#include "tests/oracle/kernel.h"

typedef struct {
    trial trial;
    kernel kernel;
    uint64_t random;
    int trials;
} fixture;

static int draw(fixture *b, int count) {
    b->random = td_hash(b->random, 0);
    return (int)(b->random % (uint64_t)count);
}

static int64_t draw_value(fixture *b, const td_quantity *quantity) {
    switch (quantity->role) {
    case TD_ROLE_FLAG:
        return draw(b, 2);
    case TD_ROLE_PAD:
        return draw(b, 3);
    case TD_ROLE_SIZE:
        return 1 + draw(b, draw(b, 8) ? 7 : 300);
    case TD_ROLE_CHANNELS:
        return 1 + draw(b, draw(b, 8) ? 6 : 64);
    case TD_ROLE_KERNEL:
        return 1 + draw(b, 3);
    default:
        return 1 + (draw(b, 3) == 0);
    }
}

static void draw_case(fixture *b, td_dtype dtype, td_fill fill) {
    td_case *c = &b->trial.c;
    const td_op *op;
    do { /* tests/legal has the kernels for operators with a signature */
        op = td_op_at(draw(b, td_op_count()));
    } while (op->signature);
    td_case_init(c, op);
    c->dtype = dtype;
    c->fill = fill;
    c->seed = (uint64_t)draw(b, 1 << 30);
    td_error error;
    do {
        c->shape.axes = op->axes ? op->axes : 1 + draw(b, 3);
        for (int p = 0; p < op->param_count; p++) {
            for (int axis = 0; axis < td_shape_width(&c->shape, p); axis++) {
                c->shape.value[p][axis] = draw_value(b, &op->quantities[p]);
            }
        }
    } while (!td_case_check(c, (td_limits){20000, 3000}, &error));
    trial_fill(&b->trial);
}

static td_dtype draw_float_type(fixture *b) {
    return (td_dtype)draw(b, TD_I8);
}

static style draw_style(fixture *b) {
    style s = {0};
    s.order = draw(b, 3);
    s.interpolation = draw(b, 3);
    s.store = draw(b, 3);
    s.fused = draw(b, 2);
    s.skips_zeros = draw(b, 2);
    s.grid_sample = draw(b, 2);
    s.through_tanh = draw(b, 2);
    s.truncates_operands = draw(b, 2);
    return s;
}

static td_contract draw_contract(fixture *b) {
    td_contract contract = {0};
    contract.storage_math = draw(b, 3) == 0;
    contract.operands = draw(b, 2) ? TD_OPERANDS_FULL : 1 + draw(b, 3);
    contract.normalised_coordinates = draw(b, 3) == 0;
    contract.flush = draw(b, 3) == 0;
    return contract;
}

static td_comparison judge(fixture *b, style s, td_contract declared) {
    trial_expect(&b->trial, declared);
    kernel_run(&b->kernel, &b->trial, s);
    return trial_compare(&b->trial);
}

static bool some_contract_accepts(fixture *b, td_contract *accepting) {
    return trial_find_contract(&b->trial, b->trial.values.at, accepting);
}

static void report(const fixture *b, const char *what, const td_comparison *comparison) {
    char words[512] = "", contract[128] = "", verdict[256];
    td_case_text(&b->trial.c, words, sizeof words);
    td_contract_words(&b->kernel.style.contract, contract, sizeof contract);
    td_comparison_text(comparison, &b->trial.operands, verdict, sizeof verdict);
    fail_msg("%s: %s [%s]: %s", what, words, contract, verdict);
}

static void run_legal_kernels(fixture *b, bool with_words) {
    for (int i = 0; i < b->trials; i++) {
        draw_case(b, draw_float_type(b), (td_fill)(i % TD_FILLS));
        style s = draw_style(b);
        s.contract = with_words ? draw_contract(b) : (td_contract){0};
        td_comparison comparison = judge(b, s, s.contract);
        if (comparison.kind != TD_KIND_NONE) {
            report(b, "false alarm", &comparison);
        }
        assert_true(comparison.error_ratio <= 1);
    }
}

static void legal_kernels_pass(void **state) {
    run_legal_kernels(*state, false);
}

static void declared_arithmetics_pass(void **state) {
    run_legal_kernels(*state, true);
}

static bool has_logits(const trial *t) {
    return td_shape_named(&t->c.shape, "softmax", 0) ||
           td_shape_named(&t->c.shape, "mask_sigmoid", 0);
}

static bool has_coordinates(const trial *t) {
    return t->c.shape.op->coordinate_map != NULL;
}

/* In 16 bits, sampling may have too few bits to be exact in the tensors' own type. */
static void no_contract_accepts_a_wrong_term_in_exact_data(void **state) {
    fixture *b = *state;
    int struck = 0;
    for (int i = 0; i < b->trials / 4; i++) {
        draw_case(b, draw_float_type(b), TD_FILL_EXACT);
        if (has_logits(&b->trial) || (has_coordinates(&b->trial) && b->trial.c.dtype != TD_F32)) {
            continue;
        }
        style s = draw_style(b);
        s.fault = i % 2 ? DROPPED_TERM : DOUBLED_TERM;
        td_comparison comparison = judge(b, s, (td_contract){0});
        struck += b->kernel.fault_applied;
        if (b->kernel.fault_applied && comparison.kind != TD_KIND_WRONG_VALUE) {
            report(b, "missed", &comparison);
        }
        if (b->kernel.fault_applied && some_contract_accepts(b, &b->kernel.style.contract)) {
            report(b, "excused", &comparison);
        }
    }
    assert_true(struck > b->trials / 10);
}

static uint64_t output_hash(const trial *t) {
    uint64_t hash = 0;
    for (int64_t i = 0; i < t->operands.at[t->output].count; i++) {
        double value = t->values.at[t->output][i];
        hash = td_hash(hash, isfinite(value) ? (uint64_t)(int64_t)fmod(value * 0x1p30, 0x1p62) : 1);
    }
    return hash;
}

/* The percentage that fail, of 100 cases in which the fault changes the output. */
static int caught(fixture *b, td_dtype dtype, td_fill fill, fault planted) {
    int failures = 0;
    for (int changed = 0; changed < 100;) {
        draw_case(b, dtype, fill);
        kernel_run(&b->kernel, &b->trial, (style){0});
        uint64_t correct = output_hash(&b->trial);
        failures += judge(b, (style){.fault = planted}, (td_contract){0}).kind != TD_KIND_NONE;
        changed += output_hash(&b->trial) != correct;
    }
    return failures;
}

static void wrong_rounding_is_caught(void **state) {
    for (td_dtype dtype = TD_F16; dtype <= TD_BF16; dtype++) {
        assert_in_range(caught(*state, dtype, TD_FILL_NORMAL, TRUNCATED_OUTPUT), 70, 100);
        assert_in_range(caught(*state, dtype, TD_FILL_NORMAL, ROUNDED_TWICE), 50, 100);
    }
}

static void a_leaked_nan_is_caught(void **state) {
    assert_in_range(caught(*state, TD_F32, TD_FILL_NONFINITE, CLAMPED_PIXEL), 70, 100);
}

static void undeclared_words_are_caught_and_named(void **state) {
    fixture *b = *state;
    const struct {
        td_dtype dtype;
        td_fill fill;
        td_contract contract;
    } words[] = {{TD_F32, TD_FILL_NORMAL, {.operands = TD_OPERANDS_TF32}},
                 {TD_F32, TD_FILL_NORMAL, {.operands = TD_OPERANDS_BF16}},
                 {TD_BF16, TD_FILL_POSITIVE, {.storage_math = true}},
                 {TD_F16, TD_FILL_EXTREME, {.flush = true}},
                 {TD_F32, TD_FILL_EXACT, {.normalised_coordinates = true}}};
    for (int w = 0; w < TD_COUNT(words); w++) {
        char wanted[128] = "";
        td_contract_words(&words[w].contract, wanted, sizeof wanted);
        int failures = 0, named = 0;
        for (int i = 0; i < 200; i++) {
            draw_case(b, words[w].dtype, words[w].fill);
            td_comparison comparison =
                judge(b, (style){.contract = words[w].contract}, (td_contract){0});
            if (comparison.kind == TD_KIND_NONE) {
                continue;
            }
            td_contract accepting;
            if (!some_contract_accepts(b, &accepting)) {
                report(b, "not excused", &comparison);
            }
            assert_int_equal(trial_compare(&b->trial).failed, comparison.failed);
            char given[128] = "";
            td_contract_words(&accepting, given, sizeof given);
            failures++;
            named += strcmp(given, wanted) == 0;
        }
        print_message("%s: caught in %d of 200 cases, named in %d\n", wanted, failures, named);
        assert_true(failures >= 10 && 2 * named > failures);
    }
}

static int set_up(void **state) {
    fixture *b = calloc(1, sizeof *b);
    const char *trials = getenv("TILEDIFF_TRIALS");
    if (b) {
        b->trials = trials ? (int)strtol(trials, NULL, 10) : 4000;
    }
    *state = b;
    return b ? 0 : -1;
}

static int tear_down(void **state) {
    trial_free(&((fixture *)*state)->trial);
    free(*state);
    return 0;
}

#define BENCH_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {BENCH_TEST(legal_kernels_pass),
                                       BENCH_TEST(declared_arithmetics_pass),
                                       BENCH_TEST(no_contract_accepts_a_wrong_term_in_exact_data),
                                       BENCH_TEST(wrong_rounding_is_caught),
                                       BENCH_TEST(a_leaked_nan_is_caught),
                                       BENCH_TEST(undeclared_words_are_caught_and_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
