/* Size arithmetic that saturates instead of overflowing, and a hash. */
#ifndef TD_CORE_INTEGER_H
#define TD_CORE_INTEGER_H

#include <stdint.h>
#include <string.h>

/* Saturating product and sum of operands that are not negative. INT64_MAX means "too large". */
static inline int64_t td_mul_sat(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t td_add_sat(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static inline int64_t td_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t td_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t td_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

static inline int64_t td_round_up(int64_t a, int64_t multiple) {
    return td_mul_sat(td_ceil_div(a, multiple), multiple);
}

/* Mixes a word into a hash, as SplitMix64 does. It must never change: the data of stored cases
 * depend on it. Its first step is linear, so a loop may keep that and call td_scramble alone. */
#define TD_HASH_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t td_scramble(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

static inline uint64_t td_hash(uint64_t hash, uint64_t word) {
    return td_scramble(hash + (word + 1) * TD_HASH_STEP);
}

/* Mixes in one character at a time. The data of stored cases depend on this too. */
static inline uint64_t td_hash_chars(uint64_t hash, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        hash = td_hash(hash, (unsigned char)text[i]);
    }
    return hash;
}

static inline uint64_t td_hash_text(uint64_t hash, const char *text) {
    return td_hash_chars(hash, text, strlen(text));
}

/* Mixes in eight bytes at a time, the last of them padded with zeros. */
static inline uint64_t td_hash_bytes(uint64_t hash, const void *bytes, size_t count) {
    for (size_t at = 0; at < count; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at,
               count - at < sizeof word ? count - at : sizeof word);
        hash = td_hash(hash, word);
    }
    return hash;
}

#endif
