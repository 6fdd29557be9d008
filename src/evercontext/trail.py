"""What hooks remember between the events of one agent's context. It holds ids and no prompt text."""

from __future__ import annotations

import os

from evercontext import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from evercontext.locations import Locations

_COMPACTED = "compacted"


class Trail:
    """An append-only file of the decisions shown, and markers for what the last prompt is still owed."""

    def __init__(self, locations: Locations, session: str, agent: str | None) -> None:
        self._folder = locations.trails
        # Ids come from outside, so they are not trusted to be file names.
        name = "".join(c if c.isascii() and (c.isalnum() or c == "-") else f"_{ord(c):x}" for c in session)
        self._path = os.path.join(self._folder, name[:150] + (f".{agent.encode().hex()[:80]}" if agent else ""))
        self._late = self._path + ".late"
        self._prompted = self._path + ".prompted"

    def shown(self) -> set[str]:
        """The decisions still in the agent's context: those shown since the last compaction."""
        return set((files.read(self._path) or b"").decode("ascii", "replace").rpartition(_COMPACTED)[2].split())

    def mark_shown(self, decision_ids: list[str]) -> None:
        self._append(decision_ids)

    def mark_compacted(self) -> None:
        self._append([_COMPACTED])

    def mark_late(self, event_name: str) -> None:
        files.ensure_folder(self._folder)
        files.write_atomically(self._late, event_name.encode())

    def take_late(self) -> str | None:
        """The inbox name of the prompt that is owed an answer. Of parallel tool calls, one gets it."""
        name = files.read(self._late)
        return name.decode() if name is not None and files.remove(self._late) else None

    def mark_prompted(self) -> None:
        files.ensure_folder(self._folder)
        files.append(self._prompted, "")

    def take_prompted(self) -> bool:
        """True once after each prompt."""
        return files.remove(self._prompted)

    def forget(self) -> None:
        files.remove(self._prompted)
        files.remove(self._path)
        files.remove(self._late)

    def _append(self, lines: list[str]) -> None:
        files.ensure_folder(self._folder)
        files.append(self._path, "".join(line + "\n" for line in lines))
