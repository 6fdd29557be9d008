"""The one filter that text passes on its way into the store."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from evercontext.config import Config
from evercontext.domain import redaction
from evercontext.domain.text import clip, storable
from evercontext.providers.patterns import Patterns


class Privacy:
    def __init__(self, settings: Config, report: Callable[[str], None]) -> None:
        def timed_out(pattern: str) -> None:
            report(f"the pattern {pattern!r} ran out of time, so a text was withheld")

        self._filter_secrets = settings.flag("security.filter_secrets")
        self._secrets = Patterns(settings.strings("security.patterns"), timed_out)
        self._filtered = Patterns(settings.exclusions("redact_patterns"), timed_out)
        self._excluded = Patterns(settings.exclusions("content_patterns"), timed_out)

    def excludes(self, text: str) -> bool:
        return self._excluded.found_in(text)

    def clean(self, text: str, limit: int | None = None) -> str:
        """Redacted first and cut second, so that no secret is cut out of its pattern's reach."""
        text = self._filtered.replace(storable(text), "[FILTERED]")
        if self._filter_secrets:
            text = redaction.redact(self._secrets.replace(text, redaction.REDACTED))
        return text if limit is None else clip(text, limit)

    def clean_optional(self, text: str | None, limit: int | None = None) -> str | None:
        return self.clean(text.strip(), limit) if text and text.strip() else None

    def clean_json(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.clean(value)
        if isinstance(value, list):
            return [self.clean_json(item) for item in value]
        if isinstance(value, dict):
            return {self.clean(str(key)): self._clean_member(str(key), item) for key, item in value.items()}
        return value

    def _clean_member(self, key: str, value: Any) -> Any:
        """A value can be a secret by its name alone, as in {"password": "…"}."""
        cleaned = self.clean_json(value)
        named = self._filter_secrets and isinstance(cleaned, str) and redaction.is_named_secret(key, cleaned)
        return redaction.REDACTED if named else cleaned
