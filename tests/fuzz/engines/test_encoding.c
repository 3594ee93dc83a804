/* Any bytes decode to a valid case, generated cases survive encoding, and mutants stay valid. */
#include <string.h>

#include "fuzz/engines/guided/mutate.h"
#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/generate.h"
#include "tests/core/sample_operators.h"

/* The last one stands for the sample operators, since it names none. */
static const char *const profiles[] = {
    "op=conv2d,conv3d,deform_conv2d,ms_deform_attn,reflection_pad3d_grad",
    "op=conv2d dtype=f16,i8 layout=strided,npu groups=2..8 kernel=3\n"
    "op=conv2d dtype=f32 stride=2\n"
    "op=ms_deform_attn layout=contiguous\n"
    "op=norm layout=strided eps=1e-5..1e-4",
    "dtype=f32,bf16 layout=contiguous,strided broadcast=1"};

static void open_space(td_space *space, const char *text) {
    td_profile profile = {0};
    td_error error;
    assert_true(td_profile_parse(&profile, text, NULL, 0, &error));
    assert_true(td_space_init(space, &profile, "chip=host,tiny tile=1,2,4",
                              &(td_space_options){.limits = TD_DEFAULT_LIMITS}, &error));
    td_profile_free(&profile);
}

static void check_decodes(const td_space *space, const td_encoded_case *encoded) {
    td_decoded_case decoded;
    td_error error;
    int count = td_decode_case(space, encoded, &decoded)->before_count + 1;
    for (int i = 0; i < count; i++) {
        const td_case *c = &decoded.calls[i];
        assert_true(td_case_check(c, space->limits, &error));
        assert_non_null(td_space_domain(space, c));
        assert_true(td_cost(&c->shape, c->dtype) <= TD_MAX_DECODED_COST);
    }
}

static void any_bytes_decode(void **state) {
    (void)state;
    for (int p = 0; p < TD_COUNT(profiles); p++) {
        td_space space;
        open_space(&space, profiles[p]);
        td_random random = td_random_for(1, 0);
        for (size_t size = 0; size < 2 * sizeof(td_encoded_call); size += 11) {
            td_encoded_case encoded = {.size = size};
            int percent = (int)td_random_between(&random, 0, 100);
            for (size_t i = 0; i < size; i++) {
                ((uint8_t *)encoded.calls)[i] =
                    td_chance(&random, percent) ? (uint8_t)td_random_below(&random, 256) : 0;
            }
            check_decodes(&space, &encoded);
        }
        td_space_free(&space);
    }
}

static void generated_cases_round_trip(void **state) {
    (void)state;
    for (int p = 0; p < TD_COUNT(profiles); p++) {
        td_space space;
        open_space(&space, profiles[p]);
        for (uint64_t index = 0; index < 3000; index++) {
            td_case c;
            td_error error;
            td_encoded_case encoded;
            td_decoded_case decoded;
            assert_true(td_generate(&space, 1, index, &c, &error));
            td_encode_case(&space, &c, &encoded);
            if (td_cost(&c.shape, c.dtype) <= TD_MAX_DECODED_COST / 8 &&
                td_case_check(&c, (td_limits){TD_MAX_DECODED_ELEMENTS, space.limits.work},
                              &error)) {
                assert_int_equal(td_case_hash(td_decode_case(&space, &encoded, &decoded)),
                                 td_case_hash(&c));
            }
            td_case_free(&c);
        }
        td_space_free(&space);
    }
}

static void check_mutants(const char *profile) {
    static td_comparisons none;
    enum { MUTANTS = 2000 };
    td_space space;
    open_space(&space, profile);
    td_random random = td_random_for(2, 0);
    td_encoded_case encoded = {0}, other = {0};
    int changed = 0;
    for (int i = 0; i < MUTANTS; i++) {
        uint64_t before = td_encoded_case_hash(&encoded);
        other = i % 10 == 0 ? encoded : other;
        td_mutate(&space, &none, &random, &encoded, &other);
        check_decodes(&space, &encoded);
        changed += td_encoded_case_hash(&encoded) != before;
    }
    assert_true(changed > MUTANTS * 3 / 4);
    td_space_free(&space);
}

static void mutants_differ_and_decode(void **state) {
    (void)state;
    for (int p = 0; p < TD_COUNT(profiles); p++) {
        check_mutants(profiles[p]);
    }
}

static void most_mutants_keep_their_views(void **state) {
    (void)state;
    enum { MUTANTS = 300, OFFSET = 77 };
    static td_comparisons none;
    td_space space;
    open_space(&space, "op=conv2d layout=strided");
    td_case parent = space.domains[0].simplest;
    parent.views[0] = (td_view){.set = true, .strides = {1, 1, 1, 1}, .offset = OFFSET};
    int kept = 0;
    for (uint64_t i = 0; i < MUTANTS; i++) {
        td_random random = td_random_for(1, i);
        td_encoded_case encoded;
        td_decoded_case decoded;
        td_encode_case(&space, &parent, &encoded);
        td_mutate(&space, &none, &random, &encoded, NULL);
        kept += td_decode_case(&space, &encoded, &decoded)->views[0].offset == OFFSET;
    }
    assert_in_range(kept, MUTANTS / 3, MUTANTS);
    td_space_free(&space);
}

int main(void) {
    for (int i = 0; i < TD_COUNT(sample_operators); i++) {
        define_sample(i);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_decode), cmocka_unit_test(most_mutants_keep_their_views),
        cmocka_unit_test(generated_cases_round_trip), cmocka_unit_test(mutants_differ_and_decode)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
