/* Parses and narrows a profile (see core/profile.h). A line of text becomes one td_profile_line for
 * each operator that it applies to. A filter has the same syntax, but only selects cases, as for
 * --only and --known. */
#include <stdlib.h>
#include <string.h>

#include "core/integer.h"
#include "core/profile/word.h"

/* A line that takes every case of the operator. */
static void init_line(td_profile_line *line, const td_op *op) {
    *line = (td_profile_line){.op = op,
                              .dtypes = op->dtypes,
                              .layouts = op->layouts,
                              .fills = (1U << TD_FILLS) - 1,
                              .far_views = TD_ANY_VIEW};
}

static bool takes_any_case(const td_profile_line *line) {
    return line->dtypes && line->layouts && line->fills && line->far_views;
}

static bool names_a_set(const td_word *word) {
    return word->kind == TD_WORD_DTYPE || word->kind == TD_WORD_LAYOUT ||
           word->kind == TD_WORD_FILL || word->kind == TD_WORD_FAR_VIEW;
}

static unsigned *set_of(td_profile_line *line, const td_word *word) {
    return word->kind == TD_WORD_DTYPE    ? &line->dtypes
           : word->kind == TD_WORD_LAYOUT ? &line->layouts
           : word->kind == TD_WORD_FILL   ? &line->fills
                                          : &line->far_views;
}

static bool add_condition(td_profile_line *line, const td_condition *condition, td_error *error) {
    if (line->condition_count == TD_MAX_CONDITIONS) {
        return td_fail(error, "more conditions on a line than the limit of %d", TD_MAX_CONDITIONS);
    }
    line->conditions[line->condition_count++] = *condition;
    return true;
}

static bool add_conditions(td_profile_line *line, const td_binding *binding, td_error *error) {
    for (int i = 0; i < binding->count; i++) {
        if (!add_condition(line, &binding->at[i], error)) {
            return false;
        }
    }
    return true;
}

/* Adds a word to what the line requires. A word that the operator lacks changes nothing in a
 * target's profile, and makes a filter's line take no case. Nor does a line take any if the
 * operator can have none of the word's values. The word must have passed td_word_check. */
static bool require_word(td_profile_line *line, const td_word *word, bool is_filter,
                         td_error *error) {
    if (names_a_set(word)) {
        *set_of(line, word) &= word->members;
        return true;
    }
    if (word->kind == TD_WORD_CONTRACT) {
        return td_contract_apply(&line->contract, word, error);
    }
    if (is_filter && !td_word_is_known(word)) {
        return (!td_tuning_get(&line->hints, word->name) ||
                td_fail(error, "the hint %s is named twice; list its values in one word",
                        word->name)) &&
               td_tuning_add(&line->hints, word->name, word->values, error);
    }
    td_binding binding;
    td_bind_result result = word->kind == TD_WORD_QUANTITY
                                ? td_word_bind(word, line->op, &binding, error)
                                : TD_NOT_APPLICABLE;
    if (td_has_conditions(result)) {
        return add_conditions(line, &binding, error);
    }
    line->names_op |= word->kind == TD_WORD_OP;
    if (word->kind == TD_WORD_OP ? !td_op_set_has(&word->ops, td_op_index(line->op))
                                 : is_filter || result == TD_MALFORMED) {
        line->dtypes = 0;
    }
    return true;
}

static bool split_conditions_by_axis(td_profile_line *line, int quantity, td_error *error) {
    for (int i = 0; i < line->condition_count; i++) {
        td_condition copy = line->conditions[i];
        if (copy.quantity != quantity || copy.axis != TD_EVERY_AXIS) {
            continue;
        }
        line->conditions[i].axis = 0;
        for (copy.axis = 1; copy.axis < (line->op->axes ? line->op->axes : TD_MAX_AXES);
             copy.axis++) {
            if (!add_condition(line, &copy, error)) {
                return false;
            }
        }
    }
    return true;
}

static void remove_conditions(td_profile_line *line, int quantity, int axis) {
    int kept = 0;
    for (int i = 0; i < line->condition_count; i++) {
        const td_condition *condition = &line->conditions[i];
        if (condition->quantity != quantity || (axis != TD_EVERY_AXIS && condition->axis != axis)) {
            line->conditions[kept++] = *condition;
        }
    }
    line->condition_count = kept;
}

static bool assume_quantity(td_profile_line *line, const td_word *word, td_error *error) {
    td_binding binding;
    if (!td_has_conditions(td_word_bind(word, line->op, &binding, error))) {
        return true;
    }
    for (int i = 0; i < binding.count; i++) {
        int axis = binding.count > 1 ? TD_EVERY_AXIS : binding.at[i].axis;
        if (axis != TD_EVERY_AXIS &&
            !split_conditions_by_axis(line, binding.at[i].quantity, error)) {
            return false;
        }
        remove_conditions(line, binding.at[i].quantity, axis);
    }
    return add_conditions(line, &binding, error);
}

/* Applies one word of --assume, which replaces what the line says about that name. */
static bool assume_word(td_profile_line *line, const td_word *word, td_error *error) {
    if (word->kind == TD_WORD_QUANTITY) {
        return assume_quantity(line, word, error);
    }
    if (word->kind == TD_WORD_CONTRACT) {
        return td_contract_apply(&line->contract, word, error);
    }
    unsigned members = word->members & (word->kind == TD_WORD_DTYPE    ? line->op->dtypes
                                        : word->kind == TD_WORD_LAYOUT ? line->op->layouts
                                                                       : ~0U);
    if (names_a_set(word) && members) {
        *set_of(line, word) = members;
    }
    return true;
}

static bool has_condition_on(const td_profile_line *line, int quantity) {
    for (int i = 0; i < line->condition_count; i++) {
        if (line->conditions[i].quantity == quantity) {
            return true;
        }
    }
    return false;
}

/* Turns off each optional feature, such as `accumulate`, that the line does not mention. */
static bool exclude_unmentioned_features(td_profile_line *line, td_error *error) {
    for (int i = 0; i < line->op->quantity_count; i++) {
        const td_quantity *quantity = &line->op->quantities[i];
        td_condition at_default = {
            .quantity = i,
            .axis = TD_EVERY_AXIS,
            .range_count = 1,
            .ranges = {{quantity->default_value, quantity->default_value, 1}}};
        if (quantity->opt_in && !has_condition_on(line, i) &&
            !add_condition(line, &at_default, error)) {
            return false;
        }
    }
    return true;
}

/* Whether two ranges may share a value. It tries the values of `a` from where `b` starts; their
 * remainders repeat after b->step tries. After MAX_TRIES it assumes that they do. */
static bool may_overlap(const td_range *a, const td_range *b) {
    enum { MAX_TRIES = 1024 };
    int64_t value = td_add_sat(a->low, td_round_up(td_max(b->low - a->low, 0), a->step));
    for (int tried = 0; tried < b->step && value <= td_min(a->high, b->high); tried++) {
        if (tried == MAX_TRIES || (value - b->low) % b->step == 0) {
            return true;
        }
        value = td_add_sat(value, a->step);
    }
    return false;
}

static bool exclude_each_other(const td_condition *a, const td_condition *b, const td_op *op) {
    bool same_axis = a->axis == b->axis || a->axis == TD_EVERY_AXIS || b->axis == TD_EVERY_AXIS;
    bool axis_always_exists = td_max(a->axis, b->axis) < td_max(op->axes, 1);
    if (a->quantity != b->quantity || !same_axis || !axis_always_exists || a->relative_count > 0 ||
        b->relative_count > 0) {
        return false;
    }
    for (int i = 0; i < a->range_count; i++) {
        for (int j = 0; j < b->range_count; j++) {
            if (may_overlap(&a->ranges[i], &b->ranges[j])) {
                return false;
            }
        }
    }
    return true;
}

/* Finds only pairs of conditions on one quantity that exclude each other. */
static bool is_contradictory(const td_profile_line *line) {
    for (int i = 0; i < line->condition_count; i++) {
        for (int j = 0; j < i; j++) {
            if (exclude_each_other(&line->conditions[i], &line->conditions[j], line->op)) {
                return true;
            }
        }
    }
    return false;
}

typedef struct {
    bool is_filter;
    const char *title;
    const td_words *assumed;
    int assumed_count;
} parse_options;

static bool check_word(const td_word *word, td_op_set ops, bool is_filter, td_error *error) {
    if (word->kind == TD_WORD_SEED || word->kind == TD_WORD_GUARD) {
        return td_fail(error, "%s is no profile word; only --set takes it", word->name);
    }
    if (word->kind == TD_WORD_CONTRACT && is_filter) {
        return td_fail(error, "%s describes a target and selects no cases; use --assume",
                       word->name);
    }
    if (word->kind == TD_WORD_FAR_VIEW && word->members == TD_WITH_FAR_VIEW && !is_filter) {
        return td_fail(error, "expected 0 or 0,1; to draw far views alone, use --only");
    }
    return td_word_check(word, ops, error);
}

/* Splits and checks words from the command line, which may apply to any operator. */
static bool split_argument(td_words *words, const char *text, bool is_filter, td_error *error) {
    if (!td_words_split(words, text, NULL, error)) {
        return false;
    }
    for (int i = 0; i < words->count; i++) {
        if (!check_word(&words->at[i], td_every_op(), is_filter, error)) {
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

/* Fills in the defaults for what a target's line leaves out, and applies the words of --assume. */
static bool complete_line(td_profile_line *line, const td_word *words, int count,
                          const parse_options *options, td_error *error) {
    if (!has_kind(words, count, TD_WORD_DTYPE)) {
        line->dtypes &= 1U << TD_F32;
    }
    if (!has_kind(words, count, TD_WORD_LAYOUT)) {
        line->layouts &= 1U << TD_CONTIGUOUS;
    }
    for (int i = 0; i < options->assumed_count; i++) {
        for (int j = 0; j < options->assumed[i].count; j++) {
            if (!assume_word(line, &options->assumed[i].at[j], error)) {
                return false;
            }
        }
    }
    if (line->contract.finite_only) {
        line->fills &= ~(1U << TD_FILL_NONFINITE);
    }
    return exclude_unmentioned_features(line, error);
}

/* The operators that --assume puts in place of each line's, or NULL. */
static const td_op_set *assumed_ops(const parse_options *options) {
    const td_op_set *ops = NULL;
    for (int i = 0; i < options->assumed_count; i++) {
        for (int j = 0; j < options->assumed[i].count; j++) {
            if (options->assumed[i].at[j].kind == TD_WORD_OP) {
                ops = &options->assumed[i].at[j].ops;
            }
        }
    }
    return ops;
}

static bool add_op_line(td_profile *profile, const td_op *op, const td_word *words, int count,
                        const parse_options *options, td_error *error) {
    td_profile_line line;
    init_line(&line, op);
    line.names_op = has_kind(words, count, TD_WORD_OP) || assumed_ops(options);
    for (int i = 0; i < count; i++) {
        if (words[i].kind != TD_WORD_OP &&
            !require_word(&line, &words[i], options->is_filter, error)) {
            return false;
        }
    }
    if (!takes_any_case(&line)) {
        return true;
    }
    line.contract.broadcast |= options->is_filter; /* a filter cannot name the word */
    if (!options->is_filter && !complete_line(&line, words, count, options, error)) {
        return false;
    }
    return !takes_any_case(&line) || append(profile, &line, error);
}

static bool add_line(td_profile *profile, const td_word *words, int count,
                     const parse_options *options, td_error *error) {
    td_op_set listed_ops = td_every_op();
    for (int i = 0; i < count; i++) {
        for (int j = 0; words[i].kind == TD_WORD_OP && j < TD_COUNT(listed_ops.words); j++) {
            listed_ops.words[j] &= words[i].ops.words[j];
        }
        if (td_op_set_count(&listed_ops) == 0) {
            return td_fail(error, "%s line %d: two op words exclude each other; list both in one",
                           options->title, words[i].line);
        }
    }
    for (int i = 0; i < count; i++) {
        bool is_hint = options->is_filter && !td_word_is_known(&words[i]);
        if (!is_hint && !check_word(&words[i], listed_ops, options->is_filter, error)) {
            return td_fail_in_word(error, &words[i], options->title);
        }
    }
    const td_op_set *ops = assumed_ops(options) ? assumed_ops(options) : &listed_ops;
    int number = count > 0 ? words[0].line : 1, before = profile->count;
    for (int i = 0; i < td_op_count(); i++) {
        if (td_op_set_has(ops, i) &&
            !add_op_line(profile, td_op_at(i), words, count, options, error)) {
            return td_fail_within(error, "%s line %d", options->title, number);
        }
    }
    return profile->count > before || memcmp(ops, &listed_ops, sizeof *ops) != 0 ||
           td_fail(error, "%s line %d: no operator of this line has such a dtype, layout%s",
                   options->title, number,
                   options->is_filter ? ", fill and parameters" : " and fill");
}

static bool read_lines(td_profile *profile, const char *text, const parse_options *options,
                       td_error *error) {
    td_words words;
    bool read = td_words_split(&words, text, options->title, error);
    if (read && words.count == 0 && (!options->is_filter || !*text)) {
        read = add_line(profile, words.at, 0, options, error);
    }
    for (int start = 0, end = 1; read && start < words.count; start = end++) {
        while (end < words.count && !words.at[end].starts_line) {
            end++;
        }
        read = add_line(profile, &words.at[start], end - start, options, error);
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
        read = split_argument(&words[i], assumed[i], false, error) ||
               td_fail_within(error, "--assume");
    }
    parse_options options = {.title = "profile", .assumed = words, .assumed_count = assumed_count};
    read = read && read_lines(profile, text ? text : "", &options, error);
    for (int i = 0; i < assumed_count; i++) {
        td_words_free(&words[i]);
    }
    free(words);
    return read;
}

bool td_profile_parse_filter(td_profile *profile, const char *text, td_error *error) {
    *profile = (td_profile){0};
    return read_lines(profile, text, &(parse_options){.is_filter = true, .title = "filter"}, error);
}

bool td_profile_narrow(td_profile *profile, const char *word, td_error *error) {
    td_words words;
    bool read = split_argument(&words, word, true, error);
    int kept = 0;
    for (int i = 0; i < profile->count; i++) {
        td_profile_line *line = &profile->lines[i];
        bool takes_near_views = line->far_views & TD_WITHOUT_FAR_VIEW;
        for (int j = 0; read && j < words.count; j++) {
            read = require_word(line, &words.at[j], true, error);
        }
        /* A shape is drawn before its views, and must lie in the line by itself. */
        if (takes_near_views && line->far_views == TD_WITH_FAR_VIEW) {
            line->far_views = TD_ANY_VIEW;
            line->wants_far_views = true;
            line->layouts &= 1U << TD_STRIDED;
        }
        if (takes_any_case(line) && !is_contradictory(line)) {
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
