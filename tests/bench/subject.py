"""The product under measurement. The rows ask only what `Coord` offers, so another can take its place."""
import re
import shutil
import signal
import time
from pathlib import Path
from typing import Protocol

from rig import Cluster, Host, Process, builds
from rig.peer import Settings, in_parallel

TUNED = {"ElectionTimeout": "30ms", "Lease": "200ms"}


class HasDaemon(Protocol):
    def daemon_pid(self) -> int:
        ...


class Coord:
    """Three hosts with TLS and fsync, whose clients are an ordinary user in the group coord."""

    def __init__(self, layers: builds.Layers, settings: Settings, bus: str) -> None:
        self._cluster = Cluster(layers, "optimised", durable=True)
        self._settings, self._bus = settings, bus
        self.hosts, self.share = self._cluster.hosts, self._cluster.share
        self.cut, self.heal, self.close = self._cluster.cut, self._cluster.heal, self._cluster.close

    def boot(self) -> None:
        shutil.copy(builds.DIRECTORIES["optimised"] / "tests/bench/coord-load", self._cluster.share)
        self._cluster.populate(config=self._settings, bus=self._bus)
        in_parallel(lambda host: host.systemctl("start", "polkit"), self.hosts)

    def client(self, host: Host, *argv: object, **options: object) -> Process:
        flags = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
                 for name, value in options.items() if value]
        return host.spawn("/share/coord-load", *flags, *argv, user="alice")

    def settled(self) -> list[Host]:
        """The host that leads the log, then its followers."""
        self._cluster.settle()
        return [self._cluster.sequencer(), *self._cluster.followers()]

    def lead(self, host: Host) -> None:
        """Makes it the cluster's leader."""
        if self._cluster.leader() is not host:
            host.ctl("transfer", host.name)
            self._cluster.leader(among=[host])

    def kill(self, host: Host, number: int = signal.SIGKILL) -> int:
        """Signals the daemon, which stays down. Returns when."""
        host.forbid_restart()
        when = time.monotonic_ns()
        host.signal_daemon(number)
        return when

    def restart(self, host: Host) -> None:
        host.stop_daemon()
        host.start_daemon()

    def wipe(self) -> None:
        """Stops the daemons, and leaves them what a fleet's first boot has: a key and a count of hosts."""
        in_parallel(Host.stop_daemon, self.hosts)
        for host in self.hosts:
            host.run("rm -rf /var/lib/coord /run/coord")
            host.write("/etc/coord/key", self._cluster.key, 0o600)
            host.configure(ExpectHosts=len(self.hosts))

    def start_all(self) -> int:
        """Returns when the first daemon's process was made."""
        in_parallel(Host.start_daemon, self.hosts)
        return min(int(host.unit_property("coord.service", "ExecMainStartTimestampMonotonic")) * 1000
                   for host in self.hosts)

    @staticmethod
    def rss_mib(host: HasDaemon) -> float:
        found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{host.daemon_pid()}/status").read_text())
        assert found
        return int(found[1]) / 1024

    @staticmethod
    def cpu_seconds(host: HasDaemon) -> float:
        return time.clock_gettime((~host.daemon_pid() << 3) | 2)  # as clock_getcpuclockid(3) numbers it
