#include "cli/report/known.h"

#include <inttypes.h>

#include "cli/report/json.h"
#include "cli/report/text.h"

static void print_outcome(FILE *to, const td_known_line *line) {
    int64_t ran = line->passed + line->failed + line->mismatched;
    const char *plural = ran == 1 ? "" : "s";
    if (ran == 0) {
        fputs("none of its cases ran", to);
    } else if (line->failed > 0) {
        fprintf(to, "still fails (%" PRId64 " of %" PRId64 " case%s)", line->failed, ran, plural);
    } else if (line->mismatched > 0) {
        fputs("fails, but not with the kind that it names", to);
    } else {
        fprintf(to, "now passes (%" PRId64 " case%s); remove it if the fault is mended", ran,
                plural);
    }
    if (line->avoided > 0) {
        fprintf(to, "; the search left out %lld", (long long)line->avoided);
    }
}

void td_print_known(FILE *to, const td_known *known) {
    for (int i = 0; known && i < known->count; i++) {
        const td_known_line *line = &known->lines[i];
        fprintf(to, "  %-9s ", td_known_line_is_stale(line) ? "stale" : "known");
        td_print_plain(to, known->path, "");
        fprintf(to, ":%d: ", line->number);
        print_outcome(to, line);
        fputs("\n            ", to);
        td_print_plain(to, line->words, "");
        fputs("  # ", to);
        td_print_plain(to, line->reason, "");
        fputc('\n', to);
    }
}

void td_json_add_known(cJSON *report, const td_known *known) {
    cJSON *lines = known && known->path ? cJSON_AddArrayToObject(report, "known") : NULL;
    for (int i = 0; lines && i < known->count; i++) {
        const td_known_line *line = &known->lines[i];
        cJSON *object = td_json_append(lines);
        td_json_add_text(object, "file", known->path);
        cJSON_AddNumberToObject(object, "line", line->number);
        td_json_add_text(object, "words", line->words);
        td_json_add_text(object, "reason", line->reason);
        td_json_add_text(object, "status",
                         td_known_line_is_stale(line) ? "stale"
                         : line->failed > 0           ? "fails"
                                                      : "untested");
        cJSON_AddNumberToObject(object, "passed", (double)line->passed);
        cJSON_AddNumberToObject(object, "failed", (double)line->failed);
        cJSON_AddNumberToObject(object, "failed_otherwise", (double)line->mismatched);
        cJSON_AddNumberToObject(object, "avoided", (double)line->avoided);
    }
}
