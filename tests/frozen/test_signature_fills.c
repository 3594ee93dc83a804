/* The fills of operators with a signature, and the fills along lines of those without. Never update
 * these checksums: see test_fills.c. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/integer.h"
#include "core/values.h"
#include "tests/core/sample_operators.h"

enum { SEEDS = 96, LONG_AXIS = 300 };

/* Each checksum covers f32, f16 and bf16. */
static const struct {
    const char *op;
    struct {
        const char *name;
        int64_t value;
    } params[5]; /* one seed in eight has LONG_AXIS added to the first */
    uint32_t checksums[TD_FILLS];
} frozen[] = {
    {"norm",
     {{"n", 19}, {"rows", 3}, {"bias", 1}},
     {0xee7efc55, 0xeea37e35, 0x23c917c9, 0xc0333a64, 0xdf323348, 0x27c9d874, 0xa32d2338,
      0xe7d4dbee, 0x5e49b013}},
    {"loss",
     {{"classes", 7}, {"rows", 5}},
     {0xa54b7a1c, 0x67c98448, 0x78e04535, 0x53df392a, 0x264f6cd2, 0xad4deef2, 0xb91a519e,
      0x0e0614cb, 0x99484ccc}},
    {"store",
     {{"size", 9}, {"tokens", 6}, {"d", 2}},
     {0x7b798c74, 0x98adebfb, 0xe93016d8, 0x9bca12cc, 0x0bcac9fe, 0x2f9b3004, 0x7681d5e8,
      0x129d7f3c, 0x87dab7a7}},
    {"ragged",
     {{"total", 21}, {"sequences", 6}, {"d", 1}},
     {0x0c1a43e2, 0x6766469f, 0x9baad837, 0x47148441, 0x9b195af3, 0x5ac2119c, 0xc4c0371a,
      0x362e08d6, 0xb789a42e}},
    {"requantise",
     {{"k", 11}, {"m", 2}, {"n", 3}},
     {0xf23a88fe, 0x9ddc537f, 0x2d887ed1, 0xc97c45b3, 0xc97c45b3, 0x6dc3b062, 0x1dcad2d6,
      0x7ee643f3, 0x7653457b}},
    {"top",
     {{"rows", 2}, {"n", 5}},
     {0x03330b20, 0x03330b20, 0x03330b20, 0x50f266e6, 0x50f266e6, 0x03330b20, 0x03330b20,
      0x03330b20, 0x42063e7d}},
    {"types",
     {{"n", 13}},
     {0x4be94424, 0x53f46172, 0xd3d88159, 0x19e2b524, 0x0bcf4d8e, 0x721726c8, 0xe8eb17a4,
      0xbc5c18eb, 0xcc93f715}},
    {"attention",
     {{"n", 18}, {"m", 2}, {"d", 3}, {"group", 2}},
     {0xd0a3b514, 0x2b128c41, 0x336b8317, 0xf068c614, 0x60ce5a0a, 0xca41fbe6, 0xe80230e8,
      0x67996568, 0x57f215fe}},
    {"conv2d",
     {{"in_channels", 9}, {"out_channels", 2}, {"size", 3}, {"bias", 1}},
     {0x63aa55fd, 0x236171c4, 0xa7730b48, 0x0656b1a3, 0x1dc6cabd, 0x8f806dc2, 0xec01d4ba,
      0xe872adab, 0xcc968e69}},
};

static uint64_t fold_inputs(uint64_t hash, const td_case *c) {
    td_operands operands;
    td_values values = {0};
    td_error error;
    assert_true(td_shape_check(&c->shape, c->dtype, &error));
    td_shape_operands(&c->shape, c->dtype, &operands);
    assert_true(td_values_fill(&values, c, &operands, &error));
    for (int t = 0; t < operands.count; t++) {
        for (int64_t i = 0; values.at[t] && i < operands.at[t].count; i++) {
            uint64_t bits;
            memcpy(&bits, &values.at[t][i], sizeof bits);
            hash = td_hash(hash, isnan(values.at[t][i]) ? 1 : bits);
        }
    }
    td_values_free(&values);
    return hash;
}

static uint32_t checksum(int row, td_fill fill) {
    static const td_dtype dtypes[] = {TD_F32, TD_F16, TD_BF16};
    td_error error;
    const td_op *op = td_op_named(frozen[row].op, &error);
    uint64_t hash = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        td_case c = {.dtype = dtypes[seed % 3], .fill = fill, .seed = seed};
        td_shape_init(&c.shape, op);
        for (int i = 0; frozen[row].params[i].name; i++) {
            td_shape_set(&c.shape, td_quantity_index(op, frozen[row].params[i].name), 0,
                         frozen[row].params[i].value + (i == 0 && seed % 8 == 0 ? LONG_AXIS : 0));
        }
        hash = fold_inputs(hash, &c);
    }
    return (uint32_t)hash;
}

static void fills_never_change(void **state) {
    (void)state;
    int changed = 0;
    for (int i = 0; i < TD_COUNT(sample_operators); i++) {
        define_sample(i);
    }
    for (int row = 0; row < TD_COUNT(frozen); row++) {
        for (int fill = 0; fill < TD_FILLS; fill++) {
            uint32_t got = checksum(row, (td_fill)fill);
            if (got != frozen[row].checksums[fill]) {
                print_error("%s, %s: checksum 0x%08" PRIx32 "\n", frozen[row].op,
                            td_fills.names[fill], got);
                changed++;
            }
        }
    }
    assert_int_equal(changed, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fills_never_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
