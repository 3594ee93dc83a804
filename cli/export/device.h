/* A device that is out of reach: its profile, and the judging of what it sent back. */
#ifndef TD_CLI_EXPORT_DEVICE_H
#define TD_CLI_EXPORT_DEVICE_H

#include "fuzz/triage/failure.h"

/* A runner without a target, which takes every case that the assumed words do not exclude. */
td_runner *td_device_open(const td_runner_options *options, td_error *error);

/* The cases to generate: those of the default profile, with the assumed words, and widened wherever
 * --only names a value outside it. Free the space after a failure too. */
bool td_device_space(td_space *space, const td_runner *device, const td_space_options *options,
                     td_error *error);

/* Judges the outputs in the case's folder. The failure owns nothing; its kind may be none. */
bool td_device_check(td_runner *device, const char *folder, const td_case *c, td_failure *failure,
                     td_error *error);

#endif
