/* The enumerations that case files and profiles name, and the lookup of a name as a user typed
 * it. */
#ifndef TD_CORE_NAMES_H
#define TD_CORE_NAMES_H

#include "core/error.h"

/* The element types. A case's `dtype` is one of the first TD_DTYPES; the others are the fixed types
 * of single tensors. */
typedef enum {
    TD_F32,
    TD_F16,
    TD_BF16,
    TD_I8,
    TD_I32,
    TD_U8,
    TD_I64,
    TD_BOOL,
    TD_F8E4M3,
    TD_F8E5M2
} td_dtype;
typedef enum { TD_CONTIGUOUS, TD_CHANNELS_LAST, TD_STRIDED, TD_NPU } td_layout;

/* How a case's input values are generated from its seed. */
typedef enum {
    TD_FILL_EXACT,
    TD_FILL_NORMAL,
    TD_FILL_POSITIVE,
    TD_FILL_EXTREME,
    TD_FILL_NONFINITE,
    TD_FILL_SPARSE,
    TD_FILL_SPIKED,
    TD_FILL_SHIFTED,
    TD_FILL_RAMP
} td_fill;

/* Which end of each tensor touches an inaccessible page. TD_GUARD_SHIFTED starts the tensor one
 * element, or one declared alignment, after the page, so that vector accesses are misaligned
 * too. */
typedef enum { TD_GUARD_BOTH, TD_GUARD_END, TD_GUARD_START, TD_GUARD_SHIFTED } td_guard;

/* The kinds of finding. */
typedef enum {
    TD_KIND_NONE,
    TD_KIND_WRONG_VALUE,
    TD_KIND_PRECISION,
    TD_KIND_NONFINITE,
    TD_KIND_UNWRITTEN,
    TD_KIND_OUT_OF_BOUNDS,
    TD_KIND_INPUT_MODIFIED,
    TD_KIND_CRASH,
    TD_KIND_TIMEOUT,
    TD_KIND_ERROR,
    TD_KIND_HISTORY,
    TD_KIND_UNSTABLE,
    TD_KIND_HAZARD,
    TD_KIND_REFERENCE
} td_kind;

/* The number of values of each. */
enum { TD_DTYPES = 4, TD_TYPES = 10, TD_LAYOUTS = 4, TD_FILLS = 9, TD_GUARDS = 4, TD_KINDS = 14 };

/* The names of an enumeration's values. */
typedef struct {
    const char *what; /* for messages: "dtype" */
    int count;
    const char *const *names; /* by enumerator */
} td_vocabulary;

extern const td_vocabulary td_dtypes, td_types, td_layouts, td_fills, td_guards, td_kinds;

/* Returns the index of a word, or -1. Letter case and outer blanks are ignored, - equals _, and
 * usual synonyms such as float32 are accepted. td_lookup also sets the message of
 * td_fail_unknown. */
int td_find_name(const td_vocabulary *vocabulary, const char *word);
int td_lookup(const td_vocabulary *vocabulary, const char *word, td_error *error);

/* The name that a misspelt word most likely meant; NULL if none is close. */
const char *td_nearest(const char *word, const char *const *names, int count);

/* Fails with `unknown WHAT "word"`, followed by the nearest name or else all the choices. Returns
 * false. */
bool td_fail_unknown(td_error *error, const td_vocabulary *vocabulary, const char *word);

#endif
