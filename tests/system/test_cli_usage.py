"""What coordctl does without a daemon: help, the manual, completion and refusing bad usage."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from rig import builds

TOP = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def shell(request, tmp_path_factory):
    build = builds.programs("sanitized" if request.config.getoption("build") == "sanitized" else "optimised")
    environment = {"PATH": f"{build}/cli:{os.environ['PATH']}",
                   "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={tmp_path_factory.mktemp('no')}/bus"}

    def run(script):
        return subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, timeout=30)
    return run


def verbs(shell):
    return re.findall(r"^  ([a-z][a-z-]*(?: [a-z]+)?) ", shell("coordctl --help").stdout, re.M)


def test_the_manual_has_every_verb_and_option(shell):
    manual = (TOP / "man/coordctl.1.scd").read_text()
    assert {"status", "counter add", "watch key"} <= set(verbs(shell))
    options = set()
    for verb in verbs(shell):
        assert re.search(rf"^\*{verb}\*", manual, re.M), verb
        help_text = shell(f"coordctl {verb} --help").stdout
        assert help_text.startswith(f"coordctl [OPTION...] {verb}")
        for letter, name in re.findall(r"^  (-\w|  ) (--[a-z-]+)", help_text, re.M):
            options |= {letter, name} - {"  "}
    assert {"-E", "--slots", "--json"} <= options
    assert [option for option in options if f"{option}*" not in manual] == []


@pytest.mark.parametrize("arguments, message", [
    ("frobnicate", 'Unknown verb "frobnicate"'),
    ("counter", "get, add, set, delete, list"),
    ("get", "Usage: coordctl get PATH"),
    ("set /a two words", "Too many arguments"),
    ("get --slots=2 /a", "does not take --slots"),
    ("lock a", "command is missing"),
    ("lock -- sleep 1", "Too few arguments"),
    ("lock -w soon a -- true", "--timeout must be a time"),
    ("lock --lease=1ms a -- true", "--lease must be from 50ms"),
    ("lock $'a\\nb' -- true", '"a\\nb" cannot name a lock'),
    ("get $'/\\xff'", "not UTF-8"),
    ("counter add n 9223372036854775808", "whole number"),
    ("counter set n 1.5", "whole number"),
    ("create --ephemeral /a b", "needs a command"),
    ("--json=yaml status", "short|pretty|off"),
    ("--instance=a/b status", "cannot name an instance"),
    ("set --password-file=/missing /a b", "/missing"),
    ("set --password=secret /a b", "cannot be given on the command line"),
    ("join h1", "standard input"),
    ("join <<<coord1-abc", "too short"),
    ("txn <<<$'set /a 1\\nset /b'", "Line 2"),
])
def test_bad_usage_names_its_cause(shell, arguments, message):
    result = shell(f"coordctl {arguments}")
    assert (result.returncode, result.stdout) == (64, "")
    assert message in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments", ["status", "set /a b", "is-leader", "lock a -- echo ran",
                                       "watch leader", "wait online -w 0"])
def test_no_bus(shell, arguments):
    result = shell(f"coordctl {arguments}")
    assert (result.returncode, result.stdout) == (69, "")


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_a_failure(shell, redirection):
    result = shell(f"coordctl key generate {redirection}")
    assert result.returncode == 74 and "standard output" in result.stderr


def test_paths_and_keys_need_no_daemon(shell):
    assert shell("coordctl path lock db_backup").stdout == "/Lock/db_backup\n"
    assert shell("coordctl path election -- -a").stdout == "/Election/escaped/_2da\n"
    assert len(set(shell("coordctl key generate; coordctl key generate").stdout.split())) == 2


@pytest.mark.parametrize("line, expected", [
    ("coordctl cou", "counter"),
    ("coordctl --no-pager counter ", "get add set delete list"),
    ("coordctl lock --sl", "--slots="),
    ("coordctl get --sl", ""),
    ("coordctl --json=p", "pretty"),
    ("coordctl passwd ", "key lock election counter"),
    ("coordctl lock a -- coordct", "coordctl"),
])
def test_bash_completion(shell, line, expected):
    word = re.split("[ =]", line)[-1]
    result = shell(f". {TOP}/cli/completion/coordctl.bash; COMP_LINE='{line}' COMP_POINT={len(line)};"
                   f"_coordctl coordctl '{word}'; echo ${{COMPREPLY[*]}}")
    assert set(result.stdout.split()) == set(expected.split())
