/* Helpers for text from users and targets, which may hold any bytes. */
#ifndef TD_CORE_TEXT_H
#define TD_CORE_TEXT_H

#include <stdint.h>

#include "core/error.h"

/* Decodes the UTF-8 character at the start of `text`, reading at most `length` bytes. Returns its
 * size in bytes, or 0 if the bytes are not a valid character. */
size_t td_utf8_decode(const char *text, size_t length, uint32_t *code_point);

/* How many of the first `length` bytes are valid UTF-8. */
size_t td_utf8_span(const char *text, size_t length);

/* Makes a string valid UTF-8, in place: each stray byte becomes a question mark. */
void td_utf8_repair(char *text);

/* The length of the byte-order mark that a text starts with, or 0. */
size_t td_bom_length(const char *text, size_t length);

/* Whether a file's text is UTF-8. The message gives the line and the column. */
bool td_text_check_encoding(const char *text, size_t length, td_error *error);

/* Puts the line and column of `at`, in the text from `start`, before the message. Returns false. */
bool td_text_locate(const char *start, const char *at, td_error *error);

/* The part of a string between its outer blanks: sets its length, and returns its start. */
const char *td_text_trim(const char *text, size_t *length);

/* Reads a whole number without a sign, as people type it: 3, 3.0, 1e6 or 2^30. False unless it
 * fills all `length` characters. It is exact up to 2^53, and saturates. */
bool td_text_integer(const char *text, size_t length, int64_t *value);

#endif
