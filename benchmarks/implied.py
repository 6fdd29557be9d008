"""Tasks that need a decision without naming it, in stores of 10 to 30.

implied.jsonl was invented and labelled by a language model. A row with `store` opens a store. Its decisions (`title`)
and tasks (`relevant`) follow. Rows with `kind` are prompts that need nothing, and are put to every store on their side
of the split. Nothing is fitted or tuned to what is `held_out`.
"""

from pathlib import Path

from benchmarks.cases import ask, read_rows

PLAIN, WITH_WHEN = "plain", "when"


def cases_of(scratch, *, held_out, others=()):
    """Each store twice: without and with the decisions' `when`. `others` are more prompts that need nothing."""
    stores, quiet = {}, list(others)
    for row in read_rows(Path(__file__).with_suffix(".jsonl")):
        if "store" in row:
            decisions, tasks = [], []
            if row["held_out"] == held_out:
                stores[row["store"]] = decisions, tasks
        elif "title" in row:
            decisions.append(row)
        elif "relevant" in row:
            tasks.append(row)
        elif row.get("held_out") == held_out:
            quiet.append(row)
    for name, (decisions, tasks) in stores.items():
        yield from ask(name, "implied", PLAIN, [each | {"when": None} for each in decisions], tasks + quiet, scratch)
        yield from ask(name, "implied", WITH_WHEN, decisions, tasks + quiet, scratch)
