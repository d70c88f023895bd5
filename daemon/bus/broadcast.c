/* Locks, elections and counters are only marked when they change. Ten times a second, a round announces the
 * present state of each that is marked.
 *
 * We cannot know who listens, and dbus-daemon counts what a listener leaves unread against us. So rounds
 * pause while it keeps too much of ours, and calls go on being served. */
#include "daemon/bus/broadcast.h"

#include "common/clock.h"
#include "daemon/bus/objects.h"

#define ROUND_USEC (100 * MSEC)
#define OBJECTS_PER_TURN 128
#define MARKS_MAX 50000
#define PROBE_AFTER_BYTES MIB
#define KEPT_MAX_BYTES (48 * MIB)
#define UNSENT_MAX_MESSAGES 1000

/* A mark is the kind's number as one byte, then the name. Its value tells whether the winner may differ. */
struct Broadcasts {
    Bus *bus;
    GTree *marks, *round;
    GTree *won; /* the marks of elections last announced with a winner */
    sd_event_source *timer;
    uint64_t next_round_usec;
    size_t unprobed_bytes;
    bool paused;
    sd_bus_slot *probe;
};

static int compare_marks(const void *a, const void *b, void *userdata) {
    return strcmp(a, b);
}

Broadcasts *broadcasts_new(Bus *bus) {
    Broadcasts *broadcasts = g_new0(Broadcasts, 1);
    broadcasts->bus = bus;
    broadcasts->marks = g_tree_new_full(compare_marks, NULL, g_free, NULL);
    broadcasts->round = g_tree_new_full(compare_marks, NULL, g_free, NULL);
    broadcasts->won = g_tree_new_full(compare_marks, NULL, g_free, NULL);
    return broadcasts;
}

void broadcasts_reset(Broadcasts *broadcasts) {
    broadcasts->probe = sd_bus_slot_unref(broadcasts->probe);
    broadcasts->paused = false;
}

void broadcasts_free(Broadcasts *broadcasts) {
    broadcasts_reset(broadcasts);
    sd_event_source_disable_unref(broadcasts->timer);
    g_tree_unref(broadcasts->marks);
    g_tree_unref(broadcasts->round);
    g_tree_unref(broadcasts->won);
    g_free(broadcasts);
}

static int on_probe_reply(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Broadcasts *broadcasts = userdata;
    uint32_t kept_bytes = 0;
    dictionary_number(reply, "IncomingBytes", &kept_bytes);
    broadcasts_reset(broadcasts);
    broadcasts->paused = kept_bytes > KEPT_MAX_BYTES;
    return 0;
}

static void broadcasts_probe(Broadcasts *broadcasts) {
    Bus *bus = broadcasts->bus;
    const char *own_name;
    if (broadcasts->probe || !bus->has_stats || sd_bus_get_unique_name(bus->system, &own_name) < 0)
        return;
    broadcasts->unprobed_bytes = 0;
    bus_ask_about(bus, DBUS_STATS, "GetConnectionStats", own_name, on_probe_reply, broadcasts,
                  &broadcasts->probe);
}

static void broadcast(Bus *bus, Writer *signal) {
    writer_send(signal);
    bus->broadcasts->unprobed_bytes += signal->bytes;
}

static Writer properties_signal(Bus *bus, const char *path, const char *interface) {
    Writer signal = writer_for_signal(bus->system, NULL, path, DBUS_NAME ".Properties", "PropertiesChanged");
    writer_text(&signal, interface);
    return signal;
}

static bool is_in_force(const HoldStatus *status) {
    return status->state != HOLD_LOST && status->deadline_usec > boottime_usec();
}

/* Lease rule 6. A host that is cut off never learns from the log that its own candidate has lost. */
static void announce_winner(Bus *bus, const char *mark, const char *path) {
    Writer signal = writer_for_signal(bus->system, NULL, path, API_ELECTION, "Changed");
    const Hold *winner = election_winner(bus, mark + 1);
    bool is_local = winner && winner->host == node_status(bus->node).host;
    HoldStatus status;
    if (is_local && !(node_hold_status(bus->node, winner->id, &status) && is_in_force(&status)))
        winner = NULL;
    election_write_winner(&signal, bus, winner);
    writer_append(&signal, "b", winner && is_local);
    broadcast(bus, &signal);
    if (winner)
        g_tree_insert(bus->broadcasts->won, g_strdup(mark), NULL);
    else
        g_tree_remove(bus->broadcasts->won, mark);
}

static void announce(Bus *bus, const char *mark, bool winner_changed) {
    Pb__Kind kind = (Pb__Kind)mark[0];
    g_autofree char *path = api_object_path(kind_prefix(kind), mark + 1);
    if (kind == PB__KIND__ELECTION && winner_changed)
        announce_winner(bus, mark, path);
    Writer signal = properties_signal(bus, path, kind_interface(kind));
    if (kind == PB__KIND__COUNTER)
        writer_append(&signal, "a{sv}as", 1, "Value", "x",
                      object_number(state_object(bus_state(bus), kind, mark + 1)), 0);
    else
        writer_append(&signal, "a{sv}as", 0, 2, "Holders", "Waiters");
    broadcast(bus, &signal);
}

static bool broadcasts_must_wait(Broadcasts *broadcasts) {
    sd_bus *system = broadcasts->bus->system;
    uint64_t n_unsent = 0;
    if (!system || sd_bus_is_ready(system) <= 0)
        return true;
    if (broadcasts->paused || broadcasts->unprobed_bytes >= PROBE_AFTER_BYTES)
        broadcasts_probe(broadcasts);
    sd_bus_get_n_queued_write(system, &n_unsent);
    return broadcasts->paused || n_unsent > UNSENT_MAX_MESSAGES;
}

static int on_turn(sd_event_source *source, uint64_t usec, void *userdata) {
    Broadcasts *broadcasts = userdata;
    Bus *bus = broadcasts->bus;
    uint64_t now_usec = bus_now_usec(bus);
    if (broadcasts_must_wait(broadcasts)) {
        timer_set(bus, &broadcasts->timer, now_usec + ROUND_USEC, on_turn, broadcasts);
        return 0;
    }
    if (g_tree_nnodes(broadcasts->round) == 0) {
        GTree *empty = broadcasts->round;
        broadcasts->round = broadcasts->marks;
        broadcasts->marks = empty;
        broadcasts->next_round_usec = now_usec + ROUND_USEC;
    }
    GTreeNode *node;
    for (int i = 0; i < OBJECTS_PER_TURN && (node = g_tree_node_first(broadcasts->round)); i++) {
        announce(bus, g_tree_node_key(node), g_tree_node_value(node));
        g_tree_remove(broadcasts->round, g_tree_node_key(node));
    }
    if (g_tree_nnodes(broadcasts->round) > 0)
        timer_set(bus, &broadcasts->timer, now_usec + MSEC, on_turn, broadcasts);
    else if (g_tree_nnodes(broadcasts->marks) > 0)
        timer_set(bus, &broadcasts->timer, broadcasts->next_round_usec, on_turn, broadcasts);
    return 0;
}

static void mark_object(Broadcasts *broadcasts, Pb__Kind kind, const char *name, bool winner_changed) {
    char mark[LIMIT_NAME_BYTES + 2] = {(char)kind};
    g_strlcpy(mark + 1, name, sizeof mark - 1);
    GTreeNode *node = g_tree_lookup_node(broadcasts->marks, mark);
    if (node ? winner_changed && !g_tree_node_value(node) : g_tree_nnodes(broadcasts->marks) < MARKS_MAX)
        g_tree_insert(broadcasts->marks, g_strdup(mark), GINT_TO_POINTER(winner_changed));
    if (!timer_is_set(broadcasts->timer))
        timer_set(broadcasts->bus, &broadcasts->timer, broadcasts->next_round_usec, on_turn, broadcasts);
}

static void mark_everything(Broadcasts *broadcasts) {
    const State *state = bus_state(broadcasts->bus);
    for (GTreeNode *node = g_tree_node_first(broadcasts->won); node; node = g_tree_node_next(node))
        mark_object(broadcasts, PB__KIND__ELECTION, (const char *)g_tree_node_key(node) + 1, true);
    for (Pb__Kind kind = PB__KIND__ELECTION; kind >= PB__KIND__LOCK; kind--)
        for (const Queue *queue = NULL; (queue = state_queue_after(state, kind, queue ? queue->name : ""));)
            mark_object(broadcasts, kind, queue->name, true);
    for (const Object *counter = NULL;
         g_tree_nnodes(broadcasts->marks) < MARKS_MAX &&
         (counter = state_object_after(state, PB__KIND__COUNTER, counter ? counter->name : ""));)
        mark_object(broadcasts, PB__KIND__COUNTER, counter->name, false);
}

static void broadcast_members(Bus *bus) {
    Writer signal = properties_signal(bus, API_CLUSTER_PATH, API_CLUSTER);
    writer_append(&signal, "a{sv}as", 0, 1, "Members");
    broadcast(bus, &signal);
}

static void broadcast_member(Bus *bus, const Event *event) {
    const char *name = event->type == EVENT_JOINED ? "MemberJoined"
                       : event->type == EVENT_LEFT ? "MemberLeft"
                                                   : "MemberChanged";
    Writer signal = writer_for_signal(bus->system, NULL, API_CLUSTER_PATH, API_CLUSTER, name);
    writer_text(&signal, event->object->name);
    writer_text(&signal, (const char *)object_value(event->object));
    if (event->type != EVENT_JOINED && event->type != EVENT_LEFT) {
        const Member *member = state_member(bus_state(bus), event->host);
        writer_append(&signal, "bb", member && member->presence != PRESENCE_OFFLINE,
                      member && member->drained);
    }
    broadcast(bus, &signal);
    broadcast_members(bus);
}

void broadcast_event(Bus *bus, const Event *event) {
    /* What a starting daemon replays is no news. It announces the state that it arrives at. */
    if (!bus->has_been_online)
        return;
    if (!event) {
        mark_everything(bus->broadcasts);
        if (bus->system)
            broadcast_members(bus);
        return;
    }
    Pb__Kind kind = event->object->kind;
    if (kind == PB__KIND__MEMBER && bus->system)
        broadcast_member(bus, event);
    else if (kind_prefix(kind))
        mark_object(bus->broadcasts, kind, event->object->name,
                    kind == PB__KIND__ELECTION && event->token && event->type != EVENT_ASKED);
}

void broadcast_hold(Bus *bus, const HoldStatus *status) {
    const Hold *hold = state_hold(bus_state(bus), status->id);
    if (!bus->has_been_online || !hold || !hold->token || hold->queue->kind != PB__KIND__ELECTION)
        return;
    char mark[LIMIT_NAME_BYTES + 2] = {PB__KIND__ELECTION};
    g_strlcpy(mark + 1, hold->queue->name, sizeof mark - 1);
    if (is_in_force(status) != (g_tree_lookup_node(bus->broadcasts->won, mark) != NULL))
        mark_object(bus->broadcasts, PB__KIND__ELECTION, hold->queue->name, true);
}

void broadcast_state(Bus *bus) {
    if (!bus->system)
        return;
    Writer signal = properties_signal(bus, API_CLUSTER_PATH, API_CLUSTER);
    writer_append(&signal, "a{sv}as", 1, "State", "s", node_state_name(bus->state), 1, "Members");
    broadcast(bus, &signal);
}

void broadcast_leader(Bus *bus) {
    if (!bus->system)
        return;
    NodeLeader leader = node_leader(bus->node);
    Writer signal = writer_for_signal(bus->system, NULL, API_LEADER_PATH, API_LEADER, "Changed");
    leader_write(&signal, &leader);
    writer_append(&signal, "b", leader.is_local);
    broadcast(bus, &signal);
    sd_bus_emit_properties_changed(bus->system, API_LEADER_PATH, API_LEADER, "Name", "Address", "Token",
                                   "IsLeader", NULL);
}
