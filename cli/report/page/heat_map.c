/* Heat maps as SVG that stretches, between labels in HTML that do not. */
#include <inttypes.h>

#include "cli/report/page/parts.h"

enum { CELL_PIXELS = 22, MOST_PIXELS_HIGH = 264 };

void td_page_heat_legend(FILE *to) {
    static const char *const names[TD_HEAT_LEVELS] = {"exact",       "within the bound", "1 to 10",
                                                      "10 to 1,000", "1,000 to 10⁶",     "over 10⁶",
                                                      "non-finite",  "unwritten"};
    fputs("<p class=legend>Error over bound:", to);
    for (int level = 0; level < TD_HEAT_LEVELS; level++) {
        fprintf(to, " <span><i class=level%d></i>%s</span>", level, names[level]);
    }
    fputs("</p>\n", to);
}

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

static void write_axis(FILE *to, const char *place, const td_operand *output,
                       const td_heat_side *side) {
    fprintf(to, "<div class=\"ticks %s\">", place);
    write_coordinates(to, output, side, 0);
    if (side->extent > 1) {
        write_coordinates(to, output, side, side->extent - 1);
    }
    fprintf(to, "</div><div class=\"axis %s\">%s", place, place[0] == 'd' ? "↓" : "→");
    for (int axis = side->first; axis < side->end; axis++) {
        fprintf(to, "%s %s", axis > side->first ? "," : "", output->axis_names[axis]);
    }
    if (side->per_cell > 1) {
        fprintf(to, " (worst of %" PRId64 " in a cell)", side->per_cell);
    }
    fputs("</div>", to);
}

/* One rectangle for each run of equal cells. */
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
    int height = rows * CELL_PIXELS < MOST_PIXELS_HIGH ? rows * CELL_PIXELS : MOST_PIXELS_HIGH;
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

void td_page_heat(FILE *to, const char *title, const td_heat *heat) {
    if (heat->count == 0) {
        return;
    }
    const td_operand *output = &heat->output;
    fprintf(to, "<figure><figcaption><b>%s</b>: %" PRId64 " of %" PRId64 " elements of %s", title,
            heat->failed, output->count, output->name);
    for (int axis = 0; axis < output->rank; axis++) {
        fprintf(to, "%s%" PRId64, axis ? "×" : "[", output->dims[axis]);
    }
    fputs("] fail<br><code>", to);
    td_html_text(to, heat->words);
    fputs("</code></figcaption><div class=maps>\n", to);
    for (int view = 0; view < heat->count; view++) {
        write_view(to, output, &heat->views[view]);
    }
    fputs("</div></figure>\n", to);
}
