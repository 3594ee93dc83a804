#include "fuzz/targets/sanitizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/integer.h"

#define SUMMARY "SUMMARY: "
#define UNDEFINED ": runtime error: "

enum { LINE_SIZE = 1024, SHOWN_FRAMES = 5, SHOWN_COLUMNS = 200 };

/* Copies the line at *at, and moves to the next. Returns false at the end of the text. */
static bool read_line(const char **at, char line[LINE_SIZE]) {
    if (!**at) {
        return false;
    }
    size_t length = strcspn(*at, "\n");
    snprintf(line, LINE_SIZE, "%.*s", (int)length, *at);
    *at += length + ((*at)[length] == '\n');
    return true;
}

const char *td_sanitizer_report(const char *printed) {
    char line[LINE_SIZE];
    const char *undefined = NULL; /* UBSan may carry on after a report, so the last one counts */
    for (const char *start = printed; read_line(&printed, line); start = printed) {
        if (strstr(line, "Sanitizer: ") && (strstr(line, "ERROR: ") || strstr(line, "WARNING: "))) {
            return start;
        }
        undefined = strstr(line, UNDEFINED) ? start : undefined;
    }
    return undefined;
}

/* The number of a stack's frame, from a line such as "  #1 0x7f01 in pack mine.c:12", or -1. */
static long frame_number(const char *line) {
    line += strspn(line, " ");
    return line[0] == '#' ? strtol(line + 1, NULL, 10) : -1;
}

/* Adds a frame to the site, unless it is the runtime's. Returns whether it did. Its place is a
 * source line or else (MODULE+OFFSET). ThreadSanitizer gives both, and no address. */
static bool append_frame(char site[TD_SITE_SIZE], char *line) {
    char *build = strstr(line, " (BuildId");
    if (build) {
        *build = '\0';
    }
    char *place = strrchr(line, ' ');
    if (!place || strstr(line, "sanitizer") || strstr(line, "__interceptor_") ||
        strstr(line, " __asan_")) {
        return false;
    }
    *place++ = '\0';
    place += *place == '(';
    place[strcspn(place, ")")] = '\0';
    const char *in = strstr(line, " in "), *number = strchr(line, '#');
    const char *function = in ? in + strlen(" in ") : number ? strchrnul(number, ' ') : "";
    function += strspn(function, " ");
    if (td_is_runtime(basename(place))) {
        return false;
    }
    /* C++ has a return type before the name, and arguments after it. */
    const char *end = function + (strncmp(function, "0x", 2) == 0 ? 0 : strcspn(function, "<(/"));
    end -= end > function && end[-1] == ' ';
    const char *space = in ? memrchr(function, ' ', (size_t)(end - function)) : NULL;
    function = space ? space + 1 : function;
    size_t length = (size_t)td_min(end - function, (int64_t)strcspn(function, " "));
    td_site_append_frame(site, function, length, basename(place));
    return true;
}

static void read_site(const char *report, char site[TD_SITE_SIZE]) {
    char line[LINE_SIZE];
    bool in_stack = false;
    for (int frames = 0; frames < TD_SITE_FRAMES && read_line(&report, line);) {
        char *undefined = strstr(line, UNDEFINED);
        if (undefined) {
            *undefined = '\0';
            td_site_append_frame(site, "", 0, basename(line));
            return;
        }
        bool is_frame = frame_number(line) >= 0;
        bool is_entry = strstr(line, " tilediff_") != NULL;
        frames += is_frame && append_frame(site, line);
        if (is_frame ? is_entry : in_stack) {
            return;
        }
        in_stack = is_frame;
    }
}

void td_sanitizer_summarise(const char *report, char *message, size_t size) {
    const char *summary = strstr(report, SUMMARY), *undefined = strstr(report, UNDEFINED);
    const char *line = summary     ? summary + strlen(SUMMARY)
                       : undefined ? undefined + strlen(": ")
                                   : report;
    char site[TD_SITE_SIZE] = "";
    read_site(report, site);
    td_append(message, size, "%.*s%s%s", (int)strcspn(line, "\n"), line,
              site[0] ? TD_SITE_MARK : "", site);
}

void td_sanitizer_excerpt(const char *report, char *text, size_t size) {
    char line[LINE_SIZE];
    text[0] = '\0';
    while (read_line(&report, line)) {
        if (line[0] && frame_number(line) < SHOWN_FRAMES &&
            strlen(text) + SHOWN_COLUMNS + 1 < size) {
            td_append(text, size, "%.*s\n", SHOWN_COLUMNS, line);
        }
        if (strstr(line, SUMMARY) == line) {
            return;
        }
    }
}
