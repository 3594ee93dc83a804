#include "cli/overwrite_check.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/case_files.h"
#include "core/case_file.h"
#include "core/file.h"
#include "core/json.h"
#include "core/text.h"
#include "fuzz/targets/launch.h"

/* Returns the text that writing to the path would replace, or NULL. The caller frees it. */
static char *read_existing(const char *path, size_t *length) {
    td_error ignored;
    return td_file_would_replace(path) ? td_file_read(path, TD_JSON_MAX_BYTES, length, &ignored)
                                       : NULL;
}

bool td_would_replace_case(const char *path) {
    size_t length = 0;
    char *text = read_existing(path, &length);
    const char *start = text ? text + td_bom_length(text, length) : "";
    bool is_case = start[strspn(start, " \t\r\n")] == '{' && strstr(start, "\"op\"") &&
                   strstr(start, "\"params\"");
    free(text);
    return is_case;
}

static bool is_file(const char *path, const struct stat *file) {
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* Whether the command reads `file` through this operand. The command itself reports a bad
 * operand. */
static bool is_read_for_operand(const td_command *command, const char *operand,
                                const struct stat *file) {
    td_error ignored;
    td_case_list list = {0};
    bool found = false;
    td_case_list_add(&list, operand, &ignored);
    if (command == &td_check_command) {
        char index[PATH_MAX];
        snprintf(index, sizeof index, "%s/../export.json", operand);
        found = is_file(index, file);
        td_case_list_add_by_suffix(&list, operand, ".npy", &ignored);
        td_case_list_add_by_suffix(&list, operand, ".bin", &ignored);
        td_case_list_add_by_suffix(&list, operand, ".txt", &ignored);
    }
    for (int i = 0; !found && i < list.count; i++) {
        const char *name = basename(list.paths[i]), *suffix = strrchr(name, '.');
        bool unread = command == &td_check_command && suffix && strcmp(suffix, ".txt") == 0 &&
                      strcmp(name, "declined.txt") != 0;
        found = !unread && is_file(list.paths[i], file);
    }
    td_case_list_free(&list);
    return found;
}

/* `spec` is a value of --target or --define. */
static bool is_loaded(const td_arguments *arguments, const char *spec, const struct stat *file) {
    td_error ignored;
    td_worker_command worker;
    td_target_options target = {.spec = spec, .python = arguments->python};
    return td_worker_command_resolve(&worker, &target, &ignored) && worker.source[0] == '/' &&
           is_file(worker.source, file);
}

/* Files are compared by device and inode, so that a link to an input is recognised too. */
static bool is_input(const td_command *command, const td_arguments *arguments, const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode)) {
        return false;
    }
    bool found = is_file(arguments->known, &file) || is_file(arguments->python, &file);
    for (int i = 0; !found && i < arguments->targets.count; i++) {
        found = is_loaded(arguments, arguments->targets.at[i], &file);
    }
    for (int i = 0; !found && i < arguments->defined.count; i++) {
        found = is_loaded(arguments, arguments->defined.at[i], &file);
    }
    for (int i = 0; !found && i < arguments->operand_count; i++) {
        found = is_read_for_operand(command, arguments->operands[i], &file);
    }
    return found;
}

static bool records_a_failure(const char *path, const td_arguments *arguments) {
    td_error ignored;
    td_case c;
    bool records =
        td_case_read(&c, path, td_limits_of(arguments), &ignored) && c.found.kind != TD_KIND_NONE;
    td_case_free(&c);
    return records;
}

static bool check_file(const td_command *command, const td_arguments *arguments, const char *path,
                       td_error *error) {
    if (is_input(command, arguments, path)) {
        return td_fail(error, "%s is an input of this command; name another file", path);
    }
    /* `minimise` may produce the very finding that the file already holds. That is known only once
     * it has finished, so it checks such a file itself. */
    bool writes_case = command == &td_minimise_command && !arguments->emit;
    if (td_would_replace_case(path) && !(writes_case && records_a_failure(path, arguments))) {
        return td_fail(error, "%s is a case file; remove it, or name another file", path);
    }
    return td_file_check_writable(path, error);
}

/* Every other name in an output folder contains a hash, so report.html is the only one that could
 * belong to another program. */
static bool check_page(const char *folder, td_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/report.html", folder);
    if (!td_file_would_replace(path)) {
        return true;
    }
    size_t length = 0;
    char *text = read_existing(path, &length);
    bool is_tilediff_page = text && strstr(text, "\n<title>tilediff: ");
    free(text);
    return is_tilediff_page
               ? td_file_check_writable(path, error)
               : td_fail(error, "%s is not tilediff's page; move it, or name another folder", path);
}

bool td_check_outputs(const td_command *command, const td_arguments *arguments, td_error *error) {
    if (command == &td_fuzz_command) {
        return check_page(arguments->out ? arguments->out : "tilediff-out", error) ||
               td_fail_within(error, "--out");
    }
    if (command == &td_corpus_command) {
        const char *folder = arguments->out      ? arguments->out
                             : arguments->output ? arguments->output
                                                 : arguments->corpus;
        bool merges = arguments->operand_count > 0 && !strcasecmp(arguments->operands[0], "merge");
        return !merges || !folder || check_page(folder, error) || td_fail_within(error, "--out");
    }
    if (arguments->junit && !check_file(command, arguments, arguments->junit, error)) {
        return td_fail_within(error, "--junit");
    }
    return !arguments->output || check_file(command, arguments, arguments->output, error) ||
           td_fail_within(error, "-o");
}
