#include "cli/export/npy.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/export/npy_header.h"
#include "core/dtype.h"
#include "core/file.h"

/* Those of td_dtype, and two that only files have. */
enum { F64 = TD_I32 + 1, I64 };

#define BIT(dtype) (1U << (dtype))

typedef struct {
    const char *name;
    char kind;
    int bytes;
    int encoding;
    unsigned holds; /* a bit for each type of tensor that may come as this */
} element_type;

/* The first five are what each td_dtype is written as. */
static const element_type types[] = {
    [TD_F32] = {"float32", 'f', 4, TD_F32, BIT(TD_F32) | BIT(TD_F16) | BIT(TD_BF16)},
    [TD_F16] = {"float16", 'f', 2, TD_F16, BIT(TD_F16)},
    [TD_BF16] = {"uint16", 'u', 2, TD_BF16, BIT(TD_BF16)},
    [TD_I8] = {"int8", 'i', 1, TD_I8, BIT(TD_I8)},
    [TD_I32] = {"int32", 'i', 4, TD_I32, BIT(TD_I32) | BIT(TD_I8)},
    {"float64", 'f', 8, F64, ~0U},
    {"int64", 'i', 8, I64, BIT(TD_I32) | BIT(TD_I8)},
    {"int16", 'i', 2, TD_BF16, BIT(TD_BF16)},  /* PyTorch's only view of 16 bits */
    {"void16", 'V', 2, TD_BF16, BIT(TD_BF16)}, /* as ml_dtypes' bfloat16 is saved */
};

const char *td_npy_type_name(td_dtype dtype) {
    return types[dtype].name;
}

bool td_npy_write(const char *path, const td_operand *operand, const double *values,
                  td_error *error) {
    const element_type *type = &types[operand->dtype];
    td_npy_header header = {.order = type->bytes == 1 ? '|' : TD_NATIVE_ORDER,
                            .kind = type->kind,
                            .bytes = type->bytes,
                            .rank = operand->rank};
    memcpy(header.dims, operand->dims, sizeof operand->dims);
    size_t size = (size_t)operand->count * (size_t)type->bytes;
    char *file = malloc(TD_NPY_HEADER_SIZE + size);
    if (!file) {
        return td_fail_system(error, "cannot hold %s", path);
    }
    size_t data_at = td_npy_header_print(&header, file);
    td_store(operand->dtype, file + data_at, values, operand->count);
    bool ok = td_file_write(path, file, data_at + size, error);
    free(file);
    return ok;
}

static const element_type *type_of(const td_npy_header *header, td_dtype dtype, td_error *error) {
    for (const element_type *type = types; type < types + TD_COUNT(types); type++) {
        if (type->kind == header->kind && type->bytes == header->bytes) {
            if (type->holds & BIT(dtype)) {
                return type;
            }
            td_fail(error, "holds %s", type->name);
            return NULL;
        }
    }
    if (header->kind == 'O') {
        td_fail(error, "holds Python objects, not numbers");
    } else {
        td_fail(error, "holds NumPy's type %c%d", header->kind, header->bytes);
    }
    return NULL;
}

static bool check_shape(const td_npy_header *header, const td_operand *operand, td_error *error) {
    if (header->rank == operand->rank &&
        memcmp(header->dims, operand->dims, (size_t)header->rank * sizeof *header->dims) == 0) {
        return true;
    }
    td_fail(error, "has shape ");
    td_append_tuple(error->text, sizeof error->text, header->dims, header->rank);
    return false;
}

static double load(const element_type *type, const char *from, bool swapped) {
    union {
        char bytes[8];
        double f64;
        int64_t i64;
    } element = {{0}};
    for (int i = 0; i < type->bytes; i++) {
        element.bytes[i] = from[swapped ? type->bytes - 1 - i : i];
    }
    double value = type->encoding == I64 ? (double)element.i64 : element.f64;
    if (type->encoding < F64) {
        td_load((td_dtype)type->encoding, &value, element.bytes, 1);
    }
    return value;
}

static void coordinates_of(const td_operand *operand, int64_t flat, int64_t index[TD_MAX_RANK]) {
    for (int axis = operand->rank - 1; axis >= 0; axis--) {
        index[axis] = flat % operand->dims[axis];
        flat /= operand->dims[axis];
    }
}

static int64_t fortran_place(const td_operand *operand, int64_t flat) {
    int64_t index[TD_MAX_RANK] = {0}, place = 0;
    coordinates_of(operand, flat, index);
    for (int axis = operand->rank - 1; axis >= 0; axis--) {
        place = place * operand->dims[axis] + index[axis];
    }
    return place;
}

/* Rounding here would hide a device's own rounding, which is under test. */
static bool check_fit(const element_type *type, const td_operand *operand, const double *values,
                      td_error *error) {
    const td_format *format = td_format_of(operand->dtype);
    for (int64_t i = 0; i < operand->count; i++) {
        if (isnan(values[i]) ? format->is_integer
                             : td_round(operand->dtype, values[i]) != values[i]) {
            int64_t index[TD_MAX_RANK];
            char place[128] = "";
            coordinates_of(operand, i, index);
            td_append_tuple(place, sizeof place, index, operand->rank);
            return td_fail(error, "holds %s, and its %.17g at %s does not fit %s: convert it first",
                           type->name, values[i], place, format->name);
        }
    }
    return true;
}

bool td_npy_parse(const char *file, size_t length, const td_operand *operand, double *values,
                  td_error *error) {
    td_npy_header header;
    size_t data_at = 0;
    if (!td_npy_header_parse(&header, file, length, &data_at, error)) {
        return false;
    }
    const element_type *type = type_of(&header, operand->dtype, error);
    if (!type || !check_shape(&header, operand, error)) {
        return false;
    }
    size_t size = (size_t)operand->count * (size_t)type->bytes;
    if (length - data_at != size) {
        return td_fail(error, "has %zu bytes of elements, where its header promises %zu",
                       length - data_at, size);
    }
    bool swapped = strchr("<>", header.order) && header.order != TD_NATIVE_ORDER;
    for (int64_t i = 0; i < operand->count; i++) {
        int64_t place = header.fortran ? fortran_place(operand, i) : i;
        values[i] = load(type, file + data_at + place * type->bytes, swapped);
    }
    return check_fit(type, operand, values, error);
}
