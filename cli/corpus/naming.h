/* Hashes that tell when two cases are the same, and the names of case files in a corpus folder. */
#ifndef TD_CLI_CORPUS_NAMING_H
#define TD_CLI_CORPUS_NAMING_H

#include <limits.h>

#include "core/case.h"

/* Three hashes of a case. */
typedef struct {
    uint64_t calls; /* of the calls it makes, ignoring notes, `found` and the order of hints */
    uint64_t note;  /* of its notes; 0 if it has none */
    uint64_t whole; /* of everything in the case */
} td_fingerprint;

bool td_fingerprint_of(const td_case *c, td_fingerprint *fingerprint, td_error *error);

/* Builds the path FOLDER/OP-KIND-WORDS-NUMBER.json, where WORDS abbreviates the case's parameters.
 */
bool td_corpus_path(const td_case *c, const char *folder, uint32_t number, char path[PATH_MAX],
                    td_error *error);

/* Writes a case into the folder, making the folder if need be. *number is raised until the file's
 * name is unused. */
bool td_corpus_write(const td_case *c, const char *folder, uint32_t *number, td_error *error);

#endif
