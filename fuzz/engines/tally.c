#include "fuzz/engines/tally.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const double td_ratio_edges[TD_RATIO_BINS] = {0, 0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 1};

/* Past this many texts, those that differ only in their numbers count as one. A message that quotes
 * each case's sizes then leaves room for the others. */
enum { MAX_EXACT_MESSAGES = 16 };

static bool differ_only_in_numbers(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    for (;; a++, b++) {
        a += strspn(a, digits);
        b += strspn(b, digits);
        if (*a != *b || !*a) {
            return *a == *b;
        }
    }
}

static int find_message(const td_messages *messages, const char *text) {
    for (int i = 0; i < messages->count; i++) {
        if (strcmp(messages->at[i].text, text) == 0) {
            return i;
        }
    }
    for (int i = 0; messages->count >= MAX_EXACT_MESSAGES && i < messages->count; i++) {
        if (differ_only_in_numbers(messages->at[i].text, text)) {
            return i;
        }
    }
    return -1;
}

void td_messages_add(td_messages *messages, const char *text) {
    if (!*text) {
        return;
    }
    int i = find_message(messages, text);
    if (i < 0) {
        char *copy = messages->count < TD_MAX_MESSAGES ? strdup(text) : NULL;
        if (!copy) {
            messages->others++;
            return;
        }
        i = messages->count++;
        messages->at[i] = (td_message){copy, 0};
    }
    td_message message = {messages->at[i].text, messages->at[i].count + 1};
    for (; i > 0 && messages->at[i - 1].count < message.count; i--) {
        messages->at[i] = messages->at[i - 1];
    }
    messages->at[i] = message;
}

void td_messages_free(td_messages *messages) {
    messages->others = 0;
    while (messages->count > 0) {
        free(messages->at[--messages->count].text);
    }
}

bool td_tally_init(td_tally *tally, const td_runner *runner, td_error *error) {
    memset(tally, 0, sizeof *tally);
    for (int op = 0; op < td_op_count(); op++) {
        td_declared_words *names = &tally->ops[op].path_names;
        if (!td_declared_words_parse(names, td_target_get_info(runner->target)->paths, td_op_at(op),
                                     error)) {
            return false;
        }
        names->count = names->count < TD_MAX_PATHS ? names->count : TD_MAX_PATHS;
    }
    return true;
}

void td_tally_free(td_tally *tally) {
    td_messages_free(&tally->reasons);
    td_messages_free(&tally->warnings);
    for (int op = 0; op < td_op_count(); op++) {
        td_declared_words_free(&tally->ops[op].path_names);
    }
}

int td_path_index(const td_declared_words *names, const char *path) {
    for (int i = 0; i < names->count; i++) {
        if (names->words[i][0] == path[0] && strcmp(names->words[i], path) == 0) {
            return i;
        }
    }
    return -1;
}

/* True if some path is counted for the first time. */
static bool add_paths(td_op_tally *tally, const td_outcome *outcome) {
    bool is_first = false;
    for (int marked = 0; marked < outcome->path_count; marked++) {
        int i = td_path_index(&tally->path_names, outcome->paths[marked]);
        is_first |= i >= 0 && tally->paths[i]++ == 0;
    }
    return is_first;
}

static void add_declined(td_tally *tally, const td_case *c, const td_verdict *verdict) {
    tally->declined++;
    tally->ops[td_op_index(c->shape.op)].declined++;
    td_messages_add(&tally->reasons, verdict->message[0] ? verdict->message : "no reason given");
}

void td_tally_dismiss(td_tally *tally, const td_case *c, const td_verdict *verdict) {
    tally->failed--;
    if (verdict->declined) {
        tally->cases--;
        tally->ops[td_op_index(c->shape.op)].cases--;
        add_declined(tally, c, verdict);
    } else {
        td_messages_add(&tally->warnings, verdict->message);
    }
}

bool td_is_tested(int64_t judged, int64_t others) {
    return judged > 0 && 10 * judged >= judged + others;
}

void td_tally_why_untested(const td_tally *tally, char *text, size_t size) {
    int64_t judged = tally->cases - tally->unjudged_cases;
    snprintf(text, size, "%s",
             td_is_tested(judged, tally->declined + tally->unjudged_cases) ? ""
             : judged > 0       ? "under a tenth of the cases were judged"
             : tally->cases > 0 ? "nothing was tested: every element's bound admits any value"
                                : "nothing was tested");
}

/* An operator without a signature has such a case only by the design of a fill, or of a stored
 * case that checks memory accesses alone. */
static bool is_unjudged(const td_case *c, const td_comparison *comparison) {
    return c->shape.op->signature && comparison->elements > 0 &&
           comparison->unjudged == comparison->elements;
}

static int bin_of(double ratio) {
    int bin = 0;
    while (bin + 1 < TD_RATIO_BINS && ratio > td_ratio_edges[bin]) {
        bin++;
    }
    return bin;
}

bool td_tally_add(td_tally *tally, const td_runner *runner, const td_case *c,
                  const td_verdict *verdict) {
    if (verdict->declined) {
        add_declined(tally, c, verdict);
        return false;
    }
    td_op_tally *op = &tally->ops[td_op_index(c->shape.op)];
    tally->cases++;
    op->cases++;
    op->dtypes[c->dtype]++;
    op->layouts[c->layout]++;
    op->fills[c->fill]++;
    unsigned classes = td_fault_classes_of(c);
    bool is_first = add_paths(op, &runner->outcome);
    for (int i = 0; i < TD_FAULT_CLASSES; i++) {
        is_first |= (classes >> i & 1) && op->classes[i]++ == 0;
    }
    /* A case that timed out may only have been slow, and then counts as not tested. */
    if (verdict->kind == TD_KIND_NONE ? !is_unjudged(c, &verdict->comparison)
                                      : verdict->kind != TD_KIND_TIMEOUT) {
        td_reach_add(&op->reach, c);
    }
    if (verdict->kind != TD_KIND_NONE) {
        tally->failed++;
        return is_first;
    }
    tally->zeros_pass += verdict->comparison.zeros_pass;
    tally->elements += verdict->comparison.elements;
    tally->unjudged += verdict->comparison.unjudged;
    tally->unjudged_cases += is_unjudged(c, &verdict->comparison);
    op->unjudged_cases += is_unjudged(c, &verdict->comparison);
    op->error_ratio[c->dtype] = fmax(op->error_ratio[c->dtype], verdict->comparison.error_ratio);
    op->ratio_counts[c->dtype][bin_of(verdict->comparison.error_ratio)]++;
    td_messages_add(&tally->warnings, verdict->message);
    return is_first;
}
