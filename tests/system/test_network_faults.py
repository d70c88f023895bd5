"""Packets get lost, and strangers call."""
import shutil
from pathlib import Path

import pytest

from rig import holds_for, wait_until


def roles(host):
    """The sequencer, its term and the leader's token: what an election of either kind would change."""
    status = host.status()
    return status["sequencer"], status["term"], host.call("/Leader", "Get")[2]


def keep_writing(hosts, seconds):
    """These hosts increment a counter over and over, with no error."""
    values = []

    def write():
        values.extend(host.call("/Counter/n", "Next")[0] for host in hosts)
        return values[-1] - values[0] == len(values) - 1
    holds_for(write, seconds, "each increment to count once")


def heal_without_an_election(cluster, witness):
    before = roles(witness)
    cluster.heal()
    cluster.settle()
    keep_writing(cluster, 1)
    assert [roles(host) for host in cluster] == [before] * len(cluster)


def test_n1_one_link_is_cut(cluster):
    sequencer, (far, near) = cluster.sequencer(), cluster.followers()
    before = roles(near)
    cluster.lan.cut_link(sequencer, far)
    keep_writing([sequencer, near], 2)
    keep_writing(cluster, 1)  # through the host in the middle
    assert roles(near) == before
    heal_without_an_election(cluster, near)


def test_n1_a_follower_is_deaf(cluster):
    sequencer, (deaf, other) = cluster.sequencer(), cluster.followers()
    before = roles(other)
    cluster.lan.deafen(deaf)
    keep_writing([sequencer, other], 2)
    deaf.wait_state("no-quorum")
    assert roles(other) == before
    heal_without_an_election(cluster, other)


def test_n1_the_sequencer_is_deaf(cluster):
    deaf, rest = cluster.sequencer(), cluster.followers()
    cluster.lan.deafen(deaf)
    successor = cluster.sequencer(rest)
    term = successor.status()["term"]
    keep_writing(rest, 2)
    cluster.leader(rest)
    assert roles(successor)[:2] == (successor.name, term)
    heal_without_an_election(cluster, successor)


def test_n1_five_percent_of_packets_are_lost(cluster):
    _, term, token = roles(cluster[0])
    cluster.lan.lose(5)
    keep_writing(cluster, 6)
    _, new_term, new_token = roles(cluster[0])
    assert new_term <= term + 1 and new_token == token
    heal_without_an_election(cluster, cluster[0])


def test_n7_a_wrong_key_is_named_and_not_kept(cluster):
    before = roles(cluster[0])
    newcomer = cluster.add()
    wrong_key = newcomer.ctl("key", "generate").text
    for options in [], [f"--peer={cluster[0].address}"]:
        result = newcomer.ctl("join", *options, input=wrong_key, check=False)
        assert result.returncode != 0 and "different cluster key" in result.stderr
        assert newcomer.state() == "unconfigured"
    wait_until(lambda: f"{newcomer.address}:23790 has another cluster key" in cluster[0].journal())
    newcomer.restart_daemon()
    assert newcomer.state() == "unconfigured" and len(cluster[0].status()["members"]) == 3

    newcomer.ctl("join", input=cluster.key)
    cluster.settle()
    assert roles(newcomer) == before


def add_stranger(cluster):
    shutil.copy(Path(__file__).parent / "clients/stranger.py", cluster.share)
    return cluster.add()


def test_n7_noise_replays_and_idle_connections_disturb_nothing(cluster):
    members, sequencer, follower = list(cluster), cluster.sequencer(), cluster.follower()
    before = roles(sequencer)
    noise = add_stranger(cluster).spawn("python3", "/share/stranger.py", "noise",
                                        *(host.address for host in members))
    noise.wait_line("calling")
    follower.restart_daemon()  # its new links must get through the crowd
    noise.wait_line("replaying")
    cluster.settle(members)
    keep_writing(members, 3)
    assert noise.errors == ""
    noise.kill()

    for host in members:
        assert roles(host) == before
        listed = sorted(member["address"] for member in host.status()["members"])
        assert listed == [f"{member.address}:23790" for member in members]
    assert 1 <= sequencer.journal().count("sent malformed data") <= 20


@pytest.mark.parametrize("stream, cause", [
    ("01000001ffffffff", "a frame that is too large"),
    ("0700000100000001", "a chunk of an unknown lane"),
    ("0000000400000004ffffffff", "malformed"),
], ids=["size", "lane", "message"])
def test_a_malformed_frame_ends_only_its_link(cluster, stream, cause):
    members, sequencer = list(cluster), cluster.sequencer()
    before = roles(sequencer)
    stranger = add_stranger(cluster)
    stranger.run("python3", "/share/stranger.py", "send", sequencer.address, stream, input=cluster.key)
    wait_until(lambda: any(cause in line and stranger.address in line
                           for line in sequencer.journal().splitlines()))
    keep_writing(members, 0)
    assert roles(sequencer) == before
