"""P1 for commands, on real hosts and for an ordinary user: the old job's last sign of life comes before its
successor's first, by timestamps that the jobs themselves write. The hosts share their monotonic clock."""
import signal

import pytest

from rig import holds_for, wait_until

# Its first process only sleeps. The one that works has forked twice, left the session, closed every
# descriptor and ignores the signals that ask it to stop.
JOB = """
import os, signal, sys, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
            signal.signal(number, signal.SIG_IGN)
        os.closerange(0, 4096)
        log = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        while True:
            os.write(log, f"{time.monotonic()} {os.environ['COORD_TOKEN']} {os.getpid()}\\n".encode())
            time.sleep(0.005)
    os._exit(0)
os.execvp("sleep", ["sleep", "600"])
"""

# Each process lives only long enough to start the next.
RESTLESS_JOB = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
log, end = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644), time.monotonic() + 20
while time.monotonic() < end and os.fork() == 0:
    os.write(log, f"{time.monotonic()} {os.environ['COORD_TOKEN']} {os.getpid()}\\n".encode())
os._exit(0)
"""


class Job:
    def __init__(self, cluster, host, lease="2s", user="alice", script=JOB):
        self.host, self.log = host, cluster.share / f"{host.name}.log"
        self.process = host.spawn("coordctl", "lock", f"--lease={lease}", "--stop-allowance=500ms", "job",
                                  "--", "python3", "-c", script, f"/share/{self.log.name}", user=user)
        wait_until(lambda: any(hold["local"] for hold in host.ctl("holds", "--json=short").json()))

    def signs(self):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [(float(time), int(token), int(pid)) for time, token, pid in map(str.split, lines)]

    def await_life(self):
        count = len(self.signs())
        return wait_until(lambda: self.signs()[count:])[0]

    def is_gone(self):
        return not self.host.path(f"/proc/{self.signs()[0][2]}").exists()

    def signal_partner(self, number):
        self.host.run("kill", f"-{number}", self.host.run("pgrep", "-x", "coord-guard").text)


def start_two(cluster, **options):
    here, there = cluster.followers()
    old = Job(cluster, here, **options)
    old.await_life()
    return old, Job(cluster, there, **options)


def assert_handed_over(old, new):
    new.await_life()
    wait_until(old.is_gone)
    assert old.signs()[-1][0] < new.signs()[0][0]
    assert old.signs()[-1][1] < new.signs()[0][1]


def assert_loss_reported(job):
    assert job.process.wait().returncode == 76
    assert 'Stopped "python3" under the lock "job"' in job.process.errors
    wait_until(lambda: 'Stopped "python3"' in job.host.journal("--identifier=coordctl"))
    assert job.host.journal("--identifier=coordctl").count("Stopped") == 1


@pytest.mark.parametrize("user", ["alice", None], ids=["subreapers", "cgroup"])
def test_h1_the_host_is_cut_off(cluster, user):
    old, new = start_two(cluster, user=user)
    cgroup = old.host.read(f"/proc/{old.signs()[0][2]}/cgroup")
    assert ("coord-guard" in cgroup) == (user is None)
    cluster.cut(old.host)
    assert_handed_over(old, new)
    assert_loss_reported(old)
    assert old.host.run("find /sys/fs/cgroup -name 'coord-guard*'").text == ""


@pytest.mark.parametrize("name, status", [("SIGHUP", -1), ("SIGQUIT", 131), ("SIGKILL", -9)])
def test_h2_the_wrapper_is_signalled(cluster, name, status):
    old, new = start_two(cluster, lease="10min")
    old.process.signal(signal.Signals[name])
    assert_handed_over(old, new)
    assert old.process.wait().returncode == status


def test_h2_the_whole_process_group_is_killed(cluster):
    old, new = start_two(cluster, lease="10min")
    old.host.run("kill", "-KILL", "--", f"-{old.host.ctl('holds', '--json=short').json()[0]['pid']}")
    assert_handed_over(old, new)


def test_h2_the_wrapper_is_stopped(cluster):
    old, new = start_two(cluster)
    old.process.signal(signal.SIGSTOP)
    holds_for(lambda: not old.is_gone() and not new.signs(), 3)
    cluster.cut(old.host)
    assert_handed_over(old, new)
    old.process.signal(signal.SIGCONT)
    assert_loss_reported(old)


@pytest.mark.parametrize("cut", [False, True], ids=["connected", "cut"])
@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_h2_the_partner_fails(cluster, name, cut):
    old, new = start_two(cluster)
    if cut:
        cluster.cut(old.host)
    old.signal_partner(name)
    assert_handed_over(old, new)
    assert_loss_reported(old)


def test_h2_the_daemon_is_killed(cluster):
    old, new = start_two(cluster)
    old.host.kill_daemon()
    assert_handed_over(old, new)
    assert_loss_reported(old)


def test_h2_the_daemon_is_stopped(cluster):
    old, new = start_two(cluster)
    old.host.signal_daemon(signal.SIGSTOP)
    assert_handed_over(old, new)
    assert_loss_reported(old)
    old.host.signal_daemon(signal.SIGCONT)


def test_h2_a_job_that_keeps_changing_its_pid(cluster):
    old, new = start_two(cluster, script=RESTLESS_JOB)
    cluster.cut(old.host)
    assert old.process.wait().returncode == 76
    assert_handed_over(old, new)


def test_h2_the_bus_is_stopped(cluster):
    old, new = start_two(cluster)
    old.host.run("pkill", "-STOP", "-x", "dbus-daemon")
    holds_for(lambda: not old.is_gone() and not new.signs(), 3)
    cluster.cut(old.host)
    assert_handed_over(old, new)
    assert old.process.wait().returncode == 76
    old.host.run("pkill", "-CONT", "-x", "dbus-daemon")


def test_h3_a_frozen_host_reports_the_loss_and_is_fenced(cluster):
    old, new = start_two(cluster)
    old.host.pause()
    new.host.ctl("set", f"--if-token={new.await_life()[1]}", "/owner", "new", user="alice")
    old.host.resume()
    assert_loss_reported(old)
    assert old.is_gone()
    old.host.wait_state("online")
    late = old.host.ctl("set", f"--if-token={old.signs()[0][1]}", "/owner", "old", user="alice", check=False)
    assert late.returncode == 1
    assert old.host.ctl("get", "/owner").text == "new"


@pytest.mark.parametrize("bus", ["dbus-daemon", "dbus-broker"])
def test_h7_restarts_keep_the_hold_and_the_waiter(make_cluster, bus):
    cluster = make_cluster(bus=bus)
    old, new = start_two(cluster, lease="4s")
    for host in old.host, new.host:
        host.restart_daemon()
        host.wait_state("online")
        host.systemctl("restart", "dbus.socket", "dbus.service")
        host.systemctl("restart", "polkit.service")
        host.wait_state("online")
    old.host.signal_daemon(signal.SIGKILL)
    holds_for(lambda: old.process.running and not old.is_gone() and not new.signs(), 5)
    old.process.signal(signal.SIGTERM)
    assert_handed_over(old, new)
    assert old.process.wait().returncode == -signal.SIGTERM


def test_a_waiter_that_was_cut_off_queues_again(cluster):
    old, new = start_two(cluster)
    cluster.cut(new.host)
    wait_until(lambda: len(old.host.ctl("holds", "--json=short").json()) == 1)
    cluster.heal()
    old.process.signal(signal.SIGTERM)
    assert_handed_over(old, new)
