/* The table lies in memory that the target can damage, so each index from it is reduced first. */
#include "fuzz/engines/guided/comparisons.h"

enum { PROBES = 8, LARGEST_WANTED = 1 << 20, LONGEST_RUN = 12 };

static int watched_slots(const td_shape *shape, td_shape_field slots[TD_MAX_SHAPE_FIELDS]) {
    return (int)td_min(td_shape_fields(shape, shape->op->quantity_count, slots), TD_WATCHED_SLOTS);
}

void td_watch_begin(td_watch *watch, td_comparisons *table, const td_shape *shape) {
    *watch = (td_watch){table, (uint8_t)td_op_index(shape->op), (uint8_t)shape->axes, .slots = 0};
    td_shape_field slots[TD_MAX_SHAPE_FIELDS];
    for (int i = watched_slots(shape, slots) - 1; i >= 0; i--) {
        watch->values[i] = td_shape_get(shape, slots[i].quantity, slots[i].axis);
        watch->slots |= (uint64_t)(shape->op->quantities[slots[i].quantity].role != TD_ROLE_FLAG)
                        << i;
    }
}

static uint16_t find_site(const td_watch *watch, uint64_t place) {
    td_comparisons *table = watch->table;
    uint64_t key = place << 9 | (uint64_t)watch->axes << 3 | watch->op;
    uint64_t start = key * 0x9e3779b97f4a7c15U >> 40;
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        uint16_t *bucket = &table->buckets[(start + probe) % TD_SITE_BUCKETS];
        if (*bucket == 0 && table->count < TD_SITES - 1) {
            *bucket = ++table->count;
            table->sites[*bucket % TD_SITES] =
                (td_site){key, watch->slots, .op = watch->op, .axes = watch->axes};
        }
        if (table->sites[*bucket % TD_SITES].key == key) {
            return *bucket % TD_SITES;
        }
    }
    return 0;
}

uint32_t td_watch_note(td_watch *watch, uint64_t place, int64_t value, int64_t wanted) {
    uint16_t index = find_site(watch, place);
    td_site *site = &watch->table->sites[index];
    for (uint64_t left = site->candidates; left; left &= left - 1) {
        int slot = __builtin_ctzll(left);
        site->candidates &= ~((uint64_t)(watch->values[slot] != value) << slot);
    }
    if (!site->candidates) {
        return 0;
    }
    site->wanted = wanted;
    watch->table->sites[watch->latest].next = index;
    watch->latest = index;
    bool met = value == wanted && wanted > 1;
    watch->matches = (uint8_t)(watch->matches << 1 | met);
    return met ? (uint32_t)index * 8 + (uint32_t)__builtin_popcount(watch->matches) - 1 : 0;
}

static bool is_usable(const td_site *site, const td_shape *shape) {
    return site->candidates && site->wanted >= 0 && site->wanted <= LARGEST_WANTED &&
           site->axes == shape->axes && site->op == td_op_index(shape->op);
}

/* A test against 0 or 1 seldom hides anything, so it is drawn less often. */
static const td_site *draw_site(const td_comparisons *table, td_random *random,
                                const td_shape *shape) {
    const td_site *drawn = NULL;
    int64_t total = 0;
    for (int i = table->count % TD_SITES; i > 0; i--) {
        const td_site *site = &table->sites[i];
        if (is_usable(site, shape)) {
            int64_t weight = site->wanted > 1 ? 8 : 1;
            total += weight;
            drawn = td_random_below(random, total) < weight ? site : drawn;
        }
    }
    return drawn;
}

/* A parameter rather than what derives from it, mostly: slots list parameters first. */
static int draw_candidate(uint64_t candidates, td_random *random) {
    int64_t skip =
        td_chance(random, 60) ? 0 : td_random_below(random, __builtin_popcountll(candidates));
    for (; skip > 0; skip--) {
        candidates &= candidates - 1;
    }
    return __builtin_ctzll(candidates);
}

bool td_comparisons_apply(const td_comparisons *table, td_random *random, td_shape *shape) {
    const td_site *site = draw_site(table, random, shape);
    if (!site) {
        return false;
    }
    td_shape_field slots[TD_MAX_SHAPE_FIELDS];
    int count = watched_slots(shape, slots);
    int64_t run = td_chance(random, 50) ? 1 : td_random_between(random, 2, LONGEST_RUN);
    int64_t miss = run == 1 && td_chance(random, 30) ? td_random_between(random, -1, 1) : 0;
    for (; run > 0 && is_usable(site, shape); run--) {
        td_shape_field slot = slots[draw_candidate(site->candidates, random) % count];
        const td_quantity *quantity = &shape->op->quantities[slot.quantity];
        if (slot.quantity < shape->op->param_count || td_shape_check(shape, TD_F16, NULL)) {
            int64_t value = td_min(site->wanted + miss, td_quantity_max(quantity));
            td_shape_set(shape, slot.quantity, slot.axis, td_max(value, td_quantity_min(quantity)));
        }
        site = &table->sites[site->next % TD_SITES];
    }
    return true;
}
