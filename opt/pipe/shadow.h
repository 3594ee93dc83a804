/* Which instructions last touched each byte of a buffer, kept as runs of equal history.
 *
 * Runs are sorted within fixed pages, so the cost of an access depends on its length and never on
 * how many came before. Pages past the last one touched do not exist. */
#ifndef TD_OPT_PIPE_SHADOW_H
#define TD_OPT_PIPE_SHADOW_H

#include <tilediff/pipe.h>

/* The pipes of a group of cores: seven for its first core, and four for each of its two
 * vector cores. */
enum { TDP_UNITS = 16 };

/* Those that can add atomically: FIX, and the MTE3 of each of the three cores. */
enum { TDP_ADDERS = 2 + TDP_MAX_VECTOR_CORES };

/* Serial numbers of instructions, 0 for none. A unit's later instruction stands for its earlier
 * ones, since an event that covers the later covers them too. */
typedef struct {
    uint32_t write;
    uint32_t undefined; /* the number of the origin of these bytes, if that write left them so */
    uint16_t readers;   /* a bit for each entry of `read` that is valid */
    bool cached;        /* that write was scalar, and is still only in its core's cache */
    bool added;         /* some entry of `add` is not 0 */
    uint32_t add[TDP_ADDERS]; /* since that write */
    uint32_t read[TDP_UNITS]; /* likewise */
    /* The entry of `read` that the latest reader replaced. If that reader goes on to write these
     * bytes, it must still follow this one. */
    uint32_t replaced_read;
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
