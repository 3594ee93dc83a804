/* Reads and writes whole files, and makes folders. Messages name the path. A path that is missing
 * or forbidden counts as bad input; any other failure, such as a full disk, counts as a system
 * error. */
#ifndef TD_CORE_FILE_H
#define TD_CORE_FILE_H

#include <stdio.h>

#include "core/error.h"

/* Returns a file's contents with a zero byte appended, or NULL if there are more than `limit`
 * bytes. The caller frees them. */
char *td_file_read(const char *path, size_t limit, size_t *length, td_error *error);

/* Writes a file atomically, through a temporary file and rename. An existing file keeps its mode,
 * and a read-only one is refused. A device, a pipe, or a file that this process has open for
 * writing is appended to instead. */
bool td_file_write(const char *path, const void *data, size_t length, td_error *error);

/* The same, but fails if the file is there with other contents. */
bool td_file_create(const char *path, const void *data, size_t length, td_error *error);

/* The type of td_file_write and td_file_create. */
typedef bool td_file_writer(const char *path, const void *data, size_t length, td_error *error);

/* As td_file_write, for contents too long to hold in memory. `print` need not check the stream for
 * errors; it returns false only for its own failures. */
typedef bool td_printer(FILE *to, void *context);
bool td_file_print(const char *path, td_printer *print, void *context, td_error *error);

/* Whether td_file_write would replace an existing file. */
bool td_file_would_replace(const char *path);

/* Fails as td_file_write would on a missing folder or a read-only file, and changes nothing. */
bool td_file_check_writable(const char *path, td_error *error);

/* $TMPDIR, or /tmp. */
const char *td_temporary_folder(void);

/* Makes a folder and those above it, unless they exist. */
bool td_folder_make(const char *path, td_error *error);

#endif
