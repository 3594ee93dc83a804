#include "tests/opt/events/cores.h"

#include "opt/pipe/machine.h"

typedef void kernel_function(tdp_core *core, void *context);

typedef struct {
    kernel_function *kernel, *vector_kernel;
    void *context;
} launch;

typedef struct running_core {
    struct running_core *next;
    const tdp_core *core;
    core_record *record;
} running_core;

/* The checked executor has one thread, so this list needs no lock. */
static running_core *running;

core_record *record_of(const tdp_core *core) {
    const running_core *entry = running;
    while (entry && entry->core != core) {
        entry = entry->next;
    }
    return entry ? entry->record : NULL;
}

static void run_core(tdp_core *core, void *context) {
    const launch *work = context;
    running_core entry = {running, core, begin_core()};
    running = &entry;
    (tdp_state(core)->member > 0 ? work->vector_kernel : work->kernel)(core, work->context);
    end_core(core, entry.record);
    running_core **place = &running;
    while (*place && *place != &entry) {
        place = &(*place)->next;
    }
    *place = entry.next;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(tdp_run_phase) __real_tdp_run_phase;
__typeof__(tdp_run_mixed_phase) __real_tdp_run_mixed_phase;

bool __wrap_tdp_run_phase(tdp_machine *machine, int cores, kernel_function *kernel, void *context) {
    if (!machine || !machine->config.checked) {
        return __real_tdp_run_phase(machine, cores, kernel, context);
    }
    begin_phase();
    return __real_tdp_run_phase(machine, cores, run_core, &(launch){kernel, kernel, context});
}

bool __wrap_tdp_run_mixed_phase(tdp_machine *machine, int groups, kernel_function *matrix_kernel,
                                kernel_function *vector_kernel, void *context) {
    if (!machine || !machine->config.checked) {
        return __real_tdp_run_mixed_phase(machine, groups, matrix_kernel, vector_kernel, context);
    }
    begin_phase();
    return __real_tdp_run_mixed_phase(machine, groups, run_core, run_core,
                                      &(launch){matrix_kernel, vector_kernel, context});
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
