/* A large case gives the same bits on several threads as on one. */
#include <stdlib.h>

#include "core/layout.h"
#include "core/parallel.h"
#include "oracle/state.h"
#include "tests/oracle/trial.h"

enum { THREADS = 3 };

static void start_on(int threads, trial *t, const char *json) {
    td_error error;
    t->values.threads = threads;
    td_case_free(&t->c);
    succeed(td_case_parse(&t->c, json, strlen(json), TD_DEFAULT_LIMITS, &error), &error);
    trial_fill(t);
    t->oracle = t->oracle ? t->oracle : td_oracle_new(&error);
    td_problem problem = {.blocked = t->c.shape.op->blocked, /* and no naive one to fall back on */
                          .shape = &t->c.shape,
                          .dtype = t->c.dtype,
                          .operands = &t->operands,
                          .inputs = &t->values};
    succeed(td_oracle_expect(t->oracle, &problem, &(td_contract){0}, &error), &error);
}

static void assert_same(const void *a, const void *b, int64_t count, size_t size) {
    assert_true(memcmp(a, b, (size_t)count * size) == 0);
}

static void assert_same_packing(const trial *t, int tensor) {
    const td_operand *operand = &t->operands.at[tensor];
    td_placement placement;
    td_place(&t->c, &t->operands, tensor, &placement);
    if (placement.container != tensor) {
        return;
    }
    size_t size = (size_t)td_format_of(operand->dtype)->bytes;
    char *memory[2];
    for (int i = 0; i < 2; i++) {
        memory[i] = calloc((size_t)placement.span, size);
        td_pack(operand, &placement, t->values.at[tensor], memory[i], i ? THREADS : 1);
    }
    assert_same(memory[0], memory[1], placement.span, size);
    double *values = calloc((size_t)operand->count, sizeof *values);
    td_unpack(operand, &placement, memory[0], values, THREADS);
    assert_same(values, t->values.at[tensor], operand->count, sizeof *values);
    free(values);
    free(memory[0]);
    free(memory[1]);
}

static void threads_change_no_bit(void **state) {
    (void)state;
#define CONV "'conv2d','params':{'in_channels':37,'out_channels':5,'kernel':[2,1],"
    static const char *const cases[] = {
        CONV "'size':[101,107]},'layout':'channels_last','data':{'fill':'normal'}",
        CONV "'size':[3,5],'batch':713},'layout':'npu','data':{'fill':'nonfinite'}",
        CONV "'size':[29,367]},'layout':'npu','data':{'fill':'normal'}",
        ("'deform_conv2d','params':{'in_channels':4,'out_channels':2,'groups':2,'size':[151,149],"
         "'kernel':[3,3]},'data':{'fill':'normal'}"),
        ("'ms_deform_attn','params':{'queries':401,'heads':5,'head_dim':3,'points':67,"
         "'level_heights':[5],'level_widths':[6],'softmax':1},'data':{'fill':'normal'}"),
        ("'reflection_pad3d_grad','params':{'channels':7,'size':[5,13,601],'pad_end':[1,2,3]},"
         "'data':{'fill':'normal'}")};
    trial one = {0}, several = {0};
    for (int i = 0; i < TD_COUNT(cases); i++) {
        char json[512] = "";
        td_append(json, sizeof json, "{'format':1,'op':%s}", cases[i]);
        for (char *quote = json; (quote = strchr(quote, '\''));) {
            *quote = '"';
        }
        start_on(1, &one, json);
        start_on(THREADS, &several, json);
        assert_int_equal(td_threads_for(one.operands.elements, THREADS), THREADS);
        for (int t = 0; t < one.output; t++) {
            if (one.operands.at[t].rank > 0) {
                assert_same(one.values.at[t], several.values.at[t], one.operands.at[t].count,
                            sizeof(double));
                assert_same_packing(&one, t);
            }
        }
        const td_expectation *a = &one.oracle->outputs[one.output];
        const td_expectation *b = &several.oracle->outputs[one.output];
        int64_t count = one.operands.at[one.output].count;
        assert_same(a->want, b->want, count, sizeof(double));
        assert_same(a->bound, b->bound, count, sizeof(double));
        assert_same(a->also, b->also, count, 1);
        assert_int_equal(one.oracle->has_softmax, several.oracle->has_softmax);
    }
    trial_free(&one);
    trial_free(&several);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(threads_change_no_bit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
