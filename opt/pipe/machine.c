/* Making and finishing a machine. */
#include <stdlib.h>

#include "opt/pipe/report.h"

tdp_machine *tdp_machine_new(const tdp_config *config) {
    tdp_machine *machine = config->chip ? malloc(sizeof *machine) : NULL;
    if (!machine) {
        return NULL;
    }
    *machine = (tdp_machine){.config = *config, .chip = *config->chip};
    pthread_mutex_init(&machine->atomic_lock, NULL);
    const char *fault = tdp_chip_fault(&machine->chip);
    if (fault) {
        tdp_fail(machine, fault);
    }
    const char *trace_path = config->checked ? getenv(TDP_TRACE_VARIABLE) : NULL;
    if (trace_path && !(machine->trace = tdp_trace_open(trace_path))) {
        tdp_fail(machine, "cannot open the file that " TDP_TRACE_VARIABLE " names");
    }
    return machine;
}

td_status tdp_machine_finish(tdp_machine *machine, char *message, size_t message_size) {
    if (!machine) {
        snprintf(message, message_size, "no pipeline machine: unknown chip, or out of memory");
        return TD_FAILED;
    }
    if (machine->trace && !tdp_trace_close(machine->trace, machine->message)) {
        tdp_fail(machine, "cannot write the file that " TDP_TRACE_VARIABLE " names");
    }
    td_status status = (td_status)atomic_load(&machine->status);
    if (status != TD_OK) {
        snprintf(message, message_size, "%s", machine->message);
    }
    tdp_crew_free(machine->own_crew);
    tdp_free_buffers(machine->globals);
    pthread_mutex_destroy(&machine->atomic_lock);
    free(machine->log);
    free(machine->origins);
    free(machine);
    return status;
}

bool tdp_failed(const tdp_core *core) {
    return tdp_stopped((const tdp_core_state *)core);
}

void *tdp_grow(tdp_core_state *core, void *array, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity) {
        return array;
    }
    size_t larger = *capacity ? 2 * *capacity : 64;
    void *grown = larger <= UINT32_MAX ? realloc(array, larger * size) : NULL;
    if (!grown) {
        tdp_out_of_memory(core);
        return NULL;
    }
    *capacity = larger;
    return grown;
}

void tdp_atomic_mode_at(tdp_core *core, bool on, tdp_site site) {
    core->atomic = on;
    tdp_state(core)->atomic_site = site;
}

void tdp_atomic_lock(tdp_core *core) {
    tdp_machine *machine = tdp_state(core)->machine;
    if (machine->config.threads > 1) {
        pthread_mutex_lock(&machine->atomic_lock);
    }
}

void tdp_atomic_unlock(tdp_core *core) {
    tdp_machine *machine = tdp_state(core)->machine;
    if (machine->config.threads > 1) {
        pthread_mutex_unlock(&machine->atomic_lock);
    }
}
