#include "cli/export/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/export/npy.h"
#include "cli/report/json_report.h"
#include "core/case_file.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/layout.h"
#include "core/values.h"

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

void td_file_stem(char stem[TD_STEM_SIZE], const td_operand *operand) {
    snprintf(stem, TD_STEM_SIZE, "%s%s", operand->name, operand->in_place ? ".out" : "");
}

bool td_folder_holds(const char *folder, const char *name, const char *suffix) {
    char path[PATH_MAX];
    struct stat status;
    td_error ignored;
    return td_path_in(path, folder, name, suffix, &ignored) && lstat(path, &status) == 0;
}

/* Writes FOLDER/NAME.json and deletes the object. */
static bool write_json_in(const char *folder, const char *name, cJSON *object, td_error *error) {
    char path[PATH_MAX];
    bool ok = td_path_in(path, folder, name, ".json", error) &&
              td_file_print(path, td_json_write, object, error);
    cJSON_Delete(object);
    return ok;
}

bool td_export_check_unused(const char *folder, int64_t cases, td_error *error) {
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
    return write_json_in(folder, "export", object, error);
}

static bool read_assumed(td_export_index *index, const cJSON *list, td_error *error) {
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > TD_MAX_ASSUMED) {
        return td_fail(error, "expected a list of up to %d words", TD_MAX_ASSUMED);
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

/* ---- One case's folder. ---- */

typedef struct {
    const char *folder;
    td_operands operands;
    td_placement placements[TD_MAX_TENSORS];
    td_values inputs;
} exported_case;

static int64_t memory_bytes(const exported_case *self, int tensor) {
    const td_placement *placement = &self->placements[tensor];
    return (placement->lead + placement->span + placement->skipped) *
           td_format_of(self->operands.at[tensor].dtype)->bytes;
}

typedef struct {
    const td_placement *placement;
    int64_t bytes; /* of an element */
    const char *memory;
} far_view;

/* Writes each run (core/layout.h) with its margins, and leaves holes in the file between them. */
static bool print_far_view(FILE *to, void *context) {
    const far_view *view = context;
    const td_placement *placement = view->placement;
    for (int64_t i = 0; i < placement->runs; i++) {
        td_run run = td_run_at(placement, i);
        int64_t first = (placement->lead + run.stored) * view->bytes;
        int64_t from = i == 0 ? 0 : first - TD_RUN_MARGIN;
        int64_t end = first + placement->run_length * view->bytes +
                      (i < placement->runs - 1 ? TD_RUN_MARGIN : 0);
        if (fseeko(to, from + (run.offset - run.stored) * view->bytes, SEEK_SET) != 0) {
            return false;
        }
        fwrite(view->memory + from, 1, (size_t)(end - from), to);
    }
    return true;
}

/* Writes NAME.bin, the raw memory of one input. That includes the elements before a
 * view's start, the gaps between strides, and any other tensor that the layout stores inside it. */
static bool write_memory(const exported_case *self, int container, td_error *error) {
    const td_operand *operand = &self->operands.at[container];
    const td_placement *placement = &self->placements[container];
    int64_t bytes = td_format_of(operand->dtype)->bytes;
    int64_t size = (placement->lead + placement->span) * bytes;
    char path[PATH_MAX];
    char *memory = malloc((size_t)size + 1);
    if (!memory) {
        return td_fail_system(error, "cannot lay out %s", operand->name);
    }
    for (int64_t at = 0; at < size; at += bytes) {
        td_store(operand->dtype, memory + at, &placement->padding, 1);
    }
    for (int t = 0; t < self->operands.count; t++) {
        if (self->operands.at[t].rank > 0 && !self->operands.at[t].in_place &&
            self->placements[t].container == container) {
            td_pack(&self->operands.at[t], &self->placements[t], self->inputs.at[t],
                    memory + placement->lead * bytes, 1);
        }
    }
    bool ok = td_path_in(path, self->folder, operand->name, ".bin", error) &&
              (placement->runs > 0 ? td_file_print(path, print_far_view,
                                                   &(far_view){placement, bytes, memory}, error)
                                   : td_file_write(path, memory, (size_t)size, error));
    free(memory);
    return ok;
}

static bool write_input(const exported_case *self, int tensor, td_error *error) {
    const td_operand *operand = &self->operands.at[tensor];
    char path[PATH_MAX];
    return td_path_in(path, self->folder, operand->name, ".npy", error) &&
           td_npy_write(path, operand, self->inputs.at[tensor], error) &&
           (self->placements[tensor].container != tensor || write_memory(self, tensor, error));
}

static void add_list(cJSON *object, const char *key, const int64_t *values, int count) {
    cJSON *list = cJSON_AddArrayToObject(object, key);
    for (int i = 0; i < count; i++) {
        cJSON_AddItemToArray(list, cJSON_CreateNumber((double)values[i]));
    }
}

static void add_file_name(cJSON *entry, const td_operand *operand, const char *extension) {
    char name[TD_STEM_SIZE + 8];
    td_file_stem(name, operand);
    td_append(name, sizeof name, ".%s", extension);
    cJSON_AddStringToObject(entry, extension, name);
}

static void describe_tensor(const exported_case *self, int tensor, cJSON *group) {
    const td_operand *operand = &self->operands.at[tensor];
    const td_placement *placement = &self->placements[tensor];
    cJSON *entry = cJSON_AddObjectToObject(group, operand->name);
    cJSON_AddStringToObject(entry, "dtype", td_format_of(operand->dtype)->name);
    add_list(entry, "shape", operand->dims, td_npy_rank(operand));
    add_file_name(entry, operand, "npy");
    cJSON_AddStringToObject(entry, "npy_dtype", td_npy_type_name(operand->dtype));
    if (operand->in_place) {
        cJSON_AddTrueToObject(entry, "in_place");
    } else if (placement->container != tensor) {
        cJSON_AddStringToObject(entry, "packed_in", self->operands.at[placement->container].name);
        return;
    }
    add_file_name(entry, operand, "bin");
    int rank = operand->is_scalar ? 0 : placement->rank;
    add_list(entry, "bin_shape", placement->dims, rank);
    add_list(entry, "strides", placement->strides, rank);
    cJSON_AddNumberToObject(entry, "offset", (double)placement->lead);
    cJSON_AddNumberToObject(entry, "bytes", (double)memory_bytes(self, tensor));
}

static cJSON *manifest_of(const exported_case *self, const td_case *c, const char *source) {
    cJSON *manifest = cJSON_CreateObject();
    cJSON_AddStringToObject(manifest, "op", c->shape.op->name);
    td_json_add_signature(manifest, c->shape.op);
    cJSON_AddStringToObject(manifest, "layout", td_layouts.names[c->layout]);
    if (source) {
        td_json_add_text(manifest, "source", source);
    }
    cJSON *inputs = cJSON_AddObjectToObject(manifest, "inputs");
    cJSON *outputs = cJSON_AddObjectToObject(manifest, "outputs");
    for (int t = 0; t < self->operands.count; t++) {
        if (self->operands.at[t].rank > 0) {
            describe_tensor(self, t,
                            self->operands.at[t].role == TD_TENSOR_OUTPUT ? outputs : inputs);
        }
    }
    return manifest;
}

/* Writes case.json with only the call and its inputs, so that it reveals no expected output. */
static bool write_case(const char *folder, const td_case *c, td_error *error) {
    char path[PATH_MAX];
    td_case bare;
    td_case_copy_bare(&bare, c);
    memcpy(bare.inputs, c->inputs, sizeof bare.inputs);
    return td_path_in(path, folder, "case", ".json", error) && td_case_write(&bare, path, error);
}

bool td_export_case(const char *folder, const td_case *c, const char *source, td_error *error) {
    exported_case self = {.folder = folder};
    td_shape_operands(&c->shape, c->dtype, &self.operands);
    for (int t = 0; t < self.operands.count; t++) {
        if (self.operands.at[t].rank > 0) {
            td_place(c, &self.operands, t, &self.placements[t]);
        }
    }
    bool ok = td_folder_make(folder, error) && write_case(folder, c, error) &&
              td_values_fill(&self.inputs, c, &self.operands, error);
    for (int t = 0; ok && t < self.operands.count; t++) {
        const td_operand *operand = &self.operands.at[t];
        ok =
            operand->rank == 0 || operand->role == TD_TENSOR_OUTPUT || write_input(&self, t, error);
    }
    td_values_free(&self.inputs);
    return ok && write_json_in(folder, "manifest", manifest_of(&self, c, source), error);
}
