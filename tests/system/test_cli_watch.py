"""coordctl watch (P5)."""
import json
import signal

import pytest

from rig import wait_until


def watch(host, *argv, **options):
    process = host.spawn("coordctl", "watch", *argv, **options)
    process.wait_line()
    return process


def without_revisions(process):
    return [" ".join(words[:1] + words[2:]) for words in (line.split(" ") for line in process.lines)]


def test_keys_and_counters(loopback):
    h1, h2, _ = loopback
    h1.ctl("set", "/t/old", "0")
    tree, one = watch(h2, "key", "-r", "/t"), watch(h2, "key", "/t/a b", "--json=short")
    counter = watch(h2, "counter", "n")
    h1.ctl("set", "/t/a b", "two\nlines ")
    h1.ctl("set", "/t/a b", "-", input=b"\xff")
    h1.ctl("delete", "/t/a b")
    h1.ctl("counter", "add", "n", -3)
    for process in tree, one:
        process.wait_line("deleted")
    counter.wait_line("created")

    assert without_revisions(tree) == [
        "current /t", "current /t/old 0", "synced", r"created /t/a\x20b two\nlines\x20",
        r"changed /t/a\x20b \xff", r"deleted /t/a\x20b"]
    events = [json.loads(line) for line in one.lines]
    assert [(e["event"], e["path"], e.get("value"), e.get("value_base64")) for e in events] == [
        ("absent", "/t/a b", None, None), ("created", "/t/a b", "two\nlines ", None),
        ("changed", "/t/a b", None, "/w=="), ("deleted", "/t/a b", "", None)]
    assert without_revisions(counter) == ["absent n", "created n -3"]

    resumed = watch(h1, "key", "-r", "/t", f"--after-revision={events[1]['revision']}")
    resumed.wait_line("deleted")
    assert resumed.lines == tree.lines[-2:]
    assert h1.run("coordctl watch key /t/old | head -1").text.endswith("/t/old 0")


def test_locks_elections_and_members(loopback):
    h1, h2, h3 = loopback
    lock, election, hosts = watch(h1, "lock", "a"), watch(h1, "election"), watch(h1, "members")
    token = h2.ctl("lock", "a", "printenv", "COORD_TOKEN").text
    h2.ctl("elect", "--value=http://h2", "e", "true")
    h3.stop_daemon()
    assert lock.wait_line("^released").split()[2:5] == ["a", "h2", token]
    granted = election.wait_line("^granted").split()
    assert (granted[2], granted[3], granted[-1]) == ("e", "h2", "http://h2")
    assert hosts.wait_line("^offline").split()[2] == "h3"
    assert sorted(line.split()[2] for line in hosts.lines[:3]) == ["h1", "h2", "h3"]


def test_handlers_get_the_event_unescaped(make_loopback):
    host, = make_loopback(1)
    script = 'echo "$COORD_EVENT|$COORD_PATH|${COORD_VALUE-unset}|$(wc -c)"; exit 3'
    handler = watch(host, "key", "/a b", "--", "sh", "-c", script, env={"COORD_VALUE": "inherited"})
    for value in "$(id) 'x'", "a\0b", "x" * 2**20, "":
        host.ctl("set", "/a b", "-", input=value)
    wait_until(lambda: len(handler.lines) == 5)
    assert handler.lines == ["absent|/a b|unset|0", "created|/a b|$(id) 'x'|9", "changed|/a b|unset|3",
                             f"changed|/a b|unset|{2**20}", "changed|/a b||0"]
    assert "status 3" in handler.errors
    assert host.ctl("watch", "leader", "--", "no-such-handler", check=False).returncode == 127


@pytest.mark.parametrize("bus", ["dbus-daemon", "dbus-broker"])
def test_it_outlives_the_daemon_and_the_bus(make_cluster, bus):
    cluster = make_cluster(bus=bus)
    host = cluster.follower()
    writer = cluster.others(host)[0]
    counter, leader = watch(host, "counter", "n", user="bob"), watch(host, "leader", user="bob")

    def add_and_await():
        value = writer.ctl("counter", "add", "n").text
        return lambda: counter.wait_line(f" n {value}$")

    add_and_await()()
    host.kill_daemon()
    counter.wait_line("^disconnected")
    add_and_await()
    seen = add_and_await()
    host.start_daemon()
    seen()
    host.systemctl("stop", "dbus.socket", "dbus.service")
    seen = add_and_await()
    host.systemctl("start", "dbus.socket", "dbus.service")
    seen()

    expected = 1
    for event, *fields in (line.split() for line in counter.lines):
        if event == "gap":
            expected = None
        elif event in ("created", "changed", "current"):
            assert expected in (None, int(fields[-1])), counter.lines
            expected = int(fields[-1]) + 1
    writer.ctl("transfer", host.name)
    wait_until(lambda: leader.lines[-1].split()[1::3] == [host.name, "1"])


def test_d3_a_watcher_that_falls_behind_gets_a_gap_and_the_state(make_loopback):
    host, = make_loopback(1)
    stalled = watch(host, "key", "/k", "--", "sh", "-c", 'echo "$COORD_EVENT $(head -c 4)"')
    stalled.signal(signal.SIGSTOP)
    host.run("for n in $(seq 80); do head -c 1000000 /dev/zero | tr '\\0' x | coordctl set /k -; done")
    host.ctl("set", "/k", "last")
    stalled.signal(signal.SIGCONT)
    stalled.wait_line("last")
    assert stalled.lines[-2:] == ["gap ", "current last"]


def test_d4_watchers_hear_of_a_lost_majority(cluster):
    host = cluster.leader()
    key, leader = watch(host, "key", "/k", user="bob"), watch(host, "leader", user="bob")
    cluster.cut(host)
    key.wait_line("^no-quorum")
    leader.wait_line("^changed - - 0 0$")
    late = watch(host, "key", "/k", user="bob")
    late.wait_line("^no-quorum")
    successor = cluster.leader(cluster.others(host))
    successor.ctl("set", "/k", "v")
    cluster.heal()
    for process in key, late:
        process.wait_line("^quorum")
        process.wait_line("^created .* /k v$")
    leader.wait_line(f"^changed {successor.name} ")


def test_d5_a_slow_handler_under_a_flapping_lead(cluster):
    host = cluster[0]
    script = 'echo "begin $COORD_NAME $COORD_TOKEN"; sleep 0.2; echo end'
    handler = watch(host, "leader", "--", "sh", "-c", script, user="bob")
    leaders = [cluster.leader().name]
    for _ in range(6):
        leaders.append(cluster[int(leaders[-1][1]) % 3].name)
        host.ctl("transfer", leaders[-1])
        wait_until(lambda: host.ctl("leader", check=False).text == leaders[-1])
    token = host.ctl("leader", "--json=short").json()["token"]
    wait_until(lambda: handler.lines[-2:] == [f"begin {leaders[-1]} {token}", "end"])

    assert set(handler.lines[1::2]) == {"end"}
    grants = [line.split()[1:] for line in handler.lines[::2] if not line.endswith(" 0")]
    assert [name for name, _ in grants] == leaders
    assert [int(token) for _, token in grants] == sorted({int(token) for _, token in grants})


def test_a_watcher_gets_a_gap_when_its_host_enters_another_cluster(make_loopback):
    host, = make_loopback(1)
    for _ in range(10):
        host.ctl("set", "/k", "old")
    watcher = watch(host, "key", "/k")
    watcher.signal(signal.SIGSTOP)
    host.ctl("leave", "--yes")
    host.wait_state("unconfigured")
    assert host.ctl("get", "--stale", "/k", check=False).returncode == 69
    host.ctl("init")
    host.ctl("set", "/k", "new")
    watcher.signal(signal.SIGCONT)
    watcher.wait_line(" /k new$", timeout=10)
    assert any(line.startswith("gap") for line in watcher.lines)
