"""Writing and decoding files safely."""

import os

TEMPORARY = ".ec-tmp-"
_BINARY = getattr(os, "O_BINARY", 0)


def write_atomically(path: str, data: bytes, mode: int = 0o600) -> None:
    """Readers see the old file or the new one, never a part."""
    temporary = os.path.join(os.path.dirname(path), TEMPORARY + os.urandom(6).hex())
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        if mode != 0o600:
            os.chmod(temporary, mode)
        os.replace(temporary, path)
    except OSError:
        remove(temporary)
        raise


def rewrite(path: str, data: bytes, mode: int = 0o644) -> None:
    """Replace a file that is the user's, keeping its permissions and any link to it. `mode` is for a new file."""
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    write_atomically(target, data, os.stat(target).st_mode & 0o7777 if os.path.exists(target) else mode)


def append(path: str, text: str) -> None:
    """One write to an owner-only file, so that parallel hooks do not interleave."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | _BINARY, 0o600)
    try:
        os.write(descriptor, text.encode("utf-8", "replace"))
    finally:
        os.close(descriptor)


def read(path: str) -> bytes | None:
    """The file's bytes, or None if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def remove(path: str) -> bool:
    """Whether this call removed the file. Of several racing callers, one wins."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        return False
    return True


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except FileNotFoundError:
        return []


def ensure_folder(path: str) -> str:
    """Make one owner-only folder. Never its parents: a repository that was deleted stays deleted."""
    try:  # noqa: SIM105 (contextlib is not loaded on the hook path)
        os.mkdir(path, 0o700)
    except FileExistsError:
        pass
    return path


def decode(data: bytes) -> str:
    """Text as editors and PowerShell save it: UTF-8, or UTF-16, with or without a mark. Line ends become LF.

    Raises UnicodeDecodeError for anything else, also for both in one file, which `>>` makes in two shells.
    """
    encoding = encoding_of(data)
    text = data.decode(encoding)
    if "\0" in text or (data.endswith(b"\n") and not text.endswith("\n")):
        at = len(text.partition("\0")[0].encode(encoding))
        raise UnicodeDecodeError(encoding, data, at, at + 1, "binary, or two encodings in one file")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(start: bytes) -> str:
    if start[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8"
