"""The inbox: one file per event, so that a hook never waits for the store."""

from __future__ import annotations

import json
import os
import time

from evercontext import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from evercontext.locations import Locations

    Event = dict[str, Any]

# Events that this version could not apply must get another suffix, so that it leaves them where they are.
_SUFFIX = ".json"
# `ec doctor` fires real hooks under such a session id. Their events are never stored.
PROBE_SESSION = "ec-doctor-"


def put(locations: Locations, event: Event) -> str:
    """Write the event and return its name. Names sort by time, and are the ids that make replay harmless."""
    now = time.time_ns()
    name = f"{now:020d}-{os.urandom(6).hex()}{_SUFFIX}"
    body = json.dumps({**event, "time": now / 1e9}).encode()
    files.write_atomically(os.path.join(files.ensure_folder(locations.inbox), name), body)
    return name


def pending(locations: Locations) -> list[str]:
    return [name for name in files.names_in(locations.inbox) if name.endswith(_SUFFIX)]


def read(locations: Locations, name: str) -> bytes | None:
    return files.read(os.path.join(locations.inbox, name))


def remove(locations: Locations, name: str) -> None:
    files.remove(os.path.join(locations.inbox, name))
