/* A .npy file is a signature, a version, the header's length, the header, and then the elements.
 * The header is a Python dict with the keys descr, fortran_order and shape. */
#include "cli/export/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/file.h"
#include "core/integer.h"

enum { NPY_MAX_RANK = 32, NPY_HEADER_SIZE = 384 };

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

typedef struct {
    char order, kind; /* as in NumPy's type strings: '<' and 'f' of "<f4" */
    int bytes;        /* of an element; 0 if the string gives none */
    bool fortran;     /* the first axis moves fastest */
    int rank;
    int64_t dims[NPY_MAX_RANK];
} npy_header;

static const char signature[] = "\x93NUMPY";

/* VERSION_AT and LENGTH_AT are byte offsets in the file. */
enum {
    VERSION_AT = 6,
    LENGTH_AT = 8,
    DATA_ALIGN = 64,
    WORD_SIZE = 32,
    MAX_ELEMENT_BYTES = 1 << 20
};
/* A bit for each key of the header. */
enum { DESCR = 1, FORTRAN_ORDER = 2, SHAPE = 4 };

/* Skips white space, and then the token if it comes next. Like the other take_ functions, it
 * advances *at and returns whether it found what it looked for. */
static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

static bool take_string(const char **at, char word[WORD_SIZE]) {
    if (!take(at, "'") && !take(at, "\"")) {
        return false;
    }
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || end - *at >= WORD_SIZE) {
        return false;
    }
    memcpy(word, *at, (size_t)(end - *at));
    word[end - *at] = '\0';
    *at = end + 1;
    return true;
}

static bool take_type(const char **at, npy_header *header) {
    char word[WORD_SIZE] = "";
    if (!take_string(at, word) || !word[0] || !strchr("<>|=", word[0]) ||
        !isalpha((unsigned char)word[1])) {
        return false;
    }
    header->order = word[0];
    header->kind = word[1];
    header->bytes = (int)td_min(td_max(strtoll(word + 2, NULL, 10), 0), MAX_ELEMENT_BYTES);
    return true;
}

static bool take_shape(const char **at, npy_header *header) {
    header->rank = 0;
    bool more = take(at, "(");
    if (!more) {
        return false;
    }
    while (!take(at, ")")) {
        if (!more || header->rank == NPY_MAX_RANK || !isdigit((unsigned char)**at)) {
            return false;
        }
        char *end = NULL;
        header->dims[header->rank++] = strtoll(*at, &end, 10);
        *at = end + (*end == 'L'); /* as Python 2 wrote long integers */
        more = take(at, ",");
    }
    return true;
}

/* Parses one key and its value. Returns the key's bit, or 0 on an error. */
static int take_entry(const char **at, npy_header *header) {
    char key[WORD_SIZE];
    if (!take_string(at, key) || !take(at, ":")) {
        return 0;
    }
    if (strcmp(key, "descr") == 0) {
        return take_type(at, header) ? DESCR : 0;
    }
    if (strcmp(key, "fortran_order") == 0) {
        header->fortran = take(at, "True");
        return header->fortran || take(at, "False") ? FORTRAN_ORDER : 0;
    }
    return strcmp(key, "shape") == 0 && take_shape(at, header) ? SHAPE : 0;
}

static bool parse_dict(npy_header *header, const char *at, const char *end, td_error *error) {
    int seen = 0;
    bool more = take(&at, "{");
    while (!take(&at, "}")) {
        int key = more ? take_entry(&at, header) : 0;
        if (!key) {
            return td_fail(error, *at == '[' ? "holds records with named fields, not numbers"
                                             : "has a malformed header");
        }
        seen |= key;
        more = take(&at, ",");
    }
    return (seen == (DESCR | FORTRAN_ORDER | SHAPE) && at <= end) ||
           td_fail(error, "has a header without descr, fortran_order or shape");
}

/* Fills in a zeroed header, and sets *data_at to the offset of the first element. */
static bool parse_header(npy_header *header, const char *file, size_t length, size_t *data_at,
                         td_error *error) {
    const unsigned char *bytes = (const unsigned char *)file;
    if (length < LENGTH_AT || memcmp(file, signature, VERSION_AT) != 0) {
        return td_fail(error, length == 0 ? "is empty"
                              : strncmp(file, "PK", 2) == 0
                                  ? "is a zip archive, not what numpy.save writes"
                                  : "lacks the signature of a .npy file");
    }
    int version = bytes[VERSION_AT];
    if (version < 1 || version > 3) {
        return td_fail(error, "has version %d of the .npy format, not 1, 2 or 3", version);
    }
    size_t dict_at = LENGTH_AT + (version == 1 ? 2 : 4), dict_length = 0;
    for (size_t i = dict_at; i > LENGTH_AT && dict_at <= length; i--) {
        dict_length = dict_length << 8 | bytes[i - 1];
    }
    if (dict_at > length || dict_length > length - dict_at) {
        return td_fail(error, "ends within its header");
    }
    *data_at = dict_at + dict_length;
    return parse_dict(header, file + dict_at, file + *data_at, error);
}

void td_append_tuple(char *text, size_t size, const int64_t *dims, int rank) {
    td_append(text, size, "(");
    for (int axis = 0; axis < rank; axis++) {
        td_append(text, size, "%s%" PRId64, axis ? ", " : "", dims[axis]);
    }
    td_append(text, size, rank == 1 ? ",)" : ")");
}

/* Writes a header of version 1, and returns the offset of the first element. */
static size_t print_header(const npy_header *header, char to[NPY_HEADER_SIZE]) {
    enum { DICT_AT = LENGTH_AT + 2 };
    char dict[NPY_HEADER_SIZE - DICT_AT] = "";
    td_append(dict, sizeof dict,
              "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': ", header->order, header->kind,
              header->bytes, header->fortran ? "True" : "False");
    td_append_tuple(dict, sizeof dict, header->dims, header->rank);
    td_append(dict, sizeof dict, ", }");
    size_t used = strlen(dict), size = (size_t)td_round_up(DICT_AT + (int64_t)used + 1, DATA_ALIGN);
    const unsigned char version_and_length[] = {1, 0, (unsigned char)(size - DICT_AT),
                                                (unsigned char)((size - DICT_AT) >> 8)};
    memcpy(to, signature, VERSION_AT);
    memcpy(to + VERSION_AT, version_and_length, sizeof version_and_length);
    snprintf(to + DICT_AT, size - DICT_AT, "%-*s", (int)(size - DICT_AT - 1), dict);
    to[size - 1] = '\n';
    return size;
}

/* ---- The elements. ---- */

/* An element's encoding is a td_dtype, or F64, which only files use. */
enum { F64 = TD_TYPES };

#define BIT(dtype) (1U << (dtype))
#define INTEGERS (BIT(TD_I8) | BIT(TD_U8) | BIT(TD_I32) | BIT(TD_I64) | BIT(TD_BOOL))

typedef struct {
    const char *name;
    char kind;
    int bytes;
    int encoding;
    unsigned allowed_dtypes; /* a bit for each td_dtype that may be read from this type */
} element_type;

/* Tensors are written as types[dtype]. The later entries are only read. */
static const element_type types[] = {
    [TD_F32] = {"float32", 'f', 4, TD_F32, ~INTEGERS},
    [TD_F16] = {"float16", 'f', 2, TD_F16, BIT(TD_F16)},
    [TD_BF16] = {"uint16", 'u', 2, TD_BF16, BIT(TD_BF16)},
    [TD_I8] = {"int8", 'i', 1, TD_I8, BIT(TD_I8)},
    [TD_I32] = {"int32", 'i', 4, TD_I32, INTEGERS},
    [TD_U8] = {"uint8", 'u', 1, TD_U8, BIT(TD_U8) | BIT(TD_BOOL)},
    [TD_I64] = {"int64", 'i', 8, TD_I64, INTEGERS},
    [TD_BOOL] = {"bool", 'b', 1, TD_BOOL, BIT(TD_BOOL)},
    [TD_F8E4M3] = {"uint8", 'u', 1, TD_F8E4M3, BIT(TD_F8E4M3)},
    [TD_F8E5M2] = {"uint8", 'u', 1, TD_F8E5M2, BIT(TD_F8E5M2)},
    {"float64", 'f', 8, F64, ~0U},
    {"int16", 'i', 2, TD_BF16, BIT(TD_BF16)},  /* how PyTorch exposes the bits of bf16 */
    {"void16", 'V', 2, TD_BF16, BIT(TD_BF16)}, /* as ml_dtypes' bfloat16 is saved */
};

int td_npy_rank(const td_operand *operand) {
    return operand->is_scalar ? 0 : operand->rank;
}

const char *td_npy_type_name(td_dtype dtype) {
    return types[dtype].name;
}

bool td_npy_write(const char *path, const td_operand *operand, const double *values,
                  td_error *error) {
    const element_type *type = &types[operand->dtype];
    npy_header header = {.order = type->bytes == 1 ? '|' : NATIVE_ORDER,
                         .kind = type->kind,
                         .bytes = type->bytes,
                         .rank = td_npy_rank(operand)};
    memcpy(header.dims, operand->dims, sizeof operand->dims);
    size_t size = (size_t)operand->count * (size_t)type->bytes;
    char *file = malloc(NPY_HEADER_SIZE + size);
    if (!file) {
        return td_fail_system(error, "cannot hold %s", path);
    }
    size_t data_at = print_header(&header, file);
    td_store(operand->dtype, file + data_at, values, operand->count);
    bool ok = td_file_write(path, file, data_at + size, error);
    free(file);
    return ok;
}

static const element_type *type_of(const npy_header *header, td_dtype dtype, td_error *error) {
    const char *name = NULL;
    for (const element_type *type = types; type < types + TD_COUNT(types); type++) {
        if (type->kind == header->kind && type->bytes == header->bytes) {
            if (type->allowed_dtypes & BIT(dtype)) {
                return type;
            }
            name = type->name;
        }
    }
    if (name) {
        td_fail(error, "holds %s", name);
    } else if (header->kind == 'O') {
        td_fail(error, "holds Python objects, not numbers");
    } else {
        td_fail(error, "holds NumPy's type %c%d", header->kind, header->bytes);
    }
    return NULL;
}

static bool check_shape(const npy_header *header, const td_operand *operand, td_error *error) {
    if (header->rank == td_npy_rank(operand) &&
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
    } element = {{0}};
    for (int i = 0; i < type->bytes; i++) {
        element.bytes[i] = from[swapped ? type->bytes - 1 - i : i];
    }
    double value = element.f64;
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

static int64_t column_major_index(const td_operand *operand, int64_t flat) {
    int64_t index[TD_MAX_RANK] = {0}, place = 0;
    coordinates_of(operand, flat, index);
    for (int axis = operand->rank - 1; axis >= 0; axis--) {
        place = place * operand->dims[axis] + index[axis];
    }
    return place;
}

/* Fails unless the tensor's type holds every value exactly. Rounding the values here would hide the
 * device's own rounding, which is part of what is tested. */
static bool check_fit(const element_type *type, const td_operand *operand, const double *values,
                      td_error *error) {
    const td_format *format = td_format_of(operand->dtype);
    for (int64_t i = 0; i < operand->count; i++) {
        if (isnan(values[i]) ? format->is_integer
                             : td_round(operand->dtype, values[i]) != values[i]) {
            int64_t index[TD_MAX_RANK];
            char place[128] = "";
            coordinates_of(operand, i, index);
            td_append_tuple(place, sizeof place, index, td_npy_rank(operand));
            return td_fail(error, "holds %s, and its %.17g at %s does not fit %s: convert it first",
                           type->name, values[i], place, format->name);
        }
    }
    return true;
}

bool td_npy_parse(const char *file, size_t length, const td_operand *operand, double *values,
                  td_error *error) {
    npy_header header = {0};
    size_t data_at = 0;
    if (!parse_header(&header, file, length, &data_at, error)) {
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
    bool swapped = strchr("<>", header.order) && header.order != NATIVE_ORDER;
    for (int64_t i = 0; i < operand->count; i++) {
        int64_t place = header.fortran ? column_major_index(operand, i) : i;
        values[i] = load(type, file + data_at + place * type->bytes, swapped);
    }
    return type->encoding == (int)operand->dtype || check_fit(type, operand, values, error);
}
