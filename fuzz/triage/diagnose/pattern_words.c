/* Telling the mistake that fits the wrong values. */
#include <inttypes.h>
#include <stdlib.h>

#include "fuzz/triage/diagnose/pattern_suspects.h"

static const char *name_of(const td_suspects *s, int tensor) {
    return tensor < 0 ? "" : s->operands.at[tensor].name;
}

/* "the previous row", "the row 16 before" */
static void append_other(char *text, size_t size, const char *noun, int64_t distance) {
    if (distance == 1 || distance == -1) {
        td_append(text, size, "the %s %s", distance < 0 ? "previous" : "next", noun);
    } else {
        td_append(text, size, "the %s %" PRId64 " places %s", noun, (int64_t)llabs(distance),
                  distance < 0 ? "before" : "after");
    }
}

/* "the last 3 points", "the first term" */
static void append_some(char *text, size_t size, const char *end, int64_t count, const char *noun) {
    td_append(text, size, "the %s ", end);
    if (count > 1) {
        td_append(text, size, "%" PRId64 " ", count);
    }
    td_append_noun(text, size, noun, count);
}

static void append_terms(char *text, size_t size, const td_suspects *s, td_suspect suspect) {
    const char *end = suspect.mistake == TD_FIRST_MISSING ? "first" : "last";
    bool one = suspect.axis == 0 && suspect.amount == 1;
    if (suspect.axis == 0 && s->terms_vary) {
        append_some(text, size, end, suspect.amount, "term");
    } else {
        td_append(text, size, "%s", suspect.axis > 0 ? "the terms of " : "");
        td_append_end(text, size, end, suspect.amount, s->term_axes[suspect.axis]);
    }
    td_append(text, size, one ? " is " : " are ");
    if (suspect.mistake == TD_LAST_REPLACED && one) {
        td_append(text, size, "replaced by term %" PRId64, suspect.from);
    } else if (suspect.mistake == TD_LAST_REPLACED) {
        td_append(text, size, "replaced by terms %" PRId64 " to %" PRId64, suspect.from,
                  suspect.from + suspect.amount - 1);
    } else if (suspect.mistake == TD_LAST_UNGAINED) {
        td_append(text, size, "not multiplied by the %s", name_of(s, s->gain));
    } else {
        td_append(text, size, suspect.mistake == TD_LAST_TWICE ? "added twice" : "missing");
    }
    /* The same terms may be whole positions along one of their axes. */
    for (int64_t i = 1; suspect.axis == 0 && i < s->count; i++) {
        td_suspect same = s->at[i];
        if (same.mistake == suspect.mistake && same.axis > 0 &&
            same.amount * s->term_axes[same.axis].step == suspect.amount) {
            td_append(text, size, " (");
            append_some(text, size, end, same.amount, s->term_axes[same.axis].noun);
            td_append(text, size, ")");
            return;
        }
    }
}

static void append_addends(char *text, size_t size, const td_suspects *s, bool bias, bool start) {
    bias = bias && s->bias >= 0;
    start = start && s->start >= 0;
    td_append(text, size, "%s%s%s%s", bias ? "the " : "", bias ? name_of(s, s->bias) : "",
              bias && start ? " and " : "", start ? name_of(s, s->start) : "");
}

static void append_suspect(char *text, size_t size, const td_suspects *s, td_suspect suspect) {
    td_mistake mistake = suspect.mistake;
    switch (mistake) {
    case TD_NO_BIAS:
    case TD_NO_START:
    case TD_NO_ADDENDS:
        td_append(text, size, "got = want without ");
        append_addends(text, size, s, mistake != TD_NO_START, mistake != TD_NO_BIAS);
        break;
    case TD_BIAS_TWICE:
    case TD_START_TWICE:
        append_addends(text, size, s, mistake == TD_BIAS_TWICE, mistake == TD_START_TWICE);
        td_append(text, size, " is added twice");
        break;
    case TD_BORDER_MISSING:
        td_append(text, size, "the samples that straddle the %s border are missing",
                  td_border_names[suspect.amount]);
        break;
    case TD_ZERO:
    case TD_NAN:
    case TD_NEGATED:
        td_append(text, size, "got = %s",
                  mistake == TD_ZERO  ? "0"
                  : mistake == TD_NAN ? "nan"
                                      : "-want");
        break;
    case TD_FIRST_GROUPS_BIAS:
        td_append(text, size, "got = want with the %s of the first group", name_of(s, s->bias));
        break;
    case TD_OTHER_BIAS:
        td_append(text, size, "got = want with the %s of ", name_of(s, s->bias));
        append_other(text, size, s->operands.at[s->bias].axis_names[0], suspect.amount);
        break;
    case TD_ONLY_ADDENDS:
        td_append(text, size, "got = ");
        append_addends(text, size, s, true, true);
        td_append(text, size, " alone");
        break;
    case TD_NO_GAIN:
        td_append(text, size, "got = want without the %s", name_of(s, s->gain));
        break;
    case TD_OTHER_ELEMENT:
        td_append(text, size, "got = want of ");
        append_other(text, size, s->operands.at[s->output].axis_names[suspect.axis],
                     suspect.amount);
        break;
    default:
        append_terms(text, size, s, suspect);
    }
}

void td_suspects_words(const td_suspects *suspects, char *text, size_t size) {
    text[0] = '\0';
    if (suspects->count > 0 && suspects->witnesses >= TD_FEWEST_WITNESSES) {
        append_suspect(text, size, suspects, suspects->at[0]);
    }
}
