"""What a decision can be tied to, and which paths such an anchor covers."""

from __future__ import annotations

FILE, FOLDER, GLOB, SYMBOL = PATH_KINDS = ("file", "folder", "glob", "symbol")
COMMIT, CHECKPOINT = "commit", "checkpoint"


def kind_of(target: str) -> str:
    """By the spelling of a repository-relative target. Brackets are literal, as in `app/[id]/page.tsx`."""
    if "::" in target:
        return SYMBOL
    if "*" in target or "?" in target:
        return GLOB
    return FOLDER if target.endswith("/") else FILE


def path_of(target: str) -> str:
    return target.partition("::")[0]


def folders_above(path: str) -> list[str]:
    """`a/b/c.py` gives `a/` and `a/b/`."""
    return [path[: at + 1] for at, character in enumerate(path) if character == "/"]


def covers(target: str, path: str) -> bool:
    kind = kind_of(target)
    if kind == GLOB:
        return glob_matches(target, path)
    return path.startswith(target) if kind == FOLDER else path_of(target) == path


def overlap(target: str, asked: str) -> bool:
    """Whether the target covers the path that is asked about, or lies in that folder or glob."""
    return covers(target, path_of(asked)) or covers(asked, path_of(target))


def glob_matches(pattern: str, path: str) -> bool:
    """As in .gitignore: `*` stays within a folder, `**` crosses them, a match on a folder takes in its files,
    and a pattern without an inner slash matches at any depth.
    """
    pattern = pattern.rstrip("/")
    parts = path.split("/")
    reached = {0}  # how many parts of the path the pattern so far can account for
    for segment in pattern.lstrip("/").split("/") if "/" in pattern else ("**", pattern):
        if segment == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and name_matches(segment, parts[at])}
        if not reached:
            return False
    return True


def name_matches(pattern: str, name: str) -> bool:
    """`*` and `?` in one name."""
    if "*" not in pattern and "?" not in pattern:
        return pattern == name
    from fnmatch import fnmatchcase  # its translation does not backtrack, whatever the pattern

    return fnmatchcase(name, pattern.replace("[", "[[]"))
