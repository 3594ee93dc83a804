/* What comes back from a device: the outputs in a case's folder. */
#ifndef TD_CLI_EXPORT_OUTPUTS_H
#define TD_CLI_EXPORT_OUTPUTS_H

#include "fuzz/targets/target.h"

/* Sets the outcome as a call of a target would. A missing output is of kind `unwritten`, and one
 * that cannot be read as its tensor of kind `error`. The outputs lie in `storage`. False: the
 * harness failed. */
bool td_collect_outputs(const char *folder, const td_case *c, td_values *storage,
                        td_outcome *outcome, td_error *error);

#endif
