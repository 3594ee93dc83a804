/* The space of cases that a campaign may build: the target's profile (core/profile.h), narrowed by
 * the command's operators and --only, and the tuning hints (hints.h) to vary. */
#ifndef TD_FUZZ_GENERATE_SPACE_H
#define TD_FUZZ_GENERATE_SPACE_H

#include "fuzz/generate/hints.h"
#include "fuzz/generate/repair.h"

typedef struct {
    td_profile profile;
    int count;          /* of `domains`; 0 if the options rule out every case */
    td_domain *domains; /* one for each line of the profile that has a valid case */
    td_declared_words hints[TD_MAX_OPS]; /* each hint's choices, as in chip=host,tiny */
    td_tuning pinned;                    /* hints that --only names; every case sets them */
    td_limits limits;
    bool giants; /* also build cases past 2^24 elements, to overflow indices */
} td_space;

typedef struct {
    /* If this is empty, those that the profile or --only names. A line without op= then stands for
     * the defined operators or, if there are none, for those without a signature. */
    td_op_set ops;
    const char *const *only; /* the texts of --only */
    int only_count;
    td_limits limits;
    bool giants;
} td_space_options;

/* `tuning` is the target's description of its hints. Free the space after a failure too. */
bool td_space_init(td_space *space, const td_profile *profile, const char *tuning,
                   const td_space_options *options, td_error *error);
void td_space_free(td_space *space);

/* Checks the NAME=VALUE settings of --only as far as is possible without the target, which may be
 * slow to load. */
bool td_space_check_words(const td_space_options *options, td_error *error);

/* The operators that have a case. */
td_op_set td_space_ops(const td_space *space);

/* Returns the first domain that contains the case, or NULL. */
const td_domain *td_space_domain(const td_space *space, const td_case *c);

#endif
