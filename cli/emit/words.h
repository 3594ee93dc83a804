/* Numbers as both languages write them. */
#ifndef TD_CLI_EMIT_WORDS_H
#define TD_CLI_EMIT_WORDS_H

#include <stdio.h>

#include "cli/emit/script.h"

/* Prints a tensor's values as quoted lines, which compile far faster than as many initialisers.
 * Each has a comma after it. c_test/types.h describes the words. */
void td_print_value_lines(FILE *to, const td_script_tensor *tensor);

/* "1, 2, 3" */
void td_print_integers(FILE *to, const int64_t *values, int count);

#endif
