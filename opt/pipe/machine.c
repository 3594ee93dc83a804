/* A machine's life, and its phases over cores and threads. */
#include <stdlib.h>

#include "opt/pipe/crew.h"
#include "opt/pipe/report.h"

enum { MAX_THREADS = 256 };

typedef struct {
    tdp_machine *machine;
    void (*kernel)(tdp_core *core, void *context);
    void *context;
    int cores;
    atomic_uint next_core;
} phase;

tdp_machine *tdp_machine_new(const tdp_config *config) {
    tdp_machine *machine = config->chip ? malloc(sizeof *machine) : NULL;
    if (!machine) {
        return NULL;
    }
    *machine = (tdp_machine){.config = *config, .chip = *config->chip};
    pthread_mutex_init(&machine->atomic_lock, NULL);
    for (int memory = 0; memory < TDP_MEMORIES; memory++) {
        if (machine->chip.alignment[memory] == 0) {
            tdp_fail(machine, "the chip has a memory whose alignment is 0");
        }
    }
    if (machine->chip.fractal_m < 1 || machine->chip.fractal_n < 1) {
        tdp_fail(machine, "the chip has an empty fractal");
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
    free(machine);
    return status;
}

bool tdp_failed(const tdp_core *core) {
    return tdp_stopped((const tdp_core_state *)core);
}

/* What a kernel leaves behind would break the next one on that core. */
static void check_left_clean(tdp_core_state *core) {
    tdp_check_flags_released(core);
    if (core->visible.atomic) {
        tdp_report(core, "atomic mode left on: it was turned on at %s",
                   tdp_site_phrase(core->atomic_site).text);
    }
}

static void run_core(const phase *work, int index) {
    tdp_machine *machine = work->machine;
    tdp_flag_state flags[TDP_PIPES][TDP_PIPES][TDP_FLAG_IDS];
    tdp_core_state core = {
        .visible = {machine->config.checked, false, index, work->cores, &machine->chip},
        .machine = machine,
        .before_core = machine->serial,
        .flags = flags,
    };
    work->kernel(&core.visible, work->context);
    if (machine->config.checked) {
        check_left_clean(&core);
    }
    tdp_free_buffers(core.buffers);
}

/* A thread starts with a core of its own, however late it comes, so that even a toy case runs on
 * several. The count is relaxed: ordering the threads would hide races from ThreadSanitizer. */
static void take_cores(void *context, int first) {
    phase *work = context;
    unsigned index = (unsigned)first;
    while (index < (unsigned)work->cores && atomic_load(&work->machine->status) == TD_OK) {
        run_core(work, (int)index);
        index = atomic_fetch_add_explicit(&work->next_core, 1, memory_order_relaxed);
    }
}

static int thread_count(const tdp_machine *machine, int cores) {
    int threads = machine->config.checked ? 1 : machine->config.threads;
    threads = threads < cores ? threads : cores;
    return threads < 1 ? 1 : threads < MAX_THREADS ? threads : MAX_THREADS;
}

bool tdp_run_phase(tdp_machine *machine, int cores, void (*kernel)(tdp_core *core, void *context),
                   void *context) {
    if (!machine) {
        return false;
    }
    if (cores < 0) {
        tdp_fail(machine, "a phase has a negative number of cores");
    }
    const int threads = thread_count(machine, cores);
    if (threads > 1 && !machine->config.crew) {
        machine->config.crew = machine->own_crew = tdp_crew_new();
    }
    phase work = {machine, kernel, context, cores, (unsigned)threads};
    machine->before_phase = machine->serial;
    tdp_crew_run(machine->config.crew, threads, take_cores, &work);
    machine->phase++;
    return atomic_load(&machine->status) == TD_OK;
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
