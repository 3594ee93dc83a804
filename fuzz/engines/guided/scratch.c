#include "fuzz/engines/guided/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "fuzz/engines/job.h"

/* Starts a shell that waits for the end of its input and then removes the folder. The input also
 * ends when tilediff and its engines die, so this one mechanism serves for every way of ending. The
 * shell has its own process group, out of reach of signals to the campaign. Sets errno on
 * failure. */
static bool start_cleaner(td_scratch *scratch) {
    char *argv[] = {"sh", "-c", "read -r line; exec rm -rf -- \"$0\"", scratch->root, NULL};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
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
        posix_spawn(&scratch->cleaner, "/bin/sh", &actions, &attributes, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[0]);
    scratch->cleaner_socket = ends[1];
    if (failed) {
        close(ends[1]);
        scratch->cleaner = 0;
    }
    errno = failed;
    return !failed;
}

/* libFuzzer ignores a failure to save an input, so a disk that is nearly full is refused at once. A
 * file system without a limit reports no blocks. Sets errno on failure. */
static bool has_room(const char *folder) {
    enum { LEAST_BYTES = 32 << 20 };
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0) {
        return false;
    }
    errno = ENOSPC;
    return disk.f_blocks == 0 || (uint64_t)disk.f_bavail * disk.f_frsize >= LEAST_BYTES;
}

/* The cleaner starts before the folder exists, so that a kill at any moment leaves nothing behind.
 * That is why the name cannot come from mkdtemp. */
bool td_scratch_make(td_scratch *scratch, td_error *error) {
    const char *base = td_temporary_folder();
    uint64_t name = 0;
    errno = ENAMETOOLONG;
    if (getrandom(&name, sizeof name, 0) != sizeof name ||
        snprintf(scratch->root, sizeof scratch->root, "%s/tilediff-%016" PRIx64, base, name) >=
            (int)sizeof scratch->root ||
        !has_room(base) || !start_cleaner(scratch) || mkdir(scratch->root, 0700) != 0) {
        scratch->root[0] = '\0';
        return td_fail_system(error, "cannot make a folder in %s", base);
    }
    char queue[PATH_MAX], seeds[PATH_MAX], first[PATH_MAX];
    snprintf(queue, sizeof queue, "%s/libfuzzer/queue", scratch->root);
    snprintf(seeds, sizeof seeds, "%s/seeds", scratch->root);
    snprintf(first, sizeof first, "%s/seeds/blank", scratch->root);
    /* An engine needs one seed that cannot fail. td_harness_run skips an input of one byte. */
    return td_folder_make(queue, error) && td_folder_make(seeds, error) &&
           td_file_write(first, "\n", 1, error);
}

void td_scratch_remove(const td_scratch *scratch) {
    if (scratch->cleaner > 0) {
        /* Unlike close, this ends the cleaner's input even if a stray process holds the socket. */
        shutdown(scratch->cleaner_socket, SHUT_WR);
        TEMP_FAILURE_RETRY(waitpid(scratch->cleaner, NULL, 0));
        close(scratch->cleaner_socket);
    }
}

static void seed_path(const td_scratch *scratch, const td_encoded_case *encoded,
                      char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/seeds/%016" PRIx64, scratch->root, td_encoded_case_hash(encoded));
}

bool td_scratch_add_seed(const td_scratch *scratch, const td_encoded_case *encoded,
                         td_error *error) {
    char path[PATH_MAX];
    seed_path(scratch, encoded, path);
    return td_file_write(path, encoded->calls, encoded->size, error);
}

bool td_scratch_is_seed(const td_scratch *scratch, const td_encoded_case *encoded) {
    char path[PATH_MAX];
    seed_path(scratch, encoded, path);
    return access(path, F_OK) == 0;
}

/* The seed is blanked rather than removed, since another job's engine may be about to open it. */
void td_scratch_drop_seed(const td_scratch *scratch, const td_encoded_case *encoded) {
    char path[PATH_MAX];
    td_error ignored;
    seed_path(scratch, encoded, path);
    if (access(path, F_OK) == 0) {
        td_file_write(path, "\n", 1, &ignored);
    }
}

/* A file that is unreadable or too short is skipped, since an engine may still be writing it. */
static bool export_file(const td_scratch *scratch, const td_space *space, const char *path,
                        const char *corpus, td_error *error) {
    td_encoded_case encoded;
    size_t size = 0;
    char *bytes = td_file_read(path, sizeof encoded.calls, &size, error);
    td_encoded_case_set(&encoded, bytes, bytes ? size : 0);
    free(bytes);
    td_decoded_case decoded;
    return encoded.size < TD_MIN_ENCODED_SIZE || td_scratch_is_seed(scratch, &encoded) ||
           td_corpus_keep(corpus, td_decode_case(space, &encoded, &decoded), error);
}

bool td_scratch_export(const td_scratch *scratch, const td_space *space, const char *corpus,
                       td_error *error) {
    char pattern[2 * PATH_MAX] = "";
    /* Escape the folder's name, so that glob takes it literally. */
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
