#include "core/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool continues(unsigned char byte) {
    return (byte & 0xc0) == 0x80;
}

/* The bytes of the first character; 0 if it is cut short, overlong, a surrogate or too large. */
static size_t character_size(const unsigned char *bytes, size_t length) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (continues(bytes[0]) || bytes[0] >= 0xf8 || size > length) {
        return 0;
    }
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!continues(bytes[i])) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[size] || code > 0x10ffff || surrogate ? 0 : size;
}

size_t td_utf8_span(const char *text, size_t length) {
    size_t valid = 0;
    while (valid < length) {
        size_t size = character_size((const unsigned char *)text + valid, length - valid);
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

static bool starts_with(const char *text, size_t length, const char *mark) {
    return length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

size_t td_text_mark(const char *text, size_t length) {
    static const char mark[] = "\xef\xbb\xbf";
    return starts_with(text, length, mark) ? strlen(mark) : 0;
}

bool td_text_locate(const char *start, const char *at, td_error *error) {
    size_t line = 1, column = 1;
    for (const char *end; (end = memchr(start, '\n', (size_t)(at - start))); start = end + 1) {
        line++;
    }
    for (; start < at; start++) {
        column += !continues((unsigned char)*start);
    }
    return td_fail_within(error, "line %zu, column %zu", line, column);
}

bool td_text_check_encoding(const char *text, size_t length, td_error *error) {
    bool wide = starts_with(text, length, "\xff\xfe") || starts_with(text, length, "\xfe\xff") ||
                (length >= 2 && (!text[0] || !text[1]));
    size_t valid = wide ? 0 : td_utf8_span(text, length);
    if (valid == length) {
        return true;
    }
    td_fail(error, "the encoding is %s; save it as UTF-8", wide ? "UTF-16 or UTF-32" : "not UTF-8");
    return td_text_locate(text + td_text_mark(text, valid), text + valid, error);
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
