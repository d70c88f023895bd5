"""Who leads: the newest log, then the highest priority, then the smallest address. Nobody is displaced."""
import pytest

from rig import holds_for, wait_until
from rig.peer import format_settings


def leadership(host):
    """The name, address and token, as a majority confirms them."""
    return host.call("/Leader", "Get")


def test_five_hosts_start_one_by_one(make_cluster):
    cluster = make_cluster(5, boot=False, config={"ExpectHosts": 5},
                           configs={"h4": {"Priority": 9}, "h5": {"Priority": 9}})
    h1, h2, h3, h4, h5 = cluster
    h1.boot()
    key = h1.ctl("key", "generate").stdout
    for host in cluster:
        host.write("/etc/coord/key", key, 0o600)
    h1.restart_daemon()
    h2.boot()
    holds_for(lambda: all(host.state() == "joining" and host.property("/Leader", "Name") == ""
                          for host in (h1, h2)), 2)

    h3.boot()
    cluster.settle([h1, h2, h3])
    sitting = leadership(h1)
    assert sitting[0] in ("h1", "h2", "h3")

    for host in h4, h5:
        host.boot()
        host.wait_state("online")
        assert leadership(host) == sitting
    cluster.settle()
    assert [member["role"] for member in h5.status()["members"]] == ["voter"] * 5
    assert leadership(h1) == sitting


@pytest.mark.parametrize("signal", ["SIGTERM", "SIGKILL"])
def test_the_smallest_port_succeeds_and_keeps_the_lead(make_cluster, signal):
    (host,) = make_cluster(1, formed=False)
    ports = [10000, 12002, 11001]  # joining earlier gives no rank

    def ctl(port, *argv, **options):
        return host.ctl(f"--instance=p{port}", *argv, **options).text

    def online(port):
        members = host.ctl(f"--instance=p{port}", "status", "--json=short").json()["members"]
        return sum(member["online"] and member["role"] == "voter" for member in members)

    host.write("/etc/systemd/system/coord@.service.d/once.conf", "[Service]\nRestart=no\n")
    host.systemctl("daemon-reload")
    for port in ports:
        host.write(f"/etc/coord-p{port}/coord.conf", format_settings({
            "Name": f"p{port}", "Scope": "local", "Port": port,
            "Peers": " ".join(f"127.0.0.1:{peer}" for peer in ports)}))
        host.systemctl("start", f"coord@p{port}")
    key = ctl(10000, "init")
    for port in ports[1:]:
        ctl(port, "join", input=key)
    wait_until(lambda: online(11001) == 3)
    assert ctl(12002, "leader") == "p10000"

    host.systemctl("kill", f"--signal={signal}", "coord@p10000")
    assert wait_until(lambda: {ctl(12002, "leader", check=False)} - {"", "p10000"}) == {"p11001"}

    host.systemctl("start", "coord@p10000")
    ctl(10000, "wait", "online")
    holds_for(lambda: {ctl(port, "leader") for port in ports} == {"p11001"}, 2)


def test_addresses_compare_as_numbers(make_cluster):
    cluster = make_cluster(boot=False)
    h1, h2, h3 = cluster
    for host, address in (h2, "192.0.2.10"), (h3, "192.0.2.9"):
        host.namespace.ip(f"address del {host.address}/24 dev eth0", f"address add {address}/24 dev eth0")
    cluster.boot()
    cluster.form()
    assert cluster.leader() is h1
    h1.kill_daemon()
    assert cluster.leader([h2, h3]) is h3


def test_priority_beats_a_smaller_address_and_displaces_nobody(make_cluster):
    h1, h2, h3 = cluster = make_cluster(configs={"h3": {"Priority": 5}})
    holds_for(lambda: leadership(h3)[0] == "h1", 1.5)
    h1.kill_daemon()
    assert cluster.leader([h2, h3]) is h3


def test_a_newer_log_beats_priority(make_cluster):
    h1, h2, h3 = cluster = make_cluster(configs={"h2": {"Priority": 100}})
    h2.kill_daemon()
    assert h3.ctl("counter", "add", "n", 7).text == "7"
    h3.kill_daemon()
    h1.kill_daemon()

    h2.start_daemon()
    h3.start_daemon()
    assert cluster.sequencer([h2, h3]) is h3
    assert h2.ctl("counter", "get", "n").text == "7"


def test_transfer_raises_the_token(cluster):
    old = cluster.leader()
    token = leadership(old)[2]
    new = cluster.others(old)[-1]
    old.ctl("transfer", new.name)
    assert cluster.leader() is new
    assert leadership(old)[2] > token
    assert [host.ctl("is-leader", check=False).returncode for host in (new, old)] == [0, 1]


def test_every_host_sees_members_come_and_go(make_cluster):
    cluster = make_cluster(4, formed=False)
    *founders, newcomer = cluster
    cluster.form(founders)
    monitors = [host.monitor() for host in founders]

    newcomer.ctl("join", input=cluster.key)
    for monitor in monitors:
        monitor.wait_line(r"MemberJoined \('h4', '192\.0\.2\.4")
    newcomer.crash()
    for monitor in monitors:
        monitor.wait_line(r"MemberChanged \('h4', '[^']*', false")
    founders[0].ctl("remove", "--yes", "h4")
    for host, monitor in zip(founders, monitors):
        monitor.wait_line(r"MemberLeft \('h4'")
        assert sorted(member["name"] for member in host.status()["members"]) == ["h1", "h2", "h3"]
