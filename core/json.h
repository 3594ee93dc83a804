/* JSON through cJSON, with the strictness and the messages that cJSON lacks. */
#ifndef TD_CORE_JSON_H
#define TD_CORE_JSON_H

#include <cjson/cJSON.h>
#include <stdint.h>

#include "core/names.h"

/* cJSON holds about 80 bytes for each value, so the count of values is what bounds memory. */
enum { TD_JSON_MAX_BYTES = 64 << 20, TD_JSON_MAX_VALUES = 1 << 22, TD_JSON_MAX_DEPTH = 16 };

/* The largest integer that every JSON reader holds exactly. */
#define TD_JSON_MAX_INTEGER ((INT64_C(1) << 53) - 1)

/* Checks the encoding and the limits, and names common mistakes such as comments and trailing
 * commas. It allocates nothing; td_json_parse calls it first. */
bool td_json_precheck(const char *text, size_t length, td_error *error);

/* A message gives the line, the column and the cause. The caller deletes the result. */
cJSON *td_json_parse(const char *text, size_t length, td_error *error);

/* Parses a long text with its long lists of values left empty, which is fast. Returns NULL if the
 * text is short or is not JSON. The caller deletes the result. */
cJSON *td_json_outline(const char *text, size_t length);

/* The value of a key, or NULL. Keys are case-sensitive. */
const cJSON *td_json_member(const cJSON *object, const char *key);

/* Fails with "expected WANTED, found ...". Returns false. */
bool td_json_fail_type(const cJSON *item, const char *wanted, td_error *error);

/* Whether this is an object with no key twice, and none outside `keys`. With NULL for `keys`
 * the time is quadratic, so bound the count first. */
bool td_json_object(const cJSON *item, const td_vocabulary *keys, td_error *error);

/* Reads an integer from `low` to `high`, both included. */
bool td_json_integer(const cJSON *item, int64_t low, int64_t high, int64_t *value, td_error *error);

/* Whether the object's "format", if it has one, is at most `newest`. Check this before the keys,
 * since a newer format may have others. */
bool td_json_format(const cJSON *object, int newest, td_error *error);

/* Whether this is a list of `count` items. */
bool td_json_list(const cJSON *item, int64_t count, td_error *error);

/* A JSON string literal, valid UTF-8 whatever `text` holds. The caller frees it with cJSON_free. */
char *td_json_quote(const char *text);

#endif
