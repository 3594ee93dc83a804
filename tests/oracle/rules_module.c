/* Hands the table of rules to Python, for ci/measure/run rules-agree. */
#include "oracle/rules/rules.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED const size_t rule_set_size = sizeof(td_rule_set);

/* `store` is a td_stored_values. The set's address is also that of its table. */
EXPORTED void init_rules(td_rule_set *set, td_type type, int store) {
    const td_dtype dtype = type == TD_TYPE_F16 ? TD_F16 : type == TD_TYPE_BF16 ? TD_BF16 : TD_F32;
    td_rule_set_init(set, dtype, &(td_contract){.store = (td_stored_values)store});
}

EXPORTED void lift_input(const td_rule_set *set, td_real *y, const double *x, int64_t count) {
    td_lift_input(set, set->storage, false, y, x, count);
}
