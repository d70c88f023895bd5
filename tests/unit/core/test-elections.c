/* Founding, rank, and who may displace whom. */
#include "tests/unit/core/story.h"

static bool all_name(World *world, const Host *leader) {
    FOREACH_HOST (host, world)
        if (host->node && leader_seen_by(host) != leader)
            return false;
    return true;
}

static void five_hosts_start_one_by_one(void **state) {
    World *world = given_hosts(5);
    Host *h = world->hosts;
    /* The better ranked come later. */
    for (unsigned i = 4; i > 2; i--) {
        host_start(&h[i]);
        ALWAYS(world, 5 * SEC, !sequencer(world) && all_name(world, NULL));
    }
    host_start(&h[2]);
    AWAIT(world, 2 * SEC, all_name(world, &h[2]));
    uint64_t token = node_leader(h[2].node).token;

    host_start(&h[1]);
    ALWAYS(world, 5 * SEC, owners_leader(world) == &h[2]);
    host_start(&h[0]);
    ALWAYS(world, 5 * SEC, owners_leader(world) == &h[2]);
    assert_true(all_name(world, &h[2]));
    assert_int_equal(node_leader(h[0].node).token, token);
}

static void the_next_port_succeeds_and_keeps_the_lead(void **state) {
    World *world = given_hosts(3);
    Host *h = world->hosts;
    FOREACH_HOST (host, world) {
        host->address = h[0].address;
        host->address.port = 10000 + 1001 * host->index;
    }
    h[0].init = true;
    form_cluster(world);
    assert_true(all_name(world, &h[0]));

    host_kill(&h[0]);
    AWAIT(world, 1300 * MSEC, all_name(world, &h[1]));
    assert_ptr_equal(sequencer(world), &h[1]);
    host_start(&h[0]);
    ALWAYS(world, 10 * SEC, owners_leader(world) == &h[1] && sequencer(world) == &h[1]);
    assert_true(all_name(world, &h[1]));
}

static World *given_cluster_that_prefers_h2(void) {
    World *world = given_hosts(3);
    world->hosts[0].init = true;
    world->hosts[2].config.profile.priority = 1;
    host_start(&world->hosts[0]);
    AWAIT(world, SEC, owners_leader(world));
    form_cluster(world);
    return world;
}

static void priority_beats_a_smaller_address(void **state) {
    World *world = given_cluster_that_prefers_h2();
    Host *h = world->hosts;

    host_power_off(&h[0]);
    AWAIT(world, 1300 * MSEC, all_name(world, &h[2]));
    assert_ptr_equal(sequencer(world), &h[2]);
}

static void a_newer_log_beats_priority(void **state) {
    World *world = given_cluster_that_prefers_h2();
    Host *h = world->hosts;
    host_kill(&h[2]);
    increment(&h[0]);

    host_power_off(&h[0]);
    host_start(&h[2]);
    AWAIT(world, 2 * SEC, sequencer(world));
    assert_ptr_equal(sequencer(world), &h[1]);
    AWAIT(world, SEC, host_is_online(&h[2]));
    assert_int_equal(increment(&h[2]), 2);
}

static void a_minority_neither_leads_nor_serves(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    net_isolate(&h[0]);
    Call *read = call_read(&h[0]);
    assert_int_equal(increment(&h[1]), 1);

    assert_answer(read, NO_QUORUM);
    assert_int_equal(h[0].status.state, NODE_NO_QUORUM);
    assert_answer(CALL(&h[0], COUNTER_ADD, .name = "n", .number = 1), NO_QUORUM);
    assert_null(leader_seen_by(&h[0]));
    net_heal(world);
    AWAIT(world, 5 * SEC, all_name(world, &h[1]));
    assert_int_equal(increment(&h[0]), 2);
}

static void four_hosts_split_in_half_found_nothing(void **state) {
    World *world = given_hosts(4);
    Host *h = world->hosts;
    for (unsigned i = 0; i < 4; i++)
        net_cut(&h[i / 2], &h[2 + i % 2]);
    FOREACH_HOST (host, world)
        host_start(host);

    ALWAYS(world, 10 * SEC, !sequencer(world));
    net_heal(world);
    AWAIT(world, 5 * SEC, owners_leader(world) && all_name(world, owners_leader(world)));
}

static void observers_found_no_cluster_that_its_voter_has_not_heard_of(void **state) {
    World *world = given_hosts(3);
    Host *h = world->hosts;
    h[0].config.profile.role = h[1].config.profile.role = ROLE_OBSERVER;
    FOREACH_HOST (host, world)
        host_start(host);
    AWAIT(world, SEC, net_link(&h[0], &h[2]));
    disk_stall(&h[2], SEC, false);
    world_run(world, 900 * MSEC);

    host_kill(&h[2]);
    host_start(&h[2]);
    AWAIT(world, 20 * SEC, owners_leader(world));
}

static void one_cut_link_is_relayed(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *owner = hold(&h[2], "lock", LEASE(SEC));
    uint64_t term = h[0].status.term;

    net_cut(&h[0], &h[2]);
    ALWAYS(world, 5 * SEC, owner->running);
    assert_int_equal(increment(&h[2]), 1);
    assert_true(node_peer(h[2].node, h[0].id).relayed);
    net_heal(world);
    AWAIT(world, 10 * SEC, !node_peer(h[2].node, h[0].id).relayed);
    assert_int_equal(h[0].status.term, term);
}

static void a_host_that_hears_by_a_relay_answers_by_it(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    net_cut(&h[0], &h[2]);
    world_run(world, 3 * SEC);

    /* A direct link comes up, and fails when only the follower has heard the other's Hello. */
    net_heal(world);
    AWAIT(world, 5 * SEC, net_link(&h[0], &h[2]) || net_link(&h[2], &h[0]));
    net_set_cut(&h[2], &h[0], true);
    AWAIT(world, 10 * MSEC, !node_peer(h[2].node, h[0].id).relayed);
    net_cut(&h[0], &h[2]);
    host_stall(&h[2], 50 * MSEC);
    net_reset(&h[0], &h[2]);
    world_run(world, 2 * SEC);
    assert_int_equal(increment(&h[2]), 1);
}

static void a_failover_keeps_the_links_between_the_survivors(void **state) {
    World *world = given_hosts(3);
    Host *h = world->hosts;
    world->weather.multicast = false;
    h[0].init = true;
    form_cluster(world);
    LinkId link = net_link(&h[1], &h[2]);

    host_kill(&h[0]);
    AWAIT(world, 25 * MSEC, sequencer(world));
    ALWAYS(world, SEC, net_link(&h[1], &h[2]) == link);
}

static void a_transfer_moves_the_lead_and_a_drain_keeps_it_away(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;

    succeeds(CALL(&h[1], LEADER_TRANSFER, .id = h[2].id));
    AWAIT(world, 20 * MSEC, all_name(world, &h[2]));
    succeeds(CALL(&h[1], MEMBER_DRAIN, .id = h[0].id, .number = 1));
    assert_answer(CALL(&h[1], LEADER_TRANSFER, .id = h[0].id), CONFLICT);
    assert_answer(CALL(&h[1], LEADER_TRANSFER, .id = 12345), NOT_FOUND);
    succeeds(CALL(&h[1], MEMBER_DRAIN, .id = h[2].id, .number = 1));
    AWAIT(world, 20 * MSEC, all_name(world, &h[1]));
}

static void slow_disks_cause_no_election_storm(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    uint64_t term = h[0].status.term;
    world->weather.sync_usec = 800 * MSEC;

    for (unsigned i = 0; i < 5; i++)
        increment(&h[1]);
    assert_int_equal(h[1].status.term, term);
    host_power_off(&h[0]);
    AWAIT(world, 10 * SEC, all_name(world, &h[1]) || all_name(world, &h[2]));
    assert_in_range(h[1].status.term, term + 1, term + 3);
}

static void a_sequencer_with_a_full_disk_steps_aside(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;

    disk_stall(&h[0], 10 * SEC, true);
    assert_int_equal(increment(&h[1]), 1);
    AWAIT(world, SEC, sequencer(world) != &h[0] && h[0].status.disk_trouble);
    AWAIT(world, 11 * SEC, !h[0].status.disk_trouble);
    assert_int_equal(increment(&h[0]), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(five_hosts_start_one_by_one),
        cmocka_unit_test(the_next_port_succeeds_and_keeps_the_lead),
        cmocka_unit_test(priority_beats_a_smaller_address),
        cmocka_unit_test(a_newer_log_beats_priority),
        cmocka_unit_test(a_minority_neither_leads_nor_serves),
        cmocka_unit_test(four_hosts_split_in_half_found_nothing),
        cmocka_unit_test(observers_found_no_cluster_that_its_voter_has_not_heard_of),
        cmocka_unit_test(one_cut_link_is_relayed),
        cmocka_unit_test(a_host_that_hears_by_a_relay_answers_by_it),
        cmocka_unit_test(a_failover_keeps_the_links_between_the_survivors),
        cmocka_unit_test(a_transfer_moves_the_lead_and_a_drain_keeps_it_away),
        cmocka_unit_test(slow_disks_cause_no_election_storm),
        cmocka_unit_test(a_sequencer_with_a_full_disk_steps_aside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
