"""How long `forget` takes as a whole process, in a home with a long history.

    python benchmarks/forgetting.py [CHANGES] [OTHER_SRC]

Each change adds one fact, and there is a conversation of ten turns for every two. The fact to
forget is among the first, so nearly the whole history is rewritten. `OTHER_SRC` is the `src` of
another version, which builds a home of its own and is timed in the same run.
"""

import os
import random
import subprocess
import sys
import tempfile
import time

WORDS = "garden invoice piano train report winter coffee server doctor letter bridge market"


def fill(changes):
    from homarus.store import evidence
    from homarus.store.home import Home
    from homarus.store.messages import Message
    from homarus.store.transcripts import Transcript
    from homarus.text import items

    workspace, choose = Home().workspace(), random.Random(1)

    def sentence(number):
        return f"The {' '.join(choose.sample(WORDS.split(), 4))} is number n{number}"

    for number in range(changes):
        text = "My old alias was Nightjar" if number == 10 else sentence(number)
        with workspace.transaction(f"Remembered: {text}") as files:
            line = items.render(text, [("id", f"f-{number:08x}")])
            files.write(path := workspace.root / "MEMORY.md", f"{files.read(path)}{line}\n")
            step = evidence.TrailStep(
                f"f-{number:08x}", "added", text, evidence.said_now(text, "command")
            )
            evidence.record(files, workspace.root, step)
    for number in range(changes // 2):
        turns = (
            (role, f"t-{number:06x}{n:02x}") for n in range(10) for role in ("user", "assistant")
        )
        said = (Message(role, sentence(number) * 3, turn, "2026-03-06") for role, turn in turns)
        Transcript(workspace, f"chat-{number}").append(*said)


def timed(changes, source):
    with tempfile.TemporaryDirectory() as folder:
        variables = {
            "HOMARUS_HOME": f"{folder}/home",
            "XDG_CACHE_HOME": folder,
            "HF_HUB_OFFLINE": "1",
        }
        options = {"env": os.environ | variables | {"PYTHONPATH": source}, "check": True}
        subprocess.run([sys.executable, __file__, "--fill", str(changes)], **options)
        start = time.perf_counter()
        command = [sys.executable, "-P", "-m", "homarus", "forget", "Nightjar", "--yes"]
        told = subprocess.run(command, capture_output=True, text=True, **options).stdout
        assert "no trace" in told, told
        return time.perf_counter() - start


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fill"]:
        fill(int(sys.argv[2]))
    else:
        size = int(sys.argv[1]) if sys.argv[1:] else 2000
        for tree in ("", *sys.argv[2:]):
            print(f"{tree or 'This version'}: {timed(size, tree):.1f} s at {size:,} changes")
