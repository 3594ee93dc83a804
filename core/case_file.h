/* Case files: the JSON form of a case. */
#ifndef TD_CORE_CASE_FILE_H
#define TD_CORE_CASE_FILE_H

#include "core/case.h"

/* core/json.h has the limits on the size and nesting of a file. */
enum { TD_CASE_FORMAT = 1, TD_MAX_BEFORE = 10000 };

/* Reads and checks a case into uninitialised `c`, which owns nothing after a failure. The message
 * names the key, or the line and column, and td_case_read's the file too. */
bool td_case_parse(td_case *c, const char *text, size_t length, td_limits limits, td_error *error);
bool td_case_read(td_case *c, const char *path, td_limits limits, td_error *error);

/* Returns the JSON text of a case, laid out to read well in a diff. The caller frees it. */
char *td_case_print(const td_case *c, td_error *error);

/* Writes the file atomically, as td_file_write does. */
bool td_case_write(const td_case *c, const char *path, td_error *error);

#endif
