#include "fuzz/report/summary.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/json.h"
#include "fuzz/report/json.h"

enum { CAMPAIGN_DIGITS = 8, MOST_MISSING_NAMED = 100 };

typedef struct td_shard_run {
    char campaign[CAMPAIGN_DIGITS + 1];
    int64_t shard, shards, cases;
    const char *path;
} shard_run;

bool td_report_path(const char *folder, const cJSON *report, const char *suffix,
                    char path[PATH_MAX], td_error *error) {
    char shard[64] = "";
    if (td_json_number(report, "shards") > 1) {
        snprintf(shard, sizeof shard, "-%.0fof%.0f", td_json_number(report, "shard"),
                 td_json_number(report, "shards"));
    }
    return snprintf(path, PATH_MAX, "%s/report-%s%s%s", folder, td_json_text(report, "campaign"),
                    shard, suffix) < PATH_MAX ||
           td_fail(error, "the report's path is too long");
}

static bool print_summary(FILE *to, void *report) {
    char *text = cJSON_Print(report);
    bool ok = text && fprintf(to, "%s\n", text) > 0;
    cJSON_free(text);
    return ok;
}

bool td_summary_write(const char *folder, const cJSON *report, td_error *error) {
    char path[PATH_MAX];
    return td_report_path(folder, report, TD_SUMMARY_SUFFIX, path, error) &&
           td_file_print(path, print_summary, (cJSON *)report, error);
}

bool td_summary_begin(const char *folder, uint32_t campaign, int shard, int shards,
                      td_error *error) {
    char name[CAMPAIGN_DIGITS + 1];
    snprintf(name, sizeof name, "%08" PRIx32, campaign);
    cJSON *report = cJSON_CreateObject();
    td_json_add_text(report, "campaign", name);
    cJSON_AddNumberToObject(report, "shard", shard);
    cJSON_AddNumberToObject(report, "shards", shards);
    cJSON_AddNumberToObject(report, "cases", 0);
    cJSON_AddTrueToObject(report, "unfinished");
    bool ok = td_folder_make(folder, error) && td_summary_write(folder, report, error);
    cJSON_Delete(report);
    return ok;
}

static bool identify(const cJSON *report, shard_run *run, td_error *error) {
    const char *campaign = td_json_text(report, "campaign");
    snprintf(run->campaign, sizeof run->campaign, "%s", campaign);
    bool ok =
        strlen(campaign) == CAMPAIGN_DIGITS &&
        strspn(campaign, "0123456789abcdef") == CAMPAIGN_DIGITS &&
        td_json_member(report, "shards") && td_json_member(report, "shard") &&
        td_json_member(report, "cases") &&
        td_json_integer(td_json_member(report, "shards"), 1, INT32_MAX, &run->shards, error) &&
        td_json_integer(td_json_member(report, "shard"), 0, run->shards - 1, &run->shard, error) &&
        td_json_integer(td_json_member(report, "cases"), 0, TD_JSON_MAX_INTEGER, &run->cases,
                        error);
    return ok || td_fail(error, "this is no summary of a campaign");
}

/* Fills in the run from its path. */
static cJSON *read_summary(shard_run *run, td_error *error) {
    size_t length = 0;
    char *text = td_file_read(run->path, TD_JSON_MAX_BYTES, &length, error);
    if (!text) {
        return NULL;
    }
    cJSON *report = td_json_parse(text, length, error);
    free(text);
    if (report && identify(report, run, error)) {
        return report;
    }
    cJSON_Delete(report);
    td_fail_within(error, "%s", run->path);
    return NULL;
}

static int by_shard(const shard_run *a, const shard_run *b) {
    int order = strcmp(a->campaign, b->campaign);
    return order ? order : (int)(a->shard - b->shard);
}

static int by_shard_then_length(const void *first, const void *second) {
    const shard_run *a = first, *b = second;
    int order = by_shard(a, b);
    order = order ? order : (a->cases < b->cases) - (a->cases > b->cases);
    return order ? order : strcmp(a->path, b->path);
}

/* Adds an item to its like in `sums`, member by member. `largest` keeps maxima instead. */
static void add_up(cJSON *sums, cJSON *sum, const cJSON *item, bool largest) {
    if (!sum) {
        cJSON *copy = cJSON_Duplicate(item, true);
        cJSON_AddItemToArray(sums, copy); /* a copy keeps its key */
    } else if (cJSON_IsNumber(sum) && cJSON_IsNumber(item)) {
        cJSON_SetNumberHelper(sum, largest ? fmax(sum->valuedouble, item->valuedouble)
                                           : sum->valuedouble + item->valuedouble);
    } else if (sum->type == item->type) {
        int place = 0;
        for (const cJSON *part = item->child; part; part = part->next, place++) {
            const char *key = part->string;
            add_up(sum,
                   key ? cJSON_GetObjectItemCaseSensitive(sum, key)
                       : cJSON_GetArrayItem(sum, place),
                   part, largest || (key && strcmp(key, "error_over_bound") == 0));
        }
    }
}

static void add_totals(cJSON *totals, const cJSON *report, bool first) {
    static const char *const counts[] = {"cases",      "declined", "failed",  "avoided",
                                         "zeros_pass", "seconds",  "coverage"};
    static const char *const shared[] = {"target", "seed"};
    for (int i = 0; i < TD_COUNT(counts); i++) {
        const cJSON *item = td_json_member(report, counts[i]);
        if (item) {
            add_up(totals, cJSON_GetObjectItem(totals, counts[i]), item, false);
        }
    }
    for (int i = 0; i < TD_COUNT(shared); i++) {
        const cJSON *item = td_json_member(report, shared[i]);
        if (first) {
            cJSON_AddItemToObject(totals, shared[i], cJSON_Duplicate(item, true));
        } else if (!cJSON_Compare(item, td_json_member(totals, shared[i]), true)) {
            cJSON_DeleteItemFromObject(totals, shared[i]);
        }
    }
    if (cJSON_IsTrue(td_json_member(report, "interrupted")) &&
        !td_json_member(totals, "interrupted")) {
        cJSON_AddTrueToObject(totals, "interrupted");
    }
}

/* By what a finding's file says too, since a merge renames the file. */
static int by_finding(const void *a, const void *b) {
    static const char *const keys[] = {"kind", "words", "message"};
    int order = 0;
    for (int i = 0; !order && i < TD_COUNT(keys); i++) {
        order = strcmp(td_json_text(a, keys[i]), td_json_text(b, keys[i]));
    }
    return order;
}

/* Of equal findings, the earliest stays. */
static bool take_findings(td_summaries *summaries, cJSON *findings, td_error *error) {
    for (cJSON *finding; (finding = cJSON_DetachItemFromArray(findings, 0));) {
        cJSON **known = tsearch(finding, &summaries->findings, by_finding);
        if (!known) {
            cJSON_Delete(finding);
            return td_fail_system(error, "cannot hold the findings");
        }
        if (*known != finding) {
            bool earlier = td_json_number(finding, "index") < td_json_number(*known, "index");
            cJSON_Delete(earlier ? *known : finding);
            *known = earlier ? finding : *known;
        }
    }
    return true;
}

static bool take_run(td_summaries *summaries, shard_run run, td_error *error) {
    const shard_run *last = summaries->count ? &summaries->runs[summaries->count - 1] : NULL;
    if (last && by_shard(last, &run) == 0) {
        return true;
    }
    cJSON *report = read_summary(&run, error);
    bool ok = report && take_findings(summaries, cJSON_GetObjectItem(report, "findings"), error);
    add_totals(summaries->totals, report, !last);
    summaries->campaigns += !last || strcmp(last->campaign, run.campaign) != 0;
    summaries->runs[summaries->count++] = run;
    cJSON_Delete(report);
    return ok;
}

static void add_missing(const td_summaries *summaries) {
    cJSON *missing = cJSON_AddArrayToObject(summaries->totals, "missing");
    const shard_run *runs = summaries->runs;
    int named = 0;
    for (int i = 0; i < summaries->count; i++) {
        bool first = i == 0 || strcmp(runs[i - 1].campaign, runs[i].campaign) != 0;
        bool last =
            i + 1 == summaries->count || strcmp(runs[i + 1].campaign, runs[i].campaign) != 0;
        int64_t end = last ? runs[i].shards : runs[i + 1].shard;
        for (int64_t shard = first ? 0 : runs[i].shard; shard < end && named < MOST_MISSING_NAMED;
             shard++) {
            char name[64];
            snprintf(name, sizeof name, "%" PRId64 "/%" PRId64, shard, runs[i].shards);
            named +=
                shard != runs[i].shard && cJSON_AddItemToArray(missing, cJSON_CreateString(name));
        }
    }
}

bool td_summaries_read(td_summaries *summaries, char *const *paths, int count, td_error *error) {
    if (count == 0) {
        return true;
    }
    shard_run *runs = summaries->runs = calloc((size_t)count, sizeof *runs);
    summaries->totals = cJSON_CreateObject();
    if (!runs || !summaries->totals) {
        return td_fail_system(error, "cannot hold the summaries");
    }
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        runs[i].path = paths[i];
        cJSON *report = read_summary(&runs[i], error);
        ok = report != NULL;
        cJSON_Delete(report);
    }
    if (ok) {
        qsort(runs, (size_t)count, sizeof *runs, by_shard_then_length);
    }
    for (int i = 0; ok && i < count; i++) {
        ok = take_run(summaries, runs[i], error);
    }
    cJSON_AddNumberToObject(summaries->totals, "runs", summaries->count);
    add_missing(summaries);
    return ok;
}

static void delete_finding(void *finding) {
    cJSON_Delete(finding);
}

void td_summaries_free(td_summaries *summaries) {
    tdestroy(summaries->findings, delete_finding);
    cJSON_Delete(summaries->totals);
    free(summaries->runs);
}

bool td_summaries_copy(const td_summaries *summaries, const char *folder, td_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < summaries->count; i++) {
        shard_run run = summaries->runs[i];
        cJSON *report = read_summary(&run, error);
        ok = report && td_summary_write(folder, report, error);
        cJSON_Delete(report);
    }
    return ok;
}

const cJSON *td_summaries_find(const td_summaries *summaries, const td_case *finding) {
    cJSON *key = summaries->findings ? td_json_of_saved(finding, "") : NULL;
    cJSON **known = key ? tfind(key, &summaries->findings, by_finding) : NULL;
    cJSON_Delete(key);
    return known ? *known : NULL;
}

/* The indices of different campaigns give no order. Findings that differ only in their data share
 * an entry, and the one whose file it names goes first. */
td_origin td_summaries_origin(const void *summaries, const td_case *finding) {
    const cJSON *entry = td_summaries_find(summaries, finding);
    double index = fmin(fmax(td_json_number(entry, "index"), 0), (double)TD_JSON_MAX_INTEGER);
    bool ordered = entry && ((const td_summaries *)summaries)->campaigns == 1;
    char name[NAME_MAX];
    td_finding_name(finding, name);
    bool is_twin = !strstr(td_json_text(entry, "case"), name);
    return (td_origin){.rank = ordered ? 2 * (int64_t)index + is_twin : INT64_MAX,
                       .needs_data = cJSON_IsTrue(td_json_member(entry, "needs_data")),
                       .seen_once = cJSON_IsTrue(td_json_member(entry, "seen_once"))};
}
