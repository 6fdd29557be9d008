"""What can be told of a shell command from its words."""

from __future__ import annotations

_SEPARATORS = str.maketrans(dict.fromkeys("'\"`<>;()|&=,", " "))
_MOVING = {"am", "checkout", "cherry-pick", "merge", "pull", "rebase", "reset", "restore", "revert", "stash", "switch"}
_SHOWING = {
    "cat",
    "head",
    "tail",
    "sed",
    "awk",
    "less",
    "bat",
    "nl",
    "tee",
    "perl",
    "type",
    "Get-Content",
    "Set-Content",
}


def opens_files(command: str) -> bool:
    """Whether it shows or rewrites the files that it names, and does not only run, list or stage them."""
    return not _SHOWING.isdisjoint(command.partition("|")[0].translate(_SEPARATORS).split()) or " >" in command


def words(command: str) -> list[str]:
    """Also those inside quotes: a path may stand in a script that is given inline."""
    return command.translate(_SEPARATORS).split()


def moves_code(command: str) -> bool:
    """Whether it has git, or `ec rewind`, put lines into the worktree that someone wrote before."""
    said = [*words(command), "", "", ""]
    for at, word in enumerate(said[:-3]):
        if word == "ec" and said[at + 1] == "rewind":
            return True
        if word == "git":
            verb = at + (3 if said[at + 1] in ("-C", "-c") else 1)
            if said[verb] in _MOVING and not {"-b", "-c", "list", "show"}.intersection(said[verb + 1 : verb + 3]):
                return True
    return False
