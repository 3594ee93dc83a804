#include "fuzz/engines/inside/features.h"

#include "fuzz/generate/edit.h"
#include "fuzz/generate/fault_classes.h"
#include "fuzz/generate/random.h"

enum { LANES = 16 };
typedef enum { FORMAT = 1, FILL, CLASS, PATH, MAGNITUDE, TAIL } family;

#define EXTRA_COUNTERS __attribute__((section("__libfuzzer_extra_counters"), aligned(8), used))
EXTRA_COUNTERS uint8_t td_features[TD_FEATURES];

void td_features_mark(uint64_t feature) {
    td_features[td_hash(0, feature) % TD_FEATURES] = 1;
}

static void mark(family of, const td_case *c, int64_t subject, int64_t value) {
    uint64_t kind = td_hash(of, (uint64_t)td_op_index(c->shape.op));
    td_features_mark(td_hash(td_hash(kind, (uint64_t)subject), (uint64_t)value));
}

/* Whether the extent is short of a vector, and whether its tail is none, 1, all but 1, or other. */
static int64_t tail_of(int64_t extent) {
    int64_t rest = extent % LANES;
    return (extent > LANES) * 4 + (rest == LANES - 1 ? 3 : td_min(rest, 2));
}

void td_features_mark_case(const td_case *c) {
    mark(FORMAT, c, c->dtype, c->layout);
    mark(FILL, c, c->dtype, c->fill);
    for (unsigned classes = td_fault_classes_of(c); classes; classes &= classes - 1) {
        mark(CLASS, c, __builtin_ctz(classes), c->dtype);
    }
    td_shape_field slots[TD_MAX_SHAPE_FIELDS];
    for (int i = td_shape_fields(&c->shape, c->shape.op->quantity_count, slots) - 1; i >= 0; i--) {
        td_role role = c->shape.op->quantities[slots[i].quantity].role;
        int64_t value = td_shape_get(&c->shape, slots[i].quantity, slots[i].axis);
        int64_t subject = slots[i].quantity * TD_MAX_AXES + td_min(slots[i].axis, 2);
        mark(MAGNITUDE, c, subject, value < 3 ? -value : (64 - __builtin_clzll(value)) / 2);
        if (role == TD_ROLE_CHANNELS || role == TD_ROLE_SIZE || role == TD_ROLE_PRODUCT) {
            mark(TAIL, c, subject, tail_of(value));
        }
    }
}

void td_features_mark_path(const td_case *c, int path) {
    mark(PATH, c, path, 0);
}
