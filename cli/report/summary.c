#include "cli/report/summary.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/report/json_report.h"
#include "core/file.h"
#include "core/integer.h"
#include "core/json.h"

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

bool td_summary_copy(const char *folder, const cJSON *report, td_error *error) {
    char path[PATH_MAX];
    return td_report_path(folder, report, TD_SUMMARY_SUFFIX, path, error) &&
           td_file_print(path, td_json_write, (cJSON *)report, error);
}

/* Hashes the contents of FILE in a target named FILE[:VARIANT]. Returns 0 for a built-in target. */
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
            hash = td_hash_bytes(hash, block, fread(block, 1, sizeof block, file));
        }
        fclose(file);
    }
    return hash;
}

/* A changed reference, like a changed kernel, makes findings incomparable with earlier ones. */
static uint64_t hash_build(const cJSON *report) {
    uint64_t hash = hash_target(td_json_text(report, "target"));
    const cJSON *file = NULL;
    cJSON_ArrayForEach(file, td_json_member(report, "defined")) {
        hash = td_hash(hash, hash_target(file->valuestring));
    }
    return hash;
}

bool td_summary_write(const char *folder, const cJSON *report, td_error *error) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char build[32];
    snprintf(build, sizeof build, "%016" PRIx64, hash_build(report));
    cJSON *summary = cJSON_Duplicate(report, true);
    cJSON_AddNumberToObject(summary, "written", (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
    bool ok = cJSON_AddStringToObject(summary, "build", build)
                  ? td_summary_copy(folder, summary, error)
                  : td_fail_system(error, "cannot hold the summary");
    cJSON_Delete(summary);
    return ok;
}

static cJSON *unfinished_report(uint32_t campaign, long shard, long shards) {
    char name[TD_CAMPAIGN_DIGITS + 1];
    snprintf(name, sizeof name, "%08" PRIx32, campaign);
    cJSON *report = cJSON_CreateObject();
    td_json_add_text(report, "campaign", name);
    cJSON_AddNumberToObject(report, "shard", (double)shard);
    cJSON_AddNumberToObject(report, "shards", (double)shards);
    cJSON_AddNumberToObject(report, "cases", 0);
    cJSON_AddTrueToObject(report, "unfinished");
    return report;
}

/* If the summary cannot be written, as on a full disk, an earlier one is emptied so that it cannot
 * pass for this run's. The search then goes ahead, since it can still print its findings. */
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

/* An empty summary marks an unfinished run (see td_summary_begin). Its name, report-HASH[-IofN],
 * and its modification time are all that is known. */
static cJSON *report_from_file_name(const char *path) {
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

cJSON *td_summary_read(const char *path, td_error *error) {
    size_t length = 0;
    char *text = td_file_read(path, TD_JSON_MAX_BYTES, &length, error);
    if (!text) {
        return NULL;
    }
    cJSON *report = length ? td_json_parse(text, length, error) : report_from_file_name(path);
    free(text);
    if (!report) {
        td_fail_within(error, "%s", path);
    }
    return report;
}
