/* Copies x to y, after doing whatever the hint `act` asks for. The hints `tensor` and `at` choose
 * the element for a stray access. */
#include <tilediff/plugin.h>

#include <fenv.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

const char tilediff_profile[] = "op=conv2d kernel=1";

static int calls, prepares, runs, releases;

static long number(const td_call *call, const char *name) {
    const char *hint = td_hint(call, name);
    return hint ? strtol(hint, NULL, 10) : 0;
}

static volatile float *chosen_element(const td_call *call) {
    return (float *)td_tensor(call, td_hint(call, "tensor"))->data + number(call, "at");
}

static void sleep_ms(long milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

static int recurse(int depth) {
    volatile char frame[1024];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void flush_subnormals(void) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
}

static void describe_call(const td_call *call) {
    printf("%s %s %s variant=%s threads=%d size=%d,%d list=%d,%d", call->op, call->dtype,
           call->layout, call->variant, call->threads, (int)td_param(call, "size", 0),
           (int)td_param(call, "size", 1), td_find_param(call, "size")->is_list,
           td_find_param(call, "batch")->is_list);
    for (int t = 0; t < call->tensor_count; t++) {
        const DLTensor *tensor = &call->tensors[t].tensor;
        printf(" %s%s:%d/%d/%d", call->tensors[t].is_output ? "->" : "", call->tensors[t].name,
               tensor->ndim, tensor->dtype.code, tensor->dtype.bits);
    }
}

static void mark_paths(const td_call *call) {
    for (long i = 0; i < 5000; i++) {
        char name[32];
        snprintf(name, sizeof name, "path%ld", i % number(call, "at"));
        td_mark_path(call, name);
    }
}

/* A runaway write over the shared memory on both sides of the message. */
static void scribble(const td_call *call) {
    memset(call->message - 4096, (int)number(call, "at"), 1 << 16);
}

static void fork_and_hang(void) {
    pid_t child = fork();
    if (child > 0) {
        printf("%d %d\n", getpid(), child);
    }
    for (;;) {
        pause();
    }
}

#define IS(name) (strcmp(act, name) == 0)

static void crash_or_hang(const td_call *call, const char *act) {
    if (IS("null")) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr,clang-analyzer-core.NullDereference) */
        *(volatile int *)(uintptr_t)number(call, "at") = 1;
    } else if (IS("abort")) {
        printf("last words");
        abort();
    } else if (IS("signal")) {
        raise((int)number(call, "at"));
    } else if (IS("exit")) {
        exit((int)number(call, "at"));
    } else if (IS("orphan") && fork() != 0) {
        abort();
    } else if (IS("orphan") || IS("hang")) {
        fork_and_hang();
    } else if (IS("recurse")) {
        printf("%d", recurse(0));
    } else if (IS("stray")) {
        for (int fd = 3; fd < 8; fd++) {
            dprintf(fd, "a log line to a stale descriptor\n");
        }
    }
    while (IS("flood")) {
        puts("again");
    }
}

static void misbehave(const td_call *call, const char *act) {
    if (IS("read")) {
        (void)*chosen_element(call);
    } else if (IS("write")) {
        *chosen_element(call) = 1234;
    } else if (IS("add")) {
        *chosen_element(call) += 1;
    } else if (IS("round")) {
        fesetround(FE_UPWARD);
    } else if (IS("flush")) {
        flush_subnormals();
    } else if (IS("scribble")) {
        scribble(call);
    }
}

static void talk(const td_call *call, const char *act) {
    if (IS("describe")) {
        describe_call(call);
    } else if (IS("address")) {
        printf("%d", (int)((uintptr_t)chosen_element(call) % 4096));
    } else if (IS("calls")) {
        printf("%d", calls);
    } else if (IS("pid")) {
        printf("%d %d", getpid(), getpgrp());
    } else if (IS("counts")) {
        snprintf(call->message, call->message_size, "%d %d %d", prepares, runs, releases);
    } else if (IS("mark")) {
        mark_paths(call);
    } else if (IS("sleep")) {
        sleep_ms(number(call, "at"));
    } else if (IS("print")) {
        for (long line = 0; line < number(call, "at"); line++) {
            fprintf(line % 2 ? stderr : stdout, "line %ld\n", line);
        }
    }
}

static void copy(const DLTensor *x, const DLTensor *y) {
    size_t bytes = x->dtype.bits / 8;
    for (int64_t row = 0; row < x->shape[2]; row++) {
        for (int64_t column = 0; column < x->shape[3]; column++) {
            memcpy((char *)y->data + (row * y->strides[2] + column * y->strides[3]) * bytes,
                   (char *)x->data + (row * x->strides[2] + column * x->strides[3]) * bytes, bytes);
        }
    }
}

td_status tilediff_prepare(const td_call *call, void **state) {
    if (td_hint(call, "unprepared")) {
        return TD_FAILED;
    }
    calls++;
    prepares++;
    *state = &releases;
    return TD_OK;
}

void tilediff_release(void *state) {
    ++*(int *)state;
}

td_status tilediff_run(const td_call *call) {
    const char *act = td_hint(call, "act") ? td_hint(call, "act") : "";
    if (call->state != &releases) {
        return td_reply(call, TD_FAILED, "the state was lost");
    }
    runs++;
    if (IS("status")) {
        return td_reply(call, (td_status)number(call, "at"), "the reason");
    }
    if (!IS("skip") && !IS("describe")) {
        copy(td_tensor(call, "x"), td_tensor(call, "y"));
    }
    talk(call, act);
    crash_or_hang(call, act);
    misbehave(call, act);
    return TD_OK;
}

td_status tilediff_describe(const td_description *description) {
    const char *act = description->variant;
    puts("loading");
    if (IS("refuse")) {
        snprintf(description->message, description->text_size, "this CPU lacks it");
        return TD_UNSUPPORTED;
    }
    if (IS("crash")) {
        abort();
    } else if (IS("hang")) {
        pause();
    } else if (IS("wide")) {
        snprintf(description->profile, description->text_size, "op=conv2d");
    }
    snprintf(description->version, description->text_size, "planted 1.0");
    snprintf(description->tuning, description->text_size, "unroll=1,2");
    snprintf(description->paths, description->text_size, "path0 path1");
    return TD_OK;
}
