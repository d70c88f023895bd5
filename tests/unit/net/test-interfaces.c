#include "common/floating.h"
#include "daemon/net/endpoint.h"
#include "daemon/net/interfaces.h"
#include "tests/unit/net/unit.h"

#include <arpa/inet.h>
#include <linux/if_addr.h>

static Interfaces host;
static NetConfig config;

static Address parse(const char *text) {
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    struct in6_addr ip;
    assert_int_equal(inet_pton(family, text, &ip), 1);
    return address_from_ip(family, &ip, 0);
}

static KernelInterface *add_interface(const char *name, const char *kind) {
    KernelInterface interface = {.index = (int)host.interfaces->len + 1, .flags = IFF_UP | IFF_RUNNING};
    g_strlcpy(interface.name, name, IFNAMSIZ);
    g_strlcpy(interface.kind, kind, IFNAMSIZ);
    g_array_append_val(host.interfaces, interface);
    return &g_array_index(host.interfaces, KernelInterface, host.interfaces->len - 1);
}

/* To the last interface. */
static KernelAddress *add_address(const char *text, unsigned prefix_bits) {
    KernelAddress address = {parse(text), (int)host.interfaces->len, prefix_bits, IFA_F_PERMANENT};
    g_array_append_val(host.addresses, address);
    return &g_array_index(host.addresses, KernelAddress, host.addresses->len - 1);
}

static void assert_own(const char *expected) {
    interfaces_choose(&host, &config);
    g_autoptr(GString) text = g_string_new("");
    for (size_t i = 0; i < host.n_own; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? " " : "", address_format(&host.own[i].address).text);
    assert_string_equal(text->str, expected);
}

static int set_up(void **state) {
    interfaces_clear(&host);
    interfaces_init(&host);
    config = (NetConfig){.port = 1};
    add_interface("lo", "")->flags |= IFF_LOOPBACK;
    add_address("127.0.0.1", 8);
    add_interface("eth0", "");
    return 0;
}

static void test_order(void **state) {
    assert_own("");
    add_address("fe80::1", 64);
    add_address("2001:db8::1", 64);
    add_address("203.0.113.1", 24);
    add_interface("eth0.5", "vlan");
    add_address("192.0.2.1", 24);
    assert_own("203.0.113.1:1 192.0.2.1:1 [2001:db8::1]:1 [fe80::1]:1");
}

static void test_floating_and_passing_addresses_are_not_own(void **state) {
    add_address("192.0.2.1", 32);
    add_address("192.0.2.9", 24);
    add_address("192.0.2.2", 24)->flags |= IFA_F_SECONDARY;
    g_strlcpy(add_address("198.51.100.1", 24)->label, "eth0" FLOATING_LABEL_SUFFIX, IFNAMSIZ);
    add_address("2001:db8::1", 128);
    add_address("2001:db8::2", 64)->flags |= IFA_F_DEPRECATED;
    add_address("2001:db8::3", 64)->flags |= IFA_F_TENTATIVE;
    add_address("2001:db8::4", 64)->flags = IFA_F_TEMPORARY;
    add_address("2001:db8::9", 128)->flags = 0; /* from DHCPv6 */
    memcpy(add_interface("vrrp.7", "macvlan")->mac, (uint8_t[]){0, 0, 0x5e, 0, 1, 7}, 6);
    add_address("203.0.113.1", 24);
    assert_own("192.0.2.9:1 [2001:db8::9]:1");

    config.address = parse("192.0.2.2");
    assert_own("192.0.2.2:1");
    config.address = parse("192.0.2.77");
    assert_own("");
}

static void test_a_host_with_only_lone_addresses_keeps_the_first(void **state) {
    add_address("192.0.2.9", 32);
    add_address("192.0.2.1", 32);
    assert_own("192.0.2.9:1");
}

static void test_guest_bridges_count_only_when_named(void **state) {
    int docker = add_interface("docker0", "bridge")->index;
    add_address("198.51.100.1", 24);
    add_interface("veth1", "veth")->master = docker;
    add_address("fe80::1", 64);
    int bridge = add_interface("br0", "bridge")->index;
    add_address("192.0.2.1", 24);
    add_interface("eth1", "")->master = bridge;
    assert_own("192.0.2.1:1");

    config.interfaces = (char *[]){"wl*", "docker?", NULL};
    assert_own("198.51.100.1:1");
    Address inside = parse("198.51.100.1"), outside = parse("192.0.2.1");
    assert_true(interfaces_admit(&host, &config, &inside));
    assert_false(interfaces_admit(&host, &config, &outside));
}

static void test_links_outlast_a_lost_carrier(void **state) {
    KernelInterface *interface = add_interface("eth1", "");
    Address address = add_address("192.0.2.1", 24)->address;
    interface->flags = IFF_UP;
    assert_own("");
    assert_true(interfaces_have(&host, &address));
    interface->flags = 0;
    assert_false(interfaces_have(&host, &address));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_order, set_up),
        cmocka_unit_test_setup(test_floating_and_passing_addresses_are_not_own, set_up),
        cmocka_unit_test_setup(test_a_host_with_only_lone_addresses_keeps_the_first, set_up),
        cmocka_unit_test_setup(test_guest_bridges_count_only_when_named, set_up),
        cmocka_unit_test_setup(test_links_outlast_a_lost_carrier, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
