#include "cli/report/corpus.h"

#include <unistd.h>

#include "cli/case_list.h"
#include "cli/command.h"
#include "cli/report/page/page.h"
#include "core/case_file.h"
#include "core/file.h"

typedef struct {
    const td_arguments *arguments;
    td_case_list list, summary_files;
    td_summaries summaries;
    td_merge merge;
    td_corpus_report report;
} session;

static bool list_operands(session *self, td_error *error) {
    for (int i = 1; i < self->arguments->operand_count; i++) {
        if (!td_case_list_add(&self->list, self->arguments->operands[i], error)) {
            return false;
        }
    }
    return true;
}

static bool join(session *self, const char *folder, td_error *error) {
    if (self->arguments->operand_count < 2) {
        return td_fail(error, "name a case file, or a folder of them");
    }
    if (access(folder, F_OK) == 0 &&
        !(td_folder_make(folder, error) && td_case_list_add(&self->list, folder, error))) {
        return false;
    }
    int residents = self->list.count;
    self->merge.folder = folder;
    self->merge.limits = td_limits_of(self->arguments);
    return list_operands(self, error) &&
           td_merge_files(&self->merge, self->list.paths, self->list.count, residents, error) &&
           td_folder_make(folder, error);
}

static bool add(session *self, const char *folder, td_error *error) {
    return join(self, folder ? folder : "corpus/regressions", error) &&
           td_report_filed(&self->report, &self->merge, error);
}

static bool read_summaries(session *self, const char *folder, td_error *error) {
    td_case_list *files = &self->summary_files;
    bool ok = td_case_list_add_others(files, folder, TD_SUMMARY_SUFFIX, error);
    for (int i = 1; ok && i < self->arguments->operand_count; i++) {
        ok = td_case_list_add_others(files, self->arguments->operands[i], TD_SUMMARY_SUFFIX, error);
    }
    return ok && td_summaries_read(&self->summaries, files->paths, files->count, error);
}

static bool merge(session *self, const char *folder, td_error *error) {
    if (!folder) {
        return td_fail(error, "corpus merge needs --out DIR");
    }
    self->merge.origins_of = td_summaries_origins;
    self->merge.context = &self->summaries;
    return read_summaries(self, folder, error) && join(self, folder, error) &&
           td_summaries_copy(&self->summaries, folder, error) &&
           td_report_merge(&self->report, &self->merge, &self->summaries, error) &&
           td_write_merged_page(folder, self->report.members, &self->report.list, error);
}

static bool stats(session *self, const char *folder, td_error *error) {
    if (self->arguments->out || self->arguments->output) {
        return td_fail(error, "corpus stats writes no files, so it takes no --out");
    }
    folder = !folder && self->arguments->operand_count < 2 ? "corpus" : folder;
    if ((folder && !td_case_list_add(&self->list, folder, error)) || !list_operands(self, error)) {
        return false;
    }
    td_census census;
    td_census_init(&census);
    for (int i = 0; i < self->list.count; i++) {
        td_case c;
        if (!td_case_read(&c, self->list.paths[i], td_limits_of(self->arguments), error)) {
            return false;
        }
        td_census_add(&census, &c);
        td_case_free(&c);
    }
    td_report_census(&self->report, &census);
    return true;
}

static const char *const action_names[] = {"add", "merge", "stats"};
static const struct {
    bool (*run)(session *self, const char *folder, td_error *error);
    void (*print)(FILE *to, td_corpus_report *report);
} actions[] = {{add, td_print_filed}, {merge, td_print_merge}, {stats, td_print_census}};

static bool choose_folder(const td_arguments *arguments, const char **folder, td_error *error) {
    const char *spellings[] = {arguments->corpus, arguments->out, arguments->output};
    for (int i = 0; i < TD_COUNT(spellings); i++) {
        if (*folder && spellings[i]) {
            return td_fail(error, "--corpus, --out and -o name the same folder; give only one");
        }
        *folder = spellings[i] ? spellings[i] : *folder;
    }
    return true;
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    if (arguments->operand_count == 0) {
        td_fail(error, "corpus needs an action: add, merge or stats");
        return TD_EXIT_BAD_INPUT;
    }
    const char *folder = NULL;
    int action = td_lookup(&(td_vocabulary){"action", TD_COUNT(action_names), action_names},
                           arguments->operands[0], error);
    session self = {.arguments = arguments, .report.members = cJSON_CreateObject()};
    bool ok = action >= 0 && choose_folder(arguments, &folder, error) &&
              actions[action].run(&self, folder, error);
    if (ok && arguments->json) {
        td_spool *lists[] = {self.report.list.key ? &self.report.list : NULL, NULL};
        ok = td_spools_print(stdout, lists, self.report.members, error);
    } else if (ok) {
        actions[action].print(stdout, &self.report);
    }
    td_exit status = self.summaries.incomplete ? TD_EXIT_NOTHING_TESTED : TD_EXIT_PASSED;
    td_spool_free(&self.report.list);
    cJSON_Delete(self.report.members);
    td_summaries_free(&self.summaries);
    td_case_list_free(&self.summary_files);
    td_merge_free(&self.merge);
    td_case_list_free(&self.list);
    return ok ? status : td_exit_of_error(error);
}

const td_command td_corpus_command = {
    "corpus",
    "add CASE... [--corpus DIR] | merge DIR... --out DIR | stats [PATH...]",
    "Keep a finding as a regression test, join campaigns, or say what cases cover",
    " corpus out output max-elements max-work json ",
    "  tilediff corpus add finding.json\n"
    "  tilediff corpus merge shard-0 shard-1 --out joined\n"
    "  tilediff corpus stats corpus/seeds\n",
    run};
