"""Whether a preference is recalled by a later request that shares few words with it.

    python benchmarks/preferences.py DATA/recall/prefeval [--count 150] [--seed 1] [--home FOLDER]

The preferences are written into `MEMORY.md` by hand, and searched for before and after Dream has
written their index cards with the model that HOMARUS_MODEL names.
"""

import argparse
import asyncio
import json
import random
import shutil
import tempfile
from pathlib import Path

from recall import run

from homarus import Agent
from homarus.store.home import Home


def drawn(data, count, seed):
    """As many from each topic."""
    topics = [json.loads(path.read_text()) for path in sorted(data.glob("*.json"))]
    chance = random.Random(seed)
    pairs = [one for topic in topics for one in chance.sample(topic, count // len(topics))]
    chance.shuffle(pairs)
    return [(one["question"], " ".join(one["preference"].split())) for one in pairs]


def measure(home, pairs, title):
    questions = "".join(" ".join(question.split()) + "\n" for question, _ in pairs)
    lines = run(home, "recall", "-", "--limit", 10, stdin=questions).splitlines()
    found = [[hit["text"] for hit in json.loads(line)] for line in lines]
    wanted = [preference for _, preference in pairs]

    def share(most):
        return (
            100
            * sum(p in " ".join(f[:most]) for p, f in zip(wanted, found, strict=True))
            / len(pairs)
        )

    conversation = Agent(home=home).conversation(folder=home.parent)
    sent = sum(p in asyncio.run(conversation.preview(question)).text for question, p in pairs)
    print(f"{title:16}{share(5):8.1f}{share(10):8.1f}{100 * sent / len(pairs):16.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--home", type=Path, help="a new home to keep, in place of a temporary one")
    given = parser.parse_args()
    pairs = drawn(given.data, given.count, given.seed)
    with tempfile.TemporaryDirectory() as folder:
        home = given.home or Path(folder) / "home"
        lines = "".join(f"- {preference}\n" for _, preference in pairs)
        (Home(home).workspace().root / "MEMORY.md").write_text(f"# Memory\n\n{lines}")
        print(f"{'':16}{'top 5':>8}{'top 10':>8}{'in the request':>16}")
        measure(home, pairs, "Without cards")
        while "goes on indexing" in run(home, "dream"):
            pass
        measure(home, pairs, "With the wiki")
        # A page counts as one hit and holds many facts, which would flatter the ranking.
        shutil.rmtree(home / "agents" / "main" / "wiki")
        measure(home, pairs, "With cards")


if __name__ == "__main__":
    main()
