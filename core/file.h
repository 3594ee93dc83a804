/* Whole files and folders. Messages name the path. A path that is missing or forbidden counts as
 * bad input; any other failure, such as a full disk, as the system's. */
#ifndef TD_CORE_FILE_H
#define TD_CORE_FILE_H

#include <stdio.h>

#include "core/error.h"

/* The contents, with a zero byte after them, if there are at most `limit`. The caller frees. */
char *td_file_read(const char *path, size_t limit, size_t *length, td_error *error);

/* The file appears whole or not at all. A device or a pipe is written to directly. */
bool td_file_write(const char *path, const void *data, size_t length, td_error *error);

/* The same, for contents too long to hold. `print` may be called twice, and returns false only for
 * a failure other than the stream's. */
typedef bool td_printer(FILE *to, void *context);
bool td_file_print(const char *path, td_printer *print, void *context, td_error *error);

/* $TMPDIR, or /tmp. */
const char *td_temporary_folder(void);

/* Makes a folder and those above it, unless they exist. */
bool td_folder_make(const char *path, td_error *error);

#endif
