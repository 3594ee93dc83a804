/* A spool is a JSON array of any length in bounded memory. Its first items are held in memory, and
 * the rest in a temporary file. */
#ifndef TD_CLI_REPORT_SPOOL_H
#define TD_CLI_REPORT_SPOOL_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "core/error.h"

/* To initialise one, set `key` and zero the rest. */
typedef struct {
    const char *key; /* the array's key in its report */
    int count;
    cJSON *first;   /* the items in memory, as an array */
    FILE *rest;     /* the other items, one on each line */
    int read;       /* how many items td_spool_next has returned */
    cJSON *current; /* the item last read from the file */
} td_spool;

/* Appends the item and takes ownership of it. A NULL item is reported as lack of memory. */
bool td_spool_add(td_spool *spool, cJSON *item, td_error *error);
void td_spool_free(td_spool *spool);

/* After a rewind, td_spool_next returns each item in turn and then NULL. An item is valid until the
 * next call. If NULL comes while `read` is below `count`, the file could not be read. No item may
 * be added once reading has begun. */
void td_spool_rewind(td_spool *spool);
const cJSON *td_spool_next(td_spool *spool);

/* Prints one JSON object that holds each spool's array and then the members of `report`. The list
 * of spools ends with NULL, and `report` must have at least one member. */
bool td_spools_print(FILE *to, td_spool *const *spools, const cJSON *report, td_error *error);

#endif
