"""Acknowledged writes survive, none applies twice, and no read is stale."""
import json
import shutil
import signal
import time
from pathlib import Path

import pytest

from rig import wait_until


class Writers:
    """A client on each host that increments, compares and sets, takes IDs and creates sequential keys."""

    def __init__(self, cluster):
        self.cluster = cluster
        shutil.copy(Path(__file__).parent / "clients/writer.py", cluster.share)
        self.processes = [host.spawn("python3", "/share/writer.py", host, user="alice") for host in cluster]

    def wait_progress(self, operations=12):
        for process in self.processes:
            seen = len(process.lines)
            wait_until(lambda: sum('"done"' in line for line in process.lines[seen:]) >= operations,
                       what=f"progress of {process}")

    def stop(self):
        (self.cluster.share / "stop").touch()
        for process in self.processes:
            process.wait()
        return [json.loads(line) for process in self.processes for line in process.lines if line[-1] == "}"]


def done(records, kind):
    return [record for record in records if record["kind"] == kind and record["outcome"] == "done"]


def check_numbers(records, kind):
    """Each value is handed out once, and one that was asked for later is higher."""
    ordered = sorted(done(records, kind), key=lambda record: record["value"])
    assert len({record["value"] for record in ordered}) == len(ordered) > 0
    latest_start = 0
    for record in ordered:
        assert record["end"] > latest_start, f"{record} ended before a lower value was asked for"
        latest_start = max(latest_start, record["start"])


def check_state(host, records, unreported=0):
    """`unreported` operations may have been under way when their clients died."""
    for kind in "add", "cas", "id", "create":
        check_numbers(records, kind)
    for kind, counter in ("add", "/Counter/sum"), ("cas", "/Counter/cas"):
        unknown = sum(record["kind"] == kind and record["outcome"] == "unknown" for record in records)
        (value,) = host.call(counter, "Get")
        assert max(record["value"] for record in done(records, kind)) <= value
        assert value <= len(done(records, kind)) + unknown + unreported
    assert host.call("/Id", "Next")[0] > max(record["value"] for record in done(records, "id"))

    keys, after = {}, ""
    while True:
        page, after, _ = host.call("/Keys", "ListValues", "sa{sv}", "/queue", 1, "after", "s", after)
        keys.update({path: bytes(value).decode() for path, value, _ in page})
        if not after:
            break
    assert len(set(keys.values())) == len(keys), "a create was applied twice"
    assert [r for r in done(records, "create") if keys.get(r["value"]) != r["tag"]] == []
    assert not set(keys.values()) & {r["tag"] for r in records if r["outcome"] == "refused"}


def test_d2_the_sequencer_dies_over_and_over(cluster):
    writers = Writers(cluster)
    for turn in range(9):
        writers.wait_progress()
        victim = cluster.sequencer()
        if turn % 3 == 2:
            # Replies are lost on the way, so requests must be sent again.
            cluster.cut(victim)
            cluster.sequencer(cluster.others(victim))
        victim.kill_daemon()
        cluster.heal()
        cluster.sequencer(cluster.others(victim))
        victim.start_daemon()
    writers.wait_progress()
    records = writers.stop()
    for host in cluster:
        check_state(host, records)


def test_all_hosts_lose_power(cluster):
    writers = Writers(cluster)
    writers.wait_progress(100)
    for host in cluster:
        host.pause()
    for host in cluster:
        host.crash()
    records = writers.stop()

    cluster.boot()
    cluster.settle()
    for host in cluster:
        check_state(host, records, unreported=len(cluster))


@pytest.mark.parametrize("fault", ["isolated", "frozen"])
def test_d1_a_deposed_sequencer_serves_no_old_value(cluster, fault):
    old = cluster.sequencer()
    rest = cluster.others(old)
    old.ctl("counter", "set", "n", 1)
    cluster.cut(old)
    if fault == "frozen":
        old.signal_daemon(signal.SIGSTOP)
    cluster.sequencer(rest).ctl("counter", "set", "n", 2)

    # A frozen daemon finds this call waiting when it wakes, before any word from its peers.
    read = old.spawn("coordctl", "counter", "get", "n")
    if fault == "frozen":
        time.sleep(0.5)
        old.signal_daemon(signal.SIGCONT)
    result = read.wait()
    assert (result.returncode, result.text) == (69, "")

    cluster.heal()
    assert wait_until(lambda: old.ctl("counter", "get", "n", check=False).text) == "2"


def test_d1_a_thawed_sequencer_serves_the_new_value_or_none(cluster):
    old = cluster.sequencer()
    old.ctl("counter", "set", "n", 1)
    old.pause()
    cluster.sequencer(cluster.others(old)).ctl("counter", "set", "n", 2)
    old.resume()
    result = old.ctl("counter", "get", "n", check=False)
    assert (result.returncode, result.text) in [(0, "2"), (69, "")]
