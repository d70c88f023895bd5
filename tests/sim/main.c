/* coord-sim runs the shipped core through seeded scenarios. A seed that fails replays exactly. */
#include "tests/sim/scenario.h"
#include "tests/sim/world.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

/* One seed in this many is run twice, which shows up any dependence on addresses or uninitialised memory. */
#define REPLAY_EVERY 64
#define SEED_MAX_SECONDS 120

static char last_words[128];

static void say_last_words(void) {
    if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0)
        _exit(EXIT_FAILURE);
}

static void on_fatal_signal(int number) {
    say_last_words();
    signal(number, SIG_DFL);
    raise(number);
}

/* The sanitizers call this if it exists. */
void __sanitizer_report_error_summary(const char *summary);
void __sanitizer_report_error_summary(const char *summary) {
    fprintf(stderr, "%s\n", summary);
    say_last_words();
}

static void run_seed(uint64_t seed, bool verbose) {
    g_snprintf(last_words, sizeof last_words,
               "Replay it with: coord-sim --first %" PRIu64 " --seeds 1 --verbose\n", seed);
    alarm(SEED_MAX_SECONDS);
    uint64_t fingerprint = scenario_run(seed, verbose);
    if (seed % REPLAY_EVERY == 0 && !verbose && scenario_run(seed, false) != fingerprint) {
        fprintf(stderr, "seed %" PRIu64 " failed: it took another course when it was run again\n", seed);
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv) {
    gint64 first = 1, n_seeds = 2000;
    gboolean verbose = false;
    const GOptionEntry options[] = {
        {"first", 0, 0, G_OPTION_ARG_INT64, &first, "The first seed (1)", "S"},
        {"seeds", 0, 0, G_OPTION_ARG_INT64, &n_seeds, "How many seeds to run (2000)", "N"},
        {"verbose", 0, 0, G_OPTION_ARG_NONE, &verbose, "Print everything that happens"},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context =
        g_option_context_new("- check coord's promises under simulated faults");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error) || argc > 1 || first < 0 || n_seeds < 1) {
        fprintf(stderr, "%s. See coord-sim --help.\n",
                error ? error->message : "Give a first seed and a positive count");
        return EX_USAGE;
    }

    setvbuf(stdout, NULL, _IOLBF, 0);
    world_on_failure = say_last_words;
    signal(SIGABRT, on_fatal_signal);
    signal(SIGALRM, on_fatal_signal);
    signal(SIGTRAP, on_fatal_signal);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, on_fatal_signal);
#endif
    for (uint64_t i = 0; i < (uint64_t)n_seeds; i++)
        run_seed(first + i, verbose);
    last_words[0] = '\0';
    tally_print();
    printf("%" PRId64 " seeds from %" PRId64 " kept every promise.\n", n_seeds, first);
    return EXIT_SUCCESS;
}
