#include "fuzz/triage/hallmark.h"

#include "core/integer.h"

enum { LEAST_CASES = 48, FAILURES_PER_PASS = 4, COMMON_ONE_IN = 5 };

#define LEAST_CONTRAST 0.25

static void count(td_trait_counts *counts, const td_traits *traits, const td_traits *candidates) {
    counts->cases++;
    for (int word = 0; word < TD_TRAIT_WORDS; word++) {
        for (uint64_t bits = traits->word[word] & candidates->word[word]; bits; bits &= bits - 1) {
            counts->with[64 * word + __builtin_ctzll(bits)]++;
        }
    }
}

static double share(const td_trait_counts *counts, int trait) {
    return (double)counts->with[trait] / (double)counts->cases;
}

/* Youden's index: the share of failures with the trait, less that of passes. */
static void choose(td_hallmark *hallmark) {
    const td_trait_counts *failed = &hallmark->failed;
    const td_trait_counts *passed = &hallmark->passed;
    int best = 0;
    double highest = 0;
    for (int i = 0; i < TD_COUNT(failed->with); i++) {
        double contrast = failed->with[i] ? share(failed, i) - share(passed, i) : 0;
        if (contrast > highest) {
            highest = contrast;
            best = i;
        }
    }
    hallmark->exists = highest >= LEAST_CONTRAST &&
                       failed->with[best] >= FAILURES_PER_PASS * passed->with[best] &&
                       COMMON_ONE_IN * failed->with[best] >= failed->cases + passed->cases;
    hallmark->trait = (td_traits){0};
    hallmark->trait.word[best / 64] = UINT64_C(1) << best % 64;
}

void td_hallmark_add_pass(td_hallmark *hallmark, const td_traits *traits) {
    count(&hallmark->passed, traits, &hallmark->candidates);
}

void td_hallmark_add_failure(td_hallmark *hallmark, const td_traits *traits) {
    count(&hallmark->failed, traits, &hallmark->candidates);
    if (td_min(hallmark->failed.cases, hallmark->passed.cases) >= LEAST_CASES) {
        choose(hallmark);
    }
}
