#include "cli/export/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "cli/export/folder.h"
#include "cli/export/npy.h"
#include "cli/report/json.h"
#include "core/case_file.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/layout.h"
#include "core/values.h"

typedef struct {
    const char *folder;
    td_operands operands;
    td_placement placements[TD_MAX_TENSORS];
    td_values inputs;
} parcel;

static int64_t memory_bytes(const parcel *self, int tensor) {
    const td_placement *placement = &self->placements[tensor];
    return (placement->lead + placement->span) *
           td_format_of(self->operands.at[tensor].dtype)->bytes;
}

/* An input's allocation: a view's offset, the gaps, and any tensor that is packed into it. */
static bool write_memory(const parcel *self, int host, td_error *error) {
    const td_operand *operand = &self->operands.at[host];
    const td_placement *placement = &self->placements[host];
    int64_t size = memory_bytes(self, host), bytes = td_format_of(operand->dtype)->bytes;
    char path[PATH_MAX];
    char *memory = malloc((size_t)size);
    if (!memory) {
        return td_fail_system(error, "cannot lay out %s", operand->name);
    }
    for (int64_t at = 0; at < size; at += bytes) {
        td_store(operand->dtype, memory + at, &placement->padding, 1);
    }
    for (int t = 0; t < self->operands.count; t++) {
        if (self->operands.at[t].rank > 0 && self->placements[t].host == host) {
            td_pack(&self->operands.at[t], &self->placements[t], self->inputs.at[t],
                    memory + placement->lead * bytes);
        }
    }
    bool ok = td_path_in(path, self->folder, operand->name, ".bin", error) &&
              td_file_write(path, memory, (size_t)size, error);
    free(memory);
    return ok;
}

static bool write_input(const parcel *self, int tensor, td_error *error) {
    const td_operand *operand = &self->operands.at[tensor];
    char path[PATH_MAX];
    return td_path_in(path, self->folder, operand->name, ".npy", error) &&
           td_npy_write(path, operand, self->inputs.at[tensor], error) &&
           (self->placements[tensor].host != tensor || write_memory(self, tensor, error));
}

static void add_list(cJSON *object, const char *key, const int64_t *values, int count) {
    cJSON *list = cJSON_AddArrayToObject(object, key);
    for (int i = 0; i < count; i++) {
        cJSON_AddItemToArray(list, cJSON_CreateNumber((double)values[i]));
    }
}

static void add_file_name(cJSON *entry, const char *tensor, const char *extension) {
    char name[64] = "";
    td_append(name, sizeof name, "%s.%s", tensor, extension);
    cJSON_AddStringToObject(entry, extension, name);
}

static void describe_tensor(const parcel *self, int tensor, cJSON *group) {
    const td_operand *operand = &self->operands.at[tensor];
    const td_placement *placement = &self->placements[tensor];
    cJSON *entry = cJSON_AddObjectToObject(group, operand->name);
    cJSON_AddStringToObject(entry, "dtype", td_format_of(operand->dtype)->name);
    add_list(entry, "shape", operand->dims, operand->rank);
    add_file_name(entry, operand->name, "npy");
    cJSON_AddStringToObject(entry, "npy_dtype", td_npy_type_name(operand->dtype));
    if (placement->host != tensor) {
        cJSON_AddStringToObject(entry, "packed_in", self->operands.at[placement->host].name);
        return;
    }
    add_file_name(entry, operand->name, "bin");
    add_list(entry, "bin_shape", placement->dims, placement->rank);
    add_list(entry, "strides", placement->strides, placement->rank);
    cJSON_AddNumberToObject(entry, "offset", (double)placement->lead);
    cJSON_AddNumberToObject(entry, "bytes", (double)memory_bytes(self, tensor));
}

static cJSON *manifest_of(const parcel *self, const td_case *c, const char *source) {
    cJSON *manifest = cJSON_CreateObject();
    cJSON_AddStringToObject(manifest, "op", c->shape.op->name);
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

/* `expect` and a finding's message hold wanted values, and a folder stands for one call. */
static bool write_case(const char *folder, const td_case *c, td_error *error) {
    char path[PATH_MAX];
    td_case alone;
    td_case_copy_bare(&alone, c);
    memcpy(alone.inputs, c->inputs, sizeof alone.inputs);
    return td_path_in(path, folder, "case", ".json", error) && td_case_write(&alone, path, error);
}

bool td_export_case(const char *folder, const td_case *c, const char *source, td_error *error) {
    parcel self = {.folder = folder};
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
    return ok && td_write_json_in(folder, "manifest", manifest_of(&self, c, source), error);
}
