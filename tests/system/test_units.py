"""Singleton units in everyday use."""
import pytest

from rig import holds_for, wait_until
from rig.builds import LEADER_GUARD
from rig.peer import in_parallel
from rig.workload import Workload, install_unit

# These tests count runs, so a busy machine must not cost a host its hold.
CALM = "--lease=10s"


def is_active(host, unit):
    return host.unit_property(unit, "ActiveState") == "active"


def test_a_unit_runs_on_one_host_and_the_others_say_where(cluster):
    h1, h2, h3 = cluster
    work = Workload(cluster, cluster.share).enable(CALM)
    run = work.running_on(h1)
    assert h2.ctl("leader", "coord.unit.work", "--json=short").json()["token"] == run.token

    h2.systemctl("start", "work")
    h2.systemctl("restart", "work")
    h2.ctl("unit", "enable", "--now", "work")
    assert not is_active(h2, "work")
    wait_until(lambda: "Runs on h1. This host stands by." in h2.systemctl("status", "work", check=False).text)
    listing = h3.ctl("unit", "list", "--no-legend", user="bob").text
    unit, state, host, _, _, standbys, election = listing.split()
    assert (unit, state, host, election) == ("work.service", "running", "h1", "work")
    assert sorted(standbys.split(",")) == ["h2", "h3"]

    h1.ctl("unit", "enable", "--now", "work")
    h1.systemctl("daemon-reload")
    h1.systemctl("daemon-reexec")
    h1.restart_daemon()
    h1.wait_state()
    assert work.running_on()[:3] == run[:3]
    assert h3.ctl("unit", "move", "work", "h1").text == "h1"
    assert h3.ctl("unit", "move", "work", "h2", user="alice", check=False).returncode == 77
    assert h3.ctl("unit", "move", "work", "h3").text == "h3"
    assert work.assert_handed_over(run).host == "h3"
    assert len(work.runs()) == 2


def test_stop_restart_and_disable(cluster):
    h1, h2, h3 = cluster
    work = Workload(cluster, cluster.share).enable(CALM)
    first = work.running_on(h1)
    h1.systemctl("restart", "work")
    second = work.running_on(h1)
    assert second.token == first.token and second.pid != first.pid

    h2.systemctl("stop", "work")
    wait_until(lambda: work.standbys() == ["h3"])
    h1.systemctl("stop", "work")
    assert work.assert_handed_over(second).host == "h3"
    guard = h1.unit_property("coord-guard@work", "MainPID")
    h1.signal_process(guard, "KILL")
    wait_until(lambda: h1.unit_property("coord-guard@work", "MainPID") not in ("0", guard))
    wait_until(lambda: "until systemctl start" in h1.unit_property("coord-guard@work", "StatusText"))
    holds_for(lambda: work.standbys() == [], 0.5)
    assert "no candidate" in h1.ctl("unit", "move", "work", check=False).stderr

    h2.systemctl("start", "work")
    wait_until(lambda: work.standbys() == ["h2"])
    h3.systemctl("enable", "work")
    h3.ctl("unit", "disable", "work")
    work.running_on(h2)
    work.assert_single()
    assert h3.run("find /etc/systemd/system /run/coordctl -name '*work*'").text == \
        "/etc/systemd/system/work.service"
    assert not is_active(h3, "coord-guard@work")


def test_a_planned_move_and_a_shutdown_give_the_unit_its_time(cluster):
    h1, h2, _ = cluster
    work = Workload([h1, h2], cluster.share, words="2.5").enable("--lease=2s", "--stop-allowance=500ms")
    old = work.running_on(h1)
    h1.ctl("drain")
    work.assert_handed_over(old)
    h1.ctl("undrain")
    work.await_standbys(1)
    h2.systemctl("enable", "work")
    asked = work.running_on(h2)
    h2.power_off()
    work.running_on(h1)
    assert [run.last - before.last > 2.5 for run, before in zip(work.runs(), [old, asked])] == [True, True]
    assert "lost" not in h2.journal("--identifier=coordctl")

    # It boots to the end although it has no majority, and stands by once it has.
    cluster.cut(h2)
    h2.boot()
    assert h2.systemctl("is-system-running").text == "running"
    assert not is_active(h2, "work")
    cluster.heal()
    wait_until(lambda: work.standbys(h1) == ["h2"])
    work.assert_single()


def test_a_group_of_all_kinds_stays_together(cluster):
    h1, h2, _ = cluster
    hosts = [h1, h2]
    works = [Workload(hosts, cluster.share, r"fork@a\x2db:c", words="forking stubborn",
                      settings="Type=forking\nSlice=deep-down.slice\nKillMode=process\nGuessMainPID=no"),
             Workload(hosts, cluster.share, "cpu", words="notify stubborn",
                      settings="Type=notify\nTimeoutStopSec=1"),
             Workload(hosts, cluster.share, "late@1", words="stubborn",
                      settings="Restart=always\nTimeoutStopSec=1")]
    works[0].enable(works[1].unit, "--election=web", "--lease=2s")
    works[2].enable("--election=web")
    runs = [work.running_on(h1) for work in works]
    assert len({run.token for run in runs}) == 1
    conflict = h1.ctl("unit", "enable", "--election=web", "--lease=3s", "cpu", check=False)
    assert "another --lease" in conflict.stderr

    h2.ctl("unit", "move", "late@1")
    runs = [work.assert_handed_over(run) for work, run in zip(works, runs)]
    works[0].await_standbys(1)
    cluster.cut(h2)
    for work, run in zip(works, runs):
        work.assert_handed_over(run)
    wait_until(lambda: "cannot stand by" in h2.unit_property("coord-guard@web", "StatusText"))
    assert "Runs on h2" not in h2.journal("--identifier=coordctl")


@pytest.mark.parametrize("restart", ["no", "always"])
def test_a_unit_that_keeps_failing_moves(cluster, restart):
    h1, h2, _ = cluster
    work = Workload([h1, h2], cluster.share, settings="ExecStartPre=test ! -e /broken\n"
                    f"Restart={restart}\n[Unit]\nStartLimitIntervalSec=0").enable(CALM)
    old = work.running_on(h1)
    if restart == "always":
        h1.run("kill", "-KILL", old.pid)
        wait_until(lambda: work.running_on(h1).pid != old.pid)
        assert work.running_on().token == old.token
        old = work.running_on()
    h1.write("/broken", "")
    h1.run("kill", "-KILL", old.pid)
    work.assert_handed_over(old)
    assert "work.service does not keep running here" in h1.journal("--unit=work")

    h1.path("/broken").unlink()
    work.await_standbys(1)
    h1.ctl("unit", "move", "work")
    work.running_on(h1)


def test_a_unit_that_fails_everywhere_is_listed_as_failed(make_cluster):
    host = make_cluster(1)[0]
    for restart in "no", "always":
        install_unit([host], f"{restart}.service", f"[Service]\nExecStart=false\nRestart={restart}\n")
    host.ctl("unit", "enable", "--now", CALM, "no", "always")
    for index in range(2):
        wait_until(lambda: {"state": "failed", "result": "exit-code"}.items() <=
                   host.ctl("unit", "list", "--json=short").json()[index].items())


def test_a_second_election_for_one_unit_is_refused(cluster):
    h1, h2, _ = cluster
    work = Workload([h1, h2], cluster.share).enable(CALM, "--election=web")
    h2.ctl("unit", "disable", "work")
    for options in [], ["--election=other"]:
        result = h2.ctl("unit", "enable", "--now", "work", *options, check=False)
        assert result.returncode == 1 and "h1 has it with --election=web" in result.stderr
    assert not h2.path("/etc/systemd/system/work.service.d").exists()
    assert len(work.runs()) == 1


def test_enabling_stops_a_copy_that_has_no_hold(cluster):
    h1, h2, _ = cluster
    work = Workload([h1, h2], cluster.share)
    h1.ctl("unit", "enable", "--now", CALM, "work")
    work.running_on(h1)
    h2.systemctl("start", "work")
    assert "Add --now" in h2.ctl("unit", "enable", "work", check=False).stderr
    assert is_active(h2, "work")
    h2.ctl("unit", "enable", "--now", CALM, "work")
    assert h2.unit_property("work", "MainPID") == "0"
    work.await_standbys(1)


def test_the_leader_target_and_units_follow_the_leader(make_cluster):
    cluster = make_cluster(formed=False, config={"Lease": "5s"})
    in_parallel(lambda host: host.run(f"systemctl unmask {LEADER_GUARD} && systemctl restart coord"), cluster)
    cluster.form()
    old = cluster.leader()
    new, other = cluster.others(old)
    work = Workload(cluster, cluster.share)
    install_unit(cluster, "follows.service",
                 "[Unit]\nBindsTo=coord-leader.target\nAfter=coord-leader.target\n"
                 "[Service]\nExecCondition=coordctl is-leader\nExecStart=sleep 600\n"
                 "[Install]\nWantedBy=coord-leader.target\n")
    install_unit([other], "pulls.target", "[Unit]\nWants=coord-leader.target\n")
    in_parallel(lambda host: host.systemctl("enable", "follows"), cluster)
    in_parallel(lambda host: host.ctl("unit", "enable", "--now", "--leader", "work"), cluster)
    run = work.running_on(old)
    wait_until(lambda: is_active(old, "coord-leader.target"))
    assert other.systemctl("start", "coord-leader.target", check=False).returncode != 0
    other.systemctl("start", "pulls.target")
    assert "coordctl transfer" in old.ctl("unit", "move", "work", check=False).stderr

    old.ctl("transfer", new.name)
    assert work.assert_handed_over(run).host == new.name
    wait_until(lambda: is_active(new, "follows"))
    for unit in "coord-leader.target", "follows":
        assert [host for host in cluster if is_active(host, unit)] == [new]


def test_a_unit_of_another_instance_on_dbus_broker(make_cluster):
    cluster = make_cluster(1, formed=False, bus="dbus-broker")
    host = cluster[0]
    host.write("/etc/coord-second/coord.conf", "[Coord]\nScope=local\n")
    host.systemctl("start", "coord@second")
    host.ctl("--instance=second", "init")
    work = Workload([host], cluster.share)
    host.ctl("--instance=second", "unit", "enable", "--now", CALM, "work")
    run = work.running_on(host)
    assert "COORD_INSTANCE=second\0" in host.read(f"/proc/{run.pid}/environ")
    assert host.ctl("--instance=second", "unit", "list", "--json=short").json()[0]["token"] == run.token
    assert host.ctl("complete", "--", "unit", "move", "w").text == "work.service"

    # A unit whose file has been deleted can still be disabled.
    host.path("/etc/systemd/system/work.service").unlink()
    host.systemctl("daemon-reload")
    host.ctl("unit", "disable", "work")
    assert not is_active(host, "work")
    assert host.run("find /etc/systemd/system -name '*work*'").text == ""


def test_what_cannot_be_kept_single_is_refused(make_cluster):
    host = make_cluster(1)[0]
    install_unit([host], "good.service", "[Service]\nExecStart=sleep 600\n")
    install_unit([host], "brief.service", "[Service]\nType=oneshot\nExecStart=true\n")
    install_unit([host], "early.service", "[Unit]\nBefore=network.target\n[Service]\nExecStart=sleep 600\n")
    for word, reason in [("missing", "no such unit"), ("brief", "RemainAfterExit"),
                         ("early", "network.target"), ("getty@", "template"),
                         ("dbus.socket", "Only services and timers"),
                         ("coord", "coord itself"), ("a b", "cannot name a unit"),
                         ("coord-address@192.0.2.300", "no unicast"),
                         ("coord-address@192.0.2.100/24.service", "no prefix length"),
                         ("coord-address@2001:DB8::1.service", "as 2001:db8::1"),
                         ("--election=a/b", "cannot name an election"), ("--stop-allowance=0", "at least")]:
        result = host.ctl("unit", "enable", "good", word, check=False)
        assert result.returncode in (1, 64) and reason in result.stderr
    assert host.ctl("unit", "enable", "good", user="alice", check=False).returncode == 77
    assert not host.path("/etc/systemd/system/good.service.d").exists()
    host.systemctl("stop", "coord")
    assert "next boot" in host.ctl("unit", "enable", "good", "coord-address@2001:db8::1").stderr
