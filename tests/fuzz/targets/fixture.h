/* An open target with one small conv2d case, which tests then edit. Each test program also serves
 * as its own worker. */
#ifndef TD_TESTS_FUZZ_TARGETS_FIXTURE_H
#define TD_TESTS_FUZZ_TARGETS_FIXTURE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/targets/crash_site.h"
#include "fuzz/targets/target.h"
#include "tests/unit.h"

#define PLANTED PLUGINS "planted.so"

/* x and y start as 1x1x3x5 in f32. */
enum { FIXTURE_ELEMENTS = 15 };

typedef struct {
    td_target *target;
    td_case c;
    td_operands operands;
    td_values inputs;
    td_contract contract;
    td_request request;
    td_outcome outcome;
} fixture;

fixture *fixture_open(const char *spec);
void fixture_close(fixture *f);

/* cmocka fixtures, on the planted plug-in. */
int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

void fixture_set(fixture *f, const char *param, int axis, int64_t value);

/* Calls the plug-in with the hints act, tensor and at. */
void fixture_start(fixture *f, const char *act, const char *tensor, long at);
const td_outcome *fixture_finish(fixture *f);
const td_outcome *fixture_call(fixture *f, const char *act, const char *tensor, long at);

/* A plain call must succeed, with y equal to x. */
void fixture_expect_correct(fixture *f);

/* The last call must have had this kind and message, but for its site, and the next must be
 * unharmed by it. */
void fixture_expect(fixture *f, td_kind kind, const char *message);

void assert_contains(const char *text, const char *part);
bool is_worker(int argc, char **argv);

#endif
