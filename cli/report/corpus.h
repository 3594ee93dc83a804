/* Reports on corpora. Each is built as JSON, and printed for people from that. */
#ifndef TD_CLI_REPORT_CORPUS_H
#define TD_CLI_REPORT_CORPUS_H

#include "cli/corpus/census.h"
#include "cli/corpus/merge.h"
#include "cli/report/spool.h"
#include "cli/report/summary.h"

/* Zero-initialise, then make `members` an object. */
typedef struct {
    td_spool list; /* the one member that grows with the files; absent if it has no key */
    cJSON *members;
} td_corpus_report;

bool td_report_filed(td_corpus_report *report, const td_merge *merge, td_error *error);
void td_print_filed(FILE *to, td_corpus_report *report);

bool td_report_merge(td_corpus_report *report, const td_merge *merge, const td_summaries *summaries,
                     td_error *error);
void td_print_merge(FILE *to, td_corpus_report *report);

void td_report_census(td_corpus_report *report, const td_census *census);
void td_print_census(FILE *to, td_corpus_report *report);

#endif
