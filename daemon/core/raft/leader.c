/* What the leader decides: commitment (§3.6), membership (§4.1), transfer (§3.10), check-quorum (§6.2)
 * and the rounds that confirm reads (§6.4). */
#include "daemon/core/raft/internal.h"

/* In election timeouts. Stepping down is lazier than campaigning, because a lost packet that delays
 * the answers should not cost an election. */
#define QUORUM_TIMEOUTS 3
#define TRANSFER_TIMEOUTS 3

Progress *raft_progress(const Raft *raft, HostId host) {
    return g_tree_lookup(raft->progress, &host);
}

void raft_add_follower(Raft *raft, HostId host) {
    if (raft->role != RAFT_LEADER || host == raft->self || raft_progress(raft, host))
        return;
    Progress *progress = g_new(Progress, 1);
    *progress = (Progress){
        .host = host,
        .next = MAX(raft->first_index, raft->commit + 1),
        .wanted = raft->log.last_index,
        .heartbeat_due = true,
        .probe_due = true,
    };
    g_tree_insert(raft->progress, &progress->host, progress);
}

void raft_remove_follower(Raft *raft, HostId host) {
    if (!voters_have(raft_voters(raft), host))
        g_tree_remove(raft->progress, &host);
}

void leader_begin(Raft *raft) {
    raft->role = RAFT_LEADER;
    raft->leader = raft->self;
    raft->elected_usec = raft->now_usec;
    raft->failures = raft->deferrals = 0;
    raft->requests_due = false;
    raft->round = 1;
    log_append(&raft->log, raft->term, NULL, NULL);
    raft->first_index = raft->log.last_index;
    const Voters *voters = raft_voters(raft);
    for (size_t i = 0; i < voters->n; i++)
        raft_add_follower(raft, voters->ids[i]);
}

/* The highest value that a majority of voters has reached in one field of Progress. */
static uint64_t majority_value(const Raft *raft, size_t offset, uint64_t own) {
    const Voters *voters = raft_voters(raft);
    uint64_t falling[VOTERS_MAX] = {0};
    for (size_t i = 0; i < voters->n; i++) {
        uint64_t value = voters->ids[i] == raft->self
                             ? own
                             : G_STRUCT_MEMBER(uint64_t, raft_progress(raft, voters->ids[i]), offset);
        size_t at = i;
        for (; at > 0 && falling[at - 1] < value; at--)
            falling[at] = falling[at - 1];
        falling[at] = value;
    }
    return falling[voters->n / 2];
}

bool raft_is_serving(const Raft *raft) {
    return raft->role == RAFT_LEADER && raft->applied >= raft->first_index;
}

bool raft_is_live(const Raft *raft, HostId host) {
    const Progress *progress = raft_progress(raft, host);
    return host == raft->self ||
           (progress && progress->heard_usec != 0 &&
            raft->now_usec - progress->heard_usec < raft->timeout_usec + raft_patience_usec(raft, host));
}

uint64_t raft_needless_index(const Raft *raft) {
    uint64_t index = raft->applied;
    FOREACH_IN_TREE (Progress, progress, raft->progress)
        if (MAX(progress->stored, progress->retained) < index && raft_is_live(raft, progress->host))
            index = MAX(progress->stored, progress->retained);
    return index;
}

static bool takes_entries(const Raft *raft) {
    return raft_is_serving(raft) && raft->transfer_to == 0;
}

uint64_t raft_propose(Raft *raft, GBytes *command) {
    if (!takes_entries(raft)) {
        g_bytes_unref(command);
        return 0;
    }
    log_append(&raft->log, raft->term, command, NULL);
    return raft->log.last_index;
}

/* One voter at a time, and only once an entry of this term has committed: otherwise a change that an
 * earlier leader began could still win, with a majority that does not overlap ours. */
uint64_t raft_change_voter(Raft *raft, HostId host, bool voter) {
    const Voters *old = raft_voters(raft);
    if (!takes_entries(raft) || old->index > raft->commit || voters_have(old, host) == voter ||
        old->n == (voter ? VOTERS_MAX : 1))
        return 0;
    Voters voters = {0};
    for (size_t i = 0; i < old->n; i++)
        if (old->ids[i] != host)
            voters.ids[voters.n++] = old->ids[i];
    if (voter)
        voters.ids[voters.n++] = host;
    log_append(&raft->log, raft->term, NULL, &voters);
    raft_add_follower(raft, host);
    raft_hurry(raft, host, raft->log.last_index);
    return raft->log.last_index;
}

void raft_hurry(Raft *raft, HostId host, uint64_t index) {
    Progress *progress = raft_progress(raft, host);
    if (progress)
        raise_to(&progress->wanted, index);
}

uint64_t raft_request_round(Raft *raft) {
    raft->round_due = true;
    return raft->round + 1;
}

uint64_t raft_confirmed_round(const Raft *raft) {
    return raft->role == RAFT_LEADER ? majority_value(raft, offsetof(Progress, round), raft->round) : 0;
}

void raft_transfer(Raft *raft, HostId to) {
    if (raft->transfer_to != 0 || !raft_progress(raft, to) || !voters_have(raft_voters(raft), to))
        return;
    raft->transfer_to = to;
    raft->transfer_sent = false;
    raft->transfer_until_usec = raft->now_usec + TRANSFER_TIMEOUTS * raft->timeout_usec;
}

static void transfer_tick(Raft *raft, uint64_t *wake_usec) {
    const Progress *target = raft_progress(raft, raft->transfer_to);
    if (!target || is_due(raft->transfer_until_usec, raft->now_usec, wake_usec)) {
        raft->transfer_to = 0;
    } else if (!raft->transfer_sent && target->stored == raft->log.last_index) {
        raft_send(raft, target->host, LANE_URGENT, MESSAGE(timeout_now, TIMEOUT_NOW, true));
        raft->transfer_sent = true;
    }
}

void leader_tick(Raft *raft, uint64_t *wake_usec) {
    /* Our own disk is one of many: any majority will do. Entries of earlier terms commit only beneath one
     * of this term (§3.6.2). */
    uint64_t stored = majority_value(raft, offsetof(Progress, stored), raft->log.stored);
    if (stored >= raft->first_index)
        raise_to(&raft->commit, stored);

    const Voters *voters = raft_voters(raft);
    uint64_t heard_usec = majority_value(raft, offsetof(Progress, heard_usec), raft->now_usec);
    if ((!voters_have(voters, raft->self) && voters->index <= raft->commit) ||
        is_due(MAX(heard_usec, raft->elected_usec) + QUORUM_TIMEOUTS * raft->timeout_usec, raft->now_usec,
               wake_usec))
        raft_become_follower(raft, raft->term, 0);
    else if (raft->transfer_to != 0)
        transfer_tick(raft, wake_usec);
}
