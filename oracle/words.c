/* Elements and comparisons, in words. */
#include "oracle/words.h"

#include <inttypes.h>
#include <math.h>

#include "oracle/oracle.h"

void td_append_element(char *text, size_t size, const td_operand *operand, int64_t index) {
    td_append(text, size, "%s", operand->name);
    int64_t step = operand->count;
    for (int axis = 0; axis < operand->rank; axis++) {
        step /= operand->dims[axis];
        td_append(text, size, "%c%" PRId64, axis ? ',' : '[', index / step % operand->dims[axis]);
    }
    td_append(text, size, "]");
}

static void append_value(char *text, size_t size, td_dtype dtype, double value) {
    if (isnan(value)) {
        td_append(text, size, "nan"); /* without printf's sign */
    } else {
        td_append(text, size, "%.*g", dtype == TD_I32 ? 10 : dtype == TD_F32 ? 9 : 6, value);
    }
}

void td_comparison_words(const td_comparison *comparison, const td_operands *operands, char *text,
                         size_t size) {
    text[0] = '\0';
    if (comparison->kind == TD_KIND_NONE) {
        td_append(text, size, "every element passes");
        return;
    }
    const td_operand *operand = &operands->at[comparison->tensor];
    td_append_element(text, size, operand, comparison->index);
    bool written = comparison->kind != TD_KIND_UNWRITTEN;
    td_append(text, size, written ? " = " : " was not written");
    if (written) {
        append_value(text, size, operand->dtype, comparison->got);
    }
    td_append(text, size, ", want ");
    append_value(text, size, operand->dtype, comparison->want);
    if (isfinite(comparison->want)) {
        td_append(text, size, " ± %.3g", comparison->bound);
    }
    td_append(text, size, "; %" PRId64 " of %" PRId64 " elements fail", comparison->failed,
              operand->count);
}
