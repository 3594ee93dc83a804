#include "cli/corpus/merge.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "fuzz/triage/triage.h"

/* One `fuzz` run's report of a finding. Several runs may have saved the same one. */
typedef struct {
    const td_origin *origin;
    td_merge_file *file;
} occurrence;

/* A cause (see fuzz/triage/cause.h), and its first occurrence. */
typedef struct {
    td_cause cause;
    occurrence first;
} distinct_cause;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static bool read_record(const td_merge *merge, td_merge_file *file, td_error *error) {
    td_case c;
    if (!td_case_read(&c, file->source, merge->limits, error)) {
        return false;
    }
    file->kind = c.found.kind;
    if (merge->origins_of && file->kind != TD_KIND_NONE) {
        file->origins = merge->origins_of(merge->context, &c, file->source);
    }
    td_measure_case(&c, file->sizes);
    bool ok = td_fingerprint_of(&c, &file->fingerprint, error);
    td_case_free(&c);
    return ok;
}

static int64_t discovery_index(const td_merge_file *file) {
    return file->origins ? file->origins->index : INT64_MAX;
}

static int by_calls_hash(const void *first, const void *second) {
    const td_merge_file *a = first, *b = second;
    return COMPARE(a->fingerprint.calls, b->fingerprint.calls);
}

/* Puts first the file that should be kept among duplicates: one already in the folder, then a
 * finding, then the earliest found, then the simplest. Hashes break ties, so the order in which the
 * paths were given makes no difference. */
static int by_preference(const void *first, const void *second) {
    const td_merge_file *a = first, *b = second;
    int order = COMPARE(b->is_in_folder, a->is_in_folder);
    order = order ? order : COMPARE(a->kind == TD_KIND_NONE, b->kind == TD_KIND_NONE);
    order = order ? order : COMPARE(discovery_index(a), discovery_index(b));
    for (int i = 0; !order && i < TD_MEASURES; i++) {
        order = COMPARE(a->sizes[i], b->sizes[i]);
    }
    order = order ? order : by_calls_hash(a, b);
    order = order ? order : COMPARE(b->fingerprint.note, a->fingerprint.note);
    order = order ? order : COMPARE(a->fingerprint.whole, b->fingerprint.whole);
    return order ? order : strcmp(a->source, b->source);
}

/* A finding of kind `history` (needs earlier calls) or `unstable` (fails only sometimes) names the
 * underlying kind of failure before the colon in its message. */
static td_kind underlying_kind(const td_found *found) {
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

/* Rebuilds a finding's cause from its case file and its summary. The minimiser keeps explicit
 * inputs, or data other than small integers (the fill `exact`), only if the failure needs them, so
 * either implies that the failure depends on the data. */
static bool read_cause(const td_merge *merge, occurrence seen, td_cause *cause, td_error *error) {
    const td_merge_file *file = seen.file;
    td_failure failure = {.kind = file->kind};
    const td_case *c = &failure.c;
    if (!td_case_read(&failure.c, file->source, merge->limits, error)) {
        return false;
    }
    failure.verdict.kind = underlying_kind(&c->found);
    snprintf(failure.verdict.message, sizeof failure.verdict.message, "%s",
             c->found.message ? c->found.message : "");
    failure.needs_data =
        seen.origin->needs_data || c->fill != TD_FILL_EXACT || td_case_has_inputs(c);
    failure.failed = seen.origin->seen_once; /* the number of runs that failed */
    *cause = td_cause_of(&failure);
    td_case_free(&failure.c);
    return true;
}

/* Orders each group's occurrences as one unsharded campaign would have found them. The order
 * decides what is kept, because "has the same cause" is not transitive. */
static int by_discovery(const void *first, const void *second) {
    const occurrence *a = first, *b = second;
    int order = COMPARE(a->origin->group, b->origin->group);
    order = order ? order : COMPARE(b->file->is_in_folder, a->file->is_in_folder);
    order = order ? order : COMPARE(a->origin->index, b->origin->index);
    order = order ? order : COMPARE(a->file, b->file);
    return order ? order : COMPARE(a->origin->run, b->origin->run);
}

/* Two findings of one run are never duplicates: the run has already compared them, and it knew more
 * than their files record. */
static bool is_duplicate(const distinct_cause *known, const distinct_cause *later) {
    return known->first.file == later->first.file ||
           (known->first.origin->run != later->first.origin->run &&
            td_same_cause(&known->cause, &later->cause));
}

/* Goes through the sorted occurrences, and drops each file whose cause was seen earlier in its
 * group. A file stays if it is already in the folder or has a note. `causes` has room for `count`
 * entries. */
static bool drop_repeated_causes(const td_merge *merge, const occurrence *occurrences, size_t count,
                                 distinct_cause *causes, td_error *error) {
    distinct_cause *end = causes;
    for (size_t i = 0; i < count; i++) {
        td_merge_file *file = occurrences[i].file;
        if (i > 0 && occurrences[i].origin->group != occurrences[i - 1].origin->group) {
            end = causes;
        }
        end->first = occurrences[i];
        if (!read_cause(merge, occurrences[i], &end->cause, error)) {
            return false;
        }
        const distinct_cause *known = causes;
        while (known < end && !is_duplicate(known, end)) {
            known++;
        }
        file->needed |= known == end || file->is_in_folder || file->fingerprint.note;
        file->kept = (int)((file->needed ? file : known->first.file) - merge->files);
        end += known == end;
    }
    return true;
}

/* Counts the occurrences, and stores them unless the array is NULL. */
static size_t list_occurrences(const td_merge *merge, occurrence *occurrences) {
    size_t count = 0;
    for (int i = 0; i < merge->count; i++) {
        const td_merge_file *file = &merge->files[i];
        for (const td_origin *origin = file->origins; origin; origin = origin->next, count++) {
            if (occurrences) {
                occurrences[count] = (occurrence){origin, &merge->files[file->kept]};
            }
        }
    }
    return count;
}

/* Causes are compared only within a group: runs on one build of the target. On another build, a
 * similar case may fail because of a different fault. */
static bool drop_same_cause(td_merge *merge, td_error *error) {
    size_t count = list_occurrences(merge, NULL);
    occurrence *occurrences = calloc(count + 1, sizeof *occurrences);
    distinct_cause *causes = calloc(count + 1, sizeof *causes);
    bool ok = false;
    if (occurrences && causes) {
        list_occurrences(merge, occurrences);
        qsort(occurrences, count, sizeof *occurrences, by_discovery);
        ok = drop_repeated_causes(merge, occurrences, count, causes, error);
    } else {
        td_fail_system(error, "cannot hold the findings");
    }
    free(occurrences);
    free(causes);
    return ok;
}

/* Whether keeping `kept` alone loses nothing that `other` records. One case may have failed in two
 * ways on two targets, and then stands for two causes. */
static bool covers(const td_merge_file *kept, const td_merge_file *other) {
    return (other->kind == TD_KIND_NONE || other->kind == kept->kind) &&
           (!other->fingerprint.note || other->fingerprint.note == kept->fingerprint.note);
}

static void free_nothing(void *file) {
    (void)file;
}

/* Drops each file that makes the same kernel calls as an earlier one in by_preference order. */
static bool drop_identical(td_merge *merge, td_error *error) {
    void *seen = NULL; /* a tsearch tree of files, by their calls */
    bool ok = true;
    for (int i = 0; ok && i < merge->count; i++) {
        td_merge_file *file = &merge->files[i];
        td_merge_file **first = tsearch(file, &seen, by_calls_hash);
        td_merge_file *kept = first ? *first : file;
        while (merge->origins_of && !covers(kept, file)) {
            kept->next_variant = kept->next_variant ? kept->next_variant : file;
            kept = kept->next_variant;
        }
        file->kept = (int)(kept - merge->files);
        ok = first || td_fail_system(error, "cannot hold the list of cases");
    }
    tdestroy(seen, free_nothing);
    return ok;
}

/* The number in the name starts as a hash of the calls, so that two commands that add different
 * cases at the same moment do not choose the same name. */
static bool copy_file(const td_merge *merge, td_merge_file *file, td_error *error) {
    td_case c;
    if (!td_case_read(&c, file->source, merge->limits, error)) {
        return false;
    }
    file->number = (uint32_t)file->fingerprint.calls;
    file->copied = td_corpus_write(&c, merge->folder, &file->number, error);
    td_case_free(&c);
    return file->copied;
}

bool td_merge_run(td_merge *merge, char *const *paths, int count, int existing_count,
                  td_error *error) {
    merge->files = calloc((size_t)count + 1, sizeof *merge->files);
    if (!merge->files) {
        return td_fail_system(error, "cannot hold the list of cases");
    }
    merge->count = count;
    for (int i = 0; i < count; i++) {
        merge->files[i] = (td_merge_file){.source = paths[i], .is_in_folder = i < existing_count};
        if (!read_record(merge, &merge->files[i], error)) {
            return false;
        }
    }
    qsort(merge->files, (size_t)count, sizeof *merge->files, by_preference);
    bool ok = drop_identical(merge, error) && drop_same_cause(merge, error);
    for (int i = existing_count; ok && i < count; i++) {
        ok = merge->files[i].kept != i || copy_file(merge, &merge->files[i], error);
    }
    return ok;
}

void td_merge_free(td_merge *merge) {
    free(merge->files);
}

bool td_merge_kept_path(const td_merge *merge, int file, char path[PATH_MAX], td_error *error) {
    while (merge->files[file].kept != file) {
        file = merge->files[file].kept;
    }
    const td_merge_file *kept = &merge->files[file];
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
