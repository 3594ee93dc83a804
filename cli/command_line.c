/* One table drives both the parsing of the flags and their help. */
#include "cli/command_line.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report/text_report.h"
#include "core/parallel.h"
#include "core/text.h"

typedef enum { SWITCH, TEXT, WORDS, TARGETS, COUNT, DURATION, SHARD } flag_type;

typedef struct {
    const char *name, *value; /* `value` is the placeholder in the help, as in --out DIR */
    flag_type type;
    size_t offset; /* of the member of td_arguments that receives the value */
    const char *help;
    int64_t min, max; /* the range of a COUNT */
} flag;

#define INTO(member) .offset = offsetof(td_arguments, member)
#define MAX_COUNT (INT64_C(1) << 49) /* 15 digits, which cJSON prints exactly */

static const flag flags[] = {
    {"target", "T", TARGETS, INTO(targets),
     "what to test: opt (the default), another built-in name, a .so or a .py file"},
    {"define", "FILE", WORDS, INTO(defined),
     "a plug-in or .py file that defines operators; repeats"},
    {"time", "30s", DURATION, INTO(seconds), "how long to search (30s, or no limit with --cases)"},
    {"minimise-time", "30s", DURATION, INTO(minimise_seconds),
     "how long to minimise and diagnose each finding (30s)"},
    {"cases", "N", COUNT, INTO(cases), "how many cases, in all shards together", 1, MAX_COUNT},
    {"seed", "S", COUNT, INTO(seed),
     "the same seed gives the same cases; without it, a fresh one, or 0 with --cases or --shard", 0,
     MAX_COUNT},
    {"jobs", "J", COUNT, INTO(jobs), "workers that run at once (1)", 1, 1024},
    {"shard", "I/N", SHARD, INTO(shard), "run only cases I, I + N, I + 2N, ...; I counts from 0"},
    {"out", "DIR", TEXT, INTO(out), "the folder to write to (tilediff-out)"},
    {"fail-fast", NULL, SWITCH, INTO(fail_fast), "stop at the first confirmed, minimised finding"},
    {"only", "WORD", WORDS, INTO(only),
     "narrow the search, as in dtype=bf16 or chip=tiny; repeats"},
    {"giants", NULL, SWITCH, INTO(giants), "also build cases past 2^24 elements"},
    {"engine", "E", TEXT, INTO(engine), "builtin (the default), libfuzzer or afl"},
    {"corpus", "DIR", TEXT, INTO(corpus), "the folder that keeps cases between runs"},
    {"set", "WORD", WORDS, INTO(set), "change every case, as in dtype=bf16 or chip=a2; repeats"},
    {"threads", "N", COUNT, INTO(threads), "threads that the target may use (1)", 1,
     TD_MAX_THREADS},
    {"output", "FILE", TEXT, INTO(output), "where to write; also -o"},
    {"emit", "c|pytest", TEXT, INTO(emit),
     "write a test that needs no tilediff, instead of a case file"},
    {"junit", "FILE", TEXT, INTO(junit), "also write the results as JUnit XML"},
    {"known", "FILE", TEXT, INTO(known), "known failures: profile lines, each with # its reason"},
    {"assume", "WORD", WORDS, INTO(assumed),
     "override the target's profile, as in math=f32; repeats"},
    {"tolerance", "RULE", TEXT, INTO(tolerance),
     "instead of the derived bound: torch, ascend, ulp:N or rtol:R,atol:A"},
    {"timeout", "2s", DURATION, INTO(timeout), "when a call counts as hung (grows with the case)"},
    {"python", "EXE", TEXT, INTO(python), "the interpreter for Python targets"},
    {"max-elements", "N", COUNT, INTO(max_elements), "the limit on a case's elements (2^27)", 1,
     MAX_COUNT},
    {"max-work", "N", COUNT, INTO(max_work), "the limit on a case's multiply-adds (2^35)", 1,
     MAX_COUNT},
    {"json", NULL, SWITCH, INTO(json),
     "print one JSON object, and nothing else, on standard output"},
    {"help", NULL, SWITCH, INTO(help), "print this text"},
};

/* getopt_long returns FIRST_CODE + i for flags[i], which is beyond every one-letter option. */
enum { FLAGS = TD_COUNT(flags), FIRST_CODE = 256 };

static const flag *flag_named(const char *name) {
    for (int i = 0; i < FLAGS; i++) {
        if (strcmp(flags[i].name, name) == 0) {
            return &flags[i];
        }
    }
    return NULL;
}

static bool takes(const td_command *command, const flag *candidate) {
    char spaced[32];
    snprintf(spaced, sizeof spaced, " %s ", candidate->name);
    return strstr(command->flags, spaced) || strcmp(candidate->name, "help") == 0;
}

static bool parse_count(const flag *spec, const char *text, int64_t *count, td_error *error) {
    size_t length = 0;
    const char *digits = td_text_trim(text, &length);
    return (td_text_integer(digits, length, count) && *count >= spec->min && *count <= spec->max) ||
           td_fail(error, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                   spec->min, spec->max);
}

static bool parse_duration(const char *text, double *seconds, td_error *error) {
    static const char *const units[] = {"", "s", "sec", "ms", "m", "min", "h", "d"};
    static const double unit_seconds[TD_COUNT(units)] = {1, 1, 1, 1e-3, 60, 60, 3600, 86400};
    char *rest = NULL;
    double value = strtod(text, &rest);
    int unit = td_find_name(&(td_vocabulary){"unit", TD_COUNT(units), units}, rest);
    *seconds = unit < 0 ? 0 : value * unit_seconds[unit];
    return (*seconds > 0 && *seconds < 1e9) ||
           td_fail(error, "\"%s\" is not a time such as 500ms, 30s, 10m or 2h", text);
}

static bool parse_shard(const char *text, td_shard *shard, td_error *error) {
    size_t length = 0;
    const char *start = td_text_trim(text, &length), *slash = strchr(start, '/');
    return (slash && td_text_integer(start, (size_t)(slash - start), &shard->index) &&
            td_text_integer(slash + 1, (size_t)(start + length - slash - 1), &shard->count) &&
            shard->index < shard->count && shard->count <= INT32_MAX) ||
           td_fail(error, "\"%s\" is not I/N with I from 0 to N - 1", text);
}

static bool append_value(td_repeated *values, const char *text, td_error *error) {
    if (values->count == TD_MAX_REPEATS) {
        return td_fail(error, "given more than %d times", TD_MAX_REPEATS);
    }
    values->at[values->count++] = text;
    return true;
}

static bool store(const flag *spec, char *text, td_arguments *arguments, td_error *error) {
    void *place = (char *)arguments + spec->offset;
    if (spec->type != SWITCH && text[0] == '\0') {
        return td_fail(error, "the value is empty");
    }
    switch (spec->type) {
    case SWITCH:
        *(bool *)place = true;
        return true;
    case TEXT:
        *(const char **)place = text;
        return true;
    case WORDS:
        return append_value(place, text, error);
    case TARGETS:
        return td_normalise_target(text, error) && append_value(place, text, error);
    case COUNT:
        return parse_count(spec, text, place, error);
    case DURATION:
        return parse_duration(text, place, error);
    default:
        return parse_shard(text, place, error);
    }
}

static bool fail_unknown_flag(const td_command *command, const struct option *options,
                              const char *given, td_error *error) {
    const char *names[FLAGS];
    int count = 0;
    for (; options[count].name; count++) {
        names[count] = options[count].name;
    }
    char name[64];
    const char *bare = given + strspn(given, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(bare, "="), bare);
    const char *nearest = td_nearest(name, names, count);
    if (optopt >= FIRST_CODE) {
        return td_fail(error, "--%s takes no value", flags[optopt - FIRST_CODE].name);
    }
    const flag *known_flag = flag_named(name);
    if (known_flag && !takes(command, known_flag)) {
        return td_fail(error, "%s takes no --%s; see tilediff %s --help", command->name, name,
                       command->name);
    }
    td_fail(error, "%s: unknown flag %s; ", command->name, given);
    td_append(error->text, sizeof error->text,
              nearest ? "did you mean --%s?" : "see tilediff %s --help",
              nearest ? nearest : command->name);
    return false;
}

/* getopt_long accepts any unique prefix of a flag. We refuse prefixes, because a new flag in a
 * later release could make one ambiguous and break a user's script. */
static bool is_abbreviated(const flag *spec, const char *given) {
    return strncmp(given, "--", 2) == 0 && strcspn(given + 2, "=") != strlen(spec->name);
}

bool td_parse_arguments(const td_command *command, int argc, char **argv, td_arguments *arguments,
                        td_error *error) {
    struct option options[FLAGS + 1] = {{0}};
    int count = 0;
    for (int i = 0; i < FLAGS; i++) {
        if (takes(command, &flags[i])) {
            options[count++] =
                (struct option){flags[i].name, flags[i].type != SWITCH, NULL, FIRST_CODE + i};
        }
    }
    *arguments = (td_arguments){.operands = argv};
    /* With "-", getopt returns each operand in place, as code 1. With ":", it prints no errors. */
    const char *letters = takes(command, flag_named("output")) ? "-:ho:" : "-:h";
    for (int at = optind, code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;
         at = optind) {
        if (code == 1) {
            argv[arguments->operand_count++] = optarg;
            continue;
        }
        if (code == ':') {
            return td_fail(error, "%s needs a value", argv[at]);
        }
        const flag *spec = code >= FIRST_CODE ? &flags[code - FIRST_CODE]
                                              : flag_named(code == 'o' ? "output" : "help");
        if (code == '?' || is_abbreviated(spec, argv[at])) {
            return fail_unknown_flag(command, options, argv[at], error);
        }
        if (!store(spec, optarg, arguments, error)) {
            return td_fail_within(error, "--%s", spec->name);
        }
        arguments->seed_given |= spec == flag_named("seed");
    }
    while (optind < argc) {
        argv[arguments->operand_count++] = argv[optind++];
    }
    return true;
}

/* A few flags have their own help text in some commands. */
static const flag *help_for(const td_command *command, const flag *shared) {
    static const struct {
        const char *command;
        flag shown_as;
    } overrides[] = {
        {"corpus", {"out", "DIR", .help = "the folder that merge writes to"}},
        {"corpus", {"corpus", "DIR", .help = "the folder that add writes to (corpus/regressions)"}},
        {"corpus", {"output", "DIR", .help = "the same as --out; also -o"}},
        {"replay", {"minimise-time", "3s", .help = "how long to diagnose each failure (3s)"}},
        {"explain", {"minimise-time", "30s", .help = "how long to diagnose the failure (30s)"}},
        {"ops", {"target", "T", .help = "also list the operators that this target defines"}},
        {"export", {"seed", "S", .help = "the same seed gives the same cases (0)"}}};
    for (int i = 0; i < TD_COUNT(overrides); i++) {
        if (strcmp(overrides[i].command, command->name) == 0 &&
            strcmp(overrides[i].shown_as.name, shared->name) == 0) {
            return &overrides[i].shown_as;
        }
    }
    return shared;
}

void td_print_command_help(FILE *to, const td_command *command) {
    fprintf(to, "Usage: tilediff %s %s\n\n%s.\n\nFlags:\n", command->name, command->synopsis,
            command->summary);
    for (int i = 0; i < FLAGS; i++) {
        const flag *shown = help_for(command, &flags[i]);
        char usage[32];
        snprintf(usage, sizeof usage, "--%s %s", shown->name, shown->value ? shown->value : "");
        if (takes(command, shown)) {
            fprintf(to, "  %-19s %s\n", usage, shown->help);
        }
    }
    fprintf(to, "\nExamples:\n%s", command->examples);
}

/* ---- What the commands share. ---- */

td_exit td_exit_of_error(const td_error *error) {
    return error->ours ? TD_EXIT_BROKEN : TD_EXIT_BAD_INPUT;
}

td_exit td_exit_of_run(bool tested, int findings) {
    if (findings > 0) {
        return TD_EXIT_FINDINGS;
    }
    return tested ? TD_EXIT_PASSED : TD_EXIT_NOTHING_TESTED;
}

void td_warn(const char *subject, const char *text) {
    fputs("tilediff: warning: ", stderr);
    td_print_plain(stderr, subject, "");
    fputs(": ", stderr);
    td_print_plain(stderr, text, "  ");
    fputc('\n', stderr);
}

bool td_ops_of(const td_arguments *arguments, td_op_set *ops, td_error *error) {
    *ops = (td_op_set){{0}};
    for (int i = 0; i < arguments->operand_count; i++) {
        const td_op *op = td_op_named(arguments->operands[i], error);
        if (!op) {
            return false;
        }
        td_op_set_add(ops, td_op_index(op));
    }
    return true;
}

bool td_load_operators(const td_arguments *arguments, const atomic_int *interrupted,
                       td_error *error) {
    td_definition_files files = {arguments->defined.at, arguments->defined.count,
                                 arguments->targets.at, arguments->targets.count,
                                 arguments->python,     interrupted};
    return td_load_definitions(&files, error);
}

td_limits td_limits_of(const td_arguments *arguments) {
    /* --giants raises the default limit from 2^27 elements to 2^31. */
    enum { GIANT_FACTOR = 16 };
    td_limits limits = TD_DEFAULT_LIMITS;
    limits.elements *= arguments->giants ? GIANT_FACTOR : 1;
    limits.elements = arguments->max_elements ? arguments->max_elements : limits.elements;
    limits.work = arguments->max_work ? arguments->max_work : limits.work;
    return limits;
}

bool td_runner_options_of(const td_arguments *arguments, int index, td_runner_options *options,
                          td_error *error) {
    *options = (td_runner_options){
        .target = {.spec = arguments->targets.count ? arguments->targets.at[index] : "opt",
                   .python = arguments->python},
        .assumed = arguments->assumed.at,
        .assumed_count = arguments->assumed.count,
        .set = arguments->set.at,
        .set_count = arguments->set.count,
        .defined = arguments->defined.at,
        .defined_count = arguments->defined.count,
        .tolerance_text = arguments->tolerance,
        .timeout = arguments->timeout,
        .minimise_seconds = arguments->minimise_seconds,
        .limits = td_limits_of(arguments),
        .threads = td_usable_cpus() / (arguments->jobs ? (int)arguments->jobs : 1),
    };
    return !arguments->tolerance ||
           td_tolerance_parse(&options->tolerance, arguments->tolerance, error);
}

bool td_single_target_options(const td_arguments *arguments, td_runner_options *options,
                              td_error *error) {
    return td_runner_options_of(arguments, 0, options, error) &&
           (arguments->targets.count <= 1 ||
            td_fail(error, "--target is given twice; only bench compares targets"));
}
