/* transform=1, against a Winograd F(6,3) kernel and an FFT kernel in f32. */
#include <complex.h>
#include <math.h>

#include "tests/oracle/trial.h"

enum { TILE = 8, TAPS = 3, OUT = 6, CHANNELS = 3 };

typedef struct {
    float at[TILE][TILE];
} matrix;

static const matrix INPUT = {{{1, 0, -5.25F, 0, 5.25F, 0, -1, 0},
                              {0, 1, 1, -4.25F, -4.25F, 1, 1, 0},
                              {0, -1, 1, 4.25F, -4.25F, -1, 1, 0},
                              {0, 0.5F, 0.25F, -2.5F, -1.25F, 2, 1, 0},
                              {0, -0.5F, 0.25F, 2.5F, -1.25F, -2, 1, 0},
                              {0, 2, 4, -2.5F, -5, 0.5F, 1, 0},
                              {0, -2, 4, 2.5F, -5, -0.5F, 1, 0},
                              {0, -1, 0, 5.25F, 0, -5.25F, 0, 1}}};
static const float POINTS[TILE - 1] = {0, 1, -1, 2, -2, 0.5F, -0.5F};
static const float SCALES[TILE - 1] = {1,        -2.F / 9,  -2.F / 9, 1.F / 90,
                                       1.F / 90, 32.F / 45, 32.F / 45};

/* The matrix product t * m * transpose(t). */
static matrix transformed(const matrix *t, matrix m) {
    for (int pass = 0; pass < 2; pass++) {
        matrix product = {0};
        for (int i = 0; i < TILE; i++) {
            for (int j = 0; j < TILE; j++) {
                for (int k = 0; k < TILE; k++) {
                    product.at[j][i] += t->at[i][k] * m.at[k][j];
                }
            }
        }
        m = product;
    }
    return m;
}

static matrix plane_of(const trial *t, const char *name, int channel, int side) {
    const double *values = t->values.at[td_operand_index(&t->operands, name)];
    matrix m = {0};
    for (int i = 0; i < side * side; i++) {
        m.at[i / side][i % side] = (float)values[channel * side * side + i];
    }
    return m;
}

static matrix winograd(const trial *t) {
    matrix filter = {0}, output = {0}, sum = {0};
    for (int p = 0; p < TILE - 1; p++) {
        for (int power = 0; power < OUT; power++) {
            output.at[power][p] = powf(POINTS[p], (float)power);
            filter.at[p][power] = power < TAPS ? SCALES[p] * output.at[power][p] : 0;
        }
    }
    filter.at[TILE - 1][TAPS - 1] = output.at[OUT - 1][TILE - 1] = 1;
    for (int c = 0; c < CHANNELS; c++) {
        matrix x = transformed(&INPUT, plane_of(t, "x", c, TILE));
        matrix w = transformed(&filter, plane_of(t, "w", c, TAPS));
        for (int i = 0; i < TILE * TILE; i++) {
            sum.at[i / TILE][i % TILE] += x.at[i / TILE][i % TILE] * w.at[i / TILE][i % TILE];
        }
    }
    return transformed(&output, sum);
}

/* Stockham's radix-2 FFT of a tile's rows laid end to end. */
static void fft(float complex data[TILE * TILE], float sign) {
    enum { HALF = TILE * TILE / 2 };
    float complex from[TILE * TILE];
    for (int span = 1; span <= HALF; span *= 2) {
        memcpy(from, data, sizeof from);
        for (int i = 0; i < HALF; i++) {
            int k = i % span;
            float complex odd = from[HALF + i] * (float complex)cexp(sign * M_PI * k / span * I);
            data[2 * i - k] = from[i] + odd;
            data[2 * i - k + span] = from[i] - odd;
        }
    }
}

static void spectrum_of(matrix m, float complex spectrum[TILE * TILE]) {
    for (int i = 0; i < TILE * TILE; i++) {
        spectrum[i] = m.at[i / TILE][i % TILE];
    }
    fft(spectrum, -1);
}

static matrix fourier(const trial *t) {
    float complex x[TILE * TILE], w[TILE * TILE], sum[TILE * TILE] = {0};
    for (int c = 0; c < CHANNELS; c++) {
        spectrum_of(plane_of(t, "x", c, TILE), x);
        spectrum_of(plane_of(t, "w", c, TAPS), w);
        for (int i = 0; i < TILE * TILE; i++) {
            sum[i] += x[i] * conjf(w[i]);
        }
    }
    fft(sum, 1);
    matrix y;
    for (int i = 0; i < TILE * TILE; i++) {
        y.at[i / TILE][i % TILE] = crealf(sum[i]) / (TILE * TILE);
    }
    return y;
}

static void run(trial *t, int seed, td_fill fill, td_contract contract) {
    char text[256] = "";
    td_append(text, sizeof text,
              "{'op':'conv2d','params':{'in_channels':%d,'out_channels':1,'size':%d,'kernel':%d},"
              "'data':{'fill':'%s','seed':%d}}",
              CHANNELS, TILE, TAPS, td_fills.names[fill], seed);
    trial_start(t, text, contract);
    matrix y = seed % 2 ? winograd(t) : fourier(t);
    for (int i = 0; i < OUT * OUT; i++) {
        t->values.at[t->output][i] = y.at[i / OUT][i % OUT];
    }
}

static void transforms_pass_when_declared(void **state) {
    for (int seed = 0; seed < 1000; seed++) {
        run(*state, seed, (td_fill)(seed % TD_FILLS), (td_contract){.transform = true});
        assert_int_equal(trial_compare(*state).kind, TD_KIND_NONE);
    }
}

static void a_transform_accepts_its_rounding_but_no_wrong_term(void **state) {
    trial *t = *state;
    for (int seed = 0; seed < 100; seed++) {
        td_contract strict = {0}, accepting;
        run(t, seed, TD_FILL_EXACT, strict);
        assert_int_equal(trial_compare(t).kind, TD_KIND_WRONG_VALUE);
        assert_true(trial_find_contract(t, t->values.at, &accepting));
        assert_true(accepting.transform);
        t->values.at[t->output][seed % (OUT * OUT)] += 1;
        assert_false(trial_find_contract(t, t->values.at, &accepting));
    }
}

/* NNPACK adds 64 times the bias to the constant term of an 8x8 tile, even for one pixel. */
static void a_bias_may_overflow_inside_a_tile(void **state) {
    static const char text[] = "{'op':'conv2d','params':{'in_channels':1,'out_channels':1,'size':1,"
                               "'kernel':1,'bias':1},'inputs':{'x':[1],'w':[1],'bias':[%s]}}";
    trial *t = *state;
    static const char *const biases[] = {"1e35", "1e37", "'inf'"};
    for (int i = 0; i < TD_COUNT(biases); i++) {
        char filled[256] = "";
        td_append(filled, sizeof filled, text, biases[i]);
        trial_start(t, filled, (td_contract){.transform = true});
        t->values.at[t->output][0] = NAN;
        assert_int_equal(trial_compare(t).kind, i > 0 ? TD_KIND_NONE : TD_KIND_NONFINITE);
    }
}

int main(void) {
    trial t = {0};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(transforms_pass_when_declared, &t),
        cmocka_unit_test_prestate(a_bias_may_overflow_inside_a_tile, &t),
        cmocka_unit_test_prestate(a_transform_accepts_its_rounding_but_no_wrong_term, &t)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    trial_free(&t);
    return failures;
}
