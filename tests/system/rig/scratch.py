"""A folder and a cgroup that are removed with all that is in them, even if this process is killed."""
import functools
import subprocess
import tempfile
from pathlib import Path

from .waiting import wait_until

_JANITOR = """
read -r _
if [ -d "$2" ]; then
    echo 1 >"$2/cgroup.kill"
    for _ in $(seq 1000); do grep -q 'populated 1' "$2/cgroup.events" || break; sleep 0.02; done
    find "$2" -depth -type d -exec rmdir {} +
fi
rm -rf --one-file-system "$1"
"""


@functools.cache
def cgroup2_mount() -> Path:
    return Path(subprocess.check_output(["findmnt", "-fn", "-t", "cgroup2", "-o", "TARGET"], text=True)[:-1])


def wait_cgroup(cgroup: Path, event: str) -> None:
    wait_until(lambda: event in (cgroup / "cgroup.events").read_text(), what=f"{cgroup}: {event}")


def remove_cgroup(cgroup: Path) -> None:
    (cgroup / "cgroup.kill").write_text("1")
    wait_cgroup(cgroup, "populated 0")
    for child in sorted(cgroup.glob("**"), reverse=True):
        child.rmdir()


class Scratch:
    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="coord-test-", dir="/var/tmp"))
        self.cgroup = cgroup2_mount() / self.directory.name
        self._janitor = subprocess.Popen(["sh", "-c", _JANITOR, "janitor", self.directory, self.cgroup],
                                         stdin=subprocess.PIPE, start_new_session=True)

    def close(self) -> None:
        self._janitor.communicate()
