/* /Watch/N
 *
 * A watcher keeps no messages: it pulls one whenever its client has room. So does its current state, which is
 * read from the live replica. That leaves out what has changed since the watch's revision, so it never shows
 * the future, and the events that come before Synced make it whole. */
#include "daemon/bus/watcher.h"

#include "daemon/bus/objects.h"

typedef enum Phase {
    PHASE_GAP,
    PHASE_CURRENT,
    PHASE_MENDING, /* the events from while the current state was read */
    PHASE_SYNCED,
    PHASE_EVENTS,
} Phase;

/* How far the current state has been sent. */
typedef struct Progress {
    char *name; /* of the last key or counter */
    HostId host;
    HoldCursor *holds;
} Progress;

struct Watcher {
    uint64_t id;
    Client *client;
    GList client_link;
    Sender sender;
    Pb__Kind kind;
    char *name;
    bool recursive, initial;
    bool told_online;
    Phase phase;
    uint64_t revision; /* at which the current state is taken, then at which it is whole */
    Progress progress;
    Watch *watch;
};

/* The arguments of ObjectEvent. */
typedef struct Line {
    const char *type, *name, *value, *host;
    uint64_t token, hold, revision;
} Line;

Watcher *watcher_find(const Bus *bus, uint64_t id) {
    return g_hash_table_lookup(bus->watchers, &id);
}

static void progress_clear(Progress *progress) {
    g_free(progress->name);
    g_free(progress->holds);
    *progress = (Progress){0};
}

void watcher_free(Watcher *watcher) {
    Client *client = watcher->client;
    g_hash_table_remove(client->bus->watchers, &watcher->id);
    g_queue_unlink(&client->watchers, &watcher->client_link);
    client->user->n_watches--;
    sender_cancel(&watcher->sender);
    watch_free(watcher->watch);
    progress_clear(&watcher->progress);
    g_free(watcher->name);
    g_free(watcher);
}

static void watcher_wake(void *userdata) {
    Watcher *watcher = userdata;
    window_queue_stream(watcher->client, &watcher->sender);
}

void watchers_see_quorum(Bus *bus) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, bus->watchers);
    for (void *watcher; g_hash_table_iter_next(&iterator, NULL, &watcher);)
        watcher_wake(watcher);
}

static int watcher_follow(Watcher *watcher, uint64_t after_revision) {
    g_clear_pointer(&watcher->watch, watch_free);
    return node_watch(watcher->client->bus->node, watcher->kind, watcher->name, watcher->recursive,
                      after_revision, watcher_wake, watcher, &watcher->watch);
}

static void watcher_start_now(Watcher *watcher, Phase phase) {
    watcher->phase = phase;
    watcher->revision = state_revision(bus_state(watcher->client->bus));
    progress_clear(&watcher->progress);
    if (watcher_follow(watcher, watcher->revision) < 0)
        g_error("The history does not reach the present");
}

/* ---- Signals ---- */

static Writer watcher_signal(const Watcher *watcher, const char *member) {
    return client_signal(watcher->client, api_numbered_path(API_WATCH_PREFIX, watcher->id).text, API_WATCH,
                         member);
}

static void send_revision(Watcher *watcher, const char *member, uint64_t revision) {
    Writer signal = watcher_signal(watcher, member);
    writer_append(&signal, "t", revision);
    window_send(watcher->client, TRAFFIC_EVENT, &signal);
}

static void send_line(Watcher *watcher, const Line *line) {
    Writer signal = watcher_signal(watcher, "ObjectEvent");
    writer_text(&signal, line->type);
    writer_text(&signal, line->name);
    writer_text(&signal, line->value);
    writer_text(&signal, line->host);
    writer_append(&signal, "ttt", line->token, line->hold, line->revision);
    window_send(watcher->client, TRAFFIC_EVENT, &signal);
}

/* False if it is too large for now; the watcher then waits for that much room. */
static bool send_object(Watcher *watcher, const Object *object, Line line) {
    if (watcher->kind != PB__KIND__KEY) {
        line.name = object->name;
        line.value = (const char *)object_value(object);
        send_line(watcher, &line);
        return true;
    }
    if (!window_has_room(watcher->client, TRAFFIC_EVENT, object->value_size)) {
        watcher->sender.bytes = object->value_size;
        return false;
    }
    Writer signal = watcher_signal(watcher, "Event");
    writer_text(&signal, line.type);
    writer_text(&signal, object->name);
    writer_bytes(&signal, object_value(object), object->value_size);
    writer_append(&signal, "t", line.revision);
    window_send(watcher->client, TRAFFIC_EVENT, &signal);
    return true;
}

/* ---- The current state. Each step returns false once there is no more. ---- */

static bool step_objects(Watcher *watcher, const State *state) {
    const char *last = watcher->progress.name;
    const Object *object = last ? NULL : state_object(state, watcher->kind, watcher->name);
    if (!object && watcher->recursive && watcher->kind == PB__KIND__KEY)
        object = state_key_below(state, watcher->name, g_strcmp0(last, watcher->name) ? last : NULL, true);
    else if (!object && watcher->recursive)
        object = state_object_after(state, watcher->kind, last ?: "");
    if (!object)
        return false;
    if (object->changed_revision > watcher->revision ||
        send_object(watcher, object, (Line){.type = "current", .revision = watcher->revision})) {
        g_free(watcher->progress.name);
        watcher->progress.name = g_strdup(object->name);
    }
    return true;
}

static bool step_members(Watcher *watcher, const State *state) {
    const Member *member = state_member_after(state, watcher->progress.host);
    if (!member)
        return false;
    watcher->progress.host = member->id;
    AddressText address = member_address(member);
    send_line(watcher, &(Line){.type = member->presence == PRESENCE_OFFLINE ? "current-offline" : "current",
                               .name = member->profile.name,
                               .value = address.text,
                               .host = member->profile.name,
                               .revision = watcher->revision});
    return true;
}

/* A hold's ID and its token are the revisions at which it was queued and granted. */
static bool step_holds(Watcher *watcher, const State *state) {
    if (!watcher->progress.holds)
        watcher->progress.holds = g_new0(HoldCursor, 1);
    const Hold *hold = hold_cursor_next(watcher->progress.holds, state, watcher->kind,
                                        watcher->recursive ? NULL : watcher->name);
    if (!hold || hold->revoked || hold->id > watcher->revision)
        return hold;
    g_autofree char *value = hold_value(hold);
    send_line(watcher, &(Line){.type = "current",
                               .name = hold->queue->name,
                               .value = value,
                               .host = host_name(watcher->client->bus, hold->host),
                               .token = hold->token > watcher->revision ? 0 : hold->token,
                               .hold = hold->id,
                               .revision = watcher->revision});
    return true;
}

static bool step_current(Watcher *watcher) {
    const State *state = bus_state(watcher->client->bus);
    if (watcher->kind == PB__KIND__KEY || watcher->kind == PB__KIND__COUNTER)
        return step_objects(watcher, state);
    return watcher->kind == PB__KIND__MEMBER ? step_members(watcher, state) : step_holds(watcher, state);
}

/* ---- Events ---- */

static bool step_events(Watcher *watcher) {
    Event event;
    WatchStep step = watch_next(watcher->watch, &event);
    if (step == WATCH_GAP && watcher->initial)
        watcher_start_now(watcher, PHASE_GAP);
    else if (step == WATCH_GAP)
        send_revision(watcher, "Gap", event.revision);
    else if (step == WATCH_EVENT) {
        Line line = {.type = event_type_name(event.type),
                     .host = event.host_name,
                     .token = event.token,
                     .hold = event.hold,
                     .revision = event.revision};
        /* One that does not fit is put back, by watching again from just before it. */
        if (!send_object(watcher, event.object, line) && watcher_follow(watcher, event.revision - 1) < 0)
            watcher_start_now(watcher, PHASE_GAP);
    }
    if (watcher->phase != PHASE_MENDING)
        return step != WATCH_IDLE;
    if (step == WATCH_IDLE || (event.revision >= watcher->revision && !watcher->sender.bytes)) {
        watcher->revision = step == WATCH_IDLE ? watcher->revision : event.revision;
        watcher->phase = PHASE_SYNCED;
    }
    return true;
}

static void watcher_step(void *userdata) {
    Watcher *watcher = userdata;
    bool online = watcher->client->bus->state == NODE_ONLINE;
    watcher->sender.bytes = 0;
    if (watcher->told_online != online) {
        watcher->told_online = online;
        Writer signal = watcher_signal(watcher, "Quorum");
        writer_append(&signal, "b", online);
        window_send(watcher->client, TRAFFIC_EVENT, &signal);
    } else if (watcher->phase == PHASE_GAP) {
        send_revision(watcher, "Gap", watcher->revision);
        watcher->phase = watcher->initial ? PHASE_CURRENT : PHASE_EVENTS;
    } else if (watcher->phase == PHASE_CURRENT) {
        if (!step_current(watcher)) {
            uint64_t revision = state_revision(bus_state(watcher->client->bus));
            watcher->phase = revision == watcher->revision ? PHASE_SYNCED : PHASE_MENDING;
            watcher->revision = revision;
        }
    } else if (watcher->phase == PHASE_SYNCED) {
        progress_clear(&watcher->progress);
        send_revision(watcher, "Synced", watcher->revision);
        watcher->phase = PHASE_EVENTS;
    } else if (!step_events(watcher))
        return;
    watcher_wake(watcher);
}

/* ---- Calls ---- */

static Watcher *watcher_new(Call *call) {
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){.id = ++call->bus->last_watcher_id,
                         .client = call->client,
                         .client_link.data = watcher,
                         .sender = {.send = watcher_step, .userdata = watcher},
                         .kind = call->kind,
                         .name = g_strdup(call->name),
                         .recursive = call->options.recursive,
                         .initial = call->options.initial,
                         .told_online = true};
    g_hash_table_insert(call->bus->watchers, &watcher->id, watcher);
    g_queue_push_tail_link(&call->client->watchers, &watcher->client_link);
    call->client->user->n_watches++;
    return watcher;
}

static void answer_watch(Call *call, const Pb__Result *result) {
    const Options *options = &call->options;
    if (call->client->gone) {
        call_free(call);
        return;
    }
    if (call->client->user->n_watches >= LIMIT_WATCHES_PER_USER) {
        call_fail(call, API_ERROR_LIMIT_EXCEEDED,
                  "A user may have %d watches on one host. Cancel some first.", LIMIT_WATCHES_PER_USER);
        return;
    }
    Watcher *watcher = watcher_new(call);
    if (!(options->given & OPTION_AFTER_REVISION))
        watcher_start_now(watcher, options->initial ? PHASE_CURRENT : PHASE_EVENTS);
    else if (watcher_follow(watcher, options->after_revision) >= 0) {
        watcher->revision = options->after_revision;
        watcher->phase = options->initial ? PHASE_SYNCED : PHASE_EVENTS;
    } else if (options->initial)
        watcher_start_now(watcher, PHASE_GAP);
    else {
        watcher_free(watcher);
        call_fail(call, API_ERROR_COMPACTED,
                  "The history no longer reaches revision %" PRIu64 ". Watch again with 'initial'.",
                  options->after_revision);
        return;
    }
    watcher_wake(watcher);
    call_reply(call, "ot", api_numbered_path(API_WATCH_PREFIX, watcher->id).text, watcher->revision);
}

int watcher_decode(Call *call) {
    /* A revision says where to start, with or without a majority. */
    call->options.stale |= (call->options.given & OPTION_AFTER_REVISION) != 0;
    call->answer_bytes = MESSAGE_BYTES;
    return call_read(call, answer_watch);
}

static void answer_cancel(Call *call, const Pb__Result *result) {
    Watcher *watcher = watcher_find(call->bus, call->number);
    if (watcher && watcher->client != call->client) {
        call_fail(call, API_ERROR_NOT_OWNER, "Another connection made this watch. Cancel it on that one.");
        return;
    }
    if (watcher)
        watcher_free(watcher);
    call_reply(call, "");
}

CALL_HANDLER(method_cancel) {
    call->options.stale = true;
    return call_read(call, answer_cancel);
}

const sd_bus_vtable watch_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Cancel", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_cancel),
    SD_BUS_SIGNAL_WITH_ARGS("Event", SD_BUS_ARGS("s", type, "s", path, "ay", value, "t", revision), 0),
    SD_BUS_SIGNAL_WITH_ARGS(
        "ObjectEvent",
        SD_BUS_ARGS("s", type, "s", name, "s", value, "s", host, "t", token, "t", hold, "t", revision), 0),
    SD_BUS_SIGNAL_WITH_ARGS("Synced", SD_BUS_ARGS("t", revision), 0),
    SD_BUS_SIGNAL_WITH_ARGS("Gap", SD_BUS_ARGS("t", revision), 0),
    SD_BUS_SIGNAL_WITH_ARGS("Quorum", SD_BUS_ARGS("b", online), 0),
    SD_BUS_VTABLE_END,
};
