"""Waiting for conditions. Timeouts are generous: they end a hung test, and measure nothing."""
import inspect
import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")


def _describe(condition: Callable[[], object]) -> str:
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)


def wait_until(condition: Callable[[], Optional[T]], timeout: float = 30, what: str = "") -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or _describe(condition)}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def holds_for(condition: Callable[[], object], seconds: float, what: str = "") -> None:
    """Fails if the condition is seen to be false within this time."""
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)
    raise AssertionError(f"did not hold: {what or _describe(condition)}")
