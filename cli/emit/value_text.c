/* Prints tensor values in the compact text that the C and Python test runners both parse.
 * c_test/types.h gives its syntax. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/emit/emit.h"
#include "core/dtype.h"
#include "core/layout.h"

/* SHORTEST_RUN or more equal values are written as N*VALUE. Nine digits identify any float. */
enum { WORD_SIZE = 256, LINE_WIDTH = 92, SHORTEST_RUN = 4, FLOAT_DIGITS = 9 };

/* Appends an integer in full, and a float with as few digits, from six on, as strtof needs to read
 * it back exactly. */
static void append_number(char *word, td_dtype dtype, double value) {
    char digits[32];
    if (td_format_of(dtype)->is_integer || (value == trunc(value) && fabs(value) <= 0x1p31)) {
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

static void append_residues(char *word, uint64_t residues) {
    td_append(word, WORD_SIZE, "%%%d", TD_RESIDUES);
    for (uint64_t rest = residues; rest; rest &= rest - 1) {
        td_append(word, WORD_SIZE, "%c%d", rest == residues ? '=' : ',', __builtin_ctzll(rest));
    }
}

/* Appends the accepted values of an output element. "inf:-inf" is the empty interval. */
static void append_accepted(char *word, td_dtype dtype, const td_accepted *accepted) {
    bool is_integer = td_format_of(dtype)->is_integer;
    double low = is_integer ? accepted->low : round_inwards(accepted->low, INFINITY);
    double high = is_integer ? accepted->high : round_inwards(accepted->high, -INFINITY);
    if (isnan(low) || isnan(high)) {
        td_append(word, WORD_SIZE, accepted->nan ? "nan" : "inf:-inf");
    } else {
        append_number(word, dtype, low);
        if (high != low) {
            td_append(word, WORD_SIZE, ":");
            append_number(word, dtype, high);
        }
        if (high != low && accepted->residues) {
            append_residues(word, accepted->residues);
        }
        td_append(word, WORD_SIZE, "%s", accepted->nan ? "|nan" : "");
    }
    td_append(word, WORD_SIZE, "%s%s", accepted->infinity ? "|inf" : "",
              accepted->zero && !(low <= 0 && high >= 0) ? "|0" : "");
}

typedef void word_writer(const td_test_tensor *tensor, int64_t index, char *word);

static void write_accepted(const td_test_tensor *tensor, int64_t index, char *word) {
    append_accepted(word, tensor->operand.dtype, &tensor->accepted[index]);
}

static void write_stored(const td_test_tensor *tensor, int64_t index, char *word) {
    append_number(word, tensor->operand.dtype, tensor->memory[index]);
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

static void print_lines(FILE *to, const td_test_tensor *tensor, int64_t count,
                        word_writer *write_word) {
    char previous[WORD_SIZE] = "", word[WORD_SIZE];
    int64_t repeats = 0;
    int column = 0;
    fputs("    \"", to);
    for (int64_t i = 0; i < count; i++, repeats++) {
        word[0] = '\0';
        write_word(tensor, i, word);
        if (strcmp(word, previous) != 0) {
            print_run(to, previous, repeats, &column);
            memcpy(previous, word, sizeof previous);
            repeats = 0;
        }
    }
    print_run(to, previous, repeats, &column);
    fputs("\",\n", to);
}

void td_print_memory_lines(FILE *to, const td_test_tensor *tensor) {
    print_lines(to, tensor, tensor->placement.lead + tensor->placement.span, write_stored);
}

void td_print_accepted_lines(FILE *to, const td_test_tensor *tensor) {
    print_lines(to, tensor, tensor->operand.count, write_accepted);
}

void td_print_runs(FILE *to, const td_placement *placement) {
    for (int64_t i = 0; i < placement->runs; i++) {
        td_run run = td_run_at(placement, i);
        fprintf(to, "%s%" PRId64 ", %" PRId64 ",", i % 3 ? " " : "\n    ", run.stored, run.offset);
    }
}

void td_print_integers(FILE *to, const int64_t *values, int count) {
    for (int i = 0; i < count; i++) {
        fprintf(to, "%s%" PRId64, i ? ", " : "", values[i]);
    }
}
