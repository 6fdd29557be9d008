"""How well a record's words match a query's."""

from __future__ import annotations

import math
from collections import Counter
from itertools import pairwise

from evercontext.domain.terms import is_cjk, is_everyday, stem, words
from evercontext.recall.index import TITLE_WEIGHT, Index

_HEAD, _TAIL = 3000, 1500  # of a long prompt: the request stands before or after what was pasted
_LONG = 800
_MAX_TERMS = 128
_BEST_MATCHES = 8  # a long prompt matches something everywhere; only its strongest matches count
_MAX_POSTINGS = 2500  # the full-text query takes the rarest terms first, and stops here
_SHORTEST_TITLE = 3  # words. One word of a two-word title is not half a match
_K1, _B = 2.0, 0.75
# Records imagined beside the real ones. Without them a store of one decision has no rare words, and FTS5's own
# bm25 scores everything in it near zero.
_PRIOR_RECORDS = 20
_EVERYDAY_WEIGHT = 0.4  # the most that an everyday word weighs, however few records hold it


def excerpt(text: str) -> str:
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"


def readings(text: str) -> list[str]:
    """The text and, if it is long, its first and last line alone: what was pasted would drown a short request."""
    if len(text) < _LONG:
        return [text]
    ends = text[:_HEAD].strip().partition("\n")[0][:300], text[-_TAIL:].strip().rpartition("\n")[2][-300:]
    return [text, *dict.fromkeys(ends)]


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
        self._pairs = set(pairwise(sequence))
        self.records, self._mean_length = index.size()
        self._frequencies = index.frequencies(set(stems.values()))
        self.length = _word_count(set(stems.values()))
        total = self.records + _PRIOR_RECORDS + 1
        # Scaled so that a term found in one record weighs 1, whatever the size of the store.
        self._weights = {
            term: math.log(total / (count + 0.5)) / math.log(total / 1.5) for term, count in self._frequencies.items()
        }
        self._everyday = {term for word, term in stems.items() if term in self._weights and is_everyday(word)}
        self._weights |= {term: min(self._weights[term], _EVERYDAY_WEIGHT) for term in self._everyday}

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
        in_title, in_body = title.split(), body.split()
        everywhere = in_title * TITLE_WEIGHT + in_body + paths.split()
        counts = Counter(filter(self._weights.__contains__, everywhere))
        if not counts:
            return 0.0, 0.0, 0
        length = len(everywhere) - len(in_title) * (TITLE_WEIGHT - 1)
        damping = _K1 * (1 - _B + _B * length / self._mean_length)
        scores = [self._weights[term] * count * (_K1 + 1) / (count + damping) for term, count in counts.items()]
        phrases = len(self._pairs.intersection(pairwise([*in_title, ".", *in_body]))) if len(counts) > 1 else 0
        of_title = counts.keys() & in_title
        worth = len(of_title) - (1 - _EVERYDAY_WEIGHT) * len(of_title & self._everyday)
        title_share = worth and worth / max(len(of_title) + _word_count(set(in_title) - of_title), _SHORTEST_TITLE)
        return sum(sorted(scores)[-_BEST_MATCHES:]), title_share, phrases
