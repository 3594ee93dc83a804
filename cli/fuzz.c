/* `tilediff fuzz`: runs a campaign (a search for failing cases), prints each distinct fault as it
 * is found, and writes the reports. See docs/campaigns.md. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "cli/case_files.h"
#include "cli/command_line.h"
#include "cli/report/html_report.h"
#include "cli/report/json_report.h"
#include "cli/report/progress.h"
#include "cli/report/summary.h"
#include "cli/report/text_report.h"
#include "core/case_file.h"
#include "core/clock.h"
#include "core/file.h"
#include "fuzz/engines/campaign.h"

enum { DEFAULT_SECONDS = 30 };

static atomic_int interrupted; /* the signal's number, or 0 */

static void on_interrupt(int signal_number) {
    interrupted = signal_number;
}

/* The first signal ends the search with its summary; a second one ends the process. */
static void catch_interrupts(void) {
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

typedef struct {
    td_progress progress;
    bool json;
} display;

static void on_progress(void *context, const td_campaign *campaign) {
    td_progress_update(&((display *)context)->progress, campaign);
}

static void print_unsaved(const td_finding *finding) {
    td_error ignored;
    char *text = td_case_print(&finding->failure.c, &ignored);
    fputs("tilediff: this case could not be saved; keep it as ", stderr);
    td_print_plain(stderr, finding->path, "");
    fputs("\n", stderr);
    td_print_plain(stderr, text ? text : "", "");
    fputs("\n", stderr);
    free(text);
}

static void on_finding(void *context, const td_campaign *campaign, const td_finding *finding) {
    display *screen = context;
    td_progress_clear(&screen->progress);
    td_print_failure(screen->json ? stderr : stdout, &finding->failure, finding->path,
                     &campaign->options.runner);
    if (!finding->saved) {
        print_unsaved(finding);
    }
}

/* With a fixed default seed, every run limited only by --time would try the same cases. */
static bool choose_seed(const td_arguments *arguments, uint64_t *seed, td_error *error) {
    uint32_t fresh = 0;
    *seed = (uint64_t)arguments->seed;
    if (arguments->seed_given || arguments->cases || arguments->shard.count) {
        return true;
    }
    if (getentropy(&fresh, sizeof fresh) != 0) {
        return td_fail_system(error, "cannot draw a seed");
    }
    *seed = fresh;
    return true;
}

static bool read_options(const td_arguments *arguments, td_campaign_options *options,
                         td_error *error) {
    *options = (td_campaign_options){
        .space = {{{0}},
                  arguments->only.at,
                  arguments->only.count,
                  td_limits_of(arguments),
                  arguments->giants},
        .cases = arguments->cases,
        .seconds =
            arguments->seconds > 0 || arguments->cases ? arguments->seconds : DEFAULT_SECONDS,
        .jobs = arguments->jobs ? (int)arguments->jobs : 1,
        .shard = (int)arguments->shard.index,
        .shards = arguments->shard.count ? (int)arguments->shard.count : 1,
        .fail_fast = arguments->fail_fast,
        .out = arguments->out ? arguments->out : "tilediff-out",
        .interrupted = &interrupted,
        .on_progress = on_progress,
        .on_finding = on_finding,
    };
    if (!td_ops_of(arguments, &options->space.ops, error) ||
        !td_space_check_words(&options->space, error) ||
        !choose_seed(arguments, &options->seed, error)) {
        return false;
    }
    int engine = arguments->engine ? td_lookup(&td_engines, arguments->engine, error) : 0;
    options->engine = (td_engine)engine;
    if (engine > TD_ENGINE_BUILTIN && arguments->giants) {
        return td_fail(error, "--giants needs --engine builtin");
    }
    return engine >= 0 && td_single_target_options(arguments, &options->runner, error);
}

/* Runs before the search, so that an unwritable folder does not lose a finding. */
static bool prepare_folder(const char *flag, const char *path, td_error *error) {
    if (!td_folder_make(path, error)) {
        return td_fail_within(error, "%s", flag);
    }
    return access(path, W_OK) == 0 || td_fail(error, "%s: %s is not writable", flag, path);
}

static bool list_corpus(const char *folder, td_case_list *list, td_campaign *campaign,
                        td_error *error) {
    bool ok = !folder ||
              (prepare_folder("--corpus", folder, error) && td_case_list_add(list, folder, error));
    campaign->options.corpus.folder = folder;
    campaign->options.corpus.count = list->count;
    campaign->options.corpus.paths = list->paths;
    return ok;
}

static void warn_of_untested(const td_campaign *campaign) {
    const td_space_options *requested = &campaign->options.space;
    td_op_set possible = td_space_ops(&campaign->space);
    const char *narrowed = requested->only_count ? " and --only" : "";
    for (int op = 0; op < td_op_count(); op++) {
        if (td_op_set_has(&requested->ops, op) && !td_op_set_has(&possible, op)) {
            fprintf(stderr, "tilediff: no %s case lies within the target's profile%s\n",
                    td_op_at(op)->name, narrowed);
        }
    }
    if (campaign->space.count == 0 && td_op_set_count(&requested->ops) == 0) {
        fprintf(stderr, "tilediff: no case lies within the target's profile%s\n", narrowed);
    }
}

/* Writes the summary, report.html and report-HASH.html. The last page written is the one whose path
 * is printed. */
static bool write_reports(const td_campaign *campaign, cJSON *report, td_error *error) {
    const char *out = campaign->options.out;
    char path[PATH_MAX];
    return td_folder_make(out, error) && td_summary_write(out, report, error) &&
           td_write_folder_page(out, report, &campaign->findings, error) &&
           td_report_path(out, report, ".html", path, error) &&
           td_write_page(path, report, &campaign->findings, error);
}

/* A page that cannot be written is an error, but the summary is still printed. `failure` is the
 * error that ended the search, or NULL. */
static bool summarise(const td_campaign *campaign, const display *screen, const td_error *failure,
                      td_error *error) {
    cJSON *report = td_json_of_campaign(campaign);
    if (failure) {
        td_json_add_text(report, "error", failure->text);
    }
    bool ok = write_reports(campaign, report, error);
    if (screen->json) {
        return td_json_print(stdout, report, error) && ok;
    }
    bool cut_short = campaign->options.fail_fast && campaign->findings.count > 0;
    ok = (cut_short || td_print_coverage(stdout, campaign, error)) && ok;
    td_print_page_path(stdout, report);
    printf("seed: %" PRIu64 "\n", campaign->options.seed);
    td_print_totals(stdout, &campaign->tally, campaign->findings.count,
                    interrupted ? "interrupted" : td_json_text(report, "untested"),
                    campaign->seconds);
    td_print_known(stdout, campaign->options.runner.known);
    cJSON_Delete(report);
    return ok;
}

static bool search_and_report(td_campaign *campaign, display *screen, td_error *error) {
    warn_of_untested(campaign);
    td_progress_watch(&screen->progress, campaign);
    bool ok = td_campaign_run(campaign, error);
    td_progress_end(&screen->progress);
    if (ok) {
        return summarise(campaign, screen, NULL, error);
    }
    if (campaign->findings.count > 0) {
        td_error ignored; /* the findings still count, and the first error is kept */
        summarise(campaign, screen, error, &ignored);
    } else if (campaign->tally.cases > 0) {
        td_append(error->text, sizeof error->text, " (with --seed %" PRIu64 ")",
                  campaign->options.seed);
    }
    return false;
}

/* Replaces any earlier summary file, which `corpus merge` would take for this run's if it died. */
static bool mark_run_started(const td_campaign_options *options, td_error *error) {
    return prepare_folder("--out", options->out, error) &&
           td_summary_begin(options->out, td_campaign_hash(options), options->shard,
                            options->shards, error);
}

static td_exit exit_of(const td_campaign *campaign) {
    char untested[TD_MESSAGE_SIZE];
    td_campaign_why_untested(campaign, untested, sizeof untested);
    return interrupted && campaign->findings.count == 0
               ? (td_exit)(TD_EXIT_SIGNAL + interrupted)
               : td_exit_of_run(!*untested, campaign->findings.count);
}

/* A shard creates its folder before the target loads, so that `corpus merge` can report a failure.
 * Any other run does so only afterwards. */
static bool marks_before_loading(const td_campaign_options *options) {
    return options->shards > 1 || access(options->out, F_OK) == 0;
}

static void note_interrupted_loading(const td_error *error) {
    if (error->interrupted) {
        fputs("tilediff: interrupted while the target was loading\n", stderr);
    }
}

static td_exit fail_to_load_operators(const td_arguments *arguments, const td_error *error) {
    td_campaign_options options;
    td_error ignored;
    if (read_options(arguments, &options, &ignored) && marks_before_loading(&options)) {
        mark_run_started(&options, &ignored);
    }
    note_interrupted_loading(error);
    return error->interrupted ? (td_exit)(TD_EXIT_SIGNAL + interrupted) : td_exit_of_error(error);
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    double started = td_now();
    catch_interrupts();
    if (!td_load_operators(arguments, &interrupted, error)) {
        return fail_to_load_operators(arguments, error);
    }
    td_campaign_options options;
    td_known known;
    bool ok =
        td_known_read(&known, arguments->known, error) && read_options(arguments, &options, error);
    bool mark_before_loading = ok && marks_before_loading(&options);
    if (!ok || (mark_before_loading && !mark_run_started(&options, error))) {
        td_known_free(&known);
        return td_exit_of_error(error);
    }
    options.runner.known = &known;
    display screen = {td_progress_new(stderr), arguments->json};
    options.context = &screen;
    td_campaign campaign;
    td_case_list corpus = {0};
    ok = td_campaign_open(&campaign, &options, error);
    td_warn_of_target(campaign.runner);
    /* Loading counts towards --time, but leaves the search at least half. */
    campaign.options.seconds -= fmin(td_now() - started, options.seconds / 2);
    ok = ok && (mark_before_loading || mark_run_started(&options, error)) &&
         list_corpus(arguments->corpus, &corpus, &campaign, error) &&
         search_and_report(&campaign, &screen, error);
    if (!ok) {
        note_interrupted_loading(error);
    }
    td_exit status = ok || error->interrupted ? exit_of(&campaign) : td_exit_of_error(error);
    td_campaign_close(&campaign);
    td_case_list_free(&corpus);
    td_known_free(&known);
    return status;
}

const td_command td_fuzz_command = {
    "fuzz",
    "[OP...] [FLAG...]",
    "Search for failures, and save each one as a minimised case",
    TD_TARGET_FLAGS
    "time minimise-time cases seed jobs shard out fail-fast only giants engine corpus known ",
    "  tilediff fuzz conv2d --time 10s\n"
    "  tilediff fuzz --target ./libmine.so --define ./libreference.so\n"
    "  tilediff fuzz --target ./libmine.so --only kernel=1 --fail-fast\n",
    run};
