#include "core/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>

#include "core/integer.h"

/* A thread gets enough elements to be worth starting. */
enum { ELEMENTS_PER_THREAD = 1 << 17, STACK_BYTES = 2 << 20 };

int td_usable_cpus(void) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

int td_threads_for(int64_t elements, int allowed) {
    return (int)td_max(1, td_min(td_min(allowed, TD_MOST_THREADS), elements / ELEMENTS_PER_THREAD));
}

typedef struct {
    void (*body)(void *context, int thread);
    void *context;
    pthread_t id;
    int thread;
    bool started;
} task;

static void *run_task(void *argument) {
    const task *t = argument;
    t->body(t->context, t->thread);
    return NULL;
}

/* Signals that ask the process to stop are left to the threads that expect them. */
static bool start_task(task *t) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&t->id, &attributes, run_task, t) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void td_run_threads(int threads, void (*body)(void *context, int thread), void *context) {
    task tasks[TD_MOST_THREADS];
    for (int i = 1; i < threads; i++) {
        tasks[i] = (task){.body = body, .context = context, .thread = i};
        tasks[i].started = start_task(&tasks[i]);
    }
    body(context, 0);
    for (int i = 1; i < threads; i++) {
        if (tasks[i].started) {
            pthread_join(tasks[i].id, NULL);
        } else {
            body(context, i);
        }
    }
}

typedef struct {
    void (*body)(void *context, int64_t first, int64_t end);
    void *context;
    int64_t count, share;
} split;

static void run_share(void *context, int thread) {
    const split *s = context;
    s->body(s->context, thread * s->share, td_min((thread + 1) * s->share, s->count));
}

void td_split_range(int64_t count, int allowed,
                    void (*body)(void *context, int64_t first, int64_t end), void *context) {
    int threads = td_threads_for(count, allowed);
    if (threads == 1) {
        body(context, 0, count);
    } else {
        td_run_threads(threads, run_share,
                       &(split){body, context, count, td_ceil_div(count, threads)});
    }
}
