/* Runs generated cases, and writes a few cheap ones that reach every edge that any of them does.
 * Usage: pick_seeds FOLDER CASES SEED MOST_WORK */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/corpus/naming.h"
#include "fuzz/generate/generate.h"
#include "fuzz/trial/runner.h"
#include "opt/simd/simd.h"

enum { MOST_EDGES = 1 << 14, WORDS = MOST_EDGES / 64 };

/* A case costs its multiply-adds, some for each stored element, and a fixed amount. The fixed
 * amount keeps the choice from favouring many tiny cases that add one edge each. */
enum { WORK_PER_ELEMENT = 8, WORK_PER_CASE = 200000 };

typedef struct {
    uint64_t edges[WORDS];
    int64_t work;
} candidate;

typedef struct {
    td_runner *runner;
    const char *folder;
    int64_t count, most_work;
    uint64_t seed;
    candidate *candidates;
} picker;

/* A flag for each edge, shared with the worker. The compiler's hooks take no context. */
static volatile uint8_t *reached; // NOLINT(*-avoid-non-const-global-variables)

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-*)
void __sanitizer_cov_trace_pc_guard_init(uint32_t *start, uint32_t *stop) {
    const char *path = getenv("PICK_SEEDS_MAP");
    FILE *file = path && stop - start <= MOST_EDGES ? fopen(path, "r+") : NULL;
    reached = file ? mmap(NULL, MOST_EDGES, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0)
                   : MAP_FAILED;
    if (reached == MAP_FAILED) {
        fputs("pick_seeds: PICK_SEEDS_MAP names no file, or there are too many edges\n", stderr);
        abort();
    }
    fclose(file);
    for (uint32_t *guard = start; guard < stop; guard++) {
        *guard = (uint32_t)(guard - start);
    }
}

void __sanitizer_cov_trace_pc_guard(uint32_t *guard) {
    reached[*guard] = 1;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-*)

/* The instruction set is the one hint whose default depends on the machine. */
static bool generate(const picker *self, int64_t index, td_case *c, td_error *error) {
    if (!td_generate(&self->runner->space, self->seed, (uint64_t)index, c, error)) {
        return false;
    }
    if (!td_tuning_get(&c->tuning, "isa")) {
        td_tuning_set(&c->tuning, "isa", opt_isa_name(opt_isa_best()));
    }
    return true;
}

static bool measure(const picker *self, const td_case *c, candidate *into, td_error *error) {
    td_operands operands;
    td_verdict verdict;
    td_shape_operands(&c->shape, c->dtype, &operands);
    into->work = operands.work + WORK_PER_ELEMENT * td_stored_elements(c, &operands);
    if (into->work > self->most_work) {
        return true;
    }
    memset((void *)reached, 0, MOST_EDGES);
    if (!td_runner_run(self->runner, c, 0, &verdict, error)) {
        return false;
    }
    for (int edge = 0; !verdict.declined && edge < MOST_EDGES; edge++) {
        into->edges[edge / 64] |= (uint64_t)reached[edge] << edge % 64;
    }
    return verdict.kind == TD_KIND_NONE || td_fail(error, "%s", verdict.message);
}

static bool measure_all(const picker *self, td_error *error) {
    for (int64_t i = 0; i < self->count; i++) {
        td_case c;
        if (!generate(self, i, &c, error)) {
            return false;
        }
        bool ok = measure(self, &c, &self->candidates[i], error);
        td_case_free(&c);
        if (!ok) {
            return td_fail_within(error, "case %lld", (long long)i);
        }
    }
    return true;
}

/* The candidate with the most new edges for its work; -1 if none has any. */
static int64_t best_next(const picker *self, const uint64_t *covered) {
    int64_t best = -1;
    double best_score = 0;
    for (int64_t i = 0; i < self->count; i++) {
        int new_edges = 0;
        for (int word = 0; word < WORDS; word++) {
            new_edges += __builtin_popcountll(self->candidates[i].edges[word] & ~covered[word]);
        }
        double score = new_edges / (double)(WORK_PER_CASE + self->candidates[i].work);
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static bool write_seed(const picker *self, int64_t index, td_error *error) {
    td_case c;
    char folder[1024];
    if (!generate(self, index, &c, error)) {
        return false;
    }
    snprintf(folder, sizeof folder, "%s/%s", self->folder, c.shape.op->name);
    td_fingerprint fingerprint;
    bool written = td_fingerprint_of(&c, &fingerprint, error) &&
                   td_corpus_write(&c, folder, &(uint32_t){(uint32_t)fingerprint.calls}, error);
    td_case_free(&c);
    return written;
}

static bool pick(const picker *self, td_error *error) {
    uint64_t covered[WORDS] = {0};
    for (int64_t best; (best = best_next(self, covered)) >= 0;) {
        if (!write_seed(self, best, error)) {
            return false;
        }
        for (int word = 0; word < WORDS; word++) {
            covered[word] |= self->candidates[best].edges[word];
        }
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], TD_WORKER_COMMAND) == 0) {
        return td_worker_main(argc, argv);
    }
    if (argc != 5 || !reached) {
        fputs("pick_seeds: start it through `ci/measure/run pick-seeds`\n", stderr);
        return 2;
    }
    td_error error = {.text = "CASES is out of range"};
    td_runner_options options = {.target.spec = "opt", .timeout = 60, .limits = TD_DEFAULT_LIMITS};
    picker self = {.runner = td_runner_open(&options, &error),
                   .folder = argv[1],
                   .count = strtoll(argv[2], NULL, 10),
                   .seed = strtoull(argv[3], NULL, 10),
                   .most_work = strtoll(argv[4], NULL, 10)};
    self.candidates = self.count > 0 ? calloc((size_t)self.count, sizeof *self.candidates) : NULL;
    bool ok = self.runner && self.candidates && measure_all(&self, &error) && pick(&self, &error);
    if (!ok) {
        fprintf(stderr, "pick_seeds: %s\n", error.text);
    }
    free(self.candidates);
    td_runner_close(self.runner);
    return !ok;
}
