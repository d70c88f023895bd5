"""A service that writes down when and where it is alive. The hosts share their monotonic clock."""
import itertools
from pathlib import Path
from typing import Iterable, NamedTuple, Optional

from .host import Host
from .peer import in_parallel
from .waiting import wait_until

# Usage: workload LOG [forking] [notify] [stubborn] [SECONDS that it takes to stop]
PROGRAM = """#!/usr/bin/python3 -IS
import os, _signal as signal, sys, time
log, words, end = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND), sys.argv[2:], float("inf")
def stop(*_):
    global end
    if "stubborn" not in words:
        end = time.monotonic() + sum(float(word) for word in words if word[0].isdigit())
signal.signal(signal.SIGTERM, stop)
if "forking" in words and os.fork():
    os._exit(0)
if "notify" in words:
    import socket
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
while True:
    now = time.monotonic()
    os.write(log, f"{now} {os.uname()[1]} {os.environ.get('COORD_TOKEN', 0)} {os.getpid()}\\n".encode())
    if now > end:
        break
    time.sleep(0.01)
"""


class Run(NamedTuple):
    host: str
    token: int
    pid: int
    first: float
    last: float


def install_unit(hosts: Iterable[Host], name: str, text: str) -> None:
    for host in hosts:
        host.write(f"/etc/systemd/system/{name}", text)


class Workload:
    def __init__(self, hosts: Iterable[Host], share: Path, name: str = "work", *, words: str = "",
                 settings: str = "") -> None:
        """A name with an @ is an instance of a template."""
        self.hosts, self.unit = list(hosts), f"{name}.service"
        self._log = share / f"{self.unit}.log"
        for host in self.hosts:
            host.write("/usr/local/bin/workload", PROGRAM, 0o755)
        install_unit(self.hosts, "".join(name.partition("@")[:2]) + ".service",
                     f"[Service]\nExecStart=/usr/local/bin/workload /share/%n.log {words}\n{settings}\n"
                     "[Install]\nWantedBy=multi-user.target\n")

    def enable(self, *options: str) -> "Workload":
        """It runs on the first host, and the others stand by."""
        self.hosts[0].ctl("unit", "enable", "--now", self.unit, *options)
        self.running_on(self.hosts[0])
        in_parallel(lambda host: host.ctl("unit", "enable", "--now", self.unit, *options), self.hosts[1:])
        self.await_standbys(len(self.hosts) - 1)
        return self

    def standbys(self, host: Optional[Host] = None) -> list[str]:
        rows = (host or self.hosts[-1]).ctl("unit", "list", "--json=short").json()
        return [name for row in rows if row["unit"] == self.unit for name in row["standbys"]]

    def await_standbys(self, count: int, host: Optional[Host] = None) -> None:
        wait_until(lambda: len(self.standbys(host)) == count, what=f"{count} standbys of {self.unit}")

    def runs(self) -> list[Run]:
        """In order. One that was interleaved with another appears in pieces."""
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        signs = sorted((float(time), host, int(token), int(pid))
                       for time, host, token, pid in map(str.split, lines))
        pieces = [list(piece) for _, piece in itertools.groupby(signs, lambda sign: sign[1:])]
        return [Run(*piece[0][1:], piece[0][0], piece[-1][0]) for piece in pieces]

    def running_on(self, *hosts: Host) -> Run:
        """Waits for a new sign of life from one of these hosts, or from any."""
        names = [host.name for host in hosts or self.hosts]
        seen = max((run.last for run in self.runs()), default=0)
        return wait_until(lambda: [run for run in self.runs()[-1:] if run.last > seen and run.host in names],
                          what=f"{self.unit} on {names}")[0]

    def host(self, run: Run) -> Host:
        return next(host for host in self.hosts if host.name == run.host)

    def assert_single(self) -> None:
        """Each run had ended before the next began, and a new host came with a higher token."""
        runs = self.runs()
        assert len({run[:3] for run in runs}) == len(runs), f"{self.unit} ran twice at once: {runs[:8]}"
        for old, new in zip(runs, runs[1:]):
            assert new.token > old.token or new[:2] == old[:2], runs

    def assert_handed_over(self, old: Run) -> Run:
        """Waits for a successor and for the old process to be gone."""
        host = self.host(old)
        new = self.running_on(*(other for other in self.hosts if other is not host))
        stat = host.path(f"/proc/{old.pid}/stat")

        def is_gone() -> bool:
            try:
                return ") Z " in stat.read_text()
            except OSError:
                return True
        wait_until(is_gone)
        self.assert_single()
        return new
