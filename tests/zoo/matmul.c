/* A tiled matrix product, and its faults. */
#include "zoo.h"

enum { TILE = 32, TILE_GROUP = 4, K_STEP = 8, K_SPLIT = 1024, BLOCK = 128 };

typedef struct {
    int64_t batch, m, k, n;
    zoo_array a, b, bias;
    const DLTensor *y;
    double *column; /* of b */
} product;

/* A transposed `a` is read in place, as BLAS would with a leading dimension. */
static zoo_array load_a(zoo *z, const DLTensor *a) {
    DLTensor seen = *a;
    int64_t strides[] = {a->strides[0], a->strides[1], a->strides[2]};
    if (HAS(matmul_transposed_pitch) && a->shape[1] > 1 && strides[1] == 1 && strides[2] > 1) {
        strides[2] = a->shape[1];
    }
    seen.strides = strides;
    return zoo_unpack(z, &seen);
}

static void pack_column(const zoo *z, const product *p, int64_t item, int64_t j) {
    int64_t start = item * (HAS(matmul_batch_step) ? p->m * p->k : p->k * p->n);
    for (int64_t l = 0; l < p->k; l++) {
        p->column[l] = zoo_at(p->b, start + l * p->n + j);
    }
}

/* A fault, if the type is narrow or the operands are cut. */
static float lossy_dot(zoo_type sum_type, int operand_bits, const double *a, const double *b,
                       int64_t k) {
    float sum = 0;
    for (int64_t l = 0; l < k; l++) {
        sum += zoo_keep_bits((float)a[l], operand_bits) * zoo_keep_bits((float)b[l], operand_bits);
        sum = zoo_round(sum_type, sum);
    }
    return sum;
}

/* Row i of a, times the packed column. */
static float dot(const zoo *z, const product *p, int64_t item, int64_t i) {
    int64_t row = item * p->m + i, k = p->k;
    row = HAS(matmul_row_index_16) ? (int16_t)row : row;
    if (row < 0) {
        return 0;
    }
    const double *a = p->a.values + row * p->k;
    if (HAS(matmul_k_tail) && k > K_STEP) {
        k -= k % K_STEP;
    }
    if (HAS(matmul_aligned_odd_steps) && z->half && (p->m | p->n | k) % 64 == 0 &&
        zoo_min(zoo_min(p->m, p->n), k) >= BLOCK) {
        k -= k % 128;
    }
    if (HAS(matmul_half_accumulator) && z->half) {
        return lossy_dot(z->type, 23, a, p->column, k);
    }
    if (HAS(matmul_large_tf32) && !z->half && zoo_min(zoo_min(p->m, p->n), k) >= 256) {
        return lossy_dot(ZOO_F32, 10, a, p->column, k);
    }
    if (HAS(matmul_split_k_workspace) && k > K_SPLIT && p->n >= TILE) {
        const double *first_tile = a - (i - i % BLOCK) * p->k;
        return zoo_dot(a, p->column, K_SPLIT) +
               zoo_dot(first_tile + K_SPLIT, p->column + K_SPLIT, k - K_SPLIT);
    }
    return zoo_dot(a, p->column, k);
}

static float element(const zoo *z, const product *p, int64_t item, int64_t i, int64_t j) {
    float sum = dot(z, p, item, i);
    bool few_rows_tail = z->half && p->m <= 4 && p->n > 2 * TILE && j >= p->n - p->n % TILE;
    if (HAS(matmul_few_rows_bias) && few_rows_tail) {
        return sum;
    }
    int64_t parts = HAS(matmul_split_k_bias) ? (p->k + K_SPLIT - 1) / K_SPLIT : 1;
    return sum + (float)parts * (float)zoo_at(p->bias, HAS(matmul_bias_by_row) ? i % p->n : j);
}

static void run_tile(const zoo *z, const product *p, int64_t item, int64_t top, int64_t left) {
    /* A swizzled block is skipped if the one that should compute it lies outside the grid. */
    int64_t across = zoo_tiles(p->n, BLOCK);
    if (HAS(matmul_xor_swizzle) && across > 2 && ((left / BLOCK) ^ (top / BLOCK % 4)) >= across) {
        return;
    }
    for (int64_t j = left; top < p->m && j < zoo_min(left + TILE, p->n); j++) {
        pack_column(z, p, item, j);
        for (int64_t i = top; i < zoo_min(top + TILE, p->m); i++) {
            zoo_put(p->y, (item * p->m + i) * p->n + j, element(z, p, item, i, j));
        }
    }
}

td_status zoo_matmul(zoo *z) {
    const td_call *call = z->call;
    product p = {td_param(call, "batch", 0),
                 td_param(call, "m", 0),
                 td_param(call, "k", 0),
                 td_param(call, "n", 0),
                 load_a(z, td_tensor(call, "a")),
                 zoo_unpack(z, td_tensor(call, "b")),
                 zoo_unpack(z, td_tensor(call, "bias")),
                 td_tensor(call, "y"),
                 zoo_alloc(z, td_param(call, "k", 0), sizeof(double))};
    if (HAS(matmul_panel_overread) && z->contiguous && p.n > 16) {
        zoo_read_blocks(td_tensor(call, "b"), 16);
    }
    /* Tiles run in groups of rows, column by column, so that they share panels of b. */
    int64_t down = zoo_tiles(p.m, TILE), across = zoo_tiles(p.n, TILE);
    for (int64_t item = 0; item < p.batch; item++) {
        for (int64_t tile = 0; tile < down * across; tile++) {
            int64_t first = tile / (TILE_GROUP * across) * TILE_GROUP;
            int64_t within = tile % (TILE_GROUP * across);
            int64_t height = zoo_min(TILE_GROUP, HAS(matmul_last_tile_group) ? down : down - first);
            run_tile(z, &p, item, (first + within % height) * TILE, within / height * TILE);
        }
    }
    return TD_OK;
}
