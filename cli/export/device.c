#include "cli/export/device.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/export/folder.h"
#include "cli/export/npy.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/layout.h"
#include "core/text.h"
#include "fuzz/triage/triage.h"

enum { PROFILE_SIZE = 1024 };

/* True if `options` is NULL, or if --only mentions the name. */
static bool allows_all_values(const char *name, const td_space_options *options) {
    char start[64];
    snprintf(start, sizeof start, "%s=", name);
    for (int i = 0; options && i < options->only_count; i++) {
        if (strcasestr(options->only[i], start)) {
            return true;
        }
    }
    return !options;
}

/* An empty profile (core/profile.h) allows only f32, contiguous tensors and no optional feature.
 * This writes one that lifts each restriction that allows_all_values selects. */
static void write_permissive_profile(char text[PROFILE_SIZE], const td_space_options *options) {
    const td_vocabulary *const lists[] = {&td_dtypes, &td_layouts};
    text[0] = '\0';
    for (int i = 0; i < TD_COUNT(lists); i++) {
        for (int j = 0; j < lists[i]->count && allows_all_values(lists[i]->what, options); j++) {
            td_append(text, PROFILE_SIZE, "%s%s%s%s", j ? "," : " ", j ? "" : lists[i]->what,
                      j ? "" : "=", lists[i]->names[j]);
        }
    }
    /* In a file, and on a device, a far view's gaps are gigabytes. */
    td_append(text, PROFILE_SIZE, options ? " far_view=0" : " broadcast=1");
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        for (int p = 0; p < op->param_count; p++) {
            if (op->quantities[p].opt_in && allows_all_values(op->quantities[p].name, options)) {
                td_append(text, PROFILE_SIZE, " %s=0..", op->quantities[p].name);
            }
        }
    }
}

td_runner *td_device_open(const td_runner_options *options, td_error *error) {
    char profile[PROFILE_SIZE];
    write_permissive_profile(profile, NULL);
    td_runner *device = td_runner_open_detached(options, profile, error);
    if (device) {
        device->space.limits = options->limits; /* for the variants that a diagnosis tries */
    }
    return device;
}

bool td_device_space(td_space *space, const td_runner *device, const td_space_options *options,
                     td_error *error) {
    char text[PROFILE_SIZE];
    td_profile profile;
    write_permissive_profile(text, options);
    *space = (td_space){0};
    if (!td_profile_parse(&profile, text, device->options.assumed, device->options.assumed_count,
                          error)) {
        return false;
    }
    bool ok = td_space_init(space, &profile, "", options, error);
    td_profile_free(&profile);
    return ok;
}

/* ---- Reading the outputs. ---- */

/* An output file may exceed its expected size by this much and still be read, so that the error can
 * name its actual shape. */
enum { SPARE_BYTES = 256 << 20 };

/* One output, which a device returns as NAME.npy, as raw memory in NAME.bin, or as both. */
typedef struct {
    const char *folder;
    const td_operand *operand;
    char stem[TD_STEM_SIZE];
    td_placement placement;
    int64_t bytes; /* the expected size of NAME.bin */
    bool has_npy, has_bin;
} output_files;

static bool parse_memory(const output_files *self, const char *file, size_t length, double *values,
                         td_error *error) {
    if (length != (size_t)self->bytes) {
        return td_fail(error, "has %zu bytes", length);
    }
    td_unpack(self->operand, &self->placement,
              file + self->placement.lead * td_format_of(self->operand->dtype)->bytes, values, 1);
    return true;
}

/* Reads only the runs of a far view that was updated in place: the file has gigabytes of gaps. */
static bool read_far_view(const output_files *self, double *values, td_error *error) {
    const td_placement *placement = &self->placement;
    int64_t bytes = td_format_of(self->operand->dtype)->bytes;
    char path[PATH_MAX];
    if (!td_path_in(path, self->folder, self->stem, ".bin", error)) {
        return false;
    }
    char *memory = malloc((size_t)(placement->span * bytes));
    if (!memory) {
        return td_fail_system(error, "cannot hold %s", self->operand->name);
    }
    FILE *file = fopen(path, "rbe");
    bool ok = file && fseeko(file, 0, SEEK_END) == 0 && ftello(file) == self->bytes;
    for (int64_t i = 0; ok && i < placement->runs; i++) {
        td_run run = td_run_at(placement, i);
        ok = fseeko(file, (placement->lead + run.offset) * bytes, SEEK_SET) == 0 &&
             fread(memory + run.stored * bytes, (size_t)(placement->run_length * bytes), 1, file);
    }
    if (ok) {
        td_unpack(self->operand, placement, memory, values, 1);
    }
    if (file) {
        fclose(file);
    }
    free(memory);
    return ok || td_fail(error, "%s cannot be read, or has another size", path);
}

static bool read_file(const output_files *self, bool is_npy, double *values, td_error *error) {
    if (!is_npy && self->placement.runs > 0) {
        return read_far_view(self, values, error);
    }
    char path[PATH_MAX];
    size_t length = 0, limit = SPARE_BYTES + (size_t)(self->placement.lead + self->placement.span) *
                                                 sizeof(double);
    char *file = td_path_in(path, self->folder, self->stem, is_npy ? ".npy" : ".bin", error)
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

/* If the .npy and .bin files differ, one is left over from an earlier run. We cannot tell which, so
 * that is an error. */
static bool check_bin_agrees(const output_files *self, const double *values, td_error *error) {
    const td_operand *operand = self->operand;
    double *from_bin = calloc((size_t)operand->count + 1, sizeof *from_bin);
    if (!from_bin) {
        return td_fail_system(error, "cannot hold %s", operand->name);
    }
    bool ok = read_file(self, false, from_bin, error);
    for (int64_t i = 0; ok && i < operand->count; i++) {
        ok = from_bin[i] == values[i] || (isnan(from_bin[i]) && isnan(values[i])) ||
             td_fail(error, "%s/%s.npy and %s.bin hold different values", self->folder, self->stem,
                     self->stem);
    }
    free(from_bin);
    return ok;
}

static bool read_output(const output_files *self, double *values, td_error *error) {
    if (!self->has_npy && !self->has_bin) {
        return self->operand->count == 0 ||
               td_fail(error, "%s/%s.npy is missing", self->folder, self->stem);
    }
    return read_file(self, self->has_npy, values, error) &&
           (!self->has_npy || !self->has_bin || check_bin_agrees(self, values, error));
}

static void add_output_error(const output_files *self, const char *cause, td_outcome *outcome) {
    const td_operand *operand = self->operand;
    char shape[256] = "";
    td_append_tuple(shape, sizeof shape, operand->dims, td_npy_rank(operand));
    td_append(outcome->message, sizeof outcome->message,
              "%s%s; expected %s of shape %s in %s.npy, or %" PRId64 " bytes in %s.bin",
              outcome->kind == TD_KIND_NONE ? "" : "\n", cause, td_format_of(operand->dtype)->name,
              shape, self->stem, self->bytes, self->stem);
    if (outcome->kind == TD_KIND_NONE) {
        outcome->kind = self->has_npy || self->has_bin ? TD_KIND_ERROR : TD_KIND_UNWRITTEN;
    }
}

static bool read_declined(const char *folder, td_outcome *outcome, td_error *error) {
    char path[PATH_MAX];
    size_t length = 0;
    char *reason = td_path_in(path, folder, "declined", ".txt", error)
                       ? td_file_read(path, SPARE_BYTES, &length, error)
                       : NULL;
    if (!reason) {
        return false;
    }
    *outcome = (td_outcome){.declined = true};
    const char *line = reason + td_bom_length(reason, length);
    td_append(outcome->message, sizeof outcome->message, "%s: %.*s", path,
              (int)strcspn(line, "\r\n"), line);
    free(reason);
    return true;
}

/* Reads the output files into `storage`, and sets the outcome as a call to a target would. A
 * missing output gives the kind `unwritten`, and an unreadable one `error`. A folder with no
 * outputs but a declined.txt is declined. Returns false only if tilediff itself failed. */
static bool collect_outputs(const char *folder, const td_case *c, td_values *storage,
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
        output_files self = {.folder = folder, .operand = operand};
        td_file_stem(self.stem, operand);
        self.has_npy = td_folder_holds(folder, self.stem, ".npy");
        self.has_bin = td_folder_holds(folder, self.stem, ".bin");
        td_place(c, &operands, t, &self.placement);
        self.bytes = (self.placement.lead + self.placement.span + self.placement.skipped) *
                     td_format_of(operand->dtype)->bytes;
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
            add_output_error(&self, cause.text, outcome);
        }
    }
    return any || !td_folder_holds(folder, "declined", ".txt") ||
           read_declined(folder, outcome, error);
}

/* ---- Judging the outputs. ---- */

/* Where the poison is also a legal result, a target gets a second call with another. A device
 * cannot, so its wrong elements count as unwritten if every one of them holds the poison. Returns
 * whether they do. */
static bool mark_unwritten(const td_runner *device, const td_comparison *comparison) {
    int tensor = comparison->tensor;
    const td_operand *operand = &device->expected.operands.at[tensor];
    if (comparison->kind == TD_KIND_NONE || !td_poison_is_legal(operand->dtype) ||
        operand->in_place) {
        return false;
    }
    double *got = device->outcome.outputs[tensor], poison;
    td_load(operand->dtype, &poison, &(uint8_t){TD_POISON_BYTE}, 1);
    for (int marking = 0; marking <= 1; marking++) {
        for (int64_t i = 0; i < operand->count; i++) {
            if (td_oracle_accepts(device->expected.oracle, &device->options.tolerance, tensor, i,
                                  got[i])) {
                continue;
            }
            if (got[i] != poison) {
                return false;
            }
            got[i] = marking ? td_unwritten() : poison;
        }
    }
    return true;
}

bool td_device_check(td_runner *device, const char *folder, const td_case *c, td_failure *failure,
                     td_error *error) {
    td_values outputs = {0};
    *failure = (td_failure){.c = *c};
    bool ok = collect_outputs(folder, c, &outputs, &device->outcome, error) &&
              td_runner_judge(device, c, &failure->verdict, error) &&
              (!mark_unwritten(device, &failure->verdict.comparison) ||
               td_runner_judge(device, c, &failure->verdict, error));
    failure->kind = failure->verdict.kind;
    ok = ok && (failure->verdict.comparison.kind == TD_KIND_NONE ||
                td_diagnose_last_output(device, failure, error));
    device->outcome = (td_outcome){0};
    td_values_free(&outputs);
    return ok;
}
