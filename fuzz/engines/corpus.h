/* The folder of cases that a campaign starts from and adds to. */
#ifndef TD_FUZZ_ENGINES_CORPUS_H
#define TD_FUZZ_ENGINES_CORPUS_H

#include "fuzz/engines/job.h"

typedef bool td_corpus_visitor(void *context, const td_job *job, const td_case *c, td_error *error);

/* Runs those of the corpus's cases that lie in the campaign's space. `on_pass` may be NULL. */
bool td_corpus_run(td_campaign *campaign, td_corpus_visitor *on_pass, void *context,
                   td_error *error);

/* Writes a case under a name made from its contents, unless that file is there. */
bool td_corpus_keep(const char *folder, const td_case *c, td_error *error);

#endif
