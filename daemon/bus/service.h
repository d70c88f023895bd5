/* What the files of this folder share.
 *
 * A method's handler only decodes its arguments into a Call. The Call waits for its turn on its Client
 * (call.c), is authorised (access.c), goes to the node, and is answered when the client has room for the
 * answer (window.c). Nothing here blocks once the daemon serves. */
#pragma once

#include "common/api.h"
#include "daemon/bus/bus.h"
#include "daemon/bus/gate.h"

#include <systemd/sd-bus.h>

#define DBUS_NAME "org.freedesktop.DBus"
#define DBUS_PATH "/org/freedesktop/DBus"
#define DBUS_STATS "org.freedesktop.DBus.Debug.Stats"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_bus_message, sd_bus_message_unref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sd_bus_error, sd_bus_error_free)

typedef struct Broadcasts Broadcasts;
typedef struct Ledger Ledger;

struct Bus {
    sd_event *event;
    Node *node;
    Admin *admin;
    const BusConfig *config;

    sd_bus *system; /* NULL while the bus is away */
    sd_event_source *reconnect_timer;
    bool has_stats; /* the bus tells how much it has queued for a connection, as dbus-daemon does */
    bool owns_name, stopping;

    GHashTable *clients;  /* unique name -> Client */
    GHashTable *users;    /* uid -> User */
    GHashTable *holdings; /* ID -> Holding */
    GHashTable *watchers; /* ID -> Watcher */
    GQueue calls;         /* all of them */
    uint64_t last_watcher_id;
    GQueue draining; /* of Window.turn: clients with something to send */
    sd_event_source *drain_timer;
    size_t unsent_bytes; /* sent to clients since sd-bus last had nothing left to write */

    Gate polkit_gate, hash_gate;
    uint64_t polkit_generation, polkit_checks;
    uint8_t password_secret[32];

    Ledger *ledger;
    size_t leader_slot;
    GQueue leaderless; /* of Call: Leader.Get during a vacancy */
    sd_event_source *leaderless_timer;
    Broadcasts *broadcasts;
    NodeState state; /* as last announced */
    bool has_been_online;
};

static inline const State *bus_state(const Bus *bus) {
    return node_state(bus->node);
}

/* Makes `*source` if need be, and has it fire once at `usec` on CLOCK_BOOTTIME. */
void timer_set(Bus *bus, sd_event_source **source, uint64_t usec, sd_event_time_handler_t handler,
               void *userdata);
bool timer_is_set(sd_event_source *source);
/* When the event loop last woke, on CLOCK_BOOTTIME. */
uint64_t bus_now_usec(const Bus *bus);

/* Asks the bus itself about one connection, with no timeout: a bus that stalls answers when it resumes. */
int bus_ask_about(Bus *bus, const char *interface, const char *method, const char *name,
                  sd_bus_message_handler_t handler, void *userdata, sd_bus_slot **ret_slot);
/* One number from the a{sv} that the bus answered with, or -ENOENT. */
int dictionary_number(sd_bus_message *message, const char *key, uint32_t *ret_number);
