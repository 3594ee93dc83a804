/* The library that a Python worker, the process that calls a Python kernel, loads with ctypes. Data
 * crosses as JSON or plain text, so td_entry_points is the only C structure that the Python side
 * has to mirror. */
#ifndef TD_PYTHON_BRIDGE_H
#define TD_PYTHON_BRIDGE_H

#include "fuzz/targets/serve.h"

/* Runs td_serve, which the library does not export itself. */
TD_EXPORT int td_python_serve(td_entry_loader *load, const char *source, const char *variant);

/* These two copy Python's texts into a description or a call, cut to the space available. */
TD_EXPORT void td_python_describe(const td_description *description, const char *version,
                                  const char *profile, const char *tuning, const char *message);
TD_EXPORT void td_python_reply(const td_call *call, const char *message);

/* Writes a call as JSON: {"op": name, "arguments": {name: value}, "inputs": tensors, "outputs":
 * tensors}. Tensors map each name to its "dtype", "address", "shape" and "strides" in bytes. */
TD_EXPORT void td_python_call(const td_call *call, char *text, size_t size);

/* Writes every operator's schema as JSON: {op: {"inputs": [name, ...], "params": {name: [default,
 * opt_in, input]}}}. The default is null for an extent, since extents always vary. For opt_in, see
 * core/schema.h. `input` is the tensor that a flag adds, or null. */
TD_EXPORT void td_python_schema(char *text, size_t size);

/* Rewrites a profile (docs/profiles.md) so that each line starts with op= and one operator, and
 * holds only the conditions that apply to it. On failure, `text` holds the reason. */
TD_EXPORT bool td_python_profile(const char *profile, char *text, size_t size);

#endif
