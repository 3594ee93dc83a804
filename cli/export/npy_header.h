/* The header of NumPy's .npy files, versions 1 to 3. */
#ifndef TD_CLI_EXPORT_NPY_HEADER_H
#define TD_CLI_EXPORT_NPY_HEADER_H

#include <stdint.h>

#include "core/error.h"

enum { TD_NPY_MAX_RANK = 32, TD_NPY_HEADER_SIZE = 256 };

#define TD_NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

typedef struct {
    char order, kind; /* as in NumPy's type strings: '<' and 'f' of "<f4" */
    int bytes;        /* of an element; 0 if the string gives none */
    bool fortran;     /* the first axis moves fastest */
    int rank;
    int64_t dims[TD_NPY_MAX_RANK];
} td_npy_header;

/* `file` has a zero byte after its `length`. Sets where the elements start. */
bool td_npy_header_parse(td_npy_header *header, const char *file, size_t length, size_t *data_at,
                         td_error *error);

/* Writes version 1, for a tensor's rank at most, and returns where the elements start. */
size_t td_npy_header_print(const td_npy_header *header, char to[TD_NPY_HEADER_SIZE]);

/* Appends a shape as Python shows it: "(2, 3)" or "(5,)". */
void td_append_tuple(char *text, size_t size, const int64_t *dims, int rank);

#endif
