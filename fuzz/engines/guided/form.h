/* Cases as the bytes that libFuzzer and AFL++ keep. The form holds for one space and one build,
 * and never outlives a campaign. */
#ifndef TD_FUZZ_ENGINES_GUIDED_FORM_H
#define TD_FUZZ_ENGINES_GUIDED_FORM_H

#include "fuzz/generate/edit.h"
#include "fuzz/generate/space.h"

enum {
    TD_FORM_CALLS = 9, /* a case, and those in its `before` */
    TD_FORM_HINTS = 32,
    TD_AFFORDABLE_COST = 40000000
};

typedef struct {
    uint32_t offset, gap[TD_MAX_RANK];
    uint16_t step[TD_MAX_RANK];
    uint8_t order[TD_MAX_RANK], set, unused;
} td_view_form;

/* A slot for each choice. A parameter's holds its plain value. */
typedef struct {
    uint16_t domain;
    uint8_t dtype, layout, fill, guard, threads, more_axes;
    uint64_t seed;
    uint32_t values[TD_MAX_SHAPE_FIELDS];
    uint8_t hints[TD_FORM_HINTS]; /* 0 leaves one unset */
    uint8_t pinned[TD_MAX_HINTS];
    td_view_form views[TD_MAX_TENSORS];
} td_call_form;

/* The engine sees the first `size` bytes of `calls`. */
typedef struct {
    size_t size;
    td_call_form calls[TD_FORM_CALLS];
} td_form;

/* calls[0] is the case, and its `before` points at the rest. It owns nothing. */
typedef struct {
    td_case calls[TD_FORM_CALLS];
} td_decoded;

/* Takes as many of the bytes as fit. */
void td_form_set(td_form *form, const void *bytes, size_t size);
uint64_t td_form_hash(const td_form *form);

/* Any bytes give a valid, affordable case of the space, which must not be empty. */
td_case *td_form_decode(const td_space *space, const td_form *form, td_decoded *decoded);

/* Decoding gives the case back if it has no `inputs`, lies in the space, is affordable, and has no
 * more calls than fit. It gives a case close to any other. */
void td_form_encode(const td_space *space, const td_case *c, td_form *form);

#endif
