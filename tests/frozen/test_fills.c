/* Saved cases name a fill and a seed, so a change of one bit would change what they test. Never
 * update these checksums: give the new fill a new name. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/values.h"
#include "tests/core/random_case.h"
#include "tests/unit.h"

/* Enough to meet every regime. The last few have long sums, which go sparse or are scaled. */
enum { SEEDS = 128, LONG_SUMS = 4 };

static const struct {
    const char *op;
    td_dtype dtype;
    uint32_t checksums[TD_FILLS];
} frozen[] = {
    {"conv2d", TD_F32, {0xb52d546f, 0x24dfd0ef, 0x105b89cf, 0x07b2d50e, 0xfd514b77}},
    {"conv2d", TD_F16, {0x6fb72cf9, 0x287e46bb, 0xe5497893, 0xc157b99d, 0x614b009b}},
    {"conv2d", TD_BF16, {0xb06c90bd, 0x10484c80, 0x5a245a4e, 0x36e9f8ac, 0x770363b9}},
    {"conv2d", TD_I8, {0xb52d546f, 0x97c5b121, 0xf0d81c21, 0x57823e92, 0x57823e92}},
    {"conv3d", TD_F32, {0x1f055697, 0xdd5379b9, 0xb8c71c63, 0x65ec81d8, 0x0e7f59b2}},
    {"conv3d", TD_F16, {0xa90ba2e4, 0xef0cf2e4, 0x8ec19c15, 0x7131d88e, 0x0edcd25a}},
    {"conv3d", TD_BF16, {0xbe131942, 0xce53eb50, 0x9ca2a7e9, 0xd846672b, 0x160e99c1}},
    {"conv3d", TD_I8, {0x1f055697, 0x2373e61d, 0x810d28e0, 0xfd9e9740, 0xfd9e9740}},
    {"deform_conv2d", TD_F32, {0x47d61272, 0x08bd2a5e, 0x97cda0a9, 0xb2fd0239, 0x185f92fe}},
    {"deform_conv2d", TD_F16, {0x21aa6f9e, 0xa365a96f, 0x8db7c22f, 0x83a79ee5, 0x92d58275}},
    {"deform_conv2d", TD_BF16, {0xcf581c84, 0x83ccfcd8, 0x3ceaa4d2, 0x3cf87cd1, 0x66e53898}},
    {"ms_deform_attn", TD_F32, {0x2c16d56b, 0xb02d1995, 0x3a7655ca, 0x276460b3, 0x824081a1}},
    {"ms_deform_attn", TD_F16, {0x3f0b9e88, 0x3e8c3492, 0xc6673aeb, 0xea1beceb, 0x47745015}},
    {"ms_deform_attn", TD_BF16, {0xdaf4196b, 0x222ee5da, 0xbc76e136, 0x22a503ba, 0xf8a16322}},
    {"reflection_pad3d_grad", TD_F32, {0x581b1b24, 0x6aad5783, 0x9cb23bdc, 0x82ccb74f, 0x0a24d807}},
    {"reflection_pad3d_grad", TD_F16, {0x581b1b24, 0xabca5c89, 0x455eeecf, 0xb1ae978d, 0x0a24d807}},
    {"reflection_pad3d_grad",
     TD_BF16,
     {0x581b1b24, 0xa2a6d10d, 0x8c003da4, 0x98744224, 0x0a24d807}},
};

static uint64_t fold_inputs(uint64_t hash, const td_case *c, const td_operands *operands) {
    td_values values = {0};
    td_error error;
    assert_true(td_values_fill(&values, c, operands, &error));
    for (int t = 0; t < operands->count; t++) {
        for (int64_t i = 0; values.at[t] && i < operands->at[t].count; i++) {
            uint64_t bits;
            memcpy(&bits, &values.at[t][i], sizeof bits);
            hash = td_hash(hash, isnan(values.at[t][i]) ? 1 : bits);
        }
    }
    td_values_free(&values);
    return hash;
}

static uint32_t checksum(const td_op *op, td_dtype dtype, td_fill fill) {
    uint64_t hash = 0;
    int terms = td_quantity_index(op, "k");
    for (uint64_t seed = 0; seed < SEEDS + LONG_SUMS; seed++) {
        td_case c;
        td_operands operands;
        random_case(&c, &operands, op, dtype, seed);
        if (seed >= SEEDS && terms >= 0) {
            td_shape_init(&c.shape, op);
            td_shape_set(&c.shape, terms, 0, 100 << 2 * (seed - SEEDS));
            td_shape_operands(&c.shape, dtype, &operands);
        }
        c.fill = fill;
        hash = fold_inputs(hash, &c, &operands);
    }
    return (uint32_t)hash;
}

static void fills_never_change(void **state) {
    (void)state;
    for (int i = 0; i < TD_COUNT(frozen); i++) {
        td_error error;
        const td_op *op = td_op_named(frozen[i].op, &error);
        for (td_fill fill = TD_FILL_EXACT; fill <= TD_FILL_NONFINITE; fill++) {
            uint32_t got = checksum(op, frozen[i].dtype, fill);
            if (got != frozen[i].checksums[fill]) {
                fail_msg("%s, %s, %s: checksum 0x%08" PRIx32, op->name,
                         td_dtypes.names[frozen[i].dtype], td_fills.names[fill], got);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fills_never_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
