"""Answering a prompt with its decisions, under the deadline."""

from __future__ import annotations

import json
import os
import sys
import time

from evercontext import inbox
from evercontext.agents import claude
from evercontext.agents.claude_memory import Memory
from evercontext.domain.lifecycle import Visibility
from evercontext.hooks.watchdog import Watchdog
from evercontext.recall import block
from evercontext.recall.index import Index
from evercontext.recall.ranker import Signals, rank

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from evercontext.config import Config
    from evercontext.inbox import Event
    from evercontext.locations import Locations
    from evercontext.trail import Trail


class Injection:
    """`prompt_event` is the prompt's name in the inbox. `late`: `event` is a tool call, and that prompt was missed."""

    def __init__(
        self,
        locations: Locations,
        settings: Config,
        event: Event,
        trail: Trail,
        prompt_event: str | None,
        *,
        late: bool,
    ) -> None:
        self._locations = locations
        self._settings = settings
        self._event = event
        self._trail = trail
        self._prompt_event = prompt_event
        self._late = late

    def run(self, hook_name: str, started: float, seconds: float) -> None:
        watchdog = Watchdog(started + seconds, lambda: self._missed(started))
        try:
            text, selections = self._answer(seconds)
        finally:
            watchdog.stop()
        if selections:
            sys.stdout.buffer.write(claude.reply(hook_name, text))
            sys.stdout.buffer.flush()
            self._trail.mark_shown([each.hit.entry.id for each in selections])
            self._record(selections, started, missed=False)

    def _answer(self, seconds: float) -> tuple[str, list[block.Selection]]:
        # A store that is locked against readers is waited for until the watchdog calls it a miss.
        queued = inbox.read(self._locations, self._prompt_event) if self._late and self._prompt_event else None
        index = Index(self._locations, timeout=seconds + 1)
        if not self._late:
            prompt = self._event["text"]
        else:  # an event leaves the inbox only once it is in the store, so the inbox is read first
            prompt = json.loads(queued)["text"] if queued else index.prompt_of(self._prompt_event or "") or ""
        floor = self._settings.number("decisions.injection.min_confidence")
        top_k = self._settings.integer("decisions.injection.top_k")
        signals = Signals(prompt, root=self._locations.worktree)
        hits = rank(index, signals, Visibility(), lambda _, score: score >= floor, pool=2 * top_k).hits
        memory = Memory(self._locations.worktree, os.path.realpath(os.environ.get(claude.PROJECT_VARIABLE) or "."))
        hits = [hit for hit in hits[: 2 * top_k] if not _is_loaded(index.content(hit.entry.id), memory)] + hits[
            2 * top_k :
        ]
        # The cut comes first: repeating a prompt must not bring the next five down the list.
        shown = self._trail.shown()
        new, beyond = ([hit for hit in part if hit.entry.id not in shown] for part in (hits[:top_k], hits[top_k:]))
        return block.render(index, new, self._settings.integer("decisions.injection.max_tokens"), len(beyond))

    def _missed(self, started: float) -> None:
        if self._prompt_event and not self._late:
            self._trail.mark_late(self._prompt_event)
        self._record([], started, missed=True)

    def _record(self, selections: list[block.Selection], started: float, *, missed: bool) -> None:
        event = block.retrieval_event(
            "late" if self._late else "prompt",
            selections,
            session=self._event["session"],
            prompt_id=self._event["prompt_id"],
            latency_ms=round((time.monotonic() - started) * 1000),
            missed=missed,
        )
        inbox.put(self._locations, event)


def _is_loaded(content: dict[str, Any], memory: Memory) -> bool:
    """Whether the agent's own instruction files say all that its entry would."""
    is_rule = content["origin"] and content["origin"].get("source_type") == "rule"
    if not (is_rule or not (content["rationale"] or content["rejected_alternatives"])):
        return False
    return memory.says(content["title"].removeprefix("Avoid: ").rstrip("…"))
