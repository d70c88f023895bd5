/* The key proves only that the other end belongs to some cluster of ours. Its Hello says who it is. */
#include "daemon/core/internal.h"
#include "daemon/core/profile.h"

#define PING_TIMEOUTS 10
#define SILENCE_TIMEOUTS 10
#define SPARE_TIMEOUTS 50
#define CROWD_HOSTS 16
#define LINKS_MAX (4 * LIMIT_HOSTS)

void links_init(Links *links) {
    links->links = id_tree_new(g_free);
    links->peers = id_tree_new(g_free);
}

void links_done(Links *links) {
    g_tree_unref(links->links);
    g_tree_unref(links->peers);
}

void link_tell(Node *node, Link *link, Lane lane, Pb__Message message) {
    uint8_t small[1024];
    size_t size = pb__message__get_packed_size(&message);
    g_autofree uint8_t *large = size > sizeof small ? g_malloc(size) : NULL;
    uint8_t *frame = large ? large : small;
    node->net.send(node->net.userdata, link->id, lane, frame, pb__message__pack(&message, frame));
}

static void link_forget(Node *node, Link *link) {
    g_autofree Link *gone = link;
    g_tree_steal(node->links.links, &link->id);
    if (gone->host != 0)
        route_relink(node, gone->host);
}

void link_drop(Node *node, Link *link) {
    node->net.close(node->net.userdata, link->id);
    link_forget(node, link);
}

static Link *link_after(const Node *node, LinkId *id) {
    Link *link = tree_node_value(g_tree_upper_bound(node->links.links, id));
    if (link)
        *id = link->id;
    return link;
}

static void send_hello(Node *node, Link *link) {
    ProfileMessage profile;
    Pb__Hello hello = PB__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.host = node->raft.self;
    hello.incarnation = node->identity.incarnation;
    hello.nonce = node->identity.nonce;
    hello.cluster = node->identity.cluster;
    hello.expect_hosts = founding_expect_hosts(node);
    hello.profile = profile_encode(&node->config.profile, &profile);
    link_tell(node, link, LANE_URGENT, MESSAGE(hello, HELLO, &hello));
}

static void send_ping(Node *node, Link *link) {
    link->ping_usec = node->now_usec;
    if (link->unanswered_usec == 0)
        link->unanswered_usec = node->now_usec;
    link_tell(node, link, LANE_URGENT, MESSAGE(ping, PING, node->now_usec));
}

static void send_pong(Node *node, Link *link, uint64_t sent_usec) {
    ProfileMessage storage;
    Pb__Pong pong = PB__PONG__INIT;
    pong.sent_usec = sent_usec;
    pong.applied = node->raft.applied;
    const Peer *sequencer = peer_find(node, node->raft.leader);
    if (node->raft.role == RAFT_LEADER) {
        pong.sequencer = node->raft.self;
    } else if (sequencer && sequencer->link && !route_relay(node, sequencer)) {
        const Pb__Profile *profile = profile_encode(&sequencer->link->profile, &storage);
        pong.sequencer = sequencer->host;
        pong.sequencer_addresses = profile->addresses;
        pong.n_sequencer_addresses = profile->n_addresses;
    }
    link_tell(node, link, LANE_URGENT, MESSAGE(pong, PONG, &pong));
}

static void refuse(Node *node, Link *link, Pb__Refusal__Reason reason) {
    Pb__Refusal refusal = PB__REFUSAL__INIT;
    refusal.reason = reason;
    link_tell(node, link, LANE_URGENT, MESSAGE(refusal, REFUSAL, &refusal));
    link_drop(node, link);
}

void node_link_up(Node *node, LinkId id, const Address *remote, bool dialled, uint64_t now_usec) {
    if (!node_enter(node, now_usec) || !node->journal.awake ||
        g_tree_nnodes(node->links.links) >= LINKS_MAX) {
        node->net.close(node->net.userdata, id);
        return;
    }
    Link *link = g_new(Link, 1);
    *link =
        (Link){.id = id, .remote = *remote, .dialled = dialled, .up_usec = now_usec, .heard_usec = now_usec};
    g_tree_insert(node->links.links, &link->id, link);
    send_hello(node, link);
    send_ping(node, link);
    node->links.check_usec = 0;
}

void node_link_down(Node *node, LinkId id, uint64_t now_usec) {
    Link *link = g_tree_lookup(node->links.links, &id);
    if (node_enter(node, now_usec) && link)
        link_forget(node, link);
}

/* Several beacons long, so that a host that is still there stays in sight. */
#define SIGHTING_TIMEOUTS 300

Address sighting_address(const Node *node, const Sighting *sighting) {
    return node->now_usec < sighting->until_usec ? sighting->address : (Address){0};
}

/* True if it is news. */
static bool note_address(const Node *node, Sighting *noted, const Address *address) {
    bool news = node->now_usec >= noted->until_usec;
    *noted = (Sighting){*address, node->now_usec + timeouts(node, SIGHTING_TIMEOUTS)};
    return news;
}

void links_note_foreign(Node *node, const Address *address) {
    if (note_address(node, &node->links.foreign, address))
        node_log(node, LOG_WARNING, "member",
                 "The host at %s has this cluster's key but is in another cluster. The two stay apart.",
                 address_format(address).text);
}

/* A restart after a power cut leaves a dead link behind, which looks just like a clone until it is pinged. */
static bool settle_rivalry(Node *node, Link *link, const Pb__Hello *hello) {
    Peer *peer = peer_find(node, hello->host);
    if (!peer || !peer->link || peer->link->nonce == hello->nonce)
        return true;
    if (peer->rival_nonce == hello->nonce && peer->rival_is_clone) {
        refuse(node, link, PB__REFUSAL__REASON__DUPLICATE);
        return false;
    }
    if (peer->rival_nonce != hello->nonce) {
        peer->rival_nonce = hello->nonce;
        peer->rival_usec = node->now_usec;
        peer->rival_is_clone = false;
    }
    send_ping(node, peer->link);
    node->links.check_usec = 0;
    link_drop(node, link);
    return false;
}

/* Closes the link unless it is welcome. */
static bool admit(Node *node, Link *link, const Pb__Hello *hello) {
    bool foreign =
        hello->cluster != 0 && node->identity.cluster != 0 && hello->cluster != node->identity.cluster;
    if (foreign)
        links_note_foreign(node, &link->remote);
    if (hello->version != PROTOCOL_VERSION && note_address(node, &node->links.incompatible, &link->remote))
        node_log(node, LOG_WARNING, "member", "The host at %s speaks version %u of the protocol, not %d.",
                 address_format(&link->remote).text, hello->version, PROTOCOL_VERSION);
    if (foreign || hello->version != PROTOCOL_VERSION || hello->host == 0 || hello->host == node->raft.self ||
        (link->host != 0 && (link->host != hello->host || link->nonce != hello->nonce)) ||
        !profile_decode(hello->profile, &link->profile)) {
        link_drop(node, link);
        return false;
    }
    Pb__Refusal__Reason reason = route_objection(node, hello->host, hello->incarnation, hello->nonce);
    if (reason != PB__REFUSAL__REASON__UNKNOWN) {
        refuse(node, link, reason);
        return false;
    }
    return settle_rivalry(node, link, hello);
}

static void receive_hello(Node *node, Link *link, const Pb__Hello *hello) {
    if (!admit(node, link, hello))
        return;
    bool first = link->host == 0, formed = link->cluster == 0 && hello->cluster != 0;
    link->host = hello->host;
    link->incarnation = hello->incarnation;
    link->nonce = hello->nonce;
    link->cluster = hello->cluster;
    link->expect_hosts = hello->expect_hosts;
    if (node->identity.cluster == 0 && hello->cluster != 0) {
        identity_set_cluster(node, hello->cluster);
        links_greet(node);
    }
    if (first || formed)
        route_relink(node, link->host);

    /* Both ends may dial at once. Only one of them closes the surplus, so that they never close both. */
    if (node->raft.self < link->host) {
        HostId host = link->host;
        LinkId id = 0;
        for (Link *other; (other = link_after(node, &id));)
            if (other->host == host && other != peer_find(node, host)->link)
                link_drop(node, other);
    }
}

void node_receive(Node *node, LinkId id, const uint8_t *frame, size_t size, uint64_t now_usec) {
    Link *link = g_tree_lookup(node->links.links, &id);
    if (!node_enter(node, now_usec) || !link)
        return;
    UNPACKED Pb__Message *message = pb__message__unpack(NULL, size, frame);
    link->heard_usec = now_usec;
    if (!message || (link->host == 0 && message->body_case != PB__MESSAGE__BODY_HELLO)) {
        node_log(node, LOG_WARNING, "link", "Closing the link to %s, which sent a malformed frame.",
                 address_format(&link->remote).text);
        link_drop(node, link);
    } else if (message->body_case == PB__MESSAGE__BODY_HELLO) {
        receive_hello(node, link, message->hello);
    } else if (message->body_case == PB__MESSAGE__BODY_PING) {
        send_pong(node, link, message->ping);
    } else if (message->body_case == PB__MESSAGE__BODY_PONG) {
        link->unanswered_usec = 0;
        route_pong(node, link, message->pong);
    } else if (node->identity.cluster == 0) {
        founding_receive(node, link->host, message);
    } else if (link->cluster == node->identity.cluster) {
        route_receive(node, link, message);
    }
}

void links_greet(Node *node) {
    node->links.hello_due = false;
    LinkId id = 0;
    for (Link *link; (link = link_after(node, &id));)
        send_hello(node, link);
}

/* Observers need no links to each other, once both have found their way in. */
static bool is_spare(Node *node, const Link *link) {
    return link->dialled && link->has_sequencer && node->raft.leader != 0 &&
           link->host != node->raft.leader && node->raft.role != RAFT_LEADER &&
           !host_is_voter(node, node->raft.self) && !host_is_voter(node, link->host) &&
           node->now_usec > link->up_usec + timeouts(node, SPARE_TIMEOUTS);
}

/* It may have proved a key that has since been dropped. A host that is joining simply dials again. */
static bool is_stale_stranger(const Node *node, const Link *link) {
    return link->up_usec < node->identity.key_step_usec && !state_member(node->state, link->host);
}

/* A host without a sequencer asks around: often at first, then less as it becomes clear that there is none.
 */
static uint64_t ping_interval_usec(const Node *node) {
    uint64_t usual_usec = timeouts(node, PING_TIMEOUTS);
    if (node->raft.leader != 0 || node->identity.cluster == 0)
        return usual_usec;
    /* The voters have an election to hold, and must not spend it answering a crowd. */
    uint64_t crowds =
        host_is_voter(node, node->raft.self) ? 0 : g_tree_nnodes(node->state->members) / CROWD_HOSTS;
    return CLAMP((node->now_usec - node->links.lost_usec) / 4, timeouts(node, 1 + crowds) / 4,
                 usual_usec / 2);
}

static void check(Node *node, Link *link) {
    uint64_t *check_usec = &node->links.check_usec;
    uint64_t interval_usec = ping_interval_usec(node);
    Pb__Refusal__Reason reason = route_objection(node, link->host, link->incarnation, link->nonce);
    if (reason != PB__REFUSAL__REASON__UNKNOWN) {
        refuse(node, link, reason);
        return;
    }
    /* On a common grid, so that one wake-up serves all links. */
    if (link->ping_usec < node->now_usec - node->now_usec % interval_usec)
        send_ping(node, link);
    lower_to(check_usec, node->now_usec - node->now_usec % interval_usec + interval_usec);
    if (is_spare(node, link) || is_stale_stranger(node, link) ||
        (link->unanswered_usec != 0 &&
         is_due(MAX(link->unanswered_usec, link->heard_usec) + timeouts(node, SILENCE_TIMEOUTS),
                node->now_usec, check_usec)))
        link_drop(node, link);
}

void links_tend(Node *node) {
    Links *links = &node->links;
    bool lost = node->raft.leader == 0 && node->identity.cluster != 0;
    if (links->hello_due)
        links_greet(node);
    if (lost && !links->was_lost) {
        links->lost_usec = node->now_usec;
        links->check_usec = 0;
    }
    links->was_lost = lost;
    if (node->now_usec >= links->check_usec) {
        links->check_usec = NEVER;
        LinkId id = 0;
        for (Link *link; (link = link_after(node, &id));)
            check(node, link);
    }
    lower_to(&node->wake_usec, links->check_usec);
}
