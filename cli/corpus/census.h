/* What a set of cases covers, and what it lacks. */
#ifndef TD_CLI_CORPUS_CENSUS_H
#define TD_CLI_CORPUS_CENSUS_H

#include "core/case.h"

enum { TD_FACETS = 5, TD_FACET_VALUES = 32 };

/* One way to sort an operator's cases, such as by type. */
typedef struct {
    const char *name;
    const char *values[TD_FACET_VALUES];
    unsigned wanted; /* a bit for each value that a full corpus would hold */
    int64_t counts[TD_FACET_VALUES];
} td_facet;

typedef struct {
    int64_t cases[TD_MAX_OPS];
    td_facet facets[TD_MAX_OPS][TD_FACETS];
} td_census;

void td_census_init(td_census *census);
void td_census_add(td_census *census, const td_case *c);

bool td_facet_lacks(const td_facet *facet, int value);

#endif
