/* Common classes of kernel fault, such as tails or padding. Each has a test of whether a case could
 * expose such a fault, so that a report can say which classes a campaign or corpus exercised. */
#ifndef TD_FUZZ_GENERATE_FAULT_CLASSES_H
#define TD_FUZZ_GENERATE_FAULT_CLASSES_H

#include "fuzz/generate/space.h"

enum { TD_FAULT_CLASSES = 15 };

const char *td_fault_class_name(int index);

/* Returns a bit for each class of fault that the case could expose. */
unsigned td_fault_classes_of(const td_case *c);

/* Adds, for each operator, the classes that a long campaign in this space (space.h) would exercise.
 * It is estimated from a sample of generated cases. */
bool td_fault_classes_within(const td_space *space, unsigned classes[TD_MAX_OPS], td_error *error);

/* The classes that have a meaning for the operator. */
unsigned td_fault_classes_for(const td_op *op);

#endif
