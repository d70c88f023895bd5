"""Steps that several tests tell."""
import time

from rig import wait_until


def cut_off_the_leader(cluster):
    """Another host takes over, every host signals it, and the old leader has stepped down first."""
    old = cluster.leader()
    rest = cluster.others(old)
    token = old.call("/Leader", "Get")[2]
    monitors = {host: host.monitor() for host in cluster}
    assert old.property("/Leader", "IsLeader")

    cluster.cut(old)
    # Its lead ends at this deadline, whenever it next gets to run.
    deadline = 0
    offset = old.clock_offset + time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    while (seen := old.property("/Leader", "Deadline")) > 0:
        deadline = seen / 1e6 - offset
        assert time.monotonic() < deadline + 10, "the old leader does not step down"
        time.sleep(0.1)
    monitors[old].wait_line(r"Leader\.Changed \('', '', uint64 0, false\)")

    new = cluster.leader(rest)
    for host in rest:
        line = monitors[host].wait_line(rf"Leader\.Changed \('{new}', .*, {str(host is new).lower()}\)")
        assert monitors[host].times[monitors[host].lines.index(line)] > deadline
    assert new.call("/Leader", "Get")[2] > token
    wait_until(lambda: old.state() == "no-quorum")
    assert not old.property("/Leader", "IsLeader")
    return new
