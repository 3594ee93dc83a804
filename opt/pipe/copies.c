/* The ready-made instructions that move rows of bytes. */
#include "opt/pipe/access.h"
#include "opt/pipe/report.h"

enum {
    UB = 1 << TDP_UB,
    L1 = 1 << TDP_L1,
    L0C = 1 << TDP_L0C,
    GLOBAL = 1 << TDP_GLOBAL,
    OPERAND_MEMORIES = 1 << TDP_L0A | 1 << TDP_L0B | 1 << TDP_BT
};

typedef enum {
    EXACT,  /* rows have the length that is given */
    BLOCKS, /* rows are rounded up to whole blocks, on both sides */
    PADDED  /* exact, but a row that comes into the core overwrites the rest of its last block */
} row_rule;

typedef struct {
    const char *name;
    tdp_pipe pipe;
    unsigned sources, targets; /* a bit for each memory */
    row_rule rows;
} copy_form;

static size_t row_bytes(size_t bytes, bool in_blocks) {
    size_t padding = in_blocks ? -bytes % TDP_BLOCK : 0;
    return bytes > SIZE_MAX - padding ? SIZE_MAX : bytes + padding;
}

/* Global memory has no alignment, so values go through memcpy. */
static void add_row(char *restrict target, const char *restrict source, size_t bytes) {
    enum { LANES = 4 };
    float sums[LANES], terms[LANES];
    size_t done = 0;
    for (; done + sizeof sums <= bytes; done += sizeof sums) {
        memcpy(sums, target + done, sizeof sums);
        memcpy(terms, source + done, sizeof terms);
        for (int lane = 0; lane < LANES; lane++) {
            sums[lane] += terms[lane];
        }
        memcpy(target + done, sums, sizeof sums);
    }
    for (; done + sizeof(float) <= bytes; done += sizeof(float)) {
        memcpy(sums, target + done, sizeof(float));
        memcpy(terms, source + done, sizeof(float));
        sums[0] += terms[0];
        memcpy(target + done, sums, sizeof(float));
    }
}

static char *row_start(const tdp_region *region, size_t row) {
    return (char *)region->start.data + (ptrdiff_t)row * region->stride[0];
}

static void add_rows(tdp_core *core, const tdp_region *to, const tdp_region *from) {
    tdp_atomic_lock(core);
    for (size_t row = 0; row < to->count[0]; row++) {
        add_row(row_start(to, row), row_start(from, row), from->bytes);
    }
    tdp_atomic_unlock(core);
}

/* Without a padding value the rest of a row is undefined. It gets NaNs, so that a kernel which uses
 * it gives wrong values on the fast executor too. */
static void copy_rows(const tdp_region *to, const tdp_region *from, size_t rest,
                      const float *padding) {
    for (size_t row = 0; row < to->count[0]; row++) {
        char *start = row_start(to, row);
        memmove(start, row_start(from, row), from->bytes);
        for (size_t i = from->bytes; i < from->bytes + rest; i++) {
            start[i] = padding ? ((const char *)padding)[i % sizeof *padding] : (char)0xff;
        }
    }
}

static void move(tdp_core *core, const copy_form *form, tdp_ptr target, tdp_ptr source,
                 tdp_copy copy, const float *padding, tdp_site site) {
    size_t bytes = row_bytes(copy.bytes, form->rows == BLOCKS);
    tdp_region from = tdp_rows(source, bytes, copy.rows, copy.source_stride);
    tdp_region to = tdp_rows(target, bytes, copy.rows, copy.target_stride);
    size_t rest = form->rows == PADDED && form->targets != GLOBAL ? -bytes % TDP_BLOCK : 0;
    bool adds = form->targets == GLOBAL && core->atomic;
    if (tdp_declare(core, form->pipe, form->name, site)) {
        if (form->rows == PADDED && !core->chip->padded_copies) {
            tdp_report(tdp_state(core), "no such instruction: %s at %s, as %s has no padded copies",
                       form->name, tdp_site_phrase(site).text, core->chip->name);
        }
        tdp_require_memory(core, source, form->sources, "source");
        tdp_require_memory(core, target, form->targets, "target");
        tdp_aligned(core, from);
        tdp_aligned(core, to);
        if (rest > 0 && target.data && bytes < PTRDIFF_MAX / 2) {
            /* Declared before the read, since it does not depend on it. */
            (padding ? tdp_writes : tdp_clobbers)(core,
                                                  tdp_rows(tdp_offset(target, (ptrdiff_t)bytes),
                                                           rest, copy.rows, copy.target_stride));
        }
        tdp_reads_by_lane(core, from, (tdp_lanes){1, 1, 0});
        (adds ? tdp_adds : tdp_writes)(core, to);
        if (!tdp_admit(core)) {
            return;
        }
    }
    if (copy.bytes == 0) {
        return;
    }
    if (adds) {
        add_rows(core, &to, &from);
    } else {
        copy_rows(&to, &from, rest, padding);
    }
}

static const copy_form pad_in = {"pad_in", TDP_MTE2, GLOBAL, UB | L1, PADDED};

void tdp_pad_in_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site) {
    move(core, &pad_in, target, source, copy, NULL, site);
}

void tdp_pad_in_with_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy,
                        float padding, tdp_site site) {
    move(core, &pad_in, target, source, copy, &padding, site);
}

void tdp_copy_in_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site) {
    static const copy_form form = {"copy_in", TDP_MTE2, GLOBAL, UB | L1, BLOCKS};
    move(core, &form, target, source, copy, NULL, site);
}

void tdp_copy_out_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site) {
    static const copy_form form = {"copy_out", TDP_MTE3, UB, GLOBAL, BLOCKS};
    move(core, &form, target, source, copy, NULL, site);
}

void tdp_pad_out_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site) {
    static const copy_form form = {"pad_out", TDP_MTE3, UB, GLOBAL, PADDED};
    move(core, &form, target, source, copy, NULL, site);
}

void tdp_load_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site) {
    static const copy_form form = {"load", TDP_MTE1, L1, OPERAND_MEMORIES, EXACT};
    move(core, &form, target, source, copy, NULL, site);
}

void tdp_fixpipe_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy, tdp_site site) {
    static const copy_form form = {"fixpipe", TDP_FIX, L0C, GLOBAL, EXACT};
    move(core, &form, target, source, copy, NULL, site);
}

void tdp_vector_copy_at(tdp_core *core, tdp_ptr target, tdp_ptr source, tdp_copy copy,
                        tdp_site site) {
    static const copy_form form = {"vector_copy", TDP_V, UB | L0C, UB | L0C, EXACT};
    move(core, &form, target, source, copy, NULL, site);
}
