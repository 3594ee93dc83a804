#include "cli/report/page/page.h"

#include <math.h>

#include "cli/report/json.h"
#include "cli/report/page/parts.h"
#include "core/file.h"

static void write_field(FILE *to, const char *label, const char *text) {
    if (text[0]) {
        fprintf(to, "<dt>%s<dd><pre class=\"%s\">\n", label, label);
        td_html_text(to, text);
        fputs("</pre>\n", to);
    }
}

static void write_finding(FILE *to, const cJSON *finding, const td_finding *found) {
    fputs("<section class=\"card finding\"><h3><span class=kind>", to);
    td_html_text(to, td_json_text(finding, "kind"));
    fputs("</span> in ", to);
    td_html_text(to, td_json_text(finding, "op"));
    fputs("</h3><dl>\n", to);
    write_field(to, "message", td_json_text(finding, "message"));
    for (int i = 0; found && i < found->failure.c.before_count && i < TD_LONGEST_EDITED_HISTORY;
         i++) {
        char words[1024];
        td_case_words(&found->failure.c.before[i], words, sizeof words);
        write_field(to, "after", words);
    }
    write_field(to, "case", td_json_text(finding, "words"));
    write_field(to, "pattern", td_json_text(finding, "pattern"));
    write_field(to, "seen on", td_json_text(finding, "seen_on"));
    write_field(to, "matters", td_json_text(finding, "matters"));
    write_field(to, "fails too", td_json_text(finding, "unaffected"));
    write_field(to, "printed", td_json_text(finding, "printed"));
    write_field(to, "target", td_json_text(finding, "target"));
    write_field(to, "file", td_json_text(finding, "case"));
    write_field(to, "reproduce", td_json_text(finding, "reproduce"));
    fputs("</dl>\n", to);
    if (found && found->heat.count + found->first_heat.count > 0) {
        td_page_heat(to, "Minimised", &found->heat);
        td_page_heat(to, "As first found", &found->first_heat);
        td_page_heat_legend(to);
    }
    fputs("</section>\n", to);
}

static void write_known(FILE *to, const cJSON *lines) {
    fputs(lines && lines->child ? "<h2>Known failures</h2>\n" : "", to);
    const cJSON *line = NULL;
    cJSON_ArrayForEach(line, lines) {
        fputs("<section class=card><dl>\n", to);
        write_field(to, "line", td_json_text(line, "words"));
        write_field(to, "reason", td_json_text(line, "reason"));
        write_field(to, "status", td_json_text(line, "status"));
        fputs("</dl></section>\n", to);
    }
}

static void write_messages(FILE *to, const char *heading, const cJSON *messages) {
    if (cJSON_GetArraySize(messages) == 0) {
        return;
    }
    fprintf(to, "<h2>%s</h2>\n<section class=card><dl>\n", heading);
    const cJSON *message = NULL;
    cJSON_ArrayForEach(message, messages) {
        fprintf(to, "<dt>%.0f &times;<dd><pre>\n", td_json_number(message, "count"));
        td_html_text(to, td_json_text(message, "message"));
        fputs("</pre>\n", to);
    }
    fputs("</dl></section>\n", to);
}

static bool is_complete(const cJSON *report) {
    return td_is_tested((int64_t)td_json_number(report, "cases"),
                        (int64_t)td_json_number(report, "declined")) &&
           !*td_json_text(report, "untested") && !*td_json_text(report, "error") &&
           !cJSON_IsTrue(cJSON_GetObjectItem(report, "interrupted")) &&
           cJSON_GetArraySize(cJSON_GetObjectItem(report, "missing")) == 0;
}

static void write_verdict(FILE *to, const cJSON *report, int findings) {
    if (findings > 0) {
        fprintf(to, "%d finding%s", findings, findings == 1 ? "" : "s");
    } else if (td_json_number(report, "failed") > 0) {
        fputs("Cases failed, but their files are missing", to); /* from the folders of a merge */
    } else if (cJSON_IsTrue(cJSON_GetObjectItem(report, "interrupted"))) {
        fputs("Interrupted", to);
    } else if (td_json_number(report, "cases") == 0) {
        fputs("Nothing was tested", to);
    } else {
        fputs(is_complete(report) ? "No findings" : "Not fully tested", to);
    }
}

static void write_totals(FILE *to, const cJSON *report) {
    static const struct {
        const char *key, *label;
    } totals[] = {{"cases", "cases"},
                  {"failed", "failed"},
                  {"declined", "declined"},
                  {"avoided", "avoided"},
                  {"zeros_pass", "would pass all zeros"},
                  {"seconds", "seconds"}};
    fputs("<p class=totals>", to);
    for (int i = 0; i < TD_COUNT(totals); i++) {
        double value = td_json_number(report, totals[i].key);
        if (cJSON_HasObjectItem(report, totals[i].key)) {
            fprintf(to, "<span><b>%.*f</b> %s</span>", value != floor(value), value,
                    totals[i].label);
        }
    }
    fputs("</p>\n", to);
}

static void write_gaps(FILE *to, const cJSON *report, int shown, int count) {
    if (cJSON_IsTrue(cJSON_GetObjectItem(report, "interrupted"))) {
        fputs("<p>The search was interrupted.</p>\n", to);
    }
    static const char *const keys[] = {"untested", "error"};
    for (int i = 0; i < TD_COUNT(keys); i++) {
        if (*td_json_text(report, keys[i])) {
            fputs("<p class=bad>", to);
            td_html_text(to, td_json_text(report, keys[i]));
            fputs("</p>\n", to);
        }
    }
    const cJSON *missing = cJSON_GetObjectItem(report, "missing");
    for (const cJSON *shard = missing ? missing->child : NULL; shard; shard = shard->next) {
        fprintf(to, "%s%s%s", shard == missing->child ? "<p class=bad>Missing shards: " : ", ",
                shard->valuestring, shard->next ? "" : ".</p>\n");
    }
    if (shown < count) {
        fprintf(to, "<p>The first %d findings are shown.</p>\n", shown);
    }
}

typedef struct {
    const cJSON *report;
    const td_ledger *ledger;
} page;

static bool print_page(FILE *to, void *context) {
    const cJSON *report = ((const page *)context)->report;
    const td_ledger *ledger = ((const page *)context)->ledger;
    const cJSON *findings = cJSON_GetObjectItem(report, "findings");
    const cJSON *coverage = cJSON_GetObjectItem(report, "coverage");
    int shown = cJSON_GetArraySize(findings);
    int count = shown + (int)td_json_number(report, "more_findings");
    fputs("<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=Content-Security-Policy "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>tilediff: ",
          to);
    write_verdict(to, report, count);
    fprintf(to, "</title>\n<style>\n%s</style>\n<p class=note>tilediff <code>",
            (const char *)td_page_style);
    td_html_text(to, td_json_text(report, "target"));
    fputs("</code>", to);
    if (cJSON_HasObjectItem(report, "seed")) {
        fprintf(to, ", seed %.0f", td_json_number(report, "seed"));
    }
    if (td_json_number(report, "shards") > 1) {
        fprintf(to, ", shard %.0f/%.0f", td_json_number(report, "shard"),
                td_json_number(report, "shards"));
    }
    bool passed = count == 0 && is_complete(report) && td_json_number(report, "failed") == 0;
    fprintf(to, "</p>\n<h1 class=%s>", passed ? "good" : "bad");
    write_verdict(to, report, count);
    fputs("</h1>\n", to);
    write_gaps(to, report, shown, count);
    write_totals(to, report);
    for (int i = 0; i < shown; i++) {
        write_finding(to, cJSON_GetArrayItem(findings, i), ledger ? ledger->at[i] : NULL);
    }
    write_messages(to, "Warnings", cJSON_GetObjectItem(report, "warnings"));
    write_messages(to, "Why cases were declined", cJSON_GetObjectItem(report, "declined_reasons"));
    write_known(to, cJSON_GetObjectItem(report, "known"));
    if (coverage && coverage->child) {
        td_page_errors(to, coverage);
    }
    if (coverage) {
        td_page_coverage(to, coverage);
    }
    return true;
}

bool td_write_page(const char *path, cJSON *report, const td_ledger *ledger, td_error *error) {
    if (!td_file_print(path, print_page, &(page){report, ledger}, error)) {
        return false;
    }
    cJSON_DeleteItemFromObject(report, "report");
    td_json_add_text(report, "report", path);
    return true;
}

bool td_write_latest_page(const char *folder, cJSON *report, const td_ledger *ledger,
                          td_error *error) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/report.html", folder) >= PATH_MAX) {
        return td_fail(error, "the report's path is too long");
    }
    return td_write_page(path, report, ledger, error);
}

bool td_write_merged_page(const char *folder, cJSON *report, const td_spool *findings,
                          td_error *error) {
    const cJSON *totals = cJSON_GetObjectItem(report, "campaigns");
    if (!totals && findings->count == 0) {
        return true;
    }
    cJSON *shown = totals ? cJSON_Duplicate(totals, true) : cJSON_CreateObject();
    cJSON_AddItemReferenceToObject(shown, "findings", findings->first);
    cJSON_AddNumberToObject(shown, "more_findings",
                            findings->count - cJSON_GetArraySize(findings->first));
    bool ok = td_write_latest_page(folder, shown, NULL, error);
    td_json_add_text(report, "report", td_json_text(shown, "report"));
    cJSON_Delete(shown);
    return ok;
}
