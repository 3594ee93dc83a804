/* This program as the worker of a built-in target or a C plug-in. */
#include <malloc.h>

#include "fuzz/targets/sanitizer.h"
#include "fuzz/targets/serve.h"
#include "fuzz/targets/target.h"

/* A kernel that frees its scratch would otherwise take the same page faults in every call. These
 * are the limits that glibc reaches by itself once a program has freed a large block. */
static void keep_freed_memory(void) {
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

int td_worker_main(int argc, char **argv) {
    if (argc != 4) {
        return 2;
    }
    td_preload_sanitizer(argv[2], argv);
    keep_freed_memory();
    return td_serve(td_entry_load, argv[2], argv[3]);
}
