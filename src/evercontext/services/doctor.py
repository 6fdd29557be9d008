"""Checks that exercise the real path, and what hooks kept quiet about."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Callable
from uuid import uuid4

from filelock import Timeout
from sqlalchemy import func, select, text

from evercontext import config, files, inbox, journal
from evercontext.agents import claude, claude_settings
from evercontext.domain import lifecycle, moments
from evercontext.domain.text import counted
from evercontext.errors import EcError
from evercontext.git import blocks
from evercontext.locations import Locations
from evercontext.providers import mcp_probe
from evercontext.services import git_hooks, indexing, ingest, installation
from evercontext.services.firing import fire
from evercontext.services.opening import open_project
from evercontext.services.project import Data, Project
from evercontext.services.sharing import reports
from evercontext.store.models import Decision, RetrievalEvent
from evercontext.trail import Trail

OK, WARNING, FAILED = "ok", "warning", "failed"
_DAYS = 7
Finding = tuple[str, str]


def diagnose(locations: Locations) -> Data:
    """`ok` is false if anything failed. A warning is something chosen, or past, and worth knowing."""
    checks = []
    for name, check in _CHECKS.items():
        try:
            state, detail = check(locations)
        except (EcError, OSError) as error:
            state, detail = FAILED, str(error)
        checks.append({"name": name, "status": state, "detail": detail})
        if not os.path.isdir(locations.state) and state == FAILED:
            break  # the rest would only say "not set up" again
    return {"ok": all(check["status"] != FAILED for check in checks), "checks": checks}


def _store(locations: Locations) -> Finding:
    with open_project(locations.worktree) as project, project.db.read() as db:
        verdict = db.scalar(text("PRAGMA quick_check(1)"))
        if verdict != "ok":
            return FAILED, f"damaged ({verdict}). Restore {locations.database} from a backup."
        return (OK, locations.database) if project.db.writable else (WARNING, "read-only here")


def _configuration(locations: Locations) -> Finding:
    settings = config.load(locations)
    if settings.problems:
        paused = " Capture is off until this is mended." if settings.failed_closed else ""
        return FAILED, "; ".join(settings.problems) + "." + paused
    return (OK, "valid") if settings.flag("capture.auto_capture") else (WARNING, "capture.auto_capture is off")


def _agent_hooks(locations: Locations) -> Finding:
    file = installation.hooks_file(locations)
    missing = [event for event in claude.EVENT_TYPES if event not in claude_settings.installed_hooks(file.data)]
    if missing or not locations.is_active():
        which = f"{', '.join(missing)} missing" if 0 < len(missing) < len(claude.EVENT_TYPES) else "not installed"
        return FAILED, f"{which}. Run `ec enable`."
    if file.data.get("disableAllHooks"):
        return FAILED, f"disableAllHooks is set in {file.path}. Remove it."
    if claude_settings.is_outdated(file.data):
        return WARNING, "installed by an earlier version, so some tool calls are not seen. Run `ec enable`."
    return OK, file.path


def _prompt_hook(locations: Locations) -> Finding:
    """Prompts with a stored decision's title, and looks for the event in the inbox and the decision in the answer."""
    with Project(locations) as project, project.db.read() as db:
        current = select(Decision.title).where(Decision.status == lifecycle.FRESH)
        title = db.scalar(current.order_by(Decision.number.desc()).limit(1))
    session = inbox.PROBE_SESSION + uuid4().hex
    try:
        with ingest.inbox_lock(locations, 10):  # or a worker might take the events before they are seen
            fired = fire(locations, "UserPromptSubmit", session_id=session, prompt=title or "ec doctor")
            events = _take_events(locations, session)
    except Timeout:
        return WARNING, "not run: the worker is busy with the inbox. Try again in a moment."
    finally:
        Trail(locations, session, None).forget()
    if fired.stderr or (project.config.flag("capture.auto_capture") and not events):
        return FAILED, f"it recorded nothing ({fired.stderr[-200:] or 'no error shown'}). Run `ec enable` again."
    if any(event.get("missed") for event in events):
        return WARNING, f"it missed its deadline, in {fired.milliseconds} ms"
    if title and not fired.context and project.config.flag("decisions.injection.inject_on_user_prompt"):
        return WARNING, "it ran, but injected nothing for a decision's own title. See `ec config decisions.injection`."
    return OK, f"ran in {fired.milliseconds} ms" + (" and injected a decision" if fired.context else "")


def _take_events(locations: Locations, session: str) -> list[Data]:
    events = []
    for name in inbox.pending(locations):
        if session.encode() in (data := inbox.read(locations, name) or b""):
            events.append(json.loads(data))
            inbox.remove(locations, name)
    return events


def _git_hooks(locations: Locations) -> Finding:
    """Read and not run: the rest of each hook is the user's."""
    paths, silent = git_hooks.hook_paths(locations), []
    for path in paths:
        content = blocks.read(path) if os.path.isfile(path) and os.access(path, os.X_OK) else ""
        call = f"hook handle --type {git_hooks.HOOKS[os.path.basename(path)]}"
        silent += [path] * (call not in content)
        for line in (line for line in blocks.lines_in(content) if call in line):
            if not os.path.exists(program := shlex.split(line)[0]):
                return FAILED, f"{path} calls {program}, which is gone. Run `ec enable` again."
    if silent:
        return WARNING, f"{', '.join(silent)} does not call ec, so {_cost(silent)}. Run `ec enable`."
    return OK, os.path.dirname(paths[0])


def _cost(silent: list[str]) -> str:
    costs = ("a push does not sync" if path.endswith("pre-push") else "commits are caught up later" for path in silent)
    return " and ".join(dict.fromkeys(costs))


def _sync(locations: Locations) -> Finding:
    with Project(locations) as project:
        state = reports.state_of(project)
    return WARNING if state["last_error"] or state["skipped"] else OK, reports.explain(state)


def _mcp_server(locations: Locations) -> Finding:
    entry = claude_settings.registered_server(installation.registry_file(locations).data, locations.main_worktree)
    command = [entry.get("command"), *entry.get("args", ())] if entry else [*installation.own_program(), "mcp", "serve"]
    tools = mcp_probe.list_tools(str(command[0]), [str(each) for each in command[1:]], locations.worktree)
    if "ec_decision_context" not in tools:
        return FAILED, f"{command[0]} answers, but without our tools. Run `ec enable` again."
    if entry is None:
        return WARNING, "the handshake works, but the server is not registered with Claude Code. Run `ec enable`."
    return OK, f"handshake done, {len(tools)} tools"


def _ranking(locations: Locations) -> Finding:
    with open_project(locations.worktree) as project:  # also stores what arrived while the probe held the lock
        state = indexing.ranking_state(project)
    return OK if state["ranking"] == "hybrid" else WARNING, indexing.explain_ranking(state)


def _inbox(locations: Locations) -> Finding:
    if set_aside := files.names_in(locations.set_aside):
        return WARNING, f"{counted(len(set_aside), 'event')} could not be applied; see {locations.set_aside}"
    waiting = len(inbox.pending(locations))
    return (WARNING, f"{counted(waiting, 'event')} waiting for the store") if waiting else (OK, "empty")


def _failures(locations: Locations) -> Finding:
    if entries := journal.recent(locations, _DAYS * 86_400):
        return WARNING, f"{len(entries)} in {_DAYS} days, in {locations.log}. The last: {entries[-1]}"
    return OK, f"none in {_DAYS} days"


def _deadlines(locations: Locations) -> Finding:
    with Project(locations) as project, project.db.read() as db:
        lately = RetrievalEvent.created_at > moments.ago(days=_DAYS)
        missed = db.scalar(select(func.count()).where(RetrievalEvent.missed, lately))
    if missed:
        return WARNING, f"{missed} missed in {_DAYS} days. If it goes on, raise decisions.injection.inject_timeout_ms."
    return OK, f"none missed in {_DAYS} days"


_CHECKS: dict[str, Callable[[Locations], Finding]] = {
    "store": _store,
    "configuration": _configuration,
    "agent hooks": _agent_hooks,
    "prompt hook": _prompt_hook,
    "git hook": _git_hooks,
    "MCP server": _mcp_server,
    "ranking": _ranking,
    "sync": _sync,
    "inbox": _inbox,
    "logged failures": _failures,
    "deadlines": _deadlines,
}
