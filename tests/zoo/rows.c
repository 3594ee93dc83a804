/* softmax, layer_norm and rms_norm, and their faults. */
#include <math.h>
#include <stdlib.h>

#include "zoo.h"

enum { LANES = 8, BLOCK = 16, CHUNK = 1024 };

/* The lanes of the last vector that lie past the row's end. */
static int64_t spare_lanes(int64_t n) {
    return (LANES - n % LANES) % LANES;
}

static float largest(const double *x, int64_t n, float top) {
    for (int64_t i = 0; i < n; i++) {
        top = fmaxf(top, (float)x[i]);
    }
    return top;
}

/* A row's maximum, and the sum of its exponentials after subtracting that. */
typedef struct {
    float top, sum;
} exponentials;

static float sum_of_exponentials(const double *x, int64_t n, float top) {
    float sum = 0;
    for (int64_t i = 0; i < n; i++) {
        sum += expf((float)x[i] - top);
    }
    return sum;
}

static exponentials in_two_passes(const zoo *z, const double *x, int64_t n) {
    bool padded = HAS(softmax_padding_in_max) && spare_lanes(n);
    float top = HAS(softmax_unshifted) ? 0 : largest(x, n, padded ? 0 : -INFINITY);
    float sum = sum_of_exponentials(x, n, top);
    if (HAS(softmax_padding_in_sum) && n > LANES && spare_lanes(n)) {
        sum += (float)spare_lanes(n) * expf(-top);
    }
    return (exponentials){top, sum};
}

static exponentials online(const zoo *z, const double *x, int64_t n, int64_t step) {
    exponentials so_far = {-INFINITY, 0};
    for (int64_t first = 0; first < n; first += step) {
        int64_t count = zoo_min(step, n - first);
        bool keeps_top = HAS(softmax_first_chunk_max) && step == CHUNK && so_far.top > -INFINITY;
        float top = keeps_top ? so_far.top : largest(x + first, count, so_far.top);
        if (top == -INFINITY && !HAS(softmax_masked_first_block)) {
            continue;
        }
        if (!(HAS(softmax_forgotten_rescale) && step == CHUNK)) {
            so_far.sum *= expf(so_far.top - top);
        }
        so_far = (exponentials){top, so_far.sum + sum_of_exponentials(x + first, count, top)};
    }
    return so_far;
}

/* A fault: a transposed input is turned in tiles of 128 x 128, and each tile of the leading square
 * stays where it was instead of crossing the diagonal. */
static void swap_tiles(double *x, int64_t rows, int64_t n) {
    for (int64_t i = 128; i < zoo_min(rows, n); i++) {
        for (int64_t j = 0; j < i - i % 128; j++) {
            int64_t row = j - j % 128 + i % 128, column = i - i % 128 + j % 128;
            if (column < n) {
                double other = x[row * n + column];
                x[row * n + column] = x[i * n + j];
                x[i * n + j] = other;
            }
        }
    }
}

td_status zoo_softmax(zoo *z) {
    int64_t rows = td_param(z->call, "rows", 0), n = td_param(z->call, "n", 0);
    const DLTensor *input = td_tensor(z->call, "x"), *y = td_tensor(z->call, "y");
    double *x = zoo_unpack(z, input).values;
    if (HAS(softmax_transposed_tiles) && input->strides[0] < input->strides[1]) {
        swap_tiles(x, rows, n);
    }
    rows = HAS(softmax_grid_16384) ? zoo_min(rows, 16384) : rows;
    for (int64_t row = 0; row < rows; row++, x += n) {
        exponentials found =
            n <= 4 * BLOCK ? in_two_passes(z, x, n) : online(z, x, n, n > CHUNK ? CHUNK : BLOCK);
        if (HAS(softmax_persistent_sum) && n > CHUNK && row >= 256) {
            found.sum += sum_of_exponentials(x - 256 * n, n, found.top);
        }
        for (int64_t i = 0; i < n; i++) {
            zoo_put(y, row * n + i, expf((float)x[i] - found.top) / found.sum);
        }
    }
    return TD_OK;
}

/* The mean of some values, and the sum of their squared distances from it. */
typedef struct {
    float mean, squares;
} moments;

static moments moments_of_chunk(const double *x, int64_t n) {
    moments found = {0, 0};
    for (int64_t i = 0; i < n; i++) {
        found.mean += (float)x[i];
    }
    found.mean /= (float)n;
    for (int64_t i = 0; i < n; i++) {
        found.squares += ((float)x[i] - found.mean) * ((float)x[i] - found.mean);
    }
    return found;
}

/* Chunks are merged by Chan's formula. */
static moments moments_of_row(const zoo *z, const double *x, int64_t n) {
    moments all = moments_of_chunk(x, zoo_min(n, CHUNK));
    for (int64_t first = CHUNK; first < n; first += CHUNK) {
        int64_t count = zoo_min(CHUNK, n - first);
        moments next = moments_of_chunk(x + first, count);
        float step = next.mean - all.mean, share = (float)count / (float)(first + count);
        all.mean += step * share;
        all.squares += next.squares;
        all.squares += HAS(layer_norm_merge_term) ? 0 : step * step * (float)first * share;
    }
    if (HAS(layer_norm_padding_in_variance) && n > LANES) {
        all.squares += (float)spare_lanes(n) * all.mean * all.mean;
    }
    return all;
}

td_status zoo_layer_norm(zoo *z) {
    int64_t rows = td_param(z->call, "rows", 0), n = td_param(z->call, "n", 0);
    const DLTensor *input = td_tensor(z->call, "x"), *y = td_tensor(z->call, "y");
    const double *x = zoo_unpack(z, input).values;
    zoo_array w = zoo_unpack(z, td_tensor(z->call, "w"));
    zoo_array bias = zoo_unpack(z, td_tensor(z->call, "bias"));
    if (HAS(layer_norm_partials_table) && n > 2 * CHUNK && rows > 128) {
        fputs("assertion failed: the row has a slot for its partial moments\n", stderr);
        abort();
    }
    if (HAS(layer_norm_row_pairs) && z->half && n % 256 == 0 && n >= 512 && rows > 64 && rows % 2) {
        zoo_write(y, rows * n, 0);
    }
    bool default_eps = HAS(layer_norm_default_eps) && z->half && n % LANES == 0;
    float eps = default_eps ? 1e-5f : (float)td_real_param(z->call, "eps");
    for (int64_t row = 0; row < rows; row++) {
        /* Short rows go four at a time. */
        bool left_over = n <= BLOCK && rows > 4 && row >= rows - rows % 4;
        int64_t measured = HAS(layer_norm_leftover_rows) && left_over ? row - 4 : row;
        moments found = moments_of_row(z, x + measured * n, n);
        float variance = found.squares / (float)(HAS(layer_norm_unbiased) && n > 1 ? n - 1 : n);
        float deviation =
            HAS(layer_norm_eps_outside) ? sqrtf(variance) + eps : sqrtf(variance + eps);
        for (int64_t i = 0; i < n; i++) {
            float centred = (float)x[row * n + i] - found.mean;
            float weight = (float)w.values[HAS(layer_norm_weight_buffer) ? i % 4096 : i];
            zoo_put(y, row * n + i, centred / deviation * weight + (float)zoo_at(bias, i));
            if (HAS(layer_norm_centres_in_place) && !z->half && z->contiguous) {
                zoo_put(input, row * n + i, centred);
            }
        }
    }
    return TD_OK;
}

static float sum_of_squares(const zoo *z, const double *x, int64_t n) {
    int64_t summed = HAS(rms_norm_partial_sums) ? zoo_min(n, 8192) : n;
    float sum = 0;
    for (int64_t i = 0; i < summed; i++) {
        float square = (float)x[i] * (float)x[i];
        sum += HAS(rms_norm_half_squares) ? zoo_round(z->type, square) : square;
    }
    return sum;
}

td_status zoo_rms_norm(zoo *z) {
    int64_t rows = td_param(z->call, "rows", 0), n = td_param(z->call, "n", 0);
    const DLTensor *input = td_tensor(z->call, "x"), *y = td_tensor(z->call, "y");
    bool as_dense = HAS(rms_norm_row_pitch) && input->strides[1] == 1 && input->strides[0] >= n;
    const double *all = (as_dense ? zoo_unpack_as_dense : zoo_unpack)(z, input).values;
    const double *w = zoo_unpack(z, td_tensor(z->call, "w")).values;
    float eps = (float)td_real_param(z->call, "eps");
    bool short_offsets = HAS(rms_norm_block_offset_16) && rows >= 128 && n >= 128;
    for (int64_t row = 0; row < rows; row++) {
        /* Rows go in blocks of 128. */
        int64_t within = row % 128 * n;
        const double *x = all + row * n - within + (short_offsets ? (uint16_t)within : within);
        float sum = sum_of_squares(z, x, n);
        float root =
            sqrtf(HAS(rms_norm_eps_in_sum) ? (sum + eps) / (float)n : sum / (float)n + eps);
        for (int64_t i = 0; i < n; i++) {
            zoo_put(y, row * n + i, (float)x[i] / root * (float)w[i]);
        }
    }
    if (HAS(rms_norm_paired_store) && z->half && n > 4 * BLOCK && n % 2) {
        zoo_write(y, rows * n, 0);
    }
    return TD_OK;
}
