"""Agreement of the reply checks with IFEval's strict verdicts, and their speed.

    python benchmarks/checks.py DATA_FOLDER

DATA_FOLDER holds `checks/ifeval-verdicts.jsonl`: IFEval (Zhou et al.), with replies of
Qwen2.5-3B from lightblue-tech/M-IFEval.
"""

import json
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from homarus import commands
from homarus.checks import engine
from homarus.checks.actions import Action
from homarus.checks.check import parse
from homarus.checks.prose import Prose
from homarus.errors import HomarusError
from homarus.lessons.guard import Guard
from homarus.lessons.selection import Situation, select
from homarus.store.home import Home

SHAPES = ("no-emoji", "no-lists", "no-tables", "no-headings", "language=en", "max-words=200")


def checks_of(row):
    """None where no check means the same as the instruction."""
    kind, arguments = row["instruction"], row["arguments"]
    if kind == "no_comma":
        return ["forbid=,"]
    if kind == "forbidden_words":
        return [f"forbid={word}" for word in arguments["forbidden_words"]]
    if kind == "number_words" and arguments["relation"] == "less than":
        return [f"max-words={arguments['num_words'] - 1}"]
    return [f"language={arguments['language']}"] if kind == "response_language" else None


def agreement(rows):
    asked, agreed = Counter(), Counter()
    for row in rows:
        try:
            parsed = [parse(text) for text in checks_of(row) or ()]
        except HomarusError:  # a language that has no check
            continue
        if not parsed:
            continue
        faults = [f for check in parsed if (f := engine.fault(check, Prose(row["response"])))]
        asked[row["instruction"]] += 1
        if row["followed"] == (not faults):
            agreed[row["instruction"]] += 1
        else:
            print(f"differs: {row['instruction']} {row['arguments']}: {faults or 'passes here'}")
    for kind, total in asked.items():
        print(f"{kind}: {agreed[kind]} of {total}")


def speed(replies):
    """Beside the plainest way to do less: one regular expression for each forbidden word."""
    words = [f"banned{number}" for number in range(92)]
    patterns = (r"pattern=\bTODO\b", r"pattern=(?i)as an ai")
    with tempfile.TemporaryDirectory() as folder:
        workspace = Home(folder).workspace()
        for number, check in enumerate([*SHAPES, *patterns, *(f"forbid={w}" for w in words)]):
            commands.rules.add_rule(workspace, f"Rule {number}", checks=[check])
        started = time.process_time()
        guard = Guard(select(workspace, Situation("Tell me about lobsters.")))
        print(f"loading 100 rules: {(time.process_time() - started) * 1000:.1f} ms")
    baseline = [re.compile(rf"\b{word}\b", re.IGNORECASE) for word in words]
    ways = {
        "Homarus, 100 rules": lambda reply: guard.violations(Action("reply", text=reply)),
        "92 regular expressions": lambda reply: [p.search(reply) for p in baseline],
    }
    for name, check in ways.items():
        times = []
        for reply in replies:
            started = time.process_time()
            check(reply)
            times.append((time.process_time() - started) * 1000)
        p95 = statistics.quantiles(times, n=20)[-1]
        print(f"{name}: median {statistics.median(times):.2f} ms, p95 {p95:.2f} ms a reply")


if __name__ == "__main__":
    lines = (Path(sys.argv[1]) / "checks/ifeval-verdicts.jsonl").read_text("utf-8").split("\n")
    rows = [json.loads(line) for line in lines if line]
    agreement(rows)
    speed([row["response"] for row in rows])
