#include "daemon/net/peers.h"
#include "tests/unit/net/hosts.h"

#include <errno.h>

static void announce(Node *node) {
    node->seam.announce(node->seam.userdata, (const uint8_t *)"hello", 5);
}

static void test_daemons_on_one_host_hear_each_other_but_not_themselves(void **state) {
    announce(&a);
    RUN_UNTIL(b.beacons == 1);
    assert_true(address_equal(&b.beacon_from, &a.address));
    assert_int_equal(net_report(a.net).beacon_usec, 0);
    announce(&b);
    RUN_UNTIL(a.beacons > 0);
    assert_true(address_equal(&a.beacon_from, &b.address));
    assert_int_not_equal(net_report(a.net).beacon_usec, 0);
}

static void test_a_beacon_with_another_key_is_logged_once(void **state) {
    net_set_keys(a.net, &second_key, NULL);
    for (int i = 0; i < 100; i++)
        announce(&a);
    net_set_keys(a.net, &first_key, NULL);
    announce(&a);
    RUN_UNTIL(b.beacons == 1);
    assert_int_equal(host_trouble(&b, &a.address), NET_TROUBLE_WRONG_KEY);
    assert_non_null(strstr(logged->str, "another cluster key"));
    assert_ptr_equal(strstr(logged->str, "another cluster key"),
                     g_strrstr(logged->str, "another cluster key"));
}

static void test_peers_are_added_once_with_the_default_port(void **state) {
    net_add_peers(a.net, (char *[]){"localhost", "127.0.0.1", "127.0.0.1:1", "192.0.2.1", NULL});
    assert_int_equal(a.peers->len, 2);
    assert_int_equal(g_array_index(a.peers, Address, 0).port, 1);
    assert_true(address_equal(&g_array_index(a.peers, Address, 1), &a.address));
    assert_non_null(strstr(logged->str, "'192.0.2.1': Scope=local"));
}

static void test_a_name_is_looked_up_off_the_loop(void **state) {
    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = NULL;
    assert_true(sd_event_new(&event) >= 0);
    NetConfig config = {.port = 7};
    Peers *peers = peers_new(event, &a, &config);
    peers_add(peers, (char *[]){"localhost", NULL});
    assert_int_equal(a.peers->len, 0);
    assert_int_equal(sd_event_run(event, 20 * SEC), 1);
    assert_string_equal(address_format(&g_array_index(a.peers, Address, 0)).text, "127.0.0.1:7");
    peers_free(peers);
}

static void test_bad_settings_are_refused(void **state) {
    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = NULL;
    assert_true(sd_event_new(&event) >= 0);
    Net *net;
    NetConfig config = a.config;
    assert_int_equal(net_new(event, &b, &config, &first_key, &net), -EADDRINUSE);
    assert_non_null(strstr(logged->str, "set another Port="));
    config.peers = (char *[]){"192.0.2.1", NULL};
    assert_int_equal(net_new(event, &b, &config, &first_key, &net), -EINVAL);
    assert_non_null(strstr(logged->str, "Peers=: Scope=local stays on loopback"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HOSTS_TEST(test_daemons_on_one_host_hear_each_other_but_not_themselves),
        HOSTS_TEST(test_a_beacon_with_another_key_is_logged_once),
        HOSTS_TEST(test_peers_are_added_once_with_the_default_port),
        HOSTS_TEST(test_a_name_is_looked_up_off_the_loop),
        HOSTS_TEST(test_bad_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
