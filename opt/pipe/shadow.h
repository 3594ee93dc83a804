/* Which instructions last touched each byte of a buffer, kept as runs of equal history.
 *
 * Runs are sorted within fixed pages, so the cost of an access depends on its length and never on
 * how many came before. Pages past the last one touched do not exist. */
#ifndef TD_OPT_PIPE_SHADOW_H
#define TD_OPT_PIPE_SHADOW_H

#include <tilediff/pipe.h>

/* Serial numbers of instructions, 0 for none. A pipe's later instruction stands for its earlier
 * ones, since an event that covers the later covers them too. */
typedef struct {
    uint32_t write;
    uint32_t read[TDP_PIPES]; /* since that write */
    uint32_t readers;         /* a bit for each of those that is not 0 */
    uint32_t add[2];          /* since that write, on MTE3 and on FIX */
} tdp_history;

/* Zero is the empty shadow. */
typedef struct {
    struct tdp_page *pages;
    size_t page_count;
} tdp_shadow;

typedef void tdp_visitor(void *context, tdp_history *history, size_t begin, size_t end);

/* Lets `visit` read and change each run of [begin, end), in order. False if memory ran out. */
bool tdp_shadow_update(tdp_shadow *shadow, size_t begin, size_t end, tdp_visitor *visit,
                       void *context);
void tdp_shadow_free(tdp_shadow *shadow);

#endif
