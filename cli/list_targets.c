/* `tilediff targets`: lists the implementations that can be tested, with their versions and
 * profiles (the cases that they support). The other commands use this file's list of built-in
 * targets to check --target. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "cli/command_line.h"
#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "fuzz/targets/definitions.h"

static const char *const built_in[] = {"opt",   "opt:scalar",  "opt:avx2", "opt:avx512", "opt:neon",
                                       "torch", "onnxruntime", "onednn",   "xnnpack"};

bool td_normalise_target(char *spec, td_error *error) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(spec, ":"), spec);
    if (strpbrk(spec, "/.")) {
        return true;
    }
    if (td_lookup(&(td_vocabulary){"target", TD_COUNT(built_in), built_in}, name, error) < 0) {
        return access(name, F_OK) == 0 || access(spec, F_OK) == 0;
    }
    char *end = spec;
    for (const char *letter = spec; *letter; letter++) {
        *end = (char)tolower((unsigned char)*letter);
        end += !isspace((unsigned char)*end);
    }
    *end = '\0';
    return true;
}

void td_warn_of_target(const td_runner *runner) {
    if (runner && td_target_get_info(runner->target)->warning[0]) {
        td_warn(runner->options.target.spec, td_target_get_info(runner->target)->warning);
    }
}

static void print_field(const char *label, const char *text) {
    if (text[0]) {
        printf("  %-8s ", label);
        td_print_plain(stdout, text, "           ");
        putchar('\n');
    }
}

/* Adds a target to the JSON array `targets`, or prints it if that is NULL. `info` is NULL for a
 * target that cannot be used, and `reason` then says why. */
static void describe(cJSON *targets, const char *name, const td_target_info *info, bool brief,
                     const char *reason) {
    if (targets) {
        cJSON *target = td_json_append(targets);
        td_json_add_text(target, "name", name);
        cJSON_AddBoolToObject(target, "available", info != NULL);
        td_json_add_text(target, info ? "version" : "reason", info ? info->version : reason);
        td_json_add_text(target, "profile", info ? info->profile : "");
        td_json_add_text(target, "tuning", info ? info->tuning : "");
        return;
    }
    td_print_plain(stdout, name, "");
    puts(info ? ": available" : ": not available");
    if (!info) {
        print_field("because", reason);
    } else if (!brief) {
        print_field("version", info->version);
        print_field("profile", info->profile[0] ? info->profile : "(the default)");
        print_field("tuning", info->tuning);
    }
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    int given = arguments->operand_count + arguments->targets.count;
    for (int i = 0; i < arguments->operand_count; i++) {
        if (!td_normalise_target(arguments->operands[i], error)) {
            return TD_EXIT_BAD_INPUT;
        }
    }
    /* A target's profile may name the operators that it defines. */
    td_definition_files operands = {.targets = (const char *const *)arguments->operands,
                                    .target_count = arguments->operand_count,
                                    .python = arguments->python};
    if (!td_load_definitions(&operands, error)) {
        return td_exit_of_error(error);
    }
    cJSON *report = arguments->json ? cJSON_CreateObject() : NULL;
    cJSON *targets = report ? cJSON_AddArrayToObject(report, "targets") : NULL;
    for (int i = 0; i < (given ? given : TD_COUNT(built_in)); i++) {
        const char *name = !given ? built_in[i]
                           : i < arguments->operand_count
                               ? arguments->operands[i]
                               : arguments->targets.at[i - arguments->operand_count];
        td_runner_options options = {.target = {.spec = name, .python = arguments->python},
                                     .limits = TD_DEFAULT_LIMITS};
        td_runner *runner = td_runner_open(&options, error);
        td_warn_of_target(runner);
        if (!runner && (given || error->ours)) {
            cJSON_Delete(report);
            return td_exit_of_error(error);
        }
        describe(targets, name, runner ? td_target_get_info(runner->target) : NULL,
                 !given && strchr(name, ':'), error->text);
        td_runner_close(runner);
    }
    return !arguments->json || td_json_print(stdout, report, error) ? TD_EXIT_PASSED
                                                                    : TD_EXIT_BROKEN;
}

const td_command td_targets_command = {"targets",
                                       "[TARGET...] [FLAG...]",
                                       "List the targets, with their profiles",
                                       " target define python json ",
                                       "  tilediff targets\n  tilediff targets ./libmine.so\n",
                                       run};
