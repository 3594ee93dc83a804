#include "opt/pipe/crew.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SPIN_NANOSECONDS = 200000 };

typedef struct member {
    struct member *next;
    tdp_crew *crew;
    int share;
    sem_t start;
    pthread_t thread;
} member;

struct tdp_crew {
    member *members; /* in order of share, from 1 */
    sem_t finished;
    tdp_task *task; /* NULL dismisses them */
    void *context;
    bool reused;
};

static int64_t nanoseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Waking a sleeper takes tens of microseconds, so a crew that is used again and again spends a
 * short wait awake. One that is used once, as in a campaign, leaves the CPUs to others. */
static void await(sem_t *signal, bool spin) {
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
    member *self = argument;
    tdp_crew *crew = self->crew;
    await(&self->start, false);
    while (crew->task) {
        const bool reused = crew->reused;
        crew->task(crew->context, self->share);
        sem_post(&crew->finished);
        await(&self->start, reused);
    }
    return NULL;
}

static member *enlist(tdp_crew *crew, int share) {
    member *recruit = malloc(sizeof *recruit);
    if (!recruit) {
        return NULL;
    }
    *recruit = (member){.crew = crew, .share = share};
    sem_init(&recruit->start, 0, 0);
    if (pthread_create(&recruit->thread, NULL, serve, recruit) != 0) {
        sem_destroy(&recruit->start);
        free(recruit);
        return NULL;
    }
    return recruit;
}

/* Gives how many shares, from 1 on, have found a thread. */
static int hand_out(tdp_crew *crew, int shares, tdp_task *task, void *context) {
    crew->reused = crew->task != NULL;
    crew->task = task;
    crew->context = context;
    int handed = 0;
    for (member **place = &crew->members; handed + 1 < shares; place = &(*place)->next) {
        *place = *place ? *place : enlist(crew, handed + 1);
        if (!*place) {
            break;
        }
        sem_post(&(*place)->start);
        handed++;
    }
    return handed;
}

void tdp_crew_run(tdp_crew *crew, int shares, tdp_task *task, void *context) {
    const int handed = crew ? hand_out(crew, shares, task, context) : 0;
    for (int share = 0; share < shares; share++) {
        if (share == 0 || share > handed) {
            task(context, share);
        }
    }
    for (int i = 0; i < handed; i++) {
        await(&crew->finished, crew->reused);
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
    for (member *each = crew->members; each; each = each->next) {
        sem_post(&each->start);
    }
    while (crew->members) {
        member *leaving = crew->members;
        crew->members = leaving->next;
        pthread_join(leaving->thread, NULL);
        sem_destroy(&leaving->start);
        free(leaving);
    }
    sem_destroy(&crew->finished);
    free(crew);
}
