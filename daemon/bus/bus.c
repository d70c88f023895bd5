/* The connection to the system bus, and the node's callbacks. */
#include "common/clock.h"
#include "daemon/bus/access.h"
#include "daemon/bus/broadcast.h"
#include "daemon/bus/holding.h"
#include "daemon/bus/objects.h"
#include "daemon/bus/watcher.h"
#include "daemon/log.h"

#include <errno.h>
#include <sys/random.h>

#define RECONNECT_USEC (100 * MSEC)
#define NAME_RETRY_USEC (5 * SEC)
#define REQUEST_NAME_PRIMARY_OWNER 1
#define FLUSH_USEC (300 * MSEC)
/* The bus's policy lets everyone call whoever queues for this name. */
#define INSTANCE_MARKER API_BUS_NAME "._instance"

/* dbus-daemon lets us wait for 128 replies. Each hash takes 16 MiB. */
#define POLKIT_GATE ((Gate){.limit = 112, .limit_per_user = 16})
#define HASH_GATE ((Gate){.limit = 2, .limit_per_user = 1})

/* ---- The node ---- */

static void on_status_changed(void *userdata) {
    Bus *bus = userdata;
    NodeState state = node_status(bus->node).state;
    bool quorum_changed = (state == NODE_ONLINE) != (bus->state == NODE_ONLINE);
    bus->state = state;
    broadcast_state(bus);
    if (!quorum_changed)
        return;
    watchers_see_quorum(bus);
    if (state != NODE_ONLINE)
        leader_wake_calls(bus);
    else if (!bus->has_been_online) {
        bus->has_been_online = true;
        broadcast_event(bus, NULL);
    }
}

static void on_leader_changed(void *userdata) {
    Bus *bus = userdata;
    holdings_see_leader(bus);
    broadcast_leader(bus);
    if (node_leader(bus->node).member)
        leader_wake_calls(bus);
}

static void on_hold_changed(void *userdata, const HoldStatus *status) {
    broadcast_hold(userdata, status);
    holdings_update(userdata, status);
}

static void on_event(void *userdata, const Event *event) {
    holdings_see_event(userdata, event);
    broadcast_event(userdata, event);
}

/* ---- The connection ---- */

static int bus_connect(Bus *bus);
static int on_reconnected(sd_bus_message *reply, void *userdata, sd_bus_error *error);

static void bus_drop_clients(Bus *bus) {
    g_autoptr(GList) clients = g_hash_table_get_values(bus->clients);
    /* All at once, so that one's departure starts no call of another. */
    for (GList *link = clients; link; link = link->next)
        ((Client *)link->data)->gone = true;
    for (GList *link = clients; link; link = link->next)
        client_drop(link->data);
}

static void bus_disconnect(Bus *bus) {
    bus_drop_clients(bus);
    broadcasts_reset(bus->broadcasts);
    bus->system = sd_bus_close_unref(bus->system);
}

static int on_reconnect(sd_event_source *source, uint64_t usec, void *userdata) {
    Bus *bus = userdata;
    bus_disconnect(bus);
    if (bus_connect(bus) < 0 ||
        bus_ask_about(bus, DBUS_NAME, "NameHasOwner", DBUS_NAME, on_reconnected, bus, NULL) < 0) {
        bus_disconnect(bus);
        timer_set(bus, &bus->reconnect_timer, boottime_usec() + RECONNECT_USEC, on_reconnect, bus);
    }
    return 0;
}

static int on_disconnected(sd_bus_message *message, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    if (bus->stopping || g_strcmp0(sd_bus_message_get_sender(message), DBUS_NAME ".Local") != 0)
        return 0;
    if (bus->owns_name)
        log_topic(LOG_WARNING, "bus", "The system bus has gone. Waiting for it to come back.");
    bus->owns_name = false;
    bus_disconnect(bus);
    timer_set(bus, &bus->reconnect_timer, boottime_usec() + RECONNECT_USEC, on_reconnect, bus);
    return 0;
}

static int on_name_gone(sd_bus_message *message, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    const char *name;
    /* sd-bus lets a client's unicast signal pass for one from the bus. */
    if (g_strcmp0(sd_bus_message_get_sender(message), DBUS_NAME) != 0 ||
        sd_bus_message_read(message, "s", &name) <= 0)
        return 0;
    Client *client = g_hash_table_lookup(bus->clients, name);
    if (client)
        client_drop(client);
    return 0;
}

static int on_stats(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    bus->has_stats = dictionary_number(reply, "OutgoingBytes", &(uint32_t){0}) >= 0;
    return 0;
}

static int on_name_requested(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    uint32_t outcome = 0;
    bus->owns_name = !sd_bus_message_get_error(reply) && sd_bus_message_read(reply, "u", &outcome) > 0 &&
                     outcome == REQUEST_NAME_PRIMARY_OWNER;
    if (!bus->owns_name) {
        log_topic(LOG_ERR, "bus", "Cannot own %s again. Check the bus's policy, and for another daemon.",
                  bus->config->name);
        timer_set(bus, &bus->reconnect_timer, boottime_usec() + NAME_RETRY_USEC, on_reconnect, bus);
        return 1;
    }
    log_topic(LOG_NOTICE, "bus", "Back on the system bus as %s.", bus->config->name);
    broadcast_state(bus);
    broadcast_leader(bus);
    return 1;
}

/* Calls come only after the name has been given, so this is answered before any of them. */
static int bus_ask_for_stats(Bus *bus) {
    const char *own_name;
    int r = sd_bus_get_unique_name(bus->system, &own_name);
    return r < 0 ? r : bus_ask_about(bus, DBUS_STATS, "GetConnectionStats", own_name, on_stats, bus, NULL);
}

/* The bus has answered its first call, so asking for our unique name no longer blocks. */
static int on_reconnected(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    if (!sd_bus_message_get_error(reply) && bus_ask_for_stats(bus) >= 0)
        sd_bus_request_name_async(bus->system, NULL, bus->config->name, 0, on_name_requested, bus);
    return 0;
}

static int bus_connect(Bus *bus) {
    int r = sd_bus_open_system(&bus->system);
    sd_bus *system = bus->system;
    if (r >= 0)
        r = sd_bus_set_close_on_exit(system, false);
    if (r >= 0)
        r = objects_attach(bus, system);
    if (r >= 0)
        r = sd_bus_match_signal_async(system, NULL, DBUS_NAME ".Local", NULL, DBUS_NAME ".Local",
                                      "Disconnected", on_disconnected, NULL, bus);
    /* One rule for all clients: a rule each would cost every short-lived one two more round trips. */
    if (r >= 0)
        r = sd_bus_add_match_async(system, NULL,
                                   "type='signal',sender='" DBUS_NAME "',interface='" DBUS_NAME
                                   "',member='NameOwnerChanged',arg2=''",
                                   on_name_gone, NULL, bus);
    if (r >= 0)
        r = polkit_attach(bus);
    if (r >= 0 && !g_str_equal(bus->config->name, API_BUS_NAME))
        r = sd_bus_request_name_async(system, NULL, INSTANCE_MARKER, SD_BUS_NAME_QUEUE, NULL, NULL);
    return r < 0 ? r : sd_bus_attach_event(system, bus->event, SD_EVENT_PRIORITY_NORMAL);
}

static int bus_own_name(Bus *bus) {
    const char *name = bus->config->name;
    int r = bus_connect(bus);
    if (r >= 0)
        r = bus_ask_for_stats(bus);
    if (r < 0) {
        log_topic(LOG_ERR, "bus", "Cannot connect to the system bus: %s. Check that it runs.",
                  g_strerror(-r));
        return r;
    }
    r = sd_bus_request_name(bus->system, name, 0);
    if (r == -EEXIST)
        log_topic(LOG_ERR, "bus", "Another daemon owns %s. Stop it, or use --instance=.", name);
    else if (r < 0)
        log_topic(LOG_ERR, "bus", "Cannot own %s: %s. Check that the bus has loaded org.coord.conf.", name,
                  g_strerror(-r));
    bus->owns_name = r >= 0;
    return r;
}

/* sd_bus_flush() would wait for ever on a bus that has stalled. */
static void bus_flush(Bus *bus) {
    uint64_t end_usec = boottime_usec() + FLUSH_USEC, n_unsent;
    while (bus->system && sd_bus_get_n_queued_write(bus->system, &n_unsent) >= 0 && n_unsent > 0 &&
           boottime_usec() < end_usec) {
        int r = sd_bus_process(bus->system, NULL);
        if (r < 0 || (r == 0 && sd_bus_wait(bus->system, 10 * MSEC) < 0))
            break;
    }
}

void bus_free(Bus *bus) {
    if (!bus)
        return;
    bus->stopping = true;
    bus_drop_clients(bus);
    bus_flush(bus);
    bus_disconnect(bus);
    while (bus->calls.head)
        call_free(bus->calls.head->data);
    g_autoptr(GList) holdings = g_hash_table_get_values(bus->holdings);
    for (GList *link = holdings; link; link = link->next)
        holding_free(link->data);

    broadcasts_free(bus->broadcasts);
    ledger_free(bus->ledger);
    sd_event_source_disable_unref(bus->reconnect_timer);
    sd_event_source_disable_unref(bus->leaderless_timer);
    sd_event_source_disable_unref(bus->drain_timer);
    g_hash_table_unref(bus->clients);
    g_hash_table_unref(bus->users);
    g_hash_table_unref(bus->holdings);
    g_hash_table_unref(bus->watchers);
    g_free(bus);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bus, bus_free)

int bus_new(sd_event *event, Node *node, Admin *admin, const BusConfig *config, Bus **ret_bus) {
    g_autoptr(Bus) bus = g_new(Bus, 1);
    *bus = (Bus){
        .event = event,
        .node = node,
        .admin = admin,
        .config = config,
        .clients = g_hash_table_new(g_str_hash, g_str_equal),
        .users = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .holdings = g_hash_table_new(g_int64_hash, g_int64_equal),
        .watchers = g_hash_table_new(g_int64_hash, g_int64_equal),
        .last_watcher_id = boottime_usec(), /* above those of earlier starts */
        .polkit_gate = POLKIT_GATE,
        .hash_gate = HASH_GATE,
        .broadcasts = broadcasts_new(bus),
    };
    if (getrandom(bus->password_secret, sizeof bus->password_secret, 0) < 0)
        g_error("Cannot get random bytes: %s", g_strerror(errno));

    /* The name comes first: it keeps a second daemon away from the ledger. */
    int r = bus_own_name(bus);
    if (r < 0)
        return r;
    r = ledger_open(config->runtime_directory, &bus->ledger);
    if (r < 0) {
        log_topic(LOG_ERR, "bus", "Cannot keep holds in %s: %s. Make it writable for the daemon.",
                  config->runtime_directory, g_strerror(-r));
        return r;
    }
    node_set_client(node,
                    &(NodeClient){bus, on_status_changed, on_leader_changed, on_hold_changed, on_event});
    holdings_restore(bus);
    *ret_bus = g_steal_pointer(&bus);
    return 0;
}
