#include "opt/pipe/shadow.h"

#include <stdlib.h>

enum { PAGE_BYTES = 1024, FIRST_CAPACITY = 8 };

/* Neighbouring bytes with one history. Each run of a page ends where the next begins. */
typedef struct {
    uint32_t begin;
    tdp_history history;
} run;

/* Most pages are one run, which needs no allocation. Zero is an untouched page. */
typedef struct tdp_page {
    run *many;
    uint32_t last, capacity;
    uint32_t recent; /* where the latest access ended; the next one often starts nearby */
    run one;
} page;

static run *runs_of(page *p) {
    return p->many ? p->many : &p->one;
}

static uint32_t end_of(page *p, uint32_t index) {
    return index < p->last ? p->many[index + 1].begin : PAGE_BYTES;
}

static uint32_t run_holding(const page *p, uint32_t offset) {
    uint32_t low = 0, high = p->last;
    if (p->recent < high && p->many[p->recent].begin <= offset) {
        low = p->recent + (p->many[p->recent + 1].begin <= offset);
        high = low < high && p->many[low + 1].begin > offset ? low : high;
    }
    while (low < high) {
        uint32_t middle = (low + high + 1) / 2;
        if (p->many[middle].begin <= offset) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

static bool grow_page(page *p) {
    uint32_t capacity = p->many ? 2 * p->capacity : FIRST_CAPACITY;
    run *many = realloc(p->many, capacity * sizeof *many);
    if (!many) {
        return false;
    }
    if (!p->many) {
        many[0] = p->one;
    }
    p->many = many;
    p->capacity = capacity;
    return true;
}

/* Cuts a run in two at `offset`. */
static bool split(page *p, uint32_t index, uint32_t offset) {
    if ((!p->many || p->last + 1 == p->capacity) && !grow_page(p)) {
        return false;
    }
    if (index < p->last) {
        memmove(&p->many[index + 2], &p->many[index + 1], (p->last - index) * sizeof(run));
    }
    p->many[index + 1].history = p->many[index].history;
    p->many[index + 1].begin = offset;
    p->last++;
    return true;
}

/* Compared word by word, since a wider load would stall on the word that was just stored. */
static bool are_equal(const tdp_history *a, const tdp_history *b) {
    if (a->write != b->write || a->readers != b->readers || a->undefined != b->undefined ||
        a->added != b->added || a->replaced_read != b->replaced_read) {
        return false;
    }
    for (unsigned left = a->readers; left; left &= left - 1) {
        if (a->read[__builtin_ctz(left)] != b->read[__builtin_ctz(left)]) {
            return false;
        }
    }
    return !a->added || memcmp(a->add, b->add, sizeof a->add) == 0;
}

/* Joins the equal neighbours among runs first to last. */
static void join(page *p, uint32_t first, uint32_t last) {
    run *runs = runs_of(p);
    uint32_t kept = first;
    for (uint32_t i = first + 1; i <= last; i++) {
        if (!are_equal(&runs[kept].history, &runs[i].history) && ++kept < i) {
            runs[kept] = runs[i];
        }
    }
    if (kept < last) {
        memmove(&runs[kept + 1], &runs[last + 1], (p->last - last) * sizeof(run));
        p->last -= last - kept;
    }
}

static bool update_page(page *p, size_t base, uint32_t begin, uint32_t end, tdp_visitor *visit,
                        void *context) {
    uint32_t first = run_holding(p, begin);
    if (runs_of(p)[first].begin < begin && !split(p, first++, begin)) {
        return false;
    }
    uint32_t next = first;
    for (uint32_t done = begin; done < end; next++) {
        if (end_of(p, next) > end && !split(p, next, end)) {
            return false;
        }
        uint32_t stop = end_of(p, next);
        visit(context, &runs_of(p)[next].history, base + done, base + stop);
        done = stop;
    }
    p->recent = next - 1;
    join(p, first ? first - 1 : 0, next < p->last ? next : p->last);
    return true;
}

static bool reach_page(tdp_shadow *shadow, size_t index) {
    if (index < shadow->page_count) {
        return true;
    }
    size_t count = index + 1 + shadow->page_count / 2;
    page *pages = realloc(shadow->pages, count * sizeof *pages);
    if (!pages) {
        return false;
    }
    memset(pages + shadow->page_count, 0, (count - shadow->page_count) * sizeof *pages);
    *shadow = (tdp_shadow){pages, count};
    return true;
}

bool tdp_shadow_update(tdp_shadow *shadow, size_t begin, size_t end, tdp_visitor *visit,
                       void *context) {
    if (begin < end && !reach_page(shadow, (end - 1) / PAGE_BYTES)) {
        return false;
    }
    while (begin < end) {
        size_t index = begin / PAGE_BYTES, base = index * PAGE_BYTES;
        size_t stop = end - base < PAGE_BYTES ? end - base : PAGE_BYTES;
        if (!update_page(&shadow->pages[index], base, (uint32_t)(begin - base), (uint32_t)stop,
                         visit, context)) {
            return false;
        }
        begin = base + stop;
    }
    return true;
}

void tdp_shadow_free(tdp_shadow *shadow) {
    for (size_t i = 0; i < shadow->page_count; i++) {
        free(shadow->pages[i].many);
    }
    free(shadow->pages);
}
