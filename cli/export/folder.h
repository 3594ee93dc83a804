/* Writes the folder of `tilediff export`, whose cases are run on another device, and reads its
 * index. The folder holds export.json, which is the index, and a numbered folder for each case with
 * case.json, the inputs and manifest.json. */
#ifndef TD_CLI_EXPORT_FOLDER_H
#define TD_CLI_EXPORT_FOLDER_H

#include <limits.h>

#include "core/case.h"
#include "core/json.h"

enum { TD_EXPORT_FORMAT = 1, TD_MAX_EXPORTED = 1000000, TD_MAX_ASSUMED = 64 };

/* What export.json holds. */
typedef struct {
    int64_t cases;
    int assumed_count;
    const char *assumed[TD_MAX_ASSUMED]; /* the profile settings given with --assume */
    cJSON *parsed;                       /* owns those strings, if the index was read from a file */
} td_export_index;

/* Builds the path FOLDER/NAME followed by the suffix. */
bool td_path_in(char path[PATH_MAX], const char *folder, const char *name, const char *suffix,
                td_error *error);
/* Builds the path of a case's folder, such as EXPORT/0007. */
bool td_case_folder(char path[PATH_MAX], const char *export_folder, int64_t number,
                    td_error *error);

/* The name of a tensor's files, before .npy or .bin. An output that is updated in place gets
 * NAME.out, since its input has NAME. */
enum { TD_STEM_SIZE = 48 };
void td_file_stem(char stem[TD_STEM_SIZE], const td_operand *operand);

/* Whether the file exists. A broken link counts, so that reading it reports the error. */
bool td_folder_holds(const char *folder, const char *name, const char *suffix);

/* Fails if the folder already holds an export, or anything with the name of one of the first
 * `cases` case folders. */
bool td_export_check_unused(const char *folder, int64_t cases, td_error *error);

/* Call this last, so that an export with an index is always complete. */
bool td_export_index_write(const td_export_index *index, const char *folder, td_error *error);

/* Free the index even after a failure. */
bool td_export_index_read(td_export_index *index, const char *folder, td_error *error);
void td_export_index_free(td_export_index *index);

/* Writes one case's folder. Nothing in it reveals the expected outputs. `source` is the file that
 * the case came from, or NULL. */
bool td_export_case(const char *folder, const td_case *c, const char *source, td_error *error);

#endif
