/* Python modules that have been imported once, to list their operators. An import can take seconds,
 * so later connections reuse what that one left: its worker, its fork server and its choice of
 * interpreter. */
#ifndef TD_FUZZ_TARGETS_IMPORTED_H
#define TD_FUZZ_TARGETS_IMPORTED_H

#include "fuzz/targets/connection.h"

/* Takes the fork server of a module's first connection, and a kernel's worker too. Call it once the
 * module's operators are in the registry, and before any thread starts. */
bool td_keep_import(td_connection *first, td_error *error);

/* Gives a connection whose command is resolved whatever was kept of its module. It has a running
 * worker afterwards only if it is the first to want the kernel. */
void td_reuse_import(td_connection *connection);

/* Ends the fork servers, and any worker that nothing took. */
void td_close_imports(void);

#endif
