/* layer_norm and rms_norm, with three ways to find a variance. */
#include <math.h>

#include "tests/legal/legal.h"

/* For rms_norm the mean counts as 0. */
typedef struct {
    float mean, variance;
} moments;

/* The mean of x - centre, or of its square. */
static float mean_of(legal_job *job, const double *x, int64_t n, float centre, bool squared) {
    for (int64_t i = 0; i < n; i++) {
        job->terms.left[i] = (float)x[i] - centre;
        job->terms.right[i] = squared ? job->terms.left[i] : 1;
    }
    job->terms.count = n;
    float sum = legal_wide_sum(job->variant, &job->terms, 0);
    return job->variant->softmax == RECIPROCAL ? sum * (1 / (float)n) : sum / (float)n;
}

static moments welford(const legal_variant *variant, const double *x, int64_t n) {
    float mean = 0, squares = 0;
    for (int64_t i = 0; i < n; i++) {
        float step = (float)x[i] - mean;
        mean += step / (float)(i + 1);
        squares = legal_multiply_add(variant, step, (float)x[i] - mean, squares);
    }
    return (moments){mean, squares / (float)n};
}

static moments moments_of(legal_job *job, const double *x, int64_t n, bool centred) {
    if (centred && job->variant->variance == WELFORD) {
        return welford(job->variant, x, n);
    }
    float mean = centred ? mean_of(job, x, n, 0, false) : 0;
    if (job->variant->variance != ONE_PASS) {
        return (moments){mean, mean_of(job, x, n, mean, true)};
    }
    float variance = legal_multiply_add(job->variant, -mean, mean, mean_of(job, x, n, 0, true));
    return (moments){mean, variance < 0 ? 0 : variance};
}

static float normalised(const legal_variant *variant, float x, float mean, float deviation, float w,
                        float bias) {
    const float rstd = 1 / deviation;
    if (variant->norm == WEIGHTS_SCALED) {
        return legal_multiply_add(variant, x, rstd * w,
                                  legal_multiply_add(variant, -mean, rstd * w, bias));
    }
    float unit = variant->norm == MEAN_SCALED ? legal_multiply_add(variant, x, rstd, -mean * rstd)
                 : variant->softmax == RECIPROCAL ? (x - mean) * rstd
                                                  : (x - mean) / deviation;
    return legal_multiply_add(variant, unit, w, bias);
}

void legal_norm(legal_job *job) {
    const int64_t n = job->x.tensor->shape[1];
    const bool centred = strcmp(job->call->op, "layer_norm") == 0;
    const float eps = (float)td_real_param(job->call, "eps");
    for (int64_t row = 0; row < job->x.tensor->shape[0]; row++) {
        const double *x = job->x.at + row * n;
        const moments found = moments_of(job, x, n, centred);
        const float deviation = sqrtf(found.variance + eps);
        for (int64_t i = 0; i < n; i++) {
            job->y.at[row * n + i] =
                normalised(job->variant, (float)x[i], found.mean, deviation, (float)job->w.at[i],
                           job->bias.at ? (float)job->bias.at[i] : 0);
        }
    }
}
