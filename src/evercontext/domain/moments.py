"""Times as they are stored: ISO 8601 in UTC, to the microsecond, so that they sort as text."""

from datetime import UTC, datetime, timedelta


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def now() -> str:
    return stamp(datetime.now(UTC))


def ago(**span: float) -> str:
    return stamp(datetime.now(UTC) - timedelta(**span))


def from_epoch(seconds: float) -> str:
    return stamp(datetime.fromtimestamp(seconds, UTC))


def parse(text: str, *, end_of_day: bool = False) -> str | None:
    """An ISO date or time, local unless it names an offset. None for anything else."""
    try:
        moment = datetime.fromisoformat(text)
        return stamp(moment + timedelta(days=1, microseconds=-1) if end_of_day and len(text) <= 10 else moment)
    except (ValueError, OverflowError):
        return None


def epoch(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def is_precise(moment: str) -> bool:
    """Git keeps whole seconds."""
    return ".000000+" not in moment


def latest(moment: str) -> str:
    """The end of the second, for a time that has only whole ones."""
    return moment.replace(".000000+", ".999999+")
