/* Running the cores of a phase, and the barrier across them.
 *
 * Each thread takes whole groups, and runs one core at a time until it ends or has to wait. A core
 * that waits keeps its stack, and the thread goes on with another core on another fiber. So a phase
 * in which no core waits needs no fiber at all.
 *
 * A thread stays with one group until none of its cores can go on. The checker relies on that:
 * between two barriers, the instructions of one group are never interleaved with those of another.
 */
#include <stdlib.h>

#include "opt/pipe/access.h"
#include "opt/pipe/fiber.h"
#include "opt/pipe/report.h"

enum { MAX_THREADS = 256 };

typedef void kernel_function(tdp_core *core, void *context);

typedef struct {
    tdp_machine *machine;
    kernel_function *kernel, *vector_kernel; /* the second is NULL in a plain phase */
    void *context;
    int groups, members; /* `members` counts the cores of a group */
    int threads;
    atomic_uint next_group;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    atomic_int barriers;                      /* that all cores have passed */
    int64_t arrived;                          /* cores at the next one */
    tdp_trace_mark last_arrival, released_by; /* at the next barrier, and at the previous one */
    int stuck_threads, ended_threads;         /* a stuck one has only cores that wait */
    struct tdp_scheduler *stuck;              /* a list of those threads */
} phase;

/* One thread's part of a phase. */
typedef struct tdp_scheduler {
    phase *phase;
    int group;               /* the one that it is running */
    int next_member;         /* of that group: the first that has not started */
    struct tdp_group *flags; /* for those members */
    /* The cores that have started and not ended. Those of a group are adjacent. The current group
     * is last, and the group that has waited longest is first. */
    TAILQ_HEAD(core_list, tdp_core_state) cores;
    tdp_fiber *idle;  /* fibers that hold no core */
    tdp_fiber *ended; /* fibers that have returned */
    tdp_fiber own;    /* the thread's own stack */
    bool own_is_idle;
    struct tdp_scheduler *next_stuck;
} scheduler;

static bool has_report(const phase *work) {
    return atomic_load_explicit(&work->machine->status, memory_order_relaxed) != TD_OK;
}

/* ---- Deadlock ---- */

/* A waiting core, as the report describes it. */
typedef struct {
    tdp_core_wait wait;
    int member, index;
} waiter;

/* 0 if both wait for the same thing at the same place. */
static int compare_waits(const tdp_core_wait *a, const tdp_core_wait *b) {
    int order = strcmp(a->site.file, b->site.file);
    order = order ? order : a->site.line - b->site.line;
    order = order ? order : a->number - b->number;
    return order ? order : strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

static int by_wait_then_core(const void *left, const void *right) {
    const waiter *a = left, *b = right;
    int order = compare_waits(&a->wait, &b->wait);
    order = order ? order : a->member - b->member;
    return order ? order : a->index - b->index;
}

/* Describes cores that share a wait. Three or more in a row are named by the first and the last,
 * so that the report of a large phase still fits its message. */
static void print_waiters(FILE *to, const waiter *cores, size_t count) {
    for (size_t first = 0; first < count; first++) {
        size_t last = first;
        while (last + 1 < count && cores[last + 1].member == cores[last].member &&
               cores[last + 1].index == cores[last].index + 1) {
            last++;
        }
        fprintf(to, "%s%s", first ? ", " : "",
                tdp_core_phrase(cores[first].index, cores[first].member).text);
        if (last - first >= 2) {
            fprintf(to, " to %s", tdp_core_phrase(cores[last].index, cores[last].member).text);
            first = last;
        }
    }
    fprintf(to, " wait%s for ", count == 1 ? "s" : "");
    if (cores->wait.name) {
        fprintf(to, "\"%.64s\" (flag %d)", cores->wait.name, cores->wait.number);
    } else {
        fputs("all cores to reach the barrier", to);
    }
    fprintf(to, " at %s; ", tdp_site_phrase(cores->wait.site).text);
}

/* Counts the cores of the stuck threads, and lists them unless `list` is NULL. */
static size_t list_waiters(const phase *work, waiter *list) {
    size_t count = 0;
    for (const scheduler *thread = work->stuck; thread; thread = thread->next_stuck) {
        for (const tdp_core_state *core = TAILQ_FIRST(&thread->cores); core;
             core = TAILQ_NEXT(core, link), count++) {
            if (list) {
                list[count] = (waiter){core->wait, core->member, core->visible.index};
            }
        }
    }
    return count;
}

/* The cores are sorted, so that the report does not depend on which thread ran which. */
static void report_deadlock(const scheduler *self) {
    char text[TDP_MESSAGE_SIZE] = "";
    size_t count = list_waiters(self->phase, NULL);
    waiter *cores = count > 0 ? malloc(count * sizeof *cores) : NULL;
    FILE *to = cores ? fmemopen(text, sizeof text - 1, "w") : NULL;
    if (!to) {
        free(cores);
        tdp_out_of_memory(TAILQ_FIRST(&self->cores));
        return;
    }
    list_waiters(self->phase, cores);
    qsort(cores, count, sizeof *cores, by_wait_then_core);
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end == count || compare_waits(&cores[first].wait, &cores[end].wait) != 0) {
            print_waiters(to, cores + first, end - first);
            first = end;
        }
    }
    fclose(to);
    free(cores);
    tdp_report(TAILQ_FIRST(&self->cores), "deadlock: %sno other core is running", text);
}

/* Sleeps until other threads have completed a barrier, given how many had been passed when this
 * thread last looked. If all threads are stuck or have ended, that is a deadlock. */
static void wait_for_other_threads(scheduler *self, int barriers) {
    phase *work = self->phase;
    pthread_mutex_lock(&work->lock);
    if (work->barriers == barriers) {
        self->next_stuck = work->stuck;
        work->stuck = self;
        work->stuck_threads++;
    }
    while (work->barriers == barriers && !has_report(work)) {
        if (work->stuck_threads + work->ended_threads == work->threads) {
            report_deadlock(self);
            pthread_cond_broadcast(&work->changed);
        } else {
            pthread_cond_wait(&work->changed, &work->lock);
        }
    }
    pthread_mutex_unlock(&work->lock);
}

/* ---- Choosing the next core ---- */

static bool can_go_on(const scheduler *self, const tdp_core_state *core) {
    return has_report(self->phase) || core->wait.is_over(core);
}

/* The first suspended core of the current group that can go on, or NULL. */
static tdp_core_state *find_ready(const scheduler *self) {
    tdp_core_state *ready = NULL;
    for (tdp_core_state *core = TAILQ_LAST(&self->cores, core_list);
         core && core->visible.index == self->group; core = TAILQ_PREV(core, core_list, link)) {
        ready = can_go_on(self, core) ? core : ready;
    }
    return ready;
}

/* Makes the group that has waited longest the current one, and gives its first core. NULL if that
 * cannot go on. Then no other can: once the thread has left a group, only a barrier or a report
 * releases it, and these release every core that was waiting. */
static tdp_core_state *resume_oldest_group(scheduler *self) {
    tdp_core_state *first = TAILQ_FIRST(&self->cores);
    if (!first || !can_go_on(self, first)) {
        return NULL;
    }
    self->group = first->visible.index;
    tdp_core_state *core = first;
    do {
        TAILQ_REMOVE(&self->cores, core, link);
        TAILQ_INSERT_TAIL(&self->cores, core, link);
        core = TAILQ_FIRST(&self->cores);
    } while (core != first && core->visible.index == self->group);
    return first;
}

static bool take_group(scheduler *self, unsigned group) {
    phase *work = self->phase;
    if (group >= (unsigned)work->groups || has_report(work)) {
        return false;
    }
    if (work->vector_kernel && !(self->flags = tdp_group_new(work->members))) {
        tdp_fail(work->machine, "the pipeline machine ran out of memory");
        return false;
    }
    self->group = (int)group;
    self->next_member = 0;
    return true;
}

/* The count is relaxed, since ordering the threads here would hide races from ThreadSanitizer. */
static bool take_next_group(scheduler *self) {
    phase *work = self->phase;
    return atomic_load_explicit(&work->next_group, memory_order_relaxed) < (unsigned)work->groups &&
           take_group(self, atomic_fetch_add_explicit(&work->next_group, 1, memory_order_relaxed));
}

static bool has_core_to_start(const scheduler *self) {
    return self->next_member < self->phase->members;
}

/* The suspended core to resume. NULL if a new core is to start instead, or if all have ended. */
static tdp_core_state *choose(scheduler *self) {
    for (;;) {
        int barriers = self->phase->barriers;
        tdp_core_state *core = find_ready(self);
        if (core || has_core_to_start(self)) {
            return core;
        }
        core = resume_oldest_group(self);
        if (core || take_next_group(self) || TAILQ_EMPTY(&self->cores)) {
            return core;
        }
        wait_for_other_threads(self, barriers);
    }
}

/* ---- Running cores ---- */

/* Flushes the scalar cache, and reports any state that would break the core's next kernel. */
static void finish_core(tdp_core_state *core) {
    tdp_flush_all(core);
    tdp_check_flags_released(core);
    if (core->visible.atomic) {
        tdp_report(core, "atomic mode left on: it was turned on at %s",
                   tdp_site_phrase(core->atomic_site).text);
    }
}

static void run_next_core(scheduler *self, tdp_fiber *fiber) {
    const phase *work = self->phase;
    tdp_machine *machine = work->machine;
    int member = self->next_member++;
    tdp_flag_state flags[TDP_PIPES][TDP_PIPES][TDP_FLAG_IDS];
    tdp_core_state core = {
        .visible = {.checked = machine->config.checked || has_report(work),
                    .index = self->group,
                    .count = work->groups,
                    .subindex = member > 0 ? member - 1 : 0,
                    .subcount = work->vector_kernel ? work->members - 1 : 1,
                    .chip = &machine->chip},
        .machine = machine,
        .member = work->vector_kernel ? member : -1,
        .flags = flags,
        .group = self->flags,
        .scheduler = self,
        .fiber = fiber,
    };
    tdp_equip_core(&core);
    TAILQ_INSERT_TAIL(&self->cores, &core, link);

    bool is_vector_core = work->vector_kernel && member > 0;
    (is_vector_core ? work->vector_kernel : work->kernel)(&core.visible, work->context);

    if (machine->config.checked) {
        finish_core(&core);
    }
    if (core.group && tdp_group_leave(&core)) {
        tdp_group_free(core.group);
    }
    TAILQ_REMOVE(&self->cores, &core, link);
    free(core.undefined.lanes);
    // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the core has left the list
    tdp_free_buffers(core.buffers);
}

/* What a fiber does while it holds no core. Returns when the thread has no cores left. */
static void serve(void *argument, tdp_fiber *fiber) {
    scheduler *self = argument;
    for (;;) {
        tdp_core_state *core = choose(self);
        if (core && fiber == &self->own) {
            self->own_is_idle = true;
            tdp_fiber_switch(fiber, core->fiber);
        } else if (core) {
            fiber->next = self->idle;
            self->idle = fiber;
            tdp_fiber_switch(fiber, core->fiber);
        } else if (has_core_to_start(self)) {
            run_next_core(self, fiber);
        } else {
            fiber->next = self->ended;
            self->ended = fiber;
            return;
        }
    }
}

static tdp_fiber *take_idle_fiber(scheduler *self) {
    tdp_fiber *fiber = self->idle;
    if (self->own_is_idle) {
        self->own_is_idle = false;
        return &self->own;
    }
    if (!fiber) {
        return tdp_fiber_new(serve, self, &self->own);
    }
    self->idle = fiber->next;
    return fiber;
}

void tdp_suspend(tdp_core_state *core, tdp_core_wait wait) {
    scheduler *self = core->scheduler;
    core->wait = wait;
    if (!tdp_stopped(core) && !wait.is_over(core)) {
        tdp_core_state *next = choose(self);
        tdp_fiber *fiber = next ? next->fiber : take_idle_fiber(self);
        if (!fiber) {
            tdp_out_of_memory(core);
        } else if (fiber != core->fiber) {
            tdp_fiber_switch(core->fiber, fiber);
        }
    }
    if (tdp_stopped(core)) {
        tdp_refuse_instructions(core);
    }
}

/* Thread i starts with group i, however late it comes, so that even a case with very few
 * groups uses every thread. */
static void run_thread(void *context, int thread) {
    phase *work = context;
    scheduler self = {.phase = work, .next_member = work->members};
    TAILQ_INIT(&self.cores);
    take_group(&self, (unsigned)thread);
    serve(&self, &self.own);
    self.own_is_idle = false;
    while (self.idle) {
        tdp_fiber_switch(&self.own, take_idle_fiber(&self)); /* it finds no work, and returns */
    }
    for (tdp_fiber *fiber = self.ended, *next = NULL; fiber; fiber = next) {
        next = fiber->next;
        if (fiber != &self.own) {
            tdp_fiber_free(fiber);
        }
    }
    pthread_mutex_lock(&work->lock);
    work->ended_threads++;
    pthread_cond_broadcast(&work->changed);
    pthread_mutex_unlock(&work->lock);
}

static bool run_phase(phase *work) {
    tdp_machine *machine = work->machine;
    if (work->groups < 0) {
        tdp_fail(machine, "a phase has a negative number of cores");
    }
    if (!work->kernel || (work->members > 1 && !work->vector_kernel)) {
        tdp_fail(machine, "a phase has no kernel for one of its cores");
    }
    if (has_report(work)) {
        return false;
    }
    int wanted = machine->config.checked ? 1 : machine->config.threads;
    wanted = wanted < work->groups ? wanted : work->groups;
    if (wanted > 1 && !machine->config.crew) {
        machine->config.crew = machine->own_crew = tdp_crew_new();
    }
    work->threads =
        tdp_crew_reserve(machine->config.crew, wanted < MAX_THREADS ? wanted : MAX_THREADS);
    work->next_group = (unsigned)work->threads;
    pthread_mutex_init(&work->lock, NULL);
    pthread_cond_init(&work->changed, NULL);
    machine->all_finished = machine->serial;
    tdp_crew_run(machine->config.crew, work->threads, run_thread, work);
    pthread_cond_destroy(&work->changed);
    pthread_mutex_destroy(&work->lock);
    machine->phase++;
    return !has_report(work);
}

bool tdp_run_phase(tdp_machine *machine, int cores, kernel_function *kernel, void *context) {
    return machine && run_phase(&(phase){machine, kernel, NULL, context, cores, .members = 1});
}

bool tdp_run_mixed_phase(tdp_machine *machine, int groups, kernel_function *matrix_kernel,
                         kernel_function *vector_kernel, void *context) {
    if (machine && machine->chip.vector_cores == 0) {
        tdp_fail(machine, "a mixed phase needs a chip with separate matrix and vector cores");
    }
    return machine && run_phase(&(phase){machine, matrix_kernel, vector_kernel, context, groups,
                                         .members = 1 + machine->chip.vector_cores});
}

/* ---- The barrier across cores ---- */

static bool has_passed_barrier(const tdp_core_state *core) {
    return core->scheduler->phase->barriers != core->wait.number;
}

void tdp_barrier_cores_at(tdp_core *core, tdp_site site) {
    static const char name[] = "barrier across cores";
    tdp_core_state *state = tdp_state(core);
    phase *work = state->scheduler->phase;
    if (tdp_stopped(state)) {
        tdp_refuse_instructions(state);
        return;
    }
    tdp_trace_mark mark =
        tdp_observe(state, (tdp_step){TDP_STEP_SIGNAL, name, site, .pipe = TDP_PIPES}, NULL);
    pthread_mutex_lock(&work->lock);
    int barrier = work->barriers;
    work->last_arrival = mark.start >= work->last_arrival.start ? mark : work->last_arrival;
    if (++work->arrived == (int64_t)work->groups * work->members) {
        work->machine->all_finished = work->machine->serial;
        work->released_by = work->last_arrival;
        work->arrived = work->stuck_threads = 0;
        work->stuck = NULL;
        work->barriers++;
        pthread_cond_broadcast(&work->changed);
    }
    pthread_mutex_unlock(&work->lock);
    tdp_suspend(state, (tdp_core_wait){has_passed_barrier, NULL, barrier, site});
    /* If a report ended the wait, no arrival did, and the trace draws no arrow. */
    tdp_observe(state, (tdp_step){TDP_STEP_AWAIT, name, site, .pipe = TDP_S},
                work->barriers != barrier ? &work->released_by : NULL);
}
