#include "core/values.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/fill/fill.h"

enum { HUGE_PAGES_FROM = 4 << 20 };

/* They take fewer faults, and a real layer's scattered samples would miss the TLB. */
static void ask_for_huge_pages(char *block, size_t bytes) {
    size_t lead = (uintptr_t)block % (size_t)getpagesize();
    madvise(block - lead, lead + bytes, MADV_HUGEPAGE);
}

/* realloc keeps the pages that are already in memory, which a new block would fault in again. */
void *td_enlarge(void *block, int64_t count, size_t size) {
    errno = ENOMEM;
    bool fits = (uint64_t)count <= PTRDIFF_MAX / size;
    void *larger = fits ? realloc(block, (size_t)count * size) : NULL;
    if (!larger)
        free(block);
    else if ((size_t)count * size >= HUGE_PAGES_FROM)
        ask_for_huge_pages(larger, (size_t)count * size);
    return larger;
}

bool td_values_reserve(td_values *values, int tensor, int64_t count, td_error *error) {
    if (values->at[tensor] && count <= values->capacity[tensor])
        return true;
    values->at[tensor] = td_enlarge(values->at[tensor], count, sizeof(double));
    values->capacity[tensor] = values->at[tensor] ? count : 0;
    if (!values->at[tensor])
        td_fail_system(error, "cannot hold a tensor of %lld elements", (long long)count);
    return values->at[tensor] != NULL;
}

void td_values_free(td_values *values) {
    for (int i = 0; i < TD_MAX_TENSORS; i++)
        free(values->at[i]);
    *values = (td_values){0};
}

static bool has_row_per_sum(const td_operand *operand, int64_t terms) {
    int64_t row = 1;
    for (int axis = operand->rank - 1; axis >= 0 && row < terms; axis--)
        row *= operand->dims[axis];
    return row == terms;
}

static td_fill_case survey(const td_case *c, const td_operands *operands) {
    td_fill_case f = {.shape = &c->shape,
                      .operands = operands,
                      .dtype = c->dtype,
                      .format = td_format_of(c->dtype),
                      .seed = c->seed,
                      .terms = operands->terms,
                      .factor = -1};
    for (int i = 0; i < operands->count; i++)
        f.roles[operands->at[i].role] += operands->at[i].rank > 0;
    td_tensor_role multiplier = f.roles[TD_TENSOR_WEIGHT] ? TD_TENSOR_WEIGHT : TD_TENSOR_GAIN;
    for (int i = 0; i < operands->count; i++) {
        const td_operand *operand = &operands->at[i];
        if (operand->rank > 0 && operand->role == multiplier && has_row_per_sum(operand, f.terms))
            f.factor = i;
    }
    return f;
}

bool td_values_fill(td_values *values, const td_case *c, const td_operands *operands,
                    td_error *error) {
    static void (*const plans[TD_FILLS])(const td_fill_case *, td_recipes) = {
        [TD_FILL_EXACT] = td_plan_exact,         [TD_FILL_NORMAL] = td_plan_normal,
        [TD_FILL_POSITIVE] = td_plan_positive,   [TD_FILL_EXTREME] = td_plan_extreme,
        [TD_FILL_NONFINITE] = td_plan_nonfinite,
    };
    td_fill_case f = survey(c, operands);
    td_recipes recipes;
    plans[c->fill](&f, recipes);
    for (int i = 0; i < operands->count; i++) {
        const td_operand *operand = &operands->at[i];
        if (operand->rank == 0 || operand->role == TD_TENSOR_OUTPUT)
            continue;
        if (!td_values_reserve(values, i, operand->count, error))
            return false;
        if (c->inputs[i])
            memcpy(values->at[i], c->inputs[i], (size_t)operand->count * sizeof(double));
        else
            td_follow_recipe(&f, i, &recipes[operand->role], values->at[i]);
    }
    return true;
}
