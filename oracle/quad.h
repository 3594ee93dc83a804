/* Four doubles in vector registers, for the long runs of products. The bounds leave room for the
 * oracle's own sums to run in any order. */
#ifndef TD_ORACLE_QUAD_H
#define TD_ORACLE_QUAD_H

#include "core/bits.h"

enum { TD_QUAD = 4 };
typedef double td_quad __attribute__((vector_size(32)));
typedef int64_t td_quad_bits __attribute__((vector_size(32)));

TD_SPECIALISED td_quad td_quad_at(const double *values) {
    td_quad quad;
    memcpy(&quad, values, sizeof quad);
    return quad;
}

TD_SPECIALISED td_quad td_quad_abs(td_quad quad) {
    return (td_quad)((td_quad_bits)quad & INT64_MAX);
}

TD_SPECIALISED double td_quad_sum(td_quad quad) {
    return (quad[0] + quad[2]) + (quad[1] + quad[3]);
}

#endif
