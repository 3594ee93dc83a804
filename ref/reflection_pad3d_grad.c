/* Each element of dx sums the elements of dy that reflection padding copied from it. */
#include "ref/operators.h"

typedef struct {
    int64_t size, pad_begin, padded;
} axis;

typedef struct {
    int count;
    int64_t at[3];
} sources;

/* The padded indices that fall on j: itself, and its mirror images in the first and last element
 * where the padding reaches them. */
static inline void find_sources(const axis *a, int64_t j, sources *s) {
    int64_t last = a->size - 1;
    int64_t before = a->pad_begin - j, after = a->pad_begin + 2 * last - j;
    s->count = 0;
    s->at[s->count++] = a->pad_begin + j;
    if (j > 0 && before >= 0) {
        s->at[s->count++] = before;
    }
    if (j < last && after < a->padded) {
        s->at[s->count++] = after;
    }
}

static void gather(const axis axes[3], const double *volume, const sources s[3], td_sink *sink) {
    td_begin_window(sink, 0);
    for (int i = 0; i < s[0].count; i++) {
        for (int j = 0; j < s[1].count; j++) {
            int64_t row = (s[0].at[i] * axes[1].padded + s[1].at[j]) * axes[2].padded;
            for (int k = 0; k < s[2].count; k++) {
                td_add_value(sink, volume[row + s[2].at[k]]);
            }
        }
    }
}

void td_ref_reflection_pad3d_grad(const td_shape *shape, const td_operands *operands,
                                  const td_values *inputs, td_sink *sink) {
    axis axes[3];
    for (int i = 0; i < 3; i++) {
        axes[i].size = td_shape_named(shape, "size", i);
        axes[i].pad_begin = td_shape_named(shape, "pad_begin", i);
        axes[i].padded = axes[i].size + axes[i].pad_begin + td_shape_named(shape, "pad_end", i);
    }
    const double *dy = td_ref_input(operands, inputs, "dy");
    int64_t volumes = td_shape_named(shape, "batch", 0) * td_shape_named(shape, "channels", 0);
    int64_t volume = axes[0].padded * axes[1].padded * axes[2].padded;
    td_element dx = {.tensor = td_ref_tensor(operands, "dx")};
    sources s[3];
    for (int64_t v = 0; v < volumes; v++) {
        for (int64_t d = 0; d < axes[0].size; d++) {
            find_sources(&axes[0], d, &s[0]);
            for (int64_t h = 0; h < axes[1].size; h++) {
                find_sources(&axes[1], h, &s[1]);
                for (int64_t w = 0; w < axes[2].size; w++, dx.index++) {
                    find_sources(&axes[2], w, &s[2]);
                    gather(axes, dy + v * volume, s, sink);
                    sink->emit(sink, &dx);
                }
            }
        }
    }
}
