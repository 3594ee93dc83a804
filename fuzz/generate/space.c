#include "fuzz/generate/space.h"

#include <stdlib.h>

#include "fuzz/generate/hints.h"

static bool narrow(td_space *space, const td_declared_words *hints, const td_space_options *options,
                   td_error *error) {
    for (int i = 0; i < options->only_count; i++) {
        char *words = td_take_hints(hints, options->only[i], true, &space->pinned, error);
        bool ok = words && (!*words || td_profile_narrow(&space->profile, words, error));
        free(words);
        if (!ok) {
            return td_fail_within(error, "--only");
        }
    }
    return true;
}

bool td_space_check_words(const td_space_options *options, td_error *error) {
    td_space space = {0};
    bool ok =
        td_profile_parse_filter(&space.profile, "", error) && narrow(&space, NULL, options, error);
    td_space_free(&space);
    return ok;
}

static bool is_selected(const td_profile_line *line, const td_op_set *ops) {
    if (!td_op_is_available(line->op)) {
        return false;
    }
    if (td_op_set_count(ops) > 0) {
        return td_op_set_has(ops, td_op_index(line->op));
    }
    bool any_defined = false;
    for (int op = 0; op < td_op_count(); op++) {
        any_defined |= td_op_at(op)->source != NULL;
    }
    return line->names_op || (any_defined ? line->op->source != NULL : !line->op->signature);
}

bool td_space_init(td_space *space, const td_profile *profile, const char *tuning,
                   const td_space_options *options, td_error *error) {
    *space = (td_space){.limits = options->limits, .giants = options->giants};
    for (int op = 0; op < td_op_count(); op++) {
        if (!td_declared_words_parse(&space->hints[op], tuning, td_op_at(op), error) ||
            !td_check_hint_spelling(&space->hints[op], error)) {
            return false;
        }
    }
    if (!td_profile_copy(&space->profile, profile, error) ||
        !narrow(space, space->hints, options, error)) {
        return false;
    }
    space->domains = calloc((size_t)space->profile.count + 1, sizeof *space->domains);
    if (!space->domains) {
        return td_fail_system(error, "cannot hold the profile");
    }
    for (int i = 0; i < space->profile.count; i++) {
        const td_profile_line *line = &space->profile.lines[i];
        td_domain *domain = &space->domains[space->count];
        if (!is_selected(line, &options->ops) || !td_domain_init(domain, line)) {
            continue;
        }
        if (!td_case_check(&domain->simplest, space->limits, error)) {
            return td_fail_within(error, "the smallest %s of the profile", line->op->name);
        }
        space->count++;
    }
    return true;
}

void td_space_free(td_space *space) {
    for (int op = 0; op < td_op_count(); op++) {
        td_declared_words_free(&space->hints[op]);
    }
    td_profile_free(&space->profile);
    free(space->domains);
    *space = (td_space){0};
}

td_op_set td_space_ops(const td_space *space) {
    td_op_set ops = {{0}};
    for (int i = 0; i < space->count; i++) {
        td_op_set_add(&ops, td_op_index(space->domains[i].line->op));
    }
    return ops;
}

const td_domain *td_space_domain(const td_space *space, const td_case *c) {
    for (int i = 0; i < space->count; i++) {
        const td_profile_line *line = space->domains[i].line;
        if (line->op == c->shape.op && td_profile_line_takes(line, c)) {
            return &space->domains[i];
        }
    }
    return NULL;
}
