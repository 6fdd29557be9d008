"""`sync` and `pull`. Each commit is built on the remote's tip, so there is never a merge for git to make."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from filelock import Timeout
from sqlalchemy import func, select, update

from evercontext import sync_state
from evercontext.domain import moments
from evercontext.domain.text import counted
from evercontext.errors import EcError, SyncError
from evercontext.git import shadow
from evercontext.git.shadow import Branch
from evercontext.git.transport import OvertakenError, Transport
from evercontext.services import staleness
from evercontext.services.privacy import Privacy
from evercontext.services.project import Data, Progress, Project, no_progress
from evercontext.services.purging import scrubbing
from evercontext.services.sharing import idle, receiving, sending
from evercontext.services.sharing.bookmarks import bookmark, put_bookmark
from evercontext.services.sharing.destinations import PATIENCE, Destination, destinations, sync_lock
from evercontext.store.models import AgentSession, Decision
from evercontext.wake import wake_worker

_ATTEMPTS = 12  # each one that fails has let another clone through
_COUNTED = ("operations", "records", "erased", "sessions", "turns", "checkpoints")
_NAMED = 10


def sync(
    project: Project,
    *,
    filtered: bool = True,
    rewrite_history: bool = False,
    seconds: float = PATIENCE,
    may_prompt: bool = False,
    wait: bool = True,
    progress: Progress = no_progress,
) -> Data:
    """Import what the remote has, and send what it lacks. `rewrite_history` leaves the branch with one commit."""
    with _exchange(project, seconds, may_prompt, wait, progress) as exchange:
        sync_state.update(project.locations, last_attempt_at=moments.now(), idle=None)
        privacy: Privacy | None = project.privacy_with({}, outbound=True)  # it refuses if the settings cannot be read
        privacy = privacy if filtered else None
        staleness.settle_own_work(project)
        push = project.config.flag("sync.push_on_sync") or rewrite_history
        pushed = [exchange.send(each, privacy, push, rewrite_history) for each in destinations(project.config)]
        scrubbing.scrub_if_due(project)
        sync_state.update(project.locations, last_sync_at=moments.now(), last_error=None)
        if all(pushed):
            idle.remember(project.locations, exchange.fingerprint, exchange.tips, _result(project) | {"pushed": True})
        return exchange.result() | {"pushed": pushed[0]}


def pull(
    project: Project,
    *,
    seconds: float = PATIENCE,
    may_prompt: bool = False,
    wait: bool = True,
    progress: Progress = no_progress,
) -> Data:
    """Fetch and import. If the fetch fails, what was fetched before is imported all the same."""
    with _exchange(project, seconds, may_prompt, wait, progress, is_sync=False) as exchange:
        tips = [exchange.receive(each).tip for each in destinations(project.config)]
        return exchange.result() | {"found": any(tips)}


def first_pull(project: Project, progress: Progress) -> Data:
    """For `enable`, which a remote that does not answer must not stop."""
    if not _has_remote(project, project.config.text("sync.remote")):
        return {"imported": 0, "warnings": []}
    before, seconds = _count_records(project), project.config.integer("sync.timeout_seconds")
    try:
        warnings = pull(project, seconds=seconds, progress=progress)["warnings"]
    except EcError as error:
        warnings = [f"The team's latest decisions were not fetched. {error}".replace("ec sync", "ec pull")]
    return {"imported": _count_records(project) - before, "warnings": warnings}


def when_due(project: Project) -> bool:
    """The worker's turn: `auto_sync` and `auto_pull`. Returns whether one was due."""
    settings, state = project.config, sync_state.read(project.locations)

    def is_over(seconds: int, since: str) -> bool:
        return (state.get(since) or "") < moments.ago(seconds=seconds)

    syncs = settings.flag("sync.auto_sync") and is_over(settings.integer("sync.cooldown_seconds"), "last_attempt_at")
    pulls = settings.flag("sync.auto_pull") and is_over(settings.integer("sync.pull_staleness_seconds"), "last_pull_at")
    if due := (syncs or pulls) and project.locations.is_active():
        with suppress(EcError):  # `ec status` shows it
            (sync if syncs else pull)(project, wait=False)
    return due


def state_of(project: Project) -> Data:
    state, places = sync_state.read(project.locations), destinations(project.config)
    return {
        "remote": places[0].remote,
        "ref": places[0].ref,
        "on_push": project.config.flag("sync.auto_sync_on_push"),
        **{name: state.get(name) for name in ("last_sync_at", "last_pull_at")},
        "last_error": state.get("last_error") or state.get("last_pull_error"),
        "skipped": [problem for each in places for problem in receiving.problems(project, each)],
    }


def explain(state: Data) -> str:
    when = f"on each push to {state['remote']}" if state["on_push"] else "by `ec sync`"
    last = f"last at {state['last_sync_at'][:16].replace('T', ' ')} UTC" if state["last_sync_at"] else "none yet"
    skipped = f"; {counted(len(state['skipped']), 'file')} skipped, which `ec pull` names" if state["skipped"] else ""
    return f"{when}; {last}{skipped}" + (f". The last try failed: {state['last_error']}" if state["last_error"] else "")


@contextmanager
def _exchange(
    project: Project, seconds: float, may_prompt: bool, wait: bool, progress: Progress, *, is_sync: bool = True
) -> Iterator[_Exchange]:
    """Only the worker does not `wait` for another sync."""
    project.db.require_writable()
    exchange = _Exchange(
        project, Transport(project.locations.worktree, time.monotonic() + seconds, may_prompt), progress
    )
    try:
        with sync_lock(project.locations, seconds * wait):
            yield exchange
    except Timeout as error:
        raise SyncError("Another sync of this clone is still running. Try again when it has ended.") from error
    except EcError as error:
        field = "last_error" if is_sync else "last_pull_error"
        sync_state.update(project.locations, **{field: str(error)})
        raise
    finally:
        if wait and exchange.received["operations"]:  # to embed them, and to check them against the code
            wake_worker(project.locations)


class _Exchange:
    def __init__(self, project: Project, transport: Transport, progress: Progress) -> None:
        self._project, self._transport, self._progress = project, transport, progress
        self._warnings: list[str] = []
        self._sent: Counter[str] = Counter()
        self.received: Counter[str] = Counter()
        self.fingerprint: str | None = None  # of the store, just before its records were packed
        self.tips: list[str | None] = []

    def receive(self, destination: Destination) -> Branch:
        """From the remote-tracking snapshot, brought up to date if that can be done."""
        try:
            self._fetch(destination)
        finally:
            branch = receiving.fetched(self._project, destination)
            self.received.update(receiving.receive(self._project, destination, branch, self._progress, retry=True))
        return branch

    def send(self, destination: Destination, privacy: Privacy | None, push: bool, rewrite: bool) -> bool:
        """Whether the remote now has everything."""
        if destination.records and not self._project.repository.run("remote"):
            self._warnings.append(f"This repository has no remote, so only {destination.local} was written.")
            self._commit(destination, Branch(self._project.repository, None), privacy, rewrite)
            return False
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                self._attempt(destination, privacy, push, rewrite)
                break
            except OvertakenError:
                pause = random.uniform(0, min(1, 0.1 * attempt))
                if attempt == _ATTEMPTS or time.monotonic() + pause > self._transport.deadline:
                    raise
                time.sleep(pause)
        return push

    def result(self) -> Data:
        return _result(self._project, self.received, self._sent, self._warnings)

    def _attempt(self, destination: Destination, privacy: Privacy | None, push: bool, rewrite: bool) -> None:
        branch = self.receive(destination)
        if destination.records:
            self.fingerprint = idle.fingerprint(self._project.locations, self._project.config)
        parcel, commit = self._commit(destination, branch, privacy, rewrite)
        if push and commit and commit != branch.tip:
            self._progress("Pushing", 0, 0)
            self._transport.push(destination.remote, commit, destination.ref, branch.tip)
            shadow.set_ref(self._project.repository, destination.tracking, commit)
        if push and (commit != branch.tip or parcel.sessions):
            self._note_pushed(destination, commit, parcel)
        if rewrite:
            shadow.forget_past(self._project.repository, destination.tracking)
        self._sent.update(parcel.counts)
        self.tips.append(commit)

    def _commit(
        self, destination: Destination, branch: Branch, privacy: Privacy | None, rewrite: bool
    ) -> tuple[sending.Parcel, str | None]:
        parcel = sending.pack(self._project, destination, branch, privacy, self._progress)
        self._warnings += parcel.warnings
        if parcel.changes or (rewrite and branch.tip):
            return parcel, branch.commit(destination.local, parcel.changes, keep_history=not rewrite)
        if self._project.locations.read_ref(destination.local) != branch.tip:
            shadow.set_ref(self._project.repository, destination.local, branch.tip)
        return parcel, branch.tip

    def _note_pushed(self, destination: Destination, commit: str | None, parcel: sending.Parcel) -> None:
        with self._project.db.write() as db:
            mark = bookmark(db, destination)
            mark.tip = commit
            mark.skipped = {
                path: why for path, why in mark.skipped.items() if parcel.changes.get(path, b"") is not None
            }
            put_bookmark(db, destination, mark)
            for session_id, reached in parcel.sessions.items():
                db.execute(update(AgentSession).where(AgentSession.id == session_id).values(shared_at=reached))

    def _fetch(self, destination: Destination) -> None:
        project, place = self._project, (destination.remote, destination.ref, destination.tracking)
        if not _has_remote(project, destination.remote):
            key = "sync.remote" if destination.records else "sync.sessions_remote"
            raise SyncError(f"There is no remote {destination.remote!r}. Add it with `git remote add`, or set {key}.")
        shadow.remove_abandoned_locks(project.locations, destination.local, destination.tracking)
        sync_state.update(project.locations, last_pull_at=moments.now())
        self._progress("Fetching", 0, 0)
        if not self._transport.fetch(*place):
            shadow.set_ref(project.repository, destination.tracking, None)
        elif receiving.fetched(project, destination).lacks_objects(destination.remote):
            self._transport.fetch(*place, whole=True)
        sync_state.update(project.locations, last_pull_error=None)


def _result(
    project: Project,
    received: Mapping[str, int] | None = None,
    sent: Mapping[str, int] | None = None,
    warnings: Sequence[str] = (),
) -> Data:
    state = state_of(project)
    named = [f"{each['path']} on the shared branch {each['reason']}; skipped." for each in state["skipped"]]
    more = [f"{len(named) - _NAMED:,} more files were skipped; --json lists them."] * (len(named) > _NAMED)
    return {name: state[name] for name in ("remote", "ref", "skipped")} | {
        "received": {name: (received or {}).get(name, 0) for name in _COUNTED},
        "sent": {name: (sent or {}).get(name, 0) for name in _COUNTED if name != "turns"},
        "warnings": [*dict.fromkeys(warnings), *named[:_NAMED], *more],
    }


def _count_records(project: Project) -> int:
    with project.db.read() as db:
        return db.scalar(select(func.count(Decision.number))) or 0


def _has_remote(project: Project, name: str) -> bool:
    return name in (project.repository.run("remote") or "").split("\n")
