"""The real package, under its unmodified unit."""
import re
import shutil
import subprocess

import pytest

from rig import holds_for, wait_until
from rig.builds import TOP, programs
from rig.peer import in_parallel
from stories import cut_off_the_leader


def apt(host, *argv):
    result = host.run("apt-get", "--yes", *argv, env={"DEBIAN_FRONTEND": "noninteractive"}, timeout=120)
    assert not re.search(r"warning|failed|error", result.stdout + result.stderr, re.I), result


@pytest.fixture
def bare(make_cluster, deb):
    """Running hosts without coord; the package is /share/coord.deb."""
    def make(count, **options):
        cluster = make_cluster(count, build="none", formed=False, **options)
        shutil.copy(deb, cluster.share / "coord.deb")
        return cluster
    return make


@pytest.fixture
def host(make_cluster):
    return make_cluster(1, build="deb", formed=False)[0]


@pytest.mark.parametrize("bus", ["dbus-daemon", "dbus-broker"])
def test_three_hosts_install_elect_and_fail_over(bare, bus):
    h1, h2, h3 = cluster = bare(3, bus=bus)
    in_parallel(lambda host: apt(host, "install", "/share/coord.deb"), cluster)
    key = h1.ctl("init").stdout
    h2.ctl("join", input=key)
    h3.ctl("join", input=key)
    answers = {host.run("busctl call org.coord /Leader org.coord.Leader Get", user="bob").text
               for host in cluster}
    assert len(answers) == 1 and answers.pop().startswith('sst "h1" "192.0.2.1')

    assert h2.ctl("counter", "add", "n", user="alice", check=False).returncode == 77
    h2.run("adduser alice coord")
    assert h2.ctl("counter", "add", "n", user="alice").text == "1"

    cluster.settle()
    successor = cut_off_the_leader(cluster)
    cluster.heal()
    assert cluster.leader() is successor


def test_install_upgrade_remove_and_purge(bare):
    (host,) = bare(1)
    listing = "find /etc /usr /var/lib /run -ipath '*coord*'"
    before = host.run(listing).text
    apt(host, "install", "/share/coord.deb")
    assert host.state() == "unconfigured"
    assert host.run("ss --no-header --all --tcp --udp").text == ""
    host.systemctl("enable", "--now", "coord@second")
    host.ctl("init")
    host.ctl("counter", "set", "n", 7)
    host.write("/etc/coord/coord.conf", "[Coord]\nPriority=3\n")

    units = "coord.service", "coord@second.service"
    pids = set(map(host.daemon_pid, units))
    host.run("dpkg-deb -R /share/coord.deb /tmp/new; sed -i 's/^Version: .*/&.1/' /tmp/new/DEBIAN/control &&"
             "dpkg-deb -Znone -b /tmp/new /share/new.deb")
    apt(host, "install", "/share/new.deb")
    assert not set(map(host.daemon_pid, units)) & {0, *pids}
    assert host.ctl("counter", "get", "n").text == "7"
    assert "Priority=3" in host.read("/etc/coord/coord.conf")

    apt(host, "remove", "coord")
    assert set(map(host.daemon_pid, units)) == {0}
    apt(host, "install", "/share/coord.deb")
    assert host.ctl("counter", "get", "n").text == "7"

    apt(host, "purge", "coord")
    assert host.run(listing).text == before
    assert host.systemctl("--failed", "--no-legend").text == ""


def test_the_journal_explains_every_message_id(host):
    listed = re.findall(r"(?m)^(\w{32}) coord:", host.run("journalctl", "--list-catalog").stdout)
    assert listed == sorted(re.findall(r"MESSAGE_ID=(\w{32})", (TOP / "daemon/log.c").read_text()))
    host.ctl("init")
    wait_until(lambda: "The lead passes on" in host.run("journalctl -x COORD_TOPIC=leader").stdout)


def test_lintian(deb):
    result = subprocess.run(["lintian", "--allow-root", "--fail-on=error,warning", deb], text=True,
                            capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_autopkgtest(host):
    host.run("sh", "-c", (TOP / "debian/tests/smoke").read_text())


def test_units_are_valid_and_locked_down(host):
    for unit in "coord.service", "coord@second.service":
        assert host.run("systemd-analyze", "verify", "--man=no", unit).stderr == ""
        host.run("systemd-analyze", "security", "--threshold=15", unit)


def test_a_bad_setting_is_not_retried_and_does_not_block_boot(host):
    host.configure(Port="many")
    host.power_off()
    host.boot()
    holds_for(lambda: host.unit_property("coord.service", "ActiveState") == "failed", 1)
    assert host.unit_property("coord.service", "ExecMainStatus") == "78"
    assert host.unit_property("coord.service", "NRestarts") == "0"
    assert host.unit_property("multi-user.target", "ActiveState") == "active"


def test_the_daemon_outlives_the_bus_and_returns_after_a_kill(host):
    host.ctl("init")
    pid = host.daemon_pid()
    host.systemctl("restart", "dbus.socket", "dbus.service")
    host.wait_state("online")
    assert host.daemon_pid() == pid

    host.systemctl("kill", "--signal=SIGKILL", "coord.service")
    wait_until(lambda: host.daemon_pid() not in (0, pid))
    host.wait_state("online")


def test_without_polkit_root_writes_and_users_read(host):
    host.systemctl("mask", "--now", "polkit.service")
    host.ctl("init")
    assert host.ctl("counter", "add", "n").text == "1"
    assert host.ctl("counter", "add", "n", user="alice", check=False).returncode == 77
    assert host.ctl("counter", "get", "n", user="bob").text == "1"


def test_the_demo():
    programs("optimised")  # under the lock that other tests take to build it
    result = subprocess.run([TOP / "dev", "demo"], text=True, capture_output=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"h[23] leads after \d+ ms", result.stdout)
