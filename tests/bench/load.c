#include "tests/bench/load.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const struct {
    const char *name, *help;
    void (*run)(Load *load);
} modes[] = {
    {"loop", "OPERATION: repeat it, and report", mode_loop},
    {"exec", "COMMAND...: run it over and over, and report", mode_exec},
    {"probe", "start a write every 5 ms; print the start and end of each that succeeds", mode_probe},
    {"hold", "NAME: print \"queued\", then the time at which the lock is granted; keep it", mode_hold},
    {"leader", "print the time and the name at each change of the leader", mode_leader},
    {"watch", "report how long the writes of \"stamp\" take to arrive", mode_watch},
    {"stamp", "write the time every 3 ms", mode_stamp},
    {"crowd", "take --count locks and as many watches, and keep them", mode_crowd},
};

int64_t now_nsec(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

int must(int r, const char *what) {
    if (r < 0)
        errx(EXIT_FAILURE, "%s: %s", what, g_strerror(-r));
    return r;
}

bool load_step(Load *load, int64_t until_nsec) {
    int64_t left_nsec = until_nsec - now_nsec();
    if (left_nsec <= 0)
        return false;
    if (must(sd_bus_process(load->bus, NULL), "Reading the bus") == 0)
        must(sd_bus_wait(load->bus, left_nsec / 1000), "Waiting for the bus");
    return true;
}

void load_record(Load *load, int64_t since_nsec) {
    int64_t latency_nsec = now_nsec() - since_nsec;
    g_array_append_val(load->latencies_nsec, latency_nsec);
}

static int compare_nsec(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

void load_report(Load *load) {
    double seconds = (double)(now_nsec() - load->start_nsec) / 1e9;
    size_t n = load->latencies_nsec->len;
    must(n > 0 ? 0 : -ENODATA, "No operation succeeded");
    g_array_sort(load->latencies_nsec, compare_nsec);
    int64_t p50_nsec = g_array_index(load->latencies_nsec, int64_t, n / 2);
    int64_t p99_nsec = g_array_index(load->latencies_nsec, int64_t, n * 99 / 100);
    printf("{\"n\": %zu, \"errors\": %u, \"per_s\": %.0f, \"p50_ms\": %.4f, \"p99_ms\": %.4f}\n", n,
           load->n_errors, (double)n / seconds, (double)p50_nsec / 1e6, (double)p99_nsec / 1e6);
}

sd_bus_message *load_new_set(Load *load, const char *path, const void *value, size_t size) {
    sd_bus_message *call;
    must(sd_bus_message_new_method_call(load->bus, &call, KEYS, "Set"), "Making a call");
    must(sd_bus_message_append(call, "s", path), "Adding a path");
    must(sd_bus_message_append_array(call, 'y', value, size), "Adding a value");
    must(sd_bus_message_append(call, "a{sv}", 0), "Adding options");
    return call;
}

static int usage(const char *problem) {
    fprintf(stderr, "%s\nUsage: coord-load [OPTION...] MODE [ARGUMENT...]; see --help for options.\n",
            problem);
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        fprintf(stderr, "  %-7s %s\n", modes[i].name, modes[i].help);
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    static Load load = {.in_flight = 1, .count = INT_MAX, .keys = 1000, .value_bytes = 100};
    double seconds = 2;
    const GOptionEntry options[] = {
        {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "Stop after this long"},
        {"count", 0, 0, G_OPTION_ARG_INT, &load.count, "Stop after this many operations"},
        {"in-flight", 0, 0, G_OPTION_ARG_INT, &load.in_flight, "Operations under way at once"},
        {"keys", 0, 0, G_OPTION_ARG_INT, &load.keys, "How many keys to cycle through"},
        {"value-bytes", 0, 0, G_OPTION_ARG_INT, &load.value_bytes, "The size of a value"},
        {"lease-usec", 0, 0, G_OPTION_ARG_INT64, &load.lease_usec, "The lease of \"hold\""},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("MODE [ARGUMENT...]");
    g_autoptr(GError) error = NULL;
    g_option_context_add_main_entries(context, options, NULL);
    g_option_context_set_strict_posix(context, true);
    if (!g_option_context_parse(context, &argc, &argv, &error))
        return usage(error->message);
    if (argc < 2 || load.in_flight < 1 || load.keys < 1 || load.value_bytes < 0)
        return usage("A mode is missing, or a number is out of range.");

    setvbuf(stdout, NULL, _IOLBF, 0);
    must(sd_bus_open_system(&load.bus), "Connecting to the system bus");
    load.arguments = argv + 2;
    load.value = (uint8_t *)g_strnfill(load.value_bytes, 'x');
    load.latencies_nsec = g_array_new(false, false, sizeof(int64_t));
    load.start_nsec = now_nsec();
    load.end_nsec = load.start_nsec + (int64_t)(seconds * 1e9);

    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        if (g_str_equal(argv[1], modes[i].name)) {
            modes[i].run(&load);
            return EXIT_SUCCESS;
        }
    return usage("Unknown mode.");
}
