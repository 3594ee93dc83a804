/* A batched matrix product. */
#include <tilediff/reference.h>

const td_operator td_defined_matmul = {
    .name = "matmul",
    .signature = "a[batch, m, k], b[batch, k, n], bias?[n] -> y[batch, m, n]",
    .help = "a batched matrix product, plus a bias"};
