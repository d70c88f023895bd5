"""Splits a cluster's switch into sites, with slow links between them that carry no multicast."""
import collections
import fcntl
import os
import select
import struct
import threading
import time
from typing import Optional, Sequence

from .host import Host
from .lan import Lan

_TUNSETIFF = 0x400454CA
_TAP_WITHOUT_HEADER = 0x1002
_BROADCAST = b"\xff" * 6


class Wan:
    """Each site has a bridge with a tap device, and a thread carries frames between those."""

    def __init__(self, lan: Lan, sites: Sequence[Sequence[Host]], one_way_seconds: float) -> None:
        self.cut_off: Optional[int] = None  # the number of a site that reaches no other
        self._delay, self._open = one_way_seconds, True
        self._taps: list[int] = []
        for i, hosts in enumerate(sites):
            with lan.namespace.entered():
                self._taps.append(os.open("/dev/net/tun", os.O_RDWR))
            fcntl.ioctl(self._taps[i], _TUNSETIFF, struct.pack("16sH22x", b"wan%d" % i, _TAP_WITHOUT_HEADER))
            lan.namespace.ip(f"link add site{i} type bridge mcast_snooping 0",
                             f"link set site{i} addrgenmode none up",
                             f"link set wan{i} addrgenmode none master site{i} up",
                             *(f"link set {host} master site{i}" for host in hosts))
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self) -> None:
        under_way: collections.deque[tuple[float, int, bytes]] = collections.deque()
        while self._open:
            pause = max(0, under_way[0][0] - time.monotonic()) if under_way else 0.1
            for tap in select.select(self._taps, [], [], pause)[0]:
                frame = os.read(tap, 65536)
                if not frame[0] & 1 or frame.startswith(_BROADCAST):
                    under_way.append((time.monotonic() + self._delay, self._taps.index(tap), frame))
            while under_way and under_way[0][0] <= time.monotonic():
                _, source, frame = under_way.popleft()
                for site, tap in enumerate(self._taps):
                    if site != source and self.cut_off not in (site, source):
                        os.write(tap, frame)

    def close(self) -> None:
        self._open = False
        self._thread.join()
        for tap in self._taps:
            os.close(tap)
