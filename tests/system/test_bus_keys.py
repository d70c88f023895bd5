"""Keys, counters and watches, as programs use them."""
import re
import signal

import pytest

from rig import wait_until
from rig.bus import Connection, filled, refused

MIB = 1 << 20


def test_say_hello(cluster):
    host = cluster.follower()
    alice, bob = Connection(host, "alice"), Connection(host, "bob")
    secret = {"password": "open sesame"}
    assert alice.call("/Keys", "Create", "say_hello", b"hello", secret)[0] == "/say_hello"
    watches = [(client, client.call("/Keys", "Watch", "say_hello", {})[0]) for client in (alice, bob)]
    revision = alice.call("/Keys", "Set", "say_hello", "再来一次".encode(), secret)
    for client, watch in watches:
        assert client.wait_signal(watch, "Event") == ("changed", "/say_hello", "再来一次".encode(), revision)
    assert alice.call("/Id", "Next") < alice.call("/Id", "Next")
    hold, token = alice.call("/Lock/say_hello", "Acquire", {})
    alice.call(hold, "Release")
    assert not alice.call("/Lock/say_hello", "Check", token)

    assert bob.call("/Keys", "GetString", "say_hello") == "再来一次"
    for member, *arguments in ("SetString", "no"), ("Delete", {}), ("SetPassword", "mine", {}):
        with refused("ReadOnly"):
            bob.call("/Keys", member, "say_hello", *arguments)
    for call in ("/Id", "Next"), ("/Lock/say_hello", "Acquire", {}), ("/Keys", "SetString", "other", ""):
        with refused("InteractiveAuthorizationRequired"):
            bob.call(*call)


class Candidate:
    """ZooKeeper's recipe: the lowest ephemeral sequential key leads, and each watches the one before it."""

    def __init__(self, host):
        self.client = Connection(host, "alice")
        options = {"ephemeral": True, "sequential": True, "recursive": True, "lease-usec": 1_000_000}
        self.path, _ = self.client.call("/Keys", "Create", "/election/", host.name.encode(), options)
        self.watch, self.wakeups = None, 0

    def leads(self):
        if self.watch and not self.client.signals(self.watch, "Event"):
            return False
        self.wakeups += self.watch is not None
        paths, _, revision = self.client.call("/Keys", "List", "/election", {})
        earlier = paths[:paths.index(self.path)]
        if earlier:
            self.watch, _ = self.client.call("/Keys", "Watch", earlier[-1], {"after-revision": revision})
        return not earlier


def test_zookeepers_election_recipe(cluster):
    first, second, third, fourth = map(Candidate, [cluster[0], *cluster])
    assert first.path.startswith("/election/0")
    assert [candidate.leads() for candidate in (first, second, third, fourth)] == [True, False, False, False]
    first.client.kill()
    wait_until(second.leads)
    assert not third.leads() and not fourth.leads()
    cluster.cut(cluster[0])
    wait_until(third.leads)
    assert not fourth.leads() and fourth.wakeups == 0


def test_ephemeral_lifetimes(cluster):
    owner, observer = Connection(cluster[1], "alice"), Connection(cluster[2], "bob")

    def keys():
        return observer.call("/Keys", "List", "/", {})[0]

    for name in "connection", "released", "deleted":
        owner.call("/Keys", "Set", name, b"", {"ephemeral": True})
    *_, fd = owner.call("/Keys", "CreateFd", "fd", b"", {})
    deleted = owner.call("/Keys", "Stat", "deleted", {})["hold"]
    owner.call(owner.call("/Keys", "Stat", "released", {})["hold"], "Release")
    owner.call("/Keys", "Delete", "deleted", {})
    owner.wait_signal(deleted, "Lost")
    assert keys() == ["/connection", "/fd"]
    owner.close_fd(fd)
    wait_until(lambda: keys() == ["/connection"])
    owner.call("/Keys", "Create", "ttl", b"", {"ephemeral": True, "ttl-usec": 3_000_000})
    owner.kill()
    wait_until(lambda: keys() == ["/ttl"])
    wait_until(lambda: keys() == [])


def test_transactions_counters_and_pages(make_cluster):
    client = Connection(make_cluster(1)[0], "alice")
    client.call("/Keys", "SetString", "/a", "1")
    operations = [("set", "/b", b"", {}), ("check", "/a", b"", {"if-version": 2})]
    with refused("Conflict"):
        client.call("/Keys", "Transact", operations, {})
    assert client.call("/Keys", "List", "/", {})[0] == ["/a"]

    client.call("/Counter/n", "Set", 2**63 - 1, {"if-version": 0})
    with refused("Overflow"):
        client.call("/Counter/n", "Next")
    with refused("Conflict"):
        client.call("/Counter/n", "Set", 0, {"if-value": 5})
    assert client.properties("/Counter/n") == {"Value": 2**63 - 1}

    assert client.repeat(2500, "/Keys", "SetString", "/many/{i}/leaf", "") == {None: 2500}
    for recursive, count in (False, 2500), (True, 5000):
        paths, after = [], ""
        while after or not paths:
            page, after, _ = client.call("/Keys", "List", "/many", {"after": after, "recursive": recursive})
            paths += page
        assert len(paths) == len(set(paths)) == count


def test_a_watch_gives_the_state_then_events_and_resumes(cluster):
    writer, watcher = Connection(cluster[0]), Connection(cluster[1], "bob")
    writer.call("/Keys", "SetString", "/app/a", "1")
    watch, start = watcher.call("/Keys", "Watch", "/app", {"recursive": True, "initial": True})
    watcher.wait_signal(watch, "Synced")
    writer.call("/Keys", "SetString", "/apple", "unrelated")
    changed = writer.call("/Keys", "SetString", "/app/a", "2")
    watcher.wait_signal(watch, "Event", 2)
    assert watcher.signals(watch) == [
        ("Event", "current", "/app", b"", start), ("Event", "current", "/app/a", b"1", start),
        ("Synced", start), ("Event", "changed", "/app/a", b"2", changed)]
    with refused("NotOwner"):
        Connection(cluster[1], "bob").call(watch, "Cancel")
    watcher.call(watch, "Cancel")

    deleted = writer.call("/Keys", "Delete", "/app/a", {})
    elsewhere = Connection(cluster[2], "bob")
    resumed, _ = elsewhere.call("/Keys", "Watch", "/app", {"recursive": True, "after-revision": changed})
    assert elsewhere.wait_signal(resumed, "Event") == ("deleted", "/app/a", b"", deleted)
    watcher.call("/Keys", "Stat", "/app", {})
    assert len(watcher.signals(watch)) == 4


def test_the_state_is_whole_at_synced_even_if_it_changes_meanwhile(make_cluster):
    host = make_cluster(1)[0]
    writer, watcher = Connection(host), Connection(host, "bob")
    assert writer.repeat(8, "/Keys", "Set", "/t/{i}", filled(MIB), {}) == {None: 8}
    watcher.flood(1, "/Keys", "Watch", "/t", {"recursive": True, "initial": True})
    watch = wait_until(lambda: re.findall(r"/Watch/\d+", host.busctl("tree", "--list", "org.coord").text))[0]
    writer.call("/Keys", "Delete", "/t/0", {})
    revision = writer.call("/Keys", "SetString", "/t/7", "new")
    watcher.properties("/Leader")
    assert watcher.wait_signal(watch, "Synced") == (revision,)
    assert [event[:2] for event in watcher.signals(watch, "Event")] == [
        ("current", "/t"), *(("current", f"/t/{i}") for i in range(7)),
        ("deleted", "/t/0"), ("changed", "/t/7")]
    assert watcher.signals(watch)[-1][0] == "Synced"


def test_watches_on_other_kinds(cluster):
    leader = cluster.leader()
    host, leaver = cluster.others(leader)
    writer, watcher = Connection(leader), Connection(host, "bob")
    hold, token = writer.call("/Lock/a", "Acquire", {})
    writer.call("/Counter/n", "Next")
    watches = {kind: watcher.call("/Cluster", "Watch", kind, name, {"initial": True})[0] for kind, name in
               [("lock", "a"), ("election", ""), ("counter", "n"), ("member", ""), ("leader", "")]}

    def lines(kind, count):
        watcher.wait_signal(watches[kind], "ObjectEvent", count - 1)
        return [event[:4] for event in watcher.signals(watches[kind], "ObjectEvent")]

    writer.call(hold, "Release")
    writer.call("/Election/e", "Campaign", "value", {})
    writer.call("/Counter/n", "Add", -3, {})
    leaver.stop_daemon()
    assert lines("lock", 2) == [("current", "a", "", leader.name), ("released", "a", "", leader.name)]
    assert watcher.signals(watches["lock"], "ObjectEvent")[0][4] == token
    assert lines("election", 1) == [("granted", "e", "value", leader.name)]
    assert lines("counter", 2) == [("current", "n", "1", ""), ("changed", "n", "-2", "")]
    offline = "offline", leaver.name, leaver.address + ":23790", leaver.name
    watcher.wait(lambda: offline in lines("member", 4))
    writer.call("/Leader", "Transfer", host.name)
    watcher.wait(lambda: lines("leader", 2)[-1][::3] == ("granted", host.name))
    assert lines("leader", 1)[0][::3] == ("current", leader.name)


def test_broadcasts_are_coalesced_and_carry_no_keys(make_cluster):
    host = make_cluster(1)[0]
    writer, listener = Connection(host), Connection(host, "bob")
    listener.listen("/")
    writer.call("/Keys", "SetString", "/a", "private-ish")
    assert writer.repeat(3000, "/Counter/n", "Next") == {None: 3000}

    def values():
        return [changed["Value"] for _, changed, _ in listener.signals("/Counter/n", "PropertiesChanged")]
    listener.wait(lambda: 3000 in values())
    elapsed = listener.process.times[-1] - listener.process.times[0]
    assert values() == sorted(values()) and len(values()) <= 10 * elapsed + 2
    assert not any("private-ish" in line for line in listener.process.lines)


@pytest.mark.parametrize("bus", ["dbus-daemon", "dbus-broker"])
def test_d3_a_watcher_that_stops_reading_gets_a_gap_and_harms_nobody(make_cluster, bus):
    host = make_cluster(1, bus=bus)[0]
    writer, stuck, healthy = Connection(host), Connection(host, "bob"), Connection(host, "bob")
    plain, start = stuck.call("/Keys", "Watch", "/big", {})
    mirror, _ = stuck.call("/Keys", "Watch", "/big", {"initial": True})
    watch, _ = healthy.call("/Keys", "Watch", "/big", {})
    stuck.process.signal(signal.SIGSTOP)
    revisions = []
    for number in range(160):  # more than dbus-daemon would keep for us
        revisions.append(writer.call("/Keys", "Set", "/big", filled(MIB), {}))
        assert healthy.wait_signal(watch, "Event", number)[2:] == (filled(MIB), revisions[-1])
    with refused("Compacted"):
        healthy.call("/Keys", "Watch", "/big", {"after-revision": start})

    stuck.process.signal(signal.SIGCONT)
    stuck.wait(lambda: [s for s in stuck.signals(plain) if s[-1] == revisions[-1]])
    stuck.wait(lambda: (filled(MIB), revisions[-1]) in [s[2:] for s in stuck.signals(mirror, "Event")])
    stuck.wait(lambda: [s[0] for s in stuck.signals(mirror) if s[0] != "Event"][-1:] == ["Synced"])
    assert stuck.signals(plain, "Gap") and stuck.signals(mirror, "Gap")
    unseen = revisions
    for name, *_, revision in stuck.signals(plain):
        assert name == "Gap" or revision == unseen[0]
        unseen = [later for later in unseen if later > revision]
    # On dbus-broker a trickle goes on, so in a slow run the last gap comes before the last write.
    assert bus == "dbus-broker" or stuck.signals(mirror)[-3:-1] == [
        ("Gap", revisions[-1]), ("Event", "current", "/big", filled(MIB), revisions[-1])]


@pytest.mark.parametrize("bus", ["dbus-daemon", "dbus-broker"])
def test_a_watcher_need_not_answer_pings(make_cluster, bus):
    host = make_cluster(1, bus=bus)[0]
    watcher = Connection(host, "bob", answers_ping=False)
    watch, _ = watcher.call("/Keys", "Watch", "/a", {})
    assert Connection(host).repeat(100, "/Keys", "Set", "/a", filled(8000), {}) == {None: 100}
    watcher.wait_signal(watch, "Event", 99)
    assert watcher.repeat(20, "/Keys", "Get", "/a", {}) == {None: 20}


def test_d4_watchers_hear_of_the_majority_and_stale_reads_go_on(cluster):
    host = cluster.follower()
    client = Connection(host, "alice")
    client.listen("/Cluster")
    client.call("/Keys", "SetString", "/a", "1")
    watch, _ = client.call("/Keys", "Watch", "/a", {})
    cluster.cut(host)
    assert client.wait_signal(watch, "Quorum") == (False,)
    assert client.signals("/Cluster", "PropertiesChanged")[-1][1] == {"State": "no-quorum"}
    for call in ("Get", "/a", {}), ("SetString", "/a", "lost"), ("Watch", "/a", {}):
        with refused("NoQuorum"):
            client.call("/Keys", *call)
    assert client.call("/Keys", "Get", "/a", {"stale": True})[0] == b"1"
    late, _ = client.call("/Keys", "Watch", "/a", {"stale": True})
    assert client.wait_signal(late, "Quorum") == (False,)

    revision = cluster.others(host)[0].call("/Keys", "SetString", "ss", "/a", "2")[0]
    cluster.heal()
    assert client.wait_signal(watch, "Quorum", 1) == (True,)
    assert client.wait_signal(watch, "Event") == ("changed", "/a", b"2", revision)
