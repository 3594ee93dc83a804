/* The one table of operators. The built-in ones come first; others are added at run time, and stay
 * until the process ends. Any thread may read it while another adds to it. */
#ifndef TD_CORE_REGISTRY_H
#define TD_CORE_REGISTRY_H

#include "core/schema.h"

enum { TD_MAX_OPS = 256 };

int td_op_count(void);
const td_op *td_op_at(int index);
int td_op_index(const td_op *op);

/* Accepts a name as td_lookup does. A defined operator takes the place of a built-in one of its
 * name. Returns NULL, with a message, if no operator has it. */
const td_op *td_op_named(const char *name, td_error *error);

/* Identifies an operator in every process: by its index if it is built in, and else by its name and
 * signature. */
uint64_t td_op_hash(const td_op *op);
const td_op *td_op_with_hash(uint64_t hash); /* NULL if there is none */

/* Whether it is built in or defined, and no definition has taken its place. */
bool td_op_is_available(const td_op *op);

/* The operator, not a built-in one, with this name and signature. It is added if there is none,
 * without a definition, so that its case files can be read. NULL on failure. */
const td_op *td_op_with_signature(const char *name, const char *signature, td_error *error);

/* The same, and records where its definition is. Call it before other threads start. */
const td_op *td_op_define(const char *name, const char *signature, td_op_source *source,
                          td_error *error);

/* Fails for an operator that is known only from a case file, whose cases cannot be judged. */
bool td_op_check_defined(const td_op *op, td_error *error);

/* A set of operators, by index. Zero-initialised, it is empty. */
typedef struct {
    uint64_t words[TD_MAX_OPS / 64];
} td_op_set;

static inline bool td_op_set_has(const td_op_set *set, int index) {
    return set->words[index / 64] >> index % 64 & 1;
}

static inline void td_op_set_add(td_op_set *set, int index) {
    set->words[index / 64] |= UINT64_C(1) << index % 64;
}

int td_op_set_count(const td_op_set *set);
td_op_set td_every_op(void);

/* ref/ defines these two lists of built-in operators, each ended by NULL. */
extern const td_op *const td_built_in_schemas[];
extern const td_operator *const td_built_in_definitions[];

#endif
