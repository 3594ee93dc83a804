/* Operators that together use every form of a signature, with their kernels. The variable FAULT
 * plants a fault. -DNO_KERNELS and -DNO_REFERENCES each leave out one half. */
#ifndef NO_REFERENCES
#include <tilediff/reference.h>

TD_OPERATOR(scale, "x[rows, n], gain[], bias?[n], rows in 0.., factor in 0.5..2.0 "
                   "-> y[rows, n], first[]") {
    int64_t n = td_parameter("n");
    const td_real *x = td_input("x"), *bias = td_input("bias");
    td_real *y = td_output("y");
    for (int64_t i = 0; i < td_parameter("rows") * n; i++) {
        y[i] = td_mul(x[i], td_real_parameter("factor"));
        y[i] = bias ? td_add(y[i], bias[i % n]) : y[i];
    }
    *td_output("first") = *td_input("gain");
}

TD_OPERATOR(update, "x[tokens], slots[tokens]: i32 in 0..size-1 distinct, cache[size] -> cache") {
    for (int64_t i = 0; i < td_parameter("tokens"); i++) {
        td_output("cache")[td_integer_input("slots")[i]] = td_input("x")[i];
    }
}

TD_OPERATOR(argmax, "x[n] in -8.0..8.0 -> index[]: i64") {
    td_real *thirds = td_zeros(td_parameter("n"));
    for (int64_t i = 0; i < td_parameter("n"); i++) {
        thirds[i] = td_div(td_input("x")[i], td_constant(3));
    }
    *td_output("index") = td_argmax(thirds, td_parameter("n"));
}

TD_OPERATOR(copy, "a[n]: f8e4m3, b[n]: f8e5m2, c[n]: i8, d[n]: u8, e[n]: i32, f[n]: i64, g[n]: bool"
                  " -> a2[n]: f8e4m3, b2[n]: f8e5m2, c2[n]: i8, d2[n]: u8, e2[n]: i32, f2[n]: i64,"
                  " g2[n]: bool") {
    for (char name[] = "a"; name[0] <= 'g'; name[0]++) {
        for (int64_t i = 0; i < td_parameter("n"); i++) {
            td_output((char[]){name[0], '2', 0})[i] = td_input_as_reals(name)[i];
        }
    }
}

/* The first element is unjudged. Its tensors have names that C and Python reserve. */
TD_OPERATOR(tail, "int[n] -> class[n]") {
    for (int64_t i = 0; i < td_parameter("n"); i++) {
        td_output("class")[i] = i == 0 ? td_anything() : td_input("int")[i];
    }
}
#endif

#ifndef NO_KERNELS
#include <stdlib.h>
#include <tilediff/plugin.h>

const char tilediff_profile[] = "op=scale,update,argmax,copy,tail layout=contiguous,strided";

static int is(const char *text, const char *name) {
    return text && strcmp(text, name) == 0;
}

static int planted(const char *fault) {
    return is(getenv("FAULT"), fault);
}

/* The address of the element with this row-major index. */
static void *at(const td_call *call, const char *name, int64_t index) {
    const DLTensor *tensor = td_tensor(call, name);
    int64_t offset = 0;
    for (int axis = tensor->ndim - 1; axis >= 0; index /= tensor->shape[axis--]) {
        offset += index % tensor->shape[axis] * tensor->strides[axis];
    }
    return (char *)tensor->data + offset * (tensor->dtype.bits / 8);
}

#define F32(name, index) (*(float *)at(call, name, index))

static void scale(const td_call *call, int64_t n) {
    double factor = planted("factor") ? 1 : td_real_param(call, "factor");
    for (int64_t i = 0; i < td_param(call, "rows", 0) * n; i++) {
        int has_bias = td_tensor(call, "bias") && !planted("bias");
        F32("y", i) = (float)(F32("x", i) * factor + (has_bias ? F32("bias", i % n) : 0));
    }
    if (td_param(call, "rows", 0) > 0 || !planted("empty")) {
        F32("first", 0) = F32("gain", 0);
    }
}

static void update(const td_call *call) {
    for (int64_t i = 0; i < td_param(call, "tokens", 0); i++) {
        F32("cache", planted("slot") ? i : *(int32_t *)at(call, "slots", i)) = F32("x", i);
    }
}

/* Multiplying by a rounded third may make neighbours equal. */
static void argmax(const td_call *call, int64_t n) {
    int64_t best = 0;
    for (int64_t i = 1; i < n; i++) {
        best = F32("x", i) * (1.0F / 3) > F32("x", best) * (1.0F / 3) ? i : best;
    }
    *(int64_t *)at(call, "index", 0) = getenv("INDEX") ? strtol(getenv("INDEX"), NULL, 10) : best;
}

/* Prints the first fp8 inputs. The fault "c" leaves the last element of c2 unwritten, and so on. */
static void copy(const td_call *call, int64_t n) {
    for (int64_t i = 0; i < n && i < 3; i++) {
        printf("%02x%02x ", *(uint8_t *)at(call, "a", i), *(uint8_t *)at(call, "b", i));
    }
    for (char name[] = "a"; name[0] <= 'g'; name[0]++) {
        for (int64_t i = 0; i < n - planted(name); i++) {
            memcpy(at(call, (char[]){name[0], '2', 0}, i), at(call, name, i),
                   td_tensor(call, name)->dtype.bits / 8U);
        }
    }
}

static void tail(const td_call *call, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        F32("class", i) = i == 0 || planted("tail") ? 12345 : F32("int", i);
    }
}

td_status tilediff_run(const td_call *call) {
    int64_t n = td_param(call, "n", 0);
    if (is(call->op, "scale")) {
        scale(call, n);
    } else if (is(call->op, "update")) {
        update(call);
    } else if (is(call->op, "argmax")) {
        argmax(call, n);
    } else if (is(call->op, "copy")) {
        copy(call, n);
    } else {
        tail(call, n);
    }
    return TD_OK;
}
#endif
