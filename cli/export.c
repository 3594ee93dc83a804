/* `tilediff export`: writes cases and their inputs to a folder, to be run on a device that tilediff
 * cannot call. `tilediff check` judges the outputs afterwards. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/case_files.h"
#include "cli/export/device.h"
#include "cli/export/folder.h"
#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/clock.h"
#include "fuzz/generate/generate.h"

enum { DEFAULT_CASES = 100 };

_Static_assert((int)TD_MAX_REPEATS <= (int)TD_MAX_ASSUMED, "an index holds every --assume");

typedef struct {
    const char *folder;
    td_arguments arguments; /* with the folder removed from the operands */
    td_runner *device;
    td_export_index index;
    int64_t declined;
    const td_op *undefined; /* an exported operator that only its case files describe, or NULL */
} session;

static bool add_case(session *self, const td_case *c, const char *source, td_error *error) {
    char folder[PATH_MAX];
    td_error ignored;
    self->undefined = td_op_check_defined(c->shape.op, &ignored) ? self->undefined : c->shape.op;
    return td_case_folder(folder, self->folder, self->index.cases++, error) &&
           td_export_case(folder, c, source, error);
}

static bool open_device(session *self, td_error *error) {
    td_runner_options options;
    if (td_single_target_options(&self->arguments, &options, error)) {
        self->device = td_device_open(&options, error);
    }
    return self->device != NULL;
}

static bool export_generated(session *self, td_op_set ops, td_error *error) {
    const td_arguments *arguments = &self->arguments;
    int64_t cases = arguments->cases ? arguments->cases : DEFAULT_CASES;
    if (arguments->set.count > 0) {
        return td_fail(error, "--set changes case files; use --only for generated cases");
    }
    if (cases > TD_MAX_EXPORTED) {
        return td_fail(error, "--cases: an export holds up to %d", TD_MAX_EXPORTED);
    }
    if (!open_device(self, error) || !td_export_check_unused(self->folder, cases, error)) {
        return false;
    }
    td_space space;
    td_space_options options = {.ops = ops,
                                .only = arguments->only.at,
                                .only_count = arguments->only.count,
                                .limits = td_limits_of(arguments)};
    bool ok = td_device_space(&space, self->device, &options, error);
    td_op_set possible = td_space_ops(&space);
    for (int op = 0; ok && op < td_op_count(); op++) {
        if (td_op_set_has(&ops, op) && !td_op_set_has(&possible, op)) {
            td_warn(td_op_at(op)->name, "no case lies within --assume and --only");
        }
    }
    for (int64_t i = 0; ok && space.count > 0 && i < cases; i++) {
        td_case c;
        ok = td_generate(&space, (uint64_t)arguments->seed, (uint64_t)i, &c, error) &&
             add_case(self, &c, NULL, error);
        td_case_free(&c);
    }
    td_space_free(&space);
    return ok;
}

static bool export_file(session *self, const char *path, td_error *error) {
    td_case c;
    if (!td_load_case(&c, path, &self->arguments, &self->device->space, error)) {
        return false;
    }
    bool taken = td_profile_match(&self->device->profile, &c) != NULL;
    if (!taken) {
        char reason[TD_MESSAGE_SIZE];
        td_profile_explain(&self->device->profile, &c, reason, sizeof reason);
        td_warn(path, reason);
        self->declined++;
    } else if (c.before_count > 0) {
        td_warn(path, "exported without the calls of `before`");
    }
    bool ok = !taken || add_case(self, &c, path, error);
    td_case_free(&c);
    return ok;
}

static bool export_files(session *self, td_error *error) {
    const td_arguments *arguments = &self->arguments;
    if (arguments->cases || arguments->seed || arguments->only.count > 0) {
        return td_fail(error, "--cases, --seed and --only are for generated cases, not files");
    }
    /* Reading the files first lets the device's profile cover operators that only they describe. */
    td_case_list list;
    bool ok = td_list_case_operands(&list, arguments, error) && open_device(self, error) &&
              td_export_check_unused(self->folder, list.count, error) &&
              td_check_set_flag(&list, arguments, &self->device->space, error);
    for (int i = 0; ok && i < list.count; i++) {
        ok = export_file(self, list.paths[i], error);
    }
    td_case_list_free(&list);
    return ok;
}

/* The operands are either all operators or all case files. A word with no dot or slash that names
 * no file is reported as a misspelt operator. */
static bool export_operands(session *self, td_error *error) {
    td_op_set ops = {{0}};
    bool files = false;
    for (int i = 0; i < self->arguments.operand_count; i++) {
        const char *word = self->arguments.operands[i];
        const td_op *op = td_op_named(word, error);
        if (!op && !strpbrk(word, "./") && access(word, F_OK) != 0) {
            return false;
        }
        if (op) {
            td_op_set_add(&ops, td_op_index(op));
        }
        files = files || !op;
    }
    if (files && td_op_set_count(&ops) > 0) {
        return td_fail(error, "name operators or case files, not both");
    }
    return files ? export_files(self, error) : export_generated(self, ops, error);
}

static bool summarise(const session *self, double seconds, td_error *error) {
    int64_t cases = self->index.cases;
    if (self->arguments.json) {
        cJSON *report = cJSON_CreateObject();
        td_json_add_text(report, "folder", self->folder);
        cJSON_AddNumberToObject(report, "cases", (double)cases);
        cJSON_AddNumberToObject(report, "declined", (double)self->declined);
        cJSON_AddNumberToObject(report, "seconds", seconds);
        return td_json_print(stdout, report, error);
    }
    if (cases == 0) {
        puts("Nothing was exported: there is no case within --assume and --only.");
        return true;
    }
    printf("%" PRId64 " case%s in ", cases, cases == 1 ? "" : "s");
    td_print_plain(stdout, self->folder, "");
    printf(", %" PRId64 " declined.\nAdd the outputs that each manifest.json lists, then run\n  ",
           self->declined);
    char command[2 * PATH_MAX];
    td_check_command_line(self->folder, &self->device->options, command, sizeof command);
    td_print_plain(stdout, command, "");
    putchar('\n');
    if (self->undefined) {
        printf("with --define and the file that defines %s.\n", self->undefined->name);
    }
    return true;
}

/* Takes the first operand as the folder. An operator's name is refused there, because in `export
 * conv2d` the user has most likely forgotten the folder. */
static bool take_folder(session *self, td_error *error) {
    td_arguments *arguments = &self->arguments;
    if (arguments->operand_count == 0 || td_op_named(arguments->operands[0], error)) {
        return td_fail(error, "name the folder to write first: tilediff export DIR [OP...]");
    }
    self->folder = *arguments->operands++;
    arguments->operand_count--;
    return true;
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    double started = td_now();
    session self = {.arguments = *arguments, .index.assumed_count = arguments->assumed.count};
    memcpy(self.index.assumed, arguments->assumed.at, sizeof arguments->assumed.at);
    bool ok = take_folder(&self, error) && export_operands(&self, error) &&
              (self.index.cases == 0 || td_export_index_write(&self.index, self.folder, error)) &&
              summarise(&self, td_now() - started, error);
    td_runner_close(self.device);
    return ok ? td_exit_of_run(self.index.cases, 0) : td_exit_of_error(error);
}

const td_command td_export_command = {
    "export",
    "DIR [OP... | PATH...] [FLAG...]",
    "Write the inputs of generated cases (100), or of case files, for a device to run",
    " define python cases seed only set assume max-elements max-work json ",
    "  tilediff export out conv2d --cases 200 --assume dtype=f16 --assume layout=npu\n"
    "  tilediff export out corpus/models/conv2d --set dtype=bf16\n",
    run};
