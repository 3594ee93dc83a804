#include "cli/report/junit.h"

#include <string.h>

#include "cli/report/json.h"
#include "core/file.h"

/* The report's text is valid UTF-8. XML has no way to hold most controls, U+FFFE or U+FFFF, and
 * turns a literal line break in an attribute into a space. */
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
    static const char *const keys[] = {"pattern",    "seen_on", "matters",
                                       "unaffected", "printed", "reproduce"};
    print_line(to, td_json_text(finding, "kind"), td_json_text(finding, "message"));
    print_line(to, "case", td_json_text(finding, "words"));
    for (int i = 0; i < TD_COUNT(keys); i++) {
        print_line(to, keys[i], td_json_text(finding, keys[i]));
    }
}

/* Findings come in the order of the results. */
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

static bool is(const cJSON *result, const char *name) {
    return strcmp(td_json_text(result, "result"), name) == 0;
}

static void print_cases(FILE *to, td_junit *report) {
    td_spool_rewind(report->findings);
    td_spool_rewind(report->results);
    for (const cJSON *result; (result = td_spool_next(report->results));) {
        fprintf(to, "    <testcase classname=\"tilediff.%s\"", td_json_text(result, "op"));
        print_attribute(to, "name", td_json_text(result, "case"));
        fprintf(to, " time=\"%.6f\">\n", td_json_number(result, "seconds"));
        if (is(result, "failed")) {
            print_failure(to, result, report->findings);
        } else if (!is(result, "passed")) {
            fprintf(to, "      <skipped message=\"%s: ", td_json_text(result, "result"));
            print_escaped(to, td_json_text(result, is(result, "known") ? "known" : "message"));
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

static bool print_suite(FILE *to, void *context) {
    td_junit *report = context;
    int tests = report->results->count;
    char counts[128];
    snprintf(counts, sizeof counts,
             " tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" time=\"%.3f\"", tests,
             report->failed, tests - report->failed - report->passed,
             td_json_number(report->totals, "seconds"));
    fprintf(to, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites%s>\n  <testsuite", counts);
    print_attribute(to, "name", td_json_text(report->totals, "target"));
    fprintf(to, "%s>\n", counts);
    print_cases(to, report);
    fputs("  </testsuite>\n</testsuites>\n", to);
    return report->results->read == tests && report->findings->read == report->findings->count;
}

bool td_junit_write(td_junit *report, const char *path, td_error *error) {
    return td_file_print(path, print_suite, report, error) || td_fail_within(error, "--junit");
}
