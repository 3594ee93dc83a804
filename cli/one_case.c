#include "cli/one_case.h"

#include "cli/case_files.h"
#include "cli/report/text_report.h"
#include "core/case_file.h"

td_exit td_with_one_case(const char *command, const td_arguments *arguments, td_case_action *action,
                         td_error *error) {
    if (arguments->operand_count != 1) {
        td_fail(error, "%s takes one case file", command);
        return TD_EXIT_BAD_INPUT;
    }
    const char *path = arguments->operands[0];
    td_runner_options options;
    td_case c;
    if (!td_single_target_options(arguments, &options, error) ||
        !td_case_read(&c, path, options.limits, error)) {
        return td_exit_of_error(error);
    }
    /* Try the flags on a copy, to report a bad one before the target is started. */
    td_case copy;
    td_case_copy_bare(&copy, &c);
    td_runner *runner = td_apply_flags(&copy, path, arguments, NULL, error)
                            ? td_runner_open(&options, error)
                            : NULL;
    td_warn_of_target(runner);
    td_exit status = runner && td_apply_flags(&c, path, arguments, &runner->space, error)
                         ? action(arguments, runner, &c, error)
                         : td_exit_of_error(error);
    td_runner_close(runner);
    td_case_free(&c);
    return status;
}

void td_print_one_case(const char *verb, const td_failure *failure, const td_verdict *verdict,
                       const char *path, const td_runner_options *options) {
    if (failure->kind != TD_KIND_NONE) {
        td_print_failure(stdout, failure, path, options);
    } else if (verdict->declined) {
        printf("Nothing to %s: the target declines the case: ", verb);
        td_print_plain(stdout, verdict->message, "  ");
        putchar('\n');
    } else {
        printf("Nothing to %s: the case passes\n", verb);
        if (verdict->message[0]) {
            td_warn(path, verdict->message);
        }
    }
}
