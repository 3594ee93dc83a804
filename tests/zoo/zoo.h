/* The fault zoo: simple kernels with deliberate faults, which measure what the fuzzer finds. The
 * target's variant names the faults to switch on, and faults.json describes them. */
#ifndef TILEDIFF_ZOO_H
#define TILEDIFF_ZOO_H

#include <stdbool.h>

#include <tilediff/plugin.h>

typedef enum {
#define FAULT(name) FAULT_##name,
#include "faults.def"
#undef FAULT
    ZOO_FAULTS
} zoo_fault;

/* Whether a fault is switched on. It needs the local variable `z`, the current call. */
#define HAS(name) (z->planted[FAULT_##name])

typedef enum { ZOO_F32, ZOO_F16, ZOO_BF16, ZOO_I8, ZOO_I32 } zoo_type;

enum { ZOO_BUFFERS = 12 };

/* One call, with the faults that are switched on and the memory to free at its end. */
typedef struct {
    const td_call *call;
    bool planted[ZOO_FAULTS];
    zoo_type type;
    bool half; /* f16 or bf16 */
    bool contiguous, channels_last;
    void *buffers[ZOO_BUFFERS];
    int buffer_count;
} zoo;

/* An input, unpacked to row-major order. A double holds every element type exactly. */
typedef struct {
    double *values;
    int64_t count;
} zoo_array;

/* Returns zero outside the array, so that a faulty index gives a wrong value rather than a
 * crash. */
static inline double zoo_at(zoo_array array, int64_t index) {
    return index >= 0 && index < array.count ? array.values[index] : 0;
}

static inline int64_t zoo_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t zoo_tiles(int64_t extent, int64_t tile) {
    return (extent + tile - 1) / tile;
}

/* Whether `index` is in a short last tile that follows a full one. */
static inline bool zoo_in_tail(int64_t index, int64_t extent, int64_t tile) {
    return extent > tile && index >= extent - extent % tile;
}

/* Models a tail fault: returns where `index` lands if the last tile's start is computed as its
 * number times the tail's size, rather than times the full tile's size. */
static inline int64_t zoo_misplace_tail(int64_t index, int64_t extent, int64_t tile) {
    int64_t number = index / tile;
    return number * zoo_min(tile, extent - number * tile) + index % tile;
}

/* Returns zeroed memory that lasts until the call ends. */
void *zoo_alloc(zoo *z, int64_t count, size_t size);
int64_t zoo_count(const DLTensor *tensor);
/* Read and write the element at a storage offset. zoo_put writes at a row-major index instead. */
double zoo_read(const DLTensor *tensor, int64_t offset);
void zoo_write(const DLTensor *tensor, int64_t offset, double value);
void zoo_put(const DLTensor *tensor, int64_t index, double value);
/* Copy a tensor to row-major order. The second models the fault of ignoring its strides. */
zoo_array zoo_unpack(zoo *z, const DLTensor *tensor);
zoo_array zoo_unpack_as_dense(zoo *z, const DLTensor *tensor);
/* Reads a tensor in whole blocks, and so past its end, as a vector loop without a tail would. */
void zoo_read_blocks(const DLTensor *tensor, int64_t block);
/* An inner product in f32. */
float zoo_dot(const double *a, const double *b, int64_t count);
/* Rounds to `type`, to nearest even. */
float zoo_round(zoo_type type, float value);
/* Truncates the fraction to its leading `fraction_bits` bits. */
float zoo_keep_bits(float value, int fraction_bits);

/* Returns true in about one call of `period`, depending on the clock. It simulates the timing of
 * a data race, which real threads pinned to one core would almost never show. */
bool zoo_unlucky(unsigned period);

enum { D, H, W, AXES };

/* The parameters of any of the three convolutions. A 2-D one has a depth of 1. ci and co count
 * the input and output channels of one group. */
typedef struct {
    int64_t batch, groups, ci, co, taps, k, pixels;
    int64_t size[AXES], kernel[AXES], out[AXES], stride[AXES], pad[AXES], pad_end[AXES];
    int64_t dilation[AXES];
} zoo_geometry;

zoo_geometry zoo_geometry_of(const td_call *call);

/* Pixel p of the image is element start + p * step of the array. */
typedef struct {
    zoo_array array;
    int64_t start, step, height, width;
} zoo_image;

/* Whether a bilinear sample at this position uses any pixel of the image. */
bool zoo_touches(const zoo_image *image, float row, float column);
/* The bilinear sample at this position, with zeros outside the image. */
float zoo_sample(const zoo *z, const zoo_image *image, float row, float column);

td_status zoo_conv(zoo *z);
td_status zoo_deform(zoo *z);
td_status zoo_attention(zoo *z);
td_status zoo_pad(zoo *z);
td_status zoo_matmul(zoo *z);
td_status zoo_softmax(zoo *z);
td_status zoo_layer_norm(zoo *z);
td_status zoo_rms_norm(zoo *z);
td_status zoo_flash_attention(zoo *z);

#endif
