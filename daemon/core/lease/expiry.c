/* The sequencer's side of a lease (rules 3 to 5).
 *
 * A holder's deadline is at most its lease after the send time of a confirmed renewal. Each time used here
 * is no earlier than any such send time, so a span measured from it outlasts the deadline and the allowance:
 * the last renewal's arrival; this term's start; the moment at which this replica applied an entry that
 * called the host silent, after which nobody confirms its renewals; and likewise a revocation. */
#include "daemon/core/internal.h"

#define HOLDS_PER_ENTRY 4096

uint64_t expiry_renewal_index(Node *node, const Client *client) {
    const Member *member = state_member(node->state, client->host);
    if (!member || member->presence != PRESENCE_ONLINE || client->silenced_index > node->raft.applied)
        return 0;
    return MAX(node->raft.first_index, MAX(client->expired_index, member->revoked_index));
}

static uint64_t heard_usec(Node *node, const Member *member) {
    uint64_t renewed_usec = sequencer_client(node, member->id)->renewed_usec;
    if (renewed_usec != 0)
        return renewed_usec;
    return member->presence == PRESENCE_ONLINE ? node->raft.elected_usec
                                               : MIN(member->silent_usec, node->raft.elected_usec);
}

static void add_if_due(Node *node, GArray *ids, const Hold *hold, uint64_t since_usec) {
    if (hold->expired_in_term != node->raft.term && ids->len < HOLDS_PER_ENTRY &&
        sequencer_due(node, MAX(since_usec, hold->seen_usec) + hold_span_usec(hold)))
        g_array_append_val(ids, hold->id);
}

void expiry_run(Node *node) {
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    FOREACH_IN_TREE (Member, member, node->state->members) {
        uint64_t since_usec = heard_usec(node, member);
        FOREACH_IN_TREE (Hold, hold, member->holds) {
            if (hold->persistent || !sequencer_due(node, since_usec + hold_span_usec(hold)))
                break;
            add_if_due(node, ids, hold, since_usec);
        }
    }
    FOREACH_IN_TREE (Hold, hold, node->state->revoked)
        add_if_due(node, ids, hold, MAX(hold->revoked_usec, node->raft.elected_usec));
    if (ids->len == 0)
        return;

    /* Deciding and appending are one step: no renewal is confirmed in between. */
    Pb__Expire expire = PB__EXPIRE__INIT;
    expire.holds = (uint64_t *)(void *)ids->data;
    expire.n_holds = ids->len;
    uint64_t index = sequencer_propose(node, COMMAND(expire, EXPIRE, &expire));
    for (size_t i = 0; i < ids->len && index != 0; i++) {
        Hold *hold = g_tree_lookup(node->state->holds, &expire.holds[i]);
        hold->expired_in_term = node->raft.term;
        sequencer_client(node, hold->host)->expired_index = index;
    }
}
