/* The sequencer's side of requests, reads and renewals, and the pacing of its duties. All that it keeps here
 * is forgotten with the term. */
#include "daemon/core/internal.h"

#define ASKS_MAX 65536

typedef struct WaitingAsk {
    HostId host;
    Pb__Ask ask;
    uint64_t round;
} WaitingAsk;

void sequencer_init(Sequencer *sequencer) {
    *sequencer = (Sequencer){
        .clients = id_tree_new(g_free),
        .asks = g_array_new(FALSE, FALSE, sizeof(WaitingAsk)),
    };
}

void sequencer_done(Sequencer *sequencer) {
    g_tree_unref(sequencer->clients);
    g_array_unref(sequencer->asks);
}

static bool is_in_office(Node *node) {
    if (node->raft.role != RAFT_LEADER)
        return false;
    if (node->sequencer.term != node->raft.term) {
        sequencer_done(&node->sequencer);
        sequencer_init(&node->sequencer);
        node->sequencer.term = node->raft.term;
        node->state->members_changed = true;
    }
    return true;
}

Client *sequencer_client(Node *node, HostId host) {
    Client *client = g_tree_lookup(node->sequencer.clients, &host);
    if (!client) {
        client = g_new0(Client, 1);
        client->host = host;
        g_tree_insert(node->sequencer.clients, &client->host, client);
    }
    return client;
}

uint64_t sequencer_propose(Node *node, Pb__Command command) {
    /* A disk that has stalled for this long must not make the log outgrow memory. */
    const Log *log = &node->raft.log;
    if (command.body_case == PB__COMMAND__BODY_BATCH &&
        log_bytes(log, log->stored, log->last_index) > MAX(4 * node->raft.window_bytes, 64 * MIB))
        return 0;
    if (node->host.wall_usec)
        command.wall_usec = node->host.wall_usec(node->host.userdata);
    return raft_propose(&node->raft, message_pack(&command));
}

bool sequencer_due(Node *node, uint64_t when_usec) {
    return is_due(when_usec, node->now_usec, &node->sequencer.duties_usec);
}

/* Applying drops repeats anyway. Dropping them here keeps them out of the log. */
static void take_batch(Node *node, const Member *member, Pb__Batch batch) {
    Client *client = sequencer_client(node, member->id);
    if (batch.host != member->id || batch.incarnation != member->incarnation || batch.floor == 0)
        return;
    if (client->incarnation != member->incarnation) {
        client->incarnation = member->incarnation;
        client->appended = member->last_sequence;
    }
    uint64_t expected = MAX(client->appended + 1, batch.floor);
    if (batch.first_sequence > expected || batch.first_sequence + batch.n_requests <= expected)
        return;
    batch.max_store_bytes = node->config.max_store_bytes;
    uint64_t index = sequencer_propose(node, COMMAND(batch, BATCH, &batch));
    if (index != 0)
        client->appended = batch.first_sequence + batch.n_requests - 1;
    raft_hurry(&node->raft, member->id, index);
}

static void confirm(Node *node, HostId host, Pb__Ask ask, uint64_t renew_index) {
    Pb__Confirm message = PB__CONFIRM__INIT;
    message.ask = &ask;
    message.read_index = node->raft.commit;
    message.renew_index = renew_index;
    raft_hurry(&node->raft, host, ask.renew ? renew_index : message.read_index);
    route_send(node, host, LANE_URGENT, MESSAGE(confirm, CONFIRM, &message));
}

/* A voter that asks in our term was still in it after its reads began, and so are we now. If the two of us
 * are a majority, that is all that a round would show. */
static bool is_own_majority(const Node *node, HostId from, uint64_t term) {
    size_t count = host_is_voter(node, node->raft.self);
    count += from != node->raft.self && term == node->raft.term && host_is_voter(node, from);
    return count > raft_voters(&node->raft)->n / 2;
}

static void take_ask(Node *node, const Member *member, uint64_t term, const Pb__Ask *ask) {
    WaitingAsk waiting = {.host = member->id, .ask = *ask};
    waiting.ask.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__ask__descriptor);
    if (!ask->renew && raft_is_serving(&node->raft) && is_own_majority(node, member->id, term)) {
        confirm(node, member->id, waiting.ask, 0);
        return;
    }
    if (node->sequencer.asks->len >= ASKS_MAX)
        return;
    if (ask->renew)
        sequencer_client(node, member->id)->renewed_usec = node->now_usec;
    /* Lease rule 1: only a round that starts after this arrival counts. */
    waiting.round = raft_request_round(&node->raft);
    g_array_append_val(node->sequencer.asks, waiting);
}

void sequencer_receive(Node *node, HostId from, const Pb__Message *message) {
    const Member *member = state_member(node->state, from);
    if (!is_in_office(node))
        return;
    if (message->body_case == PB__MESSAGE__BODY_ASK && member)
        take_ask(node, member, message->term, message->ask);
    else if (message->body_case == PB__MESSAGE__BODY_BATCH && member && raft_is_serving(&node->raft))
        take_batch(node, member, *message->batch);
    else if (message->body_case == PB__MESSAGE__BODY_REGISTRATION)
        roster_register(node, from, message->registration);
    node_wake(node);
}

static void confirm_renewal(Node *node, Client *client) {
    uint64_t index = expiry_renewal_index(node, client);
    client->held_back = index == 0;
    if (index != 0)
        confirm(node, client->host, client->renewal, index);
    else
        sequencer_due(node, node->now_usec + timeouts(node, 1) / 20 + 1);
}

static void answer_asks(Node *node) {
    GArray *asks = node->sequencer.asks;
    uint64_t round = asks->len > 0 ? raft_confirmed_round(&node->raft) : 0;
    size_t n = 0;
    for (; n < asks->len && g_array_index(asks, WaitingAsk, n).round <= round; n++) {
        const WaitingAsk *waiting = &g_array_index(asks, WaitingAsk, n);
        if (waiting->ask.renew) {
            Client *client = sequencer_client(node, waiting->host);
            client->renewal = waiting->ask;
            confirm_renewal(node, client);
        } else {
            confirm(node, waiting->host, waiting->ask, 0);
        }
    }
    g_array_remove_range(asks, 0, n);
}

static void run_duties(Node *node) {
    Sequencer *sequencer = &node->sequencer;
    uint64_t last_index = node->raft.log.last_index;
    /* On the heartbeats' grid, so that it costs no wake-up of its own. */
    uint64_t interval_usec = timeouts(node, 2) / 5 * 2;
    sequencer->duties_usec = node->now_usec - node->now_usec % interval_usec + interval_usec;
    if (sequencer->serving_usec == 0)
        sequencer->serving_usec = node->now_usec;

    sequencer->eager = false;
    expiry_run(node);
    appoint_run(node);
    roster_run(node);
    voters_run(node);
    FOREACH_IN_TREE (Client, client, sequencer->clients)
        if (client->held_back)
            confirm_renewal(node, client);
    if (node->raft.log.last_index != last_index)
        sequencer->duties_index = node->raft.log.last_index;
}

void sequencer_flush(Node *node) {
    Sequencer *sequencer = &node->sequencer;
    if (!is_in_office(node))
        return;
    bool changed = node->state->members_changed;
    node->state->members_changed = false;
    if (changed) {
        roster_follow(node);
        sequencer->duties_usec = 0;
    }
    if (!raft_is_serving(&node->raft))
        return;
    answer_asks(node);
    if (sequencer->duties_index != 0 && sequencer->duties_index <= node->raft.applied)
        sequencer->duties_usec = sequencer->duties_index = 0;
    if (node->now_usec >= sequencer->duties_usec || sequencer->eager)
        run_duties(node);
    lower_to(&node->wake_usec, sequencer->duties_usec);
}
