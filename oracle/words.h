/* What the oracle's messages share. */
#ifndef TD_ORACLE_WORDS_H
#define TD_ORACLE_WORDS_H

#include "core/schema.h"

/* Appends "y[0,3,1,2]", for a logical row-major index. */
void td_append_element(char *text, size_t size, const td_operand *operand, int64_t index);

#endif
