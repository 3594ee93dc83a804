#include "cli/export/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"

bool td_path_in(char path[PATH_MAX], const char *folder, const char *name, const char *suffix,
                td_error *error) {
    const char *slash = *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";
    if (!*folder) {
        return td_fail(error, "the folder's name is empty");
    }
    return snprintf(path, PATH_MAX, "%s%s%s%s", folder, slash, name, suffix) < PATH_MAX ||
           td_fail(error, "the folder's name is too long");
}

bool td_case_folder(char path[PATH_MAX], const char *export_folder, int64_t number,
                    td_error *error) {
    char name[24];
    snprintf(name, sizeof name, "%04" PRId64, number);
    return td_path_in(path, export_folder, name, "", error);
}

bool td_folder_holds(const char *folder, const char *name, const char *suffix) {
    char path[PATH_MAX];
    struct stat status;
    td_error ignored;
    return td_path_in(path, folder, name, suffix, &ignored) && lstat(path, &status) == 0;
}

bool td_write_json_in(const char *folder, const char *name, cJSON *object, td_error *error) {
    char path[PATH_MAX];
    char *text = cJSON_Print(object);
    cJSON_Delete(object);
    if (!text) {
        return td_fail_system(error, "cannot hold %s.json", name);
    }
    size_t length = strlen(text);
    text[length] = '\n';
    bool ok = td_path_in(path, folder, name, ".json", error) &&
              td_file_write(path, text, length + 1, error);
    free(text);
    return ok;
}

bool td_export_check_vacant(const char *folder, int64_t cases, td_error *error) {
    if (td_folder_holds(folder, "export", ".json") || td_folder_holds(folder, "0000", "")) {
        return td_fail(error, "%s already holds an export; remove it, or name another folder",
                       folder);
    }
    for (int64_t number = 1; number < cases; number++) {
        char path[PATH_MAX];
        struct stat status;
        if (!td_case_folder(path, folder, number, error)) {
            return false;
        }
        if (lstat(path, &status) == 0) {
            return td_fail(error, "%s is already there; move it, or name another folder", path);
        }
    }
    return true;
}

bool td_export_index_write(const td_export_index *index, const char *folder, td_error *error) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddNumberToObject(object, "format", TD_EXPORT_FORMAT);
    cJSON_AddNumberToObject(object, "cases", (double)index->cases);
    cJSON_AddItemToObject(object, "assume",
                          cJSON_CreateStringArray(index->assumed, index->assumed_count));
    return td_write_json_in(folder, "export", object, error);
}

static bool read_assumed(td_export_index *index, const cJSON *list, td_error *error) {
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > TD_MAX_REMEMBERED) {
        return td_fail(error, "expected a list of up to %d words", TD_MAX_REMEMBERED);
    }
    for (const cJSON *word = list->child; word; word = word->next) {
        if (!cJSON_IsString(word)) {
            return td_json_fail_type(word, "a profile word", error);
        }
        index->assumed[index->assumed_count++] = word->valuestring;
    }
    return true;
}

static bool read_members(td_export_index *index, td_error *error) {
    static const char *const keys[] = {"format", "cases", "assume"};
    const cJSON *root = index->parsed;
    if (!td_json_format(root, TD_EXPORT_FORMAT, error) ||
        !td_json_object(root, &(td_vocabulary){"key", TD_COUNT(keys), keys}, error)) {
        return false;
    }
    for (int i = 0; i < TD_COUNT(keys); i++) {
        if (!td_json_member(root, keys[i])) {
            return td_fail(error, "\"%s\" is missing", keys[i]);
        }
    }
    if (!td_json_integer(td_json_member(root, "cases"), 0, TD_MAX_EXPORTED, &index->cases, error)) {
        return td_fail_within(error, "cases");
    }
    return read_assumed(index, td_json_member(root, "assume"), error) ||
           td_fail_within(error, "assume");
}

bool td_export_index_read(td_export_index *index, const char *folder, td_error *error) {
    char path[PATH_MAX];
    size_t length = 0;
    *index = (td_export_index){0};
    char *text = td_path_in(path, folder, "export", ".json", error)
                     ? td_file_read(path, TD_JSON_MAX_BYTES, &length, error)
                     : NULL;
    if (!text) {
        return td_fail_within(error, "not a folder that `tilediff export` wrote");
    }
    index->parsed = td_json_parse(text, length, error);
    free(text);
    return (index->parsed && read_members(index, error)) || td_fail_within(error, "%s", path);
}

void td_export_index_free(td_export_index *index) {
    cJSON_Delete(index->parsed);
    *index = (td_export_index){0};
}
