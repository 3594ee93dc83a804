/* Learns which numbers of a shape the kernel compares with which values (see mutate.h). A faulty
 * target can overwrite the table, so each index read from it is first reduced into range. */
#include "fuzz/engines/guided/mutate.h"

enum { MAX_PROBES = 8, LARGEST_USEFUL_VALUE = 1 << 20, LONGEST_CHAIN = 12 };

static int traced_fields(const td_shape *shape, td_shape_field fields[TD_MAX_SHAPE_FIELDS]) {
    return (int)td_min(td_shape_fields(shape, shape->op->quantity_count, fields), TD_TRACED_FIELDS);
}

void td_trace_begin(td_trace *trace, td_comparisons *table, const td_shape *shape) {
    *trace = (td_trace){table, (uint8_t)td_op_index(shape->op), (uint8_t)shape->axes, .fields = 0};
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    for (int i = traced_fields(shape, fields) - 1; i >= 0; i--) {
        trace->values[i] = td_shape_get(shape, fields[i].quantity, fields[i].axis);
        td_role role = shape->op->quantities[fields[i].quantity].role;
        trace->fields |= (uint64_t)(role != TD_ROLE_FLAG && role != TD_ROLE_REAL) << i;
    }
}

/* Returns the index of the comparison at `address`, and adds it if it is new. Returns 0 if there is
 * no room. */
static uint16_t find_operand(const td_trace *trace, uint64_t address) {
    td_comparisons *table = trace->table;
    /* `axes` takes 6 bits, and `op` 8. */
    uint64_t key = address << 14 | (uint64_t)trace->axes << 8 | trace->op;
    /* Fibonacci hashing: the multiplier is 2^64 divided by the golden ratio. */
    uint64_t start = key * 0x9e3779b97f4a7c15U >> 40;
    for (uint64_t probe = 0; probe < MAX_PROBES; probe++) {
        uint16_t *bucket = &table->buckets[(start + probe) % TD_OPERAND_BUCKETS];
        if (*bucket == 0 && table->count < TD_TRACED_OPERANDS - 1) {
            *bucket = ++table->count;
            table->operands[*bucket % TD_TRACED_OPERANDS] =
                (td_traced_operand){key, trace->fields, .op = trace->op, .axes = trace->axes};
        }
        if (table->operands[*bucket % TD_TRACED_OPERANDS].key == key) {
            return *bucket % TD_TRACED_OPERANDS;
        }
    }
    return 0;
}

uint32_t td_trace_comparison(td_trace *trace, uint64_t address, int64_t value,
                             int64_t other_value) {
    uint16_t index = find_operand(trace, address);
    td_traced_operand *operand = &trace->table->operands[index];
    for (uint64_t left = operand->candidates; left; left &= left - 1) {
        int field = __builtin_ctzll(left);
        operand->candidates &= ~((uint64_t)(trace->values[field] != value) << field);
    }
    if (!operand->candidates) {
        return 0;
    }
    trace->has_candidates = true;
    operand->other_value = other_value;
    trace->table->operands[trace->latest].next = index;
    trace->latest = index;
    bool matched = value == other_value && other_value > 1;
    trace->matches = (uint8_t)(trace->matches << 1 | matched);
    /* Each comparison has 8 features, one for each count of recent matches. */
    return matched ? (uint32_t)index * 8 + (uint32_t)__builtin_popcount(trace->matches) - 1 : 0;
}

static bool is_usable(const td_traced_operand *operand, const td_shape *shape) {
    return operand->candidates && operand->other_value >= 0 &&
           operand->other_value <= LARGEST_USEFUL_VALUE && operand->axes == shape->axes &&
           operand->op == td_op_index(shape->op);
}

/* A test against 0 or 1 seldom guards code that random cases miss, so it is drawn less often. */
static const td_traced_operand *draw_operand(const td_comparisons *table, td_random *random,
                                             const td_shape *shape) {
    const td_traced_operand *drawn = NULL;
    int64_t total = 0;
    for (int i = table->count % TD_TRACED_OPERANDS; i > 0; i--) {
        const td_traced_operand *operand = &table->operands[i];
        if (is_usable(operand, shape)) {
            int64_t weight = operand->other_value > 1 ? 8 : 1;
            total += weight;
            drawn = td_random_below(random, total) < weight ? operand : drawn;
        }
    }
    return drawn;
}

/* Prefers the first candidate, because parameters come before the fields derived from them. */
static int draw_candidate(uint64_t candidates, td_random *random) {
    int64_t skip =
        td_chance(random, 60) ? 0 : td_random_below(random, __builtin_popcountll(candidates));
    for (; skip > 0; skip--) {
        candidates &= candidates - 1;
    }
    return __builtin_ctzll(candidates);
}

bool td_comparisons_apply(const td_comparisons *table, td_random *random, td_shape *shape) {
    const td_traced_operand *operand = draw_operand(table, random, shape);
    if (!operand) {
        return false;
    }
    td_shape_field fields[TD_MAX_SHAPE_FIELDS];
    int count = traced_fields(shape, fields);
    /* Satisfy either one comparison, sometimes off by one, or a chain of consecutive ones. */
    int64_t chain = td_chance(random, 50) ? 1 : td_random_between(random, 2, LONGEST_CHAIN);
    int64_t offset = chain == 1 && td_chance(random, 30) ? td_random_between(random, -1, 1) : 0;
    for (; chain > 0 && is_usable(operand, shape); chain--) {
        td_shape_field field = fields[draw_candidate(operand->candidates, random) % count];
        const td_quantity *quantity = &shape->op->quantities[field.quantity];
        if (field.quantity < shape->op->param_count || td_shape_check(shape, TD_F16, NULL)) {
            int64_t value = td_min(operand->other_value + offset, td_quantity_max(quantity));
            td_shape_set(shape, field.quantity, field.axis,
                         td_max(value, td_quantity_min(quantity)));
        }
        operand = &table->operands[operand->next % TD_TRACED_OPERANDS];
    }
    return true;
}
