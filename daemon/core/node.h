/* One host of the cluster, without any I/O. This is the whole interface of the core.
 *
 * Inputs only take note. Work happens in node_flush(), which the caller runs once it has no more input at
 * hand, so whatever arrived together is batched. Callbacks may submit requests, reads and releases and
 * may read the node, but must not feed it peer or disk input, or flush it.
 *
 * Every `now_usec` is a fresh reading of CLOCK_BOOTTIME, taken after the input arrived. */
#pragma once

#include "daemon/core/state/view.h"

typedef struct Node Node;

/* ---- Life cycle ---- */

typedef struct NodeConfig {
    Profile profile;                /* the node fills in the version, and the level if it is 0 */
    uint32_t expect_hosts;          /* 0: never found a cluster unasked */
    uint64_t lease_usec;            /* of /Leader */
    uint64_t election_timeout_usec; /* the other timeouts of the log and the links are multiples */
    uint64_t max_store_bytes;
    /* The log is snapshotted once it outgrows both this and the state. Snapshot chunks and the tail of
     * the log kept in memory scale with it. */
    uint64_t snapshot_bytes;
    uint64_t seed; /* all of the node's randomness; new at each start */
} NodeConfig;

#define NODE_CONFIG_DEFAULT                                                                                  \
    {                                                                                                        \
        .lease_usec = SEC, .election_timeout_usec = 100 * MSEC, .max_store_bytes = 256 * MIB,                \
        .snapshot_bytes = 8 * MIB                                                                            \
    }

typedef enum NodeHalt {
    /* This ID must not be used again: it was cloned, rolled back or replaced. Set the stored data aside
     * and start anew with node_forbid_founding(). */
    NODE_HALT_REJOIN,
    /* This host left or was removed. Forget the data and the key. */
    NODE_HALT_REMOVED,
    /* The log holds a command that this build cannot apply. Touch nothing. */
    NODE_HALT_TOO_OLD,
    /* The stored data has been replaced. Start anew from it. */
    NODE_HALT_RESTART,
    /* node_stop() has finished. */
    NODE_HALT_STOPPED,
} NodeHalt;

typedef struct NodeHost {
    void *userdata;
    /* There is work: call node_flush() soon, though not from within this callback. */
    void (*wake)(void *userdata);
    /* `priority` is syslog's. `topic` is a fixed word, such as "sequencer", for structured logging. */
    void (*log)(void *userdata, int priority, const char *topic, const char *text);
    /* The node does nothing more. Pending calls have been answered and its holds are lost, unless it
     * merely stopped. Free it later, not from within this callback. */
    void (*halt)(void *userdata, NodeHalt why, const char *text);
    /* Wall time, which is only shown, as since when a hold has been held. May be NULL. */
    uint64_t (*wall_usec)(void *userdata);
} NodeHost;

/* The order is: new; the three node_set_*() seams; node_load_*() and node_hold_restore(); start. Until
 * it starts, a node is "unconfigured": it can be read, and uses neither disk nor network. */
Node *node_new(const NodeConfig *config, const NodeHost *host);
void node_free(Node *node);
/* For a host that has been a member and lost its data: it waits for its cluster and never founds one. */
void node_forbid_founding(Node *node);
/* With `found`, a node that has no cluster founds one on its own, as `coordctl init` asks. */
void node_start(Node *node, bool found, uint64_t now_usec);
/* Resigns /Leader and the log, then halts; within half a second even without a majority. Other holds
 * stay, for the next start to take back. */
void node_stop(Node *node);
/* Returns when to flush again if nothing wakes the caller first, or NEVER. */
uint64_t node_flush(Node *node, uint64_t now_usec);

/* ---- The peer seam ---- */

/* A connection on which both ends have proved the cluster key. Never 0, and never reused. */
typedef uint64_t LinkId;

#define FRAME_MAX_BYTES (8 * MIB)
#define BEACON_MAX_BYTES 256

/* Frames of one lane arrive whole and in order, or the link goes down. An urgent frame may overtake
 * bulk frames, even one half sent; a bulk frame never overtakes an urgent one. */
typedef enum Lane {
    LANE_URGENT,
    LANE_BULK,
} Lane;

typedef struct NodeNet {
    void *userdata;
    /* Try once to connect, unless an attempt on this address is under way. Only success is reported. */
    void (*dial)(void *userdata, const Address *address);
    /* Copies the frame. Nothing need leave before node_flush() returns. Unknown links are ignored. */
    void (*send)(void *userdata, LinkId link, Lane lane, const uint8_t *frame, size_t size);
    /* Sends what it can of the queued frames, then closes. No node_link_down() follows. */
    void (*close)(void *userdata, LinkId link);
    /* Multicast this, authenticated, with the address at which this host listens. */
    void (*announce)(void *userdata, const uint8_t *beacon, size_t size);
} NodeNet;

void node_set_net(Node *node, const NodeNet *net);
/* This host's own addresses, the one that ranks it first. Call it at any time. */
void node_set_addresses(Node *node, const Address *addresses, size_t n_addresses);
/* The addresses that Peers= stands for, all of them. Call it at any time. */
void node_set_peers(Node *node, const Address *addresses, size_t n_addresses);
/* This host has carried out state_rotation() up to this step, durably. */
void node_set_key_step(Node *node, uint64_t step);
void node_beacon(Node *node, const Address *from, const uint8_t *beacon, size_t size, uint64_t now_usec);
/* `remote` is the address that was dialled or, if not `dialled`, the one that the caller came from. */
void node_link_up(Node *node, LinkId link, const Address *remote, bool dialled, uint64_t now_usec);
void node_link_down(Node *node, LinkId link, uint64_t now_usec);
void node_receive(Node *node, LinkId link, const uint8_t *frame, size_t size, uint64_t now_usec);

/* ---- The disk seam ----
 *
 * The disk keeps opaque bytes in three places: the vote, of which the last written counts; the log, a run
 * of numbered records that is only ever appended to; and one snapshot, a run of chunks.
 *
 * There are two queues, each carried out in order: vote and log; and snapshot. Neither waits for the
 * other. A write never fails: the disk reports trouble and tries again until it succeeds. */

#define VOTE_MAX_BYTES 4000

typedef enum DiskQueue {
    DISK_QUEUE_LOG,
    DISK_QUEUE_SNAPSHOT,
} DiskQueue;

/* The disk takes its own reference on `bytes`. */
typedef struct NodeDisk {
    void *userdata;
    /* The log queue. Each of these is done once it is durable. */
    void (*write_vote)(void *userdata, GBytes *bytes);
    /* Numbers are consecutive, but may jump up to the snapshot's first_record after a start. */
    void (*write_record)(void *userdata, uint64_t number, GBytes *bytes);

    /* The snapshot queue. `first` begins a new snapshot and abandons any unfinished one. A chunk is done
     * once it is written, durable or not. */
    void (*write_chunk)(void *userdata, bool first, GBytes *bytes);
    /* Done once the chunks have durably and atomically replaced the old snapshot. Records below
     * `first_record` are then of no more use, even those still to be written. */
    void (*commit_snapshot)(void *userdata, uint64_t first_record);
} NodeDisk;

void node_set_disk(Node *node, const NodeDisk *disk);
/* The oldest `count` outstanding operations of a queue are done. */
void node_disk_done(Node *node, DiskQueue queue, size_t count, uint64_t now_usec);
/* Writes fail, for the reason given, or (NULL) succeed again. */
void node_disk_trouble(Node *node, const char *reason);

/* Loading, in this order: the vote; the chunks and node_load_snapshot_end(), if there is a snapshot; the
 * records from its first_record on. They return -EBADMSG for damage, and node_load_vote() -ESTALE for data
 * of another machine ID. After an error, use a new node. */
int node_load_vote(Node *node, const uint8_t *bytes, size_t size);
int node_load_chunk(Node *node, const uint8_t *bytes, size_t size);
int node_load_snapshot_end(Node *node, uint64_t first_record);
int node_load_record(Node *node, uint64_t number, const uint8_t *bytes, size_t size);

/* ---- The client seam ---- */

typedef enum NodeState {
    NODE_UNCONFIGURED,
    NODE_JOINING, /* until this start has first caught up, if it is not yet a member */
    NODE_ONLINE,
    NODE_NO_QUORUM,
} NodeState;

typedef struct NodeStatus {
    NodeState state;
    HostId host;
    uint64_t cluster; /* 0 until it has founded or met one */
    HostId sequencer; /* 0 if none is known */
    uint64_t term, applied_index;
    const Profile *profile;
    const char *disk_trouble; /* or NULL */
    uint64_t sync_usec;       /* how long the log's writes take lately */
    bool diverged;            /* its state differed from the sequencer's at the same index */
    /* The last host heard with our key but another cluster, and with another protocol version. Their
     * ports are 0 if there was none. */
    Address foreign, incompatible;
} NodeStatus;

/* Who leads, as far as this host may say: nobody when it has no majority, when the grant is revoked, or
 * when the grant is its own and its deadline is not in the future. */
typedef struct NodeLeader {
    const Member *member; /* NULL if none is known */
    uint64_t token;
    bool is_local;
    uint64_t deadline_usec; /* if is_local */
} NodeLeader;

typedef struct NodePeer {
    bool voter;
    bool linked;                             /* observers have no links to each other */
    bool relayed;                            /* reached through another voter */
    uint64_t round_trip_usec, applied_index; /* as last heard, if linked */
    uint64_t beacon_usec;                    /* when its beacon last came, or 0 */
} NodePeer;

typedef enum HoldState {
    HOLD_WAITING,
    HOLD_HELD,
    HOLD_AT_RISK, /* less than 40% of the lease is left; a renewal makes it held again */
    HOLD_LOST,    /* final: past its deadline, revoked, or ended by someone else */
} HoldState;

/* A hold of this host, as its owner must see it. */
typedef struct HoldStatus {
    uint64_t id;
    HoldState state;
    uint64_t token;         /* 0 until it is held */
    uint64_t deadline_usec; /* 0 until it is held; NEVER if it is persistent */
    bool asked;             /* to step down in its own time */
    bool is_leader;         /* the hold behind /Leader, which the node itself owns */
} HoldStatus;

typedef struct NodeClient {
    void *userdata;
    /* The state, the sequencer, the voters or the disk's trouble has changed. */
    void (*status_changed)(void *userdata);
    /* Once for each change of node_leader(), its deadline aside. A leader that steps down of its own accord
     * calls this before any other host can be appointed. */
    void (*leader_changed)(void *userdata);
    /* Any field has changed; the deadline does about five times per lease. After HOLD_LOST, or once the
     * hold is released or abandoned, there are no more calls. */
    void (*hold_changed)(void *userdata, const HoldStatus *status);
    /* Each event, in order, once the request that caused it is applied whole. NULL means that events were
     * skipped, at the start or by a snapshot, and anything may have changed. */
    void (*event)(void *userdata, const Event *event);
} NodeClient;

void node_set_client(Node *node, const NodeClient *client);
NodeStatus node_status(const Node *node);
NodeLeader node_leader(const Node *node);
NodePeer node_peer(const Node *node, HostId host);
/* This host's replica, which may be behind. Ask again after each flush. */
const State *node_state(const Node *node);

/* Called exactly once, from a later node_flush(), unless the node is freed first. It cannot be cancelled. */
typedef void (*NodeReply)(void *userdata, const Pb__Result *result);

/* Requests take effect in the order of submission, each at most once. The node copies the request and
 * checks names, sizes and limits. When `reply` runs, the replica includes the request's effect, and each of
 * Result.holds has a status and is the caller's to release, unless it has already ended. */
void node_submit(Node *node, const Pb__Request *request, NodeReply reply, void *userdata);
/* While `reply` runs with OK, reading node_state() and node_leader() is linearizable. It does not wait for
 * this host's own unanswered requests. */
void node_read(Node *node, NodeReply reply, void *userdata);
/* Like node_read(), but by a renewal: with OK, each hold that it had then, if still held, has a deadline of
 * at least the time of this call plus its lease. */
void node_renew(Node *node, NodeReply reply, void *userdata);

/* False if this host has no such hold, or no longer. */
bool node_hold_status(const Node *node, uint64_t id, HoldStatus *ret_status);
/* The owner has stopped using the hold, or waiting for it. The node keeps trying even after it has given
 * `reply` an error. `reply` may be NULL. Releasing a hold that has ended is OK. */
void node_hold_release(Node *node, uint64_t id, NodeReply reply, void *userdata);
/* The owner has vanished: release after the stop allowance, or at once if it only waited. */
void node_hold_abandon(Node *node, uint64_t id);
/* Before node_start(): take back a hold of the previous start whose owner still lives, from the last
 * status reported for it. It is lost if its deadline passes before it is renewed. Holds that are not
 * restored are revoked, except persistent ones, which need no restoring. */
void node_hold_restore(Node *node, const HoldStatus *status);

/* Watches are pulled, so a slow reader costs no memory: it falls out of the history and gets a gap. */
typedef struct Watch Watch;

typedef enum WatchStep {
    WATCH_IDLE,
    WATCH_EVENT,
    WATCH_GAP, /* events up to and including ret_event->revision may be missing; no other field is set */
} WatchStep;

/* Follows the events of one object after `after_revision`, which may lie ahead of this replica. With
 * `recursive` it follows a key and its subtree or, for other kinds, every name. `ready` is called when
 * watch_next() may have something, and not again until that has returned WATCH_IDLE; it must not free a
 * watch. A new watch counts as ready. Returns -ERANGE if the history no longer reaches back that far. */
int node_watch(Node *node, Pb__Kind kind, const char *name, bool recursive, uint64_t after_revision,
               void (*ready)(void *userdata), void *userdata, Watch **ret_watch);
/* The event's pointers last until the node is next flushed. */
WatchStep watch_next(Watch *watch, Event *ret_event);
/* Before node_free(). Takes NULL. */
void watch_free(Watch *watch);
