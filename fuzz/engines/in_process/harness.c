#include "fuzz/engines/in_process/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/case_file.h"
#include "core/clock.h"
#include "fuzz/targets/launch.h"
#include "fuzz/targets/serve.h"

enum { WAIT_MICROSECONDS = 2000, STILL_RUN_ONE_IN = 16 };

td_harness td_the_harness;

static void exit_unless(bool ok, const td_error *error) {
    if (!ok) {
        fprintf(stderr, "tilediff: %s\n", error->text);
        _exit(2);
    }
}

/* Settings for a run outside `tilediff fuzz`: the built-in kernels (opt), with default limits. */
static bool write_default_settings(td_harness *self, td_error *error) {
    td_runner_options options = {.target = {.spec = "opt", .calls = &td_local_worker},
                                 .limits = TD_DEFAULT_LIMITS};
    td_runner *runner = td_runner_open(&options, error);
    bool ok = runner && td_settings_write(&self->shared->settings, runner,
                                          &(td_space_options){.limits = options.limits}, error);
    td_runner_close(runner);
    return ok;
}

/* Loads the target early: an engine measures coverage only in libraries loaded before it starts. */
static bool preload(const td_settings *settings, td_error *error) {
    td_worker_command command;
    td_entry_points entry;
    return td_worker_command_resolve(&command, &(td_target_options){.spec = settings->spec},
                                     error) &&
           td_entry_load(command.source, &entry, error);
}

/* Given files and not folders, an engine runs each once and does not search. */
static bool names_a_file(int argc, char **argv) {
    struct stat status;
    for (int i = 1; i < argc; i++) {
        if (stat(argv[i], &status) == 0 && S_ISREG(status.st_mode)) {
            return true;
        }
    }
    return false;
}

void td_harness_start(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], TD_WORKER_COMMAND) == 0) {
        _exit(td_serve(td_entry_load, argv[2], argv[3]));
    }
    td_harness *self = &td_the_harness;
    const char *path = getenv(TD_SHARED_STATE_VARIABLE);
    td_error error;
    self->in_campaign = path != NULL;
    self->replaying = !self->in_campaign && names_a_file(argc, argv);
    if (self->in_campaign) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    self->shared = td_shared_state_open(path, &error);
    exit_unless(self->shared && (self->in_campaign || write_default_settings(self, &error)) &&
                    td_settings_define(&self->shared->settings, &error) &&
                    preload(&self->shared->settings, &error) &&
                    td_settings_space(&self->shared->settings, &self->space, &error),
                &error);
    /* If the filter cannot be parsed, the known failures are run, and the job discards their
     * results. */
    for (int i = 0; i < TD_COUNT(self->known); i++) {
        if (self->shared->settings.known[i][0]) {
            td_profile_parse_filter(&self->known[i].filter, self->shared->settings.known[i],
                                    &error);
        }
    }
}

static void open_runner(td_harness *self) {
    const char *assumed[TD_MAX_PACKED_WORDS];
    td_runner_options options = td_settings_runner(&self->shared->settings, assumed);
    options.target.calls = &td_local_worker;
    td_error error;
    if (self->in_campaign) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a fork has cleared it */
    }
    self->schedule.ends = self->shared->ends;
    self->runner = td_runner_open(&options, &error);
    exit_unless(self->runner && td_tally_init(&self->tally, self->runner, &error), &error);
}

/* Whether the case resembles an earlier crash or hang (see triage/region.h). One case in
 * STILL_RUN_ONE_IN is avoided only if it lies inside the region, so that other faults nearby can
 * still be found. */
static bool is_avoided(const td_shared_state *shared, const td_case *c) {
    const td_avoided_regions *avoided = &shared->avoided;
    td_proximity threshold = shared->begun % STILL_RUN_ONE_IN == 0 ? TD_INSIDE : avoided->threshold;
    td_traits traits;
    int count = avoided->count;
    if (count > 0) {
        td_traits_of(c, &traits);
    }
    for (int i = 0; i < count; i++) {
        if (avoided->ops[i] == td_op_index(c->shape.op) &&
            td_region_locate(&avoided->regions[i], &traits) >= td_max(threshold, TD_NEAR)) {
            return true;
        }
    }
    return false;
}

static td_case_record *begin_record(td_harness *self, const uint8_t *bytes, size_t size) {
    td_shared_state *shared = self->shared;
    while (self->in_campaign && shared->begun - shared->read >= TD_MOST_UNREAD) {
        usleep(WAIT_MICROSECONDS);
    }
    td_case_record *record = &shared->records[self->in_campaign ? shared->begun % TD_RING_SIZE : 0];
    record->state = TD_BEGUN;
    record->pid = getpid();
    td_encoded_case_set(&record->encoded, bytes, size);
    shared->begun++;
    return record;
}

static void note_paths(const td_harness *self, const td_case *c, td_case_record *record) {
    const td_declared_words *names = &self->tally.ops[td_op_index(c->shape.op)].path_names;
    const td_outcome *outcome = &self->runner->outcome;
    memset(record->paths, 0, sizeof record->paths);
    for (int marked = 0; marked < outcome->path_count; marked++) {
        int i = td_path_index(names, outcome->paths[marked]);
        if (i >= 0) {
            record->paths[i / 64] |= UINT64_C(1) << i % 64;
            td_features_mark_path(c, i);
        }
    }
}

static void print_case(FILE *to, const td_case *c) {
    td_error error;
    char *text = td_case_print(c, &error);
    fputs(text ? text : error.text, to);
    fflush(to);
    free(text);
}

static void abort_with(const td_case *c, const td_verdict *verdict) {
    fprintf(stderr, "tilediff: %s: %s\n", td_kinds.names[verdict->kind], verdict->message);
    print_case(stderr, c);
    abort();
}

double td_harness_run(const uint8_t *bytes, size_t size) {
    td_harness *self = &td_the_harness;
    /* An engine rejects an input that gives no coverage at all. */
    td_features_mark(0);
    if (self->in_campaign && size <= 1) {
        return 0; /* engines start with such inputs, and would give up if one crashed */
    }
    if (!self->runner) {
        open_runner(self);
    }
    td_case_record *record = self->record = begin_record(self, bytes, size);
    td_decoded_case decoded;
    const td_case *c = td_decode_case(&self->space, &record->encoded, &decoded);
    if (td_known_line_takes(&self->known[0], c) ||
        (self->shared->avoided.all_known && td_known_line_takes(&self->known[1], c)) ||
        is_avoided(self->shared, c)) {
        record->state = TD_AVOIDED;
        return 0;
    }
    if (!td_schedule_allows(&self->schedule, c)) {
        record->state = TD_PASSED_OVER;
        return 0;
    }
    if (self->replaying && self->shown != td_encoded_case_hash(&record->encoded)) {
        self->shown = td_encoded_case_hash(&record->encoded);
        print_case(stdout, c); /* before the call, which may crash */
    }
    td_verdict verdict;
    td_error error;
    double began = td_now();
    exit_unless(td_runner_run(self->runner, c, TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK,
                              &verdict, &error),
                &error);
    double seconds = td_now() - began;
    td_schedule_spend(&self->schedule, c, seconds);
    if (verdict.kind != TD_KIND_NONE && !self->in_campaign) {
        abort_with(c, &verdict);
    }
    td_features_mark_case(c);
    note_paths(self, c, record);
    record->comparison = verdict.comparison;
    snprintf(record->warning, sizeof record->warning, "%.255s", verdict.message);
    bool passed = verdict.kind == TD_KIND_NONE && !verdict.declined;
    if (!passed) {
        record->verdict = verdict;
    }
    record->state = passed ? TD_PASSED : TD_FAILED_OR_DECLINED;
    return seconds;
}
