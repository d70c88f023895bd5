"""Who votes, and hosts that come back as something else (O5, O6)."""
import shutil
import subprocess
import time

import pytest

from rig import holds_for, wait_until
from rig.disk import STATE


def add(host):
    return int(wait_until(lambda: host.ctl("counter", "add", "n", check=False).text))


def members(host):
    return {member["name"]: member for member in host.status().get("members", [])}


def voters(host):
    return {name for name, member in members(host).items() if member["voter"]}


def copy_files(original, clone, *paths):
    """Of a host whose daemon is stopped, to one that has not booted."""
    for path in paths:
        clone.path(path).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-aT", original.path(path), clone.path(path)], check=True)


def test_an_observer_replaces_a_voter_that_is_dead_for_30_seconds(make_cluster):
    cluster = make_cluster(4)
    sitting = voters(cluster[0])
    (observer,) = [host for host in cluster if host.name not in sitting]
    dead, second, last = cluster.others(observer)
    assert add(observer) == 1

    died = time.monotonic()
    dead.crash()
    wait_until(lambda: voters(last) == {second.name, last.name, observer.name}, 90)
    assert time.monotonic() - died >= 30
    add(observer)
    second.crash()
    before = add(last)

    dead.boot()
    assert add(dead) > before
    assert members(last)[dead.name]["role"] == "observer"


def test_o6_a_pair_is_warned_and_a_witness_saves_it(make_cluster):
    cluster = make_cluster(3, formed=False, configs={"h3": {"Role": "witness", "Priority": 9}})
    h1, h2, witness = cluster
    cluster.form([h1, h2])
    assert "the loss of either stops the cluster" in h2.ctl("status").stdout
    cluster.cut(h1)
    for host in h1, h2:
        host.wait_state("no-quorum")
    wait_until(lambda: not h1.property("/Leader", "IsLeader") and not h2.property("/Leader", "IsLeader"))
    holds_for(lambda: not h1.property("/Leader", "IsLeader") and not h2.property("/Leader", "IsLeader"), 2)
    assert h2.ctl("counter", "add", "n", check=False).returncode == 69
    cluster.heal()

    h1.wait_state()
    witness.ctl("join", input=cluster.key)
    cluster.settle()
    wait_until(lambda: "1 more may fail" in h2.ctl("status").stdout)
    refused = witness.ctl("lock", "a", "--", "true", check=False)
    assert refused.returncode != 0 and "witness" in refused.stderr
    assert h1.ctl("transfer", witness, check=False).returncode != 0

    lost = cluster.leader()
    (survivor,) = cluster.others(lost, witness)
    cluster.cut(lost)
    assert cluster.leader([survivor, witness]) is survivor
    assert not lost.property("/Leader", "IsLeader")
    assert add(survivor) >= 1


def test_o5_an_image_that_never_started_gives_distinct_hosts(make_cluster):
    cluster = make_cluster(boot=False)
    for clone in cluster.hosts[1:]:
        copy_files(cluster[0], clone, "/etc/machine-id")
    cluster.boot()
    cluster.form()
    assert len({host.status()["host_id"] for host in cluster}) == len(voters(cluster[0])) == 3


@pytest.mark.parametrize("copied", [[STATE], [STATE, "/etc/machine-id"]], ids=["new-machine", "same-machine"])
def test_o5_a_clone_with_state_is_no_second_vote(cluster, copied):
    h1, h2, original = cluster
    identity = original.status()["host_id"]
    clone = cluster.add(boot=False)
    original.stop_daemon()
    copy_files(original, clone, *copied)
    original.start_daemon()
    cluster.settle([h1, h2, original])

    cluster.cut(original, clone)
    clone.boot()
    original.wait_state("no-quorum")
    holds_for(lambda: "online" not in (original.state(), clone.state()), 2)
    before = add(h1)

    cluster.heal()
    cluster.settle()
    assert original.status()["host_id"] == identity != clone.status()["host_id"]
    assert voters(h1) == {"h1", "h2", "h3"}
    assert clone.path(f"{STATE}/set-aside.1").exists()
    assert add(clone) > before


def test_wiped_and_rolled_back_hosts_take_their_old_places_as_new_members(cluster):
    h1, _, victim = cluster

    def wipe():
        victim.stop_daemon()
        shutil.rmtree(victim.path(STATE))
        victim.start_daemon()
        victim.ctl("join", input=cluster.key)

    def roll_back():
        """As when a virtual machine's disk is reverted."""
        victim.stop_daemon()
        victim.run(f"cp -a {STATE} /root/image")
        victim.start_daemon()
        add(victim)
        victim.kill_daemon()
        victim.run(f"rm -r {STATE} && mv /root/image {STATE}")
        victim.start_daemon()

    for mishap in wipe, roll_back:
        identity, before = victim.status()["host_id"], add(victim)
        mishap()
        wait_until(lambda: identity not in [member["id"] for member in h1.status()["members"]])
        cluster.settle()
        assert len(h1.status()["members"]) == 3 and voters(h1) == {"h1", "h2", "h3"}
        assert add(victim) > before
    wait_until(lambda: h1.journal("COORD_TOPIC=member").count("A former h3 has left") == 2)
