#include "fuzz/engines/guided/shared_state.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/targets/definitions.h"

static td_shared_state *map(int file, td_error *error) {
    void *shared =
        file < 0 ? MAP_FAILED
                 : mmap(NULL, sizeof(td_shared_state), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED) {
        td_fail_system(error, "cannot share memory with the engine");
        return NULL;
    }
    return shared;
}

td_shared_state *td_shared_state_create(int *file, td_error *error) {
    *file = memfd_create("tilediff-shared-state", MFD_CLOEXEC);
    return map(*file >= 0 && ftruncate(*file, sizeof(td_shared_state)) == 0 ? *file : -1, error);
}

td_shared_state *td_shared_state_open(const char *path, td_error *error) {
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    td_shared_state *shared = path ? map(file, error) : td_shared_state_create(&file, error);
    if (file >= 0) {
        close(file);
    }
    return shared;
}

void td_shared_state_close(td_shared_state *shared) {
    if (shared) {
        munmap(shared, sizeof *shared);
    }
}

static bool pack(td_packed_words *packed, const char *const *words, int count) {
    size_t used = 0;
    for (packed->count = 0; packed->count < count; packed->count++) {
        size_t size = strlen(words[packed->count]) + 1;
        if (packed->count == TD_MAX_PACKED_WORDS || size > sizeof packed->text - used) {
            return false;
        }
        memcpy(packed->text + used, words[packed->count], size);
        used += size;
    }
    return true;
}

static int unpack(const td_packed_words *packed, const char *words[TD_MAX_PACKED_WORDS]) {
    const char *next = packed->text;
    for (int i = 0; i < packed->count; i++) {
        words[i] = next;
        next += strlen(next) + 1;
    }
    return packed->count;
}

static void pack_known(char texts[2][TD_TEXT_SIZE], const td_known *known) {
    texts[0][0] = texts[1][0] = '\0';
    for (int i = 0; known && i < known->count; i++) {
        char *text = texts[!td_known_line_covers_all_kinds(&known->lines[i])];
        if (strlen(text) + strlen(known->lines[i].words) + 1 < TD_TEXT_SIZE) {
            td_append(text, TD_TEXT_SIZE, "%s\n", known->lines[i].words);
        }
    }
}

static void pack_definitions(td_settings *settings) {
    settings->defined_count = 0;
    for (int i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        if (!op->source) {
            continue;
        }
        const td_target_options *file = &op->source->file;
        td_defined_operator *defined = &settings->defined[settings->defined_count++];
        snprintf(defined->listed.name, sizeof defined->listed.name, "%s", op->name);
        snprintf(defined->listed.signature, sizeof defined->listed.signature, "%s",
                 op->signature->text);
        snprintf(defined->file, sizeof defined->file, "%s", file->spec);
        snprintf(settings->python, sizeof settings->python, "%s", file->python ? file->python : "");
    }
}

bool td_settings_define(const td_settings *settings, td_error *error) {
    td_op_source *source = NULL;
    for (int i = 0; i < settings->defined_count; i++) {
        const td_defined_operator *defined = &settings->defined[i];
        if (!source || strcmp(source->file.spec, defined->file) != 0) {
            source = calloc(1, sizeof *source); /* the registry keeps it */
            if (!source) {
                return td_fail_system(error, "cannot hold a definition");
            }
            source->file.spec = defined->file;
            source->file.python = settings->python[0] ? settings->python : NULL;
            pthread_mutex_init(&source->lock, NULL);
        }
        if (!td_op_define(defined->listed.name, defined->listed.signature, source, error)) {
            return false;
        }
    }
    return true;
}

bool td_settings_write(td_settings *settings, const td_runner *runner,
                       const td_space_options *space, td_error *error) {
    const td_runner_options *options = &runner->options;
    const td_target_info *about = td_target_get_info(runner->target);
    snprintf(settings->spec, sizeof settings->spec, "%s", options->target.spec);
    snprintf(settings->profile, sizeof settings->profile, "%s", about->profile);
    snprintf(settings->tuning, sizeof settings->tuning, "%s", about->tuning);
    pack_known(settings->known, options->known);
    settings->ops = space->ops;
    settings->limits = space->limits;
    settings->tolerance = options->tolerance;
    settings->timeout = options->timeout;
    pack_definitions(settings);
    return (pack(&settings->assumed, options->assumed, options->assumed_count) &&
            pack(&settings->only, space->only, space->only_count)) ||
           td_fail(error, "--assume and --only are too long for this engine");
}

td_runner_options td_settings_runner(const td_settings *settings,
                                     const char *assumed[TD_MAX_PACKED_WORDS]) {
    return (td_runner_options){.target = {.spec = settings->spec},
                               .assumed = assumed,
                               .assumed_count = unpack(&settings->assumed, assumed),
                               .tolerance = settings->tolerance,
                               .timeout = settings->timeout,
                               .limits = settings->limits};
}

bool td_settings_space(const td_settings *settings, td_space *space, td_error *error) {
    const char *assumed[TD_MAX_PACKED_WORDS], *only[TD_MAX_PACKED_WORDS];
    int assumed_count = unpack(&settings->assumed, assumed);
    td_space_options options = {.ops = settings->ops,
                                .only = only,
                                .only_count = unpack(&settings->only, only),
                                .limits = settings->limits};
    td_profile profile = {0};
    *space = (td_space){0};
    bool ok = td_profile_parse(&profile, settings->profile, assumed, assumed_count, error) &&
              td_space_init(space, &profile, settings->tuning, &options, error);
    td_profile_free(&profile);
    return ok;
}
