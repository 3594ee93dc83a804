#include "fuzz/trial/expected.h"

#include <inttypes.h>
#include <malloc.h>

#include "core/integer.h"
#include "ref/operators.h"

bool td_expected_init(td_expected *expected, td_error *error) {
    *expected = (td_expected){.oracle = td_oracle_new(error)};
    return expected->oracle != NULL;
}

void td_expected_free(td_expected *expected) {
    td_oracle_free(expected->oracle);
    td_values_free(&expected->inputs);
}

static bool is_from_fill(const td_case *c) {
    return !td_case_has_inputs(c) && !td_case_has_broadcast(c);
}

static bool has_cached_inputs(const td_expected *expected, const td_case *c) {
    return expected->from_fill && expected->seed == c->seed && expected->fill == c->fill &&
           expected->dtype == c->dtype && td_shape_equal(&expected->shape, &c->shape) &&
           is_from_fill(c);
}

static bool has_cached_bounds(const td_expected *expected, const td_contract *contract) {
    return expected->computed && td_same_arithmetic(&expected->contract, contract);
}

bool td_expected_is_cached(const td_expected *expected, const td_case *c,
                           const td_contract *contract) {
    return has_cached_inputs(expected, c) && has_cached_bounds(expected, contract);
}

/* The memory that a case needs, roughly, in elements. Computing the error bounds takes about 16
 * times as much for each term of a sum as for an element. */
static int64_t footprint(const td_operands *operands) {
    return td_add_sat(operands->elements, td_mul_sat(16, operands->terms));
}

/* Buffers only grow, so a long campaign would come to hold the largest of every tensor at once. But
 * faulting memory in again costs more than the reference does. So they are freed only once they
 * pass ALWAYS_KEPT bytes, and are more than the next case can need. */
static bool free_large_buffers(td_expected *expected, const td_operands *next, td_error *error) {
    enum { ALWAYS_KEPT = 384 << 20, MOST_BYTES_PER_ELEMENT = 48 };
    if (expected->oracle) {
        int64_t held = td_values_bytes(&expected->inputs) + td_oracle_bytes_held(expected->oracle);
        if (held <= ALWAYS_KEPT || held / MOST_BYTES_PER_ELEMENT <= footprint(next)) {
            return true;
        }
    }
    td_expected_free(expected);
    malloc_trim(0);
    *expected = (td_expected){.oracle = td_oracle_new(error),
                              .for_definitions = expected->for_definitions,
                              .threads = expected->threads};
    return expected->oracle != NULL;
}

bool td_expected_fill_inputs(td_expected *expected, const td_case *c, td_error *error) {
    if (has_cached_inputs(expected, c)) {
        return true;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    if (!free_large_buffers(expected, &operands, error)) {
        return false;
    }
    expected->operands = operands;
    expected->shape = c->shape;
    expected->dtype = c->dtype;
    expected->fill = c->fill;
    expected->seed = c->seed;
    expected->computed = false;
    expected->inputs.threads = expected->threads;
    bool filled = td_values_fill(&expected->inputs, c, &expected->operands, error);
    expected->from_fill = filled && is_from_fill(c);
    return filled;
}

/* A failure's message gives the case, so that the reference's author can run it again. */
static bool evaluate_in_worker(void *context, const td_problem *problem,
                               const td_contract *contract, td_expectation outputs[],
                               td_error *error) {
    const td_expected *expected = context;
    if (td_evaluate_in_worker(problem, contract, &expected->for_definitions, outputs, error)) {
        return true;
    }
    char words[384] = "";
    td_case_text(&(td_case){.shape = expected->shape, .dtype = expected->dtype}, words,
                 sizeof words);
    if (expected->from_fill) {
        td_append(words, sizeof words, " fill=%s seed=%" PRIu64, td_fills.names[expected->fill],
                  expected->seed);
    }
    if (!error->interrupted && expected->shape.op->source) {
        error->text[sizeof error->text - sizeof words - sizeof "\ncase: "] = '\0';
        td_append(error->text, sizeof error->text, "\ncase: %s", words);
    }
    return false;
}

bool td_expected_compute(td_expected *expected, const td_contract *contract, td_error *error) {
    if (!has_cached_bounds(expected, contract)) {
        /* Below this much work, the naive reference is as fast. */
        bool is_large = expected->operands.work >= 1024;
        td_problem problem = {.reference = expected->shape.op->reference,
                              .blocked = is_large ? expected->shape.op->blocked : NULL,
                              .shape = &expected->shape,
                              .dtype = expected->dtype,
                              .operands = &expected->operands,
                              .inputs = &expected->inputs,
                              .evaluate_elsewhere = evaluate_in_worker,
                              .context = expected};
        expected->computed = td_oracle_expect(expected->oracle, &problem, contract, error);
    }
    expected->contract = *contract;
    return expected->computed;
}
