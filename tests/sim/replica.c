#include "tests/sim/replica.h"

#include "tests/sim/host.h"
#include "tests/sim/ledger.h"
#include "tests/sim/model.h"
#include "tests/sim/owner.h"

#include <inttypes.h>

static void read_voters(Host *host) {
    World *world = host->world;
    uint64_t voters = 0;
    for (unsigned i = 0; i < world->n_ids; i++)
        if (node_peer(host->node, world->ids[i]).voter)
            voters |= UINT64_C(1) << i;
    if (voters != host->voters) {
        TRACE(host, "counts on voters %#" PRIx64, voters);
        if (host_is_sequencer(host))
            tally(voters & ~host->voters ? "log: voter added" : "log: voter dropped");
        world_note_delicate(host);
    }
    host->voters = voters;
}

static void on_status_changed(void *userdata) {
    Host *host = userdata;
    host->told_status = node_status(host->node);
    read_voters(host);
}

static void on_leader_changed(void *userdata) {
    Host *host = userdata;
    NodeLeader leader = node_leader(host->node);
    TRACE(host, "sees leader %s, token %" PRIu64, leader.member ? leader.member->profile.name : "none",
          leader.token);
    host->told_leader_token = leader.token;
    owners_check_leader(host);
}

static void on_hold_changed(void *userdata, const HoldStatus *status) {
    owners_hold_changed(userdata, status);
}

static void on_event(void *userdata, const Event *event) {
    Host *host = userdata;
    if (!event) {
        TRACE(host, "skips to revision %" PRIu64, state_revision(node_state(host->node)));
        if (host->event_revision != 0)
            tally("log: snapshot installed while running");
        host->event_revision = 0;
        host->skipped_events = true;
        world_note_delicate(host);
        return;
    }
    REQUIRE(host->world, host->event_revision == 0 || event->revision == host->event_revision + 1,
            "h%u reports revision %" PRIu64 " after %" PRIu64, host->index, event->revision,
            host->event_revision);
    host->event_revision = event->revision;
    ledger_add(host, event);
}

void replica_attach(Host *host) {
    host->event_revision = host->told_leader_token = host->last_effect_revision = host->last_effect_call = 0;
    host->status = host->told_status = (NodeStatus){0};
    node_set_client(host->node,
                    &(NodeClient){host, on_status_changed, on_leader_changed, on_hold_changed, on_event});
}

void replica_started(Host *host) {
    host->status = node_status(host->node);
    host->id = host->status.host;
    world_id_bit(host->world, host->id);
    read_voters(host);
}

void replica_check(Host *host) {
    World *world = host->world;
    NodeStatus before = host->status, now = host->status = node_status(host->node);
    REQUIRE(world, !now.diverged || host->may_diverge, "P3: h%u has diverged", host->index);
    REQUIRE(world, now.host == host->id, "h%u has changed its ID", host->index);
    REQUIRE(world, now.term >= before.term && now.applied_index >= before.applied_index,
            "the term or applied index of h%u fell", host->index);
    REQUIRE(world, now.state == host->told_status.state && now.sequencer == host->told_status.sequencer,
            "P5: the status of h%u changed unannounced", host->index);
    REQUIRE(world, node_leader(host->node).token == host->told_leader_token,
            "P5: the leader changed unannounced on h%u", host->index);
    if (now.sequencer != before.sequencer || now.term != before.term || now.state != before.state) {
        const Host *sequencer = world_host(world, now.sequencer);
        TRACE(host, "is in state %d and term %" PRIu64 " under h%d", now.state, now.term,
              sequencer ? (int)sequencer->index : -1);
        if (now.sequencer != 0)
            ledger_add_sequencer(host);
        if (now.state == NODE_NO_QUORUM && before.state != NODE_NO_QUORUM)
            tally("status: no quorum");
        if (now.sequencer == host->id)
            world_note_delicate(host);
    }
    if (now.applied_index != before.applied_index || host->skipped_events) {
        /* A node with work left over may be halfway through an entry. */
        if (host->flush_due_usec > host_clock(host))
            ledger_add_digest(host);
        else
            tally("log: applying took several flushes");
        if (host->skipped_events || random_percent(world, 1))
            model_check_replica(host);
        host->skipped_events = false;
    }
    if (now.state == NODE_ONLINE && random_percent(world, 1))
        REQUIRE(world, !host_lacks_majority_since(host, host->stalled_until_usec),
                "P5: h%u calls itself online without a majority", host->index);
}

void replica_check_halt(Host *host, NodeHalt why) {
    World *world = host->world;
    if (why == NODE_HALT_STOPPED)
        REQUIRE(world, host->stopping, "h%u stopped unasked", host->index);
    else
        REQUIRE(world, host->may_halt & (1 << why), "P6: h%u halted for no reason (%d)", host->index, why);
}
