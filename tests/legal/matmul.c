/* matmul, with K whole or split into parts that are summed apart. */
#include "tests/legal/legal.h"

/* The bias goes with the first part. */
static float split_sum(const legal_variant *variant, const legal_terms *terms, float bias) {
    const int64_t parts = variant->k_splits + 1;
    float sum = 0;
    for (int64_t part = 0; part < parts; part++) {
        const int64_t first = terms->count * part / parts, end = terms->count * (part + 1) / parts;
        const legal_terms some = {terms->left + first, terms->right + first, end - first};
        sum += legal_sum(variant, &some, part == 0 ? bias : 0, 0);
    }
    return sum;
}

void legal_matmul(legal_job *job) {
    const int64_t *shape = job->y.tensor->shape;
    const int64_t m = shape[1], n = shape[2], k = job->a.tensor->shape[2];
    job->terms.count = k;
    for (int64_t row = 0; row < shape[0] * m; row++) {
        const double *b = job->b.at + row / m * k * n;
        for (int64_t column = 0; column < n; column++) {
            for (int64_t i = 0; i < k; i++) {
                job->terms.left[i] = (float)job->a.at[row * k + i];
                job->terms.right[i] = (float)b[i * n + column];
            }
            float bias = job->bias.at ? (float)job->bias.at[column] : 0;
            job->y.at[row * n + column] = split_sum(job->variant, &job->terms, bias);
        }
    }
}
