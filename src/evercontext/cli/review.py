"""`ec review`: one key for each candidate, then for each stale decision."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

import typer

from evercontext.cli import output
from evercontext.cli.candidates import SOURCE_HELP, show_candidate
from evercontext.cli.decision_reads import show_decision
from evercontext.cli.decision_writes import show_check
from evercontext.cli.environment import current_project, example
from evercontext.cli.output import AsJson, emit, say, warn
from evercontext.domain import findings, lifecycle
from evercontext.errors import InvalidInputError, NotFoundError
from evercontext.services import decision_views, staleness
from evercontext.services.candidates import holding, mining, views
from evercontext.services.candidates import review as reviewing
from evercontext.services.guards import acceptance
from evercontext.services.project import Data, Project
from evercontext.services.sessions import shell_caller

app = typer.Typer()

_EVERYTHING = 1_000_000
_SKIP, _QUIT = "s", "q"
_ALWAYS = {_SKIP: "skip", _QUIT: "quit"}
_ALSO = {"c": "y", " ": _SKIP, "": _QUIT, "\x1b": _QUIT}


class _QuitError(Exception):
    """Each answer so far is already stored."""


@app.command(epilog=example("ec review", "ec review --source adr"))
def review(
    source: Annotated[str | None, typer.Option(help=f"Only these candidates: {SOURCE_HELP}")] = None,
    min_confidence: Annotated[float, typer.Option(min=0, max=1, help="Leave out the less sure.")] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Go through candidates, then stale decisions and guards to accept, with one key each. --json only lists them."""
    with current_project() as project:
        mining.catch_up(project)
        waiting = views.list_candidates(project, source=source, min_confidence=min_confidence, limit=_EVERYTHING)
        stale = [] if source else decision_views.list_decisions(project, status=lifecycle.STALE, limit=_EVERYTHING)
        guards = [] if source else acceptance.waiting(project)
        if as_json or not (waiting or stale or guards):
            emit(
                {"candidates": waiting, "stale": stale, "guards": guards},
                as_json,
                lambda _: say("Nothing waits for review."),
            )
            return
        holding.require_reviewer(project, shell_caller(project))
        kinds = (_candidate, "Candidate", waiting), (_stale, "Stale decision", stale), (_guard, "Guard", guards)
        steps = [(step, noun, each) for step, noun, items in kinds for each in items]
        done = _walk(project, steps)
    left = len(steps) - done.total()
    say("\n" + ", ".join([*(f"{count:,} {what}" for what, count in done.items()), f"{left:,} left"]) + ".", "bold")


def _walk(project: Project, steps: Sequence[tuple[Callable[[Project, str], str | None], str, Data]]) -> Counter[str]:
    done: Counter[str] = Counter()
    for at, (step, noun, item) in enumerate(steps, 1):
        say(f"\n{noun}, {at:,} of {len(steps):,}", "dim")
        try:
            done.update(filter(None, [step(project, item["id"])]))
        except (InvalidInputError, NotFoundError) as error:  # someone else was quicker
            warn(str(error))
        except (_QuitError, KeyboardInterrupt, EOFError, typer.Abort):
            break
    return done


def _candidate(project: Project, candidate_id: str) -> str | None:
    candidate, caller = views.get_candidate(project, candidate_id), shell_caller(project)
    if candidate["review_status"] != findings.PENDING:
        raise InvalidInputError(f"It was {candidate['review_status']} meanwhile.")
    show_candidate(candidate, brief=True)
    replace = {"u": "confirm and supersede"} if candidate["proposes_to_supersede"] else {}
    key = _ask({"y": "confirm", **replace, "e": "retitle and confirm", "n": "reject"}, {"r": "n"})
    if key == "n":
        reviewing.reject(project, caller, candidate_id)
        return "rejected"
    if key != _SKIP:
        title = typer.prompt("Title", default=candidate["title"], show_default=False) if key == "e" else None
        reviewing.confirm(project, caller, candidate_id, title=title, supersede=key == "u")
        return "confirmed"
    return None


def _stale(project: Project, decision_id: str) -> str | None:
    show_decision(decision_views.get_decision(project, decision_id), brief=True)
    check = staleness.check_staleness(project, decision_id, remember=False)
    show_check(check | {"diff": ""})
    while (key := _ask({"y": "still holds", "n": "no longer holds", "d": "diff"}, {"f": "y"})) == "d":
        output.diff(check["diff"] or "There is no diff to show.")
    if key == _SKIP:
        return None
    for warning in staleness.set_status(
        project, decision_id, lifecycle.FRESH if key == "y" else lifecycle.CONTRADICTED
    )["warnings"]:
        warn(warning)
    return "kept" if key == "y" else "retired"


def _guard(project: Project, decision_id: str) -> str | None:
    show_decision(decision_views.get_decision(project, decision_id), brief=True)
    if _ask({"y": "let it deny edits"}, {"n": _SKIP}) == _SKIP:
        return None
    acceptance.accept(project, shell_caller(project), decision_id)
    return "enforced"


def _ask(choices: dict[str, str], also: dict[str, str]) -> str:
    offered = choices | _ALWAYS
    say("  ".join(f"[{key}] {label}" for key, label in offered.items()), "cyan")
    for typed in _keys():
        key = (_ALSO | also).get(typed.lower(), typed.lower())
        if key == _QUIT:
            break
        if key in offered:
            return key
    raise _QuitError


def _keys() -> Iterable[str]:
    """From a pipe too, so that it can be scripted."""
    sys.stdout.flush()
    return iter(typer.getchar if sys.stdin.isatty() else lambda: sys.stdin.read(1), "")
