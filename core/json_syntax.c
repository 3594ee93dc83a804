/* Says where and why a text is not JSON. cJSON does the parsing, but gives no reasons. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "core/json.h"
#include "core/text.h"

typedef struct {
    const char *start, *end; /* after any byte-order mark */
} source;

static bool starts_with(const source *s, const char *at, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)(s->end - at) >= length && strncasecmp(at, prefix, length) == 0;
}

static source source_of(const char *text, size_t length) {
    return (source){text + td_text_mark(text, length), text + length};
}

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static const char *skip_space(const source *s, const char *at) {
    while (at < s->end && is_space(*at)) {
        at++;
    }
    return at;
}

static bool fail_at(const source *s, const char *at, const char *cause, td_error *error) {
    td_fail(error, "%s", cause);
    return td_text_locate(s->start, at, error);
}

/* Moves *at from a string's opening quote to its closing one. */
static bool screen_string(const source *s, const char **at, td_error *error) {
    for (const char *c = *at + 1; c < s->end && *c != '\n' && *c != '\r'; c++) {
        if (*c == '"') {
            *at = c;
            return true;
        }
        if ((unsigned char)*c < ' ') {
            return fail_at(s, c, "a control character in a string needs an escape", error);
        }
        if (*c != '\\' || c + 1 == s->end) {
            continue;
        }
        if (starts_with(s, c, "\\u0000")) {
            return fail_at(s, c, "a string cannot hold \\u0000", error);
        }
        if (!c[1] || !strchr("\"\\/bfnrtu", c[1])) {
            return fail_at(s, c, "unknown escape; write a backslash as \\\\", error);
        }
        c++;
    }
    return fail_at(s, *at, "this string is not closed on its line", error);
}

/* What other languages allow outside strings and JSON does not; NULL if nothing. */
static const char *slip_at(const source *s, const char *at) {
    if (*at == ',') {
        const char *next = skip_space(s, at + 1);
        return next < s->end && (*next == ']' || *next == '}') ? "JSON allows no trailing comma"
                                                               : NULL;
    }
    if (*at == '#' || *at == '/') {
        return "JSON allows no comment; the key \"note\" holds free text";
    }
    if (*at == '\'' || (*at == '\xe2' && starts_with(s, at, "\xe2\x80\x9c"))) {
        return "a string needs plain double quotes";
    }
    if (*at == '`') {
        return "a Markdown fence is not JSON; remove it";
    }
    if (*at == '\xc2' && starts_with(s, at, "\xc2\xa0")) {
        return "a no-break space; type a plain one";
    }
    return (unsigned char)*at < ' ' && !is_space(*at) ? "a stray control character" : NULL;
}

static bool screen_structure(const source *s, td_error *error) {
    int depth = 0, values = 1;
    for (const char *at = s->start; at < s->end; at++) {
        if (*at == ' ' || (*at >= '0' && *at <= '9')) {
            continue;
        }
        const char *slip = slip_at(s, at);
        if (slip) {
            return fail_at(s, at, slip, error);
        }
        if (*at == '"' && !screen_string(s, &at, error)) {
            return false;
        }
        bool opens = *at == '[' || *at == '{';
        depth += opens - (*at == ']' || *at == '}');
        values += opens || *at == ',';
        if (depth > TD_JSON_MAX_DEPTH) {
            td_fail(error, "nesting is deeper than the limit of %d", TD_JSON_MAX_DEPTH);
        } else if (values > TD_JSON_MAX_VALUES) {
            td_fail(error, "more values than the limit of %d", TD_JSON_MAX_VALUES);
        } else {
            continue;
        }
        return td_text_locate(s->start, at, error);
    }
    return depth <= 0 || fail_at(s, s->end, "the text ends before its last bracket closes", error);
}

bool td_json_screen(const char *text, size_t length, td_error *error) {
    if (length > TD_JSON_MAX_BYTES) {
        return td_fail(error, "the text is larger than the limit of %d bytes", TD_JSON_MAX_BYTES);
    }
    source s = source_of(text, length);
    if (skip_space(&s, s.start) == s.end) {
        return td_fail(error, "the file is empty");
    }
    return td_text_check_encoding(text, length, error) && screen_structure(&s, error);
}

/* The last character before `at` that is not space, or 0. */
static char mark_before(const source *s, const char *at) {
    while (at > s->start && is_space(at[-1])) {
        at--;
    }
    return at > s->start ? at[-1] : '\0';
}

/* Explains the place at which cJSON gave up. */
static void fail_syntax(const source *s, const char *at, td_error *error) {
    static const char *const bare[] = {"nan", "inf", "-inf"};
    char mark = mark_before(s, at);
    const char *cause = mark && !strchr("{[,:", mark) ? "expected a comma, a colon or a bracket"
                                                      : "expected a value";
    if (*at == '\\') {
        cause = "a bad \\u escape";
    }
    /* cJSON steps over the first character of a key before it looks for the quote. */
    char earlier = at > s->start ? mark_before(s, at - 1) : '\0';
    if ((earlier == '{' || earlier == ',') && !strchr(" \t\r\n\"[]{-0123456789", at[-1])) {
        cause = "expected a key in double quotes";
        at--;
    }
    for (int i = 0; i < TD_COUNT(bare); i++) {
        if (starts_with(s, at, bare[i]) && mark && strchr("[,:", mark)) {
            cause = "write these as strings: \"nan\", \"inf\", \"-inf\"";
        }
    }
    fail_at(s, at, cause, error);
}

cJSON *td_json_parse(const char *text, size_t length, td_error *error) {
    if (!td_json_screen(text, length, error)) {
        return NULL;
    }
    source s = source_of(text, length);
    const char *stop = s.start;
    errno = 0;
    cJSON *root = cJSON_ParseWithLengthOpts(s.start, (size_t)(s.end - s.start), &stop, false);
    if (root && skip_space(&s, stop) == s.end) {
        return root;
    }
    if (root) {
        fail_at(&s, skip_space(&s, stop), "unexpected text after the end of the JSON", error);
    } else if (errno == ENOMEM) {
        td_fail_system(error, "cannot hold the JSON");
    } else {
        fail_syntax(&s, stop, error);
    }
    cJSON_Delete(root);
    return NULL;
}
