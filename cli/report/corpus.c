#include "cli/report/corpus.h"

#include "cli/report/json.h"
#include "cli/report/list.h"
#include "cli/report/text.h"
#include "core/case_file.h"
#include "core/json.h"

static void print_member(FILE *to, const char *before, const cJSON *object, const char *key) {
    if (td_json_text(object, key)[0]) {
        fputs(before, to);
        td_print_plain(to, td_json_text(object, key), "  ");
    }
}

/* An object of counts, or an array of names. */
static void print_list(FILE *to, const cJSON *items) {
    td_list list = {to, items->string, 0};
    for (const cJSON *item = items->child; item; item = item->next) {
        if (item->string) {
            td_list_add(&list, "%s %.0f", item->string, item->valuedouble);
        } else {
            td_list_add(&list, "%s", item->valuestring);
        }
    }
    td_list_end(&list);
}

bool td_report_filed(td_corpus_report *report, const td_merge *merge, td_error *error) {
    report->list.key = "results";
    td_json_add_text(report->members, "corpus", merge->folder);
    for (int i = 0; i < merge->count; i++) {
        const td_member *member = &merge->members[i];
        char home[PATH_MAX];
        if (member->resident) {
            continue;
        }
        if (!td_merge_home(merge, i, home, error)) {
            return false;
        }
        cJSON *result = cJSON_CreateObject();
        td_json_add_text(result, "source", member->source);
        td_json_add_text(result, "result", member->copied ? "added" : "present");
        td_json_add_text(result, "case", home);
        if (!td_spool_add(&report->list, result, error)) {
            return false;
        }
    }
    return true;
}

void td_print_filed(FILE *to, td_corpus_report *report) {
    td_spool_rewind(&report->list);
    for (const cJSON *result; (result = td_spool_next(&report->list));) {
        print_member(to, "", result, "source");
        print_member(to, ": ", result, "result");
        print_member(to, " as ", result, "case");
        fputc('\n', to);
    }
}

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

static bool add_finding(td_spool *findings, const td_merge *merge, int member,
                        const td_summaries *summaries, td_error *error) {
    char path[PATH_MAX];
    td_case c;
    if (!td_merge_home(merge, member, path, error) ||
        !td_case_read(&c, path, merge->limits, error)) {
        return false;
    }
    cJSON *finding = td_json_of_saved(&c, path);
    const cJSON *entry = td_summaries_find(summaries, &c, merge->members[member].source);
    if (entry) {
        add_from_summary(finding, path, entry);
    }
    td_case_free(&c);
    return td_spool_add(findings, finding, error);
}

bool td_report_merge(td_corpus_report *report, const td_merge *merge, const td_summaries *summaries,
                     td_error *error) {
    int read = 0, added = 0, distinct = 0;
    report->list.key = "findings";
    for (int i = 0; i < merge->count; i++) {
        const td_member *member = &merge->members[i];
        read += !member->resident;
        added += member->copied;
        distinct += member->kept == i;
        if (member->kept == i && member->kind != TD_KIND_NONE &&
            !add_finding(&report->list, merge, i, summaries, error)) {
            return false;
        }
    }
    td_json_add_text(report->members, "out", merge->folder);
    cJSON_AddNumberToObject(report->members, "read", read);
    cJSON_AddNumberToObject(report->members, "added", added);
    cJSON_AddNumberToObject(report->members, "cases", distinct);
    cJSON_AddItemToObject(report->members, "campaigns", cJSON_Duplicate(summaries->totals, true));
    return true;
}

static void print_counted(FILE *to, const char *label, const cJSON *list) {
    for (const cJSON *item = list->child; item; item = item->next) {
        fprintf(to, "  %s (%.0f)", label, td_json_number(item, "count"));
        print_member(to, ": ", item, "message");
        fputc('\n', to);
    }
}

static void print_campaigns(FILE *to, const cJSON *campaigns) {
    fprintf(to, "campaigns: runs %.0f; cases %.0f, declined %.0f, failed %.0f\n",
            td_json_number(campaigns, "runs"), td_json_number(campaigns, "cases"),
            td_json_number(campaigns, "declined"), td_json_number(campaigns, "failed"));
    print_counted(to, "warning", td_json_member(campaigns, "warnings"));
    print_counted(to, "declined", td_json_member(campaigns, "declined_reasons"));
    print_list(to, td_json_member(campaigns, "missing"));
    const cJSON *run = NULL;
    cJSON_ArrayForEach(run, td_json_member(campaigns, "incomplete")) {
        print_member(to, "  ", run, "summary");
        print_member(to, ": ", run, "reason");
        fputc('\n', to);
    }
}

void td_print_merge(FILE *to, td_corpus_report *report) {
    const cJSON *members = report->members;
    const cJSON *campaigns = td_json_member(members, "campaigns");
    td_spool_rewind(&report->list);
    for (const cJSON *finding; (finding = td_spool_next(&report->list));) {
        print_member(to, "", finding, "kind");
        print_member(to, ": ", finding, "words");
        print_member(to, "\n  ", finding, "message");
        print_member(to, "\n  ", finding, "case");
        fputs("\n\n", to);
    }
    if (campaigns) {
        print_campaigns(to, campaigns);
    }
    td_print_page_path(to, members);
    print_member(to, "", members, "out");
    fprintf(to, ": files read %.0f, added %.0f; distinct cases %.0f, findings %d\n",
            td_json_number(members, "read"), td_json_number(members, "added"),
            td_json_number(members, "cases"), report->list.count);
}

static void add_facet(cJSON *of_op, cJSON *missing, const td_facet *facet) {
    cJSON *counts = cJSON_AddObjectToObject(of_op, facet->name);
    for (int i = 0; i < TD_FACET_VALUES; i++) {
        if (facet->counts[i] > 0) {
            cJSON_AddNumberToObject(counts, facet->values[i], (double)facet->counts[i]);
        } else if (td_facet_lacks(facet, i)) {
            cJSON_AddItemToArray(missing, cJSON_CreateString(facet->values[i]));
        }
    }
}

void td_report_census(td_corpus_report *report, const td_census *census) {
    cJSON *coverage = cJSON_AddObjectToObject(report->members, "coverage");
    int64_t cases = 0;
    for (int op = 0; op < td_op_count(); op++) {
        cJSON *of_op = cJSON_AddObjectToObject(coverage, td_op_at(op)->name);
        cJSON *missing = cJSON_CreateArray();
        cJSON_AddNumberToObject(of_op, "cases", (double)census->cases[op]);
        for (int i = 0; i < TD_FACETS; i++) {
            add_facet(of_op, missing, &census->facets[op][i]);
        }
        cJSON_AddItemToObject(of_op, "missing", missing);
        cases += census->cases[op];
    }
    cJSON_AddNumberToObject(report->members, "cases", (double)cases);
}

void td_print_census(FILE *to, td_corpus_report *report) {
    const cJSON *of_op = NULL;
    cJSON_ArrayForEach(of_op, td_json_member(report->members, "coverage")) {
        int cases = (int)td_json_number(of_op, "cases");
        fprintf(to, "%s: %d case%s\n", of_op->string, cases, cases == 1 ? "" : "s");
        for (const cJSON *list = of_op->child; cases > 0 && list; list = list->next) {
            print_list(to, list);
        }
    }
}
