#include "fuzz/trial/verdict.h"

#include <stdio.h>
#include <string.h>

#include "fuzz/targets/sanitizer.h"

void td_verdict_clear(td_verdict *verdict) {
    verdict->kind = TD_KIND_NONE;
    verdict->declined = verdict->killed = false;
    verdict->hung_for = 0;
    verdict->call = 0;
    verdict->advice_at = 0;
    verdict->guard = TD_GUARD_END;
    verdict->comparison = (td_comparison){0};
    verdict->message[0] = verdict->printed[0] = '\0';
}

bool td_kind_is_numeric(td_kind kind) {
    return kind == TD_KIND_WRONG_VALUE || kind == TD_KIND_PRECISION || kind == TD_KIND_NONFINITE;
}

td_site td_verdict_site(const td_verdict *verdict) {
    bool may_have_one = verdict->kind == TD_KIND_CRASH || verdict->kind == TD_KIND_OUT_OF_BOUNDS;
    return may_have_one ? td_site_of(verdict->message) : (td_site){0};
}

void td_verdict_keep_printed(td_verdict *verdict, const char *printed) {
    const char *report = td_sanitizer_report(printed);
    size_t length = strlen(printed), size = sizeof verdict->printed;
    if (report) {
        td_sanitizer_excerpt(report, verdict->printed, size);
    } else {
        snprintf(verdict->printed, size, "%s", printed + (length < size ? 0 : length - size + 1));
    }
}

void td_judge(const td_outcome *outcome, const td_expected *expected, const td_tolerance *tolerance,
              td_verdict *verdict) {
    verdict->kind = outcome->kind;
    verdict->declined = outcome->declined;
    verdict->killed = outcome->killed;
    memcpy(verdict->message, outcome->message, strlen(outcome->message) + 1);
    if (outcome->kind == TD_KIND_NONE && !outcome->declined) {
        td_oracle_compare(expected->oracle, tolerance, outcome->outputs, &verdict->comparison);
        verdict->kind = verdict->comparison.kind;
    }
    if (verdict->comparison.kind != TD_KIND_NONE) {
        td_comparison_text(&verdict->comparison, &expected->operands, verdict->message,
                           sizeof verdict->message);
    }
    if (verdict->kind != TD_KIND_NONE) {
        td_verdict_keep_printed(verdict, outcome->printed ? outcome->printed : "");
    }
}

void td_advise_contract(td_verdict *verdict, td_contract accepting) {
    char words[128];
    /* These say which cases the target takes and how it reads them, not how it computes. */
    accepting.finite_only = accepting.broadcast = false;
    accepting.overread = accepting.align = 0;
    td_contract_words(&accepting, words, sizeof words);
    verdict->kind = TD_KIND_PRECISION;
    verdict->advice_at = strlen(verdict->message);
    td_append(verdict->message, sizeof verdict->message, "; a profile with %s would accept it",
              words);
}

bool td_check_precision(const td_outcome *outcome, td_expected *expected,
                        const td_tolerance *tolerance, td_verdict *verdict, td_error *error) {
    if (!td_kind_is_numeric(verdict->kind)) {
        return true;
    }
    /* `derived` is the comparison under the default error bound (a zeroed tolerance). */
    td_comparison derived = verdict->comparison;
    verdict->advice_at = strlen(verdict->message);
    if (tolerance->rule != TD_DERIVED) {
        td_oracle_compare(expected->oracle, &(td_tolerance){0}, outcome->outputs, &derived);
    }
    if (derived.kind == TD_KIND_NONE) {
        verdict->kind = TD_KIND_PRECISION;
        td_append(verdict->message, sizeof verdict->message,
                  "; outside --tolerance, but within the derived bound");
        return true;
    }
    td_contract accepting; /* a declaration of arithmetic under which the outputs would pass */
    bool found;
    if (!td_find_accepting_contract(expected->oracle, &expected->contract, outcome->outputs,
                                    &accepting, &found, error)) {
        expected->computed = false;
        return false;
    }
    if (found) {
        td_advise_contract(verdict, accepting);
    }
    return true;
}

bool td_judge_expect(td_expected *expected, const td_case *c, td_verdict *verdict,
                     td_error *error) {
    bool has_expect = false;
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        has_expect = has_expect || c->expect[t];
    }
    td_verdict_clear(verdict);
    if (!has_expect) {
        return true;
    }
    if (!td_expected_fill_inputs(expected, c, error) ||
        !td_expected_compute(expected, &(td_contract){0}, error)) {
        return false;
    }
    td_oracle_compare(expected->oracle, &(td_tolerance){0}, c->expect, &verdict->comparison);
    if (verdict->comparison.kind != TD_KIND_NONE) {
        char words[TD_MESSAGE_SIZE];
        td_comparison_text(&verdict->comparison, &expected->operands, words, sizeof words);
        verdict->kind = TD_KIND_REFERENCE;
        td_append(verdict->message, sizeof verdict->message,
                  "\"expect\" disagrees with the reference: %s", words);
    }
    return true;
}
