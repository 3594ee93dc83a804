#include "cli/command.h"

#include "cli/report/text.h"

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

bool td_ops_of(const td_arguments *arguments, unsigned *ops, td_error *error) {
    *ops = 0;
    for (int i = 0; i < arguments->operand_count; i++) {
        const td_op *op = td_op_named(arguments->operands[i], error);
        if (!op) {
            return false;
        }
        *ops |= 1U << td_op_index(op);
    }
    return true;
}

td_limits td_limits_of(const td_arguments *arguments) {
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
        .tolerance_text = arguments->tolerance,
        .timeout = arguments->timeout,
        .limits = td_limits_of(arguments),
    };
    return !arguments->tolerance ||
           td_tolerance_parse(&options->tolerance, arguments->tolerance, error);
}

bool td_sole_runner_options(const td_arguments *arguments, td_runner_options *options,
                            td_error *error) {
    return td_runner_options_of(arguments, 0, options, error) &&
           (arguments->targets.count <= 1 ||
            td_fail(error, "--target is given twice; only bench compares targets"));
}
