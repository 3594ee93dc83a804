#include "cli/report/reach_report.h"

#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/json.h"

cJSON *td_json_of_reach(const td_op *op, const td_reach *reach, const td_space *space) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "multiply_adds", (double)reach->work);
    cJSON_AddNumberToObject(json, "elements", (double)reach->elements);
    cJSON_AddNumberToObject(json, "offset", (double)reach->offset);
    cJSON *alone = cJSON_AddObjectToObject(json, "extents");
    cJSON *pairs = cJSON_AddObjectToObject(json, "pairs");
    td_extents extents = td_extents_of(op);
    for (int i = 0; i < extents.count; i++) {
        char name[64];
        td_extent_name(op, extents.at[i], name, sizeof name);
        cJSON_AddNumberToObject(alone, name, (double)td_reach_of_pair(reach, i, i));
        cJSON *row = i + 1 < extents.count ? cJSON_AddObjectToObject(pairs, name) : NULL;
        for (int j = i + 1; j < extents.count; j++) {
            td_extent_name(op, extents.at[j], name, sizeof name);
            int64_t size = td_reach_of_pair(reach, i, j);
            cJSON *pair = cJSON_AddObjectToObject(row, name);
            cJSON_AddNumberToObject(pair, "size", (double)size);
            if (space) {
                cJSON_AddBoolToObject(
                    pair, "allowed",
                    size > TD_REACH_TILE ||
                        td_space_allows_pair(space, op, extents.at[i], extents.at[j]));
            }
        }
    }
    return json;
}

int td_reach_extents(const cJSON *reach, const cJSON *extents[TD_MAX_EXTENTS]) {
    const cJSON *all = td_json_member(reach, "extents");
    int count = 0;
    for (const cJSON *item = all && cJSON_IsObject(all) ? all->child : NULL;
         item && count < TD_MAX_EXTENTS; item = item->next) {
        extents[count++] = item;
    }
    return count;
}

td_pair_reach td_reach_pair(const cJSON *reach, const cJSON *first, const cJSON *second) {
    const cJSON *row = td_json_member(td_json_member(reach, "pairs"), first->string);
    const cJSON *pair = td_json_member(row, second->string);
    double size = td_json_number(pair, "size");
    return (td_pair_reach){size, size > TD_REACH_TILE ? TD_PAIR_REACHED
                                 : cJSON_IsFalse(td_json_member(pair, "allowed"))
                                     ? TD_PAIR_RULED_OUT
                                     : TD_PAIR_NEEDS_TIME};
}

void td_print_largest(FILE *to, const cJSON *reach) {
    fprintf(to, "%.0f multiply-adds, %.0f elements, offset %.0f",
            td_json_number(reach, "multiply_adds"), td_json_number(reach, "elements"),
            td_json_number(reach, "offset"));
}

/* Names a few of the `total` pairs that need time. The last extents come first, since they are the
 * inner ones, which kernels are likeliest to tile. */
static void print_too_small(FILE *to, const cJSON *reach, int total) {
    enum { NAMED = 2 };
    const cJSON *extents[TD_MAX_EXTENTS];
    int named = 0;
    fputs("  ", to);
    td_print_coloured(to, TD_YELLOW, "too small");
    for (int i = td_reach_extents(reach, extents) - 2, count = i + 2; i >= 0; i--) {
        for (int j = count - 1; j > i && named < NAMED; j--) {
            td_pair_reach pair = td_reach_pair(reach, extents[i], extents[j]);
            if (pair.state == TD_PAIR_NEEDS_TIME) {
                fputs(named++ ? ", " : " ", to);
                td_print_plain(to, extents[i]->string, "");
                fputs(" with ", to);
                td_print_plain(to, extents[j]->string, "");
                fprintf(to, " %.0f", pair.size);
            }
        }
    }
    if (total > named) {
        fprintf(to, ", and %d more", total - named);
    }
    fputs(" (time)\n", to);
}

void td_print_reach(FILE *to, const cJSON *reach) {
    fputs("  largest   ", to);
    td_print_largest(to, reach);
    fputc('\n', to);
    const cJSON *extents[TD_MAX_EXTENTS];
    int count = td_reach_extents(reach, extents), pairs[TD_PAIR_STATES] = {0};
    for (int j = 0; j < count; j++) {
        for (int i = 0; i < j; i++) {
            pairs[td_reach_pair(reach, extents[i], extents[j]).state]++;
        }
    }
    if (count < 2) {
        return;
    }
    fprintf(to, "  reach     two tiles of %d on both axes in %d of %d pair%s of extents",
            TD_REACH_TILE, pairs[TD_PAIR_REACHED], count * (count - 1) / 2, count > 2 ? "s" : "");
    if (pairs[TD_PAIR_RULED_OUT] > 0) {
        fprintf(to, "; %d ruled out (profile)", pairs[TD_PAIR_RULED_OUT]);
    }
    fputc('\n', to);
    if (pairs[TD_PAIR_NEEDS_TIME] > 0) {
        print_too_small(to, reach, pairs[TD_PAIR_NEEDS_TIME]);
    }
}
