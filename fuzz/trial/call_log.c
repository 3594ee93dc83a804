#include "fuzz/trial/call_log.h"

#include <stdlib.h>
#include <string.h>

/* 128 MiB of doubles. */
enum { MOST_LISTED_VALUES = 1 << 24 };

bool td_copy_call(td_case *to, const td_case *from, td_error *error) {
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

static void forget_oldest(td_call_log *log) {
    log->listed_values -= listed_values(&log->calls[log->oldest]);
    td_case_free(&log->calls[log->oldest]);
    log->oldest = (log->oldest + 1) % TD_CALL_LOG_LENGTH;
    log->count--;
}

bool td_call_log_add(td_call_log *log, const td_case *c, td_error *error) {
    if (!log->calls && !(log->calls = malloc(TD_CALL_LOG_LENGTH * sizeof *log->calls))) {
        return td_fail_system(error, "cannot hold earlier calls");
    }
    for (int i = 0; i <= c->before_count; i++) {
        while (log->count == TD_CALL_LOG_LENGTH || log->listed_values > MOST_LISTED_VALUES) {
            forget_oldest(log);
        }
        td_case *copy = &log->calls[(log->oldest + log->count) % TD_CALL_LOG_LENGTH];
        if (!td_copy_call(copy, td_case_call(c, i), error)) {
            return false;
        }
        log->listed_values += listed_values(copy);
        log->count++;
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

const td_case *td_call_log_at(const td_call_log *log, int back) {
    return &log->calls[(log->oldest + log->count - back) % TD_CALL_LOG_LENGTH];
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
