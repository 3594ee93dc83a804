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
    double min;    /* the least finite value */
} td_format;

const td_format *td_format_of(td_dtype dtype);

/* Rounds once, to nearest even. Floats overflow to infinity, or in f8e4m3, which has none, to NaN.
 * Integers wrap, except that i64 saturates at 2^53 - 1, which is its `max` because values are held
 * as doubles. A bool is 1 unless the value is 0. */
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

/* Every byte is a legal value of i8, u8 and the fp8 types. An element of these is unwritten only if
 * it holds TD_POISON_BYTE after one call and TD_OTHER_POISON_BYTE after another. Its loaded value
 * is then replaced by td_unwritten(), which td_is_poison accepts in every type. */
enum { TD_POISON_BYTE = 0x5b, TD_OTHER_POISON_BYTE = 0x25 };
bool td_poison_is_legal(td_dtype dtype);
double td_unwritten(void);

#endif
