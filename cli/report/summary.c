#include "cli/report/summary.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/report/json.h"
#include "core/file.h"
#include "core/integer.h"
#include "core/json.h"

enum { CAMPAIGN_DIGITS = 8, MOST_MISSING_NAMED = 100 };

typedef struct td_shard_run {
    char campaign[CAMPAIGN_DIGITS + 1];
    int64_t shard, shards, cases;
    const char *path;
    double written;  /* in ms; 0 in a summary of release 0.1.0 */
    double duration; /* in microseconds. Both are rounded, since a copy may print fewer digits */
    uint64_t build;
    bool finished;
    int round; /* shared by the shards that ran together; -1 for a copy of another summary */
} shard_run;

/* A finding's entry in one summary. */
typedef struct listing {
    td_origin origin; /* first, so that its `next` points to a listing */
    cJSON *entry;
    const char *name; /* of the file */
} listing;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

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

static bool write_as_it_is(const char *folder, const cJSON *report, td_error *error) {
    char path[PATH_MAX];
    return td_report_path(folder, report, TD_SUMMARY_SUFFIX, path, error) &&
           td_file_print(path, print_summary, (cJSON *)report, error);
}

static uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t count) {
    for (size_t at = 0; at < count; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, count - at < sizeof word ? count - at : sizeof word);
        hash = td_hash(hash, word);
    }
    return hash;
}

/* Of the file in FILE[:VARIANT]; 0 for a target that is no file. */
static uint64_t hash_target(const char *spec) {
    char path[PATH_MAX], block[1 << 14];
    snprintf(path, sizeof path, "%s", spec);
    struct stat status;
    while (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        char *colon = strrchr(path, ':');
        if (!colon) {
            return 0;
        }
        *colon = 0;
    }
    uint64_t hash = 0;
    FILE *file = fopen(path, "rbe");
    if (file) {
        while (!feof(file) && !ferror(file)) {
            hash = hash_bytes(hash, block, fread(block, 1, sizeof block, file));
        }
        fclose(file);
    }
    return hash;
}

bool td_summary_write(const char *folder, const cJSON *report, td_error *error) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char build[32];
    snprintf(build, sizeof build, "%016" PRIx64, hash_target(td_json_text(report, "target")));
    cJSON *summary = cJSON_Duplicate(report, true);
    cJSON_AddNumberToObject(summary, "written", (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
    bool ok = cJSON_AddStringToObject(summary, "build", build)
                  ? write_as_it_is(folder, summary, error)
                  : td_fail_system(error, "cannot hold the summary");
    cJSON_Delete(summary);
    return ok;
}

static cJSON *unfinished_report(uint32_t campaign, long shard, long shards) {
    char name[CAMPAIGN_DIGITS + 1];
    snprintf(name, sizeof name, "%08" PRIx32, campaign);
    cJSON *report = cJSON_CreateObject();
    td_json_add_text(report, "campaign", name);
    cJSON_AddNumberToObject(report, "shard", (double)shard);
    cJSON_AddNumberToObject(report, "shards", (double)shards);
    cJSON_AddNumberToObject(report, "cases", 0);
    cJSON_AddTrueToObject(report, "unfinished");
    return report;
}

/* A full disk still lets an earlier summary be emptied, and the search can print its findings. */
bool td_summary_begin(const char *folder, uint32_t campaign, int shard, int shards,
                      td_error *error) {
    char path[PATH_MAX];
    cJSON *report = unfinished_report(campaign, shard, shards);
    bool ok = td_report_path(folder, report, TD_SUMMARY_SUFFIX, path, error) &&
              (td_summary_write(folder, report, error) ||
               (error->ours && (truncate(path, 0) == 0 || errno == ENOENT)));
    cJSON_Delete(report);
    return ok;
}

/* What a summary that td_summary_begin emptied would have said, from its name and its time. */
static cJSON *report_of_emptied(const char *path) {
    const char *name = strrchr(path, '-');
    char *end = NULL;
    long shard = 0, shards = 1;
    if (name && strstr(name, "of")) {
        shard = strtol(name + 1, &end, 10);
        shards = strtol(end + strspn(end, "of"), NULL, 10);
        name = memrchr(path, '-', (size_t)(name - path));
    }
    struct stat status = {0};
    stat(path, &status);
    cJSON *report =
        unfinished_report(name ? (uint32_t)strtoul(name + 1, NULL, 16) : 0, shard, shards);
    cJSON_AddNumberToObject(report, "written",
                            (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec);
    return report;
}

/* Why a run does not stand for its whole shard, or NULL. */
static const char *shortfall_of(const cJSON *report) {
    if (td_json_member(report, "error")) {
        return td_json_text(report, "error");
    }
    if (cJSON_IsTrue(td_json_member(report, "unfinished"))) {
        return "it started, but did not finish";
    }
    return cJSON_IsTrue(td_json_member(report, "interrupted")) ? "it was interrupted" : NULL;
}

static bool identify(const cJSON *report, shard_run *run, td_error *error) {
    const char *campaign = td_json_text(report, "campaign");
    snprintf(run->campaign, sizeof run->campaign, "%s", campaign);
    run->written = round(1e3 * td_json_number(report, "written"));
    run->duration = round(1e6 * td_json_number(report, "seconds"));
    run->build = strtoull(td_json_text(report, "build"), NULL, 16);
    run->finished = !shortfall_of(report);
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
    cJSON *report = length ? td_json_parse(text, length, error) : report_of_emptied(run->path);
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

/* Where the time is not known, a longer run is taken for a later one. */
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

static void leave_alone(void *item) {
    (void)item;
}

/* A campaign's name outlasts a rebuild of its target. So its runs, oldest first, are cut into
 * rounds where the target's file changes, and where a shard that had finished runs again: a library
 * behind that file may have changed. Such runs of unknown age stand alone. */
static bool number_rounds(shard_run *runs, int count, td_error *error) {
    void *finished = NULL; /* a search tree of the round's runs */
    bool ok = true, repeated = false;
    for (int i = 0, first = 0, number = 0; ok && i < count; i++) {
        shard_run *run = &runs[i];
        if (i > 0 && by_age(run - 1, run) == 0) {
            run->round = -1;
            continue;
        }
        if (strcmp(runs[first].campaign, run->campaign) != 0) {
            first = i;
            repeated = false;
        }
        bool again = i > first && tfind(run, &finished, by_shard_number);
        if (again && run->written == 0 && !repeated) {
            repeated = true;
            for (int j = first; j < i; j++) {
                runs[j].round = runs[j].round < 0 ? -1 : ++number;
            }
        }
        if (i == first || again || run[-1].build != run->build ||
            (run[-1].written == 0 && (repeated || run->written != 0))) {
            tdestroy(finished, leave_alone);
            finished = NULL;
            number++;
        }
        run->round = number;
        ok = !run->finished || tsearch(run, &finished, by_shard_number);
    }
    tdestroy(finished, leave_alone);
    return ok || td_fail_system(error, "cannot hold the summaries");
}

/* Moves the run that counts for each shard to the front, and returns how many there are. */
static int choose_runs(shard_run *runs, int count) {
    qsort(runs, (size_t)count, sizeof *runs, by_shard_then_newest);
    int chosen = 0;
    for (int i = 0; i < count;) {
        shard_run best = runs[i];
        for (bool alike = true; i < count && by_shard(&best, &runs[i]) == 0; i++) {
            alike = alike && runs[i].finished && runs[i].build == best.build;
            best = alike && runs[i].cases > best.cases ? runs[i] : best;
        }
        runs[chosen++] = best;
    }
    return chosen;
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

static int by_message(const void *a, const void *b) {
    return strcmp(td_json_text(a, "message"), td_json_text(b, "message"));
}

/* Adds a list of messages with counts to `sums`, whose entries `tree` finds. */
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

/* Of OP-KIND-HASH in OP-KIND-HASH[-COPY].json. */
static size_t stem_length(const char *name) {
    enum { HASH_DIGITS = 8 };
    size_t length = strcspn(name, ".");
    const char *dash = memrchr(name, '-', length);
    return dash && name + length - dash <= HASH_DIGITS ? (size_t)(dash - name) : length;
}

static int by_name(const void *first, const void *second) {
    const char *a = ((const listing *)first)->name, *b = ((const listing *)second)->name;
    int order = COMPARE(stem_length(a), stem_length(b));
    return order ? order : strncmp(a, b, stem_length(a));
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void delete_listings(void *first) {
    for (listing *at = first, *next = NULL; at; at = next) {
        next = (listing *)at->origin.next;
        cJSON_Delete(at->entry);
        free(at);
    }
}

/* Takes the entry. */
static bool list_finding(td_summaries *summaries, cJSON *entry, td_origin origin, td_error *error) {
    listing *added = malloc(sizeof *added);
    if (!added) {
        cJSON_Delete(entry);
        return td_fail_system(error, "cannot hold the findings");
    }
    origin.index =
        (int64_t)fmin(fmax(td_json_number(entry, "index"), 0), (double)TD_JSON_MAX_INTEGER);
    origin.needs_data = cJSON_IsTrue(td_json_member(entry, "needs_data"));
    origin.seen_once = cJSON_IsTrue(td_json_member(entry, "seen_once"));
    *added = (listing){origin, entry, file_name(td_json_text(entry, "case"))};
    listing **first = tsearch(added, &summaries->findings, by_name);
    if (!first) {
        delete_listings(added);
        return td_fail_system(error, "cannot hold the findings");
    }
    added->origin.next = *first == added ? NULL : &(*first)->origin;
    *first = added;
    return true;
}

/* From every run, since a run that does not count may have left files too. */
static bool list_findings(td_summaries *summaries, int count, td_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        shard_run run = summaries->runs[i];
        if (run.round < 0) {
            continue;
        }
        cJSON *report = read_summary(&run, error);
        cJSON *findings = cJSON_GetObjectItem(report, "findings");
        ok = report != NULL;
        for (cJSON *entry; ok && (entry = cJSON_DetachItemFromArray(findings, 0));) {
            ok =
                list_finding(summaries, entry, (td_origin){.campaign = run.round, .run = i}, error);
        }
        cJSON_Delete(report);
    }
    return ok;
}

static void add_shortfall(td_summaries *summaries, const shard_run *run, const char *reason) {
    cJSON *entry = td_json_append(cJSON_GetObjectItem(summaries->totals, "incomplete"));
    td_json_add_text(entry, "summary", run->path);
    td_json_add_text(entry, "reason", reason);
    summaries->incomplete = true;
}

static bool is_last_of_campaign(const td_summaries *summaries, int i) {
    const shard_run *runs = summaries->runs;
    return i + 1 == summaries->count || strcmp(runs[i + 1].campaign, runs[i].campaign) != 0;
}

static bool add_runs(td_summaries *summaries, td_error *error) {
    static const char *const lists[] = {"warnings", "declined_reasons"};
    void *trees[TD_COUNT(lists)] = {0};
    cJSON *sums[TD_COUNT(lists)];
    for (int k = 0; k < TD_COUNT(lists); k++) {
        sums[k] = cJSON_AddArrayToObject(summaries->totals, lists[k]);
    }
    cJSON_AddArrayToObject(summaries->totals, "incomplete");
    bool ok = true, finished = false, tested = false;
    double judged = 0, declined = 0;
    int added = 0;
    for (int i = 0; ok && i < summaries->count; i++) {
        shard_run run = summaries->runs[i];
        cJSON *report = read_summary(&run, error);
        ok = report != NULL;
        if (!cJSON_IsTrue(td_json_member(report, "unfinished"))) {
            add_totals(summaries->totals, report, added++ == 0);
        }
        for (int k = 0; ok && k < TD_COUNT(lists); k++) {
            ok = add_messages(sums[k], &trees[k], td_json_member(report, lists[k]), error);
        }
        if (shortfall_of(report)) {
            add_shortfall(summaries, &run, shortfall_of(report));
        }
        summaries->runs[i].finished = run.finished; /* it may have ended meanwhile */
        finished |= run.finished;
        judged += (double)run.cases;
        declined += td_json_number(report, "declined");
        /* One shard may miss an operator by chance; if all do, the campaign did. */
        const char *untested = td_json_text(report, "untested");
        tested |= !*untested || td_json_number(report, "failed") > 0;
        if (is_last_of_campaign(summaries, i)) {
            if (finished && (judged == 0 || 10 * judged < judged + declined)) {
                add_shortfall(summaries, &run, "its campaign judged under a tenth of its cases");
            } else if (run.finished && !tested) {
                add_shortfall(summaries, &run, untested);
            }
            finished = tested = false;
            judged = declined = 0;
        }
        cJSON_Delete(report);
    }
    for (int k = 0; k < TD_COUNT(lists); k++) {
        tdestroy(trees[k], leave_alone);
    }
    cJSON_AddNumberToObject(summaries->totals, "runs", added);
    return ok;
}

static void add_missing(td_summaries *summaries) {
    cJSON *missing = cJSON_AddArrayToObject(summaries->totals, "missing");
    const shard_run *runs = summaries->runs;
    int named = 0;
    for (int i = 0; i < summaries->count; i++) {
        bool first = i == 0 || strcmp(runs[i - 1].campaign, runs[i].campaign) != 0;
        int64_t end = is_last_of_campaign(summaries, i) ? runs[i].shards : runs[i + 1].shard;
        for (int64_t shard = first ? 0 : runs[i].shard; shard < end && named < MOST_MISSING_NAMED;
             shard++) {
            char name[64];
            snprintf(name, sizeof name, "%" PRId64 "/%" PRId64, shard, runs[i].shards);
            if (shard != runs[i].shard || !runs[i].finished) {
                cJSON_AddItemToArray(missing, cJSON_CreateString(name));
                named++;
            }
        }
    }
    summaries->incomplete |= named > 0;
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
    if (!ok) {
        return false;
    }
    qsort(runs, (size_t)count, sizeof *runs, oldest_first);
    if (!number_rounds(runs, count, error) || !list_findings(summaries, count, error)) {
        return false;
    }
    summaries->count = choose_runs(runs, count);
    ok = add_runs(summaries, error);
    add_missing(summaries);
    td_json_add_text(summaries->totals, "untested",
                     summaries->incomplete ? "a campaign is incomplete" : "");
    return ok;
}

void td_summaries_free(td_summaries *summaries) {
    tdestroy(summaries->findings, delete_listings);
    cJSON_Delete(summaries->totals);
    free(summaries->runs);
}

static bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool td_summaries_copy(const td_summaries *summaries, const char *folder, td_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < summaries->count; i++) {
        shard_run run = summaries->runs[i];
        cJSON *report = read_summary(&run, error);
        char path[PATH_MAX];
        /* A shard that still runs in this folder may replace its summary at any moment. */
        ok = report && td_report_path(folder, report, TD_SUMMARY_SUFFIX, path, error) &&
             (is_same_file(path, run.path) || write_as_it_is(folder, report, error));
        cJSON_Delete(report);
    }
    return ok;
}

/* By the name that a campaign gives to such a case, since a merge renames the file. */
const td_origin *td_summaries_origins(const void *summaries, const td_case *finding,
                                      const char *path) {
    void *const *tree = &((const td_summaries *)summaries)->findings;
    char name[NAME_MAX];
    td_finding_name(finding, name);
    listing **first = tfind(&(listing){.name = name}, tree, by_name);
    first = first ? first : tfind(&(listing){.name = file_name(path)}, tree, by_name);
    return first ? &(*first)->origin : NULL;
}

/* Two campaigns may have saved one case, each with its own message. */
const cJSON *td_summaries_find(const td_summaries *summaries, const td_case *finding,
                               const char *path) {
    cJSON *saved = td_json_of_saved(finding, "");
    const listing *at = (const listing *)td_summaries_origins(summaries, finding, path);
    while (at && by_message(at->entry, saved) != 0) {
        at = (const listing *)at->origin.next;
    }
    cJSON_Delete(saved);
    return at ? at->entry : NULL;
}
