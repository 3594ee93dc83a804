#include "cli/report/html_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report/json_report.h"
#include "cli/report/reach_report.h"
#include "core/file.h"
#include "core/signature/signature.h"
#include "core/text.h"
#include "fuzz/engines/tally.h"

/* The text of style.css, which the build embeds. */
extern const unsigned char td_page_style[];

/* Writes arbitrary bytes as HTML text. Control characters and invalid UTF-8 appear as \xNN. */
static void write_escaped(FILE *to, const char *text) {
    const char *end = text + strlen(text);
    for (const char *valid_to = text; text < end; text++) {
        unsigned char byte = (unsigned char)*text;
        if (text >= valid_to) {
            valid_to = text + td_utf8_span(text, (size_t)(end - text));
        }
        if (text == valid_to || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t')) {
            fprintf(to, "\\x%02x", byte);
        } else {
            fprintf(to, strchr("<>&\"'", byte) ? "&#%d;" : "%c", byte);
        }
    }
}

static void write_field(FILE *to, const char *label, const char *text) {
    if (text[0]) {
        fprintf(to, "<dt>%s<dd><pre class=\"%s\">\n", label, label);
        write_escaped(to, text);
        fputs("</pre>\n", to);
    }
}

/* ---- Heat maps of each output element's error (see fuzz/triage/heat_map.h). ---- */

enum { CELL_PIXELS = 22, MAX_HEIGHT_PIXELS = 264 };

static void write_heat_legend(FILE *to) {
    static const char *const names[TD_HEAT_LEVELS] = {"exact",       "within the bound", "1 to 10",
                                                      "10 to 1,000", "1,000 to 10⁶",     "over 10⁶",
                                                      "non-finite",  "unwritten"};
    fputs("<p class=legend>Error over bound:", to);
    for (int level = 0; level < TD_HEAT_LEVELS; level++) {
        fprintf(to, " <span><i class=level%d></i>%s</span>", level, names[level]);
    }
    fputs("</p>\n", to);
}

/* Writes the tensor coordinates of position `index` along one side of a heat map. A side may be
 * several axes flattened into one. */
static void write_coordinates(FILE *to, const td_operand *output, const td_heat_side *side,
                              int64_t index) {
    int64_t step = side->extent;
    fputs("<span>", to);
    for (int axis = side->first; axis < side->end; axis++) {
        step /= output->dims[axis];
        fprintf(to, "%s%" PRId64, axis > side->first ? "," : "", index / step % output->dims[axis]);
    }
    fputs("</span>", to);
}

/* Writes the end labels and axis names of one side. `place` is the CSS class "down" or "across". */
static void write_axis(FILE *to, const char *place, const td_operand *output,
                       const td_heat_side *side) {
    fprintf(to, "<div class=\"ticks %s\">", place);
    write_coordinates(to, output, side, 0);
    if (side->extent > 1) {
        write_coordinates(to, output, side, side->extent - 1);
    }
    fprintf(to, "</div><div class=\"axis %s\">%s", place, place[0] == 'd' ? "↓" : "→");
    for (int axis = side->first; axis < side->end; axis++) {
        fputs(axis > side->first ? ", " : " ", to);
        write_escaped(to, output->axis_names[axis]);
    }
    if (side->per_cell > 1) {
        fprintf(to, " (worst of %" PRId64 " in a cell)", side->per_cell);
    }
    fputs("</div>", to);
}

/* Writes one rectangle for each run of equal cells in a row. Exact cells show the background. */
static void write_cells(FILE *to, const td_heat_view *view) {
    for (int row = 0; row < view->rows.cells; row++) {
        const uint8_t *levels = view->levels[row];
        for (int start = 0, end = 1; start < view->columns.cells; end++) {
            if (end < view->columns.cells && levels[end] == levels[start]) {
                continue;
            }
            if (levels[start] != TD_HEAT_EXACT) {
                fprintf(to, "<rect class=level%d x=%d y=%d width=%d height=1 />", levels[start],
                        start, row, end - start);
            }
            start = end;
        }
    }
}

static void write_view(FILE *to, const td_operand *output, const td_heat_view *view) {
    int rows = view->rows.cells, columns = view->columns.cells;
    int height = rows * CELL_PIXELS < MAX_HEIGHT_PIXELS ? rows * CELL_PIXELS : MAX_HEIGHT_PIXELS;
    fprintf(to, "<div class=map style=\"--width:%dpx\">", columns * CELL_PIXELS);
    write_axis(to, "down", output, &view->rows);
    fprintf(to,
            "<svg class=level0 role=img aria-label=\"Error over bound\" viewBox=\"0 0 %d %d\" "
            "preserveAspectRatio=none height=%d>",
            columns, rows, height);
    write_cells(to, view);
    fputs("</svg>", to);
    write_axis(to, "across", output, &view->columns);
    fputs(view->rows.first > 0 ? "<div class=note>worst over the other axes</div>" : "", to);
    fputs("</div>\n", to);
}

static void write_heat_map(FILE *to, const char *title, const td_heat_map *heat) {
    if (heat->count == 0) {
        return;
    }
    const td_operand *output = &heat->output;
    fprintf(to, "<figure><figcaption><b>%s</b>: %" PRId64 " of %" PRId64 " elements of %s[", title,
            heat->failed, output->count, output->name);
    for (int axis = 0; axis < output->rank && !output->is_scalar; axis++) {
        fprintf(to, "%s%" PRId64, axis ? "×" : "", output->dims[axis]);
    }
    fputs("] fail<br><code>", to);
    write_escaped(to, heat->words);
    fputs("</code></figcaption><div class=maps>\n", to);
    for (int view = 0; view < heat->count; view++) {
        write_view(to, output, &heat->views[view]);
    }
    fputs("</div></figure>\n", to);
}

/* ---- Passing cases: how close they came to the error bound, and what they exercised. ---- */

/* The passing cases of one type, binned by their largest ratio of error to bound. */
typedef struct {
    double counts[TD_RATIO_BINS], cases, max_count, largest_ratio;
} histogram;

static histogram over_all_operators(const cJSON *coverage, const char *dtype) {
    histogram sum = {0};
    for (const cJSON *op = coverage->child; op; op = op->next) {
        const cJSON *bins = cJSON_GetObjectItem(cJSON_GetObjectItem(op, "error_histogram"), dtype);
        for (int bin = 0; bins && bin < TD_RATIO_BINS; bin++) {
            double count = cJSON_GetNumberValue(cJSON_GetArrayItem(bins, bin));
            sum.counts[bin] += count;
            sum.cases += count;
            sum.max_count = fmax(sum.max_count, sum.counts[bin]);
        }
        sum.largest_ratio = fmax(
            sum.largest_ratio, td_json_number(cJSON_GetObjectItem(op, "error_over_bound"), dtype));
    }
    return sum;
}

static void write_error_histograms(FILE *to, const cJSON *coverage) {
    fputs("<h2>Error over bound, by type</h2>\n<p class=note>Each passing case counts once, by its "
          "worst element. The bound includes the output's own rounding, so a correct 16-bit "
          "result can come close to 1.</p>\n<div class=histograms>\n",
          to);
    for (int dtype = 0; dtype < TD_DTYPES; dtype++) {
        histogram errors = over_all_operators(coverage, td_dtypes.names[dtype]);
        if (errors.cases == 0) {
            continue;
        }
        fprintf(to, "<table class=card><caption><b>%s</b>: %.0f passed, largest %.3g</caption>\n",
                td_dtypes.names[dtype], errors.cases, errors.largest_ratio);
        for (int bin = 0; bin < TD_RATIO_BINS; bin++) {
            fprintf(to, "<tr><th>%s%g<td class=bar><i style=\"width:%.1f%%\"></i><td>%.0f\n",
                    bin ? "≤ " : "", td_ratio_edges[bin],
                    100 * errors.counts[bin] / errors.max_count, errors.counts[bin]);
        }
        fputs("</table>\n", to);
    }
    fputs("</div>\n", to);
}

/* Writes an object of counts, marking each zero as "never". Bit i of `supported` is clear if the
 * operator does not support member i; a zero is then left out. */
static void write_counts(FILE *to, const char *label, const cJSON *counts, unsigned supported) {
    if (!counts || !cJSON_IsObject(counts) || !counts->child) {
        return;
    }
    fprintf(to, "<dt>%s<dd class=counts>", label);
    unsigned unsupported = ~supported;
    for (const cJSON *item = counts->child; item; item = item->next, unsupported >>= 1) {
        bool exercised = item->valuedouble > 0;
        if (exercised || !(unsupported & 1)) {
            fputs(exercised ? "<span>" : "<span class=never>", to);
            write_escaped(to, item->string);
            fprintf(to, exercised ? " <b>%.0f</b></span> " : " <b>never</b></span> ",
                    item->valuedouble);
        }
    }
}

/* The style of a pair's cell. Each shade of a reached pair spans a factor of four. */
static const char *class_of_pair(td_pair_reach pair) {
    if (pair.state != TD_PAIR_REACHED) {
        return pair.state == TD_PAIR_RULED_OUT ? "ruled-out" : "too-small";
    }
    return pair.size <= 4 * TD_REACH_TILE    ? "far1"
           : pair.size <= 16 * TD_REACH_TILE ? "far2"
                                             : "far3";
}

/* A triangle with a cell for each pair of extents, and each extent alone on the diagonal. */
static void write_reach(FILE *to, const cJSON *reach) {
    if (!reach) {
        return;
    }
    fputs("<dt>largest<dd>", to);
    td_print_largest(to, reach);
    const cJSON *extents[TD_MAX_EXTENTS];
    int count = td_reach_extents(reach, extents);
    if (count == 0) {
        return;
    }
    fputs("\n<dt>reach<dd class=reach><table>\n", to);
    for (int row = 0; row < count; row++) {
        fputs("<tr><th scope=row>", to);
        write_escaped(to, extents[row]->string);
        for (int column = 0; column < row; column++) {
            td_pair_reach pair = td_reach_pair(reach, extents[column], extents[row]);
            fprintf(to, "<td class=%s>%.0f", class_of_pair(pair), pair.size);
        }
        fprintf(to, "<td class=alone>%.0f\n", extents[row]->valuedouble);
    }
    fputs("<tr><td>", to);
    for (int column = 0; column < count; column++) {
        fputs("<th scope=col>", to);
        write_escaped(to, extents[column]->string);
    }
    fputs("</table>\n", to);
}

static void write_reach_key(FILE *to) {
    fprintf(to,
            "<p class=note>The <b>reach</b> is the largest size that two extents both had in one "
            "case. Up to %d, a kernel with tiles of that size never ran a 2 × 2 grid on them.</p>\n"
            "<p class=\"counts reach\"><span class=too-small>too small (time)</span> "
            "<span class=ruled-out>ruled out (profile)</span> <span class=far1>over %d</span> "
            "<span class=far2>over %d</span> <span class=far3>over %d</span> "
            "<span class=alone>one extent alone</span></p>\n",
            TD_REACH_TILE, TD_REACH_TILE, 4 * TD_REACH_TILE, 16 * TD_REACH_TILE);
}

/* `corpus merge` has no definitions, so a defined operator is known only by its entry's signature.
 */
static void write_op_coverage(FILE *to, const cJSON *tally) {
    td_error ignored;
    const char *text = td_json_text(tally, "signature");
    td_signature *signature = *text ? td_signature_new("op", text, &ignored) : NULL;
    const td_op *op = signature ? &signature->op : td_op_named(tally->string, &ignored);
    fputs("<section class=card><h3>", to);
    write_escaped(to, tally->string);
    fprintf(to, ": %.0f cases</h3><dl>\n", td_json_number(tally, "cases"));
    write_field(to, "signature", text);
    write_counts(to, "types", cJSON_GetObjectItem(tally, "dtypes"), op ? op->dtypes : 0);
    write_counts(to, "layouts", cJSON_GetObjectItem(tally, "layouts"), op ? op->layouts : 0);
    write_counts(to, "fills", cJSON_GetObjectItem(tally, "fills"),
                 op ? (1U << td_usual_fills(op)) - 1 : 0);
    write_counts(to, "classes", cJSON_GetObjectItem(tally, "classes"), ~0U);
    write_counts(to, "paths", cJSON_GetObjectItem(tally, "paths"), ~0U);
    write_reach(to, cJSON_GetObjectItem(tally, "reach"));
    fputs("</dl></section>\n", to);
    free(signature);
}

static void write_coverage(FILE *to, const cJSON *coverage) {
    fputs("<h2>What was and was not exercised</h2>\n<p class=note>Counts of cases. An item "
          "marked <b>never</b> is outside the target's profile or the command's choice, or needs a "
          "longer search.</p>\n",
          to);
    const cJSON *with_reach = coverage->child;
    while (with_reach && !cJSON_HasObjectItem(with_reach, "reach")) {
        with_reach = with_reach->next;
    }
    if (with_reach) {
        write_reach_key(to);
    }
    for (const cJSON *tally = coverage->child; tally; tally = tally->next) {
        write_op_coverage(to, tally);
    }
    fputs("<p class=counts>", to);
    for (int index = 0; index < td_op_count(); index++) {
        const td_op *op = td_op_at(index);
        if (td_op_is_available(op) && !cJSON_HasObjectItem(coverage, op->name)) {
            fprintf(to, "<span class=never>%s <b>never</b></span>\n", op->name);
        }
    }
    fputs("</p>\n", to);
}

/* ---- Findings, totals and the page as a whole. ---- */

/* `found` supplies what the JSON lacks: earlier calls and heat maps. `corpus merge` passes NULL. */
static void write_finding(FILE *to, const cJSON *finding, const td_finding *found) {
    fputs("<section class=\"card finding\"><h3><span class=kind>", to);
    write_escaped(to, td_json_text(finding, "kind"));
    fputs("</span> in ", to);
    write_escaped(to, td_json_text(finding, "op"));
    fputs("</h3><dl>\n", to);
    write_field(to, "message", td_json_text(finding, "message"));
    for (int i = 0; found && i < found->failure.c.before_count && i < TD_LONGEST_EDITED_HISTORY;
         i++) {
        char words[1024];
        td_case_text(&found->failure.c.before[i], words, sizeof words);
        write_field(to, "after", words);
    }
    write_field(to, "case", td_json_text(finding, "words"));
    write_field(to, "signature", td_json_text(finding, "signature"));
    write_field(to, "views", td_json_text(finding, "views"));
    write_field(to, "inputs", td_json_text(finding, "inputs"));
    write_field(to, "pattern", td_json_text(finding, "pattern"));
    write_field(to, "seen on", td_json_text(finding, "seen_on"));
    write_field(to, "matters", td_json_text(finding, "matters"));
    write_field(to, "fails too", td_json_text(finding, "unaffected"));
    write_field(to, "printed", td_json_text(finding, "printed"));
    write_field(to, "target", td_json_text(finding, "target"));
    write_field(to, "file", td_json_text(finding, "case"));
    write_field(to, "reproduce", td_json_text(finding, "reproduce"));
    fputs("</dl>\n", to);
    if (found && found->heat.count + found->first_heat.count > 0) {
        write_heat_map(to, "Minimised", &found->heat);
        write_heat_map(to, "As first found", &found->first_heat);
        write_heat_legend(to);
    }
    fputs("</section>\n", to);
}

static void write_known(FILE *to, const cJSON *lines) {
    fputs(lines && lines->child ? "<h2>Known failures</h2>\n" : "", to);
    const cJSON *line = NULL;
    cJSON_ArrayForEach(line, lines) {
        fputs("<section class=card><dl>\n", to);
        write_field(to, "line", td_json_text(line, "words"));
        write_field(to, "reason", td_json_text(line, "reason"));
        write_field(to, "status", td_json_text(line, "status"));
        fputs("</dl></section>\n", to);
    }
}

static void write_messages(FILE *to, const char *heading, const cJSON *messages) {
    if (cJSON_GetArraySize(messages) == 0) {
        return;
    }
    fprintf(to, "<h2>%s</h2>\n<section class=card><dl>\n", heading);
    const cJSON *message = NULL;
    cJSON_ArrayForEach(message, messages) {
        fprintf(to, "<dt>%.0f &times;<dd><pre>\n", td_json_number(message, "count"));
        write_escaped(to, td_json_text(message, "message"));
        fputs("</pre>\n", to);
    }
    fputs("</dl></section>\n", to);
}

/* Whether the run tested all that it was asked to, so that "No findings" may be claimed. */
static bool is_complete(const cJSON *report) {
    int64_t unjudged = (int64_t)td_json_number(report, "unjudged_cases");
    return td_is_tested((int64_t)td_json_number(report, "cases") - unjudged,
                        (int64_t)td_json_number(report, "declined") + unjudged) &&
           !*td_json_text(report, "untested") && !*td_json_text(report, "error") &&
           !cJSON_IsTrue(cJSON_GetObjectItem(report, "interrupted")) &&
           cJSON_GetArraySize(cJSON_GetObjectItem(report, "missing")) == 0;
}

static void write_verdict(FILE *to, const cJSON *report, int findings) {
    if (findings > 0) {
        fprintf(to, "%d finding%s", findings, findings == 1 ? "" : "s");
    } else if (td_json_number(report, "failed") > 0) {
        fputs("Cases failed, but their files are missing", to); /* in `corpus merge` */
    } else if (cJSON_IsTrue(cJSON_GetObjectItem(report, "interrupted"))) {
        fputs("Interrupted", to);
    } else if (td_json_number(report, "cases") == td_json_number(report, "unjudged_cases")) {
        fputs("Nothing was tested", to);
    } else {
        fputs(is_complete(report) ? "No findings" : "Not fully tested", to);
    }
}

static void write_totals(FILE *to, const cJSON *report) {
    static const struct {
        const char *key, *label;
    } totals[] = {{"cases", "cases"},
                  {"failed", "failed"},
                  {"declined", "declined"},
                  {"avoided", "avoided"},
                  {"passed_over", "passed over to ration the time"},
                  {"zeros_pass", "would pass all zeros"},
                  {"seconds", "seconds"}};
    fputs("<p class=totals>", to);
    for (int i = 0; i < TD_COUNT(totals); i++) {
        double value = td_json_number(report, totals[i].key);
        if (cJSON_HasObjectItem(report, totals[i].key)) {
            fprintf(to, "<span><b>%.*f</b> %s</span>", value != floor(value), value,
                    totals[i].label);
        }
    }
    if (td_json_number(report, "unjudged") > 0) {
        fprintf(to, "<span><b>%.3g%%</b> of elements unjudged</span>",
                100 * td_json_number(report, "unjudged_share"));
    }
    fputs("</p>\n", to);
}

/* Says what the run or the page leaves out. Only `shown` of `count` findings are listed. */
static void write_caveats(FILE *to, const cJSON *report, int shown, int count) {
    if (cJSON_IsTrue(cJSON_GetObjectItem(report, "interrupted"))) {
        fputs("<p>The search was interrupted.</p>\n", to);
    }
    static const char *const keys[] = {"untested", "error"};
    for (int i = 0; i < TD_COUNT(keys); i++) {
        if (*td_json_text(report, keys[i])) {
            fputs("<p class=bad>", to);
            write_escaped(to, td_json_text(report, keys[i]));
            fputs("</p>\n", to);
        }
    }
    const cJSON *missing = cJSON_GetObjectItem(report, "missing");
    for (const cJSON *shard = missing ? missing->child : NULL; shard; shard = shard->next) {
        fprintf(to, "%s%s%s", shard == missing->child ? "<p class=bad>Missing shards: " : ", ",
                shard->valuestring, shard->next ? "" : ".</p>\n");
    }
    if (shown < count) {
        fprintf(to, "<p>The first %d findings are shown.</p>\n", shown);
    }
}

typedef struct {
    const cJSON *report;
    const td_findings *of_campaign;
} page_data;

static bool print_page(FILE *to, void *context) {
    const cJSON *report = ((const page_data *)context)->report;
    const td_findings *of_campaign = ((const page_data *)context)->of_campaign;
    const cJSON *findings = cJSON_GetObjectItem(report, "findings");
    const cJSON *coverage = cJSON_GetObjectItem(report, "coverage");
    int shown = cJSON_GetArraySize(findings);
    int count = shown + (int)td_json_number(report, "more_findings");
    fputs("<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=Content-Security-Policy "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>tilediff: ",
          to);
    write_verdict(to, report, count);
    fprintf(to, "</title>\n<style>\n%s</style>\n<p class=note>tilediff <code>",
            (const char *)td_page_style);
    write_escaped(to, td_json_text(report, "target"));
    fputs("</code>", to);
    if (cJSON_HasObjectItem(report, "seed")) {
        fprintf(to, ", seed %.0f", td_json_number(report, "seed"));
    }
    if (td_json_number(report, "shards") > 1) {
        fprintf(to, ", shard %.0f/%.0f", td_json_number(report, "shard"),
                td_json_number(report, "shards"));
    }
    bool passed = count == 0 && is_complete(report) && td_json_number(report, "failed") == 0;
    fprintf(to, "</p>\n<h1 class=%s>", passed ? "good" : "bad");
    write_verdict(to, report, count);
    fputs("</h1>\n", to);
    write_caveats(to, report, shown, count);
    write_totals(to, report);
    for (int i = 0; i < shown; i++) {
        write_finding(to, cJSON_GetArrayItem(findings, i), of_campaign ? of_campaign->at[i] : NULL);
    }
    write_messages(to, "Warnings", cJSON_GetObjectItem(report, "warnings"));
    write_messages(to, "Why cases were declined", cJSON_GetObjectItem(report, "declined_reasons"));
    write_known(to, cJSON_GetObjectItem(report, "known"));
    if (coverage && coverage->child) {
        write_error_histograms(to, coverage);
    }
    if (coverage) {
        write_coverage(to, coverage);
    }
    return true;
}

bool td_write_page(const char *path, cJSON *report, const td_findings *of_campaign,
                   td_error *error) {
    if (!td_file_print(path, print_page, &(page_data){report, of_campaign}, error)) {
        return false;
    }
    cJSON_DeleteItemFromObject(report, "report");
    td_json_add_text(report, "report", path);
    return true;
}

bool td_write_folder_page(const char *folder, cJSON *report, const td_findings *of_campaign,
                          td_error *error) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/report.html", folder) >= PATH_MAX) {
        return td_fail(error, "the report's path is too long");
    }
    return td_write_page(path, report, of_campaign, error);
}

bool td_write_merged_page(const char *folder, cJSON *report, const td_spool *findings,
                          td_error *error) {
    const cJSON *totals = cJSON_GetObjectItem(report, "campaigns");
    if (!totals && findings->count == 0) {
        return true;
    }
    cJSON *shown = totals ? cJSON_Duplicate(totals, true) : cJSON_CreateObject();
    cJSON_AddItemReferenceToObject(shown, "findings", findings->first);
    cJSON_AddNumberToObject(shown, "more_findings",
                            findings->count - cJSON_GetArraySize(findings->first));
    bool ok = td_write_folder_page(folder, shown, NULL, error);
    td_json_add_text(report, "report", td_json_text(shown, "report"));
    cJSON_Delete(shown);
    return ok;
}
