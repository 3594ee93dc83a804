// Shows a fault of docs/library-faults.md with oneDNN 2 or 3 alone:
//     c++ onednn.cpp -ldnnl && ./a.out i8-halved-weights
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <vector>

using namespace dnnl;
using type = memory::data_type;
using tag = memory::format_tag;

// One row of pixels. Each tensor holds one value throughout.
struct row {
    memory::dim groups, in, out, width, kernel, stride, left, right; // channels are per group
    int x, w, y0, bias; // y0 and bias are left out if 0
    enum { nhwc, blocked, spaced, shifted } layout;
};

// The tensor ends where an inaccessible page begins.
template <class T> static memory guarded(const memory::desc &desc, const engine &cpu, T value) {
    const size_t room = 1 << 20, count = desc.get_size() / sizeof(T);
    char *pages = (char *)mmap(nullptr, 2 * room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, room, PROT_READ | PROT_WRITE);
    T *data = (T *)(pages + room) - count;
    std::fill_n(data, count, value);
    return memory(desc, cpu, data);
}

static convolution_forward::primitive_desc choose(const engine &cpu, memory::desc x, memory::desc w,
                                                  memory::desc bias, memory::desc y,
                                                  memory::dim stride, memory::dim left,
                                                  memory::dim right, primitive_attr attributes) {
#define OPERATION                                                                                  \
    prop_kind::forward_inference, algorithm::convolution_direct, x, w, bias, y, {1, stride},       \
        {0, left}, {                                                                               \
        0, right                                                                                   \
    }
#if DNNL_VERSION_MAJOR >= 3
    return {cpu, OPERATION, attributes};
#else
    return {{OPERATION}, attributes, cpu};
#endif
}

template <class In, class Out> static void convolve(type in, type out, row r) {
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    memory::dim width = (r.left + r.width + r.right - r.kernel) / r.stride + 1;
    memory::dims w_dims{r.groups, r.out, r.in, 1, r.kernel};
    w_dims.erase(w_dims.begin(), w_dims.begin() + (r.groups == 1));
    memory::desc w_desc(w_dims, in, r.groups == 1 ? tag::oihw : tag::goihw);
    memory::desc x_desc({1, r.groups * r.in, 1, r.width}, in, tag::nhwc);
    memory::desc y_desc({1, r.groups * r.out, 1, width}, out, tag::nhwc);
    if (r.layout == row::blocked) {
        x_desc = memory::desc({1, r.in, 1, r.width}, in, tag::nchw);
        y_desc = memory::desc({1, r.out, 1, width}, out, tag::nChw8c);
    } else if (r.layout == row::spaced) { // two images of one element, with a gap between them
        x_desc = memory::desc({2, 1, 1, 1}, in, memory::dims{2, 1, 1, 1});
        y_desc = memory::desc({2, 1, 1, 1}, out, tag::nchw);
    }
    auto b_desc = r.bias ? memory::desc({r.groups * r.out}, out, tag::x) : memory::desc();
    post_ops sum;
    sum.append_sum();
    primitive_attr attributes;
    attributes.set_post_ops(r.y0 ? sum : post_ops());
    auto chosen = choose(cpu, x_desc, {w_dims, in, tag::any}, b_desc, y_desc, r.stride, r.left,
                         r.right, attributes);
    std::fprintf(stderr, "%s:", chosen.impl_info_str());
    memory x = guarded<In>(x_desc, cpu, r.x), y = guarded<Out>(y_desc, cpu, r.y0);
    memory plain = guarded<In>(w_desc, cpu, r.w), w(chosen.weights_desc(), cpu);
    memory bias = guarded<Out>(b_desc, cpu, r.bias);
    if (r.layout == row::blocked) { // off the 16-byte boundary
        bias.set_data_handle((Out *)bias.get_data_handle() - 1);
        *(Out *)bias.get_data_handle() = r.bias;
    } else if (r.layout == row::shifted) { // likewise
        y.set_data_handle((Out *)y.get_data_handle() - 1);
        *(Out *)y.get_data_handle() = r.y0;
    } else if (r.layout == row::spaced) {
        ((In *)x.get_data_handle())[1] = 100; // the gap
    }
    reorder(plain, w).execute(queue, plain, w);
    convolution_forward(chosen).execute(
        queue,
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DST, y}, {DNNL_ARG_BIAS, bias}});
    queue.wait();
    for (size_t i = 0; i < y_desc.get_size() / sizeof(Out); i++) {
        std::printf(" %.0f", (double)((Out *)y.get_data_handle())[i]);
    }
    std::puts("");
}

// Two images of 6 pixels, each pixel holding its number, under a 1 x 1 kernel with stride 2.
static void race(memory::dim channels) {
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    memory::desc x_desc({2, channels, 1, 6}, type::s8, tag::nhwc), b_desc;
    memory::desc y_desc({2, 1, 1, 3}, type::s32, tag::nhwc);
    memory::dims w_dims{1, channels, 1, 1};
    auto chosen = choose(cpu, x_desc, {w_dims, type::s8, tag::any}, b_desc, y_desc, 2, 0, 0, {});
    std::vector<int8_t> pixels(16 * channels);
    for (size_t i = 0; i < pixels.size(); i++) {
        pixels[i] = i / channels;
    }
    memory x(x_desc, cpu, pixels.data()), y(y_desc, cpu), w(chosen.weights_desc(), cpu);
    memory plain = guarded<int8_t>({w_dims, type::s8, tag::oihw}, cpu, 2);
    reorder(plain, w).execute(queue, plain, w);
    convolution_forward convolution(chosen);
    int wrong = 0;
    for (int run = 0; run < 100000; run++) {
        convolution.execute(queue, {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DST, y}});
        queue.wait();
        for (int i = 0; i < 6; i++) {
            wrong += ((int32_t *)y.get_data_handle())[i] != 4 * channels * i;
        }
    }
    std::printf("%s: %d wrong values in 100000 runs\n", chosen.impl_info_str(), wrong);
}

// Normalises the rows 1 3 and 5 7, which lie 3 elements apart. Both should become -1 1.
static void normalise_spaced_rows() {
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    float in[6] = {1, 3, 100, 5, 7}, out[6] = {};
    memory::desc desc({2, 2}, type::f32, memory::dims{3, 1});
    auto kind = prop_kind::forward_inference;
#if DNNL_VERSION_MAJOR >= 3
    layer_normalization_forward::primitive_desc chosen(cpu, kind, desc, desc, 0.f, {});
#else
    layer_normalization_forward::primitive_desc chosen({kind, desc, 0.f, {}}, cpu);
#endif
    layer_normalization_forward(chosen).execute(
        queue, {{DNNL_ARG_SRC, {desc, cpu, in}}, {DNNL_ARG_DST, {desc, cpu, out}}});
    queue.wait();
    std::printf("%s: %g %g, %g %g\n", chosen.impl_info_str(), out[0], out[1], out[3], out[4]);
}

// The softmax of 0 and NaN, which should be NaN NaN.
static void softmax_of_nan() {
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    float in[2] = {0, NAN}, out[2] = {};
    memory::desc desc({1, 2}, type::f32, tag::ab);
    auto kind = prop_kind::forward_inference;
#if DNNL_VERSION_MAJOR >= 3
    softmax_forward::primitive_desc chosen(cpu, kind, algorithm::softmax_accurate, desc, desc, 1);
#else
    softmax_forward::primitive_desc chosen({kind, desc, 1}, cpu);
#endif
    softmax_forward(chosen).execute(
        queue, {{DNNL_ARG_SRC, {desc, cpu, in}}, {DNNL_ARG_DST, {desc, cpu, out}}});
    queue.wait();
    std::printf("%s: %g %g\n", chosen.impl_info_str(), out[0], out[1]);
}

// A product of zeros plus the bias 1 2, whose elements lie 2 apart.
static void add_spaced_bias() {
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    float zeros[2] = {}, bias[4] = {1, 100, 2}, out[2] = {};
    memory::desc a({1, 1}, type::f32, tag::ab), row({1, 2}, type::f32, tag::ab);
    memory::desc spaced({1, 2}, type::f32, memory::dims{4, 2});
#if DNNL_VERSION_MAJOR >= 3
    matmul::primitive_desc chosen(cpu, a, row, spaced, row);
#else
    matmul::primitive_desc chosen({a, row, spaced, row}, cpu);
#endif
    matmul(chosen).execute(queue, {{DNNL_ARG_SRC, {a, cpu, zeros}},
                                   {DNNL_ARG_WEIGHTS, {row, cpu, zeros}},
                                   {DNNL_ARG_BIAS, {chosen.bias_desc(), cpu, bias}},
                                   {DNNL_ARG_DST, {row, cpu, out}}});
    queue.wait();
    std::printf("%s: %g %g\n", chosen.impl_info_str(), out[0], out[1]);
}

// A product of a 1 x 2 matrix whose elements lie `stride` apart. Only creates the primitive.
static void create_strided_product(memory::dim stride) {
    engine cpu(engine::kind::cpu, 0);
    memory::desc a({1, 2}, type::f32, memory::dims{1, stride});
    memory::desc b({2, 1}, type::f32, tag::any), y({1, 1}, type::f32, tag::ab);
#if DNNL_VERSION_MAJOR >= 3
    matmul::primitive_desc chosen(cpu, a, b, y);
#else
    matmul::primitive_desc chosen({a, b, y}, cpu);
#endif
    std::printf("%s, stride %ld: ", chosen.impl_info_str(), (long)stride);
    try {
        matmul product(chosen);
        std::puts("created");
    } catch (const error &failure) {
        std::puts(failure.what());
    }
}

int main(int argc, char **argv) {
    const std::map<std::string, row> i8 = {
        {"i8-halved-weights", {1, 1, 1, 1, 1, 1, 0, 0, 1, 1}},
        {"i8-rounded-y0", {1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 16777217}},
        {"i8-rounded-bias", {1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 16777217}},
        {"i8-rounded-sum", {1, 2097, 1, 1, 1, 1, 0, 0, 127, 126}},
        {"i8-strided-overread", {1, 1, 1, 2, 1, 2, 0, 0, 1, 2}},
        {"i8-padded-overread", {1, 1, 1, 22, 1, 1, 1, 14, 1, 2}},
        {"i8-wide-depthwise", {8, 1, 1, 8, 8, 1, 0, 0, 1, 2}},
    };
    const std::map<std::string, row> f32 = {
        {"depthwise-sum", {5, 1, 1, 1, 1, 1, 0, 0, 1, 2, 1}},
        {"unaligned-bias", {1, 3, 8, 1, 1, 1, 0, 0, 1, 2, 1, 1, row::blocked}},
        {"unaligned-sum", {1, 8, 8, 1, 1, 1, 0, 0, 1, 2, 1, 0, row::shifted}},
        {"batch-stride", {1, 1, 1, 1, 1, 1, 0, 0, 1, 2, 0, 0, row::spaced}},
    };
    std::string name = argc == 2 ? argv[1] : "";
    if (i8.count(name)) {
        convolve<int8_t, int32_t>(type::s8, type::s32, i8.at(name));
    } else if (f32.count(name)) {
        convolve<float, float>(type::f32, type::f32, f32.at(name));
    } else if (name == "i8-strided-race") {
        race(8);
    } else if (name == "norm-row-stride") {
        normalise_spaced_rows();
    } else if (name == "softmax-nan") {
        softmax_of_nan();
    } else if (name == "matmul-bias-stride") {
        add_spaced_bias();
    } else if (name == "matmul-long-stride") {
        create_strided_product(1 << 24);
        create_strided_product(1 << 25);
    } else {
        std::fputs("name one of the faults that main() lists\n", stderr);
        return 2;
    }
}
