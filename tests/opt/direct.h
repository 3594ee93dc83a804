/* Test helpers that call `opt` directly, without a worker process, and check it with the oracle. */
#ifndef TD_TESTS_OPT_DIRECT_H
#define TD_TESTS_OPT_DIRECT_H

#include <stdlib.h>

#include "core/dtype.h"
#include "core/layout.h"
#include "fuzz/targets/call.h"
#include "tests/oracle/trial.h"

enum { TEXT_SIZE = 4096 };

/* A case, and what `opt` reported for it. It must start zeroed. */
typedef struct {
    trial t;
    const char *variant;
    char message[TEXT_SIZE];
    char marked[TEXT_SIZE]; /* " path " for each path of all calls so far */
} direct_call;

static inline bool was_marked(const direct_call *d, const char *path) {
    char word[80] = "";
    td_append(word, sizeof word, " %s ", path);
    return strstr(d->marked, word) != NULL;
}

static inline void note_path(const td_call *call, const char *path) {
    direct_call *d = call->harness;
    if (!was_marked(d, path)) {
        td_append(d->marked, sizeof d->marked, " %s ", path);
    }
}

/* Each tensor gets an allocation of its exact size, for the sanitizers, with NaN in any gaps. */
static inline void *place_tensor(const trial *t, int tensor, td_placement *placement) {
    const td_operand *operand = &t->operands.at[tensor];
    td_place(&t->c, &t->operands, tensor, placement);
    size_t bytes = (size_t)placement->span * (size_t)td_format_of(operand->dtype)->bytes;
    void *data = malloc(bytes);
    assert_non_null(data);
    bool input = operand->role != TD_TENSOR_OUTPUT;
    memset(data, input && t->c.layout == TD_NPU ? 0 : 0xff, bytes);
    if (input) {
        td_pack(operand, placement, t->values.at[tensor], data, 1);
    }
    return data;
}

/* The trial must hold its inputs and expectations. Fails the test unless `opt` is right. */
static inline void run_and_check(direct_call *d) {
    trial *t = &d->t;
    td_placement placements[TD_MAX_TENSORS];
    void *data[TD_MAX_TENSORS] = {0};
    for (int i = 0; i < t->operands.count; i++) {
        if (t->operands.at[i].rank > 0) {
            data[i] = place_tensor(t, i, &placements[i]);
        }
    }
    td_call_frame frame;
    td_call_build(&frame, &t->c, &t->operands, placements, data);
    frame.call.variant = d->variant ? d->variant : "";
    frame.call.message = d->message;
    frame.call.message_size = sizeof d->message;
    frame.call.mark_path = note_path;
    frame.call.harness = d;
    td_status status = tilediff_run(&frame.call);
    for (int i = 0; i < t->operands.count; i++) {
        if (data[i] && t->operands.at[i].role == TD_TENSOR_OUTPUT) {
            td_unpack(&t->operands.at[i], &placements[i], data[i], t->values.at[i], 1);
        }
        free(data[i]);
    }
    td_comparison comparison = trial_compare(t);
    if (status != TD_OK || comparison.kind != TD_KIND_NONE) {
        char words[TEXT_SIZE];
        td_case_text(&t->c, words, sizeof words);
        if (status == TD_OK) {
            td_comparison_text(&comparison, &t->operands, d->message, sizeof d->message);
        }
        fail_msg("%s: %s", words, d->message);
    }
}

#endif
