/* `minimise --emit`: writes a case as a C or pytest file that runs without tilediff. emit.c
 * computes the inputs and accepted outputs, and c.c and python.c print them inside a fixed test
 * runner. */
#ifndef TD_CLI_EMIT_EMIT_H
#define TD_CLI_EMIT_EMIT_H

#include <stdio.h>

#include "core/file.h"
#include "fuzz/targets/launch.h"
#include "fuzz/trial/runner.h"

/* A tensor as the target receives it. It owns its arrays, and has both if it is updated in place.
 */
typedef struct {
    int index; /* in td_operands, of the tensor whose memory it lies in */
    td_operand operand;
    td_placement placement;
    double *memory;        /* an input's whole allocation, with any gaps; else NULL */
    td_accepted *accepted; /* the accepted values of each element of an output; else NULL */
} td_test_tensor;

typedef struct {
    const td_case *c;
    td_contract contract;
    double seconds; /* a call that takes longer has timed out */
    int tensor_count;
    td_test_tensor tensors[TD_MAX_TENSORS];
} td_test_call;

/* Everything that a test needs to repeat a case's calls, in any language. */
typedef struct {
    const td_case *c;
    td_worker_command command;       /* the target's file and variant */
    char found[2 * TD_MESSAGE_SIZE]; /* the recorded failure as "KIND: MESSAGE", or empty */
    int repeats; /* how often to run all the calls; above 1 for an intermittent failure */
    int call_count;
    td_test_call *calls; /* the earlier calls that the profile accepts, then the case itself */
    const char *path;    /* where the test will be written */
} td_test;

/* One language that tests can be written in. */
typedef struct {
    const char *suffix; /* ends the file's name if -o does not give one */
    bool (*print)(FILE *to, const td_test *test, td_error *error);
    bool needs_module; /* the test imports a Python target */
} td_emitter;

/* Returns the emitter for a value of --emit. Fails with NULL if there is none, or if its tests
 * cannot use the target or the tolerance in these options. */
const td_emitter *td_emitter_for(const char *language, const td_runner_options *options,
                                 td_error *error);

/* Writes the test to `path` through `write_file`. The target's profile must accept the case. */
bool td_emit(const td_emitter *emitter, const td_runner *runner, const td_case *c, const char *path,
             td_file_writer *write_file, td_error *error);

bool td_print_c_test(FILE *to, const td_test *test, td_error *error);
bool td_print_python_test(FILE *to, const td_test *test, td_error *error);

/* Print a tensor's `memory` or `accepted` as string literals, one to a line and each followed by a
 * comma. Strings compile far faster than one initialiser for each value. c_test/types.h gives their
 * syntax. */
void td_print_memory_lines(FILE *to, const td_test_tensor *tensor);
void td_print_accepted_lines(FILE *to, const td_test_tensor *tensor);

/* Prints the two offsets of each run of a far view (core/layout.h), each followed by a comma. */
void td_print_runs(FILE *to, const td_placement *placement);

/* Prints the values with commas between them, as in "1, 2, 3". */
void td_print_integers(FILE *to, const int64_t *values, int count);

#endif
