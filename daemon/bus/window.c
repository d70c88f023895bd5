/* dbus-daemon counts what a client has not read against its sender, and past 127 MiB stops reading us. So
 * all output is counted, per connection and per user, until a probe shows that it was read.
 *
 * On dbus-daemon the probe asks the bus for the length of the client's queue. That needs no help from the
 * client, which may never answer a Ping, and uses none of the 128 replies that we may be waiting for.
 *
 * dbus-broker has no such question, and disconnects the slow reader instead. There only events are counted,
 * to give the reader a gap first, and the probe is a Ping. A client that ignores it gets a trickle. */
#include "daemon/bus/window.h"

#include "common/clock.h"
#include "daemon/bus/client.h"

#define PROBE_AFTER_BYTES (32 * KIB)
#define PROBE_INTERVAL_MAX_USEC (250 * MSEC)
#define TRICKLE_BYTES (32 * KIB) /* in each longest interval */
#define SMALL_BYTES (4 * KIB)
#define FORCED_MAX_BYTES (128 * KIB)
#define MESSAGES_PER_TURN 64
/* Thousands of calls can come due at once. These bound the time and the memory that they take together. */
#define TURN_MAX_USEC (10 * MSEC)
#define UNSENT_MAX_BYTES (4 * MIB)

/* Past its user's share, a client that keeps up still gets small messages, out of its reserve. */
static const struct {
    size_t client_bytes, user_bytes, reserve_bytes;
} limits[] = {
    [TRAFFIC_REPLY] = {3 * MIB, 32 * MIB, 96 * KIB},
    [TRAFFIC_EVENT] = {512 * KIB, 12 * MIB, 48 * KIB},
};

static void window_probe(Client *client);
static void window_wake(Client *client);

static bool is_counted(const Client *client, Traffic traffic) {
    return !client->gone && (client->bus->has_stats || traffic == TRAFFIC_EVENT);
}

bool window_has_room(const Client *client, Traffic traffic, size_t bytes) {
    if (!is_counted(client, traffic))
        return true;
    if (client->user->backlog_bytes < limits[traffic].user_bytes)
        return client->window.backlog_bytes < limits[traffic].client_bytes;
    return bytes <= SMALL_BYTES && client->window.backlog_bytes < limits[traffic].reserve_bytes;
}

static size_t bus_unsent_bytes(Bus *bus) {
    uint64_t n_unsent = 0;
    if (bus->system)
        sd_bus_get_n_queued_write(bus->system, &n_unsent);
    if (n_unsent == 0)
        bus->unsent_bytes = 0;
    return bus->unsent_bytes;
}

static bool bus_must_yield(Bus *bus) {
    return bus_unsent_bytes(bus) >= UNSENT_MAX_BYTES || boottime_usec() >= bus_now_usec(bus) + TURN_MAX_USEC;
}

bool window_must_yield(const Client *client) {
    return !client->gone && bus_must_yield(client->bus);
}

bool window_is_flooded(const Client *client) {
    size_t backlog_bytes = client->window.backlog_bytes;
    return backlog_bytes > 2 * limits[TRAFFIC_REPLY].client_bytes ||
           (backlog_bytes > limits[TRAFFIC_REPLY].reserve_bytes &&
            client->user->backlog_bytes > limits[TRAFFIC_REPLY].user_bytes + 4 * MIB);
}

static void window_set_backlog(Client *client, size_t bytes) {
    client->user->backlog_bytes += bytes - client->window.backlog_bytes;
    client->window.backlog_bytes = bytes;
}

static void window_charge(Client *client, Traffic traffic, size_t bytes) {
    Window *window = &client->window;
    if (!is_counted(client, traffic))
        return;
    window_set_backlog(client, window->backlog_bytes + bytes);
    if (window->backlog_bytes >= window->measured_bytes + PROBE_AFTER_BYTES)
        window_probe(client);
}

void window_charge_forced(Client *client, size_t bytes) {
    client->window.last_forced_bytes = is_counted(client, TRAFFIC_REPLY) ? bytes : 0;
    client->window.forced_bytes += client->window.last_forced_bytes;
    window_charge(client, TRAFFIC_REPLY, bytes);
}

void window_refund_forced(Client *client) {
    client->window.forced_bytes -= client->window.last_forced_bytes;
}

int window_send(Client *client, Traffic traffic, Writer *writer) {
    client->bus->unsent_bytes = bus_unsent_bytes(client->bus) + writer->bytes;
    int r = writer_send(writer);
    if (r >= 0)
        window_charge(client, traffic, writer->bytes);
    return r;
}

static void user_wake_starved(User *user) {
    if (user->backlog_bytes >= limits[TRAFFIC_REPLY].user_bytes)
        return;
    for (Sender *turn; (turn = g_queue_peek_head(&user->starved));)
        window_wake(turn->userdata);
}

/* Of the bytes that were probed, so many are unread. */
static void window_settle(Client *client, size_t unread_bytes) {
    Window *window = &client->window;
    bool progress = unread_bytes < window->probed_bytes;
    size_t read_bytes = progress ? window->probed_bytes - unread_bytes : 0;
    window_set_backlog(client, window->backlog_bytes - window->probed_bytes + unread_bytes);
    window->forced_bytes -= MIN(window->forced_bytes, read_bytes);
    window->deaf = MIN(window->forced_bytes, unread_bytes) > FORCED_MAX_BYTES;
    window->measured_bytes = window->probed_bytes = unread_bytes;
    window->probe_interval_usec =
        progress ? MSEC : CLAMP(2 * window->probe_interval_usec, MSEC, PROBE_INTERVAL_MAX_USEC);
    if (progress) {
        window_wake(client);
        user_wake_starved(client->user);
    }
}

static int on_probe_timer(sd_event_source *source, uint64_t usec, void *userdata);

static void window_probe_later(Client *client, uint64_t delay_usec) {
    if (client->window.backlog_bytes >= PROBE_AFTER_BYTES)
        timer_set(client->bus, &client->window.probe_timer, bus_now_usec(client->bus) + delay_usec,
                  on_probe_timer, client);
}

static int on_probe_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Client *client = userdata;
    Window *window = &client->window;
    if (!client->bus->has_stats) {
        size_t trickle_bytes = MIN(window->backlog_bytes, TRICKLE_BYTES);
        window->probed_bytes = MAX(window->probed_bytes, trickle_bytes);
        window_settle(client, window->probed_bytes - trickle_bytes);
        window_probe_later(client, PROBE_INTERVAL_MAX_USEC);
    }
    window_probe(client);
    return 0;
}

static int on_probe_reply(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Client *client = userdata;
    Window *window = &client->window;
    window->probe = sd_bus_slot_unref(window->probe);

    uint32_t bytes = 0, fds = 0;
    /* Even an error from the client shows that it has read so far. */
    bool answered = client->bus->has_stats ? dictionary_number(reply, "OutgoingBytes", &bytes) >= 0 &&
                                                 dictionary_number(reply, "OutgoingFDs", &fds) >= 0
                                           : g_strcmp0(sd_bus_message_get_sender(reply), client->name) == 0;
    if (!answered) {
        if (!timer_is_set(window->probe_timer))
            window_probe_later(client, PROBE_INTERVAL_MAX_USEC);
        return 0;
    }
    window_settle(client, bytes + fds * FD_BYTES);
    if (window->backlog_bytes >= window->measured_bytes + PROBE_AFTER_BYTES)
        window_probe(client);
    else
        window_probe_later(client, window->probe_interval_usec);
    return 0;
}

static int window_ping(Client *client) {
    g_autoptr(sd_bus_message) ping = NULL;
    int r = sd_bus_message_new_method_call(client->connection, &ping, client->name, "/",
                                           "org.freedesktop.DBus.Peer", "Ping");
    if (r < 0)
        return r;
    return sd_bus_call_async(NULL, &client->window.probe, ping, on_probe_reply, client, NEVER);
}

/* It fails only when the bus is going away, and the client with it. */
static void window_probe(Client *client) {
    Window *window = &client->window;
    if (window->probe)
        return;
    window->probed_bytes = window->backlog_bytes;
    if (client->bus->has_stats)
        bus_ask_about(client->bus, DBUS_STATS, "GetConnectionStats", client->name, on_probe_reply, client,
                      &window->probe);
    else if (window_ping(client) >= 0)
        window_probe_later(client, PROBE_INTERVAL_MAX_USEC);
}

static void sender_queue(Sender *sender, GQueue *queue) {
    sender_cancel(sender);
    sender->link.data = sender;
    sender->queue = queue;
    g_queue_push_tail_link(queue, &sender->link);
}

void sender_cancel(Sender *sender) {
    if (sender->queue)
        g_queue_unlink(g_steal_pointer(&sender->queue), &sender->link);
}

static bool window_run_one(Client *client, GQueue *queue, Traffic traffic) {
    Sender *sender = g_queue_peek_head(queue);
    if (!sender || !window_has_room(client, traffic, sender->bytes))
        return false;
    sender_cancel(sender);
    sender->send(sender->userdata);
    return true;
}

static void window_drain_one(Client *client) {
    Window *window = &client->window;
    if (window_run_one(client, &window->replies, TRAFFIC_REPLY) ||
        window_run_one(client, &window->streams, TRAFFIC_EVENT))
        window_wake(client);
    else if (window->replies.head || window->streams.head)
        sender_queue(&window->turn, &client->user->starved);
}

/* A timer that is due takes turns with the sockets, which a deferred source would starve. */
static int on_drain(sd_event_source *source, uint64_t usec, void *userdata) {
    Bus *bus = userdata;
    for (int i = 0; i < MESSAGES_PER_TURN && bus->draining.head && !bus_must_yield(bus); i++) {
        Sender *turn = bus->draining.head->data;
        sender_cancel(turn);
        window_drain_one(turn->userdata);
    }
    sd_event_source_set_time(source, bus_unsent_bytes(bus) >= UNSENT_MAX_BYTES ? boottime_usec() + MSEC : 0);
    return sd_event_source_set_enabled(source, bus->draining.head ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static void window_wake(Client *client) {
    Bus *bus = client->bus;
    Window *window = &client->window;
    if (window->turn.queue == &bus->draining)
        return;
    sender_cancel(&window->turn);
    if (!window->replies.head && !window->streams.head)
        return;
    window->turn.userdata = client;
    sender_queue(&window->turn, &bus->draining);
    if (!timer_is_set(bus->drain_timer))
        timer_set(bus, &bus->drain_timer, 0, on_drain, bus);
}

void window_queue_reply(Client *client, Sender *sender) {
    if (!client->window.replies.head && window_has_room(client, TRAFFIC_REPLY, sender->bytes) &&
        !window_must_yield(client)) {
        sender->send(sender->userdata);
        return;
    }
    sender_queue(sender, &client->window.replies);
    window_wake(client);
}

void window_queue_stream(Client *client, Sender *sender) {
    if (sender->queue)
        return;
    sender_queue(sender, &client->window.streams);
    window_wake(client);
}

void window_close(Client *client) {
    Window *window = &client->window;
    while (window_run_one(client, &window->replies, TRAFFIC_REPLY))
        continue;
    sender_cancel(&window->turn);
    window_set_backlog(client, 0);
    sd_bus_slot_unref(window->probe);
    sd_event_source_disable_unref(window->probe_timer);
    *window = (Window){0};
    user_wake_starved(client->user);
}
