/* What a campaign did and did not exercise, as wrapped lists. */
#include <inttypes.h>

#include "cli/report/list.h"
#include "cli/report/text.h"

static void print_counts(FILE *to, const char *label, const char *const *names,
                         const int64_t *counts, int count) {
    td_list items = {to, label, 0};
    for (int i = 0; i < count; i++) {
        if (counts[i] > 0) {
            td_list_add(&items, "%s %" PRId64, names[i], counts[i]);
        }
    }
    td_list_end(&items);
}

static void print_unmet(FILE *to, const td_op *op, const td_op_tally *tally,
                        unsigned within_reach) {
    td_list items = {to, "never", 0};
    for (int i = 0; i < TD_CLASSES; i++) {
        if (tally->classes[i] == 0 && (td_classes_for(op) >> i & 1)) {
            td_list_add(&items, "%s (%s)", td_class_name(i),
                        within_reach >> i & 1 ? "time" : "profile");
        }
    }
    for (int i = 0; i < tally->path_names.count; i++) {
        if (tally->paths[i] == 0) {
            td_list_add(&items, "%s", tally->path_names.words[i]);
        }
    }
    td_list_end(&items);
}

bool td_print_coverage(FILE *to, const td_campaign *campaign, td_error *error) {
    const char *class_names[TD_CLASSES];
    unsigned within_reach[TD_MAX_OPS] = {0};
    if (!td_classes_within(&campaign->space, within_reach, error)) {
        return false;
    }
    for (int i = 0; i < TD_CLASSES; i++) {
        class_names[i] = td_class_name(i);
    }
    for (int op = 0; op < td_op_count(); op++) {
        const td_op_tally *tally = &campaign->tally.ops[op];
        if (tally->cases == 0) {
            continue;
        }
        fprintf(to, "%s: %" PRId64 " cases\n", td_op_at(op)->name, tally->cases);
        print_counts(to, "types", td_dtypes.names, tally->dtypes, TD_DTYPES);
        print_counts(to, "layouts", td_layouts.names, tally->layouts, TD_LAYOUTS);
        print_counts(to, "fills", td_fills.names, tally->fills, TD_FILLS);
        print_counts(to, "classes", class_names, tally->classes, TD_CLASSES);
        print_counts(to, "paths", tally->path_names.words, tally->paths, tally->path_names.count);
        print_unmet(to, td_op_at(op), tally, within_reach[op]);
    }
    return true;
}
