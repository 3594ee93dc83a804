/* Writing a case as a test that needs no tilediff. */
#ifndef TD_CLI_EMIT_EMIT_H
#define TD_CLI_EMIT_EMIT_H

#include <stdio.h>

#include "cli/emit/script.h"
#include "core/file.h"

typedef struct {
    const char *suffix; /* of the file, where -o does not name one */
    bool (*print)(FILE *to, const td_script *script, td_error *error);
    bool needs_module; /* the test imports a Python target */
} td_emitter;

/* For a value of --emit; NULL if there is none, or if no test could judge as these options do. */
const td_emitter *td_emitter_for(const char *language, const td_runner_options *options,
                                 td_error *error);

/* The file appears whole or not at all. */
bool td_emit(const td_emitter *emitter, const td_runner *runner, const td_case *c, const char *path,
             td_file_writer *write_file, td_error *error);

bool td_print_c_test(FILE *to, const td_script *script, td_error *error);
bool td_print_python_test(FILE *to, const td_script *script, td_error *error);

#endif
