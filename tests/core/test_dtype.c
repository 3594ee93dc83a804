/* Tests rounding, storing and loading of every element type. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "tests/unit.h"

static const struct {
    td_dtype dtype;
    int fraction_bits, bias;
    uint16_t infinity;
} halves[] = {{TD_F16, 10, 15, 0x7c00}, {TD_BF16, 7, 127, 0x7f80}};

/* The magnitude that IEEE 754 defines for a bit pattern. The bits of infinity give the power of two
 * that follows the largest value. */
static double defined_size(int type, unsigned bits) {
    int width = halves[type].fraction_bits;
    int exponent = (int)(bits >> width);
    double fraction = ldexp(bits % (1U << width), -width);
    return exponent ? ldexp(1 + fraction, exponent - halves[type].bias)
                    : ldexp(fraction, 1 - halves[type].bias);
}

static uint16_t stored(td_dtype dtype, double value) {
    uint16_t bits;
    td_store(dtype, &bits, &value, 1);
    return bits;
}

static double loaded(td_dtype dtype, uint16_t bits) {
    double value;
    td_load(dtype, &value, &bits, 1);
    return value;
}

static void every_16_bit_pattern_loads_and_returns(void **state) {
    (void)state;
    for (int type = 0; type < TD_COUNT(halves); type++) {
        for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
            unsigned size = bits & 0x7fff, infinity = halves[type].infinity;
            double value = loaded(halves[type].dtype, (uint16_t)bits);
            unsigned quiet = size > infinity ? 1U << (halves[type].fraction_bits - 1) : 0;
            assert_int_equal(stored(halves[type].dtype, value), bits | quiet);
            assert_int_equal(signbit(value) != 0, bits >> 15);
            assert_true(size < infinity    ? fabs(value) == defined_size(type, size)
                        : size == infinity ? isinf(value)
                                           : isnan(value));
        }
    }
}

static void assert_rounds_to(td_dtype dtype, double value, unsigned bits) {
    assert_int_equal(stored(dtype, value), bits);
    assert_int_equal(stored(dtype, -value), bits | 0x8000);
    assert_true(td_round(dtype, value) == loaded(dtype, (uint16_t)bits));
}

/* Also checks the doubles next to each tie, which a conversion through float would first round onto
 * the tie. */
static void every_tie_goes_to_even_and_rounds_once(void **state) {
    (void)state;
    for (int type = 0; type < TD_COUNT(halves); type++) {
        td_dtype dtype = halves[type].dtype;
        for (unsigned low = 0; low < halves[type].infinity; low++) {
            double tie = (defined_size(type, low) + defined_size(type, low + 1)) / 2;
            assert_rounds_to(dtype, tie, low + low % 2);
            assert_rounds_to(dtype, nextafter(tie, 0), low);
            assert_rounds_to(dtype, nextafter(tie, HUGE_VAL), low + 1);
        }
        assert_rounds_to(dtype, DBL_MAX, halves[type].infinity);
        assert_rounds_to(dtype, DBL_TRUE_MIN, 0);
    }
}

static void formats_state_their_limits(void **state) {
    (void)state;
    for (td_dtype dtype = TD_F32; dtype <= TD_BF16; dtype++) {
        const td_format *format = td_format_of(dtype);
        double unit = ldexp(1, 1 - format->precision);
        assert_true(td_round(dtype, 1 + unit) == 1 + unit && td_round(dtype, 1 + unit / 2) == 1);
        assert_true(td_round(dtype, format->max) == format->max);
        assert_true(isinf(td_round(dtype, format->max * (1 + unit / 2))));
        assert_true(td_round(dtype, format->least) == format->least);
        assert_true(td_round(dtype, format->least / 2) == 0);
        assert_true(format->tiny * unit == format->least);
    }
}

static void integers_round_to_even_and_wrap(void **state) {
    (void)state;
    static const double cases[][3] = {
        /* value, i8, i32 */
        {2.5, 2, 2},         {-3.5, -4, -4},           {128, -128, 128},
        {-129, 127, -129},   {0x1p31, 0, -0x1p31},     {-0x1p31 - 1, -1, 0x1p31 - 1},
        {0x1p40 + 5, 5, 5},  {0x1p62 + 1024, 0, 1024}, {1e300, 0, 0},
        {(double)NAN, 0, 0}, {-HUGE_VAL, 0, 0},
    };
    for (int i = 0; i < TD_COUNT(cases); i++) {
        assert_true(td_round(TD_I8, cases[i][0]) == cases[i][1]);
        assert_true(td_round(TD_I32, cases[i][0]) == cases[i][2]);
    }
}

/* The OCP formats: e4m3 has no infinity and one NaN of each sign, and e5m2 follows IEEE 754. */
static void every_8_bit_float_loads_and_ties_go_to_even(void **state) {
    (void)state;
    static const struct {
        td_dtype dtype;
        int fraction_bits, bias, largest;
    } types[] = {{TD_F8E4M3, 3, 7, 0x7e}, {TD_F8E5M2, 2, 15, 0x7b}};
    for (int t = 0; t < TD_COUNT(types); t++) {
        int width = types[t].fraction_bits;
        double below = 0;
        for (int bits = 0; bits <= types[t].largest; bits++) {
            int exponent = bits >> width, fraction = bits % (1 << width);
            double value, size = ldexp(fraction + (exponent ? 1 << width : 0),
                                       (exponent ? exponent : 1) - types[t].bias - width);
            uint8_t byte = (uint8_t)(bits | 0x80), back;
            td_load(types[t].dtype, &value, &byte, 1);
            td_store(types[t].dtype, &back, &value, 1);
            assert_true(value == -size && back == byte);
            assert_true(td_round(types[t].dtype, (below + size) / 2) == (bits % 2 ? below : size));
            below = size;
        }
        assert_true(below == td_format_of(types[t].dtype)->max);
    }
    assert_true(isnan(td_round(TD_F8E4M3, 480)) && isinf(td_round(TD_F8E5M2, 65536)));
}

static void poison_fills_its_range_and_is_recognised(void **state) {
    (void)state;
    enum { ROOM = 40 };
    for (td_dtype dtype = TD_F32; dtype <= TD_F8E5M2; dtype++) {
        assert_true(td_is_poison(dtype, td_unwritten()));
        for (int count = 0; count < ROOM; count++) {
            uint64_t memory[ROOM] = {0};
            double values[ROOM];
            td_store_poison(dtype, memory, count);
            td_load(dtype, values, memory, ROOM);
            for (int i = 0; i < ROOM; i++) {
                assert_int_equal(td_is_poison(dtype, values[i]),
                                 i < count && !td_poison_is_legal(dtype));
                assert_int_equal(values[i] != 0, i < count);
            }
        }
        assert_false(td_is_poison(dtype, td_round(dtype, (double)NAN)));
    }
}

/* Long runs take the vector loops, and single elements do not. */
static void a_run_converts_as_its_elements_do(void **state) {
    (void)state;
    enum { RUN = 4099 };
    static double values[RUN], back[RUN], saturated[RUN];
    static unsigned char memory[4 * RUN];
    for (uint64_t i = 0; i < RUN; i++) {
        uint64_t hash = td_hash(1, i);
        values[i] = i % 3
                        ? ldexp((int16_t)hash >> (hash >> 16) % 16, (int)((hash >> 32) % 300) - 165)
                        : loaded(i % 2 ? TD_F16 : TD_BF16, (uint16_t)hash);
    }
    for (td_dtype dtype = TD_F32; dtype <= TD_I32; dtype++) {
        const td_format *format = td_format_of(dtype);
        td_store(dtype, memory, values, RUN);
        td_load(dtype, back, memory, RUN);
        memcpy(saturated, values, sizeof values);
        td_round_saturating(dtype, saturated, RUN);
        for (int i = 0; i < RUN; i++) {
            uint32_t one;
            td_store(dtype, &one, &values[i], 1);
            assert_memory_equal(&one, memory + i * format->bytes, format->bytes);
            double rounded = td_round(dtype, values[i]);
            double limited = isinf(rounded) ? copysign(format->max, rounded) : rounded;
            assert_true(isnan(rounded) ? isnan(back[i]) && isnan(saturated[i])
                                       : back[i] == rounded && saturated[i] == limited);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_16_bit_pattern_loads_and_returns),
        cmocka_unit_test(every_tie_goes_to_even_and_rounds_once),
        cmocka_unit_test(a_run_converts_as_its_elements_do),
        cmocka_unit_test(formats_state_their_limits),
        cmocka_unit_test(integers_round_to_even_and_wrap),
        cmocka_unit_test(every_8_bit_float_loads_and_ties_go_to_even),
        cmocka_unit_test(poison_fills_its_range_and_is_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
