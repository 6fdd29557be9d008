"""Matching by meaning. No model is loaded: the query is the sum of its words' vectors, as in the hook."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import LargeBinary, cast, func, select

from evercontext.domain.terms import is_everyday, words
from evercontext.recall.index import Index
from evercontext.recall.semantic import Meaning, word_vectors
from evercontext.services.finding.corpus import Corpus
from evercontext.services.project import Project
from evercontext.store import search_index
from evercontext.store.models import Turn, TurnVector

_BY_SIGNS = 1_000
_UNEMBEDDED, _CHARACTERS = 200, 600
_ONES = np.array([each.bit_count() for each in range(256)], dtype=np.uint8)


class Likeness:
    """A row that the worker has not embedded yet is, like the query, the sum of its words."""

    def __init__(self, project: Project, query: str) -> None:
        self._project = project
        wanted = list(dict.fromkeys(words(query)))[:64]
        with closing(self._index()) as index:
            meaning = Meaning(index, wanted, [0.5 if is_everyday(word) else 1 for word in wanted])
        self._query = None if meaning.vector is None else np.array(meaning.vector, dtype=np.float32)
        self._certainty = meaning.certainty

    def nearest(self, corpus: Corpus) -> dict[int, float]:
        if self._query is None:
            return {}
        recent = corpus.allowed.order_by(corpus.newest_first).limit(_UNEMBEDDED)
        return self.of(corpus, {*self._by_signs(corpus, self._query), *corpus.db.scalars(recent)})

    def of(self, corpus: Corpus, numbers: Collection[int]) -> dict[int, float]:
        """The cosine of each, scaled down where some of the query's words are unknown."""
        if self._query is None:
            return {}
        stored = select(TurnVector.number, TurnVector.vector).where(TurnVector.number.in_(numbers))
        rows = corpus.db.execute(stored) if corpus.model is Turn else ()
        vectors = {number: np.frombuffer(blob, np.int8) for number, blob in rows}
        vectors |= self._summed(corpus, [each for each in numbers if each not in vectors])
        if not vectors:
            return {}
        matrix = np.array(list(vectors.values()), dtype=np.float32)
        lengths = np.maximum(np.linalg.norm(matrix, axis=1) * np.linalg.norm(self._query), 1e-9)
        return dict(zip(vectors, (self._certainty * (matrix @ self._query) / lengths).tolist(), strict=True))

    def _by_signs(self, corpus: Corpus, query: NDArray[Any]) -> list[int]:
        if corpus.model is not Turn:
            return []
        which = [(TurnVector.number + 0).in_(corpus.allowed)] * bool(corpus.conditions)
        together = func.json_group_array(TurnVector.number), cast(func.group_concat(TurnVector.signs, ""), LargeBinary)
        listed, packed = corpus.db.execute(select(*together).where(*which)).one()
        numbers, ours = json.loads(listed), np.packbits(np.concatenate([np.zeros(-len(query) % 8, bool), query > 0]))
        if len(numbers) <= _BY_SIGNS:
            return list(numbers)
        if len(packed or b"") != len(numbers) * len(ours):  # an older SQLite stops at a zero byte
            rows = corpus.db.execute(select(TurnVector.number, TurnVector.signs).where(*which)).all()
            numbers, packed = [row[0] for row in rows], b"".join(row[1] for row in rows)
        distances = _ONES[np.frombuffer(packed, np.uint8).reshape(len(numbers), -1) ^ ours].sum(axis=1)
        return [numbers[at] for at in np.argpartition(distances, _BY_SIGNS)[:_BY_SIGNS]]

    def _summed(self, corpus: Corpus, numbers: Sequence[int]) -> dict[int, NDArray[Any]]:
        starts = (func.substr(each, 1, _CHARACTERS) for each in search_index.columns_of(corpus.model))
        rows = corpus.db.execute(select(corpus.model.number, *starts).where(corpus.model.number.in_(numbers)))
        said = {row[0]: set(words(" ".join(filter(None, row[1:])))) for row in rows}
        with closing(self._index()) as index:
            blobs = word_vectors(index, list(set().union(*said.values()))[:30_000])
        known = {number: [blobs[word] for word in its if word in blobs] for number, its in said.items()}
        return {
            number: np.frombuffer(b"".join(its), np.int8).reshape(len(its), -1).sum(axis=0)
            for number, its in known.items()
            if its
        }

    def _index(self) -> Index:
        return Index(self._project.locations, immutable=self._project.db.immutable)
