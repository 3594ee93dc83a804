#include "core/values.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIN_BYTES_FOR_HUGE_PAGES = 4 << 20 };

/* Huge pages mean fewer page faults, and fewer TLB misses when a large tensor is sampled at
 * scattered points. */
static void ask_for_huge_pages(char *block, size_t bytes) {
    size_t page_offset = (uintptr_t)block % (size_t)getpagesize();
    madvise(block - page_offset, page_offset + bytes, MADV_HUGEPAGE);
}

/* realloc keeps the pages that are already in memory, which a new block would fault in again. */
void *td_grow_array(void *block, int64_t count, size_t size) {
    errno = ENOMEM;
    bool fits = (uint64_t)count <= PTRDIFF_MAX / size;
    void *larger = fits ? realloc(block, (size_t)count * size) : NULL;
    if (!larger) {
        free(block);
    } else if ((size_t)count * size >= MIN_BYTES_FOR_HUGE_PAGES) {
        ask_for_huge_pages(larger, (size_t)count * size);
    }
    return larger;
}

bool td_values_reserve(td_values *values, int tensor, int64_t count, td_error *error) {
    if (values->at[tensor] && count <= values->capacity[tensor]) {
        return true;
    }
    values->at[tensor] = td_grow_array(values->at[tensor], count + !count, sizeof(double));
    values->capacity[tensor] = values->at[tensor] ? count : 0;
    return values->at[tensor] ||
           td_fail_system(error, "cannot hold a tensor of %lld elements", (long long)count);
}

void td_values_free(td_values *values) {
    for (int i = 0; i < TD_MAX_TENSORS; i++) {
        free(values->at[i]);
    }
    *values = (td_values){0};
}

int64_t td_values_bytes(const td_values *values) {
    int64_t count = 0;
    for (int i = 0; i < TD_MAX_TENSORS; i++) {
        count += values->capacity[i];
    }
    return count * (int64_t)sizeof(double);
}
