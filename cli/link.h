/* A connection to the daemon that outlives restarts of the daemon and of the bus, and never blocks. Each
 * time the daemon may be back it is sent a greeting, a call of the client's choice. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <systemd/sd-bus.h>

typedef struct Link Link;

typedef struct LinkGreeting {
    const char *path, *interface, *member;
} LinkGreeting;

typedef struct LinkClient {
    void *userdata;
    /* Paths whose broadcasts are wanted, and then NULL; may be NULL. */
    const char *const *broadcasts;
    /* Optional: adds the greeting's arguments. */
    int (*compose)(void *userdata, sd_bus_message *greeting);
    /* The daemon's answer, which may be an error. Return false to send the greeting again soon. */
    bool (*answered)(void *userdata, sd_bus_message *reply);
    /* Optional. Only signals of the daemon that answered: anyone on the bus can send us one. */
    void (*signal)(void *userdata, sd_bus_message *signal);
    /* Optional: the daemon has gone, or another attempt has found none. */
    void (*absent)(void *userdata, const sd_bus_error *error);
} LinkClient;

int link_new(sd_event *event, const char *bus_name, const LinkClient *client, Link **ret_link);
void link_free(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_event, sd_event_unref)

/* Sends this greeting now, and after each restart. Its strings must last. */
void link_greet(Link *link, LinkGreeting greeting);

/* Likewise, but not now. */
void link_set_greeting(Link *link, LinkGreeting greeting);

/* Runs the loop until `*done`. Returns -ETIMEDOUT at `until_usec` (CLOCK_BOOTTIME), which may be NEVER. */
int loop_run(sd_event *event, const bool *done, uint64_t until_usec);

/* The sum, or NEVER. */
static inline uint64_t time_after(uint64_t start_usec, uint64_t span_usec) {
    return start_usec + MIN(span_usec, UINT64_MAX - start_usec);
}
