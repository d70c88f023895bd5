"""How a host comes by its key, and loses it."""
import signal

from rig import holds_for, wait_until
from rig.disk import STATE


def assert_untouched(host):
    assert host.state() == "unconfigured"
    assert list(host.path(STATE).iterdir()) == []
    assert "coordd" not in host.run("ss", "--all", "--tcp", "--udp", "--processes").stdout


def seed(host, key):
    host.write("/etc/coord/key", key, 0o600)
    host.restart_daemon()


def refusal(host, *argv, **options):
    result = host.ctl(*argv, check=False, **options)
    assert result.returncode != 0
    return result.stderr


def test_init_and_join_are_idempotent(make_cluster):
    h1, h2 = make_cluster(2, formed=False)
    assert_untouched(h1)
    assert "coordctl init" in h1.unit_property("coord", "StatusText")
    (key,) = {process.finish().text for process in [h1.spawn("coordctl", "init") for _ in range(3)]}
    wait_until(lambda: h1.unit_property("coord", "StatusText") == "Online; this host leads")
    assert h1.ctl("counter", "add", "n").text == "1"

    joins = [h2.spawn("coordctl", "join") for _ in range(3)]
    for join in joins:
        join.write(key)
        join.close_stdin()
    assert [join.wait().returncode for join in joins] == [0, 0, 0]
    wait_until(lambda: h2.unit_property("coord", "StatusText") == "Online; h1 leads")
    for host in h1, h2:
        host.restart_daemon()
        assert host.ctl("init").text == key
        host.ctl("join", input=key)
        assert "another key" in refusal(host, "join", input=host.ctl("key", "generate").text)
        assert host.run(f"find {STATE} -perm /077").text == ""
        assert key[7:40] not in host.journal()
    assert h2.ctl("counter", "add", "n").text == "2"
    assert len(h1.status()["members"]) == 2


def test_n7_a_wrong_key_is_named_and_not_kept(make_cluster):
    h1, h2, h3 = make_cluster(formed=False)
    key, wrong = h1.ctl("init").text, h1.ctl("key", "generate").text
    pid = h2.daemon_pid()
    assert "too short" in refusal(h2, "join", input=key[:-3])
    for host, options in (h2, []), (h3, [f"--peer={h1.address}"]):
        message = refusal(host, "join", *options, input=wrong)
        assert "different cluster key" in message
        assert_untouched(host)

    h2.ctl("join", input=key)
    assert h2.daemon_pid() == pid and h2.state() == "online"
    assert h3.ctl("init").text not in (key, wrong)
    assert sorted(member["name"] for member in h1.status()["members"]) == ["h1", "h2"]


def test_a_join_that_nobody_hears_changes_nothing(make_cluster):
    h1, h2 = make_cluster(2, formed=False, config={"Multicast": "no"})
    key = h1.ctl("init").text
    join = h2.spawn("coordctl", "join")
    join.write(key)
    join.close_stdin()
    wait_until(lambda: "coordd" in h2.run("ss", "--listening", "--tcp", "--processes").stdout)
    assert "Another join" in refusal(h2, "init")
    assert "--peer" in join.wait().stderr
    assert_untouched(h2)

    # With its data gone, only the address that it was given can lead it back.
    h2.configure(Role="observer")
    h2.restart_daemon()
    h2.ctl("join", f"--peer={h1.address}:23790", input=key)
    h2.stop_daemon()
    h2.run(f"rm -r {STATE}/data")
    h2.configure(Port=23791)
    h2.start_daemon()
    h2.wait_state()


def test_a_seeded_host_does_not_init_and_can_be_corrected(make_cluster):
    h1, h2, h3 = make_cluster(formed=False)
    key = h1.ctl("init").text
    for host in h2, h3:
        seed(host, host.ctl("key", "generate").text)
    assert "key file" in refusal(h2, "init")
    assert h2.state() == "joining"

    h2.ctl("join", input=key)
    h2.restart_daemon()
    seed(h3, f"\ufeff{key}\r\n")
    for host in h2, h3:
        host.wait_state()
        assert host.ctl("key", "show").text == key

    for other in h1.ctl("key", "generate").text, "nonsense":
        seed(h3, other)
        h3.wait_state()
        assert h3.ctl("key", "show").text == key


def test_a_seeded_host_keeps_a_rotated_key_when_it_loses_its_data(make_cluster):
    cluster = make_cluster(formed=False)
    h1, h2, h3 = cluster
    cluster.form([h1, h2])
    seed(h3, cluster.key)
    cluster.settle()
    rotated = h1.ctl("key", "rotate").text
    wait_until(lambda: not any(member["key_behind"] for member in h1.status()["members"]))

    h3.stop_daemon()
    h3.run(f"rm {STATE}/data/vote")
    h3.start_daemon()
    assert h3.ctl("key", "show").text == rotated
    h3.wait_state()


def test_a_malformed_seed_stops_a_fresh_host(make_cluster):
    (host,) = make_cluster(1, formed=False)
    host.write("/etc/coord/key", host.ctl("key", "generate").text[:-1], 0o600)
    host.systemctl("restart", "coord", check=False)
    assert host.unit_property("coord", "ExecMainStatus") == "78"
    wait_until(lambda: "/etc/coord/key: the key is too short" in host.journal())
    assert host.run("coordd", "--check-config", check=False).returncode == 78
    assert list(host.path(STATE).iterdir()) == []


def test_a_host_that_left_stays_out_until_it_joins(make_cluster):
    cluster = make_cluster(formed=False)
    h1, h2, h3 = cluster
    cluster.form([h1, h2])
    seed(h3, cluster.key)
    cluster.settle()
    pid = h3.daemon_pid()

    h3.ctl("leave", "--yes")
    h3.wait_state("unconfigured")
    assert h3.daemon_pid() == pid
    wait_until(lambda: h3.unit_property("coord", "ActiveState") == "active")
    assert h3.run("grep", "-r", cluster.key, STATE, check=False).returncode == 1
    assert not h3.path(f"{STATE}/data").exists()
    h3.restart_daemon()
    holds_for(lambda: h3.state() == "unconfigured", 1)
    assert len(h1.status()["members"]) == 2

    h3.ctl("join", input=cluster.key)
    cluster.settle()


def test_o3_init_works_again_wherever_it_was_killed(make_cluster):
    (host,) = make_cluster(1, formed=False)
    # strace counts for each thread, so the later kills fall among the votes and the first records.
    for call, count in [("fsync", n) for n in range(1, 8)] + [("futex", n) for n in (1, 4, 8)]:
        pid = host.daemon_pid()
        tracer = host.spawn("strace", "-f", "-o", "/dev/null", "-p", host.unit_property("coord", "MainPID"),
                            "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={count}")
        wait_until(lambda: "attached" in tracer.errors)
        host.ctl("init", check=False)
        tracer.signal(signal.SIGTERM)
        tracer.wait()
        assert count > 4 or host.daemon_pid() != pid
        wait_until(host.state)

        assert host.ctl("init").text == host.ctl("key", "show").text
        assert host.ctl("counter", "add", "n").text == "1"
        assert not list(host.path(STATE).glob("set-aside*"))
        host.stop_daemon()
        host.run(f"rm -r {STATE}/* && systemctl reset-failed")
        host.start_daemon()


def test_a_port_in_use_is_named(make_cluster):
    (host,) = make_cluster(1, formed=False)
    squatter = host.spawn("python3", "-uc", "import socket, time; s = socket.create_server(('', 23790)); "
                          "print('up'); time.sleep(600)")
    squatter.wait_line("up")
    assert "Port 23790 is in use" in refusal(host, "init")
    assert_untouched(host)
    squatter.kill()
    squatter.wait()
    host.ctl("init")


def test_a_state_directory_has_one_daemon(make_cluster):
    (host,) = make_cluster(1)
    second = host.run("coordd", "--instance=second", env={"STATE_DIRECTORY": STATE}, check=False)
    assert second.returncode == 1 and "Another coordd is using" in second.stderr
    assert host.ctl("counter", "add", "n").text == "1"
