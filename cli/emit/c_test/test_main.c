#include "cli/emit/c_test/types.h"

/* ---- Reading values. The rest of this file is the same in every test. ---- */

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This test must see NaN and infinity: compile it without -ffast-math"
#endif

static int64_t size_of(element_type type) {
    return type == I64 ? 8 : type == F32 || type == I32 ? 4 : type == F16 || type == BF16 ? 2 : 1;
}

static bool is_integer(element_type type) {
    return type >= I8;
}

/* Assumes a little-endian machine. */
static uint64_t bits_at(element_type type, const unsigned char *memory, int64_t index) {
    uint64_t bits = 0;
    memcpy(&bits, memory + index * size_of(type), (size_t)size_of(type));
    return bits;
}

/* An f8e5m2 is the upper half of an f16. An f8e4m3 is an f16 without the top bit of its exponent,
 * times 256. */
static double decode(element_type type, uint64_t bits) {
    if (is_integer(type)) {
        return (double)(type == I8 ? (int8_t)bits : type == I32 ? (int32_t)bits : (int64_t)bits);
    }
    if (type == F8E5M2) {
        return decode(F16, bits << 8);
    }
    if (type == F8E4M3) {
        return (bits & 0x7f) == 0x7f ? NAN
                                     : 256 * decode(F16, (bits & 0x80) << 8 | (bits & 0x7f) << 7);
    }
    if (type == F16) {
        int exponent = bits >> 10 & 31, fraction = bits & 1023;
        double size = exponent == 0   ? ldexp(fraction, -24)
                      : exponent < 31 ? ldexp(1024 + fraction, exponent - 25)
                      : fraction      ? NAN
                                      : INFINITY;
        return bits >> 15 ? -size : size;
    }
    float value;
    uint32_t single = (uint32_t)bits << (type == BF16 ? 16 : 0);
    memcpy(&value, &single, sizeof value);
    return value;
}

/* Returns the bits of a value that the type holds exactly. For f16, 112 is the difference between
 * the exponent biases of f32 and f16. */
static uint64_t encode(element_type type, double value) {
    if (is_integer(type)) {
        return (uint64_t)(int64_t)value;
    }
    if (type == F8E4M3 || type == F8E5M2) {
        uint64_t half = encode(F16, type == F8E4M3 ? value / 256 : value);
        return (half >> 8 & 0x80) | (isnan(value) ? 0x7f : half >> (type == F8E4M3 ? 7 : 8) & 0x7f);
    }
    uint32_t bits;
    float single = (float)value;
    memcpy(&bits, &single, sizeof bits);
    if (type != F16) {
        return bits >> (type == BF16 ? 16 : 0);
    }
    uint32_t size = isnan(value)                  ? 0x7e00
                    : isinf(value)                ? 0x7c00
                    : fabs(value) < ldexp(1, -14) ? (uint32_t)ldexp(fabs(value), 24)
                                                  : ((bits & 0x7fffffff) >> 13) - (112 << 10);
    return (bits >> 31 << 15) | size;
}

/* A position in a list of values, and the parsed value or interval at that position. */
typedef struct {
    const char *const *line;
    const char *token, *rest;
    long long repeats;
    double low, high;
    bool nan, inf, zero;
    long modulus;      /* 0 if every number of the interval passes */
    uint64_t residues; /* a bit for each remainder that passes */
} value_reader;

static value_reader start_reading(const char *const *lines) {
    value_reader reader = {lines, "", lines ? *lines : NULL, 0, 0, 0, false, false, false, 0, 0};
    return reader;
}

static double take_number(element_type type, const char **text) {
    char *end;
    double value = is_integer(type) ? strtod(*text, &end) : strtof(*text, &end);
    *text = end;
    return value;
}

/* Advances *text past the prefix if it is there, and returns whether it was. */
static bool take(const char **text, const char *prefix) {
    bool there = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += there ? strlen(prefix) : 0;
    return there;
}

/* Moves to the next element's value. Returns false if there is none, or it is malformed. */
static bool next_value(value_reader *reader, element_type type) {
    if (--reader->repeats > 0) {
        return true;
    }
    const char *at = reader->rest;
    while (at && (take(&at, " ") || !*at)) {
        at = *at ? at : *++reader->line;
    }
    if (!at) {
        return false;
    }
    char *end;
    long long count = strtoll(at, &end, 10);
    reader->repeats = *end == '*' ? count : 1;
    reader->token = at = *end == '*' ? end + 1 : at;
    reader->low = take_number(type, &at);
    reader->high = take(&at, ":") ? take_number(type, &at) : reader->low;
    reader->modulus = take(&at, "%") ? (long)take_number(type, &at) : 0;
    for (reader->residues = 0; take(&at, "=") || take(&at, ",");) {
        reader->residues |= (uint64_t)1 << (int)take_number(type, &at);
    }
    reader->nan = take(&at, "|nan") || isnan(reader->low);
    reader->inf = take(&at, "|inf");
    reader->zero = take(&at, "|0");
    reader->rest = at;
    return at > reader->token;
}

static bool accepts(const value_reader *want, double got) {
    if (want->low <= got && got <= want->high) {
        return !want->modulus || want->residues >> (int64_t)got % want->modulus & 1;
    }
    return (want->nan && isnan(got)) || (want->inf && isinf(got)) || (want->zero && got == 0);
}

/* ---- Placing tensors between guard pages, and checking them after a call. ---- */

enum { PASSED, FAILED, BROKEN, DECLINED };
enum { OTHER_POISON = 0x25, RUN_MARGIN = 4096 };
enum { SLOT_ALIGN = 1 << 16, GUARD_BYTES = 1 << 20, CANARY_BYTES = 256, SHOWN_ELEMENTS = 8 };

/* The memory of one tensor, between two inaccessible regions. All positions are byte offsets: the
 * tensor's allocation is [begin, end), its first element is at `first`, and canaries (known bytes)
 * fill [low, begin) and [end, high). `original` is a copy from before the call, and `result` one of
 * [first, end) from after it. During a call, a far view is spread out from `far`. */
typedef struct {
    unsigned char *memory, *original, *result, *far;
    int64_t size, low, begin, first, end, high;
} memory_slot;

/* The call in progress. It is global because the signal handler needs it. */
static struct {
    const test_call *call;
    int number;
    int exit_base; /* added to a child's exit status, to tell it from an exit() by the kernel */
    guard_side guard;
    bool other_poison; /* see poison_is_legal */
    memory_slot slots[MAX_TENSORS];
} running;

__attribute__((noreturn, format(printf, 2, 3))) static void stop(int status, const char *format,
                                                                 ...) {
    static const char *const verdicts[] = {"PASS", "FAIL", "BROKEN", "NOT TESTED"};
    static const char *const sides[] = {"both", "end", "start", "shifted"};
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", verdicts[status]);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (running.call) {
        fprintf(stderr, "\n  in call %d of %d, guard=%s: %s", running.number + 1,
                tilediff_test_case.call_count, sides[running.guard], running.call->summary);
    }
    fputc('\n', stderr);
    _exit(running.exit_base + status);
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
            memory_slot *slot = &running.slots[tensor->slot];
            slot->size = need > slot->size ? round_up(need + need / 4, SLOT_ALIGN) : slot->size;
        }
    }
    for (memory_slot *slot = running.slots; slot < running.slots + MAX_TENSORS; slot++) {
        size_t size = (size_t)slot->size;
        unsigned char *start = (unsigned char *)mmap(NULL, size + 2 * GUARD_BYTES + SLOT_ALIGN,
                                                     PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        slot->memory = start + -(uintptr_t)start % SLOT_ALIGN + GUARD_BYTES;
        slot->original = (unsigned char *)malloc(size + 1);
        slot->result = (unsigned char *)malloc(size + 1);
        if (start == MAP_FAILED || !slot->original || !slot->result ||
            mprotect(slot->memory, size, PROT_READ | PROT_WRITE) != 0) {
            stop(BROKEN, "no memory for a tensor of %zu bytes", size);
        }
    }
}

/* Places the tensor as near to the guard page as the declared alignment and over-read allow. */
static void place(const test_tensor *tensor, memory_slot *slot) {
    int64_t size = size_of(tensor->type),
            unit = running.call->align > size ? running.call->align : size;
    int64_t lead = tensor->lead * size, span = tensor->span * size;
    if (running.guard == END) {
        slot->first = (slot->size - running.call->overread - span) / unit * unit;
        slot->low = slot->first - lead - CANARY_BYTES;
        slot->high = slot->size;
    } else {
        slot->first = round_up(lead, unit) + (running.guard == SHIFTED ? unit : 0);
        slot->low = 0;
        slot->high = slot->first + span + round_up(running.call->overread, size) + CANARY_BYTES;
    }
    slot->begin = slot->first - lead;
    slot->end = slot->first + span;
}

/* The bytes by which the last run of a far view lies above its place in the slot. */
static int64_t skipped_bytes(const test_tensor *tensor) {
    const int64_t *last = tensor->runs + 2 * (tensor->run_count - 1);
    return (last[1] - last[0]) * size_of(tensor->type);
}

/* An offset that wraps around to a negative one stays within this much inaccessible space. */
static int64_t far_below(const test_tensor *tensor) {
    return (size_of(tensor->type) << 32) + GUARD_BYTES;
}

static size_t far_length(const test_tensor *tensor) {
    return (size_t)(far_below(tensor) + running.slots[tensor->slot].size + skipped_bytes(tensor) +
                    GUARD_BYTES);
}

/* Copies each run of a far view, with a margin of its gaps, to its true address or back. */
static void move_runs(const test_tensor *tensor, bool outwards) {
    const memory_slot *slot = &running.slots[tensor->slot];
    int64_t size = size_of(tensor->type), page = getpagesize();
    for (int64_t i = 0; i < tensor->run_count; i++) {
        int64_t first = slot->first + tensor->runs[2 * i] * size;
        int64_t shift = (tensor->runs[2 * i + 1] - tensor->runs[2 * i]) * size;
        int64_t from = i == 0 ? slot->low : first - RUN_MARGIN;
        int64_t to = i == tensor->run_count - 1 ? slot->high
                                                : first + tensor->run_length * size + RUN_MARGIN;
        int64_t start = (from + shift) / page * page;
        unsigned char *near = slot->memory + from, *far = slot->far + from + shift;
        if (mprotect(slot->far + start, (size_t)(to + shift - start), PROT_READ | PROT_WRITE)) {
            stop(DECLINED, "the system refuses the memory for the far view %s", tensor->name);
        }
        memcpy(outwards ? far : near, outwards ? near : far, (size_t)(to - from));
    }
}

static void *spread_far_view(const test_tensor *tensor) {
    memory_slot *slot = &running.slots[tensor->slot];
    void *start = mmap(NULL, far_length(tensor), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        stop(DECLINED, "the system refuses the address space for the far view %s", tensor->name);
    }
    slot->far = (unsigned char *)start + far_below(tensor);
    move_runs(tensor, true);
    return slot->far + slot->first;
}

static void gather_far_view(const test_tensor *tensor) {
    memory_slot *slot = &running.slots[tensor->slot];
    move_runs(tensor, false);
    munmap(slot->far - far_below(tensor), far_length(tensor));
    slot->far = NULL;
}

static void read_value(value_reader *reader, const test_tensor *tensor) {
    if (!next_value(reader, tensor->type)) {
        stop(BROKEN, "the values of %s are too few, or misspelt", tensor->name);
    }
}

/* Every byte is a value of i8, u8 and the fp8 types. So an element of these that holds the poison
 * is unwritten only if it holds OTHER_POISON after a second call, which starts with that. */
static bool poison_is_legal(const test_tensor *tensor) {
    return !tensor->input && size_of(tensor->type) == 1 && tensor->type != BOOL;
}

/* Writes the canaries, and then an input's values or an output's poison, which marks unwritten
 * elements. Returns the first element's address. */
static void *prepare_tensor(const test_tensor *tensor) {
    memory_slot *slot = &running.slots[tensor->slot];
    int64_t size = size_of(tensor->type);
    place(tensor, slot);
    value_reader reader = start_reading(tensor->input);
    for (int64_t at = slot->low; at < slot->high; at++) {
        slot->memory[at] = (unsigned char)(tensor->canary >> at % 8 * 8);
    }
    for (int64_t at = slot->begin; at < slot->end; at += size) {
        uint64_t bits = running.other_poison && poison_is_legal(tensor) ? (uint64_t)OTHER_POISON
                                                                        : tensor->poison;
        if (tensor->input) {
            read_value(&reader, tensor);
            bits = encode(tensor->type, reader.low);
        }
        memcpy(slot->memory + at, &bits, (size_t)size);
    }
    memcpy(slot->original + slot->low, slot->memory + slot->low, (size_t)(slot->high - slot->low));
    return tensor->runs ? spread_far_view(tensor) : slot->memory + slot->first;
}

static void fail_out_of_bounds(const char *verb, const test_tensor *tensor, int64_t at) {
    const memory_slot *slot = &running.slots[tensor->slot];
    bool before = at < slot->first;
    stop(FAILED, "out-of-bounds: %s %lld byte(s) %s of %s", verb,
         (long long)(before ? slot->first - at : at - slot->end + 1),
         before ? "before the start" : "past the end", tensor->name);
}

static int64_t count_of(const test_tensor *output) {
    int64_t count = 1;
    for (const logical_axis *axis = output->axes; axis->size >= 0; axis++) {
        count *= axis->size;
    }
    return count;
}

/* Returns the offset in memory of a logical element. Unless `to` is NULL, it also prints the
 * element's coordinates. */
static int64_t offset_of(const logical_axis *axes, int64_t count, int64_t element, FILE *to) {
    int64_t offset = 0;
    for (const logical_axis *axis = axes; axis->size >= 0; axis++) {
        count /= axis->size;
        int64_t i = element / count % axis->size;
        offset += i % axis->block * axis->inner + i / axis->block * axis->outer;
        if (to) {
            fprintf(to, "%s%lld", axis == axes ? "" : ",", (long long)i);
        }
    }
    return offset;
}

/* Of a tensor that is updated in place, only the gaps must stay as they were. */
static void check_memory(const test_tensor *tensor) {
    const memory_slot *slot = &running.slots[tensor->slot];
    int64_t size = size_of(tensor->type),
            updated = tensor->input && tensor->want ? count_of(tensor) : 0;
    for (int64_t i = 0; i < updated; i++) {
        int64_t at = slot->first + offset_of(tensor->axes, updated, i, NULL) * size;
        memcpy(slot->original + at, slot->memory + at, (size_t)size);
    }
    for (int64_t at = slot->low; at < slot->high; at++) {
        if (slot->memory[at] == slot->original[at]) {
            continue;
        }
        if (at < slot->begin || at >= slot->end) {
            fail_out_of_bounds("write", tensor, at);
        } else if (tensor->input) {
            int64_t index = at / size;
            stop(FAILED, "input-modified: %s, at offset %lld, changed from %.9g to %.9g",
                 tensor->name, (long long)(index - slot->first / size),
                 decode(tensor->type, bits_at(tensor->type, slot->original, index)),
                 decode(tensor->type, bits_at(tensor->type, slot->memory, index)));
        }
    }
}

/* Copies an output to `result`, and returns whether a second call must tell if it was written. */
static bool keep_result(const test_tensor *tensor) {
    const memory_slot *slot = &running.slots[tensor->slot];
    size_t bytes = (size_t)(slot->end - slot->first);
    memcpy(slot->result, slot->memory + slot->first, bytes);
    return poison_is_legal(tensor) && memchr(slot->result, (int)tensor->poison, bytes);
}

/* An integer that equals the poison is a result only where a finite interval holds it. */
static bool is_unwritten(const test_tensor *tensor, int64_t offset, const value_reader *want) {
    const memory_slot *slot = &running.slots[tensor->slot];
    if (tensor->input || bits_at(tensor->type, slot->result, offset) != tensor->poison) {
        return false;
    }
    if (poison_is_legal(tensor)) {
        return slot->memory[slot->first + offset] == OTHER_POISON;
    }
    return !is_integer(tensor->type) || isinf(want->low) ||
           !accepts(want, decode(tensor->type, tensor->poison));
}

static void check_output(const test_tensor *tensor) {
    const memory_slot *slot = &running.slots[tensor->slot];
    long long count = count_of(tensor), failed = 0;
    value_reader want = start_reading(tensor->want);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = offset_of(tensor->axes, count, i, NULL);
        double got = decode(tensor->type, bits_at(tensor->type, slot->result, offset));
        read_value(&want, tensor);
        bool unwritten = is_unwritten(tensor, offset, &want);
        if ((accepts(&want, got) && !unwritten) || failed++ >= SHOWN_ELEMENTS) {
            continue;
        }
        fprintf(stderr, "%s[", tensor->name);
        offset_of(tensor->axes, count, i, stderr);
        fprintf(stderr, unwritten ? "] was not written" : "] = %.*g",
                is_integer(tensor->type) ? 19 : 10, got);
        fprintf(stderr, ", want %.*s\n", (int)(want.rest - want.token), want.token);
    }
    if (failed > 0) {
        stop(FAILED, "%lld of %lld elements of %s are wrong", failed, count, tensor->name);
    }
}

/* ---- Calling the kernel. ---- */

#pragma weak tilediff_describe
#pragma weak tilediff_prepare
#pragma weak tilediff_release

enum { TEXT_SIZE = 1 << 16, MESSAGE_SIZE = 2048 };
enum { CHILD_PASSED = 86 }; /* an exit status that a kernel is unlikely to use */

/* Returns the floating-point control bits: rounding, flush-to-zero and the exception masks. The
 * status flags, which any arithmetic may raise, are left out. */
static uint64_t float_mode(void) {
#if defined(__x86_64__)
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & ~0x3fU) | (uint64_t)x87 << 32;
#elif defined(__aarch64__)
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
#else
    return (uint64_t)fegetround();
#endif
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    if (number == SIGALRM) {
        stop(FAILED, "timeout: the call did not return in time");
    }
    for (int t = 0; running.call && t < running.call->tensor_count; t++) {
        const memory_slot *slot = &running.slots[running.call->tensors[t].slot];
        int64_t at = (int64_t)((uintptr_t)info->si_addr - (uintptr_t)slot->memory);
        if (at >= -GUARD_BYTES && at < slot->size + GUARD_BYTES) {
            fail_out_of_bounds("access", &running.call->tensors[t], at);
        }
        const test_tensor *tensor = &running.call->tensors[t];
        at = (int64_t)((uintptr_t)info->si_addr - (uintptr_t)slot->far);
        if (slot->far && (uint64_t)at + (uint64_t)far_below(tensor) < far_length(tensor)) {
            stop(FAILED, "out-of-bounds: access to no element of %s, at byte %lld from its first",
                 tensor->name, (long long)(at - slot->first));
        }
    }
    stop(FAILED, "crash: %s", strsignal(number));
}

static void catch_signals(void) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
}

static void set_alarm(double seconds) {
#ifdef TEST_SECONDS
    seconds = seconds > 0 ? TEST_SECONDS : 0;
#endif
    struct itimerval timer = {{0, 0}, {(time_t)seconds, (suseconds_t)(fmod(seconds, 1) * 1e6)}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void describe(const char *variant) {
    static char texts[5][TEXT_SIZE];
    td_description about = {TD_ABI_VERSION, sizeof about, variant,  TEXT_SIZE, texts[0],
                            texts[1],       texts[2],     texts[3], texts[4]};
    if (tilediff_describe && tilediff_describe(&about) != TD_OK) {
        stop(BROKEN, "tilediff_describe failed: %.1000s", about.message);
    }
}

static td_status invoke(td_call *call) {
    void *state = NULL;
    td_status status = tilediff_prepare ? tilediff_prepare(call, &state) : TD_OK;
    if (status == TD_OK) {
        call->state = state;
        status = tilediff_run(call);
        if (tilediff_prepare && tilediff_release) {
            tilediff_release(state);
        }
    }
    return status;
}

static td_status prepare_and_invoke(const test_call *spec, char *message) {
    static const uint8_t codes[] = {kDLFloat, kDLFloat, kDLBfloat, TD_DL_F8E4M3, TD_DL_F8E5M2,
                                    kDLInt,   kDLUInt,  kDLInt,    kDLInt,       TD_DL_BOOL};
    test_tensor copies[MAX_TENSORS];
    td_named_tensor tensors[MAX_TENSORS];
    for (int t = 0; t < spec->tensor_count; t++) {
        test_tensor *from = &copies[t];
        *from = spec->tensors[t];
        DLDataType type = {codes[from->type], (uint8_t)(8 * size_of(from->type)), 1};
        DLTensor tensor = {prepare_tensor(from), {kDLCPU, 0},   from->rank, type,
                           from->shape,          from->strides, 0};
        td_named_tensor named = {from->name, tensor, from->want != NULL};
        tensors[t] = named;
    }
    td_call call;
    memset(&call, 0, sizeof call);
    call.abi_version = TD_ABI_VERSION;
    call.size = sizeof call;
    call.op = spec->op;
    call.dtype = spec->dtype;
    call.layout = spec->layout;
    call.variant = tilediff_test_case.variant;
    call.threads = spec->threads;
    call.tensor_count = spec->tensor_count;
    call.param_count = spec->param_count;
    call.hint_count = spec->hint_count;
    call.tensors = tensors;
    call.params = spec->params;
    call.hints = spec->hints;
    call.real_count = spec->real_count;
    call.reals = spec->reals;
    call.message = message;
    call.message_size = MESSAGE_SIZE;
    set_alarm(spec->seconds);
    td_status status = invoke(&call);
    set_alarm(0);
    return status;
}

/* Returns true if the call gave outputs, and false for an earlier one that the kernel declines. Any
 * other outcome ends the test. */
static bool make_call(const test_call *spec, bool other_poison) {
    char message[MESSAGE_SIZE + 1] = "";
    running.other_poison = other_poison;
    uint64_t mode = float_mode();
    td_status status = prepare_and_invoke(spec, message);
    for (int t = 0; t < spec->tensor_count; t++) {
        if (spec->tensors[t].runs) {
            gather_far_view(&spec->tensors[t]);
        }
        check_memory(&spec->tensors[t]);
    }
    if (float_mode() != mode) {
        stop(FAILED, "input-modified: the floating-point mode was left changed");
    }
    if (status == TD_UNSUPPORTED && running.number + 1 < tilediff_test_case.call_count) {
        fprintf(stderr, "warning: the kernel declines call %d: %s\n", running.number + 1, message);
        return false;
    }
    if (status == TD_UNSUPPORTED) {
        stop(DECLINED, "the kernel declines the case: %s", message);
    }
    if (status != TD_OK) {
        stop(FAILED, "%s (status %d): %s", status == TD_HAZARD ? "hazard" : "error", (int)status,
             message);
    }
    return true;
}

static void check_call(const test_call *spec, guard_side guard) {
    running.call = spec;
    running.guard = guard;
    if (!make_call(spec, false)) {
        return;
    }
    bool ambiguous = false;
    for (int t = 0; t < spec->tensor_count; t++) {
        ambiguous |= spec->tensors[t].want && keep_result(&spec->tensors[t]);
    }
    if (ambiguous && !make_call(spec, true)) {
        return;
    }
    for (int t = 0; t < spec->tensor_count; t++) {
        if (spec->tensors[t].want) {
            check_output(&spec->tensors[t]);
        }
    }
}

static void check_case(const test_case *test) {
    running.exit_base = CHILD_PASSED;
    setvbuf(stdout, NULL, _IONBF, 0);
    map_slots(test);
    catch_signals();
    describe(test->variant);
    for (int repeat = 0; repeat < test->repeats; repeat++) {
        for (running.number = 0; running.number < test->call_count; running.number++) {
            const test_call *spec = test->calls[running.number];
            check_call(spec, spec->guard == BOTH ? END : spec->guard);
            if (spec->guard == BOTH) {
                check_call(spec, START);
            }
        }
    }
    printf("PASS: %s\n", running.call->summary);
}

/* Runs the kernel in a child process, so that neither exit(0) nor a signal can pass for success.
 * The child executes this program anew if it can, because threads that a library started when it
 * was loaded do not survive fork. */
static int check_in_child(char *program) {
    char flag[] = "--child";
    char *arguments[] = {program, flag, NULL};
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        execvp(program, arguments);
        check_case(&tilediff_test_case);
        _exit(CHILD_PASSED);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        stop(BROKEN, "cannot run a child process");
    }
    if (WIFSIGNALED(status)) {
        stop(FAILED, "crash: %s", strsignal(WTERMSIG(status)));
    }
    status = WEXITSTATUS(status);
    if (status < CHILD_PASSED || status > CHILD_PASSED + DECLINED) {
        stop(FAILED, "crash: the kernel exited with status %d", status);
    }
    return status - CHILD_PASSED;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--child") == 0) {
        check_case(&tilediff_test_case);
        return CHILD_PASSED;
    }
    return check_in_child(argv[0]);
}
