/* The worker, the process that loads the kernel under test (the target) and calls it on request
 * from the harness, the main tilediff process. See shared_memory.h for the protocol. */
#ifndef TD_FUZZ_TARGETS_SERVE_H
#define TD_FUZZ_TARGETS_SERVE_H

#include <tilediff/plugin.h>
#include <tilediff/reference.h>

#include "core/error.h"
#include "oracle/oracle.h"

/* The entry points of plugin.h. Any may be NULL, but a target needs `run`. */
typedef struct {
    td_status (*run)(const td_call *call);
    td_status (*prepare)(const td_call *call, void **state);
    void (*release)(void *state);
    td_status (*describe)(const td_description *description);
    const char *profile;
    /* Those of reference.h: the list tilediff_operators, and the address of tilediff_rules. */
    const td_operator *operators;
    const td_rules **rules;
    /* For references in another language: it is called in place of td_evaluate. The `help` of such
     * an operator is its file and line. */
    bool (*evaluate)(const td_operator *definition, const td_problem *problem,
                     const td_contract *contract, td_expectation outputs[], td_error *error);
    bool lacks_dependency; /* set by a loader that failed, if another interpreter might not */
} td_entry_points;

/* The target of that name that is linked into this program, or NULL. */
const td_entry_points *td_builtin_target(const char *name);

/* `source` is a built-in target's name, or a shared library's path with a slash in it. */
bool td_entry_load(const char *source, td_entry_points *entry, td_error *error);

/* Whether a shared library was built with <tilediff/reference.h>. It is not loaded. */
bool td_library_may_define(const char *path);

/* Loads a target's entry points. It may crash or hang, which the harness detects. */
typedef bool td_entry_loader(const char *source, td_entry_points *entry, td_error *error);

/* Loads a target, describes it, and answers calls until the harness closes the request pipe.
 * Returns the exit status: 2 if no harness started this process. */
int td_serve(td_entry_loader *load, const char *source, const char *variant);

/* The same without pipes, for a harness that calls the target in its own process. The server takes
 * ownership of `memory`, a descriptor of the shared memory, and td_server_answer makes the call
 * that the control block requests. */
typedef struct td_server td_server;
td_server *td_server_open(td_entry_loader *load, const char *source, const char *variant,
                          int memory, td_error *error);
void td_server_answer(td_server *w);
void td_server_close(td_server *server);

/* For a worker that guards the arrays which its kernel allocates. The first lets the harness name a
 * fatal write near one (see td_own_array). The second makes a failed call `out-of-bounds`. */
void td_note_own_array(const td_call *call, uint64_t low, uint64_t first, uint64_t high,
                       const char *name);
void td_note_stray_write(const td_call *call);

#endif
