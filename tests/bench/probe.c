/* Clients that stand by while the driver causes a fault or another client writes, and say when they saw it.
 */
#include "tests/bench/load.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PROBE_INTERVAL_NSEC 5000000
#define STAMP_INTERVAL_USEC 3000

static void stand_by(Load *load) {
    while (load_step(load, load->end_nsec))
        ;
}

static int on_probed(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    g_autofree int64_t *since_nsec = userdata;
    if (!sd_bus_message_is_method_error(reply, NULL))
        printf("%" PRId64 " %" PRId64 "\n", *since_nsec, now_nsec());
    return 0;
}

/* An open loop, so that one write that hangs does not hide the moment at which the cluster serves again. */
void mode_probe(Load *load) {
    for (int64_t since_nsec; (since_nsec = now_nsec()) < load->end_nsec;) {
        g_autoptr(sd_bus_message) call = load_new_set(load, "/probe", load->value, load->value_bytes);
        must(
            sd_bus_call_async(load->bus, NULL, call, on_probed, g_memdup2(&since_nsec, sizeof since_nsec), 0),
            "Writing");
        while (load_step(load, since_nsec + PROBE_INTERVAL_NSEC))
            ;
    }
}

static int on_granted(sd_bus_message *signal, void *userdata, sd_bus_error *error) {
    printf("%" PRId64 "\n", now_nsec());
    return 0;
}

static void enqueue(Load *load, const char *name) {
    g_autofree char *path = g_strconcat("/Lock/", name, NULL);
    must(sd_bus_call_method(load->bus, SERVICE, path, "org.coord.Lock", "Enqueue", NULL, NULL, "a{sv}",
                            load->lease_usec > 0, "lease-usec", "t", (uint64_t)load->lease_usec),
         "Lock.Enqueue");
}

void mode_hold(Load *load) {
    must(sd_bus_match_signal(load->bus, NULL, NULL, NULL, "org.coord.Hold", "Granted", on_granted, NULL),
         "Listening");
    enqueue(load, load->arguments[0]);
    puts("queued");
    stand_by(load);
}

static int on_leader(sd_bus_message *signal, void *userdata, sd_bus_error *error) {
    const char *name;
    must(sd_bus_message_read(signal, "s", &name), "Reading the leader");
    printf("%" PRId64 " %s\n", now_nsec(), name);
    return 0;
}

void mode_leader(Load *load) {
    must(
        sd_bus_match_signal(load->bus, NULL, NULL, "/Leader", "org.coord.Leader", "Changed", on_leader, NULL),
        "Listening");
    puts("ready");
    stand_by(load);
}

static int on_stamp(sd_bus_message *signal, void *userdata, sd_bus_error *error) {
    const void *value;
    size_t size;
    int64_t since_nsec;
    must(sd_bus_message_skip(signal, "ss"), "Reading an event");
    must(sd_bus_message_read_array(signal, 'y', &value, &size), "Reading a value");
    must(size == sizeof since_nsec ? 0 : -EBADMSG, "Reading a time");
    memcpy(&since_nsec, value, sizeof since_nsec);
    load_record(userdata, since_nsec);
    return 0;
}

static void watch(Load *load, const char *path) {
    must(sd_bus_call_method(load->bus, KEYS, "Watch", NULL, NULL, "sa{sv}", path, 0), "Keys.Watch");
}

void mode_watch(Load *load) {
    must(sd_bus_match_signal(load->bus, NULL, NULL, NULL, "org.coord.Watch", "Event", on_stamp, load),
         "Listening");
    watch(load, "/stamp");
    puts("ready");
    while (load->latencies_nsec->len < (unsigned)load->count && load_step(load, load->end_nsec))
        ;
    load_report(load);
}

void mode_stamp(Load *load) {
    for (int i = 0; i < load->count && now_nsec() < load->end_nsec; i++) {
        int64_t since_nsec = now_nsec();
        g_autoptr(sd_bus_message) call = load_new_set(load, "/stamp", &since_nsec, sizeof since_nsec);
        must(sd_bus_call(load->bus, call, 0, NULL, NULL), "Keys.Set");
        g_usleep(STAMP_INTERVAL_USEC);
    }
}

void mode_crowd(Load *load) {
    for (int i = 0; i < load->count; i++) {
        g_autofree char *path = g_strdup_printf("/crowd%d", i);
        enqueue(load, path + 1);
        watch(load, path);
        while (must(sd_bus_process(load->bus, NULL), "Reading the bus") > 0)
            ;
    }
    puts("ready");
    stand_by(load);
}
