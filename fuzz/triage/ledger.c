#include "fuzz/triage/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "core/file.h"
#include "core/json.h"
#include "fuzz/generate/hash.h"
#include "fuzz/generate/slots.h"

void td_ledger_init(td_ledger *ledger, const char *folder) {
    *ledger = (td_ledger){.lock = PTHREAD_MUTEX_INITIALIZER, .folder = folder};
}

void td_ledger_free(td_ledger *ledger) {
    for (int i = 0; i < ledger->count; i++) {
        td_case_free(&ledger->at[i]->failure.c);
        free(ledger->at[i]);
    }
    for (int op = 0; op < td_op_count(); op++) {
        free(ledger->passes[op]);
    }
    pthread_mutex_destroy(&ledger->lock);
}

static td_passes *passes_of(const td_ledger *ledger, const td_case *c) {
    return ledger->passes[td_op_index(c->shape.op)];
}

static td_finding *closest(const td_ledger *ledger, const td_case *c, unsigned symptoms,
                           td_traits *traits, td_whereabouts *where) {
    td_finding *best = NULL;
    bool have_traits = false;
    *where = TD_OUTSIDE;
    for (int i = 0; i < ledger->count; i++) {
        td_finding *finding = ledger->at[i];
        if (finding->failure.c.shape.op != c->shape.op || !(finding->symptoms & symptoms)) {
            continue;
        }
        if (!have_traits) {
            td_traits_of(c, traits);
            have_traits = true;
        }
        td_whereabouts here = td_region_locate(&finding->region, traits);
        if (here > *where) {
            *where = here;
            best = finding;
        }
    }
    return best;
}

td_whereabouts td_ledger_locate(td_ledger *ledger, const td_case *c, unsigned symptoms) {
    td_traits traits;
    td_whereabouts where;
    pthread_mutex_lock(&ledger->lock);
    closest(ledger, c, symptoms, &traits, &where);
    pthread_mutex_unlock(&ledger->lock);
    return where;
}

void td_ledger_note_pass(td_ledger *ledger, const td_case *c) {
    pthread_mutex_lock(&ledger->lock);
    td_passes *passes = passes_of(ledger, c);
    if (passes) {
        td_traits *traits = &passes->at[passes->seen++ % TD_RECENT_PASSES];
        td_traits_of(c, traits);
        for (int i = 0; i < ledger->count; i++) {
            if (ledger->at[i]->failure.c.shape.op == c->shape.op) {
                td_region_add_pass(&ledger->at[i]->region, traits);
            }
        }
    }
    pthread_mutex_unlock(&ledger->lock);
}

void td_ledger_note_repeat(td_ledger *ledger, const td_sighting *sighting) {
    td_traits traits;
    td_whereabouts where;
    pthread_mutex_lock(&ledger->lock);
    td_finding *finding = closest(ledger, sighting->c, 1U << sighting->symptom, &traits, &where);
    if (where == TD_INSIDE) {
        td_region_add_failure(&finding->region, &traits, passes_of(ledger, sighting->c));
    } else if (where == TD_NEAR) {
        /* Or a hallmark that is too narrow would see only what confirms it. */
        td_hallmark_add_failure(&finding->region.hallmark, &traits);
    }
    pthread_mutex_unlock(&ledger->lock);
}

static td_finding *with_cause_of(const td_ledger *ledger, const td_failure *failure) {
    td_cause cause = td_cause_of(failure);
    for (int i = 0; i < ledger->count; i++) {
        if (td_same_cause(&ledger->at[i]->cause, &cause)) {
            return ledger->at[i];
        }
    }
    return NULL;
}

bool td_ledger_knows(td_ledger *ledger, const td_failure *failure) {
    pthread_mutex_lock(&ledger->lock);
    bool known = with_cause_of(ledger, failure) != NULL;
    pthread_mutex_unlock(&ledger->lock);
    return known;
}

/* Whether the case has the finding's hallmark, or else lies in its core or could join it, as it is
 * or with two axes swapped that the fault treats alike. */
static bool within_core(const td_finding *finding, const td_case *c,
                        const td_passes *stretched_by) {
    const td_clause *core = td_region_core(&finding->region);
    const td_hallmark *hallmark = &finding->region.hallmark;
    int axes = c->shape.op->axes;
    for (int pair = 0; (core || hallmark->exists) && (pair == 0 || pair < axes * axes); pair++) {
        if (pair > 0 && !(finding->failure.swaps >> pair & 1)) {
            continue;
        }
        td_case turned;
        td_traits traits;
        td_case_copy_bare(&turned, c);
        td_swap_axes(&turned.shape, pair ? pair / axes : 0, pair ? pair % axes : 0);
        td_traits_of(&turned, &traits);
        if (hallmark->exists ? td_traits_include(&traits, &hallmark->trait)
            : stretched_by   ? td_clause_could_hold(core, &traits, stretched_by)
                             : td_traits_include(&traits, &core->traits)) {
            return true;
        }
    }
    return false;
}

/* A rare finding swallows little, and too few cases pass near it to show which traits are chance.
 */
static bool is_common(const td_finding *finding, const td_passes *passes) {
    enum { ONE_IN = 12 };
    const td_region *region = &finding->region;
    return region->hallmark.exists ||
           (td_region_core(region) && ONE_IN * region->failures >= passes->seen);
}

bool td_ledger_may_have_slid(td_ledger *ledger, const td_failure *failure, const td_case *from) {
    pthread_mutex_lock(&ledger->lock);
    const td_finding *finding = with_cause_of(ledger, failure);
    bool slid = finding && is_common(finding, passes_of(ledger, from)) &&
                !within_core(finding, from, passes_of(ledger, from));
    pthread_mutex_unlock(&ledger->lock);
    return slid;
}

bool td_ledger_would_slide(td_ledger *ledger, const td_failure *slid, const td_case *from,
                           const td_case *c) {
    bool inside = false;
    pthread_mutex_lock(&ledger->lock);
    const td_finding *swallower = with_cause_of(ledger, slid);
    for (int i = 0; i < ledger->count && !inside; i++) {
        const td_finding *finding = ledger->at[i];
        bool common = finding->failure.c.shape.op == c->shape.op && finding->region.hallmark.exists;
        inside = (finding == swallower || (common && !within_core(finding, from, NULL))) &&
                 within_core(finding, c, NULL);
    }
    pthread_mutex_unlock(&ledger->lock);
    return inside;
}

void td_finding_name(const td_case *c, char name[NAME_MAX]) {
    snprintf(name, NAME_MAX, "%s-%s-%08" PRIx32 ".json", c->shape.op->name,
             td_kinds.names[c->found.kind], (uint32_t)td_case_hash(c));
}

static const char *message_of(const td_case *c) {
    return c->found.message ? c->found.message : "";
}

/* Whether the file holds these calls and this failure, whatever else was edited. The case is
 * compared as it would read back. */
static bool holds(const char *path, const td_case *c) {
    const td_limits any = {.elements = TD_JSON_MAX_INTEGER, .work = TD_JSON_MAX_INTEGER};
    td_error ignored;
    td_case ours = {0}, stored = {0};
    char *text = td_case_print(c, &ignored);
    bool same = text && td_case_parse(&ours, text, strlen(text), any, &ignored) &&
                td_case_read(&stored, path, any, &ignored) &&
                td_case_hash(&stored) == td_case_hash(&ours) &&
                stored.found.kind == ours.found.kind &&
                strcmp(message_of(&stored), message_of(&ours)) == 0;
    td_case_free(&stored);
    td_case_free(&ours);
    free(text);
    return same;
}

/* A file of an earlier run stays as it is. If it no longer holds this finding, NAME-2.json does. */
static bool save(const td_ledger *ledger, td_finding *finding, td_error *error) {
    const td_case *c = &finding->failure.c;
    char name[NAME_MAX];
    td_finding_name(c, name);
    snprintf(finding->path, sizeof finding->path, "%s/%s", ledger->folder, name);
    for (int copy = 2; td_file_would_replace(finding->path); copy++) {
        if (holds(finding->path, c)) {
            return true;
        }
        if (snprintf(finding->path, sizeof finding->path, "%s/%.*s-%d.json", ledger->folder,
                     (int)strcspn(name, "."), name, copy) >= (int)sizeof finding->path) {
            return td_fail(error, "the folder's path is too long");
        }
    }
    return td_folder_make(ledger->folder, error) && td_case_write(c, finding->path, error);
}

static td_finding *add(td_ledger *ledger, td_failure *failure, const td_sighting *sighting,
                       td_error *error) {
    td_passes **passes = &ledger->passes[td_op_index(failure->c.shape.op)];
    *passes = *passes ? *passes : calloc(1, sizeof **passes);
    td_finding *finding = *passes ? calloc(1, sizeof *finding) : NULL;
    if (!finding) {
        td_fail_system(error, "cannot hold a finding");
        return NULL;
    }
    finding->failure = *failure;
    finding->cause = td_cause_of(failure);
    td_traits_of(&failure->c, &finding->region.hallmark.candidates);
    finding->index = sighting->index;
    finding->seconds = sighting->seconds;
    finding->saved = save(ledger, finding, error);
    if (!finding->saved) {
        char words[512];
        td_case_words(&failure->c, words, sizeof words);
        td_fail_within(error, "cannot save a %s finding (%s)", td_kinds.names[failure->kind],
                       words);
    }
    td_case_copy_bare(&failure->c, &finding->failure.c);
    ledger->at[ledger->count++] = finding;
    return finding;
}

bool td_ledger_file(td_ledger *ledger, td_failure *failure, const td_sighting *sighting,
                    td_finding **added, td_error *error) {
    bool ok = true;
    pthread_mutex_lock(&ledger->lock);
    td_finding *finding = with_cause_of(ledger, failure);
    *added = NULL;
    if (!finding && ledger->count < TD_MAX_FINDINGS) {
        *added = finding = add(ledger, failure, sighting, error);
        ok = finding && finding->saved;
    }
    if (finding) {
        td_traits traits;
        td_traits_of(sighting->c, &traits);
        td_region_add_failure(&finding->region, &traits, passes_of(ledger, sighting->c));
        finding->symptoms |= 1U << sighting->symptom;
    }
    pthread_mutex_unlock(&ledger->lock);
    return ok;
}
