"""Singleton units, at their default settings."""
import os
import time
from typing import Iterator

from failover import strike, trials
from figures import Figure, row
from rig import Host, wait_until
from rig.peer import in_parallel
from rig.workload import Workload, install_unit
from subject import Coord

MANY_UNITS = 50
overload_seconds = 600


def started_after(work: Workload, old: Host, start: int) -> int:
    """Until systemd has made the successor's process: what that needs to start up is its own affair."""
    time.sleep(0.2)  # polling would take a core from the hand-over
    new = work.host(work.running_on(*(host for host in work.hosts if host is not old)))
    return int(new.unit_property(work.unit, "ExecMainStartTimestampMonotonic")) * 1000 - start


@row("units")
def hand_over(c: Coord) -> Iterator[Figure]:
    work = Workload(c.hosts, c.share).enable()

    def holder() -> Host:
        c.settled()
        work.await_standbys(2)
        return work.host(work.running_on())

    def cut() -> int:
        old = holder()
        start = strike(c, old, "cut")
        time.sleep(1.5)
        elapsed = started_after(work, old, start)
        c.heal()
        return elapsed

    def move() -> int:
        old = holder()
        start = old.run(f"date +%s%N; busctl call org.coord {path} "
                        "org.coord.Election Move 'sa{sv}' '' 0").text
        return started_after(work, old, int(start) - (time.time_ns() - time.monotonic_ns()))

    path = c.hosts[0].ctl("path", "election", "coord.unit.work").text
    yield trials("Unit runs again, its host cut off", cut, 2400)
    yield trials("Unit runs again after a move, its own stop included", move, 100)
    work.assert_single()


@row("many-units")
def many_units(c: Coord) -> Iterator[Figure]:
    first, *rest = c.hosts
    install_unit(c.hosts, "idle@.service", "[Service]\nExecStart=sleep infinity\n")
    names = [f"idle@{number}" for number in range(MANY_UNITS)]

    def have_standbys(count: int) -> bool:
        rows = first.ctl("unit", "list", "--json=short").json()
        return all(row["host"] == first.name and len(row["standbys"]) == count for row in rows)

    def cpu_percent() -> float:
        time.sleep(3)
        before = first.cpu_seconds()
        time.sleep(10)
        return (first.cpu_seconds() - before) / 10 * 100

    idle = cpu_percent()
    first.ctl("unit", "enable", "--now", *names)
    wait_until(lambda: have_standbys(0))
    in_parallel(lambda host: host.ctl("unit", "enable", "--now", *names), rest)
    wait_until(lambda: have_standbys(len(rest)))
    percent = cpu_percent()
    assert have_standbys(len(rest)), "a unit has moved"
    yield Figure(f"CPU of a whole host that runs {MANY_UNITS} units", "%", percent)
    yield Figure("Of that, more than with no units", "%", percent - idle, None, 1)


@row("overload", by_default=False)
def overload(c: Coord) -> Iterator[Figure]:
    work = Workload(c.hosts, c.share).enable()
    spin = "while :; do :; done"
    write = "while :; do dd if=/dev/zero of=/var/tmp/load bs=1M count=256 conv=fsync status=none; done"
    scripts = [spin] * (2 * (os.cpu_count() or 1)) + [write] * len(c.hosts)
    loads = [c.hosts[i % len(c.hosts)].spawn("timeout", overload_seconds, "sh", "-c", script)
             for i, script in enumerate(scripts)]
    statuses = [load.finish(check=False, timeout=overload_seconds + 60).returncode for load in loads]
    assert set(statuses) == {124}, "the load ended early"
    work.running_on()
    work.assert_single()
    yield Figure(f"Needless moves in {overload_seconds} s, cores overloaded and disk busy", "moves",
                 len(work.runs()) - 1, None, 0)
