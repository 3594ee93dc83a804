#include "fuzz/triage/traits.h"

#include <string.h>

#include "core/integer.h"

enum { AXES_SEEN = 3, MOST_COMPARED = 26 };

typedef struct {
    td_traits *traits;
    unsigned used;
} writer;

static void put(writer *to, bool trait) {
    if (to->used < 64 * TD_TRAIT_WORDS) {
        to->traits->word[to->used / 64] |= (uint64_t)trait << to->used % 64;
    }
    to->used++;
}

static void put_both(writer *to, bool trait) {
    put(to, trait);
    put(to, !trait);
}

static void put_choice(writer *to, int value, int count) {
    for (int i = 0; i < count; i++) {
        put_both(to, value == i);
    }
}

static void put_number(writer *to, int64_t value) {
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

/* A list of any length is seen as its first value, its least and its greatest. */
static int64_t seen_value(const td_shape *shape, int q, int view) {
    int64_t value = td_shape_get(shape, q, shape->op->axes ? view : 0);
    for (int axis = 1; !shape->op->axes && view > 0 && axis < shape->axes; axis++) {
        value = (view == 1 ? td_min : td_max)(value, td_shape_get(shape, q, axis));
    }
    return value;
}

/* Hints have no fixed list, so each sets one bit of a word by its hash. */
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
    writer to = {traits, 64};
    put_choice(&to, c->dtype, TD_DTYPES);
    put_choice(&to, c->layout, TD_LAYOUTS);
    put_choice(&to, c->fill, TD_FILLS);
    put_choice(&to, c->guard, TD_GUARDS);
    int64_t compared[MOST_COMPARED];
    int count = 0;
    for (int q = 0; q < op->quantity_count; q++) {
        int views = !op->quantities[q].per_axis ? 1 : op->axes ? op->axes : AXES_SEEN;
        for (int view = 0; view < views; view++) {
            int64_t value = seen_value(&c->shape, q, view);
            put_number(&to, value);
            if (q < op->param_count && op->quantities[q].role != TD_ROLE_FLAG &&
                count < MOST_COMPARED) {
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

bool td_traits_include(const td_traits *all, const td_traits *some) {
    for (int i = 0; i < TD_TRAIT_WORDS; i++) {
        if (some->word[i] & ~all->word[i]) {
            return false;
        }
    }
    return true;
}

void td_traits_intersect(td_traits *traits, const td_traits *other) {
    for (int i = 0; i < TD_TRAIT_WORDS; i++) {
        traits->word[i] &= other->word[i];
    }
}
