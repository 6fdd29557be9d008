"""How well a record's words match a query's."""

from __future__ import annotations

import math

from evercontext.domain.terms import is_cjk, stem, words
from evercontext.recall.index import TITLE_WEIGHT, Index

_HEAD, _TAIL = 3000, 1500  # of a long prompt: the request stands before or after what was pasted
_MAX_TERMS = 128
_BEST_MATCHES = 8  # a long prompt matches something everywhere; only its strongest matches count
_MAX_POSTINGS = 2500  # the full-text query takes the rarest terms first, and stops here
_K1, _B = 2.0, 0.75
# Records imagined beside the real ones. Without them a store of one decision has no rare words, and FTS5's own
# bm25 scores everything in it near zero.
_PRIOR_RECORDS = 20


def excerpt(text: str) -> str:
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"


def _both_ends(items: list[str]) -> list[str]:
    return items if len(items) <= _MAX_TERMS else items[: _MAX_TERMS // 2] + items[-_MAX_TERMS // 2 :]


def _word_count(terms: set[str]) -> float:
    """Pairs of characters overlap, so it takes about two of them to say one word."""
    return sum(0.5 if not term.isascii() and is_cjk(term[0]) else 1 for term in terms)


class LexicalQuery:
    def __init__(self, index: Index, text: str) -> None:
        found = words(excerpt(text))
        self.words = _both_ends(list(dict.fromkeys(found)))
        stems = {word: stem(word) for word in self.words}
        sequence = [stems.get(word, "") for word in found]
        self._pairs = set(zip(sequence, sequence[1:], strict=False))  # noqa: RUF007
        self.records, self._mean_length = index.size()
        self._frequencies = index.frequencies(set(stems.values()))
        self.length = _word_count(set(stems.values()))
        total = self.records + _PRIOR_RECORDS + 1
        # Scaled so that a term found in one record weighs 1, whatever the size of the store.
        self._weights = {
            term: math.log(total / (count + 0.5)) / math.log(total / 1.5) for term, count in self._frequencies.items()
        }

    def selective_terms(self) -> list[str]:
        chosen: list[str] = []
        postings = 0
        for term, count in sorted(self._frequencies.items(), key=lambda item: (item[1], item[0])):
            postings += count
            if chosen and postings > _MAX_POSTINGS:
                break
            chosen.append(term)
        return chosen

    def match(self, title: str, body: str, paths: str) -> tuple[float, float, int]:
        """BM25, the share of the title that is matched, and how many neighbouring words are neighbours there too."""
        in_title, elsewhere = title.split(), f"{body} {paths}".split()
        matched = self._weights.keys() & {*in_title, *elsewhere}
        if not matched:
            return 0.0, 0.0, 0
        damping = _K1 * (1 - _B + _B * (len(in_title) + len(elsewhere)) / self._mean_length)
        scores = []
        for term in matched:
            count = TITLE_WEIGHT * in_title.count(term) + elsewhere.count(term)
            scores.append(self._weights[term] * count * (_K1 + 1) / (count + damping))
        prose = f" {title} . {body} "
        phrases = sum(f" {a} {b} " in prose for a, b in self._pairs if a in matched and b in matched)
        of_title = len(matched.intersection(in_title))
        title_share = of_title and of_title / max(of_title + _word_count(set(in_title) - matched), 2)
        return sum(sorted(scores)[-_BEST_MATCHES:]), title_share, phrases
