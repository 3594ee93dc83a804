#include "cli/corpus/naming.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/case_file.h"
#include "core/file.h"
#include "core/integer.h"

enum { LONGEST_STEM = 80, WORDS_SIZE = 1024 };

static bool hash_printed(const td_case *c, uint64_t *hash, td_error *error) {
    char *text = td_case_print(c, error);
    if (!text) {
        return false;
    }
    *hash = td_hash_text(*hash, text);
    free(text);
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(a, b);
}

static bool hash_call(const td_case *c, uint64_t *hash, td_error *error) {
    td_case call = *c;
    call.note = NULL;
    call.found = (td_found){0};
    call.before_count = 0;
    qsort(call.tuning.at, (size_t)call.tuning.count, sizeof *call.tuning.at, by_name);
    return hash_printed(&call, hash, error);
}

bool td_fingerprint_of(const td_case *c, td_fingerprint *fingerprint, td_error *error) {
    *fingerprint = (td_fingerprint){.note = td_hash_text(0, c->note ? c->note : "")};
    for (int i = 0; i < c->before_count; i++) {
        fingerprint->note =
            td_hash_text(fingerprint->note, c->before[i].note ? c->before[i].note : "");
        if (!hash_call(&c->before[i], &fingerprint->calls, error)) {
            return false;
        }
    }
    return hash_call(c, &fingerprint->calls, error) && hash_printed(c, &fingerprint->whole, error);
}

/* Appends one NAME=VALUE to a file name, if it fits: dtype=f16 becomes "-f16", and size=9x7 becomes
 * "-size9x7". Characters such as a slash become "_". */
static void append_word(char stem[LONGEST_STEM], const char *word) {
    const char *value = word + strcspn(word, "=");
    if (*value && value[1] && !isdigit((unsigned char)value[1])) {
        word = value + 1;
    }
    if (strlen(stem) + strlen(word) + 1 >= LONGEST_STEM) {
        return;
    }
    td_append(stem, LONGEST_STEM, "-");
    for (; *word; word++) {
        if (*word != '=') {
            bool plain = isalnum((unsigned char)*word) || *word == '-';
            td_append(stem, LONGEST_STEM, "%c", plain ? *word : '_');
        }
    }
}

static void make_stem(const td_case *c, char stem[LONGEST_STEM]) {
    char words[WORDS_SIZE];
    td_case_text(c, words, sizeof words);
    snprintf(stem, LONGEST_STEM, "%s", c->shape.op->name);
    if (c->found.kind != TD_KIND_NONE) {
        append_word(stem, td_kinds.names[c->found.kind]);
    }
    char *rest = words;
    strsep(&rest, " "); /* skips the operator's name, which is already in the stem */
    while (rest) {
        append_word(stem, strsep(&rest, " "));
    }
}

bool td_corpus_path(const td_case *c, const char *folder, uint32_t number, char path[PATH_MAX],
                    td_error *error) {
    const char *slash = folder[0] && folder[strlen(folder) - 1] == '/' ? "" : "/";
    char stem[LONGEST_STEM];
    make_stem(c, stem);
    return snprintf(path, PATH_MAX, "%s%s%s-%08" PRIx32 ".json", folder, slash, stem, number) <
               PATH_MAX ||
           td_fail(error, "the folder's path is too long");
}

bool td_corpus_write(const td_case *c, const char *folder, uint32_t *number, td_error *error) {
    char path[PATH_MAX];
    for (; td_corpus_path(c, folder, *number, path, error); ++*number) {
        struct stat status;
        if (lstat(path, &status) != 0) {
            return td_folder_make(folder, error) && td_case_write(c, path, error);
        }
    }
    return false;
}
