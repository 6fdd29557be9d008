"""Running a pattern that anyone may have written, for a limited time. Standard library only: hooks use it.

A thread cannot interrupt `re`, but a signal can. With no timer, or off the main thread, a child does the work.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen

_CHILD_START = 2.0  # seconds


class _OutOfTimeError(Exception):
    pass


class Searcher:
    """Each search gets `each` seconds of processor time, and all together `total`. A pattern may fail `tries` times."""

    def __init__(self, each: float, total: float, tries: int = 1) -> None:
        self._each, self._left, self._tries = each, total, tries
        self._child: Popen[str] | None = None
        self.failed: dict[str, int] = {}  # how often each was too slow, or no pattern at all

    def __enter__(self) -> Searcher:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            self._child.kill()
            self._child.communicate()
            self._child = None

    def matching(self, pattern: str, texts: list[str]) -> list[int] | None:
        """The positions of the texts that hold a match. None if that cannot be told."""
        if not texts:
            return []
        found, started = None, time.monotonic()
        if self.failed.get(pattern, 0) < self._tries and self._left > 0:
            try:
                found = _timed(pattern, texts, self._each)
            except ValueError:
                found = self._in_child(pattern, texts)
        if found is None:
            self.failed[pattern] = self.failed.get(pattern, 0) + 1
        self._left -= min(time.monotonic() - started, self._each)
        return found

    def _in_child(self, pattern: str, texts: list[str]) -> list[int] | None:
        import subprocess
        import threading

        pipe = subprocess.PIPE
        child = self._child or subprocess.Popen(
            [sys.executable, "-I", "-S", __file__], stdin=pipe, stdout=pipe, text=True
        )
        self._child = child
        assert child.stdin and child.stdout
        backstop = threading.Timer(self._each + _CHILD_START, child.kill)
        backstop.start()
        try:
            print(json.dumps([pattern, texts, self._each]), file=child.stdin, flush=True)
            found: list[int] | None = json.loads(child.stdout.readline())
        except (OSError, ValueError):
            self.__exit__()
            return None
        finally:
            backstop.cancel()
        return found


def _timed(pattern: str, texts: list[str], seconds: float) -> list[int] | None:
    """Raises ValueError where there is no timer, and off the main thread."""
    if sys.platform == "win32":
        raise ValueError("no timer")
    import signal

    def interrupt(*_: object) -> None:
        raise _OutOfTimeError

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            return _search(pattern, texts)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except _OutOfTimeError:
        return None
    finally:
        signal.signal(signal.SIGVTALRM, before)


def _search(pattern: str, texts: list[str]) -> list[int] | None:
    try:
        search = re.compile(pattern, re.MULTILINE).search
        return [at for at, text in enumerate(texts) if search(text)]
    except (re.error, ValueError, OverflowError, RecursionError, MemoryError):
        return None


def _search_or_exit(pattern: str, texts: list[str], seconds: float) -> list[int] | None:
    """A hook may end first and leave us running. This timer is a thread that needs no interpreter lock."""
    import faulthandler

    with open(os.devnull, "wb") as nowhere:
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        found = _search(pattern, texts)
        faulthandler.cancel_dump_traceback_later()
    return found


def _serve() -> None:
    for line in sys.stdin:
        pattern, texts, seconds = json.loads(line)
        try:
            found = _timed(pattern, texts, seconds)
        except ValueError:
            found = _search_or_exit(pattern, texts, seconds)
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    _serve()
