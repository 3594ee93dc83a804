/* The program that afl-fuzz runs, in persistent mode. afl-clang-fast code writes to AFL++'s map by
 * itself; the counters of features.c and of -fsanitize=fuzzer-no-link code are copied into it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz/engines/in_process/harness.h"

enum { MOST_MODULES = 64, CASES_PER_PROCESS = 100000 };

typedef struct {
    uint8_t *counters;
    size_t count;
    uint32_t *map_indexes; /* the index of each counter in AFL++'s coverage map */
} module;

static module modules[MOST_MODULES];
static int module_count;

#pragma GCC visibility push(default)
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* AFL++'s runtime. */
extern uint8_t *__afl_area_ptr, *__afl_fuzz_ptr, *__afl_cmp_map;
extern unsigned *__afl_fuzz_len, __afl_map_size;
void __afl_manual_init(void);
int __afl_persistent_loop(unsigned count);
void __sanitizer_cov_trace_pc_guard_init(uint32_t *start, uint32_t *stop);

int __afl_sharedmem_fuzzing = 1;

/* afl-fuzz searches the executable for these strings to enable the two modes. */
const char td_afl_modes[][32] = {"##SIG_AFL_PERSISTENT##", "##SIG_AFL_DEFER_FORKSRV##"};

void __sanitizer_cov_8bit_counters_init(uint8_t *start, const uint8_t *stop) {
    if (module_count < MOST_MODULES &&
        (module_count == 0 || modules[module_count - 1].counters != start)) {
        modules[module_count++] = (module){start, (size_t)(stop - start), NULL};
    }
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#pragma GCC visibility pop

/* Keeps AFL++'s runtime from starting before main. 101 is the earliest priority allowed. Once
 * started, the runtime refuses to load an instrumented plug-in. */
__attribute__((constructor(101))) static void defer_runtime(void) {
    setenv("__AFL_DEFER_FORKSRV", "1", 1);
}

static bool assign_map_indexes(module *code) {
    code->map_indexes = calloc(code->count, sizeof *code->map_indexes);
    if (code->map_indexes) {
        __sanitizer_cov_trace_pc_guard_init(code->map_indexes, code->map_indexes + code->count);
    }
    return code->map_indexes != NULL;
}

static void move_range(const module *code, size_t first, size_t end) {
    uint8_t *map = __afl_area_ptr, *counters = code->counters;
    const uint32_t *indexes = code->map_indexes;
    for (size_t i = first; i < end; i++) {
        map[indexes[i]] = counters[i];
        counters[i] = 0;
    }
}

/* Moves the counters into AFL++'s map. Most are zero, so they are tested eight at a time. */
static void move_counters(const module *code) {
    const uint8_t *counters = code->counters;
    size_t whole = code->count - code->count % sizeof(uint64_t);
    for (size_t at = 0; at < whole; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, counters + at, sizeof word);
        if (word) {
            move_range(code, at, at + sizeof word);
        }
    }
    move_range(code, whole, code->count);
}

typedef struct {
    td_encoded_case input;
    uint8_t *map;
    double seconds;
    double total_seconds, runs; /* of this process */
} latest_run;

/* AFL++ runs each input that it keeps up to a dozen more times, to time it and to see whether its
 * coverage varies. A repeat gets the map of the first run instead, and the mutator gets its time.
 */
static void run_input(int count, latest_run *latest) {
    if (latest->runs > 0 &&
        td_encoded_case_equals(&latest->input, __afl_fuzz_ptr, *__afl_fuzz_len)) {
        memcpy(__afl_area_ptr, latest->map, __afl_map_size);
        td_the_harness.shared
            ->relative_times[td_encoded_case_hash(&latest->input) % TD_TIMED_INPUTS] =
            (float)(latest->seconds * latest->runs / latest->total_seconds);
        return;
    }
    latest->seconds = td_harness_run(__afl_fuzz_ptr, *__afl_fuzz_len);
    latest->total_seconds += latest->seconds;
    latest->runs++;
    for (int i = 0; i < count; i++) {
        move_counters(&modules[i]);
    }
    td_encoded_case_set(&latest->input, __afl_fuzz_ptr, *__afl_fuzz_len);
    memcpy(latest->map, __afl_area_ptr, __afl_map_size);
}

/* Code built with AFL_LLVM_CMPLOG calls its hooks only if there is a log, and the hooks that we do
 * not replace write to it. AFL++ installs no header with the log's size, which has grown from 128
 * to 144 MiB between versions. Untouched pages cost nothing, so we map far more, followed by an
 * inaccessible range where an even larger log would fault rather than overwrite the shared
 * state. */
static bool map_comparison_log(void) {
    const size_t size = (size_t)4 << 30;
    void *log = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (log == MAP_FAILED || mprotect(log, size, PROT_READ | PROT_WRITE) != 0) {
        perror("tilediff: cannot map AFL++'s comparison log");
        return false;
    }
    __afl_cmp_map = log;
    return true;
}

int main(int argc, char **argv) {
    __sanitizer_cov_8bit_counters_init(td_features, td_features + TD_FEATURES);
    td_harness_start(argc, argv);
    int count = module_count;
    for (int i = 0; i < count; i++) {
        if (!assign_map_indexes(&modules[i])) {
            return 2;
        }
    }
    __afl_manual_init();
    if (!__afl_fuzz_ptr) {
        fputs("tilediff: this program is for afl-fuzz; run tilediff fuzz --engine afl\n", stderr);
        return 2;
    }
    latest_run latest = {.map = malloc(__afl_map_size)};
    bool ok = latest.map && map_comparison_log();
    while (ok && __afl_persistent_loop(CASES_PER_PROCESS)) {
        run_input(count, &latest);
    }
    free(latest.map);
    return ok ? 0 : 2;
}
