// Shows a fault of docs/library-faults.md with XNNPACK alone:
//     c++ xnnpack.cpp -lXNNPACK && ./a.out nan
#include <sys/mman.h>
#include <xnnpack.h>

#include <cmath>
#include <cstdio>
#include <string>

// One pixel of one channel in NCHW, followed by XNN_EXTRA_BYTES and then an inaccessible page.
static void convolve(uint32_t kernel, uint32_t stride, float pixel) {
    const size_t room = 1 << 16;
    char *pages = (char *)mmap(nullptr, 2 * room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, room, PROT_READ | PROT_WRITE);
    float *x = (float *)(pages + room - XNN_EXTRA_BYTES) - 1, w[32] = {}, y[8] = {};
    *x = pixel;
    w[kernel * kernel / 2] = 1;
    uint32_t pad = kernel / 2;
    xnn_operator_t op;
    if (xnn_initialize(nullptr) ||
        xnn_create_convolution2d_nchw_f32(pad, pad, pad, pad, kernel, kernel, stride, stride, 1, 1,
                                          1, 1, 1, 1, 1, w, nullptr, -INFINITY, INFINITY, 0, &op) ||
        xnn_setup_convolution2d_nchw_f32(op, 1, 1, 1, x, y, nullptr) ||
        xnn_run_operator(op, nullptr)) {
        std::puts("refused");
    } else {
        std::printf("%g\n", y[0]);
    }
}

int main(int argc, char **argv) {
    std::string name = argc == 2 ? argv[1] : "";
    if (name == "nan") {
        convolve(5, 1, NAN);
    } else if (name == "overread-3x3" || name == "overread-5x5") {
        convolve(name == "overread-3x3" ? 3 : 5, 2, 1);
    } else {
        std::fputs("name one of the faults that main() lists\n", stderr);
        return 2;
    }
}
