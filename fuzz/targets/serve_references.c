/* The worker's side of definitions.h. */
#include <stdio.h>
#include <strings.h>

#include "fuzz/targets/definitions.h"
#include "oracle/evaluate.h"

bool td_learn_operators(const td_operator_list *list, td_error *error) {
    /* In a worker, a source only marks an operator as defined. A guided engine's process is both a
     * harness and a worker, and keeps the sources that it has. */
    static const td_op_source the_harness;
    for (int i = 0; i < list->count; i++) {
        const td_listed_operator *listed = &list->at[i];
        const td_op *op = td_op_with_signature(listed->name, listed->signature, error);
        if (!op || !(op->source || td_op_define(listed->name, listed->signature,
                                                (td_op_source *)&the_harness, error))) {
            return false;
        }
    }
    return true;
}

bool td_list_definitions(const td_entry_points *entry, td_operator_list *list, td_error *error) {
    int count = 0;
    for (const td_operator *defined = entry->operators; defined; defined = defined->next) {
        if (!td_op_with_signature(defined->name, defined->signature, error)) {
            return false;
        }
        if (++count > TD_MAX_OPS) {
            return td_fail(error, "more operators than the limit of %d", TD_MAX_OPS);
        }
    }
    list->count = count;
    for (const td_operator *defined = entry->operators; defined; defined = defined->next) {
        td_listed_operator *listed = &list->at[--count];
        const td_op *op = td_op_with_signature(defined->name, defined->signature, error);
        snprintf(listed->name, sizeof listed->name, "%s", op->name);
        snprintf(listed->signature, sizeof listed->signature, "%s", op->signature->text);
        snprintf(listed->place, sizeof listed->place, "%s", defined->help ? defined->help : "");
    }
    return true;
}

void td_answer_with_reference(const td_entry_points *entry, const td_shared_memory *shm,
                              const td_operands *operands) {
    const td_shared_request *request = &shm->control->request;
    td_answer *answer = &shm->control->answer;
    td_values inputs = {0};
    td_expectation outputs[TD_MAX_TENSORS];
    for (int t = 0; t < operands->count; t++) {
        if (operands->at[t].role == TD_TENSOR_OUTPUT) {
            outputs[t] = td_expectation_at(shm->slots[t].memory, operands->at[t].count);
        } else {
            inputs.at[t] = (double *)shm->slots[t].memory;
        }
    }
    const td_shape *shape = &request->c.shape;
    td_problem problem = {
        .shape = shape, .dtype = request->c.dtype, .operands = operands, .inputs = &inputs};
    const td_operator *defined = entry->operators;
    while (defined && strcasecmp(defined->name, shape->op->name) != 0) {
        defined = defined->next;
    }
    td_error error;
    bool ok;
    if (!defined) {
        ok = td_fail(&error, "it no longer defines %s", shape->op->name);
    } else if (entry->evaluate) {
        ok = entry->evaluate(defined, &problem, &request->contract, outputs, &error);
    } else {
        ok = td_evaluate(defined, entry->rules, &problem, &request->contract, outputs, &error);
    }
    answer->status = ok ? TD_OK : TD_FAILED;
    snprintf(answer->message, sizeof answer->message, "%s", ok ? "" : error.text);
}
