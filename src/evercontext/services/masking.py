"""Query redaction: hiding text in results, whatever the store holds."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from evercontext import journal
from evercontext.errors import InvalidInputError
from evercontext.services.project import Project

Result = TypeVar("Result")

# Programs read these, and a pattern for digits or hexadecimal secrets would mangle them.
_OURS = ("id", "ids", "at", "hash", "timestamp", "date", "status", "type", "kind", "source", "target", "mode")


def mask_of(project: Project) -> Callable[[str], str] | None:
    """None while there is nothing to hide."""
    settings = project.config
    if settings.failed_closed and any("filtering" in problem for problem in settings.problems):
        raise InvalidInputError("Nothing is shown while the query redaction settings cannot be read. See `ec doctor`.")
    wanted = settings.strings("filtering.query_redaction.patterns")
    if not (wanted and settings.flag("filtering.query_redaction.enabled")):
        return None
    from evercontext.providers.patterns import Patterns

    patterns = Patterns(wanted, lambda each: journal.note(project.locations, "privacy", f"{each!r} ran out of time"))
    return partial(patterns.replace, replacement=settings.text("filtering.query_redaction.replacement"))


def masked(project: Project, data: Result) -> Result:
    """Mask before cutting excerpts where that is possible: half a secret matches no pattern."""
    mask = mask_of(project)

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: each if _is_ours(name, each) else walk(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(walk, value))
        return mask(value) if mask and isinstance(value, str) else value

    result: Result = walk(data) if mask else data
    return result


def _is_ours(name: str, value: object) -> bool:
    return isinstance(value, str) and str(name).rpartition("_")[2] in _OURS and " " not in value
