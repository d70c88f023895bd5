/* Taking the leader's entries (§3.5). One Ack says all there is to say, so losing or repeating one is
 * harmless. */
#include "daemon/core/raft/internal.h"

/* Heartbeats overtake entries, so the leader's commit index counts only as far as the logs match. */
static void commit_to(Raft *raft, uint64_t leader_commit) {
    raise_to(&raft->commit, MIN(leader_commit, raft->match));
}

void follower_append(Raft *raft, const Pb__Append *append) {
    Log *log = &raft->log;
    uint64_t index = append->previous_index;
    if (raft->frozen || !log_entries_valid(append->entries, append->n_entries) ||
        (append->n_entries > 0 && append->entries[append->n_entries - 1]->term > raft->term))
        return;
    if (index > raft->commit && (index > log->last_index || log_term(log, index) != append->previous_term)) {
        raft->rejection_due = true;
        raft->rejected_index = index;
        raft->rejected_term = append->previous_term;
        return;
    }
    /* Every leader has our committed entries, whether or not we still remember their terms. */
    for (size_t i = 0; i < append->n_entries; i++)
        if (++index > MAX(raft->match, raft->commit) && log_term(log, index) != append->entries[i]->term)
            log_put(log, index, append->entries[i]);
    raise_to(&raft->match, MAX(index, raft->commit));
    commit_to(raft, append->commit);
    raft->ack_due |= append->probe;
}

void follower_heartbeat(Raft *raft, const Pb__Heartbeat *heartbeat) {
    if (heartbeat->stored > raft->log.last_index) {
        raft->rolled_back = true;
        return;
    }
    /* After a restart this recalls how far the logs were found to match. */
    raise_to(&raft->match, heartbeat->stored);
    raise_to(&raft->heard_round, heartbeat->round);
    commit_to(raft, heartbeat->commit);
    raft->ack_due = true;
}

void follower_flush(Raft *raft) {
    Pb__Ack ack = PB__ACK__INIT;
    ack.stored = MIN(raft->match, raft->log.stored);
    if (raft->leader == 0 || raft->rolled_back ||
        !(raft->rejection_due || raft->ack_due || ack.stored > raft->acked_stored))
        return;
    ack.match = raft->match;
    ack.round = raft->heard_round;
    ack.applied = raft->applied;
    ack.watched = raft->watched;
    if (raft->rejection_due) {
        ack.rejected = true;
        ack.rejected_index = raft->rejected_index;
        ack.hint_index = log_search_back(&raft->log, raft->rejected_index, raft->rejected_term);
        ack.hint_term = log_term(&raft->log, ack.hint_index);
    }
    raft_send(raft, raft->leader, LANE_URGENT, MESSAGE(ack, ACK, &ack));
    raft->acked_stored = ack.stored;
    raft->ack_due = raft->rejection_due = false;
}

bool raft_covers_snapshot(Raft *raft, uint64_t index, uint64_t term) {
    if (index > raft->commit && log_term(&raft->log, index) != term)
        return false;
    raise_to(&raft->commit, index);
    raise_to(&raft->match, raft->commit);
    raft->ack_due = true;
    return true;
}

void raft_install_snapshot(Raft *raft, uint64_t index, uint64_t term, const Voters *voters) {
    g_assert(raft->role == RAFT_FOLLOWER && index > raft->commit);
    log_reset(&raft->log, index, term, voters);
    raft->commit = raft->match = raft->applied = index;
    raft->ack_due = true;
    raft->rejection_due = false;
}
