/* Describes a wrong output in words: which elements fail, and what they hold instead. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_PATTERN_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_PATTERN_H

#include "oracle/oracle.h"

/* One output tensor that a kernel produced, and the oracle (oracle/oracle.h) that holds its
 * expected values and error bounds. */
typedef struct {
    const td_oracle *oracle;
    const td_tolerance *tolerance;
    int tensor;        /* its index in td_operands */
    const double *got; /* its values, in logical row-major order */
} td_observed_output;

/* Says which elements fail, such as "only in the last 3 of 19 output channels of each group". The
 * text is empty if none does. */
bool td_describe_failing_positions(const td_observed_output *observed, char *text, size_t size,
                                   td_error *error);

/* The elements of one output that have failed in some of several runs, on different data. Start
 * from a zeroed structure, and free `fails`. */
typedef struct {
    bool *fails;
    int runs;
    bool some_passed; /* in one of those runs, some element passed */
    bool varies;      /* the data decide which elements fail, so one run is one piece of evidence */
} td_failing_elements;

bool td_add_failing_elements(td_failing_elements *elements, const td_observed_output *observed,
                             td_error *error);

/* As td_describe_failing_positions, for all those runs. `latest` is any one of them. */
bool td_describe_failing_elements(const td_failing_elements *elements,
                                  const td_observed_output *latest, char *text, size_t size,
                                  td_error *error);

/* A mistake is named only if it explains TD_MIN_ERRORS different errors, since fewer may fit by
 * chance. More seeds are run until there are TD_ENOUGH_ERRORS. */
enum { TD_MIN_ERRORS = 4, TD_ENOUGH_ERRORS = 12 };

/* The hypotheses, such as a missing bias, that explain every wrong value seen so far. All the
 * outputs tested against them must have the same shape. */
typedef struct td_hypotheses td_hypotheses;

td_hypotheses *td_hypotheses_new(const td_observed_output *observed, td_error *error);
void td_hypotheses_free(td_hypotheses *hypotheses);

/* Drops each hypothesis that mispredicts the value of some failing element. */
bool td_hypotheses_test(td_hypotheses *hypotheses, const td_observed_output *observed,
                        td_error *error);

/* Whether some hypothesis is left, but has predicted too few errors to rule out chance. The caller
 * then tests the output of another seed. */
bool td_hypotheses_need_data(const td_hypotheses *hypotheses);

/* Writes the first remaining hypothesis, such as "got = want without the bias". The text is empty
 * if none is left, or if so few values agree that it may be chance. */
void td_hypotheses_describe(const td_hypotheses *hypotheses, char *text, size_t size);

#endif
