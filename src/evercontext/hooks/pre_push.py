"""Syncing as the user pushes. Whatever happens, it ends in time and costs at most one line."""

from __future__ import annotations

import os
import sys

from evercontext import files, sync_state
from evercontext.domain.text import one_line
from evercontext.locations import GIT_HOOK_VARIABLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from evercontext.config import Config
    from evercontext.locations import Locations

_GRACE_SECONDS = 3  # for the sync to start, and to stop its own git


def handle(arguments: list[str], pushed: bytes, locations: Locations, settings: Config) -> None:
    """The last argument is the remote. `pushed` is git's list of refs."""
    if not settings.flag("sync.auto_sync_on_push") or arguments[-1] != settings.text("sync.remote"):
        return
    if sync_state.SYNCING_VARIABLE in os.environ or _must_stand_aside(pushed.split()[2::4], settings):
        return
    line, failed = _sync(locations, settings.integer("sync.timeout_seconds"))
    if failed:
        print(f"ec: decisions were not synced. {line}", flush=True)
        sync_state.update(locations, last_error=line)
    elif not settings.flag("sync.quiet"):
        print(f"ec: {line}", flush=True)


def _sync(locations: Locations, seconds: int) -> tuple[str, bool]:
    """In a process that can be killed. Returns its last line, and whether it failed."""
    import subprocess

    command = [sys.executable, "-P", "-m", "evercontext", "sync", "--timeout", str(seconds)]
    env = {name: value for name, value in os.environ.items() if name not in GIT_HOOK_VARIABLES}
    try:
        done = subprocess.run(
            command,
            cwd=locations.worktree,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds + _GRACE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"It took over {seconds} s. Run `ec sync`.", True
    lines = (done.stderr if done.returncode else done.stdout).decode("utf-8", "replace").splitlines()
    return one_line((lines or ["Run `ec sync` to see why."])[-1].removeprefix("Error: ")), bool(done.returncode)


def _must_stand_aside(refs: list[bytes], settings: Config) -> bool:
    """For a dry run, and for a push that changes our branch itself, as a mirror does: it would fail if we moved it."""
    options = _push_options()
    letters = b"".join(word for word in options if word[1:].isalpha() and b"o" not in word)
    mirrors = b"--mirror" in options or any(ref.startswith((b"refs/remotes/", b"refs/evercontext/")) for ref in refs)
    ours = os.fsencode(sync_state.full_ref(settings.text("sync.ref")))
    return mirrors or ours in refs or b"--dry-run" in options or b"n" in letters


def _push_options() -> list[bytes]:
    """Git does not tell its hook. Where there is a /proc, its command line does."""
    process = str(os.getppid())
    for _ in range(8):
        words = (files.read(f"/proc/{process}/cmdline") or b"").split(b"\0")
        if os.path.basename(words[0]) == b"git" and b"push" in words:
            return [word for word in words[words.index(b"push") :] if word.startswith(b"-")]
        status = (files.read(f"/proc/{process}/stat") or b"").rpartition(b")")[2].split()
        if not status:
            break
        process = status[1].decode()
    return []
