/* Terms, roles, and the dispatch of messages. */
#include "daemon/core/raft/internal.h"

void raft_init(Raft *raft, const RaftIo *io, uint64_t timeout_usec, uint64_t window_bytes, uint64_t seed) {
    *raft = (Raft){
        .io = *io,
        .timeout_usec = timeout_usec,
        .window_bytes = window_bytes,
        .seed = seed,
        .progress = id_tree_new(g_free),
    };
    log_init(&raft->log);
}

void raft_done(Raft *raft) {
    log_done(&raft->log);
    g_tree_unref(raft->progress);
}

void raft_start(Raft *raft) {
    /* A snapshot can reach the disk before the term does. No vote was sent in such a term. */
    raft_become_follower(raft, MAX(raft->term, log_term(&raft->log, raft->log.last_index)), 0);
    election_schedule(raft, 0);
}

void raft_bootstrap(Raft *raft, GBytes *command, const Voters *voters) {
    g_assert(raft->log.last_index == 0);
    log_append(&raft->log, 1, g_bytes_ref(command), voters);
    raft->commit = 1;
    if (raft->leader == 0)
        raft_start(raft);
}

const Voters *raft_voters(const Raft *raft) {
    return log_voters(&raft->log, raft->log.last_index);
}

uint64_t raft_heartbeat_usec(const Raft *raft, HostId follower) {
    return voters_have(raft_voters(raft), follower) ? raft->timeout_usec * 2 / 5 : raft->timeout_usec * 2;
}

uint64_t raft_patience_usec(const Raft *raft, HostId follower) {
    return voters_have(raft_voters(raft), follower) ? raft->timeout_usec : raft->timeout_usec * 4;
}

bool raft_vote_is_stored(const Raft *raft) {
    return !raft->vote_changed && raft->votes_storing == 0;
}

void raft_vote_storing(Raft *raft) {
    if (raft->votes_storing++ == 0)
        raft->vote_started_usec = raft->now_usec;
    raft->vote_changed = false;
}

void raft_vote_stored(Raft *raft) {
    g_assert(raft->votes_storing > 0);
    raft->votes_storing--;
    raft->vote_latency_usec = raft->now_usec - raft->vote_started_usec;
    raft->vote_started_usec = raft->now_usec;
    if (raft_vote_is_stored(raft))
        election_vote_stored(raft);
}

void raft_send(Raft *raft, HostId to, Lane lane, Pb__Message message) {
    /* Whoever asked will ask again. */
    if (!raft_vote_is_stored(raft))
        return;
    if (message.term == 0)
        message.term = raft->term;
    raft->io.send(raft->io.userdata, to, lane, &message);
}

void raft_become_follower(Raft *raft, uint64_t term, HostId leader) {
    g_assert(term >= raft->term);
    if (term > raft->term) {
        raft->term = term;
        raft->voted_for = 0;
        raft->vote_changed = true;
        raft->match = raft->heard_round = raft->acked_stored = 0;
        raft->grant_due = raft->ack_due = raft->rejection_due = false;
    }
    if (raft->role == RAFT_LEADER) {
        g_tree_remove_all(raft->progress);
        raft->transfer_to = 0;
        election_schedule(raft, raft->timeout_usec);
    }
    raft->role = RAFT_FOLLOWER;
    raft->leader = leader;
    raft->requests_due = false;
}

bool raft_accept_leader(Raft *raft, HostId from, uint64_t term) {
    if (term < raft->term) {
        /* Our term deposes it. Otherwise we could never follow it. */
        Pb__Ack ack = PB__ACK__INIT;
        raft_send(raft, from, LANE_URGENT, MESSAGE(ack, ACK, &ack));
        return false;
    }
    if (term == raft->term && raft->role == RAFT_LEADER)
        return false;
    raft_become_follower(raft, term, from);
    raft->heard_usec = raft->now_usec;
    raft->failures = raft->deferrals = 0;
    raft->insist_until_usec = 0;
    /* Our rank is added when this runs out, which saves working it out for every message. */
    raft->election_usec = raft->now_usec + raft_patience_usec(raft, raft->self);
    return true;
}

void raft_receive(Raft *raft, HostId from, const Pb__Message *message) {
    switch (message->body_case) {
    case PB__MESSAGE__BODY_VOTE_REQUEST:
        election_request(raft, from, message->term, message->vote_request);
        break;
    case PB__MESSAGE__BODY_VOTE_REPLY:
        election_reply(raft, from, message->term, message->vote_reply);
        break;
    case PB__MESSAGE__BODY_APPEND:
        if (raft_accept_leader(raft, from, message->term))
            follower_append(raft, message->append);
        break;
    case PB__MESSAGE__BODY_HEARTBEAT:
        if (raft_accept_leader(raft, from, message->term))
            follower_heartbeat(raft, message->heartbeat);
        break;
    case PB__MESSAGE__BODY_TIMEOUT_NOW:
        if (raft_accept_leader(raft, from, message->term))
            election_campaign_now(raft);
        break;
    case PB__MESSAGE__BODY_ACK:
        if (message->term > raft->term)
            raft_become_follower(raft, message->term, 0);
        else if (message->term == raft->term && raft->role == RAFT_LEADER)
            replication_ack(raft, from, message->ack);
        break;
    default:
        break;
    }
}

void raft_route_changed(Raft *raft, HostId host, bool reachable) {
    Progress *progress = raft_progress(raft, host);
    if (progress) {
        progress->heartbeat_due = progress->probe_due = reachable;
    } else if (host == raft->leader && reachable) {
        raft->ack_due = true;
    } else if (host == raft->leader) {
        /* Pre-vote makes this harmless unless a majority has lost the leader too. */
        election_schedule(raft, 0);
        raft->leader = 0;
    } else if (reachable && raft->role == RAFT_PRE_CANDIDATE) {
        raft->requests_due = true;
    }
}

void raft_tick(Raft *raft, uint64_t *wake_usec) {
    if (raft->role != RAFT_LEADER)
        election_tick(raft, wake_usec);
    if (raft->role == RAFT_LEADER)
        leader_tick(raft, wake_usec);
}

void raft_flush(Raft *raft, uint64_t *wake_usec) {
    if (!raft_vote_is_stored(raft))
        return;
    if (raft->role == RAFT_LEADER) {
        replication_flush(raft, wake_usec);
        return;
    }
    election_flush(raft);
    follower_flush(raft);
    lower_to(wake_usec, raft->election_usec);
}
