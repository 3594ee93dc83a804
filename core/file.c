#include "core/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Errors that a bad path explains count as the user's; any other counts as the system's. */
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
    for (size_t capacity = 4096;; capacity *= 2) {
        capacity = capacity > limit ? limit + 1 : capacity;
        char *larger = realloc(data, capacity + 1);
        if (!larger) {
            break;
        }
        data = larger;
        *length += fread(data + *length, 1, capacity - *length, file);
        if (ferror(file)) {
            break;
        }
        if (feof(file) || *length > limit) {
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
    if (file) {
        fclose(file);
    }
    return data;
}

/* Returns a descriptor that this process already has open for writing to the file, or -1. Paths
 * such as /dev/stdout name such a file, and replacing it would lose the output of its other
 * writers. */
static int descriptor_of(const struct stat *file) {
    DIR *descriptors = opendir("/dev/fd");
    int found = -1;
    for (const struct dirent *entry; found < 0 && descriptors && (entry = readdir(descriptors));) {
        struct stat status;
        int descriptor = entry->d_name[0] == '.' ? -1 : (int)strtol(entry->d_name, NULL, 10);
        if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_dev == file->st_dev &&
            status.st_ino == file->st_ino && (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY) {
            found = descriptor;
        }
    }
    if (descriptors) {
        closedir(descriptors);
    }
    return found;
}

bool td_file_would_replace(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && descriptor_of(&status) < 0;
}

/* Whether the path must be written in place rather than replaced. That includes a dangling symbolic
 * link, whose target is then created. */
static bool is_stream(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && !td_file_would_replace(path);
}

static FILE *open_stream(const char *path) {
    struct stat status;
    int shared = stat(path, &status) == 0 ? descriptor_of(&status) : -1;
    fflush(stdout); /* what was printed earlier comes first */
    return shared < 0 ? fopen(path, "abe") : fdopen(fcntl(shared, F_DUPFD_CLOEXEC, 0), "wb");
}

typedef struct {
    char final[PATH_MAX], temporary[PATH_MAX];
} replacement;

/* Creates a temporary file beside the final one. Its name is hidden and does not end in .json, so
 * that a leftover from a killed process is never read as a case. mkstemp is not used because it
 * ignores the umask. */
static FILE *open_temporary(replacement *names) {
    const char *slash = strrchr(names->final, '/');
    int folder = slash ? (int)(slash + 1 - names->final) : 0;
    for (int attempt = 0;; attempt++) {
        if (snprintf(names->temporary, PATH_MAX, "%.*s.tilediff-%ld-%d.tmp", folder, names->final,
                     (long)getpid(), attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return NULL;
        }
        FILE *file = fopen(names->temporary, "wbxe");
        if (file || errno != EEXIST) {
            return file;
        }
    }
}

/* Opens the temporary file that will replace `path`. A read-only file is refused here, since rename
 * checks only the folder's permissions, and access() allows root everything. */
static FILE *start_replacing(const char *path, replacement *names) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT) {
        return NULL;
    }
    if (exists && !(old.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH))) {
        errno = EACCES;
        return NULL;
    }
    if (!realpath(path, names->final)) {
        snprintf(names->final, PATH_MAX, "%s", path);
    }
    FILE *file = open_temporary(names);
    if (file && exists) {
        fchmod(fileno(file), old.st_mode & ACCESSPERMS); /* some file systems have no modes */
    }
    return file;
}

bool td_file_check_writable(const char *path, td_error *error) {
    struct stat status;
    /* A pipe is not opened, because closing it again would end its reader's input. */
    if (is_stream(path)) {
        bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
        errno = EISDIR;
        return !is_folder || fail_path(error, "write", path);
    }
    replacement names;
    FILE *file = start_replacing(path, &names);
    if (!file) {
        return fail_path(error, "write", path);
    }
    fclose(file);
    unlink(names.temporary);
    return true;
}

bool td_file_print(const char *path, td_printer *print, void *context, td_error *error) {
    replacement names;
    bool stream = is_stream(path);
    FILE *file = stream ? open_stream(path) : start_replacing(path, &names);
    if (!file) {
        return fail_path(error, "write", path);
    }
    bool complete = print(file, context) && fflush(file) == 0 && !ferror(file);
    if (fclose(file) == 0 && complete && (stream || rename(names.temporary, names.final) == 0)) {
        return true;
    }
    fail_path(error, "write", path);
    if (!stream) {
        unlink(names.temporary);
    }
    return false;
}

typedef struct {
    const void *data;
    size_t length;
} bytes;

static bool print_bytes(FILE *to, void *context) {
    const bytes *content = context;
    return fwrite(content->data, 1, content->length, to) == content->length;
}

bool td_file_write(const char *path, const void *data, size_t length, td_error *error) {
    return td_file_print(path, print_bytes, &(bytes){data, length}, error);
}

bool td_file_create(const char *path, const void *data, size_t length, td_error *error) {
    if (!td_file_would_replace(path)) {
        return td_file_write(path, data, length, error);
    }
    size_t old_length = 0;
    char *old = td_file_read(path, length, &old_length, error);
    bool same = old && old_length == length && memcmp(old, data, length) == 0;
    free(old);
    return same || td_fail(error, "%s is already there, with other contents", path);
}

const char *td_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] == '/' ? folder : "/tmp";
}

static bool make_one_folder(const char *path) {
    struct stat status;
    if (mkdir(path, 0777) == 0) {
        return true;
    }
    int cause = errno == EEXIST ? ENOTDIR : errno;
    bool exists = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    errno = cause;
    return exists;
}

bool td_folder_make(const char *path, td_error *error) {
    char *parent = strdup(path);
    bool made = parent != NULL;
    for (size_t i = 0; made && path[i]; i++) {
        if (i == 0 || path[i] != '/') {
            continue;
        }
        parent[i] = '\0';
        made = make_one_folder(parent);
        parent[i] = '/';
    }
    made = (made && make_one_folder(path)) || fail_path(error, "make the folder", path);
    free(parent);
    return made;
}
