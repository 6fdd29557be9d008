"""From evidence to a confidence in 0..1, scaled so that 0.4 is the operating point.

The weights come from benchmarks/fit.py. docs/ranking.md gives the method.
"""

from __future__ import annotations

import math

from evercontext.domain import anchors

OPERATING_POINT = 0.4
FEATURES = ("bm25", "title", "phrases", "cosine", "length", "excess", "records", "bias")
_USUAL_TERMS = 30  # beyond this, a prompt is mostly something pasted, and matches by chance

HYBRID = (2.46, 3.48, 0.84, 4.99, -0.2, -2.15, -0.4, -3.23)
LEXICAL = (2.97, 4.78, 0.88, 0.0, -0.34, -2.66, -0.26, -3.02)
SEMANTIC = (0.0, 0.0, 0.0, 15.19, 0.0, 0.0, -0.67, -4.78)  # lets a paraphrase through with no word in common

# How sure one anchor that covers a file in hand makes us. Set by judgement, not fitted.
ANCHORS = {anchors.FILE: 0.7, anchors.SYMBOL: 0.7, anchors.COMMIT: 0.7, anchors.GLOB: 0.45, anchors.FOLDER: 0.45}


class Evidence:
    """What speaks for one record. `cosine` is None where the record or the query has no vector."""

    def __init__(self, match: tuple[float, float, int], cosine: float | None, length: float, records: int) -> None:
        self.bm25, self.title, self.phrases = match
        self.cosine = cosine
        self.length = length
        self.records = records
        self.anchors = 0.0
        self.literal = False

    def add_anchor(self, kind: str) -> None:
        """The best anchor counts in full, and each other one a little."""
        strength = ANCHORS.get(kind, 0.0)
        best, other = max(self.anchors, strength), min(self.anchors, strength)
        self.anchors = min(0.95, best + (1 - best) * other / 4)

    def features(self) -> tuple[float, ...]:
        size = math.log(max(self.length, 1)), math.log(max(self.length / _USUAL_TERMS, 1)), math.log(self.records)
        return math.log1p(self.bm25), self.title, math.log1p(self.phrases), self.cosine or 0.0, *size, 1.0

    def confidence(self, nudge: float = 0.0) -> float:
        """Text and anchors are independent witnesses: either can be enough."""
        if self.cosine is None and not self.bm25:
            return self.anchors
        features = self.features()
        models = (LEXICAL,) if self.cosine is None else (HYBRID, SEMANTIC)
        margin = max(sum(weight * value for weight, value in zip(model, features, strict=True)) for model in models)
        odds = math.exp(margin + nudge) * OPERATING_POINT / (1 - OPERATING_POINT)
        return 1 - (1 - self.anchors) / (1 + odds)
