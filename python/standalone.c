/* A table of rules outside any case, for Rules.standalone in tilediff/rules.py. */
#include "core/profile.h"
#include "oracle/rules/rules.h"
#include "python/bridge.h"

TD_EXPORT const size_t td_python_rules_size = sizeof(td_rule_set);

/* `words` is a profile, whose first line gives the contract. Returns false if it is not valid. */
TD_EXPORT bool td_python_rules_init(td_rule_set *set, td_type type, const char *words);
TD_EXPORT void td_python_rules_input(const td_rule_set *set, td_type type, td_real *y,
                                     const double *x, int64_t count);

bool td_python_rules_init(td_rule_set *set, td_type type, const char *words) {
    td_error ignored;
    td_profile profile;
    bool is_valid = td_profile_parse(&profile, words, NULL, 0, &ignored) && profile.count > 0;
    if (is_valid) {
        td_rule_set_init(set, td_internal_type(type), &profile.lines[0].contract);
    }
    td_profile_free(&profile);
    return is_valid;
}

void td_python_rules_input(const td_rule_set *set, td_type type, td_real *y, const double *x,
                           int64_t count) {
    td_lift_input(set, td_internal_type(type), false, y, x, count);
}
