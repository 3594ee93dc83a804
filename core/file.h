/* Whole files and folders. Messages name the path. A path that is missing or forbidden counts as
 * bad input; any other failure, such as a full disk, as the system's. */
#ifndef TD_CORE_FILE_H
#define TD_CORE_FILE_H

#include <stdio.h>

#include "core/error.h"

/* The contents, with a zero byte after them, if there are at most `limit`. The caller frees. */
char *td_file_read(const char *path, size_t limit, size_t *length, td_error *error);

/* The file appears whole or not at all. One that it replaces keeps its mode, and a read-only one is
 * refused. A device, a pipe, or a file that this process has open for writing is a stream: the
 * data follows what was written to it before. */
bool td_file_write(const char *path, const void *data, size_t length, td_error *error);

/* The same, but fails if the file is there with other contents. */
bool td_file_create(const char *path, const void *data, size_t length, td_error *error);

/* Either of the two. */
typedef bool td_file_writer(const char *path, const void *data, size_t length, td_error *error);

/* td_file_write for contents too long to hold. `print` returns false only for a failure other than
 * the stream's. */
typedef bool td_printer(FILE *to, void *context);
bool td_file_print(const char *path, td_printer *print, void *context, td_error *error);

/* Whether a file is there, and is no stream. */
bool td_file_would_replace(const char *path);

/* Fails as td_file_write would on a missing folder or a read-only file, and changes nothing. */
bool td_file_check_writable(const char *path, td_error *error);

/* $TMPDIR, or /tmp. */
const char *td_temporary_folder(void);

/* Makes a folder and those above it, unless they exist. */
bool td_folder_make(const char *path, td_error *error);

#endif
