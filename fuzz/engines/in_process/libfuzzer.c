/* libFuzzer's callbacks, which pass its inputs to harness.h and guided/mutate.h. */
#include <string.h>

#include "fuzz/engines/guided/mutate.h"
#include "fuzz/engines/in_process/harness.h"

static size_t mutate(td_encoded_case *encoded, const td_encoded_case *other, uint8_t *out,
                     size_t max_size, unsigned seed) {
    td_random random = td_random_for(seed, td_encoded_case_hash(encoded));
    td_mutate(&td_the_harness.space, &td_the_harness.shared->comparisons, &random, encoded, other);
    size_t size = encoded->size < max_size ? encoded->size : max_size;
    memcpy(out, encoded->calls, size);
    return size;
}

#pragma GCC visibility push(default)

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
    td_harness_start(*argc, *argv);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    td_harness_run(bytes, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed) {
    td_encoded_case encoded;
    td_encoded_case_set(&encoded, bytes, size);
    return mutate(&encoded, NULL, bytes, max_size, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *other_bytes,
                                 size_t other_size, uint8_t *out, size_t max_size, unsigned seed) {
    td_encoded_case encoded, other;
    td_encoded_case_set(&encoded, bytes, size);
    td_encoded_case_set(&other, other_bytes, other_size);
    return mutate(&encoded, &other, out, max_size, seed);
}

#pragma GCC visibility pop
