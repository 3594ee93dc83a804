/* Laying a case out in its slots. */
#include "oracle/guard.h"

#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/layout.h"

enum { KEPT_BYTES = 16 << 20 };

/* Signalling NaNs, so that `y[n] += v` changes them; a quiet one would survive that. They differ
 * from tensor to tensor, so that a copy which runs over the ends of both shows too. */
uint64_t td_canary(td_dtype dtype, int tensor) {
    uint64_t mark = (uint64_t)tensor;
    switch (dtype) {
    case TD_F16:
        return (0x7d50 + mark) * 0x0001000100010001U;
    case TD_BF16:
        return (0x7fa0 + mark) * 0x0001000100010001U;
    case TD_I8:
        return (0x68 + mark) * 0x0101010101010101U;
    default:
        return (0x7fa5c3d0 + mark) * 0x0000000100000001U;
    }
}

static int64_t element_bytes(const td_guarded *guarded, int tensor) {
    return td_format_of(guarded->operands->at[tensor].dtype)->bytes;
}

static int64_t allocated_bytes(const td_guarded *guarded, int tensor) {
    const td_placement *placement = &guarded->placements[tensor];
    return td_mul(td_add(placement->lead, placement->span), element_bytes(guarded, tensor));
}

static bool reserve_originals(td_guarded *guarded, int64_t size, td_error *error) {
    int64_t held = guarded->originals_size;
    if (size <= held && (held <= KEPT_BYTES || size > held / 4)) {
        return true;
    }
    td_guard_free(guarded);
    guarded->originals = malloc((size_t)td_max(size, 1));
    if (!guarded->originals) {
        return td_fail_system(error, "cannot keep %lld bytes of inputs", (long long)size);
    }
    guarded->originals_size = size;
    return true;
}

bool td_guard_plan(td_guarded *guarded, const td_case *c, const td_operands *operands,
                   const td_contract *contract, td_error *error) {
    int64_t align = td_max(contract->align, 1);
    if (align > TD_SLOT_ALIGN || (align & (align - 1))) {
        return td_fail(error, "align=%lld is not a power of two up to %d", (long long)align,
                       TD_SLOT_ALIGN);
    }
    guarded->operands = operands;
    guarded->align = align;
    guarded->overread = contract->overread;
    memset(guarded->needs, 0, sizeof guarded->needs);
    int64_t margins = td_add(contract->overread, 2 * (align + 8) + TD_CANARY_BYTES);
    int64_t originals = 0;
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank == 0) {
            continue;
        }
        td_place(c, operands, t, &guarded->placements[t]);
        if (guarded->placements[t].host != t) {
            continue;
        }
        guarded->needs[t] = td_add(allocated_bytes(guarded, t), margins);
        if (operands->at[t].role != TD_TENSOR_OUTPUT) {
            guarded->original_at[t] = originals;
            originals = td_add(originals, td_round_up(allocated_bytes(guarded, t), 8));
        }
    }
    return reserve_originals(guarded, originals, error);
}

/* As close to the chosen end of the slot as the declared alignment and over-read allow. */
static td_extent locate(const td_guarded *guarded, int tensor, td_guard guard) {
    int64_t bytes = element_bytes(guarded, tensor), unit = td_max(guarded->align, bytes);
    int64_t lead = guarded->placements[tensor].lead * bytes;
    int64_t span = guarded->placements[tensor].span * bytes;
    td_extent extent = {0};
    if (guard == TD_GUARD_END) {
        extent.high = guarded->slots[tensor].size;
        extent.first = (extent.high - guarded->overread - span) & -unit;
        extent.low = extent.first - lead - TD_CANARY_BYTES;
    } else {
        extent.first = td_round_up(lead, unit) + (guard == TD_GUARD_SHIFTED ? unit : 0);
        extent.high = extent.first + span + td_round_up(guarded->overread, bytes) + TD_CANARY_BYTES;
    }
    extent.begin = extent.first - lead;
    extent.end = extent.first + span;
    return extent;
}

static void repeat_word(unsigned char *to, int64_t size, uint64_t word) {
    int64_t at = 0;
    for (; at + 8 <= size; at += 8) {
        memcpy(to + at, &word, 8);
    }
    if (at < size) {
        memcpy(to + at, &word, (size_t)(size - at));
    }
}

/* Packs an input, with those that it hosts, into its original. */
static void pack_input(const td_guarded *guarded, int host, const td_values *inputs) {
    const td_operands *operands = guarded->operands;
    const td_placement *placement = &guarded->placements[host];
    const td_extent *extent = &guarded->extents[host];
    unsigned char *original = guarded->originals + guarded->original_at[host];
    if (placement->lead + placement->span != operands->at[host].count) {
        unsigned char bytes[8];
        int64_t size = element_bytes(guarded, host);
        for (int64_t at = 0; at < 8; at += size) {
            td_store(operands->at[host].dtype, bytes + at, &placement->padding, 1);
        }
        uint64_t word;
        memcpy(&word, bytes, 8);
        repeat_word(original, extent->end - extent->begin, word);
    }
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank > 0 && guarded->placements[t].host == host) {
            td_pack(&operands->at[t], &guarded->placements[t], inputs->at[t],
                    original + (extent->first - extent->begin));
        }
    }
}

void td_guard_arm(td_guarded *guarded, const td_guard_slot slots[TD_MAX_TENSORS], td_guard guard,
                  const td_values *inputs) {
    memcpy(guarded->slots, slots, sizeof guarded->slots);
    for (int t = 0; t < guarded->operands->count; t++) {
        if (guarded->needs[t] == 0) {
            continue;
        }
        const td_operand *operand = &guarded->operands->at[t];
        unsigned char *memory = slots[t].memory;
        td_extent extent = guarded->extents[t] = locate(guarded, t, guard);
        uint64_t canary = td_canary(operand->dtype, t);
        repeat_word(memory + extent.low, extent.begin - extent.low, canary);
        repeat_word(memory + extent.end, extent.high - extent.end, canary);
        if (operand->role == TD_TENSOR_OUTPUT) {
            td_store_poison(operand->dtype, memory + extent.first, guarded->placements[t].span);
        } else {
            pack_input(guarded, t, inputs);
            memcpy(memory + extent.begin, guarded->originals + guarded->original_at[t],
                   (size_t)(extent.end - extent.begin));
        }
    }
}

void td_guard_read(const td_guarded *guarded, int tensor, double *values) {
    int host = guarded->placements[tensor].host;
    td_unpack(&guarded->operands->at[tensor], &guarded->placements[tensor],
              guarded->slots[host].memory + guarded->extents[host].first, values);
}

void td_guard_free(td_guarded *guarded) {
    free(guarded->originals);
    guarded->originals = NULL;
    guarded->originals_size = 0;
}
