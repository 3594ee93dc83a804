/* An operator of your own: an int8 product with a zero point, requantised to int8.
 *
 *     cc -O2 -shared -fPIC -Icore/include docs/examples/quantised_matmul.c -lm -o libquantised.so
 *     build/tilediff fuzz --target ./libquantised.so --cases 2000
 *
 * With -DFAULTY, the correction for the zero point leaves out the tail of k. */
#include <math.h>
#include <tilediff/plugin.h>
#include <tilediff/reference.h>

/* The integer sum is exact. Only where its product with the scale lies within rounding of a half
 * do two results pass. */
TD_OPERATOR(quantised_matmul, "a[m, k]: i8, b[k, n]: i8, zero in -128..127, "
                              "scale[n]: f32 in 0.001..0.1 -> y[m, n]: i8") {
    int64_t m = td_parameter("m"), k = td_parameter("k"), n = td_parameter("n");
    int64_t zero = td_parameter("zero");
    const int64_t *a = td_integer_input("a"), *b = td_integer_input("b");
    const td_real *scale = td_input("scale");
    td_real *y = td_output("y");
    for (int64_t row = 0; row < m; row++) {
        for (int64_t column = 0; column < n; column++) {
            int64_t sum = 0;
            for (int64_t i = 0; i < k; i++) {
                sum += (a[row * k + i] - zero) * b[i * n + column];
            }
            y[row * n + column] = td_quantise(td_mul(td_integer(sum), scale[column]), -128, 127);
        }
    }
}

/* With k up to 65,536, no sum overflows 32 bits. */
const char tilediff_profile[] = "layout=contiguous k=..65536";

enum { TILE = 64 };

/* (a - zero) b = a b - zero (the sum of b's column). */
td_status tilediff_run(const td_call *call) {
    int64_t m = td_param(call, "m", 0), k = td_param(call, "k", 0), n = td_param(call, "n", 0);
    int32_t zero = (int32_t)td_param(call, "zero", 0);
    const int8_t *a = td_tensor(call, "a")->data, *b = td_tensor(call, "b")->data;
    const float *scale = td_tensor(call, "scale")->data;
    int8_t *y = td_tensor(call, "y")->data;
#ifdef FAULTY
    int64_t corrected = k < TILE ? k : k / TILE * TILE;
#else
    int64_t corrected = k;
#endif
    for (int64_t column = 0; column < n; column++) {
        int32_t column_sum = 0;
        for (int64_t i = 0; i < corrected; i++) {
            column_sum += b[i * n + column];
        }
        for (int64_t row = 0; row < m; row++) {
            int32_t sum = -zero * column_sum;
            for (int64_t i = 0; i < k; i++) {
                sum += a[row * k + i] * b[i * n + column];
            }
            y[row * n + column] =
                (int8_t)fminf(fmaxf(rintf((float)sum * scale[column]), -128), 127);
        }
    }
    return TD_OK;
}
