"""coordctl reboot. A test host that reboots stays down until the test boots it."""
import json

from rig import holds_for, wait_until


def ask(host, *options):
    return host.spawn("coordctl", "reboot", "--yes", *options)


def refusal(host, *options):
    result = host.ctl("reboot", "--yes", "--nonblock", *options, check=False)
    assert result.returncode == 1, result
    return result.stderr


def slots(host):
    """With a voter away, a stall of either other one interrupts the majority."""
    listing = wait_until(lambda: host.ctl("holds", "--json=short", check=False).text)
    return sorted(hold["host"] for hold in json.loads(listing))


def down(hosts):
    return [host for host in hosts if not host.up]


def test_h9_hosts_of_different_groups_ask_at_once(make_cluster):
    cluster = make_cluster(configs={"h3": {"Role": "witness"}})
    for host in cluster:
        ask(host, f"--group={host}", "--slots=2")
    rebooted = []
    for _ in cluster:
        (host,) = wait_until(lambda: down(cluster))
        holds_for(lambda: down(cluster) == [host], 1.2)
        assert host.name in slots(cluster.others(host)[0])
        host.boot()
        rebooted.append(host)
    assert set(rebooted) == set(cluster)
    wait_until(lambda: slots(cluster[0]) == [])
    wait_until(lambda: not any(host.path("/var/lib/coord/rebooting").exists() for host in cluster))


def test_h9_a_host_never_returns(cluster):
    h1, h2, h3 = cluster
    ask(h3)
    wait_until(lambda: not h3.up)
    cluster.settle([h1, h2])
    assert "h3 has had a slot since" in refusal(h1)
    assert slots(h1) == ["h3"]
    h1.ctl("break", "coord.reboot.default")
    assert "cost the majority, which is 2 of 3 voters: h3 is offline" in refusal(h1)
    assert slots(h1) == []

    waiter = ask(h1)
    wait_until(lambda: "Waiting" in waiter.errors)
    assert "already waiting" in refusal(h1)
    h3.boot()
    wait_until(lambda: not h1.up)


def test_the_slot_is_kept_until_the_host_is_healthy_and_caught_up(cluster):
    h1, h2, h3 = cluster
    h3.write("/etc/systemd/system/check.service",
             "[Unit]\nBefore=boot-complete.target\n[Service]\nType=oneshot\nExecStart=test -e /run/well\n"
             "[Install]\nRequiredBy=boot-complete.target\n")
    h3.systemctl("enable", "check.service")
    ask(h3)
    wait_until(lambda: not h3.up)
    h3.boot()
    cluster.settle()
    assert h3.unit_property("coord-reboot-finish.service", "ActiveState") == "failed"
    assert "its last reboot" in refusal(h3)

    cluster.cut(h3)
    h3.write("/run/well", "")
    h3.systemctl("start", "coord-reboot-finish.service")
    cluster.leader([h1, h2])
    holds_for(lambda: slots(h1) == ["h3"], 1)
    cluster.heal()
    wait_until(lambda: slots(h1) == [])


def test_refusals(make_cluster):
    cluster = make_cluster(formed=False)
    h1, h2, h3 = cluster
    assert h1.ctl("reboot", "--yes", check=False).returncode == 69
    cluster.form([h1, h2])
    assert "fewer than three hosts" in refusal(h1)
    h3.ctl("join", input=cluster.key)
    cluster.settle()
    assert "Add --yes" in h1.ctl("reboot", check=False).stderr
    assert h1.ctl("reboot", "--yes", user="alice", check=False).returncode == 77
    for option in "--window=2-5", "--group=", "--slots=0", "--instance=other":
        assert h1.ctl("reboot", "--yes", option, check=False).returncode == 64

    h1.write("/usr/local/bin/systemctl", "#!/bin/sh\nexit 1\n", 0o755)
    result = h1.ctl("reboot", "--yes", check=False)
    h1.path("/usr/local/bin/systemctl").unlink()
    assert "the slot was given back" in result.stderr and slots(h2) == []
