/* Prints tensor values in the compact text that the C and Python test runners both parse.
 * c_test/types.h gives its syntax. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/emit/emit.h"

/* SHORTEST_RUN or more equal values are written as N*VALUE. Nine digits identify any float. */
enum { WORD_SIZE = 96, LINE_WIDTH = 92, SHORTEST_RUN = 4, FLOAT_DIGITS = 9 };

/* Appends the value with as few digits, from six on, as strtof needs to read it back exactly. */
static void append_number(char *word, double value) {
    char digits[32];
    if (value == trunc(value) && fabs(value) <= 0x1p31) {
        td_append(word, WORD_SIZE, "%.0f", value);
        return;
    }
    for (int count = 6; count <= FLOAT_DIGITS; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (strtof(digits, NULL) == value) {
            break;
        }
    }
    td_append(word, WORD_SIZE, "%s", digits);
}

/* Rounds an interval's end to a float, so that the interval never grows. */
static double round_inwards(double end, float direction) {
    float nearest = (float)end;
    return (direction > 0 ? nearest < end : nearest > end) ? nextafterf(nearest, direction)
                                                           : nearest;
}

/* Appends the accepted values of an output element. "inf:-inf" is the empty interval. */
static void append_accepted(char *word, td_dtype dtype, const td_accepted *accepted) {
    double low = dtype == TD_I32 ? accepted->low : round_inwards(accepted->low, INFINITY);
    double high = dtype == TD_I32 ? accepted->high : round_inwards(accepted->high, -INFINITY);
    if (isnan(low) || isnan(high)) {
        td_append(word, WORD_SIZE, accepted->nan ? "nan" : "inf:-inf");
    } else {
        append_number(word, low);
        if (high != low) {
            td_append(word, WORD_SIZE, ":");
            append_number(word, high);
        }
        td_append(word, WORD_SIZE, "%s", accepted->nan ? "|nan" : "");
    }
    td_append(word, WORD_SIZE, "%s%s", accepted->infinity ? "|inf" : "",
              accepted->zero && !(low <= 0 && high >= 0) ? "|0" : "");
}

static void word_at(const td_test_tensor *tensor, int64_t index, char *word) {
    word[0] = '\0';
    if (tensor->accepted) {
        append_accepted(word, tensor->operand.dtype, &tensor->accepted[index]);
    } else {
        append_number(word, tensor->memory[index]);
    }
}

static void print_word(FILE *to, const char *word, int *column) {
    if (*column > 0 && *column + 1 + (int)strlen(word) > LINE_WIDTH) {
        fputs("\",\n    \"", to);
        *column = 0;
    }
    *column += fprintf(to, "%s%s", *column > 0 ? " " : "", word);
}

static void print_run(FILE *to, const char *word, int64_t count, int *column) {
    char run[WORD_SIZE + 24];
    if (count >= SHORTEST_RUN) {
        snprintf(run, sizeof run, "%" PRId64 "*%s", count, word);
        print_word(to, run, column);
        return;
    }
    for (; count > 0; count--) {
        print_word(to, word, column);
    }
}

void td_print_value_lines(FILE *to, const td_test_tensor *tensor) {
    int64_t count =
        tensor->accepted ? tensor->operand.count : tensor->placement.lead + tensor->placement.span;
    char previous[WORD_SIZE] = "", word[WORD_SIZE];
    int64_t repeats = 0;
    int column = 0;
    fputs("    \"", to);
    for (int64_t i = 0; i < count; i++, repeats++) {
        word_at(tensor, i, word);
        if (strcmp(word, previous) != 0) {
            print_run(to, previous, repeats, &column);
            memcpy(previous, word, sizeof previous);
            repeats = 0;
        }
    }
    print_run(to, previous, repeats, &column);
    fputs("\",\n", to);
}

void td_print_integers(FILE *to, const int64_t *values, int count) {
    for (int i = 0; i < count; i++) {
        fprintf(to, "%s%" PRId64, i ? ", " : "", values[i]);
    }
}
