/* The library that a Python worker loads with ctypes. Facts cross as text, so that the Python side
 * mirrors no structure but td_entry_points. */
#ifndef TD_PYTHON_BRIDGE_H
#define TD_PYTHON_BRIDGE_H

#include "fuzz/targets/serve.h"

TD_EXPORT int td_python_serve(td_entry_loader *load, const char *source, const char *variant);

/* Each text is cut to the room that there is for it. */
TD_EXPORT void td_python_describe(const td_description *description, const char *version,
                                  const char *profile, const char *tuning, const char *message);
TD_EXPORT void td_python_reply(const td_call *call, const char *message);

/* As JSON: [op, arguments, hints, [[name, is_output, dtype, address, shape, byte strides], ...]] */
TD_EXPORT void td_python_call(const td_call *call, char *text, size_t size);

/* As JSON: {op: {"inputs": [name, ...], "params": {name: [default, opt_in, input]}}}. The default
 * is null for an extent, which varies whatever a signature says; `input` is the tensor that a flag
 * adds, or null. */
TD_EXPORT void td_python_schema(char *text, size_t size);

/* Rewrites a profile with one operator to a line, which starts with its op word and holds only the
 * words that apply to it. On failure, `text` holds the reason. */
TD_EXPORT bool td_python_profile(const char *profile, char *text, size_t size);

#endif
