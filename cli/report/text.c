#include "cli/report/text.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "cli/report/colour.h"

enum { PRINTED_LINES = 12, COMMONEST_REASONS = 5 };

void td_print_plain(FILE *to, const char *text, const char *indent) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '\n') {
            fprintf(to, "%s%s", at[1] ? "\n" : "", at[1] ? indent : "");
        } else if ((*at < ' ' && *at != '\t') || *at == 0x7f) {
            fprintf(to, "\\x%02x", *at);
        } else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f) {
            fprintf(to, "\\u%04x", *++at); /* terminals obey the C1 controls too */
        } else {
            fputc(*at, to);
        }
    }
}

static void append_quoted(char *text, size_t size, const char *flag, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";
    const char *quote = word[0] && word[strspn(word, plain)] == '\0' ? "" : "'";
    td_append(text, size, " %s%s", flag, quote);
    for (; *word; word++) {
        td_append(text, size, *word == '\'' ? "'\\'%c" : "%c", *word);
    }
    td_append(text, size, "%s", quote);
}

void td_replay_command(const char *path, const td_runner_options *options, char *text,
                       size_t size) {
    const char *spec = options->target.spec;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(text, size, "tilediff %s", spec ? "replay" : "check");
    append_quoted(text, size, "", spec ? path : dirname(folder));
    if (spec && strcmp(spec, "opt") != 0) {
        append_quoted(text, size, "--target ", spec);
    }
    if (options->target.python) {
        append_quoted(text, size, "--python ", options->target.python);
    }
    for (int i = 0; i < options->assumed_count; i++) {
        append_quoted(text, size, "--assume ", options->assumed[i]);
    }
    for (int i = 0; i < options->set_count; i++) {
        append_quoted(text, size, "--set ", options->set[i]);
    }
    if (options->tolerance_text) {
        append_quoted(text, size, "--tolerance ", options->tolerance_text);
    }
    if (options->timeout > 0) {
        td_append(text, size, " --timeout %gs", options->timeout);
    }
}

void td_redirect_replay(const char *command, const char *from, const char *to, char *text,
                        size_t size) {
    snprintf(text, size, "tilediff replay");
    size_t verb = strlen(text);
    append_quoted(text, size, "", from);
    size_t start = strlen(text);
    if (strncmp(command, text, start) != 0) {
        snprintf(text, size, "%s", command);
        return;
    }
    text[verb] = '\0';
    append_quoted(text, size, "", to);
    td_append(text, size, "%s", command + start);
}

static void print_field(FILE *to, const char *label, const char *text) {
    fprintf(to, "  %-9s ", label);
    td_print_plain(to, text, "            ");
    fputc('\n', to);
}

static const char *last_lines(const char *text, int count) {
    const char *at = text + strlen(text);
    while (at > text && (at[-1] != '\n' || *at == '\0' || --count > 0)) {
        at--;
    }
    return at;
}

static void print_diagnosis(FILE *to, const td_diagnosis *diagnosis) {
    const char *labels[] = {"pattern", "seen on", "matters", "fails too"};
    const char *texts[] = {diagnosis->pattern, diagnosis->seen_on, diagnosis->matters,
                           diagnosis->unaffected};
    for (int i = 0; i < TD_COUNT(texts); i++) {
        if (texts[i][0]) {
            print_field(to, labels[i], texts[i]);
        }
    }
}

void td_print_failure(FILE *to, const td_failure *failure, const char *path,
                      const td_runner_options *options) {
    char text[PATH_MAX + 2 * TD_MESSAGE_SIZE];
    td_failure_words(failure, text, sizeof text);
    td_print_coloured(to, TD_RED, td_kinds.names[failure->kind]);
    fputs(": ", to);
    td_print_plain(to, text, "    ");
    fputc('\n', to);
    for (int i = 0; i < failure->c.before_count && i < 3; i++) {
        td_case_words(&failure->c.before[i], text, sizeof text);
        print_field(to, "after", text);
    }
    td_case_words(&failure->c, text, sizeof text);
    print_field(to, "case", text);
    print_diagnosis(to, &failure->diagnosis);
    if (failure->verdict.printed[0]) {
        print_field(to, "printed", last_lines(failure->verdict.printed, PRINTED_LINES));
    }
    td_replay_command(path, options, text, sizeof text);
    print_field(to, "reproduce", text);
    fputc('\n', to);
    fflush(to);
}

static void print_messages(FILE *to, const char *label, const td_messages *messages, int most) {
    int64_t others = messages->others;
    for (int i = 0; i < messages->count; i++) {
        const td_message *message = &messages->at[i];
        char text[TD_MESSAGE_SIZE + 32];
        snprintf(text, sizeof text, message->count > 1 ? "%s (%" PRId64 " times)" : "%s",
                 message->text, message->count);
        if (i < most) {
            print_field(to, label, text);
        } else {
            others += message->count;
        }
    }
    if (others > 0) {
        fprintf(to, "  %-9s %" PRId64 " more, in other words\n", label, others);
    }
}

void td_print_totals(FILE *to, const td_tally *tally, int findings, const char *gap,
                     double seconds) {
    fprintf(to, "%" PRId64 " case%s in %.1f s", tally->cases, tally->cases == 1 ? "" : "s",
            seconds);
    if (tally->cases >= 1000) {
        fprintf(to, " (%.0f a second)", (double)tally->cases / seconds);
    }
    fprintf(to, ", %" PRId64 " declined, ", tally->declined);
    if (findings > 0) {
        char verdict[32];
        snprintf(verdict, sizeof verdict, "%d finding%s", findings, findings == 1 ? "" : "s");
        fprintf(to, "%" PRId64 " failed: ", tally->failed);
        td_print_coloured(to, TD_RED, verdict);
        fputs(*gap ? "; " : "", to);
    } else if (!*gap) {
        td_print_coloured(to, TD_GREEN, "no findings");
    }
    if (*gap) {
        td_print_coloured(to, TD_YELLOW, gap);
    }
    fputc('\n', to);
    if (tally->avoided > 0) {
        fprintf(to, "  %-9s %" PRId64 " cases where a finding is already known\n", "avoided",
                tally->avoided);
    }
    print_messages(to, "declined", &tally->reasons, COMMONEST_REASONS);
    print_messages(to, "warning", &tally->warnings, TD_MAX_MESSAGES);
    if (tally->zeros_pass > 0) {
        fprintf(to, "  %-9s an all-zero output would have passed %" PRId64 " of them (%.1f%%)\n",
                "weak", tally->zeros_pass, 100 * (double)tally->zeros_pass / (double)tally->cases);
    }
}

void td_print_page_path(FILE *to, const cJSON *report) {
    const char *path = cJSON_GetStringValue(cJSON_GetObjectItem(report, "report"));
    if (path) {
        fputs("report: ", to);
        td_print_plain(to, path, "");
        fputc('\n', to);
    }
}
