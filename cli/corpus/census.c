#include "cli/corpus/census.h"

#include <string.h>

#include "fuzz/generate/classes.h"

enum { DTYPES, LAYOUTS, FILLS, CLASSES, KINDS };

_Static_assert((int)TD_CLASSES <= (int)TD_FACET_VALUES, "a facet holds every class");

static td_facet facet_of(const char *name, const td_vocabulary *values, unsigned wanted) {
    td_facet facet = {.name = name, .wanted = wanted};
    for (int i = 0; i < values->count; i++) {
        facet.values[i] = values->names[i];
    }
    return facet;
}

void td_census_init(td_census *census) {
    const char *names[TD_CLASSES];
    td_vocabulary classes = {"class", TD_CLASSES, names};
    for (int i = 0; i < TD_CLASSES; i++) {
        names[i] = td_class_name(i);
    }
    memset(census, 0, sizeof *census);
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        td_facet *facets = census->facets[i];
        facets[DTYPES] = facet_of("dtypes", &td_dtypes, op->dtypes);
        facets[LAYOUTS] = facet_of("layouts", &td_layouts, op->layouts);
        facets[FILLS] = facet_of("fills", &td_fills, (1U << TD_FILLS) - 1);
        facets[CLASSES] = facet_of("classes", &classes, td_classes_for(op));
        facets[KINDS] = facet_of("kinds", &td_kinds, 0);
    }
}

void td_census_add(td_census *census, const td_case *c) {
    int op = td_op_index(c->shape.op);
    td_facet *facets = census->facets[op];
    census->cases[op]++;
    facets[DTYPES].counts[c->dtype]++;
    facets[LAYOUTS].counts[c->layout]++;
    facets[FILLS].counts[c->fill]++;
    facets[KINDS].counts[c->found.kind] += c->found.kind != TD_KIND_NONE;
    unsigned classes = td_classes_of(c);
    for (int i = 0; i < TD_CLASSES; i++) {
        facets[CLASSES].counts[i] += classes >> i & 1;
    }
}

bool td_facet_lacks(const td_facet *facet, int value) {
    return facet->counts[value] == 0 && (facet->wanted >> value & 1);
}
