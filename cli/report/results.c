#include "cli/report/results.h"

#include <string.h>

#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/file.h"

td_results td_results_new(FILE *to, bool json, const char *junit) {
    return (td_results){.to = to,
                        .json = json,
                        .junit = junit,
                        .finding_entries.key = "findings",
                        .case_entries.key = "results"};
}

void td_results_free(td_results *results) {
    td_spool_free(&results->finding_entries);
    td_spool_free(&results->case_entries);
}

static bool needs_entries(const td_results *results) {
    return results->json || results->junit;
}

bool td_results_add_finding(td_results *results, const td_failure *failure, const char *path,
                            const td_runner_options *options, td_error *error) {
    results->findings++;
    if (!results->json) {
        td_print_failure(results->to, failure, path, options);
    }
    return !needs_entries(results) ||
           td_spool_add(&results->finding_entries, td_json_of_failure(failure, path, options),
                        error);
}

bool td_results_add(td_results *results, const td_result *result, td_error *error) {
    int findings = results->findings - results->earlier_findings;
    bool passed = findings == 0 && !result->excused && !result->verdict->declined;
    results->earlier_findings = results->findings;
    results->failed += findings > 0;
    results->passed += passed;
    if (result->verdict->declined && !results->json) {
        fputs("declined: ", results->to);
        td_print_plain(results->to, result->path, "");
        fputs(": ", results->to);
        td_print_plain(results->to, result->verdict->message, "  ");
        fputc('\n', results->to);
    }
    if (!needs_entries(results)) {
        return true;
    }
    cJSON *item = cJSON_CreateObject();
    td_json_add_text(item, "case", result->path);
    td_json_add_text(item, "result",
                     findings > 0      ? "failed"
                     : passed          ? "passed"
                     : result->excused ? "known"
                                       : "declined");
    td_json_add_text(item, "message", result->verdict->message);
    td_json_add_text(item, "op", result->op->name);
    cJSON_AddNumberToObject(item, "findings", findings);
    cJSON_AddNumberToObject(item, "seconds", result->seconds);
    if (result->known) {
        td_json_add_text(item, "known", result->known);
    }
    return td_spool_add(&results->case_entries, item, error);
}

/* ---- JUnit XML, written from the JSON entries so that the two agree. ---- */

/* Writes valid UTF-8 as XML text. XML cannot hold most control characters, U+FFFE or U+FFFF, so
 * they appear as backslash escapes. Line breaks become character references, because a parser turns
 * a literal one in an attribute into a space. */
static void print_escaped(FILE *to, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (strchr("<>&\"'\t\n\r", *at)) {
            fprintf(to, "&#%d;", *at);
        } else if (*at < ' ' || *at == 0x7f) {
            fprintf(to, "\\x%02x", *at);
        } else if (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe) {
            fprintf(to, "\\u%x", 0xffc0 | at[2]);
            at += 2;
        } else {
            fputc(*at, to);
        }
    }
}

static void print_attribute(FILE *to, const char *name, const char *text) {
    fprintf(to, " %s=\"", name);
    print_escaped(to, text);
    fputc('"', to);
}

static void print_line(FILE *to, const char *label, const char *text) {
    if (*text) {
        fprintf(to, "%s: ", label);
        print_escaped(to, text);
        fputc('\n', to);
    }
}

static void print_finding(FILE *to, const cJSON *finding) {
    static const char *const keys[] = {"views",   "inputs",     "pattern", "seen_on",
                                       "matters", "unaffected", "printed", "reproduce"};
    print_line(to, td_json_text(finding, "kind"), td_json_text(finding, "message"));
    print_line(to, "case", td_json_text(finding, "words"));
    print_line(to, "signature", td_json_text(finding, "signature"));
    for (int i = 0; i < TD_COUNT(keys); i++) {
        print_line(to, keys[i], td_json_text(finding, keys[i]));
    }
}

/* Prints a failed case's findings. They come next in `findings`, which has the order of the
 * results. */
static void print_failure(FILE *to, const cJSON *result, td_spool *findings) {
    const cJSON *finding = td_spool_next(findings);
    fputs("      <failure", to);
    print_attribute(to, "type", td_json_text(finding, "kind"));
    print_attribute(to, "message", td_json_text(finding, "message"));
    fputc('>', to);
    print_finding(to, finding);
    for (int i = 1; i < (int)td_json_number(result, "findings"); i++) {
        print_finding(to, td_spool_next(findings));
    }
    fputs("</failure>\n", to);
}

static bool has_result(const cJSON *result, const char *name) {
    return strcmp(td_json_text(result, "result"), name) == 0;
}

static void print_cases(FILE *to, td_results *results) {
    td_spool_rewind(&results->finding_entries);
    td_spool_rewind(&results->case_entries);
    for (const cJSON *result; (result = td_spool_next(&results->case_entries));) {
        fprintf(to, "    <testcase classname=\"tilediff.%s\"", td_json_text(result, "op"));
        print_attribute(to, "name", td_json_text(result, "case"));
        fprintf(to, " time=\"%.6f\">\n", td_json_number(result, "seconds"));
        if (has_result(result, "failed")) {
            print_failure(to, result, &results->finding_entries);
        } else if (!has_result(result, "passed")) {
            fprintf(to, "      <skipped message=\"%s: ", td_json_text(result, "result"));
            print_escaped(to,
                          td_json_text(result, has_result(result, "known") ? "known" : "message"));
            fputs("\"/>\n", to);
        } else if (*td_json_text(result, "known") || *td_json_text(result, "message")) {
            fputs("      <system-out>", to);
            print_line(to, "passes, though known to fail", td_json_text(result, "known"));
            print_line(to, "warning", td_json_text(result, "message"));
            fputs("</system-out>\n", to);
        }
        fputs("    </testcase>\n", to);
    }
}

typedef struct {
    td_results *results;
    const cJSON *totals;
} junit_report;

/* Returns false if entries could not be read back from their temporary file (see spool.h). */
static bool print_suite(FILE *to, void *context) {
    td_results *results = ((junit_report *)context)->results;
    const cJSON *totals = ((junit_report *)context)->totals;
    int tests = results->case_entries.count;
    char counts[128];
    snprintf(counts, sizeof counts,
             " tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" time=\"%.3f\"", tests,
             results->failed, tests - results->failed - results->passed,
             td_json_number(totals, "seconds"));
    fprintf(to, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites%s>\n  <testsuite", counts);
    print_attribute(to, "name", td_json_text(totals, "target"));
    fprintf(to, "%s>\n", counts);
    print_cases(to, results);
    fputs("  </testsuite>\n</testsuites>\n", to);
    return results->case_entries.read == tests &&
           results->finding_entries.read == results->finding_entries.count;
}

/* Findings reach the user even if the JUnit file cannot be written. */
bool td_results_write(td_results *results, cJSON *totals, td_error *error) {
    td_spool *spools[] = {&results->finding_entries, &results->case_entries, NULL};
    junit_report junit = {results, totals};
    bool ok = !results->junit || td_file_print(results->junit, print_suite, &junit, error) ||
              td_fail_within(error, "--junit");
    if (results->json && (ok || results->findings > 0)) {
        ok = td_spools_print(results->to, spools, totals, error) && ok;
    }
    cJSON_Delete(totals);
    return ok;
}
