/* Makes the checker ignore one event, at both of its ends. There are three kinds of event:
 *
 *     "schedule.c:40 A loaded MTE1->M"             every flag allocated at one place, with one name
 *                                                  and direction
 *     "schedule.c:52 full, flag 0 vector->matrix"  the signals and awaits of a flag between cores,
 *                                                  named after its first use in the phase
 *     "schedule.c:61 barrier across cores"         named after the first core to arrive
 *
 * The variables:
 *
 *     TILEDIFF_IGNORE_EVENT  the event to ignore
 *     TILEDIFF_EVENT_LIST    a file that gains a line for each event that is used
 */
#include <stdarg.h>
#include <stdlib.h>

#include "opt/pipe/report.h"
#include "tests/opt/events/cores.h"

enum { LABEL_SIZE = 160, MAX_EVENTS = 512 };

typedef struct {
    char label[LABEL_SIZE];
    bool ignored, listed;
} event;

struct core_record {
    event flags[TDP_PIPES][TDP_PIPES][TDP_FLAG_IDS];
    size_t barriers; /* how many barriers across cores it has reached */
};

/* What the cores of the current phase share. */
static event core_flags[2][TDP_CORE_FLAGS]; /* [whether the matrix core signals][flag] */
static bool *ignored_barriers;              /* in the order in which the cores reach them */
static size_t barrier_count;

static char listed[MAX_EVENTS][LABEL_SIZE];
static size_t listed_count;

void begin_phase(void) {
    memset(core_flags, 0, sizeof core_flags);
    barrier_count = 0;
}

core_record *begin_core(void) {
    core_record *record = malloc(sizeof *record);
    if (!record) {
        abort();
    }
    record->barriers = 0;
    return record;
}

void end_core(tdp_core *core, core_record *record) {
    (void)core;
    free(record);
}

/* Its label is the site, then the formatted text. */
__attribute__((format(printf, 2, 3))) static event make_event(tdp_site site, const char *format,
                                                              ...) {
    event made = {0};
    int used = snprintf(made.label, LABEL_SIZE, "%.64s ", tdp_site_phrase(site).text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.label + used, LABEL_SIZE - (size_t)used, format, arguments);
    va_end(arguments);
    const char *ignore = getenv("TILEDIFF_IGNORE_EVENT");
    made.ignored = ignore && strcmp(ignore, made.label) == 0;
    return made;
}

static void list_event(event *used) {
    const char *path = used->listed ? NULL : getenv("TILEDIFF_EVENT_LIST");
    used->listed = true;
    if (!path) {
        return;
    }
    for (size_t i = 0; i < listed_count; i++) {
        if (strcmp(listed[i], used->label) == 0) {
            return;
        }
    }
    FILE *file = fopen(path, "a");
    if (listed_count == MAX_EVENTS || !file || fprintf(file, "%s\n", used->label) < 0 ||
        fclose(file)) {
        abort(); /* an event missing from the list would go untested */
    }
    memcpy(listed[listed_count++], used->label, LABEL_SIZE);
}

/* NULL for a flag that is not allocated, which the machine goes on to report. */
static event *event_of(tdp_core *core, tdp_flag flag) {
    core_record *record = tdp_failed(core) ? NULL : record_of(core);
    bool is_allocated = record && flag.from < TDP_PIPES && flag.to < TDP_PIPES &&
                        flag.id < TDP_FLAG_IDS &&
                        (tdp_state(core)->allocated[flag.from][flag.to] >> flag.id & 1);
    return is_allocated ? &record->flags[flag.from][flag.to][flag.id] : NULL;
}

static tdp_flag name_flag(tdp_core *core, tdp_flag flag, const char *name, tdp_site site) {
    event *allocated = event_of(core, flag);
    if (allocated) {
        *allocated =
            make_event(site, "%s %s->%s", name, tdp_pipe_name(flag.from), tdp_pipe_name(flag.to));
    }
    return flag;
}

static bool ignores_core_flag(tdp_core *core, bool signals, int flag, const char *name,
                              tdp_site site) {
    if (!record_of(core) || flag < 0 || flag >= TDP_CORE_FLAGS) {
        return false;
    }
    bool from_matrix = signals == (tdp_state(core)->member == 0);
    event *used = &core_flags[from_matrix][flag];
    if (!used->label[0]) {
        *used = make_event(site, "%s, flag %d %s", name, flag,
                           from_matrix ? "matrix->vector" : "vector->matrix");
        list_event(used);
    }
    return used->ignored;
}

/* Cores may reach one barrier from different lines, so the first to arrive decides for all. */
static bool ignores_barrier(core_record *record, tdp_site site) {
    if (record->barriers == barrier_count) {
        event used = make_event(site, "barrier across cores");
        list_event(&used);
        bool *grown = realloc(ignored_barriers, (barrier_count + 1) * sizeof *grown);
        if (!grown) {
            abort();
        }
        ignored_barriers = grown;
        ignored_barriers[barrier_count++] = used.ignored;
    }
    return ignored_barriers[record->barriers++];
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(tdp_flag_alloc_at) __real_tdp_flag_alloc_at;
__typeof__(tdp_queue_flag) __real_tdp_queue_flag;
__typeof__(tdp_check_set) __real_tdp_check_set;
__typeof__(tdp_check_wait) __real_tdp_check_wait;
__typeof__(tdp_signal_at) __real_tdp_signal_at;
__typeof__(tdp_await_at) __real_tdp_await_at;
__typeof__(tdp_barrier_cores_at) __real_tdp_barrier_cores_at;

tdp_flag __wrap_tdp_flag_alloc_at(tdp_core *core, tdp_pipe from, tdp_pipe to, const char *name,
                                  tdp_site site) {
    return name_flag(core, __real_tdp_flag_alloc_at(core, from, to, name, site), name, site);
}

tdp_flag __wrap_tdp_queue_flag(tdp_core *core, tdp_pipe from, tdp_pipe to, unsigned slot,
                               const char *name, tdp_site site) {
    return name_flag(core, __real_tdp_queue_flag(core, from, to, slot, name, site), name, site);
}

void __wrap_tdp_check_set(tdp_core *core, tdp_flag flag, tdp_site site) {
    event *used = event_of(core, flag);
    if (used) {
        list_event(used);
    }
    if (!used || !used->ignored) {
        __real_tdp_check_set(core, flag, site);
    }
}

void __wrap_tdp_check_wait(tdp_core *core, tdp_flag flag, tdp_site site) {
    const event *used = event_of(core, flag);
    if (!used || !used->ignored) {
        __real_tdp_check_wait(core, flag, site);
    }
}

void __wrap_tdp_signal_at(tdp_core *core, tdp_pipe pipe, int flag, const char *name,
                          tdp_site site) {
    if (!ignores_core_flag(core, true, flag, name, site)) {
        __real_tdp_signal_at(core, pipe, flag, name, site);
    }
}

void __wrap_tdp_await_at(tdp_core *core, int flag, const char *name, tdp_site site) {
    if (!ignores_core_flag(core, false, flag, name, site)) {
        __real_tdp_await_at(core, flag, name, site);
    }
}

void __wrap_tdp_barrier_cores_at(tdp_core *core, tdp_site site) {
    core_record *record = record_of(core);
    if (!record || !ignores_barrier(record, site)) {
        __real_tdp_barrier_cores_at(core, site);
    }
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
