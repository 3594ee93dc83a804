#include "cli/report/results.h"

#include "cli/report/json.h"
#include "cli/report/junit.h"
#include "cli/report/text.h"

td_results td_results_for(FILE *to, bool json, const char *junit) {
    return (td_results){.to = to,
                        .json = json,
                        .junit = junit,
                        .of_findings.key = "findings",
                        .of_cases.key = "results"};
}

void td_results_free(td_results *results) {
    td_spool_free(&results->of_findings);
    td_spool_free(&results->of_cases);
}

static bool are_kept(const td_results *results) {
    return results->json || results->junit;
}

bool td_results_add_finding(td_results *results, const td_failure *failure, const char *path,
                            const td_runner_options *options, td_error *error) {
    results->findings++;
    if (!results->json) {
        td_print_failure(results->to, failure, path, options);
    }
    return !are_kept(results) ||
           td_spool_add(&results->of_findings, td_json_of_failure(failure, path, options), error);
}

bool td_results_add(td_results *results, const td_result *result, td_error *error) {
    int findings = results->findings - results->findings_before;
    bool passed = findings == 0 && !result->excused && !result->verdict->declined;
    results->findings_before = results->findings;
    results->failed += findings > 0;
    results->passed += passed;
    if (result->verdict->declined && !results->json) {
        fputs("declined: ", results->to);
        td_print_plain(results->to, result->path, "");
        fputs(": ", results->to);
        td_print_plain(results->to, result->verdict->message, "  ");
        fputc('\n', results->to);
    }
    if (!are_kept(results)) {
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
    return td_spool_add(&results->of_cases, item, error);
}

/* Findings reach the user even if the JUnit file cannot be written. */
bool td_results_write(td_results *results, cJSON *totals, td_error *error) {
    td_spool *spools[] = {&results->of_findings, &results->of_cases, NULL};
    td_junit junit = {totals, spools[0], spools[1], results->passed, results->failed};
    bool ok = !results->junit || td_junit_write(&junit, results->junit, error);
    if (results->json && (ok || results->findings > 0)) {
        ok = td_spools_print(results->to, spools, totals, error) && ok;
    }
    cJSON_Delete(totals);
    return ok;
}
