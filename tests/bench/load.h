/* The benchmark's client. It uses only the public D-Bus API, and prints what it times. Times are nanoseconds
 * on CLOCK_MONOTONIC, which the hosts and the driver share. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-bus.h>

#define SERVICE "org.coord"
#define KEYS SERVICE, "/Keys", "org.coord.Keys"
#define NSEC_PER_SEC INT64_C(1000000000)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus_message, sd_bus_message_unref)

typedef struct Load {
    sd_bus *bus;
    char **arguments; /* those after the mode */
    int in_flight, count, keys, value_bytes;
    gint64 lease_usec;
    int64_t start_nsec, end_nsec; /* every mode stops at the end */
    uint8_t *value;
    GArray *latencies_nsec;
    unsigned n_errors;
} Load;

int64_t now_nsec(void);
/* Exits with a message if `r` is negative. */
int must(int r, const char *what);
/* Handles one message, or waits for one until the time given. False once that has come. */
bool load_step(Load *load, int64_t until_nsec);
void load_record(Load *load, int64_t since_nsec);
/* One line of JSON: the number of operations, their rate, and their median and 99th percentile. */
void load_report(Load *load);
/* A call of Keys.Set. */
sd_bus_message *load_new_set(Load *load, const char *path, const void *value, size_t size);

void mode_loop(Load *load);
void mode_exec(Load *load);
void mode_probe(Load *load);
void mode_hold(Load *load);
void mode_leader(Load *load);
void mode_watch(Load *load);
void mode_stamp(Load *load);
void mode_crowd(Load *load);
