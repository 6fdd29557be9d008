"""The options that a record weighed and did not take."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

from evercontext.providers.adr import blocks
from evercontext.providers.adr.blocks import Block
from evercontext.providers.adr.document import OPENING, Document, Section
from evercontext.providers.adr.inline import plain, shortened

MAX_OPTIONS = 20

_KIND = (
    r"(?i:option|alternative|alt|approach|solution|proposal|variante?|opci[oó]n|"
    r"opção|alternativa|вариант|案|方案|選択肢)"
)
_LABEL = re.compile(rf"(?:\(?{_KIND} ?#?(\d\d?|[A-Z])(?![^\W_])|\(?(\d\d?|[A-Z])[.:)](?!\w))[\s.:：)–—-]*")
_LABELS = re.compile(rf"{_KIND}s? ?#?\(?((?:\d\d?|[A-Z])(?:(?:, | and | ?[+&] ?)(?:\d\d?|[A-Z]))*)(?![A-Za-z0-9])")
_TAKEN = (
    r"chosen|selected|accepted|adopted|preferred|recommended|proposed|winner|this adr|this decision|"
    r"gewählt|retenue?|elegida|escolhida|выбран\w*|採用|采纳"
)
_MARKED = re.compile(rf"[(\[（] ?(?:{_TAKEN})\b|(?:[-–—:←] |^)(?:{_TAKEN})(?:$|[:.,])|[✅✔✓⭐]", re.I)
_SAYS_TAKEN = re.compile(
    rf"(?:^|[.:—] )(?:{_TAKEN})(?:[.:!]|$| because| —)|\bthis is the (?:{_TAKEN})|\bwe (?:chose|choose) this", re.I
)
_REFUSED = re.compile(
    r"\b(?:rejected|refused|discarded|dismissed|ruled out|decided against|"
    r"not (?:chosen|selected|implemented)|verworfen|abgelehnt|rejetée?|"
    r"écartée?|rejeitad[oa]|descartad[oa]|rechazad[oa]|отклон\w+)\b|却下|不採用|❌",
    re.I,
)
_AGAINST = re.compile(
    r"^(?:bad|cons?|disadvantages?|drawbacks?|downsides?|negative|why not|schlecht|"
    r"nachteile?|mauvais|inconvénients|malo|contras|"
    r"desventajas|минусы|デメリット|缺点)\b[\s,:]*(?:because )?",
    re.I,
)
_ASPECT = re.compile(
    r"(?:pros?|cons?|good|bad|neutral|(?:dis)?advantages?|benefits?|drawbacks?|downsides?|summary|comparison|"
    r"conclusion|notes?|evaluation|analysis|description|verdict|why(?: not| rejected)?|reason|rejected(?: because)?|"
    r"recommendation|decision|consequences|trade-?offs?|none|n/a)\b(?: ?[:,.(]|$| matrix| table| and cons| of )",
    re.I,
)
_CHOICE = re.compile(
    r"(?:(?:chosen|selected|(?:aus)?gewählte) (?:option|alternative|solution)s?(?: is)?|"
    r"(?:option|opción|opção) (?:retenue|choisie|elegida|escogida|seleccionada|escolhida))\W{0,2}:? ",
    re.I,
)
_TAKES = re.compile(
    r"(?i)\b(?:we|but|so|therefore)(?:['’](?:ll|ve)| will| shall| have| decided to)* "
    r"(?=(?:use|go with|went with|cho+se|chosen|adopt|pick|select|opt|switch|move)(?:e?d)?\b)"
)
_FAULTED = re.compile(r"(?i)\b(?:(?:is|are|was|were) too|would|lacks?|considered|tried)\b")
_ORDINALS = ("first", "second", "third", "fourth")
_ORDINAL = re.compile(rf"(?i)\b({'|'.join(_ORDINALS)}) (?:option|alternative)")
_NEGLECTED = re.compile(
    r"\bwe decided (?:for|on|to)\b.{1,600}?\band (?:neglected|against) (.{1,600}?)(?:, to| to achieve)\b"
)
_BECAUSE = re.compile(
    r",? (?:because|since|instead of|rather than|over|and not|weil|car|porque)\b|, (?:not|as) |\(not |[.;] |。"
)
_BOLD = re.compile(r"\*\*(.+?)\*\*|__(.+?)__|\*([^*]+)\*(?=[ :.]|$)", re.S)
_BREAK = re.compile(r": |：| [-–—]+ |(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)\. |。")
_COMMON = frozenset(
    "a an the to of for and or in on with as by is be we will use using our it that this option only".split()
)


@dataclass(frozen=True)
class _Option:
    label: str  # the B of "Option B", or its place in the list
    name: str
    heading: str
    notes: list[str]

    @property
    def is_refused(self) -> bool:
        return any(_REFUSED.search(text) for text in (self.heading, *self.notes))

    @property
    def is_marked(self) -> bool:
        return bool(_MARKED.search(self.heading) or any(_SAYS_TAKEN.search(note) for note in self.notes))


def rejected(document: Document, title: str, decision: str) -> tuple[tuple[str, str | None], ...]:
    """`decision` is plain text."""
    weighed, others = _listed(document, "options"), _listed(document, "alternatives")
    details = _listed(document, "comparison") or _labelled_sections(document)
    weighed = weighed or ([] if others else details)
    chosen = _chosen(weighed, title, decision)
    found = [each for each in weighed if each not in chosen and (chosen or each.is_refused)]
    found += _not_chosen(others, title, decision) + _listed(document, "rejected")
    found = found or _neglected(document)
    reasons: dict[str, str | None] = {}
    for option in found:
        detail = [each for each in details if each != option and _likeness(option.name, each.name) >= 0.8]
        namesakes = (each for each in document.sections if each.title == option.name and not option.notes)
        detail = detail or [_option(0, each.title, _notes(document, each)) for each in islice(namesakes, 1)]
        reasons.setdefault(shortened(option.name, 160), _reason(option, detail[:1]))
    return tuple(reasons.items())[:MAX_OPTIONS]


def _neglected(document: Document) -> list[_Option]:
    """Those of a Y-statement."""
    texts = (block.text for block in document.blocks(OPENING, "summary", "decision")[:30] if "decided" in block.text)
    found = _NEGLECTED.search(" ".join(map(plain, texts))[:4_000])
    listed = re.split(r"[,;] (?:and |or )?(?![^()]*\))", found[1]) if found else []
    return [_option(0, name, []) for name in listed if name]


def _not_chosen(options: list[_Option], title: str, decision: str) -> list[_Option]:
    """A list of "alternatives" usually leaves out the one that was taken, but not always."""
    doubtful = [each for each in options if each.is_marked or not each.is_refused]
    if chosen := _named(options, decision):
        return [each for each in options if each not in chosen]
    claim = f"{_claim(title)} {_claim(decision)}"
    return [each for each in options if each not in doubtful or (decision and _likeness(each.name, claim) < 0.6)]


def _chosen(options: list[_Option], title: str, decision: str) -> list[_Option]:
    if chosen := _named(options, decision):
        return chosen
    options = [each for each in options if not _REFUSED.search(each.heading)]
    for claim in (_claim(decision), _claim(title) if decision else ""):
        scores = [_likeness(each.name, claim) for each in options]
        best = max(scores, default=0)
        if best >= 0.6 or best == sum(scores) >= 0.5:
            return [each for each, score in zip(options, scores, strict=True) if score > best - 0.25]
    return []


def _named(options: list[_Option], decision: str) -> list[_Option]:
    """Those that the record itself says that it took."""
    claim = _claim(decision)
    if _CHOICE.search(decision) and (same := [each for each in options if _words(each.name) == _words(claim)]):
        return same
    labels = {label for found in _LABELS.findall(claim) for label in re.findall(r"\d+|[A-Z]", found)}
    if numbered := [each for each in options if each.label in labels]:
        return numbered
    if marked := [each for each in options if each.is_marked and not _REFUSED.search(each.heading)]:
        return marked
    quoted = _words(claim) if _CHOICE.search(decision) else set()
    return [each for each in options if quoted and quoted <= _words(each.name)]


def _claim(text: str) -> str:
    """What the first sentence is for, without what it is against."""
    if found := _CHOICE.search(text) or _TAKES.search(text[:600]):
        text = text[found.end() :]
    elif _FAULTED.search(_BECAUSE.split(text[:400])[0]):
        return ""
    text = _ORDINAL.sub(lambda found: f"option {_ORDINALS.index(found[1].lower()) + 1}", text[:400])
    if quoted := re.match(r'["“„«]([^"“”»]+)["“”»](?! and)', text):
        return quoted[1]
    claim = _BECAUSE.split(text[:400])[0]
    return re.split(r"(?i)\b(?:not|never|reject\w*|against|from|replac\w+ (?!.* with ))\b|n't\b", claim)[0]


def _likeness(name: str, claim: str) -> float:
    """The share of the name's words that the claim has, with or without its aside."""
    said = _words(claim)
    forms = (_words(name), _words(re.split(r" \(|（|, ", name)[0]))
    return max((len(words & said) / len(words) for words in forms if words), default=0)


def _words(text: str) -> set[str]:
    found = re.findall(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+", text.lower())
    return {word.removesuffix("s")[:6] for word in found if word not in _COMMON}


def _listed(document: Document, role: str) -> list[_Option]:
    found: list[_Option] = []
    for section in [each for each in document.within(role) if each.declares][:MAX_OPTIONS]:
        parts = [each for each in document.within(role) if each.parent is section and not each.declares]
        parts = [each for each in parts if not _ASPECT.match(each.title)][:MAX_OPTIONS]
        if any(_LABEL.match(part.title) for part in parts):
            parts = [part for part in parts if _LABEL.match(part.title)]
        if parts:
            found += [_option(at, part.title, _notes(document, part)) for at, part in enumerate(parts, 1)]
        elif not (section.parent and section.parent.role == role and not section.parent.declares):
            found += _in_blocks(section.blocks[:200])
    return [option for option in found if option.name and not _ASPECT.match(option.name)][: 2 * MAX_OPTIONS]


def _labelled_sections(document: Document) -> list[_Option]:
    parts = [each for each in document.sections if re.match(_KIND, each.title) and _LABEL.match(each.title)]
    found = [_option(0, part.title, _notes(document, part)) for part in parts[:MAX_OPTIONS]]
    return [option for option in found if option.name]


def _notes(document: Document, section: Section) -> list[str]:
    notes = [plain(block.text) for block in section.blocks[:30]]
    for part in [each for each in document.sections if each.parent is section][:10]:
        notes += [part.title + ":", *(plain(block.text) for block in part.blocks[:10])]
    return notes


def _in_blocks(found: list[Block]) -> list[_Option]:
    leads = [each for each in found if each.kind == "text" and not each.depth and _is_lead(each.text)]
    items = [each for each in found if each.kind == "item"]
    leads = leads or [each for each in items if each.depth <= items[0].depth]
    if not leads:
        return _in_table([blocks.cells(each) for each in found if each.kind == "row"])
    groups: list[list[Block]] = []
    for block in found:
        if block in leads:
            groups.append([block])
        elif groups and (block.depth or groups[-1][0].kind == "text"):
            groups[-1].append(block)
    return [_item(at, group) for at, group in enumerate(groups[:MAX_OPTIONS], 1)]


def _is_lead(text: str) -> bool:
    is_named = text.startswith("**") or (re.match(_KIND, text) and _LABEL.match(text))
    return bool(is_named) and not _ASPECT.match(plain(text))


def _item(at: int, group: list[Block]) -> _Option:
    text, bold = plain(group[0].text), _BOLD.match(group[0].text)
    label = _LABEL.match(text)
    start = label.end() if label else 0
    end = len(plain(bold[0])) if bold else 0
    if end <= start:
        end = found.start() if (found := _BREAK.search(text, start)) else len(text)
    if aside := re.match(r" ?\([^()]{1,30}\)| ?[✅✔✓⭐]", text[end:]):
        end += aside.end()
    notes = [text[end:].lstrip(" .:：。,–—-"), *(plain(block.text) for block in group[1:30])]
    return _option(at, text[:end], notes)


def _in_table(rows: list[list[str]]) -> list[_Option]:
    """A table that compares has the options across the top, which is not read."""
    if not rows or not re.match(rf"{_KIND}|(?i:opt|candidate|name|tool|library)", plain(rows[0][0])):
        return []
    header = [plain(cell) for cell in rows[0]]
    return [
        _option(at, plain(row[0]), [f"{name}: {plain(cell)}" for name, cell in zip(header[1:], row[1:], strict=False)])
        for at, row in enumerate(rows[1:MAX_OPTIONS], 1)
    ]


def _option(at: int, heading: str, notes: list[str]) -> _Option:
    label = _LABEL.match(heading)
    name = heading[label.end() :] if label else re.sub(r"(?i)^(?:rejected|alternative|option): ", "", heading)
    name = re.sub(rf"(?i) ?[(\[](?:rejected|not chosen|{_TAKEN})[^()\[\]]*[)\]]| [-–—] rejected$|[❌✅]", "", name)
    return _Option(
        (label[1] or label[2]) if label else str(at), name.strip(" .:："), heading, list(filter(None, notes))
    )


def _reason(option: _Option, details: list[_Option]) -> str | None:
    notes = [note for each in (option, *details) for note in each.notes]
    # "Cons:" and its first point are one note.
    notes = [
        f"{note} {after}" if note.endswith((":", "：")) else note
        for note, after in zip(notes, [*notes[1:], ""], strict=False)
    ]
    rests = [note[found.end() :] for note in notes if (found := _REFUSED.search(note))]
    refusals = [
        rest
        for note in rests
        if (rest := re.match(r"(?:理由)?(?:[:：.,]|(?: \w+){0,2} because:?| [-–—]) ?(.{8,})", note))
    ]
    against = [note[found.end() :] for note in notes if (found := _AGAINST.match(note))]
    neutral = [note for note in notes if not re.match(r"(?i)(?:good|pros?|neutral|advantages?)\b", note)]
    reason = next(filter(None, [*(each[1] for each in refusals), *against, *neutral]), None)
    return shortened(reason.strip(), 200) if reason else None
