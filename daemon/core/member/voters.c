/* The sequencer keeps the voters at their number, one change at a time, and never makes one that would
 * leave the live voters short of a majority. It also hands the log over when it should not keep it. */
#include "daemon/core/internal.h"

#define DEAD_USEC (30 * SEC)
#define HAND_OVER_TIMEOUTS 10

size_t voters_wanted(size_t n_hosts) {
    return n_hosts >= 5 ? 5 : MIN(n_hosts, 3);
}

static bool may_vote(const Member *member) {
    return member && !member->leaving && member->profile.role != ROLE_OBSERVER;
}

/* Live, and no further behind than an ordinary follower under load. */
static bool is_caught_up(const Node *node, const Member *member) {
    const Raft *raft = &node->raft;
    const Progress *progress = raft_progress(raft, member->id);
    return progress && raft_is_live(raft, member->id) && !member->stopping &&
           progress->stored >= MAX(raft->first_index, raft->log.base_index) &&
           progress->stored >= raft_voters(raft)->index &&
           log_bytes(&raft->log, progress->stored, raft->commit) <= raft->window_bytes / 16;
}

/* A closed connection tells of a death sooner than silence does. */
static bool is_present(const Node *node, HostId host) {
    return host == node->raft.self || (raft_is_live(&node->raft, host) && route_exists(node, host));
}

/* How much better off the cluster is without this voter. From 2 on, it counts as missing. */
static int unfitness(const Node *node, HostId host) {
    const Member *member = state_member(node->state, host);
    if (!may_vote(member))
        return 3;
    if (is_present(node, host))
        return 0;
    return member->presence == PRESENCE_OFFLINE && node->now_usec >= member->silent_usec + DEAD_USEC ? 2 : 1;
}

static HostId best_observer(const Node *node) {
    const Member *best = NULL;
    FOREACH_IN_TREE (Member, member, node->state->members) {
        if (!may_vote(member) || host_is_voter(node, member->id) || !is_caught_up(node, member))
            continue;
        /* Voting is all that a witness is for. */
        bool witness = member->profile.role == ROLE_WITNESS;
        if (!best ||
            (witness != (best->profile.role == ROLE_WITNESS) ? witness
                                                             : host_outranks(node, member->id, best->id)))
            best = member;
    }
    return best ? best->id : 0;
}

static HostId worst_voter(const Node *node) {
    const Voters *voters = raft_voters(&node->raft);
    HostId worst = voters->ids[0];
    for (size_t i = 1; i < voters->n; i++) {
        HostId host = voters->ids[i];
        int order = unfitness(node, host) - unfitness(node, worst);
        if (order > 0 || (order == 0 && host != node->raft.self &&
                          (worst == node->raft.self || host_outranks(node, worst, host))))
            worst = host;
    }
    return worst;
}

static bool should_sequence(const Node *node, HostId host) {
    const Member *member = state_member(node->state, host);
    return may_vote(member) && member_may_lead(member);
}

HostId voters_heir(const Node *node) {
    const Voters *voters = raft_voters(&node->raft);
    HostId best = 0;
    for (size_t i = 0; i < voters->n; i++) {
        const Member *member = state_member(node->state, voters->ids[i]);
        if (!may_vote(member) || !is_caught_up(node, member))
            continue;
        int order = best == 0 ? 1 : should_sequence(node, member->id) - should_sequence(node, best);
        if (order > 0 || (order == 0 && host_outranks(node, member->id, best)))
            best = member->id;
    }
    return best;
}

/* Returns whether it has. */
static bool hand_over(Node *node) {
    const Raft *raft = &node->raft;
    const Member *self = state_member(node->state, raft->self);
    bool must = !may_vote(self) || self->stopping || node->journal.trouble ||
                log_bytes(&raft->log, raft->log.stored, raft->commit) > 2 * raft->window_bytes;
    if (!must && should_sequence(node, raft->self))
        return false;
    HostId heir = voters_heir(node);
    if (heir == 0 || (!must && !should_sequence(node, heir)) ||
        (node->sequencer.handed_over_usec != 0 &&
         node->now_usec < node->sequencer.handed_over_usec + timeouts(node, HAND_OVER_TIMEOUTS)))
        return false;
    node_log(node, node->journal.trouble ? LOG_WARNING : LOG_INFO, "sequencer",
             "Handing the log over to %s%s%s.", host_label(node, heir),
             node->journal.trouble ? ", because the disk fails: " : "",
             node->journal.trouble ? node->journal.trouble : "");
    node->sequencer.handed_over_usec = node->now_usec;
    raft_transfer(&node->raft, heir);
    node_wake(node);
    return true;
}

static void change(Node *node, HostId host, bool voter) {
    if (raft_change_voter(&node->raft, host, voter) != 0)
        node_log(node, LOG_INFO, "member", "Making %s %s.", host_label(node, host),
                 voter ? "a voter" : "an observer");
}

void voters_run(Node *node) {
    const Voters *voters = raft_voters(&node->raft);
    size_t n_hosts = 0, n_fit = 0, n_live = 0;
    if (hand_over(node))
        return;
    FOREACH_IN_TREE (Member, member, node->state->members)
        n_hosts += may_vote(member);
    for (size_t i = 0; i < voters->n; i++) {
        n_fit += unfitness(node, voters->ids[i]) < 2;
        n_live += is_present(node, voters->ids[i]);
    }
    size_t n_wanted = MAX(voters_wanted(n_hosts), 1);
    HostId best = n_fit < n_wanted ? best_observer(node) : 0, worst = worst_voter(node);
    int worst_unfitness = unfitness(node, worst);
    /* The newcomer may fail at any moment, so the majority should not come to depend on it. With a voter
     * dead, that one has to go first. */
    bool may_grow = voters->n == 1 || n_live > (voters->n + 1) / 2;
    bool may_shrink = worst != node->raft.self && n_live - is_present(node, worst) > (voters->n - 1) / 2;

    if (best != 0 && voters->n <= n_wanted && may_grow) {
        change(node, best, true);
    } else if (may_shrink &&
               (voters->n > n_wanted || worst_unfitness == 3 || (worst_unfitness == 2 && best != 0))) {
        change(node, worst, false);
    } else if (best != 0 && worst_unfitness == 3 && voters->n < VOTERS_MAX) {
        /* The voter that must go is this host, or is needed for the majority, so it takes an heir first. */
        change(node, best, true);
    } else if (voters->n < n_wanted && node->now_usec < node->sequencer.joined_usec + timeouts(node, 1)) {
        node->sequencer.eager = true;
    }
}
