/* Sums of products in f32, in several orders. */
#include <math.h>

#include "tests/legal/legal.h"

float legal_multiply_add(const legal_variant *variant, float a, float b, float c) {
    return variant->fused ? fmaf(a, b, c) : a * b + c;
}

static float truncated_to_tf32(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits &= isnan(value) ? ~0U : ~0x1fffU;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

static float add_term(const legal_variant *variant, const legal_terms *terms, int64_t i,
                      float sum) {
    float a = terms->left[i], b = terms->right[i];
    if (variant->f16) {
        const DLDataType half = {kDLFloat, 16, 1};
        return legal_multiply_add(variant, legal_round(a, half), legal_round(b, half), sum);
    }
    return variant->tf32
               ? legal_multiply_add(variant, truncated_to_tf32(a), truncated_to_tf32(b), sum)
               : legal_multiply_add(variant, a, b, sum);
}

/* A binary counter: partial[level] holds a finished block of 2^level terms. */
static float pairwise(const legal_variant *variant, const legal_terms *terms, float start) {
    float partial[64], sum = 0;
    int depth = 0;
    for (int64_t i = 0; i < terms->count; i++) {
        float block = add_term(variant, terms, i, i == 0 ? start : 0);
        for (int64_t carry = i; depth > 0 && (carry & 1); carry >>= 1) {
            block += partial[--depth];
        }
        partial[depth++] = block;
    }
    while (depth > 0) {
        sum += partial[--depth];
    }
    return terms->count > 0 ? sum : start;
}

static float in_lanes(const legal_variant *variant, const legal_terms *terms, float start) {
    float lane[MAX_LANES] = {start}, sum = 0;
    int next = 0;
    for (int64_t i = 0; i < terms->count; i++) {
        lane[next] = add_term(variant, terms, i, lane[next]);
        next = next + 1 < variant->lanes ? next + 1 : 0;
    }
    for (int i = 0; i < variant->lanes; i++) {
        sum += lane[i];
    }
    return sum;
}

static float sequential(const legal_variant *variant, const legal_terms *terms, float sum) {
    for (int64_t i = 0; i < terms->count; i++) {
        sum = add_term(variant, terms, variant->order == REVERSE ? terms->count - 1 - i : i, sum);
    }
    return sum;
}

float legal_sum(const legal_variant *variant, const legal_terms *terms, float bias, float y0) {
    float start = variant->addends_first ? bias + y0 : 0;
    float sum = variant->order == PAIRWISE ? pairwise(variant, terms, start)
                : variant->order == LANES  ? in_lanes(variant, terms, start)
                                           : sequential(variant, terms, start);
    return variant->addends_first ? sum : sum + bias + y0;
}

float legal_wide_sum(const legal_variant *variant, const legal_terms *terms, float addend) {
    legal_variant wide = *variant;
    wide.tf32 = wide.f16 = false;
    return legal_sum(&wide, terms, addend, 0);
}

double legal_apply_filter(legal_job *job, int64_t channel, int64_t output) {
    const DLTensor *w = job->w.tensor;
    const double *filter = job->w.at + channel * (legal_count(w) / w->shape[0]);
    double bias = job->bias.at ? job->bias.at[channel] : 0;
    double y0 = job->y0.at ? job->y0.at[output] : 0;
    if (w->dtype.code == kDLInt) {
        double exact = bias + y0;
        for (int64_t i = 0; i < job->terms.count; i++) {
            exact += job->terms.left[i] * filter[job->weight_indices[i]];
        }
        return exact;
    }
    for (int64_t i = 0; i < job->terms.count; i++) {
        job->terms.right[i] = (float)filter[job->weight_indices[i]];
    }
    return legal_sum(job->variant, &job->terms, (float)bias, (float)y0);
}
