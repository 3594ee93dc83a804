#include "fuzz/engines/guided/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "fuzz/engines/job.h"

enum { OPEN_FOLDERS = 16 };

/* A process group of its own keeps the campaign's signals from it. False leaves errno. */
static bool start_janitor(td_scratch *scratch) {
    char *argv[] = {"sh", "-c", "read -r line; exec rm -rf -- \"$0\"", scratch->root, NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return false;
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    int failed =
        posix_spawn(&scratch->janitor, "/bin/sh", &actions, &attributes, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[0]);
    scratch->lifeline = ends[1];
    if (failed) {
        close(ends[1]);
        scratch->janitor = 0;
    }
    errno = failed;
    return !failed;
}

/* The janitor starts before the folder exists, so the name cannot come from mkdtemp. */
bool td_scratch_make(td_scratch *scratch, td_error *error) {
    const char *base = td_temporary_folder();
    uint64_t name = 0;
    errno = ENAMETOOLONG;
    if (getrandom(&name, sizeof name, 0) != sizeof name ||
        snprintf(scratch->root, sizeof scratch->root, "%s/tilediff-%016" PRIx64, base, name) >=
            (int)sizeof scratch->root ||
        !start_janitor(scratch) || mkdir(scratch->root, 0700) != 0) {
        scratch->root[0] = '\0';
        return td_fail_system(error, "cannot make a folder in %s", base);
    }
    char queue[PATH_MAX], seeds[PATH_MAX], first[PATH_MAX];
    snprintf(queue, sizeof queue, "%s/libfuzzer/queue", scratch->root);
    snprintf(seeds, sizeof seeds, "%s/seeds", scratch->root);
    snprintf(first, sizeof first, "%s/seeds/blank", scratch->root);
    /* An engine needs one input that cannot fail, and the entry point runs none this short. */
    return td_folder_make(queue, error) && td_folder_make(seeds, error) &&
           td_file_write(first, "\n", 1, error);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void td_scratch_remove(const td_scratch *scratch) {
    if (scratch->root[0]) {
        nftw(scratch->root, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    }
    if (scratch->janitor > 0) {
        kill(scratch->janitor, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(scratch->janitor, NULL, 0));
        close(scratch->lifeline);
    }
}

static void seed_path(const td_scratch *scratch, const td_form *form, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/seeds/%016" PRIx64, scratch->root, td_form_hash(form));
}

bool td_scratch_add_seed(const td_scratch *scratch, const td_form *form, td_error *error) {
    char path[PATH_MAX];
    seed_path(scratch, form, path);
    return td_file_write(path, form->calls, form->size, error);
}

bool td_scratch_is_seed(const td_scratch *scratch, const td_form *form) {
    char path[PATH_MAX];
    seed_path(scratch, form, path);
    return access(path, F_OK) == 0;
}

/* It is replaced and not removed, since another job's engine may have listed it. */
void td_scratch_drop_seed(const td_scratch *scratch, const td_form *form) {
    char path[PATH_MAX];
    td_error ignored;
    seed_path(scratch, form, path);
    if (access(path, F_OK) == 0) {
        td_file_write(path, "\n", 1, &ignored);
    }
}

/* An engine may be writing or replacing the file, which is then passed over. */
static bool export_file(const td_scratch *scratch, const td_space *space, const char *path,
                        const char *corpus, td_error *error) {
    td_form form;
    size_t size = 0;
    char *bytes = td_file_read(path, sizeof form.calls, &size, error);
    td_form_set(&form, bytes, bytes ? size : 0);
    free(bytes);
    td_decoded decoded;
    return form.size < sizeof(td_call_form) || td_scratch_is_seed(scratch, &form) ||
           td_corpus_keep(corpus, td_form_decode(space, &form, &decoded), error);
}

bool td_scratch_export(const td_scratch *scratch, const td_space *space, const char *corpus,
                       td_error *error) {
    char pattern[2 * PATH_MAX] = "";
    for (const char *at = scratch->root; *at; at++) {
        td_append(pattern, sizeof pattern, *at == '/' ? "%c" : "\\%c", *at);
    }
    td_append(pattern, sizeof pattern, "/*/queue/*");
    glob_t files = {0};
    glob(pattern, GLOB_NOSORT, NULL, &files);
    bool ok = true;
    for (size_t i = 0; ok && i < files.gl_pathc; i++) {
        ok = export_file(scratch, space, files.gl_pathv[i], corpus, error);
    }
    globfree(&files);
    return ok;
}
