"""What an agent's last reply leaves to be done, by rule."""

from __future__ import annotations

_MOST = 5
_HEADINGS = (
    *("next step", "next", "todo", "to do", "to-do", "remaining", "still to do", "left to do", "follow-up"),
    *("open question", "open item", "open issue", "not done", "not yet done", "outstanding", "what's left"),
    *("what's next", "what remains", "suggested next step", "remaining work", "remaining step", "still open"),
)
_OPENINGS = (
    *("next,", "next:", "next i ", "next we ", "next step", "the next step", "next up", "todo:", "remaining:"),
    *("what remains", "what's left", "still to do", "left to do", "i haven't", "i have not", "i couldn't"),
    *("i could not", "i was unable", "i wasn't able"),
)
_INSIDE = (" still need", " still fail", " remains to be ", " remain to be ", " not yet ", " is still missing")


def of_reply(reply: str) -> list[str]:
    """The list under a heading such as "Next steps", sentences that say as much, and a closing question."""
    found: list[str] = []
    listing, last = False, ""
    for line in _prose(reply[-20_000:]):
        item = _item(line)
        if _is_heading(line):
            listing = True
        elif listing and item:
            found.append(item)
        else:
            listing = False
            sentences = _sentences(item or line)
            found += filter(_is_open, sentences)
            last = sentences[-1]
            continue
        last = ""
    question = [last] if last.rstrip("*_").endswith(("?", "\uff1f")) else []
    return list(dict.fromkeys(found[: _MOST - len(question)] + question))


def _prose(reply: str) -> list[str]:
    return [line.strip() for part in reply.split("```")[::2] for line in part.splitlines() if line.strip()]


def _item(line: str) -> str | None:
    mark, _, rest = line.partition(" ")
    is_item = mark in ("-", "*", "•", "+") or (mark[:-1].isdigit() and mark[-1] in ".)")
    return rest.strip().removeprefix("[ ] ") if is_item and rest.strip() else None


def _is_heading(line: str) -> bool:
    words = line.strip("#*_: ").lower().replace("\u2019", "'")
    return words in _HEADINGS or words[:-1] in _HEADINGS or (line.rstrip("*").endswith(":") and _is_open(line))


def _sentences(line: str) -> list[str]:
    for end in ".?!":
        line = line.replace(end + " ", end + "\n")
    return line.replace("e.g.\n", "e.g. ").replace("i.e.\n", "i.e. ").split("\n")


def _is_open(sentence: str) -> bool:
    words = sentence.replace("*", "").strip().lower().replace("\u2019", "'")
    return words.startswith(_OPENINGS) or any(each in words for each in _INSIDE)
