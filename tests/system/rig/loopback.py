"""Daemons on loopback, each with a private bus. They need neither root nor systemd, and have no polkit."""
import os
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from typing import Optional

from .peer import Group, Peer, Settings, format_settings
from .process import Process
from .waiting import wait_until

_BUS_CONFIGURATION = """<busconfig>
  <listen>unix:path={socket}</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow own="*"/> <allow send_destination="*"/> <allow receive_sender="*"/>
  </policy>
</busconfig>
"""


def _free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = sorted(listener.getsockname()[1] for listener in sockets)
    for listener in sockets:
        listener.close()
    return ports


class Daemon(Peer):
    """`environment` points busctl and coordctl at its bus. Its folders are etc, state and run."""

    def __init__(self, name: str, directory: Path, build: Path, settings: Settings) -> None:
        super().__init__(name)
        self.directory = directory / name
        self.settings: dict[str, object] = {"Name": name, "Scope": "local", **settings}
        self.daemon: Optional[Process] = None
        self._runs: list[Process] = []
        for folder in "etc", "state", "run":
            (self.directory / folder).mkdir(parents=True)
        self.environment = {
            "PATH": f"{build}/cli:{build}/daemon:{os.environ['PATH']}",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.directory}/bus",
        }
        configuration = self.directory / "bus.conf"
        configuration.write_text(_BUS_CONFIGURATION.format(socket=self.directory / "bus"))
        self.bus = self.spawn("dbus-daemon", "--nofork", "--print-address", f"--config-file={configuration}")
        self.bus.wait_line("unix:")

    def _start(self, argv: list[str], user: Optional[str], env: dict[str, str]) -> Process:
        assert user is None, "other users exist only on test hosts"
        # It dies with the thread that started it, so nothing is left even after a SIGKILL.
        return Process(["setpriv", "--pdeathsig=KILL", *argv], {**self.environment, **env},
                       [f"{self}:", *argv])

    def start_daemon(self) -> None:
        (self.directory / "etc/coord.conf").write_text(format_settings(self.settings))
        daemon = self.daemon = self.spawn("coordd", env={
            "CONFIGURATION_DIRECTORY": f"{self.directory}/etc",
            "STATE_DIRECTORY": f"{self.directory}/state",
            "RUNTIME_DIRECTORY": f"{self.directory}/run",
        })
        self._runs.append(daemon)
        wait_until(lambda: self.state() or not daemon.running, what=f"the daemon of {self}")
        assert daemon.running, daemon.wait()

    def signal_daemon(self, number: int) -> None:
        assert self.daemon
        self.daemon.signal(number)

    def _end_daemon(self, number: int) -> None:
        if self.daemon:
            self.daemon.signal(number)
            self.daemon.signal(signal.SIGCONT)
            self.daemon.wait()

    def kill_daemon(self) -> None:
        self._end_daemon(signal.SIGKILL)

    def stop_daemon(self) -> None:
        self._end_daemon(signal.SIGTERM)

    def restart_daemon(self) -> None:
        self.stop_daemon()
        self.start_daemon()

    def journal(self) -> str:
        return "".join(run.errors for run in self._runs)

    def faults(self) -> list[str]:
        self.stop_daemon()
        crashes = [str(run) for run in self._runs if run.wait().returncode not in (0, 1, 78, -signal.SIGKILL)]
        return crashes + self.command_reports()


class Loopback(Group[Daemon]):
    """Daemons h1, h2, ... in order of rank."""

    def __init__(self, build: Path) -> None:
        super().__init__()
        self._build = build
        self.share = Path(tempfile.mkdtemp(prefix="coord-"))

    def populate(self, count: int = 3, *, formed: bool = True, config: Settings = {}) -> "Loopback":
        ports = _free_ports(count)
        peers = " ".join(f"127.0.0.1:{port}" for port in ports)
        for i, port in enumerate(ports):
            settings = {"Port": port, "Peers": peers, **config}
            self.hosts.append(Daemon(f"h{i + 1}", self.share, self._build, settings))
            self.hosts[-1].start_daemon()
        if formed:
            self.form()
        return self

    def faults(self) -> list[str]:
        return [fault for host in self.hosts for fault in host.faults()]

    def logs(self) -> dict[str, str]:
        return {host.name: host.journal()[-20000:] for host in self.hosts}

    def close(self) -> None:
        for process in reversed([process for host in self.hosts for process in host.processes]):
            process.kill()
            process.wait()
        shutil.rmtree(self.share)
