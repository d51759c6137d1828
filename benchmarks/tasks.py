"""Whether the workshop tells kinds of task apart, and whether a drafted skill is loaded again.

    python benchmarks/tasks.py

It uses the model that the environment names, or else the embedded one. Each request is a
conversation of its own. Statements that ask for nothing are mixed in, and should get no task.
"""

import asyncio
import os
import tempfile
from itertools import combinations
from pathlib import Path

from homarus.language import is_chinese
from homarus.models import embedder
from homarus.models.client import Models
from homarus.skills import catalog, draft, labels, listing
from homarus.store import disk
from homarus.store.evidence import said_now
from homarus.store.home import Home
from homarus.store.names import Source

DATA = Path(__file__).parent / "data"


def rows(name):
    lines = (DATA / f"{name}.model-labelled.txt").read_text("utf-8").splitlines()
    return [line.split(" | ") for line in lines if line and not line.startswith("#")]


async def labelled(models, texts):
    """In two rounds, as in two Dreams, so that names must carry over from one call to the next."""
    found = {}
    for batch in (texts[: len(texts) // 2], texts[len(texts) // 2 :]):
        tasks = list(dict.fromkeys(label.task for label in found.values() if label.task))
        items = [labels.Unlabelled(Source(f"chat-{n}", "t"), "", x) for n, x in enumerate(batch)]
        found |= zip(batch, await labels.label(models, items, tasks, background=True), strict=True)
    return found


def loading(workspace, kinds, found):
    """Skills drafted from an English and a Chinese request, against the rest and unrelated ones."""
    later = []
    for number, row in enumerate(kinds):
        taught = [found[row[0]], found[row[-1]]]
        material = draft.Material(
            [said_now(label.request or row[0], "chat") for label in taught],
            task=taught[0].task,
            subjects=[label.subject for label in taught],
        )
        outline = draft.plain_outline(material)
        path = catalog.folder(workspace) / f"{outline.name}-{number}" / "SKILL.md"
        disk.replace(path, draft.render(outline, material).encode())
        later += [(path.parent.name, text) for text in row[1:-1]]
    for language, chinese in (("English", False), ("Chinese", True)):
        cases = [(name, text) for name, text in later if is_chinese(text) == chinese]
        loads = [(name, listing.for_turn(workspace, x, tools=False).loaded) for name, x in cases]
        right = sum(loaded == [name] for name, loaded in loads)
        wrong = sum(loaded not in ([], [name]) for name, loaded in loads)
        print(f"A later {language} run loads its skill: {right} of {len(cases)}; another: {wrong}")
    unrelated = [text for row in rows("skills") for text in row[2:]]
    loaded = sum(bool(listing.for_turn(workspace, x, tools=False).loaded) for x in unrelated)
    print(f"Other requests load one: {loaded} of {len(unrelated)}")


def main():
    workspace, kinds = Home().workspace(), rows("tasks")
    kind_of = {text: kind for kind, row in enumerate(kinds) for text in row}
    remarks = [text for row in rows("remarks") for text in row]
    texts = sorted([*kind_of, *remarks], key=lambda text: sum(text.encode()) % 97)
    found = asyncio.run(labelled(Models(workspace), texts))
    pairs = list(combinations(kind_of, 2))
    same = {(a, b) for a, b in pairs if kind_of[a] == kind_of[b]}
    joined = {(a, b) for a, b in pairs if found[a].task and found[a].task == found[b].task}
    print(f"Pairs joined: {len(same & joined)} of {len(same)}; wrongly: {len(joined - same)}")
    print(
        f"Remarks taken for a task: {sum(bool(found[x].task) for x in remarks)} of {len(remarks)}"
    )
    embedder.fetch(workspace)
    loading(workspace, kinds, found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOMARUS_HOME"] = scratch
        main()
