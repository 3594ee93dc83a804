#include "fuzz/trial/call_log.h"

#include <stdlib.h>
#include <string.h>

/* The most explicit input values that the log keeps: 128 MiB of doubles. */
enum { MOST_LISTED_VALUES = 1 << 24 };

bool td_copy_call(td_case *to, const td_case *from, td_error *error) {
    if (!td_case_has_inputs(from)) {
        td_case_copy_bare(to, from);
        return true;
    }
    td_case call;
    td_case_copy_bare(&call, from);
    memcpy(call.inputs, from->inputs, sizeof call.inputs);
    return td_case_copy(to, &call, error);
}

static int64_t listed_values(const td_case *c) {
    if (!td_case_has_inputs(c)) {
        return 0;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    return operands.elements;
}

/* A td_case has room for 32 axes, and so is kilobytes of mostly zeros. The log keeps only the
 * 16-bit words that are not zero, each with its index. */
typedef struct {
    uint16_t index, value;
} logged_word;

typedef struct td_logged_call {
    int count;
    bool has_inputs;
    logged_word words[];
} logged_call;

typedef union {
    td_case c;
    uint16_t words[sizeof(td_case) / sizeof(uint16_t)];
    uint64_t quads[sizeof(td_case) / sizeof(uint64_t)]; /* four words each */
} case_words;
_Static_assert(sizeof(td_case) <= UINT16_MAX, "an index must fit in 16 bits");

static logged_call *pack(const case_words *from) {
    logged_word words[TD_COUNT(from->words)];
    size_t count = 0;
    for (int quad = 0; quad < TD_COUNT(from->quads); quad++) {
        for (int i = 4 * quad; from->quads[quad] != 0 && i < 4 * quad + 4; i++) {
            words[count] = (logged_word){(uint16_t)i, from->words[i]};
            count += from->words[i] != 0;
        }
    }
    logged_call *call = malloc(sizeof *call + count * sizeof *words);
    if (call) {
        *call = (logged_call){.count = (int)count, .has_inputs = td_case_has_inputs(&from->c)};
        memcpy(call->words, words, count * sizeof *words);
    }
    return call;
}

td_case td_call_log_at(const td_call_log *log, int back) {
    const logged_call *call = log->calls[(log->oldest + log->count - back) % TD_CALL_LOG_LENGTH];
    case_words to = {.words = {0}};
    for (int i = 0; i < call->count; i++) {
        to.words[call->words[i].index] = call->words[i].value;
    }
    return to.c;
}

static void forget_oldest(td_call_log *log) {
    if (log->calls[log->oldest]->has_inputs) {
        td_case c = td_call_log_at(log, log->count);
        log->listed_values -= listed_values(&c);
        td_case_free(&c);
    }
    free(log->calls[log->oldest]);
    log->oldest = (log->oldest + 1) % TD_CALL_LOG_LENGTH;
    log->count--;
}

bool td_call_log_add(td_call_log *log, const td_case *c, td_error *error) {
    if (!log->calls && !(log->calls = calloc(TD_CALL_LOG_LENGTH, sizeof(logged_call *)))) {
        return td_fail_system(error, "cannot hold earlier calls");
    }
    for (int i = 0; i <= c->before_count; i++) {
        while (log->count == TD_CALL_LOG_LENGTH ||
               (log->count > 0 && log->listed_values > MOST_LISTED_VALUES)) {
            forget_oldest(log);
        }
        case_words copy;
        if (!td_copy_call(&copy.c, td_case_call(c, i), error)) {
            return false;
        }
        logged_call *call = pack(&copy);
        if (!call) {
            td_case_free(&copy.c);
            return td_fail_system(error, "cannot hold earlier calls");
        }
        log->calls[(log->oldest + log->count++) % TD_CALL_LOG_LENGTH] = call;
        log->listed_values += listed_values(&copy.c);
    }
    return true;
}

bool td_call_log_follow(td_call_log *log, const td_target *target, const td_case *c,
                        td_error *error) {
    if (td_target_calls(target) == 0) {
        td_call_log_clear(log);
        return true;
    }
    return td_call_log_add(log, c, error);
}

void td_call_log_clear(td_call_log *log) {
    while (log->count > 0) {
        forget_oldest(log);
    }
    log->oldest = 0;
}

void td_call_log_free(td_call_log *log) {
    td_call_log_clear(log);
    free(log->calls);
    log->calls = NULL;
}
