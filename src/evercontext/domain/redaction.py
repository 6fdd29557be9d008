"""Finding secrets in text without mangling the code around them. Every pattern here runs in linear time."""

from __future__ import annotations

import re

from evercontext.domain import stopwords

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
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JWT
)
# A token starts a word, or follows an escape such as the \n of a pasted JSON string.
_TOKEN = re.compile(rf"(?:(?<![A-Za-z0-9-])|(?<=\\[nrt]))(?:{'|'.join(_VENDOR_KEYS)})", re.ASCII)

_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_TO_END = re.compile(r"(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{0,40}-----")
_KEY_WITHOUT_END = re.compile(r"(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info|Version):[^\n\\]*))*+")

_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,128}+:)([^\s/]{1,256})(?=@[\w\[])")
_AUTHORIZATION = re.compile(r"(?i)\b((authorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?)?(?:bearer|basic) +)([\w.~+/=-]{8,})")

# The secret word must end the name: `db_password` holds one, while `token_count` and `max_tokens` do not.
_ASSIGNMENT = re.compile(
    r"""(?ix)
    (?P<name> pass(?:word|wd|phrase) | [_.-](?:pass|pwd?) | (?<=;)pwd | secret | token | credentials?
            | (?:api|access|secret|private|account|signing|encryption|auth|master)[_-]?key(?:[_-]base)? )
    (?P<link> \\?["']?\]?[ \t]{0,40} (?: :[ \t]?(?:str|string)[ \t]?= | := | => | =(?!=) | :(?!:) ) [ \t]{0,40}
            | [ ]is[ ] | [ ] )
    (?: (?P<quote>\\?["'`]) (?P<quoted>[^\n]{0,2000}?) (?<!\\)(?P=quote) | (?P<open>["']?)(?P<bare>[^\s"'`]{1,2000}) )
    """
)
_PLACEHOLDER = re.compile(r"\$[{(]|\$[A-Z_]+$|\$[a-z_]+$|%\(|%\w+%$|%s$|\{|<|[*x.…]+$|\[(?:REDACTED|FILTERED)\]")
_EXPRESSION = re.compile(r"[&*!@$]?[A-Za-z_][\w$]*+(?:[(\[<]|(?:\??\.|::|->)[A-Za-z_]\w{0,39}(?:$|[^\w-]))|[(\[{]")
_NOT_VALUES = frozenset(
    """
    str string bytes int bool boolean number text none null nil undefined true false any optional required await new
    self this value varchar secretstr option lambda function not
    """.split()
)


def redact(text: str) -> str:
    text = _TOKEN.sub(REDACTED, _without_key_blocks(text))
    text = _URL_PASSWORD.sub(lambda found: found[0] if _PLACEHOLDER.match(found[2]) else found[1] + REDACTED, text)
    text = _AUTHORIZATION.sub(_authorization, text)
    return _without_assigned_secrets(text)


def is_named_secret(name: str, value: str) -> bool:
    return redact(f'{name}="{value}"') == f'{name}="{REDACTED}"'


def _without_key_blocks(text: str) -> str:
    """A block that lost its last line to a size cap or a careless paste is still a key."""
    pieces, at = [], 0
    while start := _KEY_START.search(text, at):
        body = _KEY_TO_END.match(text, start.end()) or _KEY_WITHOUT_END.match(text, start.end())
        end = body.end() if body else start.end()
        pieces += [text[at : start.start()], REDACTED if end > start.end() else start[0]]
        at = end
    return "".join(pieces) + text[at:]


def _authorization(found: re.Match[str]) -> str:
    """In prose, "bearer authentication" is two words. After the header's name, anything is a credential."""
    value = found[3]
    return found[1] + REDACTED if found[2] or (len(value) >= 12 and _looks_random(value)) else found[0]


def _without_assigned_secrets(text: str) -> str:
    pieces, kept, at = [], 0, 0
    while found := _ASSIGNMENT.search(text, at):
        at = found.end("name")  # a harmless value may hold the next assignment
        if span := _secret_span(text, found):
            pieces += [text[kept : span[0]], REDACTED]
            kept = at = span[1]
    return "".join(pieces) + text[kept:]


def _secret_span(text: str, found: re.Match[str]) -> tuple[int, int] | None:
    """Where the assigned value stands, if it is a literal secret and not code."""
    is_password = "pass" in found["name"].lower() or "pw" in found["name"].lower()
    before = text[max(0, found.start() - 40) : found.start()]
    is_flag = bool(re.search(r"(?:^|\s)--[\w-]*$", before))
    spoken = found["link"] in (" ", " is ") and not is_flag
    if spoken and (found["link"] == " " or not is_password):
        return None
    if found["quote"]:
        return found.span("quoted") if _is_quoted_secret(found["name"], found["quoted"]) else None
    start, value = found.start("bare"), found["bare"]
    if before.endswith(("?", "&")) or re.search(r"[?&]\w+$", before):  # a query string
        value = value.partition("&")[0]
    stripped = value.rstrip(",;.)]}\\")
    if not stripped or _PLACEHOLDER.match(value) or _EXPRESSION.match(stripped):
        return None
    if _looks_random(stripped) and len(stripped) >= (4 if is_password else 6):
        return start, start + len(stripped)
    # A plain word is a variable in code, and a secret in an environment file, a flag or YAML.
    word = stripped.lower()
    if spoken or word in _NOT_VALUES or word in stopwords.ENGLISH or found["name"].lower().strip("_.-") in word:
        return None
    in_code = value[len(stripped) :][:1] in (",", ")", "]", "}") or found["link"].startswith(" =")
    in_environment = found["link"] == "=" and found["name"].isupper()
    plain_setting = (is_password or (is_flag and found["link"] == "=")) and "_" not in word
    literal = not in_code and len(word) >= 4 and (in_environment or plain_setting or "-" in word[1:])
    return (start, start + len(stripped)) if literal else None


def _is_quoted_secret(name: str, value: str) -> bool:
    if not value.strip() or _PLACEHOLDER.match(value) or value.lower() == name.lower().strip("_.-"):
        return False
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value):  # the name of an environment variable
        return False
    if name.lower() in ("token", "credential", "credentials"):  # parsers have tokens too, and fetch() has credentials
        return " " not in value and (len(value) >= 16 or (len(value) >= 6 and _looks_random(value)))
    return True


def _looks_random(value: str) -> bool:
    """Holds a digit or a symbol, or changes case more often than an identifier does."""
    if re.fullmatch(r"[a-z]+(?:_[a-z]+)+\d?|(?:token|secret|password|key|u?int|u|i)\d{1,2}", value):
        return False
    return bool(re.search(r"[0-9!@#$%^&*+]", value)) or len(re.findall(r"[a-z][A-Z]", value)) * 5 > len(value) + 4
