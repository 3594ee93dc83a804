#include "fuzz/corpus/merge.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "fuzz/findings/cause.h"

typedef struct {
    td_cause cause;
    int member;
} kept_finding;

typedef struct {
    td_merge *merge;
    void *seen; /* a search tree of members */
    kept_finding *findings;
    int count;
} sieve;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static bool has_cause(const td_merge *merge, const td_member *member) {
    return merge->origin_of && member->kind != TD_KIND_NONE;
}

static bool read_member(const td_merge *merge, td_member *member, td_error *error) {
    td_case c;
    if (!td_case_read(&c, member->source, merge->limits, error)) {
        return false;
    }
    member->kind = c.found.kind;
    member->rank = has_cause(merge, member) ? merge->origin_of(merge->context, &c).rank : INT64_MAX;
    td_measure_case(&c, member->measures);
    bool ok = td_fingerprint_of(&c, &member->fingerprint, error);
    td_case_free(&c);
    return ok;
}

static int by_calls(const void *first, const void *second) {
    const td_member *a = first, *b = second;
    return COMPARE(a->fingerprint.calls, b->fingerprint.calls);
}

/* Sameness of cause is not transitive, so what is kept depends on this order, and it on content.
 * Shards' findings come as one campaign would have met them. */
static int by_preference(const void *first, const void *second) {
    const td_member *a = first, *b = second;
    int order = COMPARE(b->resident, a->resident);
    order = order ? order : COMPARE(a->kind == TD_KIND_NONE, b->kind == TD_KIND_NONE);
    order = order ? order : COMPARE(a->rank, b->rank);
    for (int i = 0; !order && i < TD_MEASURES; i++) {
        order = COMPARE(a->measures[i], b->measures[i]);
    }
    order = order ? order : by_calls(a, b);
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
static bool read_cause(const td_merge *merge, const td_member *member, td_cause *cause,
                       td_error *error) {
    td_failure failure = {.kind = member->kind};
    const td_case *c = &failure.c;
    if (!td_case_read(&failure.c, member->source, merge->limits, error)) {
        return false;
    }
    failure.verdict.kind = symptom_of(&c->found);
    snprintf(failure.verdict.message, sizeof failure.verdict.message, "%s",
             c->found.message ? c->found.message : "");
    td_origin origin = merge->origin_of(merge->context, c);
    failure.needs_data = origin.needs_data || c->fill != TD_FILL_EXACT;
    for (int i = 0; i < TD_MAX_TENSORS; i++) {
        failure.needs_data |= c->inputs[i] != NULL;
    }
    failure.failed = origin.seen_once;
    *cause = td_cause_of(&failure);
    td_case_free(&failure.c);
    return true;
}

/* A later member can be the better one only where the order left a tie. */
static bool wins_tie(const td_merge *merge, const td_member *later, const td_member *kept,
                     bool *wins, td_error *error) {
    *wins = false;
    if (kept->resident || kept->rank != later->rank ||
        memcmp(kept->measures, later->measures, sizeof kept->measures) != 0) {
        return true;
    }
    td_case a = {0}, b = {0};
    bool ok = td_case_read(&a, later->source, merge->limits, error) &&
              td_case_read(&b, kept->source, merge->limits, error);
    *wins = ok && td_is_simpler(&a, &b);
    td_case_free(&a);
    td_case_free(&b);
    return ok;
}

static bool sift_by_cause(sieve *self, int index, td_error *error) {
    td_member *members = self->merge->members;
    kept_finding later = {.member = index};
    if (!read_cause(self->merge, &members[index], &later.cause, error)) {
        return false;
    }
    kept_finding *known = self->findings, *end = known + self->count;
    while (known < end && !td_same_cause(&known->cause, &later.cause)) {
        known++;
    }
    bool wins = true;
    if (known == end) {
        self->count++;
    } else if (wins_tie(self->merge, &members[index], &members[known->member], &wins, error)) {
        members[wins ? known->member : index].kept = wins ? index : known->member;
    } else {
        return false;
    }
    if (wins) {
        *known = later;
    }
    return true;
}

/* One case may have shown two kinds on two targets, and then holds two causes. */
static bool sift(sieve *self, int index, td_error *error) {
    td_member *member = &self->merge->members[index];
    td_member **twin = tsearch(member, &self->seen, by_calls);
    if (!twin) {
        return td_fail_system(error, "cannot hold the list of cases");
    }
    bool by_cause = has_cause(self->merge, member);
    member->kept = index;
    if (*twin != member && (!by_cause || (*twin)->kind == member->kind)) {
        member->kept = (*twin)->kept;
        return true;
    }
    return !by_cause || sift_by_cause(self, index, error);
}

static void leave_alone(void *member) {
    (void)member;
}

/* There is room for every member to be a finding, but only what is used takes memory. */
static bool sift_all(td_merge *merge, td_error *error) {
    sieve self = {merge, .findings = calloc((size_t)merge->count + 1, sizeof *self.findings)};
    if (!self.findings) {
        return td_fail_system(error, "cannot hold the findings");
    }
    bool ok = true;
    for (int i = 0; ok && i < merge->count; i++) {
        ok = sift(&self, i, error);
    }
    tdestroy(self.seen, leave_alone);
    free(self.findings);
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
    bool ok = sift_all(merge, error);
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
