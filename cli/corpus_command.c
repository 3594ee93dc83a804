/* `tilediff corpus`: adds cases to a corpus folder, merges the folders of campaigns, and counts
 * what cases cover. Each action builds its report as JSON, and prints the text form from that. */
#include <unistd.h>

#include "cli/case_files.h"
#include "cli/command_line.h"
#include "cli/corpus/shards.h"
#include "cli/corpus/stats.h"
#include "cli/report/html_report.h"
#include "cli/report/json_report.h"
#include "cli/report/reach_report.h"
#include "cli/report/summary.h"
#include "cli/report/text_report.h"
#include "core/case_file.h"
#include "core/file.h"
#include "core/json.h"

typedef struct {
    td_spool list;  /* the report's one long array; unused if it has no key */
    cJSON *members; /* an object with all the other members */
} corpus_report;

static void print_if_present(FILE *to, const char *prefix, const cJSON *object, const char *key) {
    if (td_json_text(object, key)[0]) {
        fputs(prefix, to);
        td_print_plain(to, td_json_text(object, key), "  ");
    }
}

static bool report_added(corpus_report *report, const td_merge *merge, td_error *error) {
    report->list.key = "results";
    td_json_add_text(report->members, "corpus", merge->folder);
    for (int i = 0; i < merge->count; i++) {
        const td_merge_file *file = &merge->files[i];
        char kept_path[PATH_MAX];
        if (file->is_in_folder) {
            continue;
        }
        if (!td_merge_kept_path(merge, i, kept_path, error)) {
            return false;
        }
        cJSON *result = cJSON_CreateObject();
        td_json_add_text(result, "source", file->source);
        td_json_add_text(result, "result", file->copied ? "added" : "present");
        td_json_add_text(result, "case", kept_path);
        if (!td_spool_add(&report->list, result, error)) {
            return false;
        }
    }
    return true;
}

static void print_added(FILE *to, corpus_report *report) {
    td_spool_rewind(&report->list);
    for (const cJSON *result; (result = td_spool_next(&report->list));) {
        print_if_present(to, "", result, "source");
        print_if_present(to, ": ", result, "result");
        print_if_present(to, " as ", result, "case");
        fputc('\n', to);
    }
}

/* Copies the diagnosis and the replay command from a `fuzz` run's summary file, and points the
 * command at the finding's new path. */
static void add_from_summary(cJSON *finding, const char *path, const cJSON *entry) {
    static const char *const keys[] = {"pattern", "seen_on", "matters", "unaffected", "printed"};
    for (int i = 0; i < TD_COUNT(keys); i++) {
        td_json_add_text(finding, keys[i], td_json_text(entry, keys[i]));
    }
    char command[2 * PATH_MAX + 2 * TD_MESSAGE_SIZE];
    td_redirect_replay(td_json_text(entry, "reproduce"), td_json_text(entry, "case"), path, command,
                       sizeof command);
    td_json_add_text(finding, "reproduce", command);
}

static bool add_finding(td_spool *findings, const td_merge *merge, int file,
                        const td_shards *shards, td_error *error) {
    char path[PATH_MAX];
    td_case c;
    if (!td_merge_kept_path(merge, file, path, error) ||
        !td_case_read(&c, path, merge->limits, error)) {
        return false;
    }
    cJSON *finding = td_json_of_saved(&c, path);
    const cJSON *entry = td_shards_find_entry(shards, &c, merge->files[file].source);
    if (entry) {
        add_from_summary(finding, path, entry);
    }
    td_case_free(&c);
    return td_spool_add(findings, finding, error);
}

static bool report_merge(corpus_report *report, const td_merge *merge, const td_shards *shards,
                         td_error *error) {
    int read = 0, added = 0, distinct = 0;
    report->list.key = "findings";
    for (int i = 0; i < merge->count; i++) {
        const td_merge_file *file = &merge->files[i];
        read += !file->is_in_folder;
        added += file->copied;
        distinct += file->kept == i;
        if (file->kept == i && file->kind != TD_KIND_NONE &&
            !add_finding(&report->list, merge, i, shards, error)) {
            return false;
        }
    }
    td_json_add_text(report->members, "out", merge->folder);
    cJSON_AddNumberToObject(report->members, "read", read);
    cJSON_AddNumberToObject(report->members, "added", added);
    cJSON_AddNumberToObject(report->members, "cases", distinct);
    cJSON_AddItemToObject(report->members, "campaigns", cJSON_Duplicate(shards->totals, true));
    return true;
}

static void print_counted(FILE *to, const char *label, const cJSON *list) {
    for (const cJSON *item = list->child; item; item = item->next) {
        fprintf(to, "  %s (%.0f)", label, td_json_number(item, "count"));
        print_if_present(to, ": ", item, "message");
        fputc('\n', to);
    }
}

static void print_campaigns(FILE *to, const cJSON *campaigns) {
    const cJSON *op = NULL;
    cJSON_ArrayForEach(op, td_json_member(campaigns, "coverage")) {
        if (td_json_member(op, "reach")) {
            td_print_plain(to, op->string, "");
            fprintf(to, ": %.0f cases\n", td_json_number(op, "cases"));
            td_print_reach(to, td_json_member(op, "reach"));
        }
    }
    fprintf(to, "campaigns: runs %.0f; cases %.0f, declined %.0f, failed %.0f\n",
            td_json_number(campaigns, "runs"), td_json_number(campaigns, "cases"),
            td_json_number(campaigns, "declined"), td_json_number(campaigns, "failed"));
    print_counted(to, "warning", td_json_member(campaigns, "warnings"));
    print_counted(to, "declined", td_json_member(campaigns, "declined_reasons"));
    td_print_json_list(to, td_json_member(campaigns, "missing"));
    const cJSON *run = NULL;
    cJSON_ArrayForEach(run, td_json_member(campaigns, "incomplete")) {
        print_if_present(to, "  ", run, "summary");
        print_if_present(to, ": ", run, "reason");
        fputc('\n', to);
    }
}

static void print_merge(FILE *to, corpus_report *report) {
    const cJSON *members = report->members;
    const cJSON *campaigns = td_json_member(members, "campaigns");
    td_spool_rewind(&report->list);
    for (const cJSON *finding; (finding = td_spool_next(&report->list));) {
        print_if_present(to, "", finding, "kind");
        print_if_present(to, ": ", finding, "words");
        print_if_present(to, "\n  ", finding, "message");
        print_if_present(to, "\n  ", finding, "case");
        fputs("\n\n", to);
    }
    if (campaigns) {
        print_campaigns(to, campaigns);
    }
    td_print_page_path(to, members);
    print_if_present(to, "", members, "out");
    fprintf(to, ": files read %.0f, added %.0f; distinct cases %.0f, findings %d\n",
            td_json_number(members, "read"), td_json_number(members, "added"),
            td_json_number(members, "cases"), report->list.count);
}

/* ---- The three actions. ---- */

typedef struct {
    const td_arguments *arguments;
    td_case_list list, summary_files;
    td_shards shards;
    td_merge merge;
    corpus_report report;
} session;

static bool list_operands(session *self, td_error *error) {
    for (int i = 1; i < self->arguments->operand_count; i++) {
        if (!td_case_list_add(&self->list, self->arguments->operands[i], error)) {
            return false;
        }
    }
    return true;
}

static bool copy_distinct_cases(session *self, const char *folder, td_error *error) {
    if (self->arguments->operand_count < 2) {
        return td_fail(error, "name a case file, or a folder of them");
    }
    if (access(folder, F_OK) == 0 &&
        !(td_folder_make(folder, error) && td_case_list_add(&self->list, folder, error))) {
        return false;
    }
    int existing_count = self->list.count;
    self->merge.folder = folder;
    self->merge.limits = td_limits_of(self->arguments);
    return list_operands(self, error) &&
           td_merge_run(&self->merge, self->list.paths, self->list.count, existing_count, error) &&
           td_folder_make(folder, error);
}

static bool add(session *self, const char *folder, td_error *error) {
    return copy_distinct_cases(self, folder ? folder : "corpus/regressions", error) &&
           report_added(&self->report, &self->merge, error);
}

static bool read_summaries(session *self, const char *folder, td_error *error) {
    td_case_list *files = &self->summary_files;
    bool ok = td_case_list_add_by_suffix(files, folder, TD_SUMMARY_SUFFIX, error);
    for (int i = 1; ok && i < self->arguments->operand_count; i++) {
        ok = td_case_list_add_by_suffix(files, self->arguments->operands[i], TD_SUMMARY_SUFFIX,
                                        error);
    }
    return ok && td_shards_read(&self->shards, files->paths, files->count, error);
}

static bool merge(session *self, const char *folder, td_error *error) {
    if (!folder) {
        return td_fail(error, "corpus merge needs --out DIR");
    }
    self->merge.origins_of = td_shards_origins;
    self->merge.context = &self->shards;
    return read_summaries(self, folder, error) && copy_distinct_cases(self, folder, error) &&
           td_shards_copy_summaries(&self->shards, folder, error) &&
           report_merge(&self->report, &self->merge, &self->shards, error) &&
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
    return td_stats_add(self->report.members, &self->list, td_limits_of(self->arguments), error);
}

static void print_stats(FILE *to, corpus_report *report) {
    td_stats_print(to, report->members);
}

static const char *const action_names[] = {"add", "merge", "stats"};
static const struct {
    bool (*run)(session *self, const char *folder, td_error *error);
    void (*print)(FILE *to, corpus_report *report);
} actions[] = {{add, print_added}, {merge, print_merge}, {stats, print_stats}};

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
    td_exit status = self.shards.incomplete ? TD_EXIT_NOTHING_TESTED : TD_EXIT_PASSED;
    td_spool_free(&self.report.list);
    cJSON_Delete(self.report.members);
    td_shards_free(&self.shards);
    td_case_list_free(&self.summary_files);
    td_merge_free(&self.merge);
    td_case_list_free(&self.list);
    return ok ? status : td_exit_of_error(error);
}

const td_command td_corpus_command = {
    "corpus",
    "add CASE... [--corpus DIR] | merge DIR... --out DIR | stats [PATH...]",
    "Keep a finding as a regression test, join campaigns, or say what cases cover",
    " corpus out output define python max-elements max-work json ",
    "  tilediff corpus add finding.json\n"
    "  tilediff corpus merge shard-0 shard-1 --out joined\n"
    "  tilediff corpus stats corpus/seeds\n",
    run};
