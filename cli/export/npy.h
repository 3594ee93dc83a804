/* A tensor's logical values as a .npy file. */
#ifndef TD_CLI_EXPORT_NPY_H
#define TD_CLI_EXPORT_NPY_H

#include "core/schema.h"

/* The NumPy type that holds a tensor's elements. NumPy has no bf16, so uint16 holds its bits. */
const char *td_npy_type_name(td_dtype dtype);

bool td_npy_write(const char *path, const td_operand *operand, const double *values,
                  td_error *error);

/* Takes a file that has the tensor's shape, and its type or a wider one whose values are all of
 * its type. `file` has a zero byte after its `length`. The message continues the file's name. */
bool td_npy_parse(const char *file, size_t length, const td_operand *operand, double *values,
                  td_error *error);

#endif
