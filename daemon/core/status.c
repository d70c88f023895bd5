/* What the node says of itself, its peers and the leader. */
#include "daemon/core/internal.h"
#include "daemon/core/profile.h"

/* Long enough to ride out a failover of the log without anyone noticing. */
#define CONTACT_TIMEOUTS 8

const Profile *host_profile(const Node *node, HostId host) {
    if (host == node->raft.self)
        return &node->config.profile;
    const Peer *peer = peer_find(node, host);
    if (peer && peer->link)
        return &peer->link->profile;
    const Member *member = state_member(node->state, host);
    return member ? &member->profile : NULL;
}

const char *host_label(const Node *node, HostId host) {
    const Profile *profile = host_profile(node, host);
    return profile ? profile->name : "an unknown host";
}

bool host_outranks(const Node *node, HostId a, HostId b) {
    return profile_outranks(host_profile(node, a), a, host_profile(node, b), b);
}

bool host_is_voter(const Node *node, HostId host) {
    return voters_have(raft_voters(&node->raft), host);
}

NodeStatus node_status(const Node *node) {
    return (NodeStatus){
        .state = node->shown.state,
        .host = node->raft.self,
        .cluster = node->identity.cluster,
        .sequencer = node->raft.leader,
        .term = node->raft.term,
        .applied_index = node->raft.applied,
        .profile = &node->config.profile,
        .disk_trouble = node->journal.trouble,
        .sync_usec = MAX(node->journal.sync_usec, node->now_usec - node->journal.busy_usec) * node->started,
        .diverged = node->replica.diverged,
        .foreign = sighting_address(node, &node->links.foreign),
        .incompatible = sighting_address(node, &node->links.incompatible),
    };
}

NodePeer node_peer(const Node *node, HostId host) {
    const Peer *peer = peer_find(node, host);
    const Progress *progress = raft_progress(&node->raft, host);
    NodePeer result = {.voter = host_is_voter(node, host)};
    if (host == node->raft.self) {
        result.linked = true;
        result.applied_index = node->raft.applied;
    } else if (peer) {
        result.relayed = route_relay(node, peer) != NULL;
        result.linked = peer->link || result.relayed;
        result.beacon_usec = peer->beacon_usec;
        result.round_trip_usec = peer->round_trip_usec;
        result.applied_index = progress ? progress->applied : peer->applied;
    }
    return result;
}

NodeLeader node_leader(const Node *node) {
    const Hold *hold = state_leader(node->state);
    HoldStatus status;
    if (!hold || hold->revoked || node->halted)
        return (NodeLeader){0};
    NodeLeader leader = {.member = state_member(node->state, hold->host), .token = hold->token};
    if (hold->host != node->raft.self)
        return node->shown.state == NODE_ONLINE ? leader : (NodeLeader){0};
    if (!node->identity.registered || node->identity.stopping || !node_hold_status(node, hold->id, &status) ||
        status.state == HOLD_LOST || status.deadline_usec <= node->now_usec)
        return (NodeLeader){0};
    leader.is_local = true;
    leader.deadline_usec = status.deadline_usec;
    return leader;
}

const State *node_state(const Node *node) {
    return node->state;
}

static NodeState current_state(Node *node) {
    if (node->halted)
        return NODE_NO_QUORUM;
    if (node->raft.leader != 0)
        node->shown.contact_usec = node->now_usec;
    uint64_t grace_usec = MAX(timeouts(node, CONTACT_TIMEOUTS), node->config.lease_usec * 4 / 5);
    if (node->raft.leader != 0 || !node_due(node, node->shown.contact_usec + grace_usec))
        return node->identity.registered ? NODE_ONLINE : NODE_JOINING;
    return state_member(node->state, node->raft.self) ? NODE_NO_QUORUM : NODE_JOINING;
}

static void show_state(Node *node) {
    Shown *shown = &node->shown;
    NodeState state = current_state(node);
    if (state != shown->state && state == NODE_ONLINE)
        node_log(node, LOG_NOTICE, "quorum", "This host is online.");
    if (state != shown->state && state == NODE_NO_QUORUM && !node->halted)
        node_log(node, LOG_WARNING, "quorum", "No majority of the %zu voters can be reached.",
                 raft_voters(&node->raft)->n);
    if (node->raft.leader != 0 && node->raft.term != shown->term) {
        shown->term = node->raft.term;
        node_log(node, LOG_INFO, "sequencer", "%s is the sequencer of term %" PRIu64 ".",
                 host_label(node, node->raft.leader), node->raft.term);
    }

    uint64_t voters_index = raft_voters(&node->raft)->index;
    if (!shown->stale && state == shown->state && node->raft.leader == shown->sequencer &&
        voters_index == shown->voters_index)
        return;
    shown->stale = false;
    shown->state = state;
    shown->sequencer = node->raft.leader;
    shown->voters_index = voters_index;
    node->client.status_changed(node->client.userdata);
}

void status_flush(Node *node) {
    show_state(node);
    NodeLeader leader = node_leader(node);
    if (leader.token == node->shown.token)
        return;
    if (node->shown.is_local)
        node_log(node, LOG_NOTICE, "leader", "This host no longer leads.");
    if (leader.member)
        node_log(node, LOG_NOTICE, "leader", "%s leads, with token %" PRIu64 ".",
                 leader.is_local ? "This host" : leader.member->profile.name, leader.token);
    node->shown.token = leader.token;
    node->shown.is_local = leader.is_local;
    node->client.leader_changed(node->client.userdata);
}
