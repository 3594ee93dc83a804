/* Runs a reference to compute each output element's expected value and error bound. */
#include <stdlib.h>

#include <tilediff/reference.h>

#include "oracle/evaluate.h"
#include "oracle/state.h"

/* The arrays that lay_out_window lays out, for one term. */
enum {
    TERM_BYTES = 4 * sizeof(double) + sizeof(td_real) + sizeof(td_point) + sizeof(td_footprint) +
                 sizeof(td_sample) + sizeof(bool)
};

td_oracle *td_oracle_new(td_error *error) {
    td_oracle *oracle = calloc(1, sizeof *oracle);
    if (!oracle) {
        td_fail_system(error, "cannot allocate an oracle");
    }
    return oracle;
}

static void free_alone(td_oracle *oracle) {
    if (!oracle) {
        return;
    }
    td_values_free(&oracle->output_memory);
    td_values_free(&oracle->reals);
    free(oracle->sink.factors);
    td_values_free(&oracle->blocked.scratch);
    free(oracle);
}

void td_oracle_free(td_oracle *oracle) {
    for (int i = 0; oracle && i < TD_COUNT(oracle->others); i++) {
        free_alone(oracle->others[i]);
    }
    free_alone(oracle);
}

/* Returns the start of a block as an array of `count` items, and advances the block past it. */
static void *take_array(char **block, int64_t count, size_t size) {
    void *array = *block;
    *block += (size_t)count * size;
    return array;
}

/* Every operator's first output uses the same memory, and so on. */
static bool reserve_outputs(td_oracle *oracle, const td_operands *operands, td_error *error) {
    for (int t = 0, slot = 0; t < operands->count; t++) {
        if (!td_is_output(&operands->at[t])) {
            continue;
        }
        int64_t count = operands->at[t].count;
        if (!td_values_reserve(&oracle->output_memory, slot, td_expectation_bytes(count) / 8,
                               error)) {
            return td_fail_system(error, "cannot allocate the bounds of an output");
        }
        oracle->outputs[t] = td_expectation_at(oracle->output_memory.at[slot++], count);
    }
    return true;
}

static int64_t bytes_held_alone(const td_oracle *oracle) {
    return td_values_bytes(&oracle->output_memory) + td_values_bytes(&oracle->reals) +
           td_values_bytes(&oracle->blocked.scratch) + oracle->window_capacity * TERM_BYTES;
}

int64_t td_oracle_bytes_held(const td_oracle *oracle) {
    int64_t bytes = bytes_held_alone(oracle);
    for (int i = 0; i < TD_COUNT(oracle->others) && oracle->others[i]; i++) {
        bytes += bytes_held_alone(oracle->others[i]);
    }
    return bytes;
}

static void lay_out_window(td_oracle *oracle, char *block, int64_t count) {
    td_sink *sink = &oracle->sink;
    td_sampling *sampling = &oracle->sampling;
    sink->factors = take_array(&block, count, sizeof(double));
    sampling->errors = take_array(&block, count, sizeof(double));
    sampling->peaks = take_array(&block, count, sizeof(double));
    sampling->exact_errors = take_array(&block, count, sizeof(double));
    sampling->exponentials = take_array(&block, count, sizeof(td_real));
    sink->points = take_array(&block, count, sizeof(td_point));
    sampling->footprints = take_array(&block, count, sizeof(td_footprint));
    sampling->samples = take_array(&block, count, sizeof(td_sample));
    sink->is_padding = take_array(&block, count, sizeof(bool));
    oracle->window_capacity = count;
}

/* Makes room for the `count` terms of one sum (a window, in core/reference.h). Operators that do
 * not sample never touch the sampling arrays, so those cost no memory. */
static bool reserve_window(td_oracle *oracle, int64_t count, td_error *error) {
    if (count <= oracle->window_capacity) {
        return true;
    }
    char *block = td_grow_array(oracle->sink.factors, count, TERM_BYTES);
    oracle->sink.factors = NULL;
    oracle->window_capacity = 0;
    if (!block) {
        return td_fail_system(error, "cannot allocate the terms of a sum");
    }
    lay_out_window(oracle, block, count);
    return true;
}

static void collect_input_stats(td_oracle *o) {
    td_value_stats *const by_role[] = {
        [TD_TENSOR_DATA] = &o->data,      [TD_TENSOR_WEIGHT] = &o->weights,
        [TD_TENSOR_ADDEND] = &o->addends, [TD_TENSOR_COORDINATE] = &o->coordinates,
        [TD_TENSOR_GAIN] = &o->gains,     [TD_TENSOR_LOGIT] = &o->gains};
    o->data = o->addends = o->coordinates = TD_EMPTY_STATS;
    /* Absent weights or gains count as 1. */
    o->weights = o->gains = (td_value_stats){.grid = 1, .largest = 1};
    o->interpolates = false;
    for (int t = 0; t < o->problem.operands->count; t++) {
        const td_operand *operand = &o->problem.operands->at[t];
        if (operand->rank == 0 || operand->role == TD_TENSOR_OUTPUT || o->storage->is_integer) {
            continue;
        }
        td_value_stats *stats = by_role[operand->role];
        if (operand->role != TD_TENSOR_ADDEND) {
            *stats = TD_EMPTY_STATS;
        }
        td_value_stats_add(stats, &o->rules.arithmetic, o->problem.inputs->at[t], operand->count);
        o->interpolates |= operand->role == TD_TENSOR_COORDINATE;
    }
    o->has_narrowed_operand = o->data.has_narrowed_operand || o->weights.has_narrowed_operand ||
                              o->addends.has_narrowed_operand;
    o->grid = td_smaller(o->data.grid * o->weights.grid * o->gains.grid, o->addends.grid);
}

static bool evaluate(td_oracle *oracle, td_error *error) {
    const td_problem *problem = &oracle->problem;
    const td_op *op = problem->shape->op;
    if (op->definition) {
        return td_evaluate(op->definition, &tilediff_rules, problem, &oracle->rules.contract,
                           oracle->outputs, error);
    }
    if (!problem->evaluate_elsewhere) {
        return td_fail(error, "no definition of %s is loaded", op->name);
    }
    return problem->evaluate_elsewhere(problem->context, problem, &oracle->rules.contract,
                                       oracle->outputs, error);
}

td_dtype td_storage_type(const td_problem *problem) {
    const td_op *op = problem->shape->op;
    td_dtype type = problem->dtype;
    for (int t = 0; op->signature && op->dtypes == 1U << TD_F32 && t < problem->operands->count;
         t++) {
        td_dtype fixed = problem->operands->at[t].dtype;
        type = fixed == TD_BF16 || (fixed == TD_F16 && type != TD_BF16) ? fixed : type;
    }
    return type;
}

static double *allocate_for_reference(td_block_sink *sink, int64_t count) {
    return td_scratch(td_blocked_of(sink), TD_SCRATCH_REFERENCE, count);
}

static bool claim_part(td_block_sink *sink) {
    td_blocked *b = td_blocked_of(sink);
    if (b->claimed < b->part) {
        b->claimed = atomic_fetch_add_explicit(b->unclaimed, 1, memory_order_relaxed);
    }
    return b->part++ == b->claimed;
}

/* Gives another thread's oracle the same problem, rules and outputs, with its own working memory.
 */
static bool copy_for_thread(td_oracle **copy, const td_oracle *oracle) {
    td_error ignored;
    td_oracle *o = *copy = *copy ? *copy : td_oracle_new(&ignored);
    if (!o || !reserve_window(o, oracle->problem.operands->terms, &ignored)) {
        return false;
    }
    td_values scratch = o->blocked.scratch;
    char *window = (char *)o->sink.factors;
    int64_t capacity = o->window_capacity;
    *o = *oracle;
    o->output_memory = o->reals = (td_values){0};
    o->blocked.scratch = scratch;
    memset((void *)o->others, 0, sizeof o->others);
    lay_out_window(o, window, capacity);
    return true;
}

typedef struct {
    td_oracle *oracles[TD_MOST_THREADS];
    bool done[TD_MOST_THREADS];
    _Atomic int64_t unclaimed;
} blocked_run;

static void run_blocked_thread(void *context, int thread) {
    blocked_run *run = context;
    td_oracle *oracle = run->oracles[thread];
    const td_problem *problem = &oracle->problem;
    oracle->blocked.sink = (td_block_sink){.naive = &oracle->sink,
                                           .claim = claim_part,
                                           .allocate = allocate_for_reference,
                                           .emit_block = td_emit_block,
                                           .begin_sums = td_begin_sums,
                                           .end_sums = td_end_sums,
                                           .begin_sampled = td_begin_sampled,
                                           .add_channels = td_add_channels,
                                           .end_sampled = td_end_sampled};
    oracle->blocked.unclaimed = &run->unclaimed;
    oracle->blocked.part = 0;
    oracle->blocked.claimed = -1;
    run->done[thread] =
        problem->blocked(problem->shape, problem->operands, problem->inputs, &oracle->blocked.sink);
    oracle->blocked.unclaimed = NULL;
}

static bool run_blocked(td_oracle *oracle) {
    /* A multiply-add in a matrix product is this much cheaper than a pass over an element. */
    enum { WORK_PER_ELEMENT = 16 };
    const td_operands *operands = oracle->problem.operands;
    /* Blocks write only the entries of `also` that are not 0. */
    for (int t = 0; t < operands->count; t++) {
        if (td_is_output(&operands->at[t])) {
            memset(oracle->outputs[t].also, 0, (size_t)operands->at[t].count);
        }
    }
    blocked_run run = {.oracles = {oracle}};
    int threads = 1, most = td_threads_for(operands->elements + operands->work / WORK_PER_ELEMENT,
                                           oracle->problem.inputs->threads);
    for (; threads < most && copy_for_thread(&oracle->others[threads - 1], oracle); threads++) {
        run.oracles[threads] = oracle->others[threads - 1];
    }
    td_run_threads(threads, run_blocked_thread, &run);
    bool done = true;
    for (int i = 0; i < threads; i++) {
        done &= run.done[i];
        oracle->has_softmax |= run.oracles[i]->has_softmax;
    }
    return done;
}

bool td_derive_bounds(td_oracle *oracle, const td_contract *tried, const td_contract *declared,
                      td_error *error) {
    const td_problem *problem = &oracle->problem;
    oracle->trying_transform = tried->transform && !declared->transform;
    oracle->trying_normalised = tried->normalised_coordinates && !declared->normalised_coordinates;
    oracle->trying_operands = tried->operands != declared->operands;
    td_rule_set_init(&oracle->rules, td_storage_type(problem), tried);
    oracle->storage = td_format_of(oracle->rules.storage);
    oracle->has_softmax = false;
    if (problem->shape->op->signature) {
        return evaluate(oracle, error);
    }
    collect_input_stats(oracle);
    oracle->transform_error = tried->transform ? td_transform_error(oracle) : 0;
    oracle->transform_length = tried->transform ? td_transform_length(oracle) : 1;
    if (oracle->interpolates) {
        td_prepare_sampling(oracle);
    }
    oracle->sink.place = td_place_points;
    oracle->sink.add_sample = td_add_sample;
    oracle->sink.emit = oracle->interpolates ? td_emit_sampled_sum : td_emit_sum;
    if (!problem->blocked || !run_blocked(oracle)) {
        problem->reference(problem->shape, problem->operands, problem->inputs, &oracle->sink);
    }
    return true;
}

bool td_oracle_expect(td_oracle *oracle, const td_problem *problem, const td_contract *contract,
                      td_error *error) {
    const td_operands *operands = problem->operands;
    if (!problem->shape->op->signature && !reserve_window(oracle, operands->terms, error)) {
        return false;
    }
    if (!reserve_outputs(oracle, operands, error)) {
        return false;
    }
    oracle->problem = *problem;
    oracle->problem.reals = &oracle->reals;
    return td_derive_bounds(oracle, contract, contract, error);
}

const double *td_oracle_want(const td_oracle *oracle, int tensor) {
    return oracle->outputs[tensor].want;
}

const double *td_oracle_bound(const td_oracle *oracle, int tensor) {
    return oracle->outputs[tensor].bound;
}
