#include "cli/corpus/stats.h"

#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/case_file.h"
#include "core/json.h"
#include "fuzz/generate/fault_classes.h"

/* One operator's cases, counted by property. docs/campaigns.md defines fills and classes. */
typedef struct {
    int64_t cases, dtypes[TD_DTYPES], layouts[TD_LAYOUTS], fills[TD_FILLS],
        classes[TD_FAULT_CLASSES], kinds[TD_KINDS];
} case_counts;

static void count_case(case_counts *counts, const td_case *c) {
    counts->cases++;
    counts->dtypes[c->dtype]++;
    counts->layouts[c->layout]++;
    counts->fills[c->fill]++;
    counts->kinds[c->found.kind] += c->found.kind != TD_KIND_NONE;
    unsigned classes = td_fault_classes_of(c);
    for (int i = 0; i < TD_FAULT_CLASSES; i++) {
        counts->classes[i] += classes >> i & 1;
    }
}

/* Adds an object with the non-zero counts of one property. `expected` has a bit for each value that
 * a complete corpus would hold; those with no case are appended to `missing`. */
static void add_property(cJSON *op_entry, cJSON *missing, const char *key,
                         const td_vocabulary *values, const int64_t *counts, unsigned expected) {
    cJSON *object = cJSON_AddObjectToObject(op_entry, key);
    for (int i = 0; i < values->count; i++) {
        if (counts[i] > 0) {
            cJSON_AddNumberToObject(object, values->names[i], (double)counts[i]);
        } else if (expected >> i & 1) {
            cJSON_AddItemToArray(missing, cJSON_CreateString(values->names[i]));
        }
    }
}

static void add_op(cJSON *coverage, const td_op *op, const case_counts *counts) {
    const char *class_names[TD_FAULT_CLASSES];
    for (int i = 0; i < TD_FAULT_CLASSES; i++) {
        class_names[i] = td_fault_class_name(i);
    }
    td_vocabulary classes = {"class", TD_FAULT_CLASSES, class_names};
    cJSON *op_entry = td_json_coverage_of(coverage, op);
    cJSON *missing = cJSON_CreateArray();
    cJSON_AddNumberToObject(op_entry, "cases", (double)counts->cases);
    add_property(op_entry, missing, "dtypes", &td_dtypes, counts->dtypes, op->dtypes);
    add_property(op_entry, missing, "layouts", &td_layouts, counts->layouts, op->layouts);
    add_property(op_entry, missing, "fills", &td_fills, counts->fills,
                 (1U << td_usual_fills(op)) - 1);
    add_property(op_entry, missing, "classes", &classes, counts->classes, td_fault_classes_for(op));
    add_property(op_entry, missing, "kinds", &td_kinds, counts->kinds, 0);
    cJSON_AddItemToObject(op_entry, "missing", missing);
}

bool td_stats_add(cJSON *report, const td_case_list *files, td_limits limits, td_error *error) {
    case_counts counts[TD_MAX_OPS] = {{0}};
    for (int i = 0; i < files->count; i++) {
        td_case c;
        if (!td_case_read(&c, files->paths[i], limits, error)) {
            return false;
        }
        count_case(&counts[td_op_index(c.shape.op)], &c);
        td_case_free(&c);
    }
    cJSON *coverage = cJSON_AddObjectToObject(report, "coverage");
    for (int op = 0; op < td_op_count(); op++) {
        add_op(coverage, td_op_at(op), &counts[op]);
    }
    cJSON_AddNumberToObject(report, "cases", files->count);
    return true;
}

void td_stats_print(FILE *to, const cJSON *report) {
    const cJSON *op_entry = NULL;
    cJSON_ArrayForEach(op_entry, td_json_member(report, "coverage")) {
        int cases = (int)td_json_number(op_entry, "cases");
        fprintf(to, "%s: %d case%s\n", op_entry->string, cases, cases == 1 ? "" : "s");
        if (*td_json_text(op_entry, "signature")) {
            fprintf(to, "  signature %s\n", td_json_text(op_entry, "signature"));
        }
        for (const cJSON *list = op_entry->child; cases > 0 && list; list = list->next) {
            td_print_json_list(to, list);
        }
    }
}
