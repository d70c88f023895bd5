"""Hosts find each other on all sorts of networks, and follow their own addresses."""
import pytest

from rig import holds_for, wait_until

MULTICAST = "meta l4proto udp"  # but not IPv6's neighbour discovery


def addresses(host):
    """Of each member, as this host lists them."""
    return {member["name"]: member["address"] for member in host.status().get("members", [])}


def wait_addresses(cluster, *ips):
    expected = {host.name: f"{ip}:23790" for host, ip in zip(cluster, ips)}
    for host in cluster:
        wait_until(lambda: addresses(host) == expected, what=f"{host} to list {expected}")


def assert_one_counter(hosts):
    values = [host.call("/Counter/n", "Next")[0] for host in hosts]
    assert values == list(range(values[0], values[0] + len(values)))


def disable_ipv6(host):
    with host.namespace.entered(), open("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "w") as setting:
        setting.write("1")


def give_key(hosts):
    """A fleet's way in: the key file, on hosts that are up."""
    key = hosts[0].ctl("key", "generate").stdout
    for host in hosts:
        host.write("/etc/coord/key", key, 0o600)
    for host in hosts:
        host.restart_daemon()


def stay_joining(hosts, seconds):
    holds_for(lambda: all(host.state() == "joining" and host.property("/Leader", "Name") == ""
                          for host in hosts), seconds)


def test_every_host_signals_a_join_and_a_leave(cluster):
    members = list(cluster)
    monitors = [host.monitor() for host in members]
    newcomer = cluster.add()
    newcomer.ctl("join", input=cluster.key)
    for monitor in monitors:
        monitor.wait_line(r"MemberJoined \('h4', '192\.0\.2\.4:23790'\)")
    wait_addresses(cluster, *(host.address for host in cluster))

    members[0].ctl("leave", "--yes")
    for monitor in monitors[1:]:
        monitor.wait_line(r"MemberLeft \('h1'")
    for host in cluster.others(members[0]):
        wait_until(lambda: sorted(addresses(host)) == ["h2", "h3", "h4"])
    members[0].wait_state("unconfigured")


@pytest.mark.parametrize("role", ["sequencer", "follower"])
def test_n2_a_running_host_gets_a_new_address(make_cluster, role):
    cluster = make_cluster(boot=False)
    for host in cluster:
        disable_ipv6(host)  # which would keep its links up
    cluster.boot()
    cluster.form()
    mover = getattr(cluster, role)()
    pid = mover.daemon_pid()
    mover.namespace.ip("address flush dev eth0", "address add 192.0.2.99/24 dev eth0")
    wait_addresses(cluster, *("192.0.2.99" if host is mover else host.address for host in cluster))
    cluster.settle()
    assert_one_counter(cluster)
    assert mover.daemon_pid() == pid


@pytest.mark.parametrize("prefix", ["2001:db8::", "fe80::"])
def test_n3_only_ipv6(make_cluster, prefix):
    cluster = make_cluster(boot=False)
    for host in cluster:
        host.namespace.ip("address flush dev eth0", f"address add fe80::{host.number}/64 dev eth0",
                          f"address replace {prefix}{host.number}/64 dev eth0")
    cluster.boot()
    cluster.form()
    wait_addresses(cluster, *(f"[{prefix}{host.number}]" for host in cluster))

    cluster.lan.drop(MULTICAST)  # stored addresses name no interface
    cluster.follower().restart_daemon()
    cluster.settle()
    assert_one_counter(cluster)


def test_n3_several_interfaces(make_cluster):
    """The hosts meet only on a stacked interface. The first leads nowhere, and one host has no IPv6."""
    cluster = make_cluster(boot=False)
    for host in cluster:
        disable_ipv6(host)
        host.namespace.ip("address flush dev eth0",
                          "link add docker0 up type bridge", "address add 10.0.0.1/16 dev docker0",
                          "link add side up type veth peer name end", "link set end up",
                          f"address add 198.51.100.{host.number}/24 dev side",
                          "link add lan link eth0 type macvlan mode bridge",
                          *(["link set lan addrgenmode none"] if host.number == 1 else []),
                          "link set lan up", f"address add {host.address}/24 dev lan")
    cluster[2].configure(Interfaces="la*")
    cluster.boot()
    cluster.form()
    wait_addresses(cluster, "198.51.100.1", "198.51.100.2", "192.0.2.3")
    assert_one_counter(cluster)


def test_n3_a_floating_address_is_never_a_hosts_own(make_cluster):
    cluster = make_cluster(boot=False)
    for host in cluster:
        host.namespace.ip("address flush dev eth0 scope global",
                          f"address add 192.0.2.{100 + host.number}/24 dev eth0")
    # Each would rank before the host's own.
    cluster[0].namespace.ip("address add 192.0.2.11/24 dev eth0", "address add 2001:db8::11/128 dev eth0")
    cluster[1].namespace.ip("address add 192.0.2.12/32 dev eth0")
    cluster.boot()
    cluster.form()
    cluster[2].namespace.ip("address add 192.0.2.13/25 dev eth0 label eth0:coord",
                            "address add 2001:db8::13/64 dev eth0 preferred_lft 0")
    own = {host.name: f"192.0.2.{100 + host.number}:23790" for host in cluster}
    holds_for(lambda: addresses(cluster[0]) == own, 1)
    for host in cluster:
        assert "2001:db8" not in host.journal("--unit=coord.service")


def test_a_pinned_address_may_come_later(cluster):
    pinned = cluster.follower()
    pinned.configure(Address="192.0.2.99")
    pinned.restart_daemon()
    wait_until(lambda: "has the address in Address=" in pinned.journal())
    pinned.namespace.ip("address add 192.0.2.99/24 dev eth0")
    wait_addresses(cluster, *("192.0.2.99" if host is pinned else host.address for host in cluster))
    assert_one_counter(cluster)


def test_local_scope_sends_nothing_off_the_host(make_cluster):
    cluster = make_cluster(1, boot=False, config={"Scope": "local"})
    (host,) = cluster
    disable_ipv6(host)  # which makes noise of its own
    host.namespace.ip("route add default dev eth0")
    host.boot()

    def packets_sent(interface):
        (link,) = host.run("ip", "-json", "-stats", "link", "show", interface).json()
        return link["stats64"]["tx"]["packets"]
    before = packets_sent("eth0")
    cluster.form()
    wait_until(lambda: packets_sent("lo") >= 2)
    assert packets_sent("eth0") == before
    sockets = host.run("ss -Hlntu sport = 23790").text.splitlines()
    assert sorted(line.split()[4] for line in sockets) == ["127.0.0.1:23790", "239.255.92.238%lo:23790"]


def test_n4_multicast_ends_after_forming(cluster):
    cluster.lan.drop(MULTICAST)
    for host in cluster:
        host.restart_daemon()
        cluster.settle()
    assert_one_counter(cluster)


def test_n4_peers_stand_in_for_multicast(make_cluster):
    cluster = make_cluster(4, boot=False, configs={"h2": {"Peers": "192.0.2.1 192.0.2.2"},
                                                   "h3": {"Peers": "first:23790"}})
    h1, h2, h3, h4 = cluster
    h3.write("/etc/hosts", "192.0.2.1 first\n")
    cluster.lan.drop(MULTICAST)
    cluster.boot()
    cluster.form([h1, h2, h3])
    h4.ctl("join", f"--peer={h2.address}", input=cluster.key)
    cluster.settle()
    assert_one_counter(cluster)


def test_n5_an_address_comes_after_the_boot(make_cluster):
    cluster = make_cluster(boot=False, config={"ExpectHosts": 3})
    late, *rest = cluster
    late.namespace.ip("link set eth0 down", "address flush dev eth0")
    cluster.boot()
    give_key(cluster)
    late.power_off()
    late.boot()
    assert late.unit_property("coord.service", "ActiveState") == "active"
    cluster.settle(rest)
    stay_joining([late], 2)

    late.namespace.ip("link set eth0 up", f"address add {late.address}/24 dev eth0")
    cluster.settle()
    assert_one_counter(cluster)


def test_n5_the_leaders_link_goes_down_and_up(cluster):
    old = cluster.leader()
    old.namespace.ip("link set eth0 down")
    new = cluster.leader(cluster.others(old))
    old.wait_state("no-quorum")
    old.namespace.ip("link set eth0 up")
    cluster.settle()
    assert cluster.leader() is new
    assert_one_counter(cluster)


def test_n6_four_new_hosts_split_two_and_two(make_cluster):
    cluster = make_cluster(4, formed=False, config={"ExpectHosts": 4})
    cluster.cut(cluster[0], cluster[1])
    give_key(cluster)
    stay_joining(cluster, 3)
    cluster.heal()
    cluster.settle()
    assert_one_counter(cluster)


@pytest.mark.parametrize("keys", ["different", "same"])
def test_n6_two_clusters_on_one_lan_never_merge(make_cluster, keys):
    cluster = make_cluster(4, formed=False, config={"ExpectHosts": 2})
    halves = cluster.hosts[:2], cluster.hosts[2:]
    cluster.cut(*halves[0])
    for hosts in halves if keys == "different" else [cluster]:
        give_key(hosts)
    for half in halves:
        cluster.settle(half)
    cluster.heal()
    for host in halves[0][0], halves[1][0]:
        host.restart_daemon()  # a host that starts announces itself

    sign = "another cluster key" if keys == "different" else "another cluster"
    wait_until(lambda: any(sign in host.journal() for host in cluster))
    for half in halves:
        cluster.settle(half)
        assert [host.call("/Counter/n", "Next") for host in half] == [[1], [2]]
        assert all(sorted(addresses(host)) == [member.name for member in half] for host in half)
