#include "cli/emit/c_test/types.h"

/* ---- Elements, and their text. From here on, every test is the same. ---- */

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This test must see NaN and infinity: compile it without -ffast-math"
#endif

static int64_t size_of(element_type type) {
    return type == I8 ? 1 : type == F16 || type == BF16 ? 2 : 4;
}

/* Little-endian, as are all the machines that tilediff runs on. */
static uint32_t bits_at(element_type type, const unsigned char *memory, int64_t index) {
    uint32_t bits = 0;
    memcpy(&bits, memory + index * size_of(type), (size_t)size_of(type));
    return bits;
}

static double decode(element_type type, uint32_t bits) {
    if (type == I8 || type == I32) {
        return type == I8 ? (int8_t)bits : (int32_t)bits;
    }
    if (type == F16) {
        int exponent = bits >> 10 & 31, fraction = bits & 1023;
        double size = exponent == 0   ? ldexp(fraction, -24)
                      : exponent < 31 ? ldexp(1024 + fraction, exponent - 25)
                      : fraction      ? NAN
                                      : INFINITY;
        return bits >> 15 ? -size : size;
    }
    float value;
    bits <<= type == BF16 ? 16 : 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For a value that the type holds exactly. */
static uint32_t encode(element_type type, double value) {
    if (type == I8 || type == I32) {
        return (uint32_t)(int32_t)value;
    }
    uint32_t bits;
    float single = (float)value;
    memcpy(&bits, &single, sizeof bits);
    if (type != F16) {
        return bits >> (type == BF16 ? 16 : 0);
    }
    uint32_t size = isnan(value)                  ? 0x7e00
                    : isinf(value)                ? 0x7c00
                    : fabs(value) < ldexp(1, -14) ? (uint32_t)ldexp(fabs(value), 24)
                                                  : ((bits & 0x7fffffff) >> 13) - (112 << 10);
    return (bits >> 31 << 15) | size;
}

/* A place in a tensor's values, with the word that is there. */
typedef struct {
    const char *const *line;
    const char *word, *rest;
    long long repeats;
    double low, high;
    bool nan, inf, zero;
} word_reader;

static word_reader first_word(const test_tensor *tensor) {
    word_reader reader = {tensor->values, "", *tensor->values, 0, 0, 0, false, false, false};
    return reader;
}

static double take_number(element_type type, const char **text) {
    char *end;
    double value = type == I32 ? strtod(*text, &end) : strtof(*text, &end);
    *text = end;
    return value;
}

static bool take(const char **text, const char *prefix) {
    bool there = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += there ? strlen(prefix) : 0;
    return there;
}

/* False if the values have run out. */
static bool next_word(word_reader *reader, element_type type) {
    if (--reader->repeats > 0) {
        return true;
    }
    const char *at = reader->rest;
    while (at && (take(&at, " ") || !*at)) {
        at = *at ? at : *++reader->line;
    }
    if (!at) {
        return false;
    }
    char *end;
    long long count = strtoll(at, &end, 10);
    reader->repeats = *end == '*' ? count : 1;
    reader->word = at = *end == '*' ? end + 1 : at;
    reader->low = take_number(type, &at);
    reader->high = take(&at, ":") ? take_number(type, &at) : reader->low;
    reader->nan = take(&at, "|nan") || isnan(reader->low);
    reader->inf = take(&at, "|inf");
    reader->zero = take(&at, "|0");
    reader->rest = at;
    return at > reader->word;
}

static bool word_accepts(const word_reader *word, double got) {
    return (word->low <= got && got <= word->high) || (word->nan && isnan(got)) ||
           (word->inf && isinf(got)) || (word->zero && got == 0);
}
