#include "fuzz/triage/region.h"

#include "core/integer.h"

/* A clause is trusted while it holds at least this many failures for each pass. */
enum { FAILURES_PER_PASS = 4, CORE_FAILURES = 40 };

static bool is_trusted(const td_clause *clause) {
    return clause->failed >= FAILURES_PER_PASS * clause->passed;
}

td_whereabouts td_region_locate(const td_region *region, const td_traits *traits) {
    if (region->hallmark.exists && td_traits_include(traits, &region->hallmark.trait)) {
        return TD_INSIDE;
    }
    if (region->failures == 0 || !td_traits_include(traits, &region->hull.traits)) {
        return TD_OUTSIDE;
    }
    for (int i = 0; !region->hallmark.exists && i < region->clause_count; i++) {
        if (is_trusted(&region->clauses[i]) &&
            td_traits_include(traits, &region->clauses[i].traits)) {
            return TD_INSIDE;
        }
    }
    return TD_NEAR;
}

/* How many of all passing cases so far had these traits, estimated from the latest. */
static int64_t passes_within(const td_traits *traits, const td_passes *passes) {
    int64_t kept = td_min(passes->seen, TD_RECENT_PASSES);
    int64_t within = 0;
    for (int64_t i = 0; i < kept; i++) {
        within += td_traits_include(&passes->at[i], traits);
    }
    return kept > 0 ? within * passes->seen / kept : 0;
}

static bool stretch(td_clause *clause, const td_traits *traits, const td_passes *passes) {
    td_clause wider = *clause;
    wider.failed++;
    if (!td_traits_include(traits, &clause->traits)) {
        td_traits_intersect(&wider.traits, traits);
        wider.passed = passes_within(&wider.traits, passes);
    }
    if (is_trusted(&wider)) {
        *clause = wider;
    }
    return is_trusted(&wider);
}

bool td_clause_could_hold(const td_clause *clause, const td_traits *traits,
                          const td_passes *passes) {
    td_clause copy = *clause;
    return stretch(&copy, traits, passes);
}

const td_clause *td_region_core(const td_region *region) {
    for (int i = 0; i < region->clause_count; i++) {
        const td_clause *clause = &region->clauses[i];
        if (is_trusted(clause) && clause->failed >= CORE_FAILURES &&
            2 * clause->failed > region->failures) {
            return clause;
        }
    }
    return NULL;
}

static int64_t worth(const td_clause *clause) {
    return is_trusted(clause) ? clause->failed : 0;
}

bool td_region_add_failure(td_region *region, const td_traits *traits, const td_passes *passes) {
    if (region->failures++ == 0) {
        region->hull.traits = *traits;
    }
    td_traits_intersect(&region->hull.traits, traits);
    td_hallmark_add_failure(&region->hallmark, traits);
    int weakest = 0;
    for (int i = 0; i < region->clause_count; i++) {
        td_clause *clause = &region->clauses[i];
        if (is_trusted(clause) && td_traits_include(traits, &clause->traits)) {
            return stretch(clause, traits, passes);
        }
    }
    for (int i = 0; i < region->clause_count; i++) {
        if (stretch(&region->clauses[i], traits, passes)) {
            return true;
        }
        weakest = worth(&region->clauses[i]) <= worth(&region->clauses[weakest]) ? i : weakest;
    }
    int place = region->clause_count < TD_CLAUSES ? region->clause_count++ : weakest;
    region->clauses[place] = (td_clause){*traits, 1, 0};
    return false;
}

void td_region_add_pass(td_region *region, const td_traits *traits) {
    td_hallmark_add_pass(&region->hallmark, traits);
    for (int i = 0; i < region->clause_count; i++) {
        region->clauses[i].passed += td_traits_include(traits, &region->clauses[i].traits);
    }
}
