/* A planted race: the linker puts this between `opt` and its phases, and every core then does the
 * work of core 0. */
#include <tilediff/pipe.h>

typedef void kernel_function(tdp_core *core, void *context);

typedef struct {
    kernel_function *kernel;
    void *context;
} job;

static void run_as_first_core(tdp_core *core, void *context) {
    const job *real = context;
    core->index = 0;
    real->kernel(core, real->context);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
bool __real_tdp_run_phase(tdp_machine *machine, int cores, kernel_function *kernel, void *context);

bool __wrap_tdp_run_phase(tdp_machine *machine, int cores, kernel_function *kernel, void *context) {
    return __real_tdp_run_phase(machine, cores, run_as_first_core, &(job){kernel, context});
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
