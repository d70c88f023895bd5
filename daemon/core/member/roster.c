/* The sequencer logs who joins, who is online, and who is gone for good. One entry per host is under way
 * at a time, so each decision is made on a state that includes the last. */
#include "daemon/core/internal.h"
#include "daemon/core/profile.h"

#define OFFLINE_TIMEOUTS 10
#define UNREACHABLE_TIMEOUTS 3

static void propose(Node *node, Client *client, Pb__Command command) {
    raise_to(&client->member_index, sequencer_propose(node, command));
}

void roster_register(Node *node, HostId from, Pb__Registration *registration) {
    const Member *member = state_member(node->state, from);
    Profile profile;
    if (registration->host != from || !profile_decode(registration->profile, &profile) ||
        (member && member->nonce == registration->nonce && member->profile_serial >= registration->serial) ||
        route_objection(node, from, registration->incarnation, registration->nonce) !=
            PB__REFUSAL__REASON__UNKNOWN)
        return;
    Client *client = sequencer_client(node, from);
    if (client->registered_index > node->raft.applied)
        return;
    if (!member && g_tree_nnodes(node->state->members) >= LIMIT_HOSTS) {
        if (!client->turned_away)
            node_log(node, LOG_WARNING, "member", "%s cannot join: the cluster has its limit of %d hosts.",
                     profile.name, LIMIT_HOSTS);
        client->turned_away = true;
        return;
    }
    client->registered_index = sequencer_propose(node, COMMAND(registration, REGISTRATION, registration));
    client->arrived_usec = node->sequencer.joined_usec = node->now_usec;
    raise_to(&client->member_index, client->registered_index);
    raft_hurry(&node->raft, from, client->registered_index);
}

void roster_follow(Node *node) {
    FOREACH_IN_TREE (Member, member, node->state->members)
        raft_add_follower(&node->raft, member->id);
    HostId host = 0;
    for (const Progress *progress;
         (progress = tree_node_value(g_tree_upper_bound(node->raft.progress, &host)));) {
        host = progress->host;
        if (!state_member(node->state, host)) {
            raft_remove_follower(&node->raft, host);
            node->links.check_usec = 0;
        }
    }
}

static Presence judge_presence(Node *node, const Member *member, const Client *client) {
    const Progress *progress = raft_progress(&node->raft, member->id);
    if (!progress)
        return PRESENCE_ONLINE;
    uint64_t heard_usec = MAX(progress->heard_usec, MAX(client->renewed_usec, client->arrived_usec));
    uint64_t patience_usec =
        timeouts(node, route_exists(node, member->id) ? OFFLINE_TIMEOUTS : UNREACHABLE_TIMEOUTS);
    if (node->now_usec >= MAX(heard_usec, node->raft.elected_usec) + patience_usec)
        return PRESENCE_OFFLINE;
    /* An offline host must be heard anew, not merely be within a patience that has since grown. */
    if (heard_usec != 0 && (member->presence == PRESENCE_ONLINE || heard_usec >= client->silenced_usec))
        return PRESENCE_ONLINE;
    /* Rule 4: on record early, so that it counts even if this term is short. */
    const Hold *hold = tree_node_value(g_tree_node_first(member->holds));
    if (member->presence == PRESENCE_ONLINE && hold && !hold->persistent &&
        sequencer_due(node, node->sequencer.serving_usec + timeouts(node, 1) / 2))
        return PRESENCE_SILENT;
    return member->presence;
}

bool member_is_later_namesake(const Member *member, const Member *old) {
    return member->joined_revision > old->joined_revision &&
           g_str_equal(member->profile.name, old->profile.name) &&
           member->profile.addresses[0].port == old->profile.addresses[0].port;
}

/* A wiped or reinstalled host comes back under a new ID, with its old name and its machine or address. */
static bool has_come_back(const Node *node, const Member *old) {
    const Profile *was = &old->profile;
    FOREACH_IN_TREE (Member, member, node->state->members) {
        const Profile *is = &member->profile;
        if (member->presence == PRESENCE_ONLINE && member_is_later_namesake(member, old) &&
            (is->machine == was->machine || profile_has_address(is, &was->addresses[0])))
            return true;
    }
    return false;
}

static bool may_forget(Node *node, const Member *member, Client *client) {
    const Progress *progress = raft_progress(&node->raft, member->id);
    if (client->leaving_index == 0) {
        client->leaving_index = node->raft.applied;
        raft_hurry(&node->raft, member->id, client->leaving_index);
    }
    /* It hears first that it is leaving, so that its caller gets an answer. */
    return progress && g_tree_nnodes(member->holds) == 0 && !host_is_voter(node, member->id) &&
           raft_voters(&node->raft)->index <= node->raft.commit &&
           (progress->applied >= client->leaving_index || !raft_is_live(&node->raft, member->id));
}

void roster_run(Node *node) {
    FOREACH_IN_TREE (Member, member, node->state->members) {
        Client *client = sequencer_client(node, member->id);
        if (client->member_index > node->raft.applied)
            continue;
        Pb__SetPresence change = PB__SET_PRESENCE__INIT;
        change.host = member->id;
        change.presence = judge_presence(node, member, client);
        if (change.presence != member->presence) {
            propose(node, client, COMMAND(presence, PRESENCE, &change));
            if (change.presence != PRESENCE_ONLINE) {
                client->silenced_index = client->member_index;
                client->silenced_usec = node->now_usec;
            }
        } else if (member->leaving) {
            if (may_forget(node, member, client))
                propose(node, client, COMMAND(forget, FORGET, member->id));
        } else if (member->presence == PRESENCE_OFFLINE && has_come_back(node, member)) {
            propose(node, client, COMMAND(replace, REPLACE, member->id));
        }
    }
}
