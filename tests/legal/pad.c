/* reflection_pad3d_grad, as a gather of the up to 27 places that mirror each element. */
#include "tests/legal/legal.h"

typedef struct {
    int64_t at[3];
    int count;
} mirrors;

static mirrors mirrors_of(int64_t index, int64_t size, int64_t pad, int64_t padded) {
    mirrors found = {{0}, 0};
    int64_t beyond = pad + 2 * (size - 1) - index;
    if (index > 0 && index <= pad) {
        found.at[found.count++] = pad - index;
    }
    found.at[found.count++] = pad + index;
    if (index < size - 1 && beyond < padded) {
        found.at[found.count++] = beyond;
    }
    return found;
}

static float fold(legal_job *job, const double *volume, const mirrors axes[3]) {
    const int64_t *padded = job->dy.tensor->shape + 2;
    job->terms.count = 0;
    for (int d = 0; d < axes[0].count; d++) {
        for (int h = 0; h < axes[1].count; h++) {
            for (int w = 0; w < axes[2].count; w++) {
                int64_t row = axes[0].at[d] * padded[1] + axes[1].at[h];
                job->terms.left[job->terms.count] = (float)volume[row * padded[2] + axes[2].at[w]];
                job->terms.right[job->terms.count++] = 1;
            }
        }
    }
    return legal_sum(job->variant, &job->terms, 0, 0);
}

void legal_reflection_pad3d_grad(legal_job *job) {
    const int64_t *size = job->dx.tensor->shape + 2, *padded = job->dy.tensor->shape + 2;
    int64_t pad[3];
    for (int axis = 0; axis < 3; axis++) {
        pad[axis] = td_param(job->call, "pad_begin", axis);
    }
    for (int64_t i = 0, count = legal_count(job->dx.tensor); i < count; i++) {
        mirrors axes[3];
        int64_t rest = i;
        for (int axis = 2; axis >= 0; axis--) {
            axes[axis] = mirrors_of(rest % size[axis], size[axis], pad[axis], padded[axis]);
            rest /= size[axis];
        }
        job->dx.at[i] = fold(job, job->dy.at + rest * padded[0] * padded[1] * padded[2], axes);
    }
}
