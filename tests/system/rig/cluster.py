"""Test hosts on one switch."""
from typing import Mapping, Sequence

from .builds import Layers
from .host import Host
from .lan import Lan
from .peer import Group, Settings, in_parallel
from .scratch import Scratch


class Cluster(Group[Host]):
    """`share` is /share on every host, and anyone may write there. `lan` has the network's faults."""

    def __init__(self, layers: Layers, build: str, durable: bool = False) -> None:
        """Unless it is `durable`, fsync() returns at once on the hosts."""
        super().__init__()
        self._layers, self._build, self._durable = layers, build, durable
        self._scratch = Scratch()
        self.share = self._scratch.directory / "share"
        self.share.mkdir()
        self.share.chmod(0o1777)
        self.lan = Lan()
        self.cut, self.heal = self.lan.cut, self.lan.heal

    def add(self, settings: Settings = {}, *, bus: str = "dbus-daemon", clock_offset: int = 0,
            build: str = "", boot: bool = True) -> Host:
        """One more host, unconfigured."""
        host = Host(len(self.hosts) + 1, self._scratch.directory, self._scratch.cgroup,
                    self._layers.stack(build or self._build), self._durable)
        self.hosts.append(host)
        self.lan.plug(host.name, host.namespace)
        host.namespace.ip(f"address add {host.address}/24 dev eth0", "link set lo up", "link set eth0 up")
        host.clock_offset = clock_offset
        if settings:
            host.configure(settings)
        if {"dbus-daemon": False, "dbus-broker": True}[bus]:
            host.use_dbus_broker()
        if boot:
            host.boot()
        return host

    def populate(self, count: int = 3, *, formed: bool = True, boot: bool = True, config: Settings = {},
                 configs: Mapping[str, Settings] = {}, bus: str = "dbus-daemon",
                 clock_offsets: Sequence[int] = ()) -> "Cluster":
        """`config` is for every host, and `configs` for those that it names."""
        for i in range(count):
            self.add({**config, **configs.get(f"h{i + 1}", {})}, bus=bus, boot=False,
                     clock_offset=clock_offsets[i] if clock_offsets else 0)
        if boot:
            self.boot()
        if boot and formed:
            self.form()
        return self

    def boot(self, *hosts: Host) -> None:
        """These hosts at once; by default, all that are down."""
        in_parallel(Host.boot, hosts or [host for host in self.hosts if not host.up])

    def _observers(self) -> int:
        return sum(host.settings.get("Role") == "observer" for host in self.hosts)

    def faults(self) -> list[str]:
        """Stops the daemons, which is when leaks are reported, and lists crashes and sanitizer reports."""
        def stop(host: Host) -> list[str]:
            if host.up and not host.paused:
                host.run("systemctl stop 'coord.service' 'coord@*.service'; journalctl --sync", check=False)
            return host.faults()
        self.heal()
        return [fault for faults in in_parallel(stop, self.hosts) for fault in faults]

    def logs(self) -> dict[str, str]:
        return {host.name: host.journal("--lines=150") for host in self.hosts}

    def close(self) -> None:
        self._scratch.close()
        for host in self.hosts:
            host.close()
        self.lan.close()
