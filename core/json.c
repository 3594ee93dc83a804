#include "core/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

enum { LONG_TEXT = 1 << 20, LONG_LIST = 1 << 10 };

/* Returns the length of the copy. */
static size_t copy_without_long_lists(char *to, const char *from, size_t length) {
    size_t used = 0, list = 0; /* where the items of a list start, while it is flat */
    bool quoted = false, escaped = false;
    for (const char *c = from; c < from + length; c++) {
        if (quoted) {
            quoted = escaped || *c != '"';
            escaped = !escaped && *c == '\\';
        } else if (*c == '"') {
            quoted = true;
        } else if (*c == '[' || *c == '{' || *c == ']') {
            used = *c == ']' && list > 0 && used - list > LONG_LIST ? list : used;
            list = *c == '[' ? used + 1 : 0;
        }
        to[used++] = *c;
    }
    return used;
}

cJSON *td_json_outline(const char *text, size_t length) {
    td_error ignored;
    char *copy = length > LONG_TEXT && length <= TD_JSON_MAX_BYTES ? malloc(length) : NULL;
    size_t kept = copy ? copy_without_long_lists(copy, text, length) : length;
    cJSON *root = kept < length ? td_json_parse(copy, kept, &ignored) : NULL;
    free(copy);
    return root;
}

const cJSON *td_json_member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

bool td_json_fail_type(const cJSON *item, const char *wanted, td_error *error) {
    if (cJSON_IsNumber(item)) {
        return td_fail(error, "expected %s, found %.15g", wanted, item->valuedouble);
    }
    if (cJSON_IsString(item)) {
        return td_fail(error, "expected %s, found the string \"%.40s\"", wanted, item->valuestring);
    }
    const char *found = cJSON_IsArray(item)    ? "a list"
                        : cJSON_IsObject(item) ? "an object"
                        : cJSON_IsTrue(item)   ? "true"
                        : cJSON_IsFalse(item)  ? "false"
                                               : "null";
    return td_fail(error, "expected %s, found %s", wanted, found);
}

static bool is_listed(const td_vocabulary *keys, const char *key) {
    for (int i = 0; i < keys->count; i++) {
        if (strcmp(keys->names[i], key) == 0) {
            return true;
        }
    }
    return false;
}

bool td_json_object(const cJSON *item, const td_vocabulary *keys, td_error *error) {
    if (!cJSON_IsObject(item)) {
        return td_json_fail_type(item, "an object", error);
    }
    for (const cJSON *member = item->child; member; member = member->next) {
        if (keys && !is_listed(keys, member->string)) {
            return td_fail_unknown(error, keys, member->string);
        }
        if (td_json_member(item, member->string) != member) {
            return td_fail(error, "the key \"%s\" is repeated", member->string);
        }
    }
    return true;
}

bool td_json_integer(const cJSON *item, int64_t low, int64_t high, int64_t *value,
                     td_error *error) {
    if (!cJSON_IsNumber(item) || item->valuedouble != floor(item->valuedouble)) {
        return td_json_fail_type(item, "an integer", error);
    }
    if (item->valuedouble < (double)low || item->valuedouble > (double)high) {
        return td_fail(error, "%.17g is outside the range %" PRId64 " to %" PRId64,
                       item->valuedouble, low, high);
    }
    *value = (int64_t)item->valuedouble;
    return true;
}

bool td_json_format(const cJSON *object, int newest, td_error *error) {
    const cJSON *item = cJSON_IsObject(object) ? td_json_member(object, "format") : NULL;
    int64_t format = newest;
    if (item && !td_json_integer(item, 1, TD_JSON_MAX_INTEGER, &format, error)) {
        return td_fail_within(error, "format");
    }
    return format <= newest ||
           td_fail(error, "format: %" PRId64 " needs a newer tilediff; this one reads format %d",
                   format, newest);
}

bool td_json_list(const cJSON *item, int64_t count, td_error *error) {
    if (!cJSON_IsArray(item)) {
        return td_json_fail_type(item, "a list", error);
    }
    int found = cJSON_GetArraySize(item);
    return found == count || td_fail(error, "expected %" PRId64 " value%s, found %d", count,
                                     count == 1 ? "" : "s", found);
}

char *td_json_quote(const char *text) {
    cJSON *string = cJSON_CreateString(text);
    if (!string) {
        return NULL;
    }
    td_utf8_repair(string->valuestring);
    char *quoted = cJSON_PrintUnformatted(string);
    cJSON_Delete(string);
    return quoted;
}
