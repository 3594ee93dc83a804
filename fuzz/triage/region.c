#include "fuzz/triage/region.h"

#include <string.h>

#include "core/integer.h"

/* The limit on compared parameters keeps their pairs within TD_TRAIT_WORDS. */
enum { SAMPLES_OF_A_LIST = 3, MAX_COMPARED_PARAMS = 26 };

/* A trait (see region.h) becomes the predictor after MIN_CASES failures and as many passes, if
 * cases with it fail FAILURES_PER_PASS times as often as they pass, and those failures are at least
 * one in COMMON_ONE_IN of all cases. */
enum { MIN_CASES = 48, FAILURES_PER_PASS = 4, COMMON_ONE_IN = 5 };
static const double least_youden_index = 0.25;

/* Appends traits to a set, one bit after another. */
typedef struct {
    td_traits *traits;
    unsigned used;
} trait_writer;

static void put(trait_writer *to, bool trait) {
    if (to->used < 64 * TD_TRAIT_WORDS) {
        to->traits->word[to->used / 64] |= (uint64_t)trait << to->used % 64;
    }
    to->used++;
}

/* A property and its negation, since a region is made only of traits that are present. */
static void put_both(trait_writer *to, bool trait) {
    put(to, trait);
    put(to, !trait);
}

static void put_choice(trait_writer *to, int value, int count) {
    for (int i = 0; i < count; i++) {
        put_both(to, value == i);
    }
}

/* Appends traits for a number's size, and for its remainders by vector and tile widths. */
static void put_number(trait_writer *to, int64_t value) {
    static const int64_t thresholds[] = {5,   8,   9,   16,  17,  32,   33,   64,   65,
                                         128, 129, 256, 257, 512, 1024, 2048, 4096, 32768};
    for (int64_t small = 1; small <= 4; small++) {
        put_both(to, value >= small);
    }
    for (int i = 0; i < TD_COUNT(thresholds); i++) {
        put(to, value >= thresholds[i]);
    }
    for (int64_t block = 2; block <= 64; block *= 2) {
        put_both(to, value % block == 0);
        put(to, value % block == 1);
        put(to, value % block == block - 1);
    }
}

/* Appends traits for where a value lies in its range, and for its sign. */
static void put_place_in_range(trait_writer *to, const td_quantity *param, int64_t value) {
    enum { PARTS = 4 };
    for (int part = 1; part < PARTS; part++) {
        put_both(to, value - param->min >= (param->max - param->min) / PARTS * part);
    }
    put_both(to, value < 0);
    put_both(to, value == 0);
}

/* One of the values that stand for a quantity: its value on each axis or, if the operator lets a
 * case choose the number of axes, its first, least and greatest value. */
static int64_t sample_value(const td_shape *shape, int q, int sample) {
    int64_t value = td_shape_get(shape, q, shape->op->axes ? sample : 0);
    for (int axis = 1; !shape->op->axes && sample > 0 && axis < shape->axes; axis++) {
        value = (sample == 1 ? td_min : td_max)(value, td_shape_get(shape, q, axis));
    }
    return value;
}

/* Each target has its own tuning hints, so a hint and its value are hashed to one of 63 bits. The
 * last bit says whether the case sets `threads`. */
static uint64_t hint_bits(const td_tuning *tuning) {
    uint64_t bits = 0;
    for (int i = 0; i < tuning->count; i++) {
        uint64_t hash = (uint64_t)tuning->at[i].name[0];
        for (const char *letter = tuning->at[i].value; *letter; letter++) {
            hash = td_hash(hash, (uint64_t)*letter);
        }
        bits |= UINT64_C(1) << hash % 63;
    }
    return bits | (uint64_t)(td_tuning_get(tuning, "threads") != NULL) << 63;
}

void td_traits_of(const td_case *c, td_traits *traits) {
    const td_op *op = c->shape.op;
    memset(traits, 0, sizeof *traits);
    traits->word[0] = hint_bits(&c->tuning);
    trait_writer to = {traits, 64};
    put_choice(&to, c->dtype, TD_DTYPES);
    put_choice(&to, c->layout, TD_LAYOUTS);
    put_choice(&to, c->fill, TD_FILLS);
    put_choice(&to, c->guard, TD_GUARDS);
    int64_t compared[MAX_COMPARED_PARAMS];
    int count = 0;
    for (int q = 0; q < op->quantity_count; q++) {
        int samples = !op->quantities[q].per_axis ? 1 : op->axes ? op->axes : SAMPLES_OF_A_LIST;
        for (int sample = 0; sample < samples; sample++) {
            int64_t value = sample_value(&c->shape, q, sample);
            td_role role = op->quantities[q].role;
            if (role == TD_ROLE_REAL || role == TD_ROLE_VALUE) {
                put_place_in_range(&to, &op->quantities[q], value);
            }
            if (role == TD_ROLE_REAL) {
                continue;
            }
            put_number(&to, value);
            if (q < op->param_count && role != TD_ROLE_FLAG && count < MAX_COMPARED_PARAMS) {
                compared[count++] = value;
            }
        }
    }
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++) {
            put_both(&to, compared[i] == compared[j]);
            put(&to, compared[i] < compared[j]);
            put(&to, compared[i] > compared[j]);
        }
    }
}

bool td_traits_overlap(const td_traits *a, const td_traits *b) {
    uint64_t shared = 0;
    for (int i = 0; i < TD_TRAIT_WORDS; i++) {
        shared |= a->word[i] & b->word[i];
    }
    return shared != 0;
}

void td_region_init(td_region *region, const td_case *minimised) {
    memset(region, 0, sizeof *region);
    memset(&region->required, 0xff, sizeof region->required);
    td_traits_of(minimised, &region->candidates);
}

td_proximity td_region_locate(const td_region *region, const td_traits *traits) {
    if (td_traits_overlap(traits, &region->predictor)) {
        return TD_INSIDE;
    }
    for (int i = 0; i < TD_TRAIT_WORDS; i++) {
        if (region->required.word[i] & ~traits->word[i]) {
            return TD_OUTSIDE;
        }
    }
    return TD_NEAR;
}

static void count(td_trait_counts *counts, const td_traits *traits, const td_traits *candidates) {
    counts->cases++;
    for (int word = 0; word < TD_TRAIT_WORDS; word++) {
        for (uint64_t bits = traits->word[word] & candidates->word[word]; bits; bits &= bits - 1) {
            counts->with[64 * word + __builtin_ctzll(bits)]++;
        }
    }
}

static double share_with(const td_trait_counts *counts, int trait) {
    return (double)counts->with[trait] / (double)counts->cases;
}

/* The best trait has the highest Youden index: the share of failures that have it, less the share
 * of passes that do. */
static void choose_predictor(td_region *region) {
    const td_trait_counts *failed = &region->failed;
    const td_trait_counts *passed = &region->passed;
    int best = 0;
    double highest = 0;
    for (int i = 0; i < TD_COUNT(failed->with); i++) {
        double index = failed->with[i] ? share_with(failed, i) - share_with(passed, i) : 0;
        if (index > highest) {
            highest = index;
            best = i;
        }
    }
    region->predictor = (td_traits){0};
    if (highest >= least_youden_index &&
        failed->with[best] >= FAILURES_PER_PASS * passed->with[best] &&
        COMMON_ONE_IN * failed->with[best] >= failed->cases + passed->cases) {
        region->predictor.word[best / 64] = UINT64_C(1) << best % 64;
    }
}

void td_region_add_failure(td_region *region, const td_traits *traits) {
    region->failures++;
    for (int i = 0; i < TD_TRAIT_WORDS; i++) {
        region->required.word[i] &= traits->word[i];
    }
    count(&region->failed, traits, &region->candidates);
    if (td_min(region->failed.cases, region->passed.cases) >= MIN_CASES) {
        choose_predictor(region);
    }
}

void td_region_add_pass(td_region *region, const td_traits *traits) {
    count(&region->passed, traits, &region->candidates);
}

void td_region_note_if_lacking(const td_region *region, const td_traits *traits,
                               td_traits *lacking) {
    for (int i = 0; i < TD_TRAIT_WORDS; i++) {
        lacking->word[i] |= region->predictor.word[i] & ~traits->word[i];
    }
}
