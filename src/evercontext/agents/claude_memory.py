"""The instruction files that an agent loads by itself, and whether they already say something."""

from __future__ import annotations

import os

from evercontext import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OWN = ("CLAUDE.md", "CLAUDE.local.md", os.path.join(".claude", "CLAUDE.md"))
_FALLBACK = "AGENTS.md"  # read only where none of those is found
_OVERRIDE = "AGENTS.override.md"  # Codex reads it in place of the AGENTS.md beside it
_MAX_FILES, _MAX_BYTES = 60, 500_000
_TELLING = 25  # characters. A shorter title could stand in those files by chance
_NOT_WORDS = bytes(code for code in range(128) if not chr(code).isalnum())


class Memory:
    """Of a session that was launched in `folder`, inside `root`; or, `at_file`, that opens a file there.

    `names` are the files of another agent than Claude Code. What those import is not counted on.
    """

    def __init__(self, root: str, folder: str, at_file: bool = False, names: tuple[str, ...] = ()) -> None:
        self._at_file, self._names = at_file, names
        self._folders = [root]
        inside = os.path.relpath(folder, root).split(os.sep) if folder.startswith(root + os.sep) else []
        for name in inside:
            self._folders.append(os.path.join(self._folders[-1], name))
        self._said: bytes | None = None

    def covers(self, record: dict[str, Any]) -> bool:
        """Whether they say all that its entry would: it was learned from such a file, or is only a title."""
        is_rule = record["origin"] and record["origin"].get("source_type") == "rule"
        is_bare = not (record["rationale"] or record["rejected_alternatives"]) and len(record["title"]) > _TELLING
        return bool(is_rule or is_bare) and self.says(record["title"].removeprefix("Avoid: ").rstrip("…"))

    def says(self, text: str) -> bool:
        """Whatever its markup, case and line breaks."""
        if self._said is None:
            self._said = _essence("".join(map(_without_link_targets, self._texts())))
        return bool(self._said) and _essence(text) in self._said

    def _texts(self) -> list[str]:
        if self._names:
            found = self._found(self._names)
            return [_text(path) for path in found if path.replace("AGENTS.md", _OVERRIDE) not in set(found) - {path}]
        waiting = self._found(_OWN) or self._found((_FALLBACK,))
        for folder in self._folders:
            rules = os.walk(os.path.join(folder, ".claude", "rules"))
            waiting += [
                os.path.join(where, name) for where, _, names in rules for name in names if name.endswith(".md")
            ]
        texts = []
        for at, path in enumerate(waiting):
            text = _text(path) if at < _MAX_FILES and path not in waiting[:at] else ""
            if self._at_file or not (
                text.startswith("---") and "\npaths:" in text.partition("\n---")[0]
            ):  # that one waits for a file
                texts.append(text)
                named = (part.split(None, 1)[0].rstrip(".,;:)") for part in text.split("@")[1:200] if part[:1].strip())
                imported = (os.path.normpath(os.path.join(os.path.dirname(path), name)) for name in named)
                waiting += filter(os.path.isfile, imported)
        return texts

    def _found(self, names: tuple[str, ...]) -> list[str]:
        return list(filter(os.path.isfile, (os.path.join(folder, name) for folder in self._folders for name in names)))


def _text(path: str) -> str:
    try:
        return (
            files.decode(files.read(path) or b"") if os.path.isfile(path) and os.path.getsize(path) < _MAX_BYTES else ""
        )
    except (OSError, ValueError):
        return ""


def _without_link_targets(text: str) -> str:
    first, *rest = text.split("](")
    return first + "".join(part.partition(")")[2] for part in rest)


def _essence(text: str) -> bytes:
    return text.lower().encode("utf-8", "ignore").translate(None, _NOT_WORDS)
