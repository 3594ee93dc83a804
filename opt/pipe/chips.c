/* The chips, and which pipes and memories each kind of core has. */
#include "opt/pipe/report.h"

#define KIB ((size_t)1024)

enum {
    UB = 1 << TDP_UB,
    L1 = 1 << TDP_L1,
    L0AB = 1 << TDP_L0A | 1 << TDP_L0B,
    L0C = 1 << TDP_L0C,
    BT = 1 << TDP_BT,
    GLOBAL = 1 << TDP_GLOBAL,
    MATRIX_MEMORIES = L1 | L0AB | L0C | BT,
    COMMON_PIPES = 1 << TDP_S | 1 << TDP_MTE2,
    MATRIX_PIPES = 1 << TDP_MTE1 | 1 << TDP_M | 1 << TDP_FIX,
    VECTOR_PIPES = 1 << TDP_V | 1 << TDP_MTE3
};

/* clang-format off */

/* The data paths of a chip with separate cores. Every pipe also reaches the memories in `more`. */
#define PATHS(more)                                                                          \
    {[TDP_S] = UB | GLOBAL, [TDP_MTE2] = GLOBAL | UB | L1, [TDP_MTE1] = L1 | L0AB | BT | (more), \
     [TDP_M] = L0AB | BT | L0C | (more), [TDP_FIX] = L0C | GLOBAL, [TDP_V] = UB | (more),    \
     [TDP_MTE3] = UB | GLOBAL}

/* What each pipe only reads. MTE3 is not here, since it may fill UB. */
#define SOURCES {[TDP_MTE2] = GLOBAL, [TDP_MTE1] = L1 | GLOBAL, [TDP_M] = L0AB | BT, [TDP_FIX] = L0C}

/* Sizes and alignments are in the order UB, L1, L0A, L0B, L0C, bias table. */
static const tdp_chip chips[] = {
    {"310p",
     .size = {256 * KIB, 1024 * KIB, 64 * KIB, 64 * KIB, 256 * KIB, 0},
     .alignment = {32, 32, 512, 512, 64, 64}, .product_alignment = 1024,
     .fractal_m = 16, .fractal_n = 16, .fractal_k_bytes = 32, .read_only = SOURCES,
     .reaches = {[TDP_S] = UB | GLOBAL, [TDP_MTE2] = GLOBAL | UB | L1, [TDP_MTE1] = L1 | L0AB,
                 [TDP_M] = L0AB | L0C, [TDP_V] = UB | L0C, [TDP_MTE3] = UB | GLOBAL},
     .reserved_flags = 2},
    {"a2",
     .size = {184 * KIB - 256, 512 * KIB, 64 * KIB, 64 * KIB, 128 * KIB, 1 * KIB},
     .alignment = {32, 32, 512, 512, 64, 64}, .product_alignment = 1024,
     .fractal_m = 16, .fractal_n = 16, .fractal_k_bytes = 32, .read_only = SOURCES,
     .vector_cores = 2, .reaches = PATHS(0), .padded_copies = true,
     .reserved_flags = 2, .more_reserved_flags[TDP_M][TDP_MTE1] = 3},
    {"950",
     .size = {248 * KIB, 512 * KIB, 64 * KIB, 64 * KIB, 256 * KIB, 4 * KIB},
     .alignment = {32, 32, 512, 512, 64, 64}, .product_alignment = 1024,
     .fractal_m = 16, .fractal_n = 16, .fractal_k_bytes = 32, .read_only = SOURCES,
     .vector_cores = 2, .reaches = PATHS(0), .padded_copies = true, .vector_in_order = true,
     .reserved_flags = 2},
    /* The CPU: large memories, a fractal that suits its registers, and data used in place. */
    {"host",
     .size = {2048 * KIB, 16384 * KIB, 4096 * KIB, 4096 * KIB, 4096 * KIB, 64 * KIB},
     .alignment = {32, 32, 32, 32, 32, 32}, .product_alignment = 32,
     .fractal_m = 6, .fractal_n = 16, .fractal_k_bytes = 32, .read_only = SOURCES,
     .vector_cores = 1, .reaches = PATHS(GLOBAL), .padded_copies = true},
    /* The rules of a2, with memories so small that a toy shape has many tiles and every tail. */
    {"tiny",
     .size = {4 * KIB, 4 * KIB, 1 * KIB, 1 * KIB, 1 * KIB, 128},
     .alignment = {32, 32, 32, 32, 16, 16}, .product_alignment = 64,
     .fractal_m = 4, .fractal_n = 4, .fractal_k_bytes = 32, .read_only = SOURCES,
     .vector_cores = 2, .reaches = PATHS(0), .padded_copies = true,
     .reserved_flags = 2, .more_reserved_flags[TDP_M][TDP_MTE1] = 3},
};

/* clang-format on */

const tdp_chip *tdp_find_chip(const char *name) {
    for (size_t i = 0; name && i < sizeof chips / sizeof *chips; i++) {
        if (strcmp(chips[i].name, name) == 0) {
            return &chips[i];
        }
    }
    return NULL;
}

const char *tdp_pipe_name(tdp_pipe pipe) {
    static const char *const names[] = {"S", "MTE2", "MTE1", "M", "FIX", "V", "MTE3"};
    return (unsigned)pipe < TDP_PIPES ? names[pipe] : "all pipes";
}

const char *tdp_memory_name(tdp_memory memory) {
    static const char *const names[] = {"UB", "L1", "L0A", "L0B", "L0C", "bias table"};
    return (unsigned)memory < TDP_MEMORIES ? names[memory] : "global memory";
}

const char *tdp_chip_fault(const tdp_chip *chip) {
    for (int memory = 0; memory < TDP_MEMORIES; memory++) {
        if (chip->alignment[memory] == 0 || chip->product_alignment == 0) {
            return "the chip has a memory whose alignment is 0";
        }
    }
    if (chip->fractal_m < 1 || chip->fractal_n < 1) {
        return "the chip has an empty fractal";
    }
    if (chip->vector_cores < 0 || chip->vector_cores > TDP_MAX_VECTOR_CORES) {
        return "the chip must have 0, 1 or 2 vector cores for each matrix core";
    }
    if (chip->reserved_flags < 0 || chip->reserved_flags > TDP_FLAG_IDS) {
        return "the chip must reserve 0 to 8 flag ids";
    }
    return !chip->name             ? "the chip has no name"
           : !chip->reaches[TDP_S] ? "the chip has no pipe S"
                                   : NULL;
}

int tdp_flag_count(const tdp_chip *chip, tdp_pipe from, tdp_pipe to) {
    int count = TDP_FLAG_IDS - chip->reserved_flags - chip->more_reserved_flags[from][to];
    return count > 0 ? count : 0;
}

bool tdp_in_separate_cores(const tdp_chip *chip, tdp_pipe a, tdp_pipe b) {
    unsigned both = 1U << a | 1U << b;
    return chip->vector_cores > 0 && (both & MATRIX_PIPES) && (both & VECTOR_PIPES);
}

static unsigned pipes_of(const tdp_chip *chip) {
    unsigned pipes = 0;
    for (int pipe = 0; pipe < TDP_PIPES; pipe++) {
        pipes |= (unsigned)(chip->reaches[pipe] != 0) << pipe;
    }
    return pipes;
}

static void add_kind(tdp_core_state *core, bool matrix) {
    core->pipes |= pipes_of(core->visible.chip) & (matrix ? MATRIX_PIPES : VECTOR_PIPES);
    core->memories |= matrix ? MATRIX_MEMORIES : UB;
}

/* A group's first core has units 0 to 6. Each vector core has four more, for its four pipes. */
void tdp_equip_core(tdp_core_state *core) {
    static const uint8_t among_vector_pipes[TDP_PIPES] = {
        [TDP_MTE2] = 1, [TDP_V] = 2, [TDP_MTE3] = 3};
    bool has_both = core->visible.chip->vector_cores == 0;
    core->pipes = pipes_of(core->visible.chip) & COMMON_PIPES;
    if (has_both || core->member == 0) {
        add_kind(core, true);
    }
    if (has_both || core->member > 0) {
        add_kind(core, false);
    }
    for (int pipe = 0; pipe < TDP_PIPES; pipe++) {
        core->units[pipe] =
            core->member > 0 ? TDP_PIPES + 4 * (core->member - 1) + among_vector_pipes[pipe] : pipe;
    }
}

bool tdp_require_parts(tdp_core_state *core, unsigned pipes, unsigned memories, const char *name,
                       tdp_site site) {
    pipes &= ~core->pipes;
    memories &= ~core->memories;
    if (!pipes && !memories) {
        return true;
    }
    const tdp_chip *chip = core->visible.chip;
    unsigned lacking = pipes & ~pipes_of(chip);
    bool matrix = (pipes & MATRIX_PIPES) || (memories & MATRIX_MEMORIES);
    if (lacking) {
        tdp_report(core, "no such pipe: \"%.64s\" at %s needs %s, which %s lacks", name,
                   tdp_site_phrase(site).text, tdp_pipe_name(__builtin_ctz(lacking)), chip->name);
        return false;
    }
    if (core->memories == 0) {
        add_kind(core, matrix);
        core->decided_by = name;
        core->decided_at = site;
        return true;
    }
    tdp_phrase since = {""};
    if (core->decided_by) {
        snprintf(since.text, sizeof since.text, ", since \"%.64s\" at %.96s", core->decided_by,
                 tdp_site_phrase(core->decided_at).text);
    }
    tdp_report(core,
               "wrong kind of core: \"%.64s\" at %s needs %s, which only a %s core of %s has, "
               "but this is a %s core%s",
               name, tdp_site_phrase(site).text,
               pipes ? tdp_pipe_name(__builtin_ctz(pipes))
                     : tdp_memory_name(__builtin_ctz(memories)),
               matrix ? "matrix" : "vector", chip->name, matrix ? "vector" : "matrix", since.text);
    return false;
}

bool tdp_require_pipe(tdp_core_state *core, tdp_pipe pipe, const char *name, tdp_site site) {
    if ((unsigned)pipe >= TDP_PIPES) {
        tdp_report(core, "no such pipe: %s at %s", name, tdp_site_phrase(site).text);
        return false;
    }
    return tdp_require_parts(core, 1U << pipe, 0, name, site);
}
