#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tilediff/plugin.h>
#include <unistd.h>

enum { MAX_RANK = 10, MAX_TENSORS = 32 };

typedef enum { F32, F16, BF16, F8E4M3, F8E5M2, I8, U8, I32, I64, BOOL } element_type;

/* Which end of each tensor touches an inaccessible page. BOTH makes one call for each end, and
 * SHIFTED is START moved up by one unit of alignment. */
typedef enum { BOTH, END, START, SHIFTED } guard_side;

/* Index i of a logical axis is at the offset (i % block) * inner + (i / block) * outer, in
 * elements. */
typedef struct {
    int64_t size, block, inner, outer;
} logical_axis;

typedef struct {
    const char *name;
    int slot; /* which block of guarded memory it uses; successive calls reuse the blocks */
    element_type type;
    int rank;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
    int64_t lead, span; /* elements before the first one, and from the first to the last */
    /* A far view has runs of elements with huge gaps between them. `span`, `input` and `axes` have
     * those gaps cut short. `runs` holds each run's offset there, and then its offset under
     * `strides`. It is NULL for any other tensor. */
    int64_t run_count, run_length;
    const int64_t *runs;
    uint64_t canary; /* the pattern written around it, to detect stray writes */
    /* Strings of values with spaces between them, ending with NULL. N*VALUE repeats a value N
     * times. `input` lists an input's whole memory. `want` lists, in row-major order, what each
     * element of an output may be: a value or an interval LOW:HIGH, followed by any of |nan, |inf
     * (of either sign) and |0. LOW:HIGH%M=A,B admits only the integers that leave A or B when
     * divided by M. A tensor that is updated in place has both lists. */
    const char *const *input, *const *want;
    const logical_axis *axes; /* an output's axes, ending with one of size -1 */
    uint64_t poison;          /* what an output holds before the call */
} test_tensor;

typedef struct {
    const char *summary, *op, *dtype, *layout;
    int threads;
    guard_side guard;
    int64_t align, overread; /* in bytes, as the profile declared them */
    double seconds;          /* a call that takes longer has timed out */
    int param_count, real_count, hint_count, tensor_count;
    const td_named_param *params;
    const td_named_real *reals;
    const td_named_hint *hints;
    const test_tensor *tensors;
} test_call;

typedef struct {
    const char *note,
        *found; /* the case's note and its original failure; only for people to read */
    const char *variant;
    int repeats, call_count;
    const test_call *const *calls;
} test_case;

extern const test_case tilediff_test_case;
