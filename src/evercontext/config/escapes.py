"""What a backslash was meant for, where JSON or TOML has taken it for an escape of its own."""

_PATH = str.maketrans({"\\": "/", "\b": "/b", "\t": "/t", "\n": "/n", "\f": "/f", "\r": "/r"})


def pattern(read: str) -> str:
    """Between double quotes, a word boundary becomes a backspace, and the pattern then matches nothing."""
    return read.replace("\b", r"\b")


def path(read: str) -> str:
    """As Windows writes one. The backslash before `tests` becomes a tab."""
    return read.translate(_PATH)
