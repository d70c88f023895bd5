/* Filling a vacant /Leader: the best-ranked host that has shown, since the vacancy began, that it is alive
 * and has caught up. A better one that may yet do so is waited for, but only briefly. */
#include "daemon/core/internal.h"

#define WAIT_TIMEOUTS 1

static bool has_answered(const Node *node, const Member *member) {
    const Progress *progress = raft_progress(&node->raft, member->id);
    const Peer *peer = peer_find(node, member->id);
    if (member->id == node->raft.self)
        return node->identity.registered && !node->identity.stopping;
    return progress && peer && peer->nonce == member->nonce && member->presence == PRESENCE_ONLINE &&
           progress->heard_usec >= node->sequencer.vacancy_usec &&
           progress->match >= node->sequencer.vacancy_index && raft_is_live(&node->raft, member->id);
}

static bool may_answer(const Node *node, const Member *member) {
    return member->id == node->raft.self ||
           (route_exists(node, member->id) &&
            (raft_is_live(&node->raft, member->id) ||
             node->now_usec < node->raft.elected_usec + timeouts(node, WAIT_TIMEOUTS)));
}

static bool is_preferred(const Node *node, const Member *member, const Member *other) {
    HostId successor = node->state->successor;
    return !other || member->id == successor ||
           (other->id != successor && host_outranks(node, member->id, other->id));
}

static void ask(Node *node, HostId host) {
    Progress *progress = raft_progress(&node->raft, host);
    if (!progress || node->sequencer.asked == host)
        return;
    node->sequencer.asked = host;
    progress->probe_due = true;
    raft_hurry(&node->raft, host, node->sequencer.vacancy_index);
}

void appoint_run(Node *node) {
    Sequencer *sequencer = &node->sequencer;
    if (state_leader(node->state) || sequencer->appointed_index > node->raft.applied) {
        sequencer->vacancy_usec = 0;
        return;
    }
    if (sequencer->vacancy_usec == 0) {
        sequencer->asked = 0;
        sequencer->vacancy_usec = node->now_usec;
        sequencer->vacancy_index = node->raft.applied;
    }
    bool patient = !sequencer_due(node, sequencer->vacancy_usec + timeouts(node, WAIT_TIMEOUTS));
    const Member *best = NULL;
    FOREACH_IN_TREE (Member, member, node->state->members)
        if (member_may_lead(member) &&
            (has_answered(node, member) || (patient && may_answer(node, member))) &&
            is_preferred(node, member, best))
            best = member;
    if (!best)
        return;
    if (!has_answered(node, best)) {
        ask(node, best->id);
        sequencer->eager = true;
        return;
    }

    Pb__Appoint appoint = PB__APPOINT__INIT;
    appoint.host = best->id;
    appoint.incarnation = best->incarnation;
    appoint.lease_usec = node->config.lease_usec;
    sequencer->appointed_index = sequencer_propose(node, COMMAND(appoint, APPOINT, &appoint));
}
