"""Time `ec sync` and `ec pull` as whole processes, against a bare remote on this machine.

    python -m benchmarks.sync DATA [--decisions N] [--runs N]

DATA is laid out as for benchmarks.fit. The times include git's own fetch and push.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.speed import decisions_in, numbered, report, timed
from tests.support.box import Box
from tests.support.team import Team


def measure(team, rows, runs):
    ann, bob = team.clone("ann"), team.clone("bob")
    ids = ann.json("decision", "import", "-", stdin=rows)["ids"]
    samples = defaultdict(list)
    samples["first sync"].append(timed(ann.ec, "sync"))
    samples["first pull"].append(timed(bob.ec, "pull"))
    assert bob.json("status")["decisions"] == len(ids)
    for run in range(runs):
        samples["bare interpreter"].append(timed(ann.run, sys.executable, "-c", "pass"))
        samples["sync, nothing new"].append(timed(ann.ec, "sync"))
        ann.ec("decision", "update", ids[run], "--title", f"Reworded {run}")
        samples["sync, one change to send"].append(timed(ann.ec, "sync"))
        samples["sync, one change to get"].append(timed(bob.ec, "sync"))
        assert bob.json("decision", "show", ids[run])["title"] == f"Reworded {run}"
    samples["purge one decision"].append(timed(ann.ec, "purge", "decision", ids[0], "--execute"))
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--decisions", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seed = Box(Path(scratch))
        seed.adopt_environment()
        seed.commit({"README.md": "# Project\n"})
        medians = measure(Team(seed), numbered(decisions_in(options.data), options.decisions), options.runs)
    report(medians)


if __name__ == "__main__":
    main()
