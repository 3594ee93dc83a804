#include "fuzz/targets/shared_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/integer.h"

enum {
    NEVER_SHRINK_BYTES = 128 << 20, /* a mapping up to this length never shrinks */
    MOST_HEADROOM = 1 << 20,
    CONTROL_BYTES = (sizeof(td_control_block) / TD_SLOT_ALIGN + 1) * TD_SLOT_ALIGN
};

static void *map_shared(void *at, int64_t length, int file, int64_t offset) {
    void *memory = mmap(at, (size_t)length, PROT_READ | PROT_WRITE,
                        MAP_SHARED | (at ? MAP_FIXED : 0), file, offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static void unmap_slots(td_shared_memory *shm) {
    if (shm->start) {
        munmap(shm->start, (size_t)shm->length);
    }
    shm->start = NULL;
    shm->length = 0;
    memset(shm->slots, 0, sizeof shm->slots);
}

void td_shm_close(td_shared_memory *shm) {
    unmap_slots(shm);
    if (shm->control) {
        munmap(shm->control, CONTROL_BYTES);
    }
    if (shm->file >= 0) {
        close(shm->file);
    }
    *shm = (td_shared_memory){.file = -1};
}

/* The seal keeps a worker from truncating the file while the harness has it mapped. */
bool td_shm_create(td_shared_memory *shm, td_error *error) {
    *shm = (td_shared_memory){.file = memfd_create("tilediff", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                              .file_size = CONTROL_BYTES};
    if (shm->file >= 0 && ftruncate(shm->file, CONTROL_BYTES) == 0 &&
        fcntl(shm->file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0) {
        shm->control = map_shared(NULL, CONTROL_BYTES, shm->file, 0);
    }
    return shm->control || td_fail_system(error, "cannot make shared memory");
}

/* The pages that stay in the mapping need not be faulted in again. */
static bool resize_mapping(td_shared_memory *shm, int64_t length, td_error *error) {
    int64_t end = td_add_sat(CONTROL_BYTES, length);
    if (length < shm->length) {
        fallocate(shm->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, end, shm->length - length);
    }
    void *start = NULL;
    if (end <= shm->file_size || ftruncate(shm->file, end) == 0) {
        shm->file_size = td_max(shm->file_size, end);
        start = shm->start ? mremap(shm->start, (size_t)shm->length, (size_t)length, MREMAP_MAYMOVE)
                           : map_shared(NULL, length, shm->file, CONTROL_BYTES);
    }
    if (!start || start == MAP_FAILED) {
        td_fail_system(error, "cannot map %lld bytes of shared memory", (long long)length);
        unmap_slots(shm);
        return false;
    }
    shm->start = start;
    shm->length = length;
    return true;
}

/* Small slots grow geometrically, so that the worker seldom maps them again. A tensor is placed at
 * both ends of its slot, so headroom costs memory. */
static int64_t with_headroom(int64_t need) {
    return td_round_up(td_add_sat(need, td_min(need / 4, MOST_HEADROOM)), TD_SLOT_ALIGN);
}

/* Sets the slots' sizes, and returns their sum. */
static int64_t choose_sizes(const td_shared_memory *shm, const int64_t needs[TD_MAX_TENSORS],
                            bool only_grow, int64_t sizes[TD_MAX_TENSORS]) {
    int64_t length = 0;
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        sizes[t] =
            td_max(with_headroom(td_max(needs[t], t == 0)), only_grow ? shm->slots[t].size : 0);
        length = td_add_sat(length, sizes[t]);
    }
    return length;
}

bool td_shm_reserve(td_shared_memory *shm, const int64_t needs[TD_MAX_TENSORS], bool *shrunk,
                    td_error *error) {
    int64_t needed = 0;
    bool grow = !shm->start;
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        needed = td_add_sat(needed, needs[t]);
        grow |= needs[t] > shm->slots[t].size;
    }
    *shrunk = shm->length > NEVER_SHRINK_BYTES && needed < shm->length / 4;
    if (!grow && !*shrunk) {
        return true;
    }
    int64_t sizes[TD_MAX_TENSORS], length = choose_sizes(shm, needs, !*shrunk, sizes);
    if (length > td_max(shm->length, NEVER_SHRINK_BYTES / 4)) {
        length = choose_sizes(shm, needs, false, sizes);
    }
    if ((*shrunk || length > shm->length) && !resize_mapping(shm, length, error)) {
        return false;
    }
    unsigned char *at = shm->start;
    for (int t = 0; t < TD_MAX_TENSORS; at += sizes[t++]) {
        shm->slots[t] = (td_guard_slot){at, sizes[t]};
    }
    return true;
}

static uint64_t padding_to_align(uint64_t address) {
    return -address % TD_SLOT_ALIGN;
}

int td_shm_find_guard(const td_shared_memory *shm, uint64_t start, uint64_t address,
                      int64_t *offset) {
    uint64_t at = address - (start + padding_to_align(start));
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        uint64_t size = (uint64_t)shm->slots[t].size;
        if (at < TD_GUARD_BYTES + size + TD_GUARD_BYTES) {
            *offset = (int64_t)at - TD_GUARD_BYTES;
            return at < TD_GUARD_BYTES || at >= TD_GUARD_BYTES + size ? t : -1;
        }
        at -= TD_GUARD_BYTES + size + TD_GUARD_BYTES;
    }
    return -1;
}

bool td_shm_attach(td_shared_memory *shm, int file) {
    struct stat status;
    *shm = (td_shared_memory){.file = file};
    if (fstat(file, &status) == 0 && status.st_size >= CONTROL_BYTES) {
        shm->control = map_shared(NULL, CONTROL_BYTES, file, 0);
    }
    return shm->control && shm->control->magic == TD_CONTROL_MAGIC;
}

bool td_shm_map_slots(td_shared_memory *shm, const int64_t sizes[TD_MAX_TENSORS]) {
    int64_t length = TD_SLOT_ALIGN;
    bool same = true;
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        length += TD_GUARD_BYTES + sizes[t] + TD_GUARD_BYTES;
        same &= sizes[t] == shm->slots[t].size;
    }
    if (same) {
        return true;
    }
    unmap_slots(shm);
    unsigned char *start =
        mmap(NULL, (size_t)length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        return false;
    }
    shm->start = start;
    shm->length = length;
    unsigned char *at = start + padding_to_align((uintptr_t)start);
    int64_t offset = CONTROL_BYTES;
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        if (sizes[t] > 0 && !map_shared(at + TD_GUARD_BYTES, sizes[t], shm->file, offset)) {
            return false;
        }
        shm->slots[t] = (td_guard_slot){at + TD_GUARD_BYTES, sizes[t]};
        at += TD_GUARD_BYTES + sizes[t] + TD_GUARD_BYTES;
        offset += sizes[t];
    }
    return true;
}

bool td_shm_map_part(const td_shared_memory *shm, int tensor, int64_t from, int64_t length,
                     void *address) {
    int64_t offset = CONTROL_BYTES + from;
    for (int t = 0; t < tensor; t++) {
        offset += shm->slots[t].size;
    }
    return map_shared(address, length, shm->file, offset) != NULL;
}
