"""Signals to ranked decisions. The hook, the command line and MCP differ only in the signals and filters they pass."""

from __future__ import annotations

from evercontext.domain import lifecycle
from evercontext.recall import semantic
from evercontext.recall.confidence import Evidence
from evercontext.recall.index import Entry, Index
from evercontext.recall.lexical import LexicalQuery, excerpt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_BY_TERMS, _BY_SIGNS, _BY_COSINE = 30, 60, 15  # candidates from each stage, at the least
_MAX_PATHS = 200
_MENTION = 0.6  # a path in the text, against a file that the caller has in hand


class Signals:
    """`files` are repository-relative. With `root`, absolute paths in the text are understood too.

    `literal` are the numbers of records that hold the text as it stands, which may have no term in it at all.
    """

    def __init__(
        self,
        text: str = "",
        files: Sequence[str] = (),
        commits: Sequence[str] = (),
        root: str = "",
        literal: Sequence[int] = (),
    ) -> None:
        self.text = text
        self.files = files[:_MAX_PATHS]
        self.commits = commits
        self.root = root
        self.literal = literal

    def mentioned_paths(self) -> list[str]:
        text = excerpt(self.text).replace(self.root + "/", "") if self.root else excerpt(self.text)
        tokens = (token.strip("`'\"()<>,;!?@").partition(":")[0].rstrip(".`") for token in text.split())
        paths = dict.fromkeys(token.removeprefix("./") for token in tokens if "/" in token or "." in token)
        return [path for path in paths if len(path) < 300 and path not in self.files][:20]


class Hit:
    """`matched` is the record that the signals found: `entry` itself, or one that it superseded."""

    def __init__(self, entry: Entry, matched: Entry, score: float, evidence: Evidence) -> None:
        self.entry = entry
        self.matched = matched
        self.score = score
        self.evidence = evidence


class Ranking:
    """Best first. `filtered` counts, by reason, the matches that their status hid."""

    def __init__(self, hits: list[Hit], filtered: dict[str, int]) -> None:
        self.hits = hits
        self.filtered = filtered


def rank(
    index: Index,
    signals: Signals,
    visibility: lifecycle.Visibility,
    wanted: Callable[[Evidence, float], bool],
    pool: int = 0,
) -> Ranking:
    """`wanted` decides from the evidence and the score what counts as a match. `pool` widens the search."""
    evidence = gather(index, signals, pool)
    matches = index.entries(evidence)
    chains = _Chains(index, matches)
    best: dict[str, Hit] = {}
    filtered: dict[str, int] = {}
    for matched in matches:
        proof = evidence[matched.number]
        shown, reason = visibility.resolve(matched.id, chains.status_of, chains.successor_of)
        entry = chains.entry(shown) if shown else None
        if entry:
            score = proof.confidence(lifecycle.quality_nudge(entry.quality)) * lifecycle.STATUS_FACTORS[entry.status]
            if wanted(proof, score) and (entry.id not in best or score > best[entry.id].score):
                best[entry.id] = Hit(entry, matched, score, proof)
        elif reason and wanted(proof, proof.confidence()):
            filtered[reason] = filtered.get(reason, 0) + 1
    return Ranking(sorted(best.values(), key=lambda hit: (-hit.score, -hit.entry.number)), filtered)


def gather(index: Index, signals: Signals, pool: int = 0) -> dict[int, Evidence]:
    """The evidence for every candidate, by record number."""
    query = LexicalQuery(index, signals.text)
    if not query.records:
        return {}
    anchored = [(*row, 1.0) for row in index.anchored(signals.files, signals.commits)]
    anchored += [(*row, _MENTION) for row in index.anchored(signals.mentioned_paths(), ())]
    candidates = {*index.best_by_terms(query.selective_terms(), max(pool, _BY_TERMS)), *(row[0] for row in anchored)}
    candidates.update(signals.literal)
    cosines: dict[int, float] = {}
    if vector := semantic.query_vector(index, query.words):
        cosines = semantic.cosines(index, vector, candidates.union(semantic.nearest(index, vector, _BY_SIGNS)))
        candidates.update(sorted(cosines, key=cosines.__getitem__)[-_BY_COSINE:])
    evidence = {
        number: Evidence(query.match(*text), cosines.get(number), query.length, query.records)
        for number, text in index.indexed_text(candidates).items()
    }
    for number, kind, weight in anchored:
        evidence[number].add_anchor(kind, weight)
    for number in evidence.keys() & signals.literal:
        evidence[number].literal = True
    return evidence


class _Chains:
    """Successors, fetched as a walk reaches them. One that is not in the store ends its chain."""

    def __init__(self, index: Index, known: list[Entry]) -> None:
        self._index = index
        self._known: dict[str, Entry | None] = {entry.id: entry for entry in known}

    def entry(self, record_id: str) -> Entry | None:
        if record_id not in self._known:
            self._known[record_id] = self._index.entry(record_id)
        return self._known[record_id]

    def status_of(self, record_id: str) -> str:
        entry = self.entry(record_id)
        return entry.status if entry else lifecycle.SUPERSEDED

    def successor_of(self, record_id: str) -> str | None:
        entry = self.entry(record_id)
        return entry.successor if entry else None
