/* The trace that TILEDIFF_TRACE asks for. */
#include <cjson/cJSON.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/file.h"
#include "opt/pipe/trace.h"
#include "tests/unit.h"

typedef void kernel(tdp_core *core, void *context);

/* In place of a number of cores: a mixed phase of one group, whose cores all run the same kernel.
 */
enum { MIXED = -1 };

static td_status run(kernel *body, int phases, int cores, bool checked) {
    float output[8];
    char message[640];
    /* In a plain phase one core has every pipe. */
    tdp_chip chip = *tdp_find_chip("a2");
    chip.vector_cores = cores == MIXED ? 2 : 0;
    tdp_machine *machine = tdp_machine_new(&(tdp_config){.chip = &chip, .checked = checked});
    tdp_ptr y = tdp_global(machine, "y", output, sizeof output, TDP_OUTPUT);
    for (int phase = 0; phase < phases; phase++) {
        if (cores == MIXED) {
            tdp_run_mixed_phase(machine, 1, body, body, &y);
        } else {
            tdp_run_phase(machine, cores, body, &y);
        }
    }
    return tdp_machine_finish(machine, message, sizeof message);
}

static char *text_of(kernel *body, int phases, int cores, td_status expected) {
    char path[] = "/tmp/tilediff-trace-XXXXXX";
    close(mkstemp(path));
    setenv(TDP_TRACE_VARIABLE, path, 1);
    assert_int_equal(run(body, phases, cores, true), expected);
    size_t length = 0;
    char *text = td_file_read(path, 1 << 28, &length, &(td_error){0});
    unlink(path);
    assert_non_null(text);
    return text;
}

static int number(const cJSON *event, const char *key) {
    return cJSON_GetObjectItem(event, key)->valueint;
}

static const char *string(const cJSON *event, const char *key) {
    return cJSON_GetObjectItem(event, key)->valuestring;
}

/* Slices are "NAME CORE.PIPE@START", and the two ends of arrow N are "sN" and "fN". */
static void assert_timeline(char *text, const char *expected) {
    char timeline[2048] = "";
    cJSON *trace = cJSON_Parse(text);
    assert_non_null(trace);
    const cJSON *event = NULL;
    cJSON_ArrayForEach(event, cJSON_GetObjectItem(trace, "traceEvents")) {
        char type = string(event, "ph")[0];
        if (type == 'X') {
            td_append(timeline, sizeof timeline, "%s", string(event, "name"));
        } else if (type == 's' || type == 'f') {
            td_append(timeline, sizeof timeline, "%c%d", type, number(event, "id"));
        } else {
            continue;
        }
        td_append(timeline, sizeof timeline, " %d.%s@%d, ", number(event, "pid") - 1,
                  tdp_pipe_name((number(event, "tid") - 1) % TDP_PIPES), number(event, "ts"));
    }
    assert_string_equal(timeline, expected);
    cJSON_Delete(trace);
    free(text);
}

static void issue(tdp_core *core, tdp_pipe pipe, const char *name) {
    tdp_declare(core, pipe, name, TDP_HERE);
}

static void ordered(tdp_core *core, void *context) {
    (void)context;
    issue(core, TDP_MTE2, "a");
    tdp_order(core, TDP_MTE2, TDP_V, "e");
    issue(core, TDP_MTE2, "b");
    issue(core, TDP_V, "c");
    issue(core, TDP_M, "d");
    tdp_barrier(core, TDP_M);
}

static void steps_start_as_early_as_their_events_allow(void **state) {
    (void)state;
    assert_timeline(text_of(ordered, 1, 1, TD_OK),
                    "a 0.MTE2@0, set: e 0.MTE2@10, wait: e 0.V@11, s3 0.MTE2@10, f3 0.V@11, b "
                    "0.MTE2@11, c 0.V@12, d 0.M@0, barrier 0.M@10, ");
}

static void stalling(tdp_core *core, void *context) {
    (void)context;
    issue(core, TDP_V, "a");
    tdp_order(core, TDP_V, TDP_S, "e");
    issue(core, TDP_M, "b");
    tdp_barrier(core, TDP_PIPES);
    issue(core, TDP_FIX, "c");
}

static void a_wait_on_s_and_a_full_barrier_stall_every_pipe(void **state) {
    (void)state;
    assert_timeline(text_of(stalling, 1, 1, TD_OK),
                    "a 0.V@0, set: e 0.V@10, wait: e 0.S@11, s3 0.V@10, f3 0.S@11, b 0.M@12, "
                    "barrier 0.S@22, c 0.FIX@23, ");
}

static void uneven(tdp_core *core, void *context) {
    (void)context;
    for (int i = core->index; i < 2; i++) {
        issue(core, TDP_V, "\"\\\n");
    }
}

static void cores_start_together_and_phases_in_turn(void **state) {
    (void)state;
    assert_timeline(
        text_of(uneven, 2, 2, TD_OK),
        "\"\\\n 0.V@0, \"\\\n 0.V@10, \"\\\n 1.V@0, \"\\\n 0.V@20, \"\\\n 0.V@30, \"\\\n 1.V@20, ");
}

static void racing(tdp_core *core, void *context) {
    tdp_declare(core, TDP_MTE3, "store", TDP_HERE);
    tdp_writes(core, tdp_bytes(*(tdp_ptr *)context, 32));
    tdp_admit(core);
    tdp_barrier(core, TDP_V);
    issue(core, TDP_V, "idle");
}

static void a_race_marks_its_two_instructions_alone(void **state) {
    (void)state;
    char *text = text_of(racing, 1, 2, TD_HAZARD);
    assert_non_null(strstr(text, "stopped: write-after-write race"));
    assert_timeline(text,
                    "HAZARD: store 0.MTE3@0, barrier 0.V@0, idle 0.V@1, HAZARD: store 1.MTE3@0, ");
}

static void waiting_twice(tdp_core *core, void *context) {
    (void)context;
    tdp_flag flag = tdp_flag_alloc(core, TDP_V, TDP_M, "e");
    tdp_set(core, flag);
    tdp_wait(core, flag);
    tdp_wait(core, flag);
}

static void a_deadlocked_wait_has_no_arrow(void **state) {
    (void)state;
    assert_timeline(text_of(waiting_twice, 1, 1, TD_HAZARD),
                    "set: e 0.V@0, wait: e 0.M@1, s2 0.V@0, f2 0.M@1, wait: e 0.M@2, ");
}

static void meeting(tdp_core *core, void *context) {
    (void)context;
    if (core->index == 0) {
        issue(core, TDP_V, "a");
    }
    tdp_barrier_cores(core);
    if (core->index == 0) {
        tdp_barrier_cores(core); /* the other core never comes */
        tdp_barrier_cores(core);
    }
}

static void arrows_lead_from_the_last_core_to_reach_a_barrier(void **state) {
    (void)state;
    assert_timeline(text_of(meeting, 1, 2, TD_HAZARD),
                    "a 0.V@0, signal: barrier across cores 0.S@10, signal: barrier across cores "
                    "1.S@0, await: barrier across cores 1.S@1, resume 1.S@11, s4 0.S@10, f4 "
                    "1.S@11, await: barrier across cores 0.S@11, s5 0.S@10, f5 0.S@11, signal: "
                    "barrier across cores 0.S@12, await: barrier across cores 0.S@13, ");
}

/* The matrix core is the first to start. */
static int started;

static void signalling(tdp_core *core, void *context) {
    (void)context;
    if (started++ == 0) {
        issue(core, TDP_FIX, "a");
        tdp_signal(core, TDP_FIX, 0, "e");
        tdp_await(core, 1, "never");
    } else {
        tdp_await(core, 0, "e");
    }
}

static void a_signal_has_an_arrow_to_each_vector_core(void **state) {
    (void)state;
    char *text = text_of(signalling, 1, MIXED, TD_HAZARD);
    assert_non_null(strstr(text, "{\"name\":\"matrix core 0\"}"));
    assert_non_null(strstr(text, "{\"name\":\"vector core 0.1\"}"));
    assert_timeline(text,
                    "a 999999.FIX@0, signal: e 999999.FIX@10, await: e 1000000.S@0, resume "
                    "1000000.S@11, s3 999999.FIX@10, f3 1000000.S@11, await: e 1000001.S@0, resume "
                    "1000001.S@11, s4 999999.FIX@10, f4 1000001.S@11, await: never 999999.S@0, ");
}

static void one_too_many(tdp_core *core, void *context) {
    (void)context;
    tdp_order(core, TDP_V, TDP_M, "e");
    for (int i = 2; i < TDP_TRACE_STEPS; i++) {
        issue(core, TDP_V, "a");
    }
    issue(core, TDP_V, "last");
}

static void a_long_run_keeps_its_last_steps(void **state) {
    (void)state;
    char *text = text_of(one_too_many, 1, 1, TD_OK);
    assert_non_null(strstr(text, "\"steps\":100001,\"omitted\":1}"));
    assert_non_null(strstr(text, "wait: e"));
    assert_non_null(strstr(text, "\"last\""));
    assert_null(strstr(text, "set: e"));
    assert_null(strstr(text, "\"ph\":\"s\""));
    free(text);
}

static void a_file_that_cannot_be_written_fails_a_checked_run(void **state) {
    (void)state;
    const char *paths[] = {"/dev/null/trace.json", "/dev/full"};
    for (int i = 0; i < TD_COUNT(paths); i++) {
        setenv(TDP_TRACE_VARIABLE, paths[i], 1);
        assert_int_equal(run(ordered, 1, 1, true), TD_FAILED);
        assert_int_equal(run(ordered, 1, 1, false), TD_OK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_start_as_early_as_their_events_allow),
        cmocka_unit_test(a_wait_on_s_and_a_full_barrier_stall_every_pipe),
        cmocka_unit_test(cores_start_together_and_phases_in_turn),
        cmocka_unit_test(a_race_marks_its_two_instructions_alone),
        cmocka_unit_test(a_deadlocked_wait_has_no_arrow),
        cmocka_unit_test(arrows_lead_from_the_last_core_to_reach_a_barrier),
        cmocka_unit_test(a_signal_has_an_arrow_to_each_vector_core),
        cmocka_unit_test(a_long_run_keeps_its_last_steps),
        cmocka_unit_test(a_file_that_cannot_be_written_fails_a_checked_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
