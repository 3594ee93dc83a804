/* cmocka, with the headers that it needs before it. */
#ifndef TD_TESTS_UNIT_H
#define TD_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka does not declare that a failed assertion never returns. */
#ifdef __clang_analyzer__
#undef assert_true
#undef assert_non_null
#define assert_true(condition) ((condition) ? (void)0 : __builtin_trap())
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#endif

#endif
