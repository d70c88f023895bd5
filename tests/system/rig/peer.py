"""What a test host and a loopback daemon have in common: they run commands, and belong to a group."""
import abc
import concurrent.futures
from typing import Any, Callable, Generic, Iterable, Iterator, Mapping, Optional, Sequence, TypeVar, Union

from .process import Process, Result
from .waiting import wait_until

T = TypeVar("T")
U = TypeVar("U")
Settings = Mapping[str, object]

SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "abort_on_error=1",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "G_SLICE": "always-malloc",
}


def in_parallel(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        return list(pool.map(function, items))


def format_settings(settings: Settings) -> str:
    return "[Coord]\n" + "".join(f"{key}={value}\n" for key, value in settings.items())


class Peer(abc.ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        self.processes: list[Process] = []

    def __repr__(self) -> str:
        return self.name

    @abc.abstractmethod
    def _start(self, argv: list[str], user: Optional[str], env: dict[str, str]) -> Process:
        ...

    def spawn(self, *argv: object, user: Optional[str] = None, env: Mapping[str, str] = {}) -> Process:
        """Starts a command in the background. A lone argument with a space in it is a shell script."""
        words = [str(word) for word in argv]
        if len(words) == 1 and " " in words[0]:
            words = ["sh", "-c", words[0]]
        process = self._start(words, user, {**SANITIZER_OPTIONS, "LANG": "C.UTF-8", **env}).follow()
        self.processes.append(process)
        return process

    def run(self, *argv: object, user: Optional[str] = None, env: Mapping[str, str] = {},
            input: Union[str, bytes] = b"", check: bool = True, timeout: float = 60) -> Result:
        """Runs a command to its end. With `check`, it must succeed."""
        return self.spawn(*argv, user=user, env=env).finish(input, check, timeout)

    def ctl(self, *argv: object, **options: Any) -> Result:
        return self.run("coordctl", *argv, **options)

    def busctl(self, *argv: object, **options: Any) -> Result:
        return self.run("busctl", *argv, **options)

    def call(self, path: str, method: str, *arguments: object, **options: Any) -> list[Any]:
        """call("/Counter/a", "Add", "xa{sv}", 5, 0) gives [5]. The interface follows from the path."""
        result = self.busctl("--json=short", "--", "call", "org.coord", path, _interface(path), method,
                             *arguments, **options)
        return list(result.json()["data"]) if result.text else []

    def property(self, path: str, name: str, **options: Any) -> Any:
        return self.busctl("--json=short", "get-property", "org.coord", path, _interface(path), name,
                           **options).json()["data"]

    def status(self) -> dict[str, Any]:
        """`coordctl status`, or {} while there is no daemon."""
        result = self.ctl("status", "--json=short", check=False)
        return dict(result.json()) if result.text else {}

    def state(self) -> Optional[str]:
        return self.status().get("state")

    def wait_state(self, state: str = "online", timeout: float = 30) -> None:
        wait_until(lambda: self.state() == state, timeout, f"{self} to be {state}")

    def command_reports(self) -> list[str]:
        return [report for process in self.processes if (report := process.sanitizer_report())]


def _interface(path: str) -> str:
    return "org.coord." + path.split("/")[1]


P = TypeVar("P", bound=Peer)


class Group(Generic[P]):
    """Iterates over its peers, and is indexed by position or name."""

    def __init__(self) -> None:
        self.hosts: list[P] = []
        self.key = ""

    def __iter__(self) -> Iterator[P]:
        return iter(self.hosts)

    def __len__(self) -> int:
        return len(self.hosts)

    def __getitem__(self, which: Union[int, str]) -> P:
        return self.hosts[which] if isinstance(which, int) else {h.name: h for h in self.hosts}[which]

    def others(self, *hosts: P) -> list[P]:
        return [host for host in self.hosts if host not in hosts]

    def form(self, hosts: Sequence[P] = (), join_options: Sequence[str] = ()) -> None:
        """`coordctl init` on the first host and `coordctl join` on the rest."""
        first, *rest = hosts or self.hosts
        self.key = first.ctl("init").text
        in_parallel(lambda host: host.ctl("join", *join_options, input=self.key), rest)
        self.settle(hosts)

    def settle(self, hosts: Sequence[P] = (), timeout: float = 30) -> None:
        """Waits until these hosts (all, by default) see each other online and nobody awaits promotion."""
        hosts = hosts or self.hosts

        def settled(status: dict[str, Any]) -> bool:
            members = status.get("members", [])
            online = {member["name"] for member in members if member["online"]}
            voters = sum(member["role"] != "observer" for member in members)
            wanted = min(len(members) - self._observers(), 5)
            return (status.get("state") == "online" and bool(status["leader"])
                    and online >= {host.name for host in hosts} and voters >= (3 if wanted == 4 else wanted))
        for host in hosts:
            wait_until(lambda: settled(host.status()), timeout, f"{host} to settle")

    def _observers(self) -> int:
        """How many hosts are configured never to vote."""
        return 0

    def leader(self, among: Sequence[P] = (), timeout: float = 30) -> P:
        """Waits until these hosts (all, by default) agree that one of them leads."""
        return self._agreed("leader", among or self.hosts, timeout)

    def sequencer(self, among: Sequence[P] = (), timeout: float = 30) -> P:
        """Waits until these hosts (all, by default) agree that one of them leads the log."""
        return self._agreed("sequencer", among or self.hosts, timeout)

    def followers(self, among: Sequence[P] = ()) -> list[P]:
        """All but the sequencer, with the leader last if it is among them."""
        sequencer, leader = self.sequencer(among), self.leader(among)
        return sorted((h for h in among or self.hosts if h is not sequencer), key=lambda h: h is leader)

    def follower(self, among: Sequence[P] = ()) -> P:
        return self.followers(among)[0]

    def _agreed(self, field: str, hosts: Sequence[P], timeout: float) -> P:
        def agreed() -> Optional[P]:
            names = {host.status().get(field) for host in hosts}
            return next((host for host in hosts if names == {host.name}), None)
        return wait_until(agreed, timeout, f"{hosts} to agree on a {field}")
