#include "tests/unit/core/story.h"

#include "daemon/core/util.h"

static World *current;

static void fail_test(void) {
    /* The failure came from within a node, which is in no state to be freed. */
    current = NULL;
    fail();
}

World *given_hosts(unsigned n_hosts) {
    const char *seed = g_getenv("COORD_SIM_SEED");
    g_clear_pointer(&current, world_free);
    world_on_failure = fail_test;
    current = world_new(seed ? g_ascii_strtoull(seed, NULL, 10) : 1, n_hosts);
    return current;
}

void form_cluster(World *world) {
    FOREACH_HOST (host, world)
        host_start(host);
    FOREACH_HOST (host, world)
        AWAIT(world, 5 * SEC, host_is_online(host) && leader_seen_by(host));
    world_run(world, 2 * SEC);
}

World *given_cluster(unsigned n_hosts) {
    World *world = given_hosts(n_hosts);
    world->hosts[0].init = true;
    FOREACH_HOST (host, world)
        host->config.expect_hosts = 0;
    form_cluster(world);
    assert_ptr_equal(sequencer(world), &world->hosts[0]);
    assert_ptr_equal(owners_leader(world), &world->hosts[0]);
    return world;
}

Call *answered(Call *call) {
    AWAIT(call->host->world, 60 * SEC, call->answered);
    return call;
}

Call *succeeds(Call *call) {
    assert_answer(call, OK);
    return call;
}

int64_t increment(Host *host) {
    return succeeds(CALL(host, COUNTER_ADD, .name = "n", .number = 1))->value;
}

Owner *queue_for(Host *host, const char *name, Pb__HoldSpec spec) {
    return succeeds(CALL(host, HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = (char *)name, .hold = &spec))
        ->owner;
}

Owner *hold(Host *host, const char *name, Pb__HoldSpec spec) {
    Owner *owner = queue_for(host, name, spec);
    AWAIT(host->world, 100 * MSEC, owner->running);
    return owner;
}

Host *sequencer(World *world) {
    Host *found = NULL;
    FOREACH_HOST (host, world)
        if (host_is_sequencer(host) && (!found || host->status.term > found->status.term))
            found = host;
    return found;
}

Host *leader_seen_by(const Host *host) {
    const Member *member = node_leader(host->node).member;
    return member ? world_host(host->world, member->id) : NULL;
}

const Member *member_seen_by(const Host *host, HostId id) {
    return state_member(node_state(host->node), id);
}

uint64_t disk_operations(World *world) {
    uint64_t n = 0;
    FOREACH_HOST (host, world)
        n += disk_count_operations(host->disk);
    return n;
}

void inject(Host *from, Host *to, const void *frame, size_t size) {
    LinkId link = net_link(from, to);
    assert_int_not_equal(link, 0);
    node_receive(to->node, link, frame, size, host_clock(to));
}

void inject_message(Host *from, Host *to, const void *message) {
    g_autoptr(GBytes) frame = message_pack(message);
    inject(from, to, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
}
