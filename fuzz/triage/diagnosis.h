/* What a closer look at a failure showed, in words. A text is empty where nothing was learnt. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSIS_H
#define TD_FUZZ_TRIAGE_DIAGNOSIS_H

enum { TD_DIAGNOSIS_SIZE = 1024 };

typedef struct {
    char pattern[TD_DIAGNOSIS_SIZE]; /* which elements fail and what they hold; a line for each */
    char seen_on[TD_DIAGNOSIS_SIZE]; /* the wider case that showed which fail, if one was needed */
    char matters[TD_DIAGNOSIS_SIZE]; /* the changes that make it pass; a line for each */
    char unaffected[TD_DIAGNOSIS_SIZE]; /* the changes under which it still fails; one line */
} td_diagnosis;

#endif
