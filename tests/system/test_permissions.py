"""Passwords and polkit, with the real polkitd. alice is in the group coord, and bob is not."""
import re
from pathlib import Path

import pytest

from rig import wait_until
from rig.bus import Connection, refused
from rig.terminal import READ_SCREEN

PROMPT_NEEDED = "InteractiveAuthorizationRequired"
SECRET = {"password": "correct horse 电池"}

# Runs pkttyagent for a process on a terminal, whose two ends are our standard input and output.
TERMINAL = READ_SCREEN + """
import pty, sys
script = "exec 4>&1; (exec pkttyagent --process $0 --notify-fd 3 3>&1 >&4) | (cat; echo registered)"
pty.spawn(["sh", "-c", script, sys.argv[1]], lambda fd: read_screen(fd) + b"\\n")
"""


@pytest.fixture
def host(make_cluster):
    return make_cluster(1)[0]


def add_rule(host, body):
    host.write("/etc/polkit-1/rules.d/10-site.rules",
               f"polkit.addRule(function (action, subject) {{ {body} }});")
    host.systemctl("restart", "polkit.service")


def monitor(host, match):
    process = host.spawn("busctl", "monitor", f"--match={match}")
    wait_until(lambda: "Monitoring" in process.errors)
    return process


WRITES = {
    "key": ("/Keys", "Set", "/guarded", b"v"),
    "counter": ("/Counter/guarded", "Add", 1),
    "lock": ("/Lock/guarded", "Enqueue"),
    "election": ("/Election/guarded", "Campaign", "v"),
}


def test_a_password_gives_full_control_from_any_host_and_nothing_else_does(cluster):
    alice, bob, root = Connection(cluster[0], "alice"), Connection(cluster[1], "bob"), Connection(cluster[2])
    for kind, write in WRITES.items():
        with refused(PROMPT_NEEDED, "org.coord.write"):
            bob.call(*write, SECRET)
        made = [(alice, alice.call(*write, SECRET)), (bob, bob.call(*write, SECRET))]
        for client in alice, bob, root:
            with refused("ReadOnly", f"the {kind} "):
                client.call(*write, {})
            with refused("WrongPassword"):
                client.call(*write, {"password": "guess"})
        with refused(PROMPT_NEEDED, "org.coord.override"):
            alice.call(*write, {"force": True})
        made.append((root, root.call(*write, {"force": True})))

        target = write[:1], write[2:3] if kind == "key" else ()
        bob.call(*target[0], "SetPassword", *target[1], "changed", SECRET)
        with refused("WrongPassword"):
            alice.call(*write, SECRET)
        for client, hold in made if kind in ("lock", "election") else []:
            client.call(hold, "Release")
        bob.call(*target[0], "Delete", *target[1], {"password": "changed"})
        alice.call(*write, {})
        with refused("WrongPassword", "without a password"):
            alice.call(*write, SECRET)


def test_a_keys_password_guards_its_subtree(host):
    alice, bob = Connection(host, "alice"), Connection(host, "bob")
    alice.call("/Keys", "Set", "/open/team", b"", SECRET)
    bob.call("/Keys", "Set", "/open/team/a/b", b"", SECRET)
    bob.call("/Keys", "Create", "/open/team/", b"", {**SECRET, "sequential": True})
    for call in ("SetString", "/open/team/new", ""), ("Delete", "/open", {"recursive": True}):
        with refused("ReadOnly"):
            alice.call("/Keys", *call)
    for call in (("Transact", [("set", "/open/team", b"", {}), ("set", "/elsewhere", b"", {})], SECRET),
                 ("Create", "/open/team", b"", {**SECRET, "sequential": True}),
                 ("Delete", "/open", {**SECRET, "recursive": True})):
        with refused(PROMPT_NEEDED):
            bob.call("/Keys", *call)
    alice.call("/Keys", "Delete", "/open", {**SECRET, "recursive": True})


def test_hosts_that_create_with_one_password_at_once_all_succeed(cluster):
    clients = [Connection(host, "alice") for host in cluster]
    for name in "abcde":
        calls = [client.start(f"/Counter/{name}", "Add", 1, SECRET) for client in clients]
        assert sorted(call.result() for call in calls) == [1, 2, 3]


def test_the_four_actions_and_their_details(host):
    alice, bob = Connection(host, "alice"), Connection(host, "bob")
    hold, _ = alice.call("/Lock/a", "Acquire", {})
    alice.call("/Counter/guarded", "Set", 0, SECRET)
    for action, *call in [("override", "/Lock/a", "Break", {}), ("manage", "/Cluster", "ShowKey"),
                          ("manage", "/Cluster", "Init"), ("manage", "/Cluster", "Join", "key", []),
                          ("manage", "/Cluster", "Leave"), ("manage", "/Cluster", "Remove", "h1"),
                          ("manage", "/Cluster", "Drain", ""), ("manage", "/Cluster", "Undrain", ""),
                          ("manage", "/Leader", "Transfer", "h1"),
                          ("manage", "/Lock/escaped/coord_2ereboot", "Acquire", {}),
                          ("manage", "/Election/escaped/coord_2eunit", "SetPassword", "mine", {})]:
        with refused(PROMPT_NEEDED, f"org.coord.{action} "):
            alice.call(*call)

    add_rule(host, """
        var asked = [subject.user, action.id, action.lookup("kind"), action.lookup("name")].join(" ");
        return ["bob org.coord.write key team", "bob org.coord.override lock a", "bob org.coord.write id ",
                "bob org.coord.manage cluster ShowKey"].indexOf(asked) < 0 ? "no" : "yes";""")
    bob.call("/Keys", "SetString", "/team/a/b", "")
    bob.call("/Id", "Next")
    assert bob.call("/Cluster", "ShowKey") == host.ctl("init").text
    for action, *call in [("write", "/Keys", "SetString", "/teams", ""), ("write", "/Counter/team", "Next"),
                          ("write", "/Keys", "Transact", [("set", p, b"", {}) for p in ("/team", "/x")], {}),
                          ("write-with-password", "/Counter/guarded", "Add", 1, SECRET),
                          ("override", "/Keys", "Set", "/team", b"", {"force": True}),
                          ("manage", "/Cluster", "Leave")]:
        with refused("AccessDenied", f"org.coord.{action}."):
            bob.call(*call)
    alice.call(hold, "Renew")
    bob.call("/Lock/a", "Break", {})
    alice.call(hold, "Release")


def test_a_remembered_yes_is_dropped_when_the_rules_change(host):
    alice = Connection(host, "alice")
    alice.call("/Counter/n", "Next")
    host.systemctl("kill", "--signal=STOP", "polkit.service")
    assert alice.call("/Counter/n", "Next") == 2
    host.systemctl("kill", "--signal=CONT", "polkit.service")

    changes = host.spawn("gdbus", "monitor", "--system", "--dest", "org.freedesktop.PolicyKit1")
    changes.wait_line("is owned by")
    host.write("/tmp/deny.rules", 'polkit.addRule(function () { return "no"; });')
    host.run("cp /tmp/deny.rules /etc/polkit-1/rules.d/10-deny.rules")
    changes.wait_line("Changed")
    wait_until(lambda: host.run("pkcheck -a org.coord.write -p $$", user="alice", check=False).returncode)
    with refused("AccessDenied"):
        alice.call("/Counter/n", "Next")


def prompted(host, user):
    """A connection whose prompts come to a terminal, where they ask for root's password."""
    host.write("/etc/polkit-1/rules.d/00-admin.rules",
               'polkit.addAdminRule(function () { return ["unix-user:0"]; });')
    host.run("chpasswd", input="root:test-only\n")
    host.systemctl("restart", "polkit.service")
    client = Connection(host, user, interactive=True)
    terminal = host.spawn("python3", "-c", TERMINAL, client.pid, user=user)
    terminal.wait_line("registered")
    return client, terminal


def test_a_prompt_allows_one_call_and_holds_up_only_its_connection(host):
    bob, terminal = prompted(host, "bob")
    write, read = bob.start("/Counter/n", "Next"), bob.start("/Counter/n", "Get")
    terminal.wait_line("Password:")
    assert Connection(host, "alice").call("/Counter/n", "Next") == 1 and not read.done
    seen = len(terminal.lines)
    terminal.write("test-only\n")
    assert write.result() == read.result() == 2

    second = bob.start("/Counter/n", "Next")
    terminal.wait_line("Password:", start=seen)
    terminal.write("wrong\n")
    with refused("AccessDenied"):
        second.result()


def test_a_caller_that_vanishes_during_its_check_changes_nothing(host):
    bob, terminal = prompted(host, "bob")
    bob.start("/Counter/n", "Next")
    terminal.wait_line("Password:")
    cancellations = monitor(host, "member=CancelAuthentication")
    bob.kill()
    cancellations.wait_line("CancelAuthentication")

    host.systemctl("kill", "--signal=STOP", "polkit.service")
    callers = [Connection(host, "alice") for _ in range(20)]  # more than may ask at once
    for caller in callers:
        caller.start("/Lock/a", "Acquire", {"persistent": True})
        caller.start("/Counter/n", "Next")
        caller.properties("/Cluster")
    for caller in callers:
        caller.kill()
    host.systemctl("kill", "--signal=CONT", "polkit.service")
    alice = Connection(host, "alice")
    assert alice.call("/Counter/n", "Next") == 1 and alice.call("/Cluster", "ListHolds", {}) == ([], "")


def test_without_polkitd_root_and_readers_still_work(host):
    alice = Connection(host, "alice")
    hold, _ = alice.call("/Lock/a", "Acquire", {})
    host.systemctl("mask", "--now", "polkit.service")
    assert Connection(host).call("/Counter/n", "Next") == alice.call("/Counter/n", "Get") == 1
    with refused("AccessDenied", "Start polkit"):
        alice.call("/Counter/n", "Next")
    alice.call(hold, "Renew")
    alice.call(hold, "Release")
    host.systemctl("unmask", "polkit.service")
    assert alice.call("/Counter/n", "Next") == 2


def test_guesses_are_limited_for_each_user(host):
    alice, bob = Connection(host, "alice"), Connection(host, "bob")
    alice.call("/Counter/n", "Set", 0, SECRET)
    bob.call("/Counter/n", "Add", 1, SECRET)
    guesser = Connection(host, "bob")
    guesses = [guesser.start("/Counter/n", "Add", 1, {"password": f"guess {i}"}) for i in range(60)]
    guesser.wait(lambda: guesses[-1].done)
    errors = [error.rpartition(".")[2] for error, _ in guesser.replies.values()]
    assert errors[:10] == ["WrongPassword"] * 10 and errors.count("LimitExceeded") > 30
    assert bob.call("/Counter/n", "Add", 1, SECRET) == 2
    assert Connection(host, "alice").call("/Counter/n", "Add", 1, SECRET) == 3


def writable_memory(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M):
            memory.seek(int(start, 16))
            yield memory.read(int(end, 16) - int(start, 16))


def test_passwords_are_never_kept_or_shown(make_cluster):
    cluster = make_cluster(2, build="optimised")
    host = cluster[1]
    sent = monitor(host, "sender=org.coord")
    alice = Connection(host, "alice")
    alice.call("/Keys", "Watch", "/", {"recursive": True})
    first, second, wrong = (f"{word}-" * 8 + "hunter2" for word in ("first", "second", "wrong"))
    for write in WRITES.values():
        alice.call(*write, {"password": first})
    alice.call("/Keys", "SetPassword", "/guarded", second, {"password": first})
    with refused("WrongPassword"):
        alice.call(*WRITES["key"], {"password": wrong})
    with refused("InvalidArgs"):
        alice.call(*WRITES["key"], {"nonsense": 1, "password": second})
    alice.call("/Keys", "Set", "/guarded", b"the-last-value", {"password": second})
    alice.call("/Leader", "Get")
    sent.wait_line("CheckAuthorization")

    memory = b"".join(writable_memory(host.daemon_pid()))
    assert b"the-last-value" in memory and b"hunter2" not in memory
    assert not any("hunter2" in line for line in sent.lines)
    for member in cluster:
        files = [*member.path("/var/lib/coord").rglob("*"), *member.path("/run/coord").rglob("*")]
        stored = b"".join(file.read_bytes() for file in files if file.is_file())
        assert b"$y$" in stored and b"hunter2" not in stored and "hunter2" not in member.journal()
