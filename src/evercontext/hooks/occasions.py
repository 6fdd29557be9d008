"""Occasions other than a prompt: a file is opened, a session starts on changed files, a subagent starts."""

from __future__ import annotations

import os
import time

from evercontext.domain.lifecycle import Visibility
from evercontext.hooks.delivery import Offer
from evercontext.locations import environment_for_child
from evercontext.trail import Trail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from evercontext.hooks.delivery import Delivery
    from evercontext.recall.index import Index
    from evercontext.recall.ranker import Hit

_FILES_A_TURN = 4  # times the limit: in a folder with hundreds of decisions, each file would bring three more
_LESSONS_AT_START, _LAST_COMMITS = 3, 3
_STATUS = ("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules")


def at_files(delivery: Delivery, paths: list[str], index: Index) -> Offer | None:
    """A file is an occasion once a turn. Most have no decision, and the ranker is not even loaded for those."""
    if not index.anchored(paths, ()):
        return None
    from binascii import crc32

    key, limit = str(crc32("\0".join(paths).encode())), delivery.settings.integer("decisions.surface_on_tool_use_limit")
    visits, turns_ago = delivery.trail.visits()
    too_soon = turns_ago is not None and turns_ago < delivery.settings.integer(
        "decisions.surface_on_tool_use_turn_interval"
    )
    if key in visits or (too_soon and not visits):
        return None
    shown = delivery.trail.shown()
    hits = _governing(index, paths, len(shown))
    if sum(hit.entry.id not in shown for hit in hits) > limit:  # then the task decides which
        from evercontext.hooks.injection import Recent

        task = next(iter(Recent(delivery.locations, delivery.trail).prompts(index).values()), "")
        hits = _governing(index, paths, len(shown), task[:500]) if task else hits
    offer = Offer("file", hits, min(limit, _FILES_A_TURN * limit - sum(visits.values())))
    offer.paths, offer.on_shown = paths, lambda entries: delivery.trail.mark_visit(key, entries)
    return offer


def at_start(delivery: Delivery, until: float, index: Index) -> Offer | None:
    """The decisions on what is uncommitted or was lately assessed, and a few lessons."""
    settings = delivery.settings
    with_decisions = settings.flag("decisions.show_related_on_start") and index.has_anchors()
    with_lessons = settings.flag("capture.surface_lessons_on_start") and index.has_lessons()
    if not (with_decisions or with_lessons):
        return None
    paths = _uncommitted(delivery, until)
    hours, limit = (
        settings.integer("decisions.assessment_lookback_hours"),
        settings.integer("decisions.injection.top_k"),
    )
    assessed = index.recent_assessments(hours)
    hits = _governing(index, paths, 0, linked_to=assessed) if with_decisions and (paths or assessed) else []
    taught = index.lessons([hit.entry.id for hit in hits])
    decisions = [hit for hit in hits if hit.entry.id not in taught]
    lessons = _lessons(index, paths, hours) if with_lessons else []
    first = max(limit - len(lessons), (limit + 1) // 2)  # neither crowds the other out
    return Offer("start", [*decisions[:first], *lessons, *decisions[first:]], limit)


def _lessons(index: Index, paths: list[str], hours: int) -> list[Hit]:
    """Those on uncommitted files, then on the files of the last commits, and then the new ones."""
    found: dict[str, Hit] = {}
    for files in (paths, index.recently_committed(hours, _LAST_COMMITS)):
        hits = _governing(index, files, 0) if files and index.anchored(files[:200], ()) else []
        taught = index.lessons([hit.entry.id for hit in hits])
        found |= {hit.entry.id: hit for hit in hits if hit.entry.id in taught - found.keys()}
    new = [(name, 0.5) for name in index.recent_lessons(hours) if name not in found]
    return [*found.values(), *(named(index, new) if new else ())][:_LESSONS_AT_START]


def _uncommitted(delivery: Delivery, until: float) -> list[str]:
    import subprocess

    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *_STATUS],
            cwd=delivery.locations.worktree,
            env=environment_for_child(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=max(0, until - time.monotonic()),
        )
    except subprocess.TimeoutExpired:
        return []
    changed = sorted(os.fsdecode(done.stdout).split("\0")[:-1], key=lambda entry: entry.startswith("?"))
    return [entry[3:] for entry in changed if entry.isprintable()]


def at_delegation(delivery: Delivery, kind: str, task: str, index: Index) -> None:
    """SubagentStart does not say what the subagent was asked, so its task is ranked now, and only ids are kept."""
    from evercontext.hooks.injection import ranked

    hits = ranked(delivery, index, task, [], [])[0][: delivery.settings.integer("decisions.injection.top_k")]
    delivery.trail.mark_task(kind, {hit.entry.id: hit.score for hit in hits})


def for_subagent(delivery: Delivery, index: Index) -> Offer:
    """Its task's decisions. Subagents that start together may do so in any order, so the others' follow, and then
    those of the user's prompt.
    """
    from evercontext.hooks.injection import Recent, ranked

    parent = Trail(delivery.locations, delivery.event["session"], None)
    recent = Recent(delivery.locations, parent)
    prompt, *earlier = [*recent.prompts(index).values(), ""]
    parents = (
        ranked(delivery, index, prompt, earlier, recent.files(index, delivery.event["session"]))[0] if prompt else []
    )
    parent.lock()
    scores = [pair for task in parent.take_task(delivery.event["agent_type"] or "") for pair in task.items()]
    scores += [] if prompt else [(name, 0.5) for name in sorted(parent.shown())]  # its prompt was not captured
    hits = {hit.entry.id: hit for hit in reversed([*named(index, scores), *parents])}
    order = dict.fromkeys([*(name for name, _ in scores), *(hit.entry.id for hit in parents)])
    limit = delivery.settings.integer("decisions.injection.top_k")
    return Offer("subagent", [hits[name] for name in order if name in hits], limit)


def named(index: Index, scores: list[tuple[str, float]]) -> list[Hit]:
    """Those of the decisions that are still in force."""
    from evercontext.recall.confidence import Evidence
    from evercontext.recall.ranker import Hit

    entries = ((index.entry(name), score) for name, score in scores)
    in_force = [(entry, score) for entry, score in entries if entry and entry.status in ("fresh", "stale")]
    return [Hit(entry, entry, score, Evidence((0.0, 0.0, 0), None, 0, 1)) for entry, score in in_force]


def _governing(index: Index, paths: list[str], shown: int, task: str = "", linked_to: Sequence[str] = ()) -> list[Hit]:
    from evercontext.recall.ranker import Signals, rank

    linked = {number for number, _ in index.anchored(paths, ())} if task else None
    hits = rank(
        index, Signals(task, paths, linked_to), Visibility(), lambda proof, _: bool(proof.anchors), shown + 30
    ).hits
    return [hit for hit in hits if linked is None or hit.matched.number in linked]  # not those of paths in the task
