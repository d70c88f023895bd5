"""Backups, restore and recover (O7), and rotating the cluster key (O9)."""
import pytest

from rig import wait_until


def fill(host):
    host.ctl("set", "/app/greeting", "再来一次")
    host.ctl("set", "/app/blob", "-", input=bytes(range(256)) * 4096)
    host.ctl("counter", "set", "builds", "41")
    host.run("coordctl create --password-file=- /guarded secret", input="hunter2\n")


def assert_filled(host):
    assert host.ctl("get", "/app/greeting").text == "再来一次"
    assert host.run("coordctl get /app/blob | wc -c").text == str(1 << 20)
    assert host.ctl("counter", "get", "builds").text == "41"
    assert host.ctl("set", "/guarded", "x", check=False).returncode == 77
    host.run("coordctl set --password-file=- /guarded x", input="hunter2\n")


def token(host):
    return int(host.ctl("lock", "a", "--", "printenv", "COORD_TOKEN").text)


def test_o7_recover_shuts_out_the_old_hosts_and_jumps_forward(cluster):
    h1, h2, h3 = cluster
    fill(h3)
    assert "nothing to recover" in h3.ctl("recover", "--yes", check=False).stderr
    cluster.cut(h3)
    cluster.leader(among=[h1, h2])
    unseen = wait_until(lambda: h1.ctl("id", "--count=1000", check=False).text).split()[-1], token(h1)
    h1.crash()
    h2.crash()
    cluster.heal()
    h3.wait_state("no-quorum")

    refused = h3.ctl("recover", check=False)
    assert refused.returncode == 1 and "h1, h2" in refused.stderr and "--yes" in refused.stderr
    assert h3.ctl("recover", "--yes", user="alice", check=False).returncode == 77
    h3.ctl("recover", "--yes")
    assert_filled(h3)
    assert int(h3.ctl("id").text) > int(unseen[0]) + 1000 and token(h3) > unseen[1]

    h1.boot()
    wait_until(lambda: "two-clusters" in h1.ctl("doctor", "--json=short", check=False).text)
    assert h1.state() != "online" and [m["name"] for m in h3.status()["members"]] == ["h3"]
    h1.ctl("leave", "--force", "--yes")
    h1.wait_state("unconfigured")
    h1.ctl("join", input=cluster.key)
    h3.restart_daemon()
    cluster.settle([h1, h3])
    assert h1.ctl("counter", "get", "builds").text == "41"


def test_a_backup_under_load_is_one_instant_and_restores_on_a_new_cluster(make_cluster):
    cluster = make_cluster(3, formed=False)
    h1, h2, new = cluster
    cluster.form([h1, h2])
    fill(h1)
    h1.run("for i in 1 2 3 4 5 6; do head -c 1000000 /dev/zero | coordctl set /m/$i -; done")
    ephemeral = h1.spawn("coordctl create --ephemeral /gone x -- sh -c 'echo up; exec sleep 100'")
    ephemeral.wait_line("up")
    h1.spawn(r"for i in $(seq 2000); do printf 'set /a %s\nset /z %s\n' $i $i | coordctl txn; done")
    wait_until(lambda: h2.ctl("get", "/z", check=False).text)
    assert h2.ctl("backup", "/tmp/b", user="alice", check=False).returncode == 77
    h2.ctl("backup", "/share/b")
    assert h2.run("stat -c %a /share/b").text == "600"
    assert "second cluster" in h2.ctl("restore", "--yes", "/share/b", check=False).stderr

    assert "coordctl init" in new.ctl("restore", "--yes", "/share/b", check=False).stderr
    new.ctl("init")
    new.ctl("set", "/own", "data")
    assert "another cluster" in new.ctl("restore", "--yes", "/share/b", check=False).stderr
    new.ctl("delete", "/own")
    new.run("coordctl restore --yes - </share/b")
    assert_filled(new)
    assert new.ctl("get", "/a").text == new.ctl("get", "/z").text
    assert new.ctl("get", "/gone", check=False).returncode == 1
    assert new.ctl("holds", "--json=short").json() == []


@pytest.mark.parametrize("damage, reason", [
    (lambda data: data[:-40], "cut short"),
    (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "checksum"),
    (lambda data: data.replace(b"\n", b"\r\n"), "as text"),
    (lambda data: data.replace(b"backup 1", b"backup 2"), "newer version"),
    (lambda data: b"", "not a backup"),
])
def test_a_damaged_backup_is_refused_and_nothing_is_touched(make_loopback, damage, reason):
    cluster = make_loopback(1)
    host, file = cluster[0], cluster.share / "backup"
    host.ctl("set", "/a", "x" * 10000)
    host.ctl("backup", file)
    host.ctl("set", "/a", "later")
    before = host.status()
    file.write_bytes(damage(file.read_bytes()))
    result = host.ctl("restore", "--yes", file, check=False)
    assert result.returncode == 1 and reason in result.stderr
    assert host.ctl("get", "/a").text == "later" and host.status()["cluster_id"] == before["cluster_id"]


def test_restore_waits_for_this_hosts_holders(make_loopback):
    cluster = make_loopback(1)
    host, file = cluster[0], cluster.share / "backup"
    host.ctl("backup", file)
    host.spawn("coordctl lock job -- sh -c 'echo up; exec sleep 100'").wait_line("up")
    assert "still holds 'job'" in host.ctl("restore", "--yes", file, check=False).stderr


def test_o9_rotation_waits_for_an_absent_host_and_shuts_out_a_removed_one(make_cluster):
    cluster = make_cluster(5)
    h1, h2, h3, absent, removed = cluster
    h1.ctl("remove", "--yes", "h5")
    removed.wait_state("unconfigured")
    wait_until(lambda: len(h1.status()["members"]) == 4)
    absent.stop_daemon()
    wait_until(lambda: sum(member["online"] for member in h1.status()["members"]) == 3)
    leader = h1.status()["leader_token"]
    writer = h2.spawn("while coordctl counter add n; do :; done")

    waiting = h1.ctl("key", "rotate", check=False)
    assert waiting.returncode == 1 and "h4" in waiting.stderr
    assert h1.ctl("key", "show").text == cluster.key
    assert "rotation" in [finding["id"] for finding in h1.ctl("doctor", "--json=short", check=False).json()]
    absent.start_daemon()
    wait_until(lambda: not h1.status()["rotating"])
    wait_until(lambda: not any(member["key_behind"] for member in h1.status()["members"]))
    second = h3.ctl("key", "show").text
    assert second != cluster.key and absent.ctl("key", "show").text == second
    assert "different cluster key" in removed.ctl("join", input=cluster.key, check=False).stderr

    absent.stop_daemon()
    third = h1.ctl("key", "rotate", "--force")
    assert third.text not in ("", second) and "h4" in third.stderr
    assert writer.running and h1.status()["leader_token"] == leader
    absent.start_daemon()
    wait_until(lambda: "wrong-key" in absent.ctl("doctor", "--json=short", check=False).text)
    assert absent.state() != "online"
    h2.restart_daemon()
    removed.ctl("join", input=third.text)
    h2.wait_state("online")
