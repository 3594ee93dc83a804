#include "cli/export/device.h"

#include <stdio.h>
#include <string.h>

#include "cli/export/outputs.h"
#include "fuzz/triage/diagnose/pattern.h"

enum { PROFILE_SIZE = 1024 };

static bool is_named(const char *name, const td_space_options *options) {
    char start[64];
    snprintf(start, sizeof start, "%s=", name);
    for (int i = 0; options && i < options->only_count; i++) {
        if (strcasestr(options->only[i], start)) {
            return true;
        }
    }
    return !options;
}

/* A line that allows every value of the words that a profile otherwise holds at their defaults:
 * those that --only names, or with no options all of them. */
static void widen(char text[PROFILE_SIZE], const td_space_options *options) {
    const td_vocabulary *const lists[] = {&td_dtypes, &td_layouts};
    text[0] = '\0';
    for (int i = 0; i < TD_COUNT(lists); i++) {
        for (int j = 0; j < lists[i]->count && is_named(lists[i]->what, options); j++) {
            td_append(text, PROFILE_SIZE, "%s%s%s%s", j ? "," : " ", j ? "" : lists[i]->what,
                      j ? "" : "=", lists[i]->names[j]);
        }
    }
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        for (int p = 0; p < op->param_count; p++) {
            if (op->quantities[p].opt_in && is_named(op->quantities[p].name, options)) {
                td_append(text, PROFILE_SIZE, " %s=0..", op->quantities[p].name);
            }
        }
    }
}

td_runner *td_device_open(const td_runner_options *options, td_error *error) {
    char profile[PROFILE_SIZE];
    widen(profile, NULL);
    return td_runner_open_detached(options, profile, error);
}

bool td_device_space(td_space *space, const td_runner *device, const td_space_options *options,
                     td_error *error) {
    char text[PROFILE_SIZE];
    td_profile profile;
    widen(text, options);
    *space = (td_space){0};
    if (!td_profile_parse(&profile, text, device->options.assumed, device->options.assumed_count,
                          error)) {
        return false;
    }
    bool ok = td_space_init(space, &profile, "", options, error);
    td_profile_free(&profile);
    return ok;
}

static bool guess_mistake(const td_evidence *evidence, char *text, size_t size, td_error *error) {
    td_suspects *suspects = td_suspects_new(evidence, error);
    if (!suspects) {
        return false;
    }
    bool ok = td_suspects_test(suspects, evidence, error);
    if (ok) {
        td_suspects_words(suspects, text, size);
    }
    td_suspects_free(suspects);
    return ok;
}

/* From the one output that there is: a device cannot be asked for more. */
static bool read_pattern(const td_runner *device, td_failure *failure, td_error *error) {
    int tensor = failure->verdict.comparison.tensor;
    td_evidence evidence = {device->solution.oracle, &device->options.tolerance, tensor,
                            device->outcome.outputs[tensor]};
    char where[TD_DIAGNOSIS_SIZE / 2] = "", values[TD_DIAGNOSIS_SIZE / 4] = "";
    bool ok = (device->solution.operands.at[tensor].count == 1 ||
               td_pattern_where(&evidence, where, sizeof where, error)) &&
              (failure->kind == TD_KIND_PRECISION || failure->kind == TD_KIND_UNWRITTEN ||
               guess_mistake(&evidence, values, sizeof values, error));
    snprintf(failure->diagnosis.pattern, sizeof failure->diagnosis.pattern, "%s%s%s", values,
             values[0] && where[0] ? "\n" : "", where);
    return ok;
}

bool td_device_check(td_runner *device, const char *folder, const td_case *c, td_failure *failure,
                     td_error *error) {
    td_values outputs = {0};
    *failure = (td_failure){.c = *c};
    bool ok = td_collect_outputs(folder, c, &outputs, &device->outcome, error) &&
              td_runner_judge(device, c, &failure->verdict, error);
    failure->kind = failure->verdict.kind;
    ok = ok &&
         (failure->verdict.comparison.kind == TD_KIND_NONE || read_pattern(device, failure, error));
    device->outcome = (td_outcome){0};
    td_values_free(&outputs);
    return ok;
}
