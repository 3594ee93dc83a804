#include "cli/report/text_report.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report/case_data.h"
#include "cli/report/reach_report.h"
#include "fuzz/targets/definitions.h"
#include "fuzz/targets/sanitizer.h"

bool td_is_terminal(FILE *stream) {
    const char *terminal = getenv("TERM");
    return terminal && strcmp(terminal, "dumb") != 0 && isatty(fileno(stream));
}

void td_print_coloured(FILE *to, td_colour colour, const char *text) {
    const char *no_color = getenv("NO_COLOR");
    if (td_is_terminal(to) && !(no_color && no_color[0])) {
        fprintf(to, "\033[1;%dm%s\033[0m", (int)colour, text);
    } else {
        fputs(text, to);
    }
}

/* How much a report shows: the last lines of the target's output, the commonest reasons for
 * declining, and the calls that came before the failing one. */
enum { PRINTED_LINES = 12, COMMONEST_REASONS = 5, EARLIER_CALLS = 3 };

void td_print_plain(FILE *to, const char *text, const char *indent) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '\n') {
            fprintf(to, "%s%s", at[1] ? "\n" : "", at[1] ? indent : "");
        } else if ((*at < ' ' && *at != '\t') || *at == 0x7f) {
            fprintf(to, "\\x%02x", *at);
        } else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f) {
            fprintf(to, "\\u%04x", *++at); /* terminals also obey U+0080 to U+009F */
        } else {
            fputc(*at, to);
        }
    }
}

/* Appends a space, the flag, and the word, which is quoted if a shell would otherwise change it. */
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

static void append_definitions(char *text, size_t size, const td_runner_options *options) {
    for (int i = 0; i < options->defined_count; i++) {
        append_quoted(text, size, "--define ", options->defined[i]);
    }
    if (options->target.python) {
        append_quoted(text, size, "--python ", options->target.python);
    }
}

void td_check_command_line(const char *folder, const td_runner_options *options, char *text,
                           size_t size) {
    snprintf(text, size, "tilediff check");
    append_quoted(text, size, "", folder);
    append_definitions(text, size, options);
}

void td_replay_command(const td_op *op, const char *path, const td_runner_options *options,
                       char *text, size_t size) {
    const char *spec = options->target.spec;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(text, size, "tilediff %s", spec ? "replay" : "check");
    append_quoted(text, size, "", spec ? path : dirname(folder));
    if (spec && strcmp(spec, "opt") != 0) {
        append_quoted(text, size, "--target ", spec);
    }
    /* In `bench`, the definition may come from another of the targets. */
    if (spec && op->source && op->source->is_target && strcmp(op->source->file.spec, spec) != 0) {
        append_quoted(text, size, "--define ", op->source->file.spec);
    }
    append_definitions(text, size, options);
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
    size_t verb_end = strlen(text);
    append_quoted(text, size, "", from);
    size_t path_end = strlen(text);
    if (strncmp(command, text, path_end) != 0) {
        snprintf(text, size, "%s", command);
        return;
    }
    text[verb_end] = '\0';
    append_quoted(text, size, "", to);
    td_append(text, size, "%s", command + path_end);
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

static void print_case_data(FILE *to, const td_case *c) {
    char text[2 * TD_MESSAGE_SIZE];
    td_views_text(c, text, sizeof text);
    if (text[0]) {
        print_field(to, "views", text);
    }
    td_inputs_text(c, text, sizeof text);
    if (text[0]) {
        print_field(to, "inputs", text);
    }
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
    td_failure_message(failure, text, sizeof text);
    td_print_coloured(to, TD_RED, td_kinds.names[failure->kind]);
    fputs(": ", to);
    td_print_plain(to, text, "    ");
    fputc('\n', to);
    for (int i = 0; i < failure->c.before_count && i < EARLIER_CALLS; i++) {
        td_case_text(&failure->c.before[i], text, sizeof text);
        print_field(to, "after", text);
    }
    td_case_text(&failure->c, text, sizeof text);
    print_field(to, "case", text);
    print_case_data(to, &failure->c);
    print_diagnosis(to, &failure->diagnosis);
    const char *printed = failure->verdict.printed;
    if (printed[0]) {
        print_field(to, "printed",
                    td_sanitizer_report(printed) ? printed : last_lines(printed, PRINTED_LINES));
    }
    td_replay_command(failure->c.shape.op, path, options, text, sizeof text);
    print_field(to, "reproduce", text);
    if (failure->cut_short != TD_CUT_NOTHING) {
        bool is_large = failure->cut_short == TD_CUT_MINIMISING;
        char advice[sizeof text + 128] = "";
        td_append(advice, sizeof advice,
                  "%s did not finish; to go on:\ntilediff %s%s --minimise-time 10m",
                  is_large ? "minimising" : "the diagnosis", is_large ? "minimise" : "explain",
                  text + strlen("tilediff replay"));
        print_field(to, "cut short", advice);
    }
    fputc('\n', to);
    fflush(to);
}

static void print_messages(FILE *to, const char *label, const td_messages *messages,
                           int max_shown) {
    int64_t others = messages->others;
    for (int i = 0; i < messages->count; i++) {
        const td_message *message = &messages->at[i];
        char text[TD_MESSAGE_SIZE + 32];
        snprintf(text, sizeof text, message->count > 1 ? "%s (%" PRId64 " times)" : "%s",
                 message->text, message->count);
        if (i < max_shown) {
            print_field(to, label, text);
        } else {
            others += message->count;
        }
    }
    if (others > 0) {
        fprintf(to, "  %-9s %" PRId64 " more, in other words\n", label, others);
    }
}

void td_print_totals(FILE *to, const td_tally *tally, int findings, const char *untested,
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
        fputs(*untested ? "; " : "", to);
    } else if (!*untested) {
        td_print_coloured(to, TD_GREEN, "no findings");
    }
    if (*untested) {
        td_print_coloured(to, TD_YELLOW, untested);
    }
    fputc('\n', to);
    if (tally->avoided > 0) {
        fprintf(to, "  %-9s %" PRId64 " cases where a finding is already known\n", "avoided",
                tally->avoided);
    }
    if (tally->passed_over > 0) {
        fprintf(to, "  %-9s %" PRId64 " case%s passed over: %s\n", "time", tally->passed_over,
                tally->passed_over == 1 ? "" : "s",
                "too slow for the time left, or of a size that had used its share");
    }
    print_messages(to, "declined", &tally->reasons, COMMONEST_REASONS);
    print_messages(to, "warning", &tally->warnings, TD_MAX_MESSAGES);
    if (tally->zeros_pass > 0) {
        fprintf(to, "  %-9s an all-zero output would have passed %" PRId64 " of them (%.1f%%)\n",
                "weak", tally->zeros_pass, 100 * (double)tally->zeros_pass / (double)tally->cases);
    }
    if (tally->unjudged > 0) {
        fprintf(to, "  %-9s any value would have passed in %.3g%% of the output elements",
                "unjudged", 100 * (double)tally->unjudged / (double)tally->elements);
        if (tally->unjudged_cases > 0) {
            fprintf(to, ", and in all of %" PRId64 " case%s", tally->unjudged_cases,
                    tally->unjudged_cases == 1 ? "" : "s");
        }
        fputc('\n', to);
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

enum { LIST_WIDTH = 100, LIST_INDENT = 12 };

/* A labelled, comma-separated list that is being printed, wrapped at LIST_WIDTH columns. */
typedef struct {
    FILE *to;
    const char *label;
    int column; /* 0 before the first item */
} wrapped_list;

TD_PRINTF(2) static void list_add(wrapped_list *list, const char *format, ...) {
    char item[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item, sizeof item, format, arguments);
    va_end(arguments);
    int length = (int)strlen(item) + 2;
    if (list->column == 0) {
        fprintf(list->to, "  %-*s", LIST_INDENT - 2, list->label);
        list->column = LIST_INDENT;
    } else if (list->column + length > LIST_WIDTH) {
        fprintf(list->to, ",\n%*s", LIST_INDENT, "");
        list->column = LIST_INDENT;
    } else {
        fputs(", ", list->to);
    }
    td_print_plain(list->to, item, "");
    list->column += length;
}

static void list_end(const wrapped_list *list) {
    fputs(list->column > 0 ? "\n" : "", list->to);
}

void td_print_json_list(FILE *to, const cJSON *items) {
    wrapped_list list = {to, items->string, 0};
    for (const cJSON *item = items->child; item; item = item->next) {
        if (item->string) {
            list_add(&list, "%s %.0f", item->string, item->valuedouble);
        } else {
            list_add(&list, "%s", item->valuestring);
        }
    }
    list_end(&list);
}

static void print_nonzero_counts(FILE *to, const char *label, const char *const *names,
                                 const int64_t *counts, int count) {
    wrapped_list items = {to, label, 0};
    for (int i = 0; i < count; i++) {
        if (counts[i] > 0) {
            list_add(&items, "%s %" PRId64, names[i], counts[i]);
        }
    }
    list_end(&items);
}

/* Lists the fault classes (docs/campaigns.md) and the target's code paths that no case reached. A
 * class is marked "time" if a longer search could reach it, and "profile" if the target's profile
 * excludes it. */
static void print_never_exercised(FILE *to, const td_op *op, const td_op_tally *tally,
                                  unsigned allowed_classes) {
    wrapped_list items = {to, "never", 0};
    for (int i = 0; i < TD_FAULT_CLASSES; i++) {
        if (tally->classes[i] == 0 && (td_fault_classes_for(op) >> i & 1)) {
            list_add(&items, "%s (%s)", td_fault_class_name(i),
                     allowed_classes >> i & 1 ? "time" : "profile");
        }
    }
    for (int i = 0; i < tally->path_names.count; i++) {
        if (tally->paths[i] == 0) {
            list_add(&items, "%s", tally->path_names.words[i]);
        }
    }
    list_end(&items);
}

bool td_print_coverage(FILE *to, const td_campaign *campaign, td_error *error) {
    const char *class_names[TD_FAULT_CLASSES];
    unsigned allowed_classes[TD_MAX_OPS] = {0};
    if (!td_fault_classes_within(&campaign->space, allowed_classes, error)) {
        return false;
    }
    for (int i = 0; i < TD_FAULT_CLASSES; i++) {
        class_names[i] = td_fault_class_name(i);
    }
    for (int op = 0; op < td_op_count(); op++) {
        const td_op_tally *tally = &campaign->tally.ops[op];
        if (tally->cases == 0) {
            continue;
        }
        fprintf(to, "%s: %" PRId64 " cases\n", td_op_at(op)->name, tally->cases);
        print_nonzero_counts(to, "types", td_dtypes.names, tally->dtypes, TD_DTYPES);
        print_nonzero_counts(to, "layouts", td_layouts.names, tally->layouts, TD_LAYOUTS);
        print_nonzero_counts(to, "fills", td_fills.names, tally->fills, TD_FILLS);
        print_nonzero_counts(to, "classes", class_names, tally->classes, TD_FAULT_CLASSES);
        print_nonzero_counts(to, "paths", tally->path_names.words, tally->paths,
                             tally->path_names.count);
        print_never_exercised(to, td_op_at(op), tally, allowed_classes[op]);
        cJSON *reach = td_json_of_reach(td_op_at(op), &tally->reach, &campaign->space);
        td_print_reach(to, reach);
        cJSON_Delete(reach);
    }
    return true;
}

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
        fprintf(to, "no failure in %" PRId64 " case%s; the fault is gone, or needs other cases",
                ran, plural);
    }
    if (line->avoided > 0) {
        fprintf(to, "; the search left out %lld", (long long)line->avoided);
    }
}

void td_print_known(FILE *to, const td_known *known) {
    for (int i = 0; known && i < known->count; i++) {
        const td_known_line *line = &known->lines[i];
        fprintf(to, "  %-9s ", td_known_line_is_stale(line) ? "stale?" : "known");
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
