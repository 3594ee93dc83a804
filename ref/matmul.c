/* A batched matrix product. */
#include <tilediff/reference.h>

static void matmul(void) {
    int64_t batch = td_parameter("batch");
    int64_t m = td_parameter("m"), k = td_parameter("k"), n = td_parameter("n");
    const td_real *a = td_input("a"), *b = td_input("b"), *bias = td_input("bias");
    td_real *y = td_output("y");
    for (int64_t item = 0; item < batch; item++, a += m * k, b += k * n, y += m * n) {
        td_matrix_product(y, td_matrix_at(a, k, 1), td_matrix_at(b, n, 1), m, k, n);
        for (int64_t i = 0; bias && i < m; i++) {
            for (int64_t j = 0; j < n; j++) {
                y[i * n + j] = td_add(y[i * n + j], bias[j]);
            }
        }
    }
}

const td_operator td_defined_matmul = {
    .name = "matmul",
    .signature = "a[batch, m, k], b[batch, k, n], bias?[n] -> y[batch, m, n]",
    .help = "a batched matrix product, plus a bias",
    .reference = matmul};
