"""Newer builds on older files, and the reverse (O8)."""
import ctypes
import json
import shutil
import struct

import pytest

from formats import record
from rig import wait_until
from rig.disk import STATE
from test_failover_data import Writers, check_state
from test_package import apt
from test_storage import files

SLOT_BYTES = 4096
ARCHIVES = sorted(record.FOLDER.glob("*.tar.xz"))


def test_o8_apt_upgrades_host_by_host_under_load(make_cluster, deb):
    cluster = make_cluster(build="deb")
    shutil.copy(deb, cluster.share / "old.deb")
    cluster[0].run("dpkg-deb -R /share/old.deb /tmp/new && "
                   "sed -i 's/^Version: .*/&.1/' /tmp/new/DEBIAN/control && "
                   "dpkg-deb -Znone -b /tmp/new /share/new.deb")
    holders = [host.spawn("coordctl", "lock", host, "--", "sh", "-c", "echo $COORD_TOKEN; exec sleep 600",
                          user="alice") for host in cluster]
    tokens = [holder.wait_line() for holder in holders]
    writers = Writers(cluster)

    for host in cluster:
        writers.wait_progress()
        pid = host.daemon_pid()
        apt(host, "install", "/share/new.deb")
        host.ctl("wait", "online", "--timeout=30")
        assert host.daemon_pid() != pid
    writers.wait_progress()
    check_state(cluster[0], writers.stop())

    for host, holder, token in zip(cluster, holders, tokens):
        assert holder.running
        assert host.call(f"/Lock/{host}", "Check", "t", token) == [True]
    wait_until(lambda: len({(s["revision"], s["digest"]) for s in [host.status() for host in cluster]}) == 1)
    assert not any(host.status()["diverged"] or host.journal("COORD_TOPIC=damage") for host in cluster)


def in_the_next_format(slots):
    """The same blocks, with a higher version and sound checksums."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64
    result = bytearray(slots)
    for start in 0, SLOT_BYTES:
        magic, version, size, serial = struct.unpack_from("<8sIIQ", slots, start)
        header = struct.pack("<8sIIQ", magic, version + 1, size, serial)
        checksum = xxh3(slots[start + 32:start + 32 + size], size, xxh3(header, len(header), 0))
        result[start:start + 32] = header + struct.pack("<Q", checksum)
    return bytes(result)


def test_o8_an_older_build_refuses_newer_files_and_touches_nothing(make_cluster):
    (host,) = make_cluster(1)
    for count, name in enumerate(["key", "data/vote", "data/mark"], 1):
        assert host.ctl("counter", "add", "n").text == str(count)
        host.stop_daemon()
        file = host.path(f"{STATE}/{name}")
        current = file.read_bytes()
        file.write_bytes(in_the_next_format(current))
        before = files(host)

        assert host.systemctl("start", "coord", check=False).returncode != 0
        assert host.unit_property("coord", "ExecMainStatus") == "78"
        assert host.unit_property("coord", "ActiveState") == "failed"
        wait_until(lambda: f"{name} was written by a newer version" in host.journal("COORD_TOPIC=disk"))
        assert files(host) == before

        file.write_bytes(current)
        host.start_daemon()
        host.wait_state()


def assert_includes(found, expected, where="/"):
    """A later build may report more fields."""
    if isinstance(expected, dict):
        for name in expected:
            assert_includes(found[name], expected[name], f"{where}{name}/")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for i, item in enumerate(expected):
            assert_includes(found[i], item, f"{where}{i}/")
    else:
        assert found == expected, where


def assert_passwords_hold(host):
    for part in record.PARTS:
        for change in f"set /{part}/guarded x", f"counter add {part}-guarded", f"lock {part}-guarded true":
            verb, rest = change.split(" ", 1)
            assert host.run(f"coordctl {change}", check=False).returncode == 77
            host.run(f"coordctl {verb} --password-file=- {rest}", input=record.PASSWORD)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_the_files_of_every_format_open_whole(make_cluster, archive):
    cluster = make_cluster(2, formed=False)
    host, fresh = cluster
    shutil.unpack_archive(archive, cluster.share)
    expected = json.loads((cluster.share / "expected.json").read_text())

    host.stop_daemon()
    host.run(f"cp /share/machine-id /etc && rm -r {STATE} && cp -r /share/state {STATE} && "
             f"chown -R coordd: {STATE}")
    host.start_daemon()
    host.wait_state()
    assert host.journal("COORD_TOPIC=damage") == ""
    assert_includes(record.data(host), expected["data"])
    assert_includes(record.membership(host), expected["membership"])
    assert int(host.ctl("id").text) == expected["last_id"] + 1
    assert_passwords_hold(host)

    fresh.ctl("init")
    fresh.ctl("restore", "--yes", "/share/backup")
    for answers in expected["data"]["keys"].values():
        for answer in answers:
            del answer["host"]  # a backup has no members
    assert_includes(record.data(fresh), expected["data"])
    assert int(fresh.ctl("id").text) > expected["last_id"]
    assert_passwords_hold(fresh)
