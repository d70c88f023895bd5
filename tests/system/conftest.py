"""System tests: coord on real hosts, which are containers with systemd, a system bus and polkitd.

    ./dev system tests/system/test_election.py -k priority     rebuilds what changed, then runs pytest
    ./dev system --build=optimised ...                         without the sanitizers, from build/

    def test_story(cluster):                      # three hosts that have formed a cluster
        h1, h2, h3 = cluster                      # also cluster["h2"], cluster.others(h1), cluster.key
        leader, follower = cluster.leader(), cluster.follower()          # also sequencer(), followers()
        assert follower.ctl("counter", "add", "n", user="alice").text == "1"      # alice is in group coord,
        assert follower.ctl("id", user="bob", check=False).returncode == 77       # and bob is not
        assert follower.call("/Counter/n", "Add", "xa{sv}", 5, 0) == [6]          # busctl's JSON
        watch = follower.spawn("coordctl", "watch", "leader")    # .lines .wait_line() .signal() .wait()
        cluster.cut(leader)
        successor = cluster.leader(among=cluster.others(leader))
        watch.wait_line(successor.name)
        cluster.heal()
        wait_until(lambda: leader.status()["state"] == "online")         # from rig import wait_until

    def test_more(make_cluster):
        cluster = make_cluster(5, formed=False, bus="dbus-broker", config={"Lease": "2s"},
                               configs={"h2": {"Priority": 5}}, clock_offsets=[0, 3600, 0, 0, 0])

With boot=False, prepare the hosts with write() and configure(), then boot() them. build="deb" gives hosts the
installed package, and build="none" nothing (the fixture `deb` is the package's path).

rig/peer.py     commands: run, spawn, ctl, busctl, call, property, status; form, settle, leader, sequencer
rig/host.py     files, journal, systemctl; signal_daemon, kill_daemon, start_daemon; pause, crash, boot
rig/lan.py      cluster.lan: cut, cut_link, cut_one_way, deafen, lose, drop, heal
rig/loopback.py the fixtures `loopback` and `make_loopback`: lighter, but with one user, no systemd, no polkit

A sanitizer report or a crash of the daemon fails the test, and a failure shows each host's journal. Hosts
need root: without it their tests are skipped, which with CI=true is a failure.
"""
import os
from pathlib import Path

import pytest

from rig import Cluster, Loopback, builds
from rig.scratch import Scratch


def pytest_addoption(parser):
    parser.addoption("--build", default="sanitized", choices=["sanitized", "optimised", "deb"],
                     help="what the hosts run, unless a test asks for another build")
    parser.addoption("--packaged", action="store_true", help="lay the build over the installed package")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("test hosts need root")


def pytest_configure(config):
    if os.geteuid() == 0 and not hasattr(config, "workerinput"):
        scratch = Scratch()
        config.add_cleanup(scratch.close)
        os.environ["COORD_TEST_LAYERS"] = str(scratch.directory)  # shared with xdist's workers


@pytest.fixture(scope="session")
def layers(request):
    need_root()
    return builds.Layers(Path(os.environ["COORD_TEST_LAYERS"]), request.config.getoption("packaged"))


@pytest.fixture(scope="session")
def deb():
    need_root()
    return builds.deb()


@pytest.fixture
def groups(request):
    """The clusters of this test. They are checked when it ends, and then removed."""
    request.node.groups = []
    yield request.node.groups
    for group in request.node.groups:
        group.close()


@pytest.fixture
def make_cluster(request, layers, groups):
    """Takes the arguments of Cluster.populate(). Each cluster has a network of its own."""
    def make(count=3, *, build=request.config.getoption("build"), durable=False, **options):
        groups.append(Cluster(layers, build, durable))
        return groups[-1].populate(count, **options)
    return make


@pytest.fixture
def cluster(make_cluster):
    return make_cluster()


@pytest.fixture
def make_loopback(request, groups):
    """Takes the arguments of Loopback.populate()."""
    def make(count=3, **options):
        build = "sanitized" if request.config.getoption("build") == "sanitized" else "optimised"
        groups.append(Loopback(builds.programs(build)))
        return groups[-1].populate(count, **options)
    return make


@pytest.fixture
def loopback(make_loopback):
    return make_loopback()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    groups = getattr(item, "groups", []) if call.when != "teardown" else []
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"CI runs every test, but: {report.longrepr}"
    if call.when == "call" and report.passed:
        if faults := [fault for group in groups for fault in group.faults()]:
            report.outcome, report.longrepr = "failed", "\n".join(["A program crashed or leaked:", *faults])
    if report.failed:
        report.sections += [(f"journal of {name}", log) for g in groups for name, log in g.logs().items()]


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("skipped", []):
        terminalreporter.line(f"SKIPPED {report.nodeid}: {report.longrepr[2]}")
