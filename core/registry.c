#include "core/registry.h"

#include <assert.h>
#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <tilediff/reference.h>

#include "core/integer.h"
#include "core/signature/signature.h"

static struct {
    pthread_once_t once;
    pthread_mutex_t adding;
    atomic_int count;
    const td_op *ops[TD_MAX_OPS];
    td_signature *signatures[TD_MAX_OPS]; /* those that hold the operators, where they have one */
} table = {.once = PTHREAD_ONCE_INIT, .adding = PTHREAD_MUTEX_INITIALIZER};

static void append(const td_op *op, td_signature *signature) {
    table.ops[table.count] = op;
    table.signatures[table.count] = signature;
    table.count++;
}

static void add_built_ins(void) {
    for (const td_op *const *schema = td_built_in_schemas; *schema; schema++) {
        append(*schema, NULL);
    }
    for (const td_operator *const *defined = td_built_in_definitions; *defined; defined++) {
        td_error error;
        td_signature *signature = td_signature_new((*defined)->name, (*defined)->signature, &error);
        assert(signature);
        signature->op.help = (*defined)->help;
        signature->op.definition = *defined;
        append(&signature->op, signature);
    }
}

int td_op_count(void) {
    pthread_once(&table.once, add_built_ins);
    return table.count;
}

const td_op *td_op_at(int index) {
    pthread_once(&table.once, add_built_ins);
    return table.ops[index];
}

int td_op_index(const td_op *op) {
    int index = 0;
    for (int last = td_op_count() - 1; index < last && table.ops[index] != op;) {
        index++;
    }
    return index;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) {
        hash = *text == ' ' ? hash : td_hash(hash, (uint64_t)tolower((unsigned char)*text));
    }
    return hash;
}

uint64_t td_op_hash(const td_op *op) {
    return td_op_is_built_in(op) ? (uint64_t)td_op_index(op) : op->signature->hash;
}

const td_op *td_op_with_hash(uint64_t hash) {
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = table.ops[i];
        if (hash == (td_op_is_built_in(op) ? (uint64_t)i : op->signature->hash)) {
            return op;
        }
    }
    return NULL;
}

/* Of the operators with this name, the defined one, else the built-in one, else the first. */
static const td_op *preferred(const char *name) {
    const td_op *best = NULL;
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = table.ops[i];
        if (strcasecmp(op->name, name) == 0 && (!best || op->source)) {
            best = op;
        }
    }
    return best;
}

const td_op *td_op_named(const char *name, td_error *error) {
    const char *names[TD_MAX_OPS];
    int count = td_op_count();
    for (int i = 0; i < count; i++) {
        names[i] = table.ops[i]->name;
    }
    int index = td_lookup(&(td_vocabulary){"operator", count, names}, name, error);
    return index < 0 ? NULL : preferred(names[index]);
}

bool td_op_is_available(const td_op *op) {
    return (td_op_is_built_in(op) || op->source) && preferred(op->name) == op;
}

static td_signature *find_or_add(const char *name, const char *text, td_error *error) {
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = table.ops[i];
        if (!td_op_is_built_in(op) && strcasecmp(op->name, name) == 0 &&
            td_same_signature(op->signature->text, text)) {
            return table.signatures[i];
        }
    }
    if (table.count == TD_MAX_OPS) {
        td_fail(error, "more operators than the limit of %d", TD_MAX_OPS);
        return NULL;
    }
    td_signature *signature = td_signature_new(name, text, error);
    if (signature) {
        signature->hash = hash_text(hash_text(0, name), signature->text);
        append(&signature->op, signature);
    }
    return signature;
}

static td_op *add(const char *name, const char *text, td_error *error) {
    pthread_mutex_lock(&table.adding);
    td_signature *signature = find_or_add(name, text, error);
    pthread_mutex_unlock(&table.adding);
    return signature ? &signature->op : NULL;
}

const td_op *td_op_with_signature(const char *name, const char *signature, td_error *error) {
    return add(name, signature, error);
}

const td_op *td_op_define(const char *name, const char *signature, td_op_source *source,
                          td_error *error) {
    td_op *op = add(name, signature, error);
    if (op) {
        op->source = source;
    }
    return op;
}

bool td_op_check_defined(const td_op *op, td_error *error) {
    if (td_op_is_built_in(op) || op->source) {
        return true;
    }
    const td_op *other = preferred(op->name);
    if (other->source) {
        return td_fail(error,
                       "the case's operator %s has the signature \"%.400s\", but its definition "
                       "has \"%.400s\"",
                       op->name, op->signature->text, other->signature->text);
    }
    return td_fail(error,
                   "the case needs a definition of the operator %s, with the signature \"%.600s\"; "
                   "name the file that has it with --define",
                   op->name, op->signature->text);
}

int td_op_set_count(const td_op_set *set) {
    int count = 0;
    for (int i = 0; i < TD_COUNT(set->words); i++) {
        count += __builtin_popcountll(set->words[i]);
    }
    return count;
}

td_op_set td_every_op(void) {
    td_op_set set = {{0}};
    for (int i = 0; i < td_op_count(); i++) {
        td_op_set_add(&set, i);
    }
    return set;
}
