"""Namespaces without names: each lasts only while a descriptor or a process refers to it."""
import contextlib
import ctypes
import os
import subprocess
from typing import Iterator

CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _returning(kind: str) -> Iterator[None]:
    with open(f"/proc/thread-self/ns/{kind}") as home:
        try:
            yield
        finally:
            _check(_libc.setns(home.fileno(), 0))


@contextlib.contextmanager
def entered(kind: str, path: str) -> Iterator[None]:
    """What this thread starts or opens in the block belongs to the namespace."""
    with _returning(kind), open(path) as there:
        _check(_libc.setns(there.fileno(), 0))
        yield


class NetworkNamespace:
    def __init__(self) -> None:
        with _returning("net"):
            _check(_libc.unshare(CLONE_NEWNET))
            self._fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            with open("/proc/sys/net/ipv6/conf/default/accept_dad", "w") as setting:
                setting.write("0")
        self.path = f"/proc/{os.getpid()}/fd/{self._fd}"

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return entered("net", self.path)

    def ip(self, *commands: str) -> None:
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def close(self) -> None:
        os.close(self._fd)
