#include "fuzz/report/corpus.h"

#include "core/case_file.h"
#include "core/json.h"
#include "fuzz/report/json.h"
#include "fuzz/report/text.h"

enum { WIDTH = 100, INDENT = 12 };

static int count_in(const cJSON *object, const char *key) {
    const cJSON *item = td_json_member(object, key);
    return item ? item->valueint : 0;
}

static void print_member(FILE *to, const char *before, const cJSON *object, const char *key) {
    const char *text = cJSON_GetStringValue(td_json_member(object, key));
    if (text && text[0]) {
        fputs(before, to);
        td_print_plain(to, text, "  ");
    }
}

void td_json_add_filed(cJSON *report, const td_merge *merge) {
    cJSON *results = cJSON_AddArrayToObject(report, "results");
    for (int i = 0; i < merge->count; i++) {
        const td_member *member = &merge->members[i];
        if (!member->resident) {
            cJSON *result = td_json_append(results);
            td_json_add_text(result, "source", member->source);
            td_json_add_text(result, "result", member->copy ? "added" : "present");
            td_json_add_text(result, "case", td_merge_home(merge, i));
        }
    }
}

void td_print_filed(FILE *to, const cJSON *report) {
    const cJSON *result = NULL;
    cJSON_ArrayForEach(result, td_json_member(report, "results")) {
        print_member(to, "", result, "source");
        print_member(to, ": ", result, "result");
        print_member(to, " as ", result, "case");
        fputc('\n', to);
    }
}

static bool add_finding(cJSON *findings, const char *path, td_limits limits, td_error *error) {
    td_case c;
    char words[1024];
    if (!td_case_read(&c, path, limits, error)) {
        return false;
    }
    td_case_words(&c, words, sizeof words);
    cJSON *finding = td_json_append(findings);
    td_json_add_text(finding, "kind", td_kinds.names[c.found.kind]);
    td_json_add_text(finding, "op", c.shape.op->name);
    td_json_add_text(finding, "case", path);
    td_json_add_text(finding, "message", c.found.message ? c.found.message : "");
    td_json_add_text(finding, "words", words);
    td_json_add_text(finding, "target", c.found.target ? c.found.target : "");
    td_case_free(&c);
    return true;
}

bool td_json_add_merge(cJSON *report, const td_merge *merge, td_error *error) {
    cJSON *findings = cJSON_AddArrayToObject(report, "findings");
    int read = 0, added = 0, distinct = 0;
    for (int i = 0; i < merge->count; i++) {
        const td_member *member = &merge->members[i];
        read += !member->resident;
        added += member->copy != NULL;
        distinct += member->kept == i;
        if (member->kept == i && member->kind != TD_KIND_NONE &&
            !add_finding(findings, td_merge_home(merge, i), merge->limits, error)) {
            return false;
        }
    }
    td_json_add_text(report, "out", merge->folder);
    cJSON_AddNumberToObject(report, "read", read);
    cJSON_AddNumberToObject(report, "added", added);
    cJSON_AddNumberToObject(report, "cases", distinct);
    return true;
}

void td_print_merge(FILE *to, const cJSON *report) {
    const cJSON *findings = td_json_member(report, "findings");
    const cJSON *finding = NULL;
    cJSON_ArrayForEach(finding, findings) {
        print_member(to, "", finding, "kind");
        print_member(to, ": ", finding, "words");
        print_member(to, "\n  ", finding, "message");
        print_member(to, "\n  ", finding, "case");
        fputs("\n\n", to);
    }
    td_print_page_path(to, report);
    print_member(to, "", report, "out");
    fprintf(to, ": files read %d, added %d; distinct cases %d, findings %d\n",
            count_in(report, "read"), count_in(report, "added"), count_in(report, "cases"),
            cJSON_GetArraySize(findings));
}

static void add_facet(cJSON *of_op, cJSON *missing, const td_facet *facet) {
    cJSON *counts = cJSON_AddObjectToObject(of_op, facet->name);
    for (int i = 0; i < TD_FACET_VALUES; i++) {
        if (facet->counts[i] > 0) {
            cJSON_AddNumberToObject(counts, facet->values[i], (double)facet->counts[i]);
        } else if (td_facet_lacks(facet, i)) {
            cJSON_AddItemToArray(missing, cJSON_CreateString(facet->values[i]));
        }
    }
}

void td_json_add_census(cJSON *report, const td_census *census) {
    cJSON *coverage = cJSON_AddObjectToObject(report, "coverage");
    int64_t cases = 0;
    for (int op = 0; op < TD_OPS; op++) {
        cJSON *of_op = cJSON_AddObjectToObject(coverage, td_op_at(op)->name);
        cJSON *missing = cJSON_CreateArray();
        cJSON_AddNumberToObject(of_op, "cases", (double)census->cases[op]);
        for (int i = 0; i < TD_FACETS; i++) {
            add_facet(of_op, missing, &census->facets[op][i]);
        }
        cJSON_AddItemToObject(of_op, "missing", missing);
        cases += census->cases[op];
    }
    cJSON_AddNumberToObject(report, "cases", (double)cases);
}

/* An object of counts, or an array of names. */
static void print_list(FILE *to, const cJSON *list) {
    int column = 0;
    for (const cJSON *item = list->child; item; item = item->next) {
        char text[WIDTH];
        int length = item->string
                         ? snprintf(text, sizeof text, "%s %d", item->string, item->valueint)
                         : snprintf(text, sizeof text, "%s", item->valuestring);
        if (column == 0) {
            column = fprintf(to, "  %-*s", INDENT - 2, list->string);
        } else if (column + length + 3 > WIDTH) {
            column = fprintf(to, ",\n%*s", INDENT, "") - 2;
        } else {
            column += fprintf(to, ", ");
        }
        column += fprintf(to, "%s%s", text, item->next ? "" : "\n");
    }
}

void td_print_census(FILE *to, const cJSON *report) {
    const cJSON *of_op = NULL;
    cJSON_ArrayForEach(of_op, td_json_member(report, "coverage")) {
        int cases = count_in(of_op, "cases");
        fprintf(to, "%s: %d case%s\n", of_op->string, cases, cases == 1 ? "" : "s");
        for (const cJSON *list = of_op->child; cases > 0 && list; list = list->next) {
            print_list(to, list);
        }
    }
}
