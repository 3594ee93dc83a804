/* A JSON array of any length in bounded memory: all but its first items lie in a temporary file. */
#ifndef TD_CLI_REPORT_SPOOL_H
#define TD_CLI_REPORT_SPOOL_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "core/error.h"

/* Set `key`, and zero the rest. */
typedef struct {
    const char *key; /* of the array in its report */
    int count;
    cJSON *first; /* an array */
    FILE *rest;   /* an item a line */
    int read;
    cJSON *current;
} td_spool;

/* Takes the item, which may be NULL for want of memory. */
bool td_spool_add(td_spool *spool, cJSON *item, td_error *error);
void td_spool_free(td_spool *spool);

/* Each item in turn, valid until the next; then NULL. Unless `read` has reached `count` by then,
 * the file has failed. Add nothing once reading has begun. */
void td_spool_rewind(td_spool *spool);
const cJSON *td_spool_next(td_spool *spool);

/* Prints one object: the spools, which end in NULL, then the members of `report`, which has some.
 */
bool td_spools_print(FILE *to, td_spool *const *spools, const cJSON *report, td_error *error);

#endif
