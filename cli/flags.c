/* One table drives the parsing of every flag and its help. */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "core/text.h"

typedef enum { SWITCH, TEXT, WORDS, TARGETS, COUNT, DURATION, SHARD } flag_type;

typedef struct {
    const char *name, *value;
    flag_type type;
    size_t offset;
    const char *help;
    int64_t least, most; /* of a COUNT */
} flag;

#define INTO(member) .offset = offsetof(td_arguments, member)
#define LARGEST (INT64_C(1) << 49)

static const flag flags[] = {
    {"target", "T", TARGETS, INTO(targets),
     "what to test: opt (the default), another built-in name, a .so or a .py file"},
    {"time", "30s", DURATION, INTO(seconds), "how long to search (30s, or no limit with --cases)"},
    {"cases", "N", COUNT, INTO(cases), "how many cases, in all shards together", 1, LARGEST},
    {"seed", "S", COUNT, INTO(seed),
     "the same seed gives the same cases; without it, a fresh one, or 0 with --cases or --shard", 0,
     LARGEST},
    {"jobs", "J", COUNT, INTO(jobs), "workers that run at once (1)", 1, 1024},
    {"shard", "I/N", SHARD, INTO(shard), "run only cases I, I + N, I + 2N, ...; I counts from 0"},
    {"out", "DIR", TEXT, INTO(out), "the folder to write to (tilediff-out)"},
    {"fail-fast", NULL, SWITCH, INTO(fail_fast), "stop at the first confirmed, minimised finding"},
    {"only", "WORD", WORDS, INTO(only),
     "narrow the search, as in dtype=bf16 or chip=tiny; repeats"},
    {"giants", NULL, SWITCH, INTO(giants), "also build cases past 2^24 elements and 2^31 bytes"},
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
     LARGEST},
    {"max-work", "N", COUNT, INTO(max_work), "the limit on a case's multiply-adds (2^35)", 1,
     LARGEST},
    {"json", NULL, SWITCH, INTO(json),
     "print one JSON object, and nothing else, on standard output"},
    {"help", NULL, SWITCH, INTO(help), "print this text"},
};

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

static bool parse_count(const flag *of, const char *text, int64_t *count, td_error *error) {
    size_t length = 0;
    const char *digits = td_text_trim(text, &length);
    return (td_text_integer(digits, length, count) && *count >= of->least && *count <= of->most) ||
           td_fail(error, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                   of->least, of->most);
}

static bool parse_duration(const char *text, double *seconds, td_error *error) {
    static const char *const units[] = {"", "s", "sec", "ms", "m", "min", "h", "d"};
    static const double lengths[TD_COUNT(units)] = {1, 1, 1, 1e-3, 60, 60, 3600, 86400};
    char *rest = NULL;
    double value = strtod(text, &rest);
    int unit = td_find_name(&(td_vocabulary){"unit", TD_COUNT(units), units}, rest);
    *seconds = unit < 0 ? 0 : value * lengths[unit];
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

static bool repeat(td_repeated *values, const char *text, td_error *error) {
    if (values->count == TD_MAX_REPEATS) {
        return td_fail(error, "given more than %d times", TD_MAX_REPEATS);
    }
    values->at[values->count++] = text;
    return true;
}

static bool store(const flag *of, char *text, td_arguments *arguments, td_error *error) {
    void *place = (char *)arguments + of->offset;
    if (of->type != SWITCH && text[0] == '\0') {
        return td_fail(error, "the value is empty");
    }
    switch (of->type) {
    case SWITCH:
        *(bool *)place = true;
        return true;
    case TEXT:
        *(const char **)place = text;
        return true;
    case WORDS:
        return repeat(place, text, error);
    case TARGETS:
        return td_spell_target(text, error) && repeat(place, text, error);
    case COUNT:
        return parse_count(of, text, place, error);
    case DURATION:
        return parse_duration(text, place, error);
    default:
        return parse_shard(text, place, error);
    }
}

static bool fail_on_flag(const td_command *command, const struct option *options, const char *given,
                         td_error *error) {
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
    const flag *of_another = flag_named(name);
    if (of_another && !takes(command, of_another)) {
        return td_fail(error, "%s takes no --%s; see tilediff %s --help", command->name, name,
                       command->name);
    }
    td_fail(error, "%s: unknown flag %s; ", command->name, given);
    td_append(error->text, sizeof error->text,
              nearest ? "did you mean --%s?" : "see tilediff %s --help",
              nearest ? nearest : command->name);
    return false;
}

/* getopt_long takes any unique prefix, which a later release's new flag could make ambiguous. */
static bool is_abbreviated(const flag *of, const char *given) {
    return strncmp(given, "--", 2) == 0 && strcspn(given + 2, "=") != strlen(of->name);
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
        const flag *of = code >= FIRST_CODE ? &flags[code - FIRST_CODE]
                                            : flag_named(code == 'o' ? "output" : "help");
        if (code == '?' || is_abbreviated(of, argv[at])) {
            return fail_on_flag(command, options, argv[at], error);
        }
        if (!store(of, optarg, arguments, error)) {
            return td_fail_within(error, "--%s", of->name);
        }
        arguments->seed_given |= of == flag_named("seed");
    }
    while (optind < argc) {
        argv[arguments->operand_count++] = argv[optind++];
    }
    return true;
}

/* To `corpus`, three flags are spellings of one folder. `export` never draws a fresh seed. */
static const flag *as_meant_by(const td_command *command, const flag *shared) {
    static const struct {
        const char *command;
        flag meant;
    } own[] = {
        {"corpus", {"out", "DIR", .help = "the folder that merge writes to"}},
        {"corpus", {"corpus", "DIR", .help = "the folder that add writes to (corpus/regressions)"}},
        {"corpus", {"output", "DIR", .help = "the same as --out; also -o"}},
        {"export", {"seed", "S", .help = "the same seed gives the same cases (0)"}}};
    for (int i = 0; i < TD_COUNT(own); i++) {
        if (strcmp(own[i].command, command->name) == 0 &&
            strcmp(own[i].meant.name, shared->name) == 0) {
            return &own[i].meant;
        }
    }
    return shared;
}

void td_print_command_help(FILE *to, const td_command *command) {
    fprintf(to, "Usage: tilediff %s %s\n\n%s.\n\nFlags:\n", command->name, command->synopsis,
            command->summary);
    for (int i = 0; i < FLAGS; i++) {
        const flag *shown = as_meant_by(command, &flags[i]);
        char usage[32];
        snprintf(usage, sizeof usage, "--%s %s", shown->name, shown->value ? shown->value : "");
        if (takes(command, shown)) {
            fprintf(to, "  %-18s %s\n", usage, shown->help);
        }
    }
    fprintf(to, "\nExamples:\n%s", command->examples);
}
