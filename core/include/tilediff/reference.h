/* Defines an operator by a signature and a reference. SPDX-License-Identifier: Apache-2.0 */
#ifndef TILEDIFF_REFERENCE_H
#define TILEDIFF_REFERENCE_H

typedef struct td_arguments_of_reference td_arguments_of_reference;

typedef struct td_operator {
    const char *name, *signature, *help;
    void (*reference)(const td_arguments_of_reference *arguments);
    const struct td_operator *next;
} td_operator;

#endif
