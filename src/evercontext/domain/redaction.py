"""Finding secrets in text without mangling the code around them. Every pattern here runs in linear time."""

from __future__ import annotations

import re

from evercontext.domain import assignments

REDACTED = "[REDACTED]"

_VENDOR_KEYS = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",  # AWS
    r"gh[pousr]_[A-Za-z0-9]{20,}",  # GitHub
    r"github_pat_\w{20,}",
    r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}",  # GitLab
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}",  # Anthropic, OpenAI, OpenRouter
    r"sk-[A-Za-z0-9]{20,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{12,}",  # Stripe
    r"whsec_[A-Za-z0-9+/=]{20,}",
    r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}",  # Slack
    r"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
    r"AIza[\w-]{30,}",  # Google
    r"ya29\.[\w-]{20,}",
    r"GOCSPX-[\w-]{20,}",
    r"(?:npm|hf|gsk|shpat|shpss|dop_v1|lin_api)_[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{30,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",  # SendGrid
    r"hvs\.[\w-]{24,}",  # Vault
    r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    r"(?<!_)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JWT
)
# A token starts a word, or follows an escape such as the \n of a pasted JSON string.
_TOKEN = re.compile(rf"(?:(?<![A-Za-z0-9-])|(?<=\\[nrt]))(?:{'|'.join(_VENDOR_KEYS)})", re.ASCII)

_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_TO_END = re.compile(r"(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{0,40}-----")
_KEY_WITHOUT_END = re.compile(r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info|Version):[^\n\\]*))*+")

# Each keeps its first group and redacts its second.
_CREDENTIALS = (
    re.compile(r"(://[^\s:/@]{0,128}+:)(?!\d+/)([^\s/]{1,256}|[^\s@]{1,128})(?=@[\w\[])"),  # a password in a URL
    re.compile(r"(://)([A-Za-z0-9]{32,256})(?=@\w)"),  # a token in the place of a user
    re.compile(r"(curl\b[^\n]{0,200}? (?:-u|--user) ?[\"']?[\w.@-]{1,64}:)([^\s\"']+)"),
    re.compile(r"((?:mysql|mariadb)\w{0,5} (?:[^\n]{0,200}? )?-p[\"']?)([^\s\"']+)"),
    re.compile(r"(?i)(authorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?:bearer|basic|token) +)([\w.~+/=-]{8,})"),
)
# In prose, "bearer authentication" is two words.
_BEARER = re.compile(r"(?i)(bearer +)([\w.~+/=-]{12,})")


def redact(text: str) -> str:
    text = _TOKEN.sub(REDACTED, _without_key_blocks(text))
    for pattern in _CREDENTIALS:
        text = pattern.sub(lambda hit: hit[0] if assignments.PLACEHOLDER.match(hit[2]) else hit[1] + REDACTED, text)
    text = _BEARER.sub(lambda hit: hit[1] + REDACTED if assignments.looks_random(hit[2]) else hit[0], text)
    pieces, kept = [], 0
    for start, end in assignments.secret_spans(text):
        pieces += [text[kept:start], REDACTED]
        kept = end
    return "".join(pieces) + text[kept:]


def is_named_secret(name: str, value: str) -> bool:
    return redact(f'{name}="{value}"') == f'{name}="{REDACTED}"'


def _without_key_blocks(text: str) -> str:
    """A block that lost its last line to a size cap or a careless paste is still a key."""
    pieces, at = [], 0
    while start := _KEY_START.search(text, at):
        body = _KEY_TO_END.match(text, start.end()) or _KEY_WITHOUT_END.match(text, start.end())
        is_code = not body or (re.search("[\"']", body[0]) and not re.search("[A-Za-z0-9+/]{16}", body[0]))
        end = body.end() if body and not is_code else start.end()
        pieces += [text[at : start.start()], REDACTED if end > start.end() else start[0]]
        at = end
    return "".join(pieces) + text[at:]
