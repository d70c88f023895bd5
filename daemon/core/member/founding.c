/* Single-decree Paxos among the ExpectHosts= hosts that share the key. Any two majorities of them overlap,
 * so they never found two clusters. The value is the log's first entry: the cluster's ID and first voters.
 * Only the proposer learns that it was chosen; the others see the ID in its Hello. */
#include "daemon/core/internal.h"
#include "daemon/core/profile.h"

#define FORMED_TIMEOUTS 100
#define STRAGGLER_TIMEOUTS 5

static int compare_ballots(Ballot a, Ballot b) {
    return a.round != b.round ? compare_numbers(a.round, b.round) : compare_numbers(a.host, b.host);
}

static Ballot ballot_decode(const Pb__Ballot *message) {
    return message ? (Ballot){message->round, message->host} : (Ballot){0};
}

static Pb__Ballot *ballot_encode(Ballot ballot, Pb__Ballot *message) {
    pb__ballot__init(message);
    message->round = ballot.round;
    message->host = ballot.host;
    return message;
}

/* Returns the cluster's ID, or 0 if the command is not a sound founding. */
static uint64_t read_command(ProtobufCBinaryData data, Voters *ret_voters) {
    UNPACKED Pb__Command *command = pb__command__unpack(NULL, data.len, data.data);
    HostId ids[VOTERS_MAX];
    if (!command || command->body_case != PB__COMMAND__BODY_FOUND || data.len > VOTE_MAX_BYTES - 200 ||
        command->found->n_founders == 0 || command->found->n_founders > VOTERS_MAX)
        return 0;
    for (size_t i = 0; i < command->found->n_founders; i++)
        ids[i] = command->found->founders[i]->host;
    return voters_from_ids(ids, command->found->n_founders, 1, ret_voters) ? command->found->cluster : 0;
}

static bool set_command(GBytes **command, ProtobufCBinaryData data) {
    Voters voters;
    if (read_command(data, &voters) == 0)
        return false;
    GBytes *copy = g_bytes_new(data.data, data.len);
    g_clear_pointer(command, g_bytes_unref);
    *command = copy;
    return true;
}

void founding_init(Founding *founding) {
    founding->answers = g_array_new(FALSE, FALSE, sizeof(HostId));
}

void founding_done(Founding *founding) {
    g_array_unref(founding->answers);
    g_clear_pointer(&founding->command, g_bytes_unref);
    g_clear_pointer(&founding->proposal, g_bytes_unref);
}

void node_forbid_founding(Node *node) {
    node->founding.forbidden = true;
}

uint32_t founding_expect_hosts(const Node *node) {
    return node->founding.forbidden ? 0 : node->config.expect_hosts;
}

Pb__Pledge *founding_pledge(const Node *node, PledgeMessage *storage) {
    pb__pledge__init(&storage->message);
    storage->message.promised = ballot_encode(node->founding.promised, &storage->promised);
    storage->message.accepted = ballot_encode(node->founding.accepted, &storage->accepted);
    storage->message.command = bytes_borrow(node->founding.command);
    return &storage->message;
}

bool founding_load(Node *node, const Pb__Pledge *pledge) {
    if (!pledge)
        return false;
    node->founding.promised = ballot_decode(pledge->promised);
    node->founding.accepted = ballot_decode(pledge->accepted);
    return pledge->command.len == 0 || set_command(&node->founding.command, pledge->command);
}

void founding_bootstrap(Node *node) {
    Voters voters;
    if (node->raft.log.last_index == 0 && node->founding.command && node->identity.cluster != 0 &&
        read_command(bytes_borrow(node->founding.command), &voters) == node->identity.cluster)
        raft_bootstrap(&node->raft, node->founding.command, &voters);
}

static GBytes *make_command(Node *node, const HostId *hosts, size_t n) {
    ProfileMessage profiles[VOTERS_MAX];
    Pb__Registration founders[VOTERS_MAX], *pointers[VOTERS_MAX];
    Pb__Found found = PB__FOUND__INIT;
    found.cluster = random_next(&node->seed);
    found.founders = pointers;
    found.n_founders = n;
    for (size_t i = 0; i < n; i++) {
        pb__registration__init(pointers[i] = &founders[i]);
        founders[i].host = hosts[i];
        founders[i].profile = profile_encode(host_profile(node, hosts[i]), &profiles[i]);
    }
    return message_pack(&COMMAND(found, FOUND, &found));
}

static void found(Node *node, GBytes *command) {
    Voters voters;
    g_bytes_ref(command);
    g_clear_pointer(&node->founding.command, g_bytes_unref);
    node->founding.command = command;
    identity_set_cluster(node, read_command(bytes_borrow(command), &voters));
    node_log(node, LOG_NOTICE, "member", "Founded a cluster.");
}

void founding_alone(Node *node) {
    if (node->identity.cluster != 0 || node->founding.forbidden)
        return;
    g_autoptr(GBytes) command = make_command(node, &node->raft.self, 1);
    found(node, command);
}

static int compare_ranks(const void *a, const void *b, void *node) {
    return host_outranks(node, *(const HostId *)a, *(const HostId *)b) ? -1 : 1;
}

/* This host and those that it could found with, best first. */
static GArray *list_partners(Node *node) {
    GArray *hosts = g_array_new(FALSE, FALSE, sizeof(HostId));
    g_array_append_val(hosts, node->raft.self);
    FOREACH_IN_TREE (Peer, peer, node->links.peers)
        if (peer->link && peer->link->expect_hosts == node->config.expect_hosts)
            g_array_append_val(hosts, peer->host);
    g_array_sort_with_data(hosts, compare_ranks, node);
    return hosts;
}

/* NULL if none of them may vote. */
static GBytes *choose_founders(Node *node) {
    g_autoptr(GArray) hosts = list_partners(node);
    for (size_t i = hosts->len; i-- > 0;)
        if (host_profile(node, g_array_index(hosts, HostId, i))->role == ROLE_OBSERVER)
            g_array_remove_index(hosts, i);
    return hosts->len > 0 ? make_command(node, (HostId *)(void *)hosts->data, voters_wanted(hosts->len))
                          : NULL;
}

static void send_to(Node *node, HostId host, Pb__Message message) {
    if (host == node->raft.self)
        founding_receive(node, host, &message);
    else
        route_send(node, host, LANE_URGENT, message);
}

static void propose(Node *node) {
    Founding *founding = &node->founding;
    g_autoptr(GArray) hosts = list_partners(node);
    Pb__Ballot ballot;
    Pb__Proposal proposal = PB__PROPOSAL__INIT;
    proposal.ballot = ballot_encode(founding->ballot, &ballot);
    proposal.command = bytes_borrow(founding->accepting ? founding->proposal : NULL);
    g_array_set_size(founding->answers, 0);
    for (size_t i = 0; i < hosts->len; i++)
        send_to(node, g_array_index(hosts, HostId, i), MESSAGE(proposal, PROPOSAL, &proposal));
}

static void receive_proposal(Node *node, HostId from, const Pb__Proposal *proposal) {
    Founding *founding = &node->founding;
    Ballot ballot = ballot_decode(proposal->ballot);
    if (compare_ballots(ballot, founding->promised) >= 0) {
        founding->promised = ballot;
        if (set_command(&founding->command, proposal->command))
            founding->accepted = ballot;
        journal_touch_vote(node);
        if (from != node->raft.self)
            raise_to(&founding->retry_usec,
                     node->now_usec + timeouts(node, STRAGGLER_TIMEOUTS) + 4 * node->raft.vote_latency_usec);
    }
    /* The answer that the higher ballot is waiting for comes first. */
    if (founding->answer_to == 0 || from == founding->promised.host)
        founding->answer_to = from;
}

/* Only a founder that has accepted the entry knows that it is a voter. Any majority of them must have one
 * such host in it, or nobody would ever stand for election. */
static bool founders_have_accepted(const Founding *founding) {
    Voters voters = {0};
    size_t count = 0;
    read_command(bytes_borrow(founding->proposal), &voters);
    for (size_t i = 0; i < voters.n; i++)
        count += ids_have(founding->answers, voters.ids[i]);
    return count > voters.n / 2;
}

static void receive_pledge(Node *node, HostId from, const Pb__Pledge *pledge) {
    Founding *founding = &node->founding;
    Ballot promised = ballot_decode(pledge->promised), accepted = ballot_decode(pledge->accepted);
    raise_to(&founding->highest_round, promised.round);
    if (founding->ballot.round == 0 ||
        compare_ballots(founding->accepting ? accepted : promised, founding->ballot) != 0 ||
        ids_have(founding->answers, from))
        return;
    if (!founding->accepting && compare_ballots(accepted, founding->best) > 0) {
        if (!set_command(&founding->proposal, pledge->command))
            return;
        founding->best = accepted;
    }
    g_array_append_val(founding->answers, from);
    /* Our own pledge must be among them: it is what keeps a restart from using this ballot again. */
    if (founding->answers->len <= node->config.expect_hosts / 2 ||
        !ids_have(founding->answers, node->raft.self))
        return;
    if (founding->accepting) {
        if (founders_have_accepted(founding))
            found(node, founding->proposal);
    } else if (founding->proposal || (founding->proposal = choose_founders(node))) {
        founding->accepting = true;
        propose(node);
    }
}

void founding_receive(Node *node, HostId from, const Pb__Message *message) {
    if (founding_expect_hosts(node) == 0)
        return;
    if (message->body_case == PB__MESSAGE__BODY_PROPOSAL)
        receive_proposal(node, from, message->proposal);
    else if (message->body_case == PB__MESSAGE__BODY_PLEDGE)
        receive_pledge(node, from, message->pledge);
}

/* When this host should propose, or NEVER. The wait lets a formed member answer our beacon, lets the rest
 * of the hosts arrive, and lets a better host go first. */
static uint64_t turn_usec(Node *node) {
    Founding *founding = &node->founding;
    g_autoptr(GArray) hosts = list_partners(node);
    if (hosts->len <= node->config.expect_hosts / 2 || node->config.profile.n_addresses == 0) {
        founding->quorum_usec = 0;
        return NEVER;
    }
    if (founding->quorum_usec == 0)
        founding->quorum_usec = node->now_usec;
    uint64_t when_usec = founding->quorum_usec + (hosts->len >= node->config.expect_hosts
                                                      ? timeouts(node, 1) / 4
                                                      : timeouts(node, STRAGGLER_TIMEOUTS));
    for (size_t i = 0; g_array_index(hosts, HostId, i) != node->raft.self; i++)
        when_usec += timeouts(node, 1);
    if (node->discovery.formed_usec != 0)
        raise_to(&when_usec, node->discovery.formed_usec + timeouts(node, FORMED_TIMEOUTS));
    return MAX(when_usec, founding->retry_usec);
}

void founding_flush(Node *node) {
    Founding *founding = &node->founding;
    if (node->identity.cluster != 0 || founding_expect_hosts(node) == 0 || !raft_vote_is_stored(&node->raft))
        return;
    if (founding->answer_to != 0) {
        PledgeMessage pledge;
        HostId host = founding->answer_to;
        founding->answer_to = 0;
        send_to(node, host, MESSAGE(pledge, PLEDGE, founding_pledge(node, &pledge)));
        node_wake(node);
    } else if (node_due(node, turn_usec(node))) {
        uint64_t wait_usec = timeouts(node, STRAGGLER_TIMEOUTS) << MIN(founding->attempts, 5);
        founding->attempts++;
        founding->retry_usec = node_after(node, wait_usec + random_next(&node->seed) % wait_usec);
        founding->ballot =
            (Ballot){MAX(founding->highest_round, founding->promised.round) + 1, node->raft.self};
        founding->best = (Ballot){0};
        founding->accepting = false;
        g_clear_pointer(&founding->proposal, g_bytes_unref);
        propose(node);
    }
}
