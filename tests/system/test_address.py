"""coord-address@.service. What counts is when each host's kernel has the address."""
import re
import signal
import time
from datetime import datetime

import pytest

from rig import Process, wait_until

V4, V6 = "192.0.2.100", "2001:db8::100"


def unit(address):
    return f"coord-address@{address}.service"


def enable(host, *addresses):
    host.ctl("unit", "enable", "--now", "--election=front", *map(unit, addresses))


def has(host, address):
    with host.namespace.entered():
        with open("/proc/thread-self/net/" + ("if_inet6" if ":" in address else "fib_trie")) as file:
            return ("20010db8000000000000000000000100" if ":" in address else address) in file.read()


class Story:
    """h1 has both addresses, and h2 stands by."""

    def __init__(self, cluster):
        self.old, self.new, self.third = cluster
        self.monitors = {}
        for host in cluster:
            host.namespace.ip(f"address add 2001:db8::{host.number}/64 dev eth0 nodad")
        for host in self.old, self.new:
            # Outside the host's cgroup, which may be frozen or killed.
            with host.namespace.entered():
                monitor = Process(["timeout", "100", "ip", "-oneline", "-tshort", "monitor", "address"],
                                  {"PATH": "/usr/sbin:/usr/bin"})
            self.monitors[host] = monitor.follow()
        enable(self.old, V4, V6)
        wait_until(lambda: has(self.old, V4) and has(self.old, V6))
        enable(self.new, V4, V6)
        wait_until(lambda: " h2 " in self.third.ctl("holds").text)

    def times(self, host, address):
        return [(datetime.fromisoformat(line[1:line.index("]")]), "Deleted" in line)
                for line in self.monitors[host].lines if f" {address}/" in line]

    def assert_moved(self):
        for address in V4, V6:
            added = wait_until(lambda: self.times(self.new, address))[0][0]
            assert not has(self.old, address)
            last, deleted = self.times(self.old, address)[-1]
            assert deleted and last <= added, address


@pytest.fixture
def story(cluster):
    story = Story(cluster)
    yield story
    for monitor in story.monitors.values():
        monitor.signal(signal.SIGTERM)


def test_neighbours_hear_of_a_move(story):
    for address in V4, V6:
        story.third.run("ping", "-c1", "-w10", address)
    story.old.ctl("drain")
    assert not has(story.old, V4) and not has(story.old, V6)
    story.assert_moved()
    # Nothing is sent to the addresses meanwhile, so only an announcement can change these entries.
    hardware = story.new.run("ip -json link show eth0").json()[0]["address"]
    for address in V4, V6:
        wait_until(lambda: hardware in story.third.run("ip", "neighbour", "show", address).text)
    assert re.search(rf"{V4}/32 .*eth0:coord", story.new.run("ip -oneline address").text)
    assert "::100" not in story.new.journal("--unit=coord.service")
    assert "coord-address" not in story.old.systemctl("--failed").text


@pytest.mark.parametrize("fault", ["cut", "frozen", "crashed", "killed"])
def test_never_on_two_hosts(cluster, story, fault):
    old = story.old
    if fault == "cut":
        cluster.cut(old)
    elif fault == "frozen":
        old.pause()
    elif fault == "crashed":
        old.crash()
    else:
        old.run("pkill", "--signal=KILL", "--exact", "coord-address")
    # A change of any address shortly before the lifetime ends puts the kernel's next look off by a second.
    time.sleep(0.55)
    old.namespace.ip("address add 198.51.100.1/32 dev lo valid_lft 99 preferred_lft 99",
                     "address add 2001:db8:1::1/128 dev lo valid_lft 99 preferred_lft 0")
    story.assert_moved()


def test_refusals_and_a_named_interface(make_cluster):
    host, other = make_cluster(2)
    host.systemctl("start", unit(V4), check=False)
    wait_until(lambda: "has won no election" in host.journal())
    assert "coordctl: This host" not in host.journal()
    assert not has(host, V4)

    def attempt(address, **settings):
        script = ["env", *(f"{name}={value}" for name, value in settings.items()),
                  "/usr/libexec/coord/coord-address", address]
        return host.spawn("coordctl", "elect", "e", "--", *script)
    for address, settings, message in [
            (host.address, {}, "this host's own"), (other.address, {}, "the address of h2"),
            (V4 + "/24", {}, "no unicast"), ("224.0.0.1", {}, "no unicast"),
            ("2001:DB8:0::1", {}, "as 2001:db8::1"), ("203.0.113.7", {}, "No interface is in the subnet"),
            (V4, {"INTERFACE": "eth9"}, "no interface"), (V4, {"PREFIX_LENGTH": 33}, "from 1 to 32"),
            (V4, {"COORD_TOKEN": 1}, "has won no election")]:
        result = attempt(address, **settings).wait()
        assert result.returncode != 0 and message in result.stderr, result
    assert re.search(rf"{host.address}/24 .*valid_lft forever", host.run("ip -oneline address").text)

    host.namespace.ip("link add front0 type veth peer name back0", "link set front0 up", "link set back0 up")
    program = attempt("203.0.113.7", INTERFACE="front0", PREFIX_LENGTH=29)
    wait_until(lambda: "203.0.113.0/29 dev front0" in host.run("ip route").text)
    host.namespace.ip("link set back0 down")
    assert "no carrier" in program.wait().stderr
    assert not has(host, "203.0.113.7")
