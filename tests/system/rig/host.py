"""A container with systemd as PID 1, a system bus and polkitd, in a network namespace of its own."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
import uuid
from pathlib import Path
from typing import Any, Optional, Sequence, Union

from .builds import RIG, STAY_DOWN
from .namespaces import NetworkNamespace, entered
from .peer import Peer, Settings, format_settings
from .process import SANITIZER_REPORT, Process, Result
from .scratch import cgroup2_mount, remove_cgroup, wait_cgroup
from .waiting import wait_until

CRASH = re.compile(r"coord\S*\.service: .*code=(dumped|killed, status=\d+/(ABRT|SEGV|BUS|ILL|FPE|SYS|TRAP))")
# systemd removes a cgroup that it does not know whenever that is empty.
_JOIN_CGROUP = 'until echo 0 >"$0/cgroup.procs"; do mkdir -p "$0" || exit; done 2>/dev/null; exec "$@"'


class Host(Peer):
    """Host number K is called hK, and has 192.0.2.K on eth0."""

    def __init__(self, number: int, directory: Path, cgroup: Path, layers: Sequence[Path],
                 durable: bool) -> None:
        super().__init__(f"h{number}")
        self.number, self.address = number, f"192.0.2.{number}"
        self.settings: dict[str, object] = {}
        self.clock_offset = 0  # seconds added to the monotonic clocks, from the next boot on
        self.namespace = NetworkNamespace()
        self.directory = directory / self.name
        self._share, self._cgroup = directory / "share", cgroup / self.name
        # Without "volatile", each shutdown of a host would sync the machine's whole file system.
        self._overlay = ("" if durable else "volatile,") + "lowerdir=" + ":".join(map(str, layers))
        self._container: Optional[subprocess.Popen[bytes]] = None
        self._init_pid = 0
        self.paused = False
        for name in "upper", "root", "work":
            (self.directory / name).mkdir(parents=True)
        self.write("/etc/hostname", self.name + "\n")
        self.write("/etc/machine-id", uuid.uuid4().hex + "\n")

    # ---- Files ----

    @property
    def up(self) -> bool:
        return self._container is not None and self._container.poll() is None

    def path(self, path: str) -> Path:
        """A file of the host, as this machine reaches it. A host that is down shows only what it changed."""
        return Path(f"/proc/{self._init_pid}/root" if self.up else self.directory / "upper") / path[1:]

    def read(self, path: str) -> str:
        return self.path(path).read_text()

    def write(self, path: str, content: Union[str, bytes], mode: int = 0o644) -> None:
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(mode)

    def configure(self, settings: Settings = {}, **more: object) -> None:
        """Adds settings, for the daemon's next start."""
        self.settings.update(settings, **more)
        self.write("/etc/coord/coord.conf.d/test.conf", format_settings(self.settings))

    def use_dbus_broker(self) -> None:
        link = self.path("/etc/systemd/system/dbus.service")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to("/lib/systemd/system/dbus-broker.service")

    # ---- Commands ----

    def _start(self, argv: list[str], user: Optional[str], env: dict[str, str]) -> Process:
        assert self.up and not self.paused, f"{self} is down or paused"
        home = f"/home/{user}" if user else "/root"
        identity = [f"--reuid={user}", f"--regid={user}", "--init-groups"] if user else []
        # The command joins the host's cgroup, so that pause() and crash() reach it. The wall clock is the
        # machine's own, so it may not set that.
        command = ["sh", "-c", _JOIN_CGROUP, str(self._cgroup / "payload/run"),
                   "nsenter", f"--target={self._init_pid}", "--mount", "--uts", "--ipc", "--net", "--cgroup",
                   "--time", "--root", "--wd", "setpriv", "--bounding-set=-sys_time,-sys_module", *identity,
                   "env", *(f"{name}={value}" for name, value in env.items()), *argv]
        with entered("pid", f"/proc/{self._init_pid}/ns/pid"):
            return Process(command, {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": home},
                           [f"{user or 'root'}@{self}:", *argv])

    def systemctl(self, *argv: object, **options: Any) -> Result:
        return self.run("systemctl", *argv, **options)

    def monitor(self) -> Process:
        """Prints the daemon's broadcast signals, as a user without any rights sees them."""
        monitor = self.spawn("gdbus", "monitor", "--system", "--dest", "org.coord", user="bob")
        monitor.wait_line("is owned by")
        return monitor

    def unit_property(self, unit: str, name: str) -> str:
        return self.systemctl("show", "--value", "--property", name, unit).text

    def signal_process(self, pid: object, name: str) -> None:
        """By the host's own number for it. PID 1 can only be signalled from outside."""
        if str(pid) == "1":
            os.kill(self._init_pid, signal.Signals[f"SIG{name}"])
        else:
            assert int(str(pid)) > 1
            self.run("kill", f"-{name}", pid)

    def cpu_seconds(self) -> float:
        """Of all its processes."""
        return int((self._cgroup / "cpu.stat").read_text().split()[1]) / 1e6

    def journal(self, *options: str) -> str:
        """Of all boots. It also works while the host is down or paused."""
        return subprocess.run(["journalctl", "--directory", self.directory / "upper/var/log/journal",
                               "--quiet", "--all", "--output=short-precise", *options],
                              capture_output=True, text=True, errors="replace").stdout

    def faults(self) -> list[str]:
        """Crashes and sanitizer reports, of services and of commands."""
        lines = [line for line in self.journal().splitlines()
                 if CRASH.search(line) or SANITIZER_REPORT.search(line)]
        return lines + self.command_reports()

    # ---- The daemon ----

    def daemon_pid(self, unit: str = "coord.service") -> int:
        """As this machine numbers it, or 0."""
        system = self._cgroup / "payload/system.slice"
        for procs in [system / unit / "cgroup.procs", system / "system-coord.slice" / unit / "cgroup.procs"]:
            with contextlib.suppress(OSError, IndexError):  # it has just ended
                return int(procs.read_text().split()[0])
        return 0

    def signal_daemon(self, number: int) -> None:
        """systemd restarts a daemon that dies; see kill_daemon()."""
        os.kill(wait_until(self.daemon_pid, what=f"a daemon on {self}"), number)

    def kill_daemon(self) -> None:
        """SIGKILL, and it stays dead until start_daemon()."""
        self.forbid_restart()
        self.signal_daemon(signal.SIGKILL)
        wait_until(lambda: not self.daemon_pid())

    def forbid_restart(self) -> None:
        """systemd will not start the daemon again before start_daemon() or a boot."""
        self.write(STAY_DOWN, "")

    def stop_daemon(self) -> None:
        self.systemctl("stop", "coord.service")

    def start_daemon(self) -> None:
        self.path(STAY_DOWN).unlink(missing_ok=True)
        self.systemctl("start", "coord.service")

    def restart_daemon(self) -> None:
        self.systemctl("restart", "coord.service")

    # ---- Power ----

    def boot(self) -> None:
        """Starts a host that is new, crashed or powered off, and waits until it has booted."""
        assert not self.up, f"{self} is running"
        self.crash()
        shutil.rmtree(self.directory / "work/work", ignore_errors=True)  # marks a volatile overlay as used
        self._cgroup.mkdir(parents=True)
        with self.namespace.entered(), open(self.directory / "console.log", "ab") as console:
            self._container = subprocess.Popen(
                ["unshare", "--mount", "--time", f"--monotonic={self.clock_offset}",
                 f"--boottime={self.clock_offset}", "--fork", RIG / "boot.sh", self.directory, self._cgroup,
                 cgroup2_mount(), self._overlay, self._share],
                stdin=subprocess.DEVNULL, stdout=console, stderr=console, start_new_session=True)
        self._init_pid = wait_until(self._find_init, 60)
        wait_until(self.path("/run/systemd/private").exists, 60, f"systemd on {self}")
        wait_until(lambda: self.systemctl("is-system-running", "--wait", check=False).text
                   in ("running", "degraded"), 60)

    def _find_init(self) -> Optional[int]:
        assert self.up, (self.directory / "console.log").read_text(errors="replace")
        procs = self._cgroup / "payload/init.scope/cgroup.procs"
        for pid in procs.read_text().split() if procs.exists() else []:
            try:
                if re.search(r"^NSpid:.*\t1$", Path(f"/proc/{pid}/status").read_text(), re.M):
                    return int(pid)
            except (FileNotFoundError, ProcessLookupError):
                continue
        return None

    def crash(self) -> None:
        """Kills every process and keeps the disk. Peers see connections close, unless it is cut off first."""
        if self._container:
            remove_cgroup(self._cgroup)
            self._container.wait()
            self._container, self.paused = None, False

    def power_off(self) -> None:
        """A clean shutdown."""
        os.kill(self._init_pid, signal.SIGRTMIN + 4)
        wait_until(lambda: not self.up, 60)

    def pause(self) -> None:
        """Freezes every process. Clocks run on, and the kernel still acknowledges TCP segments."""
        self._freeze(True)

    def resume(self) -> None:
        self._freeze(False)

    def _freeze(self, frozen: bool) -> None:
        (self._cgroup / "cgroup.freeze").write_text(f"{frozen:d}")
        wait_cgroup(self._cgroup, f"frozen {frozen:d}")
        self.paused = frozen

    def close(self) -> None:
        """Once its processes are dead."""
        if self._container:
            self._container.wait()
        for process in self.processes:
            process.close_stdin()
        self.namespace.close()
