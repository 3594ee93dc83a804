/* What a worker's answer, or its death, means. Nothing in the answer is trusted. */
#ifndef TD_FUZZ_TARGETS_OUTCOME_H
#define TD_FUZZ_TARGETS_OUTCOME_H

#include "fuzz/targets/arena.h"

/* After a reply: sets kind, declined, message and seconds. True for TD_OK. */
bool td_outcome_of_answer(td_outcome *outcome, const td_answer *answer, const td_guarded *guarded);

/* After the worker ended by itself: sets kind and message. `printed` is already set. */
void td_outcome_of_death(td_outcome *outcome, int wait_status, const td_arena *arena,
                         const td_guarded *guarded);

/* Copies the marked paths into `text`, and points the outcome at them. */
void td_outcome_paths(td_outcome *outcome, const td_answer *answer, char text[TD_PATH_TEXT_SIZE]);

/* "killed by SIGSEGV (Segmentation fault)", or "exited with status 3". */
void td_death_words(int wait_status, char *text, size_t size);

#endif
