/* A pointwise conv2d that crashes. The variant names the faults, as in ./libcrashes.so:copy+null.
 */
#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tilediff/plugin.h>

const char tilediff_profile[] = "op=conv2d kernel=1 stride=1 pad_begin=0 pad_end=0 groups=1 bias=0";

#define HAS(name) (strstr(call->variant, name) != NULL)
#define APART __attribute__((noinline))

static float *volatile nowhere;
static volatile int done; /* written after a call, which is then no tail call */

APART static void pack_rows(const float *from, int64_t count) {
    memcpy(nowhere, from, (size_t)count * sizeof *from);
    done = 1;
}

APART static void pack_weights(const float *from, int64_t count) {
    memcpy(nowhere, from, (size_t)count * sizeof *from);
    done = 2;
}

/* Writes and runs a load from address 0, at a place that depends on the shape. */
APART static void run_generated(int64_t shift) {
#if defined(__x86_64__)
    /* sub rsp, 64; xor eax, eax; mov eax, [rax] */
    static const unsigned char load[] = {0x48, 0x83, 0xec, 0x40, 0x31, 0xc0, 0x8b, 0x00};
#else
    static const uint32_t load[] = {0xa9bf7bfd, 0xd2800000, 0xb9400000}; /* stp, mov, ldr */
#endif
    char *page = mmap(NULL, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *code = memcpy(page + 4 * (shift % 512), load, sizeof load);
    void (*function)(void);
    __builtin___clear_cache(code, code + sizeof load);
    memcpy((void *)&function, (const void *)&code, sizeof code);
    function();
    done = 3;
}

td_status tilediff_run(const td_call *call) {
    const DLTensor *input = td_tensor(call, "x");
    const float *x = input->data, *w = td_tensor(call, "w")->data;
    float *y = td_tensor(call, "y")->data;
    int64_t in = td_param(call, "in_channels", 0), out = td_param(call, "out_channels", 0);
    int64_t batch = input->shape[0], pixels = input->shape[2] * input->shape[3];

    int scattered = in == 5 || out == 9 || batch == 3 || pixels == 16; /* four unlike least cases */
    if (HAS("rows") && scattered) {
        pack_rows(x, in);
    }
    if (HAS("weights") && in == 6) {
        pack_weights(w, in);
    }
    if (HAS("generated") && scattered) {
        run_generated(in + out);
    }
    if (HAS("exit") && scattered) {
        exit(3);
    }
    assert(!(HAS("assert") && in == 5));
    assert(!(HAS("assert") && in == 6));

    volatile float *products =
        malloc(sizeof(float) * (size_t)(in - (HAS("scratch") && in % 8 == 7)));
    for (int64_t at = 0; at < batch * out * pixels; at++) {
        int64_t n = at / pixels / out, o = at / pixels % out, p = at % pixels;
        y[at] = 0;
        for (int64_t i = 0; i < in; i++) {
            products[i] = w[o * in + i] * x[(n * in + i) * pixels + p];
            y[at] += products[i];
        }
    }
    free((void *)products);
    return TD_OK;
}
