/* Undefined bytes may be computed on. They are reported where they escape, with their origin. */
#include "tests/opt/pipe/twins.h"

/* Every instruction here is followed by a barrier on all pipes, so that nothing races. */
#define THEN tdp_barrier(core, TDP_PIPES)

/* A buffer of COUNT values, of which the first `defined` are written. */
static tdp_ptr partly_filled(tdp_core *core, tdp_memory memory, const char *name, size_t defined) {
    tdp_ptr tile = tdp_alloc(core, memory, name, BYTES);
    tdp_fill(core,
             memory == TDP_UB    ? TDP_V
             : memory == TDP_L0C ? TDP_M
                                 : TDP_MTE1,
             tile, 1, defined);
    THEN;
    return tile;
}

/* Stores `count` values from the start of the tile, or one more if the kernel is broken. */
static void store(tdp_core *core, const scene *s, tdp_ptr tile, size_t count) {
    THEN;
    tdp_pad_out(core, s->y, tile, tdp_row(4 * (count + s->broken)));
}

KERNEL(sums_the_padding) {
    tdp_ptr tile = partly_filled(core, TDP_UB, "tile", COUNT);
    if (s->broken) {
        tdp_pad_in(core, tile, s->x, tdp_row(20));
    } else {
        tdp_pad_in_with(core, tile, s->x, tdp_row(20), 0);
    }
    THEN;
    tdp_vector(core, TDP_ADD, tile, tile, tile, 8);
    THEN;
    tdp_copy_out(core, s->y, tile, tdp_row(32));
}

KERNEL(computes_on_spare_lanes) {
    tdp_ptr whole = partly_filled(core, TDP_UB, "whole", COUNT);
    tdp_vector(core, TDP_ADD, whole, whole, partly_filled(core, TDP_UB, "part", 5), COUNT);
    store(core, s, whole, 5);
}

/* The rows change places, and the undefined bytes move with them. */
KERNEL(through_a_copy) {
    tdp_ptr part = partly_filled(core, TDP_UB, "part", 11),
            copy = tdp_alloc(core, TDP_UB, "copy", 64);
    tdp_vector_copy(core, copy, tdp_offset(part, 32), (tdp_copy){32, 2, 32, -32});
    store(core, s, copy, 3);
}

KERNEL(defined_again_by_a_write) {
    tdp_ptr tile = partly_filled(core, TDP_UB, "tile", 0);
    tdp_vector(core, TDP_ADD, tile, tile, tile, COUNT);
    THEN;
    tdp_fill(core, TDP_V, tile, 0, 7);
    store(core, s, tile, 7);
}

static void add_workspace(tdp_machine *machine, scene *s) {
    s->other = tdp_workspace(machine, "workspace", BYTES);
}

KERNEL(from_a_workspace) {
    tdp_ptr tile = partly_filled(core, TDP_UB, "tile", COUNT);
    tdp_copy_out(core, s->other, tile, tdp_row(32));
    THEN;
    tdp_copy_in(core, tile, s->other, tdp_row(64));
    store(core, s, tile, 8);
}

/* A 2 x 16 product over k = 4, in which a row of the result takes 64 bytes. */
static tdp_ptr multiply(tdp_core *core, size_t in_a, size_t in_b, size_t in_c, bool accumulate) {
    tdp_ptr a = partly_filled(core, TDP_L0A, "a", in_a),
            b = partly_filled(core, TDP_L0B, "b", in_b);
    tdp_ptr c = partly_filled(core, TDP_L0C, "c", in_c);
    tdp_mmad(core, c, a, b, (tdp_product){2, 16, 4, accumulate});
    THEN;
    return c;
}

KERNEL(a_row_of_a_product) {
    tdp_fixpipe(core, s->y, multiply(core, 7, 64, 0, false), tdp_row(s->broken ? 68 : 64));
}

KERNEL(a_column_of_a_product) {
    tdp_copy columns = {s->broken ? 64 : 60, 2, 64, 64};
    tdp_fixpipe(core, s->y, multiply(core, 8, 63, 0, false), columns);
}

KERNEL(the_column_in_a_later_row) {
    tdp_ptr second_row = tdp_offset(multiply(core, 8, 63, 0, false), 64);
    tdp_fixpipe(core, s->y, second_row, tdp_row(s->broken ? 64 : 60));
}

KERNEL(k_padding_not_cleared) {
    tdp_fixpipe(core, s->y, multiply(core, 8, s->broken ? 48 : 64, 0, false), tdp_row(4));
}

KERNEL(accumulates_onto_nothing) {
    tdp_fixpipe(core, s->y, multiply(core, 8, 64, 20, true), tdp_row(s->broken ? 84 : 80));
}

/* A later product of defined operands does not mend the sums. */
KERNEL(accumulation_keeps_them) {
    tdp_ptr c = multiply(core, 7, 64, 0, false);
    tdp_ptr a = partly_filled(core, TDP_L0A, "good a", 8),
            b = partly_filled(core, TDP_L0B, "good b", 64);
    tdp_mmad(core, c, a, b, (tdp_product){2, 16, 4, s->broken});
    THEN;
    tdp_fixpipe(core, s->y, c, tdp_row(128));
}

/* An instruction of our own, which reads 4 rows of 8 values and writes 32 values. Value 19 and all
 * after it are undefined. */
static tdp_ptr apply_own(tdp_core *core, const tdp_lanes *lanes) {
    tdp_ptr source = partly_filled(core, TDP_UB, "source", 19);
    tdp_ptr target = partly_filled(core, TDP_UB, "target", COUNT);
    if (tdp_declare(core, TDP_V, "mine", TDP_HERE)) {
        if (lanes) {
            tdp_reads_by_lane(core, tdp_rows(source, 32, 4, 32), *lanes);
        } else {
            tdp_reads(core, tdp_rows(source, 32, 4, 32));
        }
        tdp_writes(core, tdp_bytes(target, 128));
        tdp_admit(core);
    }
    return target;
}

KERNEL(own_without_lanes) {
    store(core, s, apply_own(core, s->broken ? NULL : &(tdp_lanes){4, 4, 0}), 19);
}

KERNEL(own_sums_of_rows) {
    store(core, s, apply_own(core, &(tdp_lanes){32, 4, 0}), 2);
}

KERNEL(own_narrowing) {
    store(core, s, apply_own(core, &(tdp_lanes){4, 2, 0}), 9);
}

/* With 16 columns, the undefined values are columns 3 to 15 of the second row. */
KERNEL(own_columns) {
    store(core, s, apply_own(core, &(tdp_lanes){4, 4, 16}), 3);
}

/* Values 14 to 17 are undefined, so with 16 columns the undefined ones are 14, 15, 0 and 1. */
KERNEL(own_columns_wrap_round) {
    tdp_ptr tile = partly_filled(core, TDP_UB, "tile", COUNT);
    if (tdp_declare(core, TDP_V, "mine", TDP_HERE)) {
        tdp_clobbers(core, tdp_bytes(tdp_offset(tile, 56), 16));
        tdp_reads_by_lane(core, tdp_bytes(tile, 128), (tdp_lanes){4, 4, 16});
        tdp_writes(core, tdp_bytes(tile, 64));
        tdp_admit(core);
    }
    THEN;
    tdp_get(core, &(float){0}, tdp_offset(tile, s->broken ? 4 : 8), sizeof(float));
}

KERNEL(own_scratch) {
    tdp_ptr tile = partly_filled(core, TDP_UB, "tile", COUNT);
    if (tdp_declare(core, TDP_V, "sort", TDP_HERE)) {
        tdp_clobbers(core, tdp_bytes(tdp_offset(tile, 32), 32));
        tdp_admit(core);
    }
    store(core, s, tile, 8);
}

KERNEL(gather_with_spare_indices) {
    tdp_ptr offsets = partly_filled(core, TDP_UB, "offsets", 5);
    if (tdp_declare(core, TDP_V, "gather", TDP_HERE)) {
        tdp_reads_indices(core, tdp_bytes(offsets, s->broken ? 32 : 20));
        tdp_admit(core);
    }
}

KERNEL(scalar_read) {
    tdp_ptr part = partly_filled(core, TDP_UB, "part", 5), sum = tdp_alloc(core, TDP_UB, "sum", 32);
    float value;
    tdp_vector(core, TDP_ADD, sum, part, part, 8);
    THEN;
    tdp_get(core, &value, tdp_offset(sum, s->broken ? 20 : 16), sizeof value);
}

static void add(tdp_core *core, tdp_ptr target, size_t defined) {
    tdp_atomic_mode(core, true);
    tdp_copy_out(core, target, partly_filled(core, TDP_UB, "tile", defined), tdp_row(32));
    tdp_atomic_mode(core, false);
}

KERNEL(add_to_an_output_not_zeroed) {
    add(core, s->broken ? s->y : s->sums, 8);
}

KERNEL(add_of_spare_lanes) {
    add(core, s->sums, s->broken ? 7 : 8);
}

#define ESCAPE "undefined bytes escape: "

static void copies_and_elementwise_work(void **state) {
    (void)state;
    static const twin pairs[] = {
        {sums_the_padding,
         .report = ESCAPE "copy_out on MTE3 at test_undefined.c:* writes them to bytes 20 to 31 of "
                          "\"y\" in global memory; they began as bytes 20 to 31 of \"tile\" in UB, "
                          "which pad_in on MTE2 at test_undefined.c:* left undefined"},
        {computes_on_spare_lanes, .report = ESCAPE "*20 to 23 of \"y\"*began as bytes 20 to 255 of "
                                                   "\"part\" in UB, which nothing had written"},
        {through_a_copy,
         .report = ESCAPE "*12 to 15 of \"y\"*began as bytes 44 to 63 of \"part\"*"},
        {defined_again_by_a_write, .report = ESCAPE "*28 to 31 of \"y\"*began as *\"tile\"*"},
        {from_a_workspace, ESCAPE "*began as bytes 32 to 63 of \"workspace\" in global memory*",
         .add_tensors = add_workspace},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void products(void **state) {
    (void)state;
    static const twin pairs[] = {
        {a_row_of_a_product,
         .report = ESCAPE "fixpipe *64 to 67 of \"y\"*28 to 31 of \"a\" in L0A*"},
        {a_column_of_a_product, .report = ESCAPE "*60 to 63 of \"y\"*252 to 255 of \"b\" in L0B*"},
        {the_column_in_a_later_row, .report = ESCAPE "*60 to 63 of \"y\"*252 to 255 of \"b\"*"},
        {k_padding_not_cleared, .report = ESCAPE "*0 to 3 of \"y\"*192 to 255 of \"b\"*"},
        {accumulates_onto_nothing,
         .report = ESCAPE "*80 to 83 of \"y\"*80 to 127 of \"c\" in L0C*"},
        {accumulation_keeps_them, .report = ESCAPE "*64 to 127 of \"y\"*28 to 31 of \"a\"*"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void instructions_of_our_own(void **state) {
    (void)state;
    static const twin pairs[] = {
        {own_without_lanes, .report = ESCAPE "*bytes 0 to 79 of \"y\"*76 to 127 of \"source\"*"},
        {own_sums_of_rows, .report = ESCAPE "*bytes 8 to 11 of \"y\"*of \"source\"*"},
        {own_narrowing, .report = ESCAPE "*bytes 38 to 39 of \"y\"*of \"source\"*"},
        {own_columns, .report = ESCAPE "*bytes 12 to 15 of \"y\"*of \"source\"*"},
        {own_columns_wrap_round,
         .report = ESCAPE "*bytes 4 to 7 of \"tile\"*56 to 71 of \"tile\"*"},
        {own_scratch,
         .report = ESCAPE "*32 to 63 of \"tile\" in UB, which sort on V *left undefined"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

static void other_ways_to_escape(void **state) {
    (void)state;
    static const twin pairs[] = {
        {gather_with_spare_indices,
         .report = ESCAPE "gather *takes indices from them in bytes 20 to 31 of \"offsets\"*"},
        {scalar_read,
         .report = ESCAPE "get *reads them from bytes 20 to 23 of \"sum\"*20 to 31 of \"part\"*"},
        {add_to_an_output_not_zeroed, .report = ESCAPE "*adds to them in bytes 0 to 31 of \"y\"*"},
        {add_of_spare_lanes,
         .report = ESCAPE "*writes them to bytes 28 to 31 of \"sums\"*\"tile\"*"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_and_elementwise_work),
        cmocka_unit_test(products),
        cmocka_unit_test(instructions_of_our_own),
        cmocka_unit_test(other_ways_to_escape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
