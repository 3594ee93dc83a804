/* The ready-made scalar, vector and matrix instructions, in plain C. */
#include "opt/pipe/access.h"
#include "opt/pipe/report.h"

/* A size that overflows becomes one that no buffer holds. */
static tdp_region floats(tdp_ptr start, size_t rows, size_t columns) {
    size_t bytes;
    if (__builtin_mul_overflow(rows, columns, &bytes) ||
        __builtin_mul_overflow(bytes, sizeof(float), &bytes)) {
        bytes = SIZE_MAX;
    }
    return tdp_bytes(start, bytes);
}

static void reads_aligned(tdp_core *core, tdp_region region, tdp_lanes lanes) {
    tdp_aligned(core, region);
    tdp_reads_by_lane(core, region, lanes);
}

static void writes_aligned(tdp_core *core, tdp_region region) {
    tdp_aligned(core, region);
    tdp_writes(core, region);
}

void tdp_get_at(tdp_core *core, void *value, tdp_ptr source, size_t bytes, tdp_site site) {
    if (tdp_declare(core, TDP_S, "get", site)) {
        tdp_reads(core, tdp_bytes(source, bytes));
        if (!tdp_admit(core)) {
            memset(value, 0, bytes);
            return;
        }
    }
    memcpy(value, source.data, bytes);
}

void tdp_put_at(tdp_core *core, tdp_ptr target, const void *value, size_t bytes, tdp_site site) {
    if (tdp_declare(core, TDP_S, "put", site)) {
        tdp_writes(core, tdp_bytes(target, bytes));
        if (!tdp_admit(core)) {
            return;
        }
    }
    memcpy(target.data, value, bytes);
}

void tdp_fill_at(tdp_core *core, tdp_pipe pipe, tdp_ptr target, float value, size_t count,
                 tdp_site site) {
    if (tdp_declare(core, pipe, "fill", site)) {
        writes_aligned(core, floats(target, 1, count));
        if (!tdp_admit(core)) {
            return;
        }
    }
    float *values = target.data;
    for (size_t i = 0; i < count; i++) {
        values[i] = value;
    }
}

static float apply(tdp_vector_op op, float a, float b) {
    switch (op) {
    case TDP_ADD:
        return a + b;
    case TDP_SUB:
        return a - b;
    case TDP_MUL:
        return a * b;
    default:
        return a > b ? a : b;
    }
}

void tdp_vector_at(tdp_core *core, tdp_vector_op op, tdp_ptr target, tdp_ptr a, tdp_ptr b,
                   size_t count, tdp_site site) {
    static const char *const names[] = {"add", "sub", "mul", "max"};
    if ((unsigned)op > TDP_MAX) {
        tdp_report(tdp_state(core), "no such instruction: vector operation %d at %s", (int)op,
                   tdp_site_phrase(site).text);
        return;
    }
    if (tdp_declare(core, TDP_V, names[op], site)) {
        const unsigned memories = 1U << TDP_UB | 1U << TDP_GLOBAL; /* the latter only on `host` */
        tdp_require_memory(core, a, memories, "first operand");
        tdp_require_memory(core, b, memories, "second operand");
        tdp_require_memory(core, target, memories, "target");
        tdp_lanes elementwise = {sizeof(float), sizeof(float), 0};
        reads_aligned(core, floats(a, 1, count), elementwise);
        reads_aligned(core, floats(b, 1, count), elementwise);
        writes_aligned(core, floats(target, 1, count));
        if (!tdp_admit(core)) {
            return;
        }
    }
    float *results = target.data;
    const float *left = a.data, *right = b.data;
    for (size_t i = 0; i < count; i++) {
        results[i] = apply(op, left[i], right[i]);
    }
}

static void multiply(float *c, const float *a, const float *b, tdp_product product) {
    for (size_t i = 0; i < product.m; i++) {
        for (size_t j = 0; j < product.n; j++) {
            float sum = product.accumulate ? c[i * product.n + j] : 0.0f;
            for (size_t k = 0; k < product.k; k++) {
                sum += a[i * product.k + k] * b[k * product.n + j];
            }
            c[i * product.n + j] = sum;
        }
    }
}

static size_t count_whole_fractals(const tdp_chip *chip, tdp_product product) {
    return product.m / (size_t)chip->fractal_m * (product.n / (size_t)chip->fractal_n);
}

void tdp_mmad_at(tdp_core *core, tdp_ptr c, tdp_ptr a, tdp_ptr b, tdp_product product,
                 tdp_site site) {
    if (tdp_declare(core, TDP_M, "mmad", site)) {
        tdp_region tile = floats(c, product.m, product.n);
        tdp_require_memory(core, a, 1U << TDP_L0A, "left operand");
        tdp_require_memory(core, b, 1U << TDP_L0B, "right operand");
        tdp_require_memory(core, c, 1U << TDP_L0C, "target");
        /* A row of A goes into one row of C, and a column of B into one column. */
        reads_aligned(core, floats(a, product.m, product.k),
                      (tdp_lanes){product.k * sizeof(float), product.n * sizeof(float), 0});
        reads_aligned(core, floats(b, product.k, product.n),
                      (tdp_lanes){sizeof(float), sizeof(float), product.n});
        tdp_aligned(core, tile);
        if (product.accumulate) {
            tdp_accumulates(core, tile, count_whole_fractals(core->chip, product));
        } else {
            tdp_writes(core, tile);
        }
        if (!tdp_admit(core)) {
            return;
        }
    }
    multiply(c.data, a.data, b.data, product);
}
