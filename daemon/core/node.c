/* Wires the parts of a node together. */
#include "daemon/core/internal.h"

/* About four milliseconds of applying, after which heartbeats and renewals get their turn. */
#define WORK_PER_FLUSH 4000
#define PASSES_PER_FLUSH 8

static void on_raft_send(void *node, HostId to, Lane lane, Pb__Message *message) {
    route_send(node, to, lane, *message);
}

static bool on_raft_outranks(void *node, HostId a, HostId b) {
    return host_outranks(node, a, b);
}

static void ignore_change(void *userdata) {
}

static void ignore_hold(void *userdata, const HoldStatus *status) {
}

static void ignore_event(void *userdata, const Event *event) {
}

Node *node_new(const NodeConfig *config, const NodeHost *host) {
    Node *node = g_new0(Node, 1);
    node->config = *config;
    if (config->profile.level == 0)
        node->config.profile.level = STATE_LEVEL;
    g_strlcpy(node->config.profile.version, COORD_VERSION, sizeof node->config.profile.version);
    node->host = *host;
    node->client = (NodeClient){NULL, ignore_change, ignore_change, ignore_hold, ignore_event};
    node->seed = config->seed;
    node->seed = random_next(&node->seed);
    raft_init(&node->raft, &(RaftIo){node, on_raft_send, on_raft_outranks}, config->election_timeout_usec,
              2 * config->snapshot_bytes, random_next(&node->seed));
    history_init(&node->history);
    journal_init(&node->journal);
    snapshots_init(&node->snapshots);
    links_init(&node->links);
    discovery_init(&node->discovery);
    founding_init(&node->founding);
    holds_init(&node->holds);
    sequencer_init(&node->sequencer);
    replica_set_state(node, NULL);
    return node;
}

void node_free(Node *node) {
    if (!node)
        return;
    sequencer_done(&node->sequencer);
    holds_done(&node->holds);
    reads_done(&node->reads);
    requests_done(&node->requests);
    founding_done(&node->founding);
    discovery_done(&node->discovery);
    links_done(&node->links);
    rescue_done(&node->rescue);
    snapshots_done(&node->snapshots);
    journal_done(&node->journal);
    history_done(&node->history);
    state_free(node->state);
    raft_done(&node->raft);
    g_free(node);
}

void node_set_net(Node *node, const NodeNet *net) {
    node->net = *net;
}

void node_set_disk(Node *node, const NodeDisk *disk) {
    node->disk = *disk;
}

void node_set_client(Node *node, const NodeClient *client) {
    node->client = *client;
}

void node_wake(Node *node) {
    bool tell = !node->woken && !node->flushing;
    node->woken = true;
    if (tell)
        node->host.wake(node->host.userdata);
}

bool node_enter(Node *node, uint64_t now_usec) {
    raise_to(&node->now_usec, now_usec);
    node->raft.now_usec = node->now_usec;
    node_wake(node);
    return node->started && !node->halted;
}

void node_log(Node *node, int priority, const char *topic, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    node->host.log(node->host.userdata, priority, topic, text);
}

void node_start(Node *node, bool found, uint64_t now_usec) {
    node->started = true;
    node_enter(node, now_usec);
    node->shown.contact_usec = now_usec;
    node->shown.state = NODE_JOINING;
    node->shown.stale = true;
    state_restart_clocks(node->state, now_usec);
    /* The first entry was agreed on before it was written. */
    raise_to(&node->raft.commit, MIN(node->raft.log.last_index, 1));
    identity_start(node);
    raft_start(&node->raft);
    founding_bootstrap(node);
    if (found)
        founding_alone(node);
}

void node_halt(Node *node, NodeHalt why, const char *text) {
    if (node->halted)
        return;
    node->halted = true;
    node->halt = why;
    node->halt_text = text;
    node_wake(node);
}

void node_dispatch(Node *node, HostId from, const Pb__Message *message) {
    switch (message->body_case) {
    case PB__MESSAGE__BODY_BATCH:
    case PB__MESSAGE__BODY_ASK:
    case PB__MESSAGE__BODY_REGISTRATION:
        sequencer_receive(node, from, message);
        break;
    case PB__MESSAGE__BODY_CONFIRM:
        reads_confirm(node, message->confirm);
        break;
    case PB__MESSAGE__BODY_SNAPSHOT_PART:
        catch_up_part(node, from, message->term, message->snapshot_part);
        break;
    case PB__MESSAGE__BODY_SNAPSHOT_ACK:
        catch_up_ack(node, from, message->snapshot_ack);
        break;
    case PB__MESSAGE__BODY_HEARTBEAT:
        replica_heard_digest(node, message->heartbeat->applied, message->heartbeat->digest);
        raft_receive(&node->raft, from, message);
        break;
    default:
        raft_receive(&node->raft, from, message);
    }
}

void node_route_changed(Node *node, HostId host, bool reachable) {
    if (host == node->raft.leader || host == node->identity.known_sequencer)
        node->identity.epoch++;
    catch_up_route_changed(node, host);
    raft_route_changed(&node->raft, host, reachable);
}

/* Answers whoever is still waiting on a node that is not running. */
static void flush_idle(Node *node) {
    if (node->identity.stopping && !node->started)
        node_halt(node, NODE_HALT_STOPPED, "Stopped.");
    if (node->halt_text && node->started)
        status_flush(node);
    if (node->halt_text && node->halt != NODE_HALT_STOPPED)
        holds_lose_all(node);
    requests_flush(node);
    reads_flush(node);
    bool finished = rescue_refound(node);
    replies_flush(node);
    if (node->halt_text && finished)
        node->host.halt(node->host.userdata, node->halt, g_steal_pointer(&node->halt_text));
}

/* The order matters twice. What the log has brought is delivered before the client's answers to it are
 * sent; and the client hears of a loss before the release that follows from it can leave. */
static void flush_running(Node *node) {
    node->raft.unfit = node->identity.stopping || node->journal.trouble;
    node->raft.watched = node->history.n_watches > 0;
    catch_up_flush(node);
    raft_tick(&node->raft, &node->wake_usec);
    replica_flush(node);
    if (node->halted)
        return;
    identity_update(node);
    requests_deliver(node);
    holds_flush(node);
    status_flush(node);
    reads_deliver(node);
    replies_flush(node);

    if (node->journal.awake) {
        links_tend(node);
        discovery_flush(node);
        founding_flush(node);
    }
    identity_flush(node);
    requests_flush(node);
    reads_flush(node);
    sequencer_flush(node);

    /* The disk first: the sequencer writes while it replicates. */
    bool round_due = node->raft.round_due;
    journal_flush(node);
    raft_flush(&node->raft, &node->wake_usec);
    snapshot_flush(node);
    rescue_tend(node);
    replica_trim(node);
    /* A sole voter's round is answered as soon as it starts. */
    if (round_due && raft_voters(&node->raft)->n == 1 && !node->raft.round_due)
        node_wake(node);
}

uint64_t node_flush(Node *node, uint64_t now_usec) {
    node->flushing = true;
    node_enter(node, now_usec);
    node->replica.work_limit = node->state->work + WORK_PER_FLUSH;
    for (int pass = 0; node->woken && pass < PASSES_PER_FLUSH; pass++) {
        node->woken = false;
        node->wake_usec = NEVER;
        if (node->started && !node->halted)
            flush_running(node);
        else
            flush_idle(node);
    }
    uint64_t wake_usec = node->woken ? now_usec : node->wake_usec;
    node->flushing = node->woken = false;
    return wake_usec;
}
