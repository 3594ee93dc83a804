#include "cli/corpus/merge.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "fuzz/triage/cause.h"

/* A finding, as one run met it. */
typedef struct {
    const td_origin *origin;
    td_member *member;
} sighting;

typedef struct {
    td_cause cause;
    sighting first;
} known_cause;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static bool read_member(const td_merge *merge, td_member *member, td_error *error) {
    td_case c;
    if (!td_case_read(&c, member->source, merge->limits, error)) {
        return false;
    }
    member->kind = c.found.kind;
    if (merge->origins_of && member->kind != TD_KIND_NONE) {
        member->origins = merge->origins_of(merge->context, &c, member->source);
    }
    td_measure_case(&c, member->measures);
    bool ok = td_fingerprint_of(&c, &member->fingerprint, error);
    td_case_free(&c);
    return ok;
}

static int64_t index_of(const td_member *member) {
    return member->origins ? member->origins->index : INT64_MAX;
}

static int by_calls(const void *first, const void *second) {
    const td_member *a = first, *b = second;
    return COMPARE(a->fingerprint.calls, b->fingerprint.calls);
}

/* By content alone, so that the order of the paths makes no difference. */
static int by_preference(const void *first, const void *second) {
    const td_member *a = first, *b = second;
    int order = COMPARE(b->resident, a->resident);
    order = order ? order : COMPARE(a->kind == TD_KIND_NONE, b->kind == TD_KIND_NONE);
    order = order ? order : COMPARE(index_of(a), index_of(b));
    for (int i = 0; !order && i < TD_MEASURES; i++) {
        order = COMPARE(a->measures[i], b->measures[i]);
    }
    order = order ? order : by_calls(a, b);
    order = order ? order : COMPARE(b->fingerprint.note, a->fingerprint.note);
    order = order ? order : COMPARE(a->fingerprint.whole, b->fingerprint.whole);
    return order ? order : strcmp(a->source, b->source);
}

/* The message of a history or unstable finding names the kind that the case showed. */
static td_kind symptom_of(const td_found *found) {
    const char *colon = found->message ? strchr(found->message, ':') : NULL;
    const char *word =
        colon ? memrchr(found->message, ' ', (size_t)(colon - found->message)) : NULL;
    for (int kind = 0; word && kind < TD_KINDS; kind++) {
        size_t length = strlen(td_kinds.names[kind]);
        if (word + 1 + length == colon && strncmp(word + 1, td_kinds.names[kind], length) == 0) {
            return (td_kind)kind;
        }
    }
    return found->kind;
}

/* Minimising leaves values, or another fill than `exact`, only where a failure needs them. */
static bool read_cause(const td_merge *merge, sighting seen, td_cause *cause, td_error *error) {
    const td_member *member = seen.member;
    td_failure failure = {.kind = member->kind};
    const td_case *c = &failure.c;
    if (!td_case_read(&failure.c, member->source, merge->limits, error)) {
        return false;
    }
    failure.verdict.kind = symptom_of(&c->found);
    snprintf(failure.verdict.message, sizeof failure.verdict.message, "%s",
             c->found.message ? c->found.message : "");
    failure.needs_data = seen.origin->needs_data || c->fill != TD_FILL_EXACT;
    for (int i = 0; i < TD_MAX_TENSORS; i++) {
        failure.needs_data |= c->inputs[i] != NULL;
    }
    failure.failed = seen.origin->seen_once;
    *cause = td_cause_of(&failure);
    td_case_free(&failure.c);
    return true;
}

/* Sameness of cause is not transitive, so what is kept depends on this order. Shards' findings come
 * as one campaign would have met them. */
static int by_campaign(const void *first, const void *second) {
    const sighting *a = first, *b = second;
    int order = COMPARE(a->origin->campaign, b->origin->campaign);
    order = order ? order : COMPARE(b->member->resident, a->member->resident);
    order = order ? order : COMPARE(a->origin->index, b->origin->index);
    order = order ? order : COMPARE(a->member, b->member);
    return order ? order : COMPARE(a->origin->run, b->origin->run);
}

/* A run has told its own findings apart already, and knew more than their files say. */
static bool displaces(const known_cause *known, const known_cause *later) {
    return known->first.member == later->first.member ||
           (known->first.origin->run != later->first.origin->run &&
            td_same_cause(&known->cause, &later->cause));
}

static bool sift_sightings(const td_merge *merge, const sighting *sightings, size_t count,
                           known_cause *causes, td_error *error) {
    known_cause *end = causes;
    for (size_t i = 0; i < count; i++) {
        td_member *member = sightings[i].member;
        if (i > 0 && sightings[i].origin->campaign != sightings[i - 1].origin->campaign) {
            end = causes;
        }
        end->first = sightings[i];
        if (!read_cause(merge, sightings[i], &end->cause, error)) {
            return false;
        }
        const known_cause *known = causes;
        while (known < end && !displaces(known, end)) {
            known++;
        }
        member->needed |= known == end || member->resident || member->fingerprint.note;
        member->kept = (int)((member->needed ? member : known->first.member) - merge->members);
        end += known == end;
    }
    return true;
}

/* Returns how many there are. `sightings` may be NULL. */
static size_t list_sightings(const td_merge *merge, sighting *sightings) {
    size_t count = 0;
    for (int i = 0; i < merge->count; i++) {
        const td_member *member = &merge->members[i];
        for (const td_origin *origin = member->origins; origin; origin = origin->next, count++) {
            if (sightings) {
                sightings[count] = (sighting){origin, &merge->members[member->kept]};
            }
        }
    }
    return count;
}

/* Only within a campaign: in another one, a like case may fail for a fault that came later. */
static bool sift_by_cause(td_merge *merge, td_error *error) {
    size_t count = list_sightings(merge, NULL);
    sighting *sightings = calloc(count + 1, sizeof *sightings);
    known_cause *causes = calloc(count + 1, sizeof *causes);
    bool ok = false;
    if (sightings && causes) {
        list_sightings(merge, sightings);
        qsort(sightings, count, sizeof *sightings, by_campaign);
        ok = sift_sightings(merge, sightings, count, causes, error);
    } else {
        td_fail_system(error, "cannot hold the findings");
    }
    free(sightings);
    free(causes);
    return ok;
}

/* One case may have shown two kinds on two targets, and then holds two causes. */
static bool says_as_much(const td_member *kept, const td_member *twin) {
    return (twin->kind == TD_KIND_NONE || twin->kind == kept->kind) &&
           (!twin->fingerprint.note || twin->fingerprint.note == kept->fingerprint.note);
}

static void leave_alone(void *member) {
    (void)member;
}

static bool sift_identical(td_merge *merge, td_error *error) {
    void *seen = NULL; /* a search tree of members */
    bool ok = true;
    for (int i = 0; ok && i < merge->count; i++) {
        td_member *member = &merge->members[i];
        td_member **first = tsearch(member, &seen, by_calls);
        td_member *kept = first ? *first : member;
        while (merge->origins_of && !says_as_much(kept, member)) {
            kept->twin = kept->twin ? kept->twin : member;
            kept = kept->twin;
        }
        member->kept = (int)(kept - merge->members);
        ok = first || td_fail_system(error, "cannot hold the list of cases");
    }
    tdestroy(seen, leave_alone);
    return ok;
}

/* The hash keeps apart two commands that write different cases at the same moment. */
static bool copy_member(const td_merge *merge, td_member *member, td_error *error) {
    td_case c;
    if (!td_case_read(&c, member->source, merge->limits, error)) {
        return false;
    }
    member->number = (uint32_t)member->fingerprint.calls;
    member->copied = td_corpus_write(&c, merge->folder, &member->number, error);
    td_case_free(&c);
    return member->copied;
}

bool td_merge_files(td_merge *merge, char *const *paths, int count, int residents,
                    td_error *error) {
    merge->members = calloc((size_t)count + 1, sizeof *merge->members);
    if (!merge->members) {
        return td_fail_system(error, "cannot hold the list of cases");
    }
    merge->count = count;
    for (int i = 0; i < count; i++) {
        merge->members[i] = (td_member){.source = paths[i], .resident = i < residents};
        if (!read_member(merge, &merge->members[i], error)) {
            return false;
        }
    }
    qsort(merge->members, (size_t)count, sizeof *merge->members, by_preference);
    bool ok = sift_identical(merge, error) && sift_by_cause(merge, error);
    for (int i = residents; ok && i < count; i++) {
        ok = merge->members[i].kept != i || copy_member(merge, &merge->members[i], error);
    }
    return ok;
}

void td_merge_free(td_merge *merge) {
    free(merge->members);
}

bool td_merge_home(const td_merge *merge, int member, char path[PATH_MAX], td_error *error) {
    while (merge->members[member].kept != member) {
        member = merge->members[member].kept;
    }
    const td_member *kept = &merge->members[member];
    if (!kept->copied) {
        snprintf(path, PATH_MAX, "%s", kept->source);
        return true;
    }
    td_case c;
    if (!td_case_read(&c, kept->source, merge->limits, error)) {
        return false;
    }
    bool ok = td_corpus_path(&c, merge->folder, kept->number, path, error);
    td_case_free(&c);
    return ok;
}
