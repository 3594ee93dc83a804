#include "cli/corpus/shards.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/report/json_report.h"
#include "cli/report/summary.h"
#include "core/json.h"

enum { MAX_MISSING_LISTED = 100 };

/* One run of `fuzz --shard I/N`, as its summary file describes it. A campaign is all N shards. */
typedef struct td_shard_run {
    char campaign[TD_CAMPAIGN_DIGITS + 1];
    int64_t shard, shards, cases;
    const char *path;
    /* The two times are rounded, because a copy of a summary may hold fewer digits. */
    double written;  /* in milliseconds since 1970; 0 in a summary of release 0.1.0 */
    double duration; /* in microseconds */
    uint64_t build;  /* a hash of the target's file */
    bool finished;
    int group; /* equal for shards that ran together; -1 for a copy of another summary */
} shard_run;

typedef struct finding_entry {
    td_origin origin; /* the first member, so that `origin.next` also points to a finding_entry */
    cJSON *entry;
    const char *name; /* the name of the finding's case file */
} finding_entry;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Returns why a run did not cover its whole shard, or NULL if it did. */
static const char *incomplete_reason(const cJSON *report) {
    if (td_json_member(report, "error")) {
        return td_json_text(report, "error");
    }
    if (cJSON_IsTrue(td_json_member(report, "unfinished"))) {
        return "it started, but did not finish";
    }
    return cJSON_IsTrue(td_json_member(report, "interrupted")) ? "it was interrupted" : NULL;
}

static bool read_identity(const cJSON *report, shard_run *run, td_error *error) {
    const char *campaign = td_json_text(report, "campaign");
    snprintf(run->campaign, sizeof run->campaign, "%s", campaign);
    run->written = round(1e3 * td_json_number(report, "written"));
    run->duration = round(1e6 * td_json_number(report, "seconds"));
    run->build = strtoull(td_json_text(report, "build"), NULL, 16);
    run->finished = !incomplete_reason(report);
    bool ok =
        strlen(campaign) == TD_CAMPAIGN_DIGITS &&
        strspn(campaign, "0123456789abcdef") == TD_CAMPAIGN_DIGITS &&
        td_json_member(report, "shards") && td_json_member(report, "shard") &&
        td_json_member(report, "cases") &&
        td_json_integer(td_json_member(report, "shards"), 1, INT32_MAX, &run->shards, error) &&
        td_json_integer(td_json_member(report, "shard"), 0, run->shards - 1, &run->shard, error) &&
        td_json_integer(td_json_member(report, "cases"), 0, TD_JSON_MAX_INTEGER, &run->cases,
                        error);
    return ok || td_fail(error, "this is no summary of a campaign");
}

/* Fills in the run from the file at run->path. The caller deletes the result. */
static cJSON *read_summary(shard_run *run, td_error *error) {
    cJSON *report = td_summary_read(run->path, error);
    if (!report || read_identity(report, run, error)) {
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

/* Orders runs by campaign and then by time. Among runs of unknown time, one with more cases counts
 * as later. Two runs compare equal only if one summary is a copy of the other. */
static int by_age(const shard_run *a, const shard_run *b) {
    int order = strcmp(a->campaign, b->campaign);
    order = order ? order : COMPARE(a->written, b->written);
    order = order ? order : COMPARE(a->shard, b->shard);
    order = order ? order : COMPARE(a->cases, b->cases);
    order = order ? order : COMPARE(a->finished, b->finished);
    order = order ? order : COMPARE(a->build, b->build);
    return order ? order : COMPARE(a->duration, b->duration);
}

static int oldest_first(const void *first, const void *second) {
    const shard_run *a = first, *b = second;
    int order = by_age(a, b);
    return order ? order : strcmp(a->path, b->path);
}

static int by_shard_then_newest(const void *a, const void *b) {
    int order = by_shard(a, b);
    return order ? order : oldest_first(b, a);
}

static int by_shard_number(const void *first, const void *second) {
    const shard_run *a = first, *b = second;
    return COMPARE(a->shard, b->shard);
}

static void free_nothing(void *item) {
    (void)item;
}

/* Divides each campaign's runs, which are sorted oldest first, into groups that tested the same
 * code. Only findings within one group may be merged as duplicates.
 *
 * A campaign keeps its hash when its target is rebuilt. So a new group starts when the target's
 * file changes, and also when a finished shard runs again, since a library that the target loads
 * may have changed. If a shard was rerun and the summaries have no times, their order is unknown,
 * and each such run is a group of its own. */
static bool group_runs(shard_run *runs, int count, td_error *error) {
    void *finished = NULL; /* a tsearch tree of the current group's finished runs */
    bool ok = true, has_undated_rerun = false;
    for (int i = 0, first = 0, number = 0; ok && i < count; i++) {
        shard_run *run = &runs[i];
        if (i > 0 && by_age(run - 1, run) == 0) {
            run->group = -1;
            continue;
        }
        if (strcmp(runs[first].campaign, run->campaign) != 0) {
            first = i;
            has_undated_rerun = false;
        }
        bool is_rerun = i > first && tfind(run, &finished, by_shard_number);
        if (is_rerun && run->written == 0 && !has_undated_rerun) {
            has_undated_rerun = true;
            for (int j = first; j < i; j++) {
                runs[j].group = runs[j].group < 0 ? -1 : ++number;
            }
        }
        if (i == first || is_rerun || run[-1].build != run->build ||
            (run[-1].written == 0 && (has_undated_rerun || run->written != 0))) {
            tdestroy(finished, free_nothing);
            finished = NULL;
            number++;
        }
        run->group = number;
        ok = !run->finished || tsearch(run, &finished, by_shard_number);
    }
    tdestroy(finished, free_nothing);
    return ok || td_fail_system(error, "cannot hold the summaries");
}

/* Chooses one run for each shard, as td_shards_read describes. Moves the chosen runs to the front,
 * and returns how many there are. */
static int choose_runs(shard_run *runs, int count) {
    qsort(runs, (size_t)count, sizeof *runs, by_shard_then_newest);
    int chosen = 0;
    for (int i = 0; i < count;) {
        shard_run best = runs[i];
        for (bool same_build = true; i < count && by_shard(&best, &runs[i]) == 0; i++) {
            same_build = same_build && runs[i].finished && runs[i].build == best.build;
            best = same_build && runs[i].cases > best.cases ? runs[i] : best;
        }
        runs[chosen++] = best;
    }
    return chosen;
}

static bool holds_maxima(const cJSON *item) {
    return cJSON_IsObject(item) && item->string &&
           (strcmp(item->string, "error_over_bound") == 0 || strcmp(item->string, "reach") == 0);
}

/* Adds `item` recursively to `sum`, its counterpart in `sums`, or inserts a copy if `sum` is NULL.
 * With `largest`, takes the maximum instead. A flag is true if either is. */
static void add_json(cJSON *sums, cJSON *sum, const cJSON *item, bool largest) {
    if (!sum) {
        cJSON *copy = cJSON_Duplicate(item, true);
        cJSON_AddItemToArray(sums, copy); /* a copy keeps its key */
    } else if (cJSON_IsNumber(sum) && cJSON_IsNumber(item)) {
        cJSON_SetNumberHelper(sum, largest ? fmax(sum->valuedouble, item->valuedouble)
                                           : sum->valuedouble + item->valuedouble);
    } else if (cJSON_IsFalse(sum) && cJSON_IsTrue(item)) {
        sum->type = cJSON_True;
    } else if (sum->type == item->type) {
        int place = 0;
        for (const cJSON *part = item->child; part; part = part->next, place++) {
            const char *key = part->string;
            add_json(sum,
                     key ? cJSON_GetObjectItemCaseSensitive(sum, key)
                         : cJSON_GetArrayItem(sum, place),
                     part, largest || holds_maxima(part));
        }
    }
}

static int by_message(const void *a, const void *b) {
    return strcmp(td_json_text(a, "message"), td_json_text(b, "message"));
}

/* Adds a list of messages with counts to the array `sums`. `tree` indexes that array by message. */
static bool add_messages(cJSON *sums, void **tree, const cJSON *list, td_error *error) {
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next) {
        cJSON **sum = tfind(item, tree, by_message);
        if (!sum) {
            cJSON *entry = td_json_append(sums);
            td_json_add_text(entry, "message", td_json_text(item, "message"));
            sum = cJSON_AddNumberToObject(entry, "count", 0) ? tsearch(entry, tree, by_message)
                                                             : NULL;
        }
        if (!sum) {
            return td_fail_system(error, "cannot hold the summaries");
        }
        cJSON *count = cJSON_GetObjectItem(*sum, "count");
        cJSON_SetNumberHelper(count, count->valuedouble + td_json_number(item, "count"));
    }
    return true;
}

/* Operators of one name are summed only if they have one signature. */
static void add_coverage(cJSON *totals, const cJSON *coverage) {
    if (!cJSON_IsObject(coverage)) {
        return;
    }
    cJSON *sums = cJSON_GetObjectItem(totals, "coverage");
    sums = sums ? sums : cJSON_AddObjectToObject(totals, "coverage");
    for (const cJSON *op = coverage->child; op; op = op->next) {
        add_json(sums, td_json_coverage_entry(sums, op->string, td_json_text(op, "signature")), op,
                 false);
    }
}

/* The target and the seed stay in the totals only if all runs agree on them. */
static void add_totals(cJSON *totals, const cJSON *report, bool first) {
    static const char *const counts[] = {
        "cases",   "declined",        "failed",   "avoided",        "zeros_pass",
        "seconds", "output_elements", "unjudged", "unjudged_cases", "passed_over"};
    static const char *const shared[] = {"target", "seed"};
    for (int i = 0; i < TD_COUNT(counts); i++) {
        const cJSON *item = td_json_member(report, counts[i]);
        if (item) {
            add_json(totals, cJSON_GetObjectItem(totals, counts[i]), item, false);
        }
    }
    td_json_add_unjudged_share(totals);
    add_coverage(totals, td_json_member(report, "coverage"));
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

/* Returns the length of OP-KIND-HASH in a file name of the form OP-KIND-HASH[-COPY].json. */
static size_t stem_length(const char *name) {
    enum { HASH_DIGITS = 8 };
    size_t length = strcspn(name, ".");
    const char *dash = memrchr(name, '-', length);
    return dash && name + length - dash <= HASH_DIGITS ? (size_t)(dash - name) : length;
}

static int by_name(const void *first, const void *second) {
    const char *a = ((const finding_entry *)first)->name,
               *b = ((const finding_entry *)second)->name;
    int order = COMPARE(stem_length(a), stem_length(b));
    return order ? order : strncmp(a, b, stem_length(a));
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void delete_entries(void *first) {
    for (finding_entry *at = first, *next = NULL; at; at = next) {
        next = (finding_entry *)at->origin.next;
        cJSON_Delete(at->entry);
        free(at);
    }
}

/* Puts the entry into the tree of findings, ahead of others with its name, and takes ownership of
 * it. */
static bool index_finding(td_shards *shards, cJSON *entry, td_origin origin, td_error *error) {
    finding_entry *added = malloc(sizeof *added);
    if (!added) {
        cJSON_Delete(entry);
        return td_fail_system(error, "cannot hold the findings");
    }
    origin.index =
        (int64_t)fmin(fmax(td_json_number(entry, "index"), 0), (double)TD_JSON_MAX_INTEGER);
    origin.needs_data = cJSON_IsTrue(td_json_member(entry, "needs_data"));
    origin.seen_once = cJSON_IsTrue(td_json_member(entry, "seen_once"));
    *added = (finding_entry){origin, entry, file_name(td_json_text(entry, "case"))};
    finding_entry **first = tsearch(added, &shards->findings, by_name);
    if (!first) {
        delete_entries(added);
        return td_fail_system(error, "cannot hold the findings");
    }
    added->origin.next = *first == added ? NULL : &(*first)->origin;
    *first = added;
    return true;
}

/* Covers every run, since those that choose_runs drops may have left case files too. */
static bool index_findings(td_shards *shards, int count, td_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        shard_run run = shards->runs[i];
        if (run.group < 0) {
            continue;
        }
        cJSON *report = read_summary(&run, error);
        cJSON *findings = cJSON_GetObjectItem(report, "findings");
        ok = report != NULL;
        for (cJSON *entry; ok && (entry = cJSON_DetachItemFromArray(findings, 0));) {
            ok = index_finding(shards, entry, (td_origin){.group = run.group, .run = i}, error);
        }
        cJSON_Delete(report);
    }
    return ok;
}

static void add_incomplete(td_shards *shards, const shard_run *run, const char *reason) {
    cJSON *entry = td_json_append(cJSON_GetObjectItem(shards->totals, "incomplete"));
    td_json_add_text(entry, "summary", run->path);
    td_json_add_text(entry, "reason", reason);
    shards->incomplete = true;
}

static bool is_last_of_campaign(const td_shards *shards, int i) {
    const shard_run *runs = shards->runs;
    return i + 1 == shards->count || strcmp(runs[i + 1].campaign, runs[i].campaign) != 0;
}

static bool sum_chosen_runs(td_shards *shards, td_error *error) {
    static const char *const lists[] = {"warnings", "declined_reasons"};
    void *trees[TD_COUNT(lists)] = {0};
    cJSON *sums[TD_COUNT(lists)];
    for (int k = 0; k < TD_COUNT(lists); k++) {
        sums[k] = cJSON_AddArrayToObject(shards->totals, lists[k]);
    }
    cJSON_AddArrayToObject(shards->totals, "incomplete");
    bool ok = true, finished = false, tested = false;
    double judged = 0, declined = 0;
    int added = 0;
    for (int i = 0; ok && i < shards->count; i++) {
        shard_run run = shards->runs[i];
        cJSON *report = read_summary(&run, error);
        ok = report != NULL;
        if (!cJSON_IsTrue(td_json_member(report, "unfinished"))) {
            add_totals(shards->totals, report, added++ == 0);
        }
        for (int k = 0; ok && k < TD_COUNT(lists); k++) {
            ok = add_messages(sums[k], &trees[k], td_json_member(report, lists[k]), error);
        }
        if (incomplete_reason(report)) {
            add_incomplete(shards, &run, incomplete_reason(report));
        }
        shards->runs[i].finished = run.finished; /* it may have ended since it was first read */
        finished |= run.finished;
        judged += (double)run.cases;
        declined += td_json_number(report, "declined");
        /* One shard may leave an operator untested by chance. The campaign is incomplete only if
         * every shard left something untested. */
        const char *untested = td_json_text(report, "untested");
        tested |= !*untested || td_json_number(report, "failed") > 0;
        if (is_last_of_campaign(shards, i)) {
            if (finished && (judged == 0 || 10 * judged < judged + declined)) {
                add_incomplete(shards, &run, "its campaign judged under a tenth of its cases");
            } else if (run.finished && !tested) {
                add_incomplete(shards, &run, untested);
            }
            finished = tested = false;
            judged = declined = 0;
        }
        cJSON_Delete(report);
    }
    for (int k = 0; k < TD_COUNT(lists); k++) {
        tdestroy(trees[k], free_nothing);
    }
    cJSON_AddNumberToObject(shards->totals, "runs", added);
    return ok;
}

/* Lists, as "I/N", the shards that have no summary or did not finish. */
static void add_missing(td_shards *shards) {
    cJSON *missing = cJSON_AddArrayToObject(shards->totals, "missing");
    const shard_run *runs = shards->runs;
    int listed = 0;
    for (int i = 0; i < shards->count; i++) {
        bool first = i == 0 || strcmp(runs[i - 1].campaign, runs[i].campaign) != 0;
        int64_t end = is_last_of_campaign(shards, i) ? runs[i].shards : runs[i + 1].shard;
        for (int64_t shard = first ? 0 : runs[i].shard; shard < end && listed < MAX_MISSING_LISTED;
             shard++) {
            char name[64];
            snprintf(name, sizeof name, "%" PRId64 "/%" PRId64, shard, runs[i].shards);
            if (shard != runs[i].shard || !runs[i].finished) {
                cJSON_AddItemToArray(missing, cJSON_CreateString(name));
                listed++;
            }
        }
    }
    shards->incomplete |= listed > 0;
}

bool td_shards_read(td_shards *shards, char *const *paths, int count, td_error *error) {
    if (count == 0) {
        return true;
    }
    shard_run *runs = shards->runs = calloc((size_t)count, sizeof *runs);
    shards->totals = cJSON_CreateObject();
    if (!runs || !shards->totals) {
        return td_fail_system(error, "cannot hold the summaries");
    }
    for (int i = 0; i < count; i++) {
        runs[i].path = paths[i];
        cJSON *report = read_summary(&runs[i], error);
        if (!report) {
            return false;
        }
        cJSON_Delete(report);
    }
    qsort(runs, (size_t)count, sizeof *runs, oldest_first);
    if (!group_runs(runs, count, error) || !index_findings(shards, count, error)) {
        return false;
    }
    shards->count = choose_runs(runs, count);
    bool ok = sum_chosen_runs(shards, error);
    add_missing(shards);
    td_json_add_text(shards->totals, "untested",
                     shards->incomplete ? "a campaign is incomplete" : "");
    return ok;
}

void td_shards_free(td_shards *shards) {
    tdestroy(shards->findings, delete_entries);
    cJSON_Delete(shards->totals);
    free(shards->runs);
}

static bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool td_shards_copy_summaries(const td_shards *shards, const char *folder, td_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < shards->count; i++) {
        shard_run run = shards->runs[i];
        cJSON *report = read_summary(&run, error);
        char path[PATH_MAX];
        /* A shard that still runs in this folder may replace its summary at any moment. */
        ok = report && td_report_path(folder, report, TD_SUMMARY_SUFFIX, path, error) &&
             (is_same_file(path, run.path) || td_summary_copy(folder, report, error));
        cJSON_Delete(report);
    }
    return ok;
}

/* A merge renames files, so the finding is first looked up by the name that a campaign would give
 * to its case, and only then by its present name. */
const td_origin *td_shards_origins(const void *shards, const td_case *finding, const char *path) {
    void *const *tree = &((const td_shards *)shards)->findings;
    char name[NAME_MAX];
    td_finding_name(finding, name);
    finding_entry **first = tfind(&(finding_entry){.name = name}, tree, by_name);
    first = first ? first : tfind(&(finding_entry){.name = file_name(path)}, tree, by_name);
    return first ? &(*first)->origin : NULL;
}

/* Two campaigns may have saved the same case with different messages, so the message must match
 * too. */
const cJSON *td_shards_find_entry(const td_shards *shards, const td_case *finding,
                                  const char *path) {
    cJSON *saved = td_json_of_saved(finding, "");
    const finding_entry *at = (const finding_entry *)td_shards_origins(shards, finding, path);
    while (at && by_message(at->entry, saved) != 0) {
        at = (const finding_entry *)at->origin.next;
    }
    cJSON_Delete(saved);
    return at ? at->entry : NULL;
}
