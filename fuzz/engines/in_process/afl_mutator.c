/* The custom mutator library that afl-fuzz loads. It reads the allowed cases and the kernel's
 * traced comparisons from the memory of guided/shared_state.h. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/engines/guided/mutate.h"
#include "fuzz/engines/guided/shared_state.h"

/* By default AFL++ mutates one input thousands of times, which takes too long here. */
enum { MUTATIONS_PER_INPUT = 32, FEWEST_MUTATIONS = 4, MOST_MUTATIONS = 256 };

typedef struct {
    td_shared_state *shared;
    td_space space;
    td_random random;
    td_encoded_case encoded;
} mutator;

#pragma GCC visibility push(default)

void *afl_custom_init(void *afl, unsigned seed) {
    (void)afl;
    td_error error = {.text = "out of memory"};
    mutator *self = calloc(1, sizeof *self);
    if (self) {
        self->random = td_random_for(seed, 0);
        self->shared = td_shared_state_open(getenv(TD_SHARED_STATE_VARIABLE), &error);
    }
    if (!self || !self->shared || !td_settings_define(&self->shared->settings, &error) ||
        !td_settings_space(&self->shared->settings, &self->space, &error)) {
        fprintf(stderr, "tilediff: %s\n", error.text);
        exit(2); /* afl-fuzz would ignore a NULL result */
    }
    return self;
}

/* Mutants take about as long as their parent, so this gives each input the same time. */
unsigned afl_custom_fuzz_count(void *context, const uint8_t *bytes, size_t size) {
    mutator *self = context;
    td_encoded_case_set(&self->encoded, bytes, size);
    double time =
        self->shared->relative_times[td_encoded_case_hash(&self->encoded) % TD_TIMED_INPUTS];
    return time > 0
               ? (unsigned)fmin(fmax(MUTATIONS_PER_INPUT / time, FEWEST_MUTATIONS), MOST_MUTATIONS)
               : MUTATIONS_PER_INPUT;
}

size_t afl_custom_fuzz(void *context, const uint8_t *bytes, size_t size, uint8_t **out,
                       const uint8_t *other_bytes, size_t other_size, size_t max_size) {
    mutator *self = context;
    td_encoded_case other;
    td_encoded_case_set(&self->encoded, bytes, size);
    td_encoded_case_set(&other, other_bytes, other_bytes ? other_size : 0);
    td_mutate(&self->space, &self->shared->comparisons, &self->random, &self->encoded, &other);
    *out = (uint8_t *)self->encoded.calls;
    return self->encoded.size < max_size ? self->encoded.size : max_size;
}

void afl_custom_deinit(void *context) {
    mutator *self = context;
    td_space_free(&self->space);
    td_shared_state_close(self->shared);
    free(self);
}

#pragma GCC visibility pop
