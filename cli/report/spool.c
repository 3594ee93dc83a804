#include "cli/report/spool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/file.h"

enum { ITEMS_IN_MEMORY = 256 };

/* Unlike tmpfile, this obeys $TMPDIR, and workers do not inherit the file. */
static FILE *open_temporary_file(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tilediff-XXXXXX", td_temporary_folder());
    int file = mkostemp(path, O_CLOEXEC);
    return file >= 0 && unlink(path) == 0 ? fdopen(file, "w+") : NULL;
}

static bool print_item(FILE *to, const char *before, const cJSON *item, const char *after) {
    char *text = cJSON_PrintUnformatted(item);
    bool ok = text && fprintf(to, "%s%s%s", before, text, after) > 0;
    cJSON_free(text);
    return ok;
}

bool td_spool_add(td_spool *spool, cJSON *item, td_error *error) {
    bool ok = false;
    if (spool->count < ITEMS_IN_MEMORY) {
        spool->first = spool->first ? spool->first : cJSON_CreateArray();
        ok = cJSON_AddItemToArray(spool->first, item);
        item = ok ? NULL : item;
    } else {
        spool->rest = spool->rest ? spool->rest : open_temporary_file();
        ok = spool->rest && print_item(spool->rest, "", item, "\n") && fflush(spool->rest) == 0;
    }
    cJSON_Delete(item);
    spool->count += ok;
    return ok || td_fail_system(error, "cannot keep the report's %s in %s", spool->key,
                                td_temporary_folder());
}

void td_spool_free(td_spool *spool) {
    cJSON_Delete(spool->first);
    cJSON_Delete(spool->current);
    if (spool->rest) {
        fclose(spool->rest);
    }
}

void td_spool_rewind(td_spool *spool) {
    spool->read = 0;
    if (spool->rest) {
        fseek(spool->rest, 0, SEEK_SET);
    }
}

const cJSON *td_spool_next(td_spool *spool) {
    if (spool->read == spool->count) {
        return NULL;
    }
    if (spool->read < ITEMS_IN_MEMORY) {
        return cJSON_GetArrayItem(spool->first, spool->read++);
    }
    char *line = NULL;
    size_t size = 0;
    cJSON_Delete(spool->current);
    spool->current = getline(&line, &size, spool->rest) > 0 ? cJSON_Parse(line) : NULL;
    spool->read += spool->current != NULL;
    free(line);
    return spool->current;
}

static bool print_spool(FILE *to, td_spool *spool) {
    bool ok = fprintf(to, "\n\t\"%s\":\t[", spool->key) > 0;
    td_spool_rewind(spool);
    for (const cJSON *item; ok && (item = td_spool_next(spool));) {
        ok = print_item(to, "\n\t\t", item, spool->read < spool->count ? "," : "\n\t");
    }
    return ok && spool->read == spool->count && fputs("],", to) >= 0;
}

/* cJSON can print only what is in memory, so the arrays are printed item by item, followed by the
 * report without its opening brace. */
bool td_spools_print(FILE *to, td_spool *const *spools, const cJSON *report, td_error *error) {
    char *text = cJSON_Print(report);
    bool ok = text && fputc('{', to) != EOF;
    for (; ok && *spools; spools++) {
        ok = print_spool(to, *spools);
    }
    ok = ok && fprintf(to, "%s\n", text + 1) > 0;
    cJSON_free(text);
    return ok || td_fail_system(error, "cannot print the report");
}
