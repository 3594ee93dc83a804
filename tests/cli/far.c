/* A kernel of two operators whose address arithmetic the variable FAULT narrows. */
#include <stdlib.h>
#include <tilediff/plugin.h>
#ifndef NO_REFERENCES
#include <tilediff/reference.h>

TD_OPERATOR(add, "a[rows, n], b[rows, n] -> y[rows, n]") {
    for (int64_t i = 0; i < td_parameter("rows") * td_parameter("n"); i++) {
        td_output("y")[i] = td_add(td_input("a")[i], td_input("b")[i]);
    }
}

TD_OPERATOR(add_to, "a[rows, n], b[rows, n] -> b") {
    for (int64_t i = 0; i < td_parameter("rows") * td_parameter("n"); i++) {
        td_output("b")[i] = td_add(td_input("a")[i], td_input("b")[i]);
    }
}
#endif

const char tilediff_profile[] = "op=add,add_to layout=strided rows=1..40 n=1..40";

static const char *fault;

static int planted(const char *name) {
    return fault && strcmp(fault, name) == 0;
}

/* The offset in bytes of one of b's rows. */
static int64_t row_offset(int64_t row, int64_t stride) {
    if (planted("product")) { /* as in Triton, a stride is 64 bits wide only if it has to be */
        return 4 * (stride <= INT32_MAX ? (int32_t)(row * stride) : row * stride);
    }
    return planted("stride")     ? 4 * row * (int32_t)stride
           : planted("unsigned") ? 4 * (int64_t)(uint32_t)(row * stride)
           : planted("bytes")    ? (int32_t)(4 * row * stride)
                                 : 4 * row * stride;
}

td_status tilediff_run(const td_call *call) {
    const DLTensor *a = td_tensor(call, "a"), *b = td_tensor(call, "b"), *y = td_tensor(call, "y");
    int64_t rows = a->shape[0], n = a->shape[1];
    fault = getenv("FAULT");
    if (planted("workspace") && (rows - 1) * b->strides[0] > 1 << 28) {
        return td_reply(call, TD_FAILED, "no memory");
    }
    /* It is legal to read the gaps, as a copy of the whole span does. */
    for (int64_t i = 0; planted("span") && i < (rows - 1) * b->strides[0]; i++) {
        (void)((volatile float *)b->data)[i];
    }
    for (int64_t i = 0; i < rows; i++) {
        float *row = (float *)((char *)b->data + row_offset(i, b->strides[0]));
        for (int64_t j = 0; j < n; j++) {
            float *to = y ? (float *)y->data + i * n + j : row + j * b->strides[1];
            *to =
                ((float *)a->data)[i * a->strides[0] + j * a->strides[1]] + row[j * b->strides[1]];
        }
        if (i == 1 && getenv("WRITE_AT")) {
            row[strtol(getenv("WRITE_AT"), NULL, 10)] = 1;
        }
    }
    return TD_OK;
}
