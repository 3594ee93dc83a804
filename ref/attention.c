/* Scaled dot-product attention, with groups of query heads that share a key head. */
#include <tilediff/reference.h>

const td_operator td_defined_attention = {
    .name = "attention",
    .signature = "q[batch, heads * group, m, d], k[batch, heads, n, d], v[batch, heads, n, d], "
                 "causal in 0..1 -> y[batch, heads * group, m, d]",
    .help = "scaled dot-product attention, with grouped queries and a causal mask"};
