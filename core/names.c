#include "core/names.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "core/text.h"

static const char *const dtype_names[TD_TYPES] = {"f32", "f16", "bf16", "i8",     "i32",
                                                  "u8",  "i64", "bool", "f8e4m3", "f8e5m2"};
static const char *const layout_names[TD_LAYOUTS] = {"contiguous", "channels_last", "strided",
                                                     "npu"};
static const char *const fill_names[TD_FILLS] = {
    "exact", "normal", "positive", "extreme", "nonfinite", "sparse", "spiked", "shifted", "ramp"};
static const char *const guard_names[TD_GUARDS] = {"both", "end", "start", "shifted"};
static const char *const kind_names[TD_KINDS] = {
    "none",          "wrong-value",    "precision", "nonfinite", "unwritten",
    "out-of-bounds", "input-modified", "crash",     "timeout",   "error",
    "history",       "unstable",       "hazard",    "reference"};

const td_vocabulary td_dtypes = {"dtype", TD_DTYPES, dtype_names};
const td_vocabulary td_types = {"type", TD_TYPES, dtype_names};
const td_vocabulary td_layouts = {"layout", TD_LAYOUTS, layout_names};
const td_vocabulary td_fills = {"fill", TD_FILLS, fill_names};
const td_vocabulary td_guards = {"guard", TD_GUARDS, guard_names};
const td_vocabulary td_kinds = {"kind", TD_KINDS, kind_names};

static const struct {
    const char *typed, *meant;
} synonyms[] = {{"float32", "f32"},        {"fp32", "f32"},          {"float", "f32"},
                {"float16", "f16"},        {"fp16", "f16"},          {"half", "f16"},
                {"bfloat16", "bf16"},      {"int8", "i8"},           {"uint8", "u8"},
                {"int32", "i32"},          {"int64", "i64"},         {"float8_e4m3fn", "f8e4m3"},
                {"float8_e5m2", "f8e5m2"}, {"minimize", "minimise"}, {"normalized", "normalised"}};

/* Names are compared without regard to letter case, and with - equal to _. */
static int folded(char letter) {
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

static bool matches_name(const char *word, size_t length, const char *name) {
    size_t same = 0;
    while (same < length && folded(word[same]) == folded(name[same])) {
        same++;
    }
    return same == length && !name[same];
}

int td_find_name(const td_vocabulary *vocabulary, const char *word) {
    size_t length = 0;
    word = td_text_trim(word, &length);
    for (int i = 0; i < vocabulary->count; i++) {
        if (matches_name(word, length, vocabulary->names[i])) {
            return i;
        }
    }
    /* Synonyms come second, since a user's operator may be called "half". */
    for (int i = 0; i < TD_COUNT(synonyms); i++) {
        if (matches_name(word, length, synonyms[i].typed)) {
            return td_find_name(vocabulary, synonyms[i].meant);
        }
    }
    return -1;
}

int td_lookup(const td_vocabulary *vocabulary, const char *word, td_error *error) {
    int index = td_find_name(vocabulary, word);
    if (index < 0) {
        td_fail_unknown(error, vocabulary, word);
    }
    return index;
}

enum { LONGEST_NAME = 40 };

static int smaller(int a, int b) {
    return a < b ? a : b;
}

/* The number of insertions, deletions, changes and swaps of neighbours that turn one name into the
 * other, ignoring case. */
static int edit_distance(const char *a, const char *b) {
    int rows = (int)strnlen(a, LONGEST_NAME);
    int columns = (int)strnlen(b, LONGEST_NAME);
    int cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = folded(a[i - 1]) != folded(b[j - 1]);
            int best =
                smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
            cost[i][j] = swapped ? smaller(best, cost[i - 2][j - 2] + 1) : best;
        }
    }
    return cost[rows][columns];
}

const char *td_nearest(const char *word, const char *const *names, int count) {
    int length = (int)strnlen(word, LONGEST_NAME);
    int max_edits = 1 + length / 4;
    int best = INT_MAX;
    const char *nearest = NULL;
    for (int i = 0; i < count; i++) {
        int distance = edit_distance(word, names[i]);
        /* A name with the same first three letters counts as close too, so that kernel_size
         * suggests kernel. */
        if (distance < best && (distance <= max_edits || strncasecmp(word, names[i], 3) == 0)) {
            best = distance;
            nearest = names[i];
        }
    }
    return nearest;
}

bool td_fail_unknown(td_error *error, const td_vocabulary *vocabulary, const char *word) {
    td_fail(error, "unknown %s \"%.80s\"", vocabulary->what, word);
    const char *nearest = td_nearest(word, vocabulary->names, vocabulary->count);
    if (nearest) {
        td_append(error->text, sizeof error->text, "; did you mean \"%s\"?", nearest);
        return false;
    }
    for (int i = 0; i < vocabulary->count; i++) {
        td_append(error->text, sizeof error->text, "%s%s", i ? ", " : "; the choices are ",
                  vocabulary->names[i]);
    }
    return false;
}
