/* Tests guarded memory in plain buffers: how tensors are laid out, and that every changed byte is
 * reported. */
#include "oracle/guard.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "tests/unit.h"

typedef struct {
    td_case c;
    td_operands operands;
    td_values inputs;
    td_guarded guarded;
    td_guard_slot slots[TD_MAX_TENSORS];
} fixture;

/* Slots get no more than they need, so a sanitizer sees any stray write. */
static void prepare_slots(fixture *s, td_dtype dtype, td_layout layout, td_guard guard,
                          td_contract contract) {
    td_error error;
    *s = (fixture){0};
    td_case_init(&s->c, td_op_named("conv2d", &error));
    td_shape_set(&s->c.shape, td_quantity_index(s->c.shape.op, "size"), 1, 3);
    s->c.dtype = dtype;
    s->c.layout = layout;
    s->c.views[0] = (td_view){.set = layout == TD_STRIDED, .strides = {1, 1, 1, 2}, .offset = 3};
    td_shape_operands(&s->c.shape, dtype, &s->operands);
    assert_true(td_values_fill(&s->inputs, &s->c, &s->operands, &error));
    assert_true(td_guard_plan(&s->guarded, &s->c, &s->operands, &contract, &error));
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        int64_t size = (s->guarded.needs[t] + 31) / 32 * 32;
        s->slots[t] = (td_guard_slot){calloc(1, (size_t)size + !size), size};
    }
    td_guard_prepare(&s->guarded, s->slots, guard, &s->inputs);
}

static void clear(fixture *s) {
    for (int t = 0; t < TD_MAX_TENSORS; t++) {
        free(s->slots[t].memory);
    }
    td_guard_free(&s->guarded);
    td_values_free(&s->inputs);
}

static td_kind kind_after_flipping(fixture *s, int tensor, int64_t at) {
    td_memory_fault fault = {.kind = TD_KIND_NONE};
    s->slots[tensor].memory[at] ^= 1;
    if (td_guard_inspect(&s->guarded, &fault)) {
        const char *name = s->operands.at[tensor].name;
        char past[32] = "", gap[32] = "", element[32] = "";
        td_append(past, sizeof past, " of %s", name);
        td_append(gap, sizeof gap, "a gap in %s,", name);
        td_append(element, sizeof element, "%s[", name);
        assert_true(strstr(fault.text, past) || strstr(fault.text, gap) ||
                    strstr(fault.text, element));
    }
    s->slots[tensor].memory[at] ^= 1;
    return fault.kind;
}

static void expect_every_byte_watched(fixture *s, int tensor, td_guard guard) {
    td_extent extent = s->guarded.extents[tensor];
    bool output = s->operands.at[tensor].role == TD_TENSOR_OUTPUT;
    td_kind inside = output ? TD_KIND_NONE : TD_KIND_INPUT_MODIFIED;
    if (guard == TD_GUARD_END) {
        assert_int_equal(extent.high, s->slots[tensor].size);
        assert_true(extent.low >= 0 && extent.begin - extent.low >= TD_CANARY_BYTES);
    } else {
        assert_int_equal(extent.low, 0);
        assert_in_range(extent.high, extent.end + TD_CANARY_BYTES, s->slots[tensor].size);
    }
    for (int64_t at = extent.low; at < extent.high; at++) {
        bool within = at >= extent.begin && at < extent.end;
        assert_int_equal(kind_after_flipping(s, tensor, at),
                         within ? inside : TD_KIND_OUT_OF_BOUNDS);
    }
}

static void every_changed_byte_is_found(void **state) {
    (void)state;
    static const td_contract contracts[] = {{.align = 0}, {.overread = 7, .align = 32}};
    for (int i = 0; i < TD_DTYPES * TD_LAYOUTS * 3 * 2; i++) {
        fixture s;
        td_guard guard = (td_guard)(TD_GUARD_END + i / 16 % 3);
        prepare_slots(&s, (td_dtype)(i % 4), (td_layout)(i / 4 % 4), guard, contracts[i / 48]);
        for (int t = 0; t < s.operands.count; t++) {
            if (s.guarded.needs[t] > 0) {
                assert_int_equal(s.guarded.extents[t].first % s.guarded.align, 0);
                expect_every_byte_watched(&s, t, guard);
            }
        }
        double x[3];
        td_guard_read(&s.guarded, 0, x);
        assert_memory_equal(x, s.inputs.at[0], sizeof x);
        clear(&s);
    }
}

static void gaps_hold_the_padding(void **state) {
    (void)state;
    fixture s;
    float x[8];
    prepare_slots(&s, TD_F32, TD_STRIDED, TD_GUARD_START, (td_contract){0});
    memcpy(x, s.slots[0].memory, sizeof x);
    assert_true(isnan(x[0]) && isnan(x[2]) && isnan(x[4]) && x[5] == s.inputs.at[0][1]);
    clear(&s);
    prepare_slots(&s, TD_F32, TD_NPU, TD_GUARD_START, (td_contract){0});
    memcpy(x, s.slots[0].memory, sizeof x);
    assert_true(x[0] == s.inputs.at[0][0] && x[1] == 0 && x[7] == 0);
    clear(&s);
}

static void canaries_are_nans_but_no_poison(void **state) {
    (void)state;
    for (td_dtype dtype = TD_F32; dtype <= TD_I32; dtype++) {
        for (int t = 0; t < TD_MAX_TENSORS; t++) {
            uint64_t canary = td_canary(dtype, t);
            double value;
            td_load(dtype, &value, &canary, 1);
            assert_true(isnan(value) || td_format_of(dtype)->is_integer);
            assert_false(td_is_poison(dtype, value));
        }
    }
}

static void an_impossible_alignment_is_refused(void **state) {
    (void)state;
    fixture s;
    td_error error;
    prepare_slots(&s, TD_F32, TD_CONTIGUOUS, TD_GUARD_END, (td_contract){0});
    assert_false(td_guard_plan(&s.guarded, &s.c, &s.operands, &(td_contract){.align = 48}, &error));
    assert_non_null(strstr(error.text, "align=48"));
    clear(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_changed_byte_is_found),
        cmocka_unit_test(gaps_hold_the_padding),
        cmocka_unit_test(canaries_are_nans_but_no_poison),
        cmocka_unit_test(an_impossible_alignment_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
