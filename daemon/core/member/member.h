/* Who is there, and who belongs.
 *
 * identity.c   this host's ID and its registration with the cluster
 * links.c      who is at the other end of each link, and whether it is alive
 * routes.c     the way to each host: direct, or through another
 * discovery.c  whom to dial, and when to send a beacon
 * founding.c   agreeing on the first entry of the log
 * roster.c     the sequencer's upkeep of the member list
 * voters.c     and its choice of voters */
#pragma once

#include "daemon/core/raft/raft.h"

#define PROTOCOL_VERSION 1

typedef struct Identity {
    uint64_t cluster, incarnation, nonce;
    uint64_t serial; /* of the registration that the cluster should have */
    bool registered; /* the replica has reached this start's first registration */
    bool stopping;
    bool has_twin; /* another member has this host's name and machine ID */
    uint64_t key_step, key_step_usec;
    uint64_t register_usec, register_epoch, stop_usec;
    /* Changes whenever what was sent to the sequencer may have been lost. */
    uint64_t epoch;
    HostId epoch_sequencer, known_sequencer;
    uint64_t epoch_term;
} Identity;

void identity_start(Node *node);
void identity_set_cluster(Node *node, uint64_t cluster);
/* Our member record, once it is this start's. */
const Member *identity_member(const Node *node);
/* Reads and renewals need only a sequencer. Writes wait until it is known to be serving. */
bool identity_may_ask(const Node *node);
bool identity_may_send(const Node *node);
void identity_refused(Node *node, Pb__Refusal__Reason reason);
/* The member list may have changed. */
void identity_look_for_twin(Node *node);
/* Before anything is delivered or sent, and after. */
void identity_update(Node *node);
void identity_flush(Node *node);

typedef struct Link {
    LinkId id;
    Address remote;
    bool dialled;
    uint64_t up_usec, heard_usec;
    uint64_t ping_usec;       /* when the last ping was sent */
    uint64_t unanswered_usec; /* since when one has been out, or 0 */
    bool has_sequencer;       /* the other end had one, at its last pong */

    /* From its Hello; the host is 0 until then. */
    HostId host;
    uint64_t incarnation, nonce, cluster;
    uint32_t expect_hosts;
    Profile profile;
} Link;

typedef struct Peer {
    HostId host;
    uint64_t nonce;
    Link *link;     /* the one in use, or NULL */
    HostId detour;  /* as a follower, we reach it through this host */
    HostId came_by; /* its last message came through this host; the sequencer answers the same way */
    uint64_t detour_usec;
    uint64_t round_trip_usec, applied, beacon_usec;
    /* Another start has claimed its ID. That is a clone if the start that we know answers a later ping. */
    uint64_t rival_nonce, rival_usec;
    bool rival_is_clone;
} Peer;

/* Where a host that cannot be a member was last heard from. */
typedef struct Sighting {
    Address address;
    uint64_t until_usec;
} Sighting;

typedef struct Links {
    GTree *links, *peers; /* by ID */
    uint64_t check_usec, lost_usec;
    bool hello_due, was_lost;
    Sighting foreign, incompatible;
} Links;

void links_init(Links *links);
void links_done(Links *links);
void link_tell(Node *node, Link *link, Lane lane, Pb__Message message);
/* Frees the link. */
void link_drop(Node *node, Link *link);
/* Sends our Hello on every link. */
void links_greet(Node *node);
/* The address has port 0 if there was no sighting, or none for a while. */
Address sighting_address(const Node *node, const Sighting *sighting);
void links_note_foreign(Node *node, const Address *address);
void links_tend(Node *node);

Peer *peer_find(const Node *node, HostId host);
Peer *peer_get(Node *node, HostId host);
/* Its link, if it has one and is in our cluster. */
Link *peer_cluster_link(const Node *node, HostId host);
/* The link through which messages to the peer are relayed, or NULL. */
Link *route_relay(const Node *node, const Peer *peer);
bool route_exists(const Node *node, HostId host);
/* Stamps the term unless the message has one. What cannot be sent is dropped. */
void route_send(Node *node, HostId to, Lane lane, Pb__Message message);
/* The host's links have changed. */
void route_relink(Node *node, HostId host);
void route_receive(Node *node, Link *link, const Pb__Message *message);
void route_pong(Node *node, Link *link, const Pb__Pong *pong);
/* Why the start of a host may not take part, or UNKNOWN if it may. */
Pb__Refusal__Reason route_objection(const Node *node, HostId host, uint64_t incarnation, uint64_t nonce);

typedef struct Discovery {
    GArray *peers; /* of Address: Peers= */
    uint64_t dial_usec, dialled_usec, dial_interval_usec, pass;
    uint64_t beacon_usec, announced_usec, beacon_interval_usec;
    uint64_t formed_usec;    /* when a host with a cluster was last heard, or 0 */
    uint64_t casual_usec;    /* from when a host that does not vote may be dialled again */
    unsigned n_better_calls; /* beacons of lost hosts that outrank us, since our last turn */
    HostId last_member;
    uint64_t voters_index;
    bool was_lost;
} Discovery;

void discovery_init(Discovery *discovery);
void discovery_done(Discovery *discovery);
/* Something has changed, so dial again without delay. */
void discovery_hurry(Node *node);
/* Unless it is ours or we have a link there. */
void discovery_dial(Node *node, const Address *address);
void discovery_flush(Node *node);

typedef struct Ballot {
    uint64_t round;
    HostId host;
} Ballot;

typedef struct Founding {
    bool forbidden;
    /* As an acceptor; these three are on disk. */
    Ballot promised, accepted;
    GBytes *command;
    HostId answer_to;

    /* As a proposer. */
    Ballot ballot, best;
    GBytes *proposal;
    bool accepting;
    GArray *answers; /* of HostId */
    uint64_t highest_round;
    uint64_t quorum_usec, retry_usec;
    unsigned attempts;
} Founding;

typedef struct PledgeMessage {
    Pb__Pledge message;
    Pb__Ballot promised, accepted;
} PledgeMessage;

void founding_init(Founding *founding);
void founding_done(Founding *founding);
Pb__Pledge *founding_pledge(const Node *node, PledgeMessage *storage);
bool founding_load(Node *node, const Pb__Pledge *pledge);
/* 0 if this host takes no part. */
uint32_t founding_expect_hosts(const Node *node);
void founding_alone(Node *node);
/* Writes the first entry, if the log is empty and we have accepted the one that founded our cluster. */
void founding_bootstrap(Node *node);
void founding_receive(Node *node, HostId from, const Pb__Message *message);
void founding_flush(Node *node);

void roster_register(Node *node, HostId from, Pb__Registration *registration);
/* Makes the log reach every member, and nobody else. */
void roster_follow(Node *node);
void roster_run(Node *node);
/* Whether `member` joined after `old`, with its name and port. */
bool member_is_later_namesake(const Member *member, const Member *old);

/* How many voters a cluster of this many hosts has. */
size_t voters_wanted(size_t n_hosts);
/* The voter to whom the sequencer would hand over, or 0. */
HostId voters_heir(const Node *node);
void voters_run(Node *node);
