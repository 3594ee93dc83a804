#include "core/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/text.h"

static bool starts_with(const char *at, const char *end, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)(end - at) >= length && strncasecmp(at, prefix, length) == 0;
}

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static const char *skip_space(const char *at, const char *end) {
    while (at < end && is_space(*at)) {
        at++;
    }
    return at;
}

static bool fail_at(const char *start, const char *at, const char *cause, td_error *error) {
    td_fail(error, "%s", cause);
    return td_text_locate(start, at, error);
}

/* Moves *at from a string's opening quote to its closing one, and returns NULL. Otherwise returns
 * what is wrong at *at. cJSON would accept a control character, and cut a string at \u0000. */
static const char *skip_string(const char **at, const char *end) {
    for (const char *c = *at + 1; c < end && *c != '\n' && *c != '\r'; c++) {
        if (*c == '"') {
            *at = c;
            return NULL;
        }
        if ((unsigned char)*c < ' ' || (*c == '\\' && starts_with(c, end, "\\u0000"))) {
            *at = c;
            return "a string cannot hold \\u0000, or a control character without an escape";
        }
        if (*c == '\\' && c + 1 < end) {
            c++;
        }
    }
    return "this string is not closed on its line";
}

/* Names a common mistake that starts at `at`, which is outside any string, or returns NULL. */
static const char *common_mistake(const char *at, const char *end) {
    static const char comment[] = "JSON allows no comment; the key \"note\" holds free text";
    static const char quotes[] = "a string needs plain double quotes";
    static const char nonfinite[] = "write these as strings: \"nan\", \"inf\", \"-inf\"";
    static const struct {
        const char *text, *cause;
    } mistakes[] = {
        {"#", comment},
        {"/", comment},
        {"'", quotes},
        {"\u201c", quotes},
        {"nan", nonfinite},
        {"inf", nonfinite},
        {"-inf", nonfinite},
        {"`", "a Markdown fence is not JSON; remove it"},
        {"\u00a0", "a no-break space; type a plain one"},
    };
    if (*at == ',') {
        const char *next = skip_space(at + 1, end);
        bool is_trailing = next < end && (*next == ']' || *next == '}');
        return is_trailing ? "JSON allows no trailing comma" : NULL;
    }
    for (int i = 0; i < TD_COUNT(mistakes); i++) {
        if (starts_with(at, end, mistakes[i].text)) {
            return mistakes[i].cause;
        }
    }
    return (unsigned char)*at < ' ' ? "a stray control character" : NULL;
}

bool td_json_precheck(const char *text, size_t length, td_error *error) {
    if (length > TD_JSON_MAX_BYTES) {
        return td_fail(error, "the text is larger than the limit of %d bytes", TD_JSON_MAX_BYTES);
    }
    const char *start = text + td_bom_length(text, length), *end = text + length;
    if (skip_space(start, end) == end) {
        return td_fail(error, "the file is empty");
    }
    if (!td_text_check_encoding(text, length, error)) {
        return false;
    }
    int depth = 0, values = 1;
    for (const char *at = start; at < end; at++) {
        if (is_space(*at) || (*at >= '0' && *at <= '9') || *at == '.') {
            continue;
        }
        const char *mistake = *at == '"' ? skip_string(&at, end) : common_mistake(at, end);
        if (mistake) {
            return fail_at(start, at, mistake, error);
        }
        bool opens = *at == '[' || *at == '{';
        depth += opens - (*at == ']' || *at == '}');
        values += opens || *at == ',';
        if (depth > TD_JSON_MAX_DEPTH) {
            td_fail(error, "nesting is deeper than the limit of %d", TD_JSON_MAX_DEPTH);
            return td_text_locate(start, at, error);
        }
        if (values > TD_JSON_MAX_VALUES) {
            td_fail(error, "more values than the limit of %d", TD_JSON_MAX_VALUES);
            return td_text_locate(start, at, error);
        }
    }
    return depth <= 0 || fail_at(start, end, "the text ends before its last bracket closes", error);
}

cJSON *td_json_parse(const char *text, size_t length, td_error *error) {
    if (!td_json_precheck(text, length, error)) {
        return NULL;
    }
    const char *start = text + td_bom_length(text, length), *end = text + length, *stop = start;
    errno = 0;
    cJSON *root = cJSON_ParseWithLengthOpts(start, (size_t)(end - start), &stop, false);
    if (root && skip_space(stop, end) == end) {
        return root;
    }
    if (root) {
        fail_at(start, skip_space(stop, end), "unexpected text after the end of the JSON", error);
    } else if (errno == ENOMEM) {
        td_fail_system(error, "cannot hold the JSON");
    } else if (*stop == '\\') {
        fail_at(start, stop, "a bad escape; write a backslash as \\\\", error);
    } else { /* cJSON reports a position but no cause. */
        fail_at(start, stop, "expected a value, a key in double quotes, a comma or a colon", error);
    }
    cJSON_Delete(root);
    return NULL;
}

/* td_json_outline skips texts of up to LONG_TEXT bytes, and empties lists of more than LONG_LIST
 * bytes. */
enum { LONG_TEXT = 1 << 20, LONG_LIST = 1 << 10 };

/* Copies JSON text, leaving out the items of each long list that holds no list or object. Returns
 * the length of the copy. */
static size_t copy_without_long_lists(char *to, const char *from, size_t length) {
    /* `list` is where the current list's items start in `to`, or 0 if it is not flat. */
    size_t used = 0, list = 0;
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
