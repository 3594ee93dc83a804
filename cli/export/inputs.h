/* What goes out to a device: a case, its inputs, and a manifest of its tensors. */
#ifndef TD_CLI_EXPORT_INPUTS_H
#define TD_CLI_EXPORT_INPUTS_H

#include "core/case.h"

/* Makes the case's folder. Nothing in it tells what the outputs should hold. `source` is the file
 * that the case came from, or NULL. */
bool td_export_case(const char *folder, const td_case *c, const char *source, td_error *error);

#endif
