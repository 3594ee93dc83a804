/* All that a test needs to repeat a case's calls without tilediff, whatever its language. */
#ifndef TD_CLI_EMIT_SCRIPT_H
#define TD_CLI_EMIT_SCRIPT_H

#include "fuzz/targets/command.h"
#include "fuzz/trial/runner.h"

/* A tensor as the target is handed it. Each array is owned. */
typedef struct {
    int index; /* in td_operands */
    td_operand operand;
    td_placement placement;
    double *memory;        /* an input's lead and span, with its gaps; NULL for an output */
    td_accepted *accepted; /* an output's logical elements; NULL for an input */
} td_script_tensor;

typedef struct {
    const td_case *c;
    td_contract contract;
    double seconds; /* a longer call is a hang */
    int tensor_count;
    td_script_tensor tensors[TD_MAX_TENSORS];
} td_script_call;

typedef struct {
    const td_case *c;
    td_worker_command command;       /* says where the target lies, and its variant */
    char found[2 * TD_MESSAGE_SIZE]; /* the case's finding, or empty */
    int repeats; /* of all the calls; above 1 for a failure that comes and goes */
    int call_count;
    td_script_call *calls; /* those of `before` that the profile takes, then the case itself */
    const char *path;      /* of the test */
} td_script;

/* The case, which the profile must take, and the runner must outlive the script. Free the script
 * after a failure too. */
bool td_script_gather(td_script *script, const td_runner *runner, const td_case *c,
                      td_error *error);
void td_script_free(td_script *script);

#endif
