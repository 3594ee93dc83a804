/* The memory that a job (engines/job.h) shares with its libFuzzer or AFL++ process, through a file
 * that both map. The job writes the settings. The engine starts a record before each case and
 * completes it afterwards, so the job can tell which case killed a process. */
#ifndef TD_FUZZ_ENGINES_GUIDED_SHARED_STATE_H
#define TD_FUZZ_ENGINES_GUIDED_SHARED_STATE_H

#include <limits.h>
#include <stdatomic.h>

#include "fuzz/engines/guided/encoding.h"
#include "fuzz/engines/guided/mutate.h"
#include "fuzz/targets/shared_memory.h"
#include "fuzz/triage/region.h"
#include "fuzz/trial/runner.h"

#define TD_SHARED_STATE_VARIABLE "TILEDIFF_SHARED_STATE"

enum {
    TD_RING_SIZE = 1024,  /* in records */
    TD_MOST_UNREAD = 512, /* the engine waits when it is this far ahead of the job */
    TD_MAX_PACKED_WORDS = 64,
    TD_MAX_AVOIDED = 64,
    TD_TIMED_INPUTS = 1 << 16
};

typedef struct {
    int count;
    char text[TD_TEXT_SIZE]; /* NUL-terminated strings, one after another */
} td_packed_words;

/* An operator that a user's file defines (targets/definitions.h). */
typedef struct {
    td_listed_operator listed;
    char file[PATH_MAX];
} td_defined_operator;

/* What the engine needs to rebuild the job's runner and space of cases. It holds no pointers. */
typedef struct {
    char spec[PATH_MAX], profile[TD_TEXT_SIZE], tuning[TD_TEXT_SIZE];
    /* As many lines of the known-failures file as fit. The first text has the lines without
     * `kind=`, and the second has the others. */
    char known[2][TD_TEXT_SIZE];
    td_packed_words assumed, only; /* the values of --assume and --only */
    td_op_set ops;                 /* as in td_space_options */
    td_limits limits;
    td_tolerance tolerance;
    double timeout;
    /* In the registry's order, so that an operator has the same index in both processes. */
    int defined_count;
    td_defined_operator defined[TD_MAX_OPS];
    char python[PATH_MAX]; /* the value of --python, or empty */
} td_settings;

typedef enum {
    TD_BEGUN,
    TD_PASSED,
    TD_FAILED_OR_DECLINED,
    TD_AVOIDED,
    TD_PASSED_OVER
} td_record_state;

typedef struct {
    atomic_int state; /* stays TD_BEGUN if the process died */
    int pid;
    double deadline; /* when the process kills itself, on the clock of td_now */
    td_comparison comparison;
    uint64_t paths[TD_MAX_PATHS / 64]; /* bit i is set if code path i was taken */
    char warning[256];
    td_encoded_case encoded;
    td_verdict verdict; /* set only in the state TD_FAILED_OR_DECLINED */
} td_case_record;

/* The cases that the engine should not run, because they would probably crash or hang as an earlier
 * one did. See triage/region.h. */
typedef struct {
    atomic_int count;
    td_proximity threshold; /* cases this close to a region, or closer, are avoided */
    atomic_bool all_known;  /* whether known failures with `kind=` are avoided too */
    int ops[TD_MAX_AVOIDED];
    td_region regions[TD_MAX_AVOIDED];
} td_avoided_regions;

typedef struct {
    td_settings settings;
    double ends; /* as in td_schedule */
    td_avoided_regions avoided;
    td_comparisons comparisons;
    /* For each input that AFL++ keeps, at its hash: its time over the mean of all runs, or 0. */
    float relative_times[TD_TIMED_INPUTS];
    atomic_llong begun, read; /* counts of records; record n lies at n % TD_RING_SIZE */
    td_case_record records[TD_RING_SIZE];
} td_shared_state;

/* The file lies in memory, where a write never waits for a disk. Close *file unless it is -1. */
td_shared_state *td_shared_state_create(int *file, td_error *error);

/* Maps a job's file. If `path` is NULL, it makes memory that no other process sees. */
td_shared_state *td_shared_state_open(const char *path, td_error *error);
void td_shared_state_close(td_shared_state *shared);

bool td_settings_write(td_settings *settings, const td_runner *runner,
                       const td_space_options *space, td_error *error);

/* Returns the options of the job's runner. They point into `settings` and `assumed`. */
td_runner_options td_settings_runner(const td_settings *settings,
                                     const char *assumed[TD_MAX_PACKED_WORDS]);

/* Adds the campaign's defined operators to this process's registry. It starts no worker, so the
 * process may still fork. `settings` must last as long as the process runs cases. */
bool td_settings_define(const td_settings *settings, td_error *error);

/* Builds the campaign's space without loading its target, once its operators are defined. Free it
 * after a failure too. */
bool td_settings_space(const td_settings *settings, td_space *space, td_error *error);

#endif
