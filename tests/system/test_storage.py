"""Disks that fill up, stall, lose power and rot."""
import re
import signal
import uuid
from pathlib import Path

import pytest

from rig import holds_for, wait_until
from rig.disk import STATE, Disk
from test_doctor import diagnosis, findings

MEBIBYTE = b"x" * 2**20


def add(host):
    return host.call("/Counter/n", "Next")[0]


def files(host):
    folder = host.path(STATE)
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip(host, name, *offsets):
    with open(host.path(f"{STATE}/{name}"), "r+b") as file:
        for offset in offsets:
            file.seek(offset)
            byte = file.read(1)[0]
            file.seek(offset)
            file.write(bytes([byte ^ 0x20]))


def copies(host):
    return sorted(path.name for path in host.path(STATE).glob("set-aside.*"))


def assert_three_voters(cluster):
    cluster.settle()
    wait_until(lambda: [(member["name"], member["role"]) for member in
                        sorted(cluster[0].status()["members"], key=lambda member: member["name"])]
               == [(host.name, "voter") for host in cluster])


def slow_syncs(host, seconds):
    tracer = host.spawn("strace", "-f", "-o", "/dev/null", "-p", host.unit_property("coord", "MainPID"),
                        "-e", "trace=fsync,fdatasync", "-e", f"inject=fsync,fdatasync:delay_enter={seconds}s")
    wait_until(lambda: "attached" in tracer.errors)
    return tracer


def test_p8_an_idle_cluster_with_holds_writes_nothing(cluster):
    holder = cluster.follower().spawn("coordctl", "elect", "job", "--", "sh", "-c", "echo up; sleep 600")
    holder.wait_line("up")

    def written():
        return [re.search(r"^write_bytes.*", Path(f"/proc/{host.daemon_pid()}/io").read_text(), re.M)[0]
                for host in cluster] + [path.stat().st_mtime_ns for host in cluster
                                        for path in sorted(host.path(STATE).rglob("*"))]

    def rests(seconds):
        before = written()
        try:
            holds_for(lambda: written() == before and cluster[0].call("/Counter/n", "Get") == [0], seconds)
        except AssertionError:
            return False
        return True
    wait_until(lambda: rests(1))
    assert rests(4)
    before = written()
    add(cluster[0])
    assert written() != before


def test_o1_the_sequencers_disk_fills_up(make_cluster):
    cluster = make_cluster(formed=False)
    disks = {host: Disk(host) for host in cluster}
    cluster.form()
    full, writer = cluster.sequencer(), cluster.follower()
    pid = full.daemon_pid()
    disks[full].fill()
    for i in range(6):
        writer.ctl("set", f"/k{i}", "-", input=MEBIBYTE)

    cluster.sequencer(cluster.others(full))
    wait_until(lambda: "No space left" in full.unit_property("coord", "StatusText"))
    assert "No space left" in full.ctl("status").stdout
    wait_until(lambda: "No space left" in full.journal("COORD_TOPIC=disk"))
    assert "No space left" in diagnosis(full, "disk-failing")
    assert add(writer) == 1

    disks[full].free()
    wait_until(lambda: "No space left" not in full.unit_property("coord", "StatusText"))
    assert "disk-failing" not in findings(full)
    writer.kill_daemon()
    assert wait_until(lambda: full.ctl("counter", "add", "n", check=False).text) == "2"
    assert full.daemon_pid() == pid
    full.restart_daemon()
    full.wait_state()
    assert [full.ctl("get", f"/k{i}").raw.strip() == MEBIBYTE for i in range(6)] == [True] * 6
    assert copies(full) == []


def test_o2_the_sequencers_disk_stalls(cluster):
    stalled, writer = cluster.sequencer(), cluster.follower()
    holder = stalled.spawn("coordctl", "elect", "job", "--", "sh", "-c", "echo up; sleep 600")
    holder.wait_line("up")
    leader, term = writer.call("/Leader", "Get"), writer.status()["term"]

    tracer = slow_syncs(stalled, 30)
    holds_for(lambda: add(writer) and holder.running, 32)
    diagnosis(stalled, "disk-slow")
    tracer.signal(signal.SIGTERM)
    tracer.wait()
    assert writer.call("/Leader", "Get") == leader
    assert writer.status()["term"] <= term + 2
    assert add(writer) + 1 == add(stalled)


def test_o2_every_disk_is_slow(cluster):
    writer = cluster.follower()
    holder = writer.spawn("coordctl", "elect", "job", "--", "sh", "-c", "echo up; sleep 600")
    holder.wait_line("up")
    leader, term = writer.call("/Leader", "Get"), writer.status()["term"]

    tracers = [slow_syncs(host, 0.8) for host in cluster]
    assert [add(writer) for _ in range(5)] == [1, 2, 3, 4, 5]
    assert "Syncing the log takes" in diagnosis(writer, "disk-slow")
    assert holder.running and writer.call("/Leader", "Get") == leader
    assert writer.status()["term"] <= term + 2

    cluster.sequencer().kill_daemon()
    assert wait_until(lambda: writer.ctl("counter", "get", "n", check=False).text, 60) == "5"
    assert writer.status()["term"] <= term + 8
    for tracer in tracers:
        tracer.signal(signal.SIGTERM)
        tracer.wait()


def test_o3_a_power_loss_drops_only_what_was_not_acknowledged(make_cluster):
    cluster = make_cluster(formed=False)
    disks = [Disk(host) for host in cluster]
    cluster.form()
    for turn in range(3):
        # The large values bring checkpoints and snapshots into the race.
        ballast = cluster[0].spawn("while head -c 500000 /dev/zero | coordctl set /ballast -; do echo; done")
        writers = [host.spawn("while coordctl counter add n; do :; done") for host in cluster]
        wait_until(lambda: len(ballast.lines) >= 8 * (turn + 1) and all(writer.lines for writer in writers))
        for host in cluster:
            host.write(f"{STATE}/unsynced", "this must not survive")
        for disk in disks:
            disk.lose_power()
        for host in cluster:
            host.crash()
        acknowledged = [int(line) for writer in writers for line in writer.wait().stdout.split()]
        assert len(set(acknowledged)) == len(acknowledged)

        cluster.boot()
        for disk in disks:
            disk.mount()
        cluster.settle()
        for host in cluster:
            assert not files(host).get("unsynced") and copies(host) == []
            assert max(acknowledged) <= host.call("/Counter/n", "Get")[0] <= max(acknowledged) + len(cluster)


def test_o3_damage_is_set_aside_and_fetched_again(cluster):
    h1, _, victim = cluster
    for _ in range(10):
        h1.ctl("set", "/ballast", "-", input=MEBIBYTE)
    wait_until(victim.path(f"{STATE}/data/snapshot").exists)

    def rot_last_record():
        """In every version of its page, wherever that is."""
        for name in "data/log.db", "data/log.db-wal":
            flip(victim, name, *(found.start() for found in re.finditer(b"needle", files(victim)[name])))

    damages = [
        ("snapshot is damaged", lambda: flip(victim, "data/snapshot", 100_000)),
        ("log.db", rot_last_record),
        ("vote is damaged", lambda: flip(victim, "data/vote", 40, 4096 + 40)),
        ("log.db is missing", lambda: victim.path(f"{STATE}/data/log.db").unlink()),
        ("another machine ID", lambda: victim.write("/etc/machine-id", uuid.uuid4().hex + "\n")),
    ]
    for count, (message, damage) in enumerate(damages, 1):
        victim.ctl("set", "/k", f"needle {count}")
        victim.stop_daemon()
        damage()
        victim.start_daemon()
        wait_until(lambda: message in victim.journal("COORD_TOPIC=damage", "--lines=1"))
        victim.wait_state()
        assert victim.ctl("get", "/k").text == f"needle {count}"
        assert copies(victim) == [f"set-aside.{n}" for n in range(max(1, count - 2), count + 1)]
        if "machine" not in message:
            assert_three_voters(cluster)


def test_an_older_copy_of_all_the_data_is_found_out_by_the_cluster(cluster):
    victim = cluster[2]
    victim.stop_daemon()
    victim.run(f"cp -a {STATE}/data /root/backup")
    for count in 1, 2:
        victim.restart_daemon()
        victim.wait_state()
        assert add(victim) == count
    victim.stop_daemon()
    victim.run(f"rm -r {STATE}/data && cp -a /root/backup {STATE}/data")
    victim.start_daemon()

    wait_until(lambda: copies(victim) == ["set-aside.1"])
    assert_three_voters(cluster)
    assert add(victim) == 3
    assert victim.unit_property("coord", "NRestarts") == "0"
    assert victim.unit_property("coord", "ActiveState") == "active"


def test_o3_one_bad_slot_does_no_harm(make_cluster):
    (host,) = make_cluster(1)
    for count, slot in enumerate([0, 4096, 0], 1):
        host.stop_daemon()
        for name in "key", "data/vote", "data/mark":
            flip(host, name, slot + 36)
        host.start_daemon()
        host.wait_state()
        assert add(host) == count and copies(host) == []


def test_o3_a_lone_host_does_not_start_over_unasked(make_cluster):
    (host,) = make_cluster(1, config={"ExpectHosts": 1})
    add(host)
    machine_id = host.read("/etc/machine-id")
    host.write("/etc/machine-id", uuid.uuid4().hex + "\n")
    for _ in range(2):
        host.restart_daemon()
        refused = host.ctl("init", check=False)
        assert refused.returncode == 1 and "lost its copy" in refused.stderr
        assert host.state() == "joining"

    host.stop_daemon()
    host.write("/etc/machine-id", machine_id)
    host.run(f"cd {STATE} && rm -r data && mv set-aside.1 data")
    host.start_daemon()
    host.wait_state()
    assert add(host) == 2


def test_an_unreadable_file_is_not_damage(make_cluster):
    (host,) = make_cluster(1)
    add(host)
    host.stop_daemon()
    before = files(host)
    host.path(f"{STATE}/data/log.db").chmod(0)
    host.systemctl("start", "coord", check=False)
    wait_until(lambda: "log.db cannot be used: Permission denied" in host.journal())
    assert files(host) == before
    host.path(f"{STATE}/data/log.db").chmod(0o600)
    host.wait_state()
    assert add(host) == 2


@pytest.mark.parametrize("wiped", ["data", "*"])
def test_o4_a_wiped_voter_does_not_help_to_lose_a_write(make_cluster, wiped):
    cluster = make_cluster(boot=False, config={"ExpectHosts": 3})
    a, b, c = cluster
    cluster.boot()
    key = a.ctl("key", "generate").stdout
    for host in cluster:
        host.write("/etc/coord/key", key, 0o600)
        host.restart_daemon()
    cluster.settle()

    c.kill_daemon()
    cluster.sequencer([a, b])
    assert add(a) == 1
    b.kill_daemon()
    a.kill_daemon()
    b.run(f"rm -r {STATE}/{wiped}")
    b.start_daemon()
    c.start_daemon()
    holds_for(lambda: "online" not in (b.state(), c.state()), 4)

    a.start_daemon()
    assert_three_voters(cluster)
    assert [add(host) for host in cluster] == [2, 3, 4]
