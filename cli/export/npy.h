/* Reads and writes a tensor's logical values in NumPy's .npy format, versions 1 to 3. */
#ifndef TD_CLI_EXPORT_NPY_H
#define TD_CLI_EXPORT_NPY_H

#include <stdint.h>

#include "core/error.h"
#include "core/schema.h"

/* Returns the name of the NumPy type that a tensor is written as. NumPy has no bf16 or fp8, so
 * uint16 and uint8 hold their bits. */
const char *td_npy_type_name(td_dtype dtype);

/* The number of axes in the file, which is 0 for a scalar. */
int td_npy_rank(const td_operand *operand);

bool td_npy_write(const char *path, const td_operand *operand, const double *values,
                  td_error *error);

/* Decodes a file's contents into `values`. The file must have the tensor's shape, and either its
 * type or a wider one whose values all fit that type exactly. `file` has a zero byte after its
 * `length`. An error message is worded to follow the file's name, as in "is empty". */
bool td_npy_parse(const char *file, size_t length, const td_operand *operand, double *values,
                  td_error *error);

/* Appends a shape as Python shows it: "(2, 3)" or "(5,)". */
void td_append_tuple(char *text, size_t size, const int64_t *dims, int rank);

#endif
