/* Any text is refused with a message, or gives a profile that matches, narrows and explains.
 * An input is PROFILE, PROFILE|WORD or PROFILE|WORD|WORD, as from --assume, --only and --set. */
#include "core/profile.h"

#include <string.h>

#include "tests/core/fuzzers/require.h"

enum { MOST_WORDS = 2 };

typedef struct {
    const char *text, *words[MOST_WORDS];
    int word_count;
    td_case probes[2 * TD_MAX_OPS];
} input;

static bool accepted(bool ok, const td_error *error) {
    require(ok || (error->text[0] && !error->ours), "a refusal blames the input, in words",
            error->text);
    return ok;
}

/* Each operator's smallest case, plain and with the words set. */
static void make_probes(input *in) {
    for (int i = 0; i < 2 * td_op_count(); i++) {
        td_case_init(&in->probes[i], td_op_at(i / 2));
        for (int w = 0; i % 2 && w < in->word_count; w++) {
            td_error error = {0};
            td_case changed = in->probes[i];
            if (accepted(td_case_apply_word(&changed, in->words[w], &error), &error) &&
                accepted(td_case_check(&changed, TD_DEFAULT_LIMITS, &error), &error)) {
                in->probes[i] = changed;
            }
        }
    }
}

static void check_matching(const td_profile *profile, const td_case *c) {
    char text[256] = "";
    const td_profile_line *line = td_profile_match(profile, c);
    if (line) {
        require(line->op == c->shape.op && line->dtypes >> c->dtype & 1 &&
                    line->layouts >> c->layout & 1 && line->fills >> c->fill & 1,
                "the line that matches has the case's operator, type, layout and fill", "");
        td_contract_words(&line->contract, text, sizeof text);
    } else {
        td_profile_explain(profile, c, text, sizeof text);
        require(text[0], "a case outside the profile is explained", "");
    }
}

static void check_profile(const td_profile *profile, const input *in) {
    td_error error = {0};
    td_profile narrow;
    require(td_profile_copy(&narrow, profile, &error), "a profile copies", error.text);
    bool narrowed = true;
    for (int w = 0; narrowed && w < in->word_count; w++) {
        narrowed = accepted(td_profile_narrow(&narrow, in->words[w], &error), &error);
    }
    for (const td_case *c = in->probes; c < in->probes + 2 * td_op_count(); c++) {
        check_matching(profile, c);
        if (narrowed) {
            check_matching(&narrow, c);
            require(!td_profile_match(&narrow, c) || td_profile_match(profile, c),
                    "narrowing never widens", c->shape.op->name);
        }
    }
    td_profile_free(&narrow);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    require(text != NULL, "there is memory", "");
    char *rest = text;
    input in = {.text = strsep(&rest, "|")};
    while (rest && in.word_count < MOST_WORDS) {
        in.words[in.word_count++] = strsep(&rest, "|");
    }
    make_probes(&in);
    td_error error = {0};
    td_profile profile;
    if (accepted(td_profile_parse(&profile, in.text, in.words, in.word_count, &error), &error)) {
        check_profile(&profile, &in);
        td_profile_free(&profile);
    }
    error = (td_error){0};
    if (accepted(td_profile_parse_filter(&profile, in.text, &error), &error)) {
        check_profile(&profile, &in);
        td_profile_free(&profile);
    }
    free(text);
    return 0;
}
