"""lock, elect and create --ephemeral in everyday use: what users of flock(1) expect of them."""
import signal
from pathlib import Path

import pytest

from rig import holds_for, wait_until
from rig.terminal import on_terminal

UNTIL_TOLD = ["sh", "-c", 'echo "$COORD_TOKEN"; read -r line']


@pytest.fixture
def host(make_loopback):
    return make_loopback(1)[0]


def holds(host, *argv):
    return host.ctl("holds", "--json=short", *argv).json()


def holding(host, *argv, **options):
    process = host.spawn("coordctl", *argv, "--", *UNTIL_TOLD, **options)
    process.wait_line()
    return process


def waiting(host, *argv, **options):
    count = len(holds(host))
    process = host.spawn("coordctl", *argv, "--", *UNTIL_TOLD, **options)
    wait_until(lambda: len(holds(host)) > count)
    return process


def test_status_and_streams_pass_through(host):
    def status(*argv):
        return host.ctl("lock", "-n", "a", *argv, check=False).returncode
    assert status("--", "sh", "-c", "exit 42") == 42
    assert status("-c", "kill -SEGV $$") == 128 + signal.SIGSEGV
    assert (status("no-such-program"), status("/")) == (127, 126)
    assert host.ctl("lock", "a", "tr", "-d", "x", input="axb").stdout == "ab"
    assert holds(host) == []


def test_the_command_inherits_signal_state_and_descriptors(host):
    probe = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    odd = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2"]
    assert host.run(*odd, "coordctl", "lock", "a", *probe).stdout == host.run(*odd, *probe).stdout
    assert host.run("coordctl lock a -c 'echo seven >&7' 7>&1").text == "seven"


def test_h6_timeouts_never_look_like_success(loopback):
    h1, h2, _ = loopback
    holder = holding(h1, "lock", "a")
    patient = waiting(h2, "lock", "-w", "60", "a")
    for options, status in [("-n", 1), ("-w 0", 1), ("-w 0.001", 1), ("-w 2", 1), ("-w 50ms -E 9", 9)]:
        result = h2.run(f"coordctl lock {options} a echo ran", check=False)
        assert (result.returncode, result.stdout, result.stderr) == (status, "", "")
    assert h2.ctl("lock", "-w", "0.001", "free", "echo", "ran").text == "ran"
    holds_for(lambda: patient.running and not patient.lines, 24, "waiting beyond the bus's 25 s timeout")
    holder.finish("\n")
    assert int(patient.finish("\n").text) > int(holder.lines[0])


def test_queue_shared_and_slots(host):
    readers = [holding(host, "lock", "-s", "a") for _ in range(2)]
    writer, quitter, reader = (waiting(host, "lock", flag, "a") for flag in ("-x", "-x", "-s"))
    assert [(hold["state"], hold["pid"], hold["command"]) for hold in holds(host, "a")] == [
        *(("held", p.pid, "sh") for p in readers),
        *(("waiting", p.pid, "sh") for p in (writer, quitter, reader))]
    assert host.ctl("holds").stdout.endswith("5 holds listed.\n")
    quitter.signal(signal.SIGTERM)
    assert (quitter.wait().returncode, quitter.lines) == (-signal.SIGTERM, [])
    for process in readers:
        process.finish("\n")
    writer.wait_line()
    assert [hold["state"] for hold in holds(host)] == ["held", "waiting"]
    writer.finish("\n")
    reader.finish("\n")

    for _ in range(2):
        holding(host, "lock", "--slots=2", "b")
    assert host.ctl("lock", "-n", "--slots=2", "b", "true", check=False).returncode == 1


def test_nesting(host):
    nested = host.run("coordctl lock a coordctl lock b env -u COORD_TOKEN -u COORD_TOKENS -u COORD_HOLD "
                      "coordctl lock a echo ran", check=False)
    assert (nested.returncode, nested.stdout) == (1, "") and "wait for itself" in nested.stderr
    script = 'echo "$COORD_TOKEN $COORD_TOKENS"; coordctl leader a --json=short | jq .token'
    token, outer, inner, winning = host.ctl("elect", "a", "--", "coordctl", "elect", "b", "--",
                                            "sh", "-c", script).text.split()
    assert token == inner != outer == winning


def test_signals_are_passed_on_once(host):
    script = "trap 'echo usr1' USR1; trap 'echo term; exit 3' TERM; echo up; while :; do sleep 0.05; done"
    process = host.spawn("coordctl", "lock", "a", "sh", "-c", script)
    process.wait_line("up")
    process.signal(signal.SIGUSR1)
    process.wait_line("usr1")
    process.signal(signal.SIGTERM)
    assert (process.wait().returncode, process.lines) == (3, ["up", "usr1", "term"])


def test_job_control(host, tmp_path):
    # A reader that has been told to stop, but has not yet, would take what is typed for the shell.
    go = tmp_path / "go"
    script = f"echo up$?; until [ -e {go} ]; do sleep 0.05; done; read -r a; echo got-$a; exec sleep 60"
    job = f"coordctl lock --lease=1s a -c '{script}'"
    screen = on_terminal(host, "env", "PS1=ready:", "bash", "--norc", steps=[
        ("ready:", f"for i in 1; do {job}; done\n"), ("up0", "\x1a"),
        ("Stopped", f"sleep 1.5; coordctl lock -n a true; echo busy=$?; touch {go}; fg\n"),
        ("busy=1", "word\n"),
        ("got-word", "\x03"), ("ready:", "echo status=$?; coordctl lock -n a true; exit\n")]).stdout
    assert "status=130" in screen


def test_what_the_command_leaves_behind_keeps_the_hold(host):
    process = host.spawn("coordctl", "lock", "a", "-c", "setsid -f sh -c 'echo up; read -r line'; exit 5")
    process.wait_line("up")
    holds_for(lambda: process.running and holds(host), 0.5)
    assert process.finish("\n", check=False).returncode == 5
    assert holds(host) == []


def test_children_from_before_the_exec_are_left_alone(host):
    script = "(sleep 2; echo survived) & exec coordctl lock --stop-allowance=0 a -c 'kill -9 $PPID; sleep 60'"
    process = host.spawn(script)
    process.wait_line("survived")
    assert process.wait().returncode == 76


def test_break(host):
    holder, successor = holding(host, "lock", "a"), waiting(host, "lock", "a")
    assert host.ctl("break", "b", check=False).returncode == 1
    on_terminal(host, "coordctl", "break", "a", steps=[(f"sh (PID {holder.pid} ", "y\n")])
    assert holder.wait().returncode == 76 and "revoked" in holder.errors
    assert host.ctl("set", f"--if-token={holder.lines[0]}", "/k", "x", check=False).returncode == 1
    host.ctl("set", f"--if-token={successor.wait_line()}", "/k", "x")


def test_a_drained_winner_stops_in_its_own_time(loopback):
    h1, h2, h3 = loopback
    script = "trap 'sleep 3; echo stopped; exit' TERM; echo up; sleep 60 & wait"
    winner = h1.spawn("coordctl", "elect", "e", "sh", "-c", script)
    winner.wait_line("up")
    low, high = waiting(h2, "elect", "e"), waiting(h3, "elect", "--priority=1", "--value=three", "e")
    h1.ctl("drain")
    high.wait_line()
    assert (winner.wait().returncode, winner.lines, low.lines) == (76, ["up", "stopped"], [])
    assert h2.ctl("leader", "e", "--json=short").json() == {
        "name": "h3", "value": "three", "token": int(high.lines[0])}


def test_ephemeral_keys(host):
    script = 'echo "$COORD_PATH"; coordctl get "$COORD_PATH"; exit 4'
    result = host.ctl("create", "--ephemeral", "--sequential", "-r", "/web/n", "here", "--",
                      "sh", "-c", script, check=False)
    assert result.returncode == 4 and result.stdout.startswith("/web/n0") and result.stdout.endswith("\nhere")
    assert host.ctl("list", "/web").text == ""
    process = holding(host, "create", "--ephemeral", "/web/a", "x")
    host.ctl("delete", "/web/a")
    assert process.wait().returncode == 76


def test_a_waiter_that_is_leaving_the_queue_still_heeds_a_signal(host):
    holding(host, "lock", "a")
    waiter = waiting(host, "lock", "-w", "2", "a")

    def children(pid):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    partner = wait_until(lambda: children(waiter.pid))[0]
    # Without an answer from the daemon, leaving takes seconds.
    host.signal_daemon(signal.SIGSTOP)
    wait_until(lambda: not children(partner))
    waiter.signal(signal.SIGTERM)
    assert (waiter.wait().returncode, waiter.lines) == (-signal.SIGTERM, [])
    host.signal_daemon(signal.SIGCONT)
