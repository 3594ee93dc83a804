#include "fuzz/trial/solution.h"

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
    return solution->solved && td_same_arithmetic(&solution->contract, contract);
}

bool td_solution_holds(const td_solution *solution, const td_case *c, const td_contract *contract) {
    return holds_inputs(solution, c) && holds_bounds(solution, contract);
}

bool td_solution_fill(td_solution *solution, const td_case *c, td_error *error) {
    if (holds_inputs(solution, c)) {
        return true;
    }
    solution->shape = c->shape;
    solution->dtype = c->dtype;
    solution->fill = c->fill;
    solution->seed = c->seed;
    solution->solved = false;
    td_shape_operands(&c->shape, c->dtype, &solution->operands);
    bool filled = td_values_fill(&solution->inputs, c, &solution->operands, error);
    solution->from_fill = filled && !td_case_has_inputs(c);
    return filled;
}

bool td_solution_solve(td_solution *solution, const td_contract *contract, td_error *error) {
    if (!holds_bounds(solution, contract)) {
        td_problem problem = {td_reference_for(solution->shape.op), &solution->shape,
                              solution->dtype, &solution->operands, &solution->inputs};
        solution->solved = td_oracle_expect(solution->oracle, &problem, contract, error);
    }
    solution->contract = *contract;
    return solution->solved;
}
