"""What is said of a sync, and of the last one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from evercontext import sync_state
from evercontext.domain.text import counted
from evercontext.services.project import Data, Project
from evercontext.services.sharing import receiving
from evercontext.services.sharing.destinations import destinations

_COUNTED = ("operations", "records", "erased", "sessions", "turns", "checkpoints")
_NAMED = 10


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


def result(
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
