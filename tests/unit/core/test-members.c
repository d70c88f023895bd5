/* Who votes, and hosts that move, leave, or come back as something else. */
#include "daemon/core/rescue.h"
#include "tests/unit/core/story.h"

static void the_number_of_voters_follows_the_number_of_hosts(void **state) {
    static const unsigned n_voters[] = {1, 2, 3, 3, 5, 5};
    World *world = given_hosts(6);
    Host *h = world->hosts;
    h[0].init = true;

    for (unsigned i = 0; i < 6; i++) {
        host_start(&h[i]);
        world_run(world, 3 * SEC);
        assert_int_equal(host_count_voters(&h[i]), n_voters[i]);
        assert_int_equal(increment(&h[i]), i + 1);
    }
    for (unsigned i = 5; i > 0; i--) {
        succeeds(CALL(&h[0], MEMBER_REMOVE, .id = h[i].id));
        AWAIT(world, 3 * SEC, !h[i].node);
        assert_int_equal(h[i].halt, NODE_HALT_REMOVED);
        world_run(world, SEC);
        assert_int_equal(host_count_voters(&h[0]), n_voters[i - 1]);
    }
}

static void an_observer_replaces_a_voter_after_30_seconds(void **state) {
    World *world = given_cluster(4);
    Host *h = world->hosts, *dead = host_votes(&h[1]) ? &h[1] : &h[2], *observer = h;
    while (host_votes(observer))
        observer++;

    host_power_off(dead);
    ALWAYS(world, 29 * SEC, !host_votes(observer));
    AWAIT(world, 5 * SEC, host_votes(observer) && !node_peer(h[0].node, dead->id).voter);
    AWAIT(world, SEC, host_count_voters(&h[0]) == 3);
    assert_non_null(member_seen_by(&h[0], dead->id));
    world_run(world, 100 * MSEC);
    host_power_off(&h[0]);
    assert_int_equal(increment(observer), 1);
}

static void a_newcomer_that_dies_as_it_is_promoted_costs_no_majority(void **state) {
    World *world = given_cluster(4);
    Host *h = world->hosts, *dead = host_votes(&h[1]) ? &h[1] : &h[2], *newcomer = h;
    while (host_votes(newcomer))
        newcomer++;
    host_power_off(dead);

    AWAIT(world, 35 * SEC, node_peer(h[0].node, newcomer->id).voter);
    host_power_off(newcomer);
    assert_int_equal(increment(&h[0]), 1);
}

static void a_witness_votes_but_neither_leads_nor_holds(void **state) {
    World *world = given_hosts(3);
    Host *h = world->hosts;
    h[0].config.profile.role = ROLE_WITNESS;
    form_cluster(world);
    Host *first = owners_leader(world), *second = first == &h[1] ? &h[2] : &h[1];

    assert_answer(CALL(&h[0], HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = "lock", .hold = &LEASE(SEC)),
                  INVALID);
    host_power_off(first);
    AWAIT(world, 2 * SEC, owners_leader(world) == second);
}

static void the_sequencer_and_the_last_host_can_be_removed(void **state) {
    World *world = given_cluster(2);
    Host *h = world->hosts;

    succeeds(CALL(&h[1], MEMBER_REMOVE, .id = h[0].id));
    AWAIT(world, 3 * SEC, !h[0].node && owners_leader(world) == &h[1]);
    assert_int_equal(increment(&h[1]), 1);
    succeeds(CALL(&h[1], MEMBER_REMOVE, .id = h[1].id));
    AWAIT(world, 3 * SEC, !h[1].node);
    assert_int_equal(h[1].halt, NODE_HALT_REMOVED);
}

static void a_host_that_was_removed_while_off_learns_of_it(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    host_power_off(&h[2]);
    succeeds(CALL(&h[0], MEMBER_REMOVE, .id = h[2].id));
    world_run(world, 5 * SEC);

    host_start(&h[2]);
    AWAIT(world, 3 * SEC, !h[2].node);
    assert_int_equal(h[2].halt, NODE_HALT_REMOVED);
}

static void a_wiped_host_cannot_help_to_lose_a_write(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    HostId old_id = h[1].id;
    host_kill(&h[2]);
    assert_int_equal(increment(&h[0]), 1);
    host_kill(&h[1]);
    host_wipe(&h[1]);
    host_kill(&h[0]);

    host_start(&h[1]);
    host_start(&h[2]);
    ALWAYS(world, 10 * SEC, !sequencer(world));
    host_start(&h[0]);
    AWAIT(world, 10 * SEC, host_votes(&h[1]) && !member_seen_by(&h[0], old_id));
    assert_int_equal(increment(&h[1]), 2);
}

static void replace_disk(Host *host, Disk *disk) {
    disk_free(host->disk);
    host->disk = disk;
    host->may_halt = 1 << NODE_HALT_REJOIN;
}

static void a_clone_never_counts_as_a_second_vote(void **state) {
    World *world = given_hosts(4);
    Host *h = world->hosts, *clone = &h[3];
    h[0].init = true;
    for (unsigned i = 0; i < 3; i++)
        host_start(&h[i]);
    AWAIT(world, 5 * SEC, host_count_voters(&h[0]) == 3);
    Owner *owner = hold(&h[2], "lock", LEASE(SEC));
    replace_disk(clone, disk_copy(h[2].disk));
    clone->config.profile.machine = h[2].config.profile.machine;

    host_start(clone);
    assert_int_equal(clone->id, h[2].id);
    AWAIT(world, 5 * SEC, clone->n_halts == 1);
    ALWAYS(world, 10 * SEC, owner->running && host_votes(&h[2]));
    assert_true(host_is_online(clone) && clone->id != h[2].id);
}

static void a_copy_on_another_machine_starts_as_a_new_host(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    host_kill(&h[2]);
    replace_disk(&h[2], disk_copy(h[1].disk));

    host_start(&h[2]);
    assert_int_not_equal(h[2].id, h[1].id);
    AWAIT(world, 5 * SEC, host_votes(&h[2]));
}

/* As two machines made from one image, before either had any data. */
static void a_host_is_not_replaced_by_a_twin_that_it_has_run_beside(void **state) {
    World *world = given_hosts(3);
    Host *h = world->hosts, *twin = &h[2];
    h[0].init = true;
    twin->config.profile.machine = h[1].config.profile.machine;
    g_strlcpy(twin->config.profile.name, h[1].config.profile.name, sizeof twin->config.profile.name);
    FOREACH_HOST (host, world) {
        host_start(host);
        world_run(world, 2 * SEC);
    }
    hold(&h[1], "reboot", HOLD_SPEC(.persistent = true));
    Owner *next = queue_for(twin, "reboot", LEASE(SEC));

    for (unsigned i = 0; i < 2; i++) {
        host_power_off(&h[1]);
        ALWAYS(world, 5 * SEC, !next->running);
        form_cluster(world);
    }
    assert_int_equal(h[1].n_halts, 0);
}

static void note_status(void *userdata, const Pb__Result *result) {
    *(Pb__Result__Status *)userdata = result->status;
}

static void a_host_that_has_just_started_does_not_split_its_cluster(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    host_kill(&h[2]);
    world->weather.delay_usec = 10 * MSEC;
    host_start(&h[2]);

    /* Each moment up to its being online, with and without a known sequencer. */
    for (unsigned i = 0; !host_is_online(&h[2]); i++) {
        assert_in_range(i, 0, 200);
        BackupPart part;
        uint64_t restore_id;
        assert_int_equal(node_backup_next(h[2].node, 0, &part), 0);
        g_autoptr(GBytes) chunk = part.chunk;
        assert_true(part.last);
        assert_int_equal(node_restore_add(h[2].node, 0, g_bytes_get_data(chunk, NULL),
                                          g_bytes_get_size(chunk), &restore_id),
                         0);

        Pb__Result__Status recovered = STATUS(OK), restored = STATUS(OK);
        node_refound(h[2].node, 0, note_status, &recovered);
        node_refound(h[2].node, restore_id, note_status, &restored);
        world_run(world, 5 * MSEC);
        assert_true(recovered != STATUS(OK) && restored != STATUS(OK));
    }
}

static void roll_back(World *world, bool restarted_since) {
    Host *h = world->hosts;
    HostId old_id = h[2].id;
    Disk *backup = disk_copy(h[2].disk);
    for (unsigned i = 0; i < 2 && restarted_since; i++) {
        host_kill(&h[2]);
        form_cluster(world);
    }
    assert_int_equal(increment(&h[2]), 1);
    world_run(world, 100 * MSEC);
    host_power_off(&h[2]);
    replace_disk(&h[2], backup);

    host_start(&h[2]);
    AWAIT(world, 5 * SEC, h[2].n_halts == 1);
    AWAIT(world, 10 * SEC, host_votes(&h[2]) && !member_seen_by(&h[0], old_id));
    assert_int_equal(increment(&h[2]), 2);
}

static void a_host_that_forgot_what_it_acknowledged_rejoins(void **state) {
    roll_back(given_cluster(3), false);
}

static void a_host_that_forgot_its_last_starts_rejoins(void **state) {
    roll_back(given_cluster(3), true);
}

static void a_host_carries_on_at_a_new_address(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Address address = h[0].address;
    address.ip[15] = 200;

    net_move(&h[0], &address);
    AWAIT(world, 3 * SEC, address_compare(member_seen_by(&h[1], h[0].id)->profile.addresses, &address) == 0);
    assert_int_equal(increment(&h[0]), 1);
}

static void a_formed_cluster_survives_a_blackout_without_multicast(void **state) {
    World *world = given_cluster(6);
    for (unsigned i = 0; i < 6; i++)
        increment(&world->hosts[i]);
    world->weather.beacon_loss_permille = 1000;

    FOREACH_HOST (host, world)
        host_power_off(host);
    form_cluster(world);
    assert_int_equal(increment(&world->hosts[5]), 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_number_of_voters_follows_the_number_of_hosts),
        cmocka_unit_test(an_observer_replaces_a_voter_after_30_seconds),
        cmocka_unit_test(a_newcomer_that_dies_as_it_is_promoted_costs_no_majority),
        cmocka_unit_test(a_witness_votes_but_neither_leads_nor_holds),
        cmocka_unit_test(the_sequencer_and_the_last_host_can_be_removed),
        cmocka_unit_test(a_host_that_was_removed_while_off_learns_of_it),
        cmocka_unit_test(a_wiped_host_cannot_help_to_lose_a_write),
        cmocka_unit_test(a_clone_never_counts_as_a_second_vote),
        cmocka_unit_test(a_copy_on_another_machine_starts_as_a_new_host),
        cmocka_unit_test(a_host_is_not_replaced_by_a_twin_that_it_has_run_beside),
        cmocka_unit_test(a_host_that_has_just_started_does_not_split_its_cluster),
        cmocka_unit_test(a_host_that_forgot_what_it_acknowledged_rejoins),
        cmocka_unit_test(a_host_that_forgot_its_last_starts_rejoins),
        cmocka_unit_test(a_host_carries_on_at_a_new_address),
        cmocka_unit_test(a_formed_cluster_survives_a_blackout_without_multicast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
