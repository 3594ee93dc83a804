#include "fuzz/targets/imported.h"

#include <stdlib.h>
#include <string.h>

typedef struct imported_module {
    td_worker_command command; /* for its source, variant and interpreter */
    td_fork_server server;
    atomic_bool has_worker;
    td_shared_memory shm;
    td_process process;
    int known_operators; /* a worker learns them only when it starts */
    struct imported_module *next;
} imported_module;

static imported_module *modules;

static int count_defined_operators(void) {
    int count = 0;
    for (int i = 0; i < td_op_count(); i++) {
        count += td_op_at(i)->source != NULL;
    }
    return count;
}

bool td_keep_import(td_connection *first, td_error *error) {
    imported_module *module = calloc(1, sizeof *module);
    if (!module) {
        return td_fail_system(error, "cannot keep a module");
    }
    module->command = first->command;
    module->server = first->process.fork_server;
    module->known_operators = count_defined_operators();
    first->process.fork_server = (td_fork_server){0};
    td_fork_server_is_running(&module->server); /* so that threads need only read it */
    if (!first->runs_references) {
        module->has_worker = true;
        module->shm = first->shm;
        module->process = first->process;
        first->shm = (td_shared_memory){.file = -1};
        first->process = (td_process){0};
    }
    module->next = modules;
    modules = module;
    return true;
}

static void end_worker(imported_module *module) {
    td_process_shut_down(&module->process);
    td_shm_close(&module->shm);
}

void td_reuse_import(td_connection *connection) {
    td_worker_command *command = &connection->command;
    td_fork_server *server = NULL;
    for (imported_module *module = modules; module; module = module->next) {
        if (strcmp(module->command.source, command->source) != 0 ||
            strcmp(module->command.variant, command->variant) != 0) {
            continue;
        }
        td_use_interpreter(command, module->command.python.current);
        if (module->server.pid > 0) {
            server = &module->server;
        }
        if (connection->runs_references || connection->process.pid != 0 ||
            !atomic_exchange(&module->has_worker, false)) {
            continue;
        }
        if (module->known_operators == count_defined_operators()) {
            connection->shm = module->shm;
            connection->process = module->process;
        } else {
            end_worker(module);
        }
    }
    connection->process.shared_server = server;
}

void td_close_imports(void) {
    while (modules) {
        imported_module *module = modules;
        modules = module->next;
        if (module->has_worker) {
            end_worker(module);
        }
        td_fork_server_close(&module->server);
        free(module);
    }
}
