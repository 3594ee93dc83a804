#include "cli/export/outputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/export/folder.h"
#include "cli/export/npy.h"
#include "cli/export/npy_header.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/layout.h"
#include "core/text.h"

/* Room for a file to be far too large, and still have its shape named. */
enum { SPARE_BYTES = 256 << 20 };

typedef struct {
    const char *folder;
    const td_operand *operand;
    td_placement placement;
    int64_t bytes; /* of its memory */
    bool has_npy, has_bin;
} output;

static bool parse_memory(const output *self, const char *file, size_t length, double *values,
                         td_error *error) {
    if (length != (size_t)self->bytes) {
        return td_fail(error, "has %zu bytes", length);
    }
    td_unpack(self->operand, &self->placement, file, values);
    return true;
}

static bool read_file(const output *self, bool is_npy, double *values, td_error *error) {
    char path[PATH_MAX];
    size_t length = 0, limit = SPARE_BYTES + (size_t)self->placement.span * sizeof(double);
    char *file =
        td_path_in(path, self->folder, self->operand->name, is_npy ? ".npy" : ".bin", error)
            ? td_file_read(path, limit, &length, error)
            : NULL;
    if (!file) {
        return false;
    }
    td_error cause;
    bool ok = is_npy ? td_npy_parse(file, length, self->operand, values, &cause)
                     : parse_memory(self, file, length, values, &cause);
    free(file);
    return ok || td_fail(error, "%s %s", path, cause.text);
}

/* Of two files that differ, one is left from an earlier run, and there is no telling which. */
static bool check_twin(const output *self, const double *values, td_error *error) {
    const td_operand *operand = self->operand;
    double *twin = calloc((size_t)operand->count, sizeof *twin);
    if (!twin) {
        return td_fail_system(error, "cannot hold %s", operand->name);
    }
    bool ok = read_file(self, false, twin, error);
    for (int64_t i = 0; ok && i < operand->count; i++) {
        ok = twin[i] == values[i] || (isnan(twin[i]) && isnan(values[i])) ||
             td_fail(error, "%s/%s.npy and %s.bin hold different values", self->folder,
                     operand->name, operand->name);
    }
    free(twin);
    return ok;
}

static bool read_output(const output *self, double *values, td_error *error) {
    if (!self->has_npy && !self->has_bin) {
        return td_fail(error, "%s/%s.npy is missing", self->folder, self->operand->name);
    }
    return read_file(self, self->has_npy, values, error) &&
           (!self->has_npy || !self->has_bin || check_twin(self, values, error));
}

static void add_complaint(const output *self, const char *cause, td_outcome *outcome) {
    const td_operand *operand = self->operand;
    char shape[128] = "";
    td_append_tuple(shape, sizeof shape, operand->dims, operand->rank);
    td_append(outcome->message, sizeof outcome->message,
              "%s%s; expected %s of shape %s in %s.npy, or %" PRId64 " bytes in %s.bin",
              outcome->kind == TD_KIND_NONE ? "" : "\n", cause, td_format_of(operand->dtype)->name,
              shape, operand->name, self->bytes, operand->name);
    if (outcome->kind == TD_KIND_NONE) {
        outcome->kind = self->has_npy || self->has_bin ? TD_KIND_ERROR : TD_KIND_UNWRITTEN;
    }
}

static bool read_refusal(const char *folder, td_outcome *outcome, td_error *error) {
    char path[PATH_MAX];
    size_t length = 0;
    char *reason = td_path_in(path, folder, "declined", ".txt", error)
                       ? td_file_read(path, SPARE_BYTES, &length, error)
                       : NULL;
    if (!reason) {
        return false;
    }
    *outcome = (td_outcome){.declined = true};
    const char *line = reason + td_text_mark(reason, length);
    td_append(outcome->message, sizeof outcome->message, "%s: %.*s", path,
              (int)strcspn(line, "\r\n"), line);
    free(reason);
    return true;
}

bool td_collect_outputs(const char *folder, const td_case *c, td_values *storage,
                        td_outcome *outcome, td_error *error) {
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    *outcome = (td_outcome){0};
    bool any = false;
    for (int t = 0; t < operands.count; t++) {
        const td_operand *operand = &operands.at[t];
        if (operand->rank == 0 || operand->role != TD_TENSOR_OUTPUT) {
            continue;
        }
        output self = {folder, operand, .has_npy = td_folder_holds(folder, operand->name, ".npy"),
                       .has_bin = td_folder_holds(folder, operand->name, ".bin")};
        td_place(c, &operands, t, &self.placement);
        self.bytes = self.placement.span * td_format_of(operand->dtype)->bytes;
        any = any || self.has_npy || self.has_bin;
        if (!td_values_reserve(storage, t, operand->count, error)) {
            return false;
        }
        td_error cause;
        if (read_output(&self, storage->at[t], &cause)) {
            outcome->outputs[t] = storage->at[t];
        } else if (cause.ours) {
            *error = cause;
            return false;
        } else {
            add_complaint(&self, cause.text, outcome);
        }
    }
    return any || !td_folder_holds(folder, "declined", ".txt") ||
           read_refusal(folder, outcome, error);
}
