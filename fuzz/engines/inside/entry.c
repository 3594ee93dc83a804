#include "fuzz/engines/inside/entry.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/case_file.h"
#include "fuzz/engines/inside/features.h"
#include "fuzz/targets/launch.h"
#include "fuzz/targets/serve.h"

enum { WAIT_MICROSECONDS = 2000, STILL_RUN_ONE_IN = 16 };

td_inside td_the_inside;

static void require(bool ok, const td_error *error) {
    if (!ok) {
        fprintf(stderr, "tilediff: %s\n", error->text);
        _exit(2);
    }
}

static bool settle_on_opt(td_inside *self, td_error *error) {
    td_runner_options options = {.target = {.spec = "opt"}, .limits = TD_DEFAULT_LIMITS};
    td_runner *runner = td_runner_open(&options, error);
    bool ok = runner && td_settings_write(&self->board->settings, runner,
                                          &(td_space_options){.limits = options.limits}, error);
    td_runner_close(runner);
    return ok;
}

/* An engine counts the edges of the libraries that are loaded when it starts. */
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

void td_inside_start(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], TD_WORKER_COMMAND) == 0) {
        _exit(td_serve(td_entry_load, argv[2], argv[3]));
    }
    td_inside *self = &td_the_inside;
    const char *path = getenv(TD_BOARD_VARIABLE);
    td_error error;
    self->attended = path != NULL;
    self->replaying = !self->attended && names_a_file(argc, argv);
    if (self->attended) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    self->board = td_board_open(path, &error);
    require(self->board && (self->attended || settle_on_opt(self, &error)) &&
                preload(&self->board->settings, &error) &&
                td_settings_space(&self->board->settings, &self->space, &error),
            &error);
    /* If the lines are too many, their cases run, and the job leaves out their results. */
    for (int i = 0; i < TD_COUNT(self->known); i++) {
        if (self->board->settings.known[i][0]) {
            td_profile_parse_filter(&self->known[i].filter, self->board->settings.known[i], &error);
        }
    }
}

static void open_runner(td_inside *self) {
    const char *assumed[TD_BOARD_WORDS];
    td_runner_options options = td_settings_runner(&self->board->settings, assumed);
    td_error error;
    if (self->attended) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a fork has cleared it */
    }
    self->runner = td_runner_open(&options, &error);
    require(self->runner && td_tally_init(&self->tally, self->runner, &error), &error);
}

static bool is_shunned(const td_board *board, const td_case *c) {
    const td_shunned *shunned = &board->shunned;
    td_proximity from = board->begun % STILL_RUN_ONE_IN == 0 ? TD_INSIDE : shunned->from;
    td_traits traits;
    int count = shunned->count;
    if (count > 0) {
        td_traits_of(c, &traits);
    }
    for (int i = 0; i < count; i++) {
        if (shunned->ops[i] == td_op_index(c->shape.op) &&
            td_region_locate(&shunned->regions[i], &traits) >= td_max(from, TD_NEAR)) {
            return true;
        }
    }
    return false;
}

static td_record *begin_record(td_inside *self, const uint8_t *bytes, size_t size) {
    td_board *board = self->board;
    while (self->attended && board->begun - board->read >= TD_MOST_UNREAD) {
        usleep(WAIT_MICROSECONDS);
    }
    td_record *record = &board->records[self->attended ? board->begun % TD_RECORDS : 0];
    record->state = TD_BEGUN;
    record->pid = getpid();
    td_form_set(&record->form, bytes, size);
    board->begun++;
    return record;
}

static void note_paths(const td_inside *self, const td_case *c, td_record *record) {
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

void td_inside_run(const uint8_t *bytes, size_t size) {
    td_inside *self = &td_the_inside;
    td_features_mark(0);
    if (self->attended && size <= 1) {
        return; /* an engine starts with these, and would never get past one that crashed */
    }
    if (!self->runner) {
        open_runner(self);
    }
    td_record *record = self->record = begin_record(self, bytes, size);
    td_decoded decoded;
    const td_case *c = td_form_decode(&self->space, &record->form, &decoded);
    if (td_known_line_takes(&self->known[0], c) ||
        (self->board->shunned.all_known && td_known_line_takes(&self->known[1], c)) ||
        is_shunned(self->board, c)) {
        record->state = TD_AVOIDED;
        return;
    }
    if (self->replaying && self->shown != td_form_hash(&record->form)) {
        self->shown = td_form_hash(&record->form);
        print_case(stdout, c); /* a crash would leave no chance to */
    }
    td_verdict verdict;
    td_error error;
    require(td_runner_run(self->runner, c, TD_RUN_SHORT_TIMEOUT | TD_RUN_SKIP_PRECISION_CHECK,
                          &verdict, &error),
            &error);
    if (verdict.kind != TD_KIND_NONE && !self->attended) {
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
}
