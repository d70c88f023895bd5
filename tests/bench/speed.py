"""Latency, throughput and footprint. Clients run on a follower, with values of 100 bytes unless stated."""
import json
import time
from typing import Any, Iterator, Optional

from figures import Figure, row
from rig import Host, Process
from subject import Coord

MIB = 1 << 20
MANY_KEYS = 100_000


def report(client: Process) -> dict[str, Any]:
    result = client.finish(timeout=120)
    figures: dict[str, Any] = json.loads(client.lines[-1])
    assert figures["errors"] == 0, f"{figures['errors']} operations failed: {result.stderr}"
    return figures


def latency(title: str, client: Process, target: Optional[float] = None) -> Figure:
    figures = report(client)
    return Figure(title, "ms", figures["p50_ms"], figures["p99_ms"], target)


def rate(title: str, client: Process, target: float) -> Figure:
    return Figure(title, "/s", report(client)["per_s"], None, target)


def follower_with_keys(c: Coord, keys: int = 1000, value_bytes: int = 100) -> Host:
    follower = c.settled()[1]
    filled = report(c.client(follower, "loop", "put", keys=keys, count=keys, value_bytes=value_bytes,
                             in_flight=min(keys, 64, 8 * MIB // value_bytes), seconds=60))
    assert filled["n"] == keys, f"only {filled['n']} keys were written in time"
    return follower


@row("write")
def write(c: Coord) -> Iterator[Figure]:
    host = follower_with_keys(c)
    yield latency("Write", c.client(host, "loop", "put"), 0.285)
    yield rate("Writes, 64 in flight", c.client(host, "loop", "put", in_flight=64), 18_800)


@row("read")
def read(c: Coord) -> Iterator[Figure]:
    host = follower_with_keys(c)
    yield latency("Linearizable read", c.client(host, "loop", "get"), 0.26)
    yield rate("Reads, 64 in flight", c.client(host, "loop", "get", in_flight=64), 24_600)


@row("counter")
def counter(c: Coord) -> Iterator[Figure]:
    host = c.settled()[1]
    yield latency("Counter increment", c.client(host, "loop", "counter"), 0.5)
    yield rate("Increments, 64 in flight", c.client(host, "loop", "counter", in_flight=64), 15_000)
    yield rate("IDs, 64 in flight", c.client(host, "loop", "id", in_flight=64), 22_400)


@row("lock")
def lock(c: Coord) -> Iterator[Figure]:
    yield latency("Lock and unlock", c.client(c.settled()[1], "loop", "lock"), 0.785)
    rivals = [c.client(host, "loop", "lock", seconds=3) for host in c.hosts]
    yield Figure("Contended lock hand-offs", "/s", sum(report(r)["per_s"] for r in rivals), None, 1995)


@row("watch")
def watch(c: Coord) -> Iterator[Figure]:
    _, writer, other = c.settled()
    watcher = c.client(other, "watch", count=500, seconds=30)
    watcher.wait_line("ready")
    c.client(writer, "stamp", count=500, seconds=30).finish()
    yield latency("Write to a watcher on another host", watcher, 0.415)


@row("features")
def features(c: Coord) -> Iterator[Figure]:
    host = follower_with_keys(c)
    for title, operation in (("List 100 keys", "list"), ("Sequential create", "sequential"),
                             ("Transaction of two writes", "transact"), ("ID", "id"),
                             ("Campaign and resign", "campaign")):
        yield latency(title, c.client(host, "loop", operation, seconds=1))


@row("large")
def large(c: Coord) -> Iterator[Figure]:
    host = follower_with_keys(c, 8, MIB)
    yield latency("Write 1 MiB", c.client(host, "loop", "put", keys=8, value_bytes=MIB))
    yield latency("Read 1 MiB", c.client(host, "loop", "get", keys=8))
    yield latency("coordctl set, 1 MiB",
                  c.client(host, "exec", "coordctl", "set", "/a", "-", value_bytes=MIB))
    yield latency("coordctl get, 1 MiB", c.client(host, "exec", "coordctl", "get", "/a"))


@row("coordctl")
def coordctl(c: Coord) -> Iterator[Figure]:
    host = follower_with_keys(c, 100)
    for command in ("set /a -", "get /a", "list /bench", "counter add a", "id", "leader", "lock a -- true",
                    "elect a -- true"):
        yield latency(f"coordctl {command}", c.client(host, "exec", "coordctl", *command.split(), seconds=1),
                      5 if command.startswith("get") else None)


@row("crowded")
def crowded(c: Coord) -> Iterator[Figure]:
    """Samples repeat within about 20%, so a ratio up to 1.25 shows no slowing."""
    commands = [("loop", operation) for operation in ("put", "get", "list", "counter", "lock")]
    commands.append(("exec", "coordctl get /bench/00000000"))

    def medians(host: Host) -> list[float]:
        return [report(c.client(host, mode, *rest.split(), keys=100, seconds=1))["p50_ms"]
                for mode, rest in commands]
    before = medians(follower_with_keys(c, 100))
    host = follower_with_keys(c, MANY_KEYS)
    c.client(host, "crowd", count=5000, seconds=180).wait_line("ready", 120)
    for (_, name), few, many in zip(commands, before, medians(host)):
        title = name.partition(" /")[0] + ": slowing by 100,000 keys, 5,000 holds and watches"
        yield Figure(title, "x", many / few, None, 1.25)


@row("footprint")
def footprint(c: Coord) -> Iterator[Figure]:
    time.sleep(4)
    before = [c.cpu_seconds(host) for host in c.hosts]
    time.sleep(8)
    percent = [(c.cpu_seconds(host) - start) / 8 * 100 for host, start in zip(c.hosts, before)]
    yield Figure("Idle CPU, busiest host", "%", max(percent), None, 0.5)
    yield Figure("Idle RSS, largest host", "MiB", max(map(c.rss_mib, c.hosts)), None, 10)
    follower_with_keys(c, MANY_KEYS)
    time.sleep(2)
    yield Figure("RSS with 100,000 keys, largest host", "MiB", max(map(c.rss_mib, c.hosts)), None, 40)
