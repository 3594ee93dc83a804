#include "core/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_path(td_error *error, const char *action, const char *path) {
    int cause = errno;
    td_fail_system(error, "%s: cannot %s", path, action);
    error->ours = cause != ENOENT && cause != ENOTDIR && cause != EISDIR && cause != EACCES &&
                  cause != EROFS && cause != ENAMETOOLONG && cause != ELOOP && cause != EPERM;
    return false;
}

/* Reads to the end, or to one byte past the limit, since a pipe does not know its size. */
static char *read_stream(FILE *file, size_t limit, size_t *length) {
    char *data = NULL;
    *length = 0;
    for (size_t room = 4096;; room *= 2) {
        room = room > limit ? limit + 1 : room;
        char *larger = realloc(data, room + 1);
        if (!larger)
            break;
        data = larger;
        *length += fread(data + *length, 1, room - *length, file);
        if (ferror(file))
            break;
        if (*length < room || *length > limit) {
            data[*length] = '\0';
            return data;
        }
    }
    free(data);
    return NULL;
}

char *td_file_read(const char *path, size_t limit, size_t *length, td_error *error) {
    FILE *file = fopen(path, "rbe");
    char *data = file ? read_stream(file, limit, length) : NULL;
    if (!data) {
        fail_path(error, "read", path);
    } else if (*length > limit) {
        td_fail(error, "%s: the file is larger than the limit of %zu bytes", path, limit);
        free(data);
        data = NULL;
    }
    if (file)
        fclose(file);
    return data;
}

typedef struct {
    td_printer *print;
    void *context;
} contents;

static bool fill(FILE *file, contents of) {
    return of.print(file, of.context) && fflush(file) == 0 && !ferror(file);
}

static bool fill_and_close(FILE *file, contents of) {
    bool filled = fill(file, of);
    return fclose(file) == 0 && filled;
}

/* Hidden and not named *.json, so that nothing takes one that a killed process left for a case.
 * mkstemp would ignore the umask. */
static bool name_temporary(const char *beside, int attempt, char path[PATH_MAX]) {
    const char *slash = strrchr(beside, '/');
    int folder = slash ? (int)(slash + 1 - beside) : 0;
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%.*s.tilediff-%ld-%d.tmp", folder, beside, (long)getpid(),
                    attempt) < PATH_MAX;
}

static bool move_or_remove(const char *temporary, bool whole, const char *path) {
    if (whole && rename(temporary, path) == 0)
        return true;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

static bool replace_through_name(const char *path, contents of) {
    char temporary[PATH_MAX];
    for (int attempt = 0; name_temporary(path, attempt, temporary); attempt++) {
        FILE *file = fopen(temporary, "wbxe");
        if (file || errno != EEXIST)
            return file && move_or_remove(temporary, fill_and_close(file, of), path);
    }
    return false;
}

/* A link cannot replace a file, so then it goes by way of a temporary name. */
static bool give_name(int file, const char *path) {
    char source[32], temporary[PATH_MAX];
    snprintf(source, sizeof source, "/proc/self/fd/%d", file);
    bool named = linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    for (int attempt = 0; !named && errno == EEXIST && name_temporary(path, attempt, temporary);
         attempt++) {
        named = linkat(AT_FDCWD, source, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) == 0 &&
                move_or_remove(temporary, true, path);
    }
    return named;
}

/* A file that has no name until it is whole leaves nothing behind if the process is killed. Not
 * every file system has those. */
static bool replace(const char *path, contents of) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    int nameless = open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    FILE *file = nameless < 0 ? NULL : fdopen(nameless, "wb");
    bool named = file && fill(file, of) && give_name(nameless, path);
    if (file) {
        named = fclose(file) == 0 && named;
    } else if (nameless >= 0) {
        close(nameless);
    }
    return named || replace_through_name(path, of);
}

bool td_file_print(const char *path, td_printer *print, void *context, td_error *error) {
    contents of = {print, context};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        FILE *file = fopen(path, "wbe");
        return (file && fill_and_close(file, of)) || fail_path(error, "write", path);
    }
    char linked[PATH_MAX];
    return replace(realpath(path, linked) ? linked : path, of) || fail_path(error, "write", path);
}

typedef struct {
    const void *data;
    size_t length;
} bytes;

static bool print_bytes(FILE *to, void *context) {
    const bytes *of = context;
    return fwrite(of->data, 1, of->length, to) == of->length;
}

bool td_file_write(const char *path, const void *data, size_t length, td_error *error) {
    return td_file_print(path, print_bytes, &(bytes){data, length}, error);
}

const char *td_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] == '/' ? folder : "/tmp";
}

static bool make_one(const char *path) {
    struct stat status;
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno == EEXIST ? ENOTDIR : errno;
    bool exists = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    errno = cause;
    return exists;
}

bool td_folder_make(const char *path, td_error *error) {
    char *above = strdup(path);
    bool made = above != NULL;
    for (size_t i = 0; made && path[i]; i++) {
        if (i == 0 || path[i] != '/')
            continue;
        above[i] = '\0';
        made = make_one(above);
        above[i] = '/';
    }
    made = (made && make_one(path)) || fail_path(error, "make the folder", path);
    free(above);
    return made;
}
