/* Loading a target gives a worker, or one message that names why it could not. */
#include "tests/fuzz/targets/fixture.h"

#include <fcntl.h>
#include <unistd.h>

static void the_description_comes_back(void **state) {
    const td_target_info *info = td_target_get_info(((fixture *)*state)->target);
    assert_string_equal(info->version, "planted 1.0");
    assert_string_equal(info->profile, "op=conv2d kernel=1");
    assert_string_equal(info->tuning, "unroll=1,2");
    assert_string_equal(info->paths, "path0 path1");
    fixture *wide = fixture_open(PLANTED ":wide");
    assert_string_equal(td_target_get_info(wide->target)->profile, "op=conv2d");
    fixture_close(wide);
}

static void only_run_is_required(void **state) {
    (void)state;
    fixture *f = fixture_open(PLUGINS "minimal.so");
    assert_string_equal(td_target_get_info(f->target)->profile, "");
    assert_string_equal(td_target_get_info(f->target)->version, "");
    assert_true(fixture_call(f, NULL, NULL, 0)->declined);
    fixture_close(f);
}

static void opt_is_built_in(void **state) {
    (void)state;
    fixture *f = fixture_open("opt:scalar");
    assert_contains(td_target_get_info(f->target)->profile, "conv2d");
    assert_int_equal(fixture_call(f, NULL, NULL, 0)->kind, TD_KIND_NONE);
    const double *y = f->outcome.outputs[td_operand_index(&f->operands, "y")];
    assert_non_null(y);
    assert_true(y[7] == f->inputs.at[0][7] * f->inputs.at[1][0]);
    fixture_close(f);
}

static void a_bare_name_is_a_file_in_the_working_folder(void **state) {
    (void)state;
    static const char name[] = "lib café: mine.so";
    char folder[] = "/tmp/tilediff-XXXXXX";
    int home = open(".", O_RDONLY | O_CLOEXEC);
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(symlink(PLANTED, name), 0);
    fixture *f = fixture_open(name);
    unlink(name);
    assert_int_equal(fchdir(home), 0);
    close(home);
    rmdir(folder);
    fixture_expect_correct(f);
    fixture_close(f);
}

static void expect_refusal(const char *spec, double load_timeout, const char *cause) {
    td_error error;
    td_target_options options = {.spec = spec, .load_timeout = load_timeout};
    assert_null(td_target_open(&options, &error));
    assert_false(error.ours);
    assert_contains(error.text, spec);
    assert_contains(error.text, cause);
}

static void a_target_that_cannot_load_is_bad_input(void **state) {
    (void)state;
    expect_refusal("./libabsent.so", 0, "No such file");
    expect_refusal("otp:avx2", 0, "no such built-in target");
    expect_refusal("opt:mmx", 0, "scalar");
    expect_refusal("LICENSE", 0, "cannot be loaded as a shared library: invalid ELF header");
    expect_refusal("/", 0, "cannot be loaded as a shared library");
    expect_refusal(PLUGINS "empty.so", 0, "does not export tilediff_run");
    expect_refusal(PLANTED ":refuse", 0, "this CPU lacks it");
    expect_refusal(PLANTED ":crash", 0, "while loading; it printed: loading");
    expect_refusal(PLANTED ":hang", 0.1, "still loading after 0.1 s");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_description_comes_back),
        cmocka_unit_test(only_run_is_required),
        cmocka_unit_test(opt_is_built_in),
        cmocka_unit_test(a_bare_name_is_a_file_in_the_working_folder),
        cmocka_unit_test(a_target_that_cannot_load_is_bad_input),
    };
    return is_worker(argc, argv) ? td_worker_main(argc, argv)
                                 : cmocka_run_group_tests(tests, NULL, NULL);
}
