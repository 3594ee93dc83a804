/* Coverage features for what edge coverage cannot tell an engine about a case: its type, layout,
 * kind of input data (fill), fault classes (generate/fault_classes.h), marked code paths, and the
 * magnitudes and vector tails of its extents. */
#include "fuzz/engines/in_process/harness.h"

#include "fuzz/generate/edit.h"
#include "fuzz/generate/fault_classes.h"
#include "fuzz/generate/random.h"

enum { LANES = 16 };
typedef enum { FORMAT = 1, FILL, CLASS, PATH, MAGNITUDE, TAIL } feature_family;

#define EXTRA_COUNTERS __attribute__((section("__libfuzzer_extra_counters"), aligned(8), used))
EXTRA_COUNTERS uint8_t td_features[TD_FEATURES];

void td_features_mark(uint64_t feature) {
    td_features[td_hash(0, feature) % TD_FEATURES] = 1;
}

static void mark(feature_family family, const td_case *c, int64_t subject, int64_t value) {
    uint64_t kind = td_hash(family, (uint64_t)td_op_index(c->shape.op));
    td_features_mark(td_hash(td_hash(kind, (uint64_t)subject), (uint64_t)value));
}

/* Classifies an extent by whether it exceeds one vector, and by whether its tail has no element,
 * one, all but one, or some other number. */
static int64_t tail_class(int64_t extent) {
    int64_t rest = extent % LANES;
    return (extent > LANES) * 4 + (rest == LANES - 1 ? 3 : td_min(rest, 2));
}

/* 0, 1 and 2 each have a class. Larger values share one for each power of four. */
static int64_t magnitude_class(int64_t value) {
    if (value < 0) {
        return -magnitude_class(-value);
    }
    return value < 3 ? value : 2 + (64 - __builtin_clzll(value)) / 2;
}

/* The same for a real number's ordinal, which grows by 2^24 with each power of four. */
static int64_t real_class(int64_t ordinal) {
    return ordinal / (1 << 24);
}

void td_features_mark_case(const td_case *c) {
    mark(FORMAT, c, c->dtype, c->layout);
    mark(FILL, c, c->dtype, c->fill);
    for (unsigned classes = td_fault_classes_of(c); classes; classes &= classes - 1) {
        mark(CLASS, c, __builtin_ctz(classes), c->dtype);
    }
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    for (int i = td_shape_fields(&c->shape, c->shape.op->quantity_count, fields) - 1; i >= 0; i--) {
        td_role role = c->shape.op->quantities[fields[i].quantity].role;
        int64_t value = td_shape_get(&c->shape, fields[i].quantity, fields[i].axis);
        /* Axes from the third on share their features. */
        int64_t subject = fields[i].quantity * TD_MAX_AXES + td_min(fields[i].axis, 2);
        mark(MAGNITUDE, c, subject,
             role == TD_ROLE_REAL ? real_class(value) : magnitude_class(value));
        if (td_is_extent(role) || role == TD_ROLE_PRODUCT) {
            mark(TAIL, c, subject, tail_class(value));
        }
    }
}

void td_features_mark_path(const td_case *c, int path) {
    mark(PATH, c, path, 0);
}
