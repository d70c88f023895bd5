"""How long service takes to return after a fault."""
import random
import signal
import time
from typing import Callable, Iterator, Sequence

from figures import Figure, row
from rig import Host, Process, wait_until
from subject import TUNED, Coord

TRIALS = 7


def trials(title: str, trial: Callable[[], int], target: float) -> Figure:
    return Figure.of(title, "ms", [trial() / 1e6 for _ in range(TRIALS)], target)


def strike(c: Coord, host: Host, fault: str) -> int:
    """Waits for a random phase of the timers, causes the fault, and returns when."""
    time.sleep(0.3 + random.random() * 0.3)
    if fault == "cut":
        c.cut(host)
        return time.monotonic_ns()
    return c.kill(host, {"kill": signal.SIGKILL, "stop": signal.SIGTERM}[fault])


def mend(c: Coord, host: Host, fault: str, clients: Sequence[Process]) -> None:
    for client in clients:
        client.kill()
    if fault == "cut":
        c.heal()
    else:
        c.restart(host)


def first_write(probes: Sequence[Process], after: int) -> int:
    """When the first write that was started after this time succeeded."""
    def ends() -> list[int]:
        spans = [[int(word) for word in line.split()] for probe in probes for line in probe.lines]
        return [end for start, end in spans if start > after]
    return min(wait_until(ends))


def writes_resume(c: Coord, fault: str) -> int:
    sequencer, *rest = c.settled()
    probes = [c.client(host, "probe", seconds=40) for host in rest]
    for probe in probes:
        probe.wait_line()
    start = strike(c, sequencer, fault)
    time.sleep(0.3)  # polling would take a core from the election
    # The daemon may still serve in the 2 ms that a signal can take to arrive.
    elapsed = first_write(probes, start + 2_000_000) - start
    mend(c, sequencer, fault, probes)
    return elapsed


def new_leader(c: Coord, fault: str) -> int:
    victim, other, _ = c.settled()
    c.lead(victim)
    listener = c.client(other, "leader", seconds=40)
    listener.wait_line("ready")
    start = strike(c, victim, fault)
    time.sleep(0.3)
    elapsed = int(listener.wait_line(rf"^\d+ (?!{victim}$)\S").split()[0]) - start
    mend(c, victim, fault, [listener])
    return elapsed


def hold_and_wait(c: Coord, first: Host, second: Host, lease_usec: int) -> tuple[Process, Process]:
    name = f"lock{time.monotonic_ns()}"
    holder = c.client(first, "hold", name, lease_usec=lease_usec, seconds=40)
    holder.wait_line(r"^\d")
    waiter = c.client(second, "hold", name, lease_usec=lease_usec, seconds=40)
    waiter.wait_line("queued")
    return holder, waiter


def granted_after(waiter: Process, start: int) -> int:
    time.sleep(0.05)
    elapsed = int(waiter.wait_line(r"^\d")) - start
    assert elapsed > 0, "the holder lost its lock before the fault"
    return elapsed


def new_holder(c: Coord, position: int, lease_usec: int) -> int:
    """The holder's host is cut off. Position 0 is the sequencer, and 1 a follower."""
    hosts = c.settled()
    holder, waiter = hold_and_wait(c, hosts[position], hosts[2], lease_usec)
    elapsed = granted_after(waiter, strike(c, hosts[position], "cut"))
    mend(c, hosts[position], "cut", [holder, waiter])
    return elapsed


@row("sequencer")
def sequencer(c: Coord) -> Iterator[Figure]:
    yield trials("Writes resume, sequencer killed", lambda: writes_resume(c, "kill"), 25)
    yield trials("Writes resume, sequencer cut off", lambda: writes_resume(c, "cut"), 150)


@row("leader")
def leader(c: Coord) -> Iterator[Figure]:
    yield trials("New leader, the old one and sequencer cut off", lambda: new_leader(c, "cut"), 1300)
    yield trials("New leader, the old one and sequencer stopped", lambda: new_leader(c, "stop"), 20)


@row("holder")
def holder(c: Coord) -> Iterator[Figure]:
    def killed() -> int:
        _, first, second = c.settled()
        holder, waiter = hold_and_wait(c, first, second, 0)
        start = time.monotonic_ns()
        holder.kill()
        elapsed = granted_after(waiter, start)
        waiter.kill()
        return elapsed
    yield trials("Lock passes on, holder killed", killed, 5)
    yield trials("New holder, sequencer cut off, lease 1 s", lambda: new_holder(c, 0, 1_000_000), 1300)
    yield trials("New holder, follower cut off, lease 1 s", lambda: new_holder(c, 1, 1_000_000), 1000)


@row("tuned", TUNED)
def tuned(c: Coord) -> Iterator[Figure]:
    yield trials("Tuned: writes resume, sequencer cut off", lambda: writes_resume(c, "cut"), 70)
    yield trials("Tuned: new leader, the old one and sequencer cut off", lambda: new_leader(c, "cut"), 320)
    yield trials("Tuned: new holder, follower cut off, lease 100 ms", lambda: new_holder(c, 1, 100_000), 100)


@row("cold-start")
def cold_start(c: Coord) -> Iterator[Figure]:
    def trial() -> int:
        c.wipe()
        probe = c.client(c.hosts[0], "probe", seconds=40)
        start = c.start_all()
        elapsed = first_write([probe], start) - start
        probe.kill()
        return elapsed
    yield trials("Cold start to first write", trial, 117)
