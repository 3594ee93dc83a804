/* The values of one parameter, round the failing one, at which a case passes or fails. */
#ifndef TD_FUZZ_TRIAGE_DIAGNOSE_SCAN_H
#define TD_FUZZ_TRIAGE_DIAGNOSE_SCAN_H

#include "fuzz/triage/diagnose/probe.h"

enum { TD_LONGEST_SCAN = 64, TD_MOST_SCANNED = 4 * TD_LONGEST_SCAN };

typedef struct {
    td_slot slot;
    bool passes[2];      /* below the failing value, and above it */
    td_shape passing[2]; /* the nearest found on that side */
    int failed;
    int64_t failing[TD_MOST_SCANNED]; /* the case's own value first */
} td_scan;

/* Steps at most `reach` values down and up. If none below passes, halves its way to the least. */
void td_scan_slot(td_probe *probe, td_slot slot, int64_t reach, td_scan *scan);

/* "in_channels=10 (k=30) and 32 (k=96)": the values that passed, and what changed with them. */
void td_append_passing(char *text, size_t size, const td_scan *scan, const td_shape *failing);

/* "11 to 31", "8 to 24 in steps of 8" or "5 values from 3 to 400" */
void td_append_failing(char *text, size_t size, td_scan *scan);

#endif
