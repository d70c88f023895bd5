"""Many light hosts on one switch. Each is a daemon and a private bus in a network namespace."""
import os
import tempfile
from pathlib import Path
from typing import Optional

from rig import Process, builds
from rig.lan import Lan
from rig.loopback import Daemon
from rig.namespaces import NetworkNamespace
from rig.scratch import Scratch

VOTERS = 5
# A small machine cannot give this many daemons each a turn within the default timeouts.
CROWD_HOSTS = 100
RELAXED = {"ElectionTimeout": "500ms", "Lease": "5s"}


def _address(number: int) -> str:
    return f"192.0.2.{number}"


def _mac(number: int) -> str:
    return f"02:00:00:00:00:{number:02x}"


class LightHost(Daemon):
    def __init__(self, number: int, count: int, lan: Lan, directory: Path) -> None:
        # Real observers have processors of their own, and would take none from the voters.
        self._prefix = ["chrt", "--rr", "1"] if number <= VOTERS else []
        self.namespace = NetworkNamespace()
        lan.plug(f"h{number}", self.namespace)
        # All namespaces share one table of learnt neighbours, which by default has room for 1,024.
        self.namespace.ip(f"link set eth0 address {_mac(number)} addrgenmode none", "link set eth0 up",
                          "link set lo up", f"address add {_address(number)}/24 dev eth0",
                          *(f"neighbour add {_address(n)} lladdr {_mac(n)} dev eth0 nud permanent"
                            for n in range(1, count + 1) if n != number))
        settings = {"Scope": "lan", **(RELAXED if count > CROWD_HOSTS else {})}
        super().__init__(f"h{number}", directory, builds.DIRECTORIES["optimised"], settings)
        self.start_daemon()

    def _start(self, argv: list[str], user: Optional[str], env: dict[str, str]) -> Process:
        with self.namespace.entered():
            return super()._start(self._prefix + argv, user, {**env, "G_SLICE": ""})

    def daemon_pid(self) -> int:
        assert self.daemon and self.daemon.running, self.journal()
        return self.daemon.pid

    def load(self, *argv: object) -> Process:
        return self.spawn(builds.DIRECTORIES["optimised"] / "tests/bench/coord-load", *argv)


class Swarm:
    """The daemons run, and are in no cluster yet."""

    def __init__(self) -> None:
        self._scratch, self._lan = Scratch(), Lan()
        # Real observers have disks of their own, so their syncs would not queue with the voters'.
        self._memory = tempfile.TemporaryDirectory(prefix="coord-", dir="/dev/shm")
        self.hosts: list[LightHost] = []

    def populate(self, count: int) -> list[LightHost]:
        for number in range(1, count + 1):
            directory = self._scratch.directory if number <= VOTERS else Path(self._memory.name)
            self.hosts.append(LightHost(number, count, self._lan, directory))
        os.sync()
        return self.hosts

    def close(self) -> None:
        processes = [process for host in self.hosts for process in host.processes]
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()
        for host in self.hosts:
            host.namespace.close()
        self._lan.close()
        self._memory.cleanup()
        self._scratch.close()
