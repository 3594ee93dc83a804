/* `tilediff ops`: lists the operators, with their types, layouts, tensors and parameters. */
#include "cli/command_line.h"
#include "cli/report/json_report.h"
#include "cli/report/text_report.h"
#include "core/signature/signature.h"
#include "fuzz/targets/definitions.h"

static void add_names_in_mask(cJSON *object, const char *key, const td_vocabulary *vocabulary,
                              unsigned mask) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (int i = 0; i < vocabulary->count; i++) {
        if (mask >> i & 1) {
            cJSON_AddItemToArray(array, cJSON_CreateString(vocabulary->names[i]));
        }
    }
}

static void add_op(cJSON *ops, const td_op *op) {
    cJSON *object = td_json_append(ops);
    td_json_add_text(object, "name", op->name);
    td_json_add_text(object, "help", op->help);
    if (op->signature) {
        td_json_add_text(object, "signature", op->signature->text);
    }
    if (op->source) {
        td_json_add_text(object, "defined_by", op->source->file.spec);
    }
    add_names_in_mask(object, "dtypes", &td_dtypes, op->dtypes);
    add_names_in_mask(object, "layouts", &td_layouts, op->layouts);
    cJSON *params = cJSON_AddArrayToObject(object, "params");
    cJSON *derived = cJSON_AddArrayToObject(object, "derived");
    for (int q = 0; q < op->quantity_count; q++) {
        const td_quantity *quantity = &op->quantities[q];
        cJSON *entry = td_json_append(q < op->param_count ? params : derived);
        td_json_add_text(entry, "name", quantity->name);
        td_json_add_text(entry, "help", quantity->help);
        cJSON_AddBoolToObject(entry, "list", quantity->per_axis);
        if (q < op->param_count && quantity->default_value != TD_REQUIRED) {
            cJSON_AddNumberToObject(entry, "default", (double)quantity->default_value);
        }
    }
}

static void print_names_in_mask(const char *label, const td_vocabulary *vocabulary, unsigned mask) {
    printf("  %-32s", label);
    for (int i = 0; i < vocabulary->count; i++) {
        if (mask >> i & 1) {
            printf(" %s", vocabulary->names[i]);
        }
    }
    putchar('\n');
}

static void print_tensors(const td_op *op) {
    td_shape shape;
    td_operands operands;
    td_shape_init(&shape, op);
    td_shape_operands(&shape, TD_F32, &operands);
    printf("  %-32s", "tensors");
    for (int t = 0; t < operands.count; t++) {
        bool first_output = operands.at[t].role == TD_TENSOR_OUTPUT &&
                            (t == 0 || operands.at[t - 1].role != TD_TENSOR_OUTPUT);
        printf(operands.at[t].rank ? "%s %s" : "%s [%s]", first_output ? " ->" : "",
               operands.at[t].name);
    }
    putchar('\n');
}

static void print_op(const td_op *op) {
    printf("%s: %s", op->name, op->source ? "defined by " : "");
    td_print_plain(stdout, op->source ? op->source->file.spec : op->help, "");
    putchar('\n');
    print_names_in_mask("dtype", &td_dtypes, op->dtypes);
    print_names_in_mask("layout", &td_layouts, op->layouts);
    if (op->signature) {
        printf("  %-32s %s\n", "signature", op->signature->text);
    } else {
        print_tensors(op);
    }
    for (int q = 0; q < op->quantity_count; q++) {
        const td_quantity *quantity = &op->quantities[q];
        char name[64];
        char default_text[32];
        snprintf(name, sizeof name, quantity->per_axis ? "%s[%s]" : "%s", quantity->name,
                 op->axis_letters ? op->axis_letters : "");
        snprintf(default_text, sizeof default_text,
                 td_is_derived(quantity)                  ? "derived"
                 : quantity->default_value == TD_REQUIRED ? "required"
                                                          : "= %d",
                 (int)quantity->default_value);
        printf("  %-22s %-9s %s\n", name, default_text, quantity->help);
    }
    putchar('\n');
}

static td_exit run(const td_arguments *arguments, td_error *error) {
    td_op_set chosen;
    if (!td_ops_of(arguments, &chosen, error)) {
        return TD_EXIT_BAD_INPUT;
    }
    chosen = td_op_set_count(&chosen) > 0 ? chosen : td_every_op();
    cJSON *report = arguments->json ? cJSON_CreateObject() : NULL;
    cJSON *ops = report ? cJSON_AddArrayToObject(report, "ops") : NULL;
    for (int op = 0; op < td_op_count(); op++) {
        bool listed = td_op_set_has(&chosen, op) && td_op_is_available(td_op_at(op));
        if (listed && arguments->json) {
            add_op(ops, td_op_at(op));
        } else if (listed) {
            print_op(td_op_at(op));
        }
    }
    return !arguments->json || td_json_print(stdout, report, error) ? TD_EXIT_PASSED
                                                                    : TD_EXIT_BROKEN;
}

const td_command td_ops_command = {
    "ops",
    "[OP...] [FLAG...]",
    "List the operators, with their parameters and tensors",
    " target define python json ",
    "  tilediff ops conv2d\n  tilediff ops --define ./libreference.so\n",
    run};
