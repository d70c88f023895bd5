/* A host is a random ID, and each start of it has a number and a nonce. A start registers through the log,
 * which also proves that the replica has caught up, and only then serves. */
#include "daemon/core/internal.h"
#include "daemon/core/profile.h"

#define STOP_USEC (400 * MSEC)

void identity_start(Node *node) {
    if (node->raft.self == 0)
        node->raft.self = random_next(&node->seed);
    node->identity.incarnation++;
    node->identity.nonce = random_next(&node->seed);
    node->identity.serial = 1;
    journal_touch_vote(node);
}

void identity_set_cluster(Node *node, uint64_t cluster) {
    node->identity.cluster = cluster;
    node->links.hello_due = true;
    journal_touch_vote(node);
    founding_bootstrap(node);
    discovery_hurry(node);
}

const Member *identity_member(const Node *node) {
    const Member *member = state_member(node->state, node->raft.self);
    return member && node->started && member->nonce == node->identity.nonce ? member : NULL;
}

bool identity_may_ask(const Node *node) {
    return node->identity.registered && !node->halted && node->raft.leader != 0;
}

static bool sequencer_serves(const Node *node) {
    return node->raft.leader != 0 && log_term(&node->raft.log, node->raft.applied) == node->raft.term;
}

bool identity_may_send(const Node *node) {
    return identity_may_ask(node) && sequencer_serves(node);
}

static void register_again(Node *node) {
    node->identity.serial++;
    node->identity.register_usec = 0;
    node_wake(node);
}

void node_set_addresses(Node *node, const Address *addresses, size_t n_addresses) {
    Profile profile = node->config.profile;
    profile.n_addresses = MIN(n_addresses, ADDRESSES_MAX);
    memset(profile.addresses, 0, sizeof profile.addresses);
    for (size_t i = 0; i < profile.n_addresses; i++)
        profile.addresses[i] = addresses[i];
    if (profile_equal(&profile, &node->config.profile))
        return;
    node->config.profile = profile;
    node->links.hello_due = node->shown.stale = true;
    register_again(node);
    discovery_hurry(node);
}

void node_set_key_step(Node *node, uint64_t step) {
    node->identity.key_step = step;
    node->identity.key_step_usec = node->now_usec;
    node->links.check_usec = 0;
    register_again(node);
}

void node_stop(Node *node) {
    node->identity.stopping = true;
    node->holds.check_usec = node->sequencer.duties_usec = 0;
    register_again(node);
}

void identity_refused(Node *node, Pb__Refusal__Reason reason) {
    if (reason == PB__REFUSAL__REASON__REMOVED)
        node_halt(node, NODE_HALT_REMOVED, "This host has been removed from the cluster.");
    else if (reason == PB__REFUSAL__REASON__REPLACED)
        node_halt(node, NODE_HALT_REJOIN, "Another host has taken this one's place. Joining as a new host.");
    else if (reason == PB__REFUSAL__REASON__DUPLICATE)
        node_halt(node, NODE_HALT_REJOIN,
                  "This host's data is a clone or an old copy: the cluster knows another start with its ID. "
                  "Joining as a new host.");
}

/* Machines made from one image may share a name and a machine ID, so the later one looks like this host
 * after a wipe, and would replace it at its next reboot. We know better, and stop claiming that machine ID.
 */
void identity_look_for_twin(Node *node) {
    const Member *self = state_member(node->state, node->raft.self);
    if (!self || node->identity.has_twin)
        return;
    FOREACH_IN_TREE (Member, member, node->state->members)
        node->identity.has_twin |=
            member->profile.machine == node->config.profile.machine && member_is_later_namesake(member, self);
    if (node->identity.has_twin)
        register_again(node);
}

void identity_update(Node *node) {
    Identity *identity = &node->identity;
    identity->registered |= identity_member(node) != NULL;
    if (identity->epoch_sequencer != node->raft.leader || identity->epoch_term != node->raft.term) {
        identity->epoch_sequencer = node->raft.leader;
        identity->epoch_term = node->raft.term;
        identity->epoch++;
    }
}

static void send_registration(Node *node) {
    Identity *identity = &node->identity;
    g_autoptr(GArray) kept = holds_list(node);
    ProfileMessage profile;
    Pb__Registration registration = PB__REGISTRATION__INIT;
    registration.host = node->raft.self;
    registration.incarnation = identity->incarnation;
    registration.nonce = identity->nonce;
    registration.serial = identity->serial;
    registration.profile = profile_encode(&node->config.profile, &profile);
    if (identity->has_twin)
        registration.profile->machine = node->raft.self;
    registration.key_step = identity->key_step;
    registration.stopping = identity->stopping;
    registration.kept_holds = (uint64_t *)(void *)kept->data;
    registration.n_kept_holds = identity->registered ? 0 : kept->len;
    route_send(node, identity->known_sequencer, LANE_URGENT,
               MESSAGE(registration, REGISTRATION, &registration));
}

/* A host that is not yet a member gets no heartbeats, and knows the sequencer only by hearsay. */
static void flush_registration(Node *node) {
    Identity *identity = &node->identity;
    if (node->raft.leader != 0)
        identity->known_sequencer = node->raft.leader;
    /* A sequencer drops it until it serves, so the moment at which that shows counts as a new epoch. */
    uint64_t epoch = 2 * identity->epoch + sequencer_serves(node);
    if (identity->known_sequencer == 0 ||
        (identity->register_epoch == epoch && !node_due(node, identity->register_usec)))
        return;
    identity->register_epoch = epoch;
    identity->register_usec = node_after(node, timeouts(node, 1));
    send_registration(node);
}

static void flush_stop(Node *node, bool announced) {
    Identity *identity = &node->identity;
    if (identity->stop_usec == 0)
        identity->stop_usec = node->now_usec + STOP_USEC;
    /* After a hand-over we stay until the heir leads, because it may need our vote. */
    bool handed_over = node->raft.role == RAFT_LEADER ? voters_heir(node) == 0 : node->raft.leader != 0;
    if (node->shown.state != NODE_ONLINE || (announced && handed_over) || node_due(node, identity->stop_usec))
        node_halt(node, NODE_HALT_STOPPED, "Stopped.");
}

void identity_flush(Node *node) {
    Identity *identity = &node->identity;
    const Member *member = identity_member(node);
    bool announced = member && member->profile_serial == identity->serial;
    if (!announced && node->journal.awake)
        flush_registration(node);

    if (node->raft.rolled_back)
        node_halt(node, NODE_HALT_REJOIN,
                  "This host's disk lacks entries that it once acknowledged. Joining as a new host.");
    else if (member && member->leaving && g_tree_nnodes(node->state->members) == 1)
        identity_refused(node, PB__REFUSAL__REASON__REMOVED);
    else if (!member)
        identity_refused(node,
                         route_objection(node, node->raft.self, identity->incarnation, identity->nonce));
    if (identity->stopping)
        flush_stop(node, announced);
}
