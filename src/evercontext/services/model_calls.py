"""The language model that the user has set, within its daily cap."""

from __future__ import annotations

from sqlalchemy.orm import Session

from evercontext.domain import moments
from evercontext.errors import ModelError
from evercontext.providers.language_models import LanguageModel
from evercontext.services.project import Data, Project
from evercontext.store import meta

_CALLS = "model_calls"  # the day, and how many were made on it


def configured(project: Project) -> LanguageModel | None:
    settings = project.config
    backend, name = settings.text("futures.default_backend"), settings.text("futures.default_model")
    address, seconds = settings.text("futures.base_url"), settings.integer("futures.timeout_seconds")
    return LanguageModel(backend, name, address, seconds) if backend else None


def ask(project: Project, model: LanguageModel, instructions: str, text: str) -> str:
    """`text` is redacted whatever the settings. The call is counted first, so that one that hangs counts too."""
    model.check()
    with project.db.write() as db:
        made = _made_today(db)
        if made >= project.config.integer("futures.daily_calls"):
            raise ModelError(f"Today's {made:,} model calls are used up (futures.daily_calls).")
        meta.put(db, _CALLS, f"{moments.now()[:10]} {made + 1}")
    return model.ask(instructions, project.privacy_with({}, outbound=True).clean(text))


def state_of(project: Project) -> Data | None:
    if (model := configured(project)) is None:
        return None
    with project.db.read() as db:
        calls = {"calls_today": _made_today(db), "daily_calls": project.config.integer("futures.daily_calls")}
    return {"backend": model.backend, "model": model.name or None} | calls


def _made_today(db: Session) -> int:
    day, _, count = (meta.get(db, _CALLS) or "").partition(" ")
    return int(count) if day == moments.now()[:10] else 0
