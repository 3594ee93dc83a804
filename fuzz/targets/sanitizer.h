/* Reads the report that a sanitizer printed, among the rest of a worker's output. */
#ifndef TD_FUZZ_TARGETS_SANITIZER_H
#define TD_FUZZ_TARGETS_SANITIZER_H

#include "fuzz/targets/crash_site.h"

/* The first line of the report, or NULL if there is none. */
const char *td_sanitizer_report(const char *printed);

/* Appends a report's summary, and then its site, to a message. */
void td_sanitizer_summarise(const char *report, char *message, size_t size);

/* Copies a report from its headline to its summary, with the innermost frames of each stack. */
void td_sanitizer_excerpt(const char *report, char *text, size_t size);

#endif
