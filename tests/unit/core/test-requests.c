/* Requests, reads and watches across failures. */
#include "tests/unit/core/story.h"

#include "tests/sim/model.h"
#include "tests/sim/watcher.h"

static void increments_apply_once_while_sequencers_die(void **state) {
    World *world = given_cluster(4);
    Host *client = world->hosts;
    while (host_votes(client))
        client++;

    for (unsigned i = 0; i < 30; i++) {
        Host *old = sequencer(world);
        Call *call = CALL(client, COUNTER_ADD, .name = "n", .number = 1);
        world_run(world, 50 * i);
        host_kill(old);
        assert_int_equal(succeeds(call)->value, i + 1);
        form_cluster(world);
    }
    model_check_ledger(world);
}

static void a_request_that_is_sent_again_beside_a_new_one_applies_once(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    FOREACH_HOST (host, world)
        disk_stall(host, 50 * MSEC, false);
    Call *first = CALL(&h[2], COUNTER_ADD, .name = "n", .number = 1);
    world_run(world, 5 * MSEC);

    net_reset(&h[0], &h[2]);
    Call *second = CALL(&h[2], COUNTER_ADD, .name = "n", .number = 1);
    assert_int_equal(succeeds(first)->value, 1);
    assert_int_equal(succeeds(second)->value, 2);
    assert_int_equal(increment(&h[0]), 3);
}

static void a_request_that_was_sent_is_never_said_to_have_had_no_effect(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    FOREACH_HOST (host, world)
        net_set_cut(host, &h[2], true);

    assert_answer(CALL(&h[2], COUNTER_ADD, .name = "n", .number = 1), OUTCOME_UNKNOWN);
    assert_int_equal(increment(&h[0]), 2);
    assert_answer(CALL(&h[2], COUNTER_ADD, .name = "n", .number = 1), NO_QUORUM);
    net_heal(world);
    AWAIT(world, 5 * SEC, host_is_online(&h[2]));
    assert_int_equal(increment(&h[2]), 3);
}

static void a_hold_whose_caller_was_never_told_of_it_ends(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    FOREACH_HOST (host, world)
        net_set_cut(host, &h[2], true);
    assert_answer(CALL(&h[2], HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = "lock", .hold = &LEASE(60 * SEC)),
                  OUTCOME_UNKNOWN);
    Owner *next = queue_for(&h[1], "lock", LEASE(SEC));
    assert_false(next->running);

    net_heal(world);
    AWAIT(world, 5 * SEC, next->running);
}

static void a_frozen_sequencer_serves_no_stale_read(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    host_stall(&h[0], SEC);
    increment(&h[1]);
    net_isolate(&h[0]);
    AWAIT(world, SEC, host_is_responsive(&h[0]));

    Call *read = call_read(&h[0]);
    ALWAYS(world, 200 * MSEC, !read->answered);
    net_heal(world);
    succeeds(read);
    assert_int_equal(object_number(state_object(node_state(h[0].node), PB__KIND__COUNTER, "n")), 1);
}

static void a_proof_is_checked_again_when_it_is_applied(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Pb__Request change = PB__REQUEST__INIT, write = PB__REQUEST__INIT;
    change.n_ops = write.n_ops = write.n_proofs = 1;
    change.ops = (Pb__Op *[]){&OP(SET_PASSWORD, .kind = PB__KIND__COUNTER, .name = "n")};
    change.force = true;
    change.new_password_hash = "$y$hash";
    write.ops = (Pb__Op *[]){&OP(COUNTER_ADD, .name = "n", .number = 1)};
    write.proofs = &succeeds(call_submit(&h[1], &change))->revision;
    succeeds(call_submit(&h[1], &write));

    call_submit(&h[1], &change);
    assert_answer(call_submit(&h[1], &write), READ_ONLY);
}

static void a_slow_watcher_gets_a_gap_and_a_quick_one_everything(void **state) {
    static uint8_t value[MIB];
    World *world = given_cluster(2);
    Host *h = world->hosts;
    Watcher *quick = watcher_new(&h[1], PB__KIND__KEY, "/", true, 0),
            *slow = watcher_new(&h[1], PB__KIND__KEY, "/", true, 10 * SEC);

    for (unsigned i = 0; i < 50; i++)
        succeeds(CALL(&h[1], KEY_SET, .name = "/a", .value = {sizeof value, value}));
    AWAIT(world, 600 * SEC, !slow->ready && !quick->ready);
    assert_true(quick->n_events == 50 && quick->n_gaps == 0);
    assert_true(slow->n_events < 50 && slow->n_gaps == 1);
}

static void a_host_that_is_far_behind_gets_a_snapshot_and_keeps_its_hold(void **state) {
    static uint8_t value[KIB];
    World *world = given_hosts(3);
    Host *h = world->hosts;
    FOREACH_HOST (host, world)
        host->config.snapshot_bytes = 2 * KIB;
    form_cluster(world);
    Owner *owner = hold(&h[2], "lock", LEASE(10 * SEC));
    Watcher *watcher = watcher_new(&h[2], PB__KIND__KEY, "/k", true, 0);
    net_isolate(&h[2]);
    world_run(world, 2 * SEC);
    for (unsigned i = 0; i < 200; i++)
        succeeds(CALL(&h[0], KEY_SET, .name = "/k", .value = {sizeof value, value}));

    net_heal(world);
    AWAIT(world, 5 * SEC, watcher->n_gaps == 1);
    ALWAYS(world, 20 * SEC, owner->running);
    assert_int_equal(increment(&h[2]), 1);
}

static void a_snapshot_starts_over_as_soon_as_its_link_is_back(void **state) {
    static uint8_t value[KIB];
    World *world = given_hosts(3);
    Host *h = world->hosts;
    h[0].init = true;
    h[0].config.snapshot_bytes = 2 * KIB;
    host_start(&h[0]);
    AWAIT(world, SEC, host_is_online(&h[0]));
    for (unsigned i = 0; i < 50; i++)
        succeeds(CALL(&h[0], KEY_CREATE, .name = "/k", .sequential = true, .value = {sizeof value, value}));
    h[1].bytes_per_msec = KIB;
    host_start(&h[1]);
    AWAIT(world, SEC, disk_count_operations(h[1].disk) > 20);

    net_reset(&h[0], &h[1]);
    AWAIT(world, 300 * MSEC, host_is_online(&h[1]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(increments_apply_once_while_sequencers_die),
        cmocka_unit_test(a_request_that_is_sent_again_beside_a_new_one_applies_once),
        cmocka_unit_test(a_request_that_was_sent_is_never_said_to_have_had_no_effect),
        cmocka_unit_test(a_hold_whose_caller_was_never_told_of_it_ends),
        cmocka_unit_test(a_frozen_sequencer_serves_no_stale_read),
        cmocka_unit_test(a_proof_is_checked_again_when_it_is_applied),
        cmocka_unit_test(a_slow_watcher_gets_a_gap_and_a_quick_one_everything),
        cmocka_unit_test(a_host_that_is_far_behind_gets_a_snapshot_and_keeps_its_hold),
        cmocka_unit_test(a_snapshot_starts_over_as_soon_as_its_link_is_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
