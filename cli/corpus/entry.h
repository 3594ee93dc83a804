/* A case on disk: when two are the same, and what to call one. */
#ifndef TD_CLI_CORPUS_ENTRY_H
#define TD_CLI_CORPUS_ENTRY_H

#include <limits.h>

#include "core/case.h"

typedef struct {
    uint64_t calls; /* of what the case runs: not its note, its `found` or the order of its hints */
    uint64_t note;  /* 0 if it has none */
    uint64_t whole; /* of all that it holds */
} td_fingerprint;

bool td_fingerprint_of(const td_case *c, td_fingerprint *fingerprint, td_error *error);

/* FOLDER/OP-KIND-WORDS-NUMBER.json */
bool td_corpus_path(const td_case *c, const char *folder, uint32_t number, char path[PATH_MAX],
                    td_error *error);

/* Writes a case into a folder, which it makes, under the first free number from *number on. */
bool td_corpus_write(const td_case *c, const char *folder, uint32_t *number, td_error *error);

#endif
