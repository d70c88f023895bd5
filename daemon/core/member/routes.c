/* A host that cannot hear the sequencer, while a peer can, talks to it through that peer. The sequencer
 * answers each host by the way that its last message came, so only one end ever decides. */
#include "daemon/core/internal.h"
#include "daemon/core/profile.h"

Peer *peer_find(const Node *node, HostId host) {
    return g_tree_lookup(node->links.peers, &host);
}

Peer *peer_get(Node *node, HostId host) {
    Peer *peer = peer_find(node, host);
    if (!peer) {
        peer = g_new0(Peer, 1);
        peer->host = host;
        g_tree_insert(node->links.peers, &peer->host, peer);
    }
    return peer;
}

Link *peer_cluster_link(const Node *node, HostId host) {
    const Peer *peer = peer_find(node, host);
    return peer && peer->link && peer->link->cluster == node->identity.cluster ? peer->link : NULL;
}

Link *route_relay(const Node *node, const Peer *peer) {
    HostId via = node->raft.role == RAFT_LEADER ? peer->came_by : peer->detour;
    return via != 0 ? peer_cluster_link(node, via) : NULL;
}

bool route_exists(const Node *node, HostId host) {
    const Peer *peer = peer_find(node, host);
    return peer && (peer->link || route_relay(node, peer));
}

Pb__Refusal__Reason route_objection(const Node *node, HostId host, uint64_t incarnation, uint64_t nonce) {
    const Member *member = state_member(node->state, host);
    if (!member)
        return state_former_member(node->state, host);
    return incarnation < member->incarnation || (incarnation == member->incarnation && nonce != member->nonce)
               ? PB__REFUSAL__REASON__DUPLICATE
               : PB__REFUSAL__REASON__UNKNOWN;
}

void route_send(Node *node, HostId to, Lane lane, Pb__Message message) {
    /* A term that is not on disk yet is not ours to show. */
    if (message.term == 0 && raft_vote_is_stored(&node->raft))
        message.term = node->raft.term;
    if (to == node->raft.self) {
        node_dispatch(node, to, &message);
        return;
    }
    const Peer *peer = peer_find(node, to);
    Link *via = peer ? route_relay(node, peer) : NULL;
    if (via) {
        g_autoptr(GBytes) frame = message_pack(&message);
        Pb__Relay relay = PB__RELAY__INIT;
        relay.from = node->raft.self;
        relay.from_incarnation = node->identity.incarnation;
        relay.from_nonce = node->identity.nonce;
        relay.to = to;
        relay.bulk = lane == LANE_BULK;
        relay.frame = bytes_borrow(frame);
        link_tell(node, via, lane, MESSAGE(relay, RELAY, &relay));
    } else if (peer && peer->link) {
        link_tell(node, peer->link, lane, message);
    }
}

void route_relink(Node *node, HostId host) {
    Peer *peer = peer_get(node, host);
    const Link *was = peer->link;
    peer->link = NULL;
    FOREACH_IN_TREE (Link, link, node->links.links)
        if (link->host == host && (!peer->link || link->up_usec >= peer->link->up_usec))
            peer->link = link;
    if (peer->link && peer->link != was)
        peer->detour = peer->came_by = 0;
    if (peer->link)
        peer->nonce = peer->link->nonce;
    else
        discovery_hurry(node);
    /* Also if a surplus link has closed: the other end may have been using that one. */
    bool reachable = route_exists(node, host);
    if (!reachable && !state_member(node->state, host))
        g_tree_remove(node->links.peers, &host);
    node_route_changed(node, host, reachable);
}

static void deliver(Node *node, Peer *peer, HostId came_by, const Pb__Message *message) {
    bool changed = peer->came_by != came_by;
    peer->came_by = came_by;
    /* While we hear the sequencer we do not look for a way to it, so take the one that it came by. */
    if (came_by != 0 && !route_exists(node, peer->host)) {
        peer->detour = came_by;
        peer->detour_usec = node->now_usec;
        changed = true;
    }
    if (changed)
        node_route_changed(node, peer->host, true);
    node_dispatch(node, peer->host, message);
}

static void receive_relay(Node *node, Link *link, const Pb__Relay *relay) {
    if (relay->to != node->raft.self) {
        Link *onward = peer_cluster_link(node, relay->to);
        if (onward && relay->from == link->host)
            link_tell(node, onward, relay->bulk ? LANE_BULK : LANE_URGENT,
                      MESSAGE(relay, RELAY, (Pb__Relay *)relay));
        return;
    }
    UNPACKED Pb__Message *message = pb__message__unpack(NULL, relay->frame.len, relay->frame.data);
    if (!message || relay->from == 0 || relay->from == node->raft.self ||
        route_objection(node, relay->from, relay->from_incarnation, relay->from_nonce) !=
            PB__REFUSAL__REASON__UNKNOWN)
        return;
    Peer *peer = peer_get(node, relay->from);
    if (peer->link && peer->link->nonce != relay->from_nonce)
        return;
    peer->nonce = relay->from_nonce;
    deliver(node, peer, link->host, message);
}

void route_receive(Node *node, Link *link, const Pb__Message *message) {
    if (message->body_case == PB__MESSAGE__BODY_RELAY)
        receive_relay(node, link, message->relay);
    else if (message->body_case == PB__MESSAGE__BODY_REFUSAL)
        identity_refused(node, message->refusal->reason);
    else
        deliver(node, peer_get(node, link->host), 0, message);
}

static void set_detour(Node *node, Peer *peer, HostId via) {
    peer->detour = via;
    peer->detour_usec = node->now_usec;
    route_send(node, peer->host, LANE_URGENT, MESSAGE(nudge, NUDGE, true));
    node_route_changed(node, peer->host, true);
}

static void follow_hearsay(Node *node, Link *link, const Pb__Pong *pong) {
    if (node->identity.known_sequencer != pong->sequencer)
        node->identity.register_usec = 0;
    node->identity.known_sequencer = pong->sequencer;
    Peer *sequencer = peer_get(node, pong->sequencer);
    const Link *direct = sequencer->link;
    if (direct == link || (direct && (direct->unanswered_usec == 0 ||
                                      node->now_usec - direct->unanswered_usec < timeouts(node, 1) / 8)))
        return;
    Address address;
    if (!direct && pong->n_sequencer_addresses > 0 &&
        address_decode(pong->sequencer_addresses[node->discovery.pass % pong->n_sequencer_addresses],
                       &address))
        discovery_dial(node, &address);
    if (node->now_usec >= sequencer->detour_usec + timeouts(node, 1) / 4 || sequencer->detour == 0)
        set_detour(node, sequencer, link->host);
}

void route_pong(Node *node, Link *link, const Pb__Pong *pong) {
    Peer *peer = peer_get(node, link->host);
    if (pong->sent_usec > node->now_usec)
        return;
    link->has_sequencer = pong->sequencer != 0;
    peer->round_trip_usec = node->now_usec - pong->sent_usec;
    peer->applied = pong->applied;
    peer->rival_is_clone |= peer->rival_nonce != 0 && pong->sent_usec >= peer->rival_usec;
    if (peer->detour != 0 && pong->sent_usec >= peer->detour_usec)
        set_detour(node, peer, 0);
    if (node->raft.leader == 0 && pong->sequencer != 0 && pong->sequencer != node->raft.self &&
        link->cluster == node->identity.cluster)
        follow_hearsay(node, link, pong);
}
