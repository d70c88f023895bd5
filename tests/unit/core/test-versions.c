/* Hosts that differ: in what their builds can apply, or in their data. */
#include "tests/unit/core/story.h"

/* The state and the simulator each have types of these names. */
#define Change StateChange
#define Call StateCall
#include "daemon/core/state/internal.h"
#undef Call
#undef Change

static Call *rotate_key(Host *host) {
    static uint8_t key[sizeof((Rotation){0}).key] = {1};
    return CALL(host, KEY_ROTATE, .value = {sizeof key, key});
}

static void a_new_op_is_refused_until_every_member_can_apply_it(void **state) {
    World *world = given_hosts(3);
    Host *h = world->hosts, *old = &h[2];
    old->config.profile.level = 1;
    form_cluster(world);

    FOREACH_HOST (host, world)
        assert_answer(rotate_key(host), CONFLICT);
    assert_int_equal(increment(old), 1);

    /* It would meet the op in the log when it came back. */
    host_power_off(old);
    AWAIT(world, 5 * SEC, member_seen_by(&h[0], old->id)->presence == PRESENCE_OFFLINE);
    assert_answer(rotate_key(&h[0]), CONFLICT);
    assert_int_equal(state_rotation(node_state(h[0].node))->step, 0);

    old->config.profile.level = STATE_LEVEL;
    form_cluster(world);
    succeeds(rotate_key(&h[0]));
    AWAIT(world, SEC, state_rotation(node_state(old->node))->step == 1);
}

static void a_replica_that_differs_says_so(void **state) {
    World *world = given_cluster(4);
    Host *h = world->hosts;
    increment(&h[0]);
    world_run(world, SEC);

    /* Two voters and the observer. The world fails if a host reports it without cause. */
    for (Host *host = &h[1]; host <= &h[3]; host++) {
        host->may_diverge = true;
        ((State *)node_state(host->node))->last_id ^= 1;
        AWAIT(world, SEC, host->told_status.diverged);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_op_is_refused_until_every_member_can_apply_it),
        cmocka_unit_test(a_replica_that_differs_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
