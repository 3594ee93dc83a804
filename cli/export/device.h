/* Stands in for a target that tilediff cannot call, such as an NPU on another machine. It chooses
 * the cases to export, and judges the output files that come back. */
#ifndef TD_CLI_EXPORT_DEVICE_H
#define TD_CLI_EXPORT_DEVICE_H

#include "fuzz/triage/triage.h"

/* Opens a runner that has no target. Its profile accepts every case that --assume does not exclude.
 */
td_runner *td_device_open(const td_runner_options *options, td_error *error);

/* Sets up the cases to generate: the default profile with the --assume words, widened wherever
 * --only names a value outside it. Free the space even after a failure. */
bool td_device_space(td_space *space, const td_runner *device, const td_space_options *options,
                     td_error *error);

/* Judges the outputs in a case's folder. If they pass, the failure's kind is TD_KIND_NONE. The
 * failure borrows the case, and must not be freed. */
bool td_device_check(td_runner *device, const char *folder, const td_case *c, td_failure *failure,
                     td_error *error);

#endif
