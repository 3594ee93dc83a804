/* The program that afl-fuzz runs, in persistent mode. afl-clang-fast code writes to AFL++'s map by
 * itself; our features and the counters of -fsanitize=fuzzer-no-link code are copied into it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz/engines/inside/entry.h"
#include "fuzz/engines/inside/features.h"

enum { MOST_MODULES = 64, CASES_PER_PROCESS = 100000 };

typedef struct {
    uint8_t *counters;
    size_t count;
    uint32_t *places; /* in the map */
} module;

static module modules[MOST_MODULES];
static int module_count;

#pragma GCC visibility push(default)
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* AFL++'s runtime. */
extern uint8_t *__afl_area_ptr, *__afl_fuzz_ptr, *__afl_cmp_map;
extern unsigned *__afl_fuzz_len;
void __afl_manual_init(void);
int __afl_persistent_loop(unsigned count);
void __sanitizer_cov_trace_pc_guard_init(uint32_t *start, uint32_t *stop);

int __afl_sharedmem_fuzzing = 1;

/* afl-fuzz looks for these in the file. */
const char td_afl_modes[][32] = {"##SIG_AFL_PERSISTENT##", "##SIG_AFL_DEFER_FORKSRV##"};

void __sanitizer_cov_8bit_counters_init(uint8_t *start, const uint8_t *stop) {
    if (module_count < MOST_MODULES &&
        (module_count == 0 || modules[module_count - 1].counters != start)) {
        modules[module_count++] = (module){start, (size_t)(stop - start), NULL};
    }
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#pragma GCC visibility pop

/* Otherwise the runtime of a worker starts by itself, and then refuses to load a plug-in. */
__attribute__((constructor(101))) static void defer_runtime(void) {
    setenv("__AFL_DEFER_FORKSRV", "1", 1);
}

static bool claim_places(module *of) {
    of->places = calloc(of->count, sizeof *of->places);
    if (of->places) {
        __sanitizer_cov_trace_pc_guard_init(of->places, of->places + of->count);
    }
    return of->places != NULL;
}

static void move_counters(const module *of) {
    for (size_t at = 0; at < of->count; at += sizeof(uint64_t)) {
        uint64_t word = 1;
        if (at + sizeof word <= of->count) {
            memcpy(&word, of->counters + at, sizeof word);
        }
        for (size_t i = at; word && i < at + sizeof word && i < of->count; i++) {
            __afl_area_ptr[of->places[i]] = of->counters[i];
            of->counters[i] = 0;
        }
    }
}

/* AFL_LLVM_CMPLOG code calls its hooks only if there is a log, where those not ours write. The log
 * has grown between versions, from 128 to 144 MiB, and AFL++ installs no header that gives its
 * size. Untouched pages cost nothing, so it gets far more. An inaccessible stretch of the same size
 * follows, where a still larger log would fault rather than reach the board. */
static bool map_comparison_log(void) {
    const size_t room = (size_t)4 << 30;
    void *log = mmap(NULL, 2 * room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (log == MAP_FAILED || mprotect(log, room, PROT_READ | PROT_WRITE) != 0) {
        perror("tilediff: cannot map AFL++'s comparison log");
        return false;
    }
    __afl_cmp_map = log;
    return true;
}

int main(int argc, char **argv) {
    __sanitizer_cov_8bit_counters_init(td_features, td_features + TD_FEATURES);
    td_inside_start(argc, argv);
    int count = module_count;
    for (int i = 0; i < count; i++) {
        if (!claim_places(&modules[i])) {
            return 2;
        }
    }
    __afl_manual_init();
    if (!__afl_fuzz_ptr) {
        fputs("tilediff: this program is for afl-fuzz; run tilediff fuzz --engine afl\n", stderr);
        return 2;
    }
    if (!map_comparison_log()) {
        return 2;
    }
    while (__afl_persistent_loop(CASES_PER_PROCESS)) {
        td_inside_run(__afl_fuzz_ptr, *__afl_fuzz_len);
        for (int i = 0; i < count; i++) {
            move_counters(&modules[i]);
        }
    }
    return 0;
}
