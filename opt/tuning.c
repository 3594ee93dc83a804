#include "opt/tuning.h"

#include <stdlib.h>

#include "opt/integer.h"

enum { MAX_CORES = 64, MAX_SIZE_HINT = 1 << 30 };

const char opt_shared_hints[] =
    "executor=fast,checked chip=host,tiny,tiny,tiny,a2,a2,950 cores=1,2,3,4,7";
const char opt_shared_paths[] = "executor_fast executor_checked chip_host chip_tiny chip_a2 "
                                "chip_950 cores_one cores_several threads_several";

void opt_ignore_hint(const td_call *call, opt_tuning *tuning, const char *name,
                     const char *reason) {
    if (!tuning->warning[0]) {
        snprintf(tuning->warning, sizeof tuning->warning, "ignored the hint %.40s=%.40s: %s", name,
                 td_hint(call, name), reason);
    }
}

int opt_hint_word(const td_call *call, opt_tuning *tuning, const char *name,
                  const char *const *words) {
    const char *value = td_hint(call, name);
    if (!value) {
        return -1;
    }
    for (int i = 0; words[i]; i++) {
        if (strcmp(words[i], value) == 0) {
            return i;
        }
    }
    opt_ignore_hint(call, tuning, name, "no such value");
    return -1;
}

int64_t opt_hint_size(const td_call *call, opt_tuning *tuning, const char *name,
                      int64_t default_value) {
    const char *value = td_hint(call, name);
    if (!value) {
        return default_value;
    }
    char *end = NULL;
    int64_t size = strtoll(value, &end, 10);
    if (*end || size < 1) {
        opt_ignore_hint(call, tuning, name, "not a positive integer");
        return default_value;
    }
    return opt_min(size, MAX_SIZE_HINT);
}

/* Returns OPT_ISA_COUNT for an unknown name. */
static opt_isa find_isa(const char *name) {
    opt_isa isa = OPT_ISA_SCALAR;
    while (isa < OPT_ISA_COUNT && strcmp(opt_isa_name(isa), name) != 0) {
        isa++;
    }
    return isa;
}

bool opt_read_variant(const char *variant, opt_isa *cap, char *message, size_t message_size) {
    *cap = variant && variant[0] ? find_isa(variant) : opt_isa_best();
    if (*cap == OPT_ISA_COUNT) {
        snprintf(message, message_size,
                 "opt has no instruction set '%s'; it knows scalar, generic16, neon, avx2 and "
                 "avx512",
                 variant);
        return false;
    }
    if (!opt_isa_runs_here(*cap)) {
        snprintf(message, message_size, "this CPU cannot run %s; its best instruction set is %s",
                 opt_isa_name(*cap), opt_isa_name(opt_isa_best()));
        return false;
    }
    return true;
}

/* On entry tuning->isa is the highest instruction set allowed. The hint may only lower it. */
static void read_isa(const td_call *call, opt_tuning *tuning) {
    const char *name = td_hint(call, "isa");
    opt_isa isa = name ? find_isa(name) : tuning->isa;
    if (isa == OPT_ISA_COUNT) {
        opt_ignore_hint(call, tuning, "isa", "no such value");
    } else if (!opt_isa_runs_here(isa)) {
        opt_ignore_hint(call, tuning, "isa", "this CPU cannot run it");
    } else if (isa > tuning->isa) {
        opt_ignore_hint(call, tuning, "isa", "the target names a lower instruction set");
    } else {
        tuning->isa = isa;
    }
    opt_simd_fill(&tuning->simd, tuning->isa);
}

void opt_fit_lanes(opt_tuning *tuning, int64_t columns, opt_simd *simd) {
    const opt_isa isa = tuning->host ? opt_isa_for_row(tuning->isa, columns) : tuning->isa;
    tuning->narrowed = tuning->narrowed || isa != tuning->isa;
    opt_simd_fill(simd, isa);
}

static void read_machine(const td_call *call, opt_tuning *tuning) {
    static const char *const executors[] = {"fast", "checked", NULL};
    tuning->checked = opt_hint_word(call, tuning, "executor", executors) == 1;

    /* The machine also models 310p, which lacks the FIX pipe and padded copies that opt needs. */
    static const char *const chips[] = {"host", "tiny", "a2", "950", NULL};
    int chip = opt_hint_word(call, tuning, "chip", chips);
    tuning->host = chip <= 0;
    tuning->chip = tdp_find_chip(tuning->host ? "host" : chips[chip]);

    int64_t cores = opt_hint_size(call, tuning, "cores", 0);
    if (cores > MAX_CORES) {
        opt_ignore_hint(call, tuning, "cores", "the model has at most 64");
        cores = 0;
    }
    tuning->cores = (int)opt_clamp(cores ? cores : call->threads, 1, MAX_CORES);
    tuning->threaded = !tuning->checked && tuning->cores > 1 && call->threads > 1;
}

/* Whether one of the words of `hints` is NAME=... */
static bool lists_hint(const char *hints, const char *name) {
    size_t length = strlen(name);
    for (const char *word = hints; *word; word += strspn(word, " ")) {
        if (strncmp(word, name, length) == 0 && word[length] == '=') {
            return true;
        }
        word += strcspn(word, " ");
    }
    return false;
}

td_status opt_read_tuning(const td_call *call, const char *own_hints, opt_tuning *tuning) {
    if (!opt_read_variant(call->variant, &tuning->isa, call->message, call->message_size)) {
        return TD_FAILED;
    }
    read_isa(call, tuning);
    read_machine(call, tuning);
    for (int32_t i = 0; i < call->hint_count; i++) {
        const char *name = call->hints[i].name;
        /* The harness turns the hint `threads` into call->threads. */
        if (!lists_hint("isa= threads=", name) && !lists_hint(opt_shared_hints, name) &&
            !lists_hint(own_hints, name)) {
            opt_ignore_hint(call, tuning, name, "this operator has no such hint");
        }
    }
    return TD_OK;
}

void opt_mark(const td_call *call, const char *prefix, const char *word) {
    char name[64];
    snprintf(name, sizeof name, "%s_%s", prefix, word);
    td_mark_path(call, name);
}

void opt_mark_tail(const td_call *call, const char *axis, bool tail) {
    opt_mark(call, axis, tail ? "tail" : "no_tail");
}

void opt_mark_axis(const td_call *call, const char *axis, int64_t total, int64_t piece,
                   int64_t tile) {
    opt_mark_tail(call, axis, total % tile != 0 || (piece < total && piece % tile != 0));
    opt_mark(call, axis, total > opt_min(piece, tile) ? "several_tiles" : "one_tile");
}

void opt_mark_tuning(const td_call *call, const opt_tuning *tuning) {
    opt_mark(call, "executor", tuning->checked ? "checked" : "fast");
    opt_mark(call, "chip", tuning->chip->name);
    opt_mark(call, "cores", tuning->cores > 1 ? "several" : "one");
    if (tuning->threaded) {
        td_mark_path(call, "threads_several");
    }
    if (tuning->narrowed) {
        td_mark_path(call, "lanes_narrowed");
    }
    opt_mark(call, "isa", opt_isa_name(tuning->isa));
}
