/* The words on arithmetic and memory. */
#include <inttypes.h>
#include <string.h>

#include "core/profile/word.h"

enum { MAX_OVERREAD = 4096, MAX_ALIGN = 4096 };

static const char *const names[] = {"math",  "operands",    "coordinates", "transform",
                                    "flush", "finite_only", "overread",    "align"};
enum { MATH, OPERANDS, COORDINATES, TRANSFORM, FLUSH, FINITE_ONLY, OVERREAD, ALIGN };
const td_vocabulary td_contract_names = {"name", TD_COUNT(names), names};

static const char *const maths[] = {"f32", "storage"};
static const char *const widths[] = {"f32", "tf32", "bf16"};
static const char *const coordinates[] = {"pixel", "normalised"};

static bool read_choice(const td_word *word, const char *const *choices, int count, int64_t *value,
                        td_error *error) {
    *value = td_lookup(&(td_vocabulary){"value", count, choices}, word->values, error);
    return *value >= 0;
}

static bool read_number(const td_word *word, int max, int64_t *value, td_error *error) {
    return (td_word_number(word->values, strlen(word->values), value) && *value <= max) ||
           td_fail(error, "expected one number from 0 to %d", max);
}

static bool read_value(const td_word *word, int name, int64_t *value, td_error *error) {
    switch (name) {
    case MATH:
        return read_choice(word, maths, TD_COUNT(maths), value, error);
    case OPERANDS:
        return read_choice(word, widths, TD_COUNT(widths), value, error);
    case COORDINATES:
        return read_choice(word, coordinates, TD_COUNT(coordinates), value, error);
    case OVERREAD:
        return read_number(word, MAX_OVERREAD, value, error);
    case ALIGN:
        return read_number(word, MAX_ALIGN, value, error) &&
               ((*value & (*value - 1)) == 0 || td_fail(error, "expected a power of two"));
    default:
        return read_number(word, 1, value, error);
    }
}

bool td_contract_apply(td_contract *contract, const td_word *word, td_error *error) {
    bool *const flags[] = {[MATH] = &contract->storage_math,
                           [COORDINATES] = &contract->normalised_coordinates,
                           [TRANSFORM] = &contract->transform,
                           [FLUSH] = &contract->flush,
                           [FINITE_ONLY] = &contract->finite_only};
    int name = td_lookup(&td_contract_names, word->name, error);
    int64_t value = 0;
    if (name < 0 || !read_value(word, name, &value, error)) {
        return false;
    }
    if (name == OPERANDS) {
        contract->operands = (td_operand_width)value;
    } else if (name == OVERREAD) {
        contract->overread = value;
    } else if (name == ALIGN) {
        contract->align = value;
    } else {
        *flags[name] = value;
    }
    return true;
}

bool td_same_arithmetic(const td_contract *a, const td_contract *b) {
    return a->storage_math == b->storage_math && a->operands == b->operands &&
           a->normalised_coordinates == b->normalised_coordinates && a->transform == b->transform &&
           a->flush == b->flush;
}

void td_contract_words(const td_contract *contract, char *text, size_t size) {
    const int64_t values[] = {
        contract->storage_math, contract->operands, contract->normalised_coordinates,
        contract->transform,    contract->flush,    contract->finite_only,
        contract->overread,     contract->align};
    const char *const *const choices[] = {maths, widths, coordinates};
    text[0] = '\0';
    for (int i = 0; i < TD_COUNT(names); i++) {
        if (values[i] == 0) {
            continue;
        }
        td_append(text, size, "%s%s=", text[0] ? " " : "", names[i]);
        if (i < TD_COUNT(choices)) {
            td_append(text, size, "%s", choices[i][values[i]]);
        } else {
            td_append(text, size, "%" PRId64, values[i]);
        }
    }
}
