/* Every host keeps a link to every voter, from the addresses in the log. Beacons and Peers= only help a
 * host that is lost, and a beacon never does more than cause a dial, so replaying one achieves nothing. */
#include "daemon/core/internal.h"
#include "daemon/core/profile.h"

#define DIAL_TIMEOUTS_MAX 5
#define LOST_BEACON_TIMEOUTS_MAX 10
#define QUIET_BEACON_TIMEOUTS 50
/* Hosts without a cluster link only to the best few, so that 250 of them do not form a mesh. */
#define FOUNDING_LINKS 3
/* For the same reason, a lost host dials others that do not vote only now and then, and only up to this. */
#define CASUAL_LINKS 8
/* Every host reads every beacon, so in a crowd that is lost together, the best few call for all. */
#define CROWD_BEACONS 10

void discovery_init(Discovery *discovery) {
    discovery->peers = g_array_new(FALSE, FALSE, sizeof(Address));
}

void discovery_done(Discovery *discovery) {
    g_array_unref(discovery->peers);
}

void discovery_hurry(Node *node) {
    Discovery *discovery = &node->discovery;
    /* Not at once, or a host that closes every link that we dial would have us spin. */
    discovery->dial_interval_usec = discovery->beacon_interval_usec = 0;
    lower_to(&discovery->dial_usec, discovery->dialled_usec + timeouts(node, 1) / 4);
    lower_to(&discovery->beacon_usec, discovery->announced_usec + timeouts(node, 1));
    node_wake(node);
}

void node_set_peers(Node *node, const Address *addresses, size_t n_addresses) {
    g_array_set_size(node->discovery.peers, 0);
    g_array_append_vals(node->discovery.peers, addresses, n_addresses);
    discovery_hurry(node);
}

/* A host that loses its sequencer pings every link, so one ping that is still out means nothing. */
static bool is_doubtful(const Node *node, const Link *link) {
    return link->unanswered_usec != 0 && node->now_usec >= link->unanswered_usec + timeouts(node, 1);
}

void discovery_dial(Node *node, const Address *address) {
    if (profile_has_address(&node->config.profile, address))
        return;
    FOREACH_IN_TREE (Link, link, node->links.links)
        if ((link->dialled && address_compare(&link->remote, address) == 0) ||
            (!is_doubtful(node, link) && profile_has_address(&link->profile, address)))
            return;
    node->net.dial(node->net.userdata, address);
}

static size_t count_links_above(const Node *node, const Profile *profile, HostId host) {
    size_t count = 0;
    FOREACH_IN_TREE (Peer, peer, node->links.peers)
        count += peer->link && profile_outranks(&peer->link->profile, peer->host, profile, host);
    return count;
}

static Profile beacon_profile(const Address *from, const Pb__Beacon *beacon) {
    return (Profile){.addresses = {*from}, .n_addresses = 1, .priority = beacon->priority};
}

static bool take_casual_turn(Node *node) {
    if (g_tree_nnodes(node->links.links) >= CASUAL_LINKS || node->now_usec < node->discovery.casual_usec)
        return false;
    node->discovery.casual_usec = node->now_usec + timeouts(node, 1);
    return true;
}

static bool wants_link(Node *node, const Address *from, const Pb__Beacon *beacon) {
    bool lost = node->raft.leader == 0, voter = host_is_voter(node, node->raft.self);
    if (node->identity.cluster != 0)
        return (beacon->lost && voter) || (beacon->voter && lost) || host_is_voter(node, beacon->host) ||
               (beacon->lost && lost && take_casual_turn(node));
    if (beacon->cluster != 0)
        return beacon->voter || take_casual_turn(node);
    Profile profile = beacon_profile(from, beacon);
    return founding_expect_hosts(node) > 0 &&
           (count_links_above(node, &node->config.profile, node->raft.self) == 0 ||
            (profile_outranks(&profile, beacon->host, &node->config.profile, node->raft.self) &&
             count_links_above(node, &profile, beacon->host) < FOUNDING_LINKS));
}

/* A voter answers a call with a beacon of its own, for those who have left the calling to others. */
static void note_call(Node *node, const Address *from, const Pb__Beacon *beacon) {
    Discovery *discovery = &node->discovery;
    Profile profile = beacon_profile(from, beacon);
    if (host_is_voter(node, node->raft.self))
        lower_to(&discovery->beacon_usec,
                 discovery->announced_usec + timeouts(node, LOST_BEACON_TIMEOUTS_MAX) / 2);
    else
        discovery->n_better_calls +=
            profile_outranks(&profile, beacon->host, &node->config.profile, node->raft.self);
}

void node_beacon(Node *node, const Address *from, const uint8_t *bytes, size_t size, uint64_t now_usec) {
    UNPACKED Pb__Beacon *beacon = pb__beacon__unpack(NULL, size, bytes);
    if (!beacon || beacon->host == node->raft.self || !node->started || node->halted)
        return;
    if (state_member(node->state, beacon->host))
        peer_get(node, beacon->host)->beacon_usec = now_usec;
    const Peer *peer = peer_find(node, beacon->host);
    if ((peer && peer->link) || !node_enter(node, now_usec))
        return;
    if (beacon->lost)
        note_call(node, from, beacon);
    if (beacon->cluster != 0)
        node->discovery.formed_usec = now_usec;
    if (beacon->cluster != 0 && node->identity.cluster != 0 && beacon->cluster != node->identity.cluster)
        links_note_foreign(node, from);
    else if (node->journal.awake && wants_link(node, from, beacon))
        discovery_dial(node, from);
}

/* A host has several addresses, of which any may be out of reach, so each pass tries the next. */
static void dial_member(Node *node, const Member *member) {
    const Peer *peer = peer_find(node, member->id);
    size_t n = member->profile.n_addresses;
    if (member->id != node->raft.self && !(peer && peer->link) && n > 0) {
        discovery_dial(node, &member->profile.addresses[0]);
        if (node->discovery.pass % n != 0)
            discovery_dial(node, &member->profile.addresses[node->discovery.pass % n]);
    }
}

/* In turn, for a host whose voters have all been replaced or moved while it was away. */
static void dial_next_member(Node *node) {
    const Member *member = state_member_after(node->state, node->discovery.last_member);
    node->discovery.last_member = member ? member->id : 0;
    if (member)
        dial_member(node, member);
}

static bool lacks_links(const Node *node) {
    const Voters *voters = raft_voters(&node->raft);
    for (size_t i = 0; i < voters->n; i++)
        if (voters->ids[i] != node->raft.self && !peer_cluster_link(node, voters->ids[i]))
            return true;
    return node->raft.leader == 0;
}

/* An observer that reaches most voters will hear from them who wins, so it need not look any further. */
static bool is_only_waiting(const Node *node) {
    const Voters *voters = raft_voters(&node->raft);
    size_t n_linked = 0;
    for (size_t i = 0; i < voters->n; i++)
        n_linked += peer_cluster_link(node, voters->ids[i]) != NULL;
    return !host_is_voter(node, node->raft.self) && n_linked > voters->n / 2;
}

static uint64_t back_off(Node *node, uint64_t *interval_usec, uint64_t first_usec, uint64_t most_usec) {
    *interval_usec = CLAMP(2 * *interval_usec, first_usec, most_usec);
    return node_after(node, *interval_usec);
}

static void dial(Node *node) {
    Discovery *discovery = &node->discovery;
    if (!lacks_links(node)) {
        discovery->pass = 0;
        discovery->dial_usec = NEVER;
        return;
    }
    const Voters *voters = raft_voters(&node->raft);
    for (size_t i = 0; i < voters->n; i++) {
        const Member *member = state_member(node->state, voters->ids[i]);
        if (member)
            dial_member(node, member);
    }
    if (node->raft.leader == 0) {
        for (size_t i = 0; i < discovery->peers->len; i++)
            discovery_dial(node, &g_array_index(discovery->peers, Address, i));
        if (discovery->pass > 2 && !is_only_waiting(node))
            dial_next_member(node);
    }
    discovery->pass++;
    discovery->dialled_usec = node->now_usec;
    discovery->dial_usec = back_off(node, &discovery->dial_interval_usec, timeouts(node, 1) / 4,
                                    timeouts(node, DIAL_TIMEOUTS_MAX));
}

static void announce(Node *node) {
    Discovery *discovery = &node->discovery;
    Pb__Beacon beacon = PB__BEACON__INIT;
    beacon.host = node->raft.self;
    beacon.cluster = node->identity.cluster;
    beacon.lost = node->raft.leader == 0;
    beacon.voter = host_is_voter(node, node->raft.self);
    beacon.priority = node->config.profile.priority;
    /* A host with links hears of a sequencer through them. In a big cluster, its beacons would only be noise.
     */
    bool quiet = !beacon.lost || (!beacon.voter && g_tree_nnodes(node->links.links) >= FOUNDING_LINKS &&
                                  count_links_above(node, &node->config.profile, node->raft.self) > 0);
    if (beacon.voter ||
        (beacon.lost && discovery->n_better_calls < CROWD_BEACONS && !is_only_waiting(node))) {
        uint8_t bytes[BEACON_MAX_BYTES];
        node->net.announce(node->net.userdata, bytes, pb__beacon__pack(&beacon, bytes));
    }
    discovery->announced_usec = node->now_usec;
    discovery->n_better_calls = 0;
    discovery->beacon_usec = quiet ? node_after(node, timeouts(node, QUIET_BEACON_TIMEOUTS))
                                   : back_off(node, &discovery->beacon_interval_usec, timeouts(node, 1) / 2,
                                              timeouts(node, LOST_BEACON_TIMEOUTS_MAX));
}

void discovery_flush(Node *node) {
    Discovery *discovery = &node->discovery;
    bool lost = node->raft.leader == 0;
    uint64_t voters_index = raft_voters(&node->raft)->index;
    if ((lost && !discovery->was_lost) || voters_index != discovery->voters_index) {
        discovery_hurry(node);
        /* A failover takes less than this, and needs no beacons from every observer. */
        if (discovery->announced_usec != 0)
            discovery->beacon_usec = node->now_usec + timeouts(node, 1);
    }
    discovery->was_lost = lost;
    discovery->voters_index = voters_index;
    if (discovery->dialled_usec == 0 || node_due(node, discovery->dial_usec))
        dial(node);
    if (discovery->announced_usec == 0 || node_due(node, discovery->beacon_usec))
        announce(node);
}
