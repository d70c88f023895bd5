/* Feeding the followers (§3.5, §10.2).
 *
 * Entries are pipelined up to a window beyond what the follower has stored. None is sent twice on a guess:
 * when a follower makes no progress, an empty append finds out what it has. Observers get only committed
 * entries, and in batches, which keeps them off the commit path. */
#include "daemon/core/raft/internal.h"

#define APPEND_BYTES (256 * KIB)
/* The more observers, the rarer their batches, so that together they cost a bounded number of sends. */
#define BATCH_FOLLOWERS 64

bool raft_needs_snapshot(const Raft *raft, const Progress *progress) {
    return progress->next <= raft->log.base_index;
}

static void back_up(Raft *raft, Progress *progress, const Pb__Ack *ack) {
    if (ack->rejected_index <= progress->stored || ack->rejected_index >= progress->next ||
        (progress->probing && ack->rejected_index != progress->next - 1))
        return;
    uint64_t guess = log_search_back(&raft->log, MIN(ack->hint_index, ack->rejected_index - 1),
                                     ack->hint_term != 0 ? ack->hint_term : UINT64_MAX);
    progress->next = MAX(guess, progress->stored) + 1;
    /* It may have restarted, and lost what it had not stored. */
    progress->match = progress->stored;
    progress->probing = progress->probe_due = true;
}

void replication_ack(Raft *raft, HostId from, const Pb__Ack *ack) {
    Progress *progress = raft_progress(raft, from);
    if (!progress || ack->match > raft->log.last_index || ack->stored > ack->match ||
        ack->round > raft->round)
        return;
    progress->heard_usec = raft->now_usec;
    progress->applied = ack->applied;
    progress->watched = ack->watched;
    raise_to(&progress->round, ack->round);
    raise_to(&progress->stored, ack->stored);
    if (ack->rejected)
        back_up(raft, progress, ack);
    raise_to(&progress->match, ack->match);
    if (progress->match + 1 >= progress->next) {
        progress->next = progress->match + 1;
        progress->probing = false;
    }
}

/* Do enough others keep up to commit without this voter, while nobody on it waits? It is then fed in batches
 * too, but so often that a write loses little if one of the others stalls. */
static bool is_spare(const Raft *raft, const Progress *progress) {
    const Voters *voters = raft_voters(raft);
    size_t n_ahead = 0;
    for (size_t i = 0; i < voters->n; i++) {
        const Progress *other = raft_progress(raft, voters->ids[i]);
        if (!other)
            n_ahead += raft->log.stored >= raft->commit;
        else if (other != progress && other->stored >= raft->commit && raft_is_live(raft, other->host))
            n_ahead += progress->stored < raft->commit || other->wanted > progress->wanted ||
                       (other->wanted == progress->wanted && other->host < progress->host);
    }
    return !progress->watched && raft->transfer_to == 0 && raft_is_serving(raft) && n_ahead > voters->n / 2;
}

static void send_append(Raft *raft, Progress *progress, EntryList list) {
    Pb__Append append = PB__APPEND__INIT;
    append.previous_index = progress->next - 1;
    append.previous_term = log_term(&raft->log, append.previous_index);
    append.entries = list.entries;
    append.n_entries = list.n;
    append.commit = raft->commit;
    append.probe = progress->probe_due;
    raft_send(raft, progress->host, LANE_BULK, MESSAGE(append, APPEND, &append));
    g_free(list.entries);

    progress->next += list.n;
    progress->sent_commit = MIN(raft->commit, progress->next - 1);
    progress->probe_due = false;
    progress->append_usec = raft->now_usec;
}

static void send_heartbeat(Raft *raft, Progress *progress) {
    Pb__Heartbeat heartbeat = PB__HEARTBEAT__INIT;
    heartbeat.commit = raft->commit;
    heartbeat.round = raft->round;
    heartbeat.stored = progress->stored;
    heartbeat.applied = raft->digest_index;
    heartbeat.digest = raft->digest;
    raft_send(raft, progress->host, LANE_URGENT, MESSAGE(heartbeat, HEARTBEAT, &heartbeat));
    progress->heartbeat_due = false;
}

/* Beats fall on multiples of their interval, so that one wake-up serves all followers. */
static void beat(Raft *raft, Progress *progress, uint64_t *wake_usec) {
    uint64_t interval_usec = raft_heartbeat_usec(raft, progress->host);
    if (is_due(progress->heartbeat_usec + interval_usec, raft->now_usec, wake_usec)) {
        progress->heartbeat_usec = raft->now_usec - raft->now_usec % interval_usec;
        lower_to(wake_usec, progress->heartbeat_usec + interval_usec);
        progress->heartbeat_due = true;
        if (progress->probing || (progress->stored == progress->stored_at_heartbeat &&
                                  progress->stored + 1 < progress->next_at_heartbeat))
            progress->probe_due = true;
        progress->stored_at_heartbeat = progress->stored;
        progress->next_at_heartbeat = progress->next;
    }
    if (progress->heartbeat_due)
        send_heartbeat(raft, progress);
}

static void feed(Raft *raft, Progress *progress, bool voter, uint64_t *wake_usec) {
    const Log *log = &raft->log;
    uint64_t last = voter ? log->last_index : raft->commit;
    if (raft_needs_snapshot(raft, progress))
        return;
    bool behind = !progress->probing && (progress->next <= last || progress->sent_commit < raft->commit);
    if (behind && !progress->probe_due && progress->sent_commit >= progress->wanted &&
        log_bytes(log, progress->next - 1, last) < raft->window_bytes / 64 &&
        (!voter || is_spare(raft, progress))) {
        uint64_t interval_usec =
            voter ? raft->timeout_usec / 25 + 1
                  : raft->timeout_usec / 2 * (1 + g_tree_nnodes(raft->progress) / BATCH_FOLLOWERS);
        behind = is_due(progress->append_usec - progress->append_usec % interval_usec + interval_usec,
                        raft->now_usec, wake_usec);
    }
    while (behind && progress->next <= last &&
           log_bytes(log, progress->stored, progress->next - 1) < raft->window_bytes)
        send_append(raft, progress, log_list(log, progress->next, last, APPEND_BYTES));
    if (progress->probe_due || (behind && progress->sent_commit < MIN(raft->commit, progress->next - 1)))
        send_append(raft, progress, (EntryList){0});
}

void replication_flush(Raft *raft, uint64_t *wake_usec) {
    const Voters *voters = raft_voters(raft);
    raft->round += raft->round_due;
    /* First the voters whose own clients are waiting. */
    for (size_t i = 0; i < voters->n; i++) {
        Progress *progress = raft_progress(raft, voters->ids[i]);
        if (progress && progress->wanted > progress->sent_commit)
            feed(raft, progress, true, wake_usec);
    }
    FOREACH_IN_TREE (Progress, progress, raft->progress) {
        bool voter = voters_have(voters, progress->host);
        progress->heartbeat_due |= voter && raft->round_due;
        beat(raft, progress, wake_usec);
        feed(raft, progress, voter, wake_usec);
    }
    raft->round_due = false;
}
