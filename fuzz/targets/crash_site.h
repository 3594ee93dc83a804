/* The site of a crash or of a stray access: the function and instruction at which the worker ended,
 * and the call that led there. Frames in the C and C++ libraries are passed over, so a fault inside
 * memcpy or abort has the site of their caller.
 *
 * A site is text at the end of the failure's message, so a case file keeps it:
 *
 *   ...; at pack (libmine.so+0x1234), called from tilediff_run (libmine.so+0x1567) */
#ifndef TD_FUZZ_TARGETS_CRASH_SITE_H
#define TD_FUZZ_TARGETS_CRASH_SITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TD_SITE_FRAMES = 2, TD_SITE_SIZE = 640 };

#define TD_SITE_MARK "; at "
#define TD_GENERATED_CODE "generated code"
#define TD_HEAP_DAMAGE "the allocator found the heap damaged"
#define TD_CHECKING_ALLOCATOR "libc_malloc_debug.so.0"

/* Whether a module, by its file's name, is a part of the C or C++ runtime or of a sanitizer. */
bool td_is_runtime(const char *module);

/* Whether it runs a Python kernel's statements. All of a kernel's faults would share its frames. */
bool td_is_interpreter(const char *module);

/* Adds the next frame outwards. `length` is that of the function's name, and 0 if it is unknown. */
void td_site_append_frame(char site[TD_SITE_SIZE], const char *function, size_t length,
                          const char *place);

/* The length of a message without its site, which changes whenever the kernel is rebuilt. */
size_t td_length_without_site(const char *message);

/* Hashes of the parts of a site. All are 0 if it is unknown. */
typedef struct {
    uint64_t frames;
    uint64_t origin; /* what all crashes of one fault share; 0 if they may happen anywhere */
    uint64_t detail; /* what tells apart two faults at one site, or 0 */
} td_site;

td_site td_site_of(const char *message);

/* Two sites may be neither the same nor distinct, like two loads in one unrolled loop. */
bool td_same_site(const td_site *a, const td_site *b);
bool td_distinct_sites(const td_site *a, const td_site *b);

#endif
