/* Places a case's tensors between guard pages and canaries before a kernel runs, and inspects them
 * afterwards. guard.h defines the terms. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/integer.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "oracle/guard.h"

/* The buffer of input copies is shrunk if it exceeds this and a case needs under a quarter. */
enum { MAX_IDLE_BYTES = 64 << 20 };

/* Float canaries are signalling NaNs, so that even `y[n] += v` changes them; a quiet NaN would
 * survive that. Each tensor has its own pattern, so that a copy which runs past the ends of two
 * tensors is caught too. */
uint64_t td_canary(td_dtype dtype, int tensor) {
    uint64_t id = (uint64_t)tensor;
    switch (dtype) {
    case TD_F16:
        return (0x7d50 + id) * 0x0001000100010001U;
    case TD_BF16:
        return (0x7fa0 + id) * 0x0001000100010001U;
    case TD_I8:
    case TD_U8:
    case TD_BOOL:
    case TD_F8E4M3:
    case TD_F8E5M2:
        return (0x68 + id) * 0x0101010101010101U;
    default:
        return (0x7fa5c3d0 + id) * 0x0000000100000001U;
    }
}

static int64_t element_bytes(const td_guarded *guarded, int tensor) {
    return td_format_of(guarded->operands->at[tensor].dtype)->bytes;
}

static int64_t allocated_bytes(const td_guarded *guarded, int tensor) {
    const td_placement *placement = &guarded->placements[tensor];
    return td_mul_sat(td_add_sat(placement->lead, placement->span), element_bytes(guarded, tensor));
}

static bool reserve_originals(td_guarded *guarded, int64_t size, td_error *error) {
    int64_t held = guarded->originals_size;
    if (size <= held && (held <= MAX_IDLE_BYTES || size > held / 4)) {
        return true;
    }
    guarded->originals = td_grow_array(guarded->originals, td_max(size, 1), 1);
    guarded->originals_size = 0;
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
    /* Besides the tensor, a slot holds the declared over-read, the canaries, and the slack for
     * aligning and shifting the first element (8 bounds an element's size). */
    int64_t margins = td_add_sat(contract->overread, 2 * (align + 8) + TD_CANARY_BYTES);
    int64_t originals = 0;
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank == 0) {
            continue;
        }
        td_place(c, operands, t, &guarded->placements[t]);
        if (guarded->placements[t].container != t) {
            continue;
        }
        guarded->needs[t] = td_add_sat(allocated_bytes(guarded, t), margins);
        if (operands->at[t].role != TD_TENSOR_OUTPUT) {
            guarded->original_at[t] = originals;
            originals = td_add_sat(originals, td_round_up(allocated_bytes(guarded, t), 8));
        }
    }
    return reserve_originals(guarded, originals, error);
}

/* Places a tensor as close to the guarded end of its slot as the declared alignment and over-read
 * allow. */
static td_extent choose_extent(const td_guarded *guarded, int tensor, td_guard guard) {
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

/* Builds an input's bytes in `originals`: first the padding between its elements, then its own
 * elements and those of any tensor packed into it. */
static void pack_input(const td_guarded *guarded, int container, const td_values *inputs) {
    const td_operands *operands = guarded->operands;
    const td_placement *placement = &guarded->placements[container];
    const td_extent *extent = &guarded->extents[container];
    unsigned char *original = guarded->originals + guarded->original_at[container];
    if (placement->lead + placement->span != operands->at[container].count ||
        placement->padding != 0) {
        unsigned char bytes[8];
        int64_t size = element_bytes(guarded, container);
        for (int64_t at = 0; at < 8; at += size) {
            td_store(operands->at[container].dtype, bytes + at, &placement->padding, 1);
        }
        uint64_t word;
        memcpy(&word, bytes, 8);
        repeat_word(original, extent->end - extent->begin, word);
    }
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].rank > 0 && !operands->at[t].in_place &&
            guarded->placements[t].container == container) {
            td_pack(&operands->at[t], &guarded->placements[t], inputs->at[t],
                    original + (extent->first - extent->begin), guarded->threads);
        }
    }
}

typedef struct {
    unsigned char *to;
    const unsigned char *from; /* NULL for poison */
    td_dtype dtype;
} slot_filling;

static void fill_range(void *context, int64_t first, int64_t end) {
    const slot_filling *f = context;
    int64_t bytes = td_format_of(f->dtype)->bytes;
    if (f->from) {
        memcpy(f->to + first * bytes, f->from + first * bytes, (size_t)((end - first) * bytes));
    } else {
        td_store_poison(f->dtype, f->to + first * bytes, end - first);
    }
}

void td_guard_prepare(td_guarded *guarded, const td_guard_slot slots[TD_MAX_TENSORS],
                      td_guard guard, const td_values *inputs) {
    guarded->threads = inputs->threads;
    memcpy(guarded->slots, slots, sizeof guarded->slots);
    for (int t = 0; t < guarded->operands->count; t++) {
        if (guarded->needs[t] == 0) {
            continue;
        }
        const td_operand *operand = &guarded->operands->at[t];
        unsigned char *memory = slots[t].memory;
        td_extent extent = guarded->extents[t] = choose_extent(guarded, t, guard);
        uint64_t canary = td_canary(operand->dtype, t);
        repeat_word(memory + extent.low, extent.begin - extent.low, canary);
        repeat_word(memory + extent.end, extent.high - extent.end, canary);
        if (operand->role == TD_TENSOR_OUTPUT && guarded->other_poison &&
            td_poison_is_legal(operand->dtype)) {
            memset(memory + extent.first, TD_OTHER_POISON_BYTE,
                   (size_t)(extent.end - extent.first));
        } else if (operand->role == TD_TENSOR_OUTPUT) {
            td_split_range(guarded->placements[t].span, guarded->threads, fill_range,
                           &(slot_filling){memory + extent.first, NULL, operand->dtype});
        } else {
            pack_input(guarded, t, inputs);
            td_split_range(guarded->placements[t].lead + guarded->placements[t].span,
                           guarded->threads, fill_range,
                           &(slot_filling){memory + extent.begin,
                                           guarded->originals + guarded->original_at[t],
                                           operand->dtype});
        }
    }
}

void td_guard_read(const td_guarded *guarded, int tensor, double *values) {
    int container = guarded->placements[tensor].container;
    td_unpack(&guarded->operands->at[tensor], &guarded->placements[tensor],
              guarded->slots[container].memory + guarded->extents[container].first, values,
              guarded->threads);
}

void td_guard_free(td_guarded *guarded) {
    free(guarded->originals);
    guarded->originals = NULL;
    guarded->originals_size = 0;
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

void td_guard_describe_access(const td_guarded *guarded, int tensor, int64_t offset,
                              td_access access, td_memory_fault *fault) {
    static const char *const verbs[] = {"access", "read", "write"};
    const td_operand *operand = &guarded->operands->at[tensor];
    const td_extent *extent = &guarded->extents[tensor];
    int64_t size = td_format_of(operand->dtype)->bytes;
    bool before = offset < extent->first;
    long long elements =
        td_ceil_div(before ? extent->first - offset : offset - extent->end + 1, size);
    long long bytes = elements * size;
    fault->kind = TD_KIND_OUT_OF_BOUNDS;
    snprintf(fault->text, sizeof fault->text, "%s %lld element%s (%lld byte%s) %s of %s",
             verbs[access], elements, plural(elements), bytes, plural(bytes),
             before ? "before the start" : "past the end", operand->name);
    if (!before && access != TD_ACCESS_WRITE && guarded->overread > 0) {
        td_append(fault->text, sizeof fault->text, ", beyond overread=%lld",
                  (long long)guarded->overread);
    }
}

/* A run of canaries is intact if it starts with the pattern and repeats every 8 bytes. */
static bool canaries_intact(const unsigned char *run, int64_t size, uint64_t canary) {
    return memcmp(run, &canary, (size_t)td_min(size, 8)) == 0 &&
           (size <= 8 || memcmp(run, run + 8, (size_t)(size - 8)) == 0);
}

/* The offset of the changed byte in [from, to) that is nearest to the tensor, or -1. */
static int64_t find_changed_canary(const td_guarded *guarded, int tensor, int64_t from,
                                   int64_t to) {
    const unsigned char *memory = guarded->slots[tensor].memory;
    uint64_t canary = td_canary(guarded->operands->at[tensor].dtype, tensor);
    if (canaries_intact(memory + from, to - from, canary)) {
        return -1;
    }
    const unsigned char *pattern = (const unsigned char *)&canary;
    bool upwards = from == guarded->extents[tensor].end;
    for (int64_t i = 0; i < to - from; i++) {
        int64_t at = upwards ? from + i : to - 1 - i;
        if (memory[at] != pattern[(at - from) % 8]) {
            return at;
        }
    }
    return -1;
}

static bool inspect_canaries(const td_guarded *guarded, int tensor, td_memory_fault *fault) {
    const td_extent *extent = &guarded->extents[tensor];
    int64_t at = find_changed_canary(guarded, tensor, extent->end, extent->high);
    if (at < 0) {
        at = find_changed_canary(guarded, tensor, extent->low, extent->begin);
    }
    if (at >= 0) {
        td_guard_describe_access(guarded, tensor, at, TD_ACCESS_WRITE, fault);
    }
    return at >= 0;
}

/* The row-major index of the element stored at `offset` elements into memory, or -1 for a gap. */
static int64_t element_at(const td_operand *operand, const td_placement *placement,
                          int64_t offset) {
    for (int64_t index = 0; index < operand->count; index++) {
        int64_t rest = index, at = placement->base;
        for (int axis = operand->rank - 1; axis >= 0; axis--) {
            const td_axis_map *map = &placement->map[axis];
            int64_t i = rest % operand->dims[axis];
            rest /= operand->dims[axis];
            at += i % map->block * map->inner + i / map->block * map->outer;
        }
        if (at == offset) {
            return index;
        }
    }
    return -1;
}

/* Starts the fault's text with "x[0,1,2]", or with the place of a gap. */
static void name_element(const td_guarded *guarded, int container, int64_t offset,
                         td_memory_fault *fault) {
    const td_operands *operands = guarded->operands;
    fault->text[0] = '\0';
    for (int t = 0; t < operands->count; t++) {
        bool is_contained =
            operands->at[t].rank > 0 && guarded->placements[t].container == container;
        int64_t index =
            is_contained ? element_at(&operands->at[t], &guarded->placements[t], offset) : -1;
        if (index >= 0) {
            td_append_element(fault->text, sizeof fault->text, &operands->at[t], index);
            return;
        }
    }
    td_append(fault->text, sizeof fault->text,
              "a gap in %s, at offset %lld from its first element,", operands->at[container].name,
              (long long)td_true_offset(&guarded->placements[container], offset));
}

/* Of an input that is updated in place, only the gaps must stay as they were. */
static bool inspect_input(const td_guarded *guarded, int tensor, td_memory_fault *fault) {
    const td_extent *extent = &guarded->extents[tensor];
    const unsigned char *now = guarded->slots[tensor].memory + extent->begin;
    unsigned char *was = guarded->originals + guarded->original_at[tensor];
    int64_t total = extent->end - extent->begin;
    if (td_is_updated(guarded->operands, tensor)) {
        td_copy_elements(&guarded->operands->at[tensor], &guarded->placements[tensor],
                         was + (extent->first - extent->begin),
                         now + (extent->first - extent->begin));
    }
    if (memcmp(now, was, (size_t)total) == 0) {
        return false;
    }
    td_dtype dtype = guarded->operands->at[tensor].dtype;
    int64_t size = td_format_of(dtype)->bytes, first = 0, changed = 0;
    for (int64_t at = total - size; at >= 0; at -= size) {
        if (memcmp(now + at, was + at, (size_t)size) != 0) {
            first = at;
            changed++;
        }
    }
    double from, to;
    td_load(dtype, &from, was + first, 1);
    td_load(dtype, &to, now + first, 1);
    fault->kind = TD_KIND_INPUT_MODIFIED;
    name_element(guarded, tensor, first / size - guarded->placements[tensor].lead, fault);
    td_append(fault->text, sizeof fault->text, " changed from %.9g to %.9g", from, to);
    if (changed > 1) {
        td_append(fault->text, sizeof fault->text, "; %lld elements changed", (long long)changed);
    }
    return true;
}

bool td_guard_inspect(const td_guarded *guarded, td_memory_fault *fault) {
    const td_operands *operands = guarded->operands;
    for (int t = 0; t < operands->count; t++) {
        if (guarded->needs[t] > 0 && inspect_canaries(guarded, t, fault)) {
            return true;
        }
    }
    for (int t = 0; t < operands->count; t++) {
        if (guarded->needs[t] > 0 && operands->at[t].role != TD_TENSOR_OUTPUT &&
            inspect_input(guarded, t, fault)) {
            return true;
        }
    }
    return false;
}
