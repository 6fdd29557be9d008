"""Source without its layout: what must differ for a change to be more than one of white space."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from evercontext.domain.fingerprints import squeezed

_DOUBLE, _SINGLE = rb'"(?:[^"\\\n]|\\.)*+"', rb"'(?:[^'\\\n]|\\.)*+'"
_SLASH_COMMENT = rb"//[^\n]*|/\*(?:[^*]|\*(?!/))*+"
_TRIPLE = rb'"""(?:[^"\\]|\\.|"(?!""))*+"{0,3}' + rb"|'''(?:[^'\\]|\\.|'(?!''))*+'{0,3}"


def _tokens(passed_over: bytes, strings: bytes, marks: bytes = b"(?!)") -> re.Pattern[bytes]:
    return re.compile(b"(%b)|(%b)|(%b)" % (passed_over, strings, marks), re.DOTALL)


_PYTHON = _tokens(rb"#[^\n]*|\\\r?\n|" + _TRIPLE, _DOUBLE + b"|" + _SINGLE, rb"[()\[\]{}]")
_SCRIPT = _tokens(_SLASH_COMMENT + rb"|`(?:[^`\\]|\\.)*+`?", _DOUBLE + b"|" + _SINGLE)
_RUST = _tokens(_SLASH_COMMENT, _DOUBLE + b"|'.'")  # any other quote starts a lifetime
_BY_SUFFIX = {
    **dict.fromkeys((".py", ".pyi"), _PYTHON),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".go", ".java"), _SCRIPT),
    ".rs": _RUST,
}


def essence(path: str, data: bytes) -> bytes:
    """The text with no white space; then where its strings have some, and how deep its lines are nested."""
    suffix = os.path.splitext(path)[1].lower()
    strings: list[bytes] = []
    depths: Iterator[int] = iter(())
    if tokens := _BY_SUFFIX.get(suffix):
        code = _skeleton(tokens, data, strings)
        depths = _depths(code, b" \t") if tokens is _PYTHON else depths
    elif suffix in (".yaml", ".yml"):  # a list may stand level with its key
        depths = _depths(re.sub(rb"(?m)(?:^|[ \t])#.*", b"", data), b" \t-")
    return b"\0".join([squeezed(data), *strings, bytes(min(depth, 255) for depth in depths)])


def _skeleton(tokens: re.Pattern[bytes], data: bytes, strings: list[bytes]) -> bytes:
    """A line per statement, without comments or what is in strings and brackets. Spaced strings go to `strings`."""
    kept, at, brackets = [], 0, 0
    for token in tokens.finditer(data):
        if not brackets:
            kept += [data[at : token.start()], b"" if token[0][:1] in b"#\\" else b"_"]
        at = token.end()
        if token[2] and len(words := token[2].split()) > 1:
            strings.append(b" ".join(words))
        elif token[3]:
            brackets = max(0, brackets + (1 if token[3] in b"([{" else -1))
    return b"".join([*kept, data[at:]])


def _depths(code: bytes, indentation: bytes) -> Iterator[int]:
    """For each line, how many blocks are open: a line that ends in a colon opens one."""
    opened: list[int] = []
    for line in code.expandtabs().splitlines():
        if text := line.lstrip(indentation):
            while opened and opened[-1] >= len(line) - len(text):
                opened.pop()
            yield len(opened)
            opened += [len(line) - len(text)] * text.rstrip().endswith(b":")
