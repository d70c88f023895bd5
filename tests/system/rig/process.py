"""Commands whose output is collected while they run."""
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from dataclasses import dataclass
from typing import IO, Any, Optional, Sequence, Union

from .waiting import wait_until

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")


@dataclass
class Result:
    returncode: int  # negative after a signal
    stdout: str      # bytes that are not UTF-8 appear as surrogates; `raw` has them as they came
    stderr: str

    @property
    def raw(self) -> bytes:
        return self.stdout.encode(errors="surrogateescape")

    @property
    def text(self) -> str:
        return self.stdout.strip()

    def json(self) -> Any:
        return json.loads(self.stdout)


class Process:
    """`lines` and `errors` grow as it writes; `times` has the time.monotonic() of each of `lines`."""

    def __init__(self, argv: Sequence[str], env: dict[str, str], label: Sequence[str] = ()) -> None:
        self.label = shlex.join(label or argv)
        self.times: list[float] = []
        self._stdout: list[str] = []
        self._stderr: list[str] = []
        self._popen = subprocess.Popen(argv, env=env, start_new_session=True, stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.pid = self._popen.pid  # as this machine numbers it
        self._threads: list[threading.Thread] = []

    def follow(self) -> "Process":
        """Starts collecting. It is a step of its own since no thread can start inside a PID namespace."""
        self._threads = [
            threading.Thread(target=self._popen.wait, daemon=True),
            threading.Thread(target=_read, args=(self._popen.stdout, self._stdout, self.times), daemon=True),
            threading.Thread(target=_read, args=(self._popen.stderr, self._stderr, []), daemon=True),
        ]
        for thread in self._threads:
            thread.start()
        return self

    @property
    def lines(self) -> list[str]:
        return [line.rstrip("\n") for line in self._stdout[:]]

    def lines_from(self, start: int) -> list[str]:
        return [line.rstrip("\n") for line in self._stdout[start:]]

    @property
    def errors(self) -> str:
        return "".join(self._stderr)

    @property
    def running(self) -> bool:
        return self._popen.returncode is None

    def write(self, data: Union[str, bytes]) -> None:
        assert self._popen.stdin
        with contextlib.suppress(BrokenPipeError):
            self._popen.stdin.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
            self._popen.stdin.flush()

    def close_stdin(self) -> None:
        assert self._popen.stdin
        with contextlib.suppress(BrokenPipeError):
            self._popen.stdin.close()

    def signal(self, number: int) -> None:
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)

    def wait_line(self, pattern: str = "", timeout: float = 30, start: int = 0) -> str:
        """The first line of output, from number `start` on, that matches a regular expression."""
        def matches() -> list[str]:
            ended = not self._threads[1].is_alive()
            found = [line for line in self.lines[start:] if re.search(pattern, line)]
            assert found or not ended, f"no line matches {pattern!r}: {self}"
            return found
        return wait_until(matches, timeout, f"{pattern!r} from {self.label}")[0]

    def wait(self, timeout: float = 60) -> Result:
        """Waits for the exit. Children that keep the output open are given a second more."""
        self._threads[0].join(timeout)
        if self.running:
            raise TimeoutError(f"still running after {timeout} s: {self}")
        deadline = time.monotonic() + 1
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self.close_stdin()
        return Result(self._popen.returncode, "".join(self._stdout), self.errors)

    def finish(self, input: Union[str, bytes] = b"", check: bool = True, timeout: float = 60) -> Result:
        self.write(input)
        self.close_stdin()
        result = self.wait(timeout)
        assert result.returncode == 0 or not check, f"exit status {result.returncode}: {self}"
        return result

    def sanitizer_report(self) -> Optional[str]:
        return str(self) if SANITIZER_REPORT.search(self.errors) else None

    def __str__(self) -> str:
        return f"{self.label}\n{''.join(self._stdout)[-2000:]}{self.errors[-8000:]}"


def _read(pipe: IO[bytes], lines: list[str], times: list[float]) -> None:
    with pipe:
        for line in pipe:
            times.append(time.monotonic())
            lines.append(line.decode(errors="surrogateescape"))
