/* A case's inputs, and the oracle that holds what they should give. Both stay until other data or
 * another arithmetic is asked for, so that calling a case again costs only the call. */
#ifndef TD_FUZZ_TRIAL_SOLUTION_H
#define TD_FUZZ_TRIAL_SOLUTION_H

#include "oracle/oracle.h"

typedef struct {
    td_shape shape;
    td_operands operands;
    td_values inputs;
    td_oracle *oracle;
    td_dtype dtype;
    td_fill fill;
    uint64_t seed;
    bool from_fill; /* the inputs follow from the shape and the three members above alone */
    bool solved;    /* the oracle holds these inputs, under `contract` */
    td_contract contract;
} td_solution;

bool td_solution_init(td_solution *solution, td_error *error);
void td_solution_free(td_solution *solution);

/* Sets the shape, the operands and the inputs. */
bool td_solution_fill(td_solution *solution, const td_case *c, td_error *error);

/* Runs the reference on those inputs. */
bool td_solution_solve(td_solution *solution, const td_contract *contract, td_error *error);

/* Whether both steps would have nothing to do. */
bool td_solution_holds(const td_solution *solution, const td_case *c, const td_contract *contract);

#endif
