#include "cli/report/json_report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report/case_data.h"
#include "cli/report/reach_report.h"
#include "cli/report/text_report.h"
#include "core/case_file.h"
#include "core/json.h"
#include "core/signature/signature.h"
#include "core/text.h"

enum { TEXT_SIZE = PATH_MAX + 2 * TD_MESSAGE_SIZE };

void td_json_add_text(cJSON *object, const char *key, const char *text) {
    cJSON *item = cJSON_AddStringToObject(object, key, text);
    if (item) {
        td_utf8_repair(item->valuestring);
        td_utf8_repair(item->string);
    }
}

void td_json_add_signature(cJSON *object, const td_op *op) {
    if (!td_op_is_built_in(op)) {
        td_json_add_text(object, "signature", op->signature->text);
    }
}

cJSON *td_json_coverage_entry(cJSON *coverage, const char *name, const char *signature) {
    char key[TD_OP_NAME_SIZE + 16];
    snprintf(key, sizeof key, "%s", name);
    for (int number = 2;; number++) {
        cJSON *entry = cJSON_GetObjectItem(coverage, key);
        if (!entry) {
            break;
        }
        if (td_same_signature(td_json_text(entry, "signature"), signature)) {
            return entry;
        }
        snprintf(key, sizeof key, "%.*s (%d)", TD_OP_NAME_SIZE, name, number);
    }
    cJSON *entry = cJSON_AddObjectToObject(coverage, key);
    if (*signature) {
        td_json_add_text(entry, "signature", signature);
    }
    return entry;
}

cJSON *td_json_coverage_of(cJSON *coverage, const td_op *op) {
    return td_json_coverage_entry(coverage, op->name,
                                  td_op_is_built_in(op) ? "" : op->signature->text);
}

static void add_count(cJSON *object, const char *key, int64_t count) {
    cJSON *item = cJSON_AddNumberToObject(object, key, (double)count);
    if (item) {
        td_utf8_repair(item->string);
    }
}

const char *td_json_text(const cJSON *object, const char *key) {
    const char *text = cJSON_GetStringValue(td_json_member(object, key));
    return text ? text : "";
}

double td_json_number(const cJSON *object, const char *key) {
    const cJSON *item = td_json_member(object, key);
    return cJSON_IsNumber(item) ? item->valuedouble : 0;
}

cJSON *td_json_append(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

/* Messages beyond TD_MAX_MESSAGES are counted in one entry, "others". */
static void add_messages(cJSON *report, const char *key, const td_messages *messages) {
    cJSON *list = cJSON_AddArrayToObject(report, key);
    for (int i = 0; i < messages->count + (messages->others > 0); i++) {
        cJSON *item = td_json_append(list);
        td_json_add_text(item, "message", i < messages->count ? messages->at[i].text : "others");
        add_count(item, "count", i < messages->count ? messages->at[i].count : messages->others);
    }
}

static void add_case(cJSON *finding, const td_case *c) {
    char text[TEXT_SIZE];
    td_case_text(c, text, sizeof text);
    td_json_add_text(finding, "words", text);
    td_views_text(c, text, sizeof text);
    td_json_add_text(finding, "views", text);
    td_inputs_text(c, text, sizeof text);
    td_json_add_text(finding, "inputs", text);
}

cJSON *td_json_of_failure(const td_failure *failure, const char *path,
                          const td_runner_options *options) {
    char text[TEXT_SIZE];
    td_operands operands;
    td_shape_operands(&failure->c.shape, failure->c.dtype, &operands);
    cJSON *finding = cJSON_CreateObject();
    td_json_add_text(finding, "kind", td_kinds.names[failure->kind]);
    td_json_add_text(finding, "op", failure->c.shape.op->name);
    td_json_add_signature(finding, failure->c.shape.op);
    td_json_add_text(finding, "case", path);
    td_failure_message(failure, text, sizeof text);
    td_json_add_text(finding, "message", text);
    add_case(finding, &failure->c);
    add_count(finding, "elements", operands.elements);
    td_json_add_text(finding, "pattern", failure->diagnosis.pattern);
    td_json_add_text(finding, "seen_on", failure->diagnosis.seen_on);
    td_json_add_text(finding, "matters", failure->diagnosis.matters);
    td_json_add_text(finding, "unaffected", failure->diagnosis.unaffected);
    cJSON_AddBoolToObject(finding, "cut_short", failure->cut_short != TD_CUT_NOTHING);
    td_json_add_text(finding, "printed", failure->verdict.printed);
    td_replay_command(failure->c.shape.op, path, options, text, sizeof text);
    td_json_add_text(finding, "reproduce", text);
    return finding;
}

cJSON *td_json_of_saved(const td_case *c, const char *path) {
    cJSON *finding = cJSON_CreateObject();
    td_json_add_text(finding, "kind", td_kinds.names[c->found.kind]);
    td_json_add_text(finding, "op", c->shape.op->name);
    td_json_add_signature(finding, c->shape.op);
    td_json_add_text(finding, "case", path);
    td_json_add_text(finding, "message", c->found.message ? c->found.message : "");
    add_case(finding, c);
    td_json_add_text(finding, "target", c->found.target ? c->found.target : "");
    return finding;
}

cJSON *td_json_of_one_case(const td_failure *failure, const td_verdict *verdict, const char *path,
                           const td_runner_options *options, double seconds) {
    cJSON *report = cJSON_CreateObject();
    add_count(report, "cases", !verdict->declined);
    add_count(report, "declined", verdict->declined);
    cJSON_AddNumberToObject(report, "seconds", seconds);
    td_messages messages = {0};
    td_messages_add(&messages, failure->kind == TD_KIND_NONE ? verdict->message : "");
    add_messages(report, verdict->declined ? "declined_reasons" : "warnings", &messages);
    td_messages_free(&messages);
    cJSON *findings = cJSON_AddArrayToObject(report, "findings");
    if (failure->kind != TD_KIND_NONE) {
        cJSON_AddItemToArray(findings, td_json_of_failure(failure, path, options));
    }
    return report;
}

static void add_counts(cJSON *object, const char *key, const char *const *names,
                       const int64_t *counts, int count) {
    cJSON *table = cJSON_AddObjectToObject(object, key);
    for (int i = 0; i < count; i++) {
        add_count(table, names[i], counts[i]);
    }
}

static void add_histogram(cJSON *histograms, const char *key, const int64_t *counts) {
    cJSON *bins = cJSON_AddArrayToObject(histograms, key);
    for (int bin = 0; bin < TD_RATIO_BINS; bin++) {
        cJSON_AddItemToArray(bins, cJSON_CreateNumber((double)counts[bin]));
    }
}

static void add_op_coverage(cJSON *coverage, const td_op *op, const td_op_tally *tally,
                            const td_space *space) {
    cJSON *object = td_json_coverage_of(coverage, op);
    add_count(object, "cases", tally->cases);
    add_counts(object, "dtypes", td_dtypes.names, tally->dtypes, TD_DTYPES);
    add_counts(object, "layouts", td_layouts.names, tally->layouts, TD_LAYOUTS);
    int fills = TD_FILLS;
    while (fills > td_usual_fills(op) && tally->fills[fills - 1] == 0) {
        fills--;
    }
    add_counts(object, "fills", td_fills.names, tally->fills, fills);
    add_counts(object, "paths", tally->path_names.words, tally->paths, tally->path_names.count);
    cJSON *classes = cJSON_AddObjectToObject(object, "classes");
    for (int i = 0; i < TD_FAULT_CLASSES; i++) {
        if (td_fault_classes_for(op) >> i & 1) {
            add_count(classes, td_fault_class_name(i), tally->classes[i]);
        }
    }
    cJSON_AddItemToObject(object, "reach", td_json_of_reach(op, &tally->reach, space));
    cJSON *ratios = cJSON_AddObjectToObject(object, "error_over_bound");
    cJSON *histograms = cJSON_AddObjectToObject(object, "error_histogram");
    for (int i = 0; i < TD_DTYPES; i++) {
        if (tally->dtypes[i] > 0) {
            cJSON_AddNumberToObject(ratios, td_dtypes.names[i], tally->error_ratio[i]);
            add_histogram(histograms, td_dtypes.names[i], tally->ratio_counts[i]);
        }
    }
}

void td_json_add_unjudged_share(cJSON *report) {
    double elements = td_json_number(report, "output_elements");
    cJSON_DeleteItemFromObject(report, "unjudged_share");
    cJSON_AddNumberToObject(report, "unjudged_share",
                            elements > 0 ? td_json_number(report, "unjudged") / elements : 0);
}

/* `space` is NULL unless the cases are a campaign's. */
static void add_tally(cJSON *report, const td_tally *tally, const td_space *space,
                      const char *untested, double seconds) {
    td_json_add_text(report, "untested", untested);
    add_messages(report, "warnings", &tally->warnings);
    add_messages(report, "declined_reasons", &tally->reasons);
    add_count(report, "cases", tally->cases);
    add_count(report, "declined", tally->declined);
    add_count(report, "failed", tally->failed);
    add_count(report, "avoided", tally->avoided);
    add_count(report, "passed_over", tally->passed_over);
    add_count(report, "zeros_pass", tally->zeros_pass);
    add_count(report, "output_elements", tally->elements);
    add_count(report, "unjudged", tally->unjudged);
    td_json_add_unjudged_share(report);
    add_count(report, "unjudged_cases", tally->unjudged_cases);
    cJSON_AddNumberToObject(report, "seconds", seconds);
    cJSON *coverage = cJSON_AddObjectToObject(report, "coverage");
    for (int op = 0; op < td_op_count(); op++) {
        if (tally->ops[op].cases > 0) {
            add_op_coverage(coverage, td_op_at(op), &tally->ops[op], space);
        }
    }
}

void td_json_add_tally(cJSON *report, const td_tally *tally, const char *untested, double seconds) {
    add_tally(report, tally, NULL, untested, seconds);
}

static cJSON *json_of_finding(const td_finding *found, const td_runner_options *options) {
    cJSON *finding = td_json_of_failure(&found->failure, found->path, options);
    add_count(finding, "hits", found->region.failures);
    add_count(finding, "index", found->index);
    cJSON_AddNumberToObject(finding, "seconds", found->seconds);
    cJSON_AddBoolToObject(finding, "needs_data", found->cause.needs_data);
    cJSON_AddBoolToObject(finding, "seen_once", found->cause.seen_once);
    /* If the case file could not be written, the report carries the case so that it is not lost. */
    td_error ignored;
    char *unsaved = found->saved ? NULL : td_case_print(&found->failure.c, &ignored);
    if (unsaved) {
        td_json_add_text(finding, "unsaved", unsaved);
    }
    free(unsaved);
    return finding;
}

cJSON *td_json_of_campaign(const td_campaign *campaign) {
    const td_campaign_options *options = &campaign->options;
    char name[16];
    snprintf(name, sizeof name, "%08" PRIx32, td_campaign_hash(options));
    cJSON *report = cJSON_CreateObject();
    td_json_add_text(report, "target", options->runner.target.spec);
    cJSON *defined = cJSON_AddArrayToObject(report, "defined");
    for (int i = 0; i < options->runner.defined_count; i++) {
        cJSON *file = cJSON_CreateString(options->runner.defined[i]);
        if (cJSON_AddItemToArray(defined, file)) {
            td_utf8_repair(file->valuestring);
        }
    }
    td_json_add_text(report, "campaign", name);
    add_count(report, "seed", (int64_t)options->seed);
    add_count(report, "shard", options->shard);
    add_count(report, "shards", options->shards);
    cJSON_AddBoolToObject(report, "interrupted", *options->interrupted != 0);
    cJSON *findings = cJSON_AddArrayToObject(report, "findings");
    for (int i = 0; i < campaign->findings.count; i++) {
        cJSON_AddItemToArray(findings, json_of_finding(campaign->findings.at[i], &options->runner));
    }
    char untested[TD_MESSAGE_SIZE];
    td_campaign_why_untested(campaign, untested, sizeof untested);
    add_tally(report, &campaign->tally, &campaign->space, untested, campaign->seconds);
    td_json_add_known(report, options->runner.known);
    return report;
}

bool td_json_write(FILE *to, void *json) {
    char *text = cJSON_Print(json);
    bool ok = text && fprintf(to, "%s\n", text) > 0;
    cJSON_free(text);
    return ok;
}

bool td_json_print(FILE *to, cJSON *report, td_error *error) {
    bool ok = td_json_write(to, report);
    cJSON_Delete(report);
    return ok || td_fail_system(error, "cannot print the report");
}

void td_json_add_known(cJSON *report, const td_known *known) {
    cJSON *lines = known && known->path ? cJSON_AddArrayToObject(report, "known") : NULL;
    for (int i = 0; lines && i < known->count; i++) {
        const td_known_line *line = &known->lines[i];
        cJSON *object = td_json_append(lines);
        td_json_add_text(object, "file", known->path);
        cJSON_AddNumberToObject(object, "line", line->number);
        td_json_add_text(object, "words", line->words);
        td_json_add_text(object, "reason", line->reason);
        td_json_add_text(object, "status",
                         td_known_line_is_stale(line) ? "stale"
                         : line->failed > 0           ? "fails"
                                                      : "untested");
        cJSON_AddNumberToObject(object, "passed", (double)line->passed);
        cJSON_AddNumberToObject(object, "failed", (double)line->failed);
        cJSON_AddNumberToObject(object, "failed_otherwise", (double)line->mismatched);
        cJSON_AddNumberToObject(object, "avoided", (double)line->avoided);
    }
}
