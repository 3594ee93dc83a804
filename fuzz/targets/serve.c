#include "fuzz/targets/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/dtype.h"
#include "fuzz/targets/call.h"
#include "fuzz/targets/cpu_state.h"
#include "fuzz/targets/definitions.h"
#include "fuzz/targets/far_view.h"
#include "fuzz/targets/shared_memory.h"

enum { PATH_BUCKETS = 2 * TD_MAX_PATHS, DECLARED_CACHE = 1021, MIN_BENCH_RUNS = 3 };

/* The names that the kernel passed to td_mark_path (plugin.h) in one call, as a hash table with
 * linear probing. A bucket holds 1 + the offset of a name in answer->paths, or 0 if it is empty. */
typedef struct {
    td_answer *answer;
    int count;
    bool overflowed;
    uint16_t buckets[PATH_BUCKETS];
} path_set;

typedef struct td_server {
    td_shared_memory shm;
    td_entry_points entry;
    const char *variant;
    bool runs_references;
    path_set paths;
    uint64_t declared[DECLARED_CACHE]; /* hashes of an operator and a path that it declares */
} worker;

static void mark_path(const td_call *call, const char *name) {
    path_set *set = call->harness;
    td_answer *answer = set->answer;
    uint32_t hash = 0;
    size_t length = 0;
    for (; name[length]; length++) {
        hash = hash * 31 + (unsigned char)name[length];
    }
    uint32_t at = hash % PATH_BUCKETS;
    for (; set->buckets[at]; at = (at + 1) % PATH_BUCKETS) {
        if (strcmp(answer->paths + set->buckets[at] - 1, name) == 0) {
            return;
        }
    }
    if (set->count < TD_MAX_PATHS && length < sizeof answer->paths - (size_t)answer->path_bytes) {
        memcpy(answer->paths + answer->path_bytes, name, length + 1);
        set->buckets[at] = (uint16_t)(answer->path_bytes + 1);
        answer->path_bytes += (int32_t)length + 1;
        set->count++;
    } else {
        set->overflowed = true;
    }
}

static td_answer *answer_to(const td_call *call) {
    return ((path_set *)call->harness)->answer;
}

void td_note_own_array(const td_call *call, uint64_t low, uint64_t first, uint64_t high,
                       const char *name) {
    td_answer *answer = answer_to(call);
    td_own_array *array = &answer->own_arrays[answer->own_array_count++ % TD_MAX_OWN_ARRAYS];
    *array = (td_own_array){.low = low, .first = first, .high = high};
    snprintf(array->name, sizeof array->name, "%s", name);
}

void td_note_stray_write(const td_call *call) {
    answer_to(call)->stray_write = true;
}

/* Finds the first occurrence of `word` between blanks, from position `at` of `text`. */
static const char *find_word(const char *text, const char *at, const char *word) {
    static const char blanks[] = " \t\r\n";
    for (size_t length = strlen(word); length > 0 && (at = strstr(at, word)); at++) {
        if ((at == text || strchr(blanks, at[-1])) && strchr(blanks, at[length])) {
            return at;
        }
    }
    return NULL;
}

/* Whether the line that holds `at` has no op=... word, or one that names the operator. */
static bool line_applies(const char *text, const char *at, const char *op) {
    const char *before = memrchr(text, '\n', (size_t)(at - text)), *end = strchrnul(at, '\n');
    const char *line = before ? before + 1 : text;
    const char *item = memmem(line, (size_t)(end - line), "op=", strlen("op="));
    if (!item) {
        return true;
    }
    item += strlen("op");
    for (size_t length = 0; *item == '=' || *item == ','; item += length) {
        length = strcspn(++item, ", \t\r\n");
        if (length == strlen(op) && memcmp(item, op, length) == 0) {
            return true;
        }
    }
    return false;
}

/* Searching the text for every path of every call would take longer than a small kernel does. */
static bool is_declared(worker *w, const char *op, const char *name) {
    uint64_t hash = (uint64_t)w->shm.control->request.op << 8; /* clear of the first letter */
    for (const char *letter = name; *letter; letter++) {
        hash = (hash ^ (unsigned char)*letter) * 0x100000001b3U; /* FNV-1a */
    }
    uint64_t *cached = &w->declared[hash % DECLARED_CACHE];
    if (*cached == hash) {
        return true;
    }
    const char *declared = w->shm.control->paths;
    const char *at = find_word(declared, declared, name);
    while (at && !line_applies(declared, at, op)) {
        at = find_word(declared, at + 1, name);
    }
    *cached = at ? hash : *cached;
    return at != NULL;
}

/* Only the code paths that tilediff_describe declares are counted, so this warns of any others. */
static void warn_of_uncounted_paths(worker *w, const char *op) {
    td_answer *answer = &w->shm.control->answer;
    char *text = answer->message;
    text[TD_MESSAGE_SIZE - 1] = answer->paths[TD_PATH_TEXT_SIZE - 1] = '\0';
    if (w->paths.overflowed) {
        td_append(text, TD_MESSAGE_SIZE, "%std_mark_path keeps %d names a call, in %d bytes",
                  *text ? "; " : "", TD_MAX_PATHS, TD_PATH_TEXT_SIZE);
    }
    int undeclared = 0;
    size_t at = 0;
    for (int i = 0; i < w->paths.count && at < TD_PATH_TEXT_SIZE; i++) {
        const char *name = answer->paths + at;
        at += strlen(name) + 1;
        if (is_declared(w, op, name)) {
            continue;
        }
        if (undeclared++ == 0) {
            td_append(text, TD_MESSAGE_SIZE,
                      "%spaths not counted, as tilediff_describe does not declare them for %s:",
                      *text ? "; " : "", op);
        }
        td_append(text, TD_MESSAGE_SIZE, " \"%s\"", name);
    }
}

/* Runs the kernel once, or repeatedly for a benchmark, and records the shortest time. */
static td_status run_timed(const worker *w, const td_call *call, double bench_seconds) {
    td_answer *answer = &w->shm.control->answer;
    double began = td_now(), now = began, best = INFINITY;
    int64_t runs = 0;
    td_status status;
    do {
        double before = now;
        answer->step_began = before;
        status = w->entry.run(call);
        now = td_now();
        best = fmin(best, now - before);
        runs++;
    } while (status == TD_OK && bench_seconds > 0 &&
             (runs < MIN_BENCH_RUNS || now - began < bench_seconds));
    answer->step_began = now;
    answer->seconds = best;
    return status;
}

static void invoke(const worker *w, td_call *call, double bench_seconds) {
    td_answer *answer = &w->shm.control->answer;
    uint64_t mode = td_float_mode();
    void *state = NULL;
    td_status status = w->entry.prepare ? w->entry.prepare(call, &state) : TD_OK;
    answer->in_prepare = status != TD_OK;
    if (status == TD_OK) {
        call->state = state;
        status = run_timed(w, call, bench_seconds);
        if (w->entry.prepare && w->entry.release) {
            w->entry.release(state);
        }
    }
    answer->status = (int32_t)status;
    answer->map_errno = 0;
    answer->mode_change = td_float_mode_restore(mode);
}

/* Finds each tensor's first element. Declines the call if a far view cannot be mapped. */
static bool map_tensors(const worker *w, const td_operands *operands, td_far_mapping *far,
                        void **data) {
    const td_shared_request *request = &w->shm.control->request;
    td_answer *answer = &w->shm.control->answer;
    for (int t = 0; t < operands->count; t++) {
        const td_operand *operand = &operands->at[t];
        unsigned char *slot = w->shm.slots[t].memory;
        if (operand->rank > 0 && !operand->in_place && request->placements[t].runs > 0) {
            if (!td_far_map(&far[t], &w->shm, t, td_format_of(operand->dtype)->bytes)) {
                answer->status = TD_UNSUPPORTED;
                snprintf(answer->message, sizeof answer->message,
                         "the system refuses the address space for a far view (see ulimit -v): %s",
                         strerror(errno));
                return false;
            }
            slot = far[t].slot;
            answer->far_slots[t] = (uintptr_t)slot;
        }
        data[t] = slot + request->first[t];
    }
    return true;
}

static void call_kernel(worker *w, const td_operands *operands, void *const *data) {
    const td_shared_request *request = &w->shm.control->request;
    td_answer *answer = &w->shm.control->answer;
    td_call_frame frame;
    td_call_build(&frame, &request->c, operands, request->placements, data);
    w->paths = (path_set){.answer = answer};
    frame.call.variant = w->variant;
    frame.call.message = answer->message;
    frame.call.message_size = sizeof answer->message;
    frame.call.mark_path = mark_path;
    frame.call.harness = &w->paths;
    invoke(w, &frame.call, request->bench_seconds);
    if (answer->status == TD_OK) {
        warn_of_uncounted_paths(w, frame.call.op);
    }
}

void td_server_answer(worker *w) {
    td_shared_request *request = &w->shm.control->request;
    td_answer *answer = &w->shm.control->answer;
    if (!td_shm_map_slots(&w->shm, request->slot_sizes)) {
        answer->map_errno = errno;
        return;
    }
    answer->slots_address = (uintptr_t)w->shm.start;
    td_operands operands;
    request->c.shape.op = td_op_with_hash(request->op);
    td_shape_operands(&request->c.shape, request->c.dtype, &operands);
    if (w->runs_references) {
        td_answer_with_reference(&w->entry, &w->shm, &operands);
        return;
    }
    void *data[TD_MAX_TENSORS];
    td_far_mapping far[TD_MAX_TENSORS] = {{0}};
    if (map_tensors(w, &operands, far, data)) {
        call_kernel(w, &operands, data);
    }
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        td_far_unmap(&far[t]);
    }
}

static td_status describe(const worker *w, td_error *error) {
    td_control_block *control = w->shm.control;
    control->version[0] = control->profile[0] = control->tuning[0] = control->paths[0] = '\0';
    td_description description = {.abi_version = TD_ABI_VERSION,
                                  .size = sizeof description,
                                  .variant = w->variant,
                                  .text_size = TD_TEXT_SIZE,
                                  .version = control->version,
                                  .profile = control->profile,
                                  .tuning = control->tuning,
                                  .paths = control->paths,
                                  .message = (char[TD_TEXT_SIZE]){0}};
    td_status status = w->entry.describe ? w->entry.describe(&description) : TD_OK;
    if (status != TD_OK) {
        td_fail(error, "%.1000s",
                *description.message ? description.message
                                     : "tilediff_describe failed without a message");
        return status;
    }
    snprintf(control->warning, sizeof control->warning, "%s", description.message);
    if (!control->profile[0] && w->entry.profile &&
        snprintf(control->profile, TD_TEXT_SIZE, "%s", w->entry.profile) >= TD_TEXT_SIZE) {
        td_fail(error, "its profile is longer than %d bytes", TD_TEXT_SIZE - 1);
        return TD_FAILED;
    }
    return TD_OK;
}

/* Tells the harness what the loaded file defines, and what its kernel takes. */
static td_status introduce(worker *w, td_error *error) {
    td_operator_list *operators = &w->shm.control->operators;
    w->runs_references = w->shm.control->runs_references;
    if (!td_learn_operators(operators, error) ||
        !td_list_definitions(&w->entry, operators, error) ||
        !td_learn_operators(operators, error)) {
        return TD_FAILED;
    }
    if (w->runs_references) {
        return TD_OK;
    }
    if (!w->entry.run) {
        td_fail(error,
                "does not export tilediff_run; define it after including "
                "<tilediff/plugin.h>, and not as static%s",
                w->entry.operators ? ". To use only its operators, name it with --define" : "");
        return TD_FAILED;
    }
    return describe(w, error);
}

td_server *td_server_open(td_entry_loader *load, const char *source, const char *variant,
                          int memory, td_error *error) {
    worker *w = calloc(1, sizeof *w);
    if (!w || !td_shm_attach(&w->shm, memory)) {
        td_fail_system(error, "cannot map the shared memory");
    } else {
        w->variant = variant;
        if (load(source, &w->entry, error) && introduce(w, error) == TD_OK) {
            return w;
        }
    }
    td_server_close(w);
    return NULL;
}

void td_server_close(td_server *server) {
    if (server) {
        td_shm_close(&server->shm);
        free(server);
    }
}

/* Has Linux kill this process group when the harness's end of the liveness pipe closes.
 * PR_SET_PDEATHSIG would not kill our children, and would also fire when only the harness's thread
 * ends. */
static bool die_with_harness(void) {
    struct pollfd liveness = {.fd = TD_FD_LIVENESS, .events = POLLIN};
    return fcntl(TD_FD_LIVENESS, F_SETOWN, -getpid()) == 0 &&
           fcntl(TD_FD_LIVENESS, F_SETSIG, SIGKILL) == 0 &&
           fcntl(TD_FD_LIVENESS, F_SETFL, O_ASYNC) == 0 && poll(&liveness, 1, 0) == 0;
}

static void configure_process(void) {
    for (int fd = TD_FD_MEMORY; fd < TD_FD_COUNT; fd++) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_NAME, "tilediff-worker");
    /* Buffered output would be lost in a crash or a hang. */
    setvbuf(stdout, NULL, _IONBF, 0);
}

static bool reply(uint64_t number) {
    fflush(stdout);
    fflush(stderr);
    return TEMP_FAILURE_RETRY(write(TD_FD_REPLY, &number, sizeof number)) == sizeof number;
}

static bool next_request(uint64_t *number) {
    return TEMP_FAILURE_RETRY(read(TD_FD_REQUEST, number, sizeof *number)) == sizeof *number;
}

int td_serve(td_entry_loader *load, const char *source, const char *variant) {
    worker w = {.variant = variant};
    if (!die_with_harness()) {
        return 2;
    }
    configure_process();
    td_error error;
    bool loaded = load(source, &w.entry, &error);
    /* Only now: a loader that forks returns in each new worker, with that worker's memory. */
    if (!td_shm_attach(&w.shm, TD_FD_MEMORY)) {
        return 2;
    }
    td_answer *answer = &w.shm.control->answer;
    td_status failure = w.entry.lacks_dependency ? TD_UNSUPPORTED : TD_FAILED;
    td_status status = loaded ? introduce(&w, &error) : failure;
    if (status != TD_OK) {
        answer->status = (int32_t)status;
        snprintf(answer->message, sizeof answer->message, "%s", error.text);
        reply(0);
        return 0;
    }
    /* After loading, so that these handlers replace any that a sanitizer installed. */
    td_catch_fatal_signals(&answer->crash);
    uint64_t number = 0;
    while (reply(number) && next_request(&number)) {
        td_note_in_call(true);
        td_server_answer(&w);
        td_note_in_call(false);
    }
    return 0;
}
