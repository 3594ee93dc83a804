/* Element types: their formats, and exact conversion to and from double. */
#ifndef TD_CORE_DTYPE_H
#define TD_CORE_DTYPE_H

#include <stdint.h>

#include "core/names.h"

typedef struct {
    const char *name;
    int bytes;
    bool is_integer;
    int precision; /* significand bits, the hidden one included; value bits of an integer */
    double max;    /* the largest finite value */
    double tiny;   /* the least normal */
    double least;  /* the least subnormal */
} td_format;

const td_format *td_format_of(td_dtype dtype);

/* Rounds once, to nearest even. Floats overflow to infinity; integers wrap. */
double td_round(td_dtype dtype, double value);

/* Rounds in place as td_round does, but floats saturate at their largest finite value. */
void td_round_saturating(td_dtype dtype, double *values, int64_t count);

/* Convert `count` adjacent elements from and to double. Storing rounds as td_round does. */
void td_store(td_dtype dtype, void *to, const double *from, int64_t count);
void td_load(td_dtype dtype, double *to, const void *from, int64_t count);

/* Poison is what outputs hold before a kernel runs, so that an unwritten element shows. It is a
 * quiet NaN with an unusual payload, which td_load preserves, or an unlikely integer. */
void td_store_poison(td_dtype dtype, void *to, int64_t count);
bool td_is_poison(td_dtype dtype, double loaded);

#endif
