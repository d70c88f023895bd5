"""Timers and `coordctl once`: each tick starts the job at most once in the cluster."""
import subprocess
import time
from pathlib import Path

from rig import wait_until
from rig.peer import in_parallel
from rig.workload import Workload, install_unit

BRISK = ["--lease=2s", "--stop-allowance=1s"]
MIDNIGHT = 1577836800  # at the start of 2020, UTC
# The record is the one that this run's claim wrote, since the job holds the lock.
NOTE_TICK = ("#!/bin/sh\n"
             'echo "$(coordctl get $1 | jq .tick_usec) $(uname -n) $COORD_TOKEN" >>/share/ticks\n'
             "sleep 0.1\n")


def ticks(cluster):
    """For each start: the second of its tick, if it could be read, its host and its token."""
    log = cluster.share / "ticks"
    lines = [line.split(" ") for line in (log.read_text().splitlines() if log.exists() else [])]
    return [(int(tick) // 10**6 if tick else None, host, int(token)) for tick, host, token in lines]


def install_timer(hosts, name, timer, service=None):
    install_unit(hosts, f"{name}.timer", f"[Timer]\nAccuracySec=1ms\n{timer}\n")
    if service:
        install_unit(hosts, f"{name}.service", f"[Service]\nType=oneshot\n{service}\n")


def row(host, unit):
    return next(row for row in host.ctl("unit", "list", "--json=short").json() if row["unit"] == unit)


def test_h8_one_start_per_tick_although_hosts_fire_apart_and_the_sequencer_dies(cluster):
    for host, timing in zip(cluster, ["", "RandomizedDelaySec=900ms", "AccuracySec=1500ms\nPersistent=yes"]):
        host.write("/usr/local/bin/note-tick", NOTE_TICK, 0o755)
        install_timer([host], "beat", f"OnCalendar=*:*:0/2\nUnit=job.service\n{timing}")
    install_unit(cluster, "job.service", "[Service]\nExecStart=/usr/local/bin/note-tick /coord.timer/beat\n")
    began = time.time()
    in_parallel(lambda host: host.ctl("unit", "enable", "--now", *BRISK, "beat.timer"), cluster)
    wait_until(lambda: len(ticks(cluster)) >= 2)
    sequencer = cluster.sequencer()
    time.sleep(2 - time.time() % 2)
    sequencer.kill_daemon()
    count = len(ticks(cluster))
    wait_until(lambda: len(ticks(cluster)) >= count + 3)

    survivor = cluster.others(sequencer)[0]
    last = wait_until(lambda: (found := row(survivor, "beat.timer"))["result"] == "success" and found)
    starts = ticks(cluster)
    seconds = [second for second, _, _ in starts if second]
    assert seconds == sorted(set(seconds)) and all(second % 2 == 0 for second in seconds)
    assert len(starts) <= (time.time() - began) / 2 + 1
    assert (last["tick_usec"] // 10**6, last["host"], last["token"]) in starts
    assert last["tick_usec"] <= last["started_usec"] < last["ended_usec"]

    for change in ["set", "/coord.timer/beat", "{}"], ["delete", "-r", "-y", "/coord.timer"]:
        assert survivor.ctl(*change, user="alice", check=False).returncode == 77


def test_a_job_never_runs_beside_an_earlier_run(cluster):
    hosts = cluster.followers()
    work = Workload(hosts, cluster.share, words="stubborn")
    install_timer(hosts, "work", "OnCalendar=*:*:*")
    in_parallel(lambda host: host.ctl("unit", "enable", "--now", *BRISK, "work.timer"), hosts)
    old = work.running_on()
    holder, other = sorted(hosts, key=lambda host: host.name != old.host)
    wait_until(lambda: f"a run on {holder} is still going" in other.journal("--unit=work"))
    assert [row(other, "work.timer")[field] for field in ("state", "host")] == ["running", holder.name]
    cluster.cut(holder)
    work.assert_handed_over(old)


def test_a_run_on_request_takes_the_lock_and_is_recorded(cluster):
    h1, h2, _ = cluster
    install_timer([h1, h2], "job", "OnCalendar=2099-01-01",
                  "User=bob\nProtectSystem=strict\n"
                  "ExecStart=sh -c 'until test -e /share/go; do sleep .1; done; exit 3'")
    for host in h1, h2:
        host.ctl("unit", "enable", "--now", "job.timer")
    assert row(h1, "job.timer")["state"] == "waiting"
    first = h1.spawn("systemctl", "start", "job")
    wait_until(lambda: row(h2, "job.timer")["state"] == "running")
    assert h2.systemctl("start", "job", check=False).returncode != 0
    (cluster.share / "go").touch()
    first.wait()
    wait_until(lambda: row(h2, "job.timer")["result"] == "exit-code")
    assert row(h2, "job.timer")["host"] == "h1"

    h1.ctl("unit", "disable", "job.timer")
    assert h1.unit_property("job.timer", "ActiveState") == "inactive"
    assert h1.run("find /etc/systemd/system -mindepth 2 -path '*job*'").text == ""


def test_hosts_that_missed_ticks_catch_up_once(cluster):
    h1, h2, _ = cluster
    install_timer([h1, h2], "job", "OnCalendar=2001..2020-01-01 UTC\nOnCalendar=2099-01-01\nPersistent=yes",
                  "ExecStart=/usr/local/bin/note-tick /coord.timer/job")
    for host, last_run in (h1, "2005-06-01"), (h2, "2015-06-01"):
        host.write("/usr/local/bin/note-tick", NOTE_TICK, 0o755)
        host.write("/var/lib/systemd/timers/stamp-job.timer", "")
        host.run("touch", "-d", last_run, "/var/lib/systemd/timers/stamp-job.timer")
        host.ctl("unit", "enable", "--now", "job.timer")
        wait_until(lambda: row(host, "job.timer").get("result") == "success")
    wait_until(lambda: "has gone to h1" in h2.journal("--unit=job"))
    wait_until(lambda: h2.unit_property("coord-tick@job", "ActiveState") == "inactive")
    assert [start[:2] for start in ticks(cluster)] == [(MIDNIGHT, "h1")]
    assert h2.systemctl("is-system-running").text == "running"


def test_unsafe_timers_are_refused(make_cluster):
    host = make_cluster(1)[0]
    cases = [("OnCalendar=daily\nOnBootSec=1h", "", "OnBootSec= counts from"),
             ("OnUnitActiveSec=1h", "", "OnUnitActiveSec= counts from"),
             ("OnCalendar=daily\nOnClockChange=yes", "", "OnClockChange="),
             ("OnCalendar=*:*:0/0.5", "", "fractions of a second"),
             ("OnCalendar=daily\nUnit=basic.target", "", "no processes"),
             ("OnCalendar=daily\nUnit=missing.service", "", "no such unit"),
             ("OnCalendar=daily", "RemainAfterExit=yes", "RemainAfterExit=yes"),
             ("OnCalendar=daily", "Restart=on-failure", "Restart=on-failure")]
    for number, (timer, service, reason) in enumerate(cases):
        install_timer([host], f"t{number}", timer, f"ExecStart=true\n{service}")
        result = host.ctl("unit", "enable", f"t{number}.timer", check=False)
        assert result.returncode == 1 and reason in result.stderr
    assert host.run("find /etc/systemd/system -name 50-coord.conf").text == ""


def once(host, seconds, *command, options=()):
    """As an ordinary user, with a wall clock that is so many seconds past MIDNIGHT."""
    host.write("/etc/clock-offset", f"{MIDNIGHT + seconds - int(time.time())}\n")
    return host.spawn("coordctl", "once", "a/b", "--every=1min", *options, "--", "env", "-u", "LD_PRELOAD",
                      *command, user="alice",
                      env={"LD_PRELOAD": "/share/wall-clock.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})


def test_h8_once_with_clocks_45_s_apart(cluster):
    h1, h2, h3 = cluster
    for host in cluster:
        host.write("/usr/local/bin/note-tick", NOTE_TICK, 0o755)
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", cluster.share / "wall-clock.so",
                    Path(__file__).parent / "clients/wall-clock.c"], check=True)
    job = ["note-tick", "/once/a%2Fb"]
    for minute in range(2):
        racers = [once(host, minute * 60 + second, *job) for host, second in zip(cluster, [0, 20, 45])]
        assert [racer.finish().stderr for racer in racers] == ["", "", ""]
    assert once(h1, 15, *job, options=["-E", 7]).finish(check=False).returncode == 7
    assert [second - MIDNIGHT for second, _, _ in ticks(cluster)] == [0, 60]

    slow = once(h1, 120, "sh", "-c", "echo started; read line; exit 42")
    slow.wait_line("started")
    assert "a run on h1 is still going" in once(h2, 180, *job, options=["--verbose"]).finish().stderr
    assert slow.finish(check=False).returncode == 42
    assert h2.ctl("get", "/once/a%2Fb").json()["result"] == "exit-code"

    h3.ctl("drain")
    assert "drained" in once(h3, 240, *job, options=["--verbose"]).finish().stderr
    assert len(ticks(cluster)) == 2
