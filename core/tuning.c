#include "core/tuning.h"

#include <stdlib.h>
#include <string.h>

#include "core/integer.h"

static int hint_index(const td_tuning *tuning, const char *name) {
    int index = 0;
    while (index < tuning->count && strcmp(tuning->at[index].name, name) != 0) {
        index++;
    }
    return index;
}

const char *td_tuning_get(const td_tuning *tuning, const char *name) {
    int index = hint_index(tuning, name);
    return index < tuning->count ? tuning->at[index].value : NULL;
}

int32_t td_tuning_threads(const td_tuning *tuning) {
    const char *hint = td_tuning_get(tuning, "threads");
    return hint ? (int32_t)td_min(td_max(strtol(hint, NULL, 10), 1), TD_MAX_THREADS) : 1;
}

bool td_tuning_set(td_tuning *tuning, const char *name, const char *value) {
    int index = hint_index(tuning, name);
    if (!value) {
        tuning->count -= index < tuning->count;
        for (; index < tuning->count; index++) {
            tuning->at[index] = tuning->at[index + 1];
        }
        return true;
    }
    if (index == TD_MAX_HINTS || strlen(name) >= TD_HINT_SIZE || strlen(value) >= TD_HINT_SIZE) {
        return false;
    }
    memmove(tuning->at[index].name, name, strlen(name) + 1);
    memmove(tuning->at[index].value, value, strlen(value) + 1);
    tuning->count += index == tuning->count;
    return true;
}

bool td_tuning_add(td_tuning *tuning, const char *name, const char *value, td_error *error) {
    if (td_tuning_set(tuning, name, value)) {
        return true;
    }
    return hint_index(tuning, name) == TD_MAX_HINTS
               ? td_fail(error, "more hints than the limit of %d", TD_MAX_HINTS)
               : td_fail(error, "a hint's name and value have at most %d bytes", TD_HINT_SIZE - 1);
}
