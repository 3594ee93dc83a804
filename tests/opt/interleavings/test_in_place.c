/* An instruction that works in place must follow its pipe's earlier reads of those bytes, although
 * its own read of them is the latest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#include <tilediff/pipe.h>

enum { COUNT = 8 };

static void double_then_square(tdp_core *core, void *with_barrier) {
    tdp_ptr x = tdp_alloc(core, TDP_UB, "x", COUNT * sizeof(float));
    tdp_ptr y = tdp_alloc(core, TDP_UB, "y", COUNT * sizeof(float));
    tdp_fill(core, TDP_V, x, 3, COUNT);
    tdp_barrier(core, TDP_V);
    tdp_vector(core, TDP_ADD, y, x, x, COUNT);
    if (*(bool *)with_barrier) {
        tdp_barrier(core, TDP_V);
    }
    tdp_vector(core, TDP_MUL, x, x, x, COUNT);
}

static void test_a_write_in_place_follows_earlier_reads(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        bool with_barrier = i;
        char report[1024] = "";
        tdp_config config = {.chip = tdp_find_chip("a2"), .checked = true};
        tdp_machine *machine = tdp_machine_new(&config);
        tdp_run_phase(machine, 1, double_then_square, &with_barrier);
        assert_int_equal(tdp_machine_finish(machine, report, sizeof report),
                         with_barrier ? TD_OK : TD_HAZARD);
        assert_true(with_barrier || strstr(report, "write-after-read race"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_write_in_place_follows_earlier_reads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
