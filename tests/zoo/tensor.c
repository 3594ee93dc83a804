/* Loads and stores the zoo's tensors, with the faults that concern element types and strides. */
#include <math.h>
#include <stdlib.h>

#include "zoo.h"

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t shift_to_even(uint32_t bits, int shift) {
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static uint16_t encode(zoo_type type, float value) {
    if (isnan(value)) {
        return type == ZOO_BF16 ? 0x7fc0 : 0x7e00;
    }
    if (type == ZOO_BF16) {
        return (uint16_t)shift_to_even(bits_of(value), 16);
    }
    uint32_t sign = bits_of(value) >> 16 & 0x8000;
    float size = fabsf(value);
    if (size < 0x1p-14f) {
        return (uint16_t)(sign | (uint32_t)rintf(size * 0x1p24f));
    }
    return (uint16_t)(sign | (size >= 65520 ? 0x7c00 : shift_to_even(bits_of(size), 13) - 0x1c000));
}

static float decode(zoo_type type, uint32_t bits) {
    if (type == ZOO_BF16) {
        return float_of(bits << 16);
    }
    uint32_t rest = bits & 0x7fff;
    float size = rest < 0x400 ? (float)rest * 0x1p-24f
                              : float_of((rest + (rest < 0x7c00 ? 0x1c000 : 0x38000)) << 13);
    return bits & 0x8000 ? -size : size;
}

float zoo_round(zoo_type type, float value) {
    return type == ZOO_F32 ? value : decode(type, encode(type, value));
}

float zoo_keep_bits(float value, int fraction_bits) {
    return isnan(value) ? value : float_of(bits_of(value) & ~0u << (23 - fraction_bits));
}

float zoo_dot(const double *a, const double *b, int64_t count) {
    float lanes[8] = {0}, sum = 0;
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        for (int lane = 0; lane < 8; lane++) {
            lanes[lane] += (float)a[i + lane] * (float)b[i + lane];
        }
    }
    for (; i < count; i++) {
        sum += (float)a[i] * (float)b[i];
    }
    for (int lane = 0; count >= 8 && lane < 8; lane++) {
        sum += lanes[lane];
    }
    return sum;
}

static zoo_type type_of(const DLTensor *tensor) {
    if (tensor->dtype.code == kDLInt) {
        return tensor->dtype.bits == 8 ? ZOO_I8 : ZOO_I32;
    }
    if (tensor->dtype.code == kDLBfloat) {
        return ZOO_BF16;
    }
    return tensor->dtype.bits == 16 ? ZOO_F16 : ZOO_F32;
}

double zoo_read(const DLTensor *tensor, int64_t offset) {
    zoo_type type = type_of(tensor);
    switch (type) {
    case ZOO_F32:
        return ((const volatile float *)tensor->data)[offset];
    case ZOO_I8:
        return ((const volatile int8_t *)tensor->data)[offset];
    case ZOO_I32:
        return ((const volatile int32_t *)tensor->data)[offset];
    default:
        return decode(type, ((const volatile uint16_t *)tensor->data)[offset]);
    }
}

void zoo_write(const DLTensor *tensor, int64_t offset, double value) {
    zoo_type type = type_of(tensor);
    if (type == ZOO_F32) {
        ((float *)tensor->data)[offset] = (float)value;
    } else if (type == ZOO_I32) {
        ((uint32_t *)tensor->data)[offset] = (uint32_t)(int64_t)value;
    } else {
        ((uint16_t *)tensor->data)[offset] = encode(type, (float)value);
    }
}

static bool is_row_major(const DLTensor *tensor) {
    int64_t step = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        if (tensor->strides[axis] != step) {
            return false;
        }
        step *= tensor->shape[axis];
    }
    return true;
}

static int64_t offset_of(const DLTensor *tensor, int64_t index) {
    if (is_row_major(tensor)) {
        return index;
    }
    int64_t offset = 0;
    for (int axis = tensor->ndim - 1; axis >= 0 && index; axis--) {
        offset += index % tensor->shape[axis] * tensor->strides[axis];
        index /= tensor->shape[axis];
    }
    return offset;
}

void zoo_put(const DLTensor *tensor, int64_t index, double value) {
    zoo_write(tensor, offset_of(tensor, index), value);
}

int64_t zoo_count(const DLTensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        count *= tensor->shape[axis];
    }
    return count;
}

void *zoo_alloc(zoo *z, int64_t count, size_t size) {
    void *buffer = z->buffer_count < ZOO_BUFFERS ? calloc((size_t)count, size) : NULL;
    if (!buffer) {
        fputs("the zoo is out of memory\n", stderr);
        abort();
    }
    return z->buffers[z->buffer_count++] = buffer;
}

static zoo_array array_for(zoo *z, const DLTensor *tensor) {
    zoo_array array = {NULL, 0};
    if (tensor) {
        array.count = zoo_count(tensor);
        array.values = zoo_alloc(z, array.count, sizeof(double));
    }
    return array;
}

/* An absent tensor gives an empty array. */
zoo_array zoo_unpack(zoo *z, const DLTensor *tensor) {
    zoo_array array = array_for(z, tensor);
    for (int64_t i = 0; i < array.count;) {
        int last = tensor->ndim - 1;
        int64_t row = offset_of(tensor, i);
        for (int64_t j = 0; j < tensor->shape[last]; j++) {
            array.values[i++] = zoo_read(tensor, row + j * tensor->strides[last]);
        }
    }
    return array;
}

zoo_array zoo_unpack_as_dense(zoo *z, const DLTensor *tensor) {
    zoo_array array = array_for(z, tensor);
    for (int64_t i = 0; i < array.count; i++) {
        array.values[i] = zoo_read(tensor, i);
    }
    return array;
}

void zoo_read_blocks(const DLTensor *tensor, int64_t block) {
    for (int64_t start = 0, count = zoo_count(tensor); start < count; start += block) {
        for (int64_t lane = 0; lane < block; lane++) {
            zoo_read(tensor, start + lane);
        }
    }
}
