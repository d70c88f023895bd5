#include "daemon/net/peer_name.h"
#include "tests/unit/net/unit.h"

static void test_good_forms(void **state) {
    static const struct {
        const char *text, *host;
        uint16_t port;
    } cases[] = {
        {"db-1.example.org", "db-1.example.org", 0},
        {"db:65535", "db", 65535},
        {"192.0.2.1:7", "192.0.2.1", 7},
        {"2001:db8::1", "2001:db8::1", 0},
        {"[2001:db8::1]", "2001:db8::1", 0},
        {"[fe80::1%eth0.5]:7", "fe80::1%eth0.5", 7},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        PeerName name;
        assert_null(peer_name_parse(cases[i].text, false, &name));
        assert_string_equal(name.host, cases[i].host);
        assert_int_equal(name.address.port, cases[i].port);
    }
}

static void assert_problem(const char *text, bool local, const char *words) {
    const char *problem = net_peer_problem(text, local);
    if (!problem || !strstr(problem, words))
        fail_msg("'%s' gives: %s", text, problem ? problem : "no problem");
}

static void test_bad_forms_are_named(void **state) {
    static const char *const cases[][2] = {
        {"", "missing"},
        {":7", "missing"},
        {"db:", "port"},
        {"db:0", "port"},
        {"db:65536", "port"},
        {"http://db", "port"},
        {"[::1", "brackets"},
        {"[db]:7", "brackets"},
        {"[::1]7", "brackets"},
        {"192.0.2", "IPv4"},
        {"192.0.2.010", "IPv4"},
        {"db:1:2", "IPv6"},
        {"0.0.0.0", "no host"},
        {"239.255.92.238", "no host"},
        {"::", "no host"},
        {"a b", "neither"},
        {"192.0.2.0/24", "neither"},
        {"2001:db8::1%eth0", "link-local"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_problem(cases[i][0], false, cases[i][1]);
    g_autofree char *long_name = g_strnfill(256, 'a');
    assert_problem(long_name, false, "too long");
}

static void test_local_scope_stays_on_loopback(void **state) {
    assert_null(net_peer_problem("localhost:7", true));
    assert_null(net_peer_problem("127.0.0.2", true));
    assert_problem("192.0.2.1", true, "Scope=local");
    assert_problem("db", true, "Scope=local");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_good_forms),
        cmocka_unit_test(test_bad_forms_are_named),
        cmocka_unit_test(test_local_scope_stays_on_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
