"""Checking an edit against the guards on its file: before it to deny it, and after it to answer it."""

from __future__ import annotations

import os

from evercontext import files, journal
from evercontext.agents import claude_edits
from evercontext.domain import guards
from evercontext.domain.text import clip
from evercontext.hooks.delivery import Offer
from evercontext.recall.block import as_data
from evercontext.recall.in_hand import named
from evercontext.searching import Searcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from evercontext.hooks.delivery import Delivery
    from evercontext.recall.index import Index

_SECONDS_EACH, _SECONDS = 0.08, 0.4
_MAX_LISTED = 8


def check(
    delivery: Delivery, governing: list[guards.Guard], edits: dict[str, dict[str, Any]], index: Index
) -> Offer | None:
    """`edits` are the call's payloads, by file."""
    done, found = delivery.event["type"] == "tool", list[guards.Violation]()
    with Searcher(_SECONDS_EACH, _SECONDS) as searcher:
        for path, payload in edits.items():
            if not (its_own := [guard for guard in governing if guard.covering(path)]):
                continue
            texts = claude_edits.texts(payload, _on_disk(os.path.join(delivery.locations.worktree, path)), done=done)
            if texts and len(texts[1]) <= guards.MAX_BYTES:
                change = guards.Change(path, texts[0], texts[1], whole=texts[2])
                found += guards.violations(its_own, change, searcher.matching, _extents)
    for guard in governing:
        if any(pattern in searcher.failed for _, pattern in guard.patterns):
            journal.note(delivery.locations, "guard", f"a pattern of {guard.decision_id[:8]} is too slow or not valid")
    if not (found := [each for each in found if not each.waived and (done or each.enforced)]):
        return None
    hits = named(index, list(dict.fromkeys((each.decision_id, 1.0) for each in found)))
    offer = Offer("guard" if done else "denial", hits, 5, _preface(found, done))
    offer.repeats, offer.denies = True, not done
    return offer


def _preface(found: list[guards.Violation], done: bool) -> str:
    lines = [f"This edit {'violates' if done else 'was denied: it would violate'} a recorded decision."]
    for each in found[:_MAX_LISTED]:
        what = "matches the forbidden" if each.kind == guards.FORBID else "lacks the required"
        lines.append(
            as_data(
                f"- {clip(each.path, 150)}:{each.line} {what} pattern /{clip(each.pattern, 150)}/"
                f" of {each.decision_id[:8]}"
            )
        )
    lines += [f"- and {len(found) - _MAX_LISTED} more"] * (len(found) > _MAX_LISTED)
    waiver = f"{guards.WAIVER} {found[0].decision_id[:8]}"
    return "\n".join(
        [
            *lines,
            f"Follow it, or ask the user. If they allow an exception, add the comment `{waiver} REASON` there.\n\n",
        ]
    )


def _on_disk(path: str) -> str | None:
    is_readable = os.path.isfile(path) and os.path.getsize(path) <= guards.MAX_BYTES
    return guards.as_text(files.read(path) or b"") if is_readable else None


def _extents(target: str, text: str) -> list[range] | None:
    """The one thing for which a hook loads a library, and only where a guard is on a symbol of this very file."""
    from evercontext.providers.symbols import line_spans

    return line_spans(target, text)
