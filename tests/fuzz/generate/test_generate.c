#include <math.h>

#include "fuzz/generate/case_metrics.h"
#include "fuzz/generate/fault_classes.h"
#include "fuzz/generate/generate.h"
#include "tests/unit.h"

enum { CASES = 1500 };

static void open_space(td_space *space, const char *text) {
    td_profile profile;
    td_error error;
    assert_true(td_profile_parse(&profile, text, NULL, 0, &error));
    assert_true(td_space_init(space, &profile, "", &(td_space_options){.limits = TD_DEFAULT_LIMITS},
                              &error));
    td_profile_free(&profile);
}

static void assert_inside(const td_space *space, const td_case *c) {
    td_error error;
    assert_true(td_case_check(c, TD_DEFAULT_LIMITS, &error));
    assert_non_null(td_profile_match(&space->profile, c));
}

static void every_case_is_valid_inside_the_profile_and_varied(void **state) {
    (void)state;
    static const char *const profiles[] = {
        "dtype=f32,f16,bf16,i8 layout=contiguous,channels_last,strided,npu accumulate=0,1",
        "op=conv2d in_channels=8..:8 out_per_group=16..:16 pad_end=pad_begin",
        "op=conv2d groups=in_channels out_channels=in_channels kernel=3,5 stride.h=stride.w",
        "op=conv3d in_channels=64 in_per_group=8 out.w=1 size=..16",
        "op=conv2d dtype=f32,bf16 wide_output=1 kernel=stride",
        "op=conv2d pad_end=pad_begin,pad_begin+1 pad_begin=..kernel",
        "op=conv3d pad_begin=..kernel-3 size=2*stride+1..",
        "op=matmul n=..m n=64.. k=..:n",
        "op=matmul m=2*n+3 m=100..",
        "op=deform_conv2d offset_groups=3 groups=2 mask_sigmoid=1",
        "op=ms_deform_attn levels=4 head_dim=32,64 level_heights=level_widths",
        "op=reflection_pad3d_grad size=..4 pad_begin=2.."};
    for (int p = 0; p < TD_COUNT(profiles); p++) {
        td_space space;
        open_space(&space, profiles[p]);
        assert_true(space.count > 0);
        int simplest = 0;
        for (int i = 0; i < CASES; i++) {
            td_case c;
            td_error error;
            assert_true(td_generate(&space, 1, (uint64_t)i, &c, &error));
            assert_inside(&space, &c);
            for (int call = 0; call < c.before_count; call++) {
                assert_inside(&space, &c.before[call]);
            }
            simplest += td_shape_equal(&c.shape, &td_space_domain(&space, &c)->simplest.shape);
            td_case_free(&c);
        }
        assert_in_range(simplest, 0, CASES / 10);
        td_space_free(&space);
    }
}

static void a_line_that_takes_no_case_is_left_out(void **state) {
    (void)state;
    td_space space;
    open_space(&space, "op=conv2d in_channels=7 groups=2\nop=conv3d");
    assert_int_equal(space.count, 1);
    td_space_free(&space);
}

static uint64_t hash_of_case(const td_space *space, uint64_t seed, uint64_t index) {
    td_case c;
    td_error error;
    assert_true(td_generate(space, seed, index, &c, &error));
    uint64_t hash = td_case_hash(&c);
    td_case_free(&c);
    return hash;
}

static void a_case_depends_on_seed_and_index_alone(void **state) {
    (void)state;
    td_space space;
    open_space(&space, "layout=contiguous,strided");
    for (uint64_t i = 0; i < 200; i++) {
        uint64_t hash = hash_of_case(&space, 3, i);
        assert_true(hash != hash_of_case(&space, 4, i) && hash != hash_of_case(&space, 3, i + 1));
        assert_true(hash == hash_of_case(&space, 3, i));
    }
    td_space_free(&space);
}

static void an_open_profile_meets_every_class(void **state) {
    (void)state;
    td_space space;
    td_error error;
    unsigned classes[TD_MAX_OPS] = {0};
    open_space(&space, "dtype=f32,i8 layout=contiguous,strided\n"
                       "op=matmul,softmax,layer_norm,rms_norm,attention layout=contiguous,strided");
    assert_true(td_fault_classes_within(&space, classes, &error));
    for (int op = 0; op < td_op_count(); op++) {
        assert_int_equal(classes[op], td_fault_classes_for(td_op_at(op)));
    }
    td_space_free(&space);
}

static void budgets_climb_and_share_the_work_evenly(void **state) {
    (void)state;
    enum { COUNT = 1 << 20, SHARDS = 4 };
    double work[10] = {0}, of_shard[SHARDS] = {0}, total = 0;
    for (int i = 0; i < COUNT; i++) {
        double budget = (double)td_large_budget(7, (uint64_t)i);
        /* No case takes more than a small part of the work of all those before it. */
        assert_true(budget <= 6000.0 * (i + 1));
        work[(int)log10(budget + 1)] += budget;
        of_shard[i % SHARDS] += budget;
        total += budget;
    }
    for (int decade = 5; decade <= 8; decade++) {
        assert_true(work[decade] > total / 20 && work[decade] < total / 2.5);
    }
    for (int shard = 0; shard < SHARDS; shard++) {
        assert_true(of_shard[shard] > 0.8 * total / SHARDS);
    }
}

/* Counts the cases, of a campaign's first 200,000, that meet some words of a profile. */
static int count_cases(const td_space *space, const char *words) {
    td_profile filter;
    td_error error;
    assert_true(td_profile_parse_filter(&filter, words, &error));
    int count = 0;
    for (uint64_t i = 0; i < 200000 && count < 2; i++) {
        td_case c;
        if (td_large_budget(1, i) > 1000000) {
            assert_true(td_generate(space, 1, i, &c, &error));
            assert_inside(space, &c);
            count += td_profile_match(&filter, &c) != NULL;
            td_case_free(&c);
        }
    }
    td_profile_free(&filter);
    return count;
}

static void extents_get_large_together(void **state) {
    (void)state;
    static const char *const wanted[][2] = {
        {"op=matmul", "op=matmul m=1025.. n=129.."},
        {"op=matmul", "op=matmul m=129.. k=129.. n=129.."},
        {"op=matmul", "op=matmul batch=129.. k=129.."},
        {"op=attention", "op=attention m=129.. n=129.. d=64.. causal=1"},
        {"op=conv2d", "op=conv2d size=129.."},
        {"op=conv2d", "op=conv2d batch=129.. out_channels=129.."},
        {"op=conv2d", "op=conv2d in_channels=64.. out_channels=64.. size=28.. kernel=3"},
        {"op=conv2d in_channels=8..:8 kernel=1", "op=conv2d in_channels=256.. size.w=257.."},
        {"op=reflection_pad3d_grad", "op=reflection_pad3d_grad size=33.."}};
    for (int i = 0; i < TD_COUNT(wanted); i++) {
        td_space space;
        open_space(&space, wanted[i][0]);
        if (count_cases(&space, wanted[i][1]) < 2) {
            fail_msg("too few cases have %s", wanted[i][1]);
        }
        td_space_free(&space);
    }
}

/* Libraries write out the im2col matrix, or every sample, before they multiply. */
static void the_largest_cases_leave_room_for_gathered_operands(void **state) {
    (void)state;
    td_space space;
    td_error error;
    open_space(&space, "op=conv2d,conv3d,deform_conv2d,ms_deform_attn");
    int64_t most_gathered = 0, most_work = 0;
    for (uint64_t i = 0; i < 1 << 22; i++) {
        td_case c;
        if (td_large_budget(3, i) > 300000000) {
            assert_true(td_generate(&space, 3, i, &c, &error));
            for (int call = -1; call < c.before_count; call++) {
                const td_case *one = call < 0 ? &c : &c.before[call];
                td_operands operands;
                td_shape_operands(&one->shape, one->dtype, &operands);
                int filters = td_quantity_index(one->shape.op, "out_per_group");
                int64_t uses = filters < 0 ? 1 : td_shape_get(&one->shape, filters, 0);
                most_gathered = td_max(most_gathered, operands.work / uses);
                most_work = td_max(most_work, operands.work);
            }
            td_case_free(&c);
        }
    }
    assert_in_range(most_gathered, 90000000, 101000000);
    assert_true(most_work > 1000000000);
    td_space_free(&space);
}

/* A huge stride lets a huge pad cost nothing, unless the kernel makes a padded copy. */
static void a_padded_copy_of_the_input_fits_in_memory(void **state) {
    (void)state;
    td_space space;
    td_error error;
    open_space(&space, "op=conv3d stride=30..");
    const td_op *op = td_op_named("conv3d", &error);
    int size = td_quantity_index(op, "size"), begin = td_quantity_index(op, "pad_begin"),
        end = td_quantity_index(op, "pad_end");
    double most = 0;
    for (uint64_t i = 0; i < 8000; i++) {
        td_case c;
        assert_true(td_generate(&space, 3, i, &c, &error));
        double padded = (double)td_shape_get(&c.shape, td_quantity_index(op, "batch"), 0) *
                        (double)td_shape_get(&c.shape, td_quantity_index(op, "in_channels"), 0);
        for (int axis = 0; axis < 3; axis++) {
            padded *= (double)(c.shape.value[size][axis] + c.shape.value[begin][axis] +
                               c.shape.value[end][axis]);
        }
        most = fmax(most, padded);
        td_case_free(&c);
    }
    assert_in_range((uint64_t)fmin(most, 1e18), 50000000, 101000000);
    td_space_free(&space);
}

static void the_samples_of_one_sum_fit_in_memory(void **state) {
    (void)state;
    td_space space;
    open_space(&space, "op=ms_deform_attn,deform_conv2d");
    int64_t most = 0;
    for (uint64_t i = 0; i < 3000000; i++) {
        td_case c;
        td_error error;
        td_operands operands;
        if (td_large_budget(1, i) > 300000000) {
            assert_true(td_generate(&space, 1, i, &c, &error));
            td_shape_operands(&c.shape, c.dtype, &operands);
            most = operands.terms > most ? operands.terms : most;
            td_case_free(&c);
        }
    }
    assert_in_range(most, 100000, 400000);
    td_space_free(&space);
}

static void a_hint_of_only_is_set_however_many_the_target_has(void **state) {
    (void)state;
    static const char *const only[] = {"threads=3"};
    td_profile profile;
    td_space space;
    td_error error;
    assert_true(td_profile_parse(&profile, "op=conv2d", NULL, 0, &error));
    assert_true(td_space_init(
        &space, &profile, "a=1 b=1 c=1 d=1 e=1 f=1 g=1 h=1 i=1 j=1 l=1 m=1 n=1 o=1 p=1 q=1 r=1 s=1",
        &(td_space_options){.only = only, .only_count = 1, .limits = TD_DEFAULT_LIMITS}, &error));
    int full = 0;
    for (uint64_t i = 0; i < 200; i++) {
        td_case c;
        assert_true(td_generate(&space, 1, i, &c, &error));
        assert_non_null(td_tuning_get(&c.tuning, "threads"));
        full += c.tuning.count == TD_MAX_HINTS;
        td_case_free(&c);
    }
    assert_true(full > 0);
    td_space_free(&space);
    td_profile_free(&profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_is_valid_inside_the_profile_and_varied),
        cmocka_unit_test(a_line_that_takes_no_case_is_left_out),
        cmocka_unit_test(a_case_depends_on_seed_and_index_alone),
        cmocka_unit_test(budgets_climb_and_share_the_work_evenly),
        cmocka_unit_test(extents_get_large_together),
        cmocka_unit_test(the_largest_cases_leave_room_for_gathered_operands),
        cmocka_unit_test(a_padded_copy_of_the_input_fits_in_memory),
        cmocka_unit_test(the_samples_of_one_sum_fit_in_memory),
        cmocka_unit_test(a_hint_of_only_is_set_however_many_the_target_has),
        cmocka_unit_test(an_open_profile_meets_every_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
