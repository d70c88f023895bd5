#include "daemon/bus/holding.h"

#include "common/clock.h"
#include "daemon/log.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define SOCKET_BUFFER_BYTES 8192 /* about 20 packets */

const char *hold_state_name(HoldState state) {
    static const char *const names[] = {
        [HOLD_WAITING] = "waiting", [HOLD_HELD] = "held", [HOLD_AT_RISK] = "at-risk", [HOLD_LOST] = "lost"};
    return names[state];
}

Holding *holding_find(const Bus *bus, uint64_t id) {
    return g_hash_table_lookup(bus->holdings, &id);
}

bool holding_is_held(const Holding *holding) {
    return holding->status.state != HOLD_WAITING && holding->status.state != HOLD_LOST &&
           boottime_usec() < holding->status.deadline_usec;
}

Holding *holding_new(Bus *bus, User *user, Lifetime lifetime, const HoldStatus *status) {
    Holding *holding = g_new(Holding, 1);
    *holding = (Holding){.bus = bus,
                         .user = user,
                         .lifetime = lifetime,
                         .status = *status,
                         .client_link.data = holding,
                         .expiry_usec = NEVER};
    user->n_holds++;
    g_hash_table_insert(bus->holdings, &holding->status.id, holding);
    return holding;
}

void holding_attach(Holding *holding, Client *client) {
    if (holding->client)
        g_queue_unlink(&holding->client->holdings, &holding->client_link);
    holding->client = client;
    if (client)
        g_queue_push_tail_link(&client->holdings, &holding->client_link);
}

void holding_free(Holding *holding) {
    holding_attach(holding, NULL);
    g_hash_table_remove(holding->bus->holdings, &holding->status.id);
    holding->user->n_holds--;
    sd_event_source_disable_unref(holding->timer);
    sd_event_source_disable_unref(holding->socket);
    g_free(holding);
}

/* ---- Telling the owner ---- */

static Writer holding_signal(const Holding *holding, const char *interface, const char *member) {
    return client_signal(holding->client, api_numbered_path(API_HOLD_PREFIX, holding->status.id).text,
                         interface, member);
}

static void holding_signal_properties(Holding *holding) {
    const HoldStatus *status = &holding->status;
    Writer writer = holding_signal(holding, DBUS_NAME ".Properties", "PropertiesChanged");
    writer_append(&writer, "sa{sv}as", API_HOLD, 4, "State", "s", hold_state_name(status->state), "Token",
                  "t", status->token, "Deadline", "t", status->deadline_usec, "Asked", "b", status->asked, 0);
    window_send(holding->client, TRAFFIC_REPLY, &writer);
}

#define holding_emit(holding, member, ...)                                                                   \
    do {                                                                                                     \
        Writer signal = holding_signal(holding, API_HOLD, member);                                           \
        writer_append(&signal, __VA_ARGS__);                                                                 \
        window_send((holding)->client, TRAFFIC_REPLY, &signal);                                              \
    } while (0)

/* What happens once to a hold is always sent. What repeats waits for room, and the next renewal. */
static void holding_signal_changes(Holding *holding) {
    const HoldStatus *status = &holding->status, *told = &holding->told;
    if (!holding->client || holding->client->gone || told->state == HOLD_LOST)
        return;
    bool lost = status->state == HOLD_LOST;
    bool granted = !lost && status->state != HOLD_WAITING && told->state == HOLD_WAITING;
    bool asked = !lost && status->asked && !told->asked;
    bool changed = status->state != told->state || status->asked != told->asked;
    if (!lost && !granted && !asked && !window_has_room(holding->client, TRAFFIC_REPLY, 0))
        return;

    if (lost)
        holding_emit(holding, "Lost", "s", holding->lost_reason);
    if (granted)
        holding_emit(holding, "Granted", "tt", status->token, status->deadline_usec);
    if (status->state == HOLD_AT_RISK && told->state != HOLD_AT_RISK)
        holding_emit(holding, "AtRisk", "t", status->deadline_usec);
    else if (!lost && !granted &&
             ((holding->deadlines && status->deadline_usec != told->deadline_usec) ||
              (status->state == HOLD_HELD && told->state == HOLD_AT_RISK)))
        holding_emit(holding, "Renewed", "t", status->deadline_usec);
    if (asked)
        holding_emit(holding, "Asked", "");
    if (changed)
        holding_signal_properties(holding);
    holding->told = *status;
}

static void holding_send_packet(const Holding *holding) {
    if (!holding->socket || !holding->deadlines)
        return;
    const HoldStatus *status = &holding->status;
    char packet[64];
    int size = snprintf(packet, sizeof packet, "%s %" PRIu64 " %" PRIu64 " %d\n",
                        hold_state_name(status->state), status->token, status->deadline_usec, status->asked);
    send(sd_event_source_get_io_fd(holding->socket), packet, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void holding_tell(Holding *holding) {
    if (holding->announced) {
        holding_send_packet(holding);
        holding_signal_changes(holding);
    }
}

/* An answer may end the holding, so it must not be used afterwards. */
static void answer_waiters(GQueue waiters, const char *lost_reason) {
    for (GList *link; (link = g_queue_pop_head_link(&waiters));) {
        Call *call = link->data;
        call->text = lost_reason;
        call_park(call, NULL);
        call_answer_when_room(call);
    }
}

static GQueue holding_steal_waiters(Holding *holding) {
    GQueue waiters = holding->waiters;
    g_queue_init(&holding->waiters);
    return waiters;
}

/* ---- Its end ---- */

void holding_end(Holding *holding, const char *reason) {
    ledger_remove(holding->bus->ledger, &holding->slot);
    if (holding->status.state != HOLD_LOST) {
        holding->status.state = HOLD_LOST;
        holding->lost_reason = reason;
        holding_tell(holding);
    }
    /* The hang-up also takes it out of systemd's store. */
    if (holding->socket)
        shutdown(sd_event_source_get_io_fd(holding->socket), SHUT_RDWR);
    GQueue waiters = holding_steal_waiters(holding);
    holding_free(holding);
    answer_waiters(waiters, reason);
}

void holding_release(Holding *holding) {
    ledger_remove(holding->bus->ledger, &holding->slot);
    node_hold_release(holding->bus->node, holding->status.id, NULL, NULL);
    holding_end(holding, holding->status.state == HOLD_WAITING ? "timeout" : "released");
}

static void holding_abandon(Holding *holding, const char *reason) {
    node_hold_abandon(holding->bus->node, holding->status.id);
    holding_end(holding, reason);
}

void holding_lose_client(Holding *holding) {
    holding_attach(holding, NULL);
    if (holding->lifetime == LIFETIME_CONNECTION && !holding->bus->stopping)
        holding_abandon(holding, "released");
}

static int on_hangup(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    holding_abandon(userdata, "released");
    return 0;
}

static int on_expiry(sd_event_source *source, uint64_t usec, void *userdata) {
    Holding *holding = userdata;
    if (holding->status.state == HOLD_WAITING)
        holding_release(holding);
    else
        holding_abandon(holding, "ttl");
    return 0;
}

void holding_set_expiry(Holding *holding, uint64_t usec) {
    holding->expiry_usec = usec;
    if (usec != NEVER)
        timer_set(holding->bus, &holding->timer, usec, on_expiry, holding);
    else
        holding->timer = sd_event_source_disable_unref(holding->timer);
    ledger_update(holding->bus->ledger, holding->slot, &holding->status, usec);
}

void holding_restart_ttl(Holding *holding) {
    if (holding->status.state == HOLD_HELD || holding->status.state == HOLD_AT_RISK)
        holding_set_expiry(holding, holding->ttl_usec ? boottime_usec() + holding->ttl_usec : NEVER);
}

/* ---- Its beginning ---- */

Holding *holding_take(Call *call, uint64_t id) {
    Bus *bus = call->bus;
    const Options *options = &call->options;
    HoldStatus status;
    if (!node_hold_status(bus->node, id, &status) || status.state == HOLD_LOST || call->client->gone) {
        node_hold_release(bus->node, id, NULL, NULL);
        return NULL;
    }
    Lifetime lifetime = call->wants_fd        ? LIFETIME_FD
                        : options->ttl_usec   ? LIFETIME_TTL
                        : options->persistent ? LIFETIME_PERSISTENT
                                              : LIFETIME_CONNECTION;
    /* Another connection of its user may have found a persistent one already. */
    Holding *holding = holding_find(bus, id) ?: holding_new(bus, call->client->user, lifetime, &status);
    holding->deadlines = options->deadlines;
    holding->ttl_usec = options->ttl_usec;
    holding_attach(holding, call->client);
    holding_restart_ttl(holding);
    if (call->n_holds > 0) {
        call->n_holds--;
        holding->user->n_holds--;
    }
    return holding;
}

int holding_watch_socket(Holding *holding, int fd) {
    int r = sd_event_add_io(holding->bus->event, &holding->socket, fd, 0, on_hangup, holding);
    if (r < 0) {
        close(fd);
        return r;
    }
    return sd_event_source_set_io_fd_own(holding->socket, true);
}

int holding_open_socket(Holding *holding) {
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
        return -errno;
    shutdown(fds[0], SHUT_RD);
    setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
    int r = holding_watch_socket(holding, fds[0]);
    if (r < 0) {
        close(fds[1]);
        return r;
    }
    /* The names of all stored fds share one variable, so they are short; the ledger knows each by inode. */
    sd_pid_notify_with_fds(0, false, "FDSTORE=1\nFDNAME=h", &fds[0], 1);
    return fds[1];
}

void holding_record(Holding *holding) {
    Bus *bus = holding->bus;
    if (holding->lifetime == LIFETIME_PERSISTENT || holding->status.state == HOLD_LOST)
        return;
    LedgerEntry entry = {.status = holding->status,
                         .expiry_usec = holding->expiry_usec,
                         .host = node_status(bus->node).host,
                         .uid = holding->user->uid,
                         .lifetime = holding->lifetime,
                         .deadlines = holding->deadlines,
                         .ttl_usec = holding->ttl_usec};
    struct stat status;
    if (holding->socket && fstat(sd_event_source_get_io_fd(holding->socket), &status) == 0)
        entry.fd_inode = status.st_ino;
    if (holding->client && sd_bus_get_bus_id(bus->system, &entry.bus_id) >= 0)
        g_strlcpy(entry.client, holding->client->name, sizeof entry.client);
    holding->slot = ledger_add(bus->ledger, &entry);
    if (!holding->slot)
        log_topic(LOG_WARNING, "hold", "%s is full, so hold %" PRIu64 " will not outlast a restart.",
                  bus->config->runtime_directory, holding->status.id);
}

void holding_announce(Holding *holding, bool told_grant) {
    holding->announced = true;
    if (told_grant)
        holding->told = (HoldStatus){.state = HOLD_HELD, .deadline_usec = holding->status.deadline_usec};
    holding_tell(holding);
}

/* ---- From the node ---- */

static void leader_update(Bus *bus, const HoldStatus *status) {
    ledger_remove(bus->ledger, &bus->leader_slot);
    if (status->state == HOLD_HELD || status->state == HOLD_AT_RISK)
        bus->leader_slot = ledger_add(bus->ledger, &(LedgerEntry){.status = *status,
                                                                  .expiry_usec = NEVER,
                                                                  .host = node_status(bus->node).host,
                                                                  .lifetime = LIFETIME_LEADER});
}

/* A lead that was given up must not come back with the next start. */
void holdings_see_leader(Bus *bus) {
    if (!node_leader(bus->node).is_local)
        ledger_remove(bus->ledger, &bus->leader_slot);
}

static const char *reason_for_loss(const Holding *holding) {
    uint64_t deadline_usec = holding->status.deadline_usec;
    return holding->lost_reason ?: deadline_usec && deadline_usec <= boottime_usec() ? "expired" : "revoked";
}

void holdings_update(Bus *bus, const HoldStatus *status) {
    if (status->is_leader) {
        leader_update(bus, status);
        return;
    }
    Holding *holding = holding_find(bus, status->id);
    if (!holding)
        return;
    if (status->state == HOLD_LOST) {
        const Hold *hold = state_hold(bus_state(bus), status->id);
        holding->lost_reason = reason_for_loss(holding);
        if (!hold) {
            holding_end(holding, holding->lost_reason);
            return;
        }
        ledger_remove(bus->ledger, &holding->slot);
    }

    bool was_waiting = holding->status.state == HOLD_WAITING;
    holding->status = *status;
    if (was_waiting)
        holding_restart_ttl(holding);
    ledger_update(bus->ledger, holding->slot, status, holding->expiry_usec);
    holding_tell(holding);
    if (status->state != HOLD_WAITING)
        answer_waiters(holding_steal_waiters(holding), holding->lost_reason);
}

/* A lost hold is kept, for its owner's release or departure, only while it takes up a slot. */
static void holding_end_if_over(Bus *bus, uint64_t id) {
    Holding *holding = holding_find(bus, id);
    if (holding && !state_hold(bus_state(bus), id))
        holding_end(holding, reason_for_loss(holding));
}

void holdings_see_event(Bus *bus, const Event *event) {
    if (!event) {
        g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, bus->holdings);
        /* A restored hold may be newer than the snapshot. */
        for (void *id, *holding; g_hash_table_iter_next(&iterator, &id, &holding);)
            if (((Holding *)holding)->status.state == HOLD_LOST)
                g_array_append_vals(ids, id, 1);
        for (size_t i = 0; i < ids->len; i++)
            holding_end_if_over(bus, g_array_index(ids, uint64_t, i));
    } else if (event->type == EVENT_RELEASED || event->type == EVENT_WITHDRAWN)
        holding_end_if_over(bus, event->hold);
    else if (event->type == EVENT_DELETED && event->object->ephemeral)
        holding_end_if_over(bus, event->object->created_revision);
}
