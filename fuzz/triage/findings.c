#include "fuzz/triage/findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "core/file.h"
#include "core/json.h"
#include "fuzz/generate/case_metrics.h"

void td_findings_init(td_findings *findings, const char *folder, int limit) {
    *findings = (td_findings){.lock = PTHREAD_MUTEX_INITIALIZER, .folder = folder, .limit = limit};
}

void td_findings_free(td_findings *findings) {
    for (int i = 0; i < findings->count; i++) {
        td_case_free(&findings->at[i]->failure.c);
        free(findings->at[i]);
    }
    pthread_mutex_destroy(&findings->lock);
}

/* The next finding of `op` (any, if NULL) from index *i on, or NULL. */
static td_finding *next_finding_of(const td_findings *findings, const td_op *op, int *i) {
    while (*i < findings->count) {
        td_finding *finding = findings->at[(*i)++];
        if (!op || finding->failure.c.shape.op == op) {
            return finding;
        }
    }
    return NULL;
}

/* The finding with one of `symptoms` whose region (region.h) best matches the case, or NULL. */
static td_finding *closest(const td_findings *findings, const td_case *c, unsigned symptoms,
                           td_traits *traits, td_proximity *proximity) {
    td_finding *best = NULL, *finding = NULL;
    bool has_traits = false; /* computed on demand, since most cases match no finding */
    *proximity = TD_OUTSIDE;
    for (int i = 0; (finding = next_finding_of(findings, c->shape.op, &i));) {
        if (!(finding->symptoms & symptoms)) {
            continue;
        }
        if (!has_traits) {
            td_traits_of(c, traits);
            has_traits = true;
        }
        td_proximity here = td_region_locate(&finding->region, traits);
        if (here > *proximity) {
            *proximity = here;
            best = finding;
        }
    }
    return best;
}

td_proximity td_findings_proximity(td_findings *findings, const td_case *c, unsigned symptoms) {
    td_traits traits;
    td_proximity proximity;
    pthread_mutex_lock(&findings->lock);
    closest(findings, c, symptoms, &traits, &proximity);
    pthread_mutex_unlock(&findings->lock);
    return proximity;
}

bool td_findings_have_symptom(td_findings *findings, const td_op *op, td_kind symptom) {
    unsigned symptoms = 0;
    const td_finding *finding = NULL;
    pthread_mutex_lock(&findings->lock);
    for (int i = 0; (finding = next_finding_of(findings, op, &i));) {
        symptoms |= finding->symptoms;
    }
    pthread_mutex_unlock(&findings->lock);
    return symptoms >> symptom & 1;
}

void td_findings_note_pass(td_findings *findings, const td_case *c) {
    td_traits traits;
    int i = 0;
    pthread_mutex_lock(&findings->lock);
    td_finding *finding = next_finding_of(findings, c->shape.op, &i);
    if (finding) {
        td_traits_of(c, &traits);
    }
    for (; finding; finding = next_finding_of(findings, c->shape.op, &i)) {
        td_region_add_pass(&finding->region, &traits);
    }
    pthread_mutex_unlock(&findings->lock);
}

static void count_failure(td_finding *finding, const td_raw_failure *raw) {
    td_traits traits;
    td_traits_of(raw->c, &traits);
    td_region_add_failure(&finding->region, &traits);
    finding->symptoms |= 1U << raw->symptom;
}

/* A large fault is met too seldom for its region to be learnt. */
static td_finding *large_finding_within(const td_findings *findings, const td_raw_failure *raw) {
    td_cause cause = td_cause_of(&(td_failure){.c = *raw->c});
    td_finding *finding = NULL;
    for (int i = 0; (finding = next_finding_of(findings, raw->c->shape.op, &i));) {
        if (finding->symptoms >> raw->symptom & 1 &&
            !td_distinct_sites(&finding->cause.site, &raw->site) &&
            td_cause_is_large_and_within(&finding->cause, &cause)) {
            break;
        }
    }
    return finding;
}

static td_finding *find_duplicate(const td_findings *findings, const td_raw_failure *raw,
                                  bool check) {
    td_finding *finding = NULL;
    for (int i = 0; (finding = next_finding_of(findings, raw->c->shape.op, &i));) {
        if (td_same_site(&finding->cause.site, &raw->site)) {
            return finding;
        }
    }
    td_traits traits;
    td_proximity proximity;
    finding = closest(findings, raw->c, 1U << raw->symptom, &traits, &proximity);
    bool is_sure =
        finding && proximity == TD_INSIDE && !td_distinct_sites(&finding->cause.site, &raw->site);
    if (is_sure || check) {
        return is_sure ? finding : NULL;
    }
    return finding ? finding : large_finding_within(findings, raw);
}

bool td_findings_take_duplicate(td_findings *findings, const td_raw_failure *raw, bool check) {
    pthread_mutex_lock(&findings->lock);
    td_finding *finding = find_duplicate(findings, raw, check);
    if (finding) {
        count_failure(finding, raw);
    }
    pthread_mutex_unlock(&findings->lock);
    return finding != NULL;
}

static td_finding *find_by_cause(const td_findings *findings, const td_failure *failure) {
    td_cause cause = td_cause_of(failure);
    td_finding *finding = NULL;
    for (int i = 0; (finding = next_finding_of(findings, cause.op, &i));) {
        if (td_same_cause(&finding->cause, &cause)) {
            return finding;
        }
    }
    return NULL;
}

bool td_findings_have_cause(td_findings *findings, const td_failure *failure) {
    pthread_mutex_lock(&findings->lock);
    bool has = find_by_cause(findings, failure) != NULL;
    pthread_mutex_unlock(&findings->lock);
    return has;
}

td_traits td_findings_predictors_lacking(td_findings *findings, const td_case *c) {
    td_traits traits, lacking = {0};
    const td_finding *finding = NULL;
    td_traits_of(c, &traits);
    pthread_mutex_lock(&findings->lock);
    for (int i = 0; (finding = next_finding_of(findings, c->shape.op, &i));) {
        td_region_note_if_lacking(&finding->region, &traits, &lacking);
    }
    pthread_mutex_unlock(&findings->lock);
    return lacking;
}

void td_finding_name(const td_case *c, char name[NAME_MAX]) {
    snprintf(name, NAME_MAX, "%s-%s-%08" PRIx32 ".json", c->shape.op->name,
             td_kinds.names[c->found.kind], (uint32_t)td_case_hash(c));
}

static bool same_message(const td_case *a, const td_case *b) {
    const char *of_a = a->found.message ? a->found.message : "";
    const char *of_b = b->found.message ? b->found.message : "";
    size_t length = td_length_without_site(of_a);
    return length == td_length_without_site(of_b) && memcmp(of_a, of_b, length) == 0;
}

/* Whether the file holds this case and this failure, whatever else a user has edited in it. The
 * case is printed and parsed first, so that both sides have been through the same conversion. */
static bool file_has_case(const char *path, const td_case *c) {
    const td_limits unlimited = {.elements = TD_JSON_MAX_INTEGER, .work = TD_JSON_MAX_INTEGER};
    td_error ignored;
    td_case ours = {0}, stored = {0};
    char *text = td_case_print(c, &ignored);
    bool same = text && td_case_parse(&ours, text, strlen(text), unlimited, &ignored) &&
                td_case_read(&stored, path, unlimited, &ignored) &&
                td_case_hash(&stored) == td_case_hash(&ours) &&
                stored.found.kind == ours.found.kind && same_message(&stored, &ours);
    td_case_free(&stored);
    td_case_free(&ours);
    free(text);
    return same;
}

/* Never overwrites a file. If NAME.json holds something else, tries NAME-2.json, and so on. */
static bool save(const td_findings *findings, td_finding *finding, td_error *error) {
    const td_case *c = &finding->failure.c;
    char name[NAME_MAX];
    td_finding_name(c, name);
    snprintf(finding->path, sizeof finding->path, "%s/%s", findings->folder, name);
    for (int copy = 2; td_file_would_replace(finding->path); copy++) {
        if (file_has_case(finding->path, c)) {
            return true;
        }
        if (snprintf(finding->path, sizeof finding->path, "%s/%.*s-%d.json", findings->folder,
                     (int)strcspn(name, "."), name, copy) >= (int)sizeof finding->path) {
            return td_fail(error, "the folder's path is too long");
        }
    }
    return td_folder_make(findings->folder, error) && td_case_write(c, finding->path, error);
}

static td_finding *add(td_findings *findings, const td_failure *failure, const td_raw_failure *raw,
                       td_error *error) {
    td_finding *finding = calloc(1, sizeof *finding);
    if (!finding) {
        td_fail_system(error, "cannot hold a finding");
        return NULL;
    }
    finding->failure = *failure;
    if (!td_case_copy(&finding->failure.c, &failure->c, error)) {
        free(finding);
        return NULL;
    }
    finding->cause = td_cause_of(failure);
    td_region_init(&finding->region, &failure->c);
    finding->index = raw->index;
    finding->seconds = raw->seconds;
    finding->saved = save(findings, finding, error);
    if (!finding->saved) {
        char words[512];
        td_case_text(&failure->c, words, sizeof words);
        td_fail_within(error, "cannot save a %s finding (%s)", td_kinds.names[failure->kind],
                       words);
    }
    findings->at[findings->count] = finding;
    findings->count++;
    return finding;
}

bool td_findings_record(td_findings *findings, const td_failure *failure, const td_raw_failure *raw,
                        td_finding **added, td_error *error) {
    bool ok = true;
    pthread_mutex_lock(&findings->lock);
    td_finding *finding = find_by_cause(findings, failure);
    if (!finding && failure->cut_short == TD_CUT_MINIMISING) {
        finding = find_duplicate(findings, raw, false);
        finding = finding && td_distinct_sites(&finding->cause.site, &raw->site) ? NULL : finding;
    }
    *added = NULL;
    if (!finding && findings->count < findings->limit) {
        *added = finding = add(findings, failure, raw, error);
        ok = finding && finding->saved;
    }
    if (finding) {
        count_failure(finding, raw);
    }
    pthread_mutex_unlock(&findings->lock);
    return ok;
}
