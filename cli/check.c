/* `tilediff check`: judges the outputs that a device added to a folder from `tilediff export`. See
 * docs/devices.md. */
#include <string.h>

#include "cli/command_line.h"
#include "cli/export/device.h"
#include "cli/export/folder.h"
#include "cli/report/json_report.h"
#include "cli/report/results.h"
#include "cli/report/text_report.h"
#include "core/case_file.h"
#include "core/clock.h"

typedef struct {
    const td_arguments *arguments;
    const char *folder;
    bool is_one_case; /* the folder is one numbered folder inside an export */
    td_export_index index;
    const char *assumed[TD_MAX_ASSUMED + TD_MAX_REPEATS];
    td_runner *device;
    td_tally tally;
    char untested[64]; /* empty, or why the check does not count as a full test */
    td_results results;
} session;

static bool read_index(session *self, td_error *error) {
    char parent[PATH_MAX];
    if (self->arguments->operand_count != 1) {
        return td_fail(error, "name one folder that `tilediff export` wrote");
    }
    self->folder = self->arguments->operands[0];
    self->is_one_case = td_folder_holds(self->folder, "manifest", ".json") &&
                        !td_folder_holds(self->folder, "export", ".json");
    return td_path_in(parent, self->folder, "..", "", error) &&
           td_export_index_read(&self->index, self->is_one_case ? parent : self->folder, error);
}

/* The --assume values that the export recorded come first, so that those on the command line
 * override them. */
static bool open_device(session *self, td_error *error) {
    td_runner_options options;
    const td_repeated *given = &self->arguments->assumed;
    if (!td_single_target_options(self->arguments, &options, error)) {
        return false;
    }
    memcpy(self->assumed, self->index.assumed, sizeof self->index.assumed);
    memcpy(self->assumed + self->index.assumed_count, given->at, sizeof given->at);
    options.assumed = self->assumed;
    options.assumed_count = self->index.assumed_count + given->count;
    self->device = td_device_open(&options, error);
    return self->device != NULL;
}

static bool report_case(session *self, const td_failure *failure, const char *path, double seconds,
                        td_error *error) {
    td_result result = {path, failure->c.shape.op, &failure->verdict, .seconds = seconds};
    td_tally_add(&self->tally, self->device, &failure->c, &failure->verdict);
    return (failure->kind == TD_KIND_NONE ||
            td_results_add_finding(&self->results, failure, path, &self->device->options, error)) &&
           td_results_add(&self->results, &result, error);
}

static bool check_case(session *self, const char *folder, td_error *error) {
    double started = td_now();
    char path[PATH_MAX];
    td_case c;
    if (!td_path_in(path, folder, "case", ".json", error) ||
        !td_case_read(&c, path, td_limits_of(self->arguments), error)) {
        return false;
    }
    td_failure failure;
    bool ok = (td_op_check_defined(c.shape.op, error) || td_fail_within(error, "%s", path)) &&
              td_device_check(self->device, folder, &c, &failure, error) &&
              report_case(self, &failure, path, td_now() - started, error);
    td_case_free(&c);
    return ok;
}

/* The cases are counted by export.json, not by listing the folder, so that a case that was lost in
 * copying is an error. */
static bool check_all(session *self, td_error *error) {
    char folder[PATH_MAX];
    for (int64_t i = 0; i < self->index.cases; i++) {
        if (!td_case_folder(folder, self->folder, i, error) || !check_case(self, folder, error)) {
            return false;
        }
    }
    return true;
}

static bool summarise(session *self, double seconds, td_error *error) {
    td_tally_why_untested(&self->tally, self->untested, sizeof self->untested);
    if (!self->arguments->json) {
        td_print_totals(stdout, &self->tally, self->results.findings, self->untested, seconds);
    }
    cJSON *totals = cJSON_CreateObject();
    td_json_add_text(totals, "target", self->folder);
    td_json_add_tally(totals, &self->tally, self->untested, seconds);
    return td_results_write(&self->results, totals, error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    double started = td_now();
    session self = {.arguments = arguments,
                    .results = td_results_new(stdout, arguments->json, arguments->junit)};
    bool ok =
        read_index(&self, error) && open_device(&self, error) &&
        (self.is_one_case ? check_case(&self, self.folder, error) : check_all(&self, error)) &&
        summarise(&self, td_now() - started, error);
    td_results_free(&self.results);
    td_tally_free(&self.tally);
    td_runner_close(self.device);
    td_export_index_free(&self.index);
    return ok ? td_exit_of_run(!*self.untested, (int)self.tally.failed) : td_exit_of_error(error);
}

const td_command td_check_command = {
    "check",
    "DIR [FLAG...]",
    "Judge the outputs that a device added to an exported folder",
    " define python assume tolerance junit max-elements max-work json ",
    "  tilediff check out\n"
    "  tilediff check out/0000 --assume math=storage\n",
    run};
