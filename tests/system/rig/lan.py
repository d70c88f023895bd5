"""The switch between test hosts. It has no way out. Links keep their carrier when they are cut, so a host
learns of a fault only from the silence."""
import ctypes
from typing import Iterable

from .namespaces import NetworkNamespace


def _ports(hosts: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, hosts)) + "}"


class Lan:
    """The bridge is br0, and the port of each host has the host's name."""

    def __init__(self) -> None:
        self.namespace = NetworkNamespace()
        self.namespace.ip("link add br0 type bridge mcast_snooping 0", "link set br0 addrgenmode none up")
        # In-process, since starting nft(8) would blur the moment of a cut by tens of milliseconds.
        self._library = ctypes.CDLL("libnftables.so.1")
        self._library.nft_ctx_new.restype = ctypes.c_void_p
        with self.namespace.entered():
            self._context = ctypes.c_void_p(self._library.nft_ctx_new(0))
        self.nft("add table bridge lan; add chain bridge lan faults {type filter hook forward priority 0;}")

    def plug(self, name: str, host: NetworkNamespace) -> None:
        self.namespace.ip(f"link add {name} type veth peer name eth0 netns {host.path}",
                          f"link set {name} addrgenmode none master br0 up")

    def nft(self, commands: str) -> None:
        with self.namespace.entered():
            if self._library.nft_run_cmd_from_buffer(self._context, commands.encode()):
                raise RuntimeError(f"nftables refused: {commands}")

    def drop(self, *matches: str) -> None:
        """Drops the frames that fit any of these nftables matches, such as "meta pkttype multicast"."""
        self.nft("\n".join(f"add rule bridge lan faults {match} drop" for match in matches))

    def cut(self, *hosts: object) -> None:
        """These hosts reach only each other."""
        side = _ports(hosts)
        self.drop(f"iifname {side} oifname != {side}", f"iifname != {side} oifname {side}")

    def cut_link(self, one: object, other: object) -> None:
        self.drop(f"iifname {one} oifname {other}", f"iifname {other} oifname {one}")

    def cut_one_way(self, sender: object, receiver: object) -> None:
        self.drop(f"iifname {sender} oifname {receiver}")

    def deafen(self, host: object) -> None:
        self.drop(f"oifname {host}")

    def lose(self, percent: int) -> None:
        self.drop(f"numgen random mod 100 < {percent}")

    def heal(self) -> None:
        self.nft("flush chain bridge lan faults")

    def close(self) -> None:
        self._library.nft_ctx_free(self._context)
        self.namespace.close()
