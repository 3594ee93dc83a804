/* The classes of fault that ship, each as a test of whether a case could show it. */
#ifndef TD_FUZZ_GENERATE_CLASSES_H
#define TD_FUZZ_GENERATE_CLASSES_H

#include "fuzz/generate/space.h"

enum { TD_CLASSES = 14 };

const char *td_class_name(int index);

/* A bit for each class that the case meets. */
unsigned td_classes_of(const td_case *c);

/* For each operator, the classes that a long campaign in this space would meet. */
bool td_classes_within(const td_space *space, unsigned classes[TD_MAX_OPS], td_error *error);

/* The classes that have a meaning for the operator. */
unsigned td_classes_for(const td_op *op);

#endif
