"""How well skills are chosen, how much they add to a request, and how long they take.

    python benchmarks/skills.py DATA_FOLDER

The 200 skills are the published ones in DATA_FOLDER/samples/skills that can run here, filled up
with model-written ones. The baseline reads and lists every skill in every turn.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from homarus.models import embedder
from homarus.skills import catalog, draft, listing, relevance
from homarus.store.home import Home, Workspace
from homarus.store.settings import RecallSettings

DATA = Path(__file__).parent / "data"
TURNS = """
import os, time
from homarus.recall.shortlist import vectors
from homarus.skills import listing
from homarus.store.home import Home
workspace = Home().workspace()
for turn in range(10):
    asked = ("Cheapest way to fly to Lisbon", "Write my weekly report: fixed bug")[turn % 2]
    message = f"{asked} {os.getpid()}{turn}"
    vectors(workspace, [f"Recall loads the embedder in any case. {message}"])
    start = time.perf_counter()
    listing.for_turn(workspace, message, tools=True)
    print((time.perf_counter() - start) * 1000)
"""


def rows(name: str) -> list[list[str]]:
    lines = (DATA / f"{name}.model-labelled.txt").read_text("utf-8").splitlines()
    return [line.split(" | ") for line in lines if not line.startswith("#")]


def add_skill(workspace: Workspace, name: str, description: str) -> None:
    folder = catalog.folder(workspace) / name
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(draft.header_of(name, description) + "A step.\n" * 200)


def size(shown: listing.Listing) -> int:
    return len(json.dumps(shown.stable + shown.for_turn, ensure_ascii=False).encode())


def list_all(workspace: Workspace) -> str:
    paths = catalog.folder(workspace).glob("*/SKILL.md")
    return "\n".join(
        f"- {p.parent.name}: {catalog.parse_header(p.read_text()).description}" for p in paths
    )


def choosing(workspace: Workspace, bare: int) -> None:
    skills = [s for s in listing.offered(workspace, private=True) if s.level != "built-in"]
    labelled = [row for row in rows("skills") if len(row) == 4]
    for half, cases in (("tuning", labelled[::2]), ("held-out", labelled[1::2])):
        for language, column in (("English", 2), ("Chinese", 3)):
            described = named = top_ten = right = wrong = growth = 0
            for case in cases:
                name, message = case[0], case[column]
                shown = listing.for_turn(workspace, message, tools=True)
                described += f"- {name}: {case[1]}" in shown.for_turn or name in shown.loaded
                named += name in shown.for_turn
                top_ten += name in [
                    s.name for s in relevance.ranked(workspace, message, skills, 10)
                ]
                right += shown.loaded == [name]
                wrong += shown.loaded not in ([], [name])
                growth = max(growth, size(shown) - bare)
            print(
                f"  {half} {language}, of {len(cases)}: described {described}, named {named},"
                f" in the top ten {top_ten}, loaded {right}, another loaded {wrong};"
                f" at most {growth:,} bytes"
            )


def turn_times() -> tuple[float, float]:
    """Median milliseconds in a running process, and in a new one's first turn."""
    outputs = [subprocess.check_output([sys.executable, "-c", TURNS]) for _ in range(6)][1:]
    runs = [list(map(float, output.split())) for output in outputs]
    later = statistics.median(taken for run in runs for taken in run[2:])
    return later, statistics.median(run[0] for run in runs)


def main(data: Path) -> None:
    workspace = Home().workspace()
    embedder.fetch(workspace)
    bare = size(listing.for_turn(workspace, "Hello", tools=True))
    without = turn_times()
    shutil.copytree(data / "samples" / "skills", catalog.folder(workspace))
    for skill in catalog.all_skills(workspace):
        if skill.level == "workspace" and not skill.available:
            shutil.rmtree(skill.root)
    published = len(list(catalog.folder(workspace).iterdir()))
    for name, description, *_ in rows("skills")[: 200 - published]:
        add_skill(workspace, name, description)
    total = len(list(catalog.folder(workspace).iterdir()))
    print(
        f"{total} skills, {published} published. All: {len(list_all(workspace).encode()):,} bytes"
    )
    settings = workspace.home.config
    for label, name in (
        ("Keywords only", "off"),
        ("With the embedder", RecallSettings().embedder),
    ):
        print(label)
        settings.set("recall", "embedder", name)
        choosing(workspace, bare)
    originals = [s for s in catalog.all_skills(workspace) if s.level == "workspace"]
    for number in range(1000 - total):
        skill = originals[number % total]
        add_skill(workspace, f"{skill.name}-{number}", f"{skill.description} For team {number}.")
    warm, fresh = (a - b for a, b in zip(turn_times(), without, strict=True))
    print(f"1,000 skills add {warm:.1f} ms to a turn, and {fresh:.1f} ms to a process's first")
    start = time.perf_counter()
    list_all(workspace)
    print(f"Reading all of them each turn: {(time.perf_counter() - start) * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOMARUS_HOME"] = scratch
        main(Path(sys.argv[1]))
