#include "cli/emit/c_test/values.h"

/* ---- Guarded memory, and what a call left in it. ---- */

enum { PASSED, FAILED, BROKEN, DECLINED };
enum { SLOT_ALIGN = 1 << 16, GUARD_BYTES = 1 << 20, CANARY_BYTES = 256, SHOWN_ELEMENTS = 8 };

/* A slot lies between inaccessible regions. In it, canaries fill [low, begin) and [end, high). */
typedef struct {
    unsigned char *memory, *original;
    int64_t size, low, begin, first, end, high;
} memory_slot;

/* What is running; a global, for the signal handler. */
static struct {
    const test_call *call;
    int number;
    int exit_base; /* sets a child's verdict apart from a status that the kernel exits with */
    guard_side guard;
    memory_slot slots[MAX_TENSORS];
} now;

__attribute__((noreturn, format(printf, 2, 3))) static void stop(int status, const char *format,
                                                                 ...) {
    static const char *const verdicts[] = {"PASS", "FAIL", "BROKEN", "NOT TESTED"};
    static const char *const sides[] = {"both", "end", "start", "shifted"};
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", verdicts[status]);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (now.call) {
        fprintf(stderr, "\n  in call %d of %d, guard=%s: %s", now.number + 1,
                tilediff_test_case.call_count, sides[now.guard], now.call->summary);
    }
    fputc('\n', stderr);
    _exit(now.exit_base + status);
}

static int64_t round_up(int64_t value, int64_t unit) {
    return (value + unit - 1) / unit * unit;
}

static void map_slots(const test_case *test) {
    for (int c = 0; c < test->call_count; c++) {
        const test_call *call = test->calls[c];
        for (int t = 0; t < call->tensor_count; t++) {
            const test_tensor *tensor = &call->tensors[t];
            int64_t need = (tensor->lead + tensor->span) * size_of(tensor->type) + call->overread +
                           2 * (call->align + 8) + CANARY_BYTES;
            memory_slot *slot = &now.slots[tensor->slot];
            slot->size = need > slot->size ? round_up(need + need / 4, SLOT_ALIGN) : slot->size;
        }
    }
    for (memory_slot *slot = now.slots; slot < now.slots + MAX_TENSORS; slot++) {
        size_t size = (size_t)slot->size;
        unsigned char *start = (unsigned char *)mmap(NULL, size + 2 * GUARD_BYTES + SLOT_ALIGN,
                                                     PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        slot->memory = start + -(uintptr_t)start % SLOT_ALIGN + GUARD_BYTES;
        slot->original = (unsigned char *)malloc(size + 1);
        if (start == MAP_FAILED || !slot->original ||
            mprotect(slot->memory, size, PROT_READ | PROT_WRITE) != 0) {
            stop(BROKEN, "no memory for a tensor of %zu bytes", size);
        }
    }
}

/* As near to the guarded end as the declared alignment and over-read allow. */
static void place(const test_tensor *tensor, memory_slot *slot) {
    int64_t size = size_of(tensor->type), unit = now.call->align > size ? now.call->align : size;
    int64_t lead = tensor->lead * size, span = tensor->span * size;
    if (now.guard == END) {
        slot->first = (slot->size - now.call->overread - span) / unit * unit;
        slot->low = slot->first - lead - CANARY_BYTES;
        slot->high = slot->size;
    } else {
        slot->first = round_up(lead, unit) + (now.guard == SHIFTED ? unit : 0);
        slot->low = 0;
        slot->high = slot->first + span + round_up(now.call->overread, size) + CANARY_BYTES;
    }
    slot->begin = slot->first - lead;
    slot->end = slot->first + span;
}

static void read_word(word_reader *reader, const test_tensor *tensor) {
    if (!next_word(reader, tensor->type)) {
        stop(BROKEN, "the values of %s are too few, or misspelt", tensor->name);
    }
}

/* Writes canaries, and the input or the poison. Returns the first element. */
static void *arm(const test_tensor *tensor) {
    memory_slot *slot = &now.slots[tensor->slot];
    int64_t size = size_of(tensor->type);
    place(tensor, slot);
    word_reader reader = first_word(tensor);
    for (int64_t at = slot->low; at < slot->high; at++) {
        slot->memory[at] = (unsigned char)(tensor->canary >> at % 8 * 8);
    }
    for (int64_t at = slot->begin; at < slot->end; at += size) {
        uint32_t bits = tensor->poison;
        if (!tensor->axes) {
            read_word(&reader, tensor);
            bits = encode(tensor->type, reader.low);
        }
        memcpy(slot->memory + at, &bits, (size_t)size);
    }
    memcpy(slot->original + slot->low, slot->memory + slot->low, (size_t)(slot->high - slot->low));
    return slot->memory + slot->first;
}

static void trespass(const char *verb, const test_tensor *tensor, int64_t at) {
    const memory_slot *slot = &now.slots[tensor->slot];
    bool before = at < slot->first;
    stop(FAILED, "out-of-bounds: %s %lld byte(s) %s of %s", verb,
         (long long)(before ? slot->first - at : at - slot->end + 1),
         before ? "before the start" : "past the end", tensor->name);
}

static void check_memory(const test_tensor *tensor) {
    const memory_slot *slot = &now.slots[tensor->slot];
    for (int64_t at = slot->low; at < slot->high; at++) {
        if (slot->memory[at] == slot->original[at]) {
            continue;
        }
        if (at < slot->begin || at >= slot->end) {
            trespass("write", tensor, at);
        } else if (!tensor->axes) {
            int64_t size = size_of(tensor->type), index = at / size;
            stop(FAILED, "input-modified: %s, at offset %lld, changed from %.9g to %.9g",
                 tensor->name, (long long)(index - slot->first / size),
                 decode(tensor->type, bits_at(tensor->type, slot->original, index)),
                 decode(tensor->type, bits_at(tensor->type, slot->memory, index)));
        }
    }
}

/* Where a logical element lies. With a stream, it also prints the element's coordinates. */
static int64_t offset_of(const logical_axis *axes, int64_t count, int64_t element, FILE *to) {
    int64_t offset = 0;
    for (const logical_axis *axis = axes; axis->size > 0; axis++) {
        count /= axis->size;
        int64_t i = element / count % axis->size;
        offset += i % axis->block * axis->inner + i / axis->block * axis->outer;
        if (to) {
            fprintf(to, "%c%lld", axis == axes ? '[' : ',', (long long)i);
        }
    }
    return offset;
}

static void check_output(const test_tensor *tensor) {
    const memory_slot *slot = &now.slots[tensor->slot];
    long long count = 1, failed = 0;
    for (const logical_axis *axis = tensor->axes; axis->size > 0; axis++) {
        count *= axis->size;
    }
    word_reader want = first_word(tensor);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = offset_of(tensor->axes, count, i, NULL);
        uint32_t bits = bits_at(tensor->type, slot->memory + slot->first, offset);
        double got = decode(tensor->type, bits);
        bool poison = bits == tensor->poison;
        read_word(&want, tensor);
        if ((word_accepts(&want, got) && !(poison && isnan(got))) || failed++ >= SHOWN_ELEMENTS) {
            continue;
        }
        fputs(tensor->name, stderr);
        offset_of(tensor->axes, count, i, stderr);
        fprintf(stderr, poison ? "] was not written" : "] = %.10g", got);
        fprintf(stderr, ", want %.*s\n", (int)(want.rest - want.word), want.word);
    }
    if (failed > 0) {
        stop(FAILED, "%lld of %lld elements of %s are wrong", failed, count, tensor->name);
    }
}
