/* Elections (§3.4), with pre-vote (§9.6) and ranked candidacy.
 *
 * Rank acts only on timing and on pre-votes, so it cannot affect safety. A better voter that has no leader
 * refuses the pre-vote and stands itself; a candidate that has stood back twice in vain insists. */
#include "daemon/core/raft/internal.h"

#define BACKOFF_DOUBLINGS_MAX 6
#define DEFERRALS_MAX 2

static uint64_t rank_step_usec(const Raft *raft) {
    return raft->timeout_usec / 20 + 1;
}

void election_schedule(Raft *raft, uint64_t delay_usec) {
    const Voters *voters = raft_voters(raft);
    for (size_t i = 0; i < voters->n; i++)
        if (voters->ids[i] != raft->leader && voters->ids[i] != raft->self &&
            raft->io.outranks(raft->io.userdata, voters->ids[i], raft->self))
            delay_usec += rank_step_usec(raft);
    raft->election_usec = raft->now_usec + delay_usec;
}

/* An election takes the voters' disks as long as ours, and longer each time that it has failed. */
static void await_outcome(Raft *raft) {
    uint64_t wait_usec = raft->timeout_usec << MIN(raft->failures, BACKOFF_DOUBLINGS_MAX);
    raft->election_usec = raft->now_usec + wait_usec + random_next(&raft->seed) % (wait_usec / 2 + 1) +
                          2 * MIN(raft->vote_latency_usec, 10 * raft->timeout_usec);
}

/* A demoted voter may have the only log that can win, so it stands until its demotion commits (§4.2.2). */
static bool may_campaign(const Raft *raft) {
    const Voters *voters = raft_voters(raft);
    return !raft->unfit && !raft->frozen &&
           (voters_have(voters, raft->self) ||
            (voters->index > raft->commit &&
             voters_have(log_voters(&raft->log, voters->index - 1), raft->self)));
}

static void campaign(Raft *raft) {
    raft_become_follower(raft, raft->term + 1, 0);
    raft->role = RAFT_CANDIDATE;
    raft->voted_for = raft->self;
    raft->granted.n = 0;
    raft->requests_due = true;
}

static void count_vote(Raft *raft, HostId from) {
    const Voters *voters = raft_voters(raft);
    if (voters_have(voters, from) && !voters_have(&raft->granted, from))
        raft->granted.ids[raft->granted.n++] = from;
    if (raft->granted.n <= voters->n / 2)
        return;
    if (raft->role == RAFT_PRE_CANDIDATE)
        campaign(raft);
    else
        leader_begin(raft);
}

/* The others may notice the leader's loss a moment later, so the first retries come quickly. */
static void pre_campaign(Raft *raft) {
    if (raft->role == RAFT_CANDIDATE)
        raft->failures++;
    raft->retry_usec = raft->role == RAFT_PRE_CANDIDATE ? MIN(2 * raft->retry_usec, raft->timeout_usec)
                                                        : rank_step_usec(raft) / 2 + 1;
    raft->election_usec = raft->now_usec + raft->retry_usec;
    raft->role = RAFT_PRE_CANDIDATE;
    raft->granted.n = 0;
    raft->requests_due = true;
    count_vote(raft, raft->self);
}

void election_campaign_now(Raft *raft) {
    if (may_campaign(raft))
        campaign(raft);
}

void election_vote_stored(Raft *raft) {
    if (raft->role == RAFT_CANDIDATE || raft->grant_due)
        await_outcome(raft);
    if (raft->role == RAFT_CANDIDATE)
        count_vote(raft, raft->self);
}

static bool hears_leader(const Raft *raft) {
    return raft->role == RAFT_LEADER ||
           (raft->leader != 0 &&
            raft->now_usec - raft->heard_usec < raft_patience_usec(raft, raft->self) * 3 / 4);
}

/* Positive if our log is the newer (§3.6.1). */
static int compare_logs(const Raft *raft, const Pb__VoteRequest *request) {
    int order = compare_numbers(log_term(&raft->log, raft->log.last_index), request->last_term);
    return order != 0 ? order : compare_numbers(raft->log.last_index, request->last_index);
}

static void answer_pre_vote(Raft *raft, HostId from, uint64_t term, const Pb__VoteRequest *request) {
    Pb__VoteReply reply = PB__VOTE_REPLY__INIT;
    reply.pre = true;
    if (term > raft->term && !hears_leader(raft)) {
        int order = compare_logs(raft, request);
        reply.outranked =
            may_campaign(raft) && (order > 0 || (order == 0 && !request->insist &&
                                                 raft->io.outranks(raft->io.userdata, raft->self, from)));
        reply.granted = order <= 0 && !reply.outranked;
    }
    /* A refusal carries the real term, or a candidate that is behind in terms could never catch up. */
    Pb__Message message = MESSAGE(vote_reply, VOTE_REPLY, &reply);
    message.term = reply.granted ? term : raft->term;
    raft_send(raft, from, LANE_URGENT, message);

    /* Not while an election that we have voted in may still succeed. */
    if (reply.outranked && raft->role == RAFT_FOLLOWER && (raft->voted_for == 0 || raft->heard_round > 0))
        raft->election_usec = raft->now_usec;
}

/* We vote whether or not we believe that we are a voter: our log may lack our promotion (§4.1). */
void election_request(Raft *raft, HostId from, uint64_t term, const Pb__VoteRequest *request) {
    if (request->pre) {
        answer_pre_vote(raft, from, term, request);
        return;
    }
    if (term > raft->term)
        raft_become_follower(raft, term, 0);
    if (term == raft->term && (raft->voted_for == 0 || raft->voted_for == from) &&
        compare_logs(raft, request) <= 0) {
        if (raft->voted_for == 0)
            raft->vote_changed = true;
        raft->voted_for = from;
        raft->grant_due = true;
        if (raft->role == RAFT_PRE_CANDIDATE)
            raft_become_follower(raft, term, 0);
        await_outcome(raft);
        return;
    }
    Pb__VoteReply reply = PB__VOTE_REPLY__INIT;
    raft_send(raft, from, LANE_URGENT, MESSAGE(vote_reply, VOTE_REPLY, &reply));
}

static void stand_back(Raft *raft) {
    raft_become_follower(raft, raft->term, 0);
    election_schedule(raft, raft->timeout_usec);
    if (++raft->deferrals % DEFERRALS_MAX == 0)
        raft->insist_until_usec = raft->election_usec + raft->timeout_usec;
}

void election_reply(Raft *raft, HostId from, uint64_t term, const Pb__VoteReply *reply) {
    if (reply->pre && reply->granted) {
        if (raft->role == RAFT_PRE_CANDIDATE && term == raft->term + 1)
            count_vote(raft, from);
    } else if (term > raft->term) {
        raft_become_follower(raft, term, 0);
    } else if (reply->pre) {
        /* One that insists can only be outranked by a newer log, and may still win without that voter. */
        if (raft->role == RAFT_PRE_CANDIDATE && reply->outranked && raft->now_usec >= raft->insist_until_usec)
            stand_back(raft);
    } else if (reply->granted && raft->role == RAFT_CANDIDATE && term == raft->term) {
        count_vote(raft, from);
    }
}

void election_tick(Raft *raft, uint64_t *wake_usec) {
    if (raft->leader != 0 && is_due(raft->election_usec, raft->now_usec, wake_usec)) {
        election_schedule(raft, 0);
        raft->leader = 0;
    }
    if (!raft_vote_is_stored(raft) || !is_due(raft->election_usec, raft->now_usec, wake_usec))
        return;
    if (may_campaign(raft)) {
        pre_campaign(raft);
    } else {
        raft_become_follower(raft, raft->term, 0);
        election_schedule(raft, raft->timeout_usec);
    }
}

void election_flush(Raft *raft) {
    if (raft->grant_due) {
        Pb__VoteReply reply = PB__VOTE_REPLY__INIT;
        reply.granted = true;
        raft_send(raft, raft->voted_for, LANE_URGENT, MESSAGE(vote_reply, VOTE_REPLY, &reply));
    }
    if (raft->requests_due) {
        Pb__VoteRequest request = PB__VOTE_REQUEST__INIT;
        request.pre = raft->role == RAFT_PRE_CANDIDATE;
        request.last_index = raft->log.last_index;
        request.last_term = log_term(&raft->log, raft->log.last_index);
        request.insist = raft->now_usec < raft->insist_until_usec;
        Pb__Message message = MESSAGE(vote_request, VOTE_REQUEST, &request);
        message.term = raft->term + request.pre;
        const Voters *voters = raft_voters(raft);
        for (size_t i = 0; i < voters->n; i++)
            if (voters->ids[i] != raft->self)
                raft_send(raft, voters->ids[i], LANE_URGENT, message);
    }
    raft->grant_due = raft->requests_due = false;
}
