"""The schema that this version reads and writes. Hooks need it too, and cannot load the store's libraries."""

from evercontext.errors import StoreError

REVISION = "0009"


def refuse_newer(stored: str | None) -> None:
    if stored is not None and stored > REVISION:
        raise StoreError(f"The store was written by a newer EverContext (schema {stored[:20]}). Upgrade `ec`.")


def is_known(stored: str) -> bool:
    return len(stored) == len(REVISION) and stored.isdigit() and "0000" < stored <= REVISION
