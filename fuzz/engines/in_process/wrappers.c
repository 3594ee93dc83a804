/* The linker's --wrap sends here the engine's own calls of these functions, but not a plug-in's. */
#include <stdlib.h>

#include "fuzz/engines/guided/shared_state.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* AddressSanitizer checks the range of every memcpy and memset, which costs the harness more than
 * the copies do. Instrumented code calls __asan_memcpy and __asan_memset, and so is still checked.
 * glibc's fortified forms are not. Under their own names the compiler would turn them back. */
void *fortified_memcpy(void *to, const void *from, size_t size,
                       size_t room) __asm__("__memcpy_chk");
void *fortified_memset(void *to, int byte, size_t size, size_t room) __asm__("__memset_chk");

void *__wrap_memcpy(void *to, const void *from, size_t size) {
    return fortified_memcpy(to, from, size, SIZE_MAX);
}

void *__wrap_memset(void *to, int byte, size_t size) {
    return fortified_memset(to, byte, size, SIZE_MAX);
}

/* Given the addresses of opt's edges, libFuzzer goes through them all after each new input, only to
 * print how many it has covered. A campaign does not show that. */
void __real___sanitizer_cov_pcs_init(const uintptr_t *start, const uintptr_t *stop);

void __wrap___sanitizer_cov_pcs_init(const uintptr_t *start, const uintptr_t *stop) {
    if (!getenv(TD_SHARED_STATE_VARIABLE)) {
        __real___sanitizer_cov_pcs_init(start, stop);
    }
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
