"""Fit the weights in recall/confidence.py, and validate them by leaving one repository out.

    python -m benchmarks.fit DATA

DATA holds one folder per repository, with decisions.jsonl (id, title, rationale, files) and queries.jsonl (prompt,
kind, and `relevant`: the ids that it concerns, if any). The evidence comes from the real ranker over real stores.
Each repository is stored whole, in tens and in ones, with full and with short rationales, because users' stores are
smaller and terser than a mature project's ADR folder.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evercontext.config.keys import DEFAULT_MODEL
from evercontext.providers import encoders
from evercontext.recall import ranker
from evercontext.recall.confidence import FEATURES
from evercontext.recall.index import Index
from evercontext.recall.ranker import Signals, gather
from evercontext.services import embedding, settings, setup
from evercontext.services.decision_import import import_decisions
from evercontext.services.decision_views import list_decisions
from evercontext.services.project import Project, locate, no_progress

# The share of unrelated prompts that may get anything, by the size of the store. A small store has less to offer.
NOISE = {"1": 0.02, "10": 0.04, "all": 0.06}
SEMANTIC_SHARE = 0.15  # of that noise, for the route that needs no word in common
QUIET_WEIGHT = 5.0  # being wrong where nothing applies is worse than ranking a neighbour too high
USES = {
    "HYBRID": ("bm25", "title", "phrases", "cosine", "length", "excess"),
    "LEXICAL": ("bm25", "title", "phrases", "length", "excess"),
    "SEMANTIC": ("cosine",),
}
BM25, COSINE, RECORDS, BIAS = (FEATURES.index(name) for name in ("bm25", "cosine", "records", "bias"))


@dataclass
class Case:
    """One prompt against one store: a row of features and a label per candidate."""

    repository: str
    size: str
    style: str
    quiet: bool
    records: int
    rows: np.ndarray
    labels: np.ndarray
    embedded: bool


class RememberingEncoder:
    """The same texts come up in many stores."""

    ascii_only = True

    def __init__(self, real):
        self.real, self.tokens, self.known = real, real.tokens, {}

    def encode(self, texts):
        new = [text for text in dict.fromkeys(texts) if text not in self.known]
        self.known.update(zip(new, self.real.encode(new), strict=True))
        return np.array([self.known[text] for text in texts])


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def cases_of(folder, scratch):
    decisions, queries = read_rows(folder / "decisions.jsonl"), read_rows(folder / "queries.jsonl")
    chance = random.Random(0)
    quiet = [query for query in queries if not query["relevant"]]
    cited = {each for query in queries for each in query["relevant"]}
    for style in ("full", "short"):
        chance.shuffle(decisions)
        stores = [("all", decisions)]
        stores += [("10", decisions[at : at + 10]) for at in range(0, len(decisions) - 9, 10)]
        stores += [("1", [decision]) for decision in decisions if decision["id"] in cited]
        for size, held in stores:
            ids = {decision["id"] for decision in held}
            asked = [query for query in queries if ids.intersection(query["relevant"])]
            asked += quiet if size == "all" else chance.sample(quiet, min(len(quiet), 20))
            yield from ask(folder.name, size, style, held, asked, scratch)
    # A request with a page of something else pasted below it.
    filler = [query["prompt"] for query in quiet]
    pasted = [query | {"prompt": "\n".join([query["prompt"], *chance.sample(filler, 20)])} for query in queries]
    yield from ask(folder.name, "all", "pasted", decisions, pasted, scratch)


def ask(repository, size, style, decisions, queries, scratch):
    root = tempfile.mkdtemp(dir=scratch)
    subprocess.run(["git", "init", "--quiet", root], check=True)
    locations = locate(root)
    setup.init(locations)
    settings.set_value(locations, "decisions.auto_embed", "false")
    rows = [{name: decision[name] for name in ("title", "rationale", "files")} for decision in decisions]
    rows = [row | {"supporting_evidence": each["id"]} for row, each in zip(rows, decisions, strict=True)]  # not indexed
    if style == "short":
        rows = [row | {"rationale": row["rationale"][:200], "files": row["files"][:2]} for row in rows]
    with Project(locations) as project:
        import_decisions(project, "\n".join(map(json.dumps, rows)), repository)
        embedding.use_model(project, DEFAULT_MODEL, no_progress)
        embedding.Embedder(project, DEFAULT_MODEL).run(no_progress)
        stored = list_decisions(project, limit=len(rows))
    label_of = {each["id"]: each["supporting_evidence"][0] for each in stored}
    with closing(Index(locations)) as index:
        for query in queries:
            evidence = gather(index, Signals(query["prompt"]))
            entries = index.entries(evidence)
            features = np.array([evidence[entry.number].features() for entry in entries]).reshape(-1, len(FEATURES))
            labels = np.array([label_of[entry.id] in query["relevant"] for entry in entries], dtype=bool)
            embedded = any(each.cosine is not None for each in evidence.values())
            yield Case(repository, size, style, not query["relevant"], len(decisions), features, labels, embedded)


def regress(cases, name):
    """Logistic regression by Newton's method. The size of the store is a feature here, and is set anew by `place`."""
    columns = [*map(FEATURES.index, USES[name]), RECORDS, BIAS]
    x = np.vstack([case.rows for case in cases])[:, columns]
    y = np.concatenate([case.labels for case in cases])
    weight = np.concatenate([np.full(len(case.labels), QUIET_WEIGHT if case.quiet else 1.0) for case in cases])
    fitted = np.zeros(len(columns))
    for _ in range(15):
        p = 1 / (1 + np.exp(-x @ fitted))
        fitted += np.linalg.solve(
            (x.T * weight * p * (1 - p)) @ x + 0.1 * np.eye(len(columns)), x.T @ (weight * (y - p))
        )
    weights = np.zeros(len(FEATURES))
    weights[columns[:-2]] = fitted[:-2]
    return weights


def place(cases, weights, name, share):
    """Set the size weight and the bias so that a margin of zero lets the allowed noise through at each size."""
    sizes, cuts = [], []
    for size, noise in NOISE.items():
        quiet = [case for case in cases if case.quiet and case.size == size and case.style != "pasted"]
        best = [margins(case, {name: weights}).max(initial=-99) for case in quiet]
        sizes.append(np.mean([np.log(case.records) for case in quiet]))
        cuts.append(np.quantile(best, 1 - noise * share))
    slope = np.polyfit(sizes, cuts, 1)[0]
    weights[RECORDS], weights[BIAS] = -slope, slope * sizes[-1] - cuts[-1]  # exact for whole repositories
    return weights


def fit(cases):
    shares = {"HYBRID": 1.0, "LEXICAL": 1.0, "SEMANTIC": SEMANTIC_SHARE}
    return {name: place(cases, regress(cases, name), name, share) for name, share in shares.items()}


def margins(case, model):
    """As Evidence.confidence does: the best of the routes that are open."""
    routes = [name for name in model if len(model) == 1 or (name == "LEXICAL") != case.embedded]
    best = np.max([case.rows @ model[name] for name in routes], axis=0)
    return np.where(case.rows[:, BM25] > 0, best, -99) if routes == ["LEXICAL"] else best


def report(title, scored):
    print(f"\n{title}\n{'store':12} prompts  hit@1  hit@5    hit  noise")
    for size, style in dict.fromkeys((case.size, case.style) for case, _ in scored):
        if style == "pasted":  # the product reads the ends of such a prompt too, which is left out here
            continue
        group = [(case, score) for case, score in scored if (case.size, case.style) == (size, style)]
        tops = [
            (case.labels[top], score[top])
            for case, score in group
            if not case.quiet
            for top in [np.argsort(-score)[:5]]
        ]
        figures = (
            np.mean([labels[:1].any() for labels, _ in tops]),
            np.mean([labels.any() for labels, _ in tops]),
            np.mean([labels[score >= 0].any() for labels, score in tops]),
            np.mean([(score >= 0).any() for case, score in group if case.quiet]),
        )
        print(f"{size + ' ' + style:12} {len(group):7}" + "".join(f"{figure:7.3f}" for figure in figures))


def collect(data):
    encoder = RememberingEncoder(encoders.load(DEFAULT_MODEL, download=True))
    encoders.load = lambda *_, **__: encoder
    ranker.readings = lambda text: [text]  # choosing between readings needs the weights that are being fitted
    cases = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVERCONTEXT_HOME"] = scratch
        for path in sorted(data.glob("*/queries.jsonl")):
            print(f"Ranking {path.parent.name}", file=sys.stderr)
            cases += cases_of(path.parent, scratch)
    return cases


def validate(cases):
    folds = {name: fit([case for case in cases if case.repository != name]) for name in {c.repository for c in cases}}
    report("Hybrid, one repository left out", [(case, margins(case, folds[case.repository])) for case in cases])
    lexical = [(case, margins(case, {"LEXICAL": folds[case.repository]["LEXICAL"]})) for case in cases]
    report("Lexical, one repository left out", lexical)
    print("\nFitted to all:")
    for name, weights in fit(cases).items():
        print(f"{name} = {tuple(round(float(weight), 2) for weight in weights)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    validate(collect(parser.parse_args().data))
