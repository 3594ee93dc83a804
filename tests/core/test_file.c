/* Tests reading files up to a limit, and replacing them atomically. */
#include <dirent.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/case_file.h"
#include "core/file.h"
#include "tests/unit.h"

static int enter_scratch(void **state) {
    char *folder = *state = strdup("/tmp/tilediff-test-XXXXXX");
    return !folder || !mkdtemp(folder) || chdir(folder) != 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int leave_scratch(void **state) {
    int failed = chdir("/") != 0 || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
    free(*state);
    return failed;
}

static int count_entries(void) {
    DIR *folder = opendir(".");
    int count = -2;
    while (folder && readdir(folder)) {
        count++;
    }
    return folder && closedir(folder) == 0 ? count : -1;
}

static void assert_holds(const char *path, const char *expected) {
    td_error error;
    size_t length = 0;
    char *text = td_file_read(path, strlen(expected), &length, &error);
    assert_non_null(text);
    assert_string_equal(text, expected);
    assert_int_equal(length, strlen(expected));
    free(text);
}

static void a_file_is_read_up_to_its_limit(void **state) {
    (void)state;
    char text[10000] = {0};
    memset(text, 'a', sizeof text - 1);
    td_error error;
    size_t length = 0;
    assert_true(td_file_write("caf\xc3\xa9 1", text, strlen(text), &error));
    assert_holds("caf\xc3\xa9 1", text);
    assert_null(td_file_read("caf\xc3\xa9 1", strlen(text) - 1, &length, &error));
    assert_non_null(strstr(error.text, "larger than the limit of 9998 bytes"));
}

static void a_bad_path_is_the_users_and_is_named(void **state) {
    (void)state;
    td_error error;
    td_case c;
    assert_false(td_case_read(&c, "absent.json", TD_DEFAULT_LIMITS, &error) || error.ours);
    assert_string_equal(error.text, "absent.json: cannot read: No such file or directory");
    assert_false(td_case_read(&c, ".", TD_DEFAULT_LIMITS, &error) || error.ours);
    assert_false(td_file_write("absent/a", "", 0, &error) || error.ours);
    assert_true(td_file_write("bad.json", "[1,]", 4, &error));
    assert_false(td_case_read(&c, "bad.json", TD_DEFAULT_LIMITS, &error));
    assert_non_null(strstr(error.text, "bad.json: line 1, column 3"));
}

/* A limit on file size stands in for a full disk. */
static void a_failed_write_leaves_the_old_file_and_nothing_else(void **state) {
    (void)state;
    td_error error;
    struct rlimit usual;
    assert_true(td_file_write("a.json", "old", 3, &error));
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}), 0);
    bool written = td_file_write("a.json", "much longer", 11, &error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(!written && error.ours);
    assert_holds("a.json", "old");
    assert_int_equal(count_entries(), 1);
}

static void a_write_follows_a_link_and_the_umask(void **state) {
    (void)state;
    td_error error;
    struct stat status;
    umask(027);
    assert_true(td_file_write("real", "old", 3, &error));
    assert_int_equal(symlink("real", "link"), 0);
    assert_true(td_file_write("link", "new", 3, &error));
    assert_holds("real", "new");
    assert_int_equal(stat("real", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
}

static bool die_halfway(FILE *to, void *context) {
    (void)context;
    fputs("{", to);
    fflush(to);
    return raise(SIGKILL) == 0;
}

static void a_kill_leaves_the_old_file_and_a_hidden_one(void **state) {
    (void)state;
    td_error error;
    glob_t found;
    assert_true(td_file_write("a.json", "old", 3, &error));
    pid_t child = fork();
    if (child == 0) {
        _exit(td_file_print("a.json", die_halfway, NULL, &error));
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_holds("a.json", "old");
    assert_int_equal(count_entries(), 2);
    assert_int_equal(glob(".tilediff-*.tmp", 0, NULL, &found), 0);
    globfree(&found);
}

static void a_read_only_file_is_kept(void **state) {
    (void)state;
    td_error error;
    assert_true(td_file_write("a", "old", 3, &error));
    assert_int_equal(chmod("a", 0444), 0);
    assert_false(td_file_write("a", "new", 3, &error) || error.ours);
    assert_holds("a", "old");
}

static void folders_are_made_with_their_parents(void **state) {
    (void)state;
    td_error error;
    td_case c, back;
    assert_true(td_folder_make("a/b//c/", &error) && td_folder_make("a/b", &error));
    td_case_init(&c, td_op_at(0));
    assert_true(td_case_write(&c, "a/b/c/d.json", &error));
    assert_true(td_case_read(&back, "a/b/c/d.json", TD_DEFAULT_LIMITS, &error));
    assert_true(td_shape_equal(&c.shape, &back.shape));
    assert_false(td_folder_make("a/b/c/d.json", &error) || error.ours);
    assert_string_equal(error.text, "a/b/c/d.json: cannot make the folder: Not a directory");
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_file_is_read_up_to_its_limit),
        SCRATCH_TEST(a_bad_path_is_the_users_and_is_named),
        SCRATCH_TEST(a_failed_write_leaves_the_old_file_and_nothing_else),
        SCRATCH_TEST(a_write_follows_a_link_and_the_umask),
        SCRATCH_TEST(a_kill_leaves_the_old_file_and_a_hidden_one),
        SCRATCH_TEST(a_read_only_file_is_kept),
        SCRATCH_TEST(folders_are_made_with_their_parents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
