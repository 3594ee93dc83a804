/* The mistakes that are tried on wrong values. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_PATTERN_SUSPECTS_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_PATTERN_SUSPECTS_H

#include "fuzz/triage/diagnose/pattern_parts.h"

/* Listed in this order; where several fit, the earliest is told. */
typedef enum {
    TD_NO_BIAS,
    TD_NO_START,
    TD_NO_ADDENDS,
    TD_BIAS_TWICE,
    TD_START_TWICE,
    TD_BORDER_MISSING, /* amount: which border */
    TD_ZERO,
    TD_NAN,
    TD_FIRST_GROUPS_BIAS, /* amount: the channels of a group */
    TD_OTHER_BIAS,        /* amount: the distance */
    TD_ONLY_ADDENDS,
    TD_NEGATED,
    TD_NO_GAIN,
    TD_LAST_MISSING, /* these four: `amount` positions along an axis of the terms */
    TD_FIRST_MISSING,
    TD_LAST_TWICE,
    TD_LAST_UNGAINED,
    TD_LAST_REPLACED, /* `amount` terms, by as many that start at `from` */
    TD_OTHER_ELEMENT  /* amount: the distance along an axis of the output */
} td_mistake;

typedef struct {
    td_mistake mistake;
    int axis;
    int64_t amount, from;
} td_suspect;

/* Fewer different wrong values than TD_FEWEST_WITNESSES may agree with a suspect by chance. */
enum { TD_FEWEST_WITNESSES = 4, TD_AMPLE_WITNESSES = 12 };

struct td_suspects {
    td_operands operands;
    int output, bias, start, gain; /* tensors; -1 if absent */
    int term_axis_count;
    td_axis term_axes[TD_MAX_RANK + 1]; /* all terms in a row, then the axes that they form */
    bool terms_vary;                    /* some failing element has fewer than the most */
    double *sums, *bare_sums; /* of one element: for each term axis, of its first 0, 1, ... */
    int64_t witnesses;
    double errors[TD_AMPLE_WITNESSES]; /* got - want of each; no two are equal */
    int64_t count;
    td_suspect *at;
};

#endif
