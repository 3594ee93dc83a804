#include "fuzz/targets/call_stack.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/targets/crash_site.h"

enum { MAX_FRAMES = 48, MAX_SCANNED_WORDS = 1 << 14 };

/* An address in the code of the program or of a shared library. */
typedef struct {
    uintptr_t address;
    const char *path, *name; /* of that file; NULL if the address is in none */
    uintptr_t base, segment; /* where the file is loaded, and the segment with the address */
} location;

static int search_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    location *at = context;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            at->address - start < segment->p_memsz) {
            bool is_program = !module->dlpi_name[0];
            at->path = is_program ? "/proc/self/exe" : module->dlpi_name;
            at->name = is_program ? program_invocation_short_name : basename(module->dlpi_name);
            at->base = module->dlpi_addr;
            at->segment = start;
            return 1;
        }
    }
    return 0;
}

static location locate(uintptr_t address) {
    location at = {.address = address};
    dl_iterate_phdr(search_module, &at);
    return at;
}

/* Searches the symbol tables of a mapped ELF file. Unlike dladdr, this finds static functions. */
static const char *function_at(const char *file, size_t size, uintptr_t offset) {
    const ElfW(Ehdr) *header = (const void *)file;
    if (header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)) > size) {
        return "";
    }
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
        bool has_symbols = table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM;
        for (size_t i = 0; has_symbols && i < table->sh_size / sizeof *symbols; i++) {
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
                offset - symbols[i].st_value < symbols[i].st_size) {
                return file + sections[table->sh_link].sh_offset + symbols[i].st_name;
            }
        }
    }
    return "";
}

/* Copies the name of a function, which all its parts and copies share: without a suffix such as
 * .cold, and for C++ only the qualified name up to any template arguments. */
static void plain_name(const char *symbol, char *name, size_t size) {
    name[0] = '\0';
    if (strncmp(symbol, "_Z", 2) == 0) {
        const char *at = symbol + 2 + strspn(symbol + 2, "ZNKL");
        char *word = NULL;
        for (size_t length; (length = strtoul(at, &word, 10)) > 0 && length <= strlen(word);
             at = word + length + (word[length] == 'L')) {
            if (strncmp(word, "_GLOBAL__N", strlen("_GLOBAL__N")) != 0) {
                td_append(name, size, "%s%.*s", name[0] ? "::" : "", (int)length, word);
            }
            if (!memchr(symbol, 'N', strcspn(symbol, "123456789"))) {
                break; /* it is in no namespace, so the types of its parameters come next */
            }
        }
    }
    if (!name[0]) {
        td_append(name, size, "%.*s", (int)strcspn(symbol, "."), symbol);
    }
}

static void append_frame(td_fatal_signal *crash, location at) {
    int fd = open(at.path, O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    void *file = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    uintptr_t offset = at.address - at.base;
    char function[256], place[128];
    plain_name(file == MAP_FAILED ? "" : function_at(file, (size_t)size, offset), function,
               sizeof function);
    /* Which instruction meets the end of the stack is a matter of chance. */
    snprintf(place, sizeof place, crash->stack_overflow ? "%.96s" : "%.96s+0x%zx", at.name,
             (size_t)offset);
    td_site_append_frame(crash->site, function, strlen(function), place);
}

/* Whether the instruction that ends at `after` calls through a pointer. */
static bool follows_indirect_call(const unsigned char *after) {
#if defined(__x86_64__)
    /* FF /2, whose ModRM byte gives the number of bytes that follow it. */
    for (int length = 2; length <= 7; length++) {
        int mod = after[1 - length] >> 6, reg = after[1 - length] >> 3 & 7;
        int rm = after[1 - length] & 7;
        int displacement = mod == 1 ? 1 : mod == 2 || (mod == 0 && rm == 5) ? 4 : 0;
        if (after[-length] == 0xff && reg == 2 &&
            length == 2 + (mod != 3 && rm == 4) + displacement) {
            return true;
        }
    }
    return false;
#else
    uint32_t instruction; /* AArch64's BLR */
    memcpy(&instruction, after - sizeof instruction, sizeof instruction);
    return (instruction & 0xfffffc1f) == 0xd63f0000;
#endif
}

/* Code that a JIT wrote has no unwind tables, and its layout changes with the shape. The call that
 * entered it is what stays the same, and that is the nearest indirect one on the stack. */
__attribute__((no_sanitize("address"))) static void
describe_generated(const unsigned char *const *stack, td_fatal_signal *crash) {
    enum { LONGEST_CALL = 7 };
    for (int i = 0; stack && i < MAX_SCANNED_WORDS; i++) {
        location at = locate((uintptr_t)stack[i] - 1);
        if (at.path && at.address - at.segment >= LONGEST_CALL && follows_indirect_call(stack[i])) {
            if (!td_is_interpreter(at.name)) {
                td_site_append_frame(crash->site, "", 0, TD_GENERATED_CODE);
                append_frame(crash, at);
            }
            return;
        }
    }
}

void td_call_stack_prepare(void) {
    void *frame;
    backtrace(&frame, 1);
}

void td_call_stack_describe(const void *pc, const void *sp, td_fatal_signal *crash) {
    if (!locate((uintptr_t)pc).path) {
        describe_generated(sp, crash);
        return;
    }
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES), first = 0, described = 0;
    while (first < count && frames[first] != pc) {
        first++;
    }
    uintptr_t harness = locate((uintptr_t)td_call_stack_describe).base;
    bool is_built_in = false;
    for (int i = first; i < count && described < (crash->stack_overflow ? 1 : TD_SITE_FRAMES);
         i++) {
        /* A return address may belong to the next line, or even to the next function. */
        location at = locate((uintptr_t)frames[i] - (i > first));
        if (!at.path || td_is_interpreter(at.name)) {
            return;
        }
        if (td_is_runtime(at.name)) {
            crash->in_allocator |= strcmp(at.name, TD_CHECKING_ALLOCATOR) == 0;
            continue;
        }
        is_built_in |= described == 0 && at.base == harness;
        if (at.base == harness && !is_built_in) {
            return;
        }
        append_frame(crash, at);
        described++;
    }
}
