/* Scaled dot-product attention, with groups of query heads that share a key head. */
#include <math.h>
#include <tilediff/reference.h>

/* Turns one query's n scores into its weights. It sees the first `visible` keys. The others are
 * masked and not left out, because a NaN among them can reach a correct kernel's output. */
static void weigh_keys(td_real *p, int64_t n, int64_t visible, int64_t d) {
    td_real root = td_constant(sqrt((double)d));
    td_real never = td_integer(0), mask = td_constant(-INFINITY);
    for (int64_t j = 0; j < n; j++) {
        p[j] = td_div(p[j], root);
        if (j >= visible) {
            p[j] = td_where(never, p[j], mask);
        }
    }
    td_real top = td_largest(p, n);
    for (int64_t j = 0; j < n; j++) {
        p[j] = td_exp(td_sub(p[j], top));
    }
    td_real sum = td_sum(p, n);
    for (int64_t j = 0; j < n; j++) {
        p[j] = td_div(p[j], sum);
    }
}

static void attention(void) {
    enum { QUERIES_AT_ONCE = 64 }; /* so that memory does not grow as m * n */
    int64_t heads = td_parameter("batch") * td_parameter("heads"), group = td_parameter("group");
    int64_t m = td_parameter("m"), n = td_parameter("n"), d = td_parameter("d");
    /* The queries of a group's heads follow one another, and meet the same keys. */
    int64_t causal = td_parameter("causal"), queries = group * m;
    int64_t block = queries < QUERIES_AT_ONCE ? queries : QUERIES_AT_ONCE;
    const td_real *q = td_input("q"), *k = td_input("k"), *v = td_input("v");
    td_real *y = td_output("y"), *p = td_zeros(block * n);
    for (int64_t head = 0; head < heads; head++, q += queries * d, y += queries * d) {
        td_matrix keys_transposed = td_matrix_at(k + head * n * d, 1, d);
        td_matrix values = td_matrix_at(v + head * n * d, d, 1);
        for (int64_t first = 0; first < queries; first += block) {
            int64_t rows = queries - first < block ? queries - first : block;
            td_matrix_product(p, td_matrix_at(q + first * d, d, 1), keys_transposed, rows, d, n);
            for (int64_t i = 0; i < rows; i++) {
                weigh_keys(p + i * n, n, causal ? (first + i) % m + n - m + 1 : n, d);
            }
            td_matrix_product(y + first * d, td_matrix_at(p, n, 1), values, rows, n, d);
        }
    }
}

const td_operator td_defined_attention = {
    .name = "attention",
    .signature = "q[batch, heads * group, m, d], k[batch, heads, n, d], v[batch, heads, n, d], "
                 "causal in 0..1 -> y[batch, heads * group, m, d]",
    .help = "scaled dot-product attention, with grouped queries and a causal mask",
    .reference = attention};
