/* A header is a signature, a version, a length, and that many bytes of a Python dict. */
#include "cli/export/npy_header.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"

static const char signature[] = "\x93NUMPY";
enum { VERSION_AT = 6, LENGTH_AT = 8, DATA_ALIGN = 64, WORD_SIZE = 32, WIDEST_ELEMENT = 1 << 20 };
enum { DESCR = 1, FORTRAN_ORDER = 2, SHAPE = 4 };

/* Steps over blanks, and then over the token if it comes next. */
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

static bool take_type(const char **at, td_npy_header *header) {
    char word[WORD_SIZE] = "";
    if (!take_string(at, word) || !word[0] || !strchr("<>|=", word[0]) ||
        !isalpha((unsigned char)word[1])) {
        return false;
    }
    header->order = word[0];
    header->kind = word[1];
    header->bytes = (int)td_min(td_max(strtoll(word + 2, NULL, 10), 0), WIDEST_ELEMENT);
    return true;
}

static bool take_shape(const char **at, td_npy_header *header) {
    header->rank = 0;
    bool more = take(at, "(");
    if (!more) {
        return false;
    }
    while (!take(at, ")")) {
        if (!more || header->rank == TD_NPY_MAX_RANK || !isdigit((unsigned char)**at)) {
            return false;
        }
        char *end = NULL;
        header->dims[header->rank++] = strtoll(*at, &end, 10);
        *at = end + (*end == 'L'); /* as Python 2 wrote long integers */
        more = take(at, ",");
    }
    return true;
}

/* Returns the key's bit, or 0. */
static int take_entry(const char **at, td_npy_header *header) {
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

static bool parse_dict(td_npy_header *header, const char *at, const char *end, td_error *error) {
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

bool td_npy_header_parse(td_npy_header *header, const char *file, size_t length, size_t *data_at,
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
    *header = (td_npy_header){0};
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

size_t td_npy_header_print(const td_npy_header *header, char to[TD_NPY_HEADER_SIZE]) {
    enum { DICT_AT = LENGTH_AT + 2 };
    char dict[TD_NPY_HEADER_SIZE - DICT_AT] = "";
    td_append(dict, sizeof dict,
              "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': ", header->order, header->kind,
              header->bytes, header->fortran ? "True" : "False");
    td_append_tuple(dict, sizeof dict, header->dims, header->rank);
    td_append(dict, sizeof dict, ", }");
    size_t used = strlen(dict), size = (size_t)td_round_up(DICT_AT + (int64_t)used + 1, DATA_ALIGN);
    const unsigned char version_and_length[] = {1, 0, (unsigned char)(size - DICT_AT), 0};
    memcpy(to, signature, VERSION_AT);
    memcpy(to + VERSION_AT, version_and_length, sizeof version_and_length);
    snprintf(to + DICT_AT, size - DICT_AT, "%-*s", (int)(size - DICT_AT - 1), dict);
    to[size - 1] = '\n';
    return size;
}
