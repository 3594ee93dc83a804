/* An export: export.json, and a numbered folder for each case. */
#ifndef TD_CLI_EXPORT_FOLDER_H
#define TD_CLI_EXPORT_FOLDER_H

#include <limits.h>

#include "core/json.h"

enum { TD_EXPORT_FORMAT = 1, TD_MAX_EXPORTED = 1000000, TD_MAX_REMEMBERED = 64 };

/* What export.json holds. */
typedef struct {
    int64_t cases;
    int assumed_count;
    const char *assumed[TD_MAX_REMEMBERED];
    cJSON *parsed; /* holds the words of an index that was read */
} td_export_index;

/* FOLDER/NAME followed by the suffix. */
bool td_path_in(char path[PATH_MAX], const char *folder, const char *name, const char *suffix,
                td_error *error);
bool td_case_folder(char path[PATH_MAX], const char *export_folder, int64_t number,
                    td_error *error);

/* A link that leads nowhere counts, so that reading it reports the cause. */
bool td_folder_holds(const char *folder, const char *name, const char *suffix);

/* Writes FOLDER/NAME.json and frees the object. */
bool td_write_json_in(const char *folder, const char *name, cJSON *object, td_error *error);

/* Refuses a folder that holds an export, or anything under the name of one of so many cases. */
bool td_export_check_vacant(const char *folder, int64_t cases, td_error *error);

/* The index is written last, so an export that has one is whole. */
bool td_export_index_write(const td_export_index *index, const char *folder, td_error *error);

/* Free the index after a failure too. */
bool td_export_index_read(td_export_index *index, const char *folder, td_error *error);
void td_export_index_free(td_export_index *index);

#endif
