"""Time and peak memory of `ec export` and of importing what it wrote, as whole processes, on generated text.

python -m benchmarks.plain_files [--records N] [--turns N]
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.importing import call, line, measure, prose
from tests.support.box import Box


def store(root, name):
    box = Box(root, name)
    box.holds_worker = True
    box.ec("init")
    return box


def step(label, box, *arguments):
    seconds, cpu, peak, result = measure(box, *arguments)
    assert not result["warnings"], result["warnings"][:3]
    print(f"{label:32} {seconds:6.1f} s  {cpu:6.1f} s of CPU  {peak:4.0f} MB", flush=True)
    return result


def pages(root, records):
    full, empty, folder = store(root, "records"), store(root, "no records"), root / "library"
    rows = (
        {"title": prose(8), "rationale": prose(80), "rejected_alternatives": f"{prose(3)} :: {prose(10)}"}
        | {"files": f"src/{at % 500}.py"}
        for at in range(records)
    )
    full.ec("decision", "import", "-", stdin="\n".join(map(json.dumps, rows)).encode())
    step("export --markdown", full, "export", "--markdown", folder)
    assert not step("  again", full, "export", "--markdown", folder)["written"]
    assert step("import --markdown", empty, "import", "--markdown", folder)["decisions"] == records
    assert step("  again", empty, "import", "--markdown", folder)["known"] == records
    step("export --adr", full, "export", "--adr", root / "adr")


def bundle(root, turns):
    full, empty, path = store(root, "turns"), store(root, "no turns"), root / "backup.zip"
    with (root / "transcript.jsonl").open("w", encoding="utf-8") as file:
        for at in range(turns):
            turn = line("user", prose(40)) + "".join(map(call, ["ok"] * 5)) + line("assistant", prose(200))
            file.write(turn.replace('"sessionId": "s"', f'"sessionId": "s{at // 20}"'))
    measure(full, "import", file.name)
    size = step("export --bundle", full, "export", "--bundle", path)["bytes"]
    assert step("import --bundle", empty, "import", "--bundle", path)["turns"] == turns
    assert step("  again", empty, "import", "--bundle", path)["known"] == turns
    print(f"The bundle has {size / 1e6:.0f} MB, and the store {(full.state / 'local.db').stat().st_size / 1e6:.0f} MB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=20_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part, size in ((pages, options.records), (bundle, options.turns)):
            if size:
                part(Path(scratch), size)


if __name__ == "__main__":
    main()
