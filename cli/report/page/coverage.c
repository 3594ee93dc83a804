/* The sections on passing cases: how close they came to the bound, and what they exercised. */
#include <math.h>

#include "cli/report/json.h"
#include "cli/report/page/parts.h"
#include "fuzz/engines/tally.h"

typedef struct {
    double counts[TD_SHARE_BINS], cases, tallest, largest_share;
} histogram;

static histogram over_all_operators(const cJSON *coverage, const char *dtype) {
    histogram sum = {0};
    for (const cJSON *op = coverage->child; op; op = op->next) {
        const cJSON *bins = cJSON_GetObjectItem(cJSON_GetObjectItem(op, "error_histogram"), dtype);
        for (int bin = 0; bins && bin < TD_SHARE_BINS; bin++) {
            double count = cJSON_GetNumberValue(cJSON_GetArrayItem(bins, bin));
            sum.counts[bin] += count;
            sum.cases += count;
            sum.tallest = fmax(sum.tallest, sum.counts[bin]);
        }
        sum.largest_share = fmax(
            sum.largest_share, td_json_number(cJSON_GetObjectItem(op, "error_over_bound"), dtype));
    }
    return sum;
}

void td_page_errors(FILE *to, const cJSON *coverage) {
    fputs("<h2>Error over bound, by type</h2>\n<p class=note>Each passing case counts once, by its "
          "worst element. The bound includes the output's own rounding, so a correct 16-bit "
          "result can come close to 1.</p>\n<div class=histograms>\n",
          to);
    for (int dtype = 0; dtype < TD_DTYPES; dtype++) {
        histogram of = over_all_operators(coverage, td_dtypes.names[dtype]);
        if (of.cases == 0) {
            continue;
        }
        fprintf(to, "<table class=card><caption><b>%s</b>: %.0f passed, largest %.3g</caption>\n",
                td_dtypes.names[dtype], of.cases, of.largest_share);
        for (int bin = 0; bin < TD_SHARE_BINS; bin++) {
            fprintf(to, "<tr><th>%s%g<td class=bar><i style=\"width:%.1f%%\"></i><td>%.0f\n",
                    bin ? "≤ " : "", td_share_edges[bin], 100 * of.counts[bin] / of.tallest,
                    of.counts[bin]);
        }
        fputs("</table>\n", to);
    }
    fputs("</div>\n", to);
}

/* `meaningful` has a bit for each of the first members, and the rest all count. */
static void write_counts(FILE *to, const char *label, const cJSON *counts, unsigned meaningful) {
    if (!counts || !cJSON_IsObject(counts) || !counts->child) {
        return;
    }
    fprintf(to, "<dt>%s<dd class=counts>", label);
    unsigned excluded = ~meaningful;
    for (const cJSON *item = counts->child; item; item = item->next, excluded >>= 1) {
        bool met = item->valuedouble > 0;
        if (met || !(excluded & 1)) {
            fputs(met ? "<span>" : "<span class=never>", to);
            td_html_text(to, item->string);
            fprintf(to, met ? " <b>%.0f</b></span> " : " <b>never</b></span> ", item->valuedouble);
        }
    }
}

void td_page_coverage(FILE *to, const cJSON *coverage) {
    fputs("<h2>What was and was not exercised</h2>\n<p class=note>Counts of cases. An item "
          "marked <b>never</b> is outside the target's profile or the command's choice, or needs a "
          "longer search.</p>\n",
          to);
    for (int index = 0; index < td_op_count(); index++) {
        const td_op *op = td_op_at(index);
        const cJSON *tally = cJSON_GetObjectItem(coverage, op->name);
        if (!tally) {
            fprintf(to, "<p class=counts><span class=never>%s <b>never</b></span></p>\n", op->name);
            continue;
        }
        fprintf(to, "<section class=card><h3>%s: %.0f cases</h3><dl>\n", op->name,
                td_json_number(tally, "cases"));
        write_counts(to, "types", cJSON_GetObjectItem(tally, "dtypes"), op->dtypes);
        write_counts(to, "layouts", cJSON_GetObjectItem(tally, "layouts"), op->layouts);
        write_counts(to, "fills", cJSON_GetObjectItem(tally, "fills"), ~0U);
        write_counts(to, "classes", cJSON_GetObjectItem(tally, "classes"), ~0U);
        write_counts(to, "paths", cJSON_GetObjectItem(tally, "paths"), ~0U);
        fputs("</dl></section>\n", to);
    }
}
