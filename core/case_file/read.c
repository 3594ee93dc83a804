#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/case_file.h"
#include "core/case_file/sections.h"
#include "core/file.h"
#include "core/text.h"

/* The read_ functions leave the default in place when their key is absent. */
static bool read_word(const cJSON *object, const char *key, const td_vocabulary *vocabulary,
                      int *word, td_error *error) {
    const cJSON *item = td_json_member(object, key);
    if (!item) {
        return true;
    }
    if (!cJSON_IsString(item)) {
        td_json_fail_type(item, "a string", error);
    } else if ((*word = td_lookup(vocabulary, item->valuestring, error)) >= 0) {
        return true;
    }
    return td_fail_within(error, "%s", key);
}

static bool read_text(const cJSON *object, const char *key, char **text, td_error *error) {
    const cJSON *item = td_json_member(object, key);
    if (!item) {
        return true;
    }
    if (!cJSON_IsString(item)) {
        td_json_fail_type(item, "a string", error);
        return td_fail_within(error, "%s", key);
    }
    *text = strdup(item->valuestring);
    return *text || td_fail_system(error, "cannot hold %s", key);
}

static const td_op *read_op(const cJSON *item, td_error *error) {
    const td_op *op = NULL;
    if (cJSON_IsString(item)) {
        op = td_op_named(item->valuestring, error);
    } else {
        td_json_fail_type(item, "a string", error);
    }
    if (!op) {
        td_fail_within(error, "op");
    }
    return op;
}

static bool read_storage(td_case *c, const cJSON *root, td_error *error) {
    int dtype = c->dtype, layout = c->layout, guard = c->guard;
    if (!read_word(root, "dtype", &td_dtypes, &dtype, error) ||
        !read_word(root, "layout", &td_layouts, &layout, error) ||
        !read_word(root, "guard", &td_guards, &guard, error)) {
        return false;
    }
    c->dtype = (td_dtype)dtype;
    c->layout = (td_layout)layout;
    c->guard = (td_guard)guard;
    return true;
}

static bool read_data(td_case *c, const cJSON *data, td_error *error) {
    static const char *const names[] = {"fill", "seed"};
    int fill = c->fill;
    int64_t seed = (int64_t)c->seed;
    if (!td_json_object(data, &(td_vocabulary){"key", TD_COUNT(names), names}, error) ||
        !read_word(data, "fill", &td_fills, &fill, error)) {
        return false;
    }
    const cJSON *item = td_json_member(data, "seed");
    if (item && !td_json_integer(item, 0, TD_MAX_SEED, &seed, error)) {
        return td_fail_within(error, "seed");
    }
    c->fill = (td_fill)fill;
    c->seed = (uint64_t)seed;
    return true;
}

static bool read_hint(td_tuning *tuning, const cJSON *item, td_error *error) {
    char value[TD_HINT_SIZE + 1];
    int64_t number = cJSON_IsTrue(item);
    if (cJSON_IsString(item)) {
        size_t length = 0;
        const char *text = td_text_trim(item->valuestring, &length);
        snprintf(value, sizeof value, "%.*s", (int)length, text);
    } else if (cJSON_IsBool(item) ||
               td_json_integer(item, -TD_JSON_MAX_INTEGER, TD_JSON_MAX_INTEGER, &number, error)) {
        snprintf(value, sizeof value, "%" PRId64, number);
    } else {
        return td_json_fail_type(item, "a string or an integer", error);
    }
    for (char *letter = value; *letter; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    return td_tuning_add(tuning, item->string, value, error);
}

static bool read_tuning(td_case *c, const cJSON *tuning, td_error *error) {
    if (cJSON_IsObject(tuning) && cJSON_GetArraySize(tuning) > TD_MAX_HINTS) {
        return td_fail(error, "more hints than the limit of %d", TD_MAX_HINTS);
    }
    if (!td_json_object(tuning, NULL, error)) {
        return false;
    }
    for (const cJSON *item = tuning->child; item; item = item->next) {
        if (!read_hint(&c->tuning, item, error)) {
            return td_fail_within(error, "%.64s", item->string);
        }
    }
    return true;
}

static bool read_found(td_case *c, const cJSON *found, td_error *error) {
    static const char *const names[] = {"kind", "target", "version", "cpu", "message"};
    int kind = TD_KIND_NONE;
    if (!td_json_object(found, &(td_vocabulary){"key", TD_COUNT(names), names}, error) ||
        !read_word(found, "kind", &td_kinds, &kind, error)) {
        return false;
    }
    if (kind == TD_KIND_NONE) {
        return td_fail(error, "the key \"kind\" must name a kind of finding");
    }
    c->found.kind = (td_kind)kind;
    return read_text(found, "target", &c->found.target, error) &&
           read_text(found, "version", &c->found.version, error) &&
           read_text(found, "cpu", &c->found.cpu, error) &&
           read_text(found, "message", &c->found.message, error);
}

static bool read_section(td_case *c, const cJSON *root, const char *key,
                         bool (*read)(td_case *, const cJSON *, td_error *), td_error *error) {
    const cJSON *section = td_json_member(root, key);
    return !section || read(c, section, error) || td_fail_within(error, "%s", key);
}

static bool check_keys(const cJSON *root, td_error *error) {
    static const char *const names[] = {"op",    "params", "format", "dtype", "layout",
                                        "note",  "data",   "guard",  "views", "tuning",
                                        "found", "inputs", "expect", "before"};
    if (!td_json_format(root, TD_CASE_FORMAT, error) ||
        !td_json_object(root, &(td_vocabulary){"key", TD_COUNT(names), names}, error)) {
        return false;
    }
    const char *missing = !td_json_member(root, "op")       ? "op"
                          : !td_json_member(root, "params") ? "params"
                                                            : NULL;
    return !missing || td_fail(error, "the key \"%s\" is missing", missing);
}

/* All but `before`, `inputs` and `expect`, into a zeroed case. */
static bool read_description(td_case *c, const cJSON *root, td_operands *operands,
                             td_error *error) {
    const td_op *op = check_keys(root, error) ? read_op(td_json_member(root, "op"), error) : NULL;
    if (!op) {
        return false;
    }
    td_case_init(c, op);
    if (!read_storage(c, root, error) || !read_text(root, "note", &c->note, error) ||
        !td_read_params(&c->shape, td_json_member(root, "params"), error) ||
        !read_section(c, root, "data", read_data, error) ||
        !read_section(c, root, "tuning", read_tuning, error) ||
        !read_section(c, root, "found", read_found, error)) {
        return false;
    }
    if (!td_shape_check(&c->shape, c->dtype, error)) {
        return td_fail_within(error, "params");
    }
    td_shape_operands(&c->shape, c->dtype, operands);
    return td_read_views(c, root, operands, error);
}

/* All but `before`. Values come last, once the limits are known to hold. */
static bool read_case(td_case *c, const cJSON *root, td_limits limits, td_error *error) {
    td_operands operands;
    return read_description(c, root, &operands, error) && td_case_check(c, limits, error) &&
           td_read_values(c, root, &operands, error);
}

/* A call that cannot be read passes here: the full reading says why. */
static bool check_outlined_call(const cJSON *call, td_limits limits, td_error *error) {
    td_case c = {0};
    td_operands operands;
    bool valid = !read_description(&c, call, &operands, error) || td_case_check(&c, limits, error);
    td_case_free(&c);
    return valid;
}

/* Millions of values take seconds to parse, so a long file meets the limits without them first. */
static bool check_outline(const char *text, size_t length, td_limits limits, td_error *error) {
    cJSON *root = td_json_outline(text, length);
    bool valid = !root || check_outlined_call(root, limits, error);
    const cJSON *before = cJSON_IsObject(root) ? td_json_member(root, "before") : NULL;
    const cJSON *call = before && cJSON_IsArray(before) ? before->child : NULL;
    for (int i = 0; valid && call && i < TD_MAX_BEFORE; i++, call = call->next) {
        valid = check_outlined_call(call, limits, error) || td_fail_within(error, "before[%d]", i);
    }
    cJSON_Delete(root);
    return valid;
}

static bool read_before(td_case *c, const cJSON *list, td_limits limits, td_error *error) {
    if (!cJSON_IsArray(list)) {
        td_json_fail_type(list, "a list of cases", error);
        return td_fail_within(error, "before");
    }
    int count = cJSON_GetArraySize(list);
    if (count > TD_MAX_BEFORE) {
        return td_fail(error, "before: more cases than the limit of %d", TD_MAX_BEFORE);
    }
    if (count > 0 && !(c->before = calloc((size_t)count, sizeof *c->before))) {
        return td_fail_system(error, "cannot hold the cases of before");
    }
    for (const cJSON *item = list->child; item; item = item->next) {
        int i = c->before_count++;
        if (!read_case(&c->before[i], item, limits, error)) {
            return td_fail_within(error, "before[%d]", i);
        }
        if (td_json_member(item, "before")) {
            return td_fail(error, "before[%d]: these cases cannot have a before of their own", i);
        }
    }
    return true;
}

bool td_case_parse(td_case *c, const char *text, size_t length, td_limits limits, td_error *error) {
    *c = (td_case){0};
    cJSON *root =
        check_outline(text, length, limits, error) ? td_json_parse(text, length, error) : NULL;
    bool read = root && read_case(c, root, limits, error);
    const cJSON *before = read ? td_json_member(root, "before") : NULL;
    read = read && (!before || read_before(c, before, limits, error));
    cJSON_Delete(root);
    if (!read) {
        td_case_free(c);
        *c = (td_case){0};
    }
    return read;
}

bool td_case_read(td_case *c, const char *path, td_limits limits, td_error *error) {
    *c = (td_case){0};
    size_t length = 0;
    char *text = td_file_read(path, TD_JSON_MAX_BYTES, &length, error);
    if (!text) {
        return false;
    }
    bool read = td_case_parse(c, text, length, limits, error) || td_fail_within(error, "%s", path);
    free(text);
    return read;
}
