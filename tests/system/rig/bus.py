"""A lasting bus connection on a test host, through jeepney. Signatures come from the files in dbus/.

    alice = Connection(host, "alice")
    hold, token = alice.call("/Lock/a", "Acquire", {"timeout-usec": 0})
    waiting = Connection(host).start("/Lock/a", "Acquire", {})       # .done, .result()
    with refused("Busy"): ...
    alice.wait_signal(hold, "Lost")
"""
import ast
import contextlib
import itertools
import time
from pathlib import Path
from typing import Any, Iterator, Optional
from xml.etree import ElementTree

from .host import Host

SOURCE = Path(__file__).parents[3]
INTERFACES = {file.stem: ElementTree.parse(file).getroot()[0] for file in SOURCE.glob("dbus/org.coord.*.xml")}
DBUS = "org.freedesktop.DBus"
_AGENT = "/usr/local/bin/bus-agent"


def interface_of(path: str) -> str:
    return "org.coord." + path.split("/")[1]


def argument_types(path: str, member: str, direction: str) -> list[str]:
    method = INTERFACES[interface_of(path)].find(f"method[@name='{member}']")
    assert method is not None, f"{path} has no method {member}"
    return [argument.attrib["type"] for argument in method if argument.attrib["direction"] == direction]


def filled(size: int, unit: Any = b"x") -> tuple[str, Any, int]:
    """Stands for a large value, in arguments and in results."""
    return "*", unit, size


def variant(value: Any) -> tuple[str, Any]:
    if isinstance(value, tuple):
        return value[0], value[1]
    return {bool: "b", str: "s"}.get(type(value)) or ("t" if value >= 0 else "x"), value


def _wrap(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: variant(item) for key, item in value.items()}
    return type(value)(map(_wrap, value)) if isinstance(value, (list, tuple)) else value


def _unwrap(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unwrap(item[1]) for key, item in value.items()}
    return type(value)(map(_unwrap, value)) if isinstance(value, (list, tuple)) else value


class BusError(Exception):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(f"{name}: {message}")
        self.name, self.message = name.rpartition(".")[2], message


@contextlib.contextmanager
def refused(name: str, saying: str = "") -> Iterator[None]:
    try:
        yield
    except BusError as error:
        assert error.name == name and saying in error.message, error
    else:
        raise AssertionError(f"it succeeded, instead of failing with {name}")


class Pending:
    def __init__(self, connection: "Connection", tag: int) -> None:
        self._connection, self._tag = connection, tag

    @property
    def done(self) -> bool:
        return self._tag in self._connection.update().replies

    def result(self, timeout: float = 60) -> Any:
        """None, the one result, or a tuple of them."""
        self._connection.wait(lambda: self.done, timeout)
        error, body = self._connection.replies[self._tag]
        if error:
            raise BusError(error, body[0])
        return _unwrap(body) if len(body) > 1 else _unwrap(body[0]) if body else None


class Connection:
    def __init__(self, host: Host, user: Optional[str] = None, *, answers_ping: bool = True,
                 interactive: bool = False, destination: str = "org.coord") -> None:
        if not host.path(_AGENT).exists():
            script = (SOURCE / "tests/system/clients/bus_agent.py").read_text()
            host.write(_AGENT, "#!/usr/bin/python3\n" + script, 0o755)
        self.process = host.spawn(_AGENT, *[] if answers_ping else ["--ignore-ping"], user=user)
        self.replies: dict[int, tuple[Optional[str], Any]] = {}
        self.flooded: list[Optional[str]] = []  # the error, if any, of each call of flood()
        self.pid = 0  # as its host numbers it
        self._signals: list[tuple[str, str, Any]] = []
        self._interactive, self._destination = interactive, destination
        self._tags, self._n_lines = itertools.count(), 0
        self.wait(lambda: self.update().pid)

    def update(self) -> "Connection":
        for line in self.process.lines_from(self._n_lines):
            self._n_lines += 1
            kind, *fields = ast.literal_eval(line)
            if kind == "ready":
                self.pid = fields[0]
            elif kind == "reply":
                self.replies[fields[0]] = fields[1], fields[2]
            elif kind == "flooded":
                self.flooded.append(fields[0])
            else:
                self._signals.append((fields[0], fields[1], _unwrap(fields[2])))
        return self

    def wait(self, condition: Any, timeout: float = 30) -> Any:
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert self.process.running, self.process
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {timeout} s on {self.process}")
            time.sleep(0.001)
        return value

    def _command(self, name: str, *arguments: Any) -> Pending:
        tag = next(self._tags)
        self.process.write(repr((name, tag, *arguments)) + "\n")
        return Pending(self, tag)

    def _request(self, path: str, member: str, arguments: Any) -> tuple[Any, ...]:
        if member == "Introspect":
            return self._destination, path, f"{DBUS}.Introspectable", member, "", (), False
        signature = "".join(argument_types(path, member, "in"))
        return (self._destination, path, interface_of(path), member, signature, _wrap(arguments),
                self._interactive)

    def start(self, path: str, member: str, *arguments: Any) -> Pending:
        return self._command("call", self._request(path, member, arguments))

    def call(self, path: str, member: str, *arguments: Any) -> Any:
        return self.start(path, member, *arguments).result()

    def repeat(self, count: int, path: str, member: str, *arguments: Any) -> dict[Optional[str], int]:
        """Pipelined calls, with {i} counting in the path and in strings. Counts each error, or None."""
        return dict(self._command("repeat", self._request(path, member, arguments), count).result(300))

    def flood(self, count: int, path: str, member: str, *arguments: Any) -> None:
        """Sends the calls, and reads nothing from the bus until it is next used."""
        self._command("flood", self._request(path, member, arguments), count).result(120)

    def properties(self, path: str) -> dict[str, Any]:
        request = self._destination, path, f"{DBUS}.Properties", "GetAll", "s", (interface_of(path),), False
        return dict(self._command("call", request).result())

    def listen(self, path: str) -> None:
        """To its broadcasts."""
        rule = f"type='signal',sender='{self._destination}',path_namespace='{path}'"
        self._command("call", (DBUS, "/org/freedesktop/DBus", DBUS, "AddMatch", "s", (rule,), False)).result()

    def close_fd(self, fd: int) -> None:
        self._command("close", fd).result()

    def read_fd(self, fd: int) -> str:
        return str(self._command("read", fd).result())

    def signals(self, path: str, member: str = "") -> list[Any]:
        """The arguments of each such signal so far or, without `member`, (member, *arguments)."""
        return [body if member else (name, *body) for where, name, body in self.update()._signals
                if where == path and member in ("", name)]

    def wait_signal(self, path: str, member: str, number: int = 0, timeout: float = 30) -> Any:
        return self.wait(lambda: self.signals(path, member)[number:], timeout)[0]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
