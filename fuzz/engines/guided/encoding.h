/* Converts between cases and the byte strings that libFuzzer and AFL++ store. An encoding is valid
 * only for one space of cases (generate/space.h) and one build, so it is never saved. */
#ifndef TD_FUZZ_ENGINES_GUIDED_ENCODING_H
#define TD_FUZZ_ENGINES_GUIDED_ENCODING_H

#include <stddef.h>

#include "fuzz/generate/edit.h"
#include "fuzz/generate/space.h"

enum {
    TD_ENCODED_CALLS = 9, /* a case and its earlier calls */
    TD_ENCODED_HINTS = 32,
    TD_MAX_DECODED_ELEMENTS = 1 << 22,
    TD_MAX_DECODED_COST = 40000000 /* the largest td_cost of a decoded case */
};

/* A td_view_recipe in fields of fixed width. If `set` is 0, the tensor has no view. */
typedef struct {
    uint32_t offset, gap[TD_MAX_RANK], reach_high, reach_low;
    uint16_t step[TD_MAX_RANK];
    uint8_t order[TD_MAX_RANK], set, unused;
} td_encoded_view;

/* One call. `values` holds its parameters. Decoding reduces each member into its valid range. */
typedef struct {
    uint16_t domain; /* an index into the space's domains */
    uint8_t dtype, layout, fill, guard, threads, axes_minus_one;
    uint64_t seed;
    uint32_t values[TD_MAX_SHAPE_FIELDS];
    uint8_t hints[TD_ENCODED_HINTS]; /* 1 + the index of a tuning value, or 0 for none */
    uint8_t pinned[TD_MAX_HINTS];    /* indexes into the hint values that --only lists */
    td_encoded_view views[TD_MAX_TENSORS];
} td_encoded_call;

/* td_encode_case never gives fewer bytes. */
enum { TD_MIN_ENCODED_SIZE = offsetof(td_encoded_call, views) };

/* The engine sees the first `size` bytes of `calls`. The rest of the last call counts as zeros. */
typedef struct {
    size_t size;
    td_encoded_call calls[TD_ENCODED_CALLS];
} td_encoded_case;

/* calls[0] is the case, and its `before` points at the rest. It owns nothing. */
typedef struct {
    td_case calls[TD_ENCODED_CALLS];
} td_decoded_case;

/* Copies an input from the engine, cut to the size that fits. */
void td_encoded_case_set(td_encoded_case *encoded, const void *bytes, size_t size);
bool td_encoded_case_equals(const td_encoded_case *encoded, const void *bytes, size_t size);
uint64_t td_encoded_case_hash(const td_encoded_case *encoded);

/* Any bytes give a valid case of the space, which must not be empty. */
td_case *td_decode_case(const td_space *space, const td_encoded_case *encoded,
                        td_decoded_case *decoded);

/* Decoding the result gives the same case if it has no `inputs`, lies in the space, is small
 * enough, and has at most TD_ENCODED_CALLS calls. Otherwise it gives a similar case. */
void td_encode_case(const td_space *space, const td_case *c, td_encoded_case *encoded);

#endif
