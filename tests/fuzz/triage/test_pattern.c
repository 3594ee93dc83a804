/* Builds wrong outputs by hand, and checks how they are described. */
#include "fuzz/triage/diagnose/pattern.h"

#include "core/integer.h"
#include "tests/oracle/trial.h"

enum { X, W, BIAS, Y0, Y };
enum { IMAGES = 3, CHANNELS = 12, ROWS = 5, COLUMNS = 7, TERMS = 9 };
enum { PLANE = ROWS * COLUMNS, ELEMENTS = IMAGES * CHANNELS * PLANE };

typedef struct {
    int image, channel, row, column;
} position;

/* Two groups, each with 9 input and 6 output channels. */
static void start(trial *t) {
    trial_start(t,
                "{'op': 'conv2d', 'params': {'batch': 3, 'in_channels': 18, 'out_channels': 12,"
                "'groups': 2, 'size': [5, 7], 'kernel': 1, 'bias': 1, 'accumulate': 1}}",
                (td_contract){0});
}

static position position_of(int i) {
    return (position){i / PLANE / CHANNELS, i / PLANE % CHANNELS, i / COLUMNS % ROWS, i % COLUMNS};
}

static td_observed_output observed_output(const trial *t) {
    static const td_tolerance derived = {0};
    return (td_observed_output){t->oracle, &derived, t->output, t->values.at[t->output]};
}

static void assert_where(const trial *t, const char *expected) {
    char text[256];
    td_error error;
    td_observed_output observed = observed_output(t);
    succeed(td_describe_failing_positions(&observed, text, sizeof text, &error), &error);
    assert_string_equal(text, expected);
}

static void assert_values(const trial *t, const char *expected) {
    char text[256];
    td_error error;
    td_observed_output observed = observed_output(t);
    td_hypotheses *hypotheses = td_hypotheses_new(&observed, &error);
    succeed(hypotheses && td_hypotheses_test(hypotheses, &observed, &error), &error);
    td_hypotheses_describe(hypotheses, text, sizeof text);
    td_hypotheses_free(hypotheses);
    assert_string_equal(text, expected);
}

static void regions_are_named(void **state) {
    (void)state;
    static const struct {
        unsigned images, channels, rows, columns; /* a bit for each that fails */
        const char *words;
    } regions[] = {
        {0, 0, 0, 0, ""},
        {~0U, ~0U, ~0U, ~0U, "all elements"},
        {6, ~0U, ~0U, ~0U, "only in every image but the first"},
        {~0U, 0xe00, ~0U, ~0U, "only in the last 3 of 6 output channels of the last of 2 groups"},
        {~0U, 0x041, ~0U, ~0U, "only in the first of 6 output channels of each group"},
        {~0U, 0x03f, ~0U, ~0U, "only in the first of 2 groups"},
        {~0U, 0x0f0, ~0U, ~0U, "only in output channels 4 to 7"},
        {~0U, ~0U, ~0U, 0x40, "only in the last of 7 columns"},
        {~0U, ~0U, 3, ~0U, "only in the first 2 of 5 rows"},
        {~0U, ~0U, ~0U, 0x55, "only in columns 0 to 6 in steps of 2"},
        {2, ~0U, 0x11, ~0U, "only in image 1, in rows 0 and 4"},
        {~0U, ~0U, ~0U, 0x6d, "only in 5 of the 7 columns"},
    };
    trial t = {0};
    start(&t);
    for (int r = 0; r < TD_COUNT(regions); r++) {
        for (int i = 0; i < ELEMENTS; i++) {
            position p = position_of(i);
            unsigned fails = regions[r].images >> p.image & regions[r].channels >> p.channel &
                             regions[r].rows >> p.row & regions[r].columns >> p.column & 1;
            t.values.at[Y][i] = td_oracle_want(t.oracle, Y)[i] + fails;
        }
        assert_where(&t, regions[r].words);
    }
    trial_free(&t);
}

static void a_region_is_not_claimed_falsely(void **state) {
    (void)state;
    trial t = {0};
    start(&t);
    const double *want = td_oracle_want(t.oracle, Y);
    double *got = t.values.at[Y];
    for (int i = 0; i < ELEMENTS; i++) {
        got[i] = want[i] + (i % COLUMNS == COLUMNS - 1);
    }
    got[COLUMNS - 1] = want[COLUMNS - 1];
    assert_where(&t, "only in the last of 7 columns: 179 of those 180 elements");
    got[2] += 1;
    assert_where(&t, "only in columns 2 and 6: 180 of those 360 elements");
    for (uint64_t seed = 0; seed < 20; seed++) {
        memcpy(got, want, ELEMENTS * sizeof *got);
        for (uint64_t i = 0; i < 3; i++) {
            got[i * PLANE * CHANNELS + td_hash(seed, i) % (uint64_t)(PLANE * CHANNELS)] += 1;
        }
        assert_where(&t, "3 of 1260 elements, with no axis singled out");
    }
    trial_free(&t);
}

static void a_frame_is_put_down_to_the_padding(void **state) {
    (void)state;
    trial t = {0};
    trial_start(&t,
                "{'op': 'conv2d', 'params': {'in_channels': 1, 'out_channels': 1, 'size': 9,"
                "'kernel': 3, 'pad_begin': 1, 'pad_end': 1}}",
                (td_contract){0});
    for (int i = 0; i < 81; i++) {
        t.values.at[Y][i] = td_oracle_want(t.oracle, Y)[i] + (i / 9 % 8 == 0 || i % 9 % 8 == 0);
    }
    assert_where(&t, "only where the window reaches the padding");
    t.values.at[Y][40] += 1;
    assert_where(&t, "33 of 81 elements, with no axis singled out");
    for (int i = 0; i < 81; i++) {
        t.values.at[Y][i] = td_oracle_want(t.oracle, Y)[i] + (i % 9 == 8);
    }
    assert_where(&t, "only in the last of 9 columns (the right border); only where the window "
                     "reaches the padding");
    trial_free(&t);
}

static double sum_of_terms(const trial *t, position p, int first, int end) {
    double sum = 0;
    for (int k = first; k < end; k++) {
        int channel = p.image * 2 * TERMS + p.channel / 6 * TERMS + k;
        sum += t->values.at[X][channel * PLANE + p.row * COLUMNS + p.column] *
               t->values.at[W][p.channel * TERMS + k];
    }
    return sum;
}

typedef struct {
    const char *words;
    double value;
} mistake;

/* Mistake number `which`, at element i; no words past the last. */
static mistake mistake_at(const trial *t, int i, int which) {
    position p = position_of(i);
    const double *wants = td_oracle_want(t->oracle, Y), *biases = t->values.at[BIAS];
    double want = wants[i], bias = biases[p.channel], y0 = t->values.at[Y0][i];
    const mistake all[] = {
        {"got = want without the bias", want - bias},
        {"got = want without y0", want - y0},
        {"got = want without the bias and y0", want - bias - y0},
        {"the bias is added twice", want + bias},
        {"y0 is added twice", want + y0},
        {"got = 0", 0},
        {"got = -want", -want},
        {"got = the bias and y0 alone", bias + y0},
        {"got = want with the bias of the first group", want - bias + biases[p.channel % 6]},
        {"got = want with the bias of the previous output channel",
         want - bias + biases[p.channel - (p.channel > 0)]},
        {"the last 5 of 9 terms are missing (the last 5 input channels)",
         want - sum_of_terms(t, p, 4, TERMS)},
        {"the first of 9 terms is missing (the first input channel)",
         want - sum_of_terms(t, p, 0, 1)},
        {"the last 2 of 9 terms are added twice (the last 2 input channels)",
         want + sum_of_terms(t, p, 7, TERMS)},
        {"the last of 9 terms is replaced by term 2",
         want - sum_of_terms(t, p, 8, TERMS) + sum_of_terms(t, p, 2, 3)},
        {"got = want of the next row", wants[p.row < ROWS - 1 ? i + COLUMNS : i]},
        {"got = want of the column 3 places before", wants[p.column < 3 ? i : i - 3]},
        {NULL, 0}};
    return all[which];
}

static void mistakes_are_named_unless_one_element_disagrees(void **state) {
    (void)state;
    trial t = {0};
    start(&t);
    for (int which = 0; mistake_at(&t, 0, which).words; which++) {
        for (int i = 0; i < ELEMENTS; i++) {
            t.values.at[Y][i] = mistake_at(&t, i, which).value;
        }
        assert_values(&t, mistake_at(&t, 0, which).words);
        t.values.at[Y][ELEMENTS - 1] += 0.5;
        assert_values(&t, "");
    }
    trial_free(&t);
}

static void one_wrong_value_proves_no_mistake(void **state) {
    (void)state;
    trial t = {0};
    start(&t);
    for (int which = 0; mistake_at(&t, 0, which).words; which++) {
        memcpy(t.values.at[Y], td_oracle_want(t.oracle, Y), ELEMENTS * sizeof(double));
        t.values.at[Y][PLANE * 7 + 4] = mistake_at(&t, PLANE * 7 + 4, which).value;
        assert_values(&t, "");
    }
    trial_free(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_are_named),
        cmocka_unit_test(a_region_is_not_claimed_falsely),
        cmocka_unit_test(a_frame_is_put_down_to_the_padding),
        cmocka_unit_test(mistakes_are_named_unless_one_element_disagrees),
        cmocka_unit_test(one_wrong_value_proves_no_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
