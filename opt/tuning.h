/* Reads a call's tuning hints, and reports the code paths that it takes. A hint that is unknown
 * or cannot be honoured gives a warning, never an error. */
#ifndef TD_OPT_TUNING_H
#define TD_OPT_TUNING_H

#include <tilediff/pipe.h>

#include "opt/simd/simd.h"

/* The choices that every operator shares. */
typedef struct {
    const tdp_chip *chip;
    bool host; /* the chip is the CPU itself, so loads may be zero-copy */
    bool checked;
    bool threaded; /* the cores run on several threads */
    int cores;
    opt_isa isa;
    opt_simd simd;
    bool narrowed;     /* some micro-kernels are those of a set with fewer lanes than `isa` */
    char warning[200]; /* the first warning, or empty */
} opt_tuning;

/* The hints and paths that all operators report to tilediff_describe. Those of the instruction
 * sets depend on the CPU and are added at run time. */
extern const char opt_shared_hints[];
extern const char opt_shared_paths[];

/* Sets `cap` to the highest instruction set that the target's variant allows ("avx2" in
 * opt:avx2). Returns false with a message if the variant is unknown or cannot run here. */
bool opt_read_variant(const char *variant, opt_isa *cap, char *message, size_t message_size);

/* Reads the shared hints, and warns of any hint that is neither shared nor in `own_hints`, the
 * operator's list of the form "name=value,value name=...". */
td_status opt_read_tuning(const td_call *call, const char *own_hints, opt_tuning *tuning);
void opt_mark_tuning(const td_call *call, const opt_tuning *tuning);

/* Fills `simd` with the micro-kernels for rows of `columns` words. On `host` they are a narrower
 * instruction set's if the wider one's extra lanes would all be idle (path lanes_narrowed). */
void opt_fit_lanes(opt_tuning *tuning, int64_t columns, opt_simd *simd);

/* The place of a hint's value in `words`, which ends with NULL; -1 if it is unset or not there. */
int opt_hint_word(const td_call *call, opt_tuning *tuning, const char *name,
                  const char *const *words);
/* The value of a size hint, capped at 2^30, or `default_value` if it is unset or not a positive
 * integer. */
int64_t opt_hint_size(const td_call *call, opt_tuning *tuning, const char *name,
                      int64_t default_value);
/* Records a warning that the hint was ignored, unless there is one already. */
void opt_ignore_hint(const td_call *call, opt_tuning *tuning, const char *name, const char *reason);

/* Marks the path PREFIX_WORD. */
void opt_mark(const td_call *call, const char *prefix, const char *word);
/* Marks AXIS_tail or AXIS_no_tail. */
void opt_mark_tail(const td_call *call, const char *axis, bool tail);
/* Reports whether an axis has a tail and whether it has several tiles. The axis has `total`
 * elements and is cut into pieces of `piece`, each of which is cut into tiles of `tile`. */
void opt_mark_axis(const td_call *call, const char *axis, int64_t total, int64_t piece,
                   int64_t tile);

#endif
