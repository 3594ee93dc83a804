#include "cli/emit/emit.h"

#include <stdlib.h>

#include "fuzz/targets/command.h"

static const char *const names[] = {"c", "pytest"};
static const td_emitter emitters[] = {{".test.c", td_print_c_test, false},
                                      {"_test.py", td_print_python_test, true}};

static bool is_module(const td_target_options *target) {
    td_worker_command command;
    td_error ignored;
    return td_worker_command_resolve(&command, target, &ignored) && command.python.count > 0;
}

const td_emitter *td_emitter_for(const char *language, const td_runner_options *options,
                                 td_error *error) {
    int index = td_lookup(&(td_vocabulary){"language", TD_COUNT(names), names}, language, error);
    if (index >= 0 && options->tolerance.rule == TD_ASCEND) {
        td_fail(error, "a test checks each element alone, but --tolerance ascend bounds a mean");
    } else if (index >= 0 && emitters[index].needs_module && !is_module(&options->target)) {
        td_fail(error, "%s imports a Python target; for this one, use --emit c", names[index]);
    } else if (index >= 0) {
        return &emitters[index];
    }
    td_fail_within(error, "--emit");
    return NULL;
}

bool td_emit(const td_emitter *emitter, const td_runner *runner, const td_case *c, const char *path,
             td_file_writer *write_file, td_error *error) {
    char *text = NULL;
    size_t length = 0;
    FILE *to = open_memstream(&text, &length);
    if (!to) {
        return td_fail_system(error, "cannot hold a test");
    }
    td_script script;
    bool ok = td_script_gather(&script, runner, c, error);
    script.path = path;
    ok = ok && emitter->print(to, &script, error);
    td_script_free(&script);
    bool whole = !ferror(to);
    if (fclose(to) != 0 || !whole) {
        ok = td_fail_system(error, "cannot hold a test");
    }
    ok = ok && write_file(path, text, length, error);
    free(text);
    return ok;
}
