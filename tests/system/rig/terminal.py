"""Runs a command on a terminal of its own, as a user who types would."""
import json
from typing import Any, Sequence

from .peer import Peer
from .process import Result

# polkit's agent prompts first, and then turns echo off, which discards whatever was typed in between.
READ_SCREEN = r"""
import os, termios, time
def read_screen(terminal):
    data = os.read(terminal, 65536)
    while data.endswith(b"Password: ") and termios.tcgetattr(terminal)[3] & termios.ECHO:
        time.sleep(0.01)
    return data
"""

_TYPIST = READ_SCREEN + r"""
import json, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[2], sys.argv[2:])
steps, unmatched = json.loads(sys.argv[1]), b""
try:
    while data := read_screen(terminal):
        os.write(1, data)
        unmatched += data
        while steps and steps[0][0].encode() in unmatched:
            awaited, typed = steps.pop(0)
            unmatched = unmatched.split(awaited.encode(), 1)[1]
            os.write(terminal, typed.encode())
except OSError:  # the terminal has been closed
    pass
status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
sys.exit(f"never saw {steps[0][0]!r}" if steps else 128 - status if status < 0 else status)
"""


def on_terminal(peer: Peer, *argv: object, steps: Sequence[tuple[str, str]] = (), **options: Any) -> Result:
    """Each step is a text to wait for, and what to type then. The result's stdout is the whole screen."""
    return peer.run("env", "TERM=xterm", "python3", "-c", _TYPIST, json.dumps(steps), *argv, **options)
