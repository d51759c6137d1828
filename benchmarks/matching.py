"""Whether rewordings merge, and opposites and neighbours stay apart.

    python benchmarks/matching.py DATA_FOLDER RESULTS.json [--minutes N]

Each pair is taught with `correct`, in a home of its own. It uses the model that HOMARUS_MODEL
names, or the embedded one, and goes on from RESULTS.json. The baseline is the embedder alone:
how often the opposite is nearer to a lesson than its rewording is.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from homarus.lessons import ledger, teaching
from homarus.models import embedder
from homarus.models.client import Models
from homarus.recall.similar import similar
from homarus.store.home import Home
from homarus.store.text import is_chinese

OWN = Path(__file__).parent / "data" / "lessons.model-labelled.txt"
KINDS = ("rewording", "opposite", "neighbour")


async def teach(first, second):
    with tempfile.TemporaryDirectory() as folder:
        workspace = Home(folder).workspace()
        await teaching.correct(workspace, first)
        outcome = await teaching.correct(workspace, second)
        older, *_, newer = ledger.entries(workspace) * 2
        assert not newer.fields.get("unmatched"), "the model gave no verdict"
        if outcome.count == 2:
            return "merged"
        return "superseded" if older.status == "wont_fix" else "apart"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--minutes", type=float, default=1e6, help="stop after about this long")
    options = parser.parse_args()
    triples = json.loads((options.data / "checks/lesson-triples.model-labelled.json").read_bytes())
    sets = {
        "triples": [(row["anchor"], row["same"], row["opposite"]) for row in triples],
        "with neighbours": [
            line.split(" | ") for line in OWN.read_text("utf-8").splitlines() if line[0] != "#"
        ],
    }
    results = json.loads(options.results.read_bytes()) if options.results.exists() else {}
    deadline = time.monotonic() + options.minutes * 60
    with tempfile.TemporaryDirectory() as folder:
        workspace = Home(folder).workspace()
        embedder.fetch(workspace)
        await Models(workspace).ready(background=True)
        for name, rows in sets.items():
            for language in ("English", "Chinese"):
                chosen = [row for row in rows if is_chinese(row[0]) == (language == "Chinese")]
                tally = {kind: Counter() for kind in KINDS}
                for lesson, *others in chosen:
                    for kind, other in zip(KINDS, others, strict=False):
                        key = f"{lesson} | {other}"
                        if key not in results and time.monotonic() < deadline:
                            results[key] = await teach(lesson, other)
                            options.results.write_text(json.dumps(results), "utf-8")
                        tally[kind][results.get(key, "not run")] += 1
                misled = sum(similar(workspace, row[0], row[1:3], 1)[0].index for row in chosen)
                print(f"{name}, {language}, {len(chosen)} lessons")
                print(
                    *(f"  {kind}: {dict(found)}" for kind, found in tally.items() if found),
                    sep="\n",
                )
                print(f"  embedder alone: the opposite is nearer in {misled}")


if __name__ == "__main__":
    asyncio.run(main())
