/* The operators that normalise each row of a matrix. */
#include <tilediff/reference.h>

const td_operator td_defined_softmax = {
    .name = "softmax", .signature = "x[rows, n] -> y[rows, n]", .help = "softmax over each row"};

const td_operator td_defined_layer_norm = {
    .name = "layer_norm",
    .signature = "x[rows, n], w[n], bias?[n], eps in 1e-6..1e-3 -> y[rows, n]",
    .help = "(x - mean) / sqrt(variance + eps) * w + bias, over each row"};

const td_operator td_defined_rms_norm = {
    .name = "rms_norm",
    .signature = "x[rows, n], w[n], eps in 1e-6..1e-3 -> y[rows, n]",
    .help = "x / sqrt(mean of squares + eps) * w, over each row"};
