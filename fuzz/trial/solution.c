#include "fuzz/trial/solution.h"

#include <malloc.h>

#include "core/integer.h"
#include "ref/ref.h"

bool td_solution_init(td_solution *solution, td_error *error) {
    *solution = (td_solution){.oracle = td_oracle_new(error)};
    return solution->oracle != NULL;
}

void td_solution_free(td_solution *solution) {
    td_oracle_free(solution->oracle);
    td_values_free(&solution->inputs);
}

static bool holds_inputs(const td_solution *solution, const td_case *c) {
    return solution->from_fill && solution->seed == c->seed && solution->fill == c->fill &&
           solution->dtype == c->dtype && td_shape_equal(&solution->shape, &c->shape) &&
           !td_case_has_inputs(c);
}

static bool holds_bounds(const td_solution *solution, const td_contract *contract) {
    return solution->computed && td_same_arithmetic(&solution->contract, contract);
}

bool td_solution_holds(const td_solution *solution, const td_case *c, const td_contract *contract) {
    return holds_inputs(solution, c) && holds_bounds(solution, contract);
}

/* The memory that a case needs, roughly, in elements. The oracle keeps about 16 times as much for
 * each term of a sum as for an element. */
static int64_t footprint(const td_operands *operands) {
    return td_add(operands->elements, td_mul(16, operands->terms));
}

/* Buffers only grow, so a long campaign would come to hold the largest of every tensor at once.
 * They are freed when the next case needs less than a quarter of them. */
static bool free_large_buffers(td_solution *solution, const td_operands *next, td_error *error) {
    enum { ALWAYS_KEPT = 1 << 19 };
    int64_t held = footprint(&solution->operands);
    if (solution->oracle && (held <= ALWAYS_KEPT || footprint(next) > held / 4)) {
        return true;
    }
    td_solution_free(solution);
    malloc_trim(0);
    return td_solution_init(solution, error);
}

bool td_solution_fill(td_solution *solution, const td_case *c, td_error *error) {
    if (holds_inputs(solution, c)) {
        return true;
    }
    td_operands operands;
    td_shape_operands(&c->shape, c->dtype, &operands);
    if (!free_large_buffers(solution, &operands, error)) {
        return false;
    }
    solution->operands = operands;
    solution->shape = c->shape;
    solution->dtype = c->dtype;
    solution->fill = c->fill;
    solution->seed = c->seed;
    solution->computed = false;
    bool filled = td_values_fill(&solution->inputs, c, &solution->operands, error);
    solution->from_fill = filled && !td_case_has_inputs(c);
    return filled;
}

bool td_solution_solve(td_solution *solution, const td_contract *contract, td_error *error) {
    if (!holds_bounds(solution, contract)) {
        td_problem problem = {td_reference_for(solution->shape.op), &solution->shape,
                              solution->dtype, &solution->operands, &solution->inputs};
        solution->computed = td_oracle_expect(solution->oracle, &problem, contract, error);
    }
    solution->contract = *contract;
    return solution->computed;
}
