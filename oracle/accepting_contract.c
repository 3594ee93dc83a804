/* After a failure, searches for a looser arithmetic (td_contract) under which the output would have
 * passed. Each relaxation is a profile word, such as flush=1; docs/oracle.md lists them. The user
 * can then tell a precision choice from a wrong result. */
#include <float.h>
#include <stdlib.h>

#include "oracle/state.h"

/* One bit for each word. */
enum {
    FLUSH = 1,
    NORMALISED = 2,
    TF32 = 4,
    BF16 = 8,
    TRANSFORM = 16,
    STORAGE = 32,
    STORE_STATISTICS = 64,
    STORE_ALL = 128,
    WORD_COUNT = 8
};

static td_contract with_words(td_contract contract, unsigned words) {
    contract.flush |= (words & FLUSH) != 0;
    contract.normalised_coordinates |= (words & NORMALISED) != 0;
    contract.transform |= (words & TRANSFORM) != 0;
    contract.storage_math |= (words & STORAGE) != 0;
    if (words & (TF32 | BF16)) {
        contract.operands = words & BF16 ? TD_OPERANDS_BF16 : TD_OPERANDS_TF32;
    }
    if (words & (STORE_STATISTICS | STORE_ALL)) {
        contract.store = words & STORE_ALL ? TD_STORE_ALL : TD_STORE_STATISTICS;
    }
    return contract;
}

/* The words that are not declared yet, and mean something for this problem. */
static unsigned candidate_words(const td_oracle *oracle, const td_contract *declared) {
    td_dtype dtype = oracle->rules.storage;
    if (oracle->storage->is_integer) {
        return 0;
    }
    unsigned words = (declared->flush ? 0 : FLUSH) |
                     (dtype == TD_F32 && declared->operands == TD_OPERANDS_FULL ? TF32 : 0) |
                     (dtype != TD_BF16 && declared->operands != TD_OPERANDS_BF16 ? BF16 : 0) |
                     (dtype != TD_F32 && !declared->storage_math ? STORAGE : 0);
    if (oracle->problem.shape->op->signature) {
        return words |
               (dtype != TD_F32 && declared->store == TD_STORE_OPERANDS ? STORE_STATISTICS : 0) |
               (dtype != TD_F32 && declared->store != TD_STORE_ALL ? STORE_ALL : 0);
    }
    return words | (oracle->interpolates && !declared->normalised_coordinates ? NORMALISED : 0) |
           (td_transform_is_plausible(oracle) && !declared->transform ? TRANSFORM : 0);
}

/* tf32 and bf16 exclude each other, as do the two stores. Normalised coordinates in 16-bit
 * arithmetic can be off by most of a pixel, and so would accept any fault. */
static bool is_worth_trying(const td_oracle *oracle, const td_contract *declared, unsigned words) {
    td_contract tried = with_words(*declared, words);
    bool has_coarse_coordinates =
        tried.normalised_coordinates && tried.storage_math && oracle->storage->bytes == 2;
    return !(words & TF32 && words & BF16) && !(words & STORE_STATISTICS && words & STORE_ALL) &&
           !(has_coarse_coordinates && words & NORMALISED);
}

/* One search. Once the reference fails, nothing passes any more. */
typedef struct {
    td_oracle *oracle;
    const td_contract *declared;
    double *const *got;
    /* For each output, the elements that fail under the declared contract; NULL if a word may leave
     * them unjudged. */
    bool *failing[TD_MAX_TENSORS];
    unsigned required;                /* words without which the output fails */
    bool is_vacuous[1 << WORD_COUNT]; /* for each set of words that was tried */
    bool failed;
    td_error *error;
} search;

/* Past exp or a division, no data are exact, and a 16-bit bound soon admits any value. A word that
 * accepts only in that way explains nothing. */
static bool note_failing_elements(search *s) {
    const td_oracle *oracle = s->oracle;
    const td_operands *operands = oracle->problem.operands;
    if (!oracle->problem.shape->op->signature && !oracle->has_softmax) {
        return true;
    }
    for (int t = 0; t < operands->count; t++) {
        int64_t count = operands->at[t].count;
        if (!s->got[t] || !td_is_output(&operands->at[t]) || count == 0) {
            continue;
        }
        s->failing[t] = calloc((size_t)count, sizeof(bool));
        if (!s->failing[t]) {
            return td_fail_system(s->error, "cannot list the failing elements");
        }
        for (int64_t i = 0; i < count; i++) {
            s->failing[t][i] = !td_oracle_accepts(oracle, &(td_tolerance){0}, t, i, s->got[t][i]);
        }
    }
    return true;
}

static bool leaves_a_failure_unjudged(const search *s) {
    const td_operands *operands = s->oracle->problem.operands;
    for (int t = 0; t < operands->count; t++) {
        for (int64_t i = 0; s->failing[t] && i < operands->at[t].count; i++) {
            if (s->failing[t][i] && td_oracle_is_unjudged(s->oracle, t, i)) {
                return true;
            }
        }
    }
    return false;
}

static bool passes_with(search *s, unsigned words) {
    td_contract tried = with_words(*s->declared, words);
    s->failed = s->failed || !td_derive_bounds(s->oracle, &tried, s->declared, s->error);
    if (s->failed) {
        return false;
    }
    td_comparison comparison;
    td_oracle_compare(s->oracle, &(td_tolerance){0}, s->got, &comparison);
    return comparison.kind == TD_KIND_NONE;
}

/* Each trial runs the reference, so this skips those whose result follows from earlier ones. */
static bool explains(search *s, unsigned words) {
    if (s->required & ~words) {
        return false;
    }
    for (unsigned subset = words; subset; subset = (subset - 1) & words) {
        if (s->is_vacuous[subset]) {
            return false;
        }
    }
    bool passes = passes_with(s, words);
    s->is_vacuous[words] = !s->failed && leaves_a_failure_unjudged(s);
    return passes && !s->is_vacuous[words];
}

/* The sum of the current bounds. An infinite bound counts as 2^128, above any finite f32. */
static double total_bound(const td_oracle *oracle) {
    const td_operands *operands = oracle->problem.operands;
    double total = 0;
    for (int t = 0; t < operands->count; t++) {
        for (int64_t i = 0; td_is_output(&operands->at[t]) && i < operands->at[t].count; i++) {
            total += td_smaller(oracle->outputs[t].bound[i], 0x1p128);
        }
    }
    return total;
}

static bool has_subnormal(const td_oracle *oracle) {
    const td_operands *operands = oracle->problem.operands;
    for (int t = 0; t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        const double *values =
            td_is_output(operand) ? oracle->outputs[t].want : oracle->problem.inputs->at[t];
        for (int64_t i = 0; operand->rank > 0 && i < operand->count; i++) {
            if (values[i] != 0 && fabs(values[i]) < oracle->storage->tiny) {
                return true;
            }
        }
    }
    return false;
}

/* Among the sets of `size` words that accept the output, returns the one with the tightest bounds,
 * or 0. Sets with flush=1 rank last if no input or output is subnormal, because in f16 its
 * allowance for intermediate values can cover an unrelated rounding by chance. */
static unsigned tightest_accepting_set(search *s, unsigned candidates, int size) {
    const td_oracle *oracle = s->oracle;
    unsigned best = 0;
    double tightest = INFINITY;
    unsigned unlikely = has_subnormal(oracle) ? 0 : FLUSH;
    for (unsigned words = 1; words <= candidates; words++) {
        if (words & ~candidates || __builtin_popcount(words) != size ||
            !is_worth_trying(oracle, s->declared, words) || !explains(s, words)) {
            continue;
        }
        double total = words & unlikely ? DBL_MAX : total_bound(oracle);
        if (total < tightest) {
            tightest = total;
            best = words;
        }
    }
    return best;
}

/* Returns the words that accept the output, or 0. */
static unsigned accepting_words(search *s) {
    unsigned candidates = candidate_words(s->oracle, s->declared), words = 0;
    /* If the output fails with all the words together, it fails with any subset too. */
    if (!candidates || !passes_with(s, candidates)) {
        return 0;
    }
    s->required = candidates & STORAGE && !passes_with(s, candidates & ~STORAGE) ? STORAGE : 0;
    for (unsigned store = STORE_STATISTICS; store <= STORE_ALL; store *= 2) {
        if (candidates & store && explains(s, store)) {
            return store;
        }
    }
    for (int size = 1; size <= WORD_COUNT && !words; size++) {
        words = tightest_accepting_set(s, candidates, size);
    }
    return words;
}

bool td_find_accepting_contract(td_oracle *oracle, const td_contract *declared,
                                double *const got[TD_MAX_TENSORS], td_contract *accepting,
                                bool *found, td_error *error) {
    search s = {.oracle = oracle, .declared = declared, .got = got, .error = error};
    s.failed = !note_failing_elements(&s);
    unsigned words = accepting_words(&s);
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        free(s.failing[t]);
    }
    *accepting = with_words(*declared, words);
    *found = words != 0;
    return !s.failed && td_derive_bounds(oracle, declared, declared, error);
}
