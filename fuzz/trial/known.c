#include "fuzz/trial/known.h"

#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/profile/word.h"
#include "core/text.h"

enum { LARGEST_FILE = 1 << 20 };

static char *trim(char *text) {
    size_t length = 0;
    text += td_text_trim(text, &length) - text;
    text[length] = '\0';
    return text;
}

static bool read_kinds(const char *list, unsigned *kinds, td_error *error) {
    char name[TD_NAME_SIZE];
    for (int i = 0; i < td_list_item(list, i, name, sizeof name); i++) {
        int kind = td_lookup(&td_kinds, name, error);
        if (kind < 0) {
            return false;
        }
        if (kind == TD_KIND_NONE || kind == TD_KIND_REFERENCE) {
            return td_fail(error, "kind=%s is no failure of a target", name);
        }
        *kinds |= 1U << kind;
    }
    return true;
}

/* Reads each kind=... and removes it from the text. A text without one covers every kind. */
static bool extract_kinds(char *text, unsigned *kinds, td_error *error) {
    static const char *const name[] = {"kind"};
    td_words words;
    bool ok = td_words_split(&words, text, NULL, error);
    for (int i = 0; ok && i < words.count; i++) {
        ok = strcmp(words.at[i].name, *name) != 0 || read_kinds(words.at[i].values, kinds, error);
    }
    char *others = ok ? td_words_without(&words, &(td_vocabulary){"name", 1, name}, error) : NULL;
    ok = others && memcpy(text, others, strlen(others) + 1);
    free(others);
    td_words_free(&words);
    *kinds = *kinds ? *kinds : ~0U;
    return ok;
}

/* Drops the profile parser's line number from the message: it saw only one line of the file. */
static bool fail_without_position(td_error *error) {
    static const char title[] = "filter line ";
    const char *rest = strstr(error->text, ": ");
    if (rest && strncmp(error->text, title, strlen(title)) == 0) {
        memmove(error->text, rest + 2, strlen(rest + 2) + 1);
    }
    return false;
}

static bool read_line(td_known *known, char *text, int number, int *lines_left, td_error *error) {
    char *words = trim(strsep(&text, "#"));
    if (!*words) {
        return true;
    }
    td_known_line *line = &known->lines[known->count++];
    line->number = number;
    line->reason = text ? trim(text) : "";
    if (!*line->reason) {
        return td_fail(error, "the line gives no reason; write one after a #");
    }
    if (!extract_kinds(words, &line->kinds, error)) {
        return false;
    }
    line->words = words;
    if (!*line->words) {
        return td_fail(error, "a kind alone would cover every case; add a word such as op=conv2d");
    }
    if (!td_profile_parse_filter(&line->filter, line->words, error)) {
        return fail_without_position(error);
    }
    *lines_left -= line->filter.count;
    return *lines_left >= 0 ||
           td_fail(error, "more lines than the limit of %d, counting one for each operator",
                   TD_MAX_PROFILE_LINES);
}

bool td_known_read(td_known *known, const char *path, td_error *error) {
    *known = (td_known){.path = path};
    size_t length = 0, lines = 1;
    if (!path) {
        return true;
    }
    known->text = td_file_read(path, LARGEST_FILE, &length, error);
    if (!known->text) {
        return td_fail_within(error, "--known");
    }
    if (!td_text_check_encoding(known->text, length, error)) {
        return td_fail_within(error, "%s", path);
    }
    if (strlen(known->text) != length) {
        return td_fail(error, "%s: holds a zero byte, so it is no text file", path);
    }
    for (size_t i = 0; i < length; i++) {
        lines += known->text[i] == '\n';
    }
    known->lines = calloc(lines, sizeof *known->lines);
    if (!known->lines) {
        return td_fail_system(error, "cannot hold %s", path);
    }
    char *rest = known->text + td_bom_length(known->text, length);
    int lines_left = TD_MAX_PROFILE_LINES;
    for (int number = 1; rest; number++) {
        if (!read_line(known, strsep(&rest, "\n"), number, &lines_left, error)) {
            return td_fail_within(error, "%s:%d", path, number);
        }
    }
    return true;
}

bool td_known_check_hints(const td_known *known, const td_declared_words *declared,
                          td_error *error) {
    for (int i = 0; known && i < known->count; i++) {
        char *others = td_take_hints(declared, known->lines[i].words, true, &(td_tuning){0}, error);
        if (!others) {
            return td_fail_within(error, "%s:%d", known->path, known->lines[i].number);
        }
        free(others);
    }
    return true;
}

void td_known_free(td_known *known) {
    for (int i = 0; i < known->count; i++) {
        td_profile_free(&known->lines[i].filter);
    }
    free(known->lines);
    free(known->text);
    *known = (td_known){0};
}

bool td_known_line_takes(const td_known_line *line, const td_case *c) {
    for (int i = 0; i < c->before_count; i++) {
        if (td_profile_match(&line->filter, &c->before[i])) {
            return true;
        }
    }
    return td_profile_match(&line->filter, c) != NULL;
}

td_known_line *td_known_find(const td_known *known, const td_case *c, td_kind kind) {
    for (int i = 0; known && i < known->count; i++) {
        td_known_line *line = &known->lines[i];
        if ((kind == TD_KIND_NONE || line->kinds >> kind & 1) && td_known_line_takes(line, c)) {
            return line;
        }
    }
    return NULL;
}

bool td_known_line_covers_all_kinds(const td_known_line *line) {
    return line->kinds == ~0U;
}

void td_known_line_count(td_known_line *line, td_kind kind) {
    if (kind == TD_KIND_NONE) {
        line->passed++;
    } else if (line->kinds >> kind & 1) {
        line->failed++;
    } else {
        line->mismatched++;
    }
}

bool td_known_line_is_stale(const td_known_line *line) {
    return line->failed == 0 && line->passed + line->mismatched > 0;
}
