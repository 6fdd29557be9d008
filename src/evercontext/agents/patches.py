"""The patches of `apply_patch`, as the arguments that Claude Code's editing tools would take."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ADD, _UPDATE, _DELETE, _MOVE = "*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "
_MAX_FILES = 200


def edits_in(patch: object) -> list[dict[str, Any]]:
    """One for each file. A file that is moved is one that goes and one that is edited."""
    sections: list[tuple[str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n") if isinstance(patch, str) else ():
        if line.startswith((_ADD, _UPDATE, _DELETE, _MOVE)):
            sections.append((line, []))
        elif line.startswith("*** End Patch"):
            break
        elif sections and not line.startswith("***"):
            sections[-1][1].append(line)
    return [_edit(header, lines) for header, lines in sections[:_MAX_FILES]]


def _edit(header: str, lines: list[str]) -> dict[str, Any]:
    path = header.partition(": ")[2].strip()
    if header.startswith(_ADD):
        return {"file_path": path, "content": "".join(line[1:] + "\n" for line in lines if line.startswith("+"))}
    hunks: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), []))
        else:
            hunks[-1][1].append(line)
    edits = [
        {"below": heading, "old_string": _without("+", body), "new_string": _without("-", body)}
        for heading, body in hunks
        if body
    ]
    return {"file_path": path, "edits": edits}


def _without(sign: str, lines: list[str]) -> str:
    return "".join(line[1:] + "\n" for line in lines if not line.startswith(sign))
