/* Builds and narrows profiles. */
#include <stdlib.h>
#include <string.h>

#include "core/profile/line.h"

typedef struct {
    bool selects; /* a filter, not a target's profile */
    const char *title;
    const td_words *assumed;
    int assumed_count;
} reading;

static bool check_word(const td_word *word, unsigned ops, bool selects, td_error *error) {
    if (word->kind == TD_WORD_SEED || word->kind == TD_WORD_GUARD) {
        return td_fail(error, "%s is no profile word; only --set takes it", word->name);
    }
    if (word->kind == TD_WORD_CONTRACT && selects) {
        return td_fail(error, "%s describes a target and selects no cases; use --assume",
                       word->name);
    }
    return td_word_check(word, ops, error);
}

/* Words from the command line, which may suit any operator. */
static bool split_loose(td_words *words, const char *text, bool selects, td_error *error) {
    if (!td_words_split(words, text, NULL, error)) {
        return false;
    }
    for (int i = 0; i < words->count; i++) {
        if (!check_word(&words->at[i], TD_EVERY_OP, selects, error)) {
            return td_fail_in_word(error, &words->at[i], NULL);
        }
    }
    return words->count > 0 || td_fail(error, "expected NAME=VALUES, found nothing");
}

static bool has_kind(const td_word *words, int count, td_word_kind kind) {
    for (int i = 0; i < count; i++) {
        if (words[i].kind == kind) {
            return true;
        }
    }
    return false;
}

static bool append(td_profile *profile, const td_profile_line *line, td_error *error) {
    if (profile->count == TD_MAX_PROFILE_LINES) {
        return td_fail(error, "more lines than the limit of %d, counting one for each operator",
                       TD_MAX_PROFILE_LINES);
    }
    td_profile_line *lines = realloc(profile->lines, ((size_t)profile->count + 1) * sizeof *lines);
    if (!lines) {
        return td_fail_system(error, "cannot hold a profile");
    }
    profile->lines = lines;
    lines[profile->count++] = *line;
    return true;
}

/* What a target's line leaves out, and what is assumed instead of what it says. */
static bool complete(td_profile_line *line, const td_word *words, int count, const reading *how,
                     td_error *error) {
    if (!has_kind(words, count, TD_WORD_DTYPE)) {
        line->dtypes &= 1U << TD_F32;
    }
    if (!has_kind(words, count, TD_WORD_LAYOUT)) {
        line->layouts &= 1U << TD_CONTIGUOUS;
    }
    for (int i = 0; i < how->assumed_count; i++) {
        for (int j = 0; j < how->assumed[i].count; j++) {
            if (!td_line_assume(line, &how->assumed[i].at[j], error)) {
                return false;
            }
        }
    }
    if (line->contract.finite_only) {
        line->fills &= ~(1U << TD_FILL_NONFINITE);
    }
    return td_line_pin_defaults(line, error);
}

static bool add_op_line(td_profile *profile, const td_op *op, const td_word *words, int count,
                        const reading *how, td_error *error) {
    td_profile_line line;
    td_line_init(&line, op);
    for (int i = 0; i < count; i++) {
        if (words[i].kind != TD_WORD_OP &&
            !td_line_require(&line, &words[i], how->selects, error)) {
            return false;
        }
    }
    if (!td_line_is_alive(&line)) {
        return true;
    }
    if (!how->selects && !complete(&line, words, count, how, error)) {
        return false;
    }
    return !td_line_is_alive(&line) || append(profile, &line, error);
}

static unsigned assumed_ops(unsigned ops, const reading *how) {
    for (int i = 0; i < how->assumed_count; i++) {
        for (int j = 0; j < how->assumed[i].count; j++) {
            if (how->assumed[i].at[j].kind == TD_WORD_OP) {
                ops = how->assumed[i].at[j].members;
            }
        }
    }
    return ops;
}

static bool add_line(td_profile *profile, const td_word *words, int count, const reading *how,
                     td_error *error) {
    unsigned written = TD_EVERY_OP;
    for (int i = 0; i < count; i++) {
        if (words[i].kind == TD_WORD_OP && !(written &= words[i].members)) {
            return td_fail(error, "%s line %d: two op words exclude each other; list both in one",
                           how->title, words[i].line);
        }
    }
    for (int i = 0; i < count; i++) {
        if (!check_word(&words[i], written, how->selects, error)) {
            return td_fail_in_word(error, &words[i], how->title);
        }
    }
    unsigned ops = assumed_ops(written, how);
    int number = count > 0 ? words[0].line : 1, before = profile->count;
    for (int i = 0; i < td_op_count(); i++) {
        if ((ops >> i & 1) && !add_op_line(profile, td_op_at(i), words, count, how, error)) {
            return td_fail_within(error, "%s line %d", how->title, number);
        }
    }
    return profile->count > before || ops != written ||
           td_fail(error, "%s line %d: no operator of this line has such a dtype, layout%s",
                   how->title, number, how->selects ? ", fill and parameters" : " and fill");
}

static bool read_lines(td_profile *profile, const char *text, const reading *how, td_error *error) {
    td_words words;
    bool read = td_words_split(&words, text, how->title, error);
    if (read && words.count == 0 && (!how->selects || !*text)) {
        read = add_line(profile, words.at, 0, how, error);
    }
    for (int start = 0, end = 1; read && start < words.count; start = end++) {
        while (end < words.count && !words.at[end].leads) {
            end++;
        }
        read = add_line(profile, &words.at[start], end - start, how, error);
    }
    td_words_free(&words);
    if (!read) {
        td_profile_free(profile);
    }
    return read;
}

bool td_profile_parse(td_profile *profile, const char *text, const char *const *assumed,
                      int assumed_count, td_error *error) {
    *profile = (td_profile){0};
    td_words *words = calloc((size_t)assumed_count + 1, sizeof *words);
    if (!words) {
        return td_fail_system(error, "cannot hold a profile");
    }
    bool read = true;
    for (int i = 0; read && i < assumed_count; i++) {
        read =
            split_loose(&words[i], assumed[i], false, error) || td_fail_within(error, "--assume");
    }
    reading how = {.title = "profile", .assumed = words, .assumed_count = assumed_count};
    read = read && read_lines(profile, text ? text : "", &how, error);
    for (int i = 0; i < assumed_count; i++) {
        td_words_free(&words[i]);
    }
    free(words);
    return read;
}

bool td_profile_parse_filter(td_profile *profile, const char *text, td_error *error) {
    *profile = (td_profile){0};
    return read_lines(profile, text, &(reading){.selects = true, .title = "filter"}, error);
}

bool td_profile_narrow(td_profile *profile, const char *word, td_error *error) {
    td_words words;
    bool read = split_loose(&words, word, true, error);
    int kept = 0;
    for (int i = 0; i < profile->count; i++) {
        td_profile_line *line = &profile->lines[i];
        for (int j = 0; read && j < words.count; j++) {
            read = td_line_require(line, &words.at[j], true, error);
        }
        if (td_line_is_alive(line) && !td_line_is_contradictory(line)) {
            memmove(&profile->lines[kept++], line, sizeof *line);
        }
    }
    profile->count = kept;
    td_words_free(&words);
    return read;
}

bool td_profile_copy(td_profile *to, const td_profile *from, td_error *error) {
    *to = (td_profile){0};
    for (int i = 0; i < from->count; i++) {
        if (!append(to, &from->lines[i], error)) {
            td_profile_free(to);
            return false;
        }
    }
    return true;
}

void td_profile_free(td_profile *profile) {
    free(profile->lines);
    *profile = (td_profile){0};
}
