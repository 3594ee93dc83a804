/* The limits that benchmarks compare kernels with. */
#ifndef TD_OPT_SIMD_PEAK_H
#define TD_OPT_SIMD_PEAK_H

/* FLOP/s of one core in f32 multiply-adds, at the best instruction set that runs here. It is the
 * best of several trials, which take about 50 ms together. */
double td_opt_fma_peak(void);

/* Bytes read and written in a second by one core's memcpy, over more memory than its caches hold.
 * It is the best of a few copies, or 0 without the 128 MiB for them. */
double td_opt_copy_peak(void);

#endif
