/* The inside of a node. Each part owns one field of it, and may read the others. */
#pragma once

#include "daemon/core/disk/disk.h"
#include "daemon/core/lease/lease.h"
#include "daemon/core/member/member.h"
#include "daemon/core/request/request.h"
#include "daemon/core/watch/watch.h"

#include <inttypes.h>
#include <syslog.h>

/* Following the log. */
typedef struct Replica {
    bool partial; /* the entry after raft.applied is half applied */
    bool too_old; /* it is one that this build cannot apply */
    bool diverged;
    bool reloaded;                      /* the client must be told that events were skipped */
    uint64_t published;                 /* the last revision that the client has heard of */
    uint64_t check_index, check_digest; /* the sequencer's digest, to compare when we get there */
    uint64_t work_limit;                /* for this flush */
} Replica;

/* What the client was last told. */
typedef struct Shown {
    NodeState state;
    HostId sequencer;
    uint64_t term, voters_index, token;
    bool is_local, stale;
    uint64_t contact_usec; /* when a sequencer was last known */
} Shown;

struct Node {
    NodeConfig config;
    NodeHost host;
    NodeNet net;
    NodeDisk disk;
    NodeClient client;

    bool started, halted;
    NodeHalt halt;
    const char *halt_text; /* until the host has been told */
    bool woken;            /* a flush is due, or the current one needs another pass */
    bool flushing;
    uint64_t now_usec;
    uint64_t wake_usec; /* what the current flush will return */
    uint64_t seed;

    Identity identity;
    Raft raft;
    State *state;
    Replica replica;
    History history;
    Shown shown;

    Journal journal;
    Snapshots snapshots;
    Rescue rescue;
    Links links;
    Discovery discovery;
    Founding founding;
    Requests requests;
    Reads reads;
    Holds holds;
    Sequencer sequencer;
};

/* All pacing is in election timeouts, so that one setting suits the node to its network. */
static inline uint64_t timeouts(const Node *node, uint64_t count) {
    return node->config.election_timeout_usec * count;
}

static inline bool node_due(Node *node, uint64_t when_usec) {
    return is_due(when_usec, node->now_usec, &node->wake_usec);
}

/* Returns the time, and sees to it that the node is flushed then. */
static inline uint64_t node_after(Node *node, uint64_t delay_usec) {
    lower_to(&node->wake_usec, node->now_usec + delay_usec);
    return node->now_usec + delay_usec;
}

void node_wake(Node *node);
/* Each input begins with this. False if the node takes no input now. */
bool node_enter(Node *node, uint64_t now_usec);
void node_log(Node *node, int priority, const char *topic, const char *format, ...) G_GNUC_PRINTF(4, 5);
void node_halt(Node *node, NodeHalt why, const char *text);
/* A message from a host of our cluster, which may be this one. */
void node_dispatch(Node *node, HostId from, const Pb__Message *message);
/* Messages to or from the host may have been lost. */
void node_route_changed(Node *node, HostId host, bool reachable);

/* replica.c */
/* Takes over `state`, which is NULL for an empty one. */
void replica_set_state(Node *node, State *state);
/* Applies committed entries, until they or the allowance of work run out. */
void replica_apply(Node *node);
void replica_heard_digest(Node *node, uint64_t index, uint64_t digest);
void replica_flush(Node *node);
void replica_trim(Node *node);

/* status.c */
void status_flush(Node *node);
/* The freshest that we know, or NULL. */
const Profile *host_profile(const Node *node, HostId host);
const char *host_label(const Node *node, HostId host);
bool host_outranks(const Node *node, HostId a, HostId b);
bool host_is_voter(const Node *node, HostId host);
