/* What differs between chips. Most kernels here are broken on one chip and correct on another. */
#include "tests/opt/pipe/twins.h"

static void vendor_chips_are_as_documented(void **state) {
    (void)state;
    static const char *const names[] = {"310p", "a2", "950"};
    static const size_t sizes[][TDP_MEMORIES] = {
        {256 << 10, 1024 << 10, 64 << 10, 64 << 10, 256 << 10, 0},
        {(184 << 10) - 256, 512 << 10, 64 << 10, 64 << 10, 128 << 10, 1 << 10},
        {248 << 10, 512 << 10, 64 << 10, 64 << 10, 256 << 10, 4 << 10}};
    static const size_t alignments[TDP_MEMORIES] = {32, 32, 512, 512, 64, 64};
    for (int i = 0; i < 3; i++) {
        const tdp_chip *chip = tdp_find_chip(names[i]);
        for (int memory = 0; memory < TDP_MEMORIES; memory++) {
            assert_int_equal(chip->size[memory], sizes[i][memory]);
            assert_int_equal(chip->alignment[memory], alignments[memory]);
        }
        assert_int_equal(chip->fractal_m, 16);
        assert_int_equal(chip->fractal_n, 16);
        assert_int_equal(chip->fractal_k_bytes, 32);
    }
}

static void an_impossible_chip_is_refused(void **state) {
    (void)state;
    static const char *const reasons[] = {
        "*empty fractal",   "*empty fractal",  "*alignment is 0",
        "*alignment is 0",  "*alignment is 0", "*0, 1 or 2 vector cores*",
        "*0 to 8 flag ids", "*no name",        "*no pipe S"};
    tdp_chip chips[TD_COUNT(reasons)];
    for (int i = 0; i < TD_COUNT(chips); i++) {
        chips[i] = *tdp_find_chip("tiny");
    }
    chips[0].fractal_m = 0;
    chips[1].fractal_n = 0;
    chips[2].alignment[0] = 0;
    chips[3].alignment[TDP_MEMORIES - 1] = 0;
    chips[4].product_alignment = 0;
    chips[5].vector_cores = 3;
    chips[6].reserved_flags = 9;
    chips[7].name = NULL;
    chips[8].reaches[TDP_S] = 0;
    for (int i = 0; i < TD_COUNT(chips); i++) {
        assert_outcome(tdp_machine_new(&(tdp_config){.chip = &chips[i]}), TD_FAILED, reasons[i]);
    }
}

KERNEL(both_kinds_of_pipe) {
    tdp_barrier(core, TDP_M);
    tdp_barrier(core, TDP_V);
}

KERNEL(vector_orders_matrix) {
    tdp_order(core, TDP_V, TDP_M, "computed");
    tdp_order(core, TDP_MTE1, TDP_V, "loaded");
}

KERNEL(fix_orders_vector) {
    tdp_order(core, TDP_FIX, s->broken ? TDP_V : TDP_M, "stored");
}

KERNEL(sums_leave_through_fix) {
    tdp_ptr sums = tdp_alloc(core, TDP_L0C, "sums", BYTES);
    tdp_fill(core, TDP_M, sums, 1, COUNT);
    tdp_barrier(core, TDP_PIPES);
    tdp_fixpipe(core, s->y, sums, tdp_row(BYTES));
}

KERNEL(sums_leave_through_ub) {
    tdp_ptr sums = tdp_alloc(core, TDP_L0C, "sums", BYTES),
            tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_M, sums, 1, COUNT);
    tdp_order(core, TDP_M, TDP_V, "summed");
    tdp_vector_copy(core, tile, sums, tdp_row(BYTES));
    tdp_order(core, TDP_V, TDP_MTE3, "moved");
    tdp_copy_out(core, s->y, tile, tdp_row(BYTES));
}

KERNEL(bias_from_ub) {
    tdp_ptr bias = tdp_alloc(core, TDP_UB, "bias", 64);
    tdp_vector_copy(core, tdp_alloc(core, TDP_L0C, "sums", 64), bias, tdp_row(64));
}

KERNEL(bias_from_the_table) {
    tdp_ptr bias = tdp_alloc(core, TDP_L1, "bias", 64);
    tdp_load(core, tdp_alloc(core, TDP_BT, "row", 64), bias, tdp_row(64));
}

KERNEL(padded_load) {
    tdp_pad_in(core, tdp_alloc(core, TDP_UB, "tile", 32), s->x, tdp_row(20));
}

KERNEL(short_store_of_our_own) {
    if (tdp_declare(core, TDP_MTE3, "store", TDP_HERE)) {
        tdp_writes(core, tdp_bytes(s->y, 20));
        tdp_admit(core);
    }
}

KERNEL(vector_after_vector) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_V, tile, 1, COUNT);
    tdp_vector(core, TDP_MUL, tile, tile, tile, COUNT);
}

KERNEL(all_of_ub) {
    tdp_alloc(core, TDP_UB, "all", core->chip->size[TDP_UB] + s->broken);
}

KERNEL(vector_in_place) {
    tdp_vector(core, TDP_ADD, s->y, s->x, s->x, COUNT);
}

KERNEL(writes_where_it_loads_from) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_fill(core, TDP_MTE2, s->broken ? s->y : tile, 1, COUNT);
}

KERNEL(vector_on_sums) {
    tdp_ptr tile = tdp_alloc(core, s->broken ? TDP_L0C : TDP_UB, "tile", BYTES);
    tdp_vector(core, TDP_ADD, tile, tile, tile, COUNT);
}

static void take_flags(tdp_core *core, tdp_pipe from, tdp_pipe to, int count) {
    tdp_flag flags[TDP_FLAG_IDS + 1];
    for (int i = 0; i < count; i++) {
        flags[i] = tdp_flag_alloc(core, from, to, "many");
    }
    for (int i = 0; i < count; i++) {
        tdp_flag_release(core, flags[i]);
    }
}

KERNEL(six_flags) {
    take_flags(core, TDP_V, TDP_S, 6 + s->broken);
}

KERNEL(eight_flags) {
    take_flags(core, TDP_V, TDP_S, 8 + s->broken);
}

KERNEL(three_flags_from_m) {
    take_flags(core, TDP_MTE1, TDP_M, 6);
    take_flags(core, TDP_M, TDP_MTE1, 3 + s->broken);
}

KERNEL(six_flags_from_m) {
    take_flags(core, TDP_M, TDP_MTE1, 6);
}

static void the_chips_differ(void **state) {
    (void)state;
    static const twin pairs[] = {
        {both_kinds_of_pipe,
         "wrong kind of core: \"barrier\" *needs V, which only a vector core of a2 has, but this "
         "is a matrix core, since \"barrier\" at test_chips.c:*",
         .right_chip = "310p"},
        {both_kinds_of_pipe, "wrong kind of core: *of 950 *", .chip = "950", .right_chip = "310p"},
        {vector_orders_matrix,
         "no such flag: *joins V and M, which a2 has in separate cores; use tdp_signal and "
         "tdp_await in a mixed phase",
         .right_chip = "310p"},
        {vector_orders_matrix, "no such flag: *950 has in sep*", .chip = "950",
         .right_chip = "310p"},
        {fix_orders_vector, "no such flag: *joins FIX and V*", .chip = "a2"},
        {fix_orders_vector, "no such pipe: *needs FIX, which 310p lacks", .chip = "310p",
         .right_chip = "950"},
        {sums_leave_through_fix, "no such pipe: \"fixpipe\" *310p lacks", .chip = "310p",
         .right_chip = "a2"},
        {sums_leave_through_fix, "no such pipe: *", .chip = "310p", .right_chip = "950"},
        {sums_leave_through_ub, "wrong kind of core: \"tile\" *needs UB*", .right_chip = "310p"},
        {bias_from_ub, "wrong kind of core: \"sums\" *needs L0C*", .right_chip = "310p"},
        {bias_from_ub, "wrong kind of core: *needs L0C*", .chip = "950", .right_chip = "310p"},
        {bias_from_the_table, "no such memory: *bias table, which 310p lacks", .chip = "310p",
         .right_chip = "a2"},
        {padded_load, "no such instruction: pad_in *310p has no padded copies", .chip = "310p",
         .right_chip = "a2"},
        {short_store_of_our_own,
         "no such instruction: store *rows of 20 bytes, but 310p has no padded copies",
         .chip = "310p", .right_chip = "950"},
        {vector_after_vector, "read-after-write*a barrier on V *", .right_chip = "950"},
        {vector_after_vector, "read-after-write*a barrier on V *", .chip = "310p",
         .right_chip = "950"},
        {all_of_ub, "UB overcommitted: *262144 are left", .chip = "310p", .also_fast = true},
        {all_of_ub, "UB overcommitted: *188160 are left", .chip = "a2", .also_fast = true},
        {all_of_ub, "UB overcommitted: *253952 are left", .chip = "950", .also_fast = true},
        {vector_in_place, "out of reach: *on tiny", .chip = "tiny", .right_chip = "host"},
        {writes_where_it_loads_from,
         .report = "out of reach: *writes \"y\" in global memory, which MTE2 can only read"},
        {vector_on_sums, "out of reach: *first operand, \"tile\", in L0C", .chip = "310p"},
        {six_flags, "out of flag ids: *all 6 of V->S allocated; a2 reserves the other 2",
         .chip = "a2"},
        {six_flags, "out of flag ids: *310p reserves the other 2", .chip = "310p"},
        {six_flags, "out of flag ids: *950 reserves the other 2", .chip = "950"},
        {eight_flags, "out of flag ids: *all 8 of V->S*", .chip = "host"},
        {three_flags_from_m, "out of flag ids: *all 3 of M->MTE1*the other 5", .chip = "a2"},
        {six_flags_from_m, "out of flag ids: *M->MTE1*", .right_chip = "950"},
        {six_flags_from_m, "out of flag ids: *M->MTE1*", .chip = "tiny", .right_chip = "310p"},
    };
    check_twins(pairs, sizeof pairs / sizeof *pairs);
}

/* ---- A user's own chip ---- */

/* Uses a little of everything that a chip describes, and is correct on 950. */
KERNEL(uses_every_field) {
    if (core->index == 0) {
        tdp_ptr tile = tdp_offset(tdp_alloc(core, TDP_UB, "tile", 1024), 32);
        tdp_pad_in(core, tile, s->x, tdp_row(20));
        tdp_order(core, TDP_MTE2, TDP_V, "loaded");
        tdp_fill(core, TDP_V, tile, 1, 8);
        tdp_fill(core, TDP_V, tile, 2, 8);
        return;
    }
    tdp_ptr a = tdp_alloc(core, TDP_L0A, "a", 256), b = tdp_alloc(core, TDP_L0B, "b", 256);
    tdp_ptr c = tdp_offset(tdp_alloc(core, TDP_L0C, "c", 32768), 1024);
    tdp_order(core, TDP_MTE1, TDP_M, "loaded");
    tdp_mmad(core, c, a, b, (tdp_product){64, 64, 1, false});
    tdp_mmad(core, c, a, b, (tdp_product){64, 64, 1, true});
}

static void each_field_of_a_chip_takes_effect(void **state) {
    (void)state;
    static const char *const reports[] = {"UB overcommitted: *512 are left",
                                          "misaligned access: *multiples of 48",
                                          "misaligned access: mmad *multiple of 2048",
                                          "read-after-write*barrier on M *",
                                          "read-after-write*barrier on M *",
                                          "out of reach: *which MTE2 cannot reach on mine",
                                          "no such pipe: *MTE1, which mine lacks",
                                          "no such instruction: *mine has no padded copies",
                                          "write-after-write*barrier on V *",
                                          "out of flag ids: *MTE2->V*mine reserves the other 8",
                                          "out of flag ids: *MTE1->M*"};
    tdp_chip chips[TD_COUNT(reports)];
    for (int i = 0; i < TD_COUNT(chips); i++) {
        chips[i] = *tdp_find_chip("950");
        chips[i].name = "mine";
    }
    chips[0].size[TDP_UB] = 512;
    chips[1].alignment[TDP_UB] = 48;
    chips[2].product_alignment = 2048;
    chips[3].fractal_m = 32;
    chips[4].fractal_n = 32;
    chips[5].reaches[TDP_MTE2] &= ~(1U << TDP_UB);
    chips[6].reaches[TDP_MTE1] = 0;
    chips[7].padded_copies = false;
    chips[8].vector_in_order = false;
    chips[9].reserved_flags = 8;
    chips[10].more_reserved_flags[TDP_MTE1][TDP_M] = 200;
    for (int i = 0; i < TD_COUNT(chips); i++) {
        check_twins(&(twin){uses_every_field, reports[i], .cores = 2, .own_chip = &chips[i],
                            .right_chip = "950"},
                    1);
    }
    tdp_chip split = *tdp_find_chip("310p");
    split.vector_cores = 1;
    check_twins(&(twin){vector_orders_matrix, "no such flag: *separate cores*", .own_chip = &split,
                        .right_chip = "310p"},
                1);
}

/* ---- Advice ---- */

typedef struct {
    tdp_pipe first, second;
    const char *advice; /* a report whose advice is to be followed, or "" */
    tdp_ptr y;
} pipe_pair;

static void write_y(tdp_core *core, tdp_pipe pipe, tdp_ptr y) {
    tdp_declare(core, pipe, "write", TDP_HERE);
    tdp_writes(core, tdp_bytes(y, 64));
    tdp_admit(core);
    tdp_flush(core, y, 64);
}

static bool advises(const pipe_pair *pair, const char *format) {
    char words[64];
    snprintf(words, sizeof words, format, tdp_pipe_name(pair->first), tdp_pipe_name(pair->second));
    return strstr(pair->advice, words) != NULL;
}

static void write_on_two_pipes(tdp_core *core, void *context) {
    const pipe_pair *pair = context;
    write_y(core, pair->first, pair->y);
    if (advises(pair, "an event %s->%s would")) {
        tdp_order(core, pair->first, pair->second, "written");
    } else if (advises(pair, "a barrier on %s would")) {
        tdp_barrier(core, pair->first);
    } else if (advises(pair, "a barrier on all pipes would")) {
        tdp_barrier(core, TDP_PIPES);
    }
    write_y(core, pair->second, pair->y);
}

static td_status run_pair(const tdp_chip *chip, pipe_pair pair, char *message) {
    _Alignas(TDP_CACHE_LINE) char y[64];
    tdp_machine *machine = tdp_machine_new(&(tdp_config){.chip = chip, .checked = true});
    pair.y = tdp_global(machine, "y", y, sizeof y, TDP_OUTPUT);
    tdp_run_phase(machine, 1, write_on_two_pipes, &pair);
    return tdp_machine_finish(machine, message, MESSAGE_SIZE);
}

/* Each chip is changed so that its pipes all reach one tensor, and is tried again with no flags. */
static void following_the_advice_mends_every_race(void **state) {
    (void)state;
    int races = 0;
    for (int variant = 0; variant < 2 * CHIPS; variant++) {
        tdp_chip chip = *nth_chip(variant / 2);
        chip.reserved_flags = variant % 2 ? TDP_FLAG_IDS : chip.reserved_flags;
        for (int pipe = 0; pipe < TDP_PIPES; pipe++) {
            chip.reaches[pipe] |= chip.reaches[pipe] ? 1U << TDP_GLOBAL : 0;
            chip.read_only[pipe] = 0;
        }
        for (int i = 0; i < TDP_PIPES * TDP_PIPES; i++) {
            char report[MESSAGE_SIZE] = "", after[MESSAGE_SIZE] = "";
            pipe_pair pair = {i / TDP_PIPES, i % TDP_PIPES, .advice = ""};
            run_pair(&chip, pair, report);
            if (!strstr(report, " race on ")) {
                assert_null(strstr(report, "an event"));
                continue;
            }
            races++;
            pair.advice = report;
            if (run_pair(&chip, pair, after) != TD_OK) {
                fail_msg("on %s, following '%s' gave '%s'", chip.name, report, after);
            }
        }
    }
    /* One core has 36 pairs of pipes on 310p and 37 elsewhere. S after S is no race, nor is V after
     * V on 950. */
    assert_int_equal(races, 2 * (35 + 4 * 36 - 1));
}

/* With the buffer's header added, these sizes would wrap to small ones. */
static void a_workspace_near_the_largest_size_fails(void **state) {
    (void)state;
    for (size_t below = 0; below < 256; below += 8) {
        char message[MESSAGE_SIZE];
        tdp_machine *machine = tdp_machine_new(&(tdp_config){.chip = tdp_find_chip("host")});
        assert_null(tdp_workspace(machine, "workspace", SIZE_MAX - below).data);
        assert_int_equal(tdp_machine_finish(machine, message, sizeof message), TD_FAILED);
    }
}

KERNEL(race_with_no_flag_left) {
    tdp_ptr tile = tdp_alloc(core, TDP_UB, "tile", BYTES);
    tdp_flag flags[6];
    for (int i = 0; i < TD_COUNT(flags); i++) {
        flags[i] = tdp_flag_alloc(core, TDP_MTE2, TDP_V, "held");
    }
    tdp_copy_in(core, tile, s->x, tdp_row(BYTES));
    if (!s->broken) {
        tdp_barrier(core, TDP_PIPES);
    }
    tdp_vector(core, TDP_ADD, tile, tile, tile, COUNT);
    for (int i = 0; i < TD_COUNT(flags); i++) {
        tdp_flag_release(core, flags[i]);
    }
}

static void advice_needs_no_flag_that_is_taken(void **state) {
    (void)state;
    check_twins(
        &(twin){race_with_no_flag_left, .report = "*a barrier on all pipes would order them"}, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vendor_chips_are_as_documented),
        cmocka_unit_test(an_impossible_chip_is_refused),
        cmocka_unit_test(the_chips_differ),
        cmocka_unit_test(each_field_of_a_chip_takes_effect),
        cmocka_unit_test(following_the_advice_mends_every_race),
        cmocka_unit_test(advice_needs_no_flag_that_is_taken),
        cmocka_unit_test(a_workspace_near_the_largest_size_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
