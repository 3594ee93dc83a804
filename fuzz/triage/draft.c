#include "fuzz/triage/draft.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/case_file.h"
#include "core/clock.h"
#include "fuzz/triage/findings.h"

/* Writing may take one part in this many of the time. */
enum { WRITING_SHARE = 20 };

/* A draft that a killed campaign left is a finding, and is never replaced. */
static bool choose_path(const char *folder, const td_case *c, char path[PATH_MAX]) {
    char name[NAME_MAX], suffix[16] = "";
    td_finding_name(c, name);
    for (int copy = 2; snprintf(path, PATH_MAX, "%s/%.*s%s.draft.json", folder,
                                (int)strcspn(name, "."), name, suffix) < PATH_MAX;
         copy++) {
        if (access(path, F_OK) != 0) {
            return true;
        }
        snprintf(suffix, sizeof suffix, "-%d", copy);
    }
    path[0] = '\0';
    return false;
}

void td_draft_update(td_runner *runner, const td_failure *failure) {
    td_draft *draft = runner->draft;
    double began = td_now();
    if (!draft || began < draft->next_write ||
        (failure->verdict.kind == TD_KIND_TIMEOUT && failure->verdict.hung_for == 0)) {
        return;
    }
    td_error ignored;
    td_failure copy = *failure;
    if (td_case_copy(&copy.c, &failure->c, &ignored)) {
        if (td_failure_record(&copy, runner, &ignored) &&
            (draft->path[0] || choose_path(draft->folder, &copy.c, draft->path))) {
            td_case_write(&copy.c, draft->path, &ignored);
        }
        td_case_free(&copy.c);
    }
    draft->next_write = began + WRITING_SHARE * (td_now() - began);
}

void td_draft_remove(const td_draft *draft) {
    if (draft->path[0]) {
        unlink(draft->path);
    }
}
