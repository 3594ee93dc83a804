/* The threads of the fast executor. They outlast a phase, since starting and joining one takes
 * longer than a small layer can spare. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "opt/pipe/machine.h"

enum { SPIN_NANOSECONDS = 200000 };

typedef struct worker {
    struct worker *next;
    tdp_crew *crew;
    int number;
    sem_t start;
    pthread_t thread;
} worker;

struct tdp_crew {
    worker *workers; /* numbered from 1 */
    sem_t finished;
    tdp_task *task; /* NULL tells them to end */
    void *context;
    bool reused;
};

static int64_t nanoseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Waking a sleeping thread takes tens of microseconds, so a pool that is used again and again spins
 * for a short time first. One that is used once, as in a campaign, leaves the CPUs to others. */
static void wait_for(sem_t *signal, bool spin) {
    const int64_t until = spin ? nanoseconds_now() + SPIN_NANOSECONDS : 0;
    while (spin && nanoseconds_now() < until) {
        if (sem_trywait(signal) == 0) {
            return;
        }
        sched_yield(); /* the awaited thread may share this CPU */
    }
    TEMP_FAILURE_RETRY(sem_wait(signal));
}

static void *serve(void *argument) {
    worker *self = argument;
    tdp_crew *crew = self->crew;
    wait_for(&self->start, false);
    while (crew->task) {
        const bool reused = crew->reused;
        crew->task(crew->context, self->number);
        sem_post(&crew->finished);
        wait_for(&self->start, reused);
    }
    return NULL;
}

static worker *start_worker(tdp_crew *crew, int number) {
    worker *added = malloc(sizeof *added);
    if (!added) {
        return NULL;
    }
    *added = (worker){.crew = crew, .number = number};
    sem_init(&added->start, 0, 0);
    if (pthread_create(&added->thread, NULL, serve, added) != 0) {
        sem_destroy(&added->start);
        free(added);
        return NULL;
    }
    return added;
}

int tdp_crew_reserve(tdp_crew *crew, int wanted) {
    int threads = 1;
    for (worker **place = crew ? &crew->workers : NULL; place && threads < wanted; threads++) {
        *place = *place ? *place : start_worker(crew, threads);
        if (!*place) {
            break;
        }
        place = &(*place)->next;
    }
    return threads;
}

void tdp_crew_run(tdp_crew *crew, int threads, tdp_task *task, void *context) {
    if (threads > 1) {
        crew->reused = crew->task != NULL;
        crew->task = task;
        crew->context = context;
        for (worker *each = crew->workers; each && each->number < threads; each = each->next) {
            sem_post(&each->start);
        }
    }
    task(context, 0);
    for (int i = 1; i < threads; i++) {
        wait_for(&crew->finished, crew->reused);
    }
}

tdp_crew *tdp_crew_new(void) {
    tdp_crew *crew = calloc(1, sizeof *crew);
    if (crew) {
        sem_init(&crew->finished, 0, 0);
    }
    return crew;
}

void tdp_crew_free(tdp_crew *crew) {
    if (!crew) {
        return;
    }
    crew->task = NULL;
    for (worker *each = crew->workers; each; each = each->next) {
        sem_post(&each->start);
    }
    while (crew->workers) {
        worker *ending = crew->workers;
        crew->workers = ending->next;
        pthread_join(ending->thread, NULL);
        sem_destroy(&ending->start);
        free(ending);
    }
    sem_destroy(&crew->finished);
    free(crew);
}
