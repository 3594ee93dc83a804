/* The search for a declarable arithmetic that would have accepted a failing output. */
#include <float.h>

#include "oracle/state.h"

/* A set of words is a bit for each. */
enum { FLUSH = 1, NORMALISED = 2, TF32 = 4, BF16 = 8, TRANSFORM = 16, STORAGE = 32, WORDS = 6 };

static td_contract with_words(td_contract contract, unsigned words) {
    contract.flush |= (words & FLUSH) != 0;
    contract.normalised_coordinates |= (words & NORMALISED) != 0;
    contract.transform |= (words & TRANSFORM) != 0;
    contract.storage_math |= (words & STORAGE) != 0;
    if (words & (TF32 | BF16)) {
        contract.operands = words & BF16 ? TD_OPERANDS_BF16 : TD_OPERANDS_TF32;
    }
    return contract;
}

/* The words that are not declared yet, and mean something for this problem. */
static unsigned words_on_offer(const td_oracle *oracle, const td_contract *declared) {
    td_dtype dtype = oracle->problem.dtype;
    if (oracle->storage->is_integer) {
        return 0;
    }
    return (declared->flush ? 0 : FLUSH) |
           (oracle->samples && !declared->normalised_coordinates ? NORMALISED : 0) |
           (dtype == TD_F32 && declared->operands == TD_OPERANDS_FULL ? TF32 : 0) |
           (dtype != TD_BF16 && declared->operands != TD_OPERANDS_BF16 ? BF16 : 0) |
           (td_transform_is_plausible(oracle) && !declared->transform ? TRANSFORM : 0) |
           (dtype != TD_F32 && !declared->storage_math ? STORAGE : 0);
}

/* Normalised 16-bit coordinates can be off by most of a pixel, which would excuse any fault. */
static bool is_worth_trying(const td_oracle *oracle, const td_contract *declared, unsigned words) {
    td_contract tried = with_words(*declared, words);
    bool blurs = tried.normalised_coordinates && tried.storage_math && oracle->storage->bytes == 2;
    return !(words & TF32 && words & BF16) && !(blurs && words & NORMALISED);
}

static bool passes_with(td_oracle *oracle, const td_contract *declared, unsigned words,
                        double *const got[TD_MAX_TENSORS]) {
    td_contract tried = with_words(*declared, words);
    td_comparison comparison;
    td_derive(oracle, &tried, declared);
    td_oracle_compare(oracle, &(td_tolerance){0}, got, &comparison);
    return comparison.kind == TD_KIND_NONE;
}

/* The sum of the bounds held, where an infinite one outweighs any finite one. */
static double looseness(const td_oracle *oracle) {
    const td_operands *operands = oracle->problem.operands;
    double total = 0;
    for (int t = 0; t < operands->count; t++) {
        for (int64_t i = 0; td_is_output(&operands->at[t]) && i < operands->at[t].count; i++) {
            total += td_smaller(oracle->outputs[t].bound[i], 0x1p128);
        }
    }
    return total;
}

static bool shows_a_subnormal(const td_oracle *oracle) {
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

/* Of the accepting sets of `size` words, the one with the tightest bounds; 0 if there is none.
 * Flushing comes last if no input or output is subnormal: in f16, its slack for intermediate values
 * can cover another rounding by chance. */
static unsigned mildest_of_size(td_oracle *oracle, const td_contract *declared, unsigned offered,
                                int size, double *const got[TD_MAX_TENSORS]) {
    unsigned best = 0;
    double tightest = INFINITY;
    unsigned unlikely = shows_a_subnormal(oracle) ? 0 : FLUSH;
    for (unsigned words = 1; words <= offered; words++) {
        if (words & ~offered || __builtin_popcount(words) != size ||
            !is_worth_trying(oracle, declared, words) ||
            !passes_with(oracle, declared, words, got)) {
            continue;
        }
        double total = words & unlikely ? DBL_MAX : looseness(oracle);
        if (total < tightest) {
            tightest = total;
            best = words;
        }
    }
    return best;
}

bool td_oracle_excuse(td_oracle *oracle, const td_contract *declared,
                      double *const got[TD_MAX_TENSORS], td_contract *accepting) {
    unsigned offered = words_on_offer(oracle, declared), words = 0;
    /* What all the words together refuse, fewer refuse too. */
    if (offered && passes_with(oracle, declared, offered, got)) {
        for (int size = 1; size <= WORDS && !words; size++) {
            words = mildest_of_size(oracle, declared, offered, size, got);
        }
    }
    *accepting = with_words(*declared, words);
    td_derive(oracle, declared, declared);
    return words != 0;
}
