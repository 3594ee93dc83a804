/* The words of --set and --only that name a target's hints. */
#ifndef TD_FUZZ_GENERATE_HINTS_H
#define TD_FUZZ_GENERATE_HINTS_H

#include "core/tuning.h"
#include "fuzz/generate/menu.h"

/* Sets the hints that `text` names, to lists of values if `lists` allows them. Returns the other
 * words, which may be none, or NULL for a word that is neither kind. The caller frees them.
 * Before the target has loaded, `menus` is NULL, and any name that is not ours may be a hint. */
char *td_take_hints(const td_menu *menus, const char *text, bool lists, td_tuning *tuning,
                    td_error *error);

/* Whether a case file gives each hint on offer back as it is: it is read in lower case, for one. */
bool td_check_hint_spelling(const td_menu *menu, td_error *error);

#endif
