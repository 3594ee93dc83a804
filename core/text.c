#include "core/text.h"

#include <ctype.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_continuation_byte(unsigned char byte) {
    return (byte & 0xc0) == 0x80;
}

size_t td_utf8_decode(const char *text, size_t length, uint32_t *code_point) {
    enum { LAST_ASCII = 0x7f, LAST_UNICODE = 0x10ffff, LONGEST_SEQUENCE = 4 };
    if (length > 0 && (unsigned char)text[0] <= LAST_ASCII) {
        *code_point = (unsigned char)text[0];
        return 1;
    }
    /* The output has room for one character, so iconv stops after the first. */
    wchar_t character = 0;
    char *in = (char *)text, *out = (char *)&character;
    size_t in_left = length < LONGEST_SEQUENCE ? length : LONGEST_SEQUENCE;
    size_t out_left = sizeof character;
    iconv_t converter = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)converter == -1) {
        return 0;
    }
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    *code_point = (uint32_t)character;
    return *code_point <= LAST_UNICODE ? (size_t)(in - text) : 0;
}

size_t td_utf8_span(const char *text, size_t length) {
    size_t valid = 0;
    while (valid < length) {
        uint32_t code_point;
        size_t size = td_utf8_decode(text + valid, length - valid, &code_point);
        if (size == 0) {
            break;
        }
        valid += size;
    }
    return valid;
}

void td_utf8_repair(char *text) {
    size_t length = strlen(text);
    for (size_t at = td_utf8_span(text, length); at < length;
         at += td_utf8_span(text + at, length - at)) {
        text[at] = '?';
    }
}

static bool starts_with(const char *text, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

size_t td_bom_length(const char *text, size_t length) {
    static const char prefix[] = "\xef\xbb\xbf";
    return starts_with(text, length, prefix) ? strlen(prefix) : 0;
}

bool td_text_locate(const char *start, const char *at, td_error *error) {
    size_t line = 1, column = 1;
    for (const char *end; (end = memchr(start, '\n', (size_t)(at - start))); start = end + 1) {
        line++;
    }
    for (; start < at; start++) {
        column += !is_continuation_byte((unsigned char)*start);
    }
    return td_fail_within(error, "line %zu, column %zu", line, column);
}

bool td_text_check_encoding(const char *text, size_t length, td_error *error) {
    /* These start with a byte-order mark, or have a zero byte in their first character. */
    bool is_utf16_or_32 = starts_with(text, length, "\xff\xfe") ||
                          starts_with(text, length, "\xfe\xff") ||
                          (length >= 2 && (!text[0] || !text[1]));
    size_t valid = is_utf16_or_32 ? 0 : td_utf8_span(text, length);
    if (valid == length) {
        return true;
    }
    td_fail(error, "the encoding is %s; save it as UTF-8",
            is_utf16_or_32 ? "UTF-16 or UTF-32" : "not UTF-8");
    return td_text_locate(text + td_bom_length(text, valid), text + valid, error);
}

const char *td_text_trim(const char *text, size_t *length) {
    while (isspace((unsigned char)*text)) {
        text++;
    }
    for (*length = strlen(text); *length > 0 && isspace((unsigned char)text[*length - 1]);) {
        --*length;
    }
    return text;
}

bool td_text_integer(const char *text, size_t length, int64_t *value) {
    char digits[64] = "", *end = NULL;
    if (length == 0 || length >= sizeof digits || !isdigit((unsigned char)text[0])) {
        return false;
    }
    memcpy(digits, text, length);
    double number = strtod(digits, &end);
    if (end[0] == '^' && isdigit((unsigned char)end[1])) {
        number = pow(number, strtod(end + 1, &end));
    }
    *value = number < 0x1p63 ? (int64_t)number : INT64_MAX;
    return end == digits + length && number == floor(number);
}
