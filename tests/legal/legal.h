/* Correct kernels, for showing that the oracle raises no false alarm. Their variants differ in
 * every choice that a real kernel is free to make, such as the order of a sum. */
#ifndef TILEDIFF_TESTS_LEGAL_H
#define TILEDIFF_TESTS_LEGAL_H

#include <stdbool.h>
#include <tilediff/plugin.h>

enum { MAX_LANES = 16 };

/* One set of choices. Zero is the textbook's choice in each field. */
typedef struct {
    const char *name;
    const char *declares; /* profile words, if the choices need any */
    enum { FORWARD, REVERSE, PAIRWISE, LANES } order;
    int lanes;
    enum { FOUR_WEIGHTS, NESTED, SEPARABLE, LOOSE_CORNERS } interpolation;
    enum { DIRECT, REGROUPED, GRID_SAMPLE, NORMALISED } coordinates;
    enum { BY_EXP, BY_TANH, BY_SIGN } sigmoid;
    enum { DIVIDED, RECIPROCAL, DIVIDED_LAST } softmax;
    enum { KEPT_WIDE, STORED_BEFORE_MASK, STORED_AFTER_MASK } samples;
    bool addends_first, fused, multiplies_padding, base_two, tf32, f16;
    int k_splits;    /* the cuts in a matmul's K */
    int online_tile; /* the scores between rescalings of an online softmax, or 0 for all */
    enum { IN_SCORES, IN_QUERY, IN_EXPONENT } scale; /* where attention applies 1 / sqrt(d) */
    bool polynomial, rounds_p, adds_mask;
    enum { TWO_PASSES, WELFORD, ONE_PASS } variance;
    /* (x - mean) rstd w; (x rstd - mean rstd) w; or x (rstd w) - mean (rstd w). */
    enum { CENTRED, MEAN_SCALED, WEIGHTS_SCALED } norm;
} legal_variant;

/* A tensor's values in row-major order; NULL if the call lacks it. */
typedef struct {
    const DLTensor *tensor;
    double *at;
} legal_array;

/* The products of one sum. */
typedef struct {
    float *left, *right;
    int64_t count;
} legal_terms;

typedef struct {
    const td_call *call;
    const legal_variant *variant;
    legal_array x, w, bias, y0, offset, mask, value, locations, weights, dy, y, samples, dx;
    legal_array a, b, q, k, v;
    legal_terms terms;
    int64_t *weight_indices; /* for each term, the index of its weight */
    float *gains;
} legal_job;

typedef struct {
    const double *pixels;
    int64_t height, width, step;
} legal_image;

/* Four pixels in row-major order, and the position among them. */
typedef struct {
    float pixel[4];
    float down, across;
} legal_cell;

int64_t legal_count(const DLTensor *tensor);
bool legal_load(legal_array *array, const DLTensor *tensor, bool is_output);
void legal_store(const legal_array *array);
float legal_round(float value, DLDataType type);

float legal_multiply_add(const legal_variant *variant, float a, float b, float c);
float legal_sum(const legal_variant *variant, const legal_terms *terms, float bias, float y0);
/* For a sum that no matrix unit computes, so that its operands are never narrowed. */
float legal_wide_sum(const legal_variant *variant, const legal_terms *terms, float addend);
/* Computes one output of a convolution. The caller has set `terms.left` and `weight_indices`. */
double legal_apply_filter(legal_job *job, int64_t channel, int64_t output);

legal_cell legal_cell_at(const legal_image *image, float row, float column);
float legal_corner_weight(const legal_cell *cell, int corner);
float legal_interpolate(const legal_variant *variant, const legal_cell *cell);
/* The coordinate in pixels of a tap that is moved by an offset, and of a location from 0 to 1. */
float legal_shifted(const legal_variant *variant, int64_t origin, int64_t tap, float offset,
                    int64_t size);
float legal_scaled(const legal_variant *variant, float location, int64_t size);
float legal_sigmoid(const legal_variant *variant, float logit);
/* Turns logits into gains, and returns what their weighted sum must still be divided by. */
float legal_softmax(const legal_variant *variant, float *gains, int64_t count);

void legal_conv(legal_job *job);
void legal_deform_conv2d(legal_job *job);
void legal_ms_deform_attn(legal_job *job);
void legal_reflection_pad3d_grad(legal_job *job);
void legal_matmul(legal_job *job);
void legal_softmax_rows(legal_job *job);
void legal_norm(legal_job *job);
void legal_attention(legal_job *job);

#endif
