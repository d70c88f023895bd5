"""P1 for units, against one that ignores SIGTERM and that systemd would wait for and restart."""
import pytest

from rig import wait_until
from rig.workload import Workload

GUARD = "coord-guard@work"


def stubborn(cluster, *options):
    """It runs on a follower."""
    hosts = cluster.followers()
    work = Workload(hosts, cluster.share, words="stubborn", settings="Restart=always\nRestartSec=0")
    return work.enable(*options), hosts[0]


def pid_of(host, unit):
    return 1 if unit == "systemd" else host.unit_property(unit, "MainPID")


@pytest.mark.parametrize("victim, signal", [(None, None), (GUARD, "KILL"), (GUARD, "STOP"),
                                            ("dbus", "KILL"), ("dbus", "STOP"), ("systemd", "STOP")])
def test_a_host_is_cut_off_and_loses_a_process(cluster, victim, signal):
    work, host = stubborn(cluster)
    old = work.running_on(host)
    pid = victim and pid_of(host, victim)
    cluster.cut(host)
    if victim:
        host.signal_process(pid, signal)
    new = work.assert_handed_over(old)

    if signal == "STOP" and victim != GUARD:
        host.signal_process(pid, "CONT")
    cluster.heal()
    work.await_standbys(1)
    assert work.running_on().token >= new.token
    work.assert_single()
    if not victim:
        assert "its lease ran out" in host.journal("--unit=work")


@pytest.mark.parametrize("fault", ["crash", "daemon killed", "daemon stopped", "guard killed",
                                   "guard stopped", "hold broken"])
def test_the_unit_is_dead_before_its_successor_starts(cluster, fault):
    work, host = stubborn(cluster)
    old = work.running_on(host)
    if fault == "crash":
        host.crash()
    elif fault == "daemon killed":
        host.kill_daemon()
    elif fault == "hold broken":
        host.ctl("break", "coord.unit.work")
    else:
        pid = pid_of(host, "coord" if "daemon" in fault else GUARD)
        host.signal_process(pid, "KILL" if "killed" in fault else "STOP")
    work.assert_handed_over(old)
    if fault == "daemon stopped":
        host.signal_process(pid, "CONT")


def test_h5_h7_the_unit_outlives_the_sequencer_its_own_daemon_and_the_bus(cluster):
    work, host = stubborn(cluster, "--lease=5s")
    run = work.running_on(host)
    sequencer = cluster.sequencer()
    sequencer.kill_daemon()
    cluster.sequencer(cluster.others(sequencer))
    sequencer.start_daemon()
    cluster.settle()
    for unit in "coord", "dbus":
        pid = pid_of(host, unit)
        host.signal_process(pid, "KILL")
        wait_until(lambda: pid_of(host, unit) != pid and host.state() == "online")

    # Past the lease, so the hold has been renewed since.
    since = work.running_on().last
    wait_until(lambda: work.running_on().last > since + 5)
    assert [each[:3] for each in work.runs()] == [run[:3]]

    # The guard can still reach systemd, and the daemon.
    work.await_standbys(1)
    host.ctl("unit", "move", "work", "--timeout=0", check=False)
    wait_until(lambda: host.unit_property("work", "ActiveState") == "deactivating")
    host.signal_process(run.pid, "KILL")
    work.assert_handed_over(run)
