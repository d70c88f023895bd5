/* Raft, as in Ongaro's dissertation, whose sections the comments cite. Its leader is the sequencer.
 *
 * Clocks only pace it; none bears on safety. Nothing is sent while the term or the vote is not on disk:
 * what is owed is remembered as a flag, and raft_flush() sends it afterwards. */
#pragma once

#include "daemon/core/node.h"
#include "daemon/core/raft/log.h"

typedef enum RaftRole {
    RAFT_FOLLOWER,
    RAFT_PRE_CANDIDATE,
    RAFT_CANDIDATE,
    RAFT_LEADER,
} RaftRole;

/* What the leader knows of one other host. stored <= match < next. */
typedef struct Progress {
    HostId host;
    uint64_t stored, match, next, applied;
    uint64_t round;
    bool probing; /* `next` is a guess, so only empty appends are sent */
    bool probe_due, heartbeat_due;
    bool watched;
    uint64_t sent_commit;
    uint64_t wanted;   /* an observer is waiting for this index */
    uint64_t retained; /* a snapshot at this index is on its way, or 0 */
    uint64_t stored_at_heartbeat, next_at_heartbeat;
    uint64_t heard_usec; /* 0 if not in this term */
    uint64_t heartbeat_usec, append_usec;
} Progress;

typedef struct RaftIo {
    void *userdata;
    void (*send)(void *userdata, HostId to, Lane lane, Pb__Message *message);
    /* Is `a` a better candidate than `b`, if their logs are equal? */
    bool (*outranks)(void *userdata, HostId a, HostId b);
} RaftIo;

typedef struct Raft {
    /* Set by the owner. */
    RaftIo io;
    HostId self;
    uint64_t timeout_usec, window_bytes, seed;
    uint64_t now_usec;
    uint64_t applied;
    uint64_t digest_index, digest; /* passed on in heartbeats */
    bool watched;                  /* clients are waiting for whatever entry comes next */
    bool unfit;                    /* do not campaign */
    bool frozen;                   /* a snapshot is about to replace the log: do not touch it either */

    /* The owner stores these two whenever vote_changed is set, by way of raft_vote_storing(). */
    uint64_t term;
    HostId voted_for;
    bool vote_changed;
    unsigned votes_storing;
    uint64_t vote_started_usec, vote_latency_usec;

    Log log;
    uint64_t commit;
    RaftRole role;
    HostId leader;
    bool rolled_back; /* the leader was told of entries that the disk no longer has */

    /* Elections. */
    uint64_t election_usec, retry_usec, insist_until_usec;
    Voters granted;
    unsigned failures, deferrals;
    bool requests_due, grant_due;

    /* As a follower. */
    uint64_t match; /* the log is known to be the leader's up to here */
    uint64_t heard_usec, heard_round, acked_stored;
    uint64_t rejected_index, rejected_term;
    bool ack_due, rejection_due;

    /* As the leader. */
    GTree *progress;      /* of Progress */
    uint64_t first_index; /* of this term */
    uint64_t elected_usec;
    uint64_t round;
    bool round_due;
    HostId transfer_to;
    uint64_t transfer_until_usec;
    bool transfer_sent;
} Raft;

void raft_init(Raft *raft, const RaftIo *io, uint64_t timeout_usec, uint64_t window_bytes, uint64_t seed);
void raft_done(Raft *raft);
/* Once self, the term, the vote and the log are loaded. */
void raft_start(Raft *raft);
/* Writes entry 1, which the founders have agreed on, into an empty log. */
void raft_bootstrap(Raft *raft, GBytes *command, const Voters *voters);

void raft_receive(Raft *raft, HostId from, const Pb__Message *message);
/* Messages to or from the host may have been lost. Unless `reachable`, its connection has closed. */
void raft_route_changed(Raft *raft, HostId host, bool reachable);
/* Runs the timers and advances the commit index. */
void raft_tick(Raft *raft, uint64_t *wake_usec);
/* Sends what is owed. */
void raft_flush(Raft *raft, uint64_t *wake_usec);

void raft_vote_storing(Raft *raft);
void raft_vote_stored(Raft *raft);
bool raft_vote_is_stored(const Raft *raft);

const Voters *raft_voters(const Raft *raft);
/* Checks the term of a message that only a leader sends. True if `from` is the current leader. */
bool raft_accept_leader(Raft *raft, HostId from, uint64_t term);
/* True, and commits that far, if the log makes a snapshot at this entry needless. */
bool raft_covers_snapshot(Raft *raft, uint64_t index, uint64_t term);
/* The snapshot is on disk, and replaces the log. */
void raft_install_snapshot(Raft *raft, uint64_t index, uint64_t term, const Voters *voters);

/* ---- For the leader ---- */

/* It has committed and applied an entry of its own term (§6.4), so its state is complete. */
bool raft_is_serving(const Raft *raft);
/* Replicate to this host too, or no longer. Voters always are. */
void raft_add_follower(Raft *raft, HostId host);
void raft_remove_follower(Raft *raft, HostId host);
Progress *raft_progress(const Raft *raft, HostId host);
/* Heard lately, or this host itself. */
bool raft_is_live(const Raft *raft, HostId host);
bool raft_needs_snapshot(const Raft *raft, const Progress *progress);
/* The last entry that no live follower still needs. */
uint64_t raft_needless_index(const Raft *raft);

/* These return the entry's index, or 0 if it cannot be taken now. raft_propose() takes over `command`. */
uint64_t raft_propose(Raft *raft, GBytes *command);
uint64_t raft_change_voter(Raft *raft, HostId host, bool voter);
/* Observers are fed lazily, except up to an index that they wait for. */
void raft_hurry(Raft *raft, HostId host, uint64_t index);
/* The number of a round of heartbeats that will start after this call. */
uint64_t raft_request_round(Raft *raft);
/* The last round that a majority has answered. */
uint64_t raft_confirmed_round(const Raft *raft);
void raft_transfer(Raft *raft, HostId to);
