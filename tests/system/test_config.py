"""Settings, from the file to the running daemon. tests/unit/daemon has the syntax."""
import re
import subprocess
from pathlib import Path

import pytest

from rig import builds, wait_until

TOP = Path(__file__).parents[2]


@pytest.fixture
def coordd(request, tmp_path):
    build = builds.programs("sanitized" if request.config.getoption("build") == "sanitized" else "optimised")

    def run(*argv):
        folders = {f"{kind}_DIRECTORY": tmp_path for kind in ("CONFIGURATION", "STATE", "RUNTIME")}
        return subprocess.run([f"{build}/daemon/coordd", *argv], capture_output=True, text=True, timeout=30,
                              env={**folders, "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={tmp_path}/no-bus"})
    return run


def names(text):
    return re.findall(r"^(\w+)=", text, re.M)


def test_the_shipped_file_and_the_manual_have_every_setting(coordd, tmp_path):
    defaults = coordd("--check-config").stdout
    uncommented = re.sub(r"(?m)^#(?=\w+=)", "", (TOP / "daemon/coord.conf").read_text())
    (tmp_path / "coord.conf").write_text(uncommented)
    assert coordd("--check-config").stdout == defaults
    assert names(uncommented) == names(defaults) != []
    assert re.findall(r"^\*(\w+)=\*$", (TOP / "man/coord.conf.5.scd").read_text(), re.M) == names(defaults)


def test_the_manual_has_every_option_and_message_id(coordd):
    manual = (TOP / "man/coordd.8.scd").read_text()
    words = re.findall(r"--[a-z-]+|(?<=MESSAGE_ID=)\w{32}",
                       coordd("--help").stdout + (TOP / "daemon/log.c").read_text())
    assert len(words) > 10 and [word for word in words if word not in manual] == []


@pytest.mark.parametrize("argv, status, message", [
    (["--verbose"], 64, "--help"),
    (["start"], 64, 'unexpected argument "start"'),
    (["--instance=1st"], 78, "cannot name an instance"),
    (["--instance=../x"], 78, "cannot name an instance"),
    (["--check-config", "/nonexistent"], 78, "/nonexistent: No such file"),
    ([], 1, "bus"),
])
def test_a_start_that_cannot_work_says_why(coordd, tmp_path, argv, status, message):
    result = coordd(*argv)
    assert result.returncode == status and message in result.stderr


def test_a_bad_setting_is_shown_and_a_corrected_one_takes_effect(make_cluster):
    (host,) = make_cluster(1)
    host.ctl("counter", "add", "n")
    host.write("/etc/coord/coord.conf.d/site.conf", "[Coord]\nPort=http\x1b[2J\n")
    host.systemctl("restart", "coord", check=False)
    assert host.unit_property("coord", "ExecMainStatus") == "78"
    assert "site.conf:2: Port=http" in host.unit_property("coord", "StatusText")
    wait_until(lambda: r"site.conf:2: Port=http\x1b[2J: expected a whole number"
               in host.journal("COORD_TOPIC=config", "MESSAGE_ID=9891020e4a83419c95dc0f5357b27f73"))

    host.write("/etc/coord/coord.conf.d/site.conf",
               '\ufeff[coord]\r\n name = "büro 1" # new\r\nport=4000\r\nMaxStoreSize=1 MiB')
    host.start_daemon()
    wait_until(lambda: [(member["name"], member["address"]) for member in host.status()["members"]]
               == [("büro 1", f"{host.address}:4000")])
    host.wait_state()
    assert host.ctl("counter", "add", "n").text == "2"
    assert host.ctl("set", "/big", "-", input=b"x" * 2**20, check=False).returncode != 0
