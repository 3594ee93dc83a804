/* The hints of a call. One that is unknown or cannot be honoured gives a warning, never an error.
 */
#ifndef TD_OPT_TUNING_H
#define TD_OPT_TUNING_H

#include <tilediff/pipe.h>

#include "opt/simd/simd.h"

/* The choices that every operator shares. */
typedef struct {
    const tdp_chip *chip;
    bool host; /* loads may bind views instead of copying */
    bool checked;
    bool threaded; /* the cores run on several threads */
    int cores;
    opt_isa isa;
    opt_simd simd;
    char warning[200]; /* the first one, or empty */
} opt_tuning;

/* For tilediff_describe; the instruction sets are added at run time. */
extern const char opt_shared_hints[];
extern const char opt_shared_paths[];

/* The best instruction set that a target such as opt:avx2 allows; or false, with the reason. */
bool opt_read_variant(const char *variant, opt_isa *cap, char *message, size_t message_size);

/* `own_hints` is the operator's "name=value,value name=...", which it then reads itself. */
td_status opt_read_tuning(const td_call *call, const char *own_hints, opt_tuning *tuning);
void opt_mark_tuning(const td_call *call, const opt_tuning *tuning);

/* The place of a hint's value in `words`, which ends with NULL; -1 if it is unset or not there. */
int opt_hint_word(const td_call *call, opt_tuning *tuning, const char *name,
                  const char *const *words);
/* A positive number, at most 2^30; `usual` if the hint is unset or something else. */
int64_t opt_hint_size(const td_call *call, opt_tuning *tuning, const char *name, int64_t usual);
void opt_ignore_hint(const td_call *call, opt_tuning *tuning, const char *name, const char *reason);

/* Marks the path PREFIX_WORD. */
void opt_mark(const td_call *call, const char *prefix, const char *word);
/* Marks AXIS_tail or AXIS_no_tail. */
void opt_mark_tail(const td_call *call, const char *axis, bool tail);
/* Marks the paths of an axis of `total` that is cut into pieces, and each piece into tiles. */
void opt_mark_axis(const td_call *call, const char *axis, int64_t total, int64_t piece,
                   int64_t tile);

#endif
