"""One leader or holder at a time, through partitions, outages and wrong clocks."""
import subprocess
import time
from pathlib import Path

from rig import holds_for, wait_until
from stories import cut_off_the_leader

# Appends its token and the time to a file that all hosts share.
TICKER = ["sh", "-c", 'while :; do echo "$COORD_TOKEN $(date +%s%N)" >>/share/ticks; sleep 0.02; done']


def test_a_clean_stop_hands_over_without_waiting_for_the_lease(make_cluster):
    cluster = make_cluster(config={"Lease": "60s"})
    old = cluster.leader()
    old.power_off()
    cluster.leader(cluster.others(old), timeout=20)


def test_the_leader_outlives_the_sequencer(make_cluster):
    cluster = make_cluster(config={"Lease": "3s"})
    leader = cluster.follower()
    leader.ctl("transfer", leader.name)
    assert cluster.leader() is leader
    before = leader.call("/Leader", "Get")
    victim = cluster.sequencer()
    assert victim is not leader
    victim.kill_daemon()
    holds_for(lambda: leader.call("/Leader", "Get") == before, 4)


def test_a_minority_never_leads_or_serves(make_cluster):
    cluster = make_cluster(5)
    leader = cluster.leader()
    minority = [leader, cluster.others(leader)[0]]
    majority = cluster.others(*minority)
    leader.ctl("counter", "set", "n", 1)

    cluster.cut(*minority)
    successor = cluster.leader(majority)
    for host in minority:
        host.wait_state("no-quorum")
    refused = [host.spawn("coordctl", *command.split()) for host in minority
               for command in ("counter add n 100", "counter get n", "id", "lock -n a -- echo ran")]
    refused_on_bus = leader.spawn("gdbus call -y -d org.coord -o /Leader -m org.coord.Leader.Get")
    holds_for(lambda: not any(host.property("/Leader", "IsLeader") or host.property("/Leader", "Name")
                              for host in minority), 3)
    assert [(result.returncode, result.text) for result in (p.wait() for p in refused)] == [(69, "")] * 8
    assert "org.coord.Error.NoQuorum" in refused_on_bus.wait().stderr
    assert successor.ctl("counter", "add", "n").text == "2"

    cluster.heal()
    cluster.settle()
    assert cluster.leader() is successor
    assert {host.ctl("counter", "get", "n").text for host in cluster} == {"2"}


def test_h4_no_grant_revives_when_the_majority_returns(cluster):
    h1, h2, h3 = cluster
    ticks = cluster.share / "ticks"
    lock = ["coordctl", "lock", "--lease=2s", "--stop-allowance=500ms", "job", "--", *TICKER]

    def tokens():
        lines = ticks.read_text().split("\n")[:-1] if ticks.exists() else []
        return [int(line.split()[0]) for line in sorted(lines, key=lambda line: int(line.split()[1]))]

    holder = h1.spawn(*lock)
    old = wait_until(tokens)[0]
    lead = h1.call("/Leader", "Get")[2]
    h2.kill_daemon()
    h3.kill_daemon()
    assert holder.wait().returncode == 76
    assert not h1.property("/Leader", "IsLeader")

    h2.start_daemon()
    h3.start_daemon()
    cluster.settle()
    h2.spawn(*lock)
    h3.spawn(*lock)
    wait_until(lambda: tokens()[-1] != old)
    holds_for(lambda: (seen := tokens()) == sorted(seen) and len(set(seen)) == 2, 3)
    assert h1.call("/Lock/job", "Check", "t", old) == [False]
    assert h1.call("/Leader", "Get")[2] > lead


def test_d6_monotonic_clocks_differ(make_cluster):
    cluster = make_cluster(clock_offsets=[40_000_000, 0, 3600])
    uptimes = [float(host.run("cat", "/proc/uptime").text.split()[0]) for host in cluster]
    assert uptimes[0] - uptimes[1] > 39_000_000
    for _ in range(2):
        cut_off_the_leader(cluster)
        cluster.heal()
        cluster.settle()


def test_d6_wall_clocks_step(make_cluster):
    cluster = make_cluster(boot=False, config={"Lease": "3s"})
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", cluster.share / "wall-clock.so",
                    Path(__file__).parent / "clients/wall-clock.c"], check=True)
    for host in cluster:
        host.write("/etc/systemd/system/coord.service.d/wall-clock.conf",
                   "[Service]\nEnvironment=LD_PRELOAD=/share/wall-clock.so\n"
                   "Environment=ASAN_OPTIONS=abort_on_error=1:verify_asan_link_order=0\n")

    def set_clocks(offsets):
        for host, offset in zip(cluster, offsets):
            host.write("/etc/clock-offset", f"{offset:+d}\n")

    in_1970 = 1000 - int(time.time())
    set_clocks([0, in_1970, 0])
    cluster.boot()
    cluster.form()
    leadership = cluster[0].call("/Leader", "Get")
    ids = []
    for offsets in [0, in_1970, 0], [3600, 0, -3600], [-3600, 3600, in_1970]:
        set_clocks(offsets)
        for host, offset in zip(cluster, offsets):
            ids.append(int(host.ctl("id").text))
            host.ctl("set", "/now", "x")
            seen = host.call("/Keys", "Stat", "sa{sv}", "/now", 0)[0]["changed-usec"]["data"] / 1e6
            assert abs(seen - time.time() - offset) < 600, "the daemon's clock was not stepped"
        holds_for(lambda: all(host.call("/Leader", "Get") == leadership for host in cluster), 1.5)
    assert ids == sorted(set(ids))

    # New links are authenticated, and leases run out, with the clocks still wrong.
    cluster[2].restart_daemon()
    cluster.settle()
    cut_off_the_leader(cluster)
