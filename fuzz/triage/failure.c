#include "fuzz/triage/failure.h"

#include <stdlib.h>
#include <string.h>

enum { RARE_ONE_IN = 200 };

bool td_is_rare(const td_failure *failure) {
    return failure->kind == TD_KIND_UNSTABLE && failure->runs > RARE_ONE_IN * failure->failed;
}

void td_failure_message(const td_failure *failure, char *text, size_t size) {
    const char *symptom = td_kinds.names[failure->verdict.kind];
    int earlier = failure->c.before_count;
    text[0] = '\0';
    if (failure->kind == TD_KIND_HISTORY) {
        td_append(text, size, "passes alone, but after %d earlier call%s gives %s: ", earlier,
                  earlier == 1 ? "" : "s", symptom);
    } else if (failure->kind == TD_KIND_UNSTABLE) {
        td_append(text, size, "%d of %d runs fail, with %s: ", failure->failed, failure->runs,
                  symptom);
    }
    td_append(text, size, "%s", failure->verdict.message);
    /* A kernel that allocates a view's whole span runs out of memory, and cannot say why. */
    if (failure->verdict.kind == TD_KIND_ERROR && td_case_has_far_view(&failure->c)) {
        td_append(text, size,
                  "; if the target is not meant for such strides, put far_view=0 in its profile");
    }
}

bool td_failure_record(td_failure *failure, const td_runner *runner, td_error *error) {
    char message[2 * TD_MESSAGE_SIZE];
    char cpu[128];
    td_failure_message(failure, message, sizeof message);
    td_cpu_name(cpu, sizeof cpu);
    td_found *found = &failure->c.found;
    const char *texts[] = {runner->options.target.spec, td_target_get_info(runner->target)->version,
                           cpu, message};
    char **fields[] = {&found->target, &found->version, &found->cpu, &found->message};
    found->kind = failure->kind;
    for (int i = 0; i < TD_COUNT(fields); i++) {
        free(*fields[i]);
        *fields[i] = strdup(texts[i]);
        if (!*fields[i]) {
            return td_fail_system(error, "cannot record a finding");
        }
    }
    return true;
}
