/* The nine lease rules. */
#include "tests/unit/core/story.h"

#include "daemon/core/util.h"

static void rule_1_renewals_keep_holds_without_the_disk(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *brief = hold(&h[1], "brief", LEASE(200 * MSEC)),
          *lasting = hold(&h[1], "lasting", LEASE(10 * SEC));
    world_run(world, SEC);
    uint64_t n_operations = disk_operations(world);
    FOREACH_HOST (host, world)
        disk_stall(host, 30 * SEC, false);

    ALWAYS(world, 20 * SEC, brief->status.state == HOLD_HELD && lasting->status.state == HOLD_HELD);
    assert_int_equal(disk_operations(world), n_operations);
}

static void rule_1_a_sequencer_without_a_majority_confirms_nothing(void **state) {
    World *world = given_cluster(5);
    Host *h = world->hosts;
    Owner *owner = hold(&h[1], "lock", LEASE(SEC));
    for (unsigned near = 0; near < 2; near++)
        for (unsigned far = 2; far < 5; far++)
            net_cut(&h[near], &h[far]);
    uint64_t cut_usec = host_clock(&h[1]);

    assert_answer(call_renew(&h[1]), NO_QUORUM);
    assert_true(owner->status.deadline_usec <= cut_usec + SEC);
}

static void rule_2_the_deadline_counts_from_the_sending_of_the_renewal(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    world->weather.delay_usec = 10 * MSEC;
    Owner *owner = hold(&h[1], "lock", LEASE(10 * SEC));
    world_run(world, 100 * MSEC);

    uint64_t sent_usec = host_clock(&h[1]);
    succeeds(call_renew(&h[1]));
    assert_true(host_clock(&h[1]) > sent_usec + 35 * MSEC);
    assert_in_range(owner->status.deadline_usec, sent_usec + 10 * SEC, sent_usec + 10 * SEC + MSEC);
}

static void rule_3_a_renewal_does_not_count_past_an_uncommitted_expiry(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *first = hold(&h[2], "lock", LEASE(SEC)), *second = queue_for(&h[1], "lock", LEASE(200 * MSEC));
    /* Its host sleeps through the grant, and wakes while the expiry is stuck on the disks. */
    succeeds(call_renew(&h[1]));
    host_stall(&h[1], 300 * MSEC);
    owner_finish(first);
    world_run(world, 100 * MSEC);
    assert_true(state_hold(node_state(h[0].node), second->status.id)->token != 0 && !second->running);
    FOREACH_HOST (host, world)
        disk_stall(host, SEC, false);

    ALWAYS(world, 4 * SEC, !second->running);
    assert_int_equal(second->status.state, HOLD_LOST);
}

static void rule_3_a_renewal_does_not_count_past_a_revocation(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *owner = hold(&h[1], "lock", LEASE(SEC));
    /* From here on the holder hears heartbeats and confirmations, but entries take seconds to reach it. */
    static uint8_t value[512 * KIB];
    h[1].bytes_per_msec = 100;
    succeeds(CALL(&h[0], KEY_SET, .name = "/large", .value = {sizeof value, value}));
    succeeds(CALL(&h[0], HOLD_BREAK, .kind = PB__KIND__LOCK, .name = "lock"));
    uint64_t broken_usec = host_clock(&h[1]);

    AWAIT(world, 2 * SEC, !owner->running);
    assert_true(owner->status.deadline_usec <= broken_usec + SEC);
}

static void rule_3_a_confirmation_that_names_a_lost_entry_holds_up_no_other(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *lasting = hold(&h[2], "lasting", LEASE(3 * SEC));
    hold(&h[2], "brief", LEASE(200 * MSEC));
    /* The sequencer's log grows, with the brief hold's expiry last, but none of it leaves the host. */
    static uint8_t value[64 * KIB];
    h[1].bytes_per_msec = h[2].bytes_per_msec = 1;
    for (unsigned i = 0; i < 20; i++) {
        CALL(&h[0], KEY_SET, .name = "/large", .value = {sizeof value, value});
        world_run(world, MSEC);
    }
    host_stall(&h[2], 300 * MSEC);
    world_run(world, SEC);
    Call *renewal = call_renew(&h[2]);
    world_run(world, 10 * MSEC);

    host_power_off(&h[0]);
    net_reset(&h[0], &h[1]);
    net_reset(&h[0], &h[2]);
    h[1].bytes_per_msec = h[2].bytes_per_msec = 100 * KIB;
    ALWAYS(world, 10 * SEC, lasting->running);
    assert_true(renewal->answered && renewal->status == STATUS(OK));
}

static void confirm(Host *from, Host *to, uint64_t sent_usec, uint64_t index) {
    Pb__Ask ask = PB__ASK__INIT;
    ask.nonce = member_seen_by(to, to->id)->nonce;
    ask.renew = true;
    ask.sent_usec = sent_usec;
    Pb__Confirm confirmation = PB__CONFIRM__INIT;
    confirmation.ask = &ask;
    confirmation.renew_index = index;
    inject_message(from, to, &MESSAGE(confirm, CONFIRM, &confirmation));
}

static void rule_3_a_late_confirmation_does_not_displace_a_newer_one(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *owner = hold(&h[2], "lock", LEASE(60 * SEC));
    world_run(world, SEC);
    uint64_t now_usec = host_clock(&h[2]), applied = h[2].status.applied_index;

    confirm(&h[0], &h[2], now_usec, applied + 1);
    confirm(&h[1], &h[2], now_usec - 100 * MSEC, applied);
    world_run(world, MSEC);
    assert_int_equal(owner->status.deadline_usec, now_usec - 100 * MSEC + 60 * SEC);
    increment(&h[2]);
    assert_int_equal(owner->status.deadline_usec, now_usec + 60 * SEC);
}

static void rule_4_a_silent_hosts_hold_ends_after_lease_and_allowance(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *silent = hold(&h[1], "lock", LEASE(2 * SEC, .stop_allowance_usec = SEC));
    Owner *next = queue_for(&h[2], "lock", LEASE(SEC));
    succeeds(call_renew(&h[1]));
    net_isolate(&h[1]);
    uint64_t cut_usec = world->now_usec;

    AWAIT(world, 5 * SEC, next->running);
    assert_true(silent->ended_usec < next->started_usec);
    assert_in_range(next->started_usec - cut_usec, 3040 * MSEC, 3150 * MSEC);
}

static void rule_4_repeated_elections_do_not_keep_a_dead_hosts_hold(void **state) {
    World *world = given_cluster(5);
    Host *h = world->hosts;
    Owner *dead = hold(&h[4], "lock", LEASE(5 * SEC));
    host_power_off(&h[4]);

    for (unsigned i = 0; i < 8; i++) {
        Host *old = sequencer(world);
        host_stall(old, 300 * MSEC);
        world_run(world, SEC);
        assert_ptr_not_equal(sequencer(world), old);
    }
    assert_int_not_equal(ledger_hold(world->ledger, dead->status.id)->ended_revision, 0);
}

/* Replicas time its holds from that entry, so a confirmation would outlast what the next sequencer allows. */
static void rule_4_a_host_that_is_on_record_as_silent_is_not_confirmed(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *owner = hold(&h[2], "lock", LEASE(10 * SEC));
    host_stall(&h[2], 1500 * MSEC);
    AWAIT(world, 1400 * MSEC, member_seen_by(&h[1], h[2].id)->presence != PRESENCE_ONLINE);
    uint64_t deadline_usec = owner->status.deadline_usec;
    disk_stall(&h[0], 5 * SEC, false);
    disk_stall(&h[1], 5 * SEC, false);

    ALWAYS(world, 4 * SEC, owner->status.deadline_usec <= deadline_usec + 10 * MSEC);
    AWAIT(world, 2 * SEC, owner->status.deadline_usec > deadline_usec + SEC);
}

static void rule_5_a_release_hands_over_at_once(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *first = hold(&h[1], "lock", LEASE(10 * SEC, .stop_allowance_usec = 5 * SEC));
    Owner *next = queue_for(&h[2], "lock", LEASE(10 * SEC));

    owner_finish(first);
    AWAIT(world, 5 * MSEC, next->running);
    assert_true(next->status.token > first->status.token);
}

static void rule_5_a_broken_hold_keeps_its_slot_but_not_its_token(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *broken = hold(&h[1], "lock", LEASE(SEC, .stop_allowance_usec = SEC));
    Owner *next = queue_for(&h[2], "lock", LEASE(SEC));
    host_stall(&h[1], 10 * SEC);

    succeeds(CALL(&h[0], HOLD_BREAK, .kind = PB__KIND__LOCK, .name = "lock"));
    assert_answer(CALL(&h[0], KEY_SET, .name = "/fenced", .if_token = broken->status.token), STALE_TOKEN);
    ALWAYS(world, 1500 * MSEC, !next->running);
    AWAIT(world, SEC, next->running);
}

static void rule_5_a_vanished_owner_is_released_after_its_allowance(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *vanished = hold(&h[1], "lock", LEASE(200 * MSEC, .stop_allowance_usec = 2 * SEC));
    Owner *next = queue_for(&h[2], "lock", LEASE(SEC));

    owner_vanish(vanished);
    ALWAYS(world, 1980 * MSEC, !next->running);
    AWAIT(world, 100 * MSEC, next->running);
}

static void rule_6_a_hold_past_its_deadline_never_revives(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *owner = hold(&h[1], "lock", LEASE(SEC, .stop_allowance_usec = 10 * SEC));

    /* The cluster still has the hold when its host is back. */
    host_stall(&h[1], 1500 * MSEC);
    world_run(world, 2 * SEC);
    assert_non_null(state_hold(node_state(h[0].node), owner->status.id));
    succeeds(call_renew(&h[1]));
    assert_int_equal(owner->status.state, HOLD_LOST);
}

static void rule_6_no_grant_revives_when_the_majority_returns(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *old = hold(&h[2], "lock", LEASE(SEC));
    uint64_t leader_token = node_leader(h[2].node).token;
    host_kill(&h[0]);
    host_kill(&h[1]);
    world_run(world, 3 * SEC);
    assert_false(old->running);

    form_cluster(world);
    assert_true(hold(&h[1], "lock", LEASE(SEC))->status.token > old->status.token);
    assert_true(node_leader(h[2].node).token > leader_token);
}

static void rule_7_a_job_dies_in_time_without_its_daemon(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *orphan = hold(&h[1], "lock", LEASE(SEC, .stop_allowance_usec = SEC));
    Owner *next = queue_for(&h[2], "lock", LEASE(SEC));

    host_kill(&h[1]);
    AWAIT(world, 3 * SEC, next->running);
    assert_int_equal(orphan->guard.cause, DEADLINE_CAUSE_EXPIRED);
    assert_true(orphan->guard.killed && orphan->ended_usec < next->started_usec);
}

static void rule_8_a_restarted_daemon_takes_back_some_holds_and_revokes_the_rest(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *kept = hold(&h[1], "kept", LEASE(2 * SEC)), *forgotten = hold(&h[1], "forgotten", LEASE(2 * SEC));
    forgotten->forgotten = true;

    host_kill(&h[1]);
    world_run(world, 200 * MSEC);
    host_start(&h[1]);
    AWAIT(world, SEC, ledger_hold(world->ledger, forgotten->status.id)->revoked_revision != 0);
    ALWAYS(world, 10 * SEC, kept->running);
    assert_null(state_hold(node_state(h[0].node), forgotten->status.id));
}

static void rule_8_a_clean_stop_resigns_first(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;

    host_stop(&h[0]);
    AWAIT(world, 20 * MSEC, owners_leader(world) == &h[1] && sequencer(world) != &h[0]);
    AWAIT(world, 20 * MSEC, !h[0].node);
}

static void rule_9_a_persistent_hold_ends_only_by_release_break_or_removal(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    hold(&h[2], "broken", HOLD_SPEC(.persistent = true));
    hold(&h[2], "removed", HOLD_SPEC(.persistent = true));
    Owner *after_break = queue_for(&h[1], "broken", LEASE(SEC)),
          *after_removal = queue_for(&h[1], "removed", LEASE(SEC));

    host_power_off(&h[2]);
    ALWAYS(world, 40 * SEC, !after_break->running && !after_removal->running);
    host_start(&h[2]);
    ALWAYS(world, 20 * SEC, !after_break->running && !after_removal->running);
    succeeds(CALL(&h[0], HOLD_BREAK, .kind = PB__KIND__LOCK, .name = "broken"));
    AWAIT(world, 100 * MSEC, after_break->running);
    succeeds(CALL(&h[0], MEMBER_REMOVE, .id = h[2].id));
    AWAIT(world, 100 * MSEC, after_removal->running);
}

static void a_persistent_hold_can_be_released_right_after_a_start(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *first = hold(&h[1], "lock", HOLD_SPEC(.persistent = true)),
          *next = queue_for(&h[2], "lock", LEASE(SEC));
    host_kill(&h[1]);
    host_start(&h[1]);

    owner_finish(first);
    AWAIT(world, SEC, next->running);
}

static void a_holder_outlives_the_sequencer(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *owner = hold(&h[2], "lock", LEASE(SEC));

    host_power_off(&h[0]);
    ALWAYS(world, 5 * SEC, owner->status.state == HOLD_HELD);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rule_1_renewals_keep_holds_without_the_disk),
        cmocka_unit_test(rule_1_a_sequencer_without_a_majority_confirms_nothing),
        cmocka_unit_test(rule_2_the_deadline_counts_from_the_sending_of_the_renewal),
        cmocka_unit_test(rule_3_a_renewal_does_not_count_past_an_uncommitted_expiry),
        cmocka_unit_test(rule_3_a_renewal_does_not_count_past_a_revocation),
        cmocka_unit_test(rule_3_a_confirmation_that_names_a_lost_entry_holds_up_no_other),
        cmocka_unit_test(rule_3_a_late_confirmation_does_not_displace_a_newer_one),
        cmocka_unit_test(rule_4_a_silent_hosts_hold_ends_after_lease_and_allowance),
        cmocka_unit_test(rule_4_repeated_elections_do_not_keep_a_dead_hosts_hold),
        cmocka_unit_test(rule_4_a_host_that_is_on_record_as_silent_is_not_confirmed),
        cmocka_unit_test(rule_5_a_release_hands_over_at_once),
        cmocka_unit_test(rule_5_a_broken_hold_keeps_its_slot_but_not_its_token),
        cmocka_unit_test(rule_5_a_vanished_owner_is_released_after_its_allowance),
        cmocka_unit_test(rule_6_a_hold_past_its_deadline_never_revives),
        cmocka_unit_test(rule_6_no_grant_revives_when_the_majority_returns),
        cmocka_unit_test(rule_7_a_job_dies_in_time_without_its_daemon),
        cmocka_unit_test(rule_8_a_restarted_daemon_takes_back_some_holds_and_revokes_the_rest),
        cmocka_unit_test(rule_8_a_clean_stop_resigns_first),
        cmocka_unit_test(rule_9_a_persistent_hold_ends_only_by_release_break_or_removal),
        cmocka_unit_test(a_persistent_hold_can_be_released_right_after_a_start),
        cmocka_unit_test(a_holder_outlives_the_sequencer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
