/* Requests, reads and watches across failures. */
#include "tests/unit/core/story.h"

#include "daemon/core/disk/disk.h"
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

static const Password *guard_by_climbing(const State *state, const char *name) {
    g_autofree char *path = g_strdup(name);
    for (; *path; *strrchr(path, '/') = '\0') {
        const Object *key = state_object(state, PB__KIND__KEY, path);
        if (key && key->password)
            return key->password;
    }
    return NULL;
}

static char *random_path(World *world) {
    static const char *const parts[] = {"/a", "/a-", "/aa", "/b"};
    GString *path = g_string_new(NULL);
    for (uint64_t n = random_between(world, 1, 4); n > 0; n--)
        g_string_append(path, RANDOM_OF(world, parts));
    return g_string_free(path, FALSE);
}

static void a_key_is_guarded_by_the_nearest_password_above_it(void **state) {
    World *world = given_cluster(1);
    Host *h = world->hosts;
    unsigned n_guarded = 0;
    for (unsigned i = 0; i < 300; i++) {
        g_autofree char *path = random_path(world);
        succeeds(CALL(h, KEY_SET, .name = path));
        Pb__Op op = random_percent(world, 70) ? OP(SET_PASSWORD, .kind = PB__KIND__KEY, .name = path)
                                              : OP(KEY_DELETE, .name = path, .recursive = true);
        Pb__Request request = PB__REQUEST__INIT;
        request.ops = (Pb__Op *[]){&op};
        request.n_ops = 1;
        request.force = true;
        request.new_password_hash = op.recursive || random_percent(world, 40) ? "" : "hash";
        succeeds(call_submit(h, &request));

        for (unsigned j = 0; j < 20; j++) {
            g_autofree char *probe = random_path(world);
            const Password *guard = state_guard(node_state(h->node), PB__KIND__KEY, probe);
            assert_ptr_equal(guard, guard_by_climbing(node_state(h->node), probe));
            n_guarded += guard != NULL;
        }
    }
    assert_in_range(n_guarded, 500, 5500);
}

static void tokens_rise_when_a_backup_is_restored_again_and_again(void **state) {
    const uint64_t backup = 1000, wall_usec = 1800000000 * SEC, ten_minutes = 600 * SEC;
    uint64_t first = rescue_next_revision(backup, wall_usec);
    uint64_t on_the_same_cluster = rescue_next_revision(first + 1000, wall_usec + ten_minutes);
    uint64_t on_a_new_cluster = rescue_next_revision(backup, wall_usec + 2 * ten_minutes);

    assert_true(first + 1000000 < on_the_same_cluster && on_the_same_cluster + 1000000 < on_a_new_cluster);
    assert_true(rescue_next_revision(first, 0) > first + 1000000000);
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
        cmocka_unit_test(a_key_is_guarded_by_the_nearest_password_above_it),
        cmocka_unit_test(tokens_rise_when_a_backup_is_restored_again_and_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
