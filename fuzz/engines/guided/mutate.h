/* Mutates cases for libFuzzer and AFL++. A mutation changes the decoded case rather than its bytes,
 * and may give a shape field (one number of the shape; see generate/edit.h) the value that the
 * target was seen to compare it with. */
#ifndef TD_FUZZ_ENGINES_GUIDED_MUTATE_H
#define TD_FUZZ_ENGINES_GUIDED_MUTATE_H

#include "fuzz/engines/guided/encoding.h"
#include "fuzz/generate/edit.h"
#include "fuzz/generate/random.h"

/* To learn which shape field a comparison in an instrumented target tests, every field starts as a
 * candidate, and is dropped when it differs from the compared value. A loop counter loses all its
 * candidates within a few cases, whereas a test of a parameter keeps that parameter. */

enum {
    TD_TRACED_OPERANDS = 1 << 15,
    TD_OPERAND_BUCKETS = 4 * TD_TRACED_OPERANDS,
    TD_TRACED_FIELDS = 64
};

/* One operand of one comparison instruction, for one operator and number of axes. */
typedef struct {
    uint64_t key;
    uint64_t candidates; /* bit i is set if shape field i has always equalled this operand */
    int64_t other_value; /* the other operand, when last seen */
    uint16_t next;       /* the next comparison with candidates that the target made */
    uint8_t op, axes;
} td_traced_operand;

/* A hash table of comparisons, which must start as zeros. Index 0 stands for none. */
typedef struct {
    uint16_t count;
    uint16_t buckets[TD_OPERAND_BUCKETS];
    td_traced_operand operands[TD_TRACED_OPERANDS];
} td_comparisons;

/* The state of tracing the comparisons of one call of the target. */
typedef struct {
    td_comparisons *table;
    uint8_t op, axes;
    uint64_t fields; /* bit i is set unless shape field i is a flag or a real number */
    int64_t values[TD_TRACED_FIELDS];
    uint16_t latest;     /* the last comparison that had candidates */
    bool has_candidates; /* set whenever a comparison has some; the caller clears it */
    uint8_t matches;     /* a bit for each of the last eight, set if its operands were equal */
} td_trace;

void td_trace_begin(td_trace *trace, td_comparisons *table, const td_shape *shape);

/* Records that the code at `address` compared `value` with `other_value`. If `value` is a shape
 * field and the two are equal, returns a coverage feature that identifies the comparison and the
 * number of recent matches. Otherwise returns 0. Edge coverage misses this progress when the
 * compiler merges several tests into one branch. */
uint32_t td_trace_comparison(td_trace *trace, uint64_t address, int64_t value, int64_t other_value);

/* Sets shape fields to the values that consecutive comparisons test them against. Returns false if
 * no comparison is known for this operator. */
bool td_comparisons_apply(const td_comparisons *table, td_random *random, td_shape *shape);

/* Replaces `encoded` by a mutant, or now and then by a newly generated case. If `other` is not
 * NULL, the mutant may take parts from it. */
void td_mutate(const td_space *space, const td_comparisons *comparisons, td_random *random,
               td_encoded_case *encoded, const td_encoded_case *other);

#endif
