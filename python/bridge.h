/* The library that a Python worker, the process that calls a Python kernel, loads with ctypes. Data
 * crosses as JSON or plain text, so the Python side mirrors none of these structures. */
#ifndef TD_PYTHON_BRIDGE_H
#define TD_PYTHON_BRIDGE_H

#include "fuzz/targets/serve.h"

/* Runs td_serve, which the library does not export itself. */
TD_EXPORT int td_python_serve(td_entry_loader *load, const char *source, const char *variant);

/* Runs a reference, given a call as td_python_call writes it. Tensors are dense, and hold td_real,
 * or int64_t for integer inputs; they have no "strides". It fails by td_python_fail. */
typedef bool td_python_reference(const td_rules *rules, const char *call, td_error *error);

/* For a loader: these three fill in its results. `place` is a reference's file and line. The texts
 * are not copied. */
TD_EXPORT void td_python_enter(td_entry_points *entry, td_status (*run)(const td_call *),
                               td_status (*prepare)(const td_call *, void **),
                               td_status (*describe)(const td_description *));
TD_EXPORT bool td_python_define(td_entry_points *entry, const char *name, const char *signature,
                                const char *place, td_python_reference *reference);
TD_EXPORT void td_python_lacks_dependency(td_entry_points *entry);

TD_EXPORT void td_python_fail(td_error *error, const char *message);

/* These two copy Python's texts into a description or a call, cut to the space available. */
TD_EXPORT void td_python_describe(const td_description *description, const char *version,
                                  const char *profile, const char *tuning, const char *message);
TD_EXPORT void td_python_reply(const td_call *call, const char *message);

/* Run td_note_own_array and td_note_stray_write. */
TD_EXPORT void td_python_note_array(const td_call *call, uintptr_t low, uintptr_t first,
                                    uintptr_t high, const char *name);
TD_EXPORT void td_python_stray_write(const td_call *call);

/* Writes a call as JSON: {"op": name, "arguments": {name: value}, "inputs": tensors, "outputs":
 * tensors}. Tensors map each name to its "dtype", "address", "shape" and "strides" in bytes. */
TD_EXPORT void td_python_call(const td_call *call, char *text, size_t size);

/* Writes the schema of the operator at `index` in the registry as JSON, in the form of Schema in
 * tilediff/bridge.py, or null if it is not available. Returns false past the last one. */
TD_EXPORT bool td_python_operator(int index, char *text, size_t size);

/* The same for a signature, which is not added to the registry. On failure, `text` holds the
 * reason. */
TD_EXPORT bool td_python_schema(const char *name, const char *signature, char *text, size_t size);

/* Checks a profile (docs/profiles.md). On failure, `text` holds the reason. */
TD_EXPORT bool td_python_check_profile(const char *profile, char *text, size_t size);

/* Writes the lines of a valid profile that cover one operator. Each starts with op=NAME, and holds
 * only the conditions that apply to it. Returns whether an op= word of the profile names it. */
TD_EXPORT bool td_python_profile_lines(const char *profile, const char *name, char *text,
                                       size_t size);

#endif
