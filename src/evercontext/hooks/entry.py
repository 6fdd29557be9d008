"""`ec hook handle --type EVENT`: the boundary at which every failure is logged and none is shown."""

from __future__ import annotations

import os

from evercontext import config, journal
from evercontext.agents import claude, payload
from evercontext.hooks import git_events
from evercontext.hooks.call import Call
from evercontext.hooks.watchdog import Watchdog
from evercontext.locations import MODEL_CALL_VARIABLE, Locations, discover

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_INPUT_SECONDS = 3.0  # for a host that never closes our input
_STUCK_SECONDS = 5.0  # past the deadline, for what comes before and after an answer


def run(arguments: list[str], started: float) -> NoReturn:
    """No argument parser: one that exits 2 on a bad argument would block the prompt."""
    name = _event_name(arguments)
    locations = None
    try:
        guard = Watchdog(started + _INPUT_SECONDS, lambda: _note(None, name, "the hook's input did not end"))
        data = b"" if name in (git_events.POST_COMMIT, git_events.POST_MERGE) else payload.read_stdin()
        fields = {} if name in git_events.NAMES else payload.parse(data)
        guard.stop()
        name = name or str(fields.get("hook_event_name"))
        locations = _locate(fields.get("cwd"), follow_agent=name not in git_events.NAMES)
        if locations and MODEL_CALL_VARIABLE not in os.environ:
            call = Call(name, locations, config.load(locations), started)
            if name in git_events.NAMES:
                call.handle_git(arguments, data)
            elif not isinstance(fields.get("session_id"), str):
                _note(locations, name, "input with no session id was dropped")
            elif event := claude.to_event(name, fields, locations):
                deadline = call.settings.integer("decisions.injection.inject_timeout_ms") / 1000
                Watchdog(started + deadline + _STUCK_SECONDS, lambda: _note(locations, name, "the hook was stuck"))
                call.handle(event, fields)
    except Exception as error:  # noqa: BLE001
        _note(locations, name, error)
    finally:
        os._exit(0)  # also skips the interpreter's teardown, which the user would wait for


def _event_name(arguments: list[str]) -> str:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    return next((words[at + 1] for at, word in enumerate(words[:-1]) if word in ("--type", "-t")), "")


def _locate(cwd: object, *, follow_agent: bool) -> Locations | None:
    """A session belongs to the clone that it was launched in, in whichever of its worktrees the agent is now."""
    here = discover(cwd if isinstance(cwd, str) and "\0" not in cwd and os.path.isdir(cwd) else ".")
    launch = os.environ.get(claude.PROJECT_VARIABLE) if follow_agent else None
    project = discover(launch) if launch else None
    if project and project.is_active() and (here is None or here.common_dir != project.common_dir):
        return project
    return here if here and here.is_active() else None


def _note(locations: Locations | None, name: str, problem: BaseException | str) -> None:
    if locations := locations or _locate(None, follow_agent=True):
        journal.note(locations, f"hook {name[:40]}", problem)
