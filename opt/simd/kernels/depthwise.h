/* Depthwise convolution, with channels across the lanes. A register tile is some pixels by some
 * vectors of channels, and its sums stay in registers over all the taps. */
#ifndef TD_OPT_SIMD_KERNELS_DEPTHWISE_H
#define TD_OPT_SIMD_KERNELS_DEPTHWISE_H

#include "opt/simd/kernels/vector.h"

enum { DEPTHWISE_PIXELS = 6, DEPTHWISE_VECTORS = 2, DEPTHWISE_WINDOW = 3 };

/* Prefetches the same channels of the next tile's pixels, which may lie outside the tensor. */
SPECIALISED void prefetch_pixels(int pixels, int vectors, const opt_word *first, int64_t step) {
    const uintptr_t bytes = (uintptr_t)step * OPT_WORD_BYTES;
    uintptr_t address = (uintptr_t)first + DEPTHWISE_PIXELS * bytes;
    UNROLLED
    for (int p = 0; p < pixels; p++, address += bytes) {
        __asm__("" : "+r"(address));
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            if (starts_line(v)) {
                prefetch_l2(address + (uintptr_t)v * sizeof(vec));
            }
        }
    }
}

/* Adds `window` taps that are one pixel apart. Input i is tap t of pixel i - t, so one load serves
 * them all. */
SPECIALISED void add_taps(int pixels, int window, vec *sums, const opt_word *x, int64_t step,
                          const opt_word *weights) {
    vec weight[DEPTHWISE_WINDOW];
    UNROLLED
    for (int64_t t = 0; t < window; t++) {
        weight[t] = load(weights + t * LANES);
    }
    UNROLLED
    for (int i = 0; i < pixels + window - 1; i++) {
        x += i ? step : 0;
        /* Otherwise the compiler keeps an offset for each sum, and runs out of registers. */
        __asm__("" : "+r"(x));
        const vec input = load(x);
        UNROLLED
        for (int t = 0; t < window; t++) {
            if (i >= t && i - t < pixels) {
                sums[i - t] = multiply_add(input, weight[t], sums[i - t]);
            }
        }
    }
}

SPECIALISED void depthwise_tile(int pixels, int vectors, int window, const opt_depthwise_args *job,
                                int64_t pixel, int64_t channel) {
    vec sums[DEPTHWISE_VECTORS][DEPTHWISE_PIXELS];
    const opt_word *x = job->x + pixel * job->x_step + channel;
    const opt_word *weights = job->weights + channel / LANES * job->panel_stride;
    opt_word *y = job->y + pixel * job->y_step + channel;
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
        const vec bias = job->bias ? load(job->bias + channel + v * LANES) : splat(0);
        UNROLLED
        for (int p = 0; p < pixels; p++) {
            sums[v][p] = bias;
        }
    }
    if (job->y0) {
        UNROLLED
        for (int p = 0; p < pixels; p++) {
            UNROLLED
            for (int64_t v = 0; v < vectors; v++) {
                sums[v][p] += load(job->y0 + (pixel + p) * job->y0_step + channel + v * LANES);
            }
        }
    }
    if (job->tap_count > 0) {
        /* The other taps mostly read what earlier outputs have read. */
        prefetch_pixels(pixels, vectors, x + job->taps[job->tap_count - 1].x, job->x_step);
    }
    prefetch_pixels(pixels, vectors, y, job->y_step);
    for (const opt_tap *tap = job->taps; tap != job->taps + job->tap_count; tap += window) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            add_taps(pixels, window, sums[v], x + tap->x + (int64_t)v * LANES, job->x_step,
                     weights + v * job->panel_stride + tap->weights);
        }
    }
    UNROLLED
    for (int p = 0; p < pixels; p++) {
        y += p ? job->y_step : 0;
        __asm__("" : "+r"(y));
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            store(y + v * LANES, sums[v][p]);
        }
    }
}

SPECIALISED void depthwise_pixels(int pixels, int window, const opt_depthwise_args *job,
                                  int64_t pixel) {
    const int64_t step = (int64_t)DEPTHWISE_VECTORS * LANES;
    int64_t channel = 0;
    for (; channel + step <= job->channels; channel += step) {
        depthwise_tile(pixels, DEPTHWISE_VECTORS, window, job, pixel, channel);
    }
    for (; channel < job->channels; channel += LANES) {
        depthwise_tile(pixels, 1, window, job, pixel, channel);
    }
}

static bool taps_form_windows(const opt_depthwise_args *job) {
    for (int64_t i = 1; i < job->tap_count; i++) {
        const opt_tap tap = job->taps[i], previous = job->taps[i - 1];
        if (i % DEPTHWISE_WINDOW != 0 &&
            (tap.x != previous.x + job->x_step || tap.weights != previous.weights + LANES)) {
            return false;
        }
    }
    return job->tap_count % DEPTHWISE_WINDOW == 0;
}

static void convolve_depthwise(const opt_depthwise_args *arguments) {
    const opt_depthwise_args job = *arguments;
    const bool sliding = taps_form_windows(&job);
    int64_t pixel = 0;
    for (; pixel + DEPTHWISE_PIXELS <= job.pixels; pixel += DEPTHWISE_PIXELS) {
        if (sliding) {
            depthwise_pixels(DEPTHWISE_PIXELS, DEPTHWISE_WINDOW, &job, pixel);
        } else {
            depthwise_pixels(DEPTHWISE_PIXELS, 1, &job, pixel);
        }
    }
    for (; pixel < job.pixels; pixel++) {
        depthwise_pixels(1, 1, &job, pixel);
    }
}

static void fill_depthwise(opt_simd *simd) {
    simd->convolve_depthwise = convolve_depthwise;
}

#endif
