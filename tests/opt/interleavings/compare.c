/* Compares the pipeline checker with a search of the interleavings, on seeded random programs.
 * Usage: interleavings PROGRAMS [FIRST_SEED]
 *
 * The checker must report every program in which the search finds a race or a deadlock. Where each
 * flag is signalled by one pipe, what it reports must be something that the search finds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

enum {
    PROGRAMS_SHOWN = 3,
    /* The unreduced search is slow, so it runs on only one program in so many. */
    UNREDUCED_EVERY = 10
};

typedef enum {
    CORRECT,
    UNSYNCHRONISED,
    RACE_IN_CORE,
    RACE_ACROSS_CORES,
    DEADLOCK,
    TWO_SETTERS_CORRECT,
    TWO_SETTERS_WRONG,
    TWO_SETTERS_REFUSED,
    MISSED,
    FALSE_REPORT,
    SEARCH_FAILED,
    OUTCOMES,
    FIRST_FAILURE = MISSED
} outcome;

/* A run fails if an outcome is rarer than its floor, for it would then test too little. */
static const struct {
    const char *name;
    double floor_percent;
} outcomes[OUTCOMES] = {
    [CORRECT] = {"Correct by its synchronisation, and passed", 30},
    [UNSYNCHRONISED] = {"Correct even without it, and passed", 0},
    [RACE_IN_CORE] = {"A race within a core, reported", 3},
    [RACE_ACROSS_CORES] = {"A race across cores, reported", 3},
    [DEADLOCK] = {"A deadlock, reported", 3},
    [TWO_SETTERS_CORRECT] = {"Two pipes signal a flag: correct, and passed", 0.3},
    [TWO_SETTERS_WRONG] = {"Two pipes signal a flag: wrong, and reported", 0.3},
    [TWO_SETTERS_REFUSED] = {"Two pipes signal a flag: correct, but refused", 0},
    [MISSED] = {"FAILURE: a race or deadlock missed", 0},
    [FALSE_REPORT] = {"FAILURE: a report that the search does not confirm", 0},
    [SEARCH_FAILED] = {"FAILURE: the search gave up, or its reduction lost something", 0},
};

static bool has_two_setters(const program *p) {
    for (int core = 0; core < p->core_count; core++) {
        unsigned setters[TDP_CORE_FLAGS] = {0};
        for (int i = 0; i < p->cores[core].length; i++) {
            const step *s = &p->cores[core].steps[i];
            if (s->kind == SIGNAL && __builtin_popcount(setters[s->flag] |= 1u << s->pipe) > 1) {
                return true;
            }
        }
    }
    return false;
}

static bool needs_synchronisation(const program *p) {
    program bare = *p;
    for (int core = 0; core < p->core_count; core++) {
        kernel *k = &bare.cores[core];
        k->length = 0;
        for (int i = 0; i < p->cores[core].length; i++) {
            if (p->cores[core].steps[i].kind == INSTRUCTION) {
                k->steps[k->length++] = p->cores[core].steps[i];
            }
        }
    }
    return search(&bare, true).race;
}

static outcome judge(const program *p, findings found, td_status status, const char *report) {
    bool wrong = found.race || found.deadlock;
    bool two_setters = has_two_setters(p);
    if (status == TD_OK) {
        if (wrong) {
            return MISSED;
        }
        return two_setters                ? TWO_SETTERS_CORRECT
               : needs_synchronisation(p) ? CORRECT
                                          : UNSYNCHRONISED;
    }
    bool says_race = strstr(report, " race on "), says_deadlock = strstr(report, "deadlock: ");
    if (status != TD_HAZARD) {
        return FALSE_REPORT;
    }
    if (two_setters && strstr(report, "signals out of order")) {
        return wrong ? TWO_SETTERS_WRONG : TWO_SETTERS_REFUSED;
    }
    if (!(says_race && found.race) && !(says_deadlock && found.deadlock)) {
        return FALSE_REPORT;
    }
    if (two_setters) {
        return TWO_SETTERS_WRONG;
    }
    if (says_deadlock) {
        return DEADLOCK;
    }
    return found.racers[0].core == found.racers[1].core ? RACE_IN_CORE : RACE_ACROSS_CORES;
}

static void print_step(const step *s) {
    static const char *const kinds[] = {
        "",       "set",  "wait", "barrier", "barrier on all pipes", "barrier across cores",
        "signal", "await"};
    static const char *const verbs[] = {"", "reads", "writes", "adds to", "accumulates into"};
    static const char *const memories[] = {"UB", "L1", "L0A", "L0B", "L0C", "BT", "global"};
    printf("%-5s%s", tdp_pipe_name(s->pipe), kinds[s->kind]);
    if (s->kind == SET || s->kind == WAIT) {
        printf(" %d %s %s", s->flag, s->kind == SET ? "to" : "from", tdp_pipe_name(s->peer));
    } else if (s->kind == SIGNAL || s->kind == AWAIT) {
        printf(" %d", s->flag);
    }
    for (int i = 0; i < 2; i++) {
        access a = s->accesses[i];
        if (a.kind == ACCUMULATE) {
            printf("(%d fractals) ", a.fractals);
        }
        if (a.kind != NOTHING) {
            printf("%s %s 0x%x  ", verbs[a.kind], memories[a.memory], a.cells);
        }
    }
    printf("\n");
}

static void print_program(const program *p, findings found, const char *report) {
    printf("A %s phase on %s\n", p->group_size ? "mixed" : "plain", p->chip->name);
    for (int core = 0; core < p->core_count; core++) {
        for (int i = 0; i < p->cores[core].length; i++) {
            printf("  core%d:%-3d", core, i);
            print_step(&p->cores[core].steps[i]);
        }
    }
    printf("The search: %s, ", found.deadlock ? "a deadlock" : "no deadlock");
    if (found.race) {
        printf("a race of core%d:%d and core%d:%d\n", found.racers[0].core, found.racers[0].index,
               found.racers[1].core, found.racers[1].index);
    } else {
        printf("no race\n");
    }
    printf("The checker: %s\n\n", *report ? report : "no report");
}

static bool print_counts(const long *counts, long programs) {
    bool passed = true;
    printf("| Outcome | Programs |\n|---|---|\n");
    for (int i = 0; i < OUTCOMES; i++) {
        bool rare = 100.0 * (double)counts[i] < outcomes[i].floor_percent * (double)programs;
        printf("| %s | %ld%s |\n", outcomes[i].name, counts[i], rare ? " (FAILURE: too few)" : "");
        passed &= !rare && (i < FIRST_FAILURE || counts[i] == 0);
    }
    return passed;
}

static bool parse_number(const char *text, long *number) {
    char *end;
    *number = strtol(text, &end, 10);
    return end != text && !*end && *number >= 0 && *number <= INT32_MAX;
}

int main(int argc, char **argv) {
    long programs = 0, first_seed = 0;
    if (argc < 2 || argc > 3 || !parse_number(argv[1], &programs) || programs == 0 ||
        (argc == 3 && !parse_number(argv[2], &first_seed))) {
        fprintf(stderr, "Usage: interleavings PROGRAMS [FIRST_SEED]\n");
        return 2;
    }
    long counts[OUTCOMES] = {0}, states = 0, unreduced = 0;
    for (long seed = first_seed; seed < first_seed + programs; seed++) {
        program p;
        char report[2048] = "";
        generate(&p, (uint64_t)seed);
        findings found = search(&p, true);
        outcome result = judge(&p, found, interpret(&p, report, sizeof report), report);
        findings full = seed % UNREDUCED_EVERY ? (findings){.gave_up = true} : search(&p, false);
        if (found.gave_up ||
            (!full.gave_up && (full.race != found.race || full.deadlock != found.deadlock))) {
            result = SEARCH_FAILED;
        }
        states += found.states;
        unreduced += !full.gave_up;
        if (++counts[result] <= PROGRAMS_SHOWN && result >= FIRST_FAILURE) {
            printf("Seed %ld. %s\n", seed, outcomes[result].name);
            print_program(&p, found, report);
        }
    }
    bool passed = print_counts(counts, programs);
    printf("\n%ld programs, %ld states. %ld programs were also searched without the reduction.\n",
           programs, states, unreduced);
    return passed && unreduced > 0 ? 0 : 1;
}
