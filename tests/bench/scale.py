"""Many hosts, and a full store. docs/scale.md has the method."""
import resource
import time
from contextlib import closing
from typing import Any, Generator, Iterator, Sequence

from figures import Figure, row
from rig import wait_until
from speed import MIB, follower_with_keys, latency, report
from subject import Coord
from swarm import VOTERS, LightHost, Swarm

FULL_STORE_MIB = 255
IDLE_SECONDS = 3
# The hosts share one machine, which cannot do the handshakes of them all at once.
WAVE_HOSTS = 25


def join(hosts: Sequence[LightHost], key: str) -> float:
    """Starts `coordctl join` on all, then gives each the key. Returns the seconds until the last serves."""
    commands = [host.spawn("coordctl", "join") for host in hosts]
    start = time.monotonic()
    for command in commands:
        command.write(key)
        command.close_stdin()
    for command in commands:
        assert command.wait().returncode == 0, command
    return time.monotonic() - start


def settled(host: LightHost, count: int) -> dict[str, Any]:
    status = host.status()
    online = [member for member in status["members"] if member["online"]]
    ready = len(online) == count and sum(member["voter"] for member in online) == min(count, VOTERS)
    return status if ready and status["leader"] and status["sequencer"] else {}


def measure_swarm(hosts: Sequence[LightHost], most_ms: float = 0) -> Generator[Figure, None, float]:
    """Returns the latency of a write."""
    size, named = f"{len(hosts)} hosts", {host.name: host for host in hosts}
    key = hosts[0].ctl("init").text
    voters, rest = hosts[:-1][:VOTERS], hosts[VOTERS:-1]
    seconds = join(voters[1:], key)
    wait_until(lambda: settled(hosts[0], len(voters)))
    seconds += sum(join(rest[i:i + WAVE_HOSTS], key) for i in range(0, len(rest), WAVE_HOSTS))
    yield Figure(f"{size}: all but one join, {WAVE_HOSTS} at a time", "ms", seconds * 1000)
    yield Figure(f"{size}: the last joins", "ms", join(hosts[-1:], key) * 1000)
    wait_until(lambda: settled(hosts[0], len(hosts)))
    assert [int(host.ctl("id").text) for host in hosts] == list(range(1, len(hosts) + 1))

    time.sleep(5)  # for the hosts to come to rest
    before = wait_until(lambda: settled(hosts[0], len(hosts)))
    sequencer = named[before["sequencer"]]
    voter = next(named[m["name"]] for m in before["members"] if m["voter"] and m["name"] != sequencer.name)
    spent = Coord.cpu_seconds(sequencer)
    time.sleep(IDLE_SECONDS)
    yield Figure(f"{size}: the sequencer's CPU, idle", "%",
                 (Coord.cpu_seconds(sequencer) - spent) / IDLE_SECONDS * 100)
    yield Figure(f"{size}: the sequencer's RSS, idle", "MiB", Coord.rss_mib(sequencer))

    spent = Coord.cpu_seconds(sequencer)
    writes = report(voter.load("--seconds=3", "loop", "put"))
    spent = Coord.cpu_seconds(sequencer) - spent
    yield Figure(f"{size}: write on a voter", "ms", writes["p50_ms"], writes["p99_ms"], most_ms or None)
    yield Figure(f"{size}: the sequencer's CPU for each", "ms", spent / writes["n"] * 1000)
    yield Figure(f"{size}: the sequencer's RSS after them", "MiB", Coord.rss_mib(sequencer))
    if observers := [named[member["name"]] for member in before["members"] if not member["voter"]]:
        yield latency(f"{size}: write on an observer", observers[0].load("loop", "put"))
    after = voter.status()
    assert after["leader_token"] == before["leader_token"], "the leader was unseated"

    start = time.monotonic()
    named[after["leader"]].kill_daemon()
    asker = next(host for host in reversed(hosts) if host.name != after["leader"])
    wait_until(lambda: asker.ctl("leader", check=False).text not in ("", after["leader"]))
    yield Figure(f"{size}: a new leader after a kill", "ms", (time.monotonic() - start) * 1000)
    return float(writes["p50_ms"])


@row("scale", by_default=False)
def scale(c: Coord) -> Iterator[Figure]:
    for unused in c.hosts:
        unused.crash()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    write_ms: dict[int, float] = {}
    for count in 3, 25, 250:
        with closing(Swarm()) as swarm:
            write_ms[count] = yield from measure_swarm(swarm.populate(count),
                                                       1.5 * write_ms[3] if count == 25 else 0)


@row("catch-up", by_default=False)
def catch_up(c: Coord) -> Iterator[Figure]:
    follower_with_keys(c, FULL_STORE_MIB, MIB)
    sequencer, writer, late = c.settled()
    late.stop_daemon()
    late.run("rm -r /var/lib/coord/data")
    holders = [host.spawn("coordctl", "elect", host, "--", "sh", "-c", "echo up; exec sleep 600")
               for host in (sequencer, writer)]
    for holder in holders:
        holder.wait_line("up")
    lead = writer.call("/Leader", "Get")

    load = c.client(writer, "loop", "transact", in_flight=8, seconds=15)
    start = time.monotonic()
    late.start_daemon()
    late.ctl("wait", "online", "--timeout=60")
    yield Figure("An empty host catches up with a full store", "s", time.monotonic() - start)
    assert load.running, "the writes ended before the host had caught up"
    yield latency("Writes meanwhile and after, 8 in flight", load)
    assert late.status()["store_bytes"] >= FULL_STORE_MIB * MIB
    yield Figure("Leases of 1 s that lapsed", "", sum(not holder.running for holder in holders)
                 + (writer.call("/Leader", "Get") != lead), None, 0)
    yield Figure("RSS, largest host", "MiB", max(map(c.rss_mib, c.hosts)))

    start = time.monotonic()
    late.ctl("backup", "/root/backup")
    yield Figure("coordctl backup", "s", time.monotonic() - start)
    for host in sequencer, writer:
        c.kill(host)
    late.wait_state("no-quorum")
    start = time.monotonic()
    late.ctl("restore", "--yes", "/root/backup", timeout=120)
    yield Figure("coordctl restore", "s", time.monotonic() - start)
    assert len(late.ctl("list", "/bench").text.split()) == FULL_STORE_MIB
