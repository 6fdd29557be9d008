"""The meaning of a query without loading a model: the sum of its words' vectors, looked up in a table."""

from __future__ import annotations

import math
import os
import sqlite3
from operator import mul

from evercontext.domain.terms import stem
from evercontext.locations import cache_home
from evercontext.recall.index import Index, connect_read_only


def word_table_path(name: str) -> str:
    return os.path.join(cache_home(), name)


def query_vector(index: Index, words: list[str]) -> list[int] | None:
    """None where ranking must be lexical: no word table, or one that knows too few of the words."""
    name = index.word_table_name()
    if not name or not words:
        return None
    try:
        table = connect_read_only(word_table_path(name), immutable=True)  # it appears whole and never changes
        try:
            marks = ",".join("?" * len(words))
            known = dict(table.execute(f"SELECT word, vector FROM words WHERE word IN ({marks})", words))
        finally:
            table.close()
    except sqlite3.Error:  # a cache, and so safe to delete or to lose
        return None
    known |= index.own_words([stem(word) for word in words if word not in known])
    if len(known) * 3 < len(words):
        return None
    return list(map(sum, zip(*(memoryview(vector).cast("b") for vector in known.values()), strict=True)))


def nearest(index: Index, query: list[int], limit: int) -> list[int]:
    """The records whose vectors agree with the query in the most signs: a cheap first cut."""
    signs = int("".join("1" if value > 0 else "0" for value in query), 2)
    from_bytes = int.from_bytes
    distances = [((from_bytes(bits) ^ signs).bit_count(), number) for number, bits in index.signs()]
    distances.sort()
    return [number for _, number in distances[:limit]]


def cosines(index: Index, query: list[int], numbers: set[int]) -> dict[int, float]:
    """For those of the records that have been embedded."""
    length = math.hypot(*query)
    found = {}
    for number, blob in index.vectors(numbers).items():
        vector = memoryview(blob).cast("b").tolist()
        found[number] = sum(map(mul, query, vector)) / (length * math.hypot(*vector) or 1)
    return found
