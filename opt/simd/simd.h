/* The table of micro-kernels, filled at run time for one instruction set.
 *
 * Each kernel is written once, in kernels/, over the vector operations of an instruction set in
 * isa/. To add some: declare them in opt_simd, write kernels/NAME.h, and list it in kernels/all.h.
 */
#ifndef TD_OPT_SIMD_H
#define TD_OPT_SIMD_H

#include <stdbool.h>

#include "opt/element.h"
#include "opt/simd/bilinear.h"
#include "opt/simd/depthwise.h"
#include "opt/simd/flash.h"
#include "opt/simd/fold.h"
#include "opt/simd/rows.h"

/* In rising order of speed. `generic16` has the lanes and blocking of AVX-512 and runs anywhere. */
typedef enum {
    OPT_ISA_SCALAR,
    OPT_ISA_GENERIC16,
    OPT_ISA_NEON,
    OPT_ISA_AVX2,
    OPT_ISA_AVX512,
    OPT_ISA_COUNT
} opt_isa;

/* The longest vector, in words. A multiple of it is whole vectors on every instruction set, and
 * whole 32-byte blocks for the copy pipes. */
enum { OPT_MAX_LANES = 16 };

/* A stretch of K that is contiguous in each row of A, in words from the row's pointer. */
typedef struct {
    int64_t offset;
    int64_t length;
} opt_segment;

enum { OPT_MAX_PRODUCT_ROWS = 1024 };

/* C = start + A B. Strides count words. K is the segments, end to end; `k` only guides prefetching.
 * B is in panels of `panel` columns, each [K][panel] if it is packed. B, `start` and C must have
 * room for n rounded up to whole vectors. */
typedef struct {
    int64_t m, n, k;
    const opt_word *const *rows; /* the rows of A; a NULL row counts as zeros */
    const opt_segment *segments;
    int64_t segment_count;
    const opt_word *b;
    int64_t panel; /* a multiple of `lanes` */
    int64_t panel_stride;
    int64_t b_stride;      /* from one row of a panel to the next: `panel` if B is packed */
    const opt_word *start; /* NULL for zero; may be C */
    int64_t start_stride;  /* 0 repeats one row */
    opt_word *c;
    int64_t c_stride;
} opt_product;

/* Describes a block-diagonal B. Row k belongs to block (first_k + k) % period / block_k and
 * column n to block (first_n + n) / block_n. B[k][n] is zero unless the two blocks are the same. */
typedef struct {
    int64_t block_k, block_n, period;
    int64_t first_k, first_n;
} opt_diagonal;

/* A move of `rows` rows of `count` elements between a tensor and a buffer whose rows are dense.
 * Strides count elements. */
typedef struct {
    opt_type type; /* of the tensor */
    int64_t rows, count;
    int64_t tensor_row_stride, tensor_stride;
    int64_t buffer_row_stride;
} opt_move;

typedef struct {
    int64_t lanes;
    int64_t panel; /* the columns of the widest register tile */

    void (*multiply_floats)(const opt_product *product);
    /* A and B hold pairs of 16-bit integers; the 32-bit sums wrap. */
    void (*multiply_pairs)(const opt_product *product);
    /* Floats. An element of A reaches only the columns of its block, even if it is Inf or NaN. */
    void (*multiply_diagonal)(const opt_product *product, const opt_diagonal *diagonal);
    void (*convolve_depthwise)(const opt_depthwise_args *run);

    /* Floats, where B is a plain matrix with a stride of 1 along one axis, and nothing past its n
     * columns. These lie panel_stride / panel apart. K is one segment, and no row of A is NULL. */
    void (*multiply_unpacked)(const opt_product *product);
    /* Widens floats into panels of move->buffer_row_stride columns, a multiple of `lanes`. The
     * panels are `panel_stride` words apart, and zeros fill the last one. */
    void (*pack_panels)(opt_word *panels, int64_t panel_stride, const void *tensor,
                        const opt_move *move);
    void (*weigh_keys)(const opt_weigh_args *job);
    void (*merge_values)(const opt_merge_args *job);

    /* f16 and bf16 widen to f32 and i8 to 16 bits; f32 and i32 are copied. */
    void (*widen)(void *buffer, const void *tensor, const opt_move *move);
    /* From f32 to a float type, to nearest even, or from i32 to i32. */
    void (*narrow)(void *tensor, const void *buffer, const opt_move *move);

    /* out = a + b, for a count of words that is a multiple of `lanes`. */
    void (*add_floats)(opt_word *out, const opt_word *a, const opt_word *b, int64_t count);
    void (*add_integers)(opt_word *out, const opt_word *a, const opt_word *b, int64_t count);
    /* Adds to a tensor of f32 whose rows are dense. */
    void (*add_rows)(void *tensor, const void *buffer, const opt_move *move);

    void (*fold_rows)(const opt_fold *fold);
    void (*normalise_rows)(const opt_rows_args *tile);

    /* Like `widen` for a float type, but row i is read from corners[i]. */
    void (*widen_corners)(opt_word *buffer, const char *const *corners, const opt_move *move);
    opt_attn_kernels attention;
    void (*locate_cells)(const opt_locate_args *job);
    void (*blend_cells)(const opt_blend_args *job);

    /* Keeps the multiply-add units full, and returns the floating-point operations done. */
    double (*spin_multiply_adds)(int64_t rounds);
} opt_simd;

const char *opt_isa_name(opt_isa isa);
bool opt_isa_runs_here(opt_isa isa);
opt_isa opt_isa_best(void);
/* The instruction set for rows of `columns` words. It is `isa`, unless this CPU has shorter vectors
 * and a row takes no more of them. */
opt_isa opt_isa_for_row(opt_isa isa, int64_t columns);

/* The instruction set must run here. */
void opt_simd_fill(opt_simd *simd, opt_isa isa);

/* Each file of isa/ defines one of these. */
void opt_simd_fill_scalar(opt_simd *simd);
void opt_simd_fill_generic16(opt_simd *simd);
void opt_simd_fill_neon(opt_simd *simd);
void opt_simd_fill_avx2(opt_simd *simd);
void opt_simd_fill_avx512(opt_simd *simd);

#endif
