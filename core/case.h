/* One test case, with everything that a case file holds. */
#ifndef TD_CORE_CASE_H
#define TD_CORE_CASE_H

#include "core/registry.h"

/* The largest integer that a case file holds exactly. */
#define TD_MAX_SEED ((INT64_C(1) << 53) - 1)

enum { TD_MAX_HINTS = 16, TD_HINT_SIZE = 32, TD_MAX_THREADS = 256 };

/* A case's tuning hints for its target, such as a tile size. Each target defines its own; the
 * harness reads only `threads`. */
typedef struct {
    int count;
    struct {
        char name[TD_HINT_SIZE], value[TD_HINT_SIZE];
    } at[TD_MAX_HINTS];
} td_tuning;

/* NULL if the hint is not set. */
const char *td_tuning_get(const td_tuning *tuning, const char *name);

/* The hint `threads`, from 1 to TD_MAX_THREADS. */
int32_t td_tuning_threads(const td_tuning *tuning);

/* A NULL value removes the hint. False if there is no room for it. */
bool td_tuning_set(td_tuning *tuning, const char *name, const char *value);

/* The same for a hint from a user, with a message that names the limit. */
bool td_tuning_add(td_tuning *tuning, const char *name, const char *value, td_error *error);

/* The strides and offset of one input in the strided layout, in elements. An input whose view is
 * not set is contiguous. */
typedef struct {
    bool set;
    int64_t strides[TD_MAX_RANK];
    int64_t offset;
} td_view;

/* The finding that a case reproduces. The case owns the strings, which may be NULL. */
typedef struct {
    td_kind kind; /* TD_KIND_NONE if the case records no finding */
    char *target, *version, *cpu, *message;
} td_found;

/* Pointers are owned and NULL when absent. Values are flat, in logical row-major order, already
 * rounded to their tensor's type. Arrays are indexed as in td_operands. */
typedef struct td_case {
    td_shape shape;
    td_dtype dtype;
    td_layout layout;
    td_fill fill;
    uint64_t seed; /* up to TD_MAX_SEED */
    td_guard guard;
    td_view views[TD_MAX_TENSORS];
    td_tuning tuning;
    double *inputs[TD_MAX_TENSORS];
    double *expect[TD_MAX_TENSORS];
    char *note;
    td_found found;
    /* Calls to make first, for a fault that depends on earlier calls. These have no `before` of
     * their own. */
    struct td_case *before;
    int before_count;
} td_case;

typedef struct {
    int64_t elements; /* of all tensors, as they lie in memory */
    int64_t work;     /* multiply-adds */
} td_limits;

#define TD_DEFAULT_LIMITS ((td_limits){INT64_C(1) << 27, INT64_C(1) << 35})

/* The operator's smallest case, with every default. */
void td_case_init(td_case *c, const td_op *op);
void td_case_free(td_case *c);

/* A deep copy into uninitialised `to`. */
bool td_case_copy(td_case *to, const td_case *from, td_error *error);

/* A copy that owns nothing: no inputs, expect, note, found or before. */
void td_case_copy_bare(td_case *to, const td_case *from);

/* The case's calls in order: the entries of `before`, and then, at index before_count, the case
 * itself. */
static inline const td_case *td_case_call(const td_case *c, int index) {
    return index < c->before_count ? &c->before[index] : c;
}

/* Whether some input is a broadcast view: one with a stride of 0 along an axis of several
 * elements. */
bool td_case_has_broadcast(const td_case *c);

/* Whether some input is a far view (core/layout.h). */
bool td_case_has_far_view(const td_case *c);

/* Whether it lists the values of some input, rather than leaving all to its fill. */
bool td_case_has_inputs(const td_case *c);

/* The number of elements that all tensors occupy in memory, gaps and padding included, but for
 * the part of a far view's gaps that is only address space. */
int64_t td_stored_elements(const td_case *c, const td_operands *operands);

/* Checks the shape, type, layout, views and limits, allocating nothing. */
bool td_case_check(const td_case *c, td_limits limits, td_error *error);

/* Describes a case in one line of profile words, without those that have their default value:
 * "op=conv2d dtype=bf16 size=9x7 fill=normal". */
void td_case_text(const td_case *c, char *text, size_t size);

#endif
