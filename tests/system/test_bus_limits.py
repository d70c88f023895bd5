"""Many clients, greedy clients and clients that do not read."""
import re
import signal
from pathlib import Path

from rig import wait_until
from rig.bus import Connection, filled, refused

MIB = 1 << 20

CLIENTS = """
import sys
from jeepney import DBusAddress, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg
connections = [open_dbus_connection("SYSTEM") for _ in range(200)]
for number, connection in enumerate(connections):
    lock = DBusAddress(f"/Lock/n{number}", "org.coord", "org.coord.Lock")
    connection.send(new_method_call(lock, "Acquire", "a{sv}", ({},)))
for connection in connections:
    while (reply := connection.receive()).header.message_type.name == "signal":
        pass
    unwrap_msg(reply)
print("held", flush=True)
sys.stdin.read()
"""


def capped_host(make_cluster, headroom_bytes, **options):
    """The daemon dies if its heap outgrows the cap. Sanitizers cannot run under one."""
    host = make_cluster(1, build="optimised", **options)[0]
    pid = host.daemon_pid()
    used = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
    host.write("/etc/systemd/system/coord.service.d/cap.conf",
               f"[Service]\nLimitDATA={used + headroom_bytes}\n")
    host.systemctl("daemon-reload")
    host.restart_daemon()
    host.wait_state()
    return host, host.daemon_pid()


def test_200_clients_add_no_connection_to_the_sequencer(cluster):
    host, sequencer = cluster.follower(), cluster.sequencer()

    def connections():
        lines = sequencer.run("ss --tcp --numeric --no-header state established").text.split("\n")
        return {tuple(line.split()[2:]) for line in lines}

    observer = Connection(sequencer)
    wait_until(lambda: len(connections()) == 2)
    clients = host.spawn("python3", "-c", CLIENTS, user="alice")
    clients.wait_line("held")
    assert len(observer.call("/Cluster", "ListHolds", {})[0]) == 200
    wait_until(lambda: len(connections()) == 2)  # a link that a busy host has redialled may be there twice
    clients.finish()
    wait_until(lambda: not observer.call("/Cluster", "ListHolds", {})[0])


def test_holds_and_watches_are_limited_for_each_user(make_cluster):
    host, pid = capped_host(make_cluster, 64 * MIB)
    greedy, second, alice = Connection(host), Connection(host), Connection(host, "alice")
    assert greedy.repeat(10010, "/Lock/n{i}", "Acquire", {}) == {None: 10000, "LimitExceeded": 10}
    assert greedy.repeat(10010, "/Keys", "Watch", "/k{i}", {}) == {None: 10000, "LimitExceeded": 10}
    calls = ("/Keys", "Create", "/e", b"", {"ephemeral": True}), ("/Cluster", "Watch", "leader", "", {})
    for call in calls:
        with refused("LimitExceeded", "10000"):
            second.call(*call)
    alice.call("/Lock/mine", "Acquire", {})
    alice.call("/Keys", "Watch", "/", {})

    greedy.kill()
    wait_until(lambda: len(alice.call("/Cluster", "ListHolds", {})[0]) == 1)
    for call in calls:
        second.call(*call)
    assert host.daemon_pid() == pid


def test_ephemeral_keys_that_were_deleted_do_not_count(make_cluster):
    client = Connection(make_cluster(1, build="optimised")[0])
    for _ in range(2):
        options = {"ephemeral": True, "recursive": True}
        assert client.repeat(6000, "/Keys", "Create", "/e/{i}", b"", options) == {None: 6000}
        client.call("/Keys", "Delete", "/e", {"recursive": True})


def test_calls_under_way_are_limited(make_cluster):
    host, pid = capped_host(make_cluster, 128 * MIB)
    greedy = Connection(host, "alice")
    # While polkit does not answer, every call behind the first stays in the daemon.
    host.systemctl("start", "polkit.service")
    host.systemctl("kill", "--signal=STOP", "polkit.service")
    calls = [greedy.start("/Keys", "Set", "/a", filled(MIB), {}) for _ in range(120)]
    with refused("LimitExceeded", "64 MiB under way"):
        calls[-1].result()
    assert Connection(host).call("/Counter/n", "Next") == 1
    greedy.kill()
    host.systemctl("kill", "--signal=CONT", "polkit.service")
    wait_until(lambda: host.ctl("counter", "add", "n", user="alice", check=False).returncode == 0)
    assert host.daemon_pid() == pid


def test_a_full_store_refuses_quickly_and_recovers(make_cluster):
    host, pid = capped_host(make_cluster, 160 * MIB, config={"MaxStoreSize": "8M"})
    client = Connection(host)
    assert client.repeat(40, "/Keys", "Set", "/k/{i}", filled(MIB), {}) == {None: 7, "LimitExceeded": 33}
    client.call("/Keys", "Delete", "/k", {"recursive": True})
    client.call("/Keys", "Set", "/k", filled(MIB), {})
    assert host.daemon_pid() == pid


def test_callers_that_never_read_stall_nobody(make_cluster):
    """Each flood asks for more than dbus-daemon keeps for one sender: 127 MiB, or 64 fds."""
    host, pid = capped_host(make_cluster, 64 * MIB)
    root = Connection(host)
    root.call("/Keys", "Set", "/big", filled(MIB), {})
    assert root.repeat(256, "/Counter/" + "n" * 120 + "{i}", "Next") == {None: 256}

    readers = [Connection(host, "bob") for _ in range(3)]
    for reader in readers:
        reader.flood(100, "/Keys", "Get", "/big", {})
    Connection(host, "bob").flood(6000, "/Counter", "Introspect")
    taker = Connection(host, "alice")
    taker.call("/Lock/fd", "Acquire", {"shared": True})
    taker.start("/Keys", "Watch", "/big", {"initial": True})
    taker.flood(100, "/Lock/fd", "AcquireFd", {"shared": True})

    assert root.repeat(200, "/Keys", "Get", "/big", {}) == {None: 200}
    assert root.repeat(100, "/Lock/other{i}", "AcquireFd", {}) == {None: 100}
    assert Connection(host, "bob").call("/Leader", "Get")[0] == "h1"

    # What they asked for is still theirs when they read again.
    for client in *readers, taker:
        client.properties("/Leader")
        client.wait(lambda: client.update().flooded == [None] * 100)
    assert host.daemon_pid() == pid


def test_a_listener_that_never_reads_pauses_only_broadcasts(make_cluster):
    host, pid = capped_host(make_cluster, 256 * MIB)
    root, stuck, listener = Connection(host), Connection(host, "bob"), Connection(host, "bob")
    stuck.listen("/Election")
    listener.listen("/Counter")
    stuck.process.signal(signal.SIGSTOP)

    def kept_bytes():
        return host.busctl("--json=short", "call", "org.freedesktop.DBus", "/org/freedesktop/DBus",
                           "org.freedesktop.DBus.Debug.Stats", "GetConnectionStats", "s",
                           "org.coord").json()["data"][0]["IncomingBytes"]["data"]

    for name in "ab":  # each announces 40 MiB
        owner = Connection(host)
        options = {"lease-usec": 600_000_000}
        assert owner.repeat(9000, f"/Election/{name}{{i}}", "Campaign", filled(4096, "v"), options) == {
            None: 9000}
        wait_until(lambda: kept_bytes() > (36 if name == "a" else 48) * MIB)
        owner.kill()
        wait_until(lambda: not root.call("/Cluster", "ListHolds", {"limit": 1})[0])
    assert root.call("/Counter/n", "Next") == 1 and kept_bytes() < 52 * MIB
    stuck.kill()
    assert listener.wait_signal("/Counter/n", "PropertiesChanged")[1] == {"Value": 1}
    assert host.daemon_pid() == pid


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def test_an_overlong_object_path_is_refused_unread(make_cluster):
    """sd-bus would look up each of its prefixes, which takes a whole lease."""
    with refused("LimitExceeded", "object path"):
        Connection(make_cluster(1)[0], "bob").call("/Lock" + "/a" * 32000, "Acquire", {})


def test_a_caller_without_rights_sets_off_no_search_for_passwords(make_cluster):
    host = make_cluster(1, build="optimised")[0]
    root, bob, pid = Connection(host), Connection(host, "bob"), host.daemon_pid()
    keys = [("set", f"/big/{{i}}-{number}", b"", {}) for number in range(100)]
    start = cpu_seconds(pid)
    assert root.repeat(199, "/Keys", "Transact", keys, {}) == {None: 199}
    built = cpu_seconds(pid)
    with refused("InteractiveAuthorizationRequired"):
        bob.call("/Keys", "Transact", [("delete", "/big", b"", {"recursive": True})] * 128, {"password": "x"})
    assert cpu_seconds(pid) - built < built - start


def test_a_caller_without_rights_cannot_write_to_the_log(make_cluster):
    host = make_cluster(1)[0]
    host.ctl("set", "/k", "x")
    before = host.status()["applied_index"]
    assert host.ctl("txn", input="check /k", user="bob", check=False).returncode == 77
    assert host.status()["applied_index"] == before
    host.ctl("txn", input="check /k", user="alice")


def test_answers_are_made_no_faster_than_dbus_broker_takes_them(make_cluster):
    host = make_cluster(1, build="optimised", bus="dbus-broker")[0]
    root, bob = Connection(host), Connection(host, "bob")
    root.call("/Keys", "Set", "/big", filled(MIB), {})
    # The reads wait behind a write, and so all come due at once.
    host.systemctl("start", "polkit.service")
    host.systemctl("kill", "--signal=STOP", "polkit.service")
    bob.start("/Id", "Next")
    bob.flood(300, "/Keys", "Get", "/big", {})
    root.call("/Leader", "Get")
    host.systemctl("kill", "--signal=CONT", "polkit.service")
    host.ctl("id", user="alice")
    assert root.repeat(100, "/Keys", "Get", "/big", {}) == {None: 100}
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{host.daemon_pid()}/status").read_text())[1]
    assert int(peak) << 10 < 64 * MIB
