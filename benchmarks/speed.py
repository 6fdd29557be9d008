"""Time whole hook processes against a bare start of the same interpreter, in the same run.

    python -m benchmarks.speed DATA [--decisions N] [--runs N]

DATA is laid out as for benchmarks.fit. Its decisions are repeated, with numbered titles, up to N.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.fit import read_rows
from tests.support.box import Box, new_id

LARGE = 20_000_000


def timed(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def report(medians):
    for name, seconds in medians.items():
        print(f"{name:26}{seconds * 1000:8.0f} ms {seconds / medians['bare interpreter']:8.1f} x")


def decisions_in(data):
    return [row for path in sorted(data.glob("*/decisions.jsonl")) for row in read_rows(path)]


def numbered(decisions, count):
    """Repeated up to the count, as the input of `ec decision import`."""
    chosen = (decisions[number % len(decisions)] for number in range(count))
    rows = (
        {"title": f"{each['title']} ({number})", "rationale": each["rationale"], "files": each["files"]}
        for number, each in enumerate(chosen)
    )
    return "\n".join(map(json.dumps, rows)).encode()


def load(box, rows):
    """Returns the seconds that the import took."""
    box.ec("enable", "--no-model")
    seconds = timed(box.ec, "decision", "import", "-", stdin=rows)
    box.ec("index", "--semantic", timeout=None)
    return seconds


def measure(box, prompts):
    samples = defaultdict(list)
    large = json.dumps({"session_id": "large", "prompt": "lorem ipsum " * (LARGE // 12)}).encode()
    for prompt in prompts:
        session = new_id()
        samples["bare interpreter"].append(timed(box.run, sys.executable, "-c", "pass"))
        samples["prompt hook"].append(timed(box.prompt, prompt, session))
        samples["tool hook"].append(timed(box.tool, "Read", "README.md", session))
        samples["prompt hook, 100 KB"].append(timed(box.prompt, (" ".join(prompts) * 1000)[:100_000]))
        samples["prompt hook, 20 MB"].append(timed(box.fire, "UserPromptSubmit", raw=large))
        samples["stop hook"].append(timed(box.fire, "Stop", session, last_assistant_message="Done."))
        box.settle()
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--decisions", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    queries = [row for path in sorted(options.data.glob("*/queries.jsonl")) for row in read_rows(path)]
    prompts = [query["prompt"] for query in queries if query["relevant"]]
    with tempfile.TemporaryDirectory() as scratch:
        box = Box(Path(scratch))
        imported = load(box, numbered(decisions_in(options.data), options.decisions))
        medians = measure(box, prompts[:: max(1, len(prompts) // options.runs)][: options.runs])
        missed = box.json("status")["missed_deadlines"]
    print(f"{options.decisions:,} decisions, {missed} missed deadlines")
    report(medians | {"import": imported})


if __name__ == "__main__":
    main()
