/* The optimised kernels as a plug-in: the registry of operators, and the entry points of
 * tilediff/plugin.h. */
#include <stdarg.h>
#include <stdlib.h>

#include "opt/operator.h"

static const opt_operator *const registry[] = {
    &opt_conv2d,
    &opt_conv3d,
    &opt_deform_conv2d,
    &opt_reflection_pad3d_grad,
    &opt_ms_deform_attn,
    &opt_matmul,
    &opt_softmax,
    &opt_layer_norm,
    &opt_rms_norm,
    &opt_attention,
    NULL,
};

typedef struct {
    const opt_operator *op;
    opt_tuning tuning;
    void *plan;
    tdp_crew *crew; /* the worker threads, or NULL for one thread */
} prepared_call;

static const opt_operator *find_operator(const char *name) {
    const opt_operator *const *op = registry;
    while (*op && strcmp((*op)->name, name) != 0) {
        op++;
    }
    return *op;
}

void tilediff_release(void *state) {
    prepared_call *prepared = state;
    if (!prepared) {
        return;
    }
    if (prepared->plan && prepared->op->release) {
        prepared->op->release(prepared->plan);
    }
    tdp_crew_free(prepared->crew);
    free(prepared->plan);
    free(prepared);
}

static td_status plan_call(const td_call *call, prepared_call *prepared) {
    td_status status = opt_read_tuning(call, prepared->op->hints, &prepared->tuning);
    if (status != TD_OK) {
        return status;
    }
    prepared->crew = prepared->tuning.threaded ? tdp_crew_new() : NULL;
    prepared->plan = calloc(1, prepared->op->plan_bytes);
    if (!prepared->plan) {
        return td_reply(call, TD_FAILED, "out of memory");
    }
    return prepared->op->prepare(call, &prepared->tuning, prepared->plan);
}

td_status tilediff_prepare(const td_call *call, void **state) {
    const opt_operator *op = find_operator(call->op);
    if (!op) {
        return td_reply(call, TD_UNSUPPORTED, "opt has no kernel for this operator");
    }
    prepared_call *prepared = calloc(1, sizeof *prepared);
    if (!prepared) {
        return td_reply(call, TD_FAILED, "out of memory");
    }
    prepared->op = op;
    td_status status = plan_call(call, prepared);
    if (status != TD_OK) {
        tilediff_release(prepared);
        return status;
    }
    *state = prepared;
    return TD_OK;
}

static td_status run_prepared(const td_call *call, const prepared_call *prepared) {
    const opt_tuning *tuning = &prepared->tuning;
    opt_mark_tuning(call, tuning);
    tdp_config config = {.chip = tuning->chip,
                         .checked = tuning->checked,
                         .threads = call->threads,
                         .crew = prepared->crew};
    tdp_machine *machine = tdp_machine_new(&config);
    prepared->op->run(call, tuning, prepared->plan, machine);
    td_status status = tdp_machine_finish(machine, call->message, call->message_size);
    return status == TD_OK ? td_reply(call, TD_OK, tuning->warning) : status;
}

td_status tilediff_run(const td_call *call) {
    if (call->state) {
        return run_prepared(call, call->state);
    }
    void *state = NULL;
    td_status status = tilediff_prepare(call, &state);
    if (status == TD_OK) {
        status = run_prepared(call, state);
        tilediff_release(state);
    }
    return status;
}

__attribute__((format(printf, 3, 4))) static void append(const td_description *description,
                                                         char *text, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, description->text_size - used, format, arguments);
    va_end(arguments);
}

static void describe_shared(const td_description *description, opt_isa cap) {
    append(description, description->tuning, "%s isa=", opt_shared_hints);
    append(description, description->paths, "%s", opt_shared_paths);
    for (opt_isa isa = OPT_ISA_SCALAR; isa <= cap; isa++) {
        if (opt_isa_runs_here(isa)) {
            append(description, description->tuning, "%s,", opt_isa_name(isa));
            append(description, description->paths, " isa_%s", opt_isa_name(isa));
        }
    }
    /* The best instruction set is listed twice, so that the fuzzer draws it more often. */
    append(description, description->tuning, "%s\n", opt_isa_name(cap));
    append(description, description->paths, "\n");
}

td_status tilediff_describe(const td_description *description) {
    opt_isa cap = OPT_ISA_SCALAR;
    if (!opt_read_variant(description->variant, &cap, description->message,
                          description->text_size)) {
        return TD_FAILED;
    }
    append(description, description->version, "opt %s (%s)", OPT_VERSION, opt_isa_name(cap));
    describe_shared(description, cap);
    for (const opt_operator *const *entry = registry; *entry; entry++) {
        const opt_operator *op = *entry;
        append(description, description->profile, "op=%s %s\n", op->name, op->profile);
        append(description, description->tuning, "op=%s %s\n", op->name, op->hints);
        append(description, description->paths, "op=%s %s\n", op->name, op->paths);
    }
    return TD_OK;
}
