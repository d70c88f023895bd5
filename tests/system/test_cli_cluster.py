"""coordctl on the cluster itself: looking at it, forming it and changing its members."""
import json
import signal

from rig import holds_for, wait_until
from rig.terminal import on_terminal


def members(host):
    return {member["name"]: member for member in host.ctl("members", "--json=short").json()}


def test_forming_a_cluster(make_cluster):
    cluster = make_cluster(formed=False)
    h1, h2, h3 = cluster
    assert "coordctl init" in h1.ctl().stdout
    assert h1.ctl("leader", check=False).returncode == 69
    assert h2.ctl("wait", "online", "--timeout=100ms", check=False).returncode == 1
    waiter = h2.spawn("coordctl", "wait", "online", user="bob")

    assert h1.ctl("init", user="alice", check=False).returncode == 77
    key = h1.ctl("init").stdout
    assert key == h1.ctl("init").stdout == h1.ctl("key", "show").stdout
    assert waiter.running
    assert key.strip() not in on_terminal(h2, "coordctl", "join", steps=[("Cluster key: ", key)]).stdout
    assert waiter.wait().returncode == 0
    cluster.settle([h1, h2])
    assert "two voters" in h2.ctl("status").stdout

    h3.stop_daemon()
    joining = h3.spawn("coordctl", "join", f"--peer={h1.address}")
    joining.write(f"\ufeff  {key.strip()} \r\n\r\n")
    joining.close_stdin()
    h3.start_daemon()
    assert joining.wait().returncode == 0
    cluster.settle()
    assert "Warning" not in h3.ctl("status").stdout
    assert [row.split()[:4] for row in h3.ctl("members", "--no-legend").stdout.splitlines()] == [
        [host.name, members(h1)[host.name]["address"], "voter", "online"] for host in cluster]


def test_the_lead(loopback):
    h1, h2, h3 = loopback
    waiter = h3.spawn("coordctl", "wait", "leader", "--local")
    h1.ctl("wait", "leader")
    h1.ctl("transfer", "h3")
    assert waiter.wait().returncode == 0
    assert h2.ctl("leader").stdout == "h3\n"
    assert [host.ctl("is-leader", check=False).returncode for host in loopback] == [1, 1, 0]
    assert h1.ctl("transfer", "nobody", check=False).returncode == 1
    assert h1.ctl("complete", "--", "transfer", "").text.split() == ["h1", "h2", "h3"]

    h3.ctl("drain")
    h3.ctl("drain", "h1")
    wait_until(lambda: h1.ctl("leader", check=False).text == "h2")
    assert [member["drained"] for member in members(h2).values()] == [True, False, True]
    assert h2.ctl("drain", "", check=False).returncode == 64
    h3.ctl("undrain")
    holds_for(lambda: h3.ctl("leader").text == "h2", 0.3)
    assert not members(h3)["h3"]["drained"]


def test_leave_returns_once_the_host_is_out(loopback):
    h1, h2, h3 = loopback
    key = h1.ctl("key", "show").stdout
    h1.stop_daemon()
    wait_until(lambda: not members(h2)["h1"]["online"])
    leaving = h3.spawn("coordctl", "leave", "--yes")
    wait_until(lambda: "h3 is still leaving" in h3.ctl("doctor", check=False).stdout)
    assert "still leaving" in h3.ctl("join", input=key, check=False).stderr
    assert leaving.running

    h1.start_daemon()
    assert leaving.wait().returncode == 0
    assert h3.state() == "unconfigured"


def test_removal_asks_first(loopback):
    h1, h2, h3 = loopback
    refused = h1.ctl("remove", "h3", input="y\n", check=False)
    assert refused.returncode == 1 and "--yes" in refused.stderr
    assert on_terminal(h2, "coordctl", "leave", steps=[("[y/N]", "n\n")], check=False).returncode == 1
    assert len(members(h1)) == 3

    on_terminal(h1, "coordctl", "remove", "h3", steps=[("h3 will lose", "y\n")])
    h3.wait_state("unconfigured")
    h2.ctl("leave", "--yes")
    h2.wait_state("unconfigured")
    wait_until(lambda: list(members(h1)) == ["h1"])
    on_terminal(h1, "coordctl", "leave", steps=[("last host", "yes\n")])
    h1.wait_state("unconfigured")


def test_without_a_majority_or_a_daemon(loopback):
    h1, h2, h3 = loopback
    h1.ctl("set", "/k", "v")
    h2.kill_daemon()
    h3.kill_daemon()
    h1.wait_state("no-quorum")
    assert "no majority" in h1.ctl("status").stdout
    assert h1.ctl("get", "--stale", "/k").text == "v"
    assert h1.ctl("is-leader", check=False).returncode == 1
    refused = [h1.spawn(f"coordctl {verb}") for verb in ("get /k", "set /k w", "lock a echo ran")]
    assert [(process.wait().returncode, process.lines) for process in refused] == [(69, [])] * 3
    absent = h2.ctl("get", "/k", check=False)
    assert absent.returncode == 69 and "systemctl start coord" in absent.stderr


def test_a_change_without_an_answer_has_an_unknown_outcome(make_loopback):
    host, = make_loopback(1)
    monitor = host.spawn("busctl", "monitor", "--json=short")
    wait_until(lambda: host.status() and monitor.lines)
    host.signal_daemon(signal.SIGSTOP)
    change = host.spawn("coordctl", "counter", "add", "n")
    assert json.loads(monitor.wait_line('"Add"'))["path"] == "/Counter/n"
    host.kill_daemon()
    assert change.wait().returncode == 75


def test_colour_and_pager_only_on_a_terminal(make_loopback):
    host, = make_loopback(1)
    pager = {"PAGER": "sed s/^/paged:/"}
    piped = host.ctl("members", env=pager).stdout
    assert "\033" not in piped and "paged:" not in piped
    screen = on_terminal(host, "coordctl", "members", env=pager).stdout
    assert "\033[" in screen and "paged:h1" in screen
    plain = on_terminal(host, "coordctl", "members", "--no-pager", env={**pager, "NO_COLOR": "1"}).stdout
    assert plain.replace("\r", "") == piped
