"""Locks, elections and ephemeral keys: queues, lifetimes, and restarts."""
import contextlib
import signal

import pytest

from rig import holds_for, wait_until
from rig.bus import BusError, Connection, refused

SECOND = 1_000_000


def holds(client, name, kind="lock"):
    return client.call("/Cluster", "ListHolds", {"kind": kind, "name": name})[0]


def states(client, name):
    return [hold["state"] for hold in holds(client, name)]


def wait_serving(host):
    wait_until(lambda: host.busctl("call", "org.coord", "/Leader", "org.coord.Leader", "Get",
                                   check=False).text)


def test_waiters_are_served_in_order_and_woken_one_at_a_time(cluster):
    clients = [Connection(host, "alice") for host in cluster]
    hold, token = clients[0].call("/Lock/a", "Acquire", {"command": "backup 再"})
    queue = [(client, client.call("/Lock/a", "Enqueue", {})) for client in reversed(clients)]
    first = holds(clients[1], "a")[0]
    assert [first[field] for field in ("hold", "host", "user", "pid", "command", "token")] == [
        hold, "h1", "alice", clients[0].pid, "backup 再", token]
    assert [w[1::3] for w in clients[1].properties("/Lock/a")["Waiters"]][:2] == [
        ("h3", "bus-agent"), ("h2", "bus-agent")]

    owner = clients[0]
    for position, (client, waiting) in enumerate(queue):
        owner.call(hold, "Release")
        next_token, _ = client.wait_signal(waiting, "Granted")
        assert next_token > token and client.call(waiting, "Wait") == next_token
        assert not any(c.signals(path, "Granted") for c, path in queue[position + 1:])
        owner, hold, token = client, waiting, next_token


def test_try_timeout_shared_and_slots(cluster):
    one, two = Connection(cluster[0]), Connection(cluster[1])
    one.call("/Lock/a", "Acquire", {"shared": True})
    two.call("/Lock/a", "Acquire", {"shared": True, "timeout-usec": 0})
    for timeout in 0, SECOND // 5:
        with refused("Busy"):
            two.call("/Lock/a", "Acquire", {"timeout-usec": timeout})
    timed = two.call("/Lock/a", "Enqueue", {"timeout-usec": SECOND // 5})
    assert two.wait_signal(timed, "Lost") == ("timeout",)
    wait_until(lambda: states(one, "a") == ["held", "held"])

    assert one.repeat(5, "/Lock/b", "Acquire", {"slots": 3, "timeout-usec": 0}) == {None: 3, "Busy": 2}


def test_lifetimes(cluster):
    host, observer = cluster.follower(), Connection(cluster.leader())
    owner = Connection(host, "alice")
    owner.call("/Lock/connection", "Acquire", {})
    *_, fd = owner.call("/Lock/fd", "AcquireFd", {})
    ttl_token = owner.call("/Lock/ttl", "TryAcquire", 2)
    persistent, _ = owner.call("/Lock/persistent", "Acquire", {"persistent": True})
    blocked = owner.start("/Lock/persistent", "Acquire", {"persistent": True})
    wait_until(lambda: states(observer, "persistent") == ["held", "waiting"])

    owner.close_fd(fd)
    wait_until(lambda: not states(observer, "fd"))
    assert states(observer, "connection") == ["held"] and not blocked.done
    owner.kill()
    wait_until(lambda: not states(observer, "connection") and states(observer, "persistent") == ["held"])

    holds_for(lambda: host.call("/Lock/ttl", "Renew", "t", ttl_token, user="alice") == [], 3)
    wait_until(lambda: not states(observer, "ttl"))

    host.crash()
    host.boot()
    wait_serving(host)
    owner = Connection(host, "alice")
    assert owner.call(persistent, "Wait") == holds(observer, "persistent")[0]["token"]
    owner.call(persistent, "Release")
    assert not states(observer, "persistent")


def test_the_lease_covers_the_whole_ttl(make_cluster):
    client = Connection(make_cluster(1)[0])
    first, _ = client.call("/Lock/first", "Acquire", {"ttl-usec": 60 * SECOND})
    earlier = client.properties(first)
    assert earlier["LeaseUSec"] == 60 * SECOND
    second, _ = client.call("/Lock/second", "Acquire", {"ttl-usec": 60 * SECOND})
    later = client.properties(second)["Deadline"]
    client.call(second, "Renew")
    assert earlier["Deadline"] < later < client.properties(second)["Deadline"]


def test_a_token_gives_no_rights(cluster):
    h1, h2, _ = cluster
    hold, token = Connection(h1, "alice").call("/Lock/a", "Acquire", {})
    for stranger in Connection(h1, "bob"), Connection(h1), Connection(h2, "alice"):
        for call in (("/Lock/a", "Release", token), ("/Lock/a", "Renew", token), (hold, "Release"),
                     (hold, "Wait"), (hold, "Attach"), (hold, "SetValue", "x")):
            with refused("NotOwner", "uid 1000 on h1"):
                stranger.call(*call)
        assert stranger.call("/Lock/a", "Check", token) and stranger.properties(hold)["State"] == "held"


def test_break_fences_the_holder_and_waits_for_it(cluster):
    owner, other = Connection(cluster[0], "alice"), Connection(cluster[1])
    hold, token = owner.call("/Lock/a", "Acquire", {"lease-usec": 600 * SECOND})
    owner.call("/Keys", "Set", "/data", b"1", {"if-token": token})
    waiting = other.start("/Lock/a", "Acquire", {})
    other.call("/Lock/a", "Break", {})
    assert owner.wait_signal(hold, "Lost") == ("revoked",)
    for call in (("/Keys", "Set", "/data", b"2", {"if-token": token}), (hold, "Renew"), (hold, "Wait"),
                 ("/Keys", "Transact", [("set", "/data", b"2", {})], {"if-token": token}),
                 ("/Counter/n", "Add", 1, {"if-token": token})):
        with refused("StaleToken"):
            owner.call(*call)
    assert states(other, "a") == ["revoked", "waiting"] and not waiting.done
    owner.call(hold, "Release")
    assert waiting.result()[1] > token
    owner.call(hold, "Release")
    assert owner.properties(hold)["State"] == "lost"


def test_a_caller_that_vanishes_in_flight_leaves_no_hold(cluster):
    host = cluster.follower()
    client = Connection(host)
    for other in cluster.others(host):
        other.signal_daemon(signal.SIGSTOP)
    for name, options in ("a", {}), ("b", {"persistent": True}), ("c", {"ttl-usec": 600 * SECOND}):
        client.start(f"/Lock/{name}", "Acquire", options)
    client.start("/Keys", "CreateFd", "/d", b"", {})
    client.properties("/Cluster")
    client.kill()
    for other in cluster.others(host):
        other.signal_daemon(signal.SIGCONT)
    cluster.settle()
    observer = Connection(host)
    observer.call("/Id", "Next")
    wait_until(lambda: observer.call("/Cluster", "ListHolds", {}) == ([], ""))


def test_an_election_warns_its_winner_and_moves_on(cluster):
    first, low, high = (Connection(host, "alice") for host in cluster)
    low.listen("/Election")
    first.listen("/Election")
    hold = first.call("/Election/db", "Campaign", "one", {"deadlines": True})
    token, deadline = first.wait_signal(hold, "Granted")
    low.call("/Election/db", "Campaign", "low", {})
    preferred = high.call("/Election/db", "Campaign", "high", {"priority": 9})
    assert first.wait_signal(hold, "Renewed")[0] > deadline
    first.call(hold, "SetValue", "uno")
    low.wait(lambda: ("h1", "uno", token, False) in low.signals("/Election/db", "Changed"))
    first.wait(lambda: ("h1", "uno", token, True) in first.signals("/Election/db", "Changed"))

    cluster.cut(cluster[0])
    assert first.wait_signal(hold, "Lost") == ("expired",)
    assert [s[0] for s in first.signals(hold) if s[0] in ("AtRisk", "Lost")][-2:] == ["AtRisk", "Lost"]
    first.wait(lambda: first.signals("/Election/db", "Changed")[-1] == ("", "", 0, False), 10)
    next_token, _ = high.wait_signal(preferred, "Granted")
    low.wait(lambda: low.signals("/Election/db", "Changed")[-1] == ("h3", "high", next_token, False))
    assert not high.signals(preferred, "Renewed") or high.signals(preferred, "AtRisk")

    with refused("InteractiveAuthorizationRequired"):
        low.call("/Election/db", "Move", "", {})
    Connection(cluster[1]).call("/Election/db", "Move", "", {})
    high.wait_signal(preferred, "Asked")
    assert high.call("/Election/db", "Get") == ("h3", "high", next_token)
    high.call(preferred, "Release")
    assert high.call("/Election/db", "Get")[:2] == ("h2", "low")


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_holds_outlast_a_restart_of_the_daemon(cluster, how):
    host, observer = cluster[1], Connection(cluster[0])
    owner, leaver = Connection(host, "alice"), Connection(host, "alice")
    lease = {"lease-usec": 60 * SECOND}
    hold, token = owner.call("/Lock/connection", "Acquire", lease)
    ttl_token = owner.call("/Lock/ttl", "TryAcquire", 60)
    blocker, _ = observer.call("/Lock/queued", "Acquire", {})
    queued = owner.call("/Lock/queued", "Enqueue", lease)
    unanswered = owner.start("/Lock/queued", "Acquire", {})
    leaver.call("/Lock/left", "Acquire", {"lease-usec": 2 * SECOND})
    wait_until(lambda: len(states(observer, "queued")) == 3)

    host.stop_daemon() if how == "stop" else host.kill_daemon()
    leaver.kill()
    host.start_daemon()
    wait_serving(host)
    with pytest.raises(BusError):
        unanswered.result()
    wait_until(lambda: not states(observer, "left") and states(observer, "queued") == ["held", "waiting"])
    owner.call(hold, "Renew")
    owner.call("/Lock/ttl", "Renew", ttl_token)
    assert owner.call(hold, "Attach")[:2] == ("held", token)
    observer.call(blocker, "Release")
    owner.wait_signal(queued, "Granted")

    owner.kill()
    wait_until(lambda: not states(observer, "connection") and not states(observer, "queued"))


@pytest.mark.parametrize("bus", ["dbus-daemon", "dbus-broker"])
def test_an_fd_hold_outlasts_restarts_of_the_daemon_and_the_bus(make_cluster, bus):
    cluster = make_cluster(bus=bus)
    host, observer = cluster[1], Connection(cluster[0])
    owner = Connection(host, "alice")
    hold, token, fd = owner.call("/Lock/fd", "AcquireFd", {"deadlines": True, "lease-usec": 30 * SECOND})
    assert owner.read_fd(fd).split()[:2] == ["held", str(token)]
    owner.call("/Lock/connection", "Acquire", {})

    for restart in host.restart_daemon, lambda: host.signal_daemon(signal.SIGKILL):
        pid = host.daemon_pid()
        restart()
        wait_until(lambda: host.daemon_pid() not in (0, pid))
        wait_serving(host)
        owner.call(hold, "Renew")

    pid = host.daemon_pid()
    host.systemctl("restart", "dbus.service")
    wait_serving(host)
    assert host.daemon_pid() == pid
    wait_until(lambda: not states(observer, "connection"))
    again = Connection(host, "alice")
    assert again.call(hold, "Attach")[:2] == ("held", token)

    observer.call("/Lock/fd", "Break", {})
    assert again.wait_signal(hold, "Lost") == ("revoked",)
    wait_until(lambda: owner.read_fd(fd).startswith("lost "))
    owner.close_fd(fd)
    wait_until(lambda: not states(observer, "fd"))
    wait_until(lambda: host.unit_property("coord.service", "NFileDescriptorStore") == "0")


def test_listing_resumes_after_its_last_hold_has_gone(make_cluster):
    client = Connection(make_cluster(1)[0])
    made = [client.call(f"/Lock/{name}", "Enqueue", {}) for name in "aaaabb"]
    made += [client.call("/Election/a", "Campaign", "", {})]
    made += client.call("/Keys", "Transact", [("create", "/k", b"", {"ephemeral": True})], {})[2]
    for release in False, True:
        listed, after = [], ""
        while after or not listed:
            page, after = client.call("/Cluster", "ListHolds", {"limit": 2, "after": after})
            listed += [hold["hold"] for hold in page]
            if release and page:
                client.call(listed[-1], "Release")
        assert listed == made


def test_a_killed_leader_takes_its_lead_back_but_one_that_resigned_does_not(make_cluster):
    cluster = make_cluster(config={"Lease": "30s"})
    leader = cluster.leader()
    before = leader.call("/Leader", "Get")
    assert [host.property("/Leader", "Deadline") > 0 for host in cluster] == [h is leader for h in cluster]
    leader.kill_daemon()
    leader.start_daemon()
    wait_until(lambda: leader.property("/Leader", "IsLeader"))
    assert leader.call("/Leader", "Get") == before

    leader.stop_daemon()
    cluster.leader(among=cluster.others(leader))
    cluster.cut(leader)
    leader.start_daemon()
    holds_for(lambda: not leader.property("/Leader", "IsLeader"), 0.5)


def test_a_daemon_that_was_frozen_admits_the_loss_in_its_first_answers(cluster):
    leader = cluster.leader()
    client = Connection(leader)
    hold, _ = client.call("/Lock/a", "Acquire", {"lease-usec": SECOND})
    leader.signal_daemon(signal.SIGSTOP)
    cluster.sequencer(among=cluster.others(leader))
    Connection(cluster.others(leader)[0]).call("/Lock/a", "Acquire", {})
    cluster.leader(among=cluster.others(leader))
    status, attached = client.start("/Cluster", "Status"), client.start(hold, "Attach")
    client.listen("/Leader")  # once the bus has answered this, both calls wait for the daemon
    leader.signal_daemon(signal.SIGCONT)
    assert status.result()["leader"] != leader.name
    with contextlib.suppress(BusError):  # it may have ended already
        assert attached.result()[0] == "lost"
